"""Real processes that stand for machines, moved and signalled in a set order, with a log of what each did and when."""

import os
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from retrylab.errors import UsageError
from retrylab.faults.jobs import Action
from retrylab.faults.stepping import Stepped, note, unobserved
from retrylab.sandbox.interpreter import EXPERIMENT_LIMIT, run_sandboxed
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.program import Program

PACE = 0.2
"""The seconds that a step lasts, unless it is held for longer."""
Kind = Literal["step", "signal", "stop", "end", "mark", "value"]
_on_a_machine = False


@dataclass(frozen=True)
class Event:
    """One entry in a fleet's log. `at` is in seconds since the fleet began."""

    at: float
    who: str
    """The machine, or the name of a value that is watched. It is empty for a mark."""
    kind: Kind
    what: str


@dataclass(frozen=True, repr=False)
class Log:
    """The events of a fleet's run, and how each machine's job ended."""

    events: tuple[Event, ...]
    outcomes: dict[str, Outcome]

    def __repr__(self) -> str:
        """List the events. Their times are left out, because they differ from run to run."""
        return "\n".join(f"{event.who} {event.what}".strip() for event in self.events)


def doing(what: str) -> None:
    """Name a step of a job, for the log. Outside a `Fleet` it does nothing."""
    if _on_a_machine:
        note(what)


def move_to(machine: str, shared: Iterable[str]) -> None:
    """Change to this machine's own folder, making it if necessary.

    The `shared` files are symbolic links in that folder, so a file that is made beside one is local to the machine.
    """
    with unobserved():
        Path(machine).mkdir(exist_ok=True)
        for name in shared:
            if not Path(machine, name).is_symlink():
                Path(machine, name).symlink_to(Path.cwd() / name)
        os.chdir(machine)


def _live(machine: str, job: Action) -> object:
    """Run `job` as a whole program, in this machine's own folder."""
    global _on_a_machine
    _on_a_machine = True
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    move_to(machine, [path.name for path in Path().glob("*.db")])
    return Program(job)()


class Fleet(ExitStack):
    """A group of processes, each of which stands for a machine.

    Each machine has a folder of its own. They share the `.db` files of the working directory, and no others.
    """

    def __init__(self) -> None:
        super().__init__()
        self._began = time.monotonic()
        self._events: list[Event] = []
        self._machines: dict[str, Stepped] = {}
        self._due: dict[str, float] = {}
        self._stopped: set[str] = set()
        self._watched: dict[str, Callable[[], object]] = {}

    def start(self, who: str, job: Callable[..., object], *args: object, until: str | None = None) -> None:
        """Run `job(*args)` to its end, or hold it in the step named `until`."""
        if who in self._machines:
            raise UsageError(f"{who!r} has been started already. Give each run a name of its own.")
        self._machines[who] = self.enter_context(Stepped(partial(_live, who, partial(job, *args)), notes_only=True))
        self._run(who, until)

    def finish(self, who: str) -> None:
        """Run a machine's job to its end."""
        self._run(who, None)

    def watch(self, name: str, read: Callable[[], object]) -> None:
        """Log what `read()` returns now, and again whenever a step has changed it."""
        self._watched[name] = read
        self._log_changes()

    def wait(self, seconds: float, then: str = "") -> None:
        """Let real time pass. `then` names the moment that it leads to."""
        time.sleep(seconds)
        if then:
            self._log("", "mark", then)

    def send(self, who: str, number: signal.Signals) -> None:
        """Send a signal to a machine's process, once at least half of its present step has passed."""
        process = self._machine(who)
        if process.outcome:
            raise UsageError(f"{who!r} has ended, so it cannot be sent {number.name}.")
        self._sleep_until(self._due[who] - PACE / 2)
        os.kill(process.pid, number)
        self._log(who, "stop" if number == signal.SIGSTOP else "signal", f"gets {number.name}")
        if number == signal.SIGKILL:
            self._stopped.discard(who)
            self._log_the_end(who, process.kill())
        elif who in self._stopped:
            if number == signal.SIGCONT:
                self._stopped.remove(who)
                self._step(who)
        elif number == signal.SIGSTOP:
            os.waitpid(process.pid, os.WUNTRACED)
            self._stopped.add(who)
            process.step(patient=False)  # From here on, nothing but the signal holds it.
        else:
            process.receive(patient=False)  # It is paused, so it sends nothing unless the signal ends it.
            self._log_the_end(who, process.outcome)

    def log(self) -> Log:
        """Kill whatever is still running, and return the log."""
        for who, process in self._machines.items():
            self._log_the_end(who, process.kill())
        return Log(tuple(self._events), {who: process.kill() for who, process in self._machines.items()})

    def _machine(self, who: str) -> Stepped:
        """Return the process called `who`, or raise `UsageError` if it has not been started."""
        if who not in self._machines:
            raise UsageError(f"{who!r} has not been started.")
        return self._machines[who]

    def _run(self, who: str, until: str | None) -> None:
        """Step a machine at the set pace until it reaches the step `until` or, without one, until it ends."""
        process = self._machine(who)
        if who in self._stopped:
            raise UsageError(f"{who!r} is stopped, and would never finish. Send it SIGCONT first.")
        while process.outcome is None:
            self._sleep_until(self._due.get(who, 0))
            self._step(who)
            if process.notes[-1:] == [until]:
                return
        if until is not None:
            raise UsageError(f"{who!r} never reached the step {until!r}. It {process.outcome}")

    def _step(self, who: str) -> None:
        """Move a machine to its next step, and log what happened."""
        process = self._machines[who]
        if point := process.step():
            self._log(who, "step", point.call)
            self._due[who] = time.monotonic() + PACE
        self._log_the_end(who, process.outcome)
        self._log_changes()

    def _log_changes(self) -> None:
        """Log each watched value that differs from its last entry."""
        for name, read in self._watched.items():
            earlier = [event.what for event in self._events if event.kind == "value" and event.who == name]
            if earlier[-1:] != [now := f"is {read()}"]:
                self._log(name, "value", now)

    def _log_the_end(self, who: str, outcome: Outcome | None) -> None:
        """Log how a machine's job ended, if it has ended and that is not in the log yet."""
        if outcome and not any(event.who == who and event.kind == "end" for event in self._events):
            self._log(who, "end", "finishes" if outcome.ok else outcome.summary)

    def _log(self, who: str, kind: Kind, what: str) -> None:
        """Add an event to the log, with the time since the fleet began."""
        self._events.append(Event(time.monotonic() - self._began, who, kind, what))

    def _sleep_until(self, moment: float) -> None:
        """Sleep until the monotonic clock reaches `moment`."""
        time.sleep(max(0, moment - time.monotonic()))


def _run_story(story: Callable[..., object], args: tuple[object, ...]) -> Log:
    """Call `story` with a new fleet, and return the fleet's log."""
    with Fleet() as fleet:
        story(fleet, *args)
        return fleet.log()


def on_machines(story: Callable[..., object], *args: object) -> Log:
    """Call `story(fleet, *args)` in this working directory, and return the log. No process outlives the call."""
    log: Log = run_sandboxed(partial(_run_story, story, args), EXPERIMENT_LIMIT).result()
    return log
