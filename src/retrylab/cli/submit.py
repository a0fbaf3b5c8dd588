"""The command that packs a student's work for handing in."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrylab.cli.instructor import OnlyOption, TakesSeveral
from retrylab.cli.learner import WorkspaceOption, find_workspace
from retrylab.cli.tables import show_table, table_of
from retrylab.workspace import HAND_IN, Workspace, answers

if TYPE_CHECKING:
    from retrylab.checks.course import Course
    from retrylab.grading.report.gradebook import Gradebook

app = typer.Typer()


@app.command(cls=TakesSeveral)
def submit(
    file: Annotated[
        Path | None, typer.Argument(metavar="ZIP", help="By default: hand-in.zip, in your copy of the course.")
    ] = None,
    only: OnlyOption = None,
    folder: WorkspaceOption = None,
) -> None:
    """Write one zip of your saved work to hand in, and say what it would score."""
    from retrylab.curriculum import COURSE
    from retrylab.distribute.handin import rehearse, write_hand_in

    workspace = find_workspace(folder)
    course, file = COURSE.with_packs(workspace.packs()), file or workspace.root / HAND_IN
    packed = write_hand_in(course, file, workspace, only or [])
    if packed.added:
        print(f"These answers passed, but are not in your saved notebooks: {', '.join(packed.added)}.")
        print("They are in the zip, as they were when they passed.")
    print(f"Checking your saved work on {', '.join(packed.notebooks)}.\n", flush=True)
    show_rehearsal(book := rehearse(course, file, packed.notebooks, os.cpu_count() or 1))
    _name_better_answers(workspace, course, book, only or [])
    print(f"Hand in this file: {file.resolve()}\nIf you change an answer, save the notebook and make the zip again.")


def _name_better_answers(workspace: Workspace, course: "Course", book: "Gradebook", only: list[str]) -> None:
    """Name each exercise that once earned more than it does in the zip."""
    [grade], passed = book.grades, answers.read(workspace.state)
    for notebook in course.choose(only) or course.assignments:
        for exercise in (each for each in course.exercises_of(notebook) if each.id in passed):
            now = grade.points(exercise.id) if exercise.id in grade.marks else 0
            if now is not None and now < min(exercise.points, max(each.score for each in passed[exercise.id])):
                print(f"An earlier answer to {exercise.id} earned more than the one in the zip.")
                print(f"  To print it, so that you can copy it into your notebook: retrylab answers {exercise.id}")


def show_rehearsal(book: "Gradebook") -> None:
    """Print what the hand-in would score."""
    from retrylab.checks.status import Status

    [grade] = book.grades
    table = table_of("Exercise", "Result", numbers=("Points",))
    for exercise in book.exercises:
        points = grade.points(exercise.id)
        table.add_row(
            exercise.id, grade.marks[exercise.id].word, f"{'?' if points is None else points}/{exercise.points}"
        )
    show_table(table)
    print()
    for name, mark in grade.marks.items():
        if mark.status in (Status.FAILED, Status.UNJUDGED):
            print(f"{name}: {mark.message}")
    for notebook in (each for each in book.notebooks if each not in grade.files):
        print(f"{notebook} has no saved work, and is not in the zip.")
    if unseen := [each.id for each in book.exercises if each.has_unseen_cases]:
        print(f"On the cases that you can see, it scores {grade.score} of {book.max_score}.")
        print(f"Grading also tries hidden cases, for {', '.join(unseen)}.")
    else:
        print(f"It would score {'' if grade.is_final else 'at least '}{grade.score} of {book.max_score}.")
