"""The numbers behind the diagnostic plots: within each arm, and of the arms against the first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from outlive.arguments import critical_value
from outlive.arrays import Floats
from outlive.checks.goodness_of_fit import residuals
from outlive.checks.overlay import Overlay, is_averaged, profile_curve
from outlive.data.pooling import pooled
from outlive.data.sample import Outcome
from outlive.errors import OutliveError, unknown
from outlive.estimation.cox.fit import fit_cox
from outlive.estimation.cox.proportional import ScoreTest, ph_test, schoenfeld
from outlive.estimation.nonparametric.kaplan_meier import LogRank, logrank
from outlive.estimation.nonparametric.step_estimate import Band, NumbersAtRisk
from outlive.estimation.nonparametric.turnbull import empirical
from outlive.families.family import StraightLineScale
from outlive.families.names import find_families, find_family
from outlive.families.spline import spline_basis
from outlive.formula import limits
from outlive.selection.arms import SampleArm, estimate_of
from outlive.selection.ranking import Candidate

MOST_POINTS = 400
_LINE_POINTS = 60
_FEWEST_IN_RUN = 5


class Points(NamedTuple):
    """Finite coordinates, at most 400 of them, in order of x."""

    x: Floats
    y: Floats


SCALES = {family.name: family.straight_line for family in find_families("standard") if family.straight_line}


@dataclass(frozen=True, eq=False)
class StraightLine:
    """x is time itself, for a logarithmic axis if `scale.log_time`.

    `fitted` is the curve of the candidate named `model`. Both are None if the comparison lacks that family.
    """

    scale: StraightLineScale
    observed: Points
    fitted: Points | None
    model: str | None


def straight_line(arm: SampleArm, family: str) -> StraightLine:
    """An arm's Kaplan–Meier curve on the axes of one of `SCALES`. "weibull" is the log cumulative hazard.

    Under late entry or truncation, a curve is straight only if it runs from time 0. So the part that was not
    observed is taken from the family's own fit, or else from the best one.
    """
    if (scale := find_family(family).straight_line) is None:
        raise unknown("straight-line plot", family, SCALES)
    curve, transform = arm.empirical, scale.of_survival
    same = [c for c in arm.candidates if estimate_of(c).model.family.straight_line is scale]
    fit = next((Overlay(arm, candidate) for candidate in (*same, *arm.candidates)), None)
    with np.errstate(all="ignore"):
        heights = np.r_[1.0, curve.values]
        heights = heights if fit is None else fit.from_zero(heights)
        first, survival = heights[0], heights[1:]
        observed = (
            _log_hazard(arm, survival, first)
            if transform is None
            else points(curve.times, transform(survival))
        )
        if fit is None or not same or not len(observed.x):
            return StraightLine(scale, observed, None, None)
        times = (np.geomspace if scale.log_time else np.linspace)(observed.x[0], observed.x[-1], _LINE_POINTS)
        whole = fit.whole
        line = (
            np.log(whole.hazard(times, None).estimate)
            if transform is None
            else transform(whole.survival(times, None).estimate)
        )
    return StraightLine(scale, observed, points(times, line), same[0].model)


def log_cumulative_hazard(arm: SampleArm) -> Points:
    """log(−log S) against time, from the arm's start."""
    with np.errstate(all="ignore"):
        return points(arm.empirical.times, np.log(-np.log(arm.empirical.values)))


def _log_hazard(arm: SampleArm, survival: Floats, first: float) -> Points:
    """The slope of -log S over spans with about equal numbers of steps, at the middle of each."""
    curve = arm.empirical
    times, values = curve.times[survival > 0], survival[survival > 0]
    if not len(times):
        return Points(times, times)
    spans = int(np.clip(np.sqrt(arm.sample.outcome.events), 1, 20))
    steps = np.unique(np.ceil(np.linspace(0, len(times), spans + 1)[1:]).astype(int) - 1)
    edges = np.append(arm.start, times[steps])
    hazard = np.diff(-np.log(values[steps]), prepend=-np.log(first)) / np.diff(edges)
    return points((edges[1:] + edges[:-1]) / 2, np.log(hazard))


