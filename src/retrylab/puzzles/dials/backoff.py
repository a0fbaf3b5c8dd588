"""A puzzle about one client's waits."""

import math

from retrylab.puzzles.dials.dial_puzzle import Dial, DialPuzzle, Result, Target, seconds

_SHORT, _LONG = 0.3, 600


def _calls(outage: float, base: float, growth: float, cap: float) -> list[float]:
    """Return the time of each call, up to the first one that finds the server back."""
    times, wait = [0.0], min(base, cap)
    while times[-1] < outage:
        times.append(round(times[-1] + wait, 6))
        wait = min(cap, wait * growth)
    return times


def _two_outages(base: float, growth: float, cap: float) -> Result:
    """Run the retry loop through a short outage and a long one, and return which targets it meets."""
    short, long = (_calls(outage, base, growth, cap) for outage in (_SHORT, _LONG))
    late = long[-1] - _LONG
    targets = [
        Target("Short outage: done within 1 s", f"{short[-1]:g} s", short[-1] <= 1),
        Target("Long outage: at most 40 calls", f"{len(long):,} calls", len(long) <= 40),
        Target("Long outage: done at most 30 s after it ends", f"{late:g} s after", late <= 30),
    ]
    rows = [
        {"label": "A short outage, of 0.3 s", "outage": _SHORT, "calls": short},
        {"label": "A long outage, of 600 s", "outage": _LONG, "calls": long},
    ]
    return Result(targets, {"calls": rows, "caption": "Each line is one call. The grey band is the outage."})


PUZZLES = [
    DialPuzzle(
        id="two_outages",
        title="One loop, two outages",
        story="Your retry loop cannot know how long an outage will last. It meets a short one and a long one, "
        "with the same settings.",
        goal="Meet all three targets at the same time.",
        hints=(
            "The first wait decides how soon you recover from the short outage.",
            "Waits that grow save calls. But a wait that has grown too long makes you late.",
        ),
        par=3,
        what_happened="A small first wait suits the short outage, and growth saves calls in the long one. "
        "The longest wait limits how late you can be when the server comes back.",
        dials=(
            Dial("first wait", "after the first failure", seconds(0.1, 0.5, 2, 5, 20), "5 s"),
            Dial("growth", "from one wait to the next", {"none": 1, "× 2": 2}, "none"),
            Dial(
                "longest wait", "however many calls fail", seconds(5, 10, 30, 120) | {"no limit": math.inf}, "no limit"
            ),
        ),
        run=_two_outages,
    )
]
