"""The steps of lessons 02, 02b and 02c."""

import itertools
import multiprocessing
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

from retrylab.checks.common import locks
from retrylab.checks.common.bash import attempt, expect_calls, expect_status, failure, script
from retrylab.checks.common.locks import BUSY, LOCK_NAME, require_manager
from retrylab.checks.exercise import Failure, expect, given
from retrylab.faults.clock import VirtualClock
from retrylab.faults.jobs import job_of
from retrylab.faults.kill_sweep import prepare
from retrylab.faults.shell import Reply, Script, Shell
from retrylab.lessons.steps.step import step
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.scratch import here


def _is_refused(lock: Any, path: Path) -> bool:
    """Try to take the lock, and return whether it was refused."""
    try:
        with require_manager(lock(path)):
            return False
    except (BlockingIOError, FileExistsError):
        return True


@step(
    "keeps the file there only while the block runs",
    hints=("The block runs where `yield` is. Which line must come before the block, and which after it?",),
    old="""
        path.unlink()  # This deletes the file.
        yield
    """,
    new="""
        yield
        path.unlink()  # This deletes the file.
    """,
    why="Every lock in this course has this shape: take the lock, `yield`, and release the lock.",
)
def busy_sign(answer: Any) -> None:
    """Check that the learner's context manager keeps its file only while the block runs."""
    given("with busy_sign(path): ...")
    with require_manager(answer(path := here("busy"))):
        expect("inside the block, the file exists", path.exists(), True)
    expect("after the block, the file exists", path.exists(), False)


def _expect_to_lose_a_race_harmlessly(lock: Any) -> None:
    """Let A take the lock while B is paused at each point, and expect B to be refused and leave A's lock alone."""
    for count in itertools.count(1):
        prepare(None)
        with job_of(lambda: _is_refused(lock, Path(LOCK_NAME))).start() as slow:
            if not slow.run_to(count) or here(LOCK_NAME).exists():
                return
            given(f"The lock is free. B is paused {slow.history[-1]}\nThen A takes the lock, and B goes on.")
            here(LOCK_NAME).mkdir()
            expect("B is refused", slow.wait().result(), True)
        if not here(LOCK_NAME).exists():
            raise Failure("B is refused, but it has removed A's folder. Now a third process can get in.")


def _expect_the_file_to_stay() -> None:
    """Fail if the lock file has been deleted."""
    if not here(LOCK_NAME).is_file():
        raise Failure("The lock file is gone. Never delete an flock file, because that can let two processes inside.")


@step(
    "removes only a lock that it holds",
    hints=("When `mkdir` raises an error inside the `try`, the `finally` still runs.", "Move `mkdir` above the `try`."),
    old="""
        try:
            path.mkdir()
    """,
    new="""
        path.mkdir()
        try:
    """,
    why="The `try` now begins only when the lock is yours. So a process that is refused never reaches the `finally`.",
    forks=True,
)
def careful_lock(answer: Any) -> None:
    """Check that the learner's lock removes its folder only when it is the holder."""
    given("A holds the lock, so the folder exists. B asks for the lock.")
    (path := here(LOCK_NAME)).mkdir()
    expect("B is refused", _is_refused(answer, path), True)
    if not path.exists():
        raise Failure("B is refused, but it has removed A's folder. Now a third process can get in.")
    path.rmdir()
    given("The lock is free. The block raises an error.")
    with suppress(ZeroDivisionError), answer(path):
        expect("inside the block, the folder exists", path.exists(), True)
        raise ZeroDivisionError
    expect("after the block, the folder exists", path.exists(), False)
    _expect_to_lose_a_race_harmlessly(answer)


@step(
    "holds the lock while the block runs",
    hints=(
        "The file is closed when its own `with` ends, and that releases the lock.",
        "Indent `yield` by four more spaces.",
    ),
    old="""
        with open(path, "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    """,
    new="""
        with open(path, "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
    """,
    why="The file stays open during the block, so the lock does too. "
    "If the process is killed, the operating system closes the file and releases the lock.",
    forks=True,
)
def held_lock(answer: Any) -> None:
    """Check that the learner's lock is held while the block runs, and is free afterwards."""
    locks.attempt(locks.refuses_while_held, answer)
    locks.attempt(locks.free_after_the_block, answer)
    _expect_the_file_to_stay()


