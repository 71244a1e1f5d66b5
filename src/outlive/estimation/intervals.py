"""Normal limits."""

from numbers import Real

from scipy.special import ndtri

from outlive.errors import OutliveError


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
