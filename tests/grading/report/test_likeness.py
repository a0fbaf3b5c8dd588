import inspect
import re
import textwrap
from pathlib import Path

import pytest

from retrylab.curriculum import COURSE
from retrylab.grading.cells import Cell
from retrylab.grading.report.likeness import is_the_solution
from tests.answers import bank
from tests.grading.handins import Notebook

CAPSTONE = "10_capstone"


def noted(notebook, exercise_id, source):
    return is_the_solution(COURSE, notebook, COURSE.find(exercise_id), [Cell(source)])


@pytest.mark.parametrize(("exercise_id", "name"), [("deploy", "deadline"), ("deploy_sh", "window")])
def test_other_names_and_comments_make_no_difference_and_other_code_does(exercise_id, name):
    worked = Notebook(CAPSTONE).source(exercise_id)
    disguised = re.sub(rf"\b{name}\b", "the_end", worked)
    disguised = re.sub(r"(?m)^( *)# .*", r"\1# Mine.", disguised)
    assert disguised.count("the_end") > 1
    assert noted(CAPSTONE, exercise_id, disguised)
    assert not noted(CAPSTONE, exercise_id, re.sub(r"\b2\b", "3", worked))


def test_a_short_solution_means_nothing():
    assert not noted("04_backoff", "retry", Notebook("04_backoff").source("retry"))


@pytest.mark.slow
def test_no_answer_of_the_bank_is_noted():
    """One of them is the worked `provision_sh`, which adds too little to its starter for that to mean anything."""
    found = []
    for notebook in COURSE.assignments:
        for exercise in COURSE.exercises_of(notebook):
            for answer in bank(exercise.id):
                if exercise.script:
                    source = f"%%writefile {exercise.script}\n{textwrap.dedent(answer.text)}"
                else:
                    source = textwrap.dedent(inspect.getsource(answer)) if inspect.isfunction(answer) else ""
                    source = re.sub(r"(?m)^@(right|wrong|advised).*\n", "", source).replace(
                        answer.__name__, exercise.id
                    )
                found += [(exercise.id, answer.__name__)] if noted(notebook, exercise.id, source) else []
    assert found == []


def test_the_class_page_says_so_and_the_student_keeps_the_points(instructor):
    assert instructor.grade({"ana/10.ipynb": Notebook(CAPSTONE)}) == {"ana": instructor.book.max_score}
    page = Path("out/index.html").read_text()
    assert "same as the worked solution" in page
    assert "<li><code>deploy</code>: " in page
    assert "same as the worked solution" not in Path("out/feedback/ana.html").read_text()
