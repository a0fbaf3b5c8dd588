"""The exercises of lesson 06.

A busy machine can only make things later. So the checks are strict about "too soon", and generous about "too late".
"""

import inspect
import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from retrylab.checks.common.delays import close, exact_delay, require_number
from retrylab.checks.common.http import (
    NETWORK_LIMIT,
    PATIENT,
    describe_ending,
    describe_server,
    expect_requests,
    outcome_of,
    within,
)
from retrylab.checks.exercise import Exercise, Failure, expect, figure, given
from retrylab.faults.api import ARTIFACT, FakeAPI
from retrylab.faults.clock import use_real_time
from retrylab.sandbox import child
from retrylab.sandbox.families import command_line, marked, new_mark
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.scratch import here

GRACE = 1.0
"""How many seconds late an answer may be. The statements allow half of this, and the rest is for a busy machine."""

WORST_CASE = Exercise(
    id="worst_case",
    points=1,
    hints=(
        "Draw three attempts on a line. What is in the gaps between them, and how many gaps are there?",
        "Add the time of every attempt to the sum of the waits. There is one wait fewer than there are attempts.",
        "Start from `attempts * timeout`, and a wait of `min(cap, base)`. Then, `attempts - 1` times, add the wait "
        "and set it to `min(cap, wait * 2)`. Unlike the power, that cannot overflow.",
    ),
    debrief="Compare this number with how long your caller will wait. "
    "It is true only if `timeout` limits a whole attempt. With only a read timeout, there is no worst case.",
)


def _expect_worst_cases(trials: list[tuple[int, float, float, float]], answer: Any) -> None:
    """Fail unless the answer returns the longest possible total time for each set of arguments."""
    for attempts, timeout, base, cap in trials:
        given(f"worst_case(attempts={attempts}, timeout={timeout}, base={base}, cap={cap})")
        wanted = attempts * timeout + sum(exact_delay(attempt, base, cap) for attempt in range(attempts - 1))
        if not close(got := require_number(answer(attempts, timeout, base, cap)), wanted):
            raise Failure(f"returned:  {figure(got)}", f"expected:  {figure(wanted)}")


for _name, _trials in {
    "one attempt takes one timeout": [(1, 30.0, 1.0, 60.0), (1, 0.5, 4.0, 2.0)],
    "adds the waits between attempts": [(2, 10.0, 1.0, 60.0), (3, 30.0, 2.0, 60.0), (5, 0.4, 0.3, 60.0)],
    "caps each wait": [(6, 10.0, 1.0, 5.0), (3, 10.0, 8.0, 3.0), (20, 1.0, 0.01, 60.0)],
    "works for very many attempts": [(2000, 10.0, 0.5, 32.0)],
}.items():
    WORST_CASE.case(_name)(partial(_expect_worst_cases, _trials))


@contextmanager
def _no_sleep_through(moment: str, seconds: float) -> Iterator[None]:
    """Stop the answer if one `time.sleep` in the block lasts over half a second longer than `seconds`.

    Such a sleep ends too late on any machine, so there is no allowance for a busy one.
    """
    really_sleep = time.sleep

    def sleep(length: float) -> None:
        really_sleep(length)  # First, because a signal may cut it short.
        if length > seconds + GRACE / 2 and threading.current_thread() is threading.main_thread():
            child.stop(f"slept for {length:g} s in one go, and woke more than half a second after {moment}")

    time.sleep = sleep  # type: ignore[assignment]
    try:
        yield
    finally:
        time.sleep = really_sleep


def _expect_no_alarm(ended: Outcome) -> None:
    """Fail if the answer left an alarm signal set."""
    if signal.setitimer(signal.ITIMER_REAL, 0)[0]:
        how = "raised" if ended.error else "returned"
        raise Failure(f"Your code {how} with an alarm still set, which would later go off in its caller.")


def _expect_timeout(call: Any, seconds: float) -> None:
    """Expect the call to raise TimeoutError after about `seconds`."""
    began = time.monotonic()
    with (
        within(seconds + GRACE, f"was still going {GRACE:g} s after its deadline"),
        _no_sleep_through("its deadline", seconds),
    ):
        ended = outcome_of(call)
    if not isinstance(ended.error, TimeoutError):
        raise Failure(describe_ending(ended), "Expected Python's built-in TimeoutError.")
    if time.monotonic() - began < seconds * 0.9:
        raise Failure("Your code raised TimeoutError well before its time was up.")


