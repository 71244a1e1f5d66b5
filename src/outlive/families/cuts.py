"""Checks of the knots, cut points and counts that users give to a family."""

import numpy as np

from outlive.arguments import is_whole
from outlive.errors import OutliveError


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
