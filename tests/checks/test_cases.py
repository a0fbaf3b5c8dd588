"""Cases that run side by side give the result that they would give in turn."""

import os
import signal
from functools import partial
from pathlib import Path

import pytest

from retrylab.checks.cases import try_cases
from retrylab.checks.exercise import Exercise, Failure
from retrylab.checks.packing import PackedAnswer, pack_answer
from retrylab.curriculum import COURSE
from retrylab.sandbox.interpreter import run_sandboxed


def statuses(*cases):
    exercise = Exercise(id="made_up", points=1, hints=("a", "b", "c"), debrief="")
    for number, (trial, options) in enumerate([(passes, {}), *cases]):
        exercise.case(str(number), **{"limit": 30} | options)(trial)
    packed = PackedAnswer(partial(Path, os.getcwd()), keeps_to_itself=True)
    return [result.status for result in run_sandboxed(partial(try_cases, exercise, packed), 60).result().results[1:]]


def passes(folder):
    pass


def fails(folder):
    raise Failure("no")


def test_cases_overlap():
    os.mkfifo("pipe")
    reads, writes = (lambda folder, mode=mode: open(folder / "pipe", mode).close() for mode in "rw")
    assert statuses((reads, {}), (writes, {})) == ["passed", "passed"]


def test_cases_in_one_lane_do_not():
    os.mkfifo("pipe")
    reads, writes = (lambda folder, mode=mode: open(folder / "pipe", mode).close() for mode in "rw")
    assert statuses((reads, {"lane": "a", "limit": 0.5}), (writes, {"lane": "a"})) == ["failed", "not run"]


def test_what_follows_a_hang_or_a_failed_gate_is_not_counted_even_if_it_finished_first():
    assert statuses((lambda folder: signal.pause(), {"limit": 0.5}), (passes, {})) == ["failed", "not run"]
    assert statuses((fails, {}), (fails, {"gate": True}), (passes, {})) == ["failed", "failed", "not run"]


@pytest.mark.parametrize(("text", "alone"), [("body=$(mktemp)", False), ("body=/tmp/body", True), ("pkill curl", True)])
def test_a_script_that_names_something_shared_is_tried_one_case_at_a_time(text, alone):
    Path("answer.sh").write_text(text)
    assert pack_answer(COURSE.find("retry_sh"), Path("answer.sh")).keeps_to_itself != alone
