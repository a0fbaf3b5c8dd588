"""Finding the learner's own line among the frames of libraries, so that a report can quote it."""

import functools
import linecache
import re
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

PACKAGE = f"{Path(__file__).parents[1]}/"
PACK_CODE = "<pack> "
"""What the file name of a pack's checks starts with, so that no verdict quotes them as the learner's."""
_NOT_OWN = (PACKAGE, PACK_CODE, f"{Path(linecache.__file__).parent}/", "<frozen ")
_LIBRARY = re.compile(r"/(site|dist)-packages/|\.(pyx|pxd|pxi)$")  # Compiled libraries name their Cython sources.


@dataclass(frozen=True)
class Line:
    """A line of the learner's code. In a notebook, `number` counts from the top of the cell."""

    number: int
    text: str

    def __str__(self) -> str:
        return f"line {self.number}:  {self.text}" if self.text else f"line {self.number}"


@functools.cache
def is_own(filename: str) -> bool:
    """Return whether this file is the learner's, and not part of Python, a library or retrylab."""
    return not (filename.startswith(_NOT_OWN) or _LIBRARY.search(filename))


def _first_own(frames: Iterable[tuple[FrameType, int]]) -> Line | None:
    """Return the line of the first of these frames that is in the learner's code, if any."""
    for frame, number in frames:
        if number and is_own(frame.f_code.co_filename):
            return Line(number, linecache.getline(frame.f_code.co_filename, number).strip())
    return None


def running_line(frame: FrameType | None) -> Line | None:
    """Return the innermost of the learner's lines on this stack."""
    return _first_own(traceback.walk_stack(frame)) if frame else None


def raising_line(error: BaseException) -> Line | None:
    """Return the innermost of the learner's lines that this exception passed through."""
    return _first_own(list(traceback.walk_tb(error.__traceback__))[::-1])
