"""A curve cut into the cycles of a state-transition model."""

import re
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from outlive.curves.cohort import needed_unit
from outlive.curves.curve import CurveDraws
from outlive.curves.quantities import Transition
from outlive.data.units import years_per
from outlive.errors import OutliveError

_MOST_ROWS = 100_000


def cycle_length(text: str, unit: str | None) -> float:
    """A length such as "3 weeks" or "month", in a unit of time.

    >>> round(cycle_length("3 weeks", "days"), 9)
    21.0
    """
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)?[\s-]*([A-Za-z]+)\s*", text)
    if match is None:
        raise OutliveError(f'A cycle length is a number, or text such as "3 weeks", not {text!r}.')
    return float(match[1] or 1) * years_per(match[2]) / years_per(needed_unit(f"A cycle of {text}", unit))


def cycle_count(horizon: float, length: float) -> int:
    """The number of cycles that reach the horizon. Rounding in the ratio adds none."""
    return max(ceil(round(horizon / length, 9)), 1)


def cycle_columns(
    curve: CurveDraws, length: float, horizon: float, level: float | None, discount: float
) -> dict[str, ArrayLike]:
    """For each cycle that starts before the horizon: survival at its start and end, the chance of the event
    for those who start it, and the (discounted) time lived in it by each person who was there at time 0."""
    if horizon / length > _MOST_ROWS:
        raise OutliveError(
            f"That makes more than {_MOST_ROWS:,} cycles. Lengthen them, or shorten the horizon."
        )
    count = cycle_count(horizon, length)
    edges = length * np.arange(count + 1)
    alive, leaving = curve.survival(edges, level), curve.predict(Transition(length), edges[:-1], level)
    columns: dict[str, ArrayLike] = {"cycle": np.arange(1, count + 1), "start": edges[:-1], "end": edges[1:]}
    columns["survival_start"] = alive.estimate[:-1]
    for name, (estimate, lower, upper) in (("survival", np.array(alive)[:, 1:]), ("probability", leaving)):
        columns[name] = estimate
        if level is not None:
            columns |= {f"{name}_lower": lower, f"{name}_upper": upper}
    return {**columns, "time_lived": np.diff(curve.rmst(edges, None, discount).estimate)}
