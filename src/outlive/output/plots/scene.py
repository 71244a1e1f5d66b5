"""What the plots of one comparison share: its arms, and the models to draw with their lines."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from outlive.arrays import Floats
from outlive.curves.cohort import Cohort, agreed_unit
from outlive.errors import OutliveError
from outlive.estimation.smooth_hazard import SmoothHazard, smooth_hazard
from outlive.output.layout import shortened
from outlive.output.plots import style
from outlive.output.plots.chart import Plot, check_panels, model_keys
from outlive.selection.arm_sets import shown_arms
from outlive.selection.arms import Arm
from outlive.selection.overlay import Overlay
from outlive.selection.ranking import Candidate
from outlive.selection.study import GroupedRanking

DATA_END = style.Key("Extrapolation starts", style.MUTED, style.DOTTED)
_TIMES = 160
_BACKING = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}


@dataclass(frozen=True, eq=False)
class Scene:
    """`keys` has the models to draw. With `together`, arms share one Axes. `pooled` is from `shown_arms`."""

    study: GroupedRanking
    arms: Sequence[Arm]
    pooled: bool
    keys: Mapping[str, style.Key]
    unit: str | None
    together: bool = False
    population: Cohort | None = None
    """Applied to every model's curve."""
    _overlays: dict[Arm, list[Overlay]] = field(default_factory=dict, repr=False)
    _smoothed: dict[Arm, SmoothHazard | None] = field(default_factory=dict, repr=False)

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

    def arm_keys(self, arms: Sequence[Arm]) -> list[style.Key]:
        """The line that each of some arms keeps in every plot."""
        return [style.Key(arm.label, **style.arm_style(self.arms.index(arm))) for arm in arms]

    def overlays(self, arm: Arm) -> list[Overlay]:
        """The curves to draw in an arm, with the best last so that it lies on top."""
        if arm not in self._overlays:
            self._overlays[arm] = [
                Overlay(arm, c, self.population) for c in arm.candidates[::-1] if c.model in self.keys
            ]
        return self._overlays[arm]

    def smoothed(self, arm: Arm) -> SmoothHazard | None:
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


def name_arm(ax: Axes, arm: Arm, x: float, y: float) -> None:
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
