"""The steps of lesson 10."""

import random
from pathlib import Path
from typing import Any

from retrylab.checks.common.http import outcome_of
from retrylab.checks.exercise import Failure, expect, given
from retrylab.faults.clock import VirtualClock
from retrylab.lessons.steps.step import step
from retrylab.sandbox.scratch import here


@step(
    "gives each step of each release its own marker",
    hints=("Add `{release}` inside the f-string.",),
    old='return root / f"{step}.done"',
    new='return root / f"{release}.{step}.done"',
    why="The marker now names the same work as the idempotency key does: this step, for this release.",
)
def marker_for(answer: Any) -> None:
    """Check that the learner's function gives each step of each release its own marker."""
    seen = dict[Path, str]()
    for release, name in ("42", "migrate"), ("43", "migrate"), ("42", "register"):
        given(call := f"marker_for(root, {release!r}, {name!r})")
        marker = Path(answer(here(), release, name))
        if seen.setdefault(marker, call) != call:
            raise Failure(f"It gives {marker.name}, and so does {seen[marker]}.")
        expect("a second call gives the same path", Path(answer(here(), release, name)) == marker, True)


@step(
    "gives every step the same deadline",
    hints=("Calculate the deadline before the loop starts.",),
    old="""
        for step in steps:
            deadline = clock() + budget
    """,
    new="""
        deadline = clock() + budget
        for step in steps:
    """,
    why="Each step now gets only the time that the earlier steps have left. So the whole run fits the caller's limit.",
)
def run_all(answer: Any) -> None:
    """Check that the learner's function gives every step the same deadline."""
    clock, deadlines = VirtualClock(time=1000), list[float]()

    def slow_step(deadline: float) -> None:
        deadlines.append(deadline)
        clock.advance(15)

    given("The clock starts at 1000, and the budget is 60 s. There are three steps, and each takes 15 s.")
    answer([slow_step] * 3, 60, clock.now)
    expect("the deadlines", deadlines, [1060] * 3)


@step(
    "makes five attempts, with full jitter between them",
    hints=("Put each option on its own line, next to `sleep=sleep,`. End each line with a comma.",),
    old="sleep=sleep,",
    new="""
        stop=tenacity.stop_after_attempt(5),
        wait=tenacity.wait_random_exponential(max=8),
        sleep=sleep,
    """,
    why="That is the loop of lessons 04 and 05. It raises a RetryError when it gives up. "
    "To get your own error in its place, also pass `reraise=True`.",
)
def with_tenacity(answer: Any) -> None:
    """Check that the learner's tenacity settings make five attempts, with full jitter between them."""
    calls, waits = list[int](), list[float]()

    def fail() -> None:
        calls.append(1)
        if len(calls) > 100:
            raise Failure(
                f"It has made 100 attempts, and has waited for {sum(waits):.0f} s in all. It is still trying."
            )
        raise ConnectionError

    given("Every call raises ConnectionError.")
    random.seed(0)
    outcome_of(lambda: answer(fail, waits.append))
    expect("attempts", len(calls), 5)
    if len(waits) != 4 or not all(0 < wait < 2**number for number, wait in enumerate(waits)):
        raise Failure(
            f"your sleeps:  {[round(wait, 2) for wait in waits]}", "Expected random waits below 1, 2, 4 and 8 s."
        )
