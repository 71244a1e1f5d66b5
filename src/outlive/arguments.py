"""Checks of the numbers that users give as arguments, for every layer."""

from math import inf, isfinite
from numbers import Integral, Real
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from outlive.arrays import Floats, as_vector
from outlive.errors import OutliveError, listing

HORIZON_FACTOR = 5


def is_number(value: object) -> TypeGuard[float]:
    """Whether a value is one finite number."""
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


def is_whole(value: object) -> TypeGuard[int]:
    """Whether a value is one integer. True and 2.0 are not."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def one_number(value: object, name: str, *, positive: bool = False) -> float:
    """A finite number of 0 or more, or above 0."""
    if is_number(value) and (value > 0 if positive else value >= 0):
        return float(value)
    raise OutliveError(
        f"{name} must be one number {'above 0' if positive else 'of 0 or more'}, not {value!r}."
    )


def positive_time(value: object, name: str) -> float:
    """A finite time above 0."""
    if is_number(value) and value > 0:
        return float(value)
    raise OutliveError(f"{name} must be a positive, finite time in the data's unit, not {value!r}.")


def whole_number(value: object, name: str, least: int, most: float = inf) -> int:
    """A whole number in range."""
    if is_whole(value) and least <= value <= most:
        return int(value)
    span = f"of {least:,} or more" if most == inf else f"from {least:,} to {most:,}"
    raise OutliveError(f"{name} must be a whole number {span}, not {value!r}.")


def number_vector(values: ArrayLike, name: str, most: float = inf) -> Floats:
    """One or more numbers from 0 to `most`, as a vector."""
    allowed = "numbers of 0 or more" if most == inf else f"numbers from 0 to {most:g}"
    try:
        if np.asarray(values).dtype.kind in "mM":
            raise TypeError
        numbers = as_vector(values)
    except (TypeError, ValueError):
        raise OutliveError(f"{name} must be {allowed}, not {values!r}.") from None
    wrong = numbers[~((numbers >= 0) & (numbers <= most))]
    if len(wrong):
        raise OutliveError(f"{name} must be {allowed}, not {listing(wrong)}.")
    return numbers


def horizon_or_default(horizon: object, follow_up: float) -> float:
    """The horizon that is given, or else five times the follow-up."""
    return HORIZON_FACTOR * follow_up if horizon is None else positive_time(horizon, "horizon")


def yearly_rate(discount: object) -> float:
    """A discount rate, as a share."""
    rate = 0.0 if discount is None else one_number(discount, "discount")
    if rate >= 1:
        raise OutliveError(f"discount is a yearly share: for {rate:g}%, give {rate / 100:g}.")
    return rate


def checked_count(name: str, value: object, least: int, most: int) -> int:
    """The value, if it is a whole number in range."""
    if is_whole(value) and least <= value <= most:
        return int(value)
    raise OutliveError(f"{name} must be a count from {least} to {most}, or a list of times, not {value!r}.")


def checked_times(name: str, times: object, *, logs: bool = False) -> tuple[float, ...]:
    """The times or their logarithms, if they are positive, finite and rising."""
    try:
        values = np.array(times, dtype=float)
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if values.ndim != 1 or not (np.isfinite(values).all() and (np.diff(values, prepend=0.0) > 0).all()):
        raise OutliveError(f"{name} must be a list of positive times in rising order, not {times!r}.")
    return tuple((np.log(values) if logs else values).tolist())


def tail_share(level: float) -> float:
    """The probability beyond each limit of an interval.

    >>> tail_share(0.5)
    0.25
    """
    if not (isinstance(level, Real) and 0 < level < 1):
        raise OutliveError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - level) / 2


def critical_value(level: float) -> float:
    """The number of standard errors on each side of an estimate.

    >>> round(critical_value(0.95), 2)
    1.96
    """
    return float(-ndtri(tail_share(level)))
