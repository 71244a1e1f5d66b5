"""Placing events and censorings between the times at which the number at risk is known.

With n at risk and survival S(a) at the start of an interval, and censorings at times c, Kaplan–Meier follows
a curve S exactly when the number still at risk after time t is

    n(t) = S(t) · (n / S(a) − Σ_{c < t} 1 / S(c)).

Each fall in S then has its number of events. All who leave an interval have an event or are censored, so only
their split is sought, and every number at risk holds by construction. As in Guyot and others (2012),
censoring is spread evenly over each interval, and rounding in one is made good in the next.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from outlive.arrays import Floats
from outlive.estimation.reconstruction.published import NOISE, Points, RiskTable

_OTHER_LEANS = [sign * size / 10 for size in range(1, 11) for sign in (-1, 1)]


@dataclass(frozen=True)
class Interval:
    """From one time in the risk table to the next; the last runs to the end of the curve.

    It is `overlong` if it outlasts the table's spacing, as when the table stops early.
    """

    start: float
    end: float
    entering: int
    staying: int
    curve: Points
    overlong: bool

    @property
    def leaving(self) -> int:
        return self.entering - self.staying

    @property
    def most_events(self) -> int:
        """None fall at time 0, and one patient stays to the end of the curve."""
        return self.leaving - (self.staying == 0) if self.curve.time[-1] > 0 else 0


@dataclass(frozen=True)
class Departures:
    """An interval's event and censoring times, Kaplan–Meier at its end, and its gaps from the curve."""

    events: Floats
    censorings: Floats
    level: float
    gaps: Floats

    @property
    def misfit(self) -> float:
        return float(self.gaps @ self.gaps)


def split(curve: Points, risk: RiskTable) -> list[Interval]:
    """The intervals that someone enters. `curve` has a point at each of their starts."""
    starts, entering = risk.time[risk.number > 0], risk.number[risk.number > 0]
    ends = np.append(starts[1:], curve.time[-1])
    cuts = np.append(np.searchsorted(curve.time, starts), len(curve.time))
    longest = np.diff(risk.time).max() if len(risk.time) > 1 else np.inf
    return [
        Interval(
            start,
            end,
            int(n),
            int(stay),
            Points(curve.time[first:last], curve.survival[first:last]),
            end - start > longest,
        )
        for start, end, n, stay, first, last in zip(
            starts, ends, entering, np.append(entering[1:], 0), cuts, cuts[1:], strict=False
        )
    ]


def place(
    intervals: Sequence[Interval], lean: float = 0, events: Sequence[int] | None = None, adapt: bool = False
) -> list[Departures]:
    """Each interval's departures, with the number of `events` that best follows the curve unless it is given.

    A `lean` from −1 to 1 moves censoring earlier or later. The later, the more events the same curve takes.
    With `adapt`, an interval that plainly misses the curve takes the least lean that halves its misfit.
    """
    placed: list[Departures] = []
    level, rate = 1.0, 0.0
    for i, interval in enumerate(intervals):
        count = None if events is None else events[i]
        best = _Plan(interval, level, rate, lean).departures(count)
        if adapt and interval.overlong:
            lumped = replace(interval, overlong=False)
            other = _Plan(lumped, level, rate, lean).departures(count)
            # Only exact steps show that follow-up ended for all at once: finer ones fit better anyway.
            if other.misfit < best.misfit / 1000:
                interval, best = lumped, other
        if adapt and abs(best.gaps).max() > NOISE:
            others = [_Plan(interval, level, rate, other).departures(count) for other in _OTHER_LEANS]
            enough = min(best.misfit / 2, 2 * min(other.misfit for other in others))
            best = next((other for other in others if other.misfit <= enough), best)
        placed.append(best)
        if interval.staying:
            level, rate = best.level, len(best.censorings) / (interval.end - interval.start)
    return placed


def _quantiles(count: int) -> Floats:
    return (np.arange(count) + 0.5) / max(count, 1)


class _Plan:
    """One interval, given the rebuilt survival `level` at its start and the `rate` of censoring before it."""

    def __init__(self, interval: Interval, level: float, rate: float, lean: float) -> None:
        self.interval, self.level, self.rate, self.lean = interval, level, rate, lean
        self.time = interval.curve.time
        self.relative = np.clip(interval.curve.survival / level, 1e-12, 1)

    def _best_events(self) -> int:
        """The count nearest to what the curve then asks for. The excess rises with the count."""

        def excess(events: int) -> float:
            return events - float(self._wanted(self._censorings(events))[-1])

        above = bisect_left(range(self.interval.most_events), 0.0, key=excess)
        return min(max(above - 1, 0), above, key=lambda events: abs(excess(events)))

    def departures(self, count: int | None) -> Departures:
        count = self._best_events() if count is None else count
        censorings = self._censorings(count)
        wanted = self._wanted(censorings)
        if wanted[-1] <= 0:  # A flat stretch takes events only when their total demands it.
            wanted = (self.time > 0).cumsum() + 1e-9
        # Events come as the curve passes half way down each step, unless another count is forced on it.
        so_far = np.rint(wanted * np.clip(wanted[-1], count - 0.49, count + 0.49) / wanted[-1]).clip(0)
        events = np.diff(so_far, prepend=0).astype(np.intp)
        at_risk = self.interval.entering - (so_far - events) - np.searchsorted(censorings, self.time)
        survival = self.level * np.cumprod(1 - events / at_risk)
        gaps = survival - self.interval.curve.survival
        return Departures(self.time.repeat(events), censorings, survival[-1], gaps)

    def _censorings(self, events: int) -> Floats:
        """Evenly spread. Past the risk table they keep the earlier rate, and the rest come at the end.

        In an overlong interval the rest come ever faster, as follow-up runs out for staggered entrants.
        """
        start, end = self.interval.start, self.interval.end
        count = even = self.interval.leaving - events
        if self.interval.staying == 0:
            usual = min(self.rate * (end - start), count - 1)
            even = round(min(max(usual - 2 * self.lean * count, 0), count - 1))
        growing = (count - even - 1) * self.interval.overlong
        shares = np.append(_quantiles(even), np.sqrt(_quantiles(growing))) ** np.exp(-4 * self.lean**3)
        times = start + (end - start) * np.sort(shares).clip(1e-6, 1 - 1e-6)
        return np.append(times, np.full(count - len(times), end))

    def _wanted(self, censorings: Floats) -> Floats:
        """The events by each time, not yet whole, with which Kaplan–Meier would follow the curve."""
        before = np.append(1.0, self.relative)
        weights = np.append(0.0, np.cumsum(1 / before[np.searchsorted(self.time, censorings, side="right")]))
        remaining = np.maximum(self.interval.entering - weights[np.searchsorted(censorings, self.time)], 0)
        return np.cumsum(remaining * -np.diff(before))
