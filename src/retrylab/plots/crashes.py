"""Pictures of killed and resumed jobs."""

from collections.abc import Mapping, Sequence
from typing import Any

from retrylab.faults import Crash, Crashes
from retrylab.faults.shell import Command
from retrylab.plots.chart import BAD, FAINT, GOOD, INK, MUTED, Chart, canvas, draw_grid
from retrylab.text import clipped

_FAULT_MARKS = "x+*d"


def _describe_state(state: object) -> str:
    """Describe the state that a rerun leaves."""
    return "the rerun leaves it empty" if state == "" else f"the rerun leaves {state!r}"


def _describe_rerun(crash: Crash) -> str:
    """Describe the rerun after a kill: the state that it left, or how it failed."""
    if crash.rerun.ok:
        return _describe_state(crash.after_rerun)
    return f"the rerun {crash.rerun.summary}"


def _row(crash: Crash) -> str:
    """Return the label of a kill's row: the line that was running, or else the name of the call."""
    return crash.point.line.text if crash.point.line else crash.point.name


def crash_strip(crashes: Crashes, title: str) -> Chart:
    """Draw a square for each kill, in the row of the line that was running, marked with what the rerun achieved."""
    rows = list(dict.fromkeys(map(_row, crashes.all)))
    faults = list(dict.fromkeys(map(_describe_rerun, crashes.broken)))
    kinds = [(_describe_state(crashes.expected), GOOD, ".")]
    kinds += [(fault, BAD, _FAULT_MARKS[index % len(_FAULT_MARKS)]) for index, fault in enumerate(faults)]
    side = min(17, 300 / max(len(crashes.all), 1))
    with canvas(title, 1.25 + 0.3 * len(rows) + 0.24 * len(kinds)) as figure:
        axes = figure.subplots()
        handles: list[Any] = []
        labels = []
        for label, colour, mark in kinds:
            spots = [
                (x, rows.index(_row(crash)))
                for x, crash in enumerate(crashes.all, 1)
                if _describe_rerun(crash) == label
            ]
            if not spots:
                continue
            across, down = zip(*spots, strict=True)
            [square] = axes.plot(across, down, "s", color=colour, markersize=side, markeredgewidth=0)
            [glyph] = axes.plot(across, down, mark, color="white", markersize=side * 0.45, markeredgewidth=1.6)
            handles.append((square, glyph))
            labels.append(f"{'recovers' if colour == GOOD else 'BROKEN'}: {clipped(label, 90)}")
        axes.set_yticks(range(len(rows)), [clipped(row, 52) for row in rows], family="monospace", fontsize=9)
        axes.set(xlim=(0.3, len(crashes.all) + 0.7), ylim=(len(rows) - 0.4, -0.6), xticks=[], axisbelow=True)
        in_shell = any(isinstance(crash.point, Command) for crash in crashes.all)
        moments = (
            "before a command or part-way through it" if in_shell else "just before or just after a file operation"
        )
        axes.set_xlabel(f"a square is one kill, {moments}", color=MUTED)
        axes.grid(axis="y", color=FAINT)
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
        figure.legend(handles, labels, loc="outside lower left", markerscale=13 / side, labelspacing=0.7)
    # The number of points differs between Python versions, so the description leaves it out.
    found = f"After some kills, {'; after others, '.join(faults)}." if faults else "Every rerun recovers."
    return Chart(figure, f"{title}. A strip with a square for each moment at which the job was killed. {found}")


_CELLS = {
    "ran": (GOOD, "white"),
    "repeated": (BAD, "white"),
    "never done": (BAD, "white"),
    "skipped": (FAINT, MUTED),
    "killed": (INK, "white"),
}


def _step_results(steps: Sequence[str], logs: Mapping[str, Sequence[str]]) -> dict[str, dict[str, str]]:
    """Return what happened to each step in each run, as in "ran", "skipped" or "killed"."""
    finished: set[str] = set()
    runs: dict[str, dict[str, str]] = {}
    for run, log in logs.items():
        fates = runs[run] = {}
        for step in steps:
            if f"{step} ended" in log:
                fates[step] = "repeated" if step in finished else "ran"
                finished.add(step)
            elif f"{step} began" in log:
                fates[step] = "killed"
                break
            else:
                fates[step] = "skipped" if step in finished else "never done"
    return runs


def step_grid(steps: Sequence[str], logs: Mapping[str, Sequence[str]], title: str) -> Chart:
    """Draw a row for each run of a job, from its log of lines such as `migrate began` and `migrate ended`."""
    runs = _step_results(steps, logs)
    with canvas(title, 0.9 + 0.5 * len(runs)) as figure:
        draw_grid(
            figure, steps, {run: [(fate, *_CELLS[fate]) for fate in fates.values()] for run, fates in runs.items()}
        )
    rows = (f"{run}: {', '.join(f'{step} {fate}' for step, fate in fates.items())}." for run, fates in runs.items())
    return Chart(figure, f"{title}. {' '.join(rows)}")
