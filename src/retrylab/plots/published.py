"""Our results beside someone else's."""

from collections.abc import Mapping, Sequence

from retrylab.plots.chart import FAINT, GOOD, INK, Chart, canvas

Table = Mapping[str, Sequence[float]]


def against_published(ours: Table, theirs: Table, columns: Sequence[str], title: str) -> Chart:
    """Draw a panel for each column of two tables with the same rows. A bar is our figure, and a tick is theirs."""
    with canvas(title, 1.5 + 0.42 * len(ours)) as figure:
        panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
        for index, (axes, column) in enumerate(zip(panels, columns, strict=True)):
            mine, published = ([table[name][index] for name in ours] for table in (ours, theirs))
            axes.barh(list(ours), mine, 0.55, color=GOOD, label="our model")
            axes.plot(published, list(ours), "|", color=INK, markersize=22, markeredgewidth=2, label="published")
            for y, (value, target) in enumerate(zip(mine, published, strict=True)):
                text, place = f"{value:,.0f} ({value / target - 1:+.1%})", (max(value, target), y)
                axes.annotate(text, place, (6, 0), textcoords="offset points", va="center", fontsize=9)
            axes.set(xlabel=column, xlim=(0, max(mine + published) * 1.42), axisbelow=True)
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.locator_params("x", nbins=5)
            axes.grid(axis="x", color=FAINT)
            axes.tick_params(left=False)
        panels[0].invert_yaxis()
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, markerscale=0.6)
    rows = (
        f"{name}: " + ", ".join(f"{a:,.0f} against {b:,.0f}" for a, b in zip(ours[name], theirs[name], strict=True))
        for name in ours
    )
    return Chart(figure, f"{title}. Ours against the published figure, for {' and '.join(columns)}. {'. '.join(rows)}.")
