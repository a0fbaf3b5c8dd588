"""Finishing time over two settings at once."""

import math
from collections.abc import Mapping

import matplotlib
from matplotlib.colors import LogNorm
from matplotlib.patches import Rectangle

from retrylab.plots.chart import BAD, INK, Chart, canvas
from retrylab.stampede import Sweep


def _time_and_risk(sweep: Sweep) -> tuple[float, bool]:
    """Return the median finishing time, and whether a client gave up in any run."""
    return sweep.median("finished_s"), bool(sweep.gave_up.any())


def _text(seconds: float, risky: bool) -> str:
    """Return the label of one cell."""
    if math.isinf(seconds):
        return "collapse"
    return f"{seconds:,.0f} (risky)" if risky else f"{seconds:,.0f}"


def finishing_map(sweeps: Mapping[tuple[int, float], Sweep], title: str) -> Chart:
    """Draw the median finishing time for each `(clients, cap)`, as a grid of cells.

    A cell is hatched if clients gave up in most runs, and marked as risky if they did in some.
    """
    herds, caps = (sorted({key[side] for key in sweeps}) for side in (0, 1))
    fates = {key: _time_and_risk(sweep) for key, sweep in sweeps.items()}
    finite = [seconds for seconds, _ in fates.values() if math.isfinite(seconds)] or [1.0]
    shade = LogNorm(min(finite), max(finite) * 1.01)
    with canvas(title, 1.5 + 0.46 * len(herds)) as figure:
        axes = figure.subplots()
        for (clients, cap), (seconds, risky) in fates.items():
            x, y = caps.index(cap), herds.index(clients)
            cell = Rectangle((x - 0.48, y - 0.46), 0.96, 0.92, linewidth=0)
            if math.isinf(seconds):
                cell.set(facecolor=BAD, edgecolor="#B34E00", hatch="///")
                ink = "white"
            else:
                depth = 0.08 + 0.8 * float(shade(seconds))
                cell.set(facecolor=matplotlib.colormaps["Blues"](depth))
                ink = "white" if depth > 0.55 else INK
            axes.add_patch(cell)
            best = seconds == min(fates[key][0] for key in fates if key[0] == clients) < math.inf
            if best:
                axes.add_patch(Rectangle((x - 0.46, y - 0.43), 0.92, 0.86, fill=False, edgecolor=INK, linewidth=2))
            text = _text(seconds, risky).replace(" ", "\n")
            axes.text(x, y, text, ha="center", va="center", color=ink, weight="bold" if best else None)
        axes.set_xticks(range(len(caps)), [f"{cap:g}" for cap in caps])
        axes.set_yticks(range(len(herds)), [f"{clients:,}" for clients in herds])
        axes.set(xlim=(-0.5, len(caps) - 0.5), ylim=(-0.5, len(herds) - 0.5), frame_on=False)
        axes.set(xlabel="cap, s", ylabel="clients")
        axes.set_title(
            "Seconds until the last client is done (median). A box marks the best cap for that herd.", size=10
        )
        axes.tick_params(length=0)
    rows = (
        f"{clients} clients: " + ", ".join(f"{_text(*fates[key])} at {key[1]:g}" for key in fates if key[0] == clients)
        for clients in herds
    )
    return Chart(figure, f"{title}. A map of seconds to finish, by cap. {'. '.join(rows)}.")
