"""A boundary fit's curves, taken at the limit that its search could only approach."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from outlive.autodiff.jet import Values
from outlive.estimation.mle.limits import NO_HAZARD
from outlive.families.cure import Cure
from outlive.families.distribution import Distribution
from outlive.families.genf import GENF
from outlive.families.gengamma import GENGAMMA

VANISHED = -20.0
"""A logarithm or log odds below this was on its way to minus infinity."""


@dataclass(frozen=True, eq=False, repr=False)
class _Partly(Distribution):
    """For the profiles that `reached` a limit, the hazard is that of `limit` times `ratio`, which may be 0."""

    reached: Values
    limit: Distribution
    ratio: Values
    rest: Distribution

    def _scaled(self, values: Values) -> Values:
        return np.where(self.ratio > 0, self.ratio * values, 0.0)

    def cumhaz(self, times: ArrayLike) -> Values:
        return np.where(self.reached, self._scaled(self.limit.cumhaz(times)), self.rest.cumhaz(times))

    def hazard(self, times: ArrayLike) -> Values:
        return np.where(self.reached, self._scaled(self.limit.hazard(times)), self.rest.hazard(times))

    @property
    def tail_index(self) -> Values:
        return np.where(self.reached, self._scaled(self.limit.tail_index), self.rest.tail_index)


def limiting(found: Distribution, follow_up: float) -> Distribution:
    """Take out a vanishing cure fraction or P, and the vanishing hazard of a group without events."""
    rest = _simplified(found)
    idle = found.cumhaz(follow_up) < NO_HAZARD
    return _Partly(found.family, found.values, idle, rest, 0.0, rest) if np.any(idle) else rest


def _simplified(found: Distribution) -> Distribution:
    """Without cure, a mixture is its base, and a non-mixture has the base's hazard times -log theta."""
    family, values = found.family, found.values
    if family == GENF and np.all(values[-1] < VANISHED):
        return Distribution(GENGAMMA, values[:-1])
    if isinstance(family, Cure) and np.any(uncured := values[0] < VANISHED):
        base = _simplified(Distribution(family.base, values[1:]))
        return _Partly(family, values, uncured, base, 1.0 if family.mixture else -values[0], found)
    return found
