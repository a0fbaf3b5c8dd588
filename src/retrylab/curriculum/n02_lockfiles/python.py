"""The exercises of lesson 02."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

from retrylab.checks.common import locks
from retrylab.checks.common.locks import LOCK_NAME
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, given
from retrylab.faults.clock import VirtualClock
from retrylab.faults.lock_sweep import Lock, LockContenders
from retrylab.sandbox import child
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import fresh_folder, here

MKDIR_LOCK = Exercise(
    id="mkdir_lock",
    points=2,
    hints=(
        "Do not ask whether the folder exists. Try to create it, and let the result tell you.",
        "There are two `try` blocks. The first turns one particular error from `mkdir` into BlockingIOError. The "
        "second starts only once the lock is yours, so that you never remove someone else's.",
        "`try: path.mkdir()`, `except FileExistsError: raise BlockingIOError(...)`. Then `try: yield`, "
        "`finally: path.rmdir()`.",
    ),
    debrief="`mkdir` tests and creates in one step, so only one caller can win. `finally` releases the lock after any "
    "exception. But no code runs after SIGKILL, so a kill leaves the folder, and every later run is refused.",
)

locks.add(MKDIR_LOCK, locks.ANY_LOCK)


def _take_and_release(lock: Lock, path: Path) -> bool:
    """Take the lock and release it. Return whether `path` was a folder while the lock was held."""
    with lock(path):
        return path.is_dir()


@MKDIR_LOCK.case("is the folder itself", limit=FORKING_LIMIT)
def is_the_folder(answer: Any) -> None:
    """Check that the lock is a folder at the given path, so that a shell's `mkdir` takes the same lock."""
    path = here(LOCK_NAME)
    given("The lock is free.")
    if not Process(partial(_take_and_release, answer, path)).wait().result():
        raise Failure(f"Inside the block, there is no folder called {LOCK_NAME}.")
    if path.exists():
        raise Failure(f"After the block, {LOCK_NAME} is still there.")
    path.mkdir()
    given(f"A shell script has taken the lock, with `mkdir {LOCK_NAME}`.")
    outcome = Process(partial(_take_and_release, answer, path)).wait()
    if not outcome.raised(BlockingIOError):
        outcome.result()
        raise Failure("Your code went in anyway. Expected BlockingIOError.")


@MKDIR_LOCK.case("does not take a missing parent for a busy lock", limit=FORKING_LIMIT)
def missing_parent(answer: Any) -> None:
    """Check that the answer raises `FileNotFoundError` when the lock's parent folder is missing."""
    given(f"The path is typo/{LOCK_NAME}, and there is no folder called typo.")
    outcome = Process(partial(_take_and_release, answer, here("typo", LOCK_NAME))).wait()
    if not outcome.raised(FileNotFoundError):
        did = "ran the `with` block anyway." if outcome.ok else outcome
        raise Failure(f"Your code {did}", "Expected FileNotFoundError.")


EXCLUSIVE = Exercise(
    id="exclusive",
    points=3,
    hints=(
        "No code of yours runs after SIGKILL. Who else could release the lock?",
        "The operating system drops an `flock` when the file is closed, as it is when a process dies. Keep the file "
        "open for the whole block, ask not to wait, and never delete it.",
        'Inside `with open(path, "a") as file:`, call `fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)` and then '
        "`yield`. A busy lock already raises BlockingIOError. Put the `yield` in a `try` whose `finally` calls "
        "`fcntl.flock(file, fcntl.LOCK_UN)`, or a worker that the block has forked keeps the lock.",
    ),
    debrief="The operating system releases this lock when the file is closed, so a kill cannot leave it stale. It "
    "stops only programs that ask for the lock, on this machine. A worker that is forked inside the block shares the "
    "open file. So also unlock with LOCK_UN, as the worked solution does. "
    "If you are killed, that worker keeps the lock.",
)

locks.add(EXCLUSIVE, locks.ANY_LOCK | locks.KILL_PROOF)


