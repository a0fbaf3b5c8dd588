"""The checks of `with_lease`, a lock between machines that expires."""

import sqlite3
from collections.abc import Iterator
from functools import partial
from typing import Any

from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, expect, expect_raised, given, times
from retrylab.curriculum.n12_many_machines.holders import (
    SECONDS,
    arrive,
    call,
    contender,
    expect_in,
    expect_refused,
    expect_renewal,
    expect_rising,
    new_table,
    token_of,
    wait,
)
from retrylab.curriculum.n12_many_machines.machines import (
    Scene,
    beside_a_writer,
    is_locked,
    killed,
    pauses,
    record,
    run_on,
    values_from,
)
from retrylab.faults.kill_sweep import distinct_kills, prepare

WITH_LEASE = Exercise(
    id="with_lease",
    points=4,
    stages={
        "Take the lease, and give it back": (
            "calls_work_once_and_returns_its_result",
            "refuses_others_until_it_expires",
            "is_free_again_after_the_work_however_that_ends",
            "gives_each_holder_a_larger_token",
            "passes_on_after_sigkill_at_any_moment",
        ),
        "Renew it, and change only your own row": (
            "keeps_different_names_apart",
            "renews_the_lease_from_now",
            "lets_a_former_holder_change_nothing",
        ),
        "Share the database": (
            "waits_while_another_machine_writes",
            "lets_one_in_when_two_arrive_together",
            "never_gives_two_holders_one_token",
            "has_one_holder_when_a_late_renewal_or_release_meets_a_newcomer",
            "respects_a_renewal_that_comes_while_it_is_asking",
        ),
    },
    hints=(
        "There are three writes: you take the lease, renew it, and give it back. "
        "For each, what must still be true at that moment, if this process has just been frozen for an hour?",
        "To take the lease, read and write in one `BEGIN IMMEDIATE` transaction, and commit before the work. To renew "
        "it or give it back, use an UPDATE whose WHERE names your token. "
        "Never delete the row, because it remembers the last token.",
        "Take: BEGIN IMMEDIATE, SELECT the row, refuse if `expires > clock()`, INSERT OR REPLACE it with `token + 1`, "
        "COMMIT. Then `UPDATE leases SET expires = ? WHERE name = ? AND token = ?` does the rest. With `clock() + "
        "seconds` it renews the lease, and `.rowcount` says whether it did. "
        "With 0, in a `finally`, it gives the lease back.",
    ),
    debrief="Every write is conditional, so a former holder cannot change the new holder's lease. But the former "
    "holder can still be inside `work`, and even a True from `renew` may be out of date by the next line. "
    "So the database that `work` writes to must also check the token.",
)

_LATE = SECONDS + 1
_EACH = f"Each machine asks for the lease 'deploy', for {SECONDS} s."


@WITH_LEASE.case("calls work once, and returns its result", gate=True)
def calls_work(answer: Any) -> None:
    """Check that the answer calls `work` once, with the database unlocked, and returns its result."""
    new_table()
    given("Nobody has ever held the lease. work returns 'done'.")
    calls = []

    def work(token: object, renew: object) -> str:
        calls.append(token)
        if is_locked():
            raise Failure("While work runs, the database is locked: a transaction or a query has been left open.")
        return "done"

    returned = call(answer, work)
    if len(calls) != 1:
        raise Failure(f"work was called {times(len(calls))}.")
    expect("returned", returned, "done")


@WITH_LEASE.case("refuses others until it expires", limit=FORKING_LIMIT)
def refuses_until_expiry(answer: Any) -> None:
    """Check that others are refused until the lease expires, and not after that."""
    new_table()
    given(f"A asks for the lease for {SECONDS} s. B asks for it for 5 s, C for 100 s, and D and E for 2.5 s.")
    with Scene() as scene:
        expect_in(scene, answer, "A", "nobody holds the lease")
        wait(scene, "A", 10)
        expect_refused(scene, answer, "B", "A's has 20 s to run", seconds=5)
        scene.play(B=None)
        wait(scene, "A", 19.9)
        expect_refused(scene, answer, "C", "A's has 0.1 s to run", seconds=100)
        scene.play(C=None)
        wait(scene, "A", 0.2)
        expect_in(scene, answer, "D", "A's lease has expired", seconds=2.5)
        wait(scene, "D", 2.6)
        expect_in(scene, answer, "E", "D's lease has expired", seconds=2.5)


