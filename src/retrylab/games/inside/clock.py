"""The time that a copy's own code sees. Its sleeps return at once, and a move can make a minute pass."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from retrylab.sandbox.source import is_own

START = 1000.0
"""What the clock says at the start of a game in which time is a move."""


@dataclass
class _Clock:
    is_on: bool = False
    stands_still: bool = False
    """It starts at `START`, and only sleeps and moves change it."""
    slept: float = 0.0
    skipped: float = 0.0


clock = _Clock()


def reading(real: float) -> float:
    """Return the time. In a game where time is a move, a call of this function is a step."""
    return (START if clock.stands_still else real) + clock.slept + clock.skipped


def _is_asked_by_a_copy() -> bool:
    return clock.is_on and is_own(sys._getframe(2).f_code.co_filename)


def _reader(real: Callable[[], float]) -> Callable[[], float]:
    return lambda: reading(real()) if _is_asked_by_a_copy() else real()


def replace_time_functions() -> None:
    """Call this in a sandbox before the job is unpacked, so that it also catches `from time import sleep`."""
    real_sleep = time.sleep

    def sleep(seconds: float) -> None:
        if _is_asked_by_a_copy() and seconds >= 0:
            clock.slept += seconds
        else:
            real_sleep(seconds)

    vars(time).update(sleep=sleep, time=_reader(time.time), monotonic=_reader(time.monotonic))
