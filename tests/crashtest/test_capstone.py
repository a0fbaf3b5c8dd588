"""The capstone's Bash deploy, as the learner gets it and as it is solved."""

import pytest

from tests.crashtest.scripts import API
from tools.build_notebooks import ROOT, read

pytestmark = pytest.mark.slow

START = f"""
    migrate() {{ cksum < "$1" > "schema.$$" && mv "schema.$$" schema; }}
    export -f migrate
    BUDGET=60 TIMEOUT=10 bash deploy.sh {API} . 42
"""


@pytest.fixture
def deploy(trial, folder, needs):
    def run(edition):
        needs("curl", "flock")
        [cell] = [each for each in read(ROOT / edition / "10_capstone.ipynb").cells if each.id == "deploy_sh"]
        (folder / "deploy.sh").write_text(script := cell.source.partition("\n")[2])
        return trial(START, None, api=True), script.splitlines()

    return run


def test_the_broken_deploys_faults_are_named_by_line(deploy):
    result, lines = deploy("exercises")
    named = [(each.fault, lines[each.line - 1], each.damage) for each in result.findings if each.file == "deploy.sh"]
    for fault, line, damage in [
        ("again", "curl", "POST /charges takes effect twice"),
        ("kill", 'touch "$root/deploy.lock"', "stopped by the leftover deploy.lock"),
        ("kill", "curl", "If someone then removes deploy.lock, the rerun exits 0, and 42.tar is empty"),
        ("race", 'touch "$root/deploy.lock"', "POST /charges takes effect twice"),
        ("network", "curl", "That run exits 0, and POST /charges takes effect twice"),
    ]:
        assert any(fault == each[0] and line in each[1] and damage in each[2] for each in named), (fault, damage)
    assert "after waits of 10, 10, 10 s, with no jitter" in str(result)


def test_the_worked_deploy_is_safe(deploy):
    result, _ = deploy("solutions")
    result.assert_safe()
    assert [each.refused.has_jitter for each in result.timelines] == [True, True]


@pytest.fixture
def lesson(needs):
    needs("curl", "flock")
    return {cell.id: cell.source for cell in read(ROOT / "notebooks" / "10_capstone.ipynb").cells}


def test_no_kill_of_the_lessons_deploy_ends_well(trial, lesson):
    result = trial(lesson["tool-broken-deploy"].partition("\n")[2], api=True)
    [kills] = result.sweeps
    assert kills.bad == len(kills.marks) > 0
    assert [(each.line, each.path) for each in result.findings] == [
        (12, "42.tar"),
        (15, "POST /charges"),
        (5, "42.tar"),
    ]


def test_the_lessons_repair_is_safe(trial, lesson):
    start = lesson["tool-broken-deploy"].partition("\n")[2].partition("if [ -e deploy.lock")[0]
    result = trial(start + lesson["tool-answer"].split("```")[1].removeprefix("bash"), None, api=True)
    result.assert_safe()
    assert "with no jitter" in str(result)
