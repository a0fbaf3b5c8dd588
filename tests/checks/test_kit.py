"""What a pack's checks are written with."""

import json
import multiprocessing
import os
from pathlib import Path

import numpy as np
import pytest

from retrylab.checks.exercise import Exercise
from retrylab.faults import Script, in_new_process
from retrylab.kit import Failure, expect, expect_survives_kills, expect_survives_races
from tests.course import judge

FILE = Path("file")


def verdict_of(sweep, job, inspect, setup=None):
    exercise = Exercise(id="trial", points=1)
    exercise.case("survives", limit=20)(lambda answer: sweep(job, inspect, setup=setup))
    return judge(exercise, print)


@pytest.mark.parametrize(
    ("got", "wanted", "is_same"),
    [
        (np.True_, True, True),
        (False, np.False_, True),
        (np.False_, True, False),
        (1, True, False),
        (np.int64(1), np.True_, False),
        (np.array([True]), True, False),
        (np.array([1, 2]), np.array([1.0, 2.0]), True),
        (np.array([1, 2]), [1, 2], True),
        (np.array([1, 2]), np.array([1, 3]), False),
        (np.array([1, 2]), np.array([[1, 2]]), False),
        (np.array([5, 5]), 5, False),
        (np.array([5]), 5, False),
        (np.zeros((0, 2)), np.zeros((0, 3)), False),
        (np.array([np.nan]), np.array([np.nan]), True),
        (np.nan, 0.0, False),
        ({"a": (np.arange(3), 1)}, {"a": (np.arange(3), 1)}, True),
        ({"a": [np.arange(3)]}, {"a": [np.arange(2)]}, False),
        ((1, 2), [1, 2], False),
    ],
)
def test_expect_compares_by_shape_and_content(got, wanted, is_same):
    try:
        expect("x", got, wanted)
    except Failure as failure:
        assert not is_same, failure.remark.text
    else:
        assert is_same


def test_an_error_is_known_by_its_class_and_not_by_its_name():
    def job():
        raise multiprocessing.TimeoutError

    outcome = in_new_process(job)
    assert [outcome.raised(kind) for kind in (TimeoutError, multiprocessing.TimeoutError, Exception)] == [0, 1, 1]


def append_and_never_close():
    open(FILE, "a").write("b")  # noqa: SIM115


@pytest.mark.parametrize("language", ["python", "bash"])
def test_a_write_at_the_very_end_is_a_place_to_be_killed(language):
    Path("job.sh").write_text("printf b >>file\n")
    job = append_and_never_close if language == "python" else Script("job.sh")
    said = str(verdict_of(expect_survives_kills, job, FILE.read_text, FILE.touch))
    assert "Killed at its very end" in said
    assert "after the rerun:  'bb'" in said


def write_aside():
    (aside := Path(f"aside-{os.getpid()}")).write_text("[1, 2]")
    aside.replace(FILE)


@pytest.mark.parametrize("sweep", [expect_survives_kills, expect_survives_races])
def test_inspect_may_find_no_file_after_a_kill_and_may_return_an_array(sweep):
    verdict = verdict_of(sweep, write_aside, lambda: np.array(json.loads(FILE.read_text())))
    assert verdict.passed, str(verdict)


def test_a_file_that_inspect_cannot_read_after_the_rerun_is_a_failure_with_its_kill():
    said = str(
        verdict_of(
            expect_survives_kills, lambda: FILE.exists() or FILE.write_text("[]"), lambda: json.loads(FILE.read_text())
        )
    )
    assert "Killed just after open()" in said
    assert "after the rerun:  nothing to see: inspect raised JSONDecodeError" in said
