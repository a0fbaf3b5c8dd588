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
    """Whether the clock starts at `START`, and changes only through sleeps and moves."""
    slept: float = 0.0
    skipped: float = 0.0


clock = _Clock()


def reading(real: float) -> float:
    """Return the time. In a game where time is a move, a call of this function is a step."""
    return (START if clock.stands_still else real) + clock.slept + clock.skipped


def _is_asked_by_a_copy() -> bool:
    """Say whether a copy's own code called the time function that is calling this one."""
    return clock.is_on and is_own(sys._getframe(2).f_code.co_filename)


def _reader(real: Callable[[], float]) -> Callable[[], float]:
    """Wrap a time function, so that a copy's own code gets the game's time and other code gets the real time."""
    return lambda: reading(real()) if _is_asked_by_a_copy() else real()


def replace_time_functions() -> None:
    """Replace `time.sleep`, `time.time` and `time.monotonic` with versions that use the game's clock.

    Call this in a sandbox before the job is unpacked, so that it also catches `from time import sleep`.
    """
    real_sleep = time.sleep

    def sleep(seconds: float) -> None:
        if _is_asked_by_a_copy() and seconds >= 0:
            clock.slept += seconds
        else:
            real_sleep(seconds)

    vars(time).update(sleep=sleep, time=_reader(time.time), monotonic=_reader(time.monotonic))
