"""Where things are, as the command and its tracer see them."""

from dataclasses import dataclass
from functools import cached_property


def within(path: str, folder: str) -> bool:
    folder = folder.rstrip("/")
    return path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("", "/")


@dataclass(frozen=True)
class Layout:
    folder: str
    """The copy of the user's folder."""
    temps: tuple[str, ...]
    """Private folders that start empty."""
    shown: tuple[str, ...]
    """Read-only things from the real machine that are mounted inside those."""
    scratch: str
    """Holds `base`, the folder as it was given, and `contents`, which all workers share."""
    own: str
    """This worker's part of the scratch folder."""
    contained: bool
    one_disk: bool
    """Whether the user's folder is on the file system of the real /tmp."""
    hidden_groups: tuple[int, ...] = ()
    """Groups to which the user may give a file, but which do not exist in the sandbox."""

    def is_private(self, path: str) -> bool:
        folder, temps, shown = self._starts
        path += "/"
        return path.startswith(folder) or (path.startswith(temps) and not path.startswith(shown))

    @cached_property
    def _starts(self) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        """How the paths in each kind of place begin. The tracer asks about one at every call."""
        return f"{self.folder}/", tuple(f"{each}/" for each in self.temps), tuple(f"{each}/" for each in self.shown)

    def relative(self, path: str) -> str:
        return path[len(self.folder) + 1 :] or "." if within(path, self.folder) else path

    def behind_the_mounts(self, path: str) -> str | None:
        """Another name for a path in the copy or in /tmp. Under these names the two are on one mount."""
        if within(path, self.folder):
            return f"{self.own}/folder{path[len(self.folder) :]}"
        return f"{self.own}{path}" if within(path, "/tmp") else None
