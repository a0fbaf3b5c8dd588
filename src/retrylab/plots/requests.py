"""What a server saw of a client, and what a set of tests saw of a script."""

import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from retrylab.faults.api import Request
from retrylab.plots.chart import BAD, FAINT, GOOD, INK, MUTED, Chart, canvas, draw_grid, mark_limit
from retrylab.text import clipped


def _label(request: Request) -> str:
    """Return a request's label, cut short to fit a chart."""
    return clipped(request.label, 32)


def _end(request: Request) -> float:
    """Return the time at which a request ended, or its start if it never did."""
    return request.start if request.end is None else request.end


def _draw_row(axes: Axes, y: int, log: Sequence[Request], span: float) -> None:
    """Draw one log's requests as labelled bars, with the waits between them."""
    if not log:
        axes.text(0, y, "no request arrived", va="center", color=MUTED, style="italic")
    for before, after in itertools.pairwise(log):
        if (wait := after.start - _end(before)) > 0:
            axes.barh(y, wait, 0.22, _end(before), color=FAINT)
        if wait > span / 14:
            axes.text(after.start - wait / 2, y, f"{wait:.1f} s", ha="center", va="center", fontsize=8)
    free_from = 0.0
    for request in log:
        well = request.behaviour.startswith(("ok", "slow")) and (request.status or 500) < 300
        colour = GOOD if well else BAD
        axes.barh(y, max(_end(request) - request.start, span / 200), 0.36, request.start, color=colour, zorder=3)
        left, label = max(request.start, free_from), _label(request)
        if left < span * 1.1:
            axes.text(left, y - 0.22, label, va="bottom", fontsize=9, color=colour, weight="bold")
        free_from = left + span * (len(label) + 1.5) / 62


def attempts(logs: Mapping[str, Sequence[Request]], title: str, *, limits: Mapping[str, float] | None = None) -> Chart:
    """Draw a row for each log of a `FakeAPI`, with its requests and waits, and a dashed line at each limit."""
    limits = limits or {}
    span = max([_end(request) for log in logs.values() for request in log] + [*limits.values(), 0.01])
    with canvas(title, 1.3 + 0.66 * len(logs)) as figure:
        axes = figure.subplots()
        for y, log in enumerate(logs.values()):
            _draw_row(axes, y, log, span)
        for name, seconds in limits.items():
            mark_limit(axes, seconds, name, INK, zorder=4)
        axes.set_yticks(range(len(logs)), list(logs))
        axes.set(xlim=(-span / 100, span * 1.18), ylim=(len(logs) - 0.55, -0.65))
        key = "; grey is a wait" if any(len(log) > 1 for log in logs.values()) else ""
        axes.set_xlabel(f"seconds at the server (a bar is a request, labelled with what it met{key})")
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
    # Real times differ from run to run, so the description leaves them out.
    told = " ".join(f"{name}: {'; '.join(map(_label, log)) or 'no request'}." for name, log in logs.items())
    return Chart(figure, f"{title}. A timeline of requests. {told}")


def suite_grid(results: Mapping[str, Mapping[str, bool]], title: str) -> Chart:
    """Draw a column for each version of a script, and a row for each test. True means that the test passed."""
    tests = list(next(iter(results.values())))
    looks = {True: ("passes", FAINT, MUTED), False: ("FAILS", BAD, "white")}
    with canvas(title, 1.0 + 0.36 * len(tests)) as figure:
        draw_grid(figure, list(results), {test: [looks[each[test]] for each in results.values()] for test in tests})
    failing = {name: [test for test in tests if not each[test]] for name, each in results.items()}
    told = " ".join(f"{name} fails: {', '.join(names) or 'none'}." for name, names in failing.items())
    return Chart(figure, f"{title}. {told}")


def scorecard(properties: Mapping[str, bool], title: str) -> Chart:
    """Draw a tile for each property of a script. True means that the property holds."""
    across = 5
    down = math.ceil(len(properties) / across)
    with canvas(title, 0.55 + 1.05 * down) as figure:
        axes = figure.subplots()
        for index, (name, holds) in enumerate(properties.items()):
            y, x = divmod(index, across)
            axes.add_patch(Rectangle((x + 0.02, y + 0.04), 0.96, 0.92, color=GOOD if holds else BAD))
            axes.text(x + 0.08, y + 0.14, "holds" if holds else "FAILS", color="white", va="top", weight="bold")
            axes.text(x + 0.08, y + 0.38, textwrap.fill(name, 19), color="white", va="top")
        axes.set(xlim=(0, across), ylim=(down, 0), xticks=[], yticks=[], frame_on=False)
    failing = "; ".join(name for name, holds in properties.items() if not holds)
    return Chart(figure, f"{title}. A scorecard of {len(properties)} properties. Failing: {failing or 'none'}.")
