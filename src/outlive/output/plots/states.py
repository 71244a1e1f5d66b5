"""Plots of one arm's states, and of the difference between two arms'."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb

from outlive.arrays import Floats
from outlive.curves.hazards import merged
from outlive.estimation.nonparametric.aalen_johansen import METHOD, OccupancyEstimate
from outlive.output.plots import style
from outlive.output.plots.curve import plot_times
from outlive.output.plots.kaplan_meier import MOST_STEPS
from outlive.states.states import StateDifference, StateModel, is_death

_SHARE = "Share of the cohort"


def state_keys(names: Sequence[str]) -> list[style.Key]:
    """A pale colour for each state, paler outwards so that they differ in print too, and grey for the dead."""
    keys = []
    for place, name in enumerate(names):
        white = 0.15 + 0.6 * place / max(len(names) - 1, 1)
        red, green, blue = (part + white * (1 - part) for part in to_rgb(style.arm_style(place)["color"]))
        keys.append(
            style.Key(name, style.SHADE if is_death(name) else to_hex((red, green, blue)), shape="area")
        )
    return keys


def draw_stack(ax: Axes, names: Sequence[str], times: Floats, shares: Floats, unit: str | None) -> None:
    """`shares` has a row for each state."""
    colours = [key.color for key in state_keys(names)]
    ax.stackplot(times, shares, colors=colours, edgecolor="white", linewidth=0.5)
    ax.set(xlim=(0, times[-1]), ylim=(0, 1), xlabel=style.time_label(unit), ylabel=_SHARE)


def _times(arms: Sequence[StateModel], horizon: float) -> Floats:
    return np.append(
        0.0, merged(*(plot_times(curve, horizon) for arm in arms for curve in arm.curves.values()))
    )


def plot_states(
    states: StateModel,
    horizon: float,
    unit: str | None,
    ax: Axes | None,
    observed: OccupancyEstimate | None = None,
) -> Axes:
    """The states, stacked from the first upwards, and the `observed` edges between them."""
    ax, times = style.new_axes(ax), _times([states], horizon)
    with np.errstate(all="ignore"):
        draw_stack(ax, states.names, times, states.occupancy(times, False)[..., 0].T, unit)
    keys = state_keys(states.names)[::-1]
    if observed is not None:
        keys.append(style.Key(METHOD, style.INK, width=1.1))
        steps = (
            observed.times if len(observed.times) <= MOST_STEPS else np.linspace(0, observed.end, MOST_STEPS)
        )
        steps = np.union1d(steps, [0.0, observed.end])
        shares = observed.occupancy(steps)[:, [observed.states.index(name) for name in states.names]]
        ax.step(steps, shares.cumsum(axis=1)[:, :-1], where="post", **keys[-1].line)
    style.add_legend(ax, keys, outside=True)
    return ax


def plot_state_differences(
    states: StateDifference, horizon: float, level: float | None, ax: Axes | None
) -> Axes:
    """A line and a band for each state."""
    ax, times = style.new_axes(ax), _times([states.first, states.second], horizon)
    bands = np.array(states.predict(states.occupancy, times, level)).reshape(3, len(states.names), -1)
    for place, (name, estimate, lower, upper) in enumerate(zip(states.names, *bands, strict=True)):
        colour = style.MUTED if is_death(name) else style.arm_style(place)["color"]
        ax.fill_between(times, lower, upper, color=colour, alpha=0.15, linewidth=0)
        ax.plot(times, estimate, color=colour, linewidth=1.8, label=style.plain(name))
    ax.axhline(0, color=style.MUTED, linewidth=0.8)
    ax.set(
        xlim=(0, horizon),
        xlabel=style.time_label(states.joint.unit),
        ylabel=f"Difference in {_SHARE.lower()}",
    )
    style.add_legend(ax, outside=True)
    return ax
