"""The tests that lean on the operating system, run again as if on a Mac."""

import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
BANK, UNRULY = "tests/curriculum/test_answer_bank.py", "tests/checks/test_unruly_answers.py"


@pytest.fixture(autouse=True)
def like_macos(monkeypatch):
    if sys.platform == "linux":
        monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/like_macos"))


def test_the_mode_reaches_a_sandbox(python):
    script = "import psutil, retrylab.faults as f; print(f.in_new_process(lambda: psutil.Process().parent().status()))"
    assert python("-c", script).stdout == "returned 'running'\n"


@pytest.mark.parametrize(
    "selection",
    [
        [BANK, "-k", "locked_sh-dies_of_term or exclusive-waits or exclusive-flock"],
        [UNRULY, "-k", "blocks or daemon or leaves_no_process"],
        ["tests/sandbox/test_limits.py", "tests/faults/test_api.py", "-k", "test_limits or accept or refus"],
        ["tests/sandbox/test_families.py", "-k", "an_answer"],
        ["tests/test_cli.py", "-k", "doctor"],
    ],
    ids=["locks", "unruly answers", "limits and sockets", "families", "doctor"],
)
def test_verdicts_are_the_same(python, selection):
    result = python("-m", "pytest", "-q", "-p", "no:cacheprovider", *selection, cwd=ROOT)
    assert result.returncode == 0, result.stdout
