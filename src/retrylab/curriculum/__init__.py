"""This course's checks, with a file or folder for each lesson."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retrylab.checks.course import Course

COURSE: "Course"


def __getattr__(name: str) -> "Course":
    """Make `COURSE` when it is first used. A sandbox imports this package for one exercise, and never needs it."""
    if name != "COURSE":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from retrylab.checks.course import Course
    from retrylab.workspace.originals import course_root

    global COURSE
    COURSE = Course(course_root(), __name__)
    return COURSE
