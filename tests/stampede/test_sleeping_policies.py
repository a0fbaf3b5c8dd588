import time
from time import sleep

import pytest

from retrylab.errors import UsageError
from retrylab.stampede import compare, contention, full, simulate, sweep


def waits_itself(attempt, previous, rng):
    time.sleep(3600)


def waits_later_and_hides_errors(attempt, previous, rng, wait=sleep):
    try:
        if attempt == 3:
            wait(3600)
    except Exception:
        return 2
    return 1


@pytest.mark.parametrize("policy", [waits_itself, waits_later_and_hides_errors])
@pytest.mark.parametrize("experiment", [simulate, sweep, contention, lambda policy: compare({"mine": policy})])
def test_a_policy_that_sleeps_is_stopped_at_its_line(experiment, policy):
    with pytest.raises(UsageError, match=r"called time.sleep\n  at line \d+: .*\(3600\)"):
        experiment(policy)


def test_watching_a_policy_changes_no_result():
    built_in = full()
    watched, plain = sweep(lambda *arguments: built_in(*arguments), runs=20), sweep(built_in, runs=20)
    assert watched.finished_s.tolist() == plain.finished_s.tolist()
