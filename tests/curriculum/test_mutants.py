"""The versions of `wait_ready` that judge a learner's tests must themselves be what they claim."""

import pytest

from retrylab.curriculum.n08_testing_failures.mutants import FLAWS, SLIGHT_FLAWS, waiter
from tests.course import judge

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_sandboxes")]


@pytest.mark.parametrize("style", [{}, {"wordy": True}, {"capitals": True}])
def test_the_right_versions_keep_the_contract(style):
    verdict = judge("wait_ready", waiter(**style))
    assert verdict.passed, str(verdict)


@pytest.mark.parametrize("flaw", FLAWS)
def test_each_flaw_breaks_the_contract_but_not_the_happy_path(flaw):
    verdict = judge("wait_ready", waiter(flaw))
    assert verdict.results[0].status == "passed"
    assert not verdict.passed


@pytest.mark.parametrize("flaw", SLIGHT_FLAWS)
def test_each_slight_flaw_breaks_the_contract(flaw):
    assert not judge("wait_ready", waiter(flaw)).passed
