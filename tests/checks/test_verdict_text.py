"""What a verdict says: advice, counterexamples that can be pasted, and a repair that waits for another."""

import os
import signal
import sys
import threading
from dataclasses import replace

import pytest

from retrylab.checks.exercise import ADVICE, literal
from retrylab.curriculum import COURSE
from tests.answers import charge_once, deploy, retry, retry_sh, worst_case
from tests.course import judge

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_sandboxes")]


def only(exercise_id, *names):
    exercise = COURSE.find(exercise_id)
    cases = [case for case in exercise.cases if case.name in names]
    return replace(exercise, cases=cases, advice=exercise.advice[:1])


@pytest.mark.parametrize(
    ("mishap", "told"),
    [
        (lambda: pytest.fail("no line"), "raised Failed: no line"),
        (lambda: sys.exit(3), "called exit(3)"),
        (lambda: os._exit(3), "made its process exit"),
        (lambda: threading.Event().wait(), "was still waiting"),
        (lambda: os.kill(os.getppid(), signal.SIGKILL), None),
    ],
    ids=["BaseException", "exit", "_exit", "hang", "kills its parent"],
)
def test_nothing_that_happens_in_an_advice_case_costs_a_point(mishap, told):
    def tests(wait_ready):
        if wait_ready.__closure__[wait_ready.__code__.co_freevars.index("capitals")].cell_contents:
            mishap()

    exercise = only("test_wait_ready", "passes on right versions")
    verdict = judge(exercise, tests)
    assert (verdict.passed, verdict.score, len(verdict.results)) == (True, 5, 1)
    assert told in str(verdict).partition(ADVICE)[2] if told else not verdict.advice


def test_advice_tells_what_happened_and_can_be_left_out():
    exercise = only("charge_once", "makes the charge")
    assert "raised RuntimeError: no charge" in str(judge(exercise, charge_once.only_201))
    assert judge(exercise, charge_once.only_201, with_advice=False).advice == ()


def test_the_settings_of_a_retry_reproduce_its_overflow():
    [failure] = judge("retry", retry.overflows).failures
    settings = eval(f"dict({failure.detail.splitlines()[0]})")
    with pytest.raises(OverflowError):
        retry.overflows(lambda: 1 / 0, **settings, sleep=lambda seconds: None)


def test_a_long_run_is_shown_where_it_goes_wrong():
    def slips_once(operation, *, sleep, **rest):
        waits = []
        return retry.loop(operation, sleep=lambda wait: waits.append(wait) or sleep(wait + (len(waits) == 500)), **rest)

    assert "sleep 6" in str(judge("retry", slips_once))


def test_two_results_that_differ_look_different():
    verdict = judge("worst_case", lambda *arguments: worst_case.sums(*arguments) + 1e-6)
    assert "returned:  30.000001\nexpected:  30" in verdict.failures[0].detail


@pytest.mark.parametrize(
    "text", ["", "a\r\n", "é" * 255, b"x" * 100_000 + b"1", ("a" * 999 + "\n") * 200, "ab" * 40], ids=len
)
def test_an_input_can_be_pasted(text):
    assert eval(literal(text)) == text
    assert len(literal(text)) < 100


def test_a_negative_sleep_is_shown():
    exercise = only("retry_sh", retry_sh.wraps_round.fails)
    careless = retry_sh.wraps_round.but("set -euo pipefail", "", fails=None)
    assert f"`sleep {-(2**63)}`" in str(judge(exercise, careless))


def test_the_capstone_says_which_repair_waits_for_the_lock():
    exercise = only("deploy", "releases the lock", "marks only after success")
    verdict = judge(exercise, deploy.keeps_the_lock_after_a_failure)
    assert '"marks only after success" earns nothing, even if it is right, until "releases the lock"' in str(verdict)
    assert 'Fix "releases the lock" first' in verdict.results[1].detail
