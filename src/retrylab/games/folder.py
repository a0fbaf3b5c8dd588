"""Takes snapshots of the files that the copies share, and finds who has locked them."""

import fcntl
import os
import stat
import struct
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from retrylab.errors import UsageError

MAX_FILES = 200
MAX_BYTES = 2**24
HOME = "$TMPDIR/"
"""What the names of files in the copies' temporary folder start with."""
# `struct flock`, and the places in it of the lock's type and its holder's PID.
_FLOCK, _TYPE, _PID = ("hhqqi0q", 0, 4) if sys.platform == "linux" else ("qqihh", 3, 2)


@dataclass(frozen=True)
class File:
    """A file, a folder or a link, apart from its name."""

    number: int
    """Its place in the order in which the files were first seen."""
    inode: int
    mode: int
    content: bytes
    locked_by: str = ""


@dataclass(frozen=True)
class Snapshot:
    """The folder's files at one moment."""

    names: Mapping[str, File]
    deleted: Mapping[int, tuple[str, File]]
    """Files that have lost their name, by number, each with the name that it had. A copy may still have one open."""

    @property
    def contents(self) -> tuple[tuple[object, ...], ...]:
        """Everything but the locks, in a form that is equal for two replays that did the same."""
        named = [(name, file.number, file.mode, _content_of(name, file)) for name, file in self.names.items()]
        return (*named, *((number, _content_of(*each)) for number, each in self.deleted.items()))

    @property
    def locks(self) -> tuple[tuple[int, str], ...]:
        """The number of each locked file, with the name of the lock's holder."""
        files = (*self.names.values(), *(file for _, file in self.deleted.values()))
        return tuple(sorted((file.number, file.locked_by) for file in files if file.locked_by))


def _content_of(name: str, file: File) -> object:
    """Return what to compare of a file: its content, or only its length if it is an SQLite journal.

    SQLite puts a random number in each journal. The rest of a journal follows from its database and its writer.
    """
    return len(file.content) if name.endswith("-journal") else file.content


class Folder(ExitStack):
    """Watches the working directory.

    Each file is held open, so it can be seen after it is deleted, and keeps its inode.
    """

    def __init__(self, home: str = "") -> None:
        super().__init__()
        self._roots = {"": os.getcwd()} | ({HOME: home} if home else {})
        self._descriptors: dict[int, int] = {}
        self._files: dict[int, File] = {}
        self._last_names: dict[int, str] = {}
        self._count = 0
        self.labels: dict[int, str] = {}
        """What to call each copy's process, by its PID."""

    def look(self, mover: str = "") -> Snapshot:
        """Return a snapshot of the files as they are now.

        A file that has become locked since the last look is taken to be locked by `mover`.
        """
        found: dict[str, os.stat_result] = {}
        paths: dict[str, str] = {}
        for prefix, root in self._roots.items():
            _walk(root, prefix, found, paths)
        if sum(status.st_size for status in found.values() if stat.S_ISREG(status.st_mode)) > MAX_BYTES:
            raise UsageError(f"A game follows at most {MAX_BYTES // 2**20} MB of files, and this job has more.")
        names = {name: self._file(paths[name], found[name], mover) for name in sorted(found)}
        self._last_names |= {file.inode: name for name, file in names.items()}
        named = {file.inode for file in names.values()}
        self._files = {inode: file for inode, file in self._files.items() if inode in named | self._descriptors.keys()}
        lost = (self._refreshed(inode, mover) for inode in self._descriptors if inode not in named)
        return Snapshot(names, {file.number: (self._last_names[file.inode], file) for file in lost})

    def _file(self, path: str, status: os.stat_result, mover: str) -> File:
        """Return the file at this path as it is now. A file that is new gets a number, and is held open."""
        inode = status.st_ino
        if inode not in self._files:
            self._count += 1
            self._files[inode] = File(self._count, inode, status.st_mode, b"")
        with suppress(OSError):  # It may be unreadable, or a program that is still running may have removed it.
            if stat.S_ISLNK(status.st_mode):
                self._files[inode] = replace(self._files[inode], content=os.fsencode(os.readlink(path)))
            elif inode not in self._descriptors and (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
                self._descriptors[inode] = os.open(path, os.O_RDONLY)
                self.callback(os.close, self._descriptors[inode])
        return self._refreshed(inode, mover) if inode in self._descriptors else self._files[inode]

    def _refreshed(self, inode: int, mover: str) -> File:
        """Read the mode, the content and the lock of an open file again, and return the file."""
        descriptor, old = self._descriptors[inode], self._files[inode]
        status = os.fstat(descriptor)
        content = os.pread(descriptor, min(status.st_size, MAX_BYTES), 0) if stat.S_ISREG(status.st_mode) else b""
        holder = (old.locked_by or mover or "another process") if _is_flocked(descriptor) else ""
        if not holder and (pid := _record_lock_holder(descriptor)):
            holder = self.labels.get(pid, "another process")
        if (status.st_mode, content, holder) != (old.mode, old.content, old.locked_by):
            self._files[inode] = File(old.number, inode, status.st_mode, content, holder)
        return self._files[inode]


def _walk(folder: str, prefix: str, found: dict[str, os.stat_result], paths: dict[str, str]) -> None:
    """Add the status of everything under `folder` to `found`, and its path to `paths`."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                found[prefix + entry.name], paths[prefix + entry.name] = entry.stat(follow_symlinks=False), entry.path
            if len(found) > MAX_FILES:
                raise UsageError(f"A game follows at most {MAX_FILES} files, and this job has more.")
            if entry.is_dir(follow_symlinks=False):
                _walk(entry.path, f"{prefix}{entry.name}/", found, paths)


def _is_flocked(descriptor: int) -> bool:
    """Say whether another process holds a `flock` on this file.

    This takes the lock and gives it back. No copy can notice, because all of them are paused.
    """
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    return False


def _record_lock_holder(descriptor: int) -> int:
    """Return the PID of a process that holds a record lock on this file, or else 0. SQLite and `lockf` use those."""
    question = [0] * 5
    question[_TYPE] = fcntl.F_WRLCK
    answer = struct.unpack(_FLOCK, fcntl.fcntl(descriptor, fcntl.F_GETLK, struct.pack(_FLOCK, *question)))
    return 0 if answer[_TYPE] == fcntl.F_UNLCK else int(answer[_PID])
