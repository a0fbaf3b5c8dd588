import functools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrylab.errors import UsageError
from retrylab.stampede import Ending, Scenario, compare, fixed, full, simulate, strategies, sweep
from tests.stampede import simpy_model


def test_39_clients_in_step_finish_on_their_third_attempt():
    run = simulate(fixed(), Scenario(clients=39, noise=0))
    assert (run.finished_s, run.attempts, run.peak_in_flight, run.gave_up) == (14.875, 117, 39, 0)


def test_41_clients_in_step_never_finish():
    run = simulate(fixed(), Scenario(clients=41, noise=0))
    assert (run.finished_s, run.attempts, run.gave_up) == (math.inf, 4100, 41)


@pytest.mark.parametrize(("clients", "work", "timeout"), [(40, 0.125, 5), (3, 0.1, 0.3), (70, 0.07, 4.9)])
def test_finishing_exactly_on_time_succeeds(clients, work, timeout):
    run = simulate(fixed(), Scenario(clients=clients, work=work, timeout=timeout, noise=0))
    assert run.finished_s == pytest.approx(10 + timeout)


def test_a_latecomer_slows_the_download_in_flight():
    # A runs alone from 1 to 2 s, doing half its work. They share until 4 s, and B finishes alone.
    waits = iter([1, 2])
    run = simulate(lambda *_: next(waits), Scenario(clients=2, outage=1, work=2, noise=0))
    assert run.start.tolist() == [0, 0, 1, 2]
    assert run.end.tolist() == [0, 0, 4, 5]
    assert [each.tolist() for each in run.in_flight()] == [[0, 1, 2, 4, 5], [0, 1, 2, 1, 0]]


def test_a_policy_is_told_the_attempt_and_its_own_last_wait():
    calls = []

    def policy(attempt, previous, rng):
        calls.append((attempt, previous))
        return attempt + 2

    simulate(policy, Scenario(clients=1, outage=100, max_attempts=4))
    assert calls == [(0, 0.0), (1, 2.0), (2, 3.0)]


@pytest.mark.parametrize("name", strategies())
@pytest.mark.parametrize("scenario", [Scenario(), Scenario(clients=50, outage=3, work=0.3, noise=1, max_attempts=6)])
def test_every_attempt_matches_the_simpy_model(name, scenario):
    for seed in range(5):
        run = simulate(strategies()[name], scenario, seed=seed)
        peer = sorted(simpy_model.simulate(strategies()[name], scenario, seed))
        np.testing.assert_allclose(np.column_stack([run.start, run.client, run.end, run.ending]), peer, atol=1e-6)


@pytest.mark.slow
def test_the_medians_match_the_reference_table():
    reference = {
        "fixed": (197, 1448, 80),
        "exponential": (635, 1495, 80),
        "full": (38.4, 472, 19),
        "equal": (33.6, 451, 61),
        "decorrelated": (26.6, 372, 34),
    }
    for name, result in compare(runs=400).items():
        finished, attempts, peak = reference[name]
        assert result.median("finished_s") == pytest.approx(finished, rel=0.02)
        assert result.median("attempts") == pytest.approx(attempts, rel=0.02)
        assert result.median("peak_in_flight") == pytest.approx(peak, abs=1)


runs = st.builds(
    simulate,
    st.sampled_from([*strategies().values(), *strategies(0.1, 2).values(), fixed(0)]),
    st.builds(
        Scenario,
        clients=st.integers(1, 30),
        outage=st.floats(0, 12),
        work=st.floats(0.05, 2),
        timeout=st.floats(0.1, 6),
        noise=st.just(0) | st.floats(0.001, 2),
        max_attempts=st.integers(1, 12),
    ),
    seed=st.integers(0, 1000),
)


@given(runs)
def test_each_download_gets_the_service_that_its_ending_claims(run):
    """Works the sharing out again from the record alone, with no shared clock and no queue."""
    times = np.unique([run.start, run.end])
    present = (run.start[:, None] <= times[:-1]) & (times[1:] <= run.end[:, None])
    service = (present * np.diff(times) / np.maximum(present.sum(axis=0), 1)).sum(axis=1)
    won, lost = run.ending == Ending.SUCCEEDED, run.ending == Ending.TIMED_OUT
    np.testing.assert_allclose(service[won], run.scenario.work, atol=1e-6)
    assert (service[lost] < run.scenario.work).all()
    np.testing.assert_allclose((run.end - run.start)[lost], run.scenario.timeout)
    assert (run.end - run.start <= run.scenario.timeout + 1e-6).all()
    assert run.peak_in_flight == present.sum(axis=0).max(initial=0) == run.in_flight()[1].max()


@given(runs)
def test_each_client_tries_until_it_succeeds_or_runs_out(run):
    assert ((run.ending == Ending.REFUSED) == (run.start < run.scenario.outage)).all()
    assert run.finished_s >= run.scenario.floor_s - 1e-6
    for client in range(run.scenario.clients):
        mine = run.client == client
        assert run.start[mine][0] <= run.scenario.noise
        assert (run.start[mine][1:] >= run.end[mine][:-1]).all()
        assert Ending.SUCCEEDED not in run.ending[mine][:-1]
        assert mine.sum() <= run.scenario.max_attempts
        assert run.ending[mine][-1] == Ending.SUCCEEDED or mine.sum() == run.scenario.max_attempts


def test_a_seed_repeats_a_run_and_another_changes_it():
    first, again, other = (simulate(full(), seed=seed).start.tolist() for seed in (3, 3, 4))
    assert first == again != other


@pytest.mark.parametrize("name", strategies())
def test_a_standard_policy_draws_the_numbers_that_a_copy_of_it_would(name):
    policy = strategies()[name]

    @functools.wraps(policy)
    def copy(attempt, previous, rng):
        assert isinstance(rng, np.random.Generator)
        return policy(attempt, previous, rng)

    herd = Scenario(clients=240)
    assert simulate(policy, herd).start.tolist() == simulate(copy, herd).start.tolist()


def test_backoff_outlasts_a_thousand_attempts():
    for policy in strategies(0.5, 2).values():
        assert 0 <= policy(5000, 2.0, np.random.default_rng(0)) <= 5


@pytest.mark.parametrize(
    "settings",
    [
        {"clients": 0},
        {"clients": 2.5},
        {"clients": True},
        {"timeout": -1},
        {"timeout": math.nan},
        {"work": 0},
        {"outage": math.inf},
        {"noise": "0.2"},
        {"max_attempts": 0},
    ],
)
def test_an_impossible_setting_is_named(settings):
    [(name, value)] = settings.items()
    with pytest.raises(UsageError, match=f"{name} must be .* not {value!r}"):
        Scenario(**settings)


@pytest.mark.parametrize("wait", [math.nan, math.inf, -1, -0.5, None, "5", np.float64("nan")])
def test_an_impossible_wait_is_named(wait):
    with pytest.raises(UsageError, match="policy's wait after attempt 0") as caught:
        simulate(lambda *_: wait)
    assert repr(wait) in str(caught.value)


def test_too_much_work_is_refused_before_any_is_done():
    with pytest.raises(UsageError, match="limit is 200,000"):
        Scenario(clients=10**9)
    with pytest.raises(UsageError, match="limit for one run"):
        Scenario(max_attempts=10**9)
    with pytest.raises(UsageError, match="limit is 12,500 runs"):
        sweep(lambda *_: pytest.fail("it started"), runs=10**9)