@step(
    "is free after the block, even if a worker lives on",
    hints=("Closing our file is not enough, because the worker has it open too. Unlock it with `LOCK_UN`.",),
    old="pass",
    new="fcntl.flock(file, fcntl.LOCK_UN)",
    why="Parent and worker share one open file, so one unlock releases the lock for both.",
    forks=True,
)
def unlocking_lock(answer: Any) -> None:
    """Check that the learner's lock is free after the block, even if a forked worker lives on."""
    given("The block forks a worker, and ends. The worker lives on. Then the next deploy asks for the lock.")
    worker, path = multiprocessing.get_context("fork").Process(target=signal.pause), here(LOCK_NAME)
    try:
        with require_manager(answer(path)):
            worker.start()
            expect("during the block, a second deploy is refused", _is_refused(answer, path), True)
        if _is_refused(answer, path):
            raise Failure("The next deploy is refused, because the worker still has the locked file open.")
        _expect_the_file_to_stay()
    finally:
        if worker.pid:
            worker.kill()


def _poll(answer: Any, timeout: float, free_at: float) -> tuple[Outcome, VirtualClock]:
    """Run the answer on a lock that is free after `free_at` seconds, and return how it ended and its clock.

    Fail unless it returns if the lock is free in time, and raises TimeoutError if it is not.
    """
    clock = VirtualClock(time=1000)

    def try_lock() -> bool:
        if len(clock.waits) > 100:
            raise Failure(f"After {clock.now() - 1000:g} s, your loop is still trying. Expected a TimeoutError.")
        return clock.now() >= 1000 + free_at

    freed = f"is free after {free_at:g} s" if free_at <= timeout else "is never free"
    given(f"The timeout is {timeout:g} s. The lock {freed}.")
    ended = Outcome.of_call(lambda: answer(try_lock, timeout, clock.now, clock.sleep))
    if not (ended.ok if free_at <= timeout else ended.raised(TimeoutError)):
        wanted = "it to get the lock, and return" if free_at <= timeout else "a TimeoutError"
        raise Failure(f"After {clock.now() - 1000:g} s, your code {ended}", f"Expected {wanted}.")
    return ended, clock


@step(
    "gives up at the deadline",
    hints=("Inside the loop, compare `clock()` with `deadline` before you sleep.",),
    old="sleep(1)",
    new="""
        if clock() >= deadline:
            raise TimeoutError("the lock is still held")
        sleep(1)
    """,
    why="A stuck deploy now causes a clear error in the next one. Without a deadline, it would cause an endless wait.",
)
def wait_for_lock(answer: Any) -> None:
    """Check that the learner's loop takes a lock that becomes free, and otherwise gives up at the deadline."""
    _poll(answer, 5, free_at=2)
    for timeout in 5, 2.37:
        if not timeout <= (waited := sum(_poll(answer, timeout, free_at=10**6)[1].waits)) <= timeout + 1:
            raise Failure(f"It gave up after {waited:g} s. Expected about {timeout:g} s.")


@step(
    "never sleeps past the deadline",
    hints=("Sleep for 1 s, or for the time that is left if that is less.",),
    old="sleep(1)",
    new="sleep(min(1, left))",
    why="The last try now comes exactly at the deadline. "
    "The loop goes by the clock, so a late sleep cannot mislead it.",
)
def wait_on_time(answer: Any) -> None:
    """Check that the learner's loop never sleeps past the deadline."""
    for timeout in 2.5, 1.375:
        waits = _poll(answer, timeout, free_at=10**6)[1].waits
        if abs(sum(waits) - timeout) > 1e-6 or max(waits) > 1:
            wanted = f"Expected sleeps of at most 1 s each, which add up to {timeout:g} s."
            raise Failure(f"your sleeps:  {waits[:10]}", wanted)
    _poll(answer, 2.5, free_at=2.5)


