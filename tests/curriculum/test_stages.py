"""A learner can do a large exercise one stage at a time, and is never blamed for a stage that is still to come."""

import re
from dataclasses import replace

import pytest

from retrylab.curriculum import COURSE
from tests.course import judge
from tests.curriculum.partial_answers import PARTIAL
from tools.build_notebooks import ROOT, read

pytestmark = pytest.mark.usefixtures("quick_sandboxes")

STAGED = {name: exercise for name, exercise in COURSE.exercises().items() if exercise.stages}


@pytest.mark.parametrize("exercise", STAGED.values(), ids=STAGED)
def test_each_case_is_in_one_stage_and_the_statement_names_the_same_stages(exercise):
    assert sorted(case for cases in exercise.stages.values() for case in cases) == sorted(
        each.id for each in exercise.cases
    )
    notebook, cell_id = COURSE.originals.statement_places()[exercise.id]
    [statement] = [cell.source for cell in read(ROOT / notebook).cells if cell.id == cell_id]
    named = re.findall(r"\*\*Stage (\d): (.*?)\.\*\*", statement)
    assert named == [(str(number), name) for number, name in enumerate(exercise.stages, 1)]


def test_every_exercise_with_stages_has_a_partial_answer():
    assert {name for name, _, _ in PARTIAL} == set(STAGED)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "done", "answer"), PARTIAL, ids=[f"{name}-{done}" for name, done, _ in PARTIAL])
def test_the_verdict_on_a_partial_answer_leads_with_the_next_stage(name, done, answer, needs):
    exercise = STAGED[name]
    needs(*exercise.needs)
    wanted = [case for cases in list(exercise.stages.values())[: done + 1] for case in cases]
    verdict = judge(replace(exercise, cases=[case for case in exercise.cases if case.id in wanted]), answer)
    text = str(verdict)
    assert text.split("\n\n")[1].startswith(f"Stage {done + 1} fails"), text
    assert re.findall(r"(?m)^passes +Stage (\d)", text) == [str(number) for number in range(1, done + 1)], text
