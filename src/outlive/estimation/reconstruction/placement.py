"""Placing events and censorings between the times at which the number at risk is known.

All who leave an interval have an event or are censored, so only their split is sought, and every number at
risk holds by construction. Events lie on the steps. Before each step, enough patients are censored for its
events to take its height off the curve.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from outlive.arrays import Floats
from outlive.estimation.reconstruction.step_events import KNOTS, StepEvents, miscount_variance
from outlive.estimation.reconstruction.steps import Interval

_WHOLE = 0.25
"""A resolved step this near to a whole number of events has that number, whatever the others' rounding."""


@dataclass(frozen=True)
class Departures:
    """An interval's event and censoring times, Kaplan–Meier at its end, and its squared gaps from the curve."""

    events: Floats
    censorings: Floats
    level: float
    misfit: float


def place(
    intervals: Sequence[Interval], steps: Sequence[StepEvents], counts: Sequence[int] | None = None
) -> list[Departures]:
    """Each interval's departures, with the events that its steps suggest unless `counts` gives them."""
    placed: list[Departures] = []
    for i, (interval, found) in enumerate(zip(intervals, steps, strict=True)):
        level = placed[-1].level if placed else 1.0
        events = _events(interval, found, level, None if counts is None else counts[i])
        placed.append(_departures(interval, found, level, events))
    return placed


def _events(interval: Interval, found: StepEvents, level: float, count: int | None) -> Floats:
    """Each step's events, not all whole, with a whole sum. The steps most in doubt make up the difference."""
    if not len(interval.time):
        return found.events
    whole = np.rint(found.events)
    counted = found.resolved & (abs(found.events - whole) < _WHOLE)
    events = np.where(counted, whole, found.events)
    if _drifts(interval, found, events, level):
        found = replace(found, events=interval.height / found.drop, height_error=np.inf)
        counted, events = found.resolved, found.events
    if count is None:
        count = int(
            np.clip(_count(interval, found, events, level), interval.ends_at_zero, interval.most_events)
        )
    # Counted steps change only if all are counted, and then the least sure first.
    doubt = (
        np.where(counted, 1e-3 * found.events_variance, events + found.events_variance) + 1e-9 * found.events
    )
    events = np.maximum(events + (count - events.sum()) * doubt / doubt.sum(), 0)
    if interval.ends_at_zero:
        events[-1] = max(events[-1], 1)
    return np.asarray(events * count / max(events.sum(), 1e-300))


def _drifts(interval: Interval, found: StepEvents, events: Floats, level: float) -> bool:
    """Whether these events would leave the curve by more than rounding and noise do, and so are miscounted."""
    drops = _drops(interval, found, events)
    gaps = level - interval.level + (interval.height - events * drops).cumsum()
    return bool((abs(gaps) > drops / 2 + 2 * found.height_error).any())


def _count(interval: Interval, found: StepEvents, events: Floats, level: float) -> int:
    """The interval's events: counted step by step and measured by the whole fall, each weighed by its precision."""
    drop, counted = found.drop.mean(), events.sum()
    # As in Guyot and others (2012), rounding in one interval is made good in the next.
    left_over = (level - interval.level) / drop
    if not found.resolved.all():
        return round(float(counted + left_over))
    ratio = interval.height / found.drop
    # A drop lies between those at the interval's ends, which are some four standard deviations apart.
    slack = np.minimum(np.sqrt(found.drop_variance), (interval.most_drop - interval.least_drop) / 4)
    # The last term is for the rounding that earlier intervals left in the level.
    measure_variance = (found.height_error / drop) ** 2 + (ratio @ (slack / found.drop)) ** 2 + 1 / 20
    count_variance = found.events_variance.sum() + miscount_variance(found.drop, found.height_error)
    trust = count_variance / (count_variance + measure_variance)
    return round(float(counted + trust * (ratio.sum() + left_over - counted)))


def _departures(interval: Interval, found: StepEvents, level: float, events: Floats) -> Departures:
    curve, count = interval.curve, round(events.sum())
    fallen = np.interp(
        interval.level - curve.survival, np.append(0, interval.height.cumsum()), np.append(0, events.cumsum())
    )
    so_far = np.floor(fallen + 0.5)  # An event comes as the curve passes half way down its drop.
    at_points = np.diff(so_far, prepend=0).astype(np.intp)
    times = curve.time.repeat(at_points)
    censorings = _censorings(interval, found, events, interval.leaving - count)
    if interval.ends_at_zero:
        censorings = np.minimum(censorings, max(times[-1] * (1 - 1e-9), interval.start))
    at_risk = interval.entering - (so_far - at_points) - np.searchsorted(censorings, curve.time)
    survival = level * np.cumprod(1 - at_points / np.maximum(at_risk, 1))
    return Departures(times, censorings, survival[-1], float(((survival - curve.survival) ** 2).sum()))


def _censorings(interval: Interval, found: StepEvents, events: Floats, count: int) -> Floats:
    """Evenly spread from step to step, and after the last step as the interval's pattern has them."""
    start, end = interval.start, interval.end
    at_risk = interval.before / _drops(interval, found, events)
    censored = np.append(0, interval.entering - (events.cumsum() - events) - at_risk)
    time, censored = np.append(start, interval.time), np.maximum.accumulate(censored).clip(max=count)
    knots = start + (end - start) * KNOTS
    done, later = np.interp(time[-1], knots, found.pattern), knots > time[-1]
    rest = (count - censored[-1]) * (found.pattern[later] - done) / max(1 - done, 1e-9)
    times = np.interp(
        np.arange(count) + 0.5,
        np.concatenate([censored, censored[-1] + rest, [count]]),
        np.concatenate([time, knots[later], [end]]),
    )
    hair = (end - start) * 1e-6  # Keeps them off the table's times, where rounding could move them across.
    if interval.staying:
        return np.asarray(times.clip(start + hair, end - hair))
    times[-1:] = times[-1:] if interval.ends_at_zero else end
    return np.asarray(np.maximum(times, start + hair))


def _drops(interval: Interval, found: StepEvents, events: Floats) -> Floats:
    """The drop at each step: its height for each event, as far as that is surer than the patterns' drop."""
    from scipy.optimize import isotonic_regression

    if not len(events):
        return events
    whole = np.diff(np.floor(events.cumsum() + 0.5), prepend=0)
    variance = found.drop_variance * whole**2
    trust = found.resolved * variance / (variance + found.height_error**2)
    drops = found.drop + trust * (interval.height / np.maximum(whole, 1) - found.drop)
    rising = isotonic_regression(drops, weights=whole + 1e-3).x
    return np.asarray(rising.clip(interval.least_drop, interval.most_drop))
