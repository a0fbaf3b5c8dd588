"""The cases for the server's side of an idempotency key. Each request is handled by a process of its own."""

import itertools
import os
from functools import partial
from typing import Any

from retrylab.checks.exercise import (
    FORKING_LIMIT,
    Exercise,
    Failure,
    Picture,
    brief,
    expect,
    expect_raised,
    given,
    literal,
    times,
)
from retrylab.faults import trials
from retrylab.faults.jobs import run_again
from retrylab.faults.race_sweep import Race, Stage, races
from retrylab.faults.stepping import Stepped, note, unobserved
from retrylab.sandbox.interpreter import run_sandboxed
from retrylab.sandbox.limits import LIMIT
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import fresh_folder, here

_PAYLOAD = '{"amount": 500}'


def _charges() -> int:
    """Return the number of charges that have been made."""
    return len(here("ledger").read_text()) if here("ledger").exists() else 0


def _charge(payload: str) -> str:
    """Add a charge to the ledger, and return its result."""
    with unobserved():
        with here("ledger").open("a") as ledger:
            ledger.write("x")
        return f"charge {_charges()}\nfor {payload}\n"


def _noted_charge(payload: str) -> str:
    """Make a charge after a note, so that a case can pause the process inside `charge`."""
    note("starts the charge")
    return _charge(payload)


def _handle(answer: Any, key: str = "k1", payload: str = _PAYLOAD, charge: Any = _charge) -> tuple[int, str]:
    """Give the answer one request, and return the status and the body of its reply."""
    reply = answer(here("state"), key, payload, charge)
    if not (isinstance(reply, tuple | list) and len(reply) == 2):
        raise TypeError(f"expected a pair of status and body, but got {brief(reply)}")
    return reply[0], reply[1]


def _expect(
    answer: Any, situation: str, status: int, charge: int | None, key: str = "k1", payload: str = _PAYLOAD
) -> None:
    """Give the answer one request in a new process, and check its reply and the number of charges that it made.

    `charge` is the number of the charge whose result should be the body.
    """
    given(f"{situation}\nkey={literal(key)}, payload={payload!r}")
    here("state").mkdir(exist_ok=True)
    before = _charges()
    reply = run_again(partial(_handle, answer, key, payload)).result()
    made, due = _charges() - before, int(charge is not None and charge > before)
    if made != due:
        raise Failure(f"`charge` was called {times(made)}. Expected: {times(due)}.", f"returned:  {brief(reply)}")
    body = f"charge {charge}\nfor {payload}\n"
    if reply[0] != status or (charge and reply[1] != body):
        raise Failure(f"returned:  {brief(reply)}", f"expected:  {(status, body) if charge else f'status {status}'}")


def replays(answer: Any) -> None:
    """Expect a repeated request to get the first result with no new charge, even after a restart."""
    _expect(answer, "A new key.", 201, 1)
    for _ in range(2):
        _expect(answer, "The same request again, in another process.", 201, 1)
    given("The same request again, after the server has been restarted.")
    if run_sandboxed(partial(_handle, answer), LIMIT).result()[0] != 201 or _charges() != 1:
        raise Failure("The request was not recognised. Expected the first result, and no new charge.")


def stores_any_text(answer: Any) -> None:
    """Check that the handler stores any result, and returns exactly the same text for a repeated request."""
    for number, payload in enumerate(["two\nlines", "a\r\nb", " café ", ""], 1):
        caution = " Its \\r\\n has to come back from storage as \\r\\n, and not as \\n." if "\r" in payload else ""
        for situation in "A new key.", f"The same request again.{caution}":
            _expect(answer, situation, 201, number, f"k{number}", payload)
    for situation in "`charge` returns an empty text.", "The same request again. Its result was an empty text.":
        given(situation)
        expect(
            "returned", Process(partial(_handle, answer, "k0", charge=lambda payload: "")).wait().result(), (201, "")
        )


def refuses_another_payload(answer: Any) -> None:
    """Check that the handler answers 422 when a used key comes with another payload."""
    _expect(answer, "A new key.", 201, 1)
    _expect(answer, f"This key has been used, with {_PAYLOAD}.", 422, None, payload='{"amount": 700}')
    _expect(answer, "The first request again, after a 422.", 201, 1)


def keeps_keys_apart(answer: Any) -> None:
    """Check that the handler tells similar and awkward keys apart."""
    keys = ["k1", "k10", "order/17", "order_17", "..", "it's 1.5", "it's 1.6", "7", "007", "K1"]
    keys += ["k" * 255, "k" * 254 + "2", "é" * 255]
    for repeat in "A new key, and a payload that other keys have used.", "A repeat of an earlier request.":
        for number, key in enumerate(keys, 1):
            _expect(answer, repeat, 201, number, key)


def _in_the_middle_of_a_charge(answer: Any) -> Stepped:
    """Start a request in another process, and return that process, paused inside `charge`."""
    here("state").mkdir()
    given("A new key.")
    first = Stepped(partial(_handle, answer, charge=_noted_charge))
    while not first.notes and first.step():
        pass
    return first


