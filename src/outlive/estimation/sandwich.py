"""Robust covariance, for sampling weights and clusters."""

import numpy as np

from outlive.arrays import Floats
from outlive.data.sample import Sample
from outlive.errors import OutliveError


def needs_sandwich(sample: Sample) -> bool:
    """Whether the inverse information would misstate the uncertainty."""
    return sample.outcome.sampling_weights is not None or sample.cluster is not None


def score_variance(scores: Floats, sample: Sample) -> Floats:
    """Σ u u' over independent units, from unweighted scores with a column per row.

    A unit is a cluster, or else a subject, or else each of the identical records that a count stands for.
    """
    outcome = sample.outcome
    weighted = scores if outcome.case_weight is None else scores * outcome.case_weight
    units = sample.subject if sample.cluster is None else sample.cluster
    if units is not None:
        weighted = np.array([np.bincount(units, row) for row in weighted], float).reshape(len(scores), -1)
    elif outcome.counts is not None:
        weighted = weighted / np.sqrt(outcome.counts)
    return weighted @ weighted.T


def sandwich(covariance: Floats, scores: Floats, sample: Sample) -> Floats:
    """V (Σ u u') V, with V the inverse information."""
    units = sample.n if sample.cluster is None else len(np.unique(sample.cluster))
    if units <= (k := np.count_nonzero(covariance.diagonal())):
        kind = "subjects" if sample.cluster is None else "clusters"
        raise OutliveError(
            f"Robust errors need more {kind} ({units}) than parameters ({k}). Use a smaller model."
        )
    return score_variance(covariance @ scores, sample)
