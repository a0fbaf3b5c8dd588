"""The course's own notebooks, as the cells that a hand-in is compared with."""

import functools
from collections.abc import Iterable

from retrylab.checks.course import Course
from retrylab.errors import UsageError
from retrylab.grading.cells import Cell, cells_of


@functools.cache
def official(course: Course, folder: str, notebook: str) -> tuple[Cell, ...]:
    """Return the cells of one of the course's own notebooks."""
    if (content := course.file(name := f"{folder}/{notebook}.ipynb")) is None:
        raise UsageError(f"This copy of the course has no {name}. Grade with the full course.")
    return cells_of(content)


def lessons(course: Course) -> list[tuple[Cell, ...]]:
    """Return the cells of every lesson."""
    names = [name.removesuffix(".ipynb").split("/") for name in course.originals.files]
    return [official(course, folder, notebook) for folder, notebook in names if folder == "notebooks"]


def require_solutions(course: Course, notebooks: Iterable[str]) -> None:
    """Raise an error if the worked solution of one of these notebooks cannot be read."""
    for notebook in notebooks:
        official(course, "solutions", notebook)


def has_solutions(course: Course, notebook: str) -> bool:
    """Say whether the course has the worked solutions to this notebook. A student's bundle has none."""
    return course.file(f"solutions/{notebook}.ipynb") is not None
