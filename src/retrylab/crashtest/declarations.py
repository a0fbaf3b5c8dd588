"""Declarations such as --log and --ignore, with which the user states facts that no run could show."""

import fnmatch
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple


class Flag(StrEnum):
    """The command-line options that make a declaration."""

    IGNORE = "--ignore"
    LOG = "--log"
    SERIES = "--series"
    RANDOM = "--random"
    UNORDERED = "--unordered"
    KEYED = "--keyed"
    REFUSAL = "--refusal"


class Declaration(NamedTuple):
    flag: Flag
    value: str
    """A glob for files or routes, or for a refusal, an exit status."""


@functools.lru_cache(maxsize=100_000)
def lineage(path: str) -> tuple[str, ...]:
    """Return a path's folders, outermost first, and then the path itself."""
    return (*(path[: slash.start()] for slash in re.finditer("/", path)), path)


class Declared:
    """A set of declarations, which can be searched for one that covers a path."""

    def __init__(self, declarations: Iterable[Declaration] = ()) -> None:
        self.each = tuple(dict.fromkeys(declarations))
        self.values: dict[Flag, list[str]] = defaultdict(list)
        for flag, value in self.each:
            self.values[flag].append(value)

    def plus(self, more: Iterable[Declaration]) -> "Declared":
        """Return a new `Declared`, with these declarations added."""
        return Declared([*self.each, *more])

    def find(self, flag: Flag, path: str, home: str = "") -> tuple[str, str] | None:
        """Return the first glob that covers a path, and the outermost part of the path that it matches.

        A glob may match a path from the top of the folder, a bare name, or a path from the top of `home`, which is the
        archive that holds it. A folder takes its contents with it.
        """
        return _find(tuple(globs), path, home) if (globs := self.values[flag]) else None


@functools.lru_cache(maxsize=100_000)
def _find(globs: tuple[str, ...], path: str, home: str) -> tuple[str, str] | None:
    """Return the first glob that matches the path or a folder above it, with the path that it matched."""
    for glob in globs:
        for each in lineage(path):
            spellings = each, os.path.basename(each), each.removeprefix(f"{home}/")
            if any(fnmatch.fnmatchcase(spelling, os.path.normpath(glob)) for spelling in spellings):
                return glob, each
    return None
