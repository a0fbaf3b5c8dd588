"""What a server is asked for and what it delivers, while clients keep arriving."""

from collections.abc import Mapping

from retrylab.plots.chart import FAINT, GOOD, INK, Chart, canvas
from retrylab.plots.stampede import WASTED
from retrylab.stampede import Run


def traffic(runs: Mapping[str, Run], title: str) -> Chart:
    """Draw a panel for each run: first tries with retries stacked on them, and successes against the capacity."""
    with canvas(title, 1.15 + 1.9 * len(runs)) as figure:
        panels = figure.subplots(len(runs), sharex=True, sharey=True, squeeze=False)[:, 0]
        for axes, (name, run) in zip(panels, runs.items(), strict=True):
            rates, scenario = run.traffic(), run.scenario
            edges, first = rates["edges"], rates["first tries"]
            axes.axvspan(scenario.outage_start, scenario.outage_end, color=FAINT, linewidth=0, label="outage")
            axes.stairs(first, edges, fill=True, color="#B5B5B5", label="first tries")
            axes.stairs(first + rates["retries"], edges, baseline=first, fill=True, color=WASTED, label="retries")
            axes.stairs(
                rates["successes"], edges, baseline=None, color=GOOD, linewidth=2.2, label="successes", zorder=3
            )
            axes.axhline(1 / scenario.work, color=INK, linestyle="--", linewidth=0.9, label="capacity")
            axes.set_title(name, fontweight="bold")
            axes.set_title(f"{run.share_served():.0%} of clients served", loc="right")
            axes.set(xlim=(0, edges[-1]), ylabel="requests a second")
        panels[0].set_ylim(bottom=-0.015 * panels[0].get_ylim()[1])
        panels[-1].set_xlabel("seconds")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    told = (
        f"{name}: {run.share_served():.0%} of clients served, {run.attempts:,} attempts." for name, run in runs.items()
    )
    return Chart(figure, f"{title}. Requests and successes a second, over time. {' '.join(told)}")
