"""What a handed-out exercise notebook says about its assignment, in its metadata. The grader reads it back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from retrylab.workspace.notebooks import Notebook, text_of

_KEY, _FORMAT = "retrylab", 1
_MOST_NAMES = 200


@dataclass(frozen=True)
class Label:
    notebooks: tuple[str, ...] = ()
    """All the exercise notebooks of the assignment. It is empty if nobody has said."""
    packs: tuple[str, ...] = ()
    """The names of the packs that it is graded with."""


def label_of(notebook: Any) -> Label:
    """Read a notebook's label. A student can edit it, so one that makes no sense counts as none."""
    match notebook:
        case {"metadata": {"retrylab": {"format": 1, "assignment": list(notebooks), "packs": list(packs)}}}:
            names = [*notebooks, *packs]
            if len(names) <= _MOST_NAMES and all(
                type(each) is str and re.fullmatch(r"\w[\w-]{0,99}", each) for each in names
            ):
                return Label(tuple(sorted(set(notebooks))), tuple(sorted(set(packs))))
    return Label()


def with_label(notebook: Notebook, label: Label) -> Notebook:
    """Return the notebook with the label in its metadata. An empty label changes nothing."""
    if not label.notebooks:
        return notebook
    stored = {"format": _FORMAT, "assignment": list(label.notebooks), "packs": list(label.packs)}
    metadata = notebook.get("metadata")
    return notebook | {"metadata": (metadata if isinstance(metadata, dict) else {}) | {_KEY: stored}}


def with_points(notebook: Notebook, points: Mapping[str, int]) -> Notebook:
    """Make the headings of these exercises, and their checks' labels for nbgrader, say what they are now worth."""

    def heading(found: re.Match[str]) -> str:
        worth = points.get(found["id"])
        return found[0] if worth is None else f"{found['start']}{worth} point{'' if worth == 1 else 's'}"

    cells = []
    for cell in notebook["cells"]:
        text, label = text_of(cell), cell.get("metadata", {}).get("nbgrader", {})
        if cell.get("cell_type") == "markdown":
            new = re.sub(r"(?m)^(?P<start>#+ +`?(?P<id>\w+)`? +\()\d+ points?", heading, text)
            cell = cell if new == text else cell | {"source": new.splitlines(keepends=True)}
        elif "points" in label and (worth := points.get(label.get("grade_id", "").removeprefix("check_"))):
            cell = cell | {"metadata": cell["metadata"] | {"nbgrader": label | {"points": worth}}}
        cells.append(cell)
    return notebook | {"cells": cells}
