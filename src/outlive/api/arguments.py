"""Checks of the single numbers that predictions and adjustments take."""

from numbers import Real

import numpy as np

from outlive.errors import OutliveError


def one_number(value: object, name: str, *, positive: bool = False) -> float:
    """A finite number of 0 or more, or above 0."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 <= number < np.inf and (number > 0 or not positive):
            return number
    raise OutliveError(
        f"{name} must be one number {'above 0' if positive else 'of 0 or more'}, not {value!r}."
    )


def horizon_or_default(horizon: object, follow_up: float) -> float:
    """The horizon that is given, or else five times the follow-up."""
    return 5 * follow_up if horizon is None else one_number(horizon, "horizon", positive=True)


def yearly_rate(discount: object) -> float:
    """A discount rate, as a share."""
    rate = 0.0 if discount is None else one_number(discount, "discount")
    if rate >= 1:
        raise OutliveError(f"discount is a yearly share: for {rate:g}%, give {rate / 100:g}.")
    return rate
