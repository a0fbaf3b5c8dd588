"""Running the user's command in a worker's copy, with its limits."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from retrylab.crashtest.contain.copy import Copy
from retrylab.crashtest.contain.layout import Layout
from retrylab.crashtest.options import Options
from retrylab.crashtest.outcomes import Exit
from retrylab.crashtest.trace.runs import Run, Watcher
from retrylab.crashtest.trace.tracer import Tracer

_GRACE = 2.0
"""Seconds for which processes that outlive the command may sit idle before they count as daemons."""
_COARSE_CLOCK = 0.02


class Pace(NamedTuple):
    """What is usual for a clean run."""

    seconds: float = 0
    idle: float = 0
    names_hold_times: bool = False
    second_status: int | None = 0
    """How a second run in a row exits."""
    takes_hooks: bool = False
    """Whether the command behaves the same with the hooks that name its lines."""


class Runner:
    def __init__(self, layout: Layout, options: Options, environment: dict[str, str]) -> None:
        self.layout, self.options, self._environment = layout, options, environment
        self.copy = Copy(layout)
        self.tracer = Tracer(layout, self.copy.touch)
        self.pace = Pace()
        self.last_idle = 0.0

    def start(self, watcher: Watcher | None = None, command: Sequence[str] = (), *, later: bool = False) -> Run:
        """`later` is for a run that follows another in the same copy."""
        if self.pace.names_hold_times and later:  # Or two runs would share a name, as they would not a day apart.
            next_second(time.time())
        return self.tracer.start(command or self.options.command, self._environment, watcher or Watcher())

    def wait(self, *runs: Run, until: Callable[[], object] = bool, patient: bool = True) -> None:
        """Unless `patient`, give up on runs that have slept for much longer than a clean one does."""
        slept = {run: run.idle for run in runs}
        ended: dict[Run, float] = {}

        def is_over(run: Run) -> bool:
            if run.status is None:
                return not patient and run.idle - slept[run] > 2 * self.pace.idle + 1
            if not run.tasks:
                return True
            idle = run.idle - ended.setdefault(run, run.idle)
            return idle > _GRACE or (idle > 0 and all(task.program == "sleep" for task in run.tasks.values()))

        self.tracer.advance(runs, lambda: until() or all(map(is_over, runs)), self.options.timeout * len(runs))

    def finish(self, *runs: Run) -> list[Exit]:
        for run in runs:
            left = sorted({task.program for task in run.tasks.values()} - {"sleep", ""})
            if run.status is not None and left and not run.paused:
                self.tracer.guard.doubt(
                    f"leaves {left[0]} running, and what that would go on to do cannot be tried. "
                    "Have the command wait for it, or stop it."
                )
        self.tracer.kill_all()
        self.tracer.guard.remove_semaphores(has_finished=all(run.status == 0 for run in runs))
        return [run.close() for run in runs]

    def run(
        self, watcher: Watcher | None = None, command: Sequence[str] = (), *, later: bool = False, patient: bool = True
    ) -> Exit:
        self.wait(run := self.start(watcher, command, later=later), patient=patient)
        self.last_idle = run.idle
        return self.finish(run)[0]

    def use_up_pids(self, last: int) -> None:
        """A lock in a snapshot may hold a PID of the recorded run, which must not be a live process's here."""
        while self.layout.contained and last_pid() < last:
            thread = threading.Thread()
            thread.start()
            thread.join()


def last_pid() -> int:
    with open("/proc/loadavg") as file:
        return int(file.read().split()[-1])


def next_second(moment: float) -> None:
    time.sleep(max(0, int(moment) + 1 + _COARSE_CLOCK - time.time()))
