"""One process of one copy, moved one call at a time."""

import time
from abc import ABC, abstractmethod

from retrylab.faults.shell import Shell
from retrylab.faults.stepping import Point, Stepped
from retrylab.games.cursor import Cursor
from retrylab.games.folder import Snapshot
from retrylab.games.inside.pausing import Forever
from retrylab.games.listing import text_at
from retrylab.games.table.world import World
from retrylab.sandbox.families import freeze_group, thaw_group
from retrylab.sandbox.outcome import Outcome

_LONGEST_RETRY_SLEEP = 0.12  # SQLite sleeps for up to 0.1 s between two tries for a lock.


class Run(ABC):
    """One process of one copy. A subclass steps it as a Python function or as a Bash script."""

    def __init__(self, who: str, world: World, process: Stepped | Shell) -> None:
        self.who, self.world, self.process = who, world, process
        self.point: Point | None = None
        self.cursor = Cursor()
        self.last_step = Cursor()
        """Where its last step was, with the calls that it has made there."""
        self.knowledge = 0
        """A hash of all that it has done and could have learned. Two runs with the same hash will act the same."""
        self.steps = 0
        self._waits_for: object = None
        world.folder.labels[process.pid] = who

    @property
    def outcome(self) -> Outcome | None:
        """How the process ended, or None if it has not ended."""
        return self.process.outcome if self.point is None else None

    @property
    def is_hung(self) -> bool:
        """Whether the process is waiting for a reply that will never come."""
        return isinstance(self.point, Forever)

    @property
    def note(self) -> str:
        """The text of the `note` at which it is paused, or "" if it is not at one."""
        return str(self.point.call) if self.point and self.point.when == "note" and not self.is_hung else ""

    @property
    def is_waiting(self) -> bool:
        """Whether its last step met a busy lock."""
        return self._waits_for is not None

    @property
    def can_step(self) -> bool:
        """Whether a step could move the process on: it is not hung, and anything that it waits for has changed."""
        return not self.is_hung and (not self.is_waiting or self._waits_for != self._wait_condition())

    @property
    def place(self) -> str:
        """Its present line, in words for a message."""
        spot = self.cursor.spot
        return f"line {spot.line}:  {text_at(spot)}" if spot else "its start"

    def step(self) -> None:
        """Make the next call, and go on until just before the one after it."""
        self.steps += 1
        self._step()
        if not self.is_waiting:
            self.world.steps[self.who] = self.world.steps.get(self.who, 0) + 1

    @abstractmethod
    def start(self) -> None:
        """Go on until just before the first call."""

    @abstractmethod
    def _step(self) -> None:
        """Let the process make its next call."""

    def _learn(self, *facts: object) -> None:
        """Add these facts to the hash in `knowledge`."""
        self.knowledge = hash((self.knowledge, facts))

    def _wait_condition(self) -> object:
        """Return a value that must change before this run's wait for a lock can end.

        The system names only one holder of a file's lock, and that may be this copy. If so, the value also counts the
        steps of the other copies.
        """
        locks = self.world.snapshot.locks
        holds_one = any(holder == self.who for _, holder in locks)
        steps_of_others = sum(count for who, count in self.world.steps.items() if who != self.who)
        return locks, steps_of_others if holds_one else None

    def _make_the_call(self, *, may_wait: bool) -> bool:
        """Let the process make its next call, and return False if it has to wait for a lock.

        A process that waits is frozen, so that it takes the lock only when it is stepped.
        """
        if was_waiting := self.is_waiting:
            thaw_group(self.process.pid)
        is_patient = not (may_wait and self.world.snapshot.locks)
        point = self.process.step(patient=is_patient)
        if was_waiting and not (point or self.process.outcome):
            time.sleep(_LONGEST_RETRY_SLEEP)
            point = self.process.step(patient=False)
        if point or self.process.outcome:
            self.point, self._waits_for = point, None
            return True
        freeze_group(self.process.pid)
        self.world.look(self.who)
        self._waits_for = self._wait_condition()
        return False

    def _doubt_if_several_changes(self, before: Snapshot, place: str) -> None:
        """Record a doubt if another program may have made several changes to the files in this step.

        One new name with nothing in it is surely one change, and so needs no doubt.
        """
        differences = set(before.names.items()) ^ set(self.world.snapshot.names.items())
        changes = set(before.contents) ^ set(self.world.snapshot.contents)
        if changes and (len(differences) > 1 or any(file.content for _, file in differences)):
            self.world.doubt(f"Another program changes files at {place}\nThe game cannot stop it half-way.")
