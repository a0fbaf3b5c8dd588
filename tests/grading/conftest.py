"""A grader that starts no kernel, for the tests of everything around one."""

from pathlib import Path

import pytest

from retrylab.checks.status import Status
from retrylab.grading import batch
from retrylab.grading.execute import marking
from retrylab.grading.execute.containment import Containment
from retrylab.grading.marks import Mark
from retrylab.grading.official import official
from retrylab.plots import Chart
from tests.grading.handins import students, write, zipped


def _mark_by_text(course, hand_in, conditions, still_wanted):
    """The worked solution passes, and any other answer fails. A file called `outage` breaks the machine."""

    def source(cells, name):
        return next((cell.source for cell in cells if cell.id == name), None)

    def mark(exercise):
        own = source(hand_in.cells, exercise.id)
        if own in (None, source(official(course, "exercises", hand_in.notebook), exercise.id)):
            return Mark(Status.MISSING, message="no answer was found.")
        if Path("outage").exists():
            return Mark(Status.UNJUDGED, message="The machine failed: no room.")
        if (
            own == source(official(course, "solutions", hand_in.notebook), exercise.id)
            and not Path("stricter").exists()
        ):
            return Mark(Status.PASSED, exercise.points)
        return Mark(Status.FAILED, message="wrong.")

    return {each.id: mark(each) for each in course.exercises_of(hand_in.notebook)}


class Instructor:
    """Grades into `out`, and keeps the last run's results."""

    def grade(self, *inputs, roster=None, **options):
        """An input is a path, or the files of a new zip."""
        paths = [
            zipped(f"download-{len(list(Path().glob('*.zip')))}.zip", each) if isinstance(each, dict) else Path(each)
            for each in inputs
        ]
        if roster:
            options["roster"] = write(".", {"roster.csv": roster.encode()}) / "roster.csv"
        self.book = batch.grade(paths, Path("out"), progress=self._count, **options)
        self.students = students("out")
        return self.scores

    def _count(self, done, total, unchanged):
        self.notebooks_run = total

    def override(self, *rows):
        Path("out/overrides.csv").write_text("\n".join(["student,exercise,points,comment", *rows]))
        return self.grade()

    @property
    def scores(self):
        return {name: each["score"] if each["final"] else None for name, each in self.students.items()}

    @property
    def problems(self):
        return {name: " ".join(each["problems"]) for name, each in self.students.items() if each["problems"]}

    @property
    def changes(self):
        return {each.id: (each.before, each.after) for each in self.book.changes}

    @property
    def notes(self):
        return "\n".join(self.book.notes)


@pytest.fixture
def instructor(monkeypatch):
    monkeypatch.setattr(marking, "mark_notebook", _mark_by_text)
    monkeypatch.setattr(Containment, "strongest", lambda *hidden: Containment(False, "it is not installed"))
    monkeypatch.setattr(Chart, "png", "")
    return Instructor()