ACQUIRE_WITHIN = Exercise(
    id="acquire_within",
    points=3,
    hints=(
        "Work out the deadline once, from `clock()`. Then loop: try, look at the time, wait a little.",
        "Try before you look at the time, so that there is always a first try and a last one. Shorten the wait to "
        "the time that is left. Keep `yield` outside the `try` that catches a busy lock.",
        "In `while True:`, try the flock and `break`. On BlockingIOError, set `left = deadline - clock()`, raise "
        "TimeoutError if `left <= 0`, and otherwise `sleep(min(0.1, left))`. Yield after the loop, and unlock as "
        "`exclusive` does.",
    ),
    debrief="One deadline on a monotonic clock limits the wait, however long each sleep really takes. But polling is "
    "not a queue: a new process can take the lock before one that has waited longer. "
    "As with `exclusive`, unlock with LOCK_UN if the block may fork a worker.",
)


_START = 5000.0  # A monotonic clock does not start at zero.
_SLACK = 1e-4
_TICK = 1e-6  # Far below the slack, so that no answer is blamed for time that it could not see pass.


class _Waiting:
    """The clock and the sleep that an answer is given. They stop the answer as soon as it breaks a rule of waiting."""

    def __init__(
        self, timeout: float, *, overshoot: float = 1e-9, on_wake: Callable[[float], None] | None = None
    ) -> None:
        self._clock, self._readings = VirtualClock(_START, oversleep=overshoot), 0
        self._timeout, self._on_wake = timeout, on_wake

    @property
    def elapsed(self) -> float:
        """The virtual seconds since the wait began."""
        return self._clock.now() - _START

    def now(self) -> float:
        """Return the virtual time. Stop an answer that reads it 1,000 times without sleeping."""
        self._readings += 1
        if self._readings > 1000:
            child.stop("read the clock 1,000 times, and let no time pass through the `sleep` that it was given")
        return self._clock.now()

    def sleep(self, seconds: float) -> None:
        """Move the virtual time on. Stop an answer that sleeps for over a second, or past its deadline."""
        if seconds > 1 + _SLACK:
            child.stop(f"asked to sleep for {seconds:g} s, and should try again at least once a second")
        if seconds > 0 and self.elapsed + seconds > self._timeout + _SLACK:
            child.stop(f"asked at {self.elapsed:g} s to sleep for {seconds:g} s, which ends after the deadline")
        self._clock.sleep(seconds)
        if seconds:
            self._readings = 0
        if self._on_wake:
            self._on_wake(self.elapsed)


class _WakingNearDeadline(_Waiting):
    """A clock whose first sleep ends just before the deadline, which then passes after `readings` readings."""

    def __init__(self, timeout: float, readings: int) -> None:
        super().__init__(timeout)
        self._wakes_at = timeout - (readings - 0.5) * _TICK

    def now(self) -> float:
        """Return the virtual time. After the first sleep, each reading also moves it on a little."""
        reading = super().now()
        if self.elapsed:
            self._clock.advance(_TICK)
        return reading

    def sleep(self, seconds: float) -> None:
        """Sleep, and wake no sooner than just before the deadline."""
        super().sleep(seconds)
        self._clock.advance(max(0, self._wakes_at - self.elapsed))


class _NoWaitLock:
    """A lock that calls `acquire_within` with a timeout of 0, and turns its TimeoutError into BlockingIOError.

    With no time to wait, `acquire_within` is `exclusive` with another error, and must pass the same cases.
    """

    def __init__(self, answer: Any, path: Path) -> None:
        """Prepare to call the learner's lock with a timeout of 0."""
        waiting = _Waiting(0)
        self._start = partial(answer, path, 0, clock=waiting.now, sleep=waiting.sleep)

    def __enter__(self) -> None:
        """Take the answer's lock, and turn its `TimeoutError` into `BlockingIOError`."""
        try:
            self._manager = locks.require_manager(self._start())
            self._manager.__enter__()
        except TimeoutError:
            raise BlockingIOError from None

    def __exit__(self, *exception: Any) -> Any:
        return self._manager.__exit__(*exception)


def _as_lock(answer: Any) -> Lock:
    """Wrap the answer as a lock that does not wait, so that the common lock cases can test it."""
    return partial(_NoWaitLock, answer)


def _describe_holder(held_for: float) -> str:
    """Return a sentence that says for how long another process holds the lock."""
    if not held_for:
        return "Nobody holds the lock."
    how_long = "for ever" if held_for == inf else f"for {held_for:g} s"
    return f"Another process, also running your code, holds the lock {how_long}."


