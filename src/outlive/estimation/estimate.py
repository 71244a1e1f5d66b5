"""A fitted model."""

from dataclasses import dataclass, field
from functools import cached_property
from secrets import randbits
from typing import Literal

import numpy as np

from outlive.arrays import Floats
from outlive.estimation.fitted import Posterior
from outlive.estimation.model import SampleModel
from outlive.seeds import derive_seed


@dataclass(frozen=True, eq=False)
class Estimate:
    """Coefficients and covariance in the model's layout, on the estimation scale.

    A "boundary" estimate in a degenerate limit has no covariance. In an ordinary limit, it has one for all but
    the `unbounded` coefficients, and `without_hazard` has a row of each level whose hazard vanishes. With a
    `posterior`, coefficients and covariance are its mean and covariance, but `loglik` is still the maximum.
    """

    model: SampleModel
    coefficients: Floats
    covariance: Floats | None
    loglik: float
    status: Literal["converged", "boundary"]
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    posterior: Posterior | None = None
    unbounded: tuple[int, ...] = ()
    without_hazard: tuple[int, ...] = ()
    degenerate: bool = False
    identity: int = field(default_factory=lambda: randbits(63), kw_only=True)
    """Tells a copy of a fit, whose draws are the same ones, from a second fit to identical records."""

    @property
    def finite_covariance(self) -> Floats:
        """The covariance, with NaN for each coefficient that has no finite estimate."""
        covariance = (
            np.full((self.model.size,) * 2, np.nan) if self.covariance is None else self.covariance.copy()
        )
        if self.posterior is None:
            covariance[list(self.unbounded)] = covariance[:, list(self.unbounded)] = np.nan
        return covariance

    @cached_property
    def seed(self) -> int:
        """From the records and the model, whatever the order of the rows or the spelling of the formula."""
        sample = self.model.sample
        return derive_seed(sample.fingerprint, sample.twin, self.model.family.name, self.model.k)

    @cached_property
    def sampled(self) -> Floats | None:
        """Draws from the posterior or the likelihood, a row each. None where normal ones serve, or none do."""
        from outlive.estimation.bayes.likelihood_draws import is_nearly_normal, likelihood_draws

        if self.posterior is not None:
            return self.posterior.draws
        return None if self.degenerate or is_nearly_normal(self) else likelihood_draws(self)

    @property
    def mean_notes(self) -> tuple[str, ...]:
        """What to add on calling `coefficients` a posterior mean, where it is not the plain one."""
        return self.model.family.mean_notes if self.posterior else ()
