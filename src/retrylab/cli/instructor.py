"""The commands for a class: handing work out, and grading it."""

import os
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from typer.core import TyperCommand

from retrylab.cli.packs import CourseOption, course_with, prove_packs

if TYPE_CHECKING:
    from retrylab.grading.report.gradebook import Gradebook

app = typer.Typer()
ZipArgument = Annotated[Path, typer.Argument(metavar="ZIP", help="The file to write.")]
OnlyOption = Annotated[
    list[str] | None, typer.Option(metavar="NOTEBOOK...", help="The assignment, as in: --only 04_backoff 05_stampede")
]
RevealOption = Annotated[bool, typer.Option("--reveal", help="Show students what a failed hidden case tried.")]
_MOST_LINES = 40
_FLAGS = ("--fresh", "--regrade", "--reveal", "--no-reveal")


class TakesSeveral(TyperCommand):
    """Lets one `--only` take several notebooks, which an option cannot do by itself."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse the arguments, after writing `--only a b` as `--only a --only b`."""
        from retrylab.curriculum import COURSE

        spread: list[str] = []
        has_input = False
        for word in args:
            previous = "".join(spread[-1:])
            if word.startswith("-") or (previous.startswith("--") and "=" not in previous and previous not in _FLAGS):
                spread.append(word)
                continue
            in_a_list = spread[-2:-1] == ["--only"] or previous.startswith("--only=")
            is_there = os.path.exists(word) and not (has_input and COURSE.named_by(word))
            if in_a_list and not (is_there or word.lower().endswith(".zip")):
                spread.append("--only")
            else:
                has_input = True
            spread.append(word)
        return super().parse_args(ctx, spread)


@app.command(cls=TakesSeveral)
def grade(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The gradebook. Each run adds to what is there.")],
    submissions: Annotated[
        list[Path] | None,
        typer.Argument(help="Downloads from Canvas, Moodle or Gradescope, folders of hand-ins, or single notebooks."),
    ] = None,
    course: CourseOption = None,
    only: OnlyOption = None,
    roster: Annotated[
        Path | None, typer.Option(metavar="CSV", help="A class list, a Canvas export or a Moodle worksheet.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=HEADING", help="A column of the roster, as in id=Matrikelnummer.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="For a CSV that is not Unicode, as in windows-1250.")] = None,
    title: Annotated[str | None, typer.Option(help="The assignment's heading in Canvas, as in 'Lab 4 (1234)'.")] = None,
    out_of: Annotated[float | None, typer.Option(metavar="N", help="The assignment's points in Canvas.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over. The old reports are kept.")] = False,
    regrade: Annotated[bool, typer.Option("--regrade", help="Run every notebook again, changed or not.")] = False,
    reveal: Annotated[bool | None, typer.Option(help="Show students what a failed hidden case tried.")] = None,
    move: Annotated[
        list[str] | None, typer.Option(metavar="HAND-IN=ID", help="Give a hand-in to its owner, as in hand-in.zip=102.")
    ] = None,
    withdraw: Annotated[
        list[str] | None, typer.Option(metavar="HAND-IN", help="Stop counting a hand-in. Give its id or its path.")
    ] = None,
    without_course: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Grade without this pack, although hand-ins name it.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(help="Seconds for each exercise's cells, 30 at first. Its check has its own limits.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Notebooks to run at once. By default, the cores plus one.")] = None,
) -> None:
    """Grade a class's notebooks. Run it again to add late work, to apply overrides.csv, or to resume."""
    from retrylab.grading import batch

    with grading_progress() as progress:
        book = batch.grade(
            submissions or [],
            out,
            packs=course_with(course).packs,
            only=only or [],
            timeout=timeout,
            jobs=(os.cpu_count() or 1) + 1 if jobs is None else jobs,  # The extra job runs while others wait.
            roster=roster,
            columns=column or [],
            encoding=encoding,
            title=title,
            out_of=out_of,
            fresh=fresh,
            regrade=regrade,
            reveal=reveal,
            without_packs=without_course or [],
            moves=move or [],
            withdrawals=withdraw or [],
            progress=progress,
            vet=prove_packs,
        )
    show_grades(book, out)


@app.command(cls=TakesSeveral)
def bundle(file: ZipArgument, course: CourseOption = None, only: OnlyOption = None) -> None:
    """Write a zip for students: lessons and exercises that run by themselves, without the solutions."""
    from retrylab.distribute.bundle import write_bundle

    notebooks = write_bundle(course_with(course), file, only or [])
    print(f"Wrote {file}, with {', '.join(notebooks)}. Students unzip it, and type: sh run")


@app.command(cls=TakesSeveral)
def gradescope(
    file: ZipArgument, course: CourseOption = None, only: OnlyOption = None, reveal: RevealOption = False
) -> None:
    """Write an autograder zip for Gradescope."""
    from retrylab.distribute.autograder import write_autograder

    points = write_autograder(course_with(course), file, only or [], reveal=reveal)
    print(f"Wrote {file}. Upload it as the autograder of a programming assignment of {points} points.")


@contextmanager
def grading_progress() -> Iterator[Callable[[int, int, int], None]]:
    """Yield a callback that shows progress: a bar in a terminal, or a line for each notebook in a log.

    The bar has no thread, because the grader forks.
    """
    console = Console(stderr=True)
    columns = "Grading", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)

        def show(done: int, total: int, unchanged: int) -> None:
            bar.update(task, completed=done, total=total, refresh=True)
            if not done:
                print(f"Notebooks to run: {total}. Unchanged since the last run: {unchanged}.", flush=True)
            elif not console.is_terminal:
                print(f"Graded {done}/{total}", file=sys.stderr, flush=True)

        yield show


