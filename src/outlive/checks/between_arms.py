"""The numbers behind the plots that set arms against each other. The first arm is the reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from outlive.arrays import Floats
from outlive.checks.diagnostics import Points, points, run_means
from outlive.checks.overlay import profile_curve
from outlive.data.pooling import pooled
from outlive.errors import OutliveError
from outlive.estimation.cox.fit import fit_cox
from outlive.estimation.cox.proportional import ScoreTest, ph_test, schoenfeld
from outlive.estimation.intervals import critical_value
from outlive.estimation.nonparametric.step_estimate import Band
from outlive.families.spline import spline_basis
from outlive.formula import limits
from outlive.selection.arms import SampleArm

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
