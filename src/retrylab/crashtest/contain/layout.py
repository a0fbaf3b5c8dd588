"""Where things are, as the command and its tracer see them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


def within(path: str, folder: str) -> bool:
    folder = folder.rstrip("/")
    return path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("", "/")


class Mount(NamedTuple):
    """A private folder that is a mount of its own in the sandbox, though it may not be one on the real machine."""

    path: str
    behind: str
    """Another name for it. Under these names, all such folders are on one mount."""
    device: int
    """The file system that it is on, on the real machine."""


@dataclass(frozen=True)
class Layout:
    folder: str
    """The copy of the user's folder."""
    temps: tuple[str, ...]
    """Private folders that start empty."""
    shown: tuple[str, ...]
    """Read-only things from the real machine that are mounted inside those, or inside the `layers`."""
    scratch: str
    """Holds `base`, the folder as it was given, and `contents`, which all workers share."""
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
        return not within(path, self.folder) and any(within(path, each) for each in self.temps)

    def as_given(self, path: str) -> str:
        """Return where a private path is kept as it was before any run."""
        if within(path, self.folder):
            return f"{self.scratch}/base{path[len(self.folder) :]}"
        return f"{self.scratch}/system{path}"

    def is_private(self, path: str) -> bool:
        folder, temps, shown = self._starts
        path += "/"
        return path.startswith(folder) or (path.startswith(temps) and not path.startswith(shown))

    @cached_property
    def _starts(self) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        """How the paths in each kind of place begin. The tracer asks about one at every call."""
        return f"{self.folder}/", tuple(f"{each}/" for each in self.roots[1:]), tuple(f"{each}/" for each in self.shown)

    def relative(self, path: str) -> str:
        return path[len(self.folder) + 1 :] or "." if within(path, self.folder) else path

    def mount_of(self, path: str) -> Mount | None:
        return max(
            (each for each in self.mounts if within(path, each.path)), key=lambda each: len(each.path), default=None
        )
