"""Charts of the grades of a class of students."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.ticker import MaxNLocator

from retrylab.plots.chart import AMBER, BAD, FAINT, GOOD, INK, Chart, canvas

_WIDTH = 4.8  # Narrow enough to read on a phone.
_STATUSES = {  # The colour, the hatching, and the colour of a count on it.
    "passed": (GOOD, "", "white"),
    "failed": (BAD, "//", "white"),
    "missing": (FAINT, "", INK),
    "ungraded": (AMBER, "..", INK),
}


def score_counts(scores: Sequence[int], most: int, title: str) -> Chart:
    """Draw a bar for each score, which shows how many students got it."""
    counts = dict(sorted(Counter(scores).items()))
    with canvas(title, 2.8) as figure:
        figure.set_figwidth(_WIDTH)
        axes = figure.subplots()
        axes.bar_label(axes.bar(list(counts), list(counts.values()), color=GOOD), padding=2)
        axes.set(xlabel="score, points", ylabel="students", xlim=(-0.7, most + 0.7), ymargin=0.15)
        axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return Chart(figure, f"{title}. " + ", ".join(f"{count} scored {score}" for score, count in counts.items()) + ".")


def pass_counts(exercises: Mapping[str, Counter[Any]], title: str) -> Chart:
    """Draw a row for each exercise, divided by how many students had each status."""
    with canvas(title, 1.4 + 0.32 * len(exercises)) as figure:
        figure.set_figwidth(_WIDTH)
        axes, left = figure.subplots(), [0] * len(exercises)
        for status, (colour, hatch, ink) in _STATUSES.items():
            if any(counts := [row[status] for row in exercises.values()]):
                bars = axes.barh(list(exercises), counts, 0.7, left, color=colour, hatch=hatch, label=status)
                for bar in bars:
                    bar.set(edgecolor="#00000030", linewidth=0)
                axes.bar_label(bars, [str(count or "") for count in counts], label_type="center", color=ink)
                left = [start + count for start, count in zip(left, counts, strict=True)]
        axes.set(xlabel="students", ylim=(len(exercises) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.tick_params(left=False)
        figure.legend(loc="outside lower center", ncols=4, columnspacing=1, handletextpad=0.4)
    return Chart(figure, f"{title}. " + ", ".join(f"{name}: {row['passed']} passed" for name, row in exercises.items()))
