"""Finds the workspace that this kernel or script belongs to, even if either of them has moved."""

import os
from contextlib import suppress
from pathlib import Path

from retrylab.checks.course import Course
from retrylab.curriculum import COURSE
from retrylab.errors import UsageError
from retrylab.workspace import Workspace
from retrylab.workspace.packs import SETTINGS, read_pack

# A notebook starts in its own folder, and then moves to a scratch one.
# An open descriptor lets us find the first folder again, even if it is renamed.
_first_folder = Path.cwd()
_first_descriptor = os.open(".", os.O_RDONLY)
_began_in_a_workspace = Workspace.around(_first_folder) is not None


def _first_folder_now() -> Path:
    """Return the present path of the folder in which this process started, even if it has been renamed."""
    if _first_folder.is_dir() and os.path.samestat(_first_folder.stat(), os.fstat(_first_descriptor)):
        return _first_folder
    here = os.open(".", os.O_RDONLY)
    try:
        os.fchdir(_first_descriptor)
        return Path.cwd()
    except FileNotFoundError:
        return _first_folder
    finally:
        os.fchdir(here)
        os.close(here)


def find_home() -> tuple[Workspace, Path] | None:
    """Return the workspace and this notebook's folder in it, or None outside a workspace.

    Raise `UsageError` if this process began in a workspace that has since gone.
    """
    for locate in Path.cwd, _first_folder_now:
        with suppress(FileNotFoundError):
            if workspace := Workspace.around(folder := locate()):
                return workspace, folder
    if _began_in_a_workspace:
        raise UsageError(
            f"your copy of the course is no longer around {_first_folder}. "
            "Copy your answer somewhere safe, and start the course again from where it is now."
        )
    return None


def course_here() -> Course:
    """Return the course, with the workspace's packs.

    Outside a workspace, it has the pack whose folder this process started in, if any. An author needs that.
    """
    home = None
    with suppress(UsageError):  # A check still works, and then says that it could not be saved.
        home = find_home()
    if home:
        return COURSE.with_packs(home[0].packs())
    found = [folder for folder in (_first_folder, *_first_folder.parents) if os.path.isfile(folder / SETTINGS)]
    return COURSE.with_packs(map(read_pack, found[:1]))
