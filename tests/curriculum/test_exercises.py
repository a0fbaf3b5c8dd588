"""What every exercise must have."""

import json
from pathlib import Path

import pytest

from retrylab.curriculum import COURSE
from retrylab.errors import UsageError

each_exercise = pytest.mark.parametrize("exercise", COURSE.exercises().values(), ids=COURSE.exercises())
STORED_IDS = json.loads(Path(__file__).with_name("case_ids.json").read_text())


@each_exercise
def test_an_exercise_has_an_id_of_its_own_three_different_hints_and_distinct_cases(exercise):
    assert [each.id for group in COURSE.notebooks().values() for each in group].count(exercise.id) == 1
    assert len(set(exercise.hints)) == 3
    assert len({case.name for case in exercise.cases}) == len(exercise.cases) >= 3


@each_exercise
def test_a_case_keeps_the_id_that_stored_marks_know_it_by(exercise):
    ids, stored = [case.id for case in exercise.cases], STORED_IDS.get(exercise.id, [])
    assert len(set(ids)) == len(ids)
    assert set(stored) <= set(ids), "to reword a case's name, pass its old id as id="
    assert set(ids) <= set(stored), f"put this in case_ids.json: {json.dumps({exercise.id: ids})}"


def test_a_notebook_with_no_checks_is_told_where_they_go():
    with pytest.raises(UsageError, match=r"curriculum/n99_new\.py, or beside .*n99_new/__init__\.py"):
        COURSE.exercises_of("99_new")
