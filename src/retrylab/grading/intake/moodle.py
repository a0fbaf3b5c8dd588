"""The names in a Moodle download, and its offline worksheet, whose headings may be in any language."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from retrylab.errors import Question
from retrylab.grading.intake.submitters import Site, Submitter, letters

_ENTRY = re.compile(r"(?P<name>.*?)(?:_(?P<id>\d+))?_assignsubmission_[a-z0-9]+_?(?P<file>.*)")
_PARTICIPANT = re.compile(r"(\D+)([1-9]\d*)")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_GRADE = ("grade", "bewertung", "note", "calificacion", "nota", "valutazione", "cijfer", "ocena", "評点")
_A_DATE_OR_NONE = re.compile(r"'?-|(?=.*\d{4}).*\d[:.h]\d\d.*")


def read_name(name: str) -> tuple[Submitter, str] | None:
    """Return the submitter and the file's own name from a name in a Moodle download, or None for any other name.

    A folder has no file name. For a team, the number is the group's, or is absent.
    """
    if not (match := _ENTRY.fullmatch(name)):
        return None
    return Submitter(match["id"] or match["name"], match["name"], Site.MOODLE), match["file"]


def number_in(cell: str) -> float | None:
    """Return the number in a cell, with a comma or a point for decimals. Return None if it is not a number."""
    return float(cell.strip().replace(",", ".")) if _NUMBER.fullmatch(cell.strip()) else None


@dataclass(frozen=True)
class Worksheet:
    heading: list[str]
    rows: list[list[str]]
    columns: dict[str, int]
    """Where `participant`, `grade` and `maximum` are, and any of the roster's fields."""

    @property
    def maximum(self) -> float | None:
        """The highest grade that the worksheet allows, or None if that is not a number."""
        return number_in(self.rows[0][self.columns["maximum"]])

    @property
    def modified_column(self) -> int | None:
        """Find `Last modified (grade)`, which the import needs. It is the second column of dates after the grade."""
        if "modified" in self.columns:
            return self.columns["modified"]
        after = range(self.columns["maximum"] + 1, len(self.heading))
        dates = [at for at in after if all(_A_DATE_OR_NONE.fullmatch(row[at].strip()) for row in self.rows)]
        return dates[:2][-1] if dates else None

    def group_column(self, names: Collection[str]) -> int | None:
        """Return the last unused column before the grade that holds any of the `names` from the download."""
        wanted = set(map(letters, names)) - {""}
        unclaimed = [at for at in range(self.columns["grade"]) if at not in self.columns.values()]
        return next((at for at in unclaimed[::-1] if any(letters(row[at]) in wanted for row in self.rows)), None)


def worksheet_columns(
    heading: Sequence[str], rows: Sequence[Sequence[str]], named: Mapping[str, int]
) -> dict[str, int]:
    """Return the columns of a Moodle worksheet, or nothing if the table does not have a worksheet's shape.

    That shape is the same in every language.

    It starts with one word and a number for each participant. The grade is followed by a maximum that all rows share.
    """
    ids = [_PARTICIPANT.fullmatch(row[named.get("participant", 0)].strip()) for row in rows]
    if len(words := {match and match[1] for match in ids}) != 1 or not (word := words.pop()):
        return {}
    places = [named["grade"]] if "grade" in named else range(1, len(heading) - 1)
    possible = [at for at in places if _could_be_the_grade(rows, at)]
    if "participant" not in named and word.isascii() and len(word) < 5:  # A class list may have ids such as `s123`.
        possible = [at for at in possible if not rows[0][at + 1].isdigit()]
    if not possible:
        return {}
    grade = possible[0] if "grade" in named else _grade_column(heading, rows[0], possible)
    found = {"participant": 0, "grade": grade, "maximum": grade + 1}
    is_blind = letters(heading[1]) == "status" or 2 * len({row[1] for row in rows}) <= len(rows)
    if grade > 2 and not is_blind:  # Under blind marking, the status is where the name would be.
        found["name"] = 1
    if emails := [column for column in range(1, grade) if all("@" in row[column] for row in rows)]:
        found["email"] = emails[0]
    return found


def _could_be_the_grade(rows: Sequence[Sequence[str]], at: int) -> bool:
    """Return whether a column holds only numbers or blanks, and the next holds one maximum for all rows."""
    most = {number_in(cell) for row in rows for cell in row[at + 1 : at + 2]}
    return (
        len(most) == 1
        and bool(most.pop())
        and all(not row[at].strip() or number_in(row[at]) is not None for row in rows)
    )


def _grade_column(heading: Sequence[str], row: Sequence[str], possible: list[int]) -> int:
    """Choose the column whose heading we know, or else the only one whose maximum looks like Moodle's `100.00`."""
    known = [at for at in possible if letters(heading[at]) in map(letters, _GRADE)]
    if len(known) == 1:
        return known[0]
    if len(possible) == 1 and not row[possible[0] + 1].strip().isdigit():
        return possible[0]
    raise Question(
        "The roster looks like a Moodle worksheet, but I cannot tell which column holds the grade. Name that column.",
        [["--column", f"grade={heading[at].strip()}"] for at in possible],
    )
