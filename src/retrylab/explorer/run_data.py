"""One stampede as the plain data that a browser plays. Every rule of the simulator is applied here, and none there."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retrylab.plots.stampede import finishing_order
from retrylab.stampede import Ending, Run, State

COLUMNS = 282
"""The number of slices that a run's time is cut into. The highest load in each slice is sent."""
_UNITS = (1, "seconds"), (3600, "hours"), (86400, "days"), (365 * 86400, "years")


def _packed(values: NDArray[Any], kind: str) -> str:
    """Return an array in base 64, after converting it to the NumPy type `kind`."""
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def _unit(seconds: float) -> tuple[float, str]:
    """Return a unit in which this time has at most four digits."""
    return next((size, name) for size, name in _UNITS if seconds < 2000 * size or name == "years")


def _duration(seconds: float) -> str:
    """Return a time as text, in a unit that suits its size."""
    size, name = _unit(seconds)
    return f"{seconds / size:,.{0 if seconds >= 10 else 1}f} {'s' if size == 1 else name[0]}"


def _totals(run: Run) -> list[dict[str, object]]:
    """Return the four figures that sum up a run, each with a note."""
    scenario = run.scenario
    finished = "never" if run.gave_up else _duration(run.finished_s)
    totals = [
        ("all done", finished, f"{round(scenario.floor_s, 1):g} s at best", bool(run.gave_up)),
        ("attempts", f"{run.attempts:,}", f"{run.attempts / scenario.clients:.1f} each", False),
        ("peak load", f"{run.peak_in_flight}", f"{scenario.capacity:g} can fit", False),
        ("gave up", f"{run.gave_up}", f"of {scenario.clients}", bool(run.gave_up)),
    ]
    return [dict(zip(("name", "value", "note", "is_bad"), each, strict=True)) for each in totals]


def _states_after(run: Run) -> NDArray[np.int64]:
    """Return the state in which each attempt leaves its client."""
    last = np.zeros(run.scenario.clients, int)
    last[run.client] = np.arange(run.attempts)
    tests = {
        State.DONE: run.ending == Ending.SUCCEEDED,
        State.GAVE_UP: last[run.client] == np.arange(run.attempts),
        State.TIMED_OUT: run.ending == Ending.TIMED_OUT,
    }
    return np.select(list(tests.values()), [int(state) for state in tests], int(State.WAITING))


def _peaks(run: Run, horizon: float) -> NDArray[np.int64]:
    """Return the highest load in each of the `COLUMNS` slices of time up to `horizon`."""
    times, load = run.in_flight()
    columns = np.minimum((times / horizon * COLUMNS).astype(int), COLUMNS - 1)
    peaks = load[np.searchsorted(times, np.arange(COLUMNS) * horizon / COLUMNS, side="right") - 1]
    np.maximum.at(peaks, columns, load)
    return peaks


def run_data(run: Run) -> dict[str, object]:
    """Return a run as plain data for the browser.

    The arrays are little-endian, in base 64. Those about attempts are in the order in which the attempts began.
    """
    horizon = max(run.scenario.floor_s, float(run.end.max())) * 1.02  # The seconds that its time axis must hold.
    size, unit = _unit(horizon)
    return {
        "summary": str(run),
        "totals": _totals(run),
        "clients": run.scenario.clients,
        "capacity": run.scenario.capacity,
        "peak": run.peak_in_flight,
        "outage": run.scenario.outage,
        "horizon": horizon,
        "unit": {"size": size, "name": unit},
        "client": _packed(run.client, "<u2"),
        "start": _packed(run.start, "<f4"),
        "end": _packed(run.end, "<f4"),
        "ending": _packed(run.ending, "u1"),
        "after": _packed(_states_after(run), "u1"),
        "rank": _packed(finishing_order(run), "<u2"),
        "peaks": _packed(_peaks(run, horizon), "<u2"),
    }
