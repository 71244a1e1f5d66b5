"""What can be predicted. Each takes hazards and T points, and gives an array of shape (T, width)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from outlive.arrays import Floats
from outlive.curves.area import area, interpolated
from outlive.curves.hazards import Hazards, chunks, in_blocks
from outlive.estimation.intervals import tail_share
from outlive.estimation.nonparametric.step_estimate import Band

Quantity: TypeAlias = Callable[[Hazards, Floats], Floats]

_MANY_TIMES = 100
_MOST_VALUES = 1 << 21


def cumhaz(hazards: Hazards, times: Floats) -> Floats:
    """H(t). Many smooth draws at many times are interpolated, where that is good to ten digits."""
    hazards.check_time(times.max(initial=0.0))
    if hazards.width == 1 or len(times) < _MANY_TIMES or len(hazards.breakpoints):
        return in_blocks(hazards.cumhaz, times, hazards.width)
    result, inside = np.empty((len(times), hazards.width)), (times > 0) & (times < np.inf)
    logs = None
    if inside.any():
        logs = interpolated(lambda x: np.log(hazards.cumhaz(np.exp(x))), np.log(times[inside]), hazards.width)
    if logs is None:
        return in_blocks(hazards.cumhaz, times, hazards.width)
    if inside.all():
        return np.exp(logs, out=logs)
    result[inside], result[~inside] = np.exp(logs, out=logs), cumhaz(hazards, times[~inside])
    return result


def survival(hazards: Hazards, times: Floats) -> Floats:
    """S(t)."""
    return np.exp(-cumhaz(hazards, times))


def hazard(hazards: Hazards, times: Floats) -> Floats:
    """h(t)."""
    hazards.check_time(times.max(initial=0.0))
    return in_blocks(hazards.hazard, times, hazards.width)


def quantile(hazards: Hazards, shares: Floats) -> Floats:
    """The time by which each share has had the event."""
    times = in_blocks(hazards.time_of, -np.log1p(-shares), hazards.width)
    hazards.check_time(times.max(initial=0.0))
    return times


@dataclass(frozen=True)
class Area:
    """The restricted mean, with a continuous rate of discount per unit of time. Draws need fewer digits."""

    discount_rate: float = 0.0

    def __call__(self, hazards: Hazards, times: Floats) -> Floats:
        hazards.check_time(times.max(initial=0.0))
        return area(hazards, times, self.discount_rate, 1e-10 if hazards.width == 1 else 1e-7)


@dataclass(frozen=True)
class Transition:
    """1 - S(t + cycle) / S(t): the chance of the event in the cycle from t, or 1 if nobody is left."""

    cycle: float

    def __call__(self, hazards: Hazards, times: Floats) -> Floats:
        start, end = cumhaz(hazards, times), cumhaz(hazards, times + self.cycle)
        return np.where(np.isinf(start), 1.0, -np.expm1(np.minimum(start - end, 0.0))) + 0.0


def band(
    estimate: Floats,
    draws: Callable[[slice], Floats] | None,
    width: int,
    level: float | None,
    posterior: bool,
) -> Band:
    """Estimates of shape (T, profiles), with percentiles of the `width` draws at each run of rows.

    The result is flat, one profile after another. Without draws or a level the limits are NaN. The estimate
    of a `posterior` is the median of its draws.
    """
    values = np.array([estimate, *np.full((2, *estimate.shape), np.nan)])
    share = None if level is None else tail_share(level)
    if draws is not None and (share is not None or posterior):
        for rows in chunks(len(estimate), width, _MOST_VALUES):
            drawn = draws(rows).reshape(*estimate[rows].shape, -1)
            values[:, rows] = summarised(estimate[rows], drawn, share, posterior)
    return Band(*(each.T.ravel() for each in values))


def summarised(estimate: Floats, draws: Floats, share: float | None, posterior: bool) -> Floats:
    """Estimates, lower limits and upper limits, from draws along the last axis, which are reordered.

    Limits are widened to hold their estimate, which at the end of its range may lie beyond every draw.
    """
    if posterior:
        low, high = percentiles(draws, 0.5)
        estimate = np.where(np.isfinite(low + high), (low + high) / 2, np.where(low == high, low, np.nan))
    lower, upper = np.full((2, *estimate.shape), np.nan) if share is None else percentiles(draws, share)
    return np.array([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)])


def percentiles(values: Floats, share: float) -> list[Floats]:
    """Hazen's, along the last axis. A draw that is undefined counts against both limits."""
    undefined = np.isnan(values)
    if undefined.any():
        low, high = (percentiles(np.where(undefined, side, values), share) for side in (-np.inf, np.inf))
        return [np.where(low[0] == -np.inf, np.nan, low[0]), high[1]]
    values.sort(axis=-1)
    count = values.shape[-1]
    whole, part = divmod(max(share * count - 0.5, 0.0), 1)
    limits = []
    for ordered in (values, values[..., ::-1]):
        outer, inner = ordered[..., int(whole)], ordered[..., int(whole) + 1]
        between = outer + part * (inner - outer)
        limits.append(np.where(np.isfinite(between), between, outer))
    return limits
