"""A spline's least slope, which must be positive for every row's covariates."""

from collections.abc import Mapping

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.estimation.bayes.columns import CentredCovariates, joint_patterns
from outlive.estimation.bayes.rules import Known
from outlive.families.jet import Values
from outlive.families.spline import Spline

_BLOCK = 50_000
_MOST_HULL_DIMENSIONS = 5


class MonotoneTransform:
    """The least slope rises one for one with gamma1, which can therefore make any curve valid."""

    parameter = "gamma1"

    def __init__(self, spline: Spline, columns: Mapping[str, CentredCovariates]) -> None:
        self.spline, self.names = spline, spline.parameter_names[1:]
        matrices, offsets, _ = joint_patterns([columns[name] for name in self.names])
        kept = _corners(np.hstack([*matrices, *offsets]))
        self.patterns = [
            (matrix[kept], offset[kept]) for matrix, offset in zip(matrices, offsets, strict=True)
        ]

    def least(self, known: Known) -> Values:
        """For each draw. Blocks may be complex: where the slope is least does not affect its derivative."""
        step = max(1, _BLOCK // len(self.patterns[0][0]))
        starts = range(0, known[self.parameter].shape[1], step)
        return np.concatenate([self._least([known[n][:, i : i + step] for n in self.names]) for i in starts])

    def _least(self, blocks: list[Values]) -> Values:
        values = [
            matrix @ block + offset for (matrix, offset), block in zip(self.patterns, blocks, strict=True)
        ]
        factors = self.spline.weakest(0.0, *(value.real for value in values))[1:]
        slopes: Values = sum(factor * value for factor, value in zip(factors, values, strict=True))
        return slopes[slopes.real.argmin(axis=0), np.arange(slopes.shape[1])]


def _corners(points: Floats) -> Ints:
    """The least slope is concave in the covariates, so only the corners of their convex hull can hold it."""
    everything = np.arange(len(points))
    if len(points) < 20:
        return everything
    from scipy.spatial import ConvexHull, QhullError

    spread = points.std(axis=0)
    axes, lengths, _ = np.linalg.svd((points - points.mean(axis=0)) / np.where(spread, spread, 1), False)
    axes = axes[:, lengths > 1e-9 * lengths[0]]
    if axes.shape[1] == 1:
        return np.array([axes.argmin(), axes.argmax()])
    try:
        return everything if axes.shape[1] > _MOST_HULL_DIMENSIONS else everything[ConvexHull(axes).vertices]
    except QhullError:
        return everything
