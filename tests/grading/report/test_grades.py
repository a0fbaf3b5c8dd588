"""What is no fair zero, and what the pages say."""

import json
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from tests.grading.handins import Notebook, right, starter, table, wrong

BOTH = ["04_backoff", "09_retry_budgets"]
FOREIGN = json.dumps({"cells": [{"cell_type": "code", "source": "import pandas"}]}).encode()
NO_ANSWER = {
    "a starter": {"lab.ipynb": starter()},
    "a starter with a stray cell": {"lab.ipynb": starter().add("x = 1")},
    "another course's": {"lab.ipynb": FOREIGN},
    "another course's under our name": {"09_retry_budgets.ipynb": FOREIGN},
    "the lesson": {"lab.ipynb": Notebook(folder="notebooks")},
    "a PDF": {"lab.pdf": b"%PDF"},
    "a photo": {"lab.jpg": b"\xff"},
    "a script": {"lab.py": b"def amplification(): pass"},
    "an empty zip": {"lab.zip": b"PK\5\6" + bytes(18)},
    "cut short": {"lab.ipynb": bytes(right())[:900]},
}


def page(name):
    return BeautifulSoup(Path("out", name).read_bytes(), "html.parser")


@pytest.mark.parametrize("files", NO_ANSWER.values(), ids=NO_ANSWER)
def test_the_wrong_file_alone_or_as_one_of_two_is_a_problem_and_no_grade(files, instructor):
    download = {f"{who}/{name}": content for who in "ab" for name, content in files.items()}
    assert instructor.grade(download | {"b/4.ipynb": Notebook(BOTH[0])}, only=BOTH) == {"a": None, "b": None}
    assert (table("out/canvas.csv")[2:], [row[2] for row in table("out/grades.csv")[1:]]) == ([], ["", ""])
    for who in "ab":
        assert f"{who}/{next(iter(files))}" in instructor.problems[who]
        own = page(f"feedback/{who}.html")
        assert (own.h1.text, "sh run submit" in own.text) == (f"{who}: not graded yet", True)
        assert "column" not in own.body.text


def test_a_notebook_that_is_simply_absent_costs_its_points_with_a_problem(instructor):
    files = {"a/9.ipynb": right(), f"a/{BOTH[1]}.pdf": b"%PDF", "a/README.md": b""}
    assert instructor.grade(files, only=BOTH) == {"a": 6}
    assert instructor.problems == {"a": "No notebook for 04_backoff was handed in."}


@pytest.mark.parametrize(
    "names", [("ana_1_91_final", "ana_1_92_draft"), ("ana_1_92_final", "ana_1_91_draft"), ("1/a", "1/b")]
)
def test_a_draft_with_a_final(names, instructor):
    assert instructor.grade({f"{names[0]}.ipynb": right(), f"{names[1]}.ipynb": wrong()}) == {"1": 6}
    assert "2 versions" in instructor.problems["1"]


def test_canvass_second_upload_of_a_file_replaces_the_first(instructor):
    assert instructor.grade({"ana_1_91_lab.ipynb": right(), "ana_1_92_lab-1.ipynb": wrong()}) == {"1": 4}
    assert "which scored 6" in instructor.problems["1"]


def test_versions_past_the_limit_are_named(instructor):
    instructor.grade({f"a/{number}.ipynb": wrong(number) for number in range(6)})
    assert "a/0.ipynb could not be graded" in instructor.problems["a"]


def test_a_students_page_has_none_of_the_instructors_notes(instructor):
    Path("outage").touch()
    instructor.grade({"doejane_999_1_a.ipynb": right()}, roster="Name,ID\nJane Doe,101\n")
    assert all(word in instructor.problems["999"] for word in ("roster", "101", "no room"))
    assert not any(word in page("feedback/999.html").body.text for word in ("roster", "101", "no room"))


def test_the_class_page_goes_worst_first_and_tells_namesakes_apart(instructor):
    backoff = Notebook(BOTH[0]).drop("retry_sh")
    files = {"1/9.ipynb": wrong(), "2/9.ipynb": right(), "1/4.ipynb": backoff, "2/4.ipynb": backoff}
    instructor.grade(files, roster="Name,ID\nAna,1\nAna,2\n")
    index = page("index.html")
    assert [each["id"] for each in index.select("h3")][:2] == ["retry_sh", "amplification"]
    assert (index.h3.find_next("p").text, index.details.a.text) == ("Nobody tried it.", "Ana (1)")
    for each in index, page("feedback/1.html"):
        targets = [link["href"] for link in each.select('table a[href^="#"]')]
        assert targets
        assert all(each.select(f"h3{target}") for target in targets)


@pytest.mark.slow
def test_both_pages_fit_a_phone(instructor, chromium):
    name = "Wolfeschlegelsteinhausenbergerdorff" * 2
    instructor.grade({f"{name}/{name}.ipynb": wrong(), "b/5.ipynb": Notebook("05_stampede")}, only=["5", "9"])
    chromium.set_viewport_size({"width": 320, "height": 600})
    for path in Path("out").rglob("*.html"):
        chromium.goto(path.resolve().as_uri())
        assert chromium.evaluate("document.documentElement.scrollWidth") <= 320, path
