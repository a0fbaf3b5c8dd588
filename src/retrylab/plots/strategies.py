"""Strategies compared over many runs."""

import math
from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from retrylab.plots.chart import BAD, FAINT, GOOD, INK, MUTED, Chart, canvas, mark_limit
from retrylab.stampede import Sweep


def _draw_measure(axes: Axes, sweeps: Mapping[str, Sweep], measure: str, limit: tuple[float, str] | None) -> None:
    """Draw one measure for each strategy: a bar for the median, and a line from the 5th to the 95th percentile."""
    ranges = [[sweep.percentile(measure, percent) for percent in (5, 50, 95)] for sweep in sweeps.values()]
    right = max([value for values in ranges for value in values if math.isfinite(value)] + [limit[0] if limit else 1])
    for y, (low, median, high) in enumerate(ranges):
        if not math.isfinite(median):
            axes.text(right * 0.04, y, "clients gave up", va="center", color=BAD, bbox={"color": "white", "pad": 1.5})
            continue
        high = min(high, right)
        axes.barh(y, median, 0.6, color=GOOD, alpha=0.55)
        axes.plot([low, high], [y, y], "|-", color=INK, linewidth=1.2, markersize=6)
        axes.annotate(
            f"{median:,.0f}",
            (high, y),
            (5, 0),
            textcoords="offset points",
            va="center",
            bbox={"color": "white", "pad": 1.5},
        )
    if limit:
        axes.axvline(limit[0], color=MUTED, linestyle="--", linewidth=0.9, zorder=1)
        side, align = (3, "left") if limit[0] < 0.6 * right else (-3, "right")
        place = axes.get_xaxis_transform()
        axes.annotate(limit[1], (limit[0], 1), (side, -1), place, "offset points", ha=align, va="top", color=MUTED)
    axes.set_xlim(0, right * 1.25)
    axes.locator_params(axis="x", nbins=4)
    axes.tick_params(left=False)


def draw_comparison(figure: FigureBase, sweeps: Mapping[str, Sweep]) -> None:
    """Draw the three panels of `comparison` on a figure that exists already."""
    first = next(iter(sweeps.values()))
    floor, capacity = first.scenario.floor_s, first.scenario.capacity
    measures = {
        "finished_s": ("last client done, s", (floor, f"best possible: {floor:g} s")),
        "attempts": ("attempts in all", None),
        "peak_in_flight": ("peak downloads in flight", (capacity, f"capacity: {capacity:,.6g}")),
    }
    panels = figure.subplots(1, len(measures), sharey=True)
    for axes, (measure, (label, limit)) in zip(panels, measures.items(), strict=True):
        _draw_measure(axes, sweeps, measure, limit)
        axes.set_xlabel(label)
    panels[0].set_yticks(range(len(sweeps)), list(sweeps))
    panels[0].set_ylim(len(sweeps) - 0.5, -1)
    note = f"Runs of each: {len(first.attempts):,}. A bar is the median, and its thin line covers 9 runs in 10."
    figure.supxlabel(note, fontsize=9, color=MUTED)


def comparison(sweeps: Mapping[str, Sweep], title: str) -> Chart:
    """Draw the finishing time, the attempts and the peak load of each strategy, with their spread."""
    with canvas(title, 1.6 + 0.36 * len(sweeps)) as figure:
        draw_comparison(figure, sweeps)
    return Chart(figure, f"{title}. " + " ".join(f"{name}: {sweep}." for name, sweep in sweeps.items()))


def scoreboard(costs: Mapping[str, tuple[float, float]], par: float) -> Chart:
    """Draw each policy's cost, as a part for time and a part for attempts. The policy called `yours` stands out."""
    ranked = sorted(costs, key=lambda name: sum(costs[name]))
    title = f"Your policy comes in place {ranked.index('yours') + 1} of {len(ranked)}"
    right = 2.4 * par
    with canvas(title, 3.3) as figure:
        axes = figure.subplots()
        for y, name in enumerate(ranked):
            time, attempts = costs[name]
            colour = GOOD if name == "yours" else MUTED
            axes.barh(y, time, 0.65, color=colour)
            axes.barh(y, attempts, 0.65, time, facecolor=FAINT, edgecolor=colour, hatch="///", linewidth=0)
            label = f"{time + attempts:.2f}" + (" (off the scale)" if time + attempts > right else "")
            axes.annotate(
                label,
                (min(time + attempts, right), y),
                (5, 0),
                textcoords="offset points",
                va="center",
                annotation_clip=False,
                bbox={"color": "white", "pad": 1.5},
            )
        mark_limit(axes, par, f"to pass: below {par:g}", zorder=0)
        axes.set_yticks(range(len(ranked)), ranked)
        axes.set(
            xlim=(0, right),
            ylim=(len(ranked) - 0.5, -0.5),
            xlabel="cost: the time part (solid) plus the load part (hatched)",
        )
    return Chart(figure, f"{title}. Costs: " + ", ".join(f"{name} {sum(costs[name]):.2f}" for name in ranked) + ".")
