"""The event loop. It jumps from one arrival or departure to the next, so there is no time step to get wrong."""

from array import array
from collections import deque
from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from itertools import chain, repeat
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retrylab.stampede.brakes import Breaker, Budget, require_brakes
from retrylab.stampede.policies import Policy, require_policy
from retrylab.stampede.results import Ending, Run
from retrylab.stampede.scenario import MAX_SECONDS, Scenario, checked_scenario, require_count, require_seconds
from retrylab.stampede.sleeping import without_sleep

ON_TIME = 1e-9  # A download that is late by no more than rounding error has finished on time.


def random_streams(seed: int, noise: float) -> tuple[Iterator[float], np.random.Generator]:
    """The start-up noise and the policy's generator. They are separate, so a policy's draws never shift the noise."""
    noise_rng, policy_rng = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    blocks = ((rng.random(512) * noise).tolist() for rng in repeat(noise_rng))
    return chain.from_iterable(blocks), policy_rng


def arrival_times(scenario: Scenario, seed: int) -> NDArray[np.float64]:
    """When each client first wants its download. They are the same for every policy."""
    if scenario.rate is None:
        return np.zeros(scenario.clients)
    return np.random.default_rng([seed, 2]).exponential(1 / scenario.rate, scenario.clients).cumsum()


def checked_wait(delay: Any, attempt: int) -> float:
    require_seconds(f"The policy's wait after attempt {attempt}", delay, zero=True)
    return float(delay)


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
    require_policy(policy)
    policy = without_sleep(policy)
    noise, rng = random_streams(seed, scenario.noise)
    require_brakes(budget, breaker)
    down, up = float(scenario.outage_start), float(scenario.outage_end)
    work, timeout = float(scenario.work), float(scenario.timeout)
    arrived = arrival_times(scenario, seed)
    last_attempt = scenario.max_attempts - 1

    # The sentinel at infinity keeps the heap from ever being empty.
    waiting = [(time + next(noise), client) for client, time in enumerate(arrived.tolist())] + [(inf, -1)]
    heapify(waiting)
    flying: deque[tuple[float, float, int]] = deque()  # `served` when complete, deadline, place in the record
    failures = [0] * scenario.clients
    previous = [0.0] * scenario.clients
    clients, starts, ends, successes = array("i"), array("d"), array("d"), []
    now = served = 0.0
    load = peak = 0

    while True:
        arrival = waiting[0][0]
        if load:
            complete, deadline, place = flying[0]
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
            load -= 1
            ends[place] = now
            if finish <= deadline + ON_TIME:
                successes.append(place)
                served = complete
                if budget is not None:
                    budget.record_success()
                if breaker is not None:
                    breaker.record(now, True)
                continue
            client = clients[place]
        else:
            client = heappop(waiting)[1]
            served = served + (arrival - now) / load if load else 0.0
            now = arrival
            if breaker is not None and not breaker.allow(now):
                continue
            clients.append(client)
            starts.append(now)
            ends.append(now)
            if now >= up or now < down:
                flying.append((served + work, now + timeout, len(ends) - 1))
                load += 1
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

    start = np.asarray(starts)
    ending = np.where((down <= start) & (start < up), np.int8(Ending.REFUSED), np.int8(Ending.TIMED_OUT))
    ending[successes] = Ending.SUCCEEDED
    return Run(scenario, np.asarray(clients), start, np.asarray(ends), ending, peak, arrived)
