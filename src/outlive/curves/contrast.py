"""Two curves compared draw by draw, which keeps whatever correlation they have."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from outlive.arrays import Floats, as_vector
from outlive.curves.curve import CurveDraws
from outlive.curves.paths import Hazards
from outlive.curves.quantities import Quantity, band
from outlive.estimation.step_estimate import Band

Combine: TypeAlias = Callable[[Quantity, Hazards, Hazards, Floats], Floats]


def less(quantity: Quantity, first: Hazards, second: Hazards, points: Floats) -> Floats:
    """The difference. Infinity less infinity is NaN."""
    return quantity(first, points) - quantity(second, points)


def over(quantity: Quantity, first: Hazards, second: Hazards, times: Floats) -> Floats:
    """The ratio. Where it is 0 / 0 or ∞ / ∞ at time 0 or infinity, it is the value at which it settles."""
    ratios = quantity(first, times) / quantity(second, times)
    for row in np.flatnonzero(np.isnan(ratios).any(axis=1) & ((times == 0) | np.isinf(times))):
        probes = first.scale * np.array([1e20, 1e30]) ** (1 if times[row] else -1)
        near, far = quantity(first, probes) / quantity(second, probes)
        settled = np.where(np.abs(far / near - 1) < 1e-7, far, np.nan)
        ratios[row] = np.where(np.isnan(ratios[row]), settled, ratios[row])
    return ratios


def contrast(
    first: CurveDraws,
    second: CurveDraws,
    quantity: Quantity,
    points: ArrayLike,
    level: float | None = 0.95,
    combine: Combine = less,
) -> Band:
    """The first curve's quantity less the second's, or over it."""
    (joint, second), at = first.joined(second), as_vector(points)

    def drawn(rows: slice) -> Floats:
        return combine(quantity, first.draws, second.draws, at[rows])

    needed = (level is not None or joint.posterior) and joint.has_draws
    with np.errstate(all="ignore"):
        estimate = combine(quantity, first.estimate, second.estimate, at)
        return band(estimate, drawn if needed else None, first.count, level, joint.posterior)
