"""The area under survival curves, by adaptive piecewise polynomials in log time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from outlive.arrays import Floats
from outlive.curves.hazards import BLOCK, Hazards, chunks, in_blocks

_DEGREE = 16
# Just inside Chebyshev's extrema: a sharp fall next to an edge is seen, and a jump on the edge is not.
_NODES = chebyshev.chebpts2(_DEGREE + 1) * (1 - 1e-6)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_TO_PRIMITIVE = chebyshev.chebint(_TO_SERIES, lbnd=-1)
_DEEPEST = 48
"""After so many halvings a panel is as narrow as a float can tell."""


class Panels(NamedTuple):
    """Intervals, with each function's values at their nodes in an array of shape (panels, nodes, width)."""

    left: Floats
    right: Floats
    values: Floats

    def totals(self) -> Floats:
        """The integral over each panel."""
        return np.asarray(_TO_PRIMITIVE.sum(axis=0) @ self.values * (self.right - self.left)[:, None] / 2)

    def partial(self, index: int, points: Floats) -> Floats:
        """The integral from the start of one panel to each point inside it."""
        half = (self.right[index] - self.left[index]) / 2
        terms = chebyshev.chebvander((points - self.left[index]) / half - 1, _DEGREE + 1)
        return np.asarray((half * terms @ _TO_PRIMITIVE) @ self.values[index])


def resolve(
    function: Callable[[Floats], Floats], edges: Floats, width: int, allowed: Callable[[Panels], Floats]
) -> Iterator[Panels]:
    """Halve the intervals between edges until each integral's error is `allowed`. They come in no order."""
    left, right = edges[:-1], edges[1:]
    for depth in range(_DEEPEST + 1):
        rough = np.zeros(len(left), bool)
        for span in chunks(len(left), width * len(_NODES), 4 * BLOCK):
            half = (right[span] - left[span])[:, None] / 2
            points = left[span, None] + half * (1 + _NODES)
            values = in_blocks(function, points.ravel(), width).reshape(*points.shape, width)
            panels = Panels(left[span], right[span], values)
            error = half * np.abs(_TO_SERIES[-2:] @ values).sum(axis=1)
            rough[span] = (error > allowed(panels)).any(axis=1) & (depth < _DEEPEST)
            yield Panels(*(part[~rough[span]] for part in panels)) if rough[span].any() else panels
        if not rough.any():
            return
        middle = (left[rough] + right[rough]) / 2
        left, right = np.append(left[rough], middle), np.append(middle, right[rough])


@dataclass(frozen=True, eq=False)
class Antiderivative:
    """The integrals of some functions from the first edge, as a Chebyshev series on each panel."""

    edges: Floats
    series: Floats

    @classmethod
    def of(cls, pieces: Iterator[Panels]) -> "Antiderivative":
        """Put the panels in order, and carry each one's total into the next."""
        left, right, values = (np.concatenate(part) for part in zip(*pieces, strict=True))
        order = left.argsort()
        series = (_TO_PRIMITIVE @ values[order]) * ((right - left) / 2)[order, None, None]
        series[1:, 0] += series.sum(axis=1).cumsum(axis=0)[:-1]
        return cls(np.append(left[order], right.max()), series)

    def __call__(self, points: Floats) -> Floats:
        panel = (self.edges.searchsorted(points, "right") - 1).clip(0, len(self.series) - 1)
        place = 2 * (points - self.edges[panel]) / np.diff(self.edges)[panel] - 1
        if points.shape[1] == 1:
            series = self.series[panel[:, 0]].swapaxes(0, 1)
        else:
            series = np.moveaxis(self.series[panel, :, np.arange(points.shape[1])], -1, 0)
        return np.asarray(chebyshev.chebval(place, series, tensor=False))


def interpolated(function: Callable[[Floats], Floats], points: Floats, width: int) -> Floats | None:
    """Smooth functions at many points from their values at a few, or None if that would lose digits."""
    middle, half = (points.max() + points.min()) / 2, np.ptp(points) / 2
    values = np.empty((0, width))
    for degree in (16, 32, 64):
        if 2 * degree > len(points) or not half:
            break
        nodes = chebyshev.chebpts2(degree + 1)
        known, values = values, np.empty((degree + 1, width))
        new = slice(1, None, 2) if len(known) else slice(None)
        values[new] = in_blocks(function, middle + half * nodes[new], width)
        if len(known):
            values[::2] = known
        series = np.linalg.inv(chebyshev.chebvander(nodes, degree)) @ values
        if np.abs(series[-3:]).max() < 1e-10:
            return np.asarray(chebyshev.chebvander((points - middle) / half, degree) @ series)
    return None


_LADDER = np.array([0.0, 2, 4, 8, 14, 22, 32, 64, 128, 256, 512, 1024])
_FARTHEST = 690.0
"""The largest log time, a little short of where the exponential overflows."""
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
