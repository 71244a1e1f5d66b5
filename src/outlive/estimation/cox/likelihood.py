"""Cox's partial likelihood with Efron's ties, and its derivatives, in time and memory linear in the rows."""

from dataclasses import dataclass

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.sample import Sample
from outlive.estimation.nonparametric.risk_sets import RiskSets, risk_sets

# A mean over d tied events is taken in blocks, by a two-point Gauss rule. That is exact for the blocks of
# two that cover the last 400 events, and good to 1e-12 for the earlier ones, which lengthen geometrically.
_EDGES = np.r_[np.arange(0.0, 400, 2), np.floor(400 * 1.005 ** np.arange(6200))]


@dataclass(frozen=True, eq=False)
class Ties:
    """The event `times` that d > 1 events share, and the `rows` that fail at `times[slots]`.

    Efron takes the fractions 0, 1/d, ... (d − 1)/d of their risk out of the risk set in turn. Those are
    the `fractions` with their `shares`, which belong to `times[owners]`.
    """

    times: Ints
    rows: Ints
    slots: Ints
    fractions: Floats
    shares: Floats
    owners: Ints

    def total(self, values: Floats) -> Floats:
        """Sum a value per row over the events at each tied time."""
        return np.bincount(self.slots, values.take(self.rows)).astype(float, copy=False)

    def moments(self, failing: Floats) -> tuple[Floats, Floats, Floats]:
        """The means of log(1 − fq), t and t², where t = f/(1 − fq) and q is the `failing` share of risk."""
        left = 1 - self.fractions * failing[self.owners]
        t = self.fractions / left
        log, mean, square = (
            np.bincount(self.owners, self.shares * term).astype(float, copy=False)
            for term in (np.log(left), t, t * t)
        )
        return log, mean, square


def find_ties(sets: RiskSets, counts: Floats | None) -> Ties | None:
    """The ties, if any. A row with a count of m is m tied events."""
    if counts is None and len(sets.times) == len(sets.failures):
        return None
    events = sets.events(counts)
    tied = events > 1
    if not tied.any():
        return None
    events, chosen = events[tied], tied[sets.failed_at]
    blocks = _EDGES.searchsorted(events)
    owners = np.arange(len(events)).repeat(blocks)
    block = np.arange(len(owners)) - (blocks.cumsum() - blocks)[owners]
    start, size = _EDGES[block], events[owners]
    length = np.minimum(_EDGES[block + 1], size) - start
    middle, reach = size - start - (length + 1) / 2, np.sqrt((length**2 - 1) / 12)
    fractions = np.concatenate([(middle - reach) / size, (middle + reach) / size])
    shares = length / (2 * size)
    slots = (tied.cumsum() - 1)[sets.failed_at[chosen]]
    twice = np.concatenate([shares, shares]), np.concatenate([owners, owners])
    return Ties(tied.nonzero()[0], sets.failures[chosen], slots, fractions, *twice)


BLOCK = 8192


@dataclass(frozen=True, eq=False)
class PartialLikelihood:
    """The records, with the covariates `x` less their `centre` in each stratum (a column per stratum).

    `events` is the weight of the events at each time, and `observed` each row's own part of it.
    """

    sets: RiskSets
    ties: Ties | None
    x: Floats
    centre: Floats
    offset: Floats | None
    weight: Floats | None
    strata: Ints | None
    events: Floats
    observed: Floats

    @classmethod
    def of(cls, sample: Sample, efron: bool) -> "PartialLikelihood":
        """The likelihood of a sample, with Efron's or Breslow's ties."""
        outcome, columns = sample.outcome, sample.design.columns
        strata = None if sample.strata is None else sample.strata.codes
        sets = risk_sets(outcome, strata)
        x, centre = _centred(columns, strata)
        ties = find_ties(sets, outcome.counts) if efron else None
        weight = outcome.case_weight
        observed = outcome.failed.astype(float) if weight is None else weight * outcome.failed
        return cls(sets, ties, x, centre, sample.design.offset, weight, strata, sets.events(weight), observed)

    def at(self, beta: Floats) -> "RiskSetSums":
        """The sums over the risk sets at some coefficients."""
        return RiskSetSums(self, beta)


