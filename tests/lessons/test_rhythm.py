"""Every lesson gives the learner something to do, and often."""

import ast
import re

import pytest

from retrylab.lessons.predictions import all_predictions
from retrylab.lessons.steps import all_steps
from retrylab.play import PUZZLES
from tests.lessons import LESSONS, STEP_CELLS, calls_in
from tools.build_notebooks import read

each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def is_step(cell):
    return "step" in cell.metadata.get("tags", [])


def used(function):
    return [name for path in LESSONS for cell in read(path).cells for name in calls_in(cell, function)]


@pytest.mark.parametrize("path", LESSONS[1:], ids=lambda path: path.stem)
def test_a_lesson_has_two_predictions_a_puzzle_and_three_steps(path):
    cells = read(path).cells
    assert sum(len(calls_in(cell, "predict")) for cell in cells) >= 2
    assert any(calls_in(cell, "puzzle") for cell in cells)
    assert sum(map(is_step, cells)) >= 3


@each_lesson
def test_a_learner_never_reads_more_than_450_words_with_nothing_to_do(path):
    words = 0
    for cell in read(path).cells:
        if is_step(cell) or calls_in(cell, "predict") or calls_in(cell, "puzzle"):
            words = 0
        elif cell.cell_type == "markdown":
            words += len(cell.source.split())
        assert words <= 450, cell.id


def test_each_prediction_and_each_step_is_in_exactly_one_lesson():
    assert sorted(used("predict")) == sorted(all_predictions())
    assert sorted(used("check_step")) == sorted(all_steps()) == sorted(STEP_CELLS)


def test_each_puzzle_that_a_lesson_names_exists():
    named = {
        name for path in LESSONS for cell in read(path).cells for name in re.findall(r'puzzle\("(\w+)"', cell.source)
    }
    assert set(used("puzzle")) < named <= set(PUZZLES)


@pytest.mark.parametrize("prediction", all_predictions().values(), ids=all_predictions())
def test_a_prediction_has_one_right_choice_and_a_reply_for_each(prediction):
    choices = prediction.choices
    assert 2 <= len(choices) <= 4
    assert sum(choice.is_right for choice in choices) == 1
    assert len({choice.text for choice in choices}) == len({choice.reply for choice in choices}) == len(choices)


@each_lesson
def test_a_cell_proves_each_prediction_and_the_cover_hides_no_step(path):
    cells = read(path).cells
    for index in (index for index, cell in enumerate(cells) if calls_in(cell, "predict")):
        assert cells[index + 1].get("outputs"), cells[index].id
        assert not any(map(is_step, cells[index + 1 : index + 3])), cells[index].id


@each_lesson
def test_no_other_cell_uses_what_a_step_defines(path):
    cells = [cell for cell in read(path).cells if cell.cell_type == "code" and not cell.source.startswith("%%")]
    theirs = {name for cell in cells for name in calls_in(cell, "check_step")}
    for cell in cells:
        nodes = ast.walk(ast.parse(cell.source))
        names = {getattr(node, "id", None) or getattr(node, "name", None) for node in nodes}
        assert names & theirs <= set(calls_in(cell, "check_step")), cell.id
