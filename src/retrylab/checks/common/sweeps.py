"""Whole cases in one call: kill a job at every point, or race it, and compare with runs that nobody disturbed."""

from retrylab.checks.common.locks import race_failure
from retrylab.checks.exercise import Failure, Picture, brief
from retrylab.faults import trials
from retrylab.faults.jobs import Action, Runnable, job_of
from retrylab.faults.kill_sweep import every_crash, prepare
from retrylab.faults.race_sweep import races
from retrylab.faults.values import same


def expect_survives_kills(job: Runnable, inspect: Action, *, setup: Action | None = None) -> None:
    """Fail unless, after any kill, a rerun succeeds and `inspect` sees what it sees after a clean run."""
    crashes = every_crash(job_of(job), inspect, setup=setup)
    if broken := crashes.broken:
        crash = broken[0]
        trials.revisit(crash.trial)
        raise Failure(
            f"Killed {crash.point}",
            f"after the kill:   {brief(crash.after_kill)}",
            f"after the rerun:  {brief(crash.after_rerun)}" if crash.rerun.ok else f"The rerun {crash.rerun}",
            f"expected:         {brief(crashes.expected)}",
            picture=Picture("crash_strip", (crashes, "A rerun does not repair every kill")),
        )


def expect_survives_races(job: Runnable, inspect: Action, *, setup: Action | None = None) -> None:
    """Fail unless two copies end as two runs in turn do. One may refuse, and then they must end as one run does."""
    prepare(setup)
    in_turn = {}
    for runs in 1, 2:
        job_of(job).complete().result()
        in_turn[runs] = inspect()
    for race in sorted(races(job, inspect, setup=setup), key=lambda race: len(race.turns)):
        if not (runs := sum(outcome.ok for outcome in race.outcomes.values())):
            raise race_failure(race, f"Neither finished. A {race.outcomes['A']}")
        if not same(race.result, in_turn[runs]):
            raise race_failure(race, f"They left {brief(race.result)}. Expected {brief(in_turn[runs])}.")
