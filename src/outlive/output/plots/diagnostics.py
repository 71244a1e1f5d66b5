"""The straight-line plots, and Cox–Snell residuals."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle, product

import numpy as np
from matplotlib.axes import Axes

from outlive.families.names import find_family
from outlive.output.plots import style
from outlive.output.plots.chart import Chart, Plot
from outlive.output.plots.scene import Scene, log_ticks, remark
from outlive.selection.adequacy.diagnostics import SCALES, Points, StraightLine, cox_snell, straight_line
from outlive.selection.arms import Arm

_GREYS = (style.INK, "#767676", "#ADADAD")
_DASHES = (style.SOLID, style.DASHED, style.DOTTED)
_IDEAL = style.Key("A perfect fit", style.INK, style.DASHED)
_MARKS = 30


def straight_line_chart(scene: Scene, arms: Sequence[Arm], family: str | None = None) -> Chart:
    """A plot for each of the five families with all the arms in it, or for one family and each arm."""
    families = SCALES if family is None else [find_family(family).name.removesuffix("_ph")]
    apart = family is not None and len(arms) > 1 and not scene.together
    labels = [arm.label for arm in arms] if len(arms) > 1 and not apart else [arms[0].empirical.method]
    marks = [_mark(place, label) for place, label in enumerate(labels)]
    plots, fitted = [], set[str | None]()
    for name, own in product(families, [[arm] for arm in arms] if apart else [arms]):
        lines = [straight_line(arm, name) for arm in own]
        fitted.update(line.model for line in lines)
        title = lines[0].scale.label + f": {own[0].label}" * apart
        plots.append(Plot(title, partial(_straight, scene=scene, arms=own, marks=marks, lines=lines)))
    return Chart(plots, [*(key for key in scene.legend if key.model in fitted), *marks])


def _mark(place: int, label: str) -> style.Key:
    """Grey, to leave the colours to the models, for as many arms as there are shapes."""
    lap, shape = divmod(place, len(style.MARKERS))
    colour = style.arm_style(place)["color"] if lap else _GREYS[shape]
    return style.Key(label, colour, shape=style.MARKERS[shape])


def _straight(
    ax: Axes, scene: Scene, arms: Sequence[Arm], marks: Sequence[style.Key], lines: Sequence[StraightLine]
) -> None:
    scale = lines[0].scale
    ax.set(xlabel=style.time_label(scene.unit) + ", log scale" * scale.log_time, ylabel=scale.y_label)
    if not any(len(line.observed.x) > 1 for line in lines):
        remark(ax, "Too few events, or too few at risk")
        return
    for line, mark in zip(lines, marks, strict=True):
        x, y = _spaced(line.observed, scale.log_time)
        ax.plot(
            x, y, linestyle="none", marker=mark.shape, markersize=3.4, markeredgewidth=0, color=mark.color
        )
    for arm, line, mark, dash in zip(arms, lines, marks, cycle(_DASHES), strict=False):
        if line.fitted is not None and line.model is not None and line.model in scene.keys:
            drawn = scene.draw_model(ax, arm.ranking.find(line.model), *line.fitted)
            if len(arms) > 1 and len(line.fitted.x):
                drawn.set(marker=mark.shape, markevery=[0, -1], markerfacecolor=mark.color, linestyle=dash)
    if scale.log_time:
        ax.set_xscale("log")
        log_ticks(ax.xaxis)
    else:
        ax.locator_params(axis="x", nbins=5)


def _spaced(points: Points, log_time: bool) -> Points:
    """Few enough points that their marks do not pile up."""
    if len(points.x) <= _MARKS:
        return points
    x = np.log(np.maximum(points.x, np.finfo(float).tiny)) if log_time else points.x
    along = sum((values - values[0]) / (np.ptp(values) or 1) for values in (x, points.y))
    kept = np.unique(np.floor(np.multiply(along, _MARKS / 2)), return_index=True)[1]
    return Points(points.x[kept], points.y[kept])


def residual_chart(scene: Scene) -> Chart:
    """The cumulative hazard of each model's Cox–Snell residuals."""
    return Chart(scene.by_arm(_residuals), [*scene.legend, _IDEAL])


def _residuals(ax: Axes, scene: Scene, arms: Sequence[Arm]) -> None:
    ends = []
    for arm in arms:
        for overlay in scene.overlays(arm):
            x, y = cox_snell(arm, overlay.candidate)
            if len(x) > 1:
                scene.draw_model(ax, overlay.candidate, x, y)
                ends.append(max(x[-1], y[-1]))
    if not ends:
        remark(ax, "Too few events, or too few at risk")
    end = 1.05 * min(max(ends), 1.5 * float(np.median(ends))) if ends else 1.0
    ax.plot([0, end], [0, end], color=_IDEAL.color, linestyle=_IDEAL.linestyle, linewidth=1, zorder=4)
    ax.set(xlim=(0, end), ylim=(0, end), xlabel="Cox–Snell residual", ylabel="Cumulative hazard")
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
