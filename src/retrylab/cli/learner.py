"""The commands for a learner's own copy of the course."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from retrylab.cli.packs import CourseOption, WithLessonsOption, packs_to_keep
from retrylab.errors import UsageError, unknown
from retrylab.text import counted
from retrylab.workspace import Update, Workspace, answers, place, progress
from retrylab.workspace.copy import FOLDER_VARIABLE
from retrylab.workspace.originals import FIRST_LESSON, PACKS, course_root

if TYPE_CHECKING:
    from retrylab.learner.standing import Task

DEFAULT_FOLDER = Path("my-course")
app = typer.Typer()
WorkspaceOption = Annotated[
    Path | None,
    typer.Option("--dir", help="Your copy of the course. By default: the one you are in, or my-course."),
]


def _usual_workspace() -> Workspace:
    """Return the workspace to use when none is named. It may not exist yet."""
    if nearby := Workspace.around(Path.cwd()) or Workspace.around(DEFAULT_FOLDER):
        return nearby
    return Workspace(Path(os.environ.get(FOLDER_VARIABLE) or DEFAULT_FOLDER))


def find_workspace(folder: Path | None) -> Workspace:
    """Return the learner's copy of the course, in `folder` or in the usual places.

    Raise `UsageError` if there is none.
    """
    for candidate in [folder] if folder else [_usual_workspace().root, course_root() / DEFAULT_FOLDER]:
        if workspace := Workspace.around(candidate.resolve()):
            return workspace
    raise UsageError(
        f"There is no copy of the course {f'in {folder}' if folder else 'here'}. "
        "Make one with `retrylab start`, or name yours with --dir."
    )


def workspace_holding(notebook: str | None, folder: Path | None) -> Workspace:
    """Find the workspace to use. If `notebook` is a file in one, and no folder is given, it is that one."""
    holder = (
        Workspace.around(Path(notebook).resolve()) if notebook and not folder and Path(notebook).is_file() else None
    )
    return holder or find_workspace(folder)


@app.command()
def start(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="By default: the copy you are in, or my-course.")
    ] = None,
    launch: Annotated[bool, typer.Option(help="Open JupyterLab afterwards.")] = True,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default, 8888 or the next free one.")] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser. Otherwise only print the address.")] = True,
    course: CourseOption = None,
    with_lessons: WithLessonsOption = False,
) -> None:
    """Make or update your own copy of the course, and open it where you stopped. What you wrote is always kept."""
    from retrylab.lab import launch as lab
    from retrylab.lab import servers
    from retrylab.learner.standing import standing_in

    workspace = Workspace(folder) if folder else _usual_workspace()
    bundled = sorted(course_root().glob(f"{PACKS}/*.zip"))
    packs = packs_to_keep(workspace, [*bundled, *(course or [])])
    address = servers.find_or_claim_server(workspace) if launch else servers.running_server(workspace)
    other = None if address else servers.server_in_reach(workspace)
    if launch and port and not address:
        lab.require_free(port)
    update = workspace.update(in_use=bool(address or other), packs=packs, with_lessons=with_lessons or bool(bundled))
    with suppress(OSError):  # A learner with a full disk must still get in.
        workspace.remember(workspace.originals().files)
    _show_update(workspace, update)
    standing = standing_in(workspace)
    print(standing.summary, standing.advice)
    if other:
        print(f"A Jupyter server is already running at {other}, and may have your notebooks open.")
        print("So none of them was changed. To get any updates, stop that server and start the course again.")
    if address:
        print(f"JupyterLab is already running, so any updates wait for its next start. It is at:\n  {address}")
        if launch and browser:
            lab.open_in_browser(workspace, address)
    elif launch:
        past_the_start = standing.has_begun or not (workspace.root / FIRST_LESSON).exists()
        if not (stop := place.read(workspace.state)) and (step := standing.next) and past_the_start:
            stop = place.Place(step.lesson.notebook) if step.read_first else step.task.statement
            place.note(workspace.state, stop)
        if stop:
            print(f"Opening {stop.notebook}.")
        lab.become_lab(workspace, resume=bool(stop), port=port, browser=browser)


def _show_update(workspace: Workspace, update: Update) -> None:
    """Print what an update did to the learner's copy of the course."""
    counts = {"added": len(update.added), "updated": len(update.refreshed) + len(update.carried)}
    changes = "".join(f" Files {what}: {count}." for what, count in counts.items() if count)
    print(f"Your copy of the course is in {workspace.root}.{changes}")
    if update.restored:
        print(f"Put back what had passed, but was not in your saved notebooks: {', '.join(update.restored)}.")
    for name, old in update.carried.items():
        print(f"Carried your work into the new {name}. The old one is kept beside it as {old.name}.")
    damaged = workspace.damaged()
    for name in sorted(set(update.kept) - set(damaged)):
        print(f"Kept your {name}. For the course's latest version: retrylab reset {name.removesuffix('.ipynb')}")
    for advice in damaged.values():
        print(f"\n{advice}\n")


