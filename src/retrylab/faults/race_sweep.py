"""Races between two copies of a job. The unlucky timing is forced, and not left to chance."""

import itertools
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from retrylab.faults import trials
from retrylab.faults.jobs import Action, Runnable, job_of
from retrylab.faults.kill_sweep import prepare
from retrylab.faults.stepping import Point, Stepper
from retrylab.faults.values import inspected
from retrylab.sandbox.outcome import Outcome


@dataclass(frozen=True)
class Turn:
    """Something that one process did: a line that reached the disk, or an event such as taking a lock."""

    who: str
    what: str
    is_event: bool = False


@dataclass(frozen=True)
class Race(trials.TrialResult):
    """One interleaving: who did what, in order, and how it ended."""

    turns: tuple[Turn, ...]
    result: Any = None
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    def __str__(self) -> str:
        """List the turns of the race, one on each line."""
        return "\n".join(f"{turn.who}  {'* ' if turn.is_event else '  '}{turn.what}" for turn in self.turns)


class Stage(ExitStack):
    """A group of named processes that move only when told to, with a record of their moves.

    Leaving its `with` block kills them.
    """

    def __init__(self) -> None:
        super().__init__()
        self.turns: list[Turn] = []
        self.cast: dict[str, Stepper] = {}

    def start(self, who: str, job: Runnable) -> None:
        """Start `job` in a new process, under the name `who`."""
        self.add(who, job_of(job).start())

    def add(self, who: str, stepper: Stepper) -> None:
        """Take charge of a process that has been started, under the name `who`."""
        self.cast[who] = self.enter_context(stepper)
        trials.takes_part(stepper, who)

    def say(self, who: str, what: str) -> None:
        """Record an event that no step shows, such as a signal."""
        self.turns.append(Turn(who, what, is_event=True))
        if trials.camera:
            trials.camera.tells(who, what)

    def step(self, who: str, *, patient: bool = True) -> Point | None:
        """Move `who` to its next point, record what it did, and return that point as `Stepper.step` does."""
        stepper = self.cast[who]
        known = len(stepper.done)
        point = stepper.step(patient=patient)
        for operation in stepper.done[known:]:
            self._record(who, operation)
        if point and point.when == "note":
            self.turns.append(Turn(who, str(point.call), is_event=True))
        return point

    def _record(self, who: str, point: Point) -> None:
        """Record one turn for each visit to a line. If another process interrupted the line, mark where it resumed."""
        text = point.line.text if point.line and point.line.text else point.name
        mine = [turn for turn in self.turns if turn.who == who]
        if not (mine and mine[-1].what.removesuffix("  (continued)") == text):
            self.turns.append(Turn(who, text))
        elif self.turns[-1].who != who:
            self.turns.append(Turn(who, f"{text}  (continued)"))

    def run_to(self, who: str, count: int, *, distinct: bool) -> bool:
        """Step a process to its point number `count`. Return False if it ends first.

        With `distinct`, the moment before a Python call does not count. A rival sees the same as after the last call.
        """
        points = iter(lambda: self.step(who), None)
        counted = (point for point in points if not (distinct and type(point) is Point and point.when == "before"))
        return next(itertools.islice(counted, count - 1, None), None) is not None

    def finish(self, who: str, *, patient: bool = True) -> None:
        """Step `who` until it ends or, unless `patient`, until it is blocked."""
        while self.step(who, patient=patient):
            pass

    def finish_in_turns(self, *order: str) -> None:
        """Run these processes to their ends, switching to the next whenever one is blocked.

        They must take turns, because one may be paused while it holds what another waits for.
        """
        while running := [who for who in order if self.cast[who].outcome is None]:
            for who in running:
                self.finish(who, patient=len(running) == 1)

    def kill(self, who: str) -> None:
        """Kill the process `who`, and record that in the race's turns."""
        trials.kill(self.cast[who])
        self.turns.append(Turn(who, "is killed", is_event=True))


def _race(
    job: Runnable, inspect: Action, setup: Action | None, count: int, *, distinct: bool, b_stops_at_a_note: bool
) -> Race | None:
    """Pause A at its point number `count`, and let B run. Return None if A has no such point."""
    prepare(setup)
    with Stage() as stage:
        stage.start("A", job)
        if not stage.run_to("A", count, distinct=distinct):
            return None
        stage.start("B", job)
        while stage.step("B", patient=False) and not (b_stops_at_a_note and stage.cast["B"].notes):
            pass
        stage.finish_in_turns("A", "B")
        outcomes = {who: process.wait() for who, process in stage.cast.items()}
    return Race(tuple(stage.turns), inspected(inspect), outcomes)


def races(job: Runnable, inspect: Action, *, setup: Action | None = None, distinct: bool = False) -> list[Race]:
    """Race two copies with B run to its end and then, if the job has a `note`, with B held there.

    `distinct` leaves out each race that must end as another one does.
    """
    run = partial(_race, job, inspect, setup, distinct=distinct)
    to_the_end: list[Race] = []
    while race := run(len(to_the_end) + 1, b_stops_at_a_note=False):
        to_the_end.append(race)
    has_a_note = any(turn.is_event for race in to_the_end for turn in race.turns)
    if not has_a_note:
        return to_the_end
    held = [
        run(count, b_stops_at_a_note=True)
        for count, race in enumerate(to_the_end, 1)
        if (not distinct or any(turn.is_event and turn.who == "B" for turn in race.turns))
    ]
    return [*to_the_end, *filter(None, held)]
