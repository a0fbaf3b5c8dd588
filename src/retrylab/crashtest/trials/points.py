"""Puts a recorded change in the user's terms: their line, their command, and names that do not vary."""

import functools
import os
import re
import shlex
from collections.abc import Container, Sequence

from retrylab.crashtest.changes import NOT_A_FILE, Action, Change, Line, Look, Point
from retrylab.crashtest.compare.mask import Noise
from retrylab.crashtest.contain.layout import Layout, within
from retrylab.crashtest.trace.lines import Position
from retrylab.crashtest.trace.watchers import Snapshot

_PACKAGE, _STANDARD_LIBRARY = re.compile(r".*/(?:site|dist)-packages/"), re.compile(r".*/lib/python3[.\d]*/")
_LAUNCH = re.compile(r"(?:sys\.exit|raise SystemExit)\(.*\(\)\)|[\w.]+\(sys\.argv\)")
"""The line with which a launcher hands over to a library."""
_REDIRECTED_BLOCK = re.compile(r"\s*(?:\}|\)|done|fi|esac)\s*\d?>|.*[;\s](?:\}|\)|done)\s*\d?>")
_DOES_NOTHING, _TRAP = re.compile(r"#|$|set [^;]*$"), re.compile(r"""\s*trap\s+['"]""")
_BLOCK_ENDS = "fi", "}", "done", "esac"
_LONGEST_SCRIPT, _LONGEST_GUARD = 2**22, 8


class Speller:
    """Puts what the tracer saw in the user's terms."""

    def __init__(self, layout: Layout, noise: Noise, command: Sequence[str]) -> None:
        self._layout, self._noise = layout, noise
        self._given = {os.path.realpath(os.path.join(layout.folder, word)) for word in command if "/" in word}

    def point(self, snapshot: Snapshot, rewritten: Container[str]) -> Point:
        """Return the point for a snapshot. `rewritten` has the old files that a clean run empties and keeps."""
        change = snapshot.change
        words = [change.program, *map(self.scrub, snapshot.arguments[1:12])]
        is_inline = len(words) > 2 and words[1] == "-c" and change.program.endswith("sh")
        called = words[2] if is_inline else " ".join(shlex.quote(word) if " " in word else word for word in words)
        line = self._adjusted(self._line(snapshot.position), change, snapshot.position)
        path = self.scrub(change.path) if change.action in NOT_A_FILE else self.name(change.path) or "everything"
        source = self.name(change.source)
        return Point(change.moment, path, source, line, called, snapshot.part, path in rewritten, change.by_a_child)

    def look(self, path: str, program: str, position: Position | None, end: Position | None) -> Look:
        """Return the place where a rerun looked at a path.

        `end` is the last line of the run. If that comes just after the look, the lines between are the guard.
        """
        if not (found := self._line(position)):
            return Look(program, self.name(path), ())
        (first, source), last = found, self._line(end)
        number, is_early = first.number, False
        if last and last[0].file == first.file and 0 <= last[0].number - number <= _LONGEST_GUARD:
            rest = [line.strip() for line in source[last[0].number :]]
            if is_early := any(line not in ("", *_BLOCK_ENDS) and not line.startswith("#") for line in rest):
                number = last[0].number
                if number > first.number and rest[0] in _BLOCK_ENDS:
                    number += 1  # Also show the line that closes the block.
        lines = (Line(first.file, each, source[each - 1].rstrip()) for each in range(first.number, number + 1))
        return Look(program, self.name(path), tuple(lines), is_early)

    def name(self, path: str) -> str:
        """Return a path relative to the folder, with its varying parts masked."""
        return self._noise.spell(self._layout.relative(path))

    def scrub(self, text: str) -> str:
        """Return a text with its paths made relative to the folder, and its times and varying names masked."""
        return self._noise.scrub(text.replace(f"{self._layout.folder}/", "").replace(self._layout.folder, "."))

    def _line(self, position: Position | None) -> tuple[Line, list[str]] | None:
        """Return the innermost line of the user's own code, or else of a library, with the text of its file."""
        found = []
        for file, number in position.frames() if position else ():
            name = self._layout.relative(file)
            unchanged = f"{self._layout.scratch}/base/{name}"
            source = _source(unchanged if within(file, self._layout.folder) and os.path.exists(unchanged) else file)
            if not 0 < number <= len(source):
                continue
            library = _PACKAGE.match(file) or _STANDARD_LIBRARY.match(file)
            is_own = not library and (within(file, self._layout.folder) or os.path.realpath(file) in self._given)
            if not _LAUNCH.fullmatch(text := source[number - 1].strip()):
                if library:
                    name, rank = file[library.end() :], (2 if library.re is _STANDARD_LIBRARY else 1)
                elif is_own:
                    rank = 0
                else:
                    name, rank = os.path.basename(file), 1
                found.append((rank, Line(name, number, text), source))
        return min(found, key=lambda each: each[0])[1:] if found else None

    def _adjusted(self, found: tuple[Line, list[str]] | None, change: Change, position: Position | None) -> Line | None:
        """Correct the two cases in which Bash names another line than the one that made a change."""
        if not found:
            return None
        (file, number, text), source = found
        if number == 1 and _DOES_NOTHING.match(text):  # Bash numbers the text of a trap from 1.
            traps = [place for place, line in enumerate(source, 1) if _TRAP.match(line)]
            return Line(file, traps[0], source[traps[0] - 1].strip()) if len(traps) == 1 else None
        by_bash = position and position.bash and change.program in ("bash", os.path.basename(file))
        if by_bash and change.action in (Action.CREATE, Action.EMPTY) and ">" not in text and not text.endswith("\\"):
            # Bash does not announce a block, and opens the file that follows it before the block's first command.
            later = (place for place in range(number, len(source)) if _REDIRECTED_BLOCK.match(source[place]))
            number = next(later, number - 1) + 1
        return Line(file, number, source[number - 1].strip())


@functools.cache
def _source(path: str) -> list[str]:
    """Return the lines of a script, or no lines if it cannot be read."""
    try:
        with open(path, errors="replace", newline="\n") as file:
            return file.read(_LONGEST_SCRIPT).split("\n")
    except OSError:
        return []
