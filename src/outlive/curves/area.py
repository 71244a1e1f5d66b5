"""The area under survival curves, integrated in log time so that no unit or spread of times is special."""

from collections.abc import Callable

import numpy as np

from outlive.arrays import Floats
from outlive.curves.paths import Paths, in_blocks
from outlive.curves.quadrature import Panels, resolve

_LADDER = np.array([0.0, 2, 4, 8, 14, 22, 32, 64, 128, 256, 512, 1024])
_FARTHEST = 690.0
_FEW_KINKS = 64


def area(paths: Paths, times: Floats, force: float, tolerance: float) -> Floats:
    """∫ S(u) exp(-force × u) du from 0 to each time, with errors below `tolerance` relative to the result."""
    result = np.zeros((len(times), paths.width))
    endless = np.isinf(times)
    inside = (times > 0) & ~endless
    if inside.any():
        distinct, order = np.unique(times[inside], return_inverse=True)
        ends = np.log(distinct)
        anchor = min(ends[0], np.log(paths.scale))
        edges = [anchor - _LADDER, np.arange(anchor, ends[-1], 2.0)]
        areas = _up_to(lambda x: _height(paths, x, force), paths, edges, ends, tolerance)
        result[inside] = np.minimum(np.maximum.accumulate(areas), distinct[:, None])[order]
    if endless.any():
        result[endless] = _whole(paths, force, tolerance)
    return result


def _height(paths: Paths, log_times: Floats, force: float) -> Floats:
    """The integrand in log time."""
    times = np.exp(log_times)
    return np.exp((log_times - force * times) - paths.cumhaz(times))


def _whole(paths: Paths, force: float, tolerance: float) -> Floats:
    """The parameters say which means are infinite. Past the farthest time, a tail is a power of time."""
    index = np.full(paths.width, np.inf) if force else paths.tail_index()
    finite = index > 1
    if not finite.any():
        return np.full(paths.width, np.inf)
    anchor, end = np.log(paths.scale), np.array([_FARTHEST])
    edges = [anchor - _LADDER, anchor + _LADDER]
    body = _up_to(lambda x: np.where(finite, _height(paths, x, force), 0.0), paths, edges, end, tolerance)[0]
    before, last = _height(paths, np.array([[_FARTHEST - 1], [_FARTHEST]]), force)
    fall = np.where(index < np.inf, index - 1, np.log(before / last).clip(min=0.0))
    return np.where(finite, body + np.where(last > 0, last / fall, 0.0), np.inf)


def _up_to(
    height: Callable[[Floats], Floats], paths: Paths, ladders: list[Floats], ends: Floats, tolerance: float
) -> Floats:
    """The integral of `height` up to each of the sorted `ends`."""
    kinks = paths.kinks if paths.width == 1 or len(paths.kinks) <= _FEW_KINKS else paths.jumps
    edges = np.concatenate([*ladders, np.log(kinks), ends[[0, -1]]])
    edges = np.unique(edges.clip(min(-_FARTHEST, ends[0]), ends[-1]))
    heights = in_blocks(height, edges, paths.width)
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

    steps, partial = np.zeros((len(ends) + 1, paths.width)), np.zeros((len(ends), paths.width))
    steps[0] = (np.exp(edges[start]) + heights[start]) / 2
    for panels in resolve(height, edges[start:stop], paths.width, allowed):
        since, until = ends.searchsorted(panels.left, "right"), ends.searchsorted(panels.right)
        np.add.at(steps, until, panels.totals())
        for index in np.flatnonzero(until > since).tolist():
            rows = slice(since[index], until[index])
            partial[rows] = panels.partial(index, ends[rows])
    return np.asarray(steps[:-1].cumsum(axis=0) + partial)
