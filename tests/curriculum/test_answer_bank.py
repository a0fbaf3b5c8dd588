import pytest

from retrylab import plots
from retrylab.checks.common.bank import catchers, narrowed
from retrylab.curriculum import COURSE
from tests.answers import bank
from tests.course import judge

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_sandboxes")]


def entries(*, right):
    return [
        pytest.param(exercise_id, answer, id=f"{exercise_id}-{answer.__name__}")
        for exercise_id in COURSE.exercises()
        for answer in bank(exercise_id)
        if (answer.fails is None) == right
    ]


@pytest.mark.parametrize("exercise_id", COURSE.exercises())
def test_the_bank_has_three_right_answers_and_four_wrong(exercise_id):
    wrong = [answer.fails is not None for answer in bank(exercise_id)]
    assert wrong.count(False) >= 3
    assert wrong.count(True) >= 4


@pytest.mark.parametrize("exercise", COURSE.exercises().values(), ids=COURSE.exercises())
def test_every_case_has_an_answer_that_fails_it(exercise):
    answers = bank(exercise.id)
    failed = {name for answer in answers for name in catchers(answer)}
    assert failed == {case.name for case in exercise.cases}
    advised = {name for answer in answers for name in getattr(answer, "advised", ())}
    assert advised == {case.name for case in exercise.advice}


@pytest.mark.parametrize(("exercise_id", "answer"), entries(right=True))
def test_a_right_answer_passes(exercise_id, answer, needs):
    needs(*COURSE.find(exercise_id).needs)
    verdict = judge(exercise_id, answer)
    assert verdict.passed, str(verdict)
    assert tuple(each.name for each in verdict.advice) == getattr(answer, "advised", ()), str(verdict)


@pytest.mark.parametrize(("exercise_id", "answer"), entries(right=False))
def test_a_wrong_answer_fails_in_the_case_that_names_its_mistake(exercise_id, answer, needs):
    """Only the gates and the named cases are tried here. `./run bench load` tries every case on every answer."""
    exercise = COURSE.find(exercise_id)
    needs(*exercise.needs)
    assert catchers(answer) <= {case.name for case in exercise.cases}, "@wrong names a case that does not exist"
    verdict = judge(narrowed(exercise, answer), answer)
    assert not verdict.passed
    assert catchers(answer) <= {failure.name for failure in verdict.failures}, str(verdict)
    assert all(failure.detail for failure in verdict.failures)
    assert "retrylab-" not in str(verdict), "a scratch folder's name is showing"
    assert verdict.score < verdict.exercise.points
    for picture in verdict.pictures:
        getattr(plots, picture.plot)(*picture.arguments).save("verdict.png")
