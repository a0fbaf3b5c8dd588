"""The exercises of lesson 08."""

import io
from dataclasses import dataclass
from functools import partial
from typing import Any

from retrylab.checks.common.http import (
    IMPATIENT,
    NETWORK_LIMIT,
    PATIENT,
    describe_server,
    expect_requests,
    expect_waits,
    within,
)
from retrylab.checks.exercise import Exercise, Failure, brief, expect, given
from retrylab.curriculum.n08_testing_failures.log import (
    KEY,
    QUOTED,
    QUOTING_SCRIPTS,
    QuotingAPI,
    false_timeout,
    missing_cause,
)
from retrylab.curriculum.n08_testing_failures.mutants import FLAWS, SLIGHT_FLAWS, waiter
from retrylab.faults.api import FakeAPI
from retrylab.faults.api.listener import refusing_url
from retrylab.faults.clock import VirtualClock, use_real_time
from retrylab.sandbox import child
from retrylab.sandbox.outcome import Outcome

WAIT_READY = Exercise(
    id="wait_ready",
    points=4,
    stages={
        "Decide whether it is ready": ("returns_0_when_the_service_is_ready", "goes_by_the_content_not_the_status"),
        "Try again, and know when to stop": (
            "tries_again_after_a_bad_status_or_connection",
            "returns_1_when_the_attempts_run_out",
            "returns_2_at_once_when_the_key_is_refused",
            "keeps_to_its_budget",
            "copes_with_a_reply_that_cannot_be_read",
            "tries_again_after_a_refused_connection",
        ),
        "Write a useful log": ("logs_each_failure_with_its_cause", "times_out_and_says_so", "never_shows_the_api_key"),
    },
    hints=(
        "Split it in two: a helper that makes one attempt and names what went wrong, and a loop around it.",
        "The request can raise, parsing the JSON can raise, and the JSON may not be an object. Log words of your own "
        "and the status, never text that came from the server.",
        "In the helper, catch `httpx.TimeoutException`, then `httpx.RequestError`, then ValueError from `.json()`. "
        'Ready is `isinstance(body, dict) and body.get("ready") is True`. The loop is like lesson 04\'s.',
    ),
    debrief="Only one exact reply counts as ready, so nothing unexpected can look like success. The exit status tells "
    "the caller whether trying again could help. One ready reply shows only that one server answered once.",
)


@dataclass(frozen=True)
class _Wait:
    """One call of `wait_ready`, which should use up the whole script and return `status`."""

    script: list[str | int]
    status: int
    attempts: int = 5
    budget: float = 600
    timeout: float = PATIENT
    oversleep: float = 0
    request_takes: float = 0
    quotes_the_key: bool = False

    def run(self, answer: Any) -> tuple[str, str]:
        """Call the answer, check its status, its requests and its sleeps, and return its stdout and its stderr."""
        clock = VirtualClock(4096.0, oversleep=self.oversleep)
        settings = {"attempts": self.attempts, "timeout": self.timeout, "budget": self.budget}
        late = f" Each sleep lasts {self.oversleep:g} s too long." if self.oversleep else ""
        slow = f" Each request takes {self.request_takes:g} s on `clock`." if self.request_takes else ""
        quoted = f" {QUOTED}" if self.quotes_the_key else ""
        call = ", ".join(f"{name}={value!r}" for name, value in settings.items())
        given(f"{call}.{late}{slow} {describe_server(self.script)}{quoted}")
        child.Trap.tail = ""
        child.stdout.copy, child.stderr.copy = out, err = io.StringIO(), io.StringIO()
        api = (QuotingAPI if self.quotes_the_key else FakeAPI)(*self.script, then=self.script[-1])

        def now() -> float:
            return clock.now() + self.request_takes * len(api.log)

        with api, within(2.5, "was still going after 2.5 s"):
            status = answer(f"{api.url}/ready", KEY, **settings, clock=now, sleep=clock.sleep)
        if type(status) is not int or status != self.status:
            raise Failure(f"returned:  {brief(status)}", f"expected:  {self.status}")
        if self.timeout == PATIENT:
            expect_requests(api, len(self.script), Outcome("returned", value=status))
            for request in api.log:
                expect("Authorization header", request.headers.get("authorization"), f"Bearer {KEY}")
        expect_waits(clock.waits, [1] * (len(self.script) - 1))
        return out.getvalue(), err.getvalue()


