"""Private copies of the parts of /etc, /opt and /var that the command changes.

Nothing is copied at first. When the command is refused a change there, the test starts again with a private copy of
each folder on the way to that path. Their other folders and their large files stay as read-only views of the machine's.
An overlay would need no second start, but a user other than root could not write below its top folder.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from retrylab.crashtest.changes import Action, Change
from retrylab.crashtest.contain.layout import within
from retrylab.crashtest.declarations import lineage
from retrylab.errors import UsageError

ROOTS = "/etc", "/opt", "/var"
_LARGE = 2**20
_MOST_FILES, _MOST_BYTES = 20_000, 2**30


class Layers(NamedTuple):
    """The system folders that have a private copy, and the paths inside them that were not copied."""

    roots: tuple[str, ...]
    shown: tuple[str, ...]
    """What is not copied, and must be mounted from the real machine."""


def wanted_for(change: Change) -> Iterator[str]:
    """Yield the system paths that must be private for this change.

    A folder that ends in "/" is needed with all that it holds.
    """
    for path in filter(None, (change.path, change.source)):
        if any(within(path, root) for root in ROOTS):
            nearest = next(each for each in reversed(lineage(path)) if not each or os.path.lexists(each))
            is_needed_whole = nearest == path and change.action in (Action.RENAME, Action.REMOVE)
            yield f"{nearest}/" if is_needed_whole else nearest


def copy_system_paths(wanted: Collection[str], target: str, mounts: Collection[str], *, owners: bool) -> Layers:
    """Copy the `wanted` system paths below `target`, so that a job can change them without changing the machine.

    `mounts` are folders that the sandbox covers with something else. With `owners`, the copies keep their owners.
    """
    ways = {each for path in wanted for each in lineage(path.rstrip("/"))}
    whole = tuple(path for path in wanted if path.endswith("/"))
    shown: list[str] = []
    count = size = 0

    def copy(path: str) -> None:
        nonlocal count, size
        found, new = os.lstat(path), target + path
        is_needed, is_folder = path in ways or path.startswith(whole), stat.S_ISDIR(found.st_mode)
        if stat.S_ISLNK(found.st_mode):
            os.symlink(os.readlink(path), new)
        elif is_folder and is_needed and path not in mounts and os.access(path, os.R_OK | os.X_OK):
            os.mkdir(new)
            for name in os.listdir(path):
                with suppress(FileNotFoundError):
                    copy(f"{path}/{name}")
        elif stat.S_ISREG(found.st_mode) and (is_needed or found.st_size < _LARGE) and os.access(path, os.R_OK):
            count, size = count + 1, size + found.st_size
            if count > _MOST_FILES or size > _MOST_BYTES:
                raise UsageError(
                    f"The command changes {os.path.dirname(path)}, which is too large to copy. "
                    f"The limit for all system folders is {_MOST_FILES:,} files and 1 GB."
                )
            shutil.copyfile(path, new)
        else:
            if is_folder or stat.S_ISREG(found.st_mode):  # A socket would be a way out to a real service.
                _make_mount_point(Path(new), is_folder=is_folder)
                shown.append(path)
            return
        if owners:
            os.lchown(new, found.st_uid, found.st_gid)
        shutil.copystat(path, new, follow_symlinks=False)

    roots = [root for root in ROOTS if root in ways and os.path.isdir(root) and not os.path.islink(root)]
    os.mkdir(target)
    for root in roots:
        copy(root)
    return Layers(tuple(roots), tuple(shown))


def _make_mount_point(path: Path, *, is_folder: bool) -> None:
    """Make an empty folder or file, over which the real one can be mounted."""
    if is_folder:
        path.mkdir()
    else:
        path.touch()
