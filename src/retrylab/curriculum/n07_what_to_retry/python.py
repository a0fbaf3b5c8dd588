"""The exercises of lesson 07."""

import os
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from retrylab.checks.common.delays import require_number
from retrylab.checks.common.http import (
    IMPATIENT,
    NETWORK_LIMIT,
    PATIENT,
    describe_ending,
    describe_server,
    expect_requests,
    expect_waits,
    outcome_of,
    within,
)
from retrylab.checks.common.next_day import on_another_day
from retrylab.checks.exercise import Exercise, Failure, brief, given
from retrylab.curriculum.n07_what_to_retry import handler
from retrylab.faults.api import ARTIFACT, FakeAPI
from retrylab.faults.api.listener import refusing_url
from retrylab.faults.clock import VirtualClock, real_sleeps
from retrylab.sandbox.outcome import Outcome

RETRY_AFTER = Exercise(
    id="retry_after",
    points=2,
    hints=(
        "There are three kinds of value: a number, a date, and anything else. None of them may crash you.",
        "`email.utils.parsedate_to_datetime` reads all three date formats, and raises an error for nonsense. One "
        "format names no time zone, and still means UTC.",
        "If `value.isascii() and value.isdigit()`, return `float(value)`. Otherwise parse it, catching ValueError "
        "and OverflowError, set "
        "`tzinfo=UTC` if it has none, and return `max(0.0, (date - now).total_seconds())`.",
    ),
    debrief="Whatever the server sends, you get a wait or None. The server may ask you to wait for years, so compare "
    "the wait with your budget before you sleep. A date is right only if your clock agrees with the server's.",
)

_NOW = datetime(2026, 3, 1, 23, 59, 45, tzinfo=UTC)
_DATES = "Mon, 02 Mar 2026 00:00:15 GMT", "Monday, 02-Mar-26 00:00:15 GMT", "Mon Mar  2 00:00:15 2026"


def _expect_seconds(trials: dict[str | None, float | None], answer: Any, now: datetime = _NOW, note: str = "") -> None:
    """Fail unless the answer turns each `Retry-After` value into the wanted number of seconds."""
    for value, wanted in trials.items():
        given(f"retry_after({value!r}, datetime.fromisoformat({now.isoformat()!r})){note}")
        got = answer(value, now)
        if (got is None) != (wanted is None) or (wanted is not None and abs(require_number(got) - wanted) > 1e-3):
            raise Failure(f"returned:  {brief(got)}", f"expected:  {wanted}")


_RETRY_AFTER_CASES: dict[str, dict[str | None, float | None]] = {
    "reads whole seconds": {"120": 120, "0": 0, "007": 7, "9999999999": 9999999999},
    "reads all three date formats": dict.fromkeys(_DATES, 30),
    "counts the days until a distant date": {"Thu, 12 Mar 2026 23:59:50 GMT": 950405},
    "gives 0 for a date that has passed": dict.fromkeys(
        ["Sun, 01 Mar 2026 23:59:44 GMT", "Sun, 01 Mar 2026 23:59:45 GMT", "Sunday, 06-Nov-94 08:49:37 GMT"], 0
    ),
    "gives None for anything else": dict.fromkeys(
        [None, "", " ", "soon", "-5", "1.5", "1e3", "inf", "nan", "5 seconds", "5, 10", "²", "2026-03-02T00:00:15Z"]
    )
    | dict.fromkeys(["5.0", "Mon, 32 Mar 2026 00:00:15 GMT", "Mon, 02 Mar 2026 25:00:15 GMT"])
    | dict.fromkeys(["+5", "1_000", "0x10", "Mon, 02 Mar 99999999999 00:00:15 GMT"]),
}
for _name, _trials in _RETRY_AFTER_CASES.items():
    RETRY_AFTER.case(_name)(partial(_expect_seconds, _trials))


