"""The file that Canvas's gradebook imports. A blank cell would erase a grade there, so only final grades have a row."""

import re
from collections import Counter

from retrylab.grading.intake.matching import Student
from retrylab.grading.intake.roster import Enrolment
from retrylab.grading.intake.submitters import Site
from retrylab.grading.report.gradebook import Gradebook
from retrylab.grading.report.grades import Problem, tidy
from retrylab.grading.report.spreadsheet import as_text, to_csv


def render(book: Gradebook) -> dict[str, bytes]:
    """Return canvas.csv by its name. Whatever keeps a final grade out of it is added to the book's problems."""
    rows: list[list[object]] = [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", book.title],
        ["Points Possible", "", "", "", "", tidy(book.out_of or book.max_score)],
    ]
    named = [(grade, _identity_cells(grade.student)) for grade in book.grades if not _is_anonymous(grade.student)]
    claims = Counter(_found_by(cells) for grade, cells in named if grade.is_final or not any(cells[1:4]))
    for grade, cells in (each for each in named if each[0].is_final):
        if claims[_found_by(cells)] == 1:
            rows.append([*cells, book.scaled(grade.score, book.out_of)])
        elif any(cells[1:4]):
            grade.all_problems.append(Problem("canvas.csv has no row for this student, since another has the same id."))
    if anonymous := len(book.grades) - len(named):
        book.notes.append(f"canvas.csv leaves out anonymous hand-ins ({anonymous}): their codes are not Canvas's ids.")
    if book.roster and (most := book.roster.points.get(book.title)) not in (None, book.out_of or book.max_score):
        book.notes.append(f"In Canvas, {book.title} is out of {most:g}. To match it, give --out-of {most:g}.")
    return {"canvas.csv": to_csv(map(as_text, rows)).encode()}


def _is_anonymous(student: Student) -> bool:
    """Return whether a student came from an anonymous Canvas download, and has no row in the roster."""
    return any(each.site is Site.CANVAS_ANONYMOUS for each in student.submitters) and not student.enrolment


def _identity_cells(student: Student) -> list[str]:
    """Return the five cells that identify a student to Canvas.

    An ID such as `42 Kim` is left out, because Canvas reads the digits that it starts with, and would find user 42.
    """
    row, sites = student.enrolment or Enrolment(), {each.site: each for each in student.submitters}
    user = sites[Site.CANVAS].id if Site.CANVAS in sites else row.id
    if not user and sites.keys() == {Site.FOLDER} and not student.enrolment:
        user = sites[Site.FOLDER].id
    sis_id = row.sis_id or (sites[Site.GRADESCOPE].id if Site.GRADESCOPE in sites else "")
    return [student.name or student.id, "" if re.match(r"\s*\d+\D", user) else user, sis_id, row.login, row.section]


def _found_by(cells: list[str]) -> tuple[int, str]:
    """Return the column and the value by which Canvas will find this student.

    Canvas tries the three ids in turn, and then takes the first student of that name.
    """
    return next((at, cells[at]) for at in (1, 2, 3, 0) if cells[at])
