"""Rebuilt Kaplan–Meier curves over the points that they came from."""

from collections.abc import Hashable, Mapping

import numpy as np
from matplotlib.axes import Axes

from outlive.estimation.reconstruction.rebuild import RebuiltArm
from outlive.output.plots.style import add_legend, arm_style, new_axes, plain, time_label


def plot_reconstruction(arms: Mapping[Hashable, RebuiltArm], ax: Axes | None = None) -> Axes:
    ax = new_axes(ax)
    for index, (name, arm) in enumerate(arms.items()):
        style, prefix = arm_style(index), "" if name is None else f"{plain(name)}: "
        ax.scatter(
            arm.points.time,
            arm.points.survival,
            s=14,
            color=style["color"],
            alpha=0.3,
            linewidths=0,
            label=f"{prefix}digitised",
        )
        steps = np.append(1.0, arm.curve.values)
        ax.plot(
            np.concatenate([[0], arm.curve.times, arm.time[-1:]]),
            np.append(steps, steps[-1]),
            drawstyle="steps-post",
            linewidth=1.2,
            label=f"{prefix}rebuilt",
            **style,
        )
    ax.set(xlabel=time_label(None), ylabel="Survival", xlim=(0, None), ylim=(0, 1.02))
    add_legend(ax)
    return ax
