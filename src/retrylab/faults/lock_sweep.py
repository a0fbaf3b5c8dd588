"""Interleavings that try to get two processes inside one lock.

Letting the second process run to its end would find nothing: it would take the lock and give it back. So each
contender stops once it is inside, and stays there while the others try.
"""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from enum import StrEnum
from pathlib import Path

from retrylab.faults.jobs import Runnable
from retrylab.faults.kill_sweep import prepare
from retrylab.faults.race_sweep import Race, Stage
from retrylab.faults.shell import Reply, Script
from retrylab.faults.stepping import note
from retrylab.sandbox.interpreter import sandboxed
from retrylab.sandbox.outcome import Mishap, Outcome
from retrylab.sandbox.program import Program
from retrylab.sandbox.scratch import here

Lock = Callable[[Path], AbstractContextManager[object]]
AnyLock = Lock | Script
"""A lock written as a context manager or as a Bash script.

A script is called as `SCRIPT LOCKFILE COMMAND`. It says that it is refused with `os.EX_TEMPFAIL`.
"""


class Move(StrEnum):
    """The notes with which a contender reports its progress."""

    INSIDE = "is inside"
    LEAVING = "leaves the block"
    FAILING = "leaves the block with an exception"
    REFUSED = "is refused"
    ENDS = "ends its command"
    FAILS = "fails in its command"


class _BlockFailed(Exception):
    """Raised on purpose inside a lock's `with` block."""


def contend(lock: Lock, path: Path, *, fails: bool = False) -> None:
    """Take the lock and release it, with a pause inside. If it `fails`, the block ends in an exception."""
    entered = False
    try:
        with suppress(_BlockFailed), lock(path):
            entered = True
            note(Move.INSIDE)
            note(Move.FAILING if fails else Move.LEAVING)
            if fails:
                raise _BlockFailed
    except BlockingIOError:
        if entered:
            raise
        note(Move.REFUSED)


def contender(lock: AnyLock, path: Path, *, fails: bool = False) -> Runnable:
    """Return a job that takes the lock at `path`, pauses inside, and releases it."""
    if not isinstance(lock, Script):
        return Program(lambda: contend(lock, path, fails=fails))
    reply = Reply(3, notes=(Move.INSIDE, Move.FAILS)) if fails else Reply(notes=(Move.INSIDE, Move.ENDS))
    verdicts = {os.EX_TEMPFAIL: Move.REFUSED, reply.status: ""}
    return Script(
        lock.path, path, "work", commands=lock.commands | {"work": lambda _: reply}, verdicts=verdicts, limit=lock.limit
    )


class ContenderError(Mishap):
    """A contender ended with an error. It may be refused, but any other error is a fault in the lock."""

    def __init__(self, outcome: Outcome, who: str, race: Race) -> None:
        super().__init__(outcome)
        self.who, self.race = who, race


class LockContenders(Stage):
    """Contenders for one lock, in a fresh folder."""

    def __init__(self, lock: AnyLock, name: str, *, a_fails: bool = False) -> None:
        """Move to a fresh folder, in which the lock will have this `name`."""
        super().__init__()
        prepare(None)
        self._a_fails = a_fails
        self._lock, self.path = lock, here(name)

    def _state(self, who: str) -> str | None:
        """Return the latest note of `who`, or None if it has made none."""
        return next(reversed(self.cast[who].notes), None)

    def _check(self, who: str) -> None:
        """Raise `ContenderError` if `who` has ended with an error."""
        outcome = self.cast[who].outcome
        if outcome and not outcome.ok:
            raise ContenderError(outcome, who, self.race())

    def enter(self, who: str, *, after_calls: int | None = None, patient: bool = True) -> bool:
        """Step `who` until it is inside or refused, and return whether it is inside.

        With `after_calls`, stop early once it has made that many more I/O calls.
        """
        if who not in self.cast:
            self.start(who, contender(self._lock, self.path, fails=self._a_fails and who == "A"))
        done = self.cast[who].done
        enough = None if after_calls is None else len(done) + after_calls
        while len(done) != enough and not self._state(who) and self.step(who, patient=patient):
            pass
        self._check(who)
        return self._state(who) == Move.INSIDE

    def decided(self, who: str) -> bool:
        """Return whether `who` has got in, has been refused, or has ended with neither."""
        return self._state(who) is not None or self.cast[who].outcome is not None

    def leave(self, who: str, *, steps: int | None = None) -> bool:
        """Step `who` to its end, or for at most `steps` steps. Return whether it has ended."""
        for _ in itertools.count() if steps is None else range(steps):
            if not self.step(who):
                break
        self._check(who)
        return self.cast[who].outcome is not None

    def race(self) -> Race:
        """Return the race so far. Its result is the list of processes that are inside."""
        inside = [who for who in self.cast if self._state(who) == Move.INSIDE and not self.cast[who].outcome]
        return Race(tuple(self.turns), inside)


