"""Runs two copies at once, and decides whether one that failed has refused or crashed."""

import os
from collections.abc import Callable, Collection

from retrylab.crashtest.declarations import Declaration, Flag
from retrylab.crashtest.outcomes import Ask, Damage, Exit, Harm, Judgement, Trial, last_lines
from retrylab.crashtest.trace.runner import Runner
from retrylab.crashtest.trace.watchers import Looker, Pauser

_LARGEST_LOCK = 200


def run_race(
    runner: Runner, pauser: Pauser, locks: Collection[str], scrub: Callable[[str], str], patient: bool
) -> Trial:
    """Pause one copy, give another its turn, and let both finish. Judge how they ended, and not the folder.

    A copy has refused if the other held a lock when it failed. It has crashed if a signal ended it, or if the other had
    finished already. Only the user can tell the remaining cases apart.
    """
    first = runner.start(pauser)
    runner.wait(first, until=lambda: pauser.reached)
    if not pauser.reached:
        runner.finish(first)
        return Trial(reached=False)
    is_locked, looker = first.holds_a_lock, Looker(held := set(filter(_is_held, locks)))
    second = runner.start(looker if held and not is_locked else None, later=True)

    def has_had_its_turn() -> bool:
        """Return whether the second copy has ended, or seems to be waiting for the first.

        A wrong guess does no harm, because it only tries another order in which the two could run.
        """
        waits = second.idle > 1.5 * runner.pace.idle + 0.15 or (second.idle and second.waits_for_a_lock)
        return bool(waits or not second.tasks)

    runner.tracer.clock.allow(1.5 * runner.pace.skipped)
    runner.tracer.advance([second], has_had_its_turn, min(5 * runner.pace.seconds + 2, runner.options.timeout))
    took_turns = second.status is not None
    runner.tracer.unpause(first)
    runner.wait(first, second, patient=patient)
    paused, other = runner.finish(first, second)
    if stuck := [exit for exit in (paused, other) if exit.status is None]:
        return Trial(stuck[0])

    if first.was_held_too_long and not paused.ok:  # The pause made it fail, so judge a rerun in its place.
        paused = runner.run(later=True, patient=patient)

    accepted = {0, os.EX_TEMPFAIL, runner.pace.second_status, *map(int, runner.options.declared.values[Flag.REFUSAL])}
    damage, asks = [], []
    for who, exit in ("the paused copy", paused), ("the other copy", other):
        if exit.status in accepted:
            continue
        failure = _failure(who, exit._replace(output=scrub(exit.output)))
        if _has_a_signal(exit) or (exit is paused and took_turns):
            damage.append(failure)
        elif not (exit is other and took_turns and (is_locked or looker.looks)):
            asks.append(Ask(Declaration(Flag.REFUSAL, str(exit.status)), failure))
    return Trial(judgement=Judgement(tuple(damage), tuple(asks)))


def _failure(who: str, exit: Exit) -> Damage:
    """Return the damage for a copy that failed in a race."""
    return Damage(Harm.CRASH, "", f"{who} {exit}", last_lines(exit.output), output=exit.output)


def _has_a_signal(exit: Exit) -> bool:
    """Return whether a signal ended the run. A shell reports that as 128 plus the signal's number."""
    return exit.status is not None and (exit.status < 0 or 128 < exit.status < 160)


def _is_held(path: str) -> bool:
    """Return whether a lock is at this path now: a folder, or a file that is small enough to be one."""
    return os.path.lexists(path) and (os.path.isdir(path) or os.lstat(path).st_size < _LARGEST_LOCK)
