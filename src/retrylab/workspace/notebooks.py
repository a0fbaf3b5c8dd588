"""Telling what a learner wrote in a notebook from what they were given, and carrying it into a new edition.

Only the cells' text counts. Opening a notebook rewrites its metadata, and running it rewrites its outputs.
"""

import hashlib
import json
import re
import uuid
from collections.abc import Iterable
from typing import Any

Cell = dict[str, Any]
Notebook = dict[str, Any]
Edition = dict[str, str]
"""A digest of each cell's text, by its id."""

_LINK = re.compile(r"\[([^][\n]+)\]\([\w./]+\.ipynb\)")
_BLANK = re.compile(
    r"(@\w+\n)?def .*:\n +# YOUR CODE HERE\n +raise NotImplementedError"
    r"|%%writefile \S+\n#!.*\n# YOUR CODE HERE\nnot_implemented"
)
_CHECK = re.compile(r"""check\("(\w+)", """)


def decode(content: bytes) -> Notebook | None:
    """Parse a notebook, or return None if the content is not one."""
    try:
        notebook: Notebook = json.loads(content)
        for cell in notebook["cells"]:
            # Both raise an error if the cell has the wrong shape.
            text_of(cell)
            _labels(cell)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return notebook


def encode(notebook: Notebook) -> bytes:
    """Return a notebook's bytes, as Jupyter would save it."""
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False)
    return f"{text}\n".encode(errors="backslashreplace")


def text_of(cell: Cell) -> str:
    """Return a cell's source as one string."""
    return "".join(cell["source"])


def texts(notebook: Notebook) -> list[str]:
    """Return the source of each of a notebook's cells."""
    return [text_of(cell) for cell in notebook["cells"]]


def is_blank(source: str) -> bool:
    """Say whether a cell is a starter with an empty body. An earlier edition may have one where ours has code."""
    return bool(_BLANK.fullmatch(source.replace("\r\n", "\n").strip()))


def first_difference(notebook: Notebook, other: Notebook) -> str | None:
    """Return the id of the first cell whose text is nowhere in `other`."""
    present = {"", *texts(other)}
    return next((cell.get("id") for cell in notebook["cells"] if text_of(cell) not in present), None)


def code_cell(source: str) -> Cell:
    """Return a new code cell with this source and a new id."""
    cell: Cell = {"cell_type": "code", "execution_count": None, "id": _new_id(), "metadata": {}, "outputs": []}
    return cell | {"source": source.splitlines(keepends=True)}


def _new_id() -> str:
    """Return a random id for a cell."""
    return uuid.uuid4().hex[:12]


def without_outputs(notebook: Notebook) -> Notebook:
    """Return a copy of the notebook with no outputs and no execution counts."""
    blank: Cell = {"outputs": [], "execution_count": None}
    return notebook | {"cells": [cell | blank if "outputs" in cell else cell for cell in notebook["cells"]]}


def _digest(cell: Cell) -> str:
    """Return a digest of a cell's text that ignores link targets and line ends.

    A bundle turns some links into plain text, and an editor may change line ends. The learner did neither.
    """
    text = _LINK.sub(r"\1", text_of(cell)).replace("\r\n", "\n").strip()
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def edition_of(notebook: Notebook) -> Edition:
    """Return a hash of each of the notebook's cells, by the cell's id."""
    return {cell["id"]: _digest(cell) for cell in notebook["cells"]}


def written(notebook: Notebook, editions: Iterable[Edition]) -> list[Cell]:
    """Return the cells that the learner wrote: those whose text is in none of these editions."""
    given = {digest for edition in editions for digest in edition.values()}
    return [cell for cell in notebook["cells"] if text_of(cell).strip() and _digest(cell) not in given]


def answer_cells(original: Notebook) -> dict[str, Cell]:
    """Return each answer's cell, by exercise id. It is the cell above the check."""
    pairs = zip(original["cells"], original["cells"][1:], strict=False)
    return {found[1]: answer for answer, check in pairs if (found := _CHECK.match(text_of(check)))}


def statement_cells(original: Notebook) -> dict[str, Cell]:
    """Return the cell in which each exercise's statement starts, by exercise id.

    That is the last heading above its answer, and below the exercise before.
    """
    cells, found, start = original["cells"], {}, 0
    for exercise_id, answer in answer_cells(original).items():
        end = cells.index(answer)
        prose = [cell for cell in cells[start:end] if cell["cell_type"] == "markdown"]
        headings = [cell for cell in prose if re.search(r"(?m)^##? ", text_of(cell).partition("```")[0])]
        found[exercise_id], start = (headings or prose or [answer])[-1], end
    return found


def _labels(cell: Cell) -> list[str]:
    """Return the three ids that a cell may be known by.

    Colab moves a cell's id into its metadata, and a pasted copy has only its nbgrader label.
    """
    metadata = cell.get("metadata", {})
    return [str(each) for each in (cell.get("id"), metadata.get("id"), metadata.get("nbgrader", {}).get("grade_id"))]


def counterpart(notebook: Notebook, cell_id: str) -> Cell | None:
    """Return the learner's version of a cell that they were given."""
    cells: list[Cell] = notebook["cells"]
    return next((cell for rank in range(3) for cell in cells if _labels(cell)[rank] == cell_id), None)


def carry(mine: Notebook, given: Edition, latest: Notebook) -> Notebook:
    """Return `latest`, with all that the learner wrote in their copy of the edition `given`.

    An answer replaces its starter. So does any edit to a cell that the new edition leaves alone. Where both changed
    a cell, the learner's goes below ours, as does each cell that they added.
    """
    theirs = {id(cell) for cell in written(mine, [given, edition_of(latest)])}
    answers = {cell["id"] for cell in answer_cells(latest).values()}
    groups: dict[str | None, list[Cell]] = {None: []} | {cell["id"]: [cell] for cell in latest["cells"]}
    matched = {id(found): cell for cell in latest["cells"] if (found := counterpart(mine, cell["id"]))}
    by_text = {digest: name for name, digest in given.items() if name in groups}
    for name in answers.intersection(given).difference(cell["id"] for cell in matched.values()):
        groups[name] = []  # They answered in a cell of their own, which the starter would override.
    above = None
    for cell in mine["cells"]:
        ours = matched.get(id(cell))
        above = ours["id"] if ours else by_text.get(_digest(cell), above)
        if id(cell) not in theirs:
            continue
        if ours and (ours["id"] in answers or given.get(ours["id"]) == _digest(ours)):
            groups[above][0] = cell | {"id": ours["id"], "metadata": ours["metadata"]}
        else:
            groups[above].append(cell | {"id": _new_id(), "metadata": {}})
    return latest | {"cells": [cell for group in groups.values() for cell in group]}
