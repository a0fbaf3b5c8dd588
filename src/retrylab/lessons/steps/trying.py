"""The helpers that the steps of several lessons share to check an answer."""

import sqlite3
from collections.abc import Callable, Collection, Iterable
from typing import Any

from retrylab.checks.exercise import Failure, brief, expect, given
from retrylab.faults.jobs import Action, Runnable, job_of
from retrylab.faults.kill_sweep import distinct_kills, prepare
from retrylab.faults.stepping import unobserved
from retrylab.sandbox import child
from retrylab.sandbox.scratch import here


def expect_results(
    answer: Callable[..., object], name: str, examples: Iterable[tuple[tuple[Any, ...], object]]
) -> None:
    """Call the answer with the arguments of each example, and compare what it returns with the example's result."""
    for arguments, wanted in examples:
        given(f"{name}({', '.join(map(repr, arguments))})")
        expect("returned", answer(*arguments), wanted)


def expect_after_any_kill(
    job: Runnable,
    what: str,
    inspect: Action,
    *,
    finished: object,
    meanwhile: Collection[object],
    setup: Action,
    show: Callable[[object], str] = brief,
) -> None:
    """Expect `inspect` to see `finished` after one whole run, after two, and after a kill and a rerun.

    Straight after the kill, it must see one of `meanwhile`. If that is empty, it may see anything.
    """

    def expect_one_of(allowed: Collection[object], *story: str) -> None:
        if (found := inspect()) not in allowed:
            width = max(len(what), len("expected")) + 1
            wanted = "  or  ".join(map(show, allowed))
            raise Failure(*story, f"{what + ':':<{width}}  {show(found)}", f"{'expected:':<{width}}  {wanted}")

    prepare(setup)
    job_of(job).complete().result()
    expect_one_of([finished], "The code runs to its end.")
    if not (again := job_of(job).complete()).ok:
        raise Failure("The code runs to its end, and then it is run again.", f"The second run {again}")
    expect_one_of([finished], "The code runs to its end, and then it is run again.")
    for dead in distinct_kills(job, setup):
        killed = f"Killed {dead.history[-1]}"
        if meanwhile:
            expect_one_of(meanwhile, killed)
        if not (rerun := job_of(job).complete()).ok:
            raise Failure(killed, f"The next run {rerun}")
        expect_one_of([finished], killed, "Then it is run again.")


def database(*statements: str) -> sqlite3.Connection:
    """Open the step's database, and run these statements. Each statement commits by itself, unless it follows BEGIN."""
    db = sqlite3.connect(here("app.db"), isolation_level=None, timeout=0)
    for statement in "PRAGMA synchronous = OFF", *statements:
        db.execute(statement)
    return db


def with_database(answer: Callable[..., object], *arguments: object) -> None:
    """Call the answer with a new connection and these arguments. Fail if it leaves a transaction open."""
    with unobserved():
        db = database()
    answer(db, *arguments)
    if db.in_transaction:
        child.stop("returned with a transaction still open. Every BEGIN needs its COMMIT.")


def column(query: str) -> list[Any]:
    """Return the first column of a query, as another connection sees it."""
    db = database()
    try:
        return [row[0] for row in db.execute(query)]
    finally:
        db.close()
