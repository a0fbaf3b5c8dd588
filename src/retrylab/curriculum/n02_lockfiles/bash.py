"""The Bash exercise of lesson 02."""

import getopt
import shlex
import shutil
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from retrylab.checks.common import locks
from retrylab.checks.common.bash import (
    AWKWARD_ARGUMENTS,
    attempt,
    expect_arguments,
    expect_calls,
    expect_status,
    failure,
    script,
)
from retrylab.checks.common.locks import BUSY, LOCK_NAME
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, expect, given
from retrylab.faults.lock_sweep import LockContenders
from retrylab.faults.shell import Reply, Script, Shell
from retrylab.sandbox.families import is_alive

LOCKED = Exercise(
    id="locked_sh",
    points=3,
    needs=("flock",),
    stages={
        "Run the command": ("runs_the_command_and_is_free_again", "passes_on_arguments_output_and_status"),
        "Keep a second copy out": (
            "refuses_others_while_it_is_held",
            "keeps_different_paths_apart",
            "lets_one_in_when_two_arrive_together",
            "lets_at_most_one_in_during_a_handover",
            "is_free_again_after_sigkill",
            "does_not_take_a_missing_folder_for_a_busy_lock",
        ),
        "Hold the lock for exactly as long as the command": (
            "keeps_the_lock_after_sigterm_while_the_command_runs",
            "is_not_held_by_what_the_command_leaves_running",
            "keeps_the_lock_while_the_command_is_slow_to_stop",
            "is_not_held_by_a_service_after_sigterm",
        ),
    },
    hints=(
        "The lock lasts while any process has the file open. Which processes have it open at each moment?",
        "The command must not inherit descriptor 9, or a service that it starts will keep the lock. Then only the "
        "script holds the lock, so the script must not end before the command, even after SIGTERM. "
        "Bash runs a trap only when the current command has ended.",
        'Open the file with `exec 9>>"$lock"`, and exit if that fails. Then `flock -n 9 || exit 75`, then '
        "`trap 'exit 143' TERM`, and last `\"$@\" 9>&-`.",
    ),
    debrief="The lock lasts as long as the command, and no longer. If only your shell has the file open, a SIGKILL to "
    "the shell alone would still free the lock under a running command, and no trap can prevent that. "
    "Lesson 06 shows how to kill a script together with its commands.",
)


def _locked(answer: Path, *arguments: str, reply: Reply | None = None, lock: str = LOCK_NAME) -> Script:
    """Return the answer as a script that runs a stand-in `deploy` command under the lock."""
    return script(answer, lock, "deploy", *arguments, commands={"deploy": lambda _: reply or Reply()})


@LOCKED.case("runs the command, and is free again", limit=FORKING_LIMIT, gate=True)
def runs(answer: Path) -> None:
    """Check that the script runs the command, and that the lock is free for the next run."""
    for situation in "Nobody holds the lock.", "This is the second run. The first has ended.":
        ran = attempt(_locked(answer), situation)
        expect_calls(ran, "deploy", 1)
        expect_status(ran, 0)


@LOCKED.case("passes on arguments, output and status", limit=FORKING_LIMIT)
def transparent(answer: Path) -> None:
    """Check that the script passes the arguments to the command, and returns its output and status unchanged."""
    reply = Reply(stdout="done\n", stderr="a warning\n")
    situation = "deploy prints 'done', and writes a warning to stderr."
    ran = attempt(_locked(answer, *AWKWARD_ARGUMENTS, reply=reply, lock="my app.lock"), situation)
    expect_arguments(ran, "deploy", AWKWARD_ARGUMENTS)
    expect("stdout", ran.stdout, "done\n")
    for status in 1, 3, 0:
        ran = attempt(_locked(answer, reply=Reply(status)), f"deploy exits with {status}.")
        expect_calls(ran, "deploy", 1)
        expect_status(ran, status)
        expect("stdout", ran.stdout, "")
    job = script(answer, LOCK_NAME, "my deploy", commands={"my deploy": lambda _: Reply()})
    expect_calls(attempt(job, "The command has a space in its name."), "my deploy", 1)


def _flock_timeout(arguments: list[str]) -> float:
    """Return how many seconds `flock` waits for a busy lock, or 0 if these arguments give it no time limit."""
    names = "shared exclusive unlock nonblocking nb close no-fork verbose wait= timeout= conflict-exit-code="
    with suppress(getopt.GetoptError, ValueError):
        options = dict(getopt.getopt(arguments, "sexunoFw:E:", names.split())[0])
        if not options.keys() & {"-n", "--nb", "--nonblocking"}:
            return max(float(options.get(name, 0)) for name in ("-w", "--wait", "--timeout"))
    return 0


def _expect_no_flock_timeout(answer: Path, lock: Path) -> None:
    """Fail if the script gives `flock` a time to wait for a busy lock.

    This reads the arguments of `flock`. Its wait is in real time, which cannot be measured well on a busy machine.
    """
    real = shutil.which("flock") or "false"

    def flock(arguments: list[str]) -> Reply:
        return Reply(code=shlex.join(["exec", real, *arguments]))

    ran = script(answer, lock, "true", commands={"flock": flock}).run()
    if seconds := sum(_flock_timeout(arguments) for _, *arguments in ran.calls):
        raise failure(ran, f"Your script lets flock wait for {seconds:g} s before it gives up.")