FETCH_WITHIN = Exercise(
    id="fetch_within",
    points=3,
    hints=(
        "`timeout=` starts again with every byte. You need something that watches the whole call from outside.",
        "Looking at the clock between chunks of the body is not enough: the headers can drip too, and then your "
        "loop never starts. `asyncio.timeout` interrupts a call wherever it is waiting.",
        "Write an inner `async def` with `async with asyncio.timeout(seconds), httpx.AsyncClient(timeout=None) as "
        "client:`. Await `client.get(url)`, call `raise_for_status()`, and return `.content`. Run it with "
        "`asyncio.run`.",
    ),
    debrief="One limit covers connecting, the headers and the body, so no server can hold you for longer. You have "
    "stopped waiting, but the server may not have stopped working: a timeout does not say whether the work was done.",
)


def _fetch(answer: Any, behaviour: str | int, seconds: float) -> tuple[FakeAPI, Outcome]:
    """Run the answer against a server with this behaviour, and return the server and how the call ended."""
    use_real_time()
    given(f"seconds={seconds!r}. {describe_server([behaviour])}")
    with FakeAPI(then=behaviour) as api:
        return api, outcome_of(lambda: answer(f"{api.url}/artifact", seconds))


@FETCH_WITHIN.case("returns the body, quick or slow", limit=NETWORK_LIMIT / 2, gate=True)
def returns_the_body(answer: Any) -> None:
    """Check that the answer returns the body of a good reply, whether it comes quickly or slowly."""
    for behaviour in "ok", 203, "drip-body:0.005":
        api, ended = _fetch(answer, behaviour, PATIENT)
        if ended.value != ARTIFACT:
            raise Failure(describe_ending(ended), f"Expected the body, as bytes: {len(ARTIFACT):,} of them.")
        expect_requests(api, 1, ended)
        _expect_no_alarm(ended)


@FETCH_WITHIN.case("reports other failures as what they are", limit=NETWORK_LIMIT / 2)
def reports_other_failures(answer: Any) -> None:
    """Check that an error status or a broken reply raises an error other than `TimeoutError`."""
    for behaviour in 503, 404, 304, "truncate", "reset":
        api, ended = _fetch(answer, behaviour, PATIENT)
        if ended.error is None or isinstance(ended.error, TimeoutError):
            raise Failure(
                describe_ending(ended), "Expected an error, and not TimeoutError: there was plenty of time left."
            )
        expect_requests(api, 1, ended)
        _expect_no_alarm(ended)


def _shorten_httpx_default(seconds: float) -> None:
    """Set httpx's default connect and read timeouts to `seconds`.

    Waiting for the real default would cost 5 s. The change ends with the case's process.
    """
    import httpx

    default = inspect.signature(httpx.Client).parameters["timeout"].default
    default.connect = default.read = seconds


def _expect_fetch_to_time_out(behaviour: str, seconds: float, answer: Any) -> None:
    """Fail unless the answer times out after `seconds`, against a server with this behaviour."""
    _fetch(answer, "ok", PATIENT)  # Untimed, so that one-off costs such as imports are behind us.
    situation = f"seconds={seconds!r}. {describe_server([behaviour])}"
    if behaviour == "hang":
        _shorten_httpx_default(0.5)
        situation += "\nTo save time here, the limit that httpx uses when given none is 0.5 s, not 5 s."
    given(situation)
    with FakeAPI(then=behaviour) as api:
        _expect_timeout(lambda: answer(f"{api.url}/artifact", seconds), seconds)


for _name, _behaviour, _seconds in (
    ("gives up on a server that never replies", "hang", 1.25),
    ("gives up on a server that never accepts", "no-accept", 0.2),
    ("gives up on a dripping body", "drip-body:0.2", 0.35),
    ("gives up on dripping headers", "drip-headers:0.05", 0.25),
):
    FETCH_WITHIN.case(_name, limit=NETWORK_LIMIT)(partial(_expect_fetch_to_time_out, _behaviour, _seconds))

