"""Stops a policy that really sleeps. A simulation calls a policy thousands of times, so it would seem to hang."""

import sys
import time
from types import FrameType
from typing import Any

from numpy.random import Generator

from retrylab.errors import UsageError
from retrylab.sandbox.source import PACKAGE, running_line
from retrylab.stampede.policies import Policy

_WATCHED_CALLS = 5000  # Watching makes a call several times slower, so later calls are not watched.
_sleep = time.sleep


class _Slept(BaseException):
    """Raised inside a policy that calls `time.sleep`.

    It is not an `Exception`, so that the policy's own `except` does not hide it.
    """


class PolicySlept(UsageError):
    """A policy has called `time.sleep`, when it should have returned the seconds to wait."""

    def __init__(self, where: object) -> None:
        """Say where the policy slept, and that it should return the seconds instead."""
        self.what = f"called time.sleep\n  at {where}" if where else "called time.sleep"
        self.what += "\n\nA policy returns the seconds to wait, and the simulation does the waiting."
        super().__init__(f"The policy {self.what}")


def _refuse_sleep(frame: FrameType, event: str, function: Any) -> None:
    """Raise an error if the policy is about to call `time.sleep`. `sys.setprofile` calls this."""
    if event == "c_call" and function is _sleep:
        raise _Slept(running_line(frame))


def without_sleep(policy: Policy) -> Policy:
    """Return a policy that gives the same waits, and raises `PolicySlept` in place of sleeping."""
    code = getattr(policy, "__code__", None)
    if code and code.co_filename.startswith(f"{PACKAGE}stampede/"):  # One of the five, or one that is watched already.
        return policy
    calls = 0

    def watched(attempt: int, previous: float, rng: Generator) -> float:
        nonlocal calls
        if calls >= _WATCHED_CALLS or sys.getprofile():
            return policy(attempt, previous, rng)
        calls += 1
        sys.setprofile(_refuse_sleep)
        try:
            return policy(attempt, previous, rng)
        except _Slept as slept:
            raise PolicySlept(*slept.args) from None
        finally:
            sys.setprofile(None)

    return watched