def refuses_while_running(answer: Any) -> None:
    """Check that the handler answers 409 while another process is charging for the same key."""
    with _in_the_middle_of_a_charge(answer) as first:
        _expect(answer, "Another process is in the middle of `charge` for this request.", 409, None)
        _expect(answer, "That process is still in `charge`, and one duplicate has been turned away.", 409, None)
        first.wait().result()
    _expect(answer, "The first process has finished.", 201, 1)


def keys_run_together(answer: Any) -> None:
    """Expect two requests with different keys both to succeed, however they overlap."""
    given("Two processes get requests with different keys. A is paused at each point in turn, while B runs.")
    for race in races(
        lambda: _handle(answer, str(os.getpid())), _charges, setup=lambda: here("state").mkdir(), distinct=True
    ):
        for who, outcome in race.outcomes.items():
            if not outcome.ok or outcome.value[0] != 201:
                raise _race_failure(race, f"{who} {outcome}\nExpected 201.")
    fresh_folder()
    with _in_the_middle_of_a_charge(answer):
        _expect(answer, "Another process is in the middle of `charge`, for a different key.", 201, 1, "k2")


def forgets_a_failure(answer: Any) -> None:
    """Check that a key can be used again after its charge raised an error."""

    def fail(error: Exception, payload: str) -> str:
        raise error

    here("state").mkdir()
    for number, error in enumerate([ConnectionError("the bank is down"), FileExistsError("receipt")], 1):
        given(f"`charge` raises {error!r}.")
        key = f"k{number}"
        expect_raised(partial(_handle, answer, key, charge=partial(fail, error)), error, "its exception")
        _expect(answer, "Last time, `charge` raised an exception for this key.", 201, number, key)
    _expect(answer, "This request finished, and later the charge for another key failed.", 201, 1)


def two_at_once(answer: Any) -> None:
    """Expect exactly one charge when two processes get the same request together."""
    given("Two processes get the same request. A is paused at each point in turn, while B runs.")
    job = partial(_handle, answer, charge=_noted_charge)
    for race in races(job, _charges, setup=lambda: here("state").mkdir(), distinct=True):
        faults = []
        if race.result != 1:
            faults.append(f"`charge` was called {times(race.result)}.")
        for who, outcome in race.outcomes.items():
            if not outcome.ok:
                faults.append(f"{who} {outcome}")
            elif outcome.value[0] != 409 and outcome.value != (201, f"charge 1\nfor {_PAYLOAD}\n"):
                faults.append(f"{who} returned {brief(outcome.value)}. Expected the charge's result, or 409.")
        if faults:
            raise _race_failure(race, faults[0])


def _race_failure(race: Race, fault: str) -> Failure:
    """Return a failure that shows the race as text and as a picture."""
    trials.revisit(race.trial)
    return Failure(str(race), fault, picture=Picture("interleaving", (race, fault.splitlines()[0])))


def replays_at_once(answer: Any) -> None:
    """Expect two processes that get a finished request together both to return the first result."""

    def finish_the_key() -> None:
        here("state").mkdir()
        Process(partial(_handle, answer)).wait().result()

    given("The key has finished. Two processes get the request again. A is paused at each point in turn, while B runs.")
    wanted = 201, f"charge 1\nfor {_PAYLOAD}\n"
    for race in races(partial(_handle, answer), _charges, setup=finish_the_key, distinct=True):
        for who, outcome in race.outcomes.items():
            if outcome.value != wanted:
                raise _race_failure(
                    race, f"{who} {outcome}\nExpected the first result, {wanted}: no charge is running."
                )


def duplicate_of_a_failure(answer: Any) -> None:
    """Expect a duplicate that arrives while the first charge is failing to get 409, or to make its own charge."""

    def fail(payload: str) -> str:
        note("starts the charge")
        note("its charge fails")
        raise ConnectionError("the bank is down")

    given("A is in `charge` when B gets the same request. B is paused at each point in turn, while A's charge fails.")
    for count in itertools.count(1):
        fresh_folder()
        here("state").mkdir()
        with Stage() as stage:
            stage.start("A", partial(_handle, answer, charge=fail))
            while not stage.cast["A"].notes and stage.step("A"):
                pass
            stage.start("B", partial(_handle, answer))
            if not stage.run_to("B", count, distinct=True):
                return
            stage.finish_in_turns("A", "B")
            outcome, race = stage.cast["B"].wait(), Race(tuple(stage.turns))
        if not outcome.ok or (outcome.value[0], _charges()) not in ((409, 0), (201, 1)):
            raise _race_failure(race, f"B {outcome}\nExpected 409, or 201 after a charge of its own.")


def add(exercise: Exercise) -> None:
    """Add this module's cases to the exercise."""
    for name, trial in {
        "charges once, and replays the result": replays,
        "refuses the same key with another payload": refuses_another_payload,
        "keeps keys apart, whatever their text": keeps_keys_apart,
        "stores any payload and result exactly": stores_any_text,
        "answers 409 while the first is running": refuses_while_running,
        "does not let one key hold up another": keys_run_together,
        "forgets a key whose charge failed": forgets_a_failure,
        "charges once when two arrive together": two_at_once,
        "replays to two that arrive together": replays_at_once,
        "copes with a duplicate of a charge that fails": duplicate_of_a_failure,
    }.items():
        exercise.case(name, limit=FORKING_LIMIT if trial is not forgets_a_failure else 4, gate=trial is replays)(trial)
