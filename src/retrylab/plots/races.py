"""Processes side by side on one timeline."""

import textwrap

from matplotlib.patches import Rectangle

from retrylab.faults import Race
from retrylab.faults.lock_sweep import Move
from retrylab.plots.chart import BAD, FAINT, GOOD, INK, MUTED, Chart, canvas


def _periods_inside(race: Race, who: str) -> list[tuple[int, int]]:
    """Return the first and last row of each period that this process spends inside the lock."""
    events = [(row, turn.what) for row, turn in enumerate(race.turns) if turn.who == who and turn.is_event]
    if not events:
        return []
    ends = [row for row, _ in events[1:]] + [len(race.turns)]
    return [(row, end) for (row, what), end in zip(events, ends, strict=True) if what == Move.INSIDE]


def interleaving(race: Race, title: str) -> Chart:
    """Draw a column for each process, with time running down the page. A thick bar is time spent inside a lock."""
    cast = list(dict.fromkeys(turn.who for turn in race.turns))
    room = 106 // len(cast) - 4
    texts = [
        textwrap.fill(turn.what, room, max_lines=2, placeholder="…", subsequent_indent="  ") for turn in race.turns
    ]
    bottom = len(race.turns) + 0.3
    with canvas(title, 1.1 + (0.33 if any("\n" in text for text in texts) else 0.27) * bottom) as figure:
        axes = figure.subplots()
        for x, who in enumerate(cast):
            axes.plot([x, x], [-0.6, bottom], color=FAINT, linewidth=2, zorder=1)
            for first, last in _periods_inside(race, who):
                axes.plot([x, x], [first, last], color=GOOD, linewidth=9, solid_capstyle="butt", zorder=2)
        for row, (turn, text) in enumerate(zip(race.turns, texts, strict=True)):
            x = cast.index(turn.who)
            font = {"fontweight": "bold"} if turn.is_event else {"family": "monospace", "fontsize": 9}
            axes.plot(x, row, "D" if turn.is_event else "o", color=INK, markersize=6, markeredgecolor="white")
            axes.annotate(text, (x, row), (11, 0), textcoords="offset points", va="center", **font)
        holders = sorted(first for who in cast for first, last in _periods_inside(race, who) if last == len(race.turns))
        if len(holders) > 1:
            top = holders[1] - 0.45
            axes.add_patch(Rectangle((-0.1, top), len(cast) + 0.1, bottom - top, color=BAD, alpha=0.15, lw=0))
            axes.text(len(cast) - 0.02, bottom - 0.15, "two inside", ha="right", color=BAD, fontweight="bold")
        axes.set_xticks(range(len(cast)), [f"process {who}" for who in cast], fontweight="bold", ha="left")
        axes.set(xlim=(-0.06, len(cast)), ylim=(bottom, -0.7), yticks=[], frame_on=False)
        key = (
            "; a thick bar is the work that the lock should protect"
            if any(_periods_inside(race, who) for who in cast)
            else ""
        )
        axes.set_xlabel(f"time runs down the page{key}", color=MUTED)
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
    story = "; ".join(f"{turn.who}{'' if turn.is_event else ':'} {turn.what}" for turn in race.turns)
    return Chart(figure, f"{title.rstrip('.')}. A timeline of processes, in this order. {story}")
