"""Decides how each cell of a notebook is shown on the site, and notes that in its metadata for the template."""

import json
import re
from typing import Any

from retrylab.games.scenes.copies import Data
from retrylab.learner.activities import Kind, calls_in
from retrylab.learner.predictions import Question
from retrylab.lessons.predictions import find
from retrylab.puzzles import BY_ID

_EXPLORER = re.compile(r"^explore\(", re.MULTILINE)
_CHECK = re.compile(r"^check\(", re.MULTILINE)
_SCRIPT = re.compile(r"%%(bash|writefile \S+\.sh)\b")
_MOST_RESULTS = 4
_IMPORTS = re.compile(r"(import|from) \w")


def prepare(notebook: Any) -> None:
    """Give each code cell a `site` entry in its metadata, and mark the cells that a prediction hides."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in code:
        cell.metadata.site = _how_to_show(cell, is_first=cell is code[0])
        if _SCRIPT.match(cell.source):
            cell.metadata.magics_language = "bash"
    for place, cell in enumerate(notebook.cells):
        if cell.metadata.get("site", {}).get("screen") == "prediction":
            for each in _results(notebook.cells[place + 1 :]):
                each.metadata.is_a_result = True


def _results(later: list[Any]) -> list[Any]:
    """Return the cells that would give a prediction's answer away: the next two, and the text that continues them.

    That text ends at a heading. Text that stands just before code belongs to that code.
    """
    count = 2
    while count < min(len(later) - 1, _MOST_RESULTS) and later[count].cell_type == later[count + 1].cell_type != "code":
        if later[count].source.startswith("#"):
            break
        count += 1
    return later[:count]


def _how_to_show(cell: Any, *, is_first: bool) -> Data:
    """Return what the template needs to show a code cell: as a screen, as the map, folded, or as a check."""
    source = cell.source
    for kind, name in calls_in(source):
        if kind is Kind.PREDICTION:
            view = Question(find(name)).view() | {"chosen": None, "is_recorded": True}
            return {"screen": "prediction", "id": name, "view": json.dumps(view)}
        if kind is Kind.PUZZLE:
            return {"screen": "game" if name in BY_ID else "dials", "id": name}
        return {"is_checked": True}
    if _EXPLORER.search(source):
        return {"screen": "explorer"}
    if any("retrylab" in output.get("metadata", {}) for output in cell.outputs):
        return {"is_the_map": True}
    if cell.metadata.get("jupyter", {}).get("source_hidden"):
        comment = source.partition("\n")[0]
        return {"fold": f"Code: {comment.removeprefix('# ')}" if comment.startswith("# ") else "Code"}
    if is_first and _IMPORTS.match(source):
        return {"fold": "Code: the imports and the set-up"}
    return {"is_checked": bool(_CHECK.search(source))}
