"""A student's page, as a browser shows it."""

from pathlib import Path

import pytest

from retrylab.curriculum import COURSE
from retrylab.grading import batch
from tests.grading.handins import Notebook, write

pytestmark = pytest.mark.slow

IN_PLACE = "def full_jitter(attempt, base, cap, rng):\n    return min(cap, base * 2.0 ** min(attempt, 1000))"


def test_names_are_code_and_a_picture_is_inside_its_own_case(chromium):
    notebook = Notebook("05_stampede").drop("equal_jitter", "decorrelated_jitter", "beat_the_stampede", "jitter_sh")
    write("in", {"a/5.ipynb": notebook.set("full_jitter", IN_PLACE), "b/x.pdf": b"%PDF"})
    [grade, _] = batch.grade(Path("in"), Path("out"), jobs=2).grades
    first, *others = grade.marks["full_jitter"].failures
    assert others

    chromium.goto(Path("out/feedback/a.html").resolve().as_uri())
    [case] = chromium.locator("li:has(img)").all_inner_texts()
    assert case.startswith(f"Failed: {first.name}")
    text = chromium.inner_text("body")
    assert 'hint("full_jitter")' in text
    assert not any(hint[:30] in chromium.content() for hint in COURSE.find("full_jitter").hints)

    for page in Path("out").rglob("*.html"):
        chromium.goto(page.resolve().as_uri())
        assert "<code>" not in chromium.inner_text("body")
    chromium.goto(Path("out/feedback/b.html").resolve().as_uri())
    assert chromium.locator(".notice code").all_inner_texts() == ["sh run submit"]