RUN_WITH_DEADLINE = Exercise(
    id="run_with_deadline",
    points=3,
    hints=(
        "Killing a process does nothing to its children. How can you address them all at once?",
        "Start the command in a new session, so that it leads a process group of its own. Signal that group, with "
        "a signal that cannot be ignored. Leave its output alone: a pipe that nobody reads fills up, and blocks it.",
        "`process = subprocess.Popen(command, start_new_session=True)`, then `process.wait(seconds)`. On "
        "`subprocess.TimeoutExpired`: `os.killpg(process.pid, signal.SIGKILL)`, `process.wait()`, raise TimeoutError.",
    ),
    debrief="The group reaches children and grandchildren alike. A process that starts a session of its own, as a "
    "daemon does, escapes it. And SIGKILL allows no cleanup, so the command must be safe to run again. "
    "Ctrl-C no longer reaches the command either, so kill the group on that too, as the worked solution does.",
)


@RUN_WITH_DEADLINE.case("returns the exit status as soon as there is one", limit=NETWORK_LIMIT / 2, gate=True)
def returns_the_status(answer: Any) -> None:
    """Check that the answer returns the command's exit status as soon as the command ends."""
    use_real_time()
    for script, status in ("exit 0", 0), ("sleep 0.1; exit 3", 3), ("exit 124", 124), ("sleep 60 & exit 0", 0):
        given(f"seconds={PATIENT!r}, command={['sh', '-c', script]}")
        with _no_sleep_through("the command had ended", 0.1):
            expect("returned", answer(["sh", "-c", script], PATIENT), status)


@RUN_WITH_DEADLINE.case("passes arguments intact, and copes with much output", limit=NETWORK_LIMIT / 2)
def passes_arguments(answer: Any) -> None:
    """Check that the answer passes the arguments unchanged, and does not block on a lot of output."""
    use_real_time()
    for command in ["expr", "a  b; $HOME", ":", "a  b; .HOME"], ["sh", "-c", "seq 50000; seq 50000 >&2"]:
        given(f"seconds={PATIENT!r}, {command=}")
        expect("returned", answer(command, PATIENT), 0)


def _expect_stopped(what: str, script: str, answer: Any) -> None:
    """Expect the answer to time out on a stuck command, and to kill all of its processes and no others.

    Each process of the command inherits one end of a pipe, which therefore closes when the last has died.
    """
    use_real_time()
    os.mkfifo("alive")
    alive, mark = os.open("alive", os.O_RDONLY | os.O_NONBLOCK), new_mark()
    setting_up = f"cd {shlex.quote(str(here()))}; exec 9>alive"
    command = ["env", *map("=".join, mark.items()), "sh", "-c", f"{setting_up}; {script}"]
    started = here("started")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        for seconds in 0.25, 1, 2:  # On a very busy machine, the command may need longer to get going.
            given(f"{seconds=}. The command {what}:\n  {['sh', '-c', script]}")
            _expect_timeout(partial(answer, command, seconds), seconds)
            if started.exists():
                break
        if bystander.poll() is not None:
            raise Failure("Your code also killed an unrelated process that its caller had started.")
    give_up = time.monotonic() + GRACE  # A killed process takes a moment to go.
    while _is_open(alive):
        if time.monotonic() > give_up:
            names = sorted(command_line(each).replace(f"{setting_up}; ", "") for each in marked(mark))
            raise Failure("Your code raised TimeoutError, but these are still running:", *(f"  {n}" for n in names))
        time.sleep(0.02)


def _is_open(pipe: int) -> bool:
    """Return whether any process still has the pipe open for writing."""
    try:
        return bool(os.read(pipe, 1))
    except BlockingIOError:
        return True


_STUCK_COMMANDS = {
    "stops a command that runs too long": ("sleeps", "touch started; exec sleep 60"),
    "stops its children too": ("starts a child, and waits for it", "sleep 60 & touch started; wait"),
    "stops a grandchild that ignores SIGTERM": (
        "starts a child and a grandchild, which both ignore SIGTERM",
        "(trap '' TERM; sleep 60 & touch started; wait) & wait",
    ),
    "stops a grandchild whose parent has gone": (
        "starts a child, which starts a grandchild and exits",
        "(sleep 60 &); touch started; exec sleep 61",
    ),
}
for _name, _command in _STUCK_COMMANDS.items():
    RUN_WITH_DEADLINE.case(_name, limit=NETWORK_LIMIT, gate=True)(partial(_expect_stopped, *_command))
