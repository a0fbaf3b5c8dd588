"""A class list: which columns say what, and a row for each student."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

from retrylab.errors import UsageError, unknown
from retrylab.grading.intake import moodle
from retrylab.grading.intake.moodle import Worksheet
from retrylab.grading.intake.submitters import letters
from retrylab.grading.intake.tables import Table, read_table

_HEADINGS = {  # For each field, the most reliable heading comes first.
    "name": "fullname studentname student name vollstandigername nomcomplet nombrecompleto nom nombre nome naam",
    "first": "firstname givenname first forename vorname prenom voornaam imie",
    "last": "lastname surname familyname last nachname familienname nomdefamille apellidos apellido cognome "
    "sobrenome achternaam nazwisko",
    "id": "canvasuserid canvasid id studentid userid",
    "sis_id": "sisuserid sisid idnumber studentnumber studentno sid matrikelnummer matrikelnr matricola matricula",
    "login": "sisloginid loginid login username netid",
    "email": "email emailaddress emailadresse",
    "section": "section sections",
    "group": "groupname teamname team group gruppe groupe grupo",
    "participant": "identifier",
    "grade": "",
    "modified": "lastmodifiedgrade",
}
_IDS = ("id", "sis_id", "login")


@dataclass(frozen=True)
class Enrolment:
    """One student's row of the roster."""

    name: str = ""
    id: str = ""
    sis_id: str = ""
    login: str = ""
    email: str = ""
    section: str = ""
    participant: str = ""
    """Moodle's number for this student in this assignment."""
    group: str = ""

    @property
    def label(self) -> str:
        """The best id that the row has, or else its name."""
        return self.id or self.participant or self.sis_id or self.login or self.email or self.name


@dataclass(frozen=True)
class Roster:
    rows: list[Enrolment]
    notes: list[str] = field(default_factory=list)
    worksheet: Worksheet | None = None
    points: dict[str, float] = field(default_factory=dict)
    """What each assignment of a Canvas gradebook is out of, by its heading."""

    @property
    def participant_word(self) -> str:
        """What a Moodle worksheet puts before each participant's number, in its own language."""
        sheet = self.worksheet
        return re.sub(r"\d", "", sheet.rows[0][sheet.columns["participant"]]).strip() if sheet else ""

    def with_groups(self, group_names: Collection[str]) -> "Roster":
        """Return the roster with each student's group filled in from the worksheet.

        The column of groups is the one that holds the `group_names` from the download, whatever its heading.
        """
        sheet = self.worksheet
        if not sheet or "group" in sheet.columns or (column := sheet.group_column(group_names)) is None:
            return self
        groups = {participant_in(row[sheet.columns["participant"]]): row[column].strip() for row in sheet.rows}
        return replace(self, rows=[replace(row, group=groups[row.participant]) for row in self.rows])


def participant_in(cell: str) -> str:
    """Return the digits in a cell such as `Participant 12`, as a string that may be empty."""
    return re.sub(r"\D", "", cell)


def read_roster(path: Path, named: Sequence[str] = (), encoding: str | None = None) -> Roster:
    """Read a class list. Each of `named` chooses a column, as in `id=Matrikelnummer`."""
    if not path.is_file():
        raise UsageError(f"There is no roster at {path}.")
    chosen = dict(map(_choice, named))
    table = read_table(path, encoding, lambda row: len(_columns(row, chosen)))
    columns = _columns(table.heading, chosen)
    for key in (key for key, heading in chosen.items() if heading and key not in columns):
        raise UsageError(f"{path} has no heading {chosen[key]!r}. It has: {_listed(table.heading)}.")
    worksheet = None
    if shape := moodle.worksheet_columns(table.heading, list(table.rows.values()), columns):
        columns = shape | {key: at for key, at in columns.items() if key in chosen or at not in shape.values()}
        worksheet = Worksheet(table.heading, list(table.rows.values()), columns)
    if not columns.keys() - {"section", "group", "grade", "modified"}:
        raise UsageError(
            f"{path} has no heading for a student's name or id, such as Name, ID, Username or Email. "
            "Save it as CSV, and name the columns, as in: --column name=Jméno --column id=UČO"
        )
    notes = [*table.notes, _note_on_columns(table, columns, worksheet)]
    if "participant" in columns and not worksheet:
        notes.append(f"{path.name} has no grade with a maximum in points after it, so no moodle.csv is written.")
    columns = {key: at for key, at in columns.items() if key not in ("grade", "maximum", "modified")}
    rows, points = _students(table, columns, notes)
    if not rows:
        raise UsageError(f"{path} has headings, and no students.")
    return Roster(rows, notes, worksheet, points)