@WAIT_READY.case("returns 0 when the service is ready", limit=NETWORK_LIMIT, gate=True)
def is_ready(answer: Any) -> None:
    """Check that the answer returns 0 when the service says that it is ready."""
    _Wait(["ok"], 0).run(answer)
    _Wait(['body:{"version":42,"ready":true}'], 0).run(answer)


def _run_all(waits: list[_Wait], answer: Any) -> None:
    """Test the answer in each of these situations."""
    for wait in waits:
        wait.run(answer)


_NOT_READY = ['{"ready": "false"}', '{"ready": 1}', "{}", "[true]", "null", '{"db": {"ready": true}}', "<h1>ready</h1>"]
for _name, _waits in {
    "goes by the content, not the status": [
        _Wait([word, "ok"], 0) for word in ("not-ready", "empty", "bad-json", *(f"body:{b}" for b in _NOT_READY))
    ],
    "tries again after a bad status or connection": [
        _Wait([word, "ok"], 0) for word in (503, 400, 404, "429:7", 202, 204, "reset", "close", "truncate")
    ],
    "returns 1 when the attempts run out": [_Wait([503] * 3, 1, 3), _Wait(["reset"], 1, 1), _Wait([503, "ok"], 0, 2)],
    "returns 2 at once when the key is refused": [_Wait([401], 2), _Wait([503, 403], 2), _Wait([401], 2, 1)],
    "keeps to its budget": [
        _Wait([503] * 3, 1, 10, budget=2.5),
        _Wait([503] * 3, 1, 10, budget=2),
        _Wait([503], 1, 10, budget=0),
        _Wait([503] * 2, 1, 10, budget=3.5, oversleep=2),
        _Wait([503], 1, 10, budget=2.5, request_takes=2),
    ],
}.items():
    WAIT_READY.case(_name, limit=NETWORK_LIMIT)(partial(_run_all, _waits))


def _expect_logged(log: str, *causes: str) -> None:
    """Fail unless the log has a line for each of these causes."""
    if fault := missing_cause(log, causes):
        raise Failure(fault)


@WAIT_READY.case("logs each failure, with its cause", limit=NETWORK_LIMIT)
def logs_failures(answer: Any) -> None:
    """Check that the answer logs each failed attempt to stderr, with its status."""
    for wait, causes in (
        (_Wait([503, "not-ready", "reset", 404], 1, 4), ["503", "", "", "404"]),
        (_Wait([401], 2), ["401"]),
        (_Wait(["bad-json", "ok"], 0), [""]),
        (_Wait([202], 1, budget=0), ["202"]),
    ):
        out, err = wait.run(answer)
        if out:
            raise Failure(f"It printed {brief(out)} on stdout, which should stay empty.")
        _expect_logged(err, *causes)


def _expect_two_failures(answer: Any, url: str, situation: str, timeout: float = PATIENT) -> None:
    """Fail unless the answer, given two attempts at `url`, waits 1 s between them and returns 1."""
    given(f"attempts=2, {timeout=}, budget=60. {situation}")
    clock = VirtualClock()
    expect("returned", answer(url, KEY, attempts=2, timeout=timeout, budget=60, clock=clock.now, sleep=clock.sleep), 1)
    expect_waits(clock.waits, [1])


@WAIT_READY.case("copes with a reply that cannot be read", limit=NETWORK_LIMIT)
def copes_with_nonsense(answer: Any) -> None:
    """Check that the answer retries after a reply that it cannot read, and does not crash."""
    for behaviour, route, reply in (
        ("ok", "/artifact", "200, with a body that is not valid UTF-8"),
        ("not-http", "/ready", "a line of text that is not HTTP"),
        ("bad-gzip", "/ready", "200, with a body that claims to be compressed, and is not"),
        ("overpromise", "/ready", '200 with {"ready": true}, but the connection breaks before the end of the body'),
    ):
        with FakeAPI(then=behaviour) as api:
            _expect_two_failures(answer, api.url + route, f"Each time, the server gives {reply}.")


@WAIT_READY.case("tries again after a refused connection", limit=NETWORK_LIMIT)
def copes_with_refusal(answer: Any) -> None:
    """Check that the answer retries a refused connection."""
    with refusing_url() as url:
        situation = "The service has not started, so every connection is refused."
        _expect_two_failures(answer, f"{url}/ready", situation, IMPATIENT)


