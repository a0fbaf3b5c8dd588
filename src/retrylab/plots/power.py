"""A picture of what a power cut could leave, at each moment of a job."""

import itertools
from typing import Any

from retrylab.faults.power import Content, Cut, Cuts
from retrylab.plots.chart import AMBER, BAD, FAINT, GOOD, GREEN, MUTED, Chart, canvas
from retrylab.text import clipped

_ENDED = "(the job has ended)"


def _damage(cuts: Cuts, content: Content) -> str:
    """Return the legend's label for content that a power cut should not leave."""
    if content == cuts.old:
        return "LOST: the job reported success, and the old state may come back"
    if content is None:
        return "BROKEN: the file may be missing"
    return "BROKEN: the file may be " + ("incomplete" if content else "empty")


def _kind(cuts: Cuts, cut: Cut) -> tuple[str, str, str]:
    """Return the label, the colour and the mark for the worst that this power cut could leave."""
    if unexpected := cuts.unexpected(cut):
        colour, mark = (AMBER, "+") if unexpected[0] == cuts.old else (BAD, "x")
        return _damage(cuts, unexpected[0]), colour, mark
    if len(cut.possible) > 1:
        return "safe: the old file or the new, whole", GOOD, "|"
    return ("safe: the old file", MUTED, "_") if cuts.old in cut.possible else ("safe: the new file", GREEN, ".")


def _row(cut: Cut) -> str:
    """Return the label of a power cut's row, which is usually the line that was running."""
    if cut.point is None:
        return _ENDED
    return cut.point.line.text if cut.point.line else cut.point.name


def power_strip(cuts: Cuts, title: str) -> Chart:
    """Draw the worst that a power cut could do during each line. A line gets another square only if that changes."""
    rows = list(dict.fromkeys(map(_row, cuts.all)))
    spots: dict[tuple[str, str, str], list[tuple[int, int]]] = {}
    stretches = [each for each, _ in itertools.groupby((_kind(cuts, cut), _row(cut)) for cut in cuts.all)]
    for x, (kind, row) in enumerate(stretches, 1):
        spots.setdefault(kind, []).append((x, rows.index(row)))
    side = min(17, 300 / len(stretches))
    with canvas(title, 1.25 + 0.3 * len(rows) + 0.24 * len(spots)) as figure:
        axes = figure.subplots()
        handles: list[Any] = []
        for (_, colour, mark), places in spots.items():
            across, down = zip(*places, strict=True)
            [square] = axes.plot(across, down, "s", color=colour, markersize=side, markeredgewidth=0)
            [glyph] = axes.plot(across, down, mark, color="white", markersize=side * 0.45, markeredgewidth=1.6)
            handles.append((square, glyph))
        axes.set_yticks(range(len(rows)), [clipped(row, 52) for row in rows], family="monospace", fontsize=9)
        axes.set(xlim=(0.3, len(stretches) + 0.7), ylim=(len(rows) - 0.4, -0.6), xticks=[], axisbelow=True)
        axes.set_xlabel("time runs to the right; a square is a power cut during that line", color=MUTED)
        axes.grid(axis="y", color=FAINT)
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
        labels = [label for label, _, _ in spots]
        figure.legend(handles, labels, loc="outside lower left", markerscale=13 / side, labelspacing=0.7)
    story = "; then ".join(labels)
    return Chart(figure, f"{title}. A strip that shows a power cut during each line. First {story}.")
