"""Limits on a process and its descendants that a busy machine does not trip."""

import os
import time
from dataclasses import dataclass

import psutil

from retrylab.sandbox.blocked import all_idle, is_blocked
from retrylab.sandbox.families import Usage, family, kill_all, memory_in_all, orphans, usage

LIMIT = 2.0
"""The seconds that a process may spend computing or blocked.

Waiting for a busy CPU or disk is not counted, so load changes no verdict.
"""


@dataclass(frozen=True)
class Room:
    """Limits on the number and the memory of a group of processes. Their orphans count too."""

    processes: int
    gigabytes_each: int
    gigabytes_in_all: int


ONE_RUN = Room(200, 1, 2)
WHOLE_SANDBOX = Room(1000, 2, 8)
"""The limits for a sandbox and all that runs in it.

They are well above `ONE_RUN`, so that a run inside a sandbox meets its own limit first, and gets the blame.
"""
_BACKSTOP = 40  # The wall-clock limit is this many times the limit. It stops a process that escapes both meters.
_READINGS = 20  # How many readings are taken in one limit's worth of time.
_LONGEST_GAP = 0.25  # The most seconds between two readings.


class Meter:
    """Measures a process and its descendants against their limits on time, memory and number."""

    def __init__(self, pid: int, limit: float, *, room: Room = ONE_RUN, from_now: bool = False) -> None:
        """Start to measure. With `from_now`, the computing that the process has already done is not counted."""
        self._pid, self._limit, self._room = pid, limit, room
        self._waited = self._silence = 0.0
        self._took_too_much = False
        self._gap, self._read_at = min(limit / _READINGS, _LONGEST_GAP), time.monotonic()
        self._cpu_of: dict[int, float] = {}
        self._spent = self._cpu(usage(family(pid))) if from_now else 0.0
        self.restart_backstop()

    def restart_backstop(self) -> None:
        """Start the wall-clock limit again, as after a pause that the process did not cause."""
        self._give_up = time.monotonic() + self._limit * _BACKSTOP

    @property
    def blocked(self) -> bool:
        """Whether every process is idle now."""
        return is_blocked(self._pid)

    def _cpu(self, used: Usage) -> float:
        """Return the CPU seconds that the processes have used in all.

        macOS does not add a child's time to its parent's when it ends, so what was seen of each is remembered.
        """
        self._cpu_of |= used.own_cpu
        return max(used.cpu, sum(self._cpu_of.values()))

    def _excess(self, members: list[psutil.Process], used: Usage) -> str | None:
        """Say which limit on processes or memory these have passed, with their orphans. Return None if none."""
        left_behind, room = orphans(self._pid), self._room
        if len(members) + len(left_behind) > room.processes:
            return f"started more than {room.processes} processes"
        theirs = usage(left_behind)
        if max(used.largest, theirs.largest) > room.gigabytes_each * 2**30:
            return f"used more than {room.gigabytes_each} GB of memory"
        most = room.gigabytes_in_all * 2**30
        if used.resident + theirs.resident > most and memory_in_all(members + left_behind) > most:
            return f"used more than {room.gigabytes_in_all} GB of memory in all its processes"
        return None

    def clear_up(self) -> None:
        """Kill the orphans too, if the process passed a limit on processes or memory.

        Call this when the process has been killed for an overrun.
        """
        if self._took_too_much:
            kill_all(lambda: orphans(os.getpid(), fresh=True))

    def overrun(self, silence: float) -> str | None:
        """Return a message that says which limit has been passed, or None if none has.

        `silence` is the seconds that the caller has waited, since its last call, without a message from the process.
        """
        self._silence += silence
        if time.monotonic() - self._read_at < self._gap:
            return None
        self._read_at = time.monotonic()
        everyone = family(self._pid)
        cpu = self._cpu(used := usage(everyone)) - self._spent
        if self._silence >= self._limit / _READINGS:
            if all_idle(everyone):
                self._waited += self._silence
            self._silence = 0
        if excess := self._excess(everyone, used):
            self._took_too_much = True
            return excess
        if cpu + self._waited > self._limit:
            return f"was still {'computing' if cpu > self._waited else 'waiting'} after {self._limit:g} s"
        if time.monotonic() > self._give_up:
            return f"had not finished after {self._limit * _BACKSTOP:g} s on the clock"
        return None
