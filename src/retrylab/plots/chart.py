"""The colours and style that all charts share, and a figure that carries its own description."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.patches import Rectangle

from retrylab.errors import UsageError

# From Okabe and Ito's palette, which colour-blind readers can tell apart. Shape or text always repeats the cue.
GOOD, BAD, AMBER, GREEN = "#0072B2", "#D55E00", "#E69F00", "#009E73"
INK, MUTED, FAINT = "#222222", "#666666", "#E9E9E9"
WIDTH = 9.0
FORMATS = (".png", ".svg", ".pdf")
_DPI = 144
_STYLE: dict[str, Any] = {
    "font.size": 10,
    "text.color": INK,
    "text.parse_math": False,  # A learner's `$` is only a dollar sign.
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
}


@dataclass(frozen=True, repr=False)
class Chart:
    """A figure, and the same finding in words: for screen readers, and for nbval, which compares only text."""

    figure: Figure
    description: str

    def save(self, path: Path | str) -> None:
        """Write the chart to a picture file, in the format that its extension names."""
        require_picture_path(Path(path))
        self.figure.savefig(path, dpi=_DPI)

    def __repr__(self) -> str:
        """Describe the chart's data in words."""
        return self.description

    @property
    def png(self) -> str:
        """The picture, in base 64."""
        self.figure.savefig(png := io.BytesIO(), format="png", dpi=_DPI, metadata={"Software": None})
        return base64.b64encode(png.getvalue()).decode()

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, Any]]:
        """Return the chart for a notebook to show, as a PNG with its description as text."""
        data = {"image/png": self.png, "text/plain": self.description}
        return data, {"image/png": {"width": round(self.figure.get_figwidth() * 90), "alt": self.description}}


def require_picture_path(path: Path) -> None:
    """Raise `UsageError` unless the path ends in one of the `FORMATS` and its folder exists."""
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"Cannot draw to {path}: the name must end in one of {', '.join(FORMATS)}.")
    if not path.parent.is_dir():
        raise UsageError(f"Cannot draw to {path}: there is no folder {path.parent}.")


def heading(figure: FigureBase, title: str) -> None:
    """Put a bold title at the top left of a figure."""
    figure.suptitle(title, x=0.01, ha="left", fontsize=13, fontweight="bold", wrap=True)


@contextmanager
def canvas(title: str, height: float) -> Iterator[Figure]:
    """Yield a new figure in the course's style. pyplot is not used, so the learner's own settings are left alone."""
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(WIDTH, height), layout="constrained")
        figure.get_layout_engine().set(w_pad=0.08, h_pad=0.06)  # type: ignore[union-attr, call-arg]
        if title:
            heading(figure, title)
        yield figure


def draw_grid(figure: Figure, columns: Sequence[str], rows: Mapping[str, Sequence[tuple[str, str, str]]]) -> None:
    """Draw a table of coloured cells. Each cell is given as its text, its colour, and the colour of its text."""
    axes = figure.subplots()
    for y, cells in enumerate(rows.values()):
        for x, (text, face, ink) in enumerate(cells):
            axes.add_patch(Rectangle((x - 0.47, y - 0.4), 0.94, 0.8, color=face))
            axes.text(x, y, text, ha="center", va="center", color=ink)
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)


def mark_limit(axes: Axes, x: float, label: str, colour: str = BAD, *, zorder: float = 2) -> None:
    """Draw a dashed vertical line at `x`, with its label above the axes."""
    axes.axvline(x, color=colour, linestyle="--", linewidth=1.2, zorder=zorder)
    axes.text(x, 1.01, label, color=colour, ha="center", va="bottom", transform=axes.get_xaxis_transform())
