"""The area under survival curves, integrated in log time so that no unit or spread of times is special."""

from collections.abc import Callable

import numpy as np

from outlive.arrays import Floats
from outlive.curves.paths import Hazards, in_blocks
from outlive.curves.quadrature import Panels, resolve

_LADDER = np.array([0.0, 2, 4, 8, 14, 22, 32, 64, 128, 256, 512, 1024])
_FARTHEST = 690.0
_FEW_BREAKPOINTS = 64


def area(hazards: Hazards, times: Floats, discount_rate: float, tolerance: float) -> Floats:
    """∫ S(u) exp(-discount_rate × u) du from 0 to each time, with errors below `tolerance` relative to the result."""
    result = np.zeros((len(times), hazards.width))
    endless = np.isinf(times)
    inside = (times > 0) & ~endless
    if inside.any():
        distinct, order = np.unique(times[inside], return_inverse=True)
        ends = np.log(distinct)
        anchor = min(ends[0], np.log(hazards.scale))
        edges = [anchor - _LADDER, np.arange(anchor, ends[-1], 2.0)]
        areas = _up_to(lambda x: _height(hazards, x, discount_rate), hazards, edges, ends, tolerance)
        result[inside] = np.minimum(np.maximum.accumulate(areas), distinct[:, None])[order]
    if endless.any():
        result[endless] = _whole(hazards, discount_rate, tolerance)
    return result


def _height(hazards: Hazards, log_times: Floats, discount_rate: float) -> Floats:
    """The integrand in log time."""
    times = np.exp(log_times)
    return np.exp((log_times - discount_rate * times) - hazards.cumhaz(times))


def _whole(hazards: Hazards, discount_rate: float, tolerance: float) -> Floats:
    """The parameters say which means are infinite. Past the farthest time, a tail is a power of time."""
    index = np.full(hazards.width, np.inf) if discount_rate else hazards.tail_index()
    finite = index > 1
    if not finite.any():
        return np.full(hazards.width, np.inf)
    anchor, end = np.log(hazards.scale), np.array([_FARTHEST])
    edges = [anchor - _LADDER, anchor + _LADDER]
    body = _up_to(
        lambda x: np.where(finite, _height(hazards, x, discount_rate), 0.0), hazards, edges, end, tolerance
    )[0]
    before, last = _height(hazards, np.array([[_FARTHEST - 1], [_FARTHEST]]), discount_rate)
    fall = np.where(index < np.inf, index - 1, np.log(before / last).clip(min=0.0))
    return np.where(finite, body + np.where(last > 0, last / fall, 0.0), np.inf)


def _up_to(
    height: Callable[[Floats], Floats],
    hazards: Hazards,
    ladders: list[Floats],
    ends: Floats,
    tolerance: float,
) -> Floats:
    """The integral of `height` up to each of the sorted `ends`."""
    breakpoints = (
        hazards.breakpoints
        if hazards.width == 1 or len(hazards.breakpoints) <= _FEW_BREAKPOINTS
        else hazards.jumps
    )
    edges = np.concatenate([*ladders, np.log(breakpoints), ends[[0, -1]]])
    edges = np.unique(edges.clip(min(-_FARTHEST, ends[0]), ends[-1]))
    heights = in_blocks(height, edges, hazards.width)
    # Survival never rises, so the area up to a time is at least the height at any earlier one.
    least = np.fmax.accumulate(heights)
    first_end = int(edges.searchsorted(ends[0]))
    least[:first_end] = least[first_end]
    negligible = np.where(least > 0, tolerance * least, np.inf)
    # Before the start survival is all but 1, and after the stop it is all but 0.
    unsure = np.exp(edges[: first_end + 1, None]) - heights[: first_end + 1] > negligible[first_end]
    start = max(int(np.append(unsure.any(axis=1), True).argmax()) - 1, 0)
    remaining = heights * np.exp(np.diff(edges, append=edges[-1]))[:, None] > negligible
    stop = int(np.flatnonzero(remaining.any(axis=1)).max(initial=start)) + 2

    def allowed(panels: Panels) -> Floats:
        before = negligible[edges.searchsorted(panels.left, "right") - 1]
        return np.asarray(np.maximum(before, tolerance * panels.values.max(axis=1)))

    steps, partial = np.zeros((len(ends) + 1, hazards.width)), np.zeros((len(ends), hazards.width))
    steps[0] = (np.exp(edges[start]) + heights[start]) / 2
    for panels in resolve(height, edges[start:stop], hazards.width, allowed):
        since, until = ends.searchsorted(panels.left, "right"), ends.searchsorted(panels.right)
        np.add.at(steps, until, panels.totals())
        for index in np.flatnonzero(until > since).tolist():
            rows = slice(since[index], until[index])
            partial[rows] = panels.partial(index, ends[rows])
    return np.asarray(steps[:-1].cumsum(axis=0) + partial)
