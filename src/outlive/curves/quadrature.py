"""Adaptive piecewise polynomials through many functions at once, for integrals and for quick evaluation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from outlive.arrays import Floats
from outlive.curves.paths import BLOCK, chunks, in_blocks

_DEGREE = 16
# Just inside Chebyshev's extrema: a sharp fall next to an edge is seen, and a jump on the edge is not.
_NODES = chebyshev.chebpts2(_DEGREE + 1) * (1 - 1e-6)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_TO_PRIMITIVE = chebyshev.chebint(_TO_SERIES, lbnd=-1)
_DEEPEST = 48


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
