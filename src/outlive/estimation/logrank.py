"""The log-rank test."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from outlive.arrays import Bools, Floats, Ints
from outlive.data.sample import Outcome
from outlive.errors import OutliveError
from outlive.estimation.influence import by_unit, loadings, needs_robust
from outlive.estimation.risk_sets import RiskSets, require_right_censored, risk_sets


@dataclass(frozen=True, eq=False)
class LogRank:
    """A chi-square test that groups share one hazard, with each group's (weighted) events."""

    statistic: float
    df: int
    p_value: float
    observed: Floats
    expected: Floats
    robust: bool


def logrank(
    outcome: Outcome, groups: Ints, strata: Ints | None = None, cluster: Ints | None = None
) -> LogRank:
    """(O − E)ᵀ V⁻ (O − E), where a group expects its share of those at risk of each time's events.

    V is hypergeometric or, under weights or clusters, the sum of squared score residuals.

    >>> times = np.arange(1.0, 7)
    >>> round(logrank(Outcome(times, times), np.array([0, 0, 0, 1, 1, 1])).statistic, 3)
    5.052
    """
    require_right_censored(outcome, "The log-rank test")
    sets = risk_sets(outcome, strata)
    weight = np.ones(len(outcome)) if outcome.case_weight is None else outcome.case_weight
    members = groups == np.arange(groups.max() + 1)[:, None]
    shares = np.array([sets.at_risk(weight * member) for member in members])
    at_risk, events = shares.sum(axis=0), sets.events(weight)
    shares /= at_risk
    observed = np.bincount(groups, weight * outcome.failed).astype(float)
    expected = shares @ events
    robust = needs_robust(outcome, cluster)
    if robust:
        residuals = _residuals(sets, members, shares, events / at_risk) * loadings(outcome, cluster)
        residuals = by_unit(residuals, cluster)
        variance = residuals @ residuals.T
    else:
        spread = events * (at_risk - events) / np.maximum(at_risk - 1, 1)
        variance = np.diag(shares @ spread) - (shares * spread) @ shares.T
    sizes, directions = np.linalg.eigh(variance)
    unit = 1.0 if outcome.sampling_weights is None else outcome.sampling_weights.mean()
    kept = sizes > 1e-12 * max(events.sum() * unit, sizes[-1])
    if not kept.any():
        raise OutliveError(
            "The log-rank test needs an event at a time when two groups are at risk in the same stratum, "
            "and there is none. Check that the groups differ within strata and overlap in time."
        )
    statistic = float(np.square((observed - expected) @ directions[:, kept]) @ (1 / sizes[kept]))
    df = int(kept.sum())
    return LogRank(statistic, df, float(chdtrc(df, statistic)), observed, expected, robust)


def _residuals(sets: RiskSets, members: Bools, shares: Floats, hazard: Floats) -> Floats:
    """Each row's part in each group's O − E."""
    residuals = np.array([sets.accrued(share * hazard) for share in shares]) - members * sets.accrued(hazard)
    residuals[:, sets.failures] += members[:, sets.failures] - shares[:, sets.failed_at]
    return residuals
