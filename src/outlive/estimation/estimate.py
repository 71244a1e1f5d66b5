"""A fitted model."""

from dataclasses import dataclass, field
from secrets import randbits
from typing import Literal

from outlive.arrays import Floats
from outlive.estimation.model import Model
from outlive.estimation.posterior import Posterior
from outlive.families.weibull import WeibullPH

_MEAN_OF_SCALE = (
    "The posterior mean behind the scale is that of the log cumulative hazard at a typical event time, so that"
    " the time unit cannot move the curve."
)


@dataclass(frozen=True, eq=False)
class Estimate:
    """Coefficients and covariance in the model's layout, on the estimation scale.

    A "boundary" estimate has no covariance. With a `posterior`, these are its mean and covariance, but
    `loglik` is still the maximum.
    """

    model: Model
    coefficients: Floats
    covariance: Floats | None
    loglik: float
    status: Literal["converged", "boundary"]
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    posterior: Posterior | None = None
    identity: int = field(default_factory=lambda: randbits(63), kw_only=True)
    """Tells a copy of a fit, whose draws are the same ones, from a second fit to identical records."""

    @property
    def mean_notes(self) -> tuple[str, ...]:
        """What to add on calling `coefficients` a posterior mean, where it is not the plain one."""
        bent = self.posterior is not None and isinstance(self.model.base_family, WeibullPH)
        return (_MEAN_OF_SCALE,) * bent
