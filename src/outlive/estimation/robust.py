"""Variances under sampling weights and clusters: the sandwich, and the infinitesimal jackknife."""

from dataclasses import dataclass

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.sample import Outcome, Sample
from outlive.errors import OutliveError
from outlive.estimation.nonparametric.risk_sets import RiskSets, running_total


def score_variance(scores: Floats, sample: Sample) -> Floats:
    """Σ u u' over independent units, from unweighted scores with a column per row."""
    totals = by_unit(scores * loadings(sample.outcome, sample.units), sample.units)
    return totals @ totals.T


def sandwich(covariance: Floats, scores: Floats, sample: Sample) -> Floats:
    """V (Σ u u') V, with V the inverse information."""
    units = sample.n if sample.cluster is None else len(np.unique(sample.cluster))
    if units <= (k := np.count_nonzero(covariance.diagonal())):
        kind = "subjects" if sample.cluster is None else "clusters"
        raise OutliveError(
            f"Robust errors need more {kind} ({units}) than parameters ({k}). Use a smaller model."
        )
    return score_variance(covariance @ scores, sample)


def loadings(outcome: Outcome, cluster: Ints | None) -> Floats:
    """What multiplies each row's influence before it is summed by cluster and squared.

    Outside clusters, a row with a count of m stands for m independent rows, and so loads by √m.
    """
    loading = np.ones(len(outcome)) if outcome.sampling_weights is None else outcome.sampling_weights
    if outcome.counts is None:
        return loading
    return loading * (np.sqrt(outcome.counts) if cluster is None else outcome.counts)


def by_unit(influence: Floats, cluster: Ints | None) -> Floats:
    """Total each row of a matrix, which has a column per record, by cluster."""
    if cluster is None or not len(influence):
        return influence
    return np.array([np.bincount(cluster, row) for row in influence])


@dataclass(frozen=True, eq=False)
class Influence:
    """How each row moves the increments of a cumulative hazard.

    Row i adds `jump[i]` to the increment at its own event, and takes `rate[i] * drift[j]` from every
    increment j at which it is at risk.
    """

    sets: RiskSets
    jump: Floats
    rate: Floats
    drift: Floats
    cluster: Ints | None

    def on(self, coefficients: Floats) -> Floats:
        """Each row's influence on Σ coefficients × increments."""
        influence = -self.rate * self.sets.accrued(coefficients * self.drift)
        influence[self.sets.failures] += self.jump[self.sets.failures] * coefficients[self.sets.failed_at]
        return influence

    def variance(self, coefficients: Floats) -> float:
        """The variance of Σ coefficients × increments."""
        return float(np.square(by_unit(self.on(coefficients)[None], self.cluster)).sum())

    def running_sum(self, values: Floats) -> Floats:
        """Σ over rows of a value times the row's influence on the cumulative hazard, at every time."""
        steps = self.sets.events(values * self.jump) - self.drift * self.sets.at_risk(values * self.rate)
        return steps.cumsum()

    def running_variance(self) -> Floats:
        """The variance of the cumulative hazard at every time.

        With G the cumulative drift, a cluster's influence is A + BG, where A and B change only when one of
        its rows enters or leaves. So it is enough to follow ΣA², ΣAB and ΣB².
        """
        drift, size = running_total(self.drift), len(self.drift) + 1
        last = self.sets.last
        first = np.zeros_like(last) if self.sets.first is None else self.sets.first
        when = np.r_[first, np.maximum(last - 1, first)]
        step_a = np.r_[self.rate * drift[first], self.jump - self.rate * drift[last]]
        step_b = np.r_[-self.rate, self.rate]
        if self.cluster is None:
            a, b = (np.r_[np.zeros(len(last)), step[: len(last)]] for step in (step_a, step_b))
        else:
            units = np.tile(self.cluster, 2).astype(np.intp)
            order = np.argsort(units * size + when)
            when, step_a, step_b, units = when[order], step_a[order], step_b[order], units[order]
            opening = units.searchsorted(units)
            a, b = (total[:-1] - total[opening] for total in map(running_total, (step_a, step_b)))
        changes = step_a * (2 * a + step_a), a * step_b + step_a * (b + step_b), step_b * (2 * b + step_b)
        aa, ab, bb = (np.bincount(when, change, size)[:-1].cumsum() for change in changes)
        variance: Floats = aa + drift[1:] * (2 * ab + drift[1:] * bb)
        return variance.clip(min=0.0)
