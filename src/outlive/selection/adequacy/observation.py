"""How a study watched its subjects, so that simulated lifetimes can be watched in the same way."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outlive.arrays import Bools, Floats, Ints
from outlive.data.sample import Outcome
from outlive.estimation.risk_sets import TIE, running_total
from outlive.estimation.simulate import Lifetimes
from outlive.selection.adequacy.rounding import Rounding, roundings


@dataclass(frozen=True, eq=False)
class CensoringModel:
    """Each row keeps its entry and truncation, and all that is known of its censoring and inspections.

    Rows stand for one subject each and are in order of arm, with each arm beginning at `starts`.
    """

    outcome: Outcome
    starts: Ints
    rounding: Rounding | None = None

    def roundings(self) -> list[Rounding]:
        """Each way in which the exact times may have been rounded."""
        if not self._exact.any():
            return []
        ends = np.zeros(0) if self._windows is None else self._windows[1]
        return roundings(self.outcome, ends[ends <= self.outcome.lower[self._exact].min()].max(initial=0.0))

    def replay(self, lifetimes: Lifetimes, size: int, random: np.random.Generator) -> list[Outcome]:
        """The records of `size` studies like this one, in which subjects have the given lifetimes."""
        outcome, shape = self.outcome, (size, len(self.outcome))
        censoring, uniform = self._censoring(random.standard_exponential(shape)), random.random(shape)
        if (lifetimes.distribution.tail_index == 0).any():
            censoring = np.minimum(censoring, outcome.follow_up)
        entry, truncation = map(self._reach, (outcome.entry, outcome.truncation))
        until = censoring if self.rounding is None else self.rounding.watched(censoring)
        times = lifetimes.draw(uniform, outcome.follow_up, entry=entry, truncation=truncation, until=until)
        seen = times < np.inf
        censoring[np.isinf(censoring)] = outcome.follow_up
        lower = upper = times if self.rounding is None else self.rounding.recorded(times)
        if outcome.has_intervals:
            opens, closes = self._inspected(np.where(seen, times, censoring), censoring, random)
            lower, upper = (np.where(opens < closes, bound, lower) for bound in (opens, closes))
        lower, upper = np.where(seen, lower, censoring), np.where(seen, upper, np.inf)
        if outcome.entry is not None:
            lower = np.maximum(lower, outcome.entry)
        if outcome.truncation is not None:
            lower, upper = np.minimum(lower, outcome.truncation), np.minimum(upper, outcome.truncation)
        return [replace(outcome, lower=low, upper=high) for low, high in zip(lower, upper, strict=True)]

    def _reach(self, times: Floats | None) -> Floats | None:
        return times if times is None or self.rounding is None else self.rounding.reach(times)

    @cached_property
    def _exact(self) -> Bools:
        exact: Bools = self.outcome.lower == self.outcome.upper
        return exact

    @cached_property
    def _entry(self) -> Floats:
        return np.zeros(len(self.outcome)) if self.outcome.entry is None else self.outcome.entry

    @cached_property
    def _inspected_once(self) -> bool:
        """Current-status data: each subject had either failed or not at a single inspection."""
        outcome = self.outcome
        return not self._exact.any() and bool((outcome.lower == self._entry)[outcome.failed].all())

    def _censoring(self, exponential: Floats) -> Floats:
        """A censored row's own time or, after an event, a draw from its arm's reverse Kaplan–Meier."""
        outcome = self.outcome
        times = np.tile(np.where(outcome.failed, outcome.upper, outcome.lower), (len(exponential), 1))
        if self._inspected_once:
            return times
        end = np.inf if outcome.failed.all() else outcome.follow_up
        for rows in np.split(np.arange(len(outcome)), self.starts[1:]):
            grid, cumhaz = _reverse_kaplan_meier(outcome.take(rows))
            events = rows[outcome.failed[rows]]
            passed = cumhaz[grid.searchsorted(outcome.upper[events] * (1 - TIE))]
            step = cumhaz[1:].searchsorted(passed + exponential[:, events])
            times[:, events] = np.append(grid, end)[step]
        return times

    @cached_property
    def _windows(self) -> Floats | None:
        """The starts and ends of the intervals, if all subjects share one schedule of inspections."""
        outcome, exact = self.outcome, self._exact
        coarse = outcome.failed & ~exact
        windows: Floats = np.unique([outcome.lower[coarse], outcome.upper[coarse]], axis=1)
        inner = outcome.lower[exact] if exact.any() else outcome.lower
        bounds = np.unique(np.concatenate([[0.0], inner, *windows]))
        if (np.diff(bounds.searchsorted(windows), axis=0) > 1).any() or not coarse.any():
            return None
        return windows if exact.any() else np.array([bounds, np.append(bounds[1:], np.inf)])

    def _inspected(self, times: Floats, last: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
        """The inspections on either side of each time. They are equal where it would be seen exactly."""
        if self._inspected_once:
            return self._entry + np.zeros_like(times), last
        if self._windows is None:
            return self._own_schedules(times, last, random)
        opens, closes = self._windows[:, np.maximum(self._windows[0].searchsorted(times) - 1, 0)]
        inside = (opens < times) & (times <= closes)
        return np.where(inside, opens, times), np.where(inside, closes, times)

    def _own_schedules(
        self, times: Floats, last: Floats, random: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """A row's own two inspections, with others evenly before and after at about the same spacing.

        A right-censored row borrows the spacing of a random row that failed.
        """
        lower, upper, failed = self.outcome.lower, self.outcome.upper, self.outcome.failed
        spacing = np.where(failed, upper - lower, random.choice((upper - lower)[failed], times.shape))
        early, late = times <= lower, times > upper
        start = np.where(early, self._entry, np.where(late, upper, lower))
        span = np.where(early, lower, np.where(late, last, upper)) - start
        with np.errstate(all="ignore"):
            gap = np.where(span > 0, span / np.maximum(np.rint(span / spacing), 1), spacing)
            opens = start + gap * np.maximum(np.ceil((times - start) / gap) - 1, 0)
            return np.where(gap > 0, opens, times), np.where(gap > 0, opens + gap, times)


def _reverse_kaplan_meier(outcome: Outcome) -> tuple[Floats, Floats]:
    """The censoring times, and -log of the chance of passing those before each. Events win ties."""
    grid, censored = np.unique(outcome.lower[~outcome.failed], return_counts=True)
    exits = np.sort(np.where(outcome.failed, (outcome.lower + outcome.upper) / 2, outcome.lower))
    staying = len(exits) - exits.searchsorted(grid, "right")
    if outcome.entry is not None:
        late = np.sort(outcome.entry[outcome.entry > 0])
        staying -= len(late) - late.searchsorted(grid)
    return grid, running_total(np.log1p(censored / np.maximum(staying, 1e-12)))
