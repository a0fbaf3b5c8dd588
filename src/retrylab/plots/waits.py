"""Pictures of one client's calls and waits."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retrylab.plots.chart import BAD, FAINT, GOOD, INK, MUTED, Chart, canvas, mark_limit


def calls_and_waits(rows: Mapping[str, Sequence[tuple[str, float]]], title: str, budget: float | None = None) -> Chart:
    """Draw a timeline for each row, which is a list of `("call", seconds)` and `("sleep", seconds)`."""
    totals = {label: sum(seconds for _, seconds in spans) for label, spans in rows.items()}
    longest = max(*totals.values(), 1e-9)
    if budget is not None and budget > 3 * longest:
        budget = None
    told = []
    with canvas(title, 1.35 + 0.62 * len(rows)) as figure:
        axes = figure.subplots()
        for y, (label, spans) in enumerate(rows.items()):
            now = 0.0
            for kind, seconds in spans:
                if kind == "call":
                    axes.barh(y, max(seconds, longest / 200), 0.5, now, color=GOOD, zorder=3)
                else:
                    axes.barh(y, seconds, 0.3, now, color=FAINT)
                    if seconds > longest / 45:
                        axes.text(now + seconds / 2, y, f"{seconds:.3g}", ha="center", va="center", fontsize=8)
                now += seconds
            calls = sum(kind == "call" for kind, _ in spans)
            noun = "call" if calls == 1 else "calls"
            told.append(f"{calls} {noun} in {round(totals[label], 1):,g} s")
            axes.annotate(
                told[-1],
                (now, y),
                (8, 0),
                textcoords="offset points",
                va="center",
                bbox={"color": "white", "pad": 1},
                zorder=10,
            )
        if budget is not None:
            mark_limit(axes, budget, f"budget: {budget:g} s")
        axes.set_yticks(range(len(rows)), list(rows))
        axes.set(xlim=(-longest / 100, max(longest, budget or 0) * 1.24), ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlabel("seconds (tall blue bars are calls; low grey bars are sleeps)")
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
    return Chart(figure, f"{title}. " + " ".join(f"{label}: {text}." for label, text in zip(rows, told, strict=True)))


def windows(waits: Mapping[str, ArrayLike], title: str) -> Chart:
    """Draw every client's wait after each failure, in a panel for each strategy.

    A strategy's array has a row for each client and a column for each failure.
    """
    told = []
    with canvas(title, 3.3) as figure:
        panels = figure.subplots(1, len(waits), sharey=True, squeeze=False)[0]
        for axes, (name, values) in zip(panels, waits.items(), strict=True):
            table = np.asarray(values)
            clients, failures = table.shape
            across = np.arange(failures) + np.linspace(-0.3, 0.3, clients)[:, None]
            axes.plot(across.ravel(), table.ravel(), ".", color=GOOD, markersize=3, alpha=0.7)
            axes.set(title=name, xlabel="attempt that failed", xticks=range(failures))
            told.append(f"{name}: {table[:, -1].min():.0f} to {table[:, -1].max():.0f} s")
        panels[0].set_ylabel("wait, s (a dot for each client)")
    return Chart(figure, f"{title}. Waits after the last attempt shown: {'; '.join(told)}.")


def spread(draws: NDArray[np.float64], low: float, high: float, cap: float) -> Chart:
    """Draw a histogram of waits, under the outline of a uniform draw from `low` to `high` that is then capped."""
    title = "Your waits are not spread as expected"
    ideal = np.minimum(np.linspace(low, high, 100_000), cap)
    edges = list(np.linspace(min(draws.min(), 0), max(draws.max(), ideal.max()), 41))
    with canvas(title, 2.9) as figure:
        axes = figure.subplots()
        axes.hist(draws, edges, weights=np.full(len(draws), 100 / len(draws)), color=BAD, label="yours")
        shares = np.full(len(ideal), 100 / len(ideal))
        axes.hist(ideal, edges, weights=shares, histtype="step", color=INK, linestyle="--", label="expected")
        axes.set(xlabel="wait, s", ylabel="share of results, %")
        axes.tick_params(color=MUTED)
        figure.legend(loc="outside right center")
    return Chart(figure, f"{title}. A histogram from {draws.min():.3g} to {draws.max():.3g} s.")
