"""The `--course` option."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from retrylab.checks.course import Course
    from retrylab.workspace import Workspace

CourseOption = Annotated[
    list[Path] | None, typer.Option("--course", metavar="DIR", help="A pack of an instructor's own exercises.")
]
WithLessonsOption = Annotated[bool, typer.Option("--with-lessons", help="Every built-in lesson, beside a pack.")]


def course_with(folders: list[Path] | None) -> "Course":
    """Return the course with these packs, and prove any that have changed."""
    from retrylab.checks.pack_rules import open_packs
    from retrylab.curriculum import COURSE

    course = open_packs(COURSE, folders or [])
    prove_packs(course)
    return course


def prove_packs(course: "Course") -> None:
    """Test each pack folder of the course against its sample answers, unless that was done since its last change."""
    if any(pack.source.is_dir() for pack in course.packs):
        from retrylab.authoring.build import require_proved  # It brings the grader, which is slow to import.

        require_proved(course, lambda line: print(line, file=sys.stderr, flush=True))


def packs_to_keep(workspace: "Workspace", sources: list[Path]) -> dict[str, bytes]:
    """Return the learner's version of each pack, as a zip, by its name.

    The packs must not clash with those that the workspace has already.
    """
    from retrylab.checks.pack_rules import open_packs
    from retrylab.checks.pack_secrets import for_learners
    from retrylab.curriculum import COURSE

    course = open_packs(COURSE.with_packs(workspace.packs()), sources) if sources else COURSE
    prove_packs(course)
    return for_learners(course)
