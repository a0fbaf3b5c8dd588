"""Machines that ask for a lease, on a clock that each case moves forward itself."""

import time
from collections.abc import Callable
from typing import Any

from retrylab.checks.exercise import Failure, brief
from retrylab.curriculum.n12_many_machines.machines import (
    DATABASE,
    Scene,
    is_locked,
    on,
    record,
    recorded,
    sql,
    tell,
    values_from,
)
from retrylab.faults.jobs import Action
from retrylab.faults.stepping import Stepped
from retrylab.sandbox import child
from retrylab.sandbox.scratch import here

SECONDS = 30
_STARTED = time.monotonic()


def new_table() -> None:
    """Create the empty table of leases."""
    sql("CREATE TABLE leases (name TEXT PRIMARY KEY, token INTEGER, expires REAL)")


def clock() -> float:
    """Return the time that all the machines share, which `wait` moves forward.

    It also moves very slowly by itself, because an answer may rely on two readings being different.
    """
    return 1000.25 + sum(map(float, recorded())) + (time.monotonic() - _STARTED) / 10_000


def wait(scene: Scene, who: str, seconds: float) -> None:
    """Move the shared clock forward, and say in the story that `who` stalls for that long."""
    record(str(seconds))
    scene.say(who, f"stalls for {seconds:g} s")


def call(answer: Any, work: Callable[..., object], name: str = "deploy", seconds: float = SECONDS) -> Any:
    """Call the answer with the case's database and the shared clock."""
    return answer(here(DATABASE), name, work, seconds=seconds, clock=clock)


def _expect_int_token(token: object) -> None:
    """Stop the answer if the token that it gave to `work` is not an int."""
    if not isinstance(token, int):
        child.stop(f"called work with the token {brief(token)}, which is not an int")


def _expect_result_of_work(returned: object, error: Exception | None, *, did_work: bool) -> None:
    """Stop an answer that has returned, unless its work ran without an error and it passed on the work's result."""
    if not did_work:
        child.stop(f"returned {brief(returned)}, without calling work or raising BlockingIOError")
    if error:
        child.stop(f"returned {brief(returned)}, though its work raised {error!r}")
    if returned != "done":
        child.stop(f"returned {brief(returned)}, though its work returned 'done'")


def contender(
    answer: Any,
    who: str,
    *,
    renewals: int = 0,
    name: str = "deploy",
    seconds: float = SECONDS,
    error: Exception | None = None,
) -> Action:
    """Return a job in which the machine `who` asks for the lease, and renews it `renewals` times during its work.

    The job's first note holds its token, or None if it is refused. The next notes hold what `renew` returned.
    """
    tokens = []

    def work(token: int, renew: Callable[[], bool]) -> str:
        _expect_int_token(token)
        tokens.append(token)
        tell(f"begins its work, with token {token}", token)
        for _ in range(renewals):
            renewed = renew()
            tell(f"calls renew(), and gets {brief(renewed)}", renewed)
        if error:
            tell(f"ends its work, which raises {error!r}")
            raise error
        tell("ends its work")
        return "done"

    def job() -> None:
        try:
            returned = call(answer, work, name, seconds)
        except BlockingIOError:
            if tokens:
                raise
            tell("is refused")
        except Exception as raised:
            if raised is not error:
                raise
        else:
            _expect_result_of_work(returned, error, did_work=bool(tokens))

    return on(who, job)


def token_of(scene: Scene, who: str) -> int | None:
    """Return the token that a machine got, or None if it was refused or has not got one yet."""
    return next(iter(values_from(scene.cast[who])), None)


def arrive(scene: Scene, answer: Any, who: str, **options: Any) -> int | None:
    """Let a new machine ask for the lease with no pauses, and return its token, or None if it is refused.

    If it gets the lease, it stays paused at the start of its work.
    """
    scene.add(who, Stepped(contender(answer, who, **options), notes_only=True))
    scene.play(**{who: 1})
    return token_of(scene, who)


def expect_in(scene: Scene, answer: Any, who: str, why: str, **options: Any) -> None:
    """Expect a new machine to get the lease."""
    if arrive(scene, answer, who, **options) is None:
        raise scene.failure(f"{who} is refused, though {why}.")


def expect_refused(scene: Scene, answer: Any, who: str, why: str, **options: Any) -> None:
    """Make `who` ask for the lease, and fail if it gets it."""
    if arrive(scene, answer, who, **options) is not None:
        raise scene.failure(f"{who} gets the lease, though {why}.")


def expect_renewal(scene: Scene, who: str, wanted: bool, why: str) -> None:
    """Let a machine call `renew` once, and expect the result `wanted` and an unlocked database."""
    scene.play(**{who: len(scene.cast[who].notes) + 1})
    if values_from(scene.cast[who])[-1] is not wanted:
        raise scene.failure(f"Expected renew() to return {wanted}, since {why}.")
    if is_locked():
        raise scene.failure(f"{who}'s work goes on, and the database is locked: renew() has left something open.")


def expect_rising(tokens: list[int], failure: Callable[[str], Failure] = Failure) -> None:
    """Fail unless each token is larger than the one before."""
    if tokens != sorted(set(tokens)):
        raise failure(f"The tokens were {tokens}. Expected each to be larger than the one before.")
