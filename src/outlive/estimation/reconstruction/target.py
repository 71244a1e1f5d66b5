"""The curve that rebuilt data should follow, from noisy or sparse points."""

import numpy as np

from outlive.arrays import Floats
from outlive.estimation.reconstruction.published import NOISE, TIME_SLACK, Points, RiskTable

_TIED = 2.5  # A fall of more events than this is no single step.


def target_curve(points: Points, risk: RiskTable, spread: bool, to_zero: bool) -> tuple[Points, float | None]:
    """The falling curve nearest to the points, ending where the last patient leaves.

    A last fall to 0 is left out, as it says only that all who remain have the event. Its start is returned.
    With `to_zero`, the curve is known to end in one.
    """
    from scipy.optimize import isotonic_regression

    survival = isotonic_regression(points.survival, increasing=False).x.clip(0, 1)
    survival[-1] *= not (to_zero and survival[-1] < NOISE)
    time, survival = np.append(0.0, points.time), np.append(1.0, np.where(points.time > 0, survival, 1))
    if not spread:
        time = _with_ties_at_table_times(time, survival, risk)
    followed, emptied = risk.time[risk.number > 0][-1], risk.time[risk.number == 0].min(initial=np.inf)
    gone = (survival < min(0.5 / risk.number[0], 0.01)) & (time >= followed)
    end = max(time[gone].min(initial=time[-1]), followed)
    end = end if end < emptied else emptied * (1 - 1e-9)
    last_fall = (min(max(time[~gone][-1], followed), end) if spread else end) if gone.any() else None
    survival = np.minimum.accumulate(np.where(gone, 1, survival))
    if spread:
        time, survival = _with_steps_between(*_with_table_times(time, survival, risk), risk.number[0])
    time = np.minimum(time, end)
    times = np.unique(np.concatenate([time, risk.time[risk.time <= followed], [end]]))
    return Points(times, survival[np.searchsorted(time, times, side="right") - 1]), last_fall


def is_sampled(points: Points, risk: RiskTable) -> bool:
    """Whether the points lie along the curve, on a grid or several events apart, and not on its steps."""
    gaps = np.diff(points.time, prepend=0)
    falls = -np.diff(np.minimum.accumulate(points.survival), prepend=1) * risk.number[0]
    usual = np.median(gaps)
    on_grid = len(gaps) >= 8 and np.mean(abs(gaps - usual) < usual / 10) >= 0.85
    steps = falls > 0.5
    beside = np.maximum(np.append(0, falls[:-1]), np.append(falls[1:], 0))
    between_flats = (falls > _TIED) & (beside < falls / 4)
    upright = falls[(gaps == 0) | between_flats].sum() >= falls.sum() / 2
    return bool(not upright and (on_grid or (steps.any() and np.median(falls[steps]) > _TIED)))


def _with_ties_at_table_times(time: Floats, survival: Floats, risk: RiskTable) -> Floats:
    """Tied events clicked just before a time in the table happened at it and are among those at risk."""
    slack, falls = TIME_SLACK * time[-1], -np.diff(survival, prepend=1)
    for i in np.flatnonzero(risk.number[1:]) + 1:
        early = risk.time[i] - time
        near = (early > 0) & (early < slack) & (time > risk.time[i - 1])
        tallest, lead_up = falls[near].max(initial=0), falls[(early >= slack) & (early < 3 * slack)].sum()
        if tallest > 4 * lead_up and tallest * risk.number[i] > _TIED * survival[near].max():
            time = np.where(near, risk.time[i], time)
    return time


def _with_table_times(time: Floats, survival: Floats, risk: RiskTable) -> tuple[Floats, Floats]:
    """Add a point at each time of the table, such that survival falls no faster than the numbers at risk."""
    inside = (risk.number > 0) & (risk.time < time[-1])
    times, numbers = risk.time[inside], risk.number[inside]
    places = np.maximum(np.searchsorted(time, times), 1)
    values = np.interp(times, time, survival)
    for i in reversed(range(len(times) - 1)):
        values[i] = min(values[i], values[i + 1] * numbers[i] / numbers[i + 1])
    values = np.maximum.accumulate(values / numbers) * numbers
    values = values.clip(survival[places], survival[places - 1])
    return np.insert(time, places, times), np.minimum.accumulate(np.insert(survival, places, values))


def _with_steps_between(time: Floats, survival: Floats, patients: int) -> tuple[Floats, Floats]:
    """Straight lines between the points, as steps of at most half an event."""
    counts = np.maximum(np.ceil(-2 * patients * np.diff(survival)), 1).astype(np.intp)
    widths = np.repeat(1 / counts, counts)
    ends, places = np.cumsum(widths), np.arange(len(time))
    times, values = np.interp(ends - widths / 2, places, time), np.interp(ends, places, survival)
    return np.concatenate([[0], times, time[-1:]]), np.concatenate([[1], values, survival[-1:]])
