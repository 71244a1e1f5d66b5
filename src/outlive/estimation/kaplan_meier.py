"""The Kaplan–Meier estimate."""

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.sample import Outcome
from outlive.estimation.influence import Influence, loadings, needs_robust
from outlive.estimation.risk_sets import distinct, require_right_censored, risk_sets
from outlive.estimation.step_estimate import NumbersAtRisk, StepEstimate

METHOD = "Kaplan–Meier"


def kaplan_meier(outcome: Outcome, cluster: Ints | None = None) -> StepEstimate:
    """S(t) = Π(1 − d/n) over the event times up to t, with d events among n at risk.

    The variance of log S is Greenwood's, Σ d/(n(n − d)), or under weights or clusters the infinitesimal
    jackknife's.

    >>> curve = kaplan_meier(Outcome(np.array([1.0, 2, 3, 4]), np.array([1.0, np.inf, 3, np.inf])))
    >>> curve.survival([2, 4, 5]).estimate
    array([0.75 , 0.375,   nan])
    """
    require_right_censored(outcome, "The Kaplan–Meier estimate")
    numbers, robust = NumbersAtRisk(outcome), needs_robust(outcome, cluster)
    if outcome.weight is None and not robust:
        # Sorting the values alone is several times faster than placing each row.
        times, starts = distinct(np.sort(outcome.lower[outcome.failed]))
        events = np.diff(starts, append=outcome.events).astype(float)
        survivors = np.maximum(numbers(times) - events, 0.0)
    else:
        sets = risk_sets(outcome)
        times, events, total = sets.times, sets.events(outcome.weight), sets.at_risk(outcome.weight)
        if len(times) and sets.cancels(total):
            total = sets.at_risk(outcome.weight, exact=True)
        survivors = np.where(sets.at_risk(None) > sets.events(None), np.maximum(total - events, 0.0), 0.0)
    at_risk = events + survivors
    values = np.cumprod(survivors / at_risk)
    leverage = np.divide(1.0, survivors, out=np.zeros(len(times)), where=values > 0)
    greenwood = leverage * events / at_risk
    if robust:
        loading = loadings(outcome, cluster)
        jump = np.zeros(len(outcome))
        jump[sets.failures] = leverage[sets.failed_at]
        influence = Influence(sets, jump * loading, loading, greenwood, cluster)
        log_variance, variance_of = influence.running_variance(), influence.variance
    else:
        log_variance, variance_of = greenwood.cumsum(), None
    notes = emptied_early(outcome, times, values)
    return StepEstimate(METHOD, times, values, log_variance, outcome.follow_up, numbers, variance_of, notes)


def emptied_early(outcome: Outcome, times: Floats, values: Floats) -> tuple[str, ...]:
    """A note if, under late entry, the curve fell to 0 before everyone had entered."""
    if outcome.entry is None or not len(values) or values[-1] > 0:
        return ()
    time = times[np.argmin(values)]
    if not (outcome.entry[outcome.entry > 0] >= time).any():
        return ()
    return (
        f"Survival falls to 0 at {time:.6g} because everyone then at risk failed, although others enter "
        "later. Raise the earliest entry times to a time when more are at risk, for survival from then on.",
    )
