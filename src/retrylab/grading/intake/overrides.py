"""The instructor's own marks and comments. The grader reads this file, and never changes it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from retrylab.errors import UsageError, unknown
from retrylab.grading.intake.moodle import number_in
from retrylab.grading.intake.submitters import letters
from retrylab.grading.intake.tables import Table, read_table

NAME = "overrides.csv"
BLANK = b"student,exercise,points,comment\n"
TOTAL = ""
"""The exercise of a row that is about the whole grade."""
_HEADINGS = {
    "student": ("student", "id", "studentid"),
    "exercise": ("exercise",),
    "points": ("points", "score", "mark"),
    "comment": ("comment", "comments"),
}


@dataclass(frozen=True)
class Override:
    line: int
    student: str
    exercise: str
    points: float | None
    comment: str


def read_overrides(
    path: Path, exercises: Collection[str], encoding: str | None = None
) -> tuple[list[Override], list[str]]:
    """Return the rows, and notes on how the file was read."""
    if not path.is_file() or not path.stat().st_size:
        return [], []
    table = read_table(path, encoding, lambda row: len(_columns(row)))
    columns = _columns(table.heading)
    strange = [at for at in range(len(table.heading)) if at not in columns.values()]
    if "student" not in columns or (len(columns) < len(_HEADINGS) and any(table.heading[at] for at in strange)):
        raise UsageError(f"{path} needs these headings, each in a cell of its own: {BLANK.decode().strip()}")
    return [_override(table, line, columns, exercises) for line in table.rows], table.notes


def _columns(row: Sequence[str]) -> dict[str, int]:
    """Return the position of each known heading in a row."""
    words = list(map(letters, row))
    return {key: words.index(form) for key, forms in _HEADINGS.items() for form in forms[::-1] if form in words}


def _override(table: Table, line: int, columns: dict[str, int], exercises: Collection[str]) -> Override:
    """Read one line of the table, and raise an error if it makes no sense."""
    cells = {key: table.rows[line][at].strip() for key, at in columns.items()}
    name, written = cells.get("exercise", ""), cells.get("points", "")
    known = {each.casefold(): each for each in exercises} | {"": TOTAL, "total": TOTAL}
    if not (student := table.id(line, columns["student"])):
        raise table.error(line, "it names no student.")
    if name.casefold() not in known:
        quotes = " If it is part of a name with a comma, put quotes around the name." if name[0].isupper() else ""
        raise table.error(line, f"{unknown('exercise', name, exercises)}{quotes}")
    if written and number_in(written) is None:
        raise table.error(line, f"{written!r} is not a number of points. Write the mark itself, such as 2 or 1.5.")
    comment = cells.get("comment", "").replace("\r\n", "\n")
    if table.delimiter == "," and written.isdigit() and comment.isdigit():
        raise table.error(
            line, f"{written},{comment} may be one number. Write {written}.{comment}, or a comment in words."
        )
    return Override(line, student, known[name.casefold()], number_in(written), comment)