@app.command("progress")
def show_progress(folder: WorkspaceOption = None) -> None:
    """Show what you have solved, and what is next."""
    from retrylab.learner.standing import standing_in

    standing = standing_in(find_workspace(folder))
    columns = Column(no_wrap=True), Column(no_wrap=True, justify="right"), Column(no_wrap=True), Column()
    table = Table(*columns, box=None, show_header=False, pad_edge=False)
    step = standing.next
    for lesson in standing.lessons:
        points = f"{sum(task.score for task in lesson.tasks)}/{sum(task.points for task in lesson.tasks)}"
        done = [each.is_done for part in lesson.parts for each in part.activities]
        practice = f"in the lesson: {sum(done)} of {len(done)}" if any(done) else ""
        table.add_row(lesson.title, points, "".join(map(_mark, lesson.tasks)), practice)
        for task in lesson.tasks:
            if (step and lesson == step.lesson) or (task.score and not task.solved):
                hints = f" hints: {task.hints}" if task.hints else ""
                table.add_row(Text(f"   {task.id}", "dim"), f"{task.score}/{task.points}", _mark(task) + hints)
    Console(markup=False, highlight=False, emoji=False).print(table)
    print(f"# solved  + partly solved  . to do\n{standing.summary}\n{standing.advice}")


def _mark(task: "Task") -> str:
    """Return the character that shows whether a task is solved, partly solved, or still to do."""
    if task.solved:
        return "#"
    return "+" if task.score else "."


@app.command("answers")
def show_answers(
    exercise: Annotated[str | None, typer.Argument(help="By default, all of them.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Earlier versions too.")] = False,
    folder: WorkspaceOption = None,
) -> None:
    """Print your answers as they were when they passed, with the helpers that they used."""
    workspace = find_workspace(folder)
    kept, solved = answers.read(workspace.state), progress.read(workspace.state).solved
    known = workspace.originals().answer_places()
    if exercise is not None and exercise not in known | kept:
        raise unknown("exercise", exercise, known)
    for name in [exercise] if exercise else sorted(kept.keys() | solved, key=lambda name: known.get(name, ("", ""))[0]):
        if name not in kept:
            where = known[name][0] if name in known else "its notebook"
            why = (
                f"it passed before copies were kept. Look in {where}" if name in solved else "no answer has passed yet"
            )
            print(f"# {name}: {why}.\n")
            continue
        best = max(reversed(kept[name]), key=lambda answer: answer.score)
        for answer in kept[name] if every else [best]:
            _show_answer(name, answer)
    if not (exercise or kept or solved):
        print("# No answer has passed yet.")


def _show_answer(name: str, answer: answers.Answer) -> None:
    """Print the source of one answer that passed, with its points and date."""
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(answer.at))
    print(f"# {name}: {counted(answer.score, 'point')}, on {when}")
    print("\n\n".join(answer.statements).rstrip() or "# Its source could not be found.", end="\n\n")
    for file, text in answer.modules.items():
        print(f"# It imports your {file}, which held:\n{text.rstrip()}\n")


@app.command()
def reset(
    notebook: Annotated[
        str, typer.Argument(help="A file; 4, 04_backoff or retry_within for exercises; notebooks/4 for a lesson.")
    ],
    folder: WorkspaceOption = None,
) -> None:
    """Get a fresh copy of a notebook. Your version is kept beside it."""
    name, kept = workspace_holding(notebook, folder).reset(notebook)
    print(f"{name} is fresh.", end=" ")
    print(f"Your version is kept beside it as {kept[0].name}." if kept else "The saved file held nothing of yours.")
    for damaged in kept[1:]:
        print(f"That is the last one that could be read. The damaged file is kept too, as {damaged.name}.")
    say_to_reload()


def say_to_reload() -> None:
    """Print how to see a changed notebook in JupyterLab."""
    print("If it is open in JupyterLab, choose File > Reload Notebook from Disk to see the change.")
    print("First copy any edits there that have not been saved.")
