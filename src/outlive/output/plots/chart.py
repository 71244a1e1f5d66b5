"""A chart as panels that draw themselves, and the arms, models and colours that they share."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import ceil
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from outlive.arrays import Floats
from outlive.checks.overlay import Overlay
from outlive.curves.cohort import Cohort, agreed_unit
from outlive.errors import OutliveError
from outlive.estimation.nonparametric.smooth_hazard import SmoothHazard, smooth_hazard
from outlive.output.plots import style
from outlive.output.summary import shortened
from outlive.selection.arms import SampleArm, shown_arms
from outlive.selection.grouped import GroupedRanking
from outlive.selection.ranking import Candidate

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


DATA_END = style.Key("Extrapolation starts", style.MUTED, style.DOTTED)
_TIMES = 160
_BACKING = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}


@dataclass(frozen=True, eq=False)
class Scene:
    """`keys` has the models to draw. With `together`, arms share one Axes. `pooled` is from `shown_arms`."""

    study: GroupedRanking
    arms: Sequence[SampleArm]
    pooled: bool
    keys: Mapping[str, style.Key]
    unit: str | None
    together: bool = False
    population: Cohort | None = None
    """Applied to every model's curve."""
    _overlays: dict[SampleArm, list[Overlay]] = field(default_factory=dict, repr=False)
    _smoothed: dict[SampleArm, SmoothHazard | None] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        study: GroupedRanking,
        models: str | Iterable[str] | None = None,
        unit: str | None = None,
        *,
        together: bool = False,
        formal: bool = False,
    ) -> "Scene":
        """The scene of some models, by any of their names, or else of all."""
        check_panels(len(study.rankings), "groups")
        (arms, pooled), keys = shown_arms(study), model_keys(study, formal=formal)
        if models is not None:
            names = [models] if isinstance(models, str) or not isinstance(models, Iterable) else models
            keys = {model: keys[model] for model in (arms[0].ranking.find(name).model for name in names)}
            if not keys:
                raise OutliveError("No models were named. Leave out models= to draw them all.")
        return cls(study, arms, pooled, keys, agreed_unit(arms[0].source.time_unit, unit), together)

    @property
    def follow_up(self) -> float:
        """The latest time in any arm."""
        return max(arm.empirical.end for arm in self.arms)

    @property
    def legend(self) -> list[style.Key]:
        """The lines of the models that have a curve."""
        fitted = {each.model for arm in self.arms for each in arm.candidates}
        return [key for model, key in self.keys.items() if model in fitted]

    def arm_keys(self, arms: Sequence[SampleArm]) -> list[style.Key]:
        """The line that each of some arms keeps in every plot."""
        return [style.Key(arm.label, **style.arm_style(self.arms.index(arm))) for arm in arms]

    def overlays(self, arm: SampleArm) -> list[Overlay]:
        """The curves to draw in an arm, with the best last so that it lies on top."""
        if arm not in self._overlays:
            self._overlays[arm] = [
                Overlay(arm, c, self.population) for c in arm.candidates[::-1] if c.model in self.keys
            ]
        return self._overlays[arm]

    def smoothed(self, arm: SampleArm) -> SmoothHazard | None:
        """An arm's smoothed hazard, if it has enough events."""
        if arm not in self._smoothed:
            try:
                self._smoothed[arm] = smooth_hazard(arm.sample.outcome)
            except OutliveError:
                self._smoothed[arm] = None
        return self._smoothed[arm]

    def by_arm(self, draw: Callable[..., object], foot: float = 0.0) -> list[Plot]:
        """A plot of each arm, or one of them all. `draw` takes the Axes, the scene and the arms."""
        if self.together or len(self.arms) == 1:
            title = self.arms[0].ranking.label if len(self.arms) == 1 else ""
            return [Plot(title, partial(draw, scene=self, arms=self.arms), foot=foot)]
        return [Plot(arm.label, partial(draw, scene=self, arms=[arm]), foot=foot) for arm in self.arms]

    def draw_model(self, ax: Axes, candidate: Candidate, x: Floats, y: Floats) -> Line2D:
        """A model's line, faint if it is not ranked."""
        key = self.keys[candidate.model]
        (line,) = ax.plot(x, y, color=key.color, linestyle=key.linestyle, label=style.plain(key.label))
        line.set(linewidth=1.4, alpha=None if candidate.ranked else 0.4, gid=key.gid, zorder=3)
        return line

    def time_axis(self, ax: Axes, start: float, end: float) -> None:
        """From 0 or, if nobody enters until much later, from then."""
        ax.set(xlim=(start if 0.2 * end < start < end else 0, end), xlabel=style.time_label(self.unit))
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def curve_times(start: float, end: float) -> Floats:
    """Times after the start, closer together early on, where curves bend most."""
    return start + max(end - start, 0.0) * np.linspace(0.005, 1, _TIMES) ** 1.6


def mark_data_end(ax: Axes, time: float) -> None:
    """A line where extrapolation starts."""
    ax.axvline(time, color=DATA_END.color, linestyle=DATA_END.linestyle, linewidth=1.1, zorder=1)


def name_arm(ax: Axes, arm: SampleArm, x: float, y: float) -> None:
    """Write an arm's name beside its curves, where several arms share an Axes."""
    text = style.plain(shortened(arm.label))
    ax.annotate(
        text, (x, y), (3, 4), textcoords="offset points", bbox=_BACKING, zorder=5, fontsize=style.FONT_SIZE
    )


def remark(ax: Axes, text: str) -> None:
    """Say on the Axes why something is missing."""
    ax.text(0.03, 0.97, text, transform=ax.transAxes, va="top", bbox=_BACKING, zorder=5, **style.SMALL)


def log_ticks(axis: Axis) -> None:
    """Plain numbers on a logarithmic axis whose limits are set."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    if decades < 0.6:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.1 else (1,), numticks=7))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")
