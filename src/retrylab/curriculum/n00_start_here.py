"""The checks of the warm-up exercise."""

from typing import Any

from retrylab.checks.exercise import Exercise, Failure, given
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import here

ENSURE_FOLDER = Exercise(
    id="ensure_folder",
    points=1,
    hints=(
        "The first call works. What is already on the disk when the second call begins?",
        "You can test whether the folder exists first. Or you can tell `mkdir` to accept a folder that exists.",
        "`Path.mkdir` takes an argument called `exist_ok`.",
    ),
    debrief="A second call now changes nothing, and raises no error. A function like that is called idempotent. "
    "Lesson 01 shows why that is not enough when a run is killed in the middle.",
)


@ENSURE_FOLDER.case("creates the folder")
def creates_the_folder(answer: Any) -> None:
    """Check that the answer creates a folder that is missing."""
    for name in "releases", "logs":
        given(f"`path` is {name}, and there is no such folder.")
        answer(here(name))
        if not here(name).is_dir():
            raise Failure("After the call, there is still none.")


@ENSURE_FOLDER.case("can be run again")
def can_be_run_again(answer: Any) -> None:
    """Check that a second call succeeds, and keeps the files in the folder."""
    given("The folder releases is there from an earlier run, with a file in it.")
    Process(lambda: answer(here("releases"))).wait().result()
    here("releases").mkdir(exist_ok=True)
    here("releases", "app.tar").touch()
    answer(here("releases"))
    if not here("releases", "app.tar").exists():
        raise Failure("After the call, the file is gone.")


@ENSURE_FOLDER.case("does not hide a real problem")
def does_not_hide_a_problem(answer: Any) -> None:
    """Check that the answer raises `OSError` when a file has the folder's name, and keeps that file."""
    given("A file called releases is in the way.")
    here("releases").write_text("notes")
    outcome = Process(lambda: answer(here("releases"))).wait()
    if not here("releases").is_file():
        raise Failure("After the call, the file is gone.")
    if not outcome.raised(OSError):
        outcome.result()
        raise Failure("The call returned as if all were well, but there is no folder. Expected an OSError.")
