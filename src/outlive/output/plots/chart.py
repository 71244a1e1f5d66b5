"""Plots that are ready to draw, on the user's Axes, in a new figure or in a report."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from outlive.errors import OutliveError
from outlive.output.plots import style
from outlive.selection.study import GroupedRanking

MOST_PANELS = 48
HEIGHT = 2.75


@dataclass(frozen=True, eq=False)
class Plot:
    """What goes on one Axes. Drawn small, it needs `height` inches, and `foot` more at the bottom."""

    title: str
    draw: Callable[[Axes], object]
    height: float = HEIGHT
    foot: float = 0.0


@dataclass(frozen=True, eq=False)
class Chart:
    """Plots that share a legend."""

    plots: Sequence[Plot]
    legend: Sequence[style.Key] = ()

    def show(self, ax: Axes | None = None) -> Axes | Figure:
        """The Axes of a single plot, or the Figure of several."""
        if len(self.plots) > 1:
            if ax is not None:
                raise OutliveError(f"This plot has {len(self.plots)} panels. Leave out ax, or ask for one.")
            return self._grid()
        own, ax = ax is None, style.new_axes(ax)
        _draw(self.plots[0], ax)
        if self.legend and own:
            style.add_legend(ax, self.legend, outside=True)
            cast(Figure, ax.figure).set_figwidth(style.FIGURE_SIZE[0] + 1.5)
        elif self.legend:
            backed: dict[str, Any] = {
                "frameon": True,
                "framealpha": 0.85,
                "edgecolor": "none",
                "fontsize": style.FONT_SIZE - 1,
            }
            ax.legend(handles=self._handles, ncols=1 + len(self.legend) // 12, **style.LEGEND | backed)
        style.add_fonts(ax)
        return ax

    @property
    def _handles(self) -> list[Line2D]:
        return [key.handle() for key in self.legend]

    def _grid(self) -> Figure:
        from matplotlib import pyplot

        count = len(self.plots)
        columns = 2 if count in (2, 4) else 3
        rows, across = ceil(count / columns), 2 * columns
        height = rows * (0.6 + max(plot.height + plot.foot for plot in self.plots))
        size = (3.9 * columns, height + 0.22 * ceil(len(self.legend) / across))
        figure = pyplot.figure(figsize=size, layout="constrained")
        for place, plot in enumerate(self.plots, start=1):
            _draw(plot, style.new_axes(figure.add_subplot(rows, columns, place)))
        if self.legend:
            figure.legend(handles=self._handles, loc="outside lower center", ncols=across - 1, **style.LEGEND)
        style.add_fonts(figure)
        return figure


def _draw(plot: Plot, ax: Axes) -> None:
    plot.draw(ax)
    if plot.title:
        title = "\n".join(map(style.plain, textwrap.wrap(plot.title, 44, max_lines=3, placeholder=" …")))
        ax.set_title(title, fontsize=style.FONT_SIZE + 1, fontweight="bold", color=style.INK)


def check_panels(count: int, kind: str) -> None:
    """Refuse more groups or arms than a figure can show."""
    if count > MOST_PANELS:
        raise OutliveError(
            f"A plot shows at most {MOST_PANELS} {kind}, not {count:,}. Pick one group with .groups[...], or"
            " compare fewer."
        )


def model_keys(study: GroupedRanking, *, formal: bool = False) -> dict[str, style.Key]:
    """Each candidate's line, in the order asked for, under its name or, if `formal`, its label."""
    labels = {each.model: each.label for ranking in study.rankings for each in ranking.candidates}
    formal = formal and len(set(labels.values())) == len(labels)
    return {
        model: style.Key(labels[model] if formal else model, model=model, **look)
        for model, look in style.model_styles(labels).items()
    }
