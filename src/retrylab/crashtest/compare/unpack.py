"""The first stage: turns a state of the folder into items. A format's own working files are left out."""

import errno
import functools
import os
import shutil
import subprocess
from collections.abc import Hashable, Mapping

from retrylab.crashtest.compare import formats
from retrylab.crashtest.compare.items import Item
from retrylab.crashtest.contain.layout import Layout, within
from retrylab.crashtest.contain.states import Entry, State, digest

_CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"
_JOURNALS, _SMALL = ("-wal", "-journal"), 2**19
_GIT_WORKING_FILES = {"objects", "refs", "packed-refs", "logs", "index", "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG"}
Repositories = Mapping[str, tuple[tuple[str, ...], bool]]
"""For each git repository, its commits and staged files, and whether git finds it corrupt."""


class Folder:
    """One state of the folder. Paths are relative to it, but for those in the private system folders."""

    def __init__(
        self, layout: Layout, base: Mapping[str, Entry], state: State, repositories: Repositories | None = None
    ) -> None:
        """Wrap a state for comparison.

        Without `repositories`, the copy must be in this state now, so that git can read them.
        """
        self._layout, self._base = layout, base
        compared = (path for path in state if layout.contained or within(path, layout.folder))
        self._state = {layout.relative(path): state[path] for path in compared}
        self._roots: dict[str, tuple[str, bool] | None] = {"": None, "/": None}
        self.changed = self._state.keys() - {".", *layout.roots}
        self.masked: dict[str, list[Item]] = {}
        """The items of each path that has been unpacked and masked."""
        self.checksums: dict[str, dict[str, str]] = {}
        """For each algorithm that has been needed, the file that each checksum belongs to."""
        self._old_twins: dict[str, str] = {}
        for path in sorted(path for path, entry in state.items() if entry and entry.twin and path in base):
            self._old_twins.setdefault(state[path].twin, path)  # type: ignore[union-attr]
        if repositories is None:
            roots = {root[0] for path in self.changed if (root := self._root(os.path.dirname(path))) and root[1]}
            repositories = {root: _read_repository(self._absolute(root)) for root in roots}
        self.repositories = repositories

    def entry(self, path: str) -> Entry | None:
        """Return what is at a path in this state, or None if nothing is."""
        return self._state[path] if path in self._state else self._base.get(self._absolute(path))

    def stands_for(self, path: str) -> str:
        """Return the path to compare when this one changes. It is empty for a path in a cache."""
        if root := self._root(path if (entry := self.entry(path)) and entry.is_folder else os.path.dirname(path)):
            if not root[1]:
                return ""
            if path[len(root[0]) + 1 :].partition("/")[0] in _GIT_WORKING_FILES:
                return root[0]
        database = path.rpartition("-")[0]
        return database if path.endswith((*_JOURNALS, "-shm")) and self._begins(database, formats.SQLITE) else path

    def fingerprint(self, path: str) -> Hashable:
        """Return a value that two states share only if this path is the same in both, byte for byte."""
        if not (entry := self.entry(path)):
            return None
        content = digest(entry.content) if entry.is_file and path in self._state else entry.content
        journals = self._journals(path) if entry.is_file else ()
        return entry.mode, entry.owner, content, journals, self._twin(path, entry), self.repositories.get(path)

    def unpack(self, path: str) -> list[Item]:
        """Return the item at a path, followed by the items inside it if it is an archive or a database."""
        if not (entry := self.entry(path)):
            return []
        item = Item(path, mode=entry.mode, owner=entry.owner, size=entry.size, twin=self._twin(path, entry))
        if entry.is_file:
            read = _read_small if entry.size < _SMALL else formats.read
            return read(item, entry.content, self._journals(path), f"{self._layout.own}/short_lived")
        if entry.is_link:
            target = os.path.normpath(os.path.join(self._layout.folder, os.path.dirname(path), entry.content))
            dangles = within(target, self._layout.folder) and not self.entry(self._layout.relative(target))
            return [item._replace(lines=(entry.content,), target=entry.content, is_broken=dangles)]
        if self._root(path) == (path, True):
            lines, is_broken = self.repositories.get(path) or _old_repository(
                self._layout.as_given(self._absolute(path))
            )
            return [item._replace(lines=lines, packing="git", is_broken=is_broken)]
        return [item]

    def _absolute(self, path: str) -> str:
        """Return a path as an absolute one. A relative path is taken from the tested folder."""
        return path if path.startswith("/") else f"{self._layout.folder}/{path}"

    def _root(self, folder: str) -> tuple[str, bool] | None:
        """Return the cache or the git repository that a folder belongs to, and True if it is a repository."""
        if folder not in self._roots:
            root = self._root(os.path.dirname(folder))
            if all(self.entry(f"{folder}/{name}") for name in ("HEAD", "objects", "refs")) and shutil.which("git"):
                root = folder, True
            elif not root and self._begins(f"{folder}/CACHEDIR.TAG", _CACHE_TAG):
                root = folder, False
            self._roots[folder] = root
        return self._roots[folder]

    def _begins(self, path: str, start: bytes) -> bool:
        """Return whether a path is a file that begins with these bytes."""
        if not ((entry := self.entry(path)) and entry.is_file):
            return False
        with open(entry.content, "rb") as file:
            return file.read(len(start)) == start

    def _journals(self, path: str) -> tuple[tuple[str, str], ...]:
        """Return the suffix and the kept copy of each SQLite journal beside a path."""
        found = {suffix: self.entry(path + suffix) for suffix in _JOURNALS}
        return tuple((suffix, entry.content) for suffix, entry in found.items() if entry and entry.is_file)

    def _twin(self, path: str, entry: Entry) -> str:
        """Return the old file to which this old file is a hard link, or "" if there is none.

        A new name may be only a step on the way, so only links among the old files count.
        """
        if not entry.twin or self._absolute(path) not in self._base:
            return ""
        twin = self._layout.relative(entry.twin if entry.twin in self._base else self._old_twins.get(entry.twin, ""))
        return "" if twin == path else twin


def _read_repository(folder: str) -> tuple[tuple[str, ...], bool]:
    """Return a git repository's commits and staged files as lines, and whether git finds it corrupt."""

    def git(*words: str) -> subprocess.CompletedProcess[str]:
        command = ["git", f"--git-dir={folder}", "-c", "core.fsmonitor=false", *words]
        settings = {"PATH": os.environ.get("PATH", os.defpath), "GIT_NO_LAZY_FETCH": "1"}
        return subprocess.run(command, env=settings, capture_output=True, text=True, errors="replace")

    # A commit's own hash holds the time, so each is known by its tree and its message.
    history = git("log", "--all", "--topo-order", "--no-show-signature", "--format=commit of tree %T%d: %B")
    staged, verified = git("ls-files", "--stage"), git("fsck", "--no-dangling", "--no-reflogs")
    if verified.returncode < 0:
        raise OSError(errno.EINTR, f"git was killed while it read {folder}")
    lines = filter(None, (history.stdout + staged.stdout).splitlines())
    return tuple(lines), bool(history.returncode or staged.returncode or verified.returncode)


_old_repository = functools.cache(_read_repository)
_read_small = functools.lru_cache(maxsize=32)(formats.read)  # Many trials leave the same bytes.
