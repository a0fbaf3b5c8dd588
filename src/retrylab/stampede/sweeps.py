"""Simulates a policy with many seeds, because one seed can mislead."""

from collections.abc import Mapping
from operator import attrgetter

import numpy as np

from retrylab.errors import UsageError
from retrylab.stampede.engine import simulate
from retrylab.stampede.policies import Policy, require_policy, strategies
from retrylab.stampede.results import MEASURES, Sweep
from retrylab.stampede.scenario import Scenario, checked_scenario, require_count
from retrylab.stampede.sleeping import without_sleep

MAX_RUNS = 100_000
MAX_ATTEMPTS_PER_SWEEP = 100_000_000


def sweep(policy: Policy, scenario: Scenario | None = None, *, runs: int = 100, seed: int = 0) -> Sweep:
    """Simulate one policy with the seeds `seed`, `seed + 1`, and so on."""
    scenario = checked_scenario(scenario)
    require_count("runs", runs)
    require_count("seed", seed, least=0)
    most_runs = min(MAX_RUNS, MAX_ATTEMPTS_PER_SWEEP // scenario.most_attempts)
    if runs > most_runs:
        raise UsageError(
            f"{runs:,} runs is too many: with {scenario.clients:,} clients and {scenario.max_attempts:,} "
            f"attempts each, the limit is {most_runs:,} runs."
        )
    require_policy(policy)
    policy = without_sleep(policy)
    totals = [attrgetter(*MEASURES)(simulate(policy, scenario, seed=seed + run)) for run in range(runs)]
    return Sweep(scenario, *map(np.array, zip(*totals, strict=True)))


def compare(
    policies: Mapping[str, Policy] | None = None,
    scenario: Scenario | None = None,
    *,
    runs: int = 100,
    seed: int = 0,
) -> dict[str, Sweep]:
    """Sweep several policies over the same seeds: by default, the five standard ones."""
    policies = strategies() if policies is None else policies
    if not isinstance(policies, Mapping):
        raise UsageError(
            f'Give each policy a name, as in compare({{"full": full()}}), not a {type(policies).__name__}.'
        )
    return {name: sweep(policy, scenario, runs=runs, seed=seed) for name, policy in policies.items()}
