"""The steps of lesson 04."""

from pathlib import Path
from typing import Any

from retrylab.checks.common.bash import attempt, expect_calls, expect_status, script
from retrylab.checks.exercise import expect, expect_raised, given
from retrylab.faults.shell import flaky
from retrylab.lessons.steps.step import step
from retrylab.lessons.steps.trying import expect_results


@step(
    "raises the last error, with no sleep after it",
    hints=("The last attempt has the number `attempts - 1`. Test for it in the `except` block, before the sleep.",),
    old="sleep(5)",
    new="""
        if attempt == attempts - 1:
            raise
        sleep(5)
    """,
    why="The caller now gets the real error, and gets it at once. A loop that returns None would hide the failure.",
)
def limited_retry(answer: Any) -> None:
    """Check that the learner's retry loop raises the last error, and does not sleep after it."""
    error, calls, waits = ConnectionError("the server is down"), list[int](), list[float]()

    def download(failures: int) -> str:
        calls.append(1)
        if len(calls) <= failures:
            raise error
        return "app.tar"

    given("There are 3 attempts, and every one fails.")
    expect_raised(lambda: answer(lambda: download(99), 3, waits.append), error, "the last error")
    expect("calls of download", len(calls), 3)
    expect("sleeps", waits, [5, 5])
    calls.clear()
    given("There are 4 attempts, and only the last one succeeds.")
    expect("returned", answer(lambda: download(3), 4, waits.append), "app.tar")


@step(
    "gives the capped wait for any attempt",
    hints=("Use `min` a second time, on `attempt`.",),
    old="return min(cap, base * 2**attempt)",
    new="return min(cap, base * 2 ** min(attempt, 1000))",
    why="2**1000 still fits in a float, and it is far above any real cap. So the wait stays at the cap for ever.",
)
def safe_delay(answer: Any) -> None:
    """Check that the learner's function gives the capped wait, even for a very late attempt."""
    examples = {0: 0.5, 3: 4.0, 6: 32.0, 1025: 32.0, 10_000: 32.0}
    expect_results(answer, "safe_delay", [((attempt, 0.5, 32.0), wanted) for attempt, wanted in examples.items()])
    expect_results(answer, "safe_delay", [((2000, 0.001, 3600.0), 3600.0)])


@step(
    "allows only a wait that ends in time",
    hints=("The wait would end at `now + wait`.",),
    old="return now < deadline",
    new="return now + wait <= deadline",
    why="The loop now looks ahead. "
    "When the next wait is too long, it reports the failure at once, and does not sleep first.",
)
def may_wait(answer: Any) -> None:
    """Check that the learner's function allows only a wait that ends by the deadline."""
    examples = [((10, 4, 60), True), ((55, 16, 60), False), ((56, 4, 60), True), ((65, 1, 60), False)]
    expect_results(answer, "may_wait", examples)


@step(
    "exits with the command's last status",
    hints=("After `a && b`, `$?` is the status of `a` if `a` failed.",),
    old='if "$@"; then exit 0; fi',
    new='"$@" && exit 0',
    why="`$?` now comes straight from the command. So the log is true, and the caller learns that the download failed.",
)
def last_status_sh(answer: Path) -> None:
    """Check that the learner's retry script exits with the command's last status."""
    for failures, status, calls in (99, 7, 3), (1, 0, 2):
        story = "`download` always fails, with status 7." if status else "`download` fails once, and then works."
        ran = attempt(script(answer, "download", commands={"download": flaky(failures, status=7)}), story)
        expect_status(ran, status)
        expect_calls(ran, "download", calls)
