"""Reading a small table as a spreadsheet or a course site saves it. No row is lost or misaligned silently."""

import codecs
import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bs4 import UnicodeDammit

from retrylab.errors import UsageError

MAX_TABLE = 20_000_000
_USUAL_ENCODING = "windows-1252"
_MAX_TITLE_ROWS = 20


@dataclass(frozen=True)
class Table:
    path: Path
    heading: list[str]
    rows: dict[int, list[str]]
    """The rows, by the line that each starts on. All are as wide as the heading."""
    notes: list[str]
    delimiter: str

    def error(self, line: int, why: str) -> UsageError:
        """Return a `UsageError` that names this table's file and one of its lines."""
        return UsageError(f"{self.path}, line {line}: {why}")

    def text(self, line: int, column: int) -> str:
        """Return the cleaned text of a cell that holds one name or id."""
        cell = self.rows[line][column]
        if re.search(r"[\r\n]", cell.strip()):
            raise self.error(line, "a quote runs on over several lines. Close it, or take the line break out.")
        cell = unicodedata.normalize("NFC", " ".join(cell.split()))
        if re.fullmatch(r"\d([.,]\d+)?[Ee]\+\d+|\d[.,]\d+[Ee]\d+", cell):
            raise self.error(
                line, f"a spreadsheet has rounded an id to {cell}. Export it again, with that column as text."
            )
        return re.sub(r"""^(?:="(.*)"|'(\d+|[-+=@].*))$""", r"\1\2", cell)

    def id(self, line: int, column: int) -> str:
        """Return the id in a cell. A spreadsheet takes an id for a number, and may save 1234 as `1,234` or `1234.0`."""
        cell = self.text(line, column)
        number = re.fullmatch(r"(\d+|\d{1,3}(?:[,.' ]\d{3})+)(?:[.,]00?)?", cell)
        return re.sub(r"\D", "", number[1]) if number else cell


def read_table(path: Path, encoding: str | None, merit: Callable[[Sequence[str]], int]) -> Table:
    """Read a CSV file, and work out its encoding, its delimiter and its heading.

    The heading is the early row with the most `merit`, or else the widest.
    """
    if path.stat().st_size > MAX_TABLE:
        raise UsageError(f"{path} is larger than the limit of {MAX_TABLE // 10**6} MB for a table.")
    text, notes = _decoded(path, encoding)
    lines = list(io.StringIO(text.replace("\0", "") + "\n", newline=""))
    headings = [
        (merit(row), len(row), -at, -rank, delimiter, row)
        for rank, delimiter in enumerate(",;\t|")
        for at, line in enumerate(lines[:_MAX_TITLE_ROWS])
        for row in csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)
    ]
    _, width, above, _, delimiter, heading = max(headings)
    delimiter = _delimiter_of_rows(lines[1 - above :], delimiter)
    below = _rows(path, lines, 1 - above, delimiter)
    rows = {line: row for line, row in below if "".join(row).strip() and row != heading}
    table = Table(path, heading, {line: (row + [""] * width)[:width] for line, row in rows.items()}, notes, delimiter)
    widths = Counter(map(len, rows.values()))
    for line, row in rows.items():
        if "".join(row[width:]).strip() or (len(row) > width and widths[len(row)] <= widths[width]):
            why = f"it has {len(row)} cells under {width} headings. Put quotes around a cell that holds {delimiter!r}."
            raise table.error(line, why)
    return table


def _delimiter_of_rows(lines: list[str], of_the_heading: str) -> str:
    """Return the delimiter of the rows, which may differ from the heading's.

    A spreadsheet that expects semicolons keeps a heading with commas in one cell, and saves the rows its own way.
    """
    starts = [line.partition(of_the_heading)[0] for line in lines if line.strip()][:1]
    return ";" if of_the_heading == "," and any(start.count(";") > 1 for start in starts) else of_the_heading


def _decoded(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """Return a file's text, and a note if its encoding had to be guessed."""
    try:
        wanted = codecs.lookup(encoding or _USUAL_ENCODING).name
    except LookupError:
        raise UsageError(f"There is no encoding called {encoding!r}. One example is windows-1250.") from None
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", wanted])
    text, used = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if used.startswith("utf") or (encoding and used == wanted):
        return text, []
    if encoding:
        raise UsageError(f"{path} is not in the encoding {encoding}.")
    used = _USUAL_ENCODING if used == wanted else used
    return text, [f"{path.name} is not Unicode, and was read as {used}. If a name looks wrong, give --encoding."]


def _rows(path: Path, lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row below `start`, with the number of the line that it starts on."""
    reader, done = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True), start
    try:
        for row in reader:
            own = lines[done : start + reader.line_num]
            if len(own) > 1 or any("\n" in cell for cell in row):  # Only there can a stray quote cost a row.
                list(csv.reader(own, delimiter=delimiter, skipinitialspace=True, strict=True))
            yield done + 1, row
            done += len(own)
    except csv.Error:
        raise UsageError(f"{path}, line {done + 1}: a quote is never closed, or this is not CSV.") from None
