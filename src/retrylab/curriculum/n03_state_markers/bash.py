"""The Bash exercise of lesson 03."""

from pathlib import Path

from retrylab.checks.common.bash import (
    AWKWARD_ARGUMENTS,
    attempt,
    command_for,
    expect_arguments,
    expect_calls,
    expect_status,
    script,
)
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, expect, given
from retrylab.faults.kill_sweep import distinct_kills
from retrylab.faults.shell import Reply, Script

RUN_STEP = Exercise(
    id="run_step_sh",
    points=3,
    hints=(
        "Take the first two arguments, and `shift 2`. What is left is the command.",
        'Run it as `"$@"`, and write the marker only if that worked. In `if ! "$@"; then exit $?`, the status is '
        "that of the `!`, which is 0.",
        '`[ -f "$marker" ] && exit 0`, then `mkdir -p "$state" || exit`, then `"$@" || exit`, then `touch "$marker"`. '
        "A bare `exit` passes on the last status.",
    ),
    debrief="The marker follows success and nothing else, so no unfinished step is ever skipped. A kill between the "
    "command and the marker repeats the step, so the command itself must be safe to run again.",
)


def _step(answer: Path, name: str, *arguments: str, state: str = "state", reply: Reply | None = None) -> Script:
    """Return the answer as a script that runs a stand-in `migrate` command as the step `name`."""
    return script(answer, state, name, "migrate", *arguments, commands={"migrate": lambda _: reply or Reply()})


def _expect(job: Script, situation: str, *, calls: int, status: int | None = 0) -> None:
    """Run the script, and expect this number of calls of `migrate` and this exit status."""
    ran = attempt(job, situation)
    expect_calls(ran, "migrate", calls)
    expect_status(ran, status)
    if status != 0:
        expect("stdout", ran.stdout, "")


@RUN_STEP.case("runs a step once", limit=FORKING_LIMIT, gate=True)
def once(answer: Path) -> None:
    """Check that the script runs a step the first time, and skips it afterwards."""
    Path("state").mkdir()
    _expect(_step(answer, "tax"), "This is the first run.", calls=1)
    for _ in range(2):
        _expect(_step(answer, "tax"), "The step has completed before.", calls=0)


@RUN_STEP.case("keeps steps and folders apart", limit=FORKING_LIMIT)
def apart(answer: Path) -> None:
    """Check that the script keeps a separate record for each step name and each state folder."""
    steps = [
        ("state", name) for name in ("install-1-2", "install-1.2", "install-1", "add tax", "add_tax", "tax", "add")
    ]
    steps.append(("var/my app/42", "tax"))
    for index, (state, name) in enumerate(steps):
        before = ", ".join(f"{name!r} in {state}" for state, name in steps[:index]) or "nothing"
        _expect(_step(answer, name, state=state), f"Completed so far: {before}.", calls=1)
    for state, name in steps:
        _expect(_step(answer, name, state=state), "The step has completed before, and others since.", calls=0)


@RUN_STEP.case("passes on arguments and output", limit=FORKING_LIMIT)
def transparent(answer: Path) -> None:
    """Check that the script passes the arguments to the command, and returns its output unchanged."""
    job = _step(answer, "tax", *AWKWARD_ARGUMENTS, reply=Reply(stdout="3 rows\n", stderr="a warning\n"))
    ran = attempt(job, "migrate prints '3 rows', and writes a warning to stderr.")
    expect_arguments(ran, "migrate", AWKWARD_ARGUMENTS)
    expect("stdout", ran.stdout, "3 rows\n")
    expect("stdout", attempt(_step(answer, "tax"), "The step has completed before.").stdout, "")
    Path("migrate.sh").write_text("migrate\n")
    job = script(answer, "state", "prices", "sh", "migrate.sh", commands={"migrate": lambda _: Reply()})
    _expect(job, "migrate.sh is in the working directory, and runs migrate.", calls=1)
    job = script(answer, "state", "coupons", "my migrate", commands={"my migrate": lambda _: Reply()})
    expect_calls(attempt(job, "The command has a space in its name."), "my migrate", 1)


@RUN_STEP.case("leaves a failed step unfinished", limit=FORKING_LIMIT)
def failed(answer: Path) -> None:
    """Check that the script returns a failed step's status, and runs that step again next time."""
    _expect(_step(answer, "tax", reply=Reply(3)), "migrate exits with 3.", calls=1, status=3)
    _expect(_step(answer, "tax", reply=Reply(1)), "migrate failed last time, and now exits with 1.", calls=1, status=1)
    _expect(_step(answer, "tax"), "migrate failed last time, and now works.", calls=1)


@RUN_STEP.case("runs nothing that it could not record", limit=FORKING_LIMIT)
def no_state(answer: Path) -> None:
    """Check that the script fails, and runs nothing, when it cannot make the state folder."""
    Path("state").touch()
    _expect(_step(answer, "tax"), "A file called state is in the way of the folder.", calls=0, status=None)


@RUN_STEP.case("survives a kill at any moment", limit=FORKING_LIMIT)
def kills(answer: Path) -> None:
    """Check that a rerun completes the step after any kill, and that earlier steps stay done."""
    job = _step(answer, "tax", reply=Reply(notes=("while migrate was running", "just as migrate finished")))
    given(f"$ {command_for(job)}")
    for dead in distinct_kills(job, lambda: _step(answer, "earlier").run()):
        killed = f"Killed {dead.history[-1]}\n"
        ran = attempt(_step(answer, "tax"), f"{killed}Then it is run again.")
        if len(dead.notes) < 2:
            expect_calls(ran, "migrate", 1)
        expect_status(ran, 0)
        _expect(_step(answer, "tax"), f"{killed}A rerun completed the step. This is the run after that.", calls=0)
        _expect(_step(answer, "earlier"), f"This step had completed. Then another was k{killed[1:-1]}", calls=0)