@RETRY_AFTER.case("goes by `now` and UTC, wherever the machine is")
def ignores_the_machine(answer: Any) -> None:
    """Check that the result depends on `now`, and not on the machine's clock or time zone."""
    os.environ["TZ"] = "JST-9"
    time.tzset()
    _expect_seconds(dict.fromkeys(_DATES, 30), answer, note="\nThe machine's time zone is UTC+9.")
    _expect_seconds(dict.fromkeys(_DATES, 29.25), answer, _NOW.replace(microsecond=750_000))


FETCH_WITH_RETRY = Exercise(
    id="fetch_with_retry",
    points=4,
    stages={
        "Accept only a success": ("returns_the_body", "does_not_take_a_redirect_for_the_download", "accepts_any_2xx"),
        "Retry transient failures": (
            "retries_a_transient_status",
            "retries_a_broken_connection",
            "stops_at_a_permanent_status",
            "backs_off_and_gives_up_without_a_last_sleep",
            "retries_a_refused_connection",
            "times_out_and_retries",
        ),
        "Obey Retry-After": (
            "obeys_retry_after_for_that_one_wait",
            "waits_up_to_60_s_and_gives_up_at_once_beyond_that",
            "reads_retry_after_as_a_date",
        ),
    },
    hints=(
        "Each attempt ends in one of three ways: a success, a transient failure, or a permanent failure. "
        "Decide which it is first, and then act.",
        "A failure arrives either as an exception, with no response at all, or as a response with a bad status. "
        "Only the second can have a Retry-After, and it applies to that one wait.",
        "In the loop, `try` `httpx.get(url, timeout=timeout).raise_for_status()`. Catch `httpx.TransportError` and "
        "`httpx.HTTPStatusError`, and for the second look at `error.response`. Re-raise if it is permanent, the last "
        "attempt, or too long a wait.",
    ),
    debrief="You retry what may change, stop at what will not, and let the server set the pace. This is safe because "
    "a GET changes nothing. For use by many clients, add jitter, also on top of Retry-After.",
)


def _retrying(
    answer: Any, script: Sequence[str | int], route: str, *arguments: object, attempts: int, timeout: float = PATIENT
) -> tuple[FakeAPI, Outcome, list[float]]:
    """Run the answer against a server that follows `script`. Return the server, how the call ended, and its sleeps."""
    charge = "order={!r}, amount={!r}, ".format(*arguments) if arguments else ""
    given(f"{charge}{attempts=}, {timeout=}. {describe_server(script)}")
    clock = VirtualClock()
    with FakeAPI(*script, then=script[-1]) as api, within(2.5, "was still going after 2.5 s"):
        ended = outcome_of(
            partial(answer, api.url + route, *arguments, attempts=attempts, timeout=timeout, sleep=clock.sleep)
        )
    return api, ended, clock.waits


def _expect_download(ended: Outcome) -> None:
    """Fail unless the answer returned the whole download."""
    if ended.value != ARTIFACT:
        raise Failure(describe_ending(ended), f"Expected the body, as bytes: {len(ARTIFACT):,} of them.")


def _expect_error(ended: Outcome) -> None:
    """Fail unless the answer raised an exception."""
    if ended.error is None:
        raise Failure(describe_ending(ended), "Expected an exception.")


def _expect_fetches(trials: list[tuple[list[str | int], int, list[float]]], answer: Any) -> None:
    """Run each trial, and check the answer's requests, its result and its waits.

    A trial is the server's script, the attempts allowed, and the waits expected. The answer must use the whole script.
    """
    for script, attempts, wanted in trials:
        api, ended, waits = _retrying(answer, script, "/artifact", attempts=attempts)
        expect_requests(api, len(script), ended)
        if script[-1] == "ok":
            _expect_download(ended)
        else:
            _expect_error(ended)
        expect_waits(waits, wanted)


