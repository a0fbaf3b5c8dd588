import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import httpx
import pytest

from retrylab.checks.starters import starter
from retrylab.curriculum import COURSE
from tests.course import judge
from tests.lessons import LESSONS
from tools.build_notebooks import ROOT, read

SOLUTIONS = sorted(ROOT.glob("solutions/*.ipynb"))
EXERCISES = sorted(ROOT.glob("exercises/*.ipynb"))


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(ROOT)))


def graded(path, role):
    return [cell for cell in read(path).cells if cell.metadata.get("nbgrader", {}).get(role)]


def test_the_exercises_are_the_solutions_with_the_answers_taken_out():
    made = {path.name: starter(json.loads(path.read_bytes()), COURSE.exercises_of(path.stem)) for path in SOLUTIONS}
    assert {path.name: json.loads(path.read_bytes()) for path in EXERCISES} == made, "run: retrylab author build ."
    assert "SOLUTION" not in str(made)


@each(SOLUTIONS)
def test_a_notebook_agrees_with_its_checks(path):
    exercises = COURSE.notebooks()[path.stem]
    assert [cell.metadata.nbgrader.grade_id for cell in graded(path, "solution")] == [each.id for each in exercises]
    assert [(cell.source, cell.metadata.nbgrader.points) for cell in graded(path, "grade")] == [
        (each.call, each.points) for each in exercises
    ]
    headings = re.findall(r"## `(\w+)` \((\d+) point", "\n".join(cell.source for cell in read(path).cells))
    assert headings == [(each.id, str(each.points)) for each in exercises]


STARTERS = [path for path in EXERCISES if path.stem != "10_capstone"]


@pytest.fixture(scope="module")
def nbval_report(tmp_path_factory, request):
    """One run of nbval, on the starters that the selected tests ask about."""
    tests = [test for test in request.session.items if "nbval_report" in getattr(test, "fixturenames", ())]
    chosen = [test.callspec.params["path"] for test in tests]
    folder = tmp_path_factory.mktemp("starters")
    options = ["-p", "no:tests.plugin", "-p", "no:cacheprovider", "--nbval-lax", "--nbval-current-env"]
    subprocess.run([sys.executable, "-m", "pytest", *options, "--junitxml=report.xml", *chosen], cwd=folder)
    return ElementTree.parse(folder / "report.xml")


@each(STARTERS)
@pytest.mark.slow
@pytest.mark.xdist_group("starters")
def test_nbval_fails_every_check_of_a_starter_and_nothing_else(path, nbval_report):
    cells = [case for case in nbval_report.iter("testcase") if path.stem in case.get("classname")]
    failures = [case.findtext("failure") for case in cells]
    code = [cell for cell in read(path).cells if cell.cell_type == "code"]
    assert [failure is not None for failure in failures] == [cell.source.startswith("check(") for cell in code]
    for starter_cell, failure in zip(code, failures[1:], strict=False):
        if failure and "not checked" not in failure:
            is_empty = re.search("NotImplementedError|not_implemented", starter_cell.source)
            assert ("no answer yet" if is_empty else "is not solved yet") in failure


def scripts(paths):
    """Each saved script that has a #! line. The broken ones in the lessons have none."""
    cells = [(path, cell.source.partition("\n")) for path in paths for cell in read(path).cells]
    return [
        pytest.param(text, id=f"{path.parent.name}/{path.stem}/{magic.split()[1]}")
        for path, (magic, _, text) in cells
        if magic.startswith("%%writefile") and text.startswith("#!/usr/bin/env bash")
    ]


@pytest.mark.parametrize("text", scripts([*LESSONS, *SOLUTIONS]))
def test_a_script_to_keep_passes_shellcheck_and_avoids_what_bash_3_2_lacks(text):
    shellcheck = subprocess.run(
        [Path(sys.executable).with_name("shellcheck"), "-"], input=text, capture_output=True, text=True
    )
    assert shellcheck.returncode == 0, shellcheck.stdout
    assert not re.search(
        r"BASHPID|EPOCH|SRANDOM|\{\w+\}>|wait -n|declare -A|mapfile|readarray|,,\}|\^\^\}|&>>|\|&", text
    )


@pytest.mark.parametrize("exercise_id", ["deploy", "deploy_sh"])
@pytest.mark.slow
def test_the_capstone_starts_as_a_deploy_that_works_on_a_good_day_and_scores_0(exercise_id, needs):
    needs(*COURSE.find(exercise_id).needs)
    [cell] = [cell for cell in read(ROOT / "exercises/10_capstone.ipynb").cells if cell.id == exercise_id]
    if exercise_id == "deploy":
        exec(cell.source, namespace := {"httpx": httpx, "Path": Path})
        answer = namespace["deploy"]
    else:
        (answer := Path("deploy.sh")).write_text(cell.source.partition("\n")[2])
    verdict = judge(exercise_id, answer)
    assert [result.status for result in verdict.results] == ["passed", *["failed"] * 10], str(verdict)
    assert verdict.score == 0


@each(LESSONS)
def test_a_lesson_is_stored_as_run_from_the_top_so_that_nbval_checks_every_cell(path):
    counts = [cell.execution_count for cell in read(path).cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    for cell in read(path).cells:
        if any(tag.startswith("nbval") for tag in cell.metadata.get("tags", [])):
            assert cell.metadata.tags == ["nbval-ignore-output"]
            assert "assert " in cell.source, "a cell whose output is not compared must check itself"
        assert "127.0.0.1:" not in str(cell.get("outputs")), "a port in an output differs on every run"
    assert not re.search(r"NBVAL_|/tmp/|/home/|site-packages|widget-state", path.read_text(encoding="utf-8"))


@each([*LESSONS, *SOLUTIONS, ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
def test_links_within_the_course_lead_somewhere(path):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text(encoding="utf-8"))
    assert [target for target in targets if not (path.parent / target).exists()] == []
