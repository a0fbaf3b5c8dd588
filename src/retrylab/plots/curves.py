"""A few labelled lines on one pair of axes."""

import itertools
import math
from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from retrylab.plots.chart import AMBER, BAD, FAINT, GOOD, GREEN, Chart, canvas

Curve = Mapping[float, float]

_LOOKS = [(BAD, "s"), (GOOD, "o"), (GREEN, "^"), (AMBER, "D")]
_LABEL_HEIGHT = 0.065  # of the axes


def _label_ends(axes: Axes, ends: list[tuple[float, float, str, str]]) -> None:
    """Write each label beside its line's last point, or a little higher where two would collide."""
    axes.autoscale_view()
    to_share = axes.transData + axes.transAxes.inverted()
    height = -math.inf
    for up, across, label, colour in sorted(ends):
        height = max(to_share.transform((across, up))[1], height + _LABEL_HEIGHT)
        _write(axes, label, across, height, colour)


def _write(axes: Axes, text: str, across: float, height: float, colour: str) -> None:
    """Write a bold label just to the right of a point. `height` is a share of the height of the axes."""
    place = axes.get_xaxis_transform()
    axes.annotate(text, (across, height), (9, 0), place, "offset points", va="center", color=colour, weight="bold")


def _in_words(line: Curve, never: str) -> str:
    """List a curve's points as text, for the chart's description."""
    values = (f"{round(up, 1):,g}" if math.isfinite(up) else never for up in line.values())
    return ", ".join(f"{value} at {across:g}" for value, across in zip(values, line, strict=True))


def curves(lines: Mapping[str, Curve], title: str, *, x: str, y: str, log: bool = False, never: str = "never") -> Chart:
    """Draw lines that each map x to y, with a label at the end of each.

    An infinite y is a cross at the top, labelled `never`.
    """
    with canvas(title, 3.5) as figure:
        axes = figure.subplots()
        axes.set(xlabel=x, ylabel=y, yscale="log" if log else "linear", axisbelow=True)
        ends, heights = [], itertools.count(1.05, 0.085)
        for (label, line), (colour, marker) in zip(lines.items(), itertools.cycle(_LOOKS)):
            finite = {across: up for across, up in line.items() if math.isfinite(up)}
            axes.plot(list(finite), list(finite.values()), marker=marker, color=colour, markersize=5, clip_on=False)
            if finite:
                last = list(finite)[-1]
                ends.append((finite[last], last, label, colour))
            if beyond := [across for across in line if across not in finite]:
                height, place = next(heights), axes.get_xaxis_transform()
                axes.plot(beyond, [height] * len(beyond), "X", color=colour, ms=9, transform=place, clip_on=False)
                _write(axes, f"{label}: {never}", beyond[-1], height, colour)
        marks = sorted({across for line in lines.values() for across in line})
        if len(marks) <= 14:
            axes.set_xticks(marks)
        if not log:
            axes.set_ylim(bottom=0)
        elif axes.get_ylim()[1] < 100 * axes.get_ylim()[0]:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter("{x:,.10g}")
            axis.set_minor_formatter(NullFormatter())
        axes.grid(axis="y", color=FAINT)
        _label_ends(axes, ends)
    told = " ".join(f"{label}: {_in_words(line, never)}." for label, line in lines.items())
    return Chart(figure, f"{title}. Across: {x}. Up: {y}. {told}")
