"""The items that the stages of a comparison pass to one another."""

import re
import stat
from collections import defaultdict
from collections.abc import Hashable, Iterable
from enum import StrEnum
from typing import NamedTuple

TIME, ANY = "<time>", "*"
"""What stands for a time during the test, and for anything else that differs between clean runs."""


class Unit(StrEnum):
    LINE = "line"
    VALUE = "value"
    ROW = "row"
    BLOCK = "block"


class Item(NamedTuple):
    """A file, a folder, a link, a member of an archive or a table, in the form in which it is compared."""

    path: str
    lines: tuple[str, ...] = ()
    mode: int = stat.S_IFREG | 0o644
    owner: tuple[int, int] = (0, 0)
    size: int = 0
    unit: Unit = Unit.LINE
    packing: str = ""
    """The formats that were opened to get at its content, outermost first."""
    is_broken: bool = False
    """Whether it cannot be read as its format, or is a link to nothing."""
    target: str = ""
    """Where a symbolic link points, with nothing masked."""
    twin: str = ""
    """The file that it is a hard link to, if both were there before any run."""
    home: str = ""
    """The archive or database that holds it."""
    name: str = ""
    """Its path with the noise masked, which is the same in every run."""
    randoms: tuple[tuple[str, str], ...] = ()
    """Each random value that was masked, with the line that held it."""

    @property
    def content(self) -> Hashable:
        """What the item holds, in a form that can be compared with another item's."""
        return self.lines, self.packing, self.is_broken

    @property
    def substance(self) -> Hashable:
        """All that is compared, apart from its name."""
        return self.content, self.mode, self.owner, self.twin

    @property
    def kind(self) -> str:
        """The kind of item, in words, such as "a folder"."""
        kinds = {stat.S_IFREG: "a file", stat.S_IFDIR: "a folder", stat.S_IFLNK: "a symbolic link"}
        return kinds.get(stat.S_IFMT(self.mode), "a special file")


def by_name(items: Iterable[Item]) -> dict[str, list[Item]]:
    """Group items by name. Several share one only if a part of it is masked, or an archive repeats a member."""
    groups = defaultdict(list)
    for item in items:
        groups[item.name].append(item)
    return dict(groups)


def shape(text: str) -> str:
    """Mask every number and time, so that the numbered files of one family look alike."""
    return re.sub(r"(?:<time>|[\d*])(?:[_.:T-]?(?:<time>|[\d*]))*", ANY, text)
