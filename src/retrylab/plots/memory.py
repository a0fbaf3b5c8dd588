"""A picture of a name and its files, as they are in memory and as they may be on the disk."""

from matplotlib.axes import Axes

from retrylab.faults.power import Candidate, Content, Cuts
from retrylab.plots.chart import BAD, FAINT, GOOD, INK, MUTED, Chart, canvas
from retrylab.text import clipped

_NAME_AT, _FILES_AT = (0.04, 0.42), 0.5


def _shown(content: Content) -> str:
    """Return a file's content as a short label."""
    if content is None:
        return "no file"
    return clipped(content.decode(errors="replace").strip(), 24) if content else "(empty)"


def _draw_file(axes: Axes, y: float, label: str, versions: tuple[bytes, ...]) -> None:
    """Draw one file as a labelled box that lists each content that it may hold."""
    is_certain = len(versions) == 1
    box = {"boxstyle": "square,pad=0.5", "facecolor": "white", "edgecolor": INK if is_certain else BAD}
    text = "\nor ".join(map(_shown, reversed(versions)))
    written = axes.text(_FILES_AT, y, text, va="center", family="monospace", fontsize=9, bbox=box)
    axes.annotate(label, (0, 1), (-4, 8), xycoords=written, textcoords="offset points", color=MUTED)


def _draw_side(axes: Axes, name: str, files: tuple[Candidate, ...], *, on_disk: bool) -> None:
    """Draw one panel, for memory or for the disk: the name, with an arrow to each file that it may point to."""
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[], facecolor=FAINT)
    axes.spines[:].set_visible(False)
    box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": INK}
    written = axes.text(*_NAME_AT, clipped(name, 16), va="center", family="monospace", fontsize=9, bbox=box)
    axes.annotate(
        "the name,\nin its folder", (0, 1), (-4, 8), xycoords=written, textcoords="offset points", color=MUTED
    )
    reachable = [file for file in files if on_disk or file.has_the_name]
    for file in reachable:
        y, is_certain = 0.2 if file.has_the_name else 0.7, len(reachable) == 1
        _draw_file(
            axes, y, "new file" if file.has_the_name else "old file", file.versions if on_disk else file.versions[-1:]
        )
        arrow = {"arrowstyle": "-|>", "color": GOOD if is_certain else BAD, "linestyle": "-" if is_certain else "--"}
        axes.annotate("", (_FILES_AT - 0.02, y), (1.12, 0.5), textcoords=written, arrowprops=arrow | {"linewidth": 1.6})
    if len(reachable) > 1:
        axes.text(_FILES_AT - 0.08, 0.43, "or", color=BAD, va="center", fontweight="bold")


def memory_and_disk(cuts: Cuts, name: str, title: str) -> Chart:
    """Draw the moment after a job has ended: what programs see, and what may be left after a power cut."""
    last = cuts.all[-1]
    with canvas(title, 3.2) as figure:
        memory, disk = figure.subplots(1, 2)
        memory.set_title("In memory: what every program sees")
        disk.set_title("On the disk: what a power cut may leave")
        _draw_side(memory, name, last.files, on_disk=False)
        _draw_side(disk, name, last.files, on_disk=True)
    possible = " or ".join(sorted(map(_shown, last.possible)))
    return Chart(figure, f"{title}. In memory, {name} holds {_shown(cuts.new)}. On the disk, it may hold {possible}.")