def cox_snell(arm: SampleArm, candidate: Candidate) -> Points:
    """The residuals' cumulative hazard against the residuals, which follows y = x if the model is right.

    Under late entry a subject is at risk from the residual of their entry, and y starts from the least.
    Where a residual would give away a subject's covariates, the points are means of runs of them.
    """
    estimate, sample = estimate_of(candidate), arm.sample_of(candidate)
    if sample.background is not None and sample.mortality is None:
        raise OutliveError("Cox–Snell residuals need the cumulative background hazard. Give a life table.")
    residual = residuals(replace(estimate.model, sample=sample), estimate.coefficients)
    if not np.isfinite(residual.lower).all():
        return Points(np.zeros(0), np.zeros(0))
    start = 0.0 if residual.entry is None else residual.entry.min()
    general = residual.has_intervals or residual.truncation is not None
    x, y = _turnbull_cumhaz(residual, start) if general else _nelson_aalen(residual)
    if not is_averaged(sample):
        return points(x, start + y)
    kept = np.isfinite(y)
    return run_means(x[kept], start + y[kept], None, _LINE_POINTS)


def _nelson_aalen(outcome: Outcome) -> Points:
    """Unlike -log S, it stays finite if a risk set empties before others have entered."""
    times, codes = np.unique(outcome.lower[outcome.failed], return_inverse=True)
    events = np.bincount(codes, None if outcome.case_weight is None else outcome.case_weight[outcome.failed])
    return Points(times, (events / np.maximum(NumbersAtRisk(outcome)(times), events)).cumsum())


def _turnbull_cumhaz(outcome: Outcome, start: float) -> Points:
    curve = empirical(outcome)
    # Under right truncation the estimate describes only those who fail by the latest bound.
    beyond = 0.0 if outcome.truncation is None else np.exp(start - outcome.truncation.max())
    with np.errstate(divide="ignore"):
        return Points(curve.times, -np.log(beyond + (1 - beyond) * curve.values))


