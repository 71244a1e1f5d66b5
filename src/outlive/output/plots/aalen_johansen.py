"""Aalen–Johansen estimates, as steps with their bands."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from outlive.estimation.nonparametric.aalen_johansen import OccupancyEstimate
from outlive.output.plots import style
from outlive.output.plots.chart import Chart, Plot
from outlive.output.plots.kaplan_meier import MOST_STEPS


def occupancy_chart(curves: Mapping[str, OccupancyEstimate], unit: str | None, level: float = 0.95) -> Chart:
    """One group's states together or else, since groups are there to be compared, a plot for each state."""
    first = next(iter(curves.values()))
    names = first.states if len(curves) == 1 else tuple(curves)
    keys = [style.Key(name, **style.arm_style(index)) for index, name in enumerate(names)]
    draw = partial(_draw, unit=unit, level=level)
    if len(curves) == 1:
        return Chart([Plot("", partial(draw, lines=[(first, state) for state in range(len(names))]))], keys)
    plots = [
        Plot(name, partial(draw, lines=[(curve, state) for curve in curves.values()]))
        for state, name in enumerate(first.states)
    ]
    return Chart(plots, keys)


def _draw(ax: Axes, lines: Sequence[tuple[OccupancyEstimate, int]], unit: str | None, level: float) -> None:
    for index, (curve, state) in enumerate(lines):
        jumps = curve.times
        if len(jumps) > MOST_STEPS:
            jumps = np.r_[jumps[:: len(jumps) // MOST_STEPS], np.linspace(0, curve.end, MOST_STEPS)]
        times, look = np.union1d(jumps, [0.0, curve.end]), style.arm_style(index)
        share, _, lower, upper = (each[:, state] for each in curve.occupancy_band(times, level))
        ax.fill_between(times, lower, upper, step="post", color=look["color"], alpha=0.14, linewidth=0)
        ax.step(times, share, where="post", linewidth=1.5, **look)
    ax.set_xlim(0, 1.02 * max(curve.end for curve, _ in lines) or 1)
    ax.set(ylim=(0, 1.02), xlabel=style.time_label(unit), ylabel="Share of the cohort")
