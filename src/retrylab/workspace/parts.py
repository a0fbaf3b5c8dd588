"""Following a learner's notes, and their place, when a new edition has moved cells to another part of the lesson."""

from collections.abc import Collection, Mapping

from retrylab.workspace import notebooks
from retrylab.workspace.notebooks import Edition, Notebook
from retrylab.workspace.originals import Originals, lesson_of
from retrylab.workspace.place import Place


def parts_beside(name: str, originals: Originals) -> dict[str, Notebook]:
    """Return every part of the lesson that this file belongs to, as it is handed out. The file itself comes first."""
    others = [each for each in originals.files if each.startswith("notebooks/") and lesson_of(each) == lesson_of(name)]
    names = dict.fromkeys([name, *others] if name in others else [])
    return {each: notebook for each in names if (notebook := notebooks.decode(originals.handout(each)))}


def _homes(parts: Mapping[str, Notebook]) -> dict[str, str]:
    """Return the first part that has each cell id."""
    return {cell["id"]: name for name, notebook in reversed(list(parts.items())) for cell in notebook["cells"]}


def divide(mine: Notebook, parts: Mapping[str, Notebook], open_to: Collection[str]) -> dict[str, Notebook]:
    """Share out a learner's cells among the parts. A cell of their own goes with the cell above it.

    Cells go only to the parts in `open_to`. All others stay in the first part.
    """
    homes, first = _homes(parts), next(iter(parts))
    cells: dict[str, list[notebooks.Cell]] = {first: []}
    home = first
    for cell in mine["cells"]:
        home = homes.get(cell.get("id", ""), home)
        cells.setdefault(home if home in open_to else first, []).append(cell)
    return {name: mine | {"cells": own} for name, own in cells.items()}


def followed(stop: Place, before: Edition, parts: Mapping[str, Notebook]) -> Place:
    """Return where a cell of the edition `before` is now. For a cell that has gone, it is the nearest one above."""
    if stop.cell not in before:
        return stop
    homes, order = _homes(parts), list(before)
    survivors = [cell for cell in order[: order.index(stop.cell) + 1] if cell in homes]
    return Place(homes[survivors[-1]], survivors[-1]) if survivors else stop
