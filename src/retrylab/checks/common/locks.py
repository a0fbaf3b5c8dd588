"""The cases that any lock must pass. Every contender is a process, forked from one that holds no lock."""

import inspect
import os
import signal
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from retrylab.checks.common.bash import failure, script
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, Picture, brief, given
from retrylab.faults import trials
from retrylab.faults.clock import real_sleeps
from retrylab.faults.jobs import job_of
from retrylab.faults.kill_sweep import distinct_kills
from retrylab.faults.lock_sweep import (
    AnyLock,
    ContenderError,
    Lock,
    LockContenders,
    Move,
    arrivals,
    contend,
    contender,
    handovers,
)
from retrylab.faults.race_sweep import Race
from retrylab.faults.shell import Script, Shell
from retrylab.faults.stepping import note
from retrylab.sandbox import child
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import here

LOCK_NAME = "deploy.lock"
BUSY = os.EX_TEMPFAIL
"""The exit status, 75, with which a script says that another holds the lock."""
SERVICE = "tail -f /dev/null >/dev/null 2>&1 &"
"""Bash that leaves a process running in the background."""


def require_manager(manager: Any) -> Any:
    """Return `manager`, or end the case if `with` cannot use it."""
    if not hasattr(manager, "__enter__"):
        child.stop(f"returned a {type(manager).__name__}, which `with` cannot use. Is @contextmanager missing?")
    if hasattr(manager, "gen") and not inspect.isgenerator(manager.gen):
        child.stop("has @contextmanager but no `yield`, so the `with` block would never run")
    return manager


def race_failure(race: Race, finding: str) -> Failure:
    """Return a `Failure` that shows a race and what was wrong with it, and make that race the current trial."""
    trials.revisit(race.trial)
    return Failure(str(race), finding, picture=Picture("interleaving", (race, finding)))


def _expect_one_inside(races: Iterable[Race], *, at_least: int = 0) -> None:
    """Fail if any race ends with more than one process inside the lock, or with fewer than `at_least`."""
    wrong = [race for race in races if not at_least <= len(race.result) <= 1]
    if wrong:
        race = min(wrong, key=lambda race: len(race.turns))
        if race.result:
            raise race_failure(race, f"{' and '.join(race.result)} are inside at the same time.")
        raise race_failure(race, "Both are refused, though nobody holds the lock.")


def _expect_free_after(lock: Lock, error: BaseException | None) -> None:
    """Fail unless the lock is free once its holder has left the block, by raising `error` if one is given.

    The first holder lives on, and so do its lock object and the exception, as they do in a notebook.
    """

    def hold_and_linger() -> None:
        manager = require_manager(lock(here(LOCK_NAME)))
        caught = None
        try:
            with manager:
                note(Move.INSIDE)
                if error:
                    raise error
        except BaseException as raised:
            if not error:
                raise
            caught = raised
        if caught is not error:
            child.stop(f"turned it into {brief(caught)}" if caught else "swallowed it: no exception came out")
        note("has left the block, and carries on")

    given(f"The `with` block raises {error!r}." if error else "A takes a free lock, and leaves the block.")
    with LockContenders(lock, LOCK_NAME) as contenders:
        contenders.start("A", hold_and_linger)
        contenders.enter("A")
        while len(contenders.cast["A"].notes) < 2 and not contenders.leave("A", steps=1):
            pass
        if not contenders.enter("B"):
            raise race_failure(contenders.race(), "B is refused, though A has left.")


def free_after_the_block(lock: Lock) -> None:
    """Fail unless the lock can be taken again after the block, by another process or by the same one."""
    _expect_free_after(lock, None)

    def twice() -> None:
        for _ in range(2):
            with lock(here("twice.lock")):
                pass

    given("One process takes the lock, leaves the block, and takes it again.")
    Process(twice).wait().result()


def refuses_while_held(lock: Lock) -> None:
    """Fail unless others are refused at once while the lock is held."""

    def refused_after() -> float:
        contend(lock, here(LOCK_NAME))
        return sum(seconds for seconds, _ in real_sleeps)

    given("A holds the lock. B asks for it, and then C. Both should be refused at once.")
    with LockContenders(lock, LOCK_NAME) as contenders:
        contenders.enter("A")
        for who in "BC":
            contenders.start(who, refused_after)
            if contenders.enter(who):
                raise race_failure(contenders.race(), f"A and {who} are inside at the same time.")
            if (slept := contenders.cast[who].wait().result()) > 0.05:
                raise Failure(f"{who} slept for {slept:g} s before it gave up.")
        contenders.leave("A")


def free_after_an_exception(lock: Lock) -> None:
    """Fail unless an exception in the block comes out unchanged, and leaves the lock free."""
    errors = (
        ValueError("bad config"),
        FileExistsError("app.tar"),
        BlockingIOError("pipe"),
        KeyboardInterrupt(),
    )
    for error in errors:
        _expect_free_after(lock, error)


def paths_are_separate(lock: AnyLock) -> None:
    """Fail if holding the lock at one path blocks the lock at another."""
    given(f"A holds {LOCK_NAME}. B asks for deploy.other, and C for other/{LOCK_NAME}.")
    with LockContenders(lock, LOCK_NAME) as contenders:
        here("other").mkdir()
        contenders.enter("A")
        for who, path in ("B", here("deploy.other")), ("C", here("other", LOCK_NAME)):
            contenders.start(who, contender(lock, path))
            if not contenders.enter(who):
                raise Failure(f"{who} is refused, though nobody holds its lock.")


