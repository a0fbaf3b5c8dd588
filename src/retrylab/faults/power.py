"""What a power cut could leave, worked out from one run of a job and the syncs that it makes.

The model promises only what `fsync` does. Until a file is synced, the disk may hold any content that it has had since
its last sync. Until a folder is synced, each name in it may stand for anything that it has stood for since.

`crashtest` has a narrower model, in `crashtest/trace/power.py`. It must rerun a whole program from each state, so it
tries only one state for each point, in which no name is lost. This one lists every state, but of only one file.
"""

import errno
import fcntl
import itertools
import os
import posix
import stat
import sys
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from retrylab.errors import UsageError
from retrylab.faults.jobs import Action
from retrylab.faults.kill_sweep import prepare
from retrylab.faults.stepping import Point, Stepped, pause, unobserved
from retrylab.sandbox import pickling
from retrylab.sandbox.interpreter import EXPERIMENT_LIMIT, run_sandboxed
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.source import running_line

_F_FULLFSYNC = 51  # As on macOS. Linux has no command with this number.
Content = bytes | None
"""The bytes of a file, or None for no file."""


@dataclass(frozen=True)
class Candidate:
    """A file that the name may lead to after a power cut."""

    versions: tuple[bytes, ...]
    """Every content that the disk may hold for the file. The last is what it holds in memory."""
    has_the_name: bool
    """Whether the name leads to it in memory."""
    was_synced: bool


@dataclass(frozen=True)
class Cut:
    """A moment at which the power could fail, and all that the file might hold afterwards."""

    point: Point | None
    """Where the power fails. None is the moment after the job has ended."""
    possible: frozenset[Content]
    files: tuple[Candidate, ...] = ()
    unsynced_folder: str | None = None
    """The first folder on the file's path in which a name of that path has changed since its last sync."""


@dataclass(frozen=True)
class Cuts:
    """Every cut of one run, in order. `old` and `new` are what the file held before the run and after it."""

    old: Content
    new: Content
    all: tuple[Cut, ...]
    outcome: Outcome
    syncs: int
    """The number of syncs that the job asked for."""

    def unexpected(self, cut: Cut) -> list[Content]:
        """Return the wrong contents that this cut might leave, shortest first.

        Once the job has reported success, the old content is wrong too.
        """
        allowed = {self.new} if cut.point is None and self.outcome.ok else {self.old, self.new}
        return sorted(cut.possible - allowed, key=lambda content: (len(content or b""), content is None, content))

    @property
    def broken(self) -> list[Cut]:
        """The cuts that might leave a wrong content."""
        return [cut for cut in self.all if self.unexpected(cut)]


@dataclass(frozen=True)
class Sync(Point):
    """The point at which a job asks for a sync, or opens a file whose every write is synced."""

    status: os.stat_result | None = None
    """The `stat` result of the file or folder that is synced. None means that everything is synced."""
    every_write: bool = False
    fails: bool = False