def arrivals(lock: AnyLock, name: str, *, after_kill: bool = False) -> Iterator[Race]:
    """Yield a race for each point on one contender's way in: it is paused there while another arrives."""
    first, second = ("B", "C") if after_kill else ("A", "B")
    for count in itertools.count(1):
        with LockContenders(lock, name) as contenders:
            if after_kill:
                contenders.enter("A")
                contenders.kill("A")
            contenders.enter(first, after_calls=count)
            last = contenders.decided(first)
            contenders.enter(second, patient=False)
            contenders.enter(first)
            contenders.enter(second)
            yield contenders.race()
        if last:
            return


def _handovers(lock: AnyLock, name: str, a_fails: bool) -> Iterator[Race]:
    """Yield the races in which A hands over the lock: first with B paused on its way in, then A on its way out."""
    for order in "BC", "CB":
        for count in itertools.count(1):
            with LockContenders(lock, name, a_fails=a_fails) as contenders:
                contenders.enter("A")
                contenders.enter("B", after_calls=count)
                if contenders.decided("B"):
                    break
                contenders.finish("A", patient=False)
                for who in order:
                    contenders.enter(who, patient=False)
                contenders.leave("A")
                for who in order:
                    contenders.enter(who)
                yield contenders.race()
    for count in itertools.count(1):
        with LockContenders(lock, name, a_fails=a_fails) as contenders:
            contenders.enter("A")
            if contenders.leave("A", steps=count):
                return
            contenders.enter("B", patient=False)
            contenders.leave("A")
            contenders.enter("B")
            contenders.enter("C")
            yield contenders.race()


def _calls_of_one_holder(lock: AnyLock, name: str, fails: bool) -> list[str]:
    """Return the I/O calls of a process that takes and releases the lock with no rival."""
    with LockContenders(lock, name, a_fails=fails) as contenders:
        contenders.enter("A")
        contenders.leave("A")
        return [point.call for point in contenders.cast["A"].done]


def handovers(lock: AnyLock, name: str) -> Iterator[Race]:
    """Yield the races in which A leaves while B is on its way in, and C tries too.

    It takes three processes to show why deleting a lock file is unsafe.
    """
    yield from _handovers(lock, name, a_fails=False)
    if _calls_of_one_holder(lock, name, fails=True) != _calls_of_one_holder(lock, name, fails=False):
        yield from _handovers(lock, name, a_fails=True)


@sandboxed
def lock_races(lock: AnyLock, *, after_kill: bool = False) -> list[Race]:
    """Force many interleavings on `lock(path)`, a context manager that raises `BlockingIOError` when busy.

    Each race's result lists the processes inside at its end. With `after_kill`, a holder is killed first.
    """
    if after_kill:
        return list(arrivals(lock, "job.lock", after_kill=True))
    return [*arrivals(lock, "job.lock"), *handovers(lock, "job.lock")]
