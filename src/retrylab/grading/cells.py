"""A notebook's cells, read leniently: editors drop ids and metadata, and nbformat would refuse what is left."""

import json
import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

from retrylab.errors import UsageError

MAX_CELL = 200_000
MAX_TEXT = 2_000_000
MAX_TOKENS = 5_000_000
_CELL_COST = 100
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[{\[,]', re.DOTALL)


class Unreadable(UsageError):
    """One student's file cannot be used. The batch goes on."""


class TooLarge(Unreadable):
    pass


@dataclass(frozen=True)
class Cell:
    source: str
    code: bool = True
    id: str = ""
    grade_id: str = ""
    too_long: bool = False
    """Whether it is longer than anyone would type. If so, only its start is kept, and it is never run."""


def cells_of(content: bytes) -> tuple[Cell, ...]:
    """Return the cells of a notebook file's content."""
    return cells_in(read_json(content))


def read_json(content: bytes) -> Any:
    """Parse a handed-in file as JSON. Raise `Unreadable` or `TooLarge` if that cannot be done."""
    if not content.strip():
        raise Unreadable("it is empty")
    # Parsing takes memory for every value, and a small zip can hold tens of millions of them.
    if len(content) > MAX_TOKENS and next(islice(_TOKEN.finditer(content), MAX_TOKENS, None), None):
        raise TooLarge("it holds millions of cells or lines of output, which is past the limit")
    try:
        return json.loads(content, strict=False)
    except UnicodeError:
        raise Unreadable("it is not a notebook, or is not saved as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"it is cut short, damaged, or not a notebook ({error})") from None


def cells_in(notebook: Any) -> tuple[Cell, ...]:
    """Return the cells of a parsed notebook. Outputs, tags and the kernel's name are left out."""
    if not isinstance(cells := _field(notebook, "cells"), list):
        raise Unreadable("it is JSON, but not a notebook in format 4")
    found = tuple(map(_cell, cells[: MAX_TEXT // _CELL_COST + 1]))
    if sum(len(cell.source) + _CELL_COST for cell in found) > MAX_TEXT:
        raise TooLarge(f"its cells hold more than the limit of {MAX_TEXT // 10**6} MB of text")
    return found


def bare(source: str) -> str:
    """Return the source without comment lines and whitespace, which do not count as an answer."""
    return "".join("".join(line for line in source.split("\n") if not line.lstrip().startswith("#")).split())


def _field(thing: Any, *keys: str) -> Any:
    """Return the value under these nested keys, or None if there is none."""
    for key in keys:
        thing = thing.get(key) if isinstance(thing, dict) else None
    return thing


def _cell(cell: Any) -> Cell:
    """Turn one cell of a notebook's JSON into a `Cell`, whatever parts of it are missing or odd."""
    lines = _field(cell, "source") or ""
    source = "".join(map(str, lines)) if isinstance(lines, list) else str(lines)
    source = source.encode(errors="replace").decode().replace("\r\n", "\n").replace("\r", "\n")
    too_long = len(source) > MAX_CELL
    return Cell(
        source[: 1000 if too_long else None].lstrip("\ufeff"),
        _field(cell, "cell_type") == "code",
        str(_field(cell, "id") or _field(cell, "metadata", "id") or ""),  # Colab keeps it in the metadata.
        str(_field(cell, "metadata", "nbgrader", "grade_id") or ""),
        too_long,
    )
