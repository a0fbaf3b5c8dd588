"""Puzzles about many clients at once. Each result comes from a run of the simulator."""

from dataclasses import dataclass
from typing import Any

from retrylab.puzzles.dials.dial_puzzle import Dial, DialPuzzle, Result, Target, seconds
from retrylab.stampede import Run, Scenario, contention, exponential, fixed, full, simulate

_STRATEGIES = {
    "fixed": lambda base, cap: fixed(base),
    "doubling": exponential,
    "doubling with full jitter": full,
}


def _herd_picture(run: Run) -> dict[str, Any]:
    """Return the data and the caption with which the browser draws a run."""
    from retrylab.explorer.run_data import run_data  # It loads matplotlib.

    caption = (
        "In the rows, a light orange download timed out, and a blue one succeeded. "
        "Below them is the load, which is the number of downloads at once. Above the dashed line, it is more than 40."
    )
    return {"run": run_data(run), "most": max(run.peak_in_flight, 50), "caption": caption}


def _all_done_within(run: Run, limit: float) -> Target:
    """Return the puzzle's target that every client finishes within `limit` seconds, and whether this run meets it."""
    measured = f"{run.gave_up} gave up" if run.gave_up else f"{run.finished_s:,.1f} s"
    return Target(f"All {run.scenario.clients} are done within {limit} s", measured, run.finished_s <= limit)


def _eighty(strategy: Any, base: float) -> Result:
    """Simulate 80 clients that use this strategy, and return which targets they meet."""
    run = simulate(strategy(base, 32))
    requests = Target("At most 400 requests", f"{run.attempts:,}", run.attempts <= 400)
    return Result([_all_done_within(run, 60), requests], _herd_picture(run))


def _larger_herd(cap: float, attempts: int) -> Result:
    """Simulate 240 clients that use full jitter, and return whether they are all done in time."""
    run = simulate(full(1, cap), Scenario(clients=240, max_attempts=attempts))
    return Result([_all_done_within(run, 150)], _herd_picture(run))


def _one_row(strategy: Any, base: float) -> Result:
    """Simulate 100 clients that update the same row, and return which targets they meet."""
    writes, milliseconds = contention(strategy(base, 2000), clients=100, runs=5)
    targets = [
        Target("At most 900 writes", f"{writes:,.0f}", writes <= 900),
        Target("All 100 are done within 8 s", f"{milliseconds / 1000:,.1f} s", milliseconds <= 8000),
    ]
    return Result(targets, {"caption": "Each figure is the average of five runs."})


@dataclass
class _Bucket:
    """A retry budget, in which a retry costs one token and a success earns a tenth of a token."""

    size: float
    tokens: float

    def allow_retry(self) -> bool:
        """Take a token and return True, or return False if there is no whole token."""
        if self.tokens < 1:
            return False
        self.tokens -= 1
        return True

    def record_success(self) -> None:
        """Add a tenth of a token, up to the bucket's size."""
        self.tokens = min(self.size, self.tokens + 0.1)


def _busy_day(attempts: int, cap: float, tokens: int | None) -> Result:
    """Simulate steady arrivals with a long outage and with a short one, and return which targets they meet."""

    def day(outage: float) -> Run:
        scenario = Scenario(clients=1400, rate=7, outage_start=30, outage=outage, max_attempts=attempts, noise=0)
        return simulate(full(1, cap), scenario, budget=None if tokens is None else _Bucket(tokens, tokens))

    long, short = day(20), day(1)
    later = long.share_served(100)
    targets = [
        Target("20 s outage: serve 99% of those who come after 100 s", f"{later:.1%}", later >= 0.99),
        Target("1 s outage: no client gives up", f"{short.gave_up} gave up", not short.gave_up),
    ]
    rates = long.traffic()
    bars = {
        "edges": rates["edges"].tolist(),
        "sent": (rates["first tries"] + rates["retries"]).tolist(),
        "served": rates["successes"].tolist(),
        "outage": [30, 50],
    }
    caption = "The 20 s outage is the grey band. A bar counts first tries and retries. Its blue part succeeded."
    return Result(targets, {"traffic": bars, "caption": caption})


