import re
from pathlib import Path

import pytest

from retrylab.curriculum import COURSE
from retrylab.learner.course_map import CourseMap
from retrylab.learner.standing import LearnerStanding
from retrylab.workspace.originals import course_root
from retrylab.workspace.place import Place
from retrylab.workspace.progress import Progress
from tests.editing import sources
from tests.lessons import LESSONS

FIRST = {"ensure_line", "write_atomic", "ensure_account", "provision_sh"}
EXERCISES = "exercises/01_idempotency.ipynb"


@pytest.mark.parametrize(
    ("solved", "place", "advice"),
    [
        (set(), None, "ensure_folder, in notebooks/00"),
        ({"ensure_folder"}, None, "the lesson notebooks/01"),
        (set(), Place("notebooks/01_idempotency.ipynb", "code-01"), "the lesson notebooks/01"),
        (set(), Place(EXERCISES, "setup"), "ensure_line, in exercises/01"),
        ({"write_atomic"}, None, "ensure_account, in exercises/01"),
        ({"write_atomic"}, Place(EXERCISES, "ensure_line"), "ensure_line, in"),
        (FIRST, Place(EXERCISES, "provision_sh"), "the lesson notebooks/02"),
        (FIRST, Place("my own.ipynb"), "the lesson notebooks/02"),
        (set(COURSE.exercises()) - {"retry"}, None, "retry, which you skipped, in exercises/04"),
        (set(COURSE.exercises()), None, "That is all of them"),
    ],
)
def test_next_follows_the_learner(solved, place, advice):
    assert advice in LearnerStanding(COURSE, COURSE.originals, Progress(solved), place).advice


def test_the_map_marks_credit_and_each_link_leads_to_a_cell():
    html = CourseMap(
        LearnerStanding(COURSE, COURSE.originals, Progress({"retry"}, credit={"deploy": 6}), None), ".."
    )._repr_html_()
    assert "✓ retry<" in html
    assert "deploy 6/10<" in html
    links = re.findall(r'href="\.\./([^"#]+)#cell-id=([^"]+)"', html)
    to_exercises = {link for link in links if link[0].startswith("exercises/")}
    assert len(to_exercises) == len(COURSE.exercises()) - 1  # The warm-up is in lesson 00.
    assert {name for name, _ in set(links) - to_exercises} == {f"notebooks/{path.name}" for path in LESSONS}
    assert all(cell in sources(Path(course_root(), name)) for name, cell in links)
