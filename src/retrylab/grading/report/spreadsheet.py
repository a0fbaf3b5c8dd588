"""CSV in which a student's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    """Return these rows as CSV text."""
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def as_text(row: Sequence[object]) -> list[object]:
    """Return the row with a quote before each cell that starts like a formula, which a spreadsheet would run."""
    return [f"'{cell}" if isinstance(cell, str) and re.match(r"[\t\r]|\s*[-+=@].", cell) else cell for cell in row]
