"""The steps of lesson 06."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from retrylab.checks.common.bash import attempt, expect_status, failure, script
from retrylab.checks.common.http import PATIENT, outcome_of
from retrylab.checks.exercise import Failure, expect, given
from retrylab.faults.api import ARTIFACT, FakeAPI
from retrylab.faults.clock import use_real_time
from retrylab.lessons.steps.step import step
from retrylab.lessons.steps.trying import expect_results
from retrylab.sandbox.families import is_alive
from retrylab.sandbox.scratch import here

_DRIP, _LIMIT = "drip-body:0.1", 0.5
_A_DRIP = f"The limit is {_LIMIT} s. The body comes in 15 pieces, and takes 1.5 s."


@step(
    "stops a drip at the deadline",
    hints=("Add a line with `async with` above the `return`, and indent the `return` under it.",),
    old="return await client.get(url, timeout=seconds)",
    new="""
        async with asyncio.timeout(seconds):
            return await client.get(url)
    """,
    why="One limit now covers the connection, the headers and the body. No server can hold you for longer.",
    forks=True,
)
def fetch_in_time(answer: Any) -> None:
    """Check that the learner's function times out on a dripping body, and waits for a reply that is only slow."""
    given(_A_DRIP)
    with FakeAPI(_DRIP) as api:
        ended = outcome_of(lambda: answer(f"{api.url}/artifact", _LIMIT))
    if not ended.raised(TimeoutError):
        raise Failure(
            "Your code waited for the whole body." if ended.ok else f"Your code {ended}", "Expected a TimeoutError."
        )
    given(f"The limit is {PATIENT:g} s. The server answers after 0.6 s.")
    with FakeAPI("slow:0.6") as api:
        expect("it returned the whole body", answer(f"{api.url}/artifact", PATIENT) == ARTIFACT, True)


@step(
    "leaves room for the waits",
    hints=("Subtract `sum(waits)` from the budget before you divide.",),
    old="return budget / attempts",
    new="return (budget - sum(waits)) / attempts",
    why="With 54 s, and waits of 2 s and 4 s, each of three attempts gets 16 s. Now the worst case fits the budget.",
)
def seconds_per_attempt(answer: Any) -> None:
    """Check that the learner's function leaves room for the waits when it shares out the budget."""
    expect_results(
        answer, "seconds_per_attempt", [((54, [2, 4]), 16), ((30, []), 30), ((47, [1, 2, 4]), 10), ((2, [0.5]), 0.75)]
    )


@step(
    "stops the program and its helper",
    hints=(
        "Pass `start_new_session=True` to `Popen`.",
        "In place of `process.kill()`, call `os.killpg` with `process.pid` and `signal.SIGKILL`.",
    ),
    old="""
        with subprocess.Popen(command) as process:
            try:
                process.wait(timeout=seconds)
            except subprocess.TimeoutExpired:
                process.kill()
    """,
    new="""
        with subprocess.Popen(command, start_new_session=True) as process:
            try:
                process.wait(timeout=seconds)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
    """,
    why="The group holds the children and their children too. Only a process that starts a group of its own escapes.",
    forks=True,
)
def stop_after(answer: Any) -> None:
    """Check that the learner's function stops a program that hangs, and also the helper that it started."""
    use_real_time()
    given("The command is a script that starts a helper, and then hangs.")
    # The script ends in time to show an error of the answer, which `with Popen` holds back until then.
    for seconds in 0.2, 1, 5:  # On a busy machine, the script may be killed before it has started its helper.
        answer(["sh", "-c", 'sleep 60 & echo $! > "$0"; sleep 12', str(here("helper"))], seconds)
        if here("helper").exists() and (pid := here("helper").read_text().strip()):
            break
    else:
        raise Failure("The command never started its helper. Expected it to run until its timeout.")
    with suppress(psutil.NoSuchProcess):
        helper = psutil.Process(int(pid))
        while is_alive(helper) and helper.status() != psutil.STATUS_SLEEPING:  # A signal wakes it, and then it dies.
            time.sleep(0.01)
        if is_alive(helper):
            raise Failure("Your function has returned, and the helper is still running.")


@step(
    "gives up on a drip",
    hints=("The connection is made at once, so a connect timeout never sees a drip. Use the other option.",),
    old='curl --fail --silent --connect-timeout "$2" --output app.tar "$1"',
    new='curl --fail --silent --max-time "$2" --output app.tar "$1"',
    why="`--max-time` limits the whole request. When it runs out, curl exits with 28.",
    needs=("curl",),
)
def curl_deadline_sh(answer: Path) -> None:
    """Check that the learner's script times out on a dripping body, and waits for a reply that is only slow."""
    for _ in range(5):  # On a busy machine, any limit may run out before the request is sent.
        with FakeAPI(_DRIP) as api:
            ran = attempt(script(answer, f"{api.url}/artifact", _LIMIT), _A_DRIP)
        if api.log:
            break
    if ran.status == 0:
        raise failure(ran, "The script did not give up. Expected curl's status for a timeout, which is 28.")
    expect_status(ran, 28)
    with FakeAPI("slow:0.6") as api:
        expect_status(attempt(script(answer, f"{api.url}/artifact", PATIENT), "The server answers after 0.6 s."), 0)
