"""Draws charts from results and traces. Nothing here computes a result."""

from retrylab.plots.chart import Chart, require_picture_path
from retrylab.plots.classes import pass_counts, score_counts
from retrylab.plots.crashes import crash_strip, step_grid
from retrylab.plots.curves import curves
from retrylab.plots.faults import fault_strips
from retrylab.plots.lanes import lanes
from retrylab.plots.maps import finishing_map
from retrylab.plots.memory import memory_and_disk
from retrylab.plots.power import power_strip
from retrylab.plots.published import against_published
from retrylab.plots.races import interleaving
from retrylab.plots.requests import attempts, scorecard, suite_grid
from retrylab.plots.stampede import overview, timelines
from retrylab.plots.strategies import comparison, scoreboard
from retrylab.plots.traffic import traffic
from retrylab.plots.waits import calls_and_waits, spread, windows

__all__ = [
    "Chart",
    "against_published",
    "attempts",
    "calls_and_waits",
    "comparison",
    "crash_strip",
    "curves",
    "fault_strips",
    "finishing_map",
    "interleaving",
    "lanes",
    "memory_and_disk",
    "overview",
    "pass_counts",
    "power_strip",
    "require_picture_path",
    "score_counts",
    "scoreboard",
    "scorecard",
    "spread",
    "step_grid",
    "suite_grid",
    "timelines",
    "traffic",
    "windows",
]
