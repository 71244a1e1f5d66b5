"""When subjects were censored, and how long they were followed."""

from dataclasses import replace

import numpy as np

from outlive.arrays import Bools, Floats
from outlive.data.sample import Sample
from outlive.estimation.nonparametric.kaplan_meier import kaplan_meier
from outlive.estimation.nonparametric.risk_sets import require_right_censored
from outlive.estimation.nonparametric.step_estimate import Band


def censored_rows(sample: Sample) -> Bools:
    """The rows that end a subject's follow-up without an event. A row that a later one continues does not."""
    outcome = sample.outcome
    if sample.subject is None or outcome.entry is None:
        return ~outcome.failed
    last = np.zeros(sample.subject.max() + 1)
    np.maximum.at(last, sample.subject, outcome.lower)
    censored: Bools = ~outcome.failed & (outcome.lower == last[sample.subject])
    return censored


def censoring_times(sample: Sample) -> Floats:
    """The distinct times at which a subject was censored."""
    return np.unique(sample.outcome.lower[censored_rows(sample)])


def median_follow_up(sample: Sample) -> Band:
    """The median of the reverse Kaplan–Meier estimate, in which censoring is the event. NaN if not reached."""
    outcome = sample.outcome
    require_right_censored(outcome, "The reverse Kaplan–Meier estimate")
    reverse = replace(outcome, upper=np.where(censored_rows(sample), outcome.lower, np.inf))
    return kaplan_meier(reverse, sample.units if sample.robust else None).median()