def watch_syncs(failing_from: int | None = None) -> None:
    """Make this process report each sync to its parent, in place of doing it.

    Every kind of sync is offered on every system, so that a verdict is the same on all of them.
    """
    real_open, real_fcntl, numbers = os.open, fcntl.fcntl, itertools.count()

    def report(call: str, file: Any, *, every_write: bool = False) -> None:
        with unobserved():
            status = None if file is None else os.fstat(file if isinstance(file, int) else file.fileno())
            fails = bool(status) and not every_write and failing_from is not None and next(numbers) >= failing_from
            line = running_line(sys._getframe())
            pause(Sync("after", call, line, status, every_write, fails))
        if fails:
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    def open_(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        descriptor = real_open(path, flags, mode, dir_fd=dir_fd)
        if flags & (os.O_SYNC | os.O_DSYNC) and flags & (os.O_WRONLY | os.O_RDWR):
            report("open", descriptor, every_write=True)
        return descriptor

    def fcntl_(file: Any, command: int, argument: Any = 0, /) -> Any:
        if command != _F_FULLFSYNC:
            return real_fcntl(file, command, argument)
        report("fcntl", file)
        return 0

    for module in os, posix:
        vars(module).update(
            open=open_,
            fsync=lambda fd: report("fsync", fd),
            fdatasync=lambda fd: report("fdatasync", fd),
            sync=lambda: report("sync", None),
        )
    vars(fcntl).update(fcntl=fcntl_, F_FULLFSYNC=_F_FULLFSYNC)


def _run_watched(packed: bytes, failing_from: int | None) -> object:
    """Unpack a job and run it, with its syncs reported.

    The watch starts before the unpacking, so that a `from os import fsync` finds the watched function too.
    """
    with unobserved():
        watch_syncs(failing_from)
        job = pickling.unpack(packed)
    return job()


class Disk(ExitStack):
    """A model of the working directory: what each file and each name has been since it was last synced.

    Files and folders are known by their inodes.
    """

    def __init__(self) -> None:
        """Start the model from the current folder, and count all that is in it as synced."""
        super().__init__()
        self._top = os.stat(".").st_ino
        # Each inode is held open, so that its number is not reused, and a file can be read after it loses its name.
        self._open: dict[int, int] = {}
        self._contents: dict[int, list[bytes]] = {}
        self._listings: dict[int, list[dict[str, int]]] = defaultdict(lambda: [{}])
        self._synced_unseen: set[tuple[int, int, int]] = set()
        self._write_through: set[int] = set()
        self._synced: set[int] = set()
        self._look_in(".")
        self.look()
        self._settle(*self._open)

    def _look_in(self, path: str) -> int:
        """Track `path` and everything under it, record each folder's listing, and return the inode of `path`."""
        status = os.lstat(path)
        if status.st_ino not in self._open and (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
            self._open[status.st_ino] = os.open(path, os.O_RDONLY)
            self.callback(os.close, self._open[status.st_ino])
            if stat.S_ISREG(status.st_mode):
                self._contents[status.st_ino] = [] if _version(status) in self._synced_unseen else [b""]
        if stat.S_ISDIR(status.st_mode):
            listing = {}
            for name in os.listdir(path):
                with suppress(OSError):
                    listing[name] = self._look_in(os.path.join(path, name))
            _add(self._listings[status.st_ino], listing)
        return status.st_ino

    def look(self) -> None:
        """Record the present content of every file, and the present listing of every folder."""
        self._look_in(".")
        for inode, versions in self._contents.items():
            _add(versions, os.pread(self._open[inode], os.fstat(self._open[inode]).st_size, 0))
        self._settle(*self._write_through)

    def _settle(self, *inodes: int) -> None:
        """Forget all but the latest version of these inodes, which is now safely on the disk."""
        for inode in inodes:
            if inode in self._contents:
                del self._contents[inode][:-1]
            if inode in self._listings:
                del self._listings[inode][:-1]

    def sync(self, sync: Sync) -> None:
        """Update the model for a sync that has succeeded."""
        if sync.status is None:
            self._settle(*self._open)
        elif sync.every_write:
            self._write_through.add(sync.status.st_ino)
        else:
            self._settle(sync.status.st_ino)
            self._synced.add(sync.status.st_ino)
            self._synced_unseen.add(_version(sync.status))  # The file may have no name yet.

    def possible(self, path: Path) -> frozenset[Content]:
        """Return every content that `path` might have after a power cut at this moment."""
        inodes: set[int | None] = {self._top}
        for name in path.parts:
            inodes = {listing.get(name) for inode in inodes for listing in self._listings.get(inode or -1, [{}])}
        return frozenset(content for inode in inodes for content in self._contents.get(inode or -1, [None]))

    def cut(self, point: Point | None, path: Path) -> Cut:
        """Describe a power cut at this moment."""
        inodes, unsynced = [self._top], None  # Of the inodes that a name may have, the last is the one in memory.
        for depth, name in enumerate(path.parts):
            found = [listing.get(name, -1) for inode in inodes for listing in self._listings.get(inode, [{}])]
            inodes = list(dict.fromkeys(reversed(found)))[::-1]
            if len(inodes) > 1 and unsynced is None:
                unsynced = str(Path(*path.parts[:depth]))
        files = [
            Candidate(tuple(self._contents[inode]), inode == inodes[-1], inode in self._synced)
            for inode in inodes
            if inode in self._contents
        ]
        return Cut(point, self.possible(path), tuple(files), unsynced)


def _version(status: os.stat_result) -> tuple[int, int, int]:
    """Return the inode, size and modification time, which together identify one version of a file."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def _add(versions: list[Any], latest: object) -> None:
    """Append `latest`, unless it is the last version already."""
    if versions[-1:] != [latest]:
        versions.append(latest)


def content_of(path: Path) -> Content:
    """Return a file's bytes, or None if there is no such file."""
    return path.read_bytes() if path.is_file() else None


def every_cut(job: Action, path: Path, *, failing_from: int | None = None) -> Cuts:
    """Run `job` in the working directory, and return what a power cut at each point could leave at `path`.

    With `failing_from`, only that many syncs succeed.
    """
    old, cuts, syncs = content_of(path), [], 0
    with Disk() as disk, Stepped(partial(_run_watched, pickling.pack(job), failing_from)) as victim:
        while victim.outcome is None:
            point = victim.step()
            disk.look()
            if isinstance(point, Sync):
                cuts.append(disk.cut(Point("before", point.call, point.line), path))
                if not point.every_write:
                    syncs += 1
                if not point.fails:
                    disk.sync(point)
                point = Point("after", point.call, point.line)
            cuts.append(disk.cut(point, path))
        return Cuts(old, content_of(path), tuple(cuts), victim.outcome, syncs)


def _experiment(job: Action, path: Path, setup: Action | None) -> Cuts:
    """Do the work of `power_cuts`, inside the sandbox."""
    prepare(setup)
    cuts = every_cut(job, path)
    cuts.outcome.result()
    if cuts.old == cuts.new:
        raise UsageError(f"The job did not change {path}, so a power cut has nothing to lose there.")
    return cuts


def power_cuts(job: Action, path: os.PathLike[str] | str, *, setup: Action | None = None) -> Cuts:
    """Return what the file at `path` might hold if the power failed just before or after each I/O call of `job`.

    It runs in a fresh working directory, which `setup` may fill. The model follows no symbolic link, and does not
    see a sync that another program makes.
    """
    if not callable(job):
        raise UsageError(f"A job is a function of no arguments, not {job!r}.")
    if Path(path).is_absolute() or ".." in Path(path).parts:
        raise UsageError(f"Give a path inside the job's working directory, such as 'config.ini', not {str(path)!r}.")
    cuts: Cuts = run_sandboxed(partial(_experiment, job, Path(path), setup), EXPERIMENT_LIMIT).result()
    return cuts
