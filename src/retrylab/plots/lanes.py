"""Machines side by side, with real time running across the page."""

import itertools
import textwrap
from collections.abc import Collection, Mapping

from matplotlib.axes import Axes

from retrylab.faults.fleet import Event, Log
from retrylab.plots.chart import BAD, FAINT, GOOD, INK, MUTED, Chart, canvas, mark_limit

_HEIGHT = 0.56
_LETTERS_ACROSS = 100


def _draw_lane(axes: Axes, y: int, events: list[Event], harm: Collection[str], log: Log, width: float) -> None:
    """Draw one machine's steps as bars, and mark its signals and its end."""
    spans = [event for event in events if event.kind != "signal"]
    for event, following in itertools.pairwise(spans):
        stopped, wrong = event.kind == "stop", event.what in harm
        if stopped:
            face, ink, text = FAINT, MUTED, "stopped"
        elif wrong:
            face, ink, text = BAD, "white", f"{event.what} (!)"
        else:
            face, ink, text = GOOD, "white", event.what
        axes.barh(y, following.at - event.at, _HEIGHT, event.at, color=face, edgecolor="white", linewidth=2)
        room = max(int((following.at - event.at) / width * _LETTERS_ACROSS), len(text) // 2 + 2)
        text = textwrap.fill(text, room, break_long_words=False)
        axes.annotate(text, (event.at, y), (5, 0), textcoords="offset points", va="center", color=ink, fontsize=9)
    for event in events:
        if event.kind in ("signal", "stop"):
            top = event.at, y - _HEIGHT / 2
            axes.annotate("▼", top, ha="center", va="bottom", fontsize=8)
            name = event.what.split()[-1]
            axes.annotate(name, top, (0, 9), textcoords="offset points", ha="center", fontsize=9, weight="bold")
        elif event.kind == "end":
            colour = MUTED if log.outcomes[event.who].ok else BAD
            axes.annotate(event.what, (event.at, y), (5, 0), textcoords="offset points", va="center", color=colour)


def _watched(log: Log) -> list[str]:
    """Return the names of the values that the log follows."""
    return list(dict.fromkeys(event.who for event in log.events if event.kind == "value"))


def _draw_values(axes: Axes, y: int, events: list[Event], width: float) -> None:
    """Draw the lane of one watched value, with a bar for each value that it took."""
    for event, end in zip(events, [*(each.at for each in events[1:]), width], strict=True):
        axes.barh(y, end - event.at, _HEIGHT, event.at, color="white", edgecolor=INK, linewidth=1)
        text = event.what.removeprefix("is ")
        axes.annotate(text, (event.at, y), (5, 0), textcoords="offset points", va="center", fontsize=9, weight="bold")


def lanes(logs: Log | Mapping[str, Log], title: str, *, harm: Collection[str] = ()) -> Chart:
    """Draw a panel for each log, a lane for each machine and each watched value, and a bar for each step.

    The steps in `harm` stand out.
    """
    panels = {"": logs} if isinstance(logs, Log) else logs
    width = 1.25 * max((event.at for log in panels.values() for event in log.events), default=1)
    rows = [max(len(log.outcomes) + len(_watched(log)), 1) for log in panels.values()]
    with canvas(title, 1.05 + 0.72 * sum(rows) + 0.3 * len(rows)) as figure:
        every = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=rows)[:, 0]
        for axes, count, (name, log) in zip(every, rows, panels.items(), strict=True):
            for y, who in enumerate(log.outcomes):
                _draw_lane(axes, y, [event for event in log.events if event.who == who], harm, log, width)
            for y, who in enumerate(_watched(log), len(log.outcomes)):
                _draw_values(axes, y, [event for event in log.events if event.who == who], width)
            for event in log.events:
                if event.kind == "mark":
                    mark_limit(axes, event.at, event.what, INK, zorder=0)
            labels = [*(f"machine {who}" for who in log.outcomes), *_watched(log)]
            axes.set_yticks(range(len(labels)), labels)
            axes.set(title=name, xlim=(0, width), ylim=(count - 0.6, -0.75))
            axes.tick_params(left=False)
            axes.spines["left"].set_visible(False)
        every[-1].set_xlabel("seconds")
    # Real times differ from run to run, so the description leaves them out.
    told = [f"{name}{': ' if name else ''}{'; '.join(repr(log).splitlines())}." for name, log in panels.items()]
    return Chart(figure, f"{title}. A timeline of machines, in this order. {' '.join(told)}")