_FETCH_CASES: dict[str, list[tuple[list[str | int], int, list[float]]]] = {
    "returns the body": [(["ok"], 3, [])],
    "retries a transient status": [([status, "ok"], 3, [1]) for status in (503, 500, 502, 504, 429, 408)],
    "retries a broken connection": [([fault, "ok"], 3, [1]) for fault in ("reset", "close", "truncate")],
    "stops at a permanent status": [
        *(([status], 3, []) for status in (404, 400, 401, 403, 409, 422, 501, 505, "403:5")),
        ([503, 404], 5, [1]),
    ],
    "backs off, and gives up without a last sleep": [
        ([503, 503, 503], 3, [1, 2]),
        (["reset"], 1, []),
        ([503, "reset", 429, 500, "close", 503, 503, "ok"], 8, [1, 2, 4, 8, 16, 32, 32]),
    ],
    "obeys Retry-After, for that one wait": [
        (["429:7", "500:3", "ok"], 3, [7, 3]),
        ([503, 503, "503:1", "ok"], 5, [1, 2, 1]),
        (["429:7", "reset", "ok"], 3, [7, 2]),
        (["429:0", "503:date-30", "ok"], 3, [0, 0]),
        (["429:soon", "ok"], 3, [1]),
        (["429:7", "429:7"], 2, [7]),
    ],
    "waits up to 60 s, and gives up at once beyond that": [
        (["429:61"], 3, []),
        (["503:9999999999"], 3, []),
        (["503:date+3600"], 3, []),
        (["429:60", "ok"], 3, [60]),
    ],
}
for _name, _scripts in _FETCH_CASES.items():
    FETCH_WITH_RETRY.case(_name, limit=NETWORK_LIMIT, gate=_name == "returns the body")(
        partial(_expect_fetches, _scripts)
    )


@FETCH_WITH_RETRY.case("reads Retry-After as a date", limit=NETWORK_LIMIT)
def reads_a_date(answer: Any) -> None:
    """Check that the answer waits until the date in a `Retry-After` header."""
    began = time.monotonic()
    _, ended, waits = _retrying(answer, ["503:date+30", "ok"], "/artifact", attempts=3)
    least = min(25, 28 - (time.monotonic() - began))  # On a busy machine, the date is older when it is read.
    _expect_download(ended)
    if len(waits) != 1 or not least <= waits[0] <= 31:
        raise Failure(f"your sleeps:  {[round(wait) for wait in waits]}", "expected:     one, of about 30")


@FETCH_WITH_RETRY.case("does not take a redirect for the download", limit=NETWORK_LIMIT)
def minds_a_redirect(answer: Any) -> None:
    """Check that the answer follows a redirect or raises an error, and never returns its body as the download."""
    _, ended, waits = _retrying(answer, ["redirect", "ok"], "/artifact", attempts=3)
    if ended.error is None:
        _expect_download(ended)
    expect_waits(waits, [])


@FETCH_WITH_RETRY.case("accepts any 2xx", limit=NETWORK_LIMIT)
def accepts_any_2xx(answer: Any) -> None:
    """Check that the answer treats status 204 as a success, and returns the empty body."""
    _, ended, _ = _retrying(answer, [204], "/artifact", attempts=3)
    if ended.value != b"":
        raise Failure(describe_ending(ended), "Expected the body, which is empty: b''.")


def _expect_silence_retried(arguments: tuple[object, ...], wanted: list[float], answer: Any) -> None:
    """Fail unless the answer retries a silent server with the `wanted` waits, and then raises an error."""
    for behaviour in "hang", "no-accept":
        _, ended, waits = _retrying(
            answer, [behaviour], "/charges" if arguments else "/artifact", *arguments, attempts=3, timeout=IMPATIENT
        )
        _expect_error(ended)
        _expect_tried_again(ended, waits, wanted)


def _expect_refusal_retried(arguments: tuple[object, ...], wanted: list[float], answer: Any) -> None:
    """Fail unless the answer retries a refused connection with the `wanted` waits, and then raises an error."""
    given(f"attempts=3, timeout={IMPATIENT}. The server is restarting, so every connection is refused.")
    clock = VirtualClock()
    with refusing_url() as url:
        ended = outcome_of(partial(answer, f"{url}/", *arguments, attempts=3, timeout=IMPATIENT, sleep=clock.sleep))
    _expect_error(ended)
    _expect_tried_again(ended, clock.waits, wanted)


