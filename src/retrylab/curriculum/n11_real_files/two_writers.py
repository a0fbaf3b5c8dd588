"""Two different jobs on the same files, each overtaken by the other, with a look at the files after every move."""

import itertools
from collections.abc import Iterator
from functools import partial

from retrylab.faults import clock
from retrylab.faults.jobs import Action
from retrylab.faults.kill_sweep import prepare, remains
from retrylab.faults.race_sweep import Race, Stage
from retrylab.faults.stepping import Stepped, note

_SPINS = 17  # Stepping thins out a loop, so more pauses than this at one point mean hundreds of tries for a lock.


def _giving_way(job: Action) -> object:
    clock.sleep_by(lambda seconds: note("waits"))
    return job()


class _TwoWriters(Stage):
    def __init__(self, is_sound: Action) -> None:
        super().__init__()
        self._is_sound, self.sound = is_sound, True

    def move(self, who: str, *, patient: bool = False) -> bool:
        """One step. False if the job has ended or is waiting, or if the files have gone wrong."""
        if not self.sound:
            return False
        point = self.step(who, patient=patient)
        self.sound = bool(self._is_sound())
        return bool(self.sound and point and point.when != "note" and self.cast[who].history.count(point) <= _SPINS)

    def make_changes(self, who: str, count: int) -> bool:
        """Move until the files have changed so many times. False if the job ends or waits first."""
        state = remains()
        while count and self.move(who):
            before, state = state, remains()
            count -= state != before
        return not count

    def conclude(self) -> Race:
        """A goes first, and each gives way only when it has to wait. Two that block each other run out of time."""
        for turn in itertools.count():
            running = [who for who, job in self.cast.items() if job.outcome is None]
            if not (running and self.sound):
                break
            while self.move(running[turn % len(running)], patient=len(running) == 1):
                pass
        outcomes = {who: job.outcome for who, job in self.cast.items() if job.outcome}
        return Race(tuple(self.turns), self.sound, outcomes)


def _scout(job: Action, setup: Action) -> tuple[list[tuple[int, bool]], set[str]]:
    """Where to pause it, as the number of each point and whether the files have just changed; and the names it makes.

    Just before a call is the same as just after the last. Of a run of calls that only look, the last stands for all.
    """
    prepare(setup)
    pauses, names, last = list[tuple[int, bool]](), set[str](), None
    state = at_first = remains()
    with Stepped(partial(_giving_way, job)) as scout:
        while point := scout.step():
            before, state = state, remains()
            names |= state.keys() - at_first.keys()
            if point.when == "after" or state != before:
                if point == last and state == before and not pauses[-1][1]:
                    pauses.pop()
                pauses.append((len(scout.history), state != before))
                last = point
    return pauses, names


def rivalries(first: Action, second: Action, is_sound: Action, setup: Action) -> Iterator[Race]:
    """Pause A after each call, let B run to its end, and let A finish.

    If both make a file of the same name, each change of A's is also tried with B stopped at each change of its own.
    A race ends as soon as `is_sound` says no, and its result is then False. It is yielded in its own folder.
    """
    (pauses, names), (_, rival_names) = _scout(first, setup), _scout(second, setup)
    for count, changed in pauses:
        stop_b = changed and bool(names & rival_names)
        for changes in itertools.count(1):
            prepare(setup)
            with _TwoWriters(is_sound) as writers:
                writers.start("A", partial(_giving_way, first))
                for _ in range(count):
                    writers.step("A")
                writers.start("B", partial(_giving_way, second))
                stopped = stop_b and writers.make_changes("B", changes)
                while not stop_b and writers.move("B"):
                    pass
                race = writers.conclude()
            yield race
            if not stopped:
                break