@WITH_LEASE.case("keeps different names apart", limit=FORKING_LIMIT)
def keeps_names_apart(answer: Any) -> None:
    """Check that leases with different names do not affect each other."""
    new_table()
    other = "tonight's backup"
    given(f"A and C ask for the lease 'deploy', and B and D for {other!r}. Each asks for {SECONDS} s.")
    with Scene() as scene:
        expect_in(scene, answer, "A", "nobody holds its lease")
        wait(scene, "A", 20)
        expect_in(scene, answer, "B", "nobody holds its lease", name=other, renewals=1)
        expect_renewal(scene, "B", True, "nobody else has taken its lease")
        wait(scene, "A", 11)
        expect_in(scene, answer, "C", "A's lease has expired")
        scene.play(A=None, C=None)
        expect_refused(scene, answer, "D", "B holds it, and A and C have given back only 'deploy'", name=other)
    prepare(new_table)
    with Scene() as scene:
        expect_in(scene, answer, "A", "nobody holds its lease")
        expect_in(scene, answer, "B", "nobody holds its lease", name=other)
        scene.play(A=None, B=None)
        expect_in(scene, answer, "C", "nobody holds its lease")
        expect_in(scene, answer, "D", "nobody holds its lease", name=other)


@WITH_LEASE.case("is free again after the work, however that ends")
def is_free_again(answer: Any) -> None:
    """Check that the lease is free again after `work` returns or raises."""

    def fail(error: BaseException, token: int, renew: object) -> None:
        raise error

    new_table()
    for error in None, ValueError("bad build"), sqlite3.OperationalError("no such table: builds"), KeyboardInterrupt():
        given(f"work {f'raises {error!r}' if error else 'returns'}. At once, the lease is asked for again.")
        if error:
            expect_raised(partial(call, answer, partial(fail, error)), error, "work's exception")
        else:
            call(answer, lambda token, renew: None)
        try:
            call(answer, lambda token, renew: None)
        except BlockingIOError:
            raise Failure("It is refused, though nobody holds it.") from None


@WITH_LEASE.case("gives each holder a larger token", limit=FORKING_LIMIT)
def tokens_rise(answer: Any) -> None:
    """Check that each new holder gets a larger token than the last."""
    new_table()
    given(_EACH)
    with Scene() as scene:
        for who in "ABCD":
            expect_in(scene, answer, who, "nobody holds the lease")
            expect_rising([values_from(process)[0] for process in scene.cast.values()], scene.failure)
            if who == "B":
                wait(scene, who, _LATE)
            else:
                scene.play(**{who: None})


@WITH_LEASE.case("renews the lease from now", limit=FORKING_LIMIT)
def renews(answer: Any) -> None:
    """Check that `renew` makes the lease last for its full length from that moment."""
    new_table()
    given(_EACH)
    with Scene() as scene:
        expect_in(scene, answer, "A", "nobody holds the lease", renewals=2)
        for seconds in _LATE, 10:
            wait(scene, "A", seconds)
            expect_renewal(scene, "A", True, "nobody else has taken the lease")
        wait(scene, "A", SECONDS - 0.1)
        expect_refused(scene, answer, "B", f"A renewed it {SECONDS - 0.1:g} s ago")
        wait(scene, "A", 0.2)
        expect_in(scene, answer, "C", f"A last renewed it {SECONDS + 0.1:g} s ago")


@WITH_LEASE.case("lets a former holder change nothing", limit=FORKING_LIMIT)
def former_holder(answer: Any) -> None:
    """Check that a former holder can neither renew nor release a lease that another has taken."""
    new_table()
    given(_EACH)
    with Scene() as scene:
        expect_in(scene, answer, "A", "nobody holds the lease", renewals=3, error=ValueError("bad build"))
        expect_renewal(scene, "A", True, "nobody else has taken the lease")
        wait(scene, "A", _LATE)
        expect_in(scene, answer, "B", "A's lease has expired")
        wait(scene, "B", 20)
        expect_renewal(scene, "A", False, "B has taken the lease")
        wait(scene, "B", 11)
        expect_in(scene, answer, "C", "B's lease has expired")
        scene.play(B=None)
        expect_refused(scene, answer, "D", "C holds it")
        scene.play(C=None)
        expect_renewal(scene, "A", False, "others have taken the lease since A did")
        scene.play(A=None)


def _used_before(answer: Any) -> int:
    """Create the table, take and release the lease once, and return the token of that holder."""
    new_table()
    token: int = run_on("earlier", lambda: call(answer, lambda token, renew: token)).result()
    return token


@WITH_LEASE.case("waits while another machine writes", limit=FORKING_LIMIT)
def waits_for_a_writer(answer: Any) -> None:
    """Check that the answer waits for the database while another machine writes to it."""
    given("A asks for a free lease, and renews it. B writes to the same database, and never asks for the lease.")
    _used_before(answer)
    with Scene() as scene:
        beside_a_writer(scene, contender(answer, "A", renewals=1))
        if token_of(scene, "A") is None:
            raise scene.failure("A is refused, though nobody holds the lease.")
        if values_from(scene.cast["A"])[1] is not True:
            raise scene.failure("Expected renew() to return True, since nobody else has taken the lease.")
        expect_in(scene, answer, "C", "A has finished")