PUZZLES = [
    DialPuzzle(
        id="eighty_clients",
        title="Eighty clients",
        story="Eighty clients need the same download, and the server is down for the first 10 s. "
        "You choose how they all wait. No wait is longer than 32 s.",
        goal="Get all 80 through in 60 s, with at most 400 requests.",
        hints=(
            "Look at the orange columns. Which strategy breaks them up?",
            "Every request in the first 10 s is wasted. A larger base makes fewer of those.",
        ),
        par=2,
        what_happened="Jitter spread the clients out, so that the server never had too many at once. "
        "A larger base saved requests, because fewer of them were sent during the outage.",
        dials=(
            Dial("strategy", "how the waits are chosen", _STRATEGIES, "fixed"),
            Dial("base", "the first wait", seconds(0.5, 1, 2, 4, 8), "1 s"),
        ),
        run=_eighty,
    ),
    DialPuzzle(
        id="larger_herd",
        title="The company grows",
        story="These clients use full jitter, with a cap that served 80 clients well. Now there are 240. "
        "The server needs 30 s to serve them all.",
        goal="Get all 240 through in 150 s.",
        hints=(
            "More attempts do not help while the load stays above the dashed line. What limits how far clients spread?",
            "Raise the cap until the load falls below the line. Then give the unlucky clients enough attempts.",
        ),
        par=2,
        what_happened="The cap sets how widely the clients can spread, so a larger herd needs a larger cap. "
        "The early attempts still collide, so the clients also need enough attempts to reach the long waits.",
        dials=(
            Dial("cap", "the longest wait", seconds(8, 16, 32, 64), "16 s"),
            Dial("attempts", "before a client gives up", {str(each): each for each in (4, 6, 8, 20, 100)}, "6"),
        ),
        run=_larger_herd,
    ),
    DialPuzzle(
        id="one_row",
        title="A hundred writers, one row",
        story="Each of 100 clients must update the same row. A write fails if another client has changed the row "
        "since it was read. No wait is longer than 2 s.",
        goal="Get all 100 done in 8 s, with at most 900 writes.",
        hints=(
            "Clients that wait for the same time collide again.",
            "A first wait of 1 ms is far less than the time that a message takes.",
        ),
        par=2,
        what_happened="With jitter, clients that collided came back at different times, so fewer writes failed. "
        "The first wait had to be about as long as a message takes, or the early retries collided anyway.",
        dials=(
            Dial("strategy", "how the waits are chosen", _STRATEGIES, "fixed"),
            Dial("base", "the first wait", {f"{each} ms": each for each in (1, 10, 100)}, "1 ms"),
        ),
        run=_one_row,
    ),
    DialPuzzle(
        id="busy_server",
        title="Seven a second",
        story="Seven new clients arrive each second, and the server can serve eight. All use full jitter. "
        "A shared budget pays for each retry with one token, and each success earns a tenth of a token.",
        goal="Recover from a long outage, and lose nobody in a short one.",
        hints=(
            "With one attempt, the server recovers. What does that cost in the short outage?",
            "Keep the attempts, and give the clients a budget that is large enough for 1 s and too small for 20 s.",
        ),
        par=1,
        what_happened="The budget paid for the few retries of the short outage. "
        "In the long outage it ran out, so clients gave up and did not overload the server when it came back.",
        dials=(
            Dial("attempts", "for each client", {str(each): each for each in (1, 2, 5, 10)}, "5"),
            Dial("cap", "the longest wait", seconds(4, 32), "32 s"),
            Dial("budget", "tokens at the start", {"none": None, "2": 2, "30": 30, "3,000": 3000}, "none"),
        ),
        run=_busy_day,
    ),
]