def run_means(x: Floats, y: Floats, weight: Floats | None, most: int) -> Points:
    """The weighted means of at most `most` runs of five or more points, so that none is one subject's own.

    >>> run_means(np.arange(10.0), np.ones(10), None, 20).x
    array([2., 7.])
    """
    count = min(len(x) // _FEWEST_IN_RUN, most)
    runs = np.arange(len(x)) * count // max(len(x), 1)
    weight = np.ones(len(x)) if weight is None else weight
    return Points(
        *((np.bincount(runs, weight * each) / np.bincount(runs, weight))[:count] for each in (x, y))
    )


def points(x: Floats, y: Floats) -> Points:
    """The finite pairs, thinned evenly if there are many."""
    kept = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(kept) > MOST_POINTS:
        kept = kept[np.linspace(0, len(kept) - 1, MOST_POINTS).round().astype(int)]
    return Points(x[kept], y[kept])


_SMOOTH_POINTS, _MOST_RUNS = 80, 20


@dataclass(frozen=True, eq=False)
class ArmEffect:
    """One arm against the reference, in a Cox model with the arms alone. Limits are at 95%.

    `residuals` are means of runs of the scaled Schoenfeld residuals against time, and `smooth` is their trend
    at `times`. Both estimate the log hazard ratio, which is level if hazards are proportional.
    """

    label: str
    hazard_ratio: float
    lower: float
    upper: float
    test: ScoreTest
    residuals: Points
    times: Floats
    smooth: Band


@dataclass(frozen=True, eq=False)
class Proportionality:
    """Grambsch and Therneau's test for all arms together, and each arm's effect."""

    reference: str
    test: ScoreTest
    effects: tuple[ArmEffect, ...]


def proportionality(arms: Sequence[SampleArm]) -> Proportionality:
    """Test proportional hazards. Refuse one arm, an arm without events, intervals and right truncation."""
    if not 1 < len(arms) <= limits.DESIGN_COLUMNS:
        raise OutliveError(
            f"A test of proportional hazards needs 2 to {limits.DESIGN_COLUMNS} arms, not {len(arms):,}."
        )
    for arm in arms:
        if arm.sample.outcome.has_intervals or arm.sample.outcome.truncation is not None:
            raise OutliveError("Schoenfeld residuals need exact event times, without right truncation.")
        if not arm.sample.outcome.events:
            raise OutliveError(f"{arm.label} has no events, so it has no hazard ratio to test.")
    sample = pooled([arm.sample for arm in arms], adjusted=False)
    cox = fit_cox(sample)
    *tests, overall = ph_test(cox)
    scaled, z = schoenfeld(cox, scaled=True), critical_value(0.95)
    weight = (
        np.ones(len(scaled.rows))
        if sample.outcome.case_weight is None
        else sample.outcome.case_weight[scaled.rows]
    )
    times, trends, leverage = _smoothed(scaled.times, scaled.residuals, weight)
    effects = []
    for j, arm in enumerate(arms[1:]):
        error = np.sqrt(cox.covariance[j, j])
        ratio, lower, upper = np.exp(cox.coefficients[j] + z * error * np.array([0, -1, 1])).tolist()
        margin = z * error * np.sqrt(leverage)
        smooth = Band(trends[j], trends[j] - margin, trends[j] + margin)
        residuals = run_means(*_by_time(scaled.times, scaled.residuals[j], weight), _MOST_RUNS)
        effects.append(ArmEffect(arm.label, ratio, lower, upper, tests[j], residuals, times, smooth))
    return Proportionality(arms[0].label, overall, tuple(effects))


def logrank_of(arms: Sequence[SampleArm]) -> LogRank:
    """The log-rank test that some arms share one hazard. Refuse intervals and right truncation."""
    sample = pooled([arm.sample for arm in arms], adjusted=False)
    if sample.outcome.has_intervals or sample.outcome.truncation is not None:
        raise OutliveError("It needs exact event times, without right truncation.")
    codes = np.arange(len(arms)).repeat([len(arm.sample) for arm in arms])
    return logrank(sample.outcome, codes, cluster=sample.units if sample.robust else None)


def _by_time(times: Floats, values: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """Each time's mean value and total weight, which neither the order of rows nor `counts` can change."""
    distinct, codes = np.unique(times, return_inverse=True)
    totals = np.bincount(codes, weight).astype(float)
    return distinct, np.bincount(codes, weight * values) / totals, totals


def _smoothed(times: Floats, values: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """Least squares on a natural spline in rank: times, trends, and their variance over the mean's."""
    distinct, codes = np.unique(times, return_inverse=True)
    shares = np.bincount(codes, weight) / weight.sum()
    ranks = shares.cumsum() - shares / 2
    knots, grid = (np.linspace(ranks[0], ranks[-1], size) for size in (min(4, len(ranks)), _SMOOTH_POINTS))
    seen, wanted = (
        np.array([np.ones(len(x)), x, *spline_basis(tuple(knots), x)[0]]) for x in (ranks[codes], grid)
    )
    weighted = seen * weight / weight.sum()
    projection = np.linalg.pinv(weighted @ seen.T, hermitian=True) @ wanted
    return (
        np.interp(grid, ranks, distinct),
        values @ weighted.T @ projection,
        (wanted * projection).sum(axis=0),
    )


@dataclass(frozen=True, eq=False)
class Quantiles:
    """An arm's quantiles (y) against the reference's (x), and the slope of a line through the origin.

    Under an accelerated failure time they follow that line, whose slope is the time ratio.
    """

    label: str
    points: Points
    slope: float


def quantile_pairs(arms: Sequence[SampleArm]) -> list[Quantiles]:
    """For each arm after the first, at every second percentile that both Kaplan–Meier curves reach."""
    shares = np.arange(2, 100, 2) / 100
    reference, *others = (arm.empirical.quantile(shares).estimate for arm in arms)
    pairs = [points(reference, other) for other in others]
    return [
        Quantiles(arm.label, pair, float(pair.x @ pair.y / (pair.x @ pair.x)) if pair.x.any() else np.nan)
        for arm, pair in zip(arms[1:], pairs, strict=True)
    ]


def implied_hazard_ratios(arm: SampleArm, reference: SampleArm, times: Floats) -> dict[str, Floats]:
    """For each model that was fitted in both, the hazard at one arm's profile over that at the other's."""
    own, other = (
        {each.model: profile_curve(side, each).hazard(times, None).estimate for each in side.candidates}
        for side in (arm, reference)
    )
    with np.errstate(all="ignore"):
        return {model: own[model] / other[model] for model in own if model in other}
