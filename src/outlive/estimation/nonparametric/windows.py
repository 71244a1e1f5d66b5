"""A sample's records before and after a time, for any kind of censoring."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from outlive.arrays import Bools, Floats, Ints
from outlive.data.sample import Outcome, Sample
from outlive.estimation.nonparametric.risk_sets import TIE
from outlive.estimation.nonparametric.smooth_hazard import FEW_AT_RISK
from outlive.estimation.nonparametric.step_estimate import NumbersAtRisk
from outlive.estimation.nonparametric.turnbull import empirical


def split_at(
    sample: Sample, time: float, cumhaz: Callable[[Floats], Floats] | None = None
) -> tuple[Sample, Sample]:
    """The records censored at a time, and the records of those who reach it, who enter then.

    An interval that spans the time goes to both sides, with the chances that each row's `cumhaz` gives them, or
    else Turnbull's estimate. Censoring it at its start would remove only people who were about to fail.
    """
    outcome = sample.outcome
    failed, alive = outcome.upper <= time * (1 + TIE), outcome.lower >= time * (1 - TIE)
    across = spanning(outcome, time)
    later = (alive & ~failed).astype(float)
    if across.any() and cumhaz is not None:
        opening, middle, closing = (
            cumhaz(each)[across] for each in (outcome.lower, np.full(len(outcome), time), outcome.upper)
        )
        with np.errstate(all="ignore"):
            earlier = np.expm1(opening - middle) / np.expm1(opening - closing)
        later[across] = 1 - np.nan_to_num(earlier, nan=0.5).clip(0.0, 1.0)
    elif across.any():
        curve = empirical(outcome)
        heights = np.r_[1.0, curve.values]
        ends = (outcome.lower[across], time, outcome.upper[across])
        opening, middle, closing = (heights[curve.times.searchsorted(each, "right")] for each in ends)
        later[across] = (middle - closing) / np.maximum(opening - closing, np.finfo(float).tiny)
    entry = np.zeros(len(outcome)) if outcome.entry is None else outcome.entry
    entered, earlier = entry < time, np.where(across, 1 - later, failed)
    early = _records(
        sample,
        np.r_[np.flatnonzero(entered), np.flatnonzero(entered)],
        np.r_[outcome.lower[entered], np.where(later > 0, time, outcome.lower)[entered]],
        np.r_[np.minimum(outcome.upper, time * (1 + TIE))[entered], np.full(entered.sum(), np.inf)],
        np.r_[earlier[entered], 1 - earlier[entered]],
    )
    late = _records(sample, np.arange(len(sample)), np.maximum(outcome.lower, time), outcome.upper, later)
    return early, late.with_outcome(replace(late.outcome, entry=np.maximum(entry[later > 0], time)))


def _records(sample: Sample, rows: Ints, lower: Floats, upper: Floats, shares: Floats) -> Sample:
    """Some rows with new bounds, each counted by its share."""
    kept = shares > 0
    taken, shares = sample.take(rows[kept]), shares[kept]
    counts = taken.outcome.counts
    if (shares < 1).any():
        counts = shares if counts is None else counts * shares
    return taken.with_outcome(replace(taken.outcome, lower=lower[kept], upper=upper[kept], counts=counts))


def within(sample: Sample, start: float, stop: float = np.inf) -> Sample:
    """The records of those who reach `start` and, under right truncation, fail by `stop`."""
    outcome = sample.outcome
    if start > (0.0 if outcome.entry is None else outcome.entry.min()):
        sample = split_at(sample, start)[1]
    if outcome.truncation is not None and stop < outcome.truncation.max():
        early = split_at(sample, stop)[0]
        sample = early.take(np.flatnonzero(early.outcome.failed))
        truncation = np.minimum(np.asarray(sample.outcome.truncation), stop * (1 + TIE))
        sample = sample.with_outcome(replace(sample.outcome, truncation=truncation))
    return sample


def last_inspection(outcomes: Sequence[Outcome], time: float) -> float:
    """The visit before a time, if the intervals that span it all start at about then. Otherwise the time itself."""
    spans = [each.take(np.flatnonzero(spanning(each, time))) for each in outcomes]
    starts, ends = (
        np.concatenate([each.lower for each in spans]),
        np.concatenate([each.upper for each in spans]),
    )
    if not starts.any():  # Left-censored rows start at no visit.
        return time
    # Visits that keep to a schedule stray by a small part of the gap between them.
    if len(starts) < FEW_AT_RISK or np.ptp(np.quantile(starts, [0.05, 0.95])) > np.median(ends - starts) / 4:
        return time
    return float(np.median(starts))


def spanning(outcome: Outcome, time: float) -> Bools:
    """The rows whose event may have come before a time or after it."""
    return outcome.failed & (outcome.upper > time * (1 + TIE)) & (outcome.lower < time * (1 - TIE))


def well_observed_from(outcome: Outcome) -> float:
    """The first entry after which ten are at risk, or as many as ever are. It is 0 without late entry."""
    if outcome.entry is None:
        return 0.0
    entries = np.unique(outcome.entry)
    numbers = NumbersAtRisk(outcome).people(entries * (1 + 3 * TIE))
    return float(entries[np.argmax(numbers >= min(FEW_AT_RISK, numbers.max()))])
