"""Where the learner stopped: the cell that they last ran or changed."""

from dataclasses import asdict, dataclass
from pathlib import Path

from retrylab.storage import Record, locked
from retrylab.workspace.notebooks import Notebook, answer_cells, text_of


@dataclass(frozen=True)
class Place:
    notebook: str
    """The notebook's path from the top of the workspace."""
    cell: str = ""


def _record(state: Path) -> Record:
    """Return the `Record` for `place.json` in this state folder."""
    return Record(
        state / "place.json", 1, lambda found: all(type(found.get(key)) is str for key in ("notebook", "cell"))
    )


def read(state: Path) -> Place | None:
    """Return where the learner stopped, or None if that is not known or its notebook has gone."""
    content = _record(state).peek()
    there = content and (state.parent / content["notebook"]).is_file()
    return Place(content["notebook"], content["cell"]) if there else None


def note(state: Path, place: Place) -> None:
    """Save where the learner stopped."""
    if read(state) != place:
        with locked(state):
            _record(state).write(asdict(place))


def worked_on(before: Notebook, after: Notebook) -> str | None:
    """Return the id of the cell that was last run or changed between two saves. A check stands for its answer."""
    old = {cell.get("id"): (text_of(cell), cell.get("execution_count")) for cell in before["cells"]}
    touched = []
    for index, cell in enumerate(after["cells"]):
        text, count = old.get(cell.get("id"), ("", None))
        ran = cell.get("execution_count") not in (None, count)
        if text_of(cell).strip() and (ran or text_of(cell) != text):
            touched.append((cell["execution_count"] if ran else 0, index))
    if not touched:
        return None
    index = max(touched)[1]
    pair = after["cells"][max(index - 1, 0) : index + 1]
    return str(pair[0 if answer_cells({"cells": pair}) else -1].get("id", ""))
