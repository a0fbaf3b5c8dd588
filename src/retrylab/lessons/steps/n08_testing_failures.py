"""The steps of lesson 08."""

import io
import sys
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

from retrylab.checks.common.bash import attempt, expect_status, script
from retrylab.checks.common.http import PATIENT, describe_server, outcome_of
from retrylab.checks.exercise import Failure, given
from retrylab.faults.api import FakeAPI
from retrylab.lessons.steps.step import step
from retrylab.lessons.steps.trying import expect_results
from retrylab.sandbox.outcome import Outcome


def _wait(
    url: str, key: str, sleep: Callable[[float], object], *, attempts: int = 3, logs_the_page: bool = False
) -> int:
    """Wait until a service answers. With the default options, this keeps the lesson's promises 2, 4 and 5."""
    for number in range(1, attempts + 1):
        try:
            urllib.request.urlopen(urllib.request.Request(url, headers={"Authorization": key}), timeout=PATIENT).close()
            return 0
        except urllib.error.HTTPError as error:
            cause = f"status {error.code} {error.read().decode() if logs_the_page else ''}"
        except OSError as error:
            cause = type(error).__name__
        print(f"attempt {number}: {cause}", file=sys.stderr)
        if number < attempts:
            sleep(1)
    return 1


def _quietly(test: Any, wait: Callable[..., int]) -> Outcome:
    """Run the learner's test on `wait` with stderr hidden, and return how it ended."""
    with redirect_stderr(io.StringIO()):
        return outcome_of(lambda: test(wait))


def _expect_to_catch(test: Any, mutant: Callable[..., int], flaw: str) -> None:
    """Expect the learner's test to pass on a correct `wait`, and to fail on the mutant."""
    given("Your test is given a correct `wait`.")
    if not (ended := _quietly(test, _wait)).ok:
        raise Failure(f"Your test {ended}", "Expected it to pass.")
    given(f"Your test is given a `wait` that {flaw}.")
    if _quietly(test, mutant).ok:
        raise Failure("Your test passes. Expected it to fail.")


@step(
    "accepts only a real yes",
    hints=("Test the type first, with `and`, because a list has no `get`.", 'Then test `body.get("ready") is True`.'),
    old='return bool(body.get("ready"))',
    new='return isinstance(body, dict) and body.get("ready") is True',
    why="Only one exact reply counts as ready. So a reply that nobody expected can never look like success.",
)
def is_ready(answer: Any) -> None:
    """Check that the learner's function is true only for a body whose `ready` is exactly true."""
    others: list[object] = [{"ready": False}, {}, {"ready": "false"}, {"ready": 1}, ["ready"], None]
    expect_results(answer, "is_ready", [(({"ready": True},), True), *(((body,), False) for body in others)])


@step(
    "fails a function that makes too many attempts",
    hints=("`len(api.log)` is the number of requests that the server got.",),
    old="assert status == 1",
    new="""
        assert status == 1
        assert len(api.log) == 3
    """,
    why="The exit status was right for both functions. Only the server could see the difference.",
)
def counts_attempts(answer: Any) -> None:
    """Check that the learner's test fails a function that makes too many attempts."""
    _expect_to_catch(answer, partial(_wait, attempts=4), "makes four attempts")


@step(
    "fails a function that logs the key",
    hints=('Use the behaviour `"echo"` in place of `"ok"`.',),
    old='with FakeAPI("ok") as api, redirect_stderr(io.StringIO()) as log:',
    new='with FakeAPI("echo") as api, redirect_stderr(io.StringIO()) as log:',
    why="The `assert` has not changed. But a test finds a fault only if it makes the faulty line run.",
)
def finds_a_leak(answer: Any) -> None:
    """Check that the learner's test fails a function that logs the API key."""
    _expect_to_catch(answer, partial(_wait, logs_the_page=True), "logs the whole error page")


@step(
    "succeeds only if the service says that it is ready",
    hints=("Replace everything after the `|` with the second `jq` command in the text above.",),
    old='curl --silent --max-time 10 "$1" | grep -q ready',
    new="""curl --silent --max-time 10 "$1" | jq -en 'input.ready == true'""",
    why="The script now needs proof of yes. An empty reply, a broken connection and a no all count as not ready.",
    needs=("curl", "jq"),
)
def ready_check_sh(answer: Path) -> None:
    """Check that the learner's script succeeds only if the service says that it is ready."""
    for behaviour in "ok", "not-ready", "empty", 'body:{"ready": "false"}':
        with FakeAPI(behaviour) as api:
            ran = attempt(script(answer, f"{api.url}/ready"), describe_server([behaviour]))
        expect_status(ran, 0 if behaviour == "ok" else None)
