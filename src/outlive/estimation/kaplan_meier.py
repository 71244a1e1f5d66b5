"""The Kaplan–Meier estimate."""

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.sample import Outcome
from outlive.estimation.influence import Influence, loadings, needs_robust
from outlive.estimation.risk_sets import RiskSets, distinct, require_right_censored, risk_sets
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
    sets = risk_sets(outcome) if robust or outcome.case_weight is not None else None
    times, events, survivors = _counted(numbers) if sets is None else _weighed(sets, outcome.case_weight)
    # In place, so that memory stays close to the size of the result.
    hazard = np.divide(events, events + survivors, out=events)
    values = np.cumprod(1 - hazard)
    leverage = np.divide(values > 0, survivors, out=survivors, where=survivors > 0)
    greenwood = np.multiply(hazard, leverage, out=hazard)
    if sets is not None and robust:
        loading, jump = loadings(outcome, cluster), np.zeros(len(outcome))
        jump[sets.failures] = leverage[sets.failed_at]
        influence = Influence(sets, jump * loading, loading, greenwood, cluster)
        log_variance, variance_of = influence.running_variance(), influence.variance
    else:
        log_variance, variance_of = greenwood.cumsum(out=leverage), None
    notes = emptied_early(outcome, times, values)
    return StepEstimate(METHOD, times, values, log_variance, outcome.follow_up, numbers, variance_of, notes)


def _counted(numbers: NumbersAtRisk) -> tuple[Floats, Floats, Floats]:
    """Event times, events and survivors. Sorting values is several times faster than placing each row."""
    outcome = numbers.outcome
    times, starts = distinct(np.sort(outcome.lower.compress(outcome.failed)))
    survivors = numbers(times)
    events = np.diff(starts, append=float(outcome.events))
    survivors -= events
    return times, events, survivors.clip(min=0.0, out=survivors)


def _weighed(sets: RiskSets, weight: Floats | None) -> tuple[Floats, Floats, Floats]:
    """Event times, and the weight of events and of survivors: exactly 0 where no row survives."""
    events, total = sets.events(weight), sets.at_risk(weight)
    if len(total) and sets.cancels(total):
        total = sets.at_risk(weight, exact=True)
    return sets.times, events, (total - events).clip(min=0.0) * (sets.at_risk(None) > sets.events(None))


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