def _on_the_way_in(answer: Any, *, used: bool) -> Iterator[Scene]:
    """Yield a scene for each point at which A can be paused before it gets the lease or is refused."""
    setup = partial(_used_before, answer) if used else new_table
    for scene in pauses(setup, lambda scene: scene.start("A", contender(answer, "A"))):
        if scene.cast["A"].notes:
            return
        yield scene


@WITH_LEASE.case("lets one in when two arrive together", limit=FORKING_LIMIT)
def two_arrive(answer: Any) -> None:
    """Check that exactly one machine gets a free lease when two ask at the same time."""
    for used in False, True:
        given(f"The lease has {'been released' if used else 'never been held'}. A is paused, while B arrives.")
        for scene in _on_the_way_in(answer, used=used):
            scene.start("B", contender(answer, "B"))
            scene.play(B=1, A=1)
            holders = [who for who in "AB" if token_of(scene, who) is not None]
            if len(holders) != 1:
                raise scene.failure("Both hold the lease." if holders else "Both are refused, though it is free.")


@WITH_LEASE.case("never gives two holders one token", limit=FORKING_LIMIT)
def tokens_differ(answer: Any) -> None:
    """Check that two holders never get the same token, even if one stalls as it asks."""
    given(f"{_EACH} A stalls on its way in, while B comes and goes.")
    for scene in _on_the_way_in(answer, used=True):
        wait(scene, "A", _LATE)
        scene.start("B", contender(answer, "B"))
        scene.play(B=None, A=1)
        if (token := token_of(scene, "A")) is not None and token == token_of(scene, "B"):
            raise scene.failure(f"Both were given token {token}.")


def _take_and_let_expire(answer: Any, renewals: int, scene: Scene) -> None:
    """Set up the scene so that A has taken the lease, and is still at work after it has expired."""
    scene.start("A", contender(answer, "A", renewals=renewals))
    scene.play(A=1)
    scene.turns[:-1] = []  # The verdict need not show how A got the lease.
    wait(scene, "A", _LATE)


@WITH_LEASE.case("has one holder when a late renewal or release meets a newcomer", limit=FORKING_LIMIT)
def late_holder_meets_a_newcomer(answer: Any) -> None:
    """Check that there is only one holder when a newcomer arrives during a late renewal or release."""
    given(f"{_EACH} A's has expired. A is paused in renew(), while B arrives.")
    for scene in pauses(new_table, partial(_take_and_let_expire, answer, 1)):
        if len(scene.cast["A"].notes) > 1:
            break
        scene.start("B", contender(answer, "B"))
        scene.play(B=1, A=2)
        if values_from(scene.cast["A"])[1] and token_of(scene, "B") is not None:
            raise scene.failure("A has renewed the lease, and B has taken it.")
    given(f"{_EACH} A's has expired. A is paused on its way out, while B arrives. Then C arrives.")
    for scene in pauses(new_table, partial(_take_and_let_expire, answer, 0)):
        scene.start("B", contender(answer, "B"))
        scene.play(B=1, A=None)
        if token_of(scene, "B") is not None:
            expect_refused(scene, answer, "C", "B holds it")


@WITH_LEASE.case("respects a renewal that comes while it is asking", limit=FORKING_LIMIT)
def newcomer_meets_a_renewal(answer: Any) -> None:
    """Check that a newcomer does not take a lease that was renewed while it was asking."""

    def begin(scene: Scene) -> None:
        expect_in(scene, answer, "B", "nobody holds the lease", renewals=1)
        wait(scene, "B", _LATE)
        scene.start("A", contender(answer, "A"))

    given(f"{_EACH} B's has expired. A is paused on its way in, while B calls renew().")
    for scene in pauses(new_table, begin):
        if scene.cast["A"].notes:
            break
        scene.play(B=2, A=1)
        if values_from(scene.cast["B"])[1] and token_of(scene, "A") is not None:
            raise scene.failure("B has renewed the lease, and A has taken it.")


@WITH_LEASE.case("passes on after SIGKILL at any moment", limit=FORKING_LIMIT)
def survives_a_kill(answer: Any) -> None:
    """Check that the next machine gets the expired lease, and a larger token, after any kill."""
    earlier = []
    given(f"{_EACH} A is killed. B arrives {_LATE} s later.")
    for dead in distinct_kills(contender(answer, "A"), lambda: earlier.append(_used_before(answer))):
        record(str(_LATE))
        with Scene() as scene:
            scene.say("A", killed(dead).removeprefix("A "))
            if (token := arrive(scene, answer, "B")) is None:
                raise Failure(killed(dead), "B is refused, though any lease of A's has expired.")
            tokens = [earlier[-1], *(each for each in values_from(dead)[:1] if each is not None), token]
            expect_rising(tokens, partial(Failure, killed(dead)))
