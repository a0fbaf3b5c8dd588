"""The paths of a worker's private folders, as the command and its tracer see them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


def within(path: str, folder: str) -> bool:
    """Return whether a path is this folder or is below it."""
    folder = folder.rstrip("/")
    return path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("", "/")


class Mount(NamedTuple):
    """A private folder that is a mount of its own in the sandbox, though it may not be one on the real machine."""

    path: str
    behind: str
    """Another path to the same folder. Under these paths, all such folders are on one mount."""
    device: int
    """The file system that it is on, on the real machine."""


@dataclass(frozen=True)
class Layout:
    """The paths of one worker's copy, its other private folders and its scratch folder."""

    folder: str
    """The copy of the user's folder."""
    temps: tuple[str, ...]
    """Private folders that start empty."""
    shown: tuple[str, ...]
    """Read-only paths from the real machine that are mounted inside the `temps` or the `layers`."""
    scratch: str
    """The folder that holds `base`, the folder as it was given, and `contents`, which all workers share."""
    own: str
    """This worker's part of the scratch folder."""
    contained: bool
    mounts: tuple[Mount, ...] = ()
    hidden_groups: tuple[int, ...] = ()
    """Groups to which the user may give a file, but which do not exist in the sandbox."""
    layers: tuple[str, ...] = ()
    """System folders of which the command has a private copy."""

    @cached_property
    def roots(self) -> tuple[str, ...]:
        """The top of each private folder."""
        return self.folder, *self.temps, *self.layers

    def is_temporary(self, path: str) -> bool:
        """Return whether a path is in a temporary folder, and outside the tested folder."""
        return not within(path, self.folder) and any(within(path, each) for each in self.temps)

    def as_given(self, path: str) -> str:
        """Return where a private path is kept as it was before any run."""
        if within(path, self.folder):
            return f"{self.scratch}/base{path[len(self.folder) :]}"
        return f"{self.scratch}/system{path}"

    def is_private(self, path: str) -> bool:
        """Return whether a path is in one of the worker's own folders, where the command may change it."""
        folder, temps, shown = self._starts
        path += "/"
        return path.startswith(folder) or (path.startswith(temps) and not path.startswith(shown))

    @cached_property
    def _starts(self) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        """The path prefixes of the copy, of the other private folders, and of the read-only paths inside those.

        They are cached, because the tracer asks about a path at every call.
        """
        return f"{self.folder}/", tuple(f"{each}/" for each in self.roots[1:]), tuple(f"{each}/" for each in self.shown)

    def relative(self, path: str) -> str:
        """Return a path relative to the copy. A path outside the copy is returned unchanged."""
        if not within(path, self.folder):
            return path
        return path[len(self.folder) + 1 :] or "."

    def mount_of(self, path: str) -> Mount | None:
        """Return the innermost private mount that holds a path, if there is one."""
        return max(
            (each for each in self.mounts if within(path, each.path)), key=lambda each: len(each.path), default=None
        )
