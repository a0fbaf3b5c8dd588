"""A virtual clock and a replacement for `time.sleep`, so that an hour of waiting is tested in a moment."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from retrylab.sandbox import child
from retrylab.sandbox.source import Line, is_own, running_line

SLEEP_ALLOWANCE = 2.0


@dataclass
class VirtualClock:
    """A clock that moves only when `sleep` or `advance` is called.

    Pass `clock.now` where `time.monotonic` would go, and `clock.sleep` for `time.sleep`.
    """

    time: float = 0.0
    waits: list[float] = field(default_factory=list)
    oversleep: float = 0.0
    """How much longer than asked each sleep lasts, as on a busy machine."""

    def now(self) -> float:
        """Return the virtual time, in seconds."""
        return self.time

    def sleep(self, seconds: float) -> None:
        """Record a wait and move the virtual time on, without really waiting."""
        if not seconds >= 0:
            raise ValueError(f"sleep length must be non-negative, not {seconds!r}")
        self.waits.append(seconds)
        self.advance(seconds)
        self.advance(self.oversleep)

    def advance(self, seconds: float) -> None:
        """Let time pass without a wait, as it does during slow work."""
        self.time += seconds


real_sleeps: list[tuple[float, Line | None]] = []
"""Every call of `time.sleep` since `watch_real_sleeps`. Clearing it renews the allowance."""

_really_sleep = time.sleep
_instead: Callable[[float], None] | None = None


def _sleep(seconds: float) -> None:
    """Stand in for `time.sleep`: record the call, and end the process once the allowance is used up."""
    if _instead:
        return _instead(seconds)
    caller = sys._getframe(1)
    real_sleeps.append((seconds, running_line(caller)))
    if sum(each for each, _ in real_sleeps) > SLEEP_ALLOWANCE:
        what = f"time.sleep({seconds:g})" if seconds > SLEEP_ALLOWANCE else "time.sleep() again and again"
        child.stop(f"called {what}, and a check does not wait for more than {SLEEP_ALLOWANCE:g} s")
    # A library sleeps to let something real happen, such as a subprocess ending, so it must really wait.
    _really_sleep(min(seconds, 0) if is_own(caller.f_code.co_filename) else seconds)


def own_real_sleep() -> Line | None:
    """Return the learner's first line that called `time.sleep` by name, if any.

    A sleep inside a library that the learner calls does not count.
    """
    return next((line for _, line in real_sleeps if line and "sleep" in line.text), None)


def watch_real_sleeps() -> None:
    """Replace `time.sleep` in a sandbox, so that each call is recorded in `real_sleeps`.

    The learner's own calls return at once, and too much sleep ends the process.
    """
    time.sleep = _sleep  # type: ignore[assignment]


def use_real_time() -> None:
    """Make `time.sleep` really wait again, for the rest of this process."""
    sleep_by(_really_sleep)


def sleep_by(function: Callable[[float], None]) -> None:
    """Make a watched `time.sleep` call `function`, with no limit on the total, for the rest of this process."""
    global _instead
    _instead = function
