import statistics

from retrylab.live import stampede_on_sockets
from retrylab.stampede import fixed, full, sweep


def sockets():
    for name, policy in ("fixed", fixed()), ("full", full()):
        live = [stampede_on_sockets(policy, seed=seed, progress=False) for seed in range(3)]
        real = statistics.median(each.run.finished_s for each in live)
        ratio = real / sweep(policy, runs=1000).median("finished_s")
        lag = 1000 * statistics.median(lag for each in live for lag in each.lag)
        measured = f"{real:.0f} s, {ratio:.2f}× the simulator's median, with a median lag of {lag:.1f} ms"
        yield f"{name} on real sockets", measured, "0.7× to 1.3×", 0.7 <= ratio <= 1.3
