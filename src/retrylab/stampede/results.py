"""The results of a simulation: every attempt of one run, or the totals of many."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from retrylab.errors import UsageError, unknown
from retrylab.stampede.scenario import Scenario, require_number, require_seconds

MEASURES = ("finished_s", "attempts", "peak_in_flight", "gave_up")
MAX_BINS = 1_000_000


class Ending(IntEnum):
    """How an attempt ended."""

    REFUSED = 0
    TIMED_OUT = 1
    SUCCEEDED = 2


class State(IntEnum):
    """What a client is doing. `TIMED_OUT` is waiting too, after a download that was cut off."""

    WAITING = 0
    DOWNLOADING = 1
    TIMED_OUT = 2
    DONE = 3
    GAVE_UP = 4


@dataclass(frozen=True, eq=False)
class Run:
    """One stampede. The four arrays have an entry for each attempt, in the order that the attempts began."""

    scenario: Scenario
    client: NDArray[np.int32] = field(repr=False)
    start: NDArray[np.float64] = field(repr=False)
    end: NDArray[np.float64] = field(repr=False)
    ending: NDArray[np.int8] = field(repr=False)
    peak_in_flight: int = field(repr=False)
    arrived: NDArray[np.float64] | None = field(default=None, repr=False)
    """When each client first wanted its download, if not at time 0."""

    @property
    def attempts(self) -> int:
        """The number of attempts that all the clients made together."""
        return len(self.client)

    @property
    def gave_up(self) -> int:
        """The number of clients that never got their download."""
        return self.scenario.clients - int(np.count_nonzero(self.ending == Ending.SUCCEEDED.value))

    @property
    def finished_s(self) -> float:
        """When the last client got its download. Infinite if any gave up, so that quitting never looks fast."""
        return math.inf if self.gave_up else float(self.end.max())

    def in_flight(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Return the times at which the server's load changed, and the number of downloads from each time on."""
        admitted = self.ending != Ending.REFUSED
        times = np.concatenate([[0.0], self.end[admitted], self.start[admitted]])
        changes = np.concatenate([[0], np.repeat([-1, 1], np.count_nonzero(admitted))])
        moments, which = np.unique(times, return_inverse=True)
        return moments, np.bincount(which, weights=changes).cumsum().astype(np.int64)

    def states(self, time: float) -> NDArray[np.int8]:
        """Return each client's `State` at this moment."""
        require_number("time", time)
        latest, last = np.full((2, self.scenario.clients), -1)
        np.maximum.at(last, self.client, np.arange(self.attempts))
        begun = np.flatnonzero(self.start <= time)
        np.maximum.at(latest, self.client[begun], begun)
        states = np.full(self.scenario.clients, State.WAITING, np.int8)
        which = latest[active := latest >= 0]
        tests = {
            State.DOWNLOADING: self.end[which] > time,
            State.DONE: self.ending[which] == Ending.SUCCEEDED,
            State.GAVE_UP: which == last[active],
            State.TIMED_OUT: self.ending[which] == Ending.TIMED_OUT,
        }
        states[active] = np.select(list(tests.values()), [int(state) for state in tests], int(State.WAITING))
        return states

    def share_served(self, since: float = 0.0, until: float = math.inf) -> float:
        """Return the share of clients that got their download in the end, among those that arrived in this period."""
        require_number("since", since)
        require_number("until", until)
        arrived = np.zeros(self.scenario.clients) if self.arrived is None else self.arrived
        chosen = (since <= arrived) & (arrived < until)
        if not chosen.any():
            raise UsageError(f"No client arrived from {since:g} to {until:g} s.")
        return float(chosen[self.client[self.ending == Ending.SUCCEEDED]].sum() / chosen.sum())

    def traffic(self, width: float = 5.0) -> dict[str, NDArray[np.float64]]:
        """Return the first tries, retries and successes a second, while clients arrive.

        Each is counted between `edges` that are `width` seconds apart.
        """
        require_seconds("width", width)
        horizon = self.arrived.max() if self.scenario.rate and self.arrived is not None else self.end.max() + width
        if horizon / width > MAX_BINS:
            raise UsageError(
                f"A width of {width:g} s cuts {horizon:,.0f} s into more than the limit of {MAX_BINS:,} parts."
            )
        edges = np.arange(0, max(horizon, width * 1.5), width)
        first = np.zeros(self.attempts, bool)
        first[np.unique(self.client, return_index=True)[1]] = True
        succeeded = self.end[self.ending == Ending.SUCCEEDED]
        times = {"first tries": self.start[first], "retries": self.start[~first], "successes": succeeded}
        return {"edges": edges} | {name: np.histogram(each, edges)[0] / width for name, each in times.items()}

    def __str__(self) -> str:
        """Sum up the run: its time, its attempts, its peak and how many clients gave up."""
        return _describe(self.finished_s, self.attempts, self.peak_in_flight, self.gave_up)


@dataclass(frozen=True, eq=False)
class Sweep:
    """One policy over many seeds. Each array has an entry for each run."""

    scenario: Scenario
    finished_s: NDArray[np.float64] = field(repr=False)
    attempts: NDArray[np.int64] = field(repr=False)
    peak_in_flight: NDArray[np.int64] = field(repr=False)
    gave_up: NDArray[np.int64] = field(repr=False)

    def percentile(self, measure: str, percent: float) -> float:
        """Return a percentile of one measure.

        It is always the value from one run. Runs are never averaged, because a time may be infinite.
        """
        if measure not in MEASURES:
            raise unknown("measure", measure, MEASURES)
        require_number("percent", percent, 0, 100)
        value: float = np.percentile(getattr(self, measure), percent, method="inverted_cdf").item()
        return value

    def median(self, measure: str) -> float:
        """Return the median of one measure over all the runs."""
        return self.percentile(measure, 50)

    def __str__(self) -> str:
        """Sum up the runs with the median of each measure."""
        return f"{_describe(*map(self.median, MEASURES))} (medians)"


def _describe(finished_s: float, attempts: float, peak: float, gave_up: float) -> str:
    """Return a run's totals in words, such as "all done at 38.0 s, 400 attempts, peak 30 in flight"."""
    end = f"{gave_up:,} gave up" if gave_up else f"all done at {finished_s:.1f} s"
    return f"{end}, {attempts:,} attempts, peak {peak:,} in flight"
