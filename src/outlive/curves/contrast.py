"""Two curves compared draw by draw, which keeps whatever correlation they have."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from outlive.arrays import Floats
from outlive.curves.curve import Curve
from outlive.curves.quantities import Quantity, band
from outlive.estimation.step_estimate import Band, as_times


def contrast(
    first: Curve,
    second: Curve,
    quantity: Quantity,
    points: ArrayLike,
    level: float | None = 0.95,
    combine: Callable[[Floats, Floats], Floats] = np.subtract,
) -> Band:
    """The first curve's quantity less the second's, or combined otherwise. Infinity less infinity is NaN."""
    (joint, second), at = first.joined(second), as_times(points)

    def drawn(rows: slice) -> Floats:
        return combine(quantity(first.draws, at[rows]), quantity(second.draws, at[rows]))

    with np.errstate(all="ignore"):
        estimate = combine(quantity(first.estimate, at), quantity(second.estimate, at))
        return band(
            estimate, drawn if level is not None and joint.has_draws else None, first.draws.width, level
        )
