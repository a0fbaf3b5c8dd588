"""One worker's copy of the folder. Reading or resetting it costs only as much as has changed."""

import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from retrylab.crashtest.changes import NAMING, Action, Change
from retrylab.crashtest.contain.layout import Layout
from retrylab.crashtest.contain.states import Contents, Entry, State, walk

_LARGE = 2**20
_REWRITING = {Action.OPEN, Action.CREATE, Action.EMPTY, Action.RESIZE, Action.WRITE, Action.MAP}


class Copy:
    """A worker's private files, whose state can be read as a snapshot and restored from one."""

    def __init__(self, layout: Layout) -> None:
        """Read every entry of the copy, as the base that later states are compared with."""
        self._layout = layout
        self.contents = Contents(f"{layout.scratch}/contents", f"{layout.own}/short_lived")
        self.mapped: set[str] = set()
        """Files that can change without a call."""
        self._state: dict[str, Entry | None] = {}
        self._touched: set[str] = set()
        self._moved: set[str] = set()
        self._inodes: dict[str, int] = {}
        """The inode of each file that has several names."""
        self._large: dict[tuple[int, int, int], str] = {}
        """Contents by inode, size and time, so that a rename does not read a large file again."""
        self.base: dict[str, Entry] = {}
        for path, found in self._everything():
            self.base[path] = self._entry(path, found, layout.as_given(path))
        for path, twin in self._twins(self._inodes).items():
            self.base[path] = self.base[path]._replace(twin=twin)

    def touch(self, change: Change) -> None:
        """Note the paths that a change affects, so that they are read again when they are next needed."""
        if change.action is Action.SYNC:
            return
        if change.action is Action.MAP:
            self.mapped.add(change.path)
        if change.action in _REWRITING and self._large:
            with suppress(OSError):
                inode = os.lstat(change.path).st_ino
                self._large = {key: kept for key, kept in self._large.items() if key[0] != inode}
        for path in filter(None, (change.path, change.source)):
            self._touched.add(path)
            if change.action in NAMING and self._layout.is_private(parent := os.path.dirname(path)):
                self._touched.add(parent)
            if change.action is Action.RENAME:
                self._moved.add(path)
                if change.source in self.mapped:
                    self.mapped.add(change.path)

    def state(self) -> State:
        """Return a snapshot of the copy, as its differences from the folder as it was given."""
        self._refresh()
        return dict(self._state)

    def entry(self, path: str) -> Entry | None:
        """Return what is at a path now, or None if nothing is there."""
        self._refresh()
        return self._known(path)

    def unseen(self) -> list[str]:
        """Read the whole copy, and return the paths that changed without the tracer seeing it.

        Sockets are left out, because they are made by `bind`.
        """
        self._refresh()
        real, strays = dict(self._everything()), []
        for path in real.keys() | self.base.keys() | self._state.keys():
            known, found = self._known(path), real.get(path)
            if known and found:
                same = known.mode == found.st_mode and (not known.is_file or known[1:3] == _stamp(found))
            else:
                same = not known and not found
            if not same:
                self._touched.add(path)
                if not (found and stat.S_ISSOCK(found.st_mode)):
                    strays.append(path)
        return sorted(strays)

    def restore(self, state: State) -> None:
        """Put the copy into this state. Only the paths that differ are changed."""
        self._refresh()
        self.mapped.clear()
        self._large.clear()

        def wanted(path: str) -> Entry | None:
            return state[path] if path in state else self.base.get(path)

        paths = {path for path in self._state.keys() | state.keys() if self._known(path) != wanted(path)}
        twins = {entry.twin for path in paths for entry in (self._known(path), wanted(path)) if entry and entry.twin}
        paths |= {path for path in self._inodes if (entry := wanted(path)) and entry.twin in twins}
        folders = sorted(filter(self._layout.is_private, paths | set(map(os.path.dirname, paths))))
        for path in folders:
            if (known := self._known(path)) and known.is_folder and known.mode & 0o700 != 0o700:
                os.chmod(path, 0o700)
        for path in sorted(paths, reverse=True):
            self._remove(path, wanted(path))
        for path in sorted(paths):
            if entry := wanted(path):
                self._create(path, entry)
        for path in reversed(folders):
            if (entry := wanted(path)) and entry.is_folder:
                _set_owner_and_mode(path, entry)
                os.utime(path, ns=(entry.mtime, entry.mtime))
        self._state = dict(state)

    def _remove(self, path: str, wanted: Entry | None) -> None:
        """Remove what is at a path, unless it is a folder and a folder is wanted there."""
        self._inodes.pop(path, None)
        if (known := self._known(path)) and not known.is_folder:
            os.unlink(path)
        elif known and not (wanted and wanted.is_folder):
            shutil.rmtree(path)

    def _create(self, path: str, entry: Entry) -> None:
        """Create the file, folder or link that `entry` describes. Give a file or link its owner, mode and time."""
        if entry.is_folder:
            return os.makedirs(path, 0o700, exist_ok=True)
        if entry.twin and entry.twin != path:
            os.link(entry.twin, path, follow_symlinks=False)
        elif entry.is_link:
            os.symlink(entry.content, path)
        elif entry.is_file:
            shutil.copyfile(entry.content, path)
        else:
            os.mknod(path, entry.mode)
        _set_owner_and_mode(path, entry)
        os.utime(path, ns=(entry.mtime, entry.mtime), follow_symlinks=False)
        if entry.twin:
            self._inodes[path] = os.lstat(path).st_ino

    def _known(self, path: str) -> Entry | None:
        """Return the entry that was last read for a path, without looking at the disk."""
        return self._state[path] if path in self._state else self.base.get(path)

    def _everything(self) -> Iterator[tuple[str, os.stat_result]]:
        """Yield every private path on the disk, with its `lstat`."""
        for root in self._layout.roots:
            with suppress(FileNotFoundError, PermissionError):
                yield root, os.lstat(root)
                yield from walk(root, (*self._layout.shown, *self._layout.roots))

    def _refresh(self) -> None:
        """Read again each path that may have changed since the last refresh."""
        paths, self._touched = self._touched | self.mapped, set()
        for moved in self._moved:
            if (known := self._known(moved)) and known.is_folder:
                paths.update(path for path in (*self.base, *self._state) if path.startswith(f"{moved}/"))
            if os.path.isdir(moved) and not os.path.islink(moved):
                with suppress(OSError):
                    paths.update(path for path, _ in walk(moved))
        self._moved.clear()
        inodes = {self._inodes.pop(path) for path in paths if path in self._inodes}
        self._read_all(paths)
        if inodes := inodes | {self._inodes[path] for path in paths if path in self._inodes}:
            linked = {path for path, inode in self._inodes.items() if inode in inodes}
            self._read_all(linked - paths)
            for path, twin in self._twins(linked & self._inodes.keys()).items():
                if entry := self._known(path):
                    self._state[path] = entry._replace(twin=twin)

    def _twins(self, paths: Iterable[str]) -> dict[str, str]:
        """Map each of these hard-linked paths to the first of them that has the same inode."""
        groups = defaultdict(list)
        for path in sorted(paths):
            groups[self._inodes[path]].append(path)
        return {path: group[0] for group in groups.values() for path in group}

    def _read_all(self, paths: set[str]) -> None:
        """Read these paths from the disk into the state."""
        for path in sorted(paths):
            self._inodes.pop(path, None)
            parent = self._known(os.path.dirname(path))
            is_root = path in self._layout.roots
            entry = None
            if is_root or (parent and parent.is_folder):  # Otherwise the path might lead through a link.
                with suppress(FileNotFoundError, NotADirectoryError):
                    entry = self._entry(path, os.lstat(path))
            if entry or path in self.base:
                self._state[path] = entry
            else:
                self._state.pop(path, None)

    def _entry(self, path: str, found: os.stat_result, kept: str = "") -> Entry:
        """Build a path's entry from its `lstat`. A file's bytes are copied, unless `kept` names a copy of them."""
        if found.st_nlink > 1 and not stat.S_ISDIR(found.st_mode):
            self._inodes[path] = found.st_ino
        if not stat.S_ISREG(found.st_mode):
            target = os.readlink(path) if stat.S_ISLNK(found.st_mode) else ""
            return Entry(found.st_mode, found.st_mtime_ns, content=target, owner=(found.st_uid, found.st_gid))
        key = found.st_ino, *_stamp(found)
        if not (kept := kept or self._large.get(key, "")):
            with _readable(path, found.st_mode):
                kept = self.contents.keep(path)
            if found.st_size > _LARGE and path not in self.mapped:
                self._large[key] = kept
        return Entry(found.st_mode, *_stamp(found), kept, owner=(found.st_uid, found.st_gid))


def _set_owner_and_mode(path: str, entry: Entry) -> None:
    """Set the owner and then the mode. In the other order, the change of owner would clear the setuid bit."""
    if ((found := os.lstat(path)).st_uid, found.st_gid) != entry.owner:
        os.lchown(path, *entry.owner)
    if not entry.is_link:
        os.chmod(path, stat.S_IMODE(entry.mode))


def _stamp(found: os.stat_result) -> tuple[int, int]:
    """Return a file's modification time and size, which show whether it has changed."""
    return found.st_mtime_ns, found.st_size


@contextmanager
def _readable(path: str, mode: int) -> Iterator[None]:
    """Let the owner read a file during the `with` block, and then restore its mode."""
    if mode & stat.S_IRUSR:
        yield
        return
    os.chmod(path, stat.S_IRUSR)
    try:
        yield
    finally:
        os.chmod(path, stat.S_IMODE(mode))
