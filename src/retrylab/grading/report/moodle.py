"""What Moodle imports: a sheet of new grades, and a zip of feedback.

The import overwrites all that the sheet holds, even with a blank. So it has only the rows and columns that we change.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterator

from retrylab.grading.intake.moodle import Worksheet, number_in
from retrylab.grading.intake.roster import participant_in
from retrylab.grading.intake.submitters import Site, Submitter
from retrylab.grading.report.gradebook import Gradebook
from retrylab.grading.report.grades import Grade, Problem
from retrylab.grading.report.spreadsheet import as_text, to_csv

WORKSHEET = "moodle.csv"
FEEDBACK = "moodle-feedback.zip"


def worksheet(book: Gradebook) -> dict[str, bytes]:
    """Return moodle.csv by its name, or nothing if it cannot be written.

    Any grade in Moodle that the import would lower is added to the book's problems.
    """
    if not (sheet := book.roster and book.roster.worksheet):
        if any(each.site is Site.MOODLE for grade in book.grades for each in grade.student.submitters):
            book.notes.append("For a file of grades that Moodle imports, give its offline worksheet as --roster.")
        return {}
    if (modified := sheet.modified_column) is None:
        book.notes.append(
            f"No {WORKSHEET} is written, because its import needs the worksheet's column for when the grade was last "
            "modified. Name that column, with --roster and --column modified=HEADING."
        )
        return {}
    final = {
        each.student.enrolment.participant: each for each in book.grades if each.is_final and each.student.enrolment
    }
    who = sheet.columns["participant"]
    rows = [[sheet.heading[at] for at in (who, sheet.columns["grade"], modified)]]
    for row in sheet.rows:
        number = participant_in(row[who])
        if number in final and (cell := _new_grade(row, sheet, final[number], book, is_stale=number in book.exported)):
            rows.append([row[who], cell, row[modified]])
            book.exported.add(number)
    return {WORKSHEET: to_csv(map(as_text, rows)).encode("utf-8-sig")}


def _new_grade(row: list[str], sheet: Worksheet, grade: Grade, book: Gradebook, *, is_stale: bool) -> str | None:
    """Return the grade as Moodle writes it, or None if Moodle has it. A row `is_stale` once we may have changed it."""
    score, there = book.scaled(grade.score, sheet.maximum), number_in(row[sheet.columns["grade"]])
    if there is not None and abs(there - score) <= 0.005 and not is_stale:
        return None
    if there is not None and there > score + 0.005:
        grade.all_problems.append(
            Problem(f"Moodle has {there:g} for this student, and {WORKSHEET} lowers that to {score:g}.")
        )
    return f"{score:.2f}".replace(".", "," if "," in row[sheet.columns["maximum"]] else ".")


def feedback(book: Gradebook, page_of: Callable[[Grade], bytes]) -> dict[str, bytes]:
    """Return the zip of feedback pages by its name, or nothing if there is no page for Moodle."""
    if not (folders := dict(_folders(book))):
        return {}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for folder, grade in folders.items():
            entry = zipfile.ZipInfo(f"{folder}_assignsubmission_file_/feedback.html", (2026, 1, 1, 0, 0, 0))
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, page_of(grade), zipfile.ZIP_DEFLATED)
    return {FEEDBACK: content.getvalue()}


def _folders(book: Gradebook) -> Iterator[tuple[str, Grade]]:
    """Yield the start of each folder's name in the feedback zip, and the grade that goes in it.

    Moodle reads the number as a group's in a team assignment, and as a participant's in any other.
    """
    if teams := {each: grade for each, grade in book.teams.items() if each.site is Site.MOODLE}:
        yield from ((_folder(each), grade) for each, grade in teams.items() if each.id.isdigit())
        return
    has_worksheet = bool(book.roster and book.roster.worksheet)
    for grade in book.grades:
        student, row = grade.student, grade.student.enrolment
        own = [each for each in student.submitters if each.site is Site.MOODLE and each.id.isdigit()]
        if row and row.participant and (student.submitters or student.teams or grade.overrides):
            yield _folder(own[0] if own else Submitter(row.participant, row.name or "Participant")), grade
        elif own and not has_worksheet and student.id == own[0].id:
            yield _folder(own[0]), grade


def _folder(submitter: Submitter) -> str:
    """Return `name_id` for a submitter. The name loses its underscores, because the importer splits at them."""
    return re.sub(r"[_/\\]", " ", submitter.name).lstrip(".~") + f"_{submitter.id}"
