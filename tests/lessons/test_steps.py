import difflib
import json
from pathlib import Path

import pytest

from retrylab import check_step
from retrylab.checks.runner import judge
from retrylab.errors import UsageError
from retrylab.lessons.steps import all_steps
from tests.lessons import STEP_CELLS, answer_from, solved

pytestmark = pytest.mark.usefixtures("quick_sandboxes")

each_step = pytest.mark.parametrize("step", all_steps().values(), ids=all_steps())


def does_nothing(*arguments, **options):
    pass


@each_step
def test_a_step_has_a_hint_a_reason_and_an_answer_that_changes_at_most_three_lines(step):
    assert step.hints and step.debrief and step.points == 0
    before, after = ([line.strip() for line in text.splitlines()] for text in (step.old, step.new))
    changes = [line[0] for line in difflib.ndiff(before, after)]
    assert step.old != step.new
    assert max(changes.count("+"), changes.count("-")) <= 3


@pytest.mark.slow
@each_step
def test_a_step_fails_as_given_and_passes_as_solved(step, needs):
    needs(*step.needs)
    given = judge(step, answer_from(step, STEP_CELLS[step.id][0]))
    assert given.failures and not given.why_not_tried
    assert (verdict := judge(step, answer_from(step, solved(step)))).passed, verdict
    idle = answer_from(step, "%%writefile\n:") if step.script else does_nothing
    assert not judge(step, idle).passed


def test_a_failed_step_raises_no_error_and_shows_what_happened(capsys):
    check_step("has_line", lambda text, line: line in text)
    assert capsys.readouterr().out.startswith("Not yet.")


@pytest.mark.parametrize(("name", "message"), [("has-line", "Did you mean 'has_line'"), (does_nothing, "in quotes")])
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(UsageError, match=message):
        check_step(name, does_nothing)


@pytest.mark.slow
def test_steps_first_answers_and_wins_are_remembered_and_counted_but_earn_no_points(retrylab, python):
    retrylab("start", "course", "--no-launch")
    program = """
from retrylab import check_step, predict, puzzle
check_step("has_line", lambda text, line: line in text.splitlines())
check_step("append_line", lambda path, line: None)
print(predict("five_runs").choose("a"))
print(predict("five_runs").choose("b"))
game = puzzle("two_outages")
for move in game.solve():
    game.move(move)
"""
    done = python("-c", program, cwd="course/notebooks")
    assert done.stderr == ""
    assert "\nNot quite. No error" in done.stdout and "\nRight. The mode" in done.stdout
    kept = json.loads(Path("course/.retrylab/practice.json").read_text())
    assert (kept["steps"], kept["predictions"]) == ({"has_line": True}, {"five_runs": "Once"})
    assert kept["won"] == {"two_outages": 3}
    shown = retrylab("progress", "--dir", "course").stdout
    assert "in the lesson: 2 of " in shown and "\n0 of" in shown
