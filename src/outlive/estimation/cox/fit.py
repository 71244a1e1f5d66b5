"""Maximising Cox's partial likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from outlive.arrays import Floats
from outlive.data.sample import Sample
from outlive.errors import OutliveError, listing, unknown
from outlive.estimation.cox.likelihood import PartialLikelihood, Point
from outlive.estimation.newton import Summit, maximise
from outlive.estimation.risk_sets import require_right_censored
from outlive.estimation.sandwich import needs_sandwich, sandwich

TIES = ("efron", "breslow")
PILOT_ROWS = 25_000


@dataclass(frozen=True, eq=False)
class CoxEstimate:
    """Log hazard ratios at the highest partial likelihood reached."""

    sample: Sample
    ties: str
    likelihood: PartialLikelihood
    summit: Summit

    @property
    def coefficients(self) -> Floats:
        """One for each of the design's names."""
        return self.summit.point

    @property
    def loglik(self) -> float:
        """The log partial likelihood."""
        return float(self.summit.value)

    @property
    def regular(self) -> bool:
        """False where the maximum is at infinity."""
        return self.summit.regular

    @cached_property
    def point(self) -> Point:
        """The risk-set sums at the estimate."""
        return self.likelihood.at(self.coefficients)

    @cached_property
    def inverse_information(self) -> Floats:
        """The model-based covariance; NaN unless the fit is regular."""
        if self.regular and len(self.coefficients):
            return self.summit.covariance
        return np.full_like(self.summit.hessian, np.nan)

    @cached_property
    def covariance(self) -> Floats:
        """The covariance to report: the sandwich under weights or clusters."""
        if needs_sandwich(self.sample) and self.regular and len(self.coefficients):
            return sandwich(self.inverse_information, self.point.score_residuals(), self.sample)
        return self.inverse_information

    @property
    def notes(self) -> tuple[str, ...]:
        """Which coefficients have no finite estimate, if any."""
        if self.regular:
            return ()
        flattest = self.summit.basis @ _flat_directions(self.summit.information, self.likelihood.events.sum())
        reach = np.linalg.norm(flattest, axis=1) * self.likelihood.x.std(axis=1)
        limits = [
            f"{name} goes to {'minus ' if value < 0 else ''}infinity"
            for name, value, size in zip(self.sample.design.names, self.coefficients, reach, strict=True)
            if size > 0.01 * reach.max()
        ]
        return (
            f"The partial likelihood has no maximum: it keeps rising as {listing(limits)}, as happens "
            "when a group has no events. Such a coefficient is only where the search stopped, and no limits "
            "are given.",
        )


def fit_cox(sample: Sample, ties: str = "efron") -> CoxEstimate:
    """Maximise Σ over events of [x·β − log Σ over those at risk of exp(x·β)]."""
    if ties not in TIES:
        raise unknown("method for ties", ties, TIES)
    require_right_censored(sample.outcome, "A Cox model")
    if not sample.outcome.events:
        raise OutliveError("A Cox model needs at least one event, and every row is censored.")
    likelihood = PartialLikelihood.of(sample, ties == "efron")
    with np.errstate(all="ignore"):
        pilot = _pilot(sample, ties)
        if pilot is None:
            start = np.zeros(len(likelihood.x))
            known = _derivatives(likelihood, start)
            basis = _whiten(sample, likelihood, -known[2])
        else:
            start, basis = _approach(likelihood, pilot), pilot.summit.basis
            del pilot
            known = _derivatives(likelihood, start)
    summit = maximise(lambda beta: known if beta is start else _derivatives(likelihood, beta), start, basis)
    return CoxEstimate(sample, ties, likelihood, summit)


def _derivatives(likelihood: PartialLikelihood, beta: Floats) -> tuple[float, Floats, Floats]:
    point = likelihood.at(beta)
    expected = point.expected()
    return point.value, point.gradient(expected), -point.information(expected)


def _whiten(sample: Sample, likelihood: PartialLikelihood, information: Floats) -> Floats:
    """Directions of unit variance within risk sets. A covariate that has none there is refused."""
    if not len(information):
        return information
    if not np.isfinite(information.sum()):
        raise OutliveError("The covariates or the offset are too large to exponentiate. Rescale them.")
    factor, failed = dpotrf(information / likelihood.events.sum())
    x = likelihood.x
    # The second term is the rounding left by centring a covariate that is constant within strata.
    floor = 1e-11 * np.vecdot(x, x) / x.shape[1] + 1e-22 * np.square(likelihood.centre).max(axis=1)
    flat = factor.diagonal() ** 2 <= floor
    if failed or flat.any():
        flat[failed - 1] |= failed > 0
        raise OutliveError(
            f"The effect of {sample.design.names[flat.argmax()]} cannot be estimated: among those at risk "
            "at each event time, in each stratum, it is constant or follows from the other covariates. "
            "Remove it."
        )
    basis: Floats = dtrtri(factor)[0]
    return basis


def _pilot(sample: Sample, ties: str) -> CoxEstimate | None:
    """A regular fit to part of a large sample: some rows or, where strata are many, some strata."""
    share = max(PILOT_ROWS / len(sample), 0.04)
    if share > 0.25 or not sample.design.names:
        return None
    random, strata = np.random.default_rng(0).random, sample.strata
    if strata is not None and len(strata.names) > 1000:
        chosen = (random(len(strata.names)) < share)[strata.codes]
    else:
        chosen = random(len(sample)) < share
    if not 0 < np.count_nonzero(chosen) < len(sample) / 2:
        return None
    try:
        pilot = fit_cox(replace(sample, subject=None, cluster=None).take(chosen.nonzero()[0]), ties)
    except OutliveError:
        return None
    return pilot if pilot.regular else None


def _approach(likelihood: PartialLikelihood, pilot: CoxEstimate) -> Floats:
    """A start for the solver, by steps that borrow the pilot's information: a gradient costs far less."""
    inverse = pilot.inverse_information * (pilot.likelihood.events.sum() / likelihood.events.sum())
    best, beta, highest, last_gain = np.zeros(len(inverse)), pilot.coefficients, -np.inf, np.inf
    for _ in range(10):
        point = likelihood.at(beta)
        if not highest < point.value < np.inf:
            return best
        best, highest, gradient = beta, point.value, point.gradient(point.expected())
        del point
        step = inverse @ gradient
        beta, gain = beta + step, step @ gradient / likelihood.events.sum()
        if gain < 2e-11 or gain > last_gain / 4:
            return beta if gain < 2e-11 else best
        last_gain = gain
    return best


def _flat_directions(information: Floats, events: float) -> Floats:
    sizes, directions = np.linalg.eigh(information)
    return directions[:, sizes <= max(1e-7 * events, sizes[0])]