class RiskSetSums:
    """The partial likelihood at one value of the coefficients.

    A row's `risk` is its weight times exp(linear predictor − its stratum's `shift`), and `total` sums that
    over each risk set. `hazard` is the matching baseline increment; those who fail at a tied time accrue
    `discount` less. At those times `failing`, `t1` and `t2` are q and the means of t and t² of `Ties`.
    """

    def __init__(self, likelihood: PartialLikelihood, beta: Floats) -> None:
        self.likelihood = likelihood
        sets, ties, events = likelihood.sets, likelihood.ties, likelihood.events
        predictor = self._predictor(beta)
        self.value = float(likelihood.observed @ predictor)
        self.risk = np.exp(predictor, out=predictor)
        if likelihood.weight is not None:
            self.risk *= likelihood.weight
        self.total = sets.at_risk(self.risk)
        self.exact = sets.cancels(self.total)
        if self.exact:
            self.total = sets.at_risk(self.risk, exact=True)
        self.value -= float(events @ np.log(self.total))
        self.hazard = events / self.total
        if ties is not None:
            self.failing = ties.total(self.risk) / self.total[ties.times]
            log, self.t1, self.t2 = ties.moments(self.failing)
            self.value -= float(events[ties.times] @ log)
            self.discount = self.hazard[ties.times] * self.t1
            self.hazard[ties.times] += self.discount * self.failing

    def _predictor(self, beta: Floats) -> Floats:
        likelihood = self.likelihood
        predictor = beta @ likelihood.x
        if likelihood.offset is not None:
            predictor += likelihood.offset
        if likelihood.strata is None:
            self.shift = predictor.max(keepdims=True)
            predictor -= self.shift
        else:
            self.shift = np.full(likelihood.centre.shape[1], -np.inf)
            np.maximum.at(self.shift, likelihood.strata, predictor)
            predictor -= self.shift.take(likelihood.strata)
        return predictor

    def expected(self, emphasis: Floats | None = None) -> Floats:
        """Each row's expected events, with each event time multiplied by `emphasis`."""
        sets, ties = self.likelihood.sets, self.likelihood.ties
        accrued = sets.accrued(self.hazard if emphasis is None else self.hazard * emphasis, exact=self.exact)
        if ties is not None:
            discount = self.discount if emphasis is None else self.discount * emphasis[ties.times]
            accrued[ties.rows] -= discount[ties.slots]
        accrued *= self.risk
        return accrued

    def gradient(self, expected: Floats) -> Floats:
        """The score, Σ x (observed − expected)."""
        return self.likelihood.x @ (self.likelihood.observed - expected)

    def means(self) -> tuple[Floats, Floats]:
        """The mean covariates m + t₁v of each risk set, and at tied times the direction v of Efron's steps.

        With a fraction f of the failing rows taken out, the mean is m + tv.
        """
        x, sets, ties = self.likelihood.x, self.likelihood.sets, self.likelihood.ties
        means = np.empty((len(x), len(self.total)))
        steps = np.empty((len(x), 0 if ties is None else len(ties.times)))
        weighted = np.empty(len(self.risk))
        for index, column in enumerate(x):
            np.multiply(column, self.risk, out=weighted)
            np.divide(sets.at_risk(weighted, exact=self.exact), self.total, out=means[index])
            if ties is not None:
                steps[index] = ties.total(weighted)
        if ties is not None:
            steps = means[:, ties.times] * self.failing - steps / self.total[ties.times]
            means[:, ties.times] += self.t1 * steps
        return means, steps

    def information(self, expected: Floats, emphasis: Floats | None = None) -> Floats:
        """Σ over events of the covariates' variance in the risk set; `expected` has the same `emphasis`."""
        ties, events = self.likelihood.ties, self.likelihood.events
        if emphasis is not None:
            events = events * emphasis
        means, steps = self.means()
        information = gram(self.likelihood.x, expected) - gram(means, events)
        if ties is not None:
            information -= gram(steps, events[ties.times] * (self.t2 - self.t1**2))
        return information

    def pulls(self) -> tuple[Floats, Floats, Floats]:
        """The `means`, then hazard × mean summed over Efron's steps at each time, and its tied discount."""
        (means, steps), ties = self.means(), self.likelihood.ties
        pull = means * self.hazard
        if ties is None:
            return means, pull, steps
        extra = steps * (self.likelihood.events / self.total)[ties.times] * (self.t2 - self.t1**2)
        pull[:, ties.times] += self.failing * extra
        return means, pull, means[:, ties.times] * self.discount + extra

    def score_residuals(self, emphasis: Floats | None = None) -> Floats:
        """Each row's part in the score, per unit of its weight: a row per covariate."""
        likelihood, sets, ties = self.likelihood, self.likelihood.sets, self.likelihood.ties
        emphasis = np.ones(len(sets.times)) if emphasis is None else emphasis
        weight = 1.0 if likelihood.weight is None else likelihood.weight
        residuals, expected = np.empty_like(likelihood.x), self.expected(emphasis)
        for residual, x, mean, pull, discount in zip(residuals, likelihood.x, *self.pulls(), strict=True):
            accrued = sets.accrued(pull * emphasis, exact=self.exact)
            if ties is not None:
                accrued[ties.rows] -= (discount * emphasis[ties.times])[ties.slots]
            residual[:] = (self.risk * accrued - x * expected) / weight
            residual[sets.failures] += (x[sets.failures] - mean[sets.failed_at]) * emphasis[sets.failed_at]
        return residuals


def _centred(columns: Floats, strata: Ints | None) -> tuple[Floats, Floats]:
    """The covariates less their means in each stratum, and those means.

    Where that would save under two digits, the centre is 0 and nothing is copied.
    """
    if strata is None:
        sizes, sums = np.array([columns.shape[1]]), columns.sum(axis=1, keepdims=True)
    else:
        sizes = np.maximum(np.bincount(strata), 1)
        sums = np.array([np.bincount(strata, row) for row in columns]).reshape(-1, len(sizes))
    centre = sums / sizes
    if columns.flags.c_contiguous and (np.vecdot(centre, sums) < 0.99 * np.vecdot(columns, columns)).all():
        return columns, np.zeros(centre.shape)
    return np.subtract(columns, centre if strata is None else centre.take(strata, axis=1), order="C"), centre


def gram(rows: Floats, weight: Floats) -> Floats:
    """rows · diag(weight) · rowsᵀ, in blocks that stay in the cache."""
    total = (rows[:, :BLOCK] * weight[:BLOCK]) @ rows[:, :BLOCK].T
    for start in range(BLOCK, len(weight), BLOCK):
        block = rows[:, start : start + BLOCK]
        total += (block * weight[start : start + BLOCK]) @ block.T
    return total
