"""The Bash exercise of lesson 08."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from retrylab.checks.common.bash import attempt, expect_asked, expect_sleeps, expect_status, failure, script
from retrylab.checks.common.http import IMPATIENT, PATIENT, SLOW, TOO_SLOW, describe_server
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, expect
from retrylab.curriculum.n08_testing_failures.log import (
    KEY,
    QUOTED,
    QUOTING_SCRIPTS,
    QuotingAPI,
    false_timeout,
    missing_cause,
)
from retrylab.faults.api import FakeAPI
from retrylab.faults.api.listener import refusing_url
from retrylab.faults.shell import Ran

WAIT_READY = Exercise(
    id="wait_ready_sh",
    points=4,
    needs=("curl", "jq"),
    stages={
        "Decide whether it is ready": ("exits_with_0_when_the_service_is_ready", "goes_by_the_content_not_the_status"),
        "Try again, and know when to stop": (
            "tries_again_after_a_bad_status_or_connection",
            "tries_again_after_a_refused_connection",
            "does_not_trust_a_reply_that_broke_off",
            "exits_with_1_when_the_attempts_run_out",
            "exits_with_2_at_once_when_the_key_is_refused",
            "gives_a_slow_server_all_of_its_time",
        ),
        "Write a useful log": (
            "logs_each_failure_with_its_cause",
            "limits_the_time_of_each_attempt_and_logs_a_timeout",
            "never_shows_the_key",
        ),
    },
    hints=(
        "Write a function that makes one attempt and names the cause of a failure, and a loop around it.",
        "You need curl's exit status (28 is a timeout), the HTTP status and the body. Send the body to a file from "
        "`mktemp` with `-o`, and capture `-w '%{http_code}'`. Never print the body.",
        '`code=$(curl -s -m "$TIMEOUT" -H ... -o "$body" -w \'%{http_code}\' "$1") || code="curl exit $?"`. For '
        "200, ask `jq -en 'input.ready == true' \"$body\" >/dev/null 2>&1`. Log `curl exit 28` as `timeout`.",
    ),
    debrief="Curl, the status and the body must all agree before the script says ready. The key is in no output, but "
    "an argument of curl can be seen with `ps` by other users. On a shared machine, pass the header as `-H @file`.",
)


def _wait(answer: Path, words: Sequence[str | int], status: int, attempts: int = 5, *, quoting: bool = False) -> Ran:
    """Run the script against a server that replies with `words`, check its status and its sleeps, and return the run.

    The script must make exactly one request for each word. Requests are not counted if the last word causes a timeout.
    """
    endless = words[-1] in ("hang", "drip-headers", "drip-body:0.2", TOO_SLOW)
    with (QuotingAPI if quoting else FakeAPI)(*words, then=words[-1]) as api:
        settings = {"API_KEY": KEY, "ATTEMPTS": attempts, "TIMEOUT": IMPATIENT if endless else int(PATIENT)}
        ran = attempt(
            script(answer, f"{api.url}/ready", **settings), describe_server(words) + (f" {QUOTED}" if quoting else "")
        )
    if not endless:
        expect_asked(ran, api, len(words))
        for request in api.log:
            expect("Authorization header", request.headers.get("authorization"), f"Bearer {KEY}")
    expect_status(ran, status)
    expect_sleeps(ran, [1] * (len(words) - 1))
    return ran


@WAIT_READY.case("exits with 0 when the service is ready", limit=FORKING_LIMIT, gate=True)
def is_ready(answer: Path) -> None:
    """Check that the script exits with 0 when the service says that it is ready."""
    _wait(answer, ["ok"], 0)
    _wait(answer, ['body:{"version":42,"ready":true}'], 0)


def _expect_retried(words: Sequence[str | int], answer: Path) -> None:
    """Expect the script to try again after each of these bad replies, and then to succeed."""
    for word in words:
        _wait(answer, [word, word, "ok"] if word == "not-ready" else [word, "ok"], 0)


_BODIES = '{"ready": "true"}', '{"ready": 1}', '{"db": {"ready": true}}', "[true]", "<h1>ready</h1>"
for _name, _words in {
    "goes by the content, not the status": ["not-ready", "empty", "bad-json", *(f"body:{each}" for each in _BODIES)],
    "tries again after a bad status or connection": ["503:7", "404", "202", "reset", "close", "truncate"],
}.items():
    WAIT_READY.case(_name, limit=FORKING_LIMIT)(partial(_expect_retried, _words))


@WAIT_READY.case("tries again after a refused connection", limit=FORKING_LIMIT)
def not_started(answer: Path) -> None:
    """Check that the script retries a refused connection."""
    with refusing_url() as url:
        job = script(answer, f"{url}/ready", API_KEY=KEY, ATTEMPTS=2, TIMEOUT=IMPATIENT)
        ran = attempt(job, "The service has not started, so every connection is refused.")
    expect_status(ran, 1)
    expect_sleeps(ran, [1])


@WAIT_READY.case("does not trust a reply that broke off", limit=FORKING_LIMIT)
def broke_off(answer: Path) -> None:
    """Check that the script does not accept "ready" from a reply that broke off."""
    with FakeAPI("overpromise") as api:
        job = script(answer, f"{api.url}/ready", API_KEY=KEY, ATTEMPTS=1, TIMEOUT=int(PATIENT))
        ran = attempt(
            job, 'The server gives 200 with {"ready": true}, but the connection breaks before the end of the body.'
        )
    expect_status(ran, 1)


@WAIT_READY.case("exits with 1 when the attempts run out", limit=FORKING_LIMIT)
def runs_out(answer: Path) -> None:
    """Check that the script exits with 1 when its attempts run out, and no sooner."""
    _wait(answer, [503] * 3, 1, attempts=3)
    _wait(answer, ["reset"], 1, attempts=1)
    _wait(answer, [202, "empty"], 1, attempts=2)
    _wait(answer, [503, "ok"], 0, attempts=2)


@WAIT_READY.case("exits with 2 at once when the key is refused", limit=FORKING_LIMIT)
def refused(answer: Path) -> None:
    """Check that the script exits with 2, and does not retry, after status 401 or 403."""
    _wait(answer, [401], 2)
    _wait(answer, [503, 403], 2, attempts=2)


def _expect_logged(answer: Path, words: Sequence[str | int], status: int, causes: Sequence[str]) -> Ran:
    """Run the script, and fail unless it logs each of these causes to stderr and prints nothing to stdout."""
    ran = _wait(answer, words, status, attempts=len(words))
    if fault := missing_cause(ran.stderr, causes):
        raise failure(ran, fault)
    expect("stdout", ran.stdout, "")
    return ran


@WAIT_READY.case("logs each failure, with its cause", limit=FORKING_LIMIT)
def logs(answer: Path) -> None:
    """Check that the script logs each failed attempt, with its status."""
    _expect_logged(answer, [503, "not-ready", 429], 1, ["503", "", "429"])
    _expect_logged(answer, [401], 2, ["401"])
    _expect_logged(answer, ["not-ready", "ok"], 0, [""])


@WAIT_READY.case("limits the time of each attempt, and logs a timeout", limit=FORKING_LIMIT)
def times_out(answer: Path) -> None:
    """Check that the script ends each attempt that takes too long, and logs only those as timeouts."""
    for words in [TOO_SLOW], ["hang", "hang"], ["drip-headers"], ["drip-body:0.2"]:
        timed_out = _expect_logged(answer, words, 1, ["timeout"] * len(words))
    ran = _expect_logged(answer, ["reset", "close", "truncate", "not-ready"], 1, [""] * 4)
    if fault := false_timeout(ran.stderr, 4, timed_out.stderr):
        raise failure(ran, fault)


@WAIT_READY.case("gives a slow server all of its time", limit=FORKING_LIMIT)
def is_patient(answer: Path) -> None:
    """Check that the script waits for a slow server that answers within the time limit."""
    _wait(answer, [SLOW], 0, attempts=1)


@WAIT_READY.case("never shows the key", limit=FORKING_LIMIT)
def hides_the_key(answer: Path) -> None:
    """Check that the script never prints the API key, even when the server's reply quotes it."""
    bodies = f"bad key {KEY}", f'"{KEY}"', f'{{"ready": "{KEY}", "error": "{KEY}"}}'
    _expect_no_key(_wait(answer, ["echo", "reset", *(f"body:{each}" for each in bodies), "ok"], 0, attempts=6))
    for statuses in QUOTING_SCRIPTS:
        _expect_no_key(_wait(answer, statuses, 2, len(statuses), quoting=True))
    _expect_no_key(_wait(answer, ["echo"], 1, attempts=1))


def _expect_no_key(ran: Ran) -> None:
    """Fail if the script printed the API key."""
    if shown := [line for line in ran.output.splitlines() if KEY in line]:
        start = max(0, shown[0].index(KEY) - 60)
        raise failure(ran, f"It printed the key, in: {shown[0][start:][:90]}")
