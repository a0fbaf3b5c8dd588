"""The grades as JSON, and as a spreadsheet."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from retrylab.checks.status import Status
from retrylab.grading.intake.roster import Enrolment
from retrylab.grading.report.gradebook import Gradebook
from retrylab.grading.report.grades import Grade
from retrylab.grading.report.spreadsheet import as_text, to_csv
from retrylab.version import VERSION

FORMAT = 1


def render(book: Gradebook) -> dict[str, bytes]:
    """Return the bytes of `grades.csv` and `grades.json`, by file name."""
    return {
        # Without a byte order mark, Excel garbles names.
        "grades.csv": to_csv(map(as_text, _table(book))).encode("utf-8-sig"),
        "grades.json": json.dumps(_document(book), indent=2, ensure_ascii=False).encode(errors="replace") + b"\n",
    }


def _document(book: Gradebook) -> dict[str, Any]:
    """Return the content of grades.json."""

    def exercises(grade: Grade) -> dict[str, Any]:
        return {
            exercise.id: {
                "status": (mark := grade.marks[exercise.id]).word,
                "score": grade.points(exercise.id) or 0,
                "max_score": exercise.points,
                "message": " ".join(filter(None, [mark.message, mark.note])),
                "failed_cases": [case.name for case in mark.failures],
                "overridden": grade.overridden_points(exercise.id) is not None,
                "comment": grade.comment(exercise.id),
            }
            for exercise in book.exercises
        }

    students = [
        {
            "id": grade.student.id,
            "name": grade.student.name,
            "score": grade.score,
            "max_score": book.max_score,
            "final": grade.is_final,
            "problems": grade.problems,
            "comment": grade.comment(),
            "late": grade.late,
            "files": grade.files,
            "roster": asdict(grade.student.enrolment) if grade.student.enrolment else None,
            "feedback": grade.page,
            "exercises": exercises(grade),
        }
        for grade in book.grades
    ]
    about = {"notebooks": book.notebooks, "protection": book.containment.name, "notes": book.notes}
    return {"format": FORMAT, "version": VERSION, **about, "students": students}


def _table(book: Gradebook) -> Iterable[Sequence[object]]:
    """Yield the rows of grades.csv."""

    def cell(grade: Grade, name: str) -> object:
        points, mark = grade.points(name), grade.marks[name]
        if points is not None:
            return points
        return mark.word if mark.status is Status.UNJUDGED else ""

    names = [exercise.id for exercise in book.exercises]
    known = ["roster_id", "sis_id", "login", "email", "section"] if book.roster else []
    yield ["id", "name", *known, "score", "max_score", *names, "late", "problems"]
    for grade in book.grades:
        row = grade.student.enrolment or Enrolment()
        ids = [row.id, row.sis_id, row.login, row.email, row.section][: len(known)]
        scores = [grade.score if grade.is_final else "", book.max_score, *(cell(grade, name) for name in names)]
        yield [
            grade.student.id,
            grade.student.name,
            *ids,
            *scores,
            "late" if grade.late else "",
            " ".join(grade.problems),
        ]
