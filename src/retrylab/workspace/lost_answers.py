"""Putting an answer back into its notebook, if it passed and then went missing by accident.

An answer that the learner changed or removed on purpose stays out.
"""

import functools
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from retrylab.storage import Record
from retrylab.workspace import answers, history, notebooks
from retrylab.workspace.answers import Answer
from retrylab.workspace.history import Reason
from retrylab.workspace.notebooks import Notebook


def _is_valid(content: dict[str, Any]) -> bool:
    """Return whether parsed JSON has a time for each file, as this module's record must."""
    return isinstance(files := content.get("files"), dict) and all(type(at) in (int, float) for at in files.values())


class LostAnswers:
    """The answers that passed, and for each notebook the time up to which they have been dealt with."""

    def __init__(self, state: Path) -> None:
        """Read the answers that have passed, and the time at which each notebook was last looked over for them."""
        self._state, self._passed = state, answers.read(state)
        self._record = Record(state / "settled.json", 1, _is_valid)
        self._settled: dict[str, float] = self._record.peek().get("files", {})

    def put_back(self, name: str, content: bytes, saved_at: float, original: bytes) -> tuple[bytes, list[str]]:
        """Add the lost answers to a notebook's content. Return the new content, and the ids of their exercises.

        `saved_at` is when that content was saved, or 0 for a fresh copy of a notebook that has gone.
        """
        mine, given = (notebooks.decode(each) if self._passed else None for each in (content, original))
        if not (mine and given) or name.startswith("solutions/"):
            return content, []
        restored = []
        for exercise_id, starter in notebooks.answer_cells(given).items():
            if exercise_id not in self._passed:
                continue
            answer, cell = self._passed[exercise_id][-1], notebooks.counterpart(mine, starter["id"])
            text = notebooks.text_of(cell) if cell else ""
            is_blank = text == notebooks.text_of(starter) or notebooks.is_blank(text)
            if not self._could_be_lost(name, answer, saved_at, is_blank) or not (missing := _missing(answer, mine)):
                continue
            cells, new = mine["cells"], notebooks.code_cell("\n\n\n".join(missing).rstrip())
            if cell and is_blank:
                cell["source"] = new["source"]
            else:  # What is in its cell is the learner's too.
                cells.insert(cells.index(cell) + 1 if cell else len(cells), new)
            restored.append(exercise_id)
        return (notebooks.encode(mine) if restored else content), restored

    def _could_be_lost(self, name: str, answer: Answer, saved_at: float, is_blank: bool) -> bool:
        """Return whether an answer may have left its notebook by accident, and not by the learner's choice."""
        settled = self._settled.get(name, saved_at)
        if answer.at > saved_at or (is_blank and answer.at > settled):
            return True
        # Otherwise it is lost only if no tab that saw it has saved the notebook since it was overwritten.
        recent = [each for each in history.versions(self._state, name) if each.at > settled]
        if any(each.reason in (Reason.OVERWRITTEN, Reason.UNSENT) for each in recent):
            for version in reversed(recent):
                if (notebook := notebooks.decode(version.read())) and not _missing(answer, notebook):
                    return version.reason in (Reason.OVERWRITTEN, Reason.UNSENT)
        return False

    def settle(self, done: Iterable[str], seen: Iterable[str] = ()) -> None:
        """Note that no earlier answer is to go back into the notebooks `done`. The caller holds the lock.

        A notebook that was only `seen` is settled up to its last save, if this is the first time.
        """
        before = self._record.read().get("files", {})
        first = {name: (self._state.parent / name).stat().st_mtime for name in seen if name not in before}
        self._settled = before | first | dict.fromkeys(done, time.time())
        if self._settled != before:
            self._record.write({"files": self._settled})


def _missing(answer: Answer, notebook: Notebook) -> list[str]:
    """List the answer's statements that the notebook lacks. Comments make no difference."""
    sources = [notebooks.text_of(cell) for cell in notebook["cells"] if cell.get("cell_type") == "code"]
    present = frozenset[str]().union(*map(_statements_in, sources))
    return [text for text in answer.statements if not _statements_in(text) <= present]


@functools.lru_cache(maxsize=1000)
def _statements_in(source: str) -> frozenset[str]:
    """Return the text of each top-level statement in a cell's source."""
    from retrylab.statements import parse  # It loads IPython, and is seldom needed.

    return frozenset(statement.text.strip() for statement in parse(source, 0).statements)
