"""The stampede itself: a row for each client, and under it the server's load."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from retrylab.plots.chart import BAD, FAINT, GOOD, INK, MUTED, Chart, canvas, heading
from retrylab.plots.strategies import draw_comparison
from retrylab.stampede import Ending, Run, Sweep

MOST_ROWS = 200
_MOST_STEPS = 20_000
_PANEL_HEIGHT = 2.75
WASTED = "#EE9A5D"


def _ending(run: Run) -> str:
    """Say how a run ended: how many clients gave up, or when all were done."""
    return f"{run.gave_up:,} gave up" if run.gave_up else f"all done at {run.finished_s:,.0f} s"


def finishing_order(run: Run) -> NDArray[np.intp]:
    """Return each client's row. Rows are sorted by finishing time, so the blue dots trace the herd's progress."""
    last = np.zeros(run.scenario.clients)
    np.maximum.at(last, run.client, run.end)
    return np.argsort(np.argsort(last, kind="stable"))


def _draw_clients(axes: Axes, run: Run) -> None:
    """Draw a row for each client, with its refused, timed-out and finished attempts."""
    row = finishing_order(run)[run.client] + 1
    every = -(-run.scenario.clients // MOST_ROWS)
    refused, wasted, won = ((run.ending == ending) & (row % every == 0) for ending in Ending)
    thickness = min(1.15 * 80 * every / run.scenario.clients, 4)
    axes.plot(run.start[refused], row[refused], ".", color=MUTED, markersize=2, markeredgewidth=0)
    axes.hlines(row[wasted], run.start[wasted], run.end[wasted], color=WASTED, linewidth=thickness)
    axes.hlines(row[won], run.start[won], run.end[won], color=GOOD, linewidth=thickness)
    axes.plot(run.end[won], row[won], "o", color=GOOD, markersize=3, markeredgewidth=0)
    axes.set(
        ylim=(run.scenario.clients * 1.03 + 0.5, 0.5 - run.scenario.clients * 0.02),
        yticks=sorted({1, run.scenario.clients}),
    )
    axes.set_ylabel("one row\nper client" if every == 1 else f"one client\nin {every:,}")
    axes.tick_params(bottom=False, labelbottom=False)
    axes.spines["bottom"].set_visible(False)


def _thinned(times: NDArray[np.float64], load: NDArray[np.int64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Reduce the load to no more steps than a picture can show. Each step keeps the peak of those that it replaces."""
    firsts = np.arange(0, len(times) - 1, -(-len(times) // _MOST_STEPS))
    if not len(firsts):
        return times, load
    return np.append(times[firsts], times[-1]), np.append(np.maximum.reduceat(load, firsts), 0)


def _draw_load(axes: Axes, run: Run, top: float) -> None:
    """Draw the number of downloads in flight over time, against the server's capacity."""
    times, load = _thinned(*run.in_flight())
    capacity = run.scenario.capacity
    axes.fill_between(times, np.minimum(load, capacity), step="post", color="#8C8C8C", linewidth=0)
    axes.fill_between(times, capacity, np.maximum(load, capacity), step="post", color=BAD, linewidth=0)
    axes.axhline(capacity, color=INK, linestyle="--", linewidth=0.9)
    axes.annotate(
        f"capacity: {capacity:,.6g}",
        (1, capacity),
        (4, 0),
        xycoords=axes.get_yaxis_transform(),
        textcoords="offset points",
        va="center",
        fontsize=9,
    )
    axes.set(ylim=(0, top * 1.05), yticks=[0, top], ylabel="downloads\nin flight", xlabel="seconds")


def _draw_timelines(figure: FigureBase, runs: Mapping[str, Run]) -> None:
    """Draw each run's clients and load on one time axis, with a legend."""
    horizon = max(max(run.end.max(), run.scenario.outage_end) for run in runs.values())
    top = max(max(run.peak_in_flight, round(run.scenario.capacity)) for run in runs.values())
    panels = figure.subplots(2 * len(runs), sharex=True, height_ratios=[2.6, 1] * len(runs))
    for (name, run), clients, load in zip(runs.items(), panels[::2], panels[1::2], strict=True):
        _draw_clients(clients, run)
        _draw_load(load, run, top)
        for axes in clients, load:
            axes.axvspan(run.scenario.outage_start, run.scenario.outage_end, color=FAINT, linewidth=0, zorder=0)
            axes.set_xlim(0, horizon * 1.01)
        load.tick_params(labelbottom=True)
        load.xaxis.label.set_visible(load is panels[-1])
        clients.set_title(name, fontweight="bold")
        end = float(run.end.max())
        clients.axvline(end, color=INK, linewidth=0.8)
        label = partial(clients.annotate, xy=(end, 1), xycoords=clients.get_xaxis_transform(), va="top")
        ending = _ending(run).replace(" at", "\nat").replace(" gave", "\ngave")
        label(ending, xytext=(7, -2), textcoords="offset points", fontsize=15, fontweight="bold")
        label(f"{run.attempts:,} attempts", xytext=(7, -44), textcoords="offset points")
    key = [
        Patch(color=FAINT, label="outage"),
        Line2D([], [], color=MUTED, marker=".", markersize=4, linestyle="", label="refused"),
        Line2D([], [], color=WASTED, linewidth=3, label="download timed out"),
        Line2D([], [], color=GOOD, marker="o", markersize=5, label="download finished"),
        Patch(color=BAD, label="overload"),
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=len(key))


def _describe(runs: Mapping[str, Run]) -> str:
    """Return the description of the timelines, for a reader who cannot see the chart."""
    return "Timelines with a row for each client. " + " ".join(f"{name}: {run}." for name, run in runs.items())


def timelines(runs: Mapping[str, Run], title: str) -> Chart:
    """Draw every attempt of each run, and the load that they add up to, all on one time axis."""
    with canvas(title, 1.0 + _PANEL_HEIGHT * len(runs)) as figure:
        _draw_timelines(figure, runs)
    return Chart(figure, f"{title}. {_describe(runs)}")


def overview(runs: Mapping[str, Run], sweeps: Mapping[str, Sweep]) -> Chart:
    """Draw the timelines of single runs, above a comparison of the strategies over many runs."""
    heights = [1.0 + _PANEL_HEIGHT * len(runs), 3.2]
    title = ". ".join(f"{name}: {_ending(run)}" for name, run in runs.items())
    with canvas("", sum(heights)) as figure:
        grid = figure.add_gridspec(2, height_ratios=heights)
        upper, lower = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        heading(upper, title)
        _draw_timelines(upper, runs)
        quickest = min(sweeps, key=lambda name: sweeps[name].median("finished_s"))
        finished = np.isfinite(sweeps[quickest].median("finished_s"))
        heading(
            lower,
            f"In the median run, {quickest} finishes first" if finished else "No strategy serves everyone",
        )
        draw_comparison(lower, sweeps)
    return Chart(figure, f"{title}. {_describe(runs)}")
