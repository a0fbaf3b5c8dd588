"""A state of the copy, held as its differences from the folder as it was given."""

import functools
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple


class Entry(NamedTuple):
    """A record of one file, folder or link: its metadata, and where its content is kept."""

    mode: int
    """The permissions and the kind of file, as `stat` gives them."""
    mtime: int
    size: int = 0
    content: str = ""
    """For a file, where a copy of its bytes is kept. For a symbolic link, its target."""
    twin: str = ""
    """For a file with hard links, the first of its paths."""
    owner: tuple[int, int] = (0, 0)
    """The user and the group."""

    @property
    def is_file(self) -> bool:
        """Whether this is a regular file."""
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        """Whether this is a folder."""
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        """Whether this is a symbolic link."""
        return stat.S_ISLNK(self.mode)


State = Mapping[str, Entry | None]
"""The entry of each path that has changed. It is None for a path that has been removed."""


def walk(top: str, skip: tuple[str, ...] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each path below a folder with its `lstat`, parents first. Links are not followed."""
    folders = [top]
    for folder in folders:
        with os.scandir(folder) as children:
            for child in children:
                if child.path not in skip:
                    yield child.path, child.stat(follow_symlinks=False)
                    if child.is_dir(follow_symlinks=False):
                        folders.append(child.path)


@functools.lru_cache(maxsize=100_000)
def digest(kept: str, algorithm: str = "sha256") -> str:
    """Return the checksum of the stored file at the path `kept`. It is cached, because that file never changes."""
    if algorithm == "sha256" and kept.endswith(Contents.SUFFIX):
        return os.path.basename(kept).removesuffix(Contents.SUFFIX)
    return _hash(kept, algorithm)


def _hash(path: str, algorithm: str) -> str:
    """Return the hash of a file's bytes, as hexadecimal digits."""
    with open(path, "rb", buffering=0) as file:
        total = hashlib.new(algorithm, usedforsecurity=False)
        while block := file.read(2**16):
            total.update(block)
        return total.hexdigest()


class Contents:
    """Copies of files' bytes, each kept once."""

    SUFFIX = ".retrylab-content"

    def __init__(self, shared: str, short_lived: str) -> None:
        self._shared, self.short_lived = shared, short_lived
        self._target = shared
        self._made: list[str] = []

    def keep(self, path: str) -> str:
        """Store a copy of a file's bytes, unless there is one already, and return the path of that copy."""
        name = _hash(path, "sha256") + self.SUFFIX
        for kept in f"{self._shared}/{name}", f"{self._target}/{name}":
            if os.path.exists(kept):
                return kept
        shutil.copyfile(path, aside := f"{self.short_lived}/aside")
        os.rename(aside, kept)
        if self._target == self.short_lived:
            self._made.append(kept)
        return kept

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """Delete, when the `with` block ends, the copies that were first made during it.

        Otherwise a long sweep would fill the disk.
        """
        self._target = self.short_lived
        try:
            yield
        finally:
            self._target = self._shared
            while self._made:
                os.unlink(self._made.pop())
