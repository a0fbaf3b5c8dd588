"""Running the user's command in a worker's copy, with its limits."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from retrylab.crashtest.changes import Sent
from retrylab.crashtest.contain.copy import Copy
from retrylab.crashtest.contain.layout import Layout
from retrylab.crashtest.contain.states import State
from retrylab.crashtest.options import Options
from retrylab.crashtest.outcomes import Exit
from retrylab.crashtest.trace.runs import Run, Watcher
from retrylab.crashtest.trace.tracer import Tracer

if TYPE_CHECKING:
    from retrylab.crashtest.contain.services import Services

_GRACE = 2.0
"""Seconds for which processes that outlive the command may sit idle before they count as daemons."""
_COARSE_CLOCK = 0.02
LONGEST_WAIT = 3600
"""The most seconds that the clock skips in one run, beyond what a clean run waits."""
_MOST_SKIPS, _A_MINUTE = 2000, 61


class Pace(NamedTuple):
    """The timing and the other habits of a clean run, which set the limits for the trials."""

    seconds: float = 0
    idle: float = 0
    names_hold_times: bool = False
    second_status: int | None = 0
    """How a second run in a row exits."""
    takes_hooks: bool = False
    """Whether the command behaves the same with the hooks that name its lines."""
    skipped: float = 0
    """The seconds that the clock has skipped. If there are any, it skips in every trial."""
    skips: int = 0
    needs_real_time: bool = False
    """Whether the command waits for a service that really takes time."""
    keys_may_hold_times: bool = False
    """Whether an Idempotency-Key may be made from the time. If so, each later run starts in a later minute."""


class Runner:
    """Resets the copy, and starts, waits for and ends runs of the command in it."""

    def __init__(
        self, layout: Layout, options: Options, environment: dict[str, str], services: "Services | None"
    ) -> None:
        """Set up the copy of the folder and the tracer, for one worker."""
        self.layout, self.options, self._environment, self._services = layout, options, environment, services
        self.copy = Copy(layout)
        self.tracer = Tracer(layout, options, self.copy.touch)
        self.pace = Pace()
        self.last_idle = 0.0
        self.always_skips = False

    def reset(self, state: State | None = None, sent: Sequence[Sent] = (), *, skips: bool = False) -> None:
        """Begin a trial, from the folder as it was given or from a snapshot. Each service starts afresh.

        With `skips`, the clock skips waits even if a clean run has none.
        """
        if self._services:
            self._services.stop()
            self.copy.unseen()  # The services are not traced, so their files must be looked for.
        self.copy.restore(state or {})
        usual = self.pace.skipped
        if self.pace.keys_may_hold_times:
            usual += _A_MINUTE
        skips = (skips or self.always_skips or bool(usual)) and not self.pace.needs_real_time
        self.tracer.clock.reset(is_on=skips, ahead=usual if skips and state is not None else 0)
        if self.tracer.front:
            self.tracer.front.reset(sent, self._services.start() if self._services else {})

    @property
    def sent(self) -> tuple[Sent, ...]:
        """The requests that have taken effect in this trial."""
        return tuple(self.tracer.front.backend.sent) if self.tracer.front else ()

    @property
    def secrets(self) -> frozenset[str]:
        """The secret values that the command's requests have carried, which a report must hide."""
        return frozenset(self.tracer.front.backend.secrets if self.tracer.front else ())

    def start(self, watcher: Watcher | None = None, command: Sequence[str] = (), *, later: bool = False) -> Run:
        """Start the user's command, or another `command`, under the tracer.

        `later` is for a run that follows another in the same copy.
        """
        if later and self.pace.keys_may_hold_times and (clock := self.tracer.clock).is_on:
            clock.allow(_A_MINUTE)
            clock.jump(_A_MINUTE)
        elif later and (self.pace.names_hold_times or self.pace.keys_may_hold_times):
            wait_for_the_next_second(time.time())  # Otherwise two runs would share a name, unlike runs a day apart.
        return self.tracer.start(command or self.options.command, self._environment, watcher or Watcher())

    def wait(self, *runs: Run, until: Callable[[], object] = bool, patient: bool = True) -> None:
        """Let the runs go on until they have ended, `until()` is true, or their time is up.

        Unless `patient`, give up on runs that have slept for much longer than a clean one does.
        """
        slept = {run: run.idle for run in runs}
        ended: dict[Run, float] = {}
        clock, pace, ahead = self.tracer.clock, self.pace, self.tracer.clock.ahead
        clock.allow(2 * len(runs) * pace.skipped + (LONGEST_WAIT if patient else 5))

        def only_polls() -> bool:
            """Return whether the command seems stuck in a loop of short sleeps.

            Each skip costs a little real time, so such a loop is not followed for a whole hour.
            """
            is_many = bool(pace.seconds) and clock.skips > _MOST_SKIPS + 2 * len(runs) * pace.skips
            return is_many and clock.ahead - ahead > self.options.timeout

        def is_over(run: Run) -> bool:
            if run.status is None:
                return clock.is_exhausted or only_polls() or (not patient and run.idle - slept[run] > 2 * pace.idle + 1)
            if not run.tasks:
                return True
            idle = run.idle - ended.setdefault(run, run.idle)
            return idle > _GRACE or (idle > 0 and all(task.program == "sleep" for task in run.tasks.values()))

        self.tracer.advance(runs, lambda: until() or all(map(is_over, runs)), self.options.timeout * len(runs))

    def finish(self, *runs: Run) -> list[Exit]:
        """Kill whatever is still running, and return how each run ended."""
        for run in runs:
            left = sorted({task.program for task in run.tasks.values()} - {"sleep", ""})
            if run.status is not None and left and not run.paused:
                self.tracer.guard.doubt(
                    f"leaves {left[0]} running, and what that would go on to do cannot be tried. "
                    "Have the command wait for it, or stop it."
                )
        if self.tracer.front:
            self.tracer.front.serve()  # A command may end without waiting for its last reply.
            self._doubt_the_unreadable(self.tracer.front.backend.unreadable)
        self.tracer.kill_all()
        self.tracer.guard.remove_semaphores(has_finished=all(run.status == 0 for run in runs))
        exits = [run.close() for run in runs]
        if self._services:
            self._services.require_alive()
            if not self.options.check:
                self.copy.unseen()  # What a service writes is compared too. It shows a key that was ignored.
        return exits

    def _doubt_the_unreadable(self, ports: set[int]) -> None:
        """Record a doubt for each port that got something other than HTTP, unless a check judges the result."""
        if self.options.check:
            return
        for port in sorted(ports):
            self.tracer.guard.doubt(
                f"sends something other than plain HTTP to port {port}, such as TLS or a database's protocol. "
                "Give a --check that asks the service whether all is well."
            )

    def run(
        self, watcher: Watcher | None = None, command: Sequence[str] = (), *, later: bool = False, patient: bool = True
    ) -> Exit:
        """Run a command from start to end, and return how it ended."""
        self.wait(run := self.start(watcher, command, later=later), patient=patient)
        self.last_idle = run.idle
        return self.finish(run)[0]

    def use_up_pids(self, last: int) -> None:
        """Start threads until every PID up to `last` has been used.

        A lock in a snapshot may hold a PID of the recorded run, which must not be a live process's here.
        """
        while self.layout.contained and last_pid() < last:
            thread = threading.Thread()
            thread.start()
            thread.join()


def last_pid() -> int:
    """Return the PID that the kernel gave out most recently."""
    with open("/proc/loadavg") as file:
        return int(file.read().split()[-1])


def wait_for_the_next_second(moment: float) -> None:
    """Sleep until the second after `moment` has begun."""
    time.sleep(max(0, int(moment) + 1 + _COARSE_CLOCK - time.time()))
