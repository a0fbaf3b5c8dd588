"""The crash strip of a whole program, under several faults."""

from collections import Counter
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from retrylab.plots.chart import BAD, FAINT, GOOD, MUTED, Chart, canvas
from retrylab.text import clipped

Trials = Sequence[tuple[str, str | None]]
"""For each trial, where the fault struck, and the harm that it did, if any."""
_MOST_ROWS = 24
_OTHERS = "(other lines)"


def _rows(trials: Trials) -> list[str]:
    """Return the labels of a panel's rows. If there are too many, places with harm are kept first."""
    places = list(dict.fromkeys(place for place, _ in trials))
    if len(places) <= _MOST_ROWS:
        return places
    harmed = {place for place, harm in trials if harm}
    kept = set(sorted(places, key=lambda place: place not in harmed)[: _MOST_ROWS - 1])
    return [*(place for place in places if place in kept), _OTHERS]


def _draw(axes: Axes, title: str, trials: Trials, rows: list[str], columns: int) -> None:
    """Draw one fault's panel, with a square for each trial and a count beside each row."""
    side = max(3.5, min(14, 240 / columns))
    for is_bad, colour, mark in (False, GOOD, "."), (True, BAD, "x"):
        spots = [
            (x, rows.index(place if place in rows else _OTHERS))
            for x, (place, harm) in enumerate(trials, 1)
            if bool(harm) == is_bad
        ]
        if spots:
            across, down = zip(*spots, strict=True)
            size = max(side, 7) if is_bad else side
            axes.plot(across, down, "s", color=colour, markersize=size, markeredgewidth=0)
            axes.plot(
                across, down, mark, color="white", markersize=size * (0.5 if is_bad else 0.2), markeredgewidth=1.2
            )
    axes.set_yticks(range(len(rows)), [clipped(row, 58).ljust(58) for row in rows], family="monospace", fontsize=8.5)
    axes.set(xlim=(0, columns + 1), ylim=(len(rows) - 0.4, -0.6), xticks=[], axisbelow=True)
    counts = Counter((place if place in rows else _OTHERS, bool(harm)) for place, harm in trials)
    totals = [f"{counts[row, True]} bad of {counts[row, True] + counts[row, False]}" for row in rows]
    beside = axes.secondary_yaxis("right")
    beside.set_yticks(range(len(rows)), totals, fontsize=8.5)
    beside.tick_params(right=False)
    beside.spines["right"].set_visible(False)
    axes.annotate(
        title,
        (0.01, 1),
        (0, 5),
        xycoords=("figure fraction", "axes fraction"),
        textcoords="offset points",
        weight="bold",
        in_layout=False,
    )
    axes.set_title(" ")
    axes.grid(axis="y", color=FAINT)
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)


def fault_strips(strips: Mapping[str, Trials], title: str) -> Chart:
    """Draw a panel for each fault, and in it a square for each trial, in the row of the line that was running."""
    rows = [_rows(trials) for trials in strips.values()]
    with canvas(title, 0.85 + sum(0.4 + 0.22 * len(each) for each in rows)) as figure:
        panels = figure.subplots(len(strips), squeeze=False, height_ratios=[len(each) + 0.2 for each in rows])[:, 0]
        for axes, (name, trials), its_rows in zip(panels, strips.items(), rows, strict=True):
            _draw(axes, name, trials, its_rows, max(len(trials), 12))
        panels[-1].set_xlabel("a square is one trial, in order; a cross is one that ends badly", color=MUTED)
    return Chart(figure, f"{title}. A strip with a square for each trial. {'; '.join(strips)}.")