def _choice(text: str) -> tuple[str, str]:
    """Split a `--column` value into its field and its heading."""
    key, equals, heading = text.partition("=")
    if not equals:
        raise UsageError(f"--column takes a field and a heading, as in id=Matrikelnummer, and not {text!r}.")
    if key.strip().lower() not in _HEADINGS:
        raise unknown("field of a roster", key, list(_HEADINGS))
    return key.strip().lower(), heading


def _columns(row: Sequence[str], chosen: Mapping[str, str]) -> dict[str, int]:
    """Return the position of each field in a row of headings. The instructor's `chosen` headings come first."""
    words = [letters(cell) or cell.strip() for cell in row]
    found = {
        key: words.index(word) for key, name in chosen.items() if name and (word := letters(name) or name) in words
    }
    for key in (key for key in _HEADINGS if key not in chosen):
        places = [words.index(form) for form in _HEADINGS[key].split() if form in words]
        if free := [at for at in places if at not in found.values()]:
            found[key] = free[0]
    return found


def _listed(headings: Sequence[str]) -> str:
    """Join the first eight headings for a message, and count the rest."""
    named = [heading.strip() for heading in headings if heading.strip()]
    return ", ".join(named[:8]) + (f" and {len(named) - 8} more" if named[8:] else "")


def _note_on_columns(table: Table, columns: Mapping[str, int], worksheet: Worksheet | None) -> str:
    """Return a note that says which columns were used."""
    used = ", ".join(f"{key}={table.heading[at].strip()}" for key, at in sorted(columns.items(), key=lambda c: c[1]))
    if worksheet:
        return f"{table.path.name} is a Moodle worksheet. Columns used: {used}."
    others = _listed([heading for at, heading in enumerate(table.heading) if at not in columns.values()])
    note = f"Columns used in {table.path.name}: {used}."
    if others:
        note += f" Not used, unless --column names them: {others}."
    return note


def _students(table: Table, columns: Mapping[str, int], notes: list[str]) -> tuple[list[Enrolment], dict[str, float]]:
    """Return the students' rows, and the points of each Canvas assignment. Skipped lines are added to `notes`."""
    found: dict[str, tuple[int, Enrolment]] = {}
    points, skipped = {}, []
    for line, cells in table.rows.items():
        row = _enrolment(table, line, columns)
        alone = letters(row.label) if sum(map(bool, astuple(row))) == 1 else ""
        if alone == "pointspossible":
            points = {
                name: most for name, cell in zip(table.heading, cells, strict=True) if (most := moodle.number_in(cell))
            }
        elif alone == "total" or not letters(row.label):
            skipped.append(f"line {line}, which names no student")
        elif row.name == "Student, Test" or (row.name == "Test Student" and len(row.login) > 30):
            skipped.append(f"line {line}, Canvas's test student")
        elif row.label not in found:
            found[row.label] = line, row
        elif found[row.label][1] == row and row.label != row.name:
            skipped.append(f"line {line}, which repeats line {found[row.label][0]}")
        else:
            why = f"it and line {found[row.label][0]} are 2 different rows for {row.label!r}. "
            raise table.error(
                line, why + "Keep one, or name a column that tells them apart, as in: --column id=HEADING"
            )
    if skipped:
        notes.append(f"Left out of {table.path.name}: {'; '.join(skipped)}.")
    _refuse_shifted(table, dict(found.values()), columns)
    return [row for _, row in found.values()], points


def _refuse_shifted(table: Table, rows: Mapping[int, Enrolment], columns: Mapping[str, int]) -> None:
    """Raise an error if a row's id seems to have moved one cell to the right.

    A comma in a name does that, and a short row may have room for the extra cell.
    """
    for key in ("id", "sis_id"):
        numbered = sum(getattr(row, key).isdigit() for row in rows.values())
        if 2 * numbered < len(rows):
            continue
        for line, row in rows.items():
            value, after = getattr(row, key), "".join(table.rows[line][columns[key] + 1 :][:1]).strip()
            if value and not re.search(r"\d", value) and after.isdigit():
                raise table.error(line, f"{value!r} is under the id's heading. Put quotes around a name with a comma.")


def _enrolment(table: Table, line: int, columns: Mapping[str, int]) -> Enrolment:
    """Return the student that one line of the roster describes."""
    cells = {key: (table.id if key in _IDS else table.text)(line, at) for key, at in columns.items()}
    name, first, last = (cells.pop(key, "") for key in ("name", "first", "last"))
    if not name or (first and last):
        name = name if set(name.replace(",", " ").split()) > {first} else f"{first} {last}"
    elif not set((first or last).split()) < set(name.replace(",", " ").split()):  # `Name` is only the other half.
        name = f"{first} {name} {last}"
    cells["participant"] = participant_in(cells.get("participant", ""))
    cells.setdefault("section", cells.get("group", ""))
    return Enrolment(name.strip(), **cells)
