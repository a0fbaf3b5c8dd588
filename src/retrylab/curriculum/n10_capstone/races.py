"""The checks of the capstone's lock, in which a deploy starts while another is running."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from retrylab.checks.common.locks import BUSY
from retrylab.checks.exercise import Failure, Picture, given, times
from retrylab.curriculum.n10_capstone.deploys import MIGRATING, Conditions, Deploy, new_machine
from retrylab.faults.api import FakeAPI
from retrylab.faults.kill_sweep import folder_state
from retrylab.faults.race_sweep import Race, Stage, Turn

_TURNS_SHOWN = 16


class _Deploys(Stage):
    """Deploys on one machine. Each has a server of its own, so that it is clear who sent what."""

    def __init__(self, answer: Any) -> None:
        super().__init__()
        self._answer = answer
        self.servers: dict[str, FakeAPI] = {}

    def join(self, who: str, release: str = "42") -> None:
        """Start a deploy called `who`, with a new server. Any earlier deploy of that name is killed."""
        if who in self.cast:
            self.cast[who].kill()
        self.servers[who] = self.enter_context(FakeAPI())
        self.add(who, Conditions(release).start(self._answer, self.servers[who].url, stepped=True))

    def advance(self, who: str, operations: int | None = None) -> bool:
        """Step a deploy until it starts to migrate, ends, or has done `operations` operations in all.

        Return True if it is migrating.
        """
        stepper = self.cast[who]
        while not stepper.notes and len(stepper.done) != operations and self.step(who):
            pass
        return bool(stepper.notes) and not stepper.outcome

    def end(self, who: str) -> Deploy:
        """Run a deploy to its end, and return what it did."""
        self.finish(who)
        run = Deploy.of(self.cast[who])
        if run.status == BUSY and Turn(who, "is refused", True) not in self.turns[-1:]:
            self.turns.append(Turn(who, "is refused", is_event=True))
        return run

    def work(self, who: str) -> list[str]:
        """Return the requests that a deploy has sent, and "the migration" if it has started that."""
        requests = [f"{request.method} {request.path}" for request in self.servers[who].log]
        if MIGRATING in self.cast[who].notes:
            return [*requests, "the migration"]
        return requests

    def failure(self, finding: str, *more: str) -> Failure:
        """Return a failure that shows the last turns as text and as a picture."""
        race = Race(tuple(self.turns[-_TURNS_SHOWN:]))
        story = str(race)
        if len(self.turns) > _TURNS_SHOWN:
            story = "...\n" + story
        return Failure(story, finding, *more, picture=Picture("interleaving", (race, finding)))

    def expect_refused(self, who: str, holder: str) -> None:
        """Fail unless the deploy `who` is refused at once, and does no work, while `holder` is running."""
        earlier = len(self.work(who))
        migrating = self.advance(who)
        if migrating or len(self.work(who)) > earlier:
            raise self.failure(f"{who} gets to work while {holder} is part-way through.")
        if (run := self.end(who)).status != BUSY or run.waits:
            sign = f"exit status {BUSY}" if isinstance(self._answer, Path) else "BlockingIOError"
            raise self.failure(f"Expected {who} to be refused at once, with {sign}.", *run.ending_lines)


@contextmanager
def _deploys(answer: Any) -> Iterator[_Deploys]:
    """Yield a fresh machine on which deploy A has been started."""
    new_machine()
    with _Deploys(answer) as deploys:
        deploys.join("A")
        yield deploys


def _arrivals(answer: Any) -> int:
    """Start B after each of A's first operations in turn, and expect only one of them to get the lock.

    Return the number of operations that A takes to get the lock.
    """
    for count, b_finishes in ((count, each) for count in itertools.count(1) for each in (False, True)):
        with _deploys(answer) as deploys:
            if deploys.advance("A", count) or deploys.work("A"):
                deploys.join("B")
                deploys.expect_refused("B", "A")
                return count
            deploys.join("B")
            if not deploys.advance("B"):
                if deploys.end("B").status == BUSY and not deploys.advance("A"):
                    raise deploys.failure("Neither gets the lock.", *deploys.end("A").ending_lines)
                return count
            if not b_finishes:
                deploys.expect_refused("A", "B")
                continue
            deploys.end("B")
            deploys.end("A")
            # Whether a rerun skips finished steps is another property. Here, A must do no more than a rerun does.
            deploys.join("C")
            deploys.end("C")
            if repeated := [step for step in deploys.work("A") if step not in deploys.work("C")]:
                raise deploys.failure(f"A acts on what it saw before it had the lock, and repeats {repeated[0]}.")
    raise AssertionError("the loop has no end")


def _expect_locked_throughout(answer: Any, locked_after: int) -> None:
    """Start B at each stage of A's work, and expect B to be refused every time."""
    with _deploys(answer) as deploys:
        deploys.advance("A", locked_after)
        seen = []
        while deploys.cast["A"].outcome is None and not deploys.servers["A"].ledger:
            if (state := (deploys.work("A"), deploys.cast["A"].notes, folder_state())) not in seen:
                deploys.join("B", "43")
                deploys.expect_refused("B", "A")
                seen += [state, (*state[:2], folder_state())]
            deploys.step("A")
        if (run := deploys.end("A")).status:
            raise deploys.failure(f"A fails, after B was refused {times(len(seen) // 2)}.", *run.ending_lines)


def _handovers(answer: Any, locked_after: int) -> None:
    """Check that C is refused whenever B takes over the lock, because A ended while B was asking for it."""
    for count in range(1, locked_after):
        with _deploys(answer) as deploys:
            deploys.advance("A")
            deploys.join("B", "43")
            deploys.advance("B", count)
            deploys.end("A")
            if deploys.advance("B"):
                deploys.join("C", "44")
                deploys.expect_refused("C", "B")


def one_at_a_time(answer: Any) -> None:
    """Expect the lock to let only one deploy work at a time."""
    given("A is paused on its way in, while B starts.")
    locked_after = _arrivals(answer)
    given("A deploys release 42. At each stage of that, B starts, with release 43.")
    _expect_locked_throughout(answer, locked_after)
    given("A ends while B is on its way in, and then C starts. Each has its own release.")
    _handovers(answer, locked_after)
