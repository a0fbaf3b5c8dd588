"""A ledger for a grades folder that has none, made from its reports. They hold the marks, and not the notebooks."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup

from retrylab.checks.course import Course
from retrylab.checks.status import Status
from retrylab.checks.verdict import CaseResult
from retrylab.errors import UsageError
from retrylab.grading.intake import canvas, moodle
from retrylab.grading.intake.handins import Flaw, HandIn, Unused, Work
from retrylab.grading.intake.roster import Enrolment, Roster
from retrylab.grading.intake.submitters import Site, Submitter
from retrylab.grading.ledger import LastGrade, Ledger
from retrylab.grading.marks import WORDS, Mark

_STATUSES = {word: status for status, word in WORDS.items()}


class _NeedsAPack(Exception):
    pass


def recover(course: Course, root: Path) -> Ledger:
    """Rebuild a ledger from a folder's reports. It is empty if the folder has none."""
    try:
        document = json.loads((root / "grades.json").read_bytes())
        if document["format"] == 1:
            return _ledger(course, root, document)
    except _NeedsAPack as lack:
        raise UsageError(f"{root} holds grades for {lack}. Name its pack with --course.") from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        if not ((root / ".grading" / "reports.json").exists() and any(root.glob("feedback/*.html"))):
            return Ledger()
    raise UsageError(
        f"{root} holds grades, but its grades.json cannot be read, so nothing can be added to them. "
        "Restore that file, or give --fresh and every download."
    )


def _ledger(course: Course, root: Path, document: dict[str, Any]) -> Ledger:
    """Build a `Ledger` from the content of an old `grades.json` and the feedback pages beside it."""
    students, notebooks = document["students"], document["notebooks"]
    if absent := [name for name in notebooks if name not in course.assignments]:
        raise _NeedsAPack(absent[0])
    rows = [Enrolment(**each["roster"]) for each in students if each["roster"]]
    ledger = Ledger(notebooks, is_named=True, title=_title(root, notebooks), roster=Roster(rows) if rows else None)
    for student in students:
        work = Work(list(_hand_ins(course, root, student)))
        statuses = [_STATUSES[mark["status"]] for mark in student["exercises"].values()]
        for notebook in (each for each in notebooks if each not in student["files"]):
            mark = student["exercises"].get(course.exercises_of(notebook)[0].id)
            if mark and _STATUSES[mark["status"]] is Status.UNJUDGED:
                why = mark["message"].rstrip(".")
                work.unused.append(Unused(f"The file for {notebook}", Flaw.DAMAGED, why, named=[notebook]))
        if work.hand_ins or work.unused or not student["roster"]:
            ledger.history[_submitter(course, student)] = work
        is_final = student.get("final", bool(student["files"]) and Status.UNJUDGED not in statuses)
        score = student["score"] if is_final else None
        ledger.standings[student["id"]] = LastGrade(score, score)
    return ledger


def _title(root: Path, notebooks: list[str]) -> str | None:
    """Return the title that the instructor gave, from the heading of canvas.csv, or None."""
    if not (root / "canvas.csv").is_file():
        return None
    heading = next(csv.reader((root / "canvas.csv").read_text("utf-8", "replace").splitlines()), [])
    title = "".join(heading[5:6])
    return None if title in ("", "retrylab", *notebooks) else title


def _in_canvas(course: Course, file: str, student: dict[str, Any]) -> canvas.Entry | None:
    """Read a file's name as a name from Canvas, or return None."""
    return canvas.read_name(file, canvas.Known(tuple(course.assignments), {student["id"]}))


def _submitter(course: Course, student: dict[str, Any]) -> Submitter:
    """Work out who handed in a student's files, from the file names in an old `grades.json`."""
    for top in (file.partition("/")[0] for file in student["files"].values()):
        if named := moodle.read_name(top):
            return named[0]
        if (entry := _in_canvas(course, top, student)) and student["id"] in (entry.submitter.id, Path(top).stem):
            return entry.submitter
    # With no file to go by, the id will match the site's own when this student hands in again.
    return Submitter(student["id"], "" if student["roster"] else student["name"], Site.FOLDER)


def _hand_ins(course: Course, root: Path, student: dict[str, Any]) -> Iterator[HandIn]:
    """Yield a `HandIn`, with its old marks but no cells, for each of a student's files in an old `grades.json`."""
    details = _counterexamples(root / "feedback" / Path(student["feedback"]).name)
    for notebook, file in student["files"].items():
        marks = {}
        for exercise in course.exercises_of(notebook):
            stored = student["exercises"].get(exercise.id, {"status": "missing", "score": 0, "message": ""})
            cases = details.get(exercise.id) or [CaseResult(name, "failed") for name in stored.get("failed_cases", [])]
            status, message = _STATUSES[stored["status"]], stored["message"]
            note = message if status is Status.PASSED else ""
            marks[exercise.id] = Mark(status, stored["score"], "" if note else message, tuple(cases), note)
        entry = _in_canvas(course, file, student) if "/" not in file else None
        yield HandIn(notebook, file, number=entry.attachment if entry else 0, late=student["late"], marks=marks)


def _counterexamples(page: Path) -> dict[str, list[CaseResult]]:
    """Read the results of each exercise's cases from a feedback page."""
    found: dict[str, list[CaseResult]] = {}
    if not page.is_file():
        return found
    for row in BeautifulSoup(page.read_bytes(), "html.parser").select("ul.cases > li"):
        heading, label = row.find_previous("h3"), row.span
        if heading and heading.code and label:
            name = str(label.next_sibling or "").strip()
            if row.pre:
                case = CaseResult(name, "failed", row.pre.text)
            else:
                case = CaseResult(name, "passed" if row.select("span.passed") else "not run")
            found.setdefault(heading.code.text, []).append(case)
    return found
