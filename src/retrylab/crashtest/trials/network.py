"""One run in which a request meets trouble, and what that shows about the command's retries."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from retrylab.crashtest.changes import Moment, Trouble
from retrylab.crashtest.compare.effects import content_of
from retrylab.crashtest.outcomes import Damage, Exit, Harm, Retries
from retrylab.crashtest.trace.runner import LONGEST_WAIT, Runner
from retrylab.crashtest.trace.watchers import Troublemaker
from retrylab.text import counted

if TYPE_CHECKING:
    from retrylab.crashtest.trace.backend import Seen

MOST_ATTEMPTS = 300
"""The number of attempts after which the clock is hurried.

Each further attempt moves it by a tenth of the time so far, so that a command with a deadline soon meets it.
"""
_ATTEMPTS_FOR_JITTER, _SAME_WAIT = 6, 0.02


class Troubled(NamedTuple):
    """The outcome of a run in which a request was made to fail."""

    exit: Exit
    changed: list[str]
    """The paths that the run changed, in order."""
    retries: Retries
    damage: Damage | None
    """The damage if the run would not end by itself, or else None."""


class _Attempts:
    """Follows the log, and collects the first request that met trouble and each repeat of it."""

    def __init__(self, log: "list[Seen]", scrub: Callable[[str], str]) -> None:
        self._log, self._scrub, self._read = log, scrub, 0
        self.all: list[Seen] = []

    def update(self) -> bool:
        """Collect the attempts that are new in the log, and return whether there were any."""
        count = len(self.all)
        for seen in self._log[self._read :]:
            is_an_attempt = self._is_a_repeat(seen) if self.all else seen.is_troubled
            if is_an_attempt:
                self.all.append(seen)
        self._read = len(self._log)
        return len(self.all) > count

    def _is_a_repeat(self, seen: "Seen") -> bool:
        """Return whether a request has the same content as the first attempt."""
        return content_of(seen.sent, self._scrub) == content_of(self.all[0].sent, self._scrub)

    @property
    def waits(self) -> tuple[float, ...]:
        """The seconds that the command waited between each attempt and the next."""
        return tuple(after.waited - before.waited_by_its_end for before, after in pairwise(self.all[:MOST_ATTEMPTS]))


def run_in_trouble(
    runner: Runner, moment: Moment, trouble: Trouble, scrub: Callable[[str], str], *, lasts: bool
) -> Troubled | None:
    """Run the command while the request at `moment` fails, and return the outcome.

    Return None if the run never makes that request. If the trouble `lasts`, every later request meets it too.
    """
    runner.reset(skips=True)
    front, clock = runner.tracer.front, runner.tracer.clock
    assert front
    attempts = _Attempts(front.backend.log, scrub)

    def hurry() -> None:
        """Move the clock ahead at each new attempt, once there have been too many."""
        if attempts.update() and len(attempts.all) > MOST_ATTEMPTS and clock.can_skip:
            clock.jump(max(1, (clock.now() - attempts.all[0].request.start) / 10))

    run = runner.start(troublemaker := Troublemaker(moment, trouble, lasts=lasts))
    runner.wait(run, until=hurry)
    attempts.update()
    is_hung, ended_at = front.hung_for is not None, clock.now()
    [exit] = runner.finish(run)
    if not attempts.all:
        return None
    calls = tuple((seen.request.end or ended_at) - seen.request.start for seen in attempts.all[:MOST_ATTEMPTS])
    seconds, ends = ended_at - attempts.all[0].request.start, exit.status is not None
    retries = Retries(calls, attempts.waits, seconds, ends, has_more=len(attempts.all) > MOST_ATTEMPTS)
    if not (ends or clock.is_exhausted):
        runner.tracer.guard.doubt(
            f"is still running {runner.options.timeout:g} s after a request has failed, and its waits could not all be "
            "skipped. So it is not known whether it gives up. Raise --timeout above its own limit."
        )
    damage = _why_endless(len(attempts.all), is_hung=is_hung) if clock.is_exhausted and not ends else None
    return Troubled(exit, troublemaker.changed, retries, damage)


def _why_endless(attempts: int, *, is_hung: bool) -> Damage:
    """Return the damage for a run that never ends: it has no limit on its attempts, or none on its wait."""
    limit = f"{LONGEST_WAIT // 60} minutes"
    if attempts > 1:
        tried = f"It was still trying after {counted(min(attempts, MOST_ATTEMPTS), 'attempt')}, and after {limit}."
        return Damage(Harm.NO_LIMIT, "", "it does not give up", (tried,))
    return Damage(Harm.NO_TIMEOUT, "", "it waits with no time limit" if is_hung else f"it waits for over {limit}")


def has_jitter(runner: Runner, moment: Moment, scrub: Callable[[str], str], first: Retries) -> bool:
    """Begin the outage again, and say whether the command waits for other times than in the `first`."""
    runner.reset(skips=True)
    assert runner.tracer.front
    attempts = _Attempts(runner.tracer.front.backend.log, scrub)
    run = runner.start(Troublemaker(moment, Trouble.UNAVAILABLE, lasts=True))
    runner.wait(run, until=lambda: attempts.update() and len(attempts.all) > _ATTEMPTS_FOR_JITTER)
    attempts.update()
    runner.finish(run)
    # A deadline may have cut the last wait short.
    pairs = zip(first.waits[:-1] or first.waits, attempts.waits, strict=False)
    return any(abs(one - other) > _SAME_WAIT for one, other in pairs)