def _expect_tried_again(ended: Outcome, waits: list[float], wanted: list[float]) -> None:
    """Fail unless the answer slept for the `wanted` lengths before it gave up."""
    if not waits and not real_sleeps:
        raise Failure(describe_ending(ended), "That came without a sleep. Expected it to wait, and try again.")
    expect_waits(waits, wanted)


def _add_unanswered_cases(exercise: Exercise, arguments: tuple[object, ...], waits: list[float]) -> None:
    """Add the cases in which the server refuses the connection or never replies."""
    exercise.case("retries a refused connection")(partial(_expect_refusal_retried, arguments, waits))
    exercise.case("times out, and retries", limit=NETWORK_LIMIT)(partial(_expect_silence_retried, arguments, waits))


_add_unanswered_cases(FETCH_WITH_RETRY, (), [1, 2])

CHARGE_ONCE = Exercise(
    id="charge_once",
    points=3,
    stages={
        "Make the charge": ("makes_the_charge",),
        "Never charge twice": (
            "charges_once_when_the_reply_is_lost",
            "charges_once_when_the_whole_script_is_run_again",
            "keeps_orders_apart_and_charges_each_only_once",
        ),
        "Retry transient failures": (
            "retries_when_the_charge_was_not_made",
            "waits_out_a_409",
            "stops_at_a_permanent_status_or_the_last_attempt",
            "retries_a_refused_connection",
            "times_out_and_retries",
        ),
    },
    hints=(
        "After a lost reply you cannot know whether the charge was made. Who can, and how do you ask them?",
        "Send the same `Idempotency-Key` with every request for one order, even from a later run of the script. So "
        "it must be made from the order, and from nothing else.",
        'Use the loop of `fetch_with_retry` with `httpx.post(url, json=..., headers={"Idempotency-Key": order})`. '
        "Add 409 to the statuses that you retry, and catch the ValueError that `.json()` can raise.",
    ),
    debrief="The key names the order and not the attempt, so retries, reruns and second copies all lead to one "
    "charge. That lasts as long as the server keeps its keys. And if you give up, the charge may still have been made.",
)


def _expect_ledger(api: FakeAPI, *wanted: tuple[str, int]) -> None:
    """Fail unless the server made exactly the `wanted` charges, each given as an order and an amount."""
    charges = [(charge.get("order"), charge["amount"]) for charge in api.ledger]
    if charges != list(wanted):
        keys = {request.headers.get("idempotency-key") for request in api.log} - {None}
        raise Failure(
            f"the ledger:  {charges}",
            f"expected:    {list(wanted)}",
            f"Requests sent: {len(api.log)}. Different keys among them: {len(keys)}.",
        )


def _expect_charges(scripts: list[list[str | int]], answer: Any) -> None:
    """Run the answer against each script of replies, and check its requests, its charge, its result and its waits."""
    for script in scripts:
        api, ended, waits = _retrying(answer, script, "/charges", "A-17", 500, attempts=4)
        works = script[-1] in ("ok", 200, 202)
        if ended.error is None and works:
            _expect_ledger(api, ("A-17", 500))
        expect_requests(api, len(script), ended)
        if not works:
            _expect_error(ended)
        elif [ended.value] != api.ledger:
            raise Failure(
                f"The server's log ends: {api.log[-1]}", describe_ending(ended), "Expected the charge, as a dict."
            )
        expect_waits(waits, [1] * (len(script) - 1))


@CHARGE_ONCE.case("makes the charge", limit=NETWORK_LIMIT, gate=True)
def makes_the_charge(answer: Any) -> None:
    """Check that the answer makes one charge on a working server."""
    _expect_charges([["ok"]], answer)


@CHARGE_ONCE.advise("takes 200 and 202 for a charge that was made", limit=NETWORK_LIMIT)
def takes_any_2xx(answer: Any) -> None:
    """Check that the answer treats status 200 or 202 as a charge that was made."""
    _expect_charges([[200], [202]], answer)


