"""Plots that set arms against each other. In each set of arms, the first is the reference."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from outlive.errors import OutliveError
from outlive.output.layout import shortened
from outlive.output.plots import style
from outlive.output.plots.chart import Chart, Plot
from outlive.output.plots.scene import (
    DATA_END,
    Scene,
    curve_times,
    log_ticks,
    mark_data_end,
    name_arm,
    remark,
)
from outlive.selection.adequacy.diagnostics import log_cumulative_hazard
from outlive.selection.arms import Arm, rival_arms
from outlive.selection.between_arms import ArmEffect, Proportionality, implied_hazard_ratios, quantile_pairs


def rivals(scene: Scene) -> list[Arm]:
    """The one set of arms to compare."""
    sets = rival_arms(scene.study, scene.arms)[1]
    if not sets:
        raise OutliveError(
            "There are no arms to set against each other. Use by=, or put the arm in the formula."
        )
    if len(sets) > 1:
        raise OutliveError(
            f"There are {len(sets)} sets of arms. Put the arm in the formula, and pick one group with"
            " .groups[...]."
        )
    return sets[0]


def log_cumhaz_chart(scene: Scene, arms: Sequence[Arm]) -> Chart:
    """The lines are parallel if hazards are proportional."""
    return Chart(
        [Plot("Log cumulative hazards", partial(_log_cumhaz, scene=scene, arms=arms))], scene.arm_keys(arms)
    )


def _log_cumhaz(ax: Axes, scene: Scene, arms: Sequence[Arm]) -> None:
    curves = [log_cumulative_hazard(arm) for arm in arms]
    ax.set(xlabel=f"{style.time_label(scene.unit)}, log scale", ylabel="log(−log S)")
    if not any(len(curve.x) for curve in curves):
        remark(ax, "Too few events to plot")
        return
    for key, curve in zip(scene.arm_keys(arms), curves, strict=True):
        ax.step(*curve, where="post", linewidth=1.4, color=key.color, linestyle=key.linestyle)
    ax.set_xscale("log")
    log_ticks(ax.xaxis)


def quantile_chart(scene: Scene, arms: Sequence[Arm]) -> Chart:
    """The points follow a line through the origin if one arm's times are a multiple of another's."""
    return Chart(
        [Plot("Quantile against quantile", partial(_quantiles, scene=scene, arms=arms))],
        scene.arm_keys(arms)[1:],
    )


def _quantiles(ax: Axes, scene: Scene, arms: Sequence[Arm]) -> None:
    pairs = quantile_pairs(arms)
    for key, pair in zip(scene.arm_keys(arms)[1:], pairs, strict=True):
        ends = np.array([0, pair.points.x.max(initial=0)])
        ax.plot(*pair.points, "o", markersize=3.4, markeredgewidth=0, color=key.color)
        ax.plot(ends, pair.slope * ends, linewidth=1, color=key.color, linestyle=key.linestyle)
    if not any(len(pair.points.x) for pair in pairs):
        remark(ax, "Too few events to plot")
    time = style.time_label(scene.unit)
    names = [style.plain(shortened(arm.label, 18)) for arm in arms]
    ax.set(xlim=(0, None), xlabel=f"{time} in {names[0]}")
    ax.set(ylim=(0, None), ylabel=f"{time} in {names[1] if len(arms) == 2 else 'other arms'}")
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])


def schoenfeld_chart(scene: Scene, arms: Sequence[Arm], tested: Proportionality) -> Chart:
    """The trend is level if hazards are proportional."""
    effects = dict(zip(scene.arm_keys(arms)[1:], tested.effects, strict=True))
    draw = partial(_schoenfeld, scene=scene)
    plots = [
        Plot(f"{key.label} against {tested.reference}", partial(draw, effects={key: effect}))
        for key, effect in effects.items()
    ]
    if scene.together and len(plots) > 1:
        plots = [Plot(f"Against {tested.reference}", partial(draw, effects=effects))]
    return Chart(plots, [*effects, style.Key("Constant hazard ratio", style.INK, style.DASHED)])


def _schoenfeld(ax: Axes, scene: Scene, effects: Mapping[style.Key, ArmEffect]) -> None:
    for key, effect in effects.items():
        trend, lower, upper = effect.smooth
        ax.fill_between(effect.times, lower, upper, color=key.color, alpha=0.15, linewidth=0)
        ax.plot(effect.times, trend, color=key.color, linestyle=key.linestyle, linewidth=1.6)
        ax.axhline(np.log(effect.hazard_ratio), color=style.INK, linestyle=style.DASHED, linewidth=1)
        ax.plot(*effect.residuals, "o", markersize=3.4, markeredgewidth=0, color=key.color)
    scene.time_axis(ax, effect.times[0], 1.03 * effect.times[-1])
    ax.set_ylabel("Log hazard ratio")


def hazard_ratio_chart(scene: Scene, arms: Sequence[Arm], horizon: float | None = None) -> Chart:
    """The hazard ratio that each model implies, over follow-up or up to a horizon."""
    reference, *others = arms
    draw = partial(_ratios, scene=scene, reference=reference, end=horizon or 1.03 * scene.follow_up)
    plots = [Plot(f"{arm.label} against {reference.label}", partial(draw, arms=[arm])) for arm in others]
    if scene.together and len(plots) > 1:
        plots = [Plot(f"Against {reference.label}", partial(draw, arms=others))]
    return Chart(plots, [*scene.legend, DATA_END])


def _ratios(ax: Axes, scene: Scene, reference: Arm, arms: Sequence[Arm], end: float) -> None:
    start, settled = max(arm.start for arm in (reference, *arms)), [np.array([0.7, 1.4])]
    times = curve_times(start, end)
    for arm in arms:
        ratios = implied_hazard_ratios(arm, reference, times)
        shown = [each for each in arm.candidates[::-1] if each.model in ratios and each.model in scene.keys]
        for candidate in shown:
            other = reference.ranking.find(candidate.model)
            scene.draw_model(ax, other if candidate.ranked else candidate, times, ratios[candidate.model])
            settled.append(ratios[candidate.model][len(times) // 10 :])
        if len(arms) > 1 and shown:
            name_arm(ax, arm, times[len(times) // 2], ratios[shown[-1].model][len(times) // 2])
        mark_data_end(ax, min(arm.empirical.end, reference.empirical.end))
    ax.axhline(1, color=style.INK, linewidth=0.8)
    values = np.concatenate(settled).clip(0.05, 20)
    label = "Hazard ratio" if reference.sample.background is None else "Excess hazard ratio"
    ax.set(ylim=(np.nanmin(values) / 1.15, np.nanmax(values) * 1.15), yscale="log", ylabel=label)
    scene.time_axis(ax, start, end)
    log_ticks(ax.yaxis)
