"""What one exercise earned, and why."""

import re
from dataclasses import dataclass, replace
from typing import Any

from retrylab.checks.exercise import Exercise
from retrylab.checks.status import Status
from retrylab.checks.verdict import CaseResult, Verdict
from retrylab.grading.pictures import MAX_SKETCH

WORDS = {Status.PASSED: "passed", Status.FAILED: "failed", Status.MISSING: "missing", Status.UNJUDGED: "ungraded"}
"""What the reports call each status."""
MAX_DETAIL = 5000
_NO_CASES = (Status.FAILED, Status.MISSING, Status.UNJUDGED)


@dataclass(frozen=True)
class Mark:
    status: Status
    score: int = 0
    message: str = ""
    """A summary that is the same in every run. A counterexample may hold a measured time, so it is only in `cases`."""
    cases: tuple[CaseResult, ...] = ()
    note: str = ""
    pictures: tuple[str, ...] = ()
    """Sketches, until the store has drawn them, and then the store's names for the drawings."""
    failed_import: bool = False
    """Whether an import that it needs failed. The student's machine may have had the module."""

    @classmethod
    def from_report(cls, exercise: Exercise, report: Any, *, cell_passed: bool) -> "Mark":
        """Return the mark that a kernel's report of the check gives.

        Points need a result for every official case. The report is checked, because it came from the student's kernel.
        """
        match report:
            case {"exercise": exercise.id, "cases": [], "why_not_tried": str(why), "status": status} if (
                status in _NO_CASES
            ):
                return cls(Status(status), message=_cleaned(why))
            case {"exercise": exercise.id, "cases": list(rows), "pictures": list(drawn)} if _is_complete(
                exercise, rows
            ):
                pairs = zip(exercise.cases, rows, strict=True)
                cases = tuple(CaseResult.of(case, status, _cleaned(detail)) for case, (_, status, detail) in pairs)
                pictures = tuple(each for each in drawn[:2] if isinstance(each, str) and len(each) <= MAX_SKETCH)
                verdict = Verdict(exercise, cases)
                if verdict.passed == cell_passed:
                    return cls(verdict.status, verdict.score, _summary(verdict), cases, pictures=pictures)
        return cls(Status.FAILED, message="the official check gave no verdict, because this code interferes with it.")

    @classmethod
    def of_stored(cls, stored: dict[str, Any]) -> "Mark":
        """Make a `Mark` from its stored JSON."""
        cases = tuple(CaseResult(**each) for each in stored["cases"])
        return replace(cls(**stored), status=Status(stored["status"]), cases=cases, pictures=tuple(stored["pictures"]))

    @property
    def word(self) -> str:
        """The mark's status, as the reports word it."""
        return WORDS[self.status]

    @property
    def failures(self) -> list[CaseResult]:
        """The results of the cases that failed."""
        return [case for case in self.cases if case.status == "failed"]

    @property
    def merit(self) -> tuple[bool, bool, int, bool]:
        """A key that ranks the marks of one answer's candidates.

        A candidate that could not be judged may have been right, so only a pass beats it.
        """
        return self.status is Status.PASSED, self.status is Status.UNJUDGED, self.score, self.status is Status.FAILED


def _is_complete(exercise: Exercise, rows: list[Any]) -> bool:
    """Say whether `rows` has a valid result for every case of the exercise, in order."""
    return len(rows) == len(exercise.cases) and all(
        isinstance(row, list) and len(row) == 3 and row[0] == case.id and row[1] in ("passed", "failed", "not run")
        for row, case in zip(rows, exercise.cases, strict=True)
    )


def _cleaned(text: object) -> str:
    """Return the text shortened, printable, and without memory addresses, which differ from run to run."""
    short = re.sub(r" at 0x[0-9a-f]+", "", str(text)[:MAX_DETAIL])
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in short)


def _summary(verdict: Verdict) -> str:
    """Return a verdict's headline and its first failure, or nothing for a pass."""
    if verdict.passed:
        return ""
    told = verdict.headline.partition(": ")[2] + "."
    if verdict.failures:
        first = verdict.failures[0]
        reasons = re.findall(r"^Your (?:code|script) (?:raised|called|made|was|used) .*", first.detail, re.MULTILINE)
        told += f" First failure: {first.name}."
        if reasons and not first.hidden:
            told += f" {reasons[0]}"
    return told
