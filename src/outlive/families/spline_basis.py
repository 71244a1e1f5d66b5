"""The natural cubic spline basis of Royston and Parmar (2002), in x = log t."""

from collections.abc import Sequence

import numpy as np

from outlive.arrays import Floats
from outlive.families.jet import Values


def spline_basis(knots: Sequence[float], x: Values) -> tuple[list[Values], list[Values]]:
    """v_j(x) and its slope, for each internal knot.

    v_j(x) = (x - k_j)₊³ - λ_j (x - k_min)₊³ - (1 - λ_j) (x - k_max)₊³, where
    λ_j = (k_max - k_j) / (k_max - k_min). Past the last knot it is computed as the straight line that it
    is, since the cubes would cancel.
    """
    first, *internal, last = knots
    inside = np.minimum(x, last)
    beyond, from_first = x - inside, np.maximum(inside - first, 0.0)
    first_square = from_first * from_first
    values, slopes = [], []
    for knot in internal:
        from_knot = np.maximum(inside - knot, 0.0)
        square, share = from_knot * from_knot, first_square * ((last - knot) / (last - first))
        slopes.append(3 * (square - share))
        values.append(square * from_knot - share * from_first + slopes[-1] * beyond)
    return values, slopes


def flattest(knots: Sequence[float], gammas: Sequence[Values]) -> Values:
    """The x at which the spline's slope is least. Between two knots the slope is a parabola."""
    grid = np.interp(np.arange(2 * len(knots) - 1) / 2, np.arange(len(knots)), knots)
    slopes = sum(
        np.multiply.outer(g, slope) for g, slope in zip(gammas, spline_basis(knots, grid)[1], strict=True)
    )
    left, middle, right = (np.asarray(slopes)[..., part] for part in np.s_[:-1:2, 1::2, 2::2])
    bend, rise = left + right - 2 * middle, (right - left) / 2
    offset = np.where(bend > np.abs(rise), -rise / bend, np.where(rise > 0, -1.0, 1.0))
    piece = (middle + offset * (rise + offset * bend / 2)).argmin(axis=-1)
    chosen = np.take_along_axis(offset, piece[..., None], axis=-1)[..., 0]
    return grid[1::2][piece] + chosen * np.diff(knots)[piece] / 2


def orthonormal(knots: Sequence[float]) -> Floats:
    """Coefficients, a column each, of functions that are orthonormal where the knots lie."""
    grid = np.interp(np.arange(4 * len(knots) - 3) / 4, np.arange(len(knots)), knots)
    columns = np.array([np.ones(len(grid)), grid, *spline_basis(knots, grid)[0]]).T
    return np.linalg.inv(np.linalg.qr(columns / np.sqrt(len(grid)), mode="r"))
