"""Races between two different jobs on the same files, with a check of the files after every step."""

import itertools
from collections.abc import Iterator
from functools import partial

from retrylab.faults import clock
from retrylab.faults.jobs import Action
from retrylab.faults.kill_sweep import folder_state, prepare
from retrylab.faults.race_sweep import Race, Stage
from retrylab.faults.stepping import Stepped, note

# A job that pauses more often than this at one point counts as waiting for a lock. Stepping skips most rounds of a long
# loop, so by then the job has tried hundreds of times.
_SPINS = 17


def _giving_way(job: Action) -> object:
    """Run the job with each sleep replaced by a note, so that the other job can run while this one waits."""
    clock.sleep_by(lambda seconds: note("waits"))
    return job()


class _TwoWriters(Stage):
    """Two jobs that take turns. `sound` becomes False as soon as a step leaves the files in a wrong state."""

    def __init__(self, is_sound: Action) -> None:
        super().__init__()
        self._is_sound, self.sound = is_sound, True

    def move(self, who: str, *, patient: bool = False) -> bool:
        """Step a job once, and check the files.

        Return False if it has ended or is waiting, or if the files are wrong.
        """
        if not self.sound:
            return False
        point = self.step(who, patient=patient)
        self.sound = bool(self._is_sound())
        return bool(self.sound and point and point.when != "note" and self.cast[who].history.count(point) <= _SPINS)

    def make_changes(self, who: str, count: int) -> bool:
        """Step a job until the files have changed `count` times. Return False if it ends or waits first."""
        state = folder_state()
        while count and self.move(who):
            before, state = state, folder_state()
            if state != before:
                count -= 1
        return not count

    def conclude(self) -> Race:
        """Run both jobs to their ends, or until the files are wrong, and return the race.

        A goes first, and each lets the other run only when it has to wait. Two that block each other run out of time.
        """
        for turn in itertools.count():
            running = [who for who, job in self.cast.items() if job.outcome is None]
            if not (running and self.sound):
                break
            while self.move(running[turn % len(running)], patient=len(running) == 1):
                pass
        outcomes = {who: job.outcome for who, job in self.cast.items() if job.outcome}
        return Race(tuple(self.turns), self.sound, outcomes)


def _find_pauses(job: Action, setup: Action) -> tuple[list[tuple[int, bool]], set[str]]:
    """Run the job alone, and return the points at which to pause it and the names of the files that it makes.

    Each point is given as its number, and whether the files have just changed. The point just before a call is left
    out, because it is the same as the one just after the previous call. When a call repeats and changes nothing, only
    its last point is kept.
    """
    prepare(setup)
    pauses, names, last = list[tuple[int, bool]](), set[str](), None
    state = at_first = folder_state()
    with Stepped(partial(_giving_way, job)) as scout:
        while point := scout.step():
            before, state = state, folder_state()
            names |= state.keys() - at_first.keys()
            if point.when == "after" or state != before:
                if point == last and state == before and not pauses[-1][1]:
                    pauses.pop()
                pauses.append((len(scout.history), state != before))
                last = point
    return pauses, names


def two_writer_races(first: Action, second: Action, is_sound: Action, setup: Action) -> Iterator[Race]:
    """Yield a race for each call of A, in which A pauses after that call, B runs to its end, and A finishes.

    If both make a file of the same name, each change of A's is also tried with B stopped at each change of its own. A
    race ends as soon as `is_sound` returns False, and its result is then False. Each race is yielded while its own
    folder is the current one.
    """
    (pauses, names), (_, rival_names) = _find_pauses(first, setup), _find_pauses(second, setup)
    for count, changed in pauses:
        stop_b = changed and bool(names & rival_names)
        for changes in itertools.count(1):
            prepare(setup)
            with _TwoWriters(is_sound) as writers:
                writers.start("A", partial(_giving_way, first))
                for _ in range(count):
                    writers.step("A")
                writers.start("B", partial(_giving_way, second))
                if stop_b:
                    stopped = writers.make_changes("B", changes)
                else:
                    stopped = False
                    while writers.move("B"):
                        pass
                race = writers.conclude()
            yield race
            if not stopped:
                break
