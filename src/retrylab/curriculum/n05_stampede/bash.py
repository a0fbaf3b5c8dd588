"""The Bash exercise of lesson 05."""

from functools import partial
from pathlib import Path

import numpy as np

from retrylab.checks.common.bash import attempt, command_for, expect_status, failure, script
from retrylab.checks.common.jitter import margin, worst_share
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, Picture, given

JITTER = Exercise(
    id="jitter_sh",
    points=3,
    hints=(
        "Three steps: work out the capped delay in milliseconds, draw a number below it, and write that as seconds.",
        "`2**attempt` overflows at 63, so double in a loop that stops at the cap. `$RANDOM` ends at 32,767, so "
        "`RANDOM % delay` cannot fill a longer window. And 1,005 ms must be written as 1.005 s, not as 1.5 s.",
        "Draw with `ms=$((delay * RANDOM / 32768))`. Then "
        "`sleep \"$(printf '%d.%03d' $((ms / 1000)) $((ms % 1000)))\"`.",
    ),
    debrief="The cap comes first and the draw second, so the waits stay spread out however late the attempt. Bash "
    "seeds $RANDOM afresh in each process. A script that sets RANDOM itself would put the herd back in step.",
)

_DRAWS = 45  # They all miss one third of the window with a chance of about 1e-8.
_MOST_DRAWS = 4 * _DRAWS


def _draws(answer: Path, count: int, *arguments: int, start: int = 0) -> list[float]:
    """Run the script once with each seed from `start` to `count - 1`, and return how long each run slept."""
    command, waits = f"$ {command_for(script(answer, *arguments))}", []
    for seed in range(start, count):
        ran = attempt(script(answer, *arguments, seed=seed), f"This is the run with seed={seed}.")
        expect_status(ran, 0)
        if len(ran.waits) > 1:
            raise failure(ran, f"It slept {len(ran.waits)} times. Expected one sleep.")
        waits.append(sum(ran.waits))
    given(f"{command}\nIt is run {count} times.")
    return waits


@JITTER.case("sleeps", limit=FORKING_LIMIT, gate=True)
def sleeps(answer: Path) -> None:
    """Check that the script sleeps at all."""
    if not any(_draws(answer, 8, 4, 1000, 32_000)):
        raise Failure("It never slept. Expected it to call `sleep`.")


def _unevenness(answer: Path, waits: list[float], window: float, *arguments: int) -> str | None:
    """Return a sentence that says how the waits are uneven, or None if they are even enough.

    Each draw costs a process, so more draws are added to `waits` only while they look uneven but do not yet prove it.
    """
    while True:
        seen, share = worst_share(np.array(waits), 0, window, window)
        if abs(seen - share) > margin(len(waits)):
            return f"{seen:.0%} of the waits were below {share * window:.4g} s, where {share:.0%} should be."
        if abs(seen - share) < margin(_MOST_DRAWS) or len(waits) >= _MOST_DRAWS:
            return None
        waits += _draws(answer, len(waits) + _DRAWS, *arguments, start=len(waits))


def _expect_spread(number: int, base: int, cap: int, answer: Path) -> None:
    """Fail unless the script's waits are spread evenly from 0 to the backoff for this attempt."""
    window = min(cap, base * 2**number) / 1000
    waits = np.array(drawn := _draws(answer, _DRAWS, number, base, cap))
    if waits.min() == waits.max():
        fault = f"Every wait was {waits[0]:g} s."
    elif not (waits.min() < window / 3 and window * 2 / 3 < waits.max() <= window):
        fault = f"The waits ran from {waits.min():g} to {waits.max():g} s."
    elif (step := np.gcd.reduce(np.round(waits * 1000).astype(int))) % 10 == 0:
        fault = f"Every wait was a multiple of {step / 1000:g} s."
    elif (different := len(set(waits))) < _DRAWS / 3:
        fault = f"There were only {different} different waits."
    elif lopsided := _unevenness(answer, drawn, window, number, base, cap):
        fault, waits = lopsided, np.array(drawn)
    else:
        return
    picture = Picture("spread", (waits, 0, window, window)) if waits.max() < 1e9 else None
    raise Failure(fault, f"Expected an even spread from 0 to {window:g} s, in milliseconds.", picture=picture)


for _name, _arguments in {
    "spreads its waits over the window": (2, 1000, 32_000),
    "works in milliseconds": (0, 90, 32_000),
    "stays spread out at the cap": (64, 1000, 1500),  # Half-way between two doublings, and between two whole seconds.
    "fills a window of several minutes": (30, 1, 600_000),
}.items():
    JITTER.case(_name, limit=FORKING_LIMIT)(partial(_expect_spread, *_arguments))


@JITTER.case("favours no part of the window", limit=FORKING_LIMIT)
def does_not_wrap(answer: Path) -> None:
    """Detect `RANDOM % window` by comparing two runs that have the same seed and slightly different windows.

    Counting would take a thousand runs to show that it is uneven. A slightly wider window moves a scaled draw up. But a
    draw that has wrapped round moves down, by exactly the difference between the windows.
    """
    window, wider, wrapped, scaled = 20_000, 20_007, [], 0
    for seed in range(30):
        narrow, wide = (_draws(answer, seed + 1, 0, each, 600_000, start=seed)[0] for each in (window, wider))
        change = round((wide - narrow) * 1000)
        if change == window - wider:
            wrapped.append(f"With seed={seed}, they slept {narrow:g} s and {wide:g} s.")
        elif change:
            scaled += 1
        if scaled == 2 and not wrapped:
            return
        if len(wrapped) == 2:
            given("\n".join(f"$ {command_for(script(answer, 0, each, 600_000))}" for each in (window, wider)))
            raise Failure(
                *wrapped,
                "A draw that passes the end of the window starts again from 0. So in the first of these windows,",
                f"each wait below {(2**15 - window) / 1000:g} s is twice as likely as each one above.",
            )


def _expect_capped(answer: Path, number: int, base: int) -> None:
    """Fail unless the longest of a few waits is above 0.01 s, and within the cap of 5 s."""
    waits = _draws(answer, 4, number, base, 5000)
    if not 0.01 < max(waits) <= 5:
        raise Failure(f"The waits were {', '.join(f'{wait:g}' for wait in waits)} s. Expected: from 0 to 5 s.")


@JITTER.case("caps the first wait too", limit=FORKING_LIMIT)
def base_above_cap(answer: Path) -> None:
    """Check that the cap limits the first wait too."""
    _expect_capped(answer, 0, 600_000)


@JITTER.case("never overflows", limit=FORKING_LIMIT)
def late(answer: Path) -> None:
    """Check that the wait stays within the cap for a very late attempt."""
    for number in 40, 54, 63, 100:
        _expect_capped(answer, number, 1000)
