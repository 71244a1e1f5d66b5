"""From a model to its maximum-likelihood estimate."""

from time import perf_counter

import numpy as np

from outlive.errors import OutliveError
from outlive.estimation.estimate import Estimate
from outlive.estimation.likelihood import Likelihood
from outlive.estimation.model import Model
from outlive.estimation.sandwich import needs_sandwich, sandwich
from outlive.estimation.search import Peak, Search

CONSTRAINED = (
    "The free fit has a negative hazard somewhere, so this one is constrained: its hazard touches zero."
)


def maximum_likelihood(model: Model, search: Search | None = None) -> Estimate:
    """Fit a model. Give the models of one sample the same `search`, and they share their work."""
    began, sample = perf_counter(), model.sample
    if not sample.outcome.events:
        raise OutliveError("There are no events, so no model can be fitted.")
    peak = (search or Search(sample)).peak(model)
    if not np.isfinite(peak.value):
        raise OutliveError(f"{model.family.name} cannot be fitted: {peak.limit}. Check any fixed values.")
    coefficients, covariance = model.uncentring @ peak.centred, peak.covariance
    if covariance is not None:
        if needs_sandwich(sample):
            with np.errstate(all="ignore"):
                covariance = sandwich(covariance, Likelihood(model).scores(peak.centred), sample)
        covariance = model.uncentring @ covariance @ model.uncentring.T
        covariance = (covariance + covariance.T) / 2
    for index, value in model.held.items():
        coefficients[index] = value
        if covariance is not None:
            covariance[index] = covariance[:, index] = 0.0
    notes = (*model.family.notes, *_notes(peak))
    if covariance is None:
        return Estimate(model, coefficients, None, peak.value, "boundary", notes, perf_counter() - began)
    return Estimate(model, coefficients, covariance, peak.value, "converged", notes, perf_counter() - began)


def _notes(peak: Peak) -> list[str]:
    notes = [CONSTRAINED] if peak.constrained else []
    if peak.limit is not None:
        notes.append(f"No regular maximum: the likelihood is highest in the limit where {peak.limit}.")
    if peak.higher is not None:
        limit, value = peak.higher
        notes.append(
            f"This is the highest regular maximum, but the log-likelihood is higher still ({value:.2f} or more)"
            f" in a degenerate limit, where {limit}."
        )
    return notes
