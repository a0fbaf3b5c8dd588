"""The predictions, puzzles and steps in each part of a lesson, and which of them a learner has done."""

import json
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from retrylab.workspace.notebooks import text_of
from retrylab.workspace.originals import Originals, lesson_of
from retrylab.workspace.practice import Practice


class Kind(StrEnum):
    """A kind of activity. Each value is the name of the function that a lesson calls."""

    PREDICTION = "predict"
    PUZZLE = "puzzle"
    STEP = "check_step"


_CALL = re.compile(rf'^({"|".join(Kind)})\("(\w+)"', re.MULTILINE)


@dataclass(frozen=True)
class Activity:
    """One prediction, puzzle or step in a lesson, and whether the learner has done it."""

    kind: Kind
    id: str
    cell: str
    is_done: bool


@dataclass(frozen=True)
class Part:
    """One notebook of a lesson. A long lesson has several, such as 02 and 02b."""

    notebook: str
    activities: list[Activity]

    @property
    def title(self) -> str:
        """The title of this part of the lesson, made from its notebook's name."""
        return title_of(Path(self.notebook).stem)


def title_of(name: str) -> str:
    """Turn `02b_lock_traps` into "02b Lock traps"."""
    words = name.replace("_", " ").replace(" bash", " Bash")
    return re.sub(r"\b[^\W\d]", lambda letter: letter[0].upper(), words, count=1)


def calls_in(source: str) -> list[tuple[Kind, str]]:
    """Return the kind and the id of each activity in a cell's code."""
    return [(Kind(call), called) for call, called in _CALL.findall(source)]


def parts_of(lesson: str, originals: Originals, practice: Practice) -> list[Part]:
    """Return the notebooks of a lesson, each with its activities."""
    done = {Kind.PREDICTION: {*practice.predictions}, Kind.PUZZLE: {*practice.won}, Kind.STEP: {*practice.steps}}
    parts = []
    for name in originals.files:
        if name.startswith("notebooks/") and lesson_of(name) == lesson_of(lesson):
            activities = [
                Activity(kind, called, cell.get("id", ""), called in done[kind])
                for cell in json.loads(originals.read(name))["cells"]
                if cell["cell_type"] == "code"
                for kind, called in calls_in(text_of(cell))
            ]
            parts.append(Part(name, activities))
    return parts
