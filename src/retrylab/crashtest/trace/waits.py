"""The calls that wait with a time limit: how long each would wait, and what it returns when its time runs out."""

import errno
import struct
import time
from collections.abc import Sequence
from typing import NamedTuple

from retrylab.crashtest.trace import calls, linux
from retrylab.crashtest.trace.linux import Rule

WALL_CLOCKS = {0, 1, 4, 5, 6, 7, 11}
"""The ids of the clocks that go on while a process sleeps."""
_IN_MILLISECONDS = {"poll": 2, "epoll_wait": 3, "epoll_pwait": 3}
"""The argument that holds the limit."""
_AT_AN_ADDRESS = {"nanosleep": 0, "clock_nanosleep": 2, "ppoll": 2, "select": 4, "pselect6": 4}
_AT_AN_ADDRESS |= {"epoll_pwait2": 3, "futex": 3, "rt_sigtimedwait": 2}
"""The argument that points at the limit."""
_TIMED_OUT = {"futex": -errno.ETIMEDOUT, "rt_sigtimedwait": -errno.EAGAIN}
_FUTEX_WAIT, _FUTEX_WAIT_UNTIL, _FUTEX_REAL_TIME = 0, 9, 256

RULES = [Rule(name, place, bits=0xFFFFFFFF) for name, place in (_IN_MILLISECONDS | _AT_AN_ADDRESS).items()]


class Limit(NamedTuple):
    """The time limit of a call that waits."""

    seconds: float
    clock: int | None = None
    """The id of a clock, if `seconds` is a moment on that clock and not a length of time."""


def seconds_at(tid: int, address: int, unit: float = 1e-9) -> float | None:
    """Return the seconds in a timespec or a timeval in a thread's memory, or None if it cannot be read.

    Its fraction is counted in `unit`.
    """
    if len(data := linux.read(tid, address, 16) if address else b"") < 16:
        return None
    seconds, fraction = struct.unpack("qq", data)
    return float(seconds + fraction * unit)


def limit_of(tid: int, name: str, arguments: Sequence[int]) -> Limit | None:
    """Return a call's time limit, or None if the call does not wait, or waits with no limit."""
    if name in _IN_MILLISECONDS:
        milliseconds = calls.signed(arguments[_IN_MILLISECONDS[name]])
        return Limit(milliseconds / 1000) if milliseconds > 0 else None
    clock = None
    if name == "futex":
        if (operation := arguments[1] & 0x7F) not in (_FUTEX_WAIT, _FUTEX_WAIT_UNTIL):
            return None
        if operation == _FUTEX_WAIT_UNTIL:
            clock = time.CLOCK_REALTIME if arguments[1] & _FUTEX_REAL_TIME else time.CLOCK_MONOTONIC
    elif name == "clock_nanosleep":
        if arguments[0] not in WALL_CLOCKS:
            return None
        clock = arguments[0] if arguments[1] & 1 else None
    seconds = seconds_at(tid, arguments[_AT_AN_ADDRESS[name]], 1e-6 if name == "select" else 1e-9)
    return Limit(seconds, clock) if seconds else None


def time_out(tid: int, name: str, arguments: Sequence[int]) -> None:
    """Make a call that has just been interrupted return as if its time had run out."""
    if name in ("select", "pselect6"):
        for descriptors in arguments[1:4]:
            linux.write(tid, descriptors, bytes((calls.signed(arguments[0]) + 7) // 8))
        linux.write(tid, arguments[4], bytes(16))
    linux.set_result(tid, _TIMED_OUT.get(name, 0))
