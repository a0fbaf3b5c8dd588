"""What students get of a pack, and the test that no solution is in it."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from retrylab.checks.course import Course
from retrylab.checks.exercise import Exercise
from retrylab.checks.starters import MARKER, METADATA, answer_index, public_metadata, solution_blocks, starter
from retrylab.workspace import notebooks
from retrylab.workspace.labels import Label, label_of, with_label, with_points
from retrylab.workspace.notebooks import Cell, Notebook, text_of
from retrylab.workspace.originals import lesson_of
from retrylab.workspace.packs import FORMAT, PUBLIC, SETTINGS, Pack, zipped

PUBLIC_TAG = "public"
_SHORTEST_SECRET = 25
"""The fewest characters, without spaces, that count as a copy of a solution.

Anything shorter, such as `return None`, can be anywhere by chance.
"""


def require_no_solution_shows(course: Course, pack: Pack) -> None:
    """Refuse a pack if a cell or a file that students get holds a solution, unless it is marked `public`."""
    solutions = {name: json.loads(pack.files[file]) for name, file in pack.under("solutions").items()}
    secrets = {
        exercise.id: _lines("\n".join(solution_blocks(text_of(solution["cells"][answer_index(solution, exercise)]))))
        for name, solution in solutions.items()
        for exercise in course.exercises_of(name)
    }
    for file, number, cell, exercises in _cells_for_students(course, pack, solutions):
        if why := _giveaway(cell, secrets, exercises):
            advice = f"Delete it, or tag the cell `{PUBLIC_TAG}` if they are meant to see it."
            raise pack.error(file, f"cell {number}", f"students would get this cell, and {why}. {advice}")
    for file in pack.under("checks").values():
        text = pack.files[file].decode(errors="replace")
        if f"# {PUBLIC_TAG}" not in text.splitlines() and (why := _copied_solution(text, secrets)):
            advice = f"Move it to private/, or add the line `# {PUBLIC_TAG}` if they are meant to see it."
            raise pack.error(file, None, f"students would get this file, and {why}. {advice}")


def _cells_for_students(
    course: Course, pack: Pack, solutions: dict[str, Notebook]
) -> Iterator[tuple[str, int, Cell, list[Exercise]]]:
    """Yield each cell with its file, its number there, and the exercises that its notebook is for."""
    for name, solution in solutions.items():
        exercises = course.exercises_of(name)
        numbers = [at for at, cell in enumerate(solution["cells"], 1) if "starter" not in _tags(cell)]
        for number, cell in zip(numbers, starter(solution, exercises)["cells"], strict=True):
            yield f"solutions/{name}.ipynb", number, cell, exercises
    for file in pack.under("notebooks").values():
        if not (lesson := notebooks.decode(pack.files[file])):
            raise pack.error(file, 1, "it is damaged, or is not a notebook.")
        yield from ((file, number, cell, []) for number, cell in enumerate(lesson["cells"], 1))


def _tags(cell: Cell) -> list[str]:
    """Return the tags in a cell's metadata."""
    return list(cell.get("metadata", {}).get("tags", []))


def _lines(text: str) -> set[str]:
    """Return the lines of some code, without their spaces. Lines that are only a comment are left out."""
    return {"".join(line.split()) for line in text.splitlines() if not line.lstrip().startswith("#")} - {""}


def _copied_solution(text: str, secrets: dict[str, set[str]]) -> str | None:
    """Return a message if `text` holds most of one of these solutions, and otherwise None."""
    squeezed = "".join(text.split())
    for name, lines in secrets.items():
        shown = sum(len(line) for line in lines if line in squeezed)
        if shown >= _SHORTEST_SECRET and 2 * shown > sum(map(len, lines)):
            return f"it holds most of the solution to {name}"
    return None


def _giveaway(cell: Cell, secrets: dict[str, set[str]], exercises: list[Exercise]) -> str | None:
    """Say what this cell gives away. An answer's own cell may start from code that is nearly right."""
    text = text_of(cell)
    if PUBLIC_TAG in _tags(cell):
        return None
    if MARKER.search(text):
        return "it has a solution's markers in it"
    others = {name: lines for name, lines in secrets.items() if name != cell.get("id")}
    if why := _copied_solution(text, others):
        return why
    for exercise in (each for each in exercises if each.id in others and cell["cell_type"] == "code"):
        start = rf"%%writefile +{re.escape(exercise.script)}" if exercise.script else rf"(def|class) +{exercise.id}"
        if re.search(rf"(?m)^{start}\b", text) and "YOUR CODE HERE" not in text:
            return f"it is a second definition of {exercise.id}"
    return None


def label_for(course: Course, chosen: Collection[str]) -> Label:
    """Return the label that names the chosen notebooks and the course's packs."""
    return Label(tuple(sorted(chosen)), tuple(sorted(pack.name for pack in course.packs)))


def for_learners(course: Course, chosen: Collection[str] | None = None) -> dict[str, bytes]:
    """Return a zip for each pack, with no solutions, answers or hidden cases, and only the `chosen` notebooks."""
    return {pack.name: zipped(_public_files(course, pack, chosen)) for pack in course.packs}


def _public_files(course: Course, pack: Pack, chosen: Collection[str] | None) -> dict[str, bytes]:
    """Return the files of a pack that students get, by path, with a settings file made for them."""
    left_out = {name for name in course.assignments if chosen is not None and name not in chosen}
    unwanted = set(map(lesson_of, left_out & {*pack.under("exercises")})) - set(map(lesson_of, chosen or ()))
    label = label_for(course, chosen) if chosen else Label()
    files = {
        name: _bare_notebook(course, name, content, label) if name.endswith(".ipynb") else content
        for name, content in pack.files.items()
        if any(map((path := PurePosixPath(name)).match, PUBLIC))
        and not (path.stem in left_out or lesson_of(name) in unwanted)
    }
    present = {each.id for name in course.assignments if name not in left_out for each in course.exercises_of(name)}
    settings = {
        "format": FORMAT,
        "name": pack.name,
        "lessons": [name for name in course.lessons_of(pack) if name not in left_out],
        "hidden": sorted(present & {*pack.hidden, *(each.exercise_id for each in course.code[pack].hidden)}),
    }
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    lines += ["[points]", *(f"{name} = {points}" for name, points in pack.points.items() if name in present)]
    return {SETTINGS: "\n".join([*lines, ""]).encode()} | files


def _bare_notebook(course: Course, name: str, content: bytes, label: Label) -> bytes:
    """Return a notebook with only what its author wrote, and with an exercise notebook's points and label.

    Outputs, and a widget's state in the metadata, can show a hidden case.
    """
    if not (notebook := notebooks.decode(content)):
        return content
    cells = [cell | {"metadata": public_metadata(cell)} for cell in notebooks.without_outputs(notebook)["cells"]]
    bare = notebook | {"cells": cells, "metadata": METADATA}
    if name.startswith("exercises/"):
        points = {each.id: each.points for each in course.exercises_of(PurePosixPath(name).stem)}
        bare = with_label(with_points(bare, points), label if label.notebooks else label_of(notebook))
    return notebooks.encode(bare)
