"""The model in Marc Brooker's "Exponential Backoff And Jitter" (AWS, 2015): contention, with no overload."""

from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from itertools import chain, repeat

import numpy as np

from retrylab.errors import UsageError
from retrylab.stampede.engine import checked_wait
from retrylab.stampede.policies import Policy, require_policy
from retrylab.stampede.scenario import require_count
from retrylab.stampede.sleeping import without_sleep

MAX_CLIENTS, MAX_RUNS = 500, 1000
_HOP_MS, _HOP_SPREAD_MS = 10, 2
_READ = -1


def contention(policy: Policy, clients: int = 100, *, runs: int = 100, seed: int = 0) -> tuple[float, float]:
    """Simulate clients that compete for one row, and return the mean number of writes and the mean finishing time.

    Each client must update one row. It reads the row's version, and sends a write that succeeds only if the
    version is still the same when it arrives. After a failure it waits, and reads again. A run finishes when
    the last client is done. Times are in milliseconds.
    """
    for name, count, most in ("clients", clients, MAX_CLIENTS), ("runs", runs, MAX_RUNS):
        require_count(name, count)
        if count > most:
            raise UsageError(f"{count:,} {name} is too many: the limit is {most:,}.")
    require_policy(policy)
    policy = without_sleep(policy)
    require_count("seed", seed, least=0)
    network, rng = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    hops = chain.from_iterable(np.abs(each.normal(_HOP_MS, _HOP_SPREAD_MS, 4096)).tolist() for each in repeat(network))
    writes, times = np.mean([_one_run(policy, clients, hops, rng) for _ in range(runs)], axis=0)
    return float(writes), float(times)


def _one_run(policy: Policy, clients: int, hops: Iterator[float], rng: np.random.Generator) -> tuple[int, float]:
    """Simulate one run, and return the number of writes and the time at which the last client is done."""
    # Each message on its way to the database: when it arrives, the version that it writes over,
    # and its client's count of failures and previous wait.
    messages = [(next(hops), _READ, 0, 0.0) for _ in range(clients)]
    heapify(messages)
    version = writes = 0
    finished = 0.0
    while messages:
        now, seen, failures, previous = heappop(messages)
        answered = now + next(hops)
        if seen == _READ:
            heappush(messages, (answered + next(hops), version, failures, previous))
            continue
        writes += 1
        if seen == version:
            version, finished = version + 1, max(finished, answered)
        else:
            wait = policy(failures, previous, rng)
            if type(wait) is not float or not 0 <= wait < 1e9:
                wait = checked_wait(wait, failures)
            heappush(messages, (answered + wait + next(hops), _READ, failures + 1, wait))
    return writes, finished