def _locked(answer: Path, reply: Reply) -> Script:
    """Return the answer as a script that runs a stand-in `deploy` command under the lock."""
    return script(answer, LOCK_NAME, "deploy", commands={"deploy": lambda arguments: reply})


def _expect_to_run(answer: Path, situation: str, status: int = 0) -> None:
    """Fail unless the script gets the lock, runs the command once, and exits with the command's status."""
    ran = attempt(_locked(answer, Reply(status)), situation)
    if ran.status == BUSY:
        raise failure(ran, "It is refused, though no deploy is running.")
    expect_calls(ran, "deploy", 1)
    expect_status(ran, status)


@step(
    "releases the lock once, whether the command succeeds or fails",
    hints=(
        "The trap must come after `mkdir`. Otherwise a script that is refused would remove the holder's folder.",
        "The trap must come before the command. Remove the last line, or the folder is removed twice.",
    ),
    old="""
        "$@"
        rmdir "$lock"
    """,
    new="""
        trap 'rmdir "$lock"' EXIT
        "$@"
    """,
    why="The trap runs however the script exits, except after SIGKILL.",
)
def trap_lock_sh(answer: Path) -> None:
    """Check that the learner's script releases its lock, whether the command succeeds or fails."""
    _expect_to_run(answer, "The deploy command succeeds.")
    _expect_to_run(answer, "The run before this one has ended. Now the deploy command fails, with status 3.", 3)
    _expect_to_run(answer, "In the run before this one, the deploy command failed.")
    locks.as_a_script(locks.refuses_two_others, answer)


@step(
    "keeps others out, and is free after SIGKILL",
    hints=("Open the file as descriptor 9 first. Then lock descriptor 9, and exit with 75 if that fails.",),
    old="""
        mkdir "$lock" || exit 75
        trap 'rmdir "$lock"' EXIT
    """,
    new="""
        exec 9>>"$lock"
        flock -n 9 || exit 75
    """,
    why="The operating system releases this lock when the last process with the file open has ended. "
    "So it needs no trap.",
    needs=("flock",),
)
def flock_lock_sh(answer: Path) -> None:
    """Check that the learner's script keeps others out, and that its lock is free after SIGKILL."""
    locks.as_a_script(locks.refuses_two_others, answer)
    locks.as_a_script(locks.free_after_a_kill, answer)
    _expect_to_run(answer, "The deploy command succeeds.")
    _expect_the_file_to_stay()


def _expect_no_lock_in_a_service(answer: Path) -> None:
    """Fail unless the lock keeps others out during a run, and is not kept by a service that the run started."""
    given("The deploy command starts a service in the background, and ends.")
    with Shell(_locked(answer, Reply(code=locks.SERVICE))) as first:
        first.finish()
        _expect_to_run(answer, "The run before this one has ended. It started a service, which is still running.")
    _expect_the_file_to_stay()
    locks.as_a_script(locks.refuses_two_others, answer)


@step(
    "does not leave the lock with a service",
    hints=("Add `9>&-` to the end of the line that runs the command.",),
    old='"$@"',
    new='"$@" 9>&-',
    why="The script still has the file open, so the lock is held while the command runs. The service never gets it.",
    needs=("flock",),
)
def service_lock_sh(answer: Path) -> None:
    """Check that the learner's script does not leave its lock with a service."""
    _expect_no_lock_in_a_service(answer)


@step(
    "keeps the lock after SIGTERM, until the command has ended",
    hints=(
        "A trap has the form `trap 'COMMAND' SIGNAL`. Put it on the line above the command.",
        "The signal is `TERM`. An `EXIT` trap does not make Bash wait.",
    ),
    old='"$@" 9>&-',
    new="""
        trap 'exit 143' TERM
        "$@" 9>&-
    """,
    why="Bash waits for the command before it runs the trap. "
    "So the lock now lasts as long as the command, and no longer.",
    needs=("flock",),
)
def patient_lock_sh(answer: Path) -> None:
    """Check that the learner's script keeps its lock after SIGTERM, until the command has ended."""
    locks.as_a_script(locks.held_after_sigterm, answer)
    _expect_no_lock_in_a_service(answer)
