"""The program that grades one submission inside Gradescope's container.

Usage: python -m retrylab.grading.gradescope SUBMISSION RESULTS [--reveal] NOTEBOOK...
"""

import json
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

from retrylab.checks.exercise import Exercise
from retrylab.checks.status import Status
from retrylab.errors import Question
from retrylab.grading.batch import grade
from retrylab.grading.marks import Mark
from retrylab.start_up import skip_slow_imports
from retrylab.storage import write_whole
from retrylab.workspace.originals import PACKS, course_root
from retrylab.workspace.packs import packs_in


def _test(exercise: Exercise, mark: Mark, reveal: bool) -> dict[str, Any]:
    """Return one exercise's mark as an entry of `tests` in Gradescope's results."""
    details = [(case.name, case.detail if reveal or not case.hidden else "A hidden case.") for case in mark.failures]
    failures = [f"FAILED  {name}\n{textwrap.indent(detail, '  ')}" for name, detail in details]
    passed = mark.status is Status.PASSED
    why = "the grader could not check this." if mark.status is Status.UNJUDGED else mark.message
    told = [exercise.debrief] if passed else failures or [f"{mark.word}: {why}"]
    return {
        "name": exercise.id,
        "score": mark.score,
        "max_score": exercise.points,
        "status": "passed" if passed else "failed",
        "output": "\n\n".join(filter(None, [*told, mark.note])),
        "output_format": "text",
        "visibility": "visible",
    }


def main(submission: Path, results: Path, words: list[str]) -> None:
    """Grade one submission, and write its score and feedback to Gradescope's results file."""
    notebooks, packs = [word for word in words if word != "--reveal"], packs_in(course_root() / PACKS)
    try:
        with tempfile.TemporaryDirectory(prefix="retrylab-") as folder:
            book = grade(submission, Path(folder), packs=packs, only=notebooks, one_student=True)
    except Question as question:  # Gradescope takes no result without a score.
        output = f"This is not a final score. Show your instructor this message.\n{question}"
        write_whole(results, json.dumps({"score": 0, "output": output, "output_format": "text"}).encode())
        return
    [only] = book.grades
    tests = [_test(exercise, only.marks[exercise.id], "--reveal" in words) for exercise in book.exercises]
    told = only.advice
    if not only.is_final:
        told = ["This is not a final score. Submit again, or tell your instructor.", *told]
    document = {"score": only.score, "output": "\n".join(told), "output_format": "text", "tests": tests}
    write_whole(results, json.dumps(document, indent=2).encode())


if __name__ == "__main__":
    skip_slow_imports()
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