def two_arrive_together(lock: AnyLock) -> None:
    """Fail unless exactly one of two processes gets in, however their calls interleave."""
    given("A is paused on its way in, while B arrives.")
    _expect_one_inside(arrivals(lock, LOCK_NAME), at_least=1)


def handover(lock: AnyLock) -> None:
    """Fail if two processes can both get in while the holder is leaving."""
    given("A leaves while B is on its way in, and then C arrives.")
    _expect_one_inside(handovers(lock, LOCK_NAME))


def free_after_a_kill(lock: AnyLock) -> None:
    """Fail unless another process can take the lock, wherever the first one was killed."""
    job = contender(lock, Path(LOCK_NAME)) if isinstance(lock, Script) else lambda: contend(lock, here(LOCK_NAME))
    given("A is killed. Then B asks for the lock.")
    faults = []
    for dead in distinct_kills(job):
        with job_of(job).start() as heir:
            outcome = heir.wait()
        if not outcome.ok or Move.INSIDE not in heir.notes:
            point = dead.history[-1]
            when = "while it holds the lock" if point.when == "note" else point
            fault = "B is refused, though nobody holds the lock." if outcome.ok else f"B {outcome}"
            faults.append((point.when != "note", trials.current(), f"A is killed {when}", fault))
            if outcome.ending == "stuck" or point.when == "note":
                break
    if faults:
        _, trial, *lines = min(faults, key=lambda fault: fault[0])
        trials.revisit(trial)
        raise Failure(*lines)


def two_arrive_after_a_kill(lock: AnyLock) -> None:
    """Fail unless exactly one of two processes gets in after the holder has been killed."""
    given("A is killed while it holds the lock. B is paused on its way in, while C arrives.")
    _expect_one_inside(arrivals(lock, LOCK_NAME, after_kill=True), at_least=1)


def refuses_two_others(lock: Script) -> None:
    """Fail unless a script runs its command, and keeps two others out meanwhile."""
    given("A is running its command. B starts, and then C. Both should be refused, with status 75.")
    with LockContenders(lock, LOCK_NAME) as contenders:
        if not contenders.enter("A"):
            raise race_failure(contenders.race(), "A did not run its command, though nobody holds the lock.")
        for who in "BC":
            if contenders.enter(who):
                raise race_failure(contenders.race(), f"A and {who} are inside at the same time.")
            contenders.leave(who)


def held_after_sigterm(lock: Script) -> None:
    """Fail if SIGTERM to the script frees the lock while its command is still running."""
    given("A is running its command, when the script alone gets SIGTERM. Then B starts.")
    with LockContenders(lock, LOCK_NAME) as contenders:
        contenders.enter("A")
        holder = contenders.cast["A"]
        assert isinstance(holder, Shell)
        holder.signal(signal.SIGTERM)
        contenders.say("A", "gets SIGTERM")
        if holder.holding and contenders.enter("B"):
            raise Failure(str(contenders.race()), "A's command is still running, and B's has started beside it.")


ANY_LOCK = {
    "is free again after the block": free_after_the_block,
    "refuses others while it is held": refuses_while_held,
    "lets an exception out, and is free again": free_after_an_exception,
    "keeps different paths apart": paths_are_separate,
    "lets one in when two arrive together": two_arrive_together,
    "lets at most one in during a handover": handover,
}
KILL_PROOF = {
    "is free again after SIGKILL": free_after_a_kill,
    "lets one in when two arrive after SIGKILL": two_arrive_after_a_kill,
}


def attempt(trial: Callable[[Lock], None], lock: Lock, *, refusal: str = "BlockingIOError") -> None:
    """Run a case on a lock, and turn a contender's unexpected error into a `Failure` that shows the race."""
    try:
        trial(lock)
    except ContenderError as error:
        if error.outcome.ending != "raised" or error.outcome.raised(NotImplementedError):
            raise
        lines = [str(error.race), f"{error.who} {error.outcome}"]
        if not any(turn.who == error.who and turn.what == Move.INSIDE for turn in error.race.turns):
            if error.outcome.raised(RuntimeError) and not error.outcome.line:  # From contextlib, and not the answer.
                lines[1] = f"In {error.who}, your function ended without reaching `yield` and without raising."
            lines.append(f"Expected {error.who} to get in, or to be refused with {refusal}.")
        raise Failure(*filter(None, lines)) from None


def as_a_script(trial: Callable[[Script], None], answer: Path) -> None:
    """Do what `attempt` does, for an answer that is called as `SCRIPT LOCKFILE COMMAND`."""
    try:
        trial(script(answer))
    except ContenderError as error:
        wanted = f"Expected its command's status, or {BUSY} if it is refused."
        raise failure(error.outcome, str(error.race), f"{error.who} {error.outcome}", wanted) from None


def add(exercise: Exercise, cases: Mapping[str, Callable[[Lock], None]]) -> None:
    """Add these lock cases to an exercise, each under its name."""
    for name, trial in cases.items():
        exercise.case(name, limit=FORKING_LIMIT)(partial(attempt, trial))


def add_lock_cases(exercise: Exercise, *, kill_proof: bool = True) -> None:
    """Add the standard lock cases to an exercise, with those about SIGKILL if `kill_proof`.

    The answer is used as `with answer(path):`, and raises `BlockingIOError` while another is inside.
    """
    add(exercise, ANY_LOCK | KILL_PROOF if kill_proof else ANY_LOCK)
