"""A step: a cell of a lesson in which the learner changes one to three lines. It is checked like an exercise."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Trial
from retrylab.sandbox.limits import LIMIT


@dataclass(frozen=True, kw_only=True)
class Step(Exercise):
    points: int = 0
    old: str
    """The lines of its cell that one answer replaces."""
    new: str
    """What that answer puts in their place."""

    @property
    def call(self) -> str:
        """The `check_step` call for this step, as source text."""
        return f"check_step({self.arguments})"


DEFINED: dict[str, Step] = {}


def step(
    goal: str, *, hints: tuple[str, ...], old: str, new: str, why: str, needs: tuple[str, ...] = (), forks: bool = False
) -> Callable[[Trial], Trial]:
    """Define a step, whose id is the name of the decorated function. That function is its only case.

    `why` is shown after a pass. Pass `forks` if the case runs the answer in other processes, which takes longer.
    """

    def define(trial: Trial) -> Trial:
        before, after = (textwrap.dedent(lines).strip("\n").rstrip() for lines in (old, new))
        made = Step(id=trial.__name__, hints=hints, debrief=why, needs=needs, old=before, new=after)
        DEFINED[made.id] = made
        return made.case(goal, limit=FORKING_LIMIT if forks or made.script else LIMIT)(trial)

    return define
