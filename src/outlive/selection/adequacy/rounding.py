"""Event times that were recorded to the day, the month or the visit, but are given as exact."""

from dataclasses import dataclass, replace

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.sample import Outcome
from outlive.estimation.risk_sets import TIE, distinct

SHIFTS = (0.5, 0.0, 1.0)
"""How far past its recorded time an event can be, in steps: rounded to the nearest, up, or down."""
_MOST_POINTS = 100_000
_CROWDED = 8


@dataclass(frozen=True, eq=False)
class Rounding:
    """An event in (edges[j], edges[j + 1]] is recorded at `points[j]`. Past the last edge it stays exact.

    If follow-up ends in censoring, that is at `last`. Nothing says how much of that final step was watched.
    """

    points: Floats
    edges: Floats
    last: float

    def recorded(self, times: Floats) -> Floats:
        """The times as they would be written down."""
        cell = self.edges[1:].searchsorted(times)
        return np.where(cell < len(self.points), self.points.take(cell, mode="clip"), times)

    def reach(self, times: Floats) -> Floats:
        """The latest true time of an event that is recorded at or before each time."""
        passed = self.points.searchsorted(times * (1 + TIE), "right")
        inside = (passed > 0) & (times < self.edges[-1])
        return np.where(inside, self.edges[passed], np.where(passed, times, np.minimum(times, self.edges[0])))

    def watched(self, censoring: Floats) -> Floats:
        """The true time up to which subjects were watched, given their recorded censoring times.

        Those censored at a visit saw all of their last step, and those whose censoring was itself rounded saw
        half on average. The data cannot tell which, so three quarters is taken.
        """
        reach = self.reach(censoring)
        opening = self.edges[np.maximum(self.edges.searchsorted(reach) - 1, 0)]
        inside = (opening < reach) & (reach <= self.edges[-1])
        return np.where(inside, 0.75 * reach + 0.25 * opening, reach)

    def unrounded(self, outcome: Outcome) -> Outcome | None:
        """The records as intervals of true time, or None if this rounding could not have given them."""
        exact, lower, upper = outcome.lower == outcome.upper, outcome.lower.copy(), outcome.upper.copy()
        cell = self.points.searchsorted(lower[exact] * (1 + TIE), "right")
        beyond = lower[exact] > self.edges[-1]
        lower[exact], upper[exact] = self.edges[cell - 1], np.where(beyond, lower[exact], self.edges[cell])
        lower[~outcome.failed] = self.watched(lower[~outcome.failed])
        if (final := outcome.lower >= self.last * (1 - TIE)).any():
            lower[final] = self.edges[self.points.searchsorted(self.last * (1 + TIE), "right") - 1]
            upper[final] = np.inf
        entry, truncation = (
            None if t is None else self.reach(t) for t in (outcome.entry, outcome.truncation)
        )
        lower = lower if entry is None else np.maximum(lower, entry)
        upper = upper if truncation is None else np.minimum(upper, truncation)
        possible = (lower < upper).all()
        return (
            replace(outcome, lower=lower, upper=upper, entry=entry, truncation=truncation)
            if possible
            else None
        )


def roundings(outcome: Outcome, start: float = 0.0) -> list[Rounding]:
    """Each way in which the exact times after `start` may have been rounded.

    There are none unless some tie is large enough to matter: over half the root of the number of events.

    >>> times = np.array([1.0, 1, 2, 4])
    >>> roundings(Outcome(times, times))[0].recorded(np.array([0.2, 2.6]))
    array([1., 3.])
    """
    times = np.sort(outcome.lower[outcome.lower == outcome.upper])
    values, firsts = distinct(times)
    counts = np.diff(firsts, append=len(times))
    if len(values) < 2 or counts.max() <= max(1, np.sqrt(len(times)) / 2):
        return []
    step = _step(values, counts)
    width: Floats | float
    if step is not None and outcome.follow_up < _MOST_POINTS * step:
        points, width = _filled(values, step, start, outcome.follow_up), step
        following = np.append(points[1:], points[-1] + step)
    elif 2 * len(values) < len(times):
        points, following = values, np.append(values[1:], 2 * values[-1] - values[-2])
        width = following - points
    else:
        return []
    ends = (np.maximum(following - (1 - shift) * width, np.maximum(points, start)) for shift in SHIFTS)
    last = outcome.lower.max(where=~outcome.failed, initial=0.0)
    return [Rounding(points, np.append(start, end), last if last >= values[-1] else np.inf) for end in ends]


def _step(values: Floats, counts: Ints) -> float | None:
    """The spacing of a regular grid that holds the times, unless it has holes that chance cannot explain."""
    gaps = np.diff(values)
    for rough in np.quantile(gaps, [0.5, 0.25, 0.1, 0.0], method="lower"):
        step = float(gaps[np.abs(gaps / rough - 1) < 0.2].mean())
        steps = np.maximum(np.rint(gaps / step), 1)
        # The first time may stand in for a zero, and so be off the grid.
        near = (steps <= 5) & (np.arange(len(gaps)) > 0 if len(gaps) > 2 else True)
        if np.count_nonzero(np.abs(gaps / step - steps)[near] > 0.15) <= 0.05 * near.sum():
            holes = (steps > 1) & (np.minimum(counts[:-1], counts[1:]) >= _CROWDED)
            return None if holes.any() else step
    return None


def _filled(values: Floats, step: float, start: float, end: float) -> Floats:
    """The times, with the grid's empty points before, among and after them."""
    places = np.append(0.0, np.maximum(np.rint(np.diff(values) / step), 1).cumsum())
    before = np.arange(values[0] - step, start + step / 4, -step)[::-1]
    after = np.arange(values[-1] + step, 2 * end, step)
    return np.concatenate([before, np.interp(np.arange(places[-1] + 1), places, values), after])
