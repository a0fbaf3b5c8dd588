"""A forked process, seen from its parent, which gives it a limit and never waits for it for ever."""

import importlib
import multiprocessing.connection
import os
import signal
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from retrylab.sandbox import child
from retrylab.sandbox.families import kill_group
from retrylab.sandbox.limits import LIMIT, ONE_RUN, Meter, Room
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.program import Program

_TICK = 0.05
# Seconds to wait before asking whether a process is blocked. It is short, because a sweep asks hundreds of times.
_SHORT_TICK = 0.005


class Process:
    """Runs `job` in a fork. Use it inside a sandbox only: a kernel has threads, and is not safe to fork."""

    def __init__(
        self, job: Callable[[], object], limit: float = LIMIT, *, warm: bool = True, room: Room = ONE_RUN
    ) -> None:
        """Fork, and start `job` in the child.

        With `warm`, libraries that the job imports are imported here too, ready for the next fork.
        """
        self.outcome: Outcome | None = None
        self._warm = warm
        self.is_program = isinstance(job, Program)
        self._connection, far_end = multiprocessing.Pipe()
        self.pid = os.fork()
        if self.pid == 0:
            os.setpgid(0, 0)
            self._connection.close()
            child.run_and_exit(job, far_end)
        far_end.close()
        self._meter = Meter(self.pid, limit, room=room)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Kill the process if it is still running."""
        self.kill()

    def resume(self, reply: object = None) -> None:
        """Send `reply` to a process that is waiting for one. Do nothing if it has gone."""
        with suppress(ConnectionError):
            self._connection.send(reply)

    def receive(self, *, patient: bool = True) -> Any:
        """Wait for the next message, and return it.

        Return None once the process has ended or, unless `patient`, if it is blocked.
        """
        self._meter.restart_backstop()
        while self.outcome is None:
            if messages := listen([self], _TICK if patient else _SHORT_TICK):
                return messages[self]
            if not (patient or self.outcome) and self._meter.blocked and not self._connection.poll():
                break
        return None

    def wait(self) -> Outcome:
        """Wait for the process to end or to pass its limit, and return how it ended."""
        while self.outcome is None:
            self.receive()
        return self.outcome

    def kill(self) -> Outcome:
        """SIGKILL the process and its group, unless it has already ended."""
        return self.outcome or self._reap()

    def _read(self) -> Any:
        """Read one message, and return it. If the process has ended, record its outcome and return None."""
        try:
            message = self._connection.recv()
        except (EOFError, ConnectionError):
            self._reap()
            return None
        if not isinstance(message, child.LastMessage):
            return message
        self._reap()
        self.outcome = message.outcome
        if self._warm:
            for name in message.imported:
                with suppress(Exception):
                    importlib.import_module(name)
        return None

    def _reap(self) -> Outcome:
        """Kill the process and its group, collect its exit status, and record that as its outcome."""
        kill_group(self.pid)
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self._connection.close()
        if status < 0:
            names = {number.value: number.name for number in signal.Signals}
            self.outcome = Outcome("killed", f"was killed by {names.get(-status, f'signal {-status}')}")
        elif status == 0 and self.is_program:
            self.outcome = Outcome("returned")
        else:
            self.outcome = Outcome("exited", f"made its process exit, with status {status}", status)
        return self.outcome

    def _interrupt(self, summary: str) -> None:
        """End a process that has passed a limit. It is first asked which line it is on, but need not answer."""
        os.kill(self.pid, child.WHERE_ARE_YOU)
        while self.outcome is None and self._connection.poll(1):
            self._read()
        self.outcome = replace(self.kill(), ending="stuck", summary=summary, value=None)
        self._meter.clear_up()


def listen(processes: Collection[Process], moment: float = _TICK) -> dict[Process, Any]:
    """Wait a moment for messages, and return them by process.

    Any process that passes a limit is stopped. The message of a process that has just ended is None.
    """
    began = time.monotonic()
    ready = multiprocessing.connection.wait([process._connection for process in processes], moment)
    silence, messages = min(time.monotonic() - began, moment), {}
    for process in processes:
        if process._connection in ready:
            process._meter.restart_backstop()
            messages[process] = process._read()
        elif overrun := process._meter.overrun(silence):
            process._interrupt(overrun)
            messages[process] = None
    return messages