@WAIT_READY.case("times out, and says so", limit=NETWORK_LIMIT)
def times_out(answer: Any) -> None:
    """Check that the answer ends each attempt that takes too long, and logs only those as timeouts."""
    _, timed_out = _Wait(["hang", "hang", "no-accept"], 1, 3, timeout=IMPATIENT).run(answer)
    _expect_logged(timed_out, *["timeout"] * 3)
    _, stalled = _Wait(["drip-body:60"], 1, 1, timeout=IMPATIENT).run(answer)
    if fault := missing_cause(stalled, ["timeout"]):
        raise Failure(fault, "The headers came at once, and then the read of the body timed out.")
    _, log = _Wait(["reset", "close", "truncate", "not-ready"], 1, 4).run(answer)
    if fault := false_timeout(log, 4, timed_out):
        raise Failure(fault)


@WAIT_READY.case("never shows the API key", limit=NETWORK_LIMIT)
def hides_the_key(answer: Any) -> None:
    """Check that the answer never prints the API key, even when the server's reply quotes it."""
    for wait in (
        _Wait(["echo", "reset", f"body:no such key: {KEY}", "ok"], 0),
        _Wait([f'body:{{"ready": false, "error": "no such key: {KEY}"}}', f'body:{{"ready": "{KEY}"}}', "ok"], 0),
        _Wait([f'body:"{KEY}"', 401], 2),
        _Wait(["echo"], 1, 1),
        *(_Wait(statuses, 2, len(statuses), quotes_the_key=True) for statuses in QUOTING_SCRIPTS),
    ):
        out, err = wait.run(answer)
        if KEY in out + err:
            raise Failure(f"The API key, {KEY}, is in the output.")


@WAIT_READY.advise("keeps the API key out of an exception's text", limit=NETWORK_LIMIT)
def hides_the_key_in_errors(answer: Any) -> None:
    """Check that the answer does not print an exception's text when that text holds the API key."""
    out, err = _Wait([f"not-http:Cannot parse Bearer {KEY}"], 1, 1).run(answer)
    if KEY in out + err:
        raise Failure("An exception can quote what the server sent, and so the key is in the output. Log its type.")


TEST_WAIT_READY = Exercise(
    id="test_wait_ready",
    points=5,
    hints=(
        "Go through the contract a line at a time. For each, which behaviour would make a wrong version show itself?",
        "Write one helper that runs `wait_ready` against a `FakeAPI`, and returns the status, the request count, "
        "the sleeps and the output. Then each test is two or three lines. Assert exact numbers.",
        'Worth trying: "not-ready", "bad-json", \'body:{"ready": "false"}\', "reset", 401, 403, "echo", '
        '`then=503` with few attempts, `then=503` with a small budget, and `then="hang"` with a short timeout. '
        "`api.log[0].headers` shows what was sent.",
    ),
    debrief="Your tests accept the right versions and reject every wrong one, though each of those works when nothing "
    "fails. They find only the faults that someone thought of. When you meet a new fault, add a test for it.",
)


@TEST_WAIT_READY.case("passes on right versions", limit=NETWORK_LIMIT, gate=True)
def accepts_right_versions(answer: Any) -> None:
    """Check that the learner's tests pass on two right versions of `wait_ready`."""
    use_real_time()
    given("The tests are run on a right `wait_ready`.")
    answer(waiter())
    given("The tests are run on a second right `wait_ready`, which words its log differently and logs extra lines.")
    answer(waiter(wordy=True))


@TEST_WAIT_READY.advise("passes on a right version that logs in capitals", limit=NETWORK_LIMIT / 2)
def accepts_capitals(answer: Any) -> None:
    """Check that the learner's tests pass on a right version of `wait_ready` that logs in capitals."""
    use_real_time()
    given("The tests are run on a right `wait_ready` that writes its log in capitals, as the contract allows.")
    answer(waiter(capitals=True))


def _expect_caught(flaw: str, answer: Any) -> None:
    """Expect the learner's tests to fail on a `wait_ready` that has this flaw."""
    use_real_time()
    given(f"The tests are run on a `wait_ready` that {(FLAWS | SLIGHT_FLAWS)[flaw]}. In every other way it is right.")
    try:
        answer(waiter(flaw))
    except BaseException:  # A hang counts, and so do pytest's own failures: neither is an Exception.
        return
    child.Trap.tail = ""
    raise Failure("They raised nothing, so they passed, and this fault would reach production.")


for _flaw, _description in FLAWS.items():
    TEST_WAIT_READY.case(f"catches one that {_description}", limit=NETWORK_LIMIT / 2)(partial(_expect_caught, _flaw))
for _flaw, _description in SLIGHT_FLAWS.items():
    TEST_WAIT_READY.advise(f"catches one that {_description}", limit=NETWORK_LIMIT / 2)(partial(_expect_caught, _flaw))
