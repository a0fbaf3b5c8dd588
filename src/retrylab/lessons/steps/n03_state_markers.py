"""The steps of lesson 03."""

import signal
from pathlib import Path
from typing import Any

from retrylab.checks.common.bash import attempt, expect_calls, expect_status, failure, script
from retrylab.checks.exercise import Failure, expect, expect_raised, given
from retrylab.faults.shell import Reply
from retrylab.lessons.steps.step import step
from retrylab.lessons.steps.trying import column, database, expect_after_any_kill, with_database
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import here

_ERROR = ConnectionError("the download failed")


def _fail() -> None:
    """Raise the error that stands for a failed action."""
    raise _ERROR


@step(
    "makes the marker only after a success",
    hints=("A `finally` also runs when the action raises an exception. Do you need the `try` at all?",),
    old="""
        try:
            action()
        finally:
            marker.touch()
    """,
    new="""
        action()
        marker.touch()
    """,
    why="An exception now skips `touch`. So the step is still unfinished, and the next run tries it again.",
)
def mark_a_success(answer: Any) -> None:
    """Check that the learner's function makes the marker only after the action has succeeded."""
    marker, calls = here("download.done"), list[bool]()
    given(f"The action raises {_ERROR!r}.")
    expect_raised(lambda: answer(marker, _fail), _ERROR, "the action's exception")
    if marker.exists():
        raise Failure("The marker was made, so every later run will skip this step.")
    given("The action succeeds, and then the step is run again.")
    for _ in range(2):
        answer(marker, lambda: calls.append(marker.exists()))
    expect("times that the action ran", len(calls), 1)
    if any(calls):
        raise Failure(
            "The marker was there while the action ran. After a kill then, every later run would skip the step."
        )


@step(
    "adds the tax exactly once, after any kill",
    hints=("Put BEGIN before the UPDATE, and COMMIT after the INSERT. Give both the same indentation.",),
    old="""
        db.execute("UPDATE prices SET cents = cents + 20")
        db.execute("INSERT INTO done VALUES ('tax')")
    """,
    new="""
        db.execute("BEGIN")
        db.execute("UPDATE prices SET cents = cents + 20")
        db.execute("INSERT INTO done VALUES ('tax')")
        db.execute("COMMIT")
    """,
    why="The tax and its marker now take effect together, so no kill can separate them. "
    "You can go back to the puzzle above, and repair it in the same way.",
    forks=True,
)
def tax_and_marker(answer: Any) -> None:
    """Check that the learner's function adds the tax exactly once, after any kill and a rerun."""
    expect_after_any_kill(
        lambda: with_database(answer),
        "the price",
        lambda: column("SELECT cents FROM prices")[0],
        finished=120,
        meanwhile=(),
        setup=lambda: database("CREATE TABLE prices AS SELECT 100 AS cents", "CREATE TABLE done (name)").close(),
    )


@step(
    "runs the step again after an update that fails or is killed",
    hints=("The old marker is false from the moment that the action starts. Delete it before that moment.",),
    old="action()",
    new="""
        marker.unlink(missing_ok=True)
        action()
    """,
    why="While the action runs, there is no marker. So after a failure or a kill, the next run does the step again, "
    "whatever its input is.",
    forks=True,
)
def rebuild(answer: Any) -> None:
    """Check that the learner's function runs the step again after an update that failed or was killed."""
    marker, calls = here("render.done"), list[str]()
    given("The step runs twice with the fingerprint 'old'.")
    for _ in range(2):
        answer(marker, "old", lambda: calls.append("ran"))
    expect("times that the action ran", len(calls), 1)
    given("The step succeeded with 'old'. Then it failed with 'new'. Now it runs with 'old' again.")
    expect_raised(lambda: answer(marker, "new", _fail), _ERROR, "the action's exception")
    answer(marker, "old", lambda: calls.append("ran"))
    if len(calls) == 1:
        raise Failure("The step was skipped, though the failed run may have changed its output.")
    given("The step succeeded with 'old'. Then it was killed while it ran with 'new'. Now it runs with 'old' again.")
    Process(lambda: answer(marker, "new", lambda: signal.raise_signal(signal.SIGKILL))).wait()
    answer(marker, "old", lambda: calls.append("ran"))
    if len(calls) == 2:
        raise Failure("The step was skipped, because the old marker is still there. No `except` runs after a kill.")


@step(
    "makes no marker after a failure, and passes on the status",
    hints=("Add `|| exit` to the line that runs the command.",),
    old='"$@"',
    new='"$@" || exit',
    why="The script now tests the status itself, so it works whether `set -e` is on or off.",
)
def run_once_sh(answer: Path) -> None:
    """Check that the learner's script makes no marker after a failure, and exits with the command's status."""

    def run(status: int, situation: str) -> Any:
        job = script(answer, "my copy.done", "copy", "my file", commands={"copy": lambda _: Reply(status)})
        return attempt(job, situation)

    ran = run(3, "The command `copy` fails, with status 3.")
    if here("my copy.done").exists():
        raise failure(ran, "The marker was made, so every later run will skip this step.")
    expect_status(ran, 3)
    expect("the command and its arguments", [list(call) for call in ran.calls], [["copy", "my file"]])
    for calls, situation in (1, "This time, the command succeeds."), (0, "The command succeeded in the last run."):
        expect_status(ran := run(0, situation), 0)
        expect_calls(ran, "copy", calls)
