"""A curve cut into the cycles of a state-transition model."""

import re
from collections.abc import Callable, Iterable
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from outlive.arguments import horizon_or_default, one_number
from outlive.arrays import Floats
from outlive.curves.cohort import needed_unit
from outlive.curves.curve import CurveDraws
from outlive.curves.quantities import Area, Quantity, Transition, survival
from outlive.data.units import years_per
from outlive.errors import OutliveError
from outlive.estimation.nonparametric.step_estimate import Band
from outlive.states.states import Measure, StateValues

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


def cycle_edges(curve: CurveDraws, length: float | str, horizon: float | None) -> Floats:
    """Time 0, and the end of each cycle that starts before the horizon."""
    length = one_number(
        cycle_length(length, curve.unit) if isinstance(length, str) else length, "length", positive=True
    )
    end = horizon_or_default(horizon, curve.follow_up)
    if end / length > _MOST_ROWS:
        raise OutliveError(
            f"That makes more than {_MOST_ROWS:,} cycles. Lengthen them, or shorten the horizon."
        )
    return length * np.arange(cycle_count(end, length) + 1.0)


def _clock(edges: Floats) -> dict[str, ArrayLike]:
    return {"cycle": np.arange(1, len(edges)), "start": edges[:-1], "end": edges[1:]}


def _with_limits(name: str, values: Iterable[Floats], level: float | None) -> dict[str, ArrayLike]:
    names = [name] if level is None else [name, f"{name}_lower", f"{name}_upper"]
    return dict(zip(names, values, strict=False))


def cycle_columns(
    predict: Callable[[Quantity, Floats, float | None], Band], edges: Floats, level: float | None, area: Area
) -> dict[str, ArrayLike]:
    """For each cycle of a curve, or of a difference: survival at its start and end, the chance of the event
    for those who start it, and the (discounted) time lived in it by each person who was there at time 0."""
    alive = np.array(predict(survival, edges, level))
    return {
        **_clock(edges),
        "survival_start": alive[0, :-1],
        **_with_limits("survival", alive[:, 1:], level),
        **_with_limits("probability", predict(Transition(edges[1]), edges[:-1], level), level),
        "time_lived": np.diff(predict(area, edges, None).estimate),
    }


def state_cycle_columns(
    states: StateValues, edges: Floats, level: float | None, time_in_state: Measure
) -> dict[str, ArrayLike]:
    """For each state and cycle: the occupancy at its start and end, and the (discounted) time lived."""
    count = len(states.names)
    shares = np.array(states.predict(states.occupancy, edges, level)).reshape(3, count, -1)
    lived = states.predict(time_in_state, edges, None).estimate.reshape(count, -1)
    return {
        "state": np.repeat(states.names, len(edges) - 1),
        **{name: np.tile(values, count) for name, values in _clock(edges).items()},
        "occupancy_start": shares[0, :, :-1].ravel(),
        **_with_limits("occupancy", shares[:, :, 1:].reshape(3, -1), level),
        "time_lived": np.diff(lived).ravel(),
    }
