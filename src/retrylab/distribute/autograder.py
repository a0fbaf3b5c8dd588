"""The zip that Gradescope builds an autograder from."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from retrylab.checks.course import Course
from retrylab.distribute.zips import template, with_the_project, write_zip
from retrylab.errors import UsageError
from retrylab.workspace.originals import PACKS, Originals
from retrylab.workspace.packs import zipped


def write_autograder(course: Course, path: Path, only: Sequence[str], *, reveal: bool = False) -> int:
    """Write the autograder's zip, and return the most points that it can award."""
    if not (notebooks := course.choose(only) or (course.whole_assignment() if course.packs else [])):
        raise UsageError("Name the assignment, as in: --only 04_backoff")
    ours = Originals.of(course.root)
    files = {name: ours.read(name) for name in ours.files} | {"README.md": b"retrylab\n"}
    files |= {f"{PACKS}/{pack.name}.zip": zipped(pack.files) for pack in course.packs}
    files = {f"retrylab/{name}": content for name, content in with_the_project(files).items()}
    words = shlex.join(["--reveal", *notebooks] if reveal else notebooks)
    files |= {name: template(name, NOTEBOOKS=words) for name in ("setup.sh", "run_autograder")}
    write_zip(path, files)
    return sum(exercise.points for name in notebooks for exercise in course.exercises_of(name))