def _refuses(lock: Script) -> None:
    """Expect two more copies to be refused at once, while the first holds the lock."""
    given("A is running its command. B starts, and then C. Both should be refused at once.")
    with LockContenders(lock, LOCK_NAME) as contenders:
        contenders.enter("A")
        for who in "BC":
            if contenders.enter(who):
                raise locks.race_failure(contenders.race(), f"A and {who} are inside at the same time.")
            ran = contenders.cast[who].wait().result()
            if ran.status != BUSY or ran.waits:
                raise failure(ran, f"{who} slept for {sum(ran.waits):g} s, and exited with {ran.status}.")
            expect("stdout", ran.stdout, "")
        _expect_no_flock_timeout(lock.path, contenders.path)
        contenders.leave("A")


for _name, _trial in {
    "refuses others while it is held": _refuses,
    "keeps different paths apart": locks.paths_are_separate,
    "lets one in when two arrive together": locks.two_arrive_together,
    "lets at most one in during a handover": locks.handover,
    "is free again after SIGKILL": locks.free_after_a_kill,
    "keeps the lock after SIGTERM, while the command runs": locks.held_after_sigterm,
}.items():
    LOCKED.case(_name, limit=FORKING_LIMIT)(partial(locks.as_a_script, _trial))


@LOCKED.case("is not held by what the command leaves running", limit=FORKING_LIMIT)
def daemon(answer: Path) -> None:
    """Check that the lock is free after a run, even if the command left a service running."""
    for status in 0, 3:
        given(story := f"deploy starts a service in the background, and exits with {status}.")
        with Shell(_locked(answer, reply=Reply(status, code=locks.SERVICE))) as first:
            first.finish()
            ran = attempt(_locked(answer), f"In the run before this, {story} The service is still running.")
        expect_status(ran, 0)


@LOCKED.case("keeps the lock while the command is slow to stop", limit=FORKING_LIMIT)
def slow_to_stop(answer: Path) -> None:
    """Check that the lock stays held after SIGTERM, for as long as the command still runs."""
    given(story := "The script alone gets SIGTERM. Its command would take a long time to obey one.")
    commands = {"deploy": lambda _: Reply(code="trap '' TERM; exec tidy"), "tidy": lambda _: Reply(notes=("tidies",))}
    with Shell(script(answer, LOCK_NAME, "deploy", commands=commands)) as first:
        while not first.notes and first.step():
            pass
        first.signal(signal.SIGTERM)
        if first.holding and attempt(_locked(answer), f"{story} This is a second run.").calls:
            raise Failure("The first command is still running, and the second has started beside it.")


@LOCKED.case("is not held by a service after SIGTERM", limit=FORKING_LIMIT)
def daemon_and_sigterm(answer: Path) -> None:
    """Check that a service does not keep the lock after the script got SIGTERM and the command ended."""
    given(story := "deploy starts a service in the background. The script alone gets SIGTERM, and then deploy ends.")
    # A subshell may outlive the script and then unlock. It runs only as long as its session does, so the script is
    # started by a caller that keeps the session alive.
    Path("caller.sh").write_text('trap : TERM\nbash "$@" &\nwait\ntail -f /dev/null\n')
    pid_file = Path("deploy.pid").absolute()
    start = Reply(code=f"echo $$ >{shlex.quote(str(pid_file))}\n{locks.SERVICE}\nexec work")
    commands = {"deploy": lambda _: start, "work": lambda _: Reply(notes=("works",))}
    with Shell(script(Path("caller.sh"), answer, LOCK_NAME, "deploy", commands=commands)) as first:
        while not first.notes and first.step():
            pass
        if not first.notes:
            raise Failure("The script never ran deploy.")
        command, case = psutil.Process(int(pid_file.read_text())), psutil.Process()
        family = [command, *(each for each in command.parents() if case in each.parents()[1:])]
        first.signal(0)  # No signal, but each process runs on until it is blocked.
        family[-1].terminate()
        first.signal(0)
        with suppress(psutil.NoSuchProcess):
            command.kill()
        while any(map(is_alive, family)):
            if first.outcome:
                raise Failure("The script was still running, long after deploy had ended.")
            first.step(patient=False)
        ran = attempt(_locked(answer), f"In the run before this, {story} The service is still running.")
    expect_status(ran, 0)


@LOCKED.case("does not take a missing folder for a busy lock", limit=FORKING_LIMIT)
def missing_folder(answer: Path) -> None:
    """Check that a missing folder gives an error of its own, and not the status for a busy lock."""
    ran = attempt(_locked(answer, lock="tpyo/deploy.lock"), "There is no folder called tpyo.")
    expect_calls(ran, "deploy", 0)
    if ran.status in (0, BUSY):
        raise failure(ran, f"exit status:  {ran.status}", f"expected:     anything but 0 and {BUSY}")
    expect("stdout", ran.stdout, "")
