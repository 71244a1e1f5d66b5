"""A boundary fit's curves, taken at the limit that its search could only approach."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from outlive.arrays import Bools, Floats
from outlive.autodiff.jet import Values
from outlive.families.distribution import Distribution

NO_HAZARD = 1e-7
"""A cumulative hazard below this is on its way to 0."""


@dataclass(frozen=True, eq=False, repr=False)
class _Partly(Distribution):
    """For the profiles that `reached` a limit, the hazard is that of `limit` times `ratio`, which may be 0."""

    reached: bool | Bools
    limit: Distribution
    ratio: Values
    rest: Distribution

    def _scaled(self, values: Floats) -> Floats:
        return np.where(self.ratio > 0, self.ratio * values, 0.0)

    def cumhaz(self, times: ArrayLike) -> Floats:
        return np.where(self.reached, self._scaled(self.limit.cumhaz(times)), self.rest.cumhaz(times))

    def hazard(self, times: ArrayLike) -> Floats:
        return np.where(self.reached, self._scaled(self.limit.hazard(times)), self.rest.hazard(times))

    @property
    def tail_index(self) -> Floats:
        return np.where(self.reached, self._scaled(self.limit.tail_index), self.rest.tail_index)


def limiting(found: Distribution, follow_up: float) -> Distribution:
    """The family's own `reduction`, and no hazard at all for a level that had no events."""
    rest = reduced(found)
    idle = found.cumhaz(follow_up) < NO_HAZARD
    return _Partly(found.family, found.values, idle, rest, 0.0, rest) if np.any(idle) else rest


def reduced(found: Distribution, *, exactly: bool = False) -> Distribution:
    """In the family's `reduction` where that is reached or, `exactly`, only if it changes no survival visibly."""
    reduction = found.family.reduction(*found.values)
    if reduction is None or (exactly and np.ndim(reduction.ratio)):
        return found
    simpler = reduced(Distribution(reduction.family, reduction.values))
    return _Partly(found.family, found.values, reduction.reached, simpler, reduction.ratio, found)
