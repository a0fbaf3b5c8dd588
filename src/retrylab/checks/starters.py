"""Turning a solution notebook into the exercise notebook that a learner starts with."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from retrylab.checks.exercise import STARTER, Exercise
from retrylab.workspace.notebooks import Cell, Notebook, text_of

METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
_SOLUTION = re.compile(r"^([ \t]*)### BEGIN SOLUTION *\n.*?### END SOLUTION *$", re.MULTILINE | re.DOTALL)
MARKER = re.compile(r"(?i)#.*\b(BEGIN|END)[ _]*(SOLUTION|HIDDEN TESTS)")
_CHECK = re.compile(r"""^check\(\s*["'](\w+)""", re.MULTILINE)


class NotebookFault(Exception):
    """A mistake in a solution notebook, with its place."""

    def __init__(self, cell: int, line: int, text: str) -> None:
        """Describe a mistake at this place. `cell` counts from 0, and `line` from 1."""
        self.place, self.text = f"cell {cell + 1}, line {line}", text


def starter(solution: Notebook, exercises: Sequence[Exercise]) -> Notebook:
    """Return the exercise notebook for a solution notebook.

    It has the same cells without answers or outputs, and with the ids by which the grader finds them.
    """
    cells = solution["cells"]
    roles = dict(_roles(cells, exercises))
    taken, made = {label["grade_id"] for label in roles.values()}, []
    for index, cell in enumerate(cells):
        if _holds_starter_code(cell):
            continue
        text = _blank(cells, index, is_an_answer=roles.get(index, {}).get("solution", False))
        own_id = cell.get("id") if cell.get("id") not in (*taken, None) else f"cell-{index:02}"
        new = {"id": roles[index]["grade_id"] if index in roles else own_id, "source": text.splitlines(keepends=True)}
        taken.add(new["id"])
        metadata = public_metadata(cell)
        if index in roles:
            metadata["nbgrader"] = roles[index]
        new["metadata"] = metadata
        if cell["cell_type"] == "code":
            new |= {"outputs": [], "execution_count": None}
        made.append(cell | new)
    return {"cells": made, "metadata": METADATA, "nbformat": 4, "nbformat_minor": 5}


def public_metadata(cell: Cell) -> dict[str, Any]:
    """Return the part of a cell's metadata that students get. The rest is what editors have added."""
    return {key: value for key, value in cell.get("metadata", {}).items() if key in ("tags", "nbgrader")}


def answer_index(solution: Notebook, exercise: Exercise) -> int:
    """Return the index of the cell that holds an exercise's answer, which is the one above its check."""
    return next(at for at, cell in enumerate(solution["cells"]) if text_of(cell).strip() == exercise.call) - 1


def solution_blocks(source: str) -> list[str]:
    """Return the parts of a cell that students do not get."""
    return [found[0] for found in _SOLUTION.finditer(source.replace("\r\n", "\n"))]


def _holds_starter_code(cell: Cell) -> bool:
    """Return whether this cell is tagged `starter`. Its code block is then what the answer below it starts as."""
    return "starter" in cell.get("metadata", {}).get("tags", [])


def _blank(cells: list[Cell], index: int, *, is_an_answer: bool) -> str:
    """Return a cell's text as students get it, with a stub or the starter code in place of any solution."""
    source = text_of(cells[index]).replace("\r\n", "\n")
    stub = STARTER if source.startswith("%%writefile") else "raise NotImplementedError"
    blank = _SOLUTION.sub(rf"\1# YOUR CODE HERE\n\1{stub}", source) if cells[index]["cell_type"] == "code" else source
    unpaired = _SOLUTION.sub(lambda found: "\n" * found[0].count("\n"), source) if blank != source else source
    if stray := MARKER.search(unpaired):
        why = "students would get this. An answer goes between ### BEGIN SOLUTION and ### END SOLUTION, in a code cell"
        raise NotebookFault(index, unpaired.count("\n", 0, stray.start()) + 1, f"{why}, and hidden cases in private/.")
    if index and _holds_starter_code(cells[index - 1]):
        if len(parts := text_of(cells[index - 1]).split("```")) < 3:
            raise NotebookFault(index - 1, 1, "a cell that is tagged `starter` needs a code block.")
        return parts[1].partition("\n")[2].rstrip()
    if is_an_answer and blank == source:
        raise NotebookFault(index, 1, "put this answer between ### BEGIN SOLUTION and ### END SOLUTION.")
    return blank


def _label(name: str, *, solution: bool = False, points: int = 0) -> dict[str, Any]:
    """Return a cell's nbgrader metadata, so that nbgrader can grade these notebooks too."""
    label = {"grade": bool(points), "grade_id": name, "locked": not solution, "schema_version": 3}
    label |= {"solution": solution, "task": False}
    if points:
        label["points"] = points
    return label


def _roles(cells: list[Cell], exercises: Sequence[Exercise]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the index and the nbgrader metadata of each set-up, answer and check cell.

    The first code cell sets up. An answer's cell is the one above its check.
    """
    code = [index for index, cell in enumerate(cells) if cell["cell_type"] == "code"]
    left = {each.id: each for each in exercises}
    if code:
        yield code[0], _label("setup")
    for index in code:
        if not (found := _CHECK.search(text := text_of(cells[index]))):
            continue
        line = text.count("\n", 0, found.start()) + 1
        if not (exercise := left.pop(found[1], None)):
            ids = [each.id for each in exercises]
            absent = f"is not in its checks file, which has {', '.join(ids) or 'no exercise'}"
            why = "is checked twice" if found[1] in ids else absent
            raise NotebookFault(index, line, f"{found[1]} {why}.")
        if text.strip() != exercise.call:
            raise NotebookFault(index, line, f"a check's cell holds only this: {exercise.call}")
        if index - 1 not in code[1:] or _CHECK.search(text_of(cells[index - 1])):
            raise NotebookFault(index, line, "just above a check goes its answer's cell, below a cell of imports.")
        yield index - 1, _label(exercise.id, solution=True)
        yield index, _label(f"check_{exercise.id}", points=exercise.points)
    if left:
        exercise = next(iter(left.values()))
        raise NotebookFault(max(len(cells) - 1, 0), 1, f"no cell says {exercise.call}")