def show_grades(book: "Gradebook", out: Path) -> None:
    """Print a summary of a grading run: the scores, the problems, the changes, and the files to use next."""
    scores = [grade.score for grade in book.grades if grade.is_final]
    middle = f" The median is {statistics.median(scores):g} of {book.max_score}." if scores else ""
    print(f"{', '.join(book.notebooks)}: {len(scores)} of {len(book.grades)} students graded in full.{middle}")
    print(f"Protection: {book.containment}")
    problems = [f"{grade.student.id}: {problem}" for grade in book.grades for problem in grade.problems]
    _show("Notes", book.notes)
    _show("Problems", problems[:_MOST_LINES])
    if len(problems) > _MOST_LINES:
        print(f"  and {len(problems) - _MOST_LINES} more, on the class page.")
    changes = [
        f"{each.id}{f' ({each.name})' if each.name else ''}: {_points(each.before)} -> {_points(each.after)}"
        for each in book.changes
    ]
    _show("Changed since the last run", changes)
    if not (changes or book.is_new):
        print("No grade has changed.")
    print(f"The class page is {out / 'index.html'}. Your own marks and comments go in {out / 'overrides.csv'}.")
    if book.roster and book.roster.worksheet and book.roster.worksheet.modified_column is not None:
        print(
            f"In Moodle, upload {out / 'moodle.csv'} and {out / 'moodle-feedback.zip'}. To change a grade that is "
            "there, allow updating records that were modified more recently."
        )
    else:
        print(f"For Canvas, import {out / 'canvas.csv'}. Beside it are grades.csv, grades.json and feedback/.")


def _points(score: float | None) -> str:
    """Return a score as text, or "no grade"."""
    return "no grade" if score is None else f"{score:g}"


def _show(heading: str, lines: list[str]) -> None:
    """Print the lines under a heading, or nothing if there are none."""
    if lines:
        print(f"{heading}:")
    for line in lines:
        # A student's name must not send escape codes to the terminal.
        print(" ", "".join(each if each.isprintable() else "?" for each in line))
