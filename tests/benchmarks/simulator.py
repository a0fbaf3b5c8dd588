import os
import statistics
import subprocess
import sys
import time

from retrylab.stampede import Scenario, compare, strategies
from tests.benchmarks.release import LAST_RELEASE, ROOT, checkout_of
from tests.stampede import simpy_model

SEEDS, BATCH = 400, 20

ONE_BIG_RUN = """
import resource, sys, time
from retrylab.stampede import Scenario, simulate, strategies
clients = int(sys.argv[2])
began = time.process_time()
simulate(strategies()[sys.argv[1]], Scenario(clients=clients, work=10 / clients))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.process_time() - began, peak / 1e6)
"""


def sweep():
    """The two take turns, so that a change in the machine's speed falls on both."""
    ours = peer = 0
    for first in range(0, SEEDS, BATCH):
        began = time.process_time()
        compare(runs=BATCH, seed=first)
        middle = time.process_time()
        for policy in strategies().values():
            for seed in range(first, first + BATCH):
                simpy_model.simulate(policy, Scenario(), seed)
        ours, peer = ours + middle - began, peer + time.process_time() - middle
    measured = f"{peer / ours:.1f}× as fast as SimPy, {ours:.1f} s of CPU against {peer:.1f} s"
    yield f"five strategies, {SEEDS} seeds", measured, "5×", peer >= 5 * ours


def big_run(strategy, clients):
    """The least CPU time and the most memory of three fresh processes."""
    command = [sys.executable, "-c", ONE_BIG_RUN, strategy, str(clients)]
    seconds, megabytes = zip(*(map(float, subprocess.check_output(command).split()) for _ in range(3)), strict=True)
    return min(seconds), max(megabytes)


def scale():
    for strategy in strategies():
        (small, _), (large, megabytes) = big_run(strategy, 8_000), big_run(strategy, 80_000)
        measured = f"{large / small:.1f}× the CPU of 8,000 ({large:.1f} s), {megabytes:.0f} MB"
        yield f"80,000 clients, {strategy}", measured, "25×, 500 MB", large <= 25 * small and megabytes < 500


def against_the_release():
    """The release and this code run the command by turns, each time in a new process."""

    def run(source):
        command, began = [sys.executable, "-m", "retrylab", "stampede", "--runs", "400", "--json"], time.perf_counter()
        said = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source / "src")})
        return time.perf_counter() - began, said

    with checkout_of(LAST_RELEASE) as release:
        rounds = [[run(source) for source in (release, ROOT)] for _ in range(7)]
    old, new = (statistics.median(each[side][0] for each in rounds) for side in (0, 1))
    is_same = len({said for each in rounds for _, said in each}) == 1
    results = "the same results" if is_same else "OTHER results"
    measured = f"{old / new:.2f}× as fast: {new:.1f} s against {old:.1f} s, with {results}"
    yield f"stampede --runs 400, against {LAST_RELEASE}", measured, "1.25×", is_same and old >= 1.25 * new
