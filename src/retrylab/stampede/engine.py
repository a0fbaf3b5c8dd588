"""The event loop. It jumps from one arrival or departure to the next, so there is no time step to get wrong."""

from array import array
from collections import deque
from collections.abc import Iterator, MutableSequence
from heapq import heapify, heappop, heappush
from itertools import chain, repeat
from math import inf
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from retrylab.stampede.brakes import Breaker, Budget, require_brakes
from retrylab.stampede.policies import Policy, is_standard, require_policy
from retrylab.stampede.results import Ending, Run
from retrylab.stampede.scenario import MAX_SECONDS, Scenario, checked_scenario, require_count, require_seconds
from retrylab.stampede.sleeping import without_sleep

ON_TIME = 1e-9  # A download that is late by no more than rounding error has finished on time.
_MOST_IN_A_LIST = 100_000


def random_streams(seed: int, noise: float) -> tuple[Iterator[float], np.random.Generator]:
    """Return the start-up noise and the policy's generator.

    They are separate, so a policy's draws never shift the noise.
    """
    noise_rng, policy_rng = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    return _drawn_in_blocks(noise_rng, noise), policy_rng


def _drawn_in_blocks(rng: np.random.Generator, scale: float = 1.0) -> Iterator[float]:
    """Give the same numbers as calls of `rng.random()` would, several times as fast."""
    return chain.from_iterable((rng.random(size) * scale).tolist() for size in repeat(512))


def arrival_times(scenario: Scenario, seed: int) -> NDArray[np.float64]:
    """Return the time at which each client first wants its download. The times are the same for every policy."""
    if scenario.rate is None:
        return np.zeros(scenario.clients)
    return np.random.default_rng([seed, 2]).exponential(1 / scenario.rate, scenario.clients).cumsum()


def checked_wait(delay: Any, attempt: int) -> float:
    """Return a policy's wait as a float. Raise `UsageError` if it is not a valid number of seconds."""
    require_seconds(f"The policy's wait after attempt {attempt}", delay, zero=True)
    return float(delay)


def _new_column(kind: str, scenario: Scenario) -> MutableSequence[Any]:
    """Return an empty list or array, for one number from each attempt.

    A list is quicker to add to, and an array needs less memory.
    """
    return [] if scenario.most_attempts <= _MOST_IN_A_LIST else array(kind)


def simulate(
    policy: Policy,
    scenario: Scenario | None = None,
    *,
    seed: int = 0,
    budget: Budget | None = None,
    breaker: Breaker | None = None,
) -> Run:
    """Run one stampede, and record every attempt. All the clients share the `budget` and the `breaker`.

    Downloads in flight all advance at the same speed, so one number, `served`, tracks them all: a download
    is complete when `served` has grown by `work` since it began. They are also the same size and have the
    same timeout, so the oldest always leaves first, and a queue keeps them in order.
    """
    scenario = checked_scenario(scenario)
    require_count("seed", seed, least=0)
    noise, rng = random_streams(seed, scenario.noise)
    if is_standard(policy):  # It asks its generator only for `random()`.
        rng = cast(np.random.Generator, SimpleNamespace(random=_drawn_in_blocks(rng).__next__))
    else:
        require_policy(policy)
        policy = without_sleep(policy)
    require_brakes(budget, breaker)
    down, up = float(scenario.outage_start), float(scenario.outage_end)
    work, timeout = float(scenario.work), float(scenario.timeout)
    arrived = arrival_times(scenario, seed)
    last_attempt = scenario.max_attempts - 1

    # The sentinel at infinity keeps the heap from ever being empty.
    waiting = [(time + next(noise), client) for client, time in enumerate(arrived.tolist())] + [(inf, -1)]
    heapify(waiting)
    flying: deque[tuple[float, float, int]] = deque()  # `served` when complete, deadline, client
    failures = [0] * scenario.clients
    previous = [0.0] * scenario.clients
    clients, starts, departures = (_new_column(kind, scenario) for kind in "idd")
    successes = []  # Places among the departures.
    # `load` counts the downloads in flight. It is a float, because Python is slow at sums that mix floats and ints.
    now = served = load = peak = 0.0

    while True:
        arrival = waiting[0][0]
        if flying:
            complete, deadline, client = flying[0]
            finish = now + (complete - served) * load
            departure = finish if finish < deadline else deadline
        elif arrival == inf:
            break
        else:
            departure = inf

        if departure <= arrival:
            flying.popleft()
            served += (departure - now) / load
            now = departure
            load -= 1.0
            departures.append(now)
            if finish <= deadline + ON_TIME:
                served = complete
                successes.append(len(departures) - 1)
                if budget is not None:
                    budget.record_success()
                if breaker is not None:
                    breaker.record(now, True)
                continue
        else:
            client = heappop(waiting)[1]
            served = served + (arrival - now) / load if flying else 0.0
            now = arrival
            if breaker is not None and not breaker.allow(now):
                continue
            clients.append(client)
            starts.append(now)
            if now >= up or now < down:
                flying.append((served + work, now + timeout, client))
                load += 1.0
                if load > peak:
                    peak = load
                continue

        if breaker is not None:
            breaker.record(now, False)
        attempt = failures[client]
        if attempt < last_attempt and (budget is None or budget.allow_retry()):
            delay = policy(attempt, previous[client], rng)
            if type(delay) is not float or not 0.0 <= delay <= MAX_SECONDS:
                delay = checked_wait(delay, attempt)
            failures[client] = attempt + 1
            previous[client] = delay
            heappush(waiting, (now + delay + next(noise), client))

    start = np.asarray(starts, float)
    admitted = np.flatnonzero((start < down) | (start >= up))  # These left in the order in which they came.
    end, ending = start.copy(), np.full(len(start), Ending.REFUSED, np.int8)
    end[admitted], ending[admitted] = departures, Ending.TIMED_OUT
    ending[admitted[successes]] = Ending.SUCCEEDED
    return Run(scenario, np.asarray(clients, np.int32), start, end, ending, int(peak), arrived)
