"""Whether likelihoods can be compared at all."""

from collections.abc import Mapping

import numpy as np

from outlive.data.identity import digest
from outlive.data.sample import Sample
from outlive.errors import OutliveError
from outlive.estimation.cox.fit import CoxEstimate
from outlive.estimation.estimate import Estimate


def sample_of(estimate: Estimate | CoxEstimate) -> Sample:
    """The records that were fitted."""
    return estimate.model.sample if isinstance(estimate, Estimate) else estimate.sample


def check_comparable(estimates: Mapping[str, Estimate | CoxEstimate]) -> None:
    """Refuse, saying why, unless all have the same outcome records, weights and kind of likelihood."""
    (first_name, first), *others = estimates.items()
    for name, other in others:
        if reason := _other_likelihood(first, other) or sample_of(first).difference_from(sample_of(other)):
            raise OutliveError(
                f"{first_name} and {name} cannot be compared: {reason}. Fit both to the same data in the same way."
            )


def _other_likelihood(first: Estimate | CoxEstimate, other: Estimate | CoxEstimate) -> str | None:
    if isinstance(first, CoxEstimate) and isinstance(other, CoxEstimate):
        if first.ties != other.ties:
            return "they treat ties differently"
        same_rows = first.sample.difference_from(other.sample) is None
        return (
            "they use other strata" if same_rows and _strata(first.sample) != _strata(other.sample) else None
        )
    if isinstance(first, CoxEstimate) or isinstance(other, CoxEstimate):
        return "a Cox model's partial likelihood is not on the same scale as a parametric likelihood"
    return None


def _strata(sample: Sample) -> list[int]:
    """A digest of each stratum's records."""
    if sample.strata is None:
        return [sample.records_digest]
    order = np.argsort(sample.strata.codes, kind="stable")
    strata = np.split(order, np.flatnonzero(np.diff(sample.strata.codes[order])) + 1)
    return sorted(digest(sample.outcome.take(rows)) for rows in strata)