def _expect_wait(answer: Any, timeout: float, held_for: float, *, overshoot: float = 1e-9) -> None:
    """Expect the answer to get the lock or to time out, when another process holds it for `held_for` seconds.

    The holder is a real process. The answer waits in this process, in virtual time.
    """
    late = f" The machine is busy, so each sleep lasts {overshoot:g} s too long." if overshoot > _SLACK else ""
    given(f"timeout={timeout!r}. {_describe_holder(held_for)}{late}")
    with LockContenders(_as_lock(answer), LOCK_NAME) as contenders:

        def release_when_due(elapsed: float) -> None:
            if elapsed >= held_for:
                contenders.leave("A")

        if held_for:
            contenders.enter("A")
        waiting = _Waiting(timeout, overshoot=overshoot, on_wake=release_when_due if held_for else None)
        try:
            with locks.require_manager(answer(contenders.path, timeout, clock=waiting.now, sleep=waiting.sleep)):
                got_in = True
        except TimeoutError:
            got_in = False
        except BlockingIOError:
            raise Failure(f"At {waiting.elapsed:g} s, your code raised BlockingIOError and not TimeoutError.") from None
    if got_in and waiting.elapsed < held_for:
        raise Failure(f"Your code went in at {waiting.elapsed:g} s, while the other process was still inside.")
    if got_in and waiting.elapsed and not held_for:
        raise Failure(f"Your code slept for {waiting.elapsed:g} s before it went in.")
    if not got_in and held_for <= timeout:
        raise Failure(f"Your code raised TimeoutError at {waiting.elapsed:g} s. Expected it to get the lock.")
    if not got_in and waiting.elapsed < timeout - _SLACK:
        raise Failure(f"Your code raised TimeoutError at {waiting.elapsed:g} s, before the deadline.")


@ACQUIRE_WITHIN.case("takes a free lock at once")
def takes_a_free_lock(answer: Any) -> None:
    """Check that the answer takes a free lock without waiting."""
    _expect_wait(answer, 5, 0)
    _expect_wait(answer, 0, 0)


@ACQUIRE_WITHIN.case("waits for the holder to leave")
def waits_for_the_holder(answer: Any) -> None:
    """Check that the answer waits for a busy lock, and takes it when it is free."""
    _expect_wait(answer, 10, 2.5)
    _expect_wait(answer, 60, 20)


@ACQUIRE_WITHIN.case("gives up at the deadline")
def gives_up(answer: Any) -> None:
    """Check that the answer gives up at the deadline when the lock stays busy."""
    for timeout in 3, 2.57, 0.037, 0:
        _expect_wait(answer, timeout, inf)


@ACQUIRE_WITHIN.case("tries one last time at the deadline")
def tries_at_the_deadline(answer: Any) -> None:
    """Check that the answer takes a lock that becomes free just before the deadline."""
    _expect_wait(answer, 2, 1.9995)


@ACQUIRE_WITHIN.case("goes by the clock, not by counting sleeps")
def goes_by_the_clock(answer: Any) -> None:
    """Check that the answer keeps its deadline when sleeps last longer than it asked."""
    _expect_wait(answer, 5, inf, overshoot=0.7)


@ACQUIRE_WITHIN.advise("copes with a clock that moves between two readings")
def close_calls(answer: Any) -> None:
    """Check that the answer copes when the deadline passes between two readings of the clock."""
    given("timeout=3. The lock is held for ever. As on a real clock, the deadline passes between two readings.")
    with LockContenders(_as_lock(answer), LOCK_NAME) as contenders:
        contenders.enter("A")
        for readings in 1, 2, 3:
            waiting = _WakingNearDeadline(3, readings)
            with suppress(TimeoutError), answer(contenders.path, 3, clock=waiting.now, sleep=waiting.sleep):
                raise Failure("Your code went in, while the other process was still inside.")


@ACQUIRE_WITHIN.case("is a safe lock when timeout is 0", limit=FORKING_LIMIT)
def is_a_safe_lock(answer: Any) -> None:
    """Check that the answer, with a timeout of 0, passes all the common lock cases."""
    for trial in (locks.ANY_LOCK | locks.KILL_PROOF).values():
        fresh_folder()
        locks.attempt(trial, _as_lock(answer), refusal="TimeoutError")