_CHARGE_CASES: dict[str, list[list[str | int]]] = {
    "charges once when the reply is lost": [["lose-reply", "ok"], ["truncate", "lose-reply", "ok"], ["bad-json", "ok"]],
    "retries when the charge was not made": [["reset", 503, "ok"], ["429:7", 408, 500, "ok"], [502, 504, "ok"]],
    "waits out a 409": [["lose-reply", 409, 409, "ok"]],
    "stops at a permanent status, or the last attempt": [
        [402],
        [404],
        [501],
        [300],
        [304],  # Its body is not JSON.
        [503, 422],
        [503, "reset", 503, 503],
    ],
}
for _name, _charge_scripts in _CHARGE_CASES.items():
    CHARGE_ONCE.case(_name, limit=NETWORK_LIMIT)(partial(_expect_charges, _charge_scripts))


def _charge(answer: Any, url: str, order: str, amount: int) -> object:
    """Call the answer to charge one order, with three attempts and no real waits."""
    return answer(f"{url}/charges", order, amount, attempts=3, timeout=PATIENT, sleep=VirtualClock().sleep)


@CHARGE_ONCE.case("charges once when the whole script is run again", limit=NETWORK_LIMIT)
def survives_a_rerun(answer: Any) -> None:
    """Check that an order is charged only once when a new process asks for it on another day."""
    given("Order 'A-17' is charged. The next day, a new Python process calls your function for the same order.")
    with FakeAPI() as api:
        # The new process goes first, so that nothing which the other call keeps in memory can reach it.
        on_another_day(partial(_charge, url=api.url, order="A-17", amount=500), answer, NETWORK_LIMIT).result()
        _charge(answer, api.url, "A-17", 500)
    _expect_ledger(api, ("A-17", 500))


@CHARGE_ONCE.case("keeps orders apart, and charges each only once", limit=NETWORK_LIMIT)
def keeps_orders_apart(answer: Any) -> None:
    """Check that two orders are both charged, and that a repeat with another amount is not."""
    with FakeAPI() as api:
        given("Orders 'A-17' and 'A-18' are each for 500.")
        for order in "A-17", "A-18":
            outcome_of(partial(_charge, answer, api.url, order, 500))
        _expect_ledger(api, ("A-17", 500), ("A-18", 500))
        given("Orders 'A-17' and 'A-18' have been charged 500. By mistake, 'A-17' is then asked for again, with 700.")
        ended = outcome_of(partial(_charge, answer, api.url, "A-17", 700))
        _expect_ledger(api, ("A-17", 500), ("A-18", 500))
        _expect_error(ended)


_add_unanswered_cases(CHARGE_ONCE, ("A-17", 500), [1, 1])

IDEMPOTENT_HANDLER = Exercise(
    id="idempotent_handler",
    points=4,
    stages={
        "One request at a time": (
            "charges_once_and_replays_the_result",
            "refuses_the_same_key_with_another_payload",
            "keeps_keys_apart_whatever_their_text",
            "stores_any_payload_and_result_exactly",
            "forgets_a_key_whose_charge_failed",
        ),
        "A charge that is still running": (
            "answers_409_while_the_first_is_running",
            "does_not_let_one_key_hold_up_another",
        ),
        "Two requests together": (
            "charges_once_when_two_arrive_together",
            "replays_to_two_that_arrive_together",
            "copes_with_a_duplicate_of_a_charge_that_fails",
        ),
    },
    hints=(
        "A key is in one of three states: unknown, running or finished. Which change can two processes race for?",
        "Claim the key in one atomic step before you charge, as a lock does. A process that loses the claim reads "
        "what the winner has stored. The winner may be in the middle of writing it.",
        "Make a folder whose name is the key's SHA-256. If `mkdir` succeeds: charge, write the payload and the result "
        "to a temporary file, and rename it. If the folder exists: return 409 when there is no record yet, and "
        "otherwise compare the payloads. If `charge` raises, remove the folder.",
    ),
    debrief="The claim is a lock, and the stored result is a marker, as in lessons 02 and 03. It has the marker's gap "
    "too. If the server is killed after the charge, it either answers 409 for ever or charges again. "
    "To close that gap, store the key and the charge in one transaction.",
)
handler.add(IDEMPOTENT_HANDLER)
