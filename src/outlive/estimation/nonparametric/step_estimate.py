"""A survival curve that falls in steps, and what can be read from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from outlive.arguments import critical_value
from outlive.arrays import Bools, Floats, as_vector
from outlive.data.sample import Outcome
from outlive.estimation.nonparametric.risk_sets import TIE, running_total


class Band(NamedTuple):
    """Estimates with their pointwise limits."""

    estimate: Floats
    lower: Floats
    upper: Floats


class RestrictedMean(NamedTuple):
    """Restricted means with their standard errors and limits."""

    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Tally:
    """Sorted times, with the running total of their weights if they have any."""

    times: Floats
    totals: Floats | None

    @classmethod
    def of(cls, times: Floats, weight: Floats | None) -> "Tally":
        """Sort the times."""
        if weight is None:
            return cls(np.sort(times), None)
        order = times.argsort()
        return cls(times[order], running_total(weight[order[::-1]])[::-1])

    def from_(self, times: Floats) -> Floats:
        """The weight at or after each time."""
        earlier = self.times.searchsorted(times)
        return (
            np.subtract(len(self.times), earlier, dtype=float)
            if self.totals is None
            else self.totals[earlier]
        )


@dataclass(frozen=True, eq=False)
class NumbersAtRisk:
    """The (weighted) number who have entered and are known to be free of the event just before a time."""

    outcome: Outcome

    def __call__(self, times: ArrayLike) -> Floats:
        times = as_vector(times)
        remaining = self._exits.from_(times * (1 - TIE))
        if self._entries is None:
            return remaining
        waiting = self._entries.from_(np.maximum(times / (1 + TIE), np.finfo(float).tiny))
        return np.where(remaining - waiting > 1e-12 * remaining, remaining - waiting, 0.0)

    @cached_property
    def people(self) -> "NumbersAtRisk":
        """The numbers without weights, whose scale says nothing of how well a time is observed."""
        return (
            self
            if self.outcome.sampling_weights is None
            else NumbersAtRisk(replace(self.outcome, sampling_weights=None))
        )

    @cached_property
    def _exits(self) -> Tally:
        return Tally.of(self.outcome.lower, self.outcome.case_weight)

    @cached_property
    def _entries(self) -> Tally | None:
        return None if self.outcome.entry is None else Tally.of(self.outcome.entry, self.outcome.case_weight)


@dataclass(frozen=True, eq=False)
class StepEstimate:
    """Survival is 1 before `times[0]` and `values[j]` from `times[j]`. After `end` it is unknown unless 0.

    `log_variance[j]` is the variance of log `values[j]`; once the curve is 0 it stops growing.
    `variance_of(c)` is the variance of Σ c[j] × (the step in log survival at j); it is None where steps
    are uncorrelated. `at_risk(times)` gives the numbers at risk. Where a fall is known only to lie in an
    interval, `times` has its middle and `edges` its two ends, and the limits allow for any time between them.
    """

    method: str
    times: Floats
    values: Floats
    log_variance: Floats
    end: float
    at_risk: NumbersAtRisk
    variance_of: Callable[[Floats], float] | None = None
    notes: tuple[str, ...] = ()
    edges: tuple[Floats, Floats] | None = None

    @cached_property
    def hazard(self) -> Floats:
        """The chance of failing at each step for those who reach it, so that `values` is Π(1 − hazard)."""
        before = np.r_[1.0, self.values][:-1]
        surviving: Floats = np.divide(self.values, before, out=np.zeros(len(before)), where=before > 0)
        return 1 - surviving

    def survival(self, times: ArrayLike | None = None, level: float = 0.95) -> Band:
        """Survival with log-log limits, by default at every step. It is NaN after `end`, unless 0."""
        if times is None:
            return log_log_band(self.values, self.log_variance, level)
        times = as_vector(times)

        def band(falls: Floats) -> Band:
            passed = falls.searchsorted(times * (1 + TIE), "right")
            values = np.where(self._known(times), np.r_[1.0, self.values][passed], np.nan)
            return log_log_band(values, np.r_[0.0, self.log_variance][passed], level)

        middle = band(self.times)
        if self.edges is None:
            return middle
        earliest, latest = band(self._earliest), band(self.edges[1])
        return Band(
            middle.estimate,
            np.where((earliest.estimate == 0) & (latest.estimate > 0), 0.0, earliest.lower),
            latest.upper,
        )

    def quantile(self, p: ArrayLike, level: float = 0.95) -> Band:
        """When the curve, and each of its limits, first falls to 1 − p; NaN if it never does.

        Where it rests at exactly 1 − p, the answer is the middle of that stretch.
        """
        targets, (values, lower, upper) = 1 - as_vector(p), self.survival(None, level)
        if self.edges is None:
            return Band(*(self._crossing(curve, self.times, targets) for curve in (values, lower, upper)))
        curves = zip((values, np.nan_to_num(lower), upper), (self.times, *self.edges), strict=True)
        return Band(*(self._crossing(curve, falls, targets) for curve, falls in curves))

    @cached_property
    def _earliest(self) -> Floats:
        """The first time at which each fall may have happened. An interval is open on the left."""
        left, right = self.edges or (self.times, self.times)
        return np.where(left < right, np.maximum(left * (1 + 3 * TIE), np.finfo(float).tiny), left)

    def median(self, level: float = 0.95) -> Band:
        """The quantile at one half."""
        return self.quantile(0.5, level)

    def rmst(self, times: ArrayLike, level: float = 0.95) -> RestrictedMean:
        """The area under the curve from 0 to each time, with normal limits. It is NaN where survival is."""
        times, z = as_vector(times), critical_value(level)

        def areas(falls: Floats) -> Floats:
            found = np.array([self._area(falls, min(time, self.end)) for time in times]).reshape(-1, 2)
            return np.where(self._known(times), found.T, np.nan)

        middle = areas(self.times)
        least, most = (middle, middle) if self.edges is None else map(areas, self.edges)
        lower, upper = np.maximum(least[0] - z * least[1], 0), np.minimum(most[0] + z * most[1], times)
        return RestrictedMean(middle[0], middle[1], lower, upper)

    def _known(self, times: Floats) -> Bools:
        return times * (1 - TIE) <= (np.inf if 0 in self.values[-1:] else self.end)

    def _crossing(self, curve: Floats, falls: Floats, targets: Floats) -> Floats:
        height = -np.minimum.accumulate(np.nan_to_num(curve, nan=1.0))
        reached, passed = height.searchsorted(-targets - TIE), height.searchsorted(-targets + TIE)
        middle = (np.r_[falls, np.nan][reached] + np.r_[falls, self.end][passed]) / 2
        crossing: Floats = np.where(targets < TIE, np.r_[falls, np.nan][reached], middle)
        return crossing

    def _area(self, falls: Floats, horizon: float) -> tuple[float, float]:
        widths = np.diff(np.minimum(falls, horizon), prepend=0.0, append=horizon)
        after = (widths * np.r_[1.0, self.values])[::-1].cumsum()[::-1]
        if self.variance_of is None:
            return after[0], np.sqrt(after[1:] ** 2 @ np.diff(self.log_variance, prepend=0.0))
        return after[0], np.sqrt(self.variance_of(after[1:]))


def log_log_band(survival: Floats, log_variance: Floats, level: float) -> Band:
    """The limits S^exp(±z·se(log S)/log S). There are none where S is 0."""
    with np.errstate(all="ignore"):
        log = np.log(survival)
        factor = np.exp(critical_value(level) * np.sqrt(log_variance) / log)
        factor[survival == 1] = 1.0
        factor[survival == 0] = np.nan
        return Band(survival, np.exp(log / factor), np.exp(log * factor))
