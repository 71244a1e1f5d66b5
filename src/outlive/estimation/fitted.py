"""A fitted model apart from its data: all that a prediction needs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan
from secrets import randbits
from typing import Literal

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.profiles import Profiles
from outlive.data.summary import DataSummary
from outlive.errors import OutliveError
from outlive.estimation.model import Model


@dataclass(frozen=True, eq=False)
class Posterior:
    """`draws` has an equally weighted draw of the coefficients in each row, in random order.

    `criteria` holds "dic", "p_dic", "waic" and "looic", on the deviance scale. `description` is lines
    to print: the priors, any outside evidence and the sampler's checks. `draws[chains]` is indexed by chain
    and step.
    """

    draws: Floats
    criteria: Mapping[str, float]
    description: tuple[str, ...]
    priors: Mapping[str, str]
    diagnostics: Mapping[str, float]
    chains: Ints


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """A row of coefficients for each resample of the patients.

    `seed` made the resamples, and `identity` is shared by the fits that were resampled together.
    """

    draws: Floats
    seed: int
    identity: int


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel(ABC):
    """Coefficients and covariance in the model's layout, on the estimation scale. Curves are made from this alone.

    A "boundary" fit in a `degenerate` limit has no covariance. In an ordinary limit, it has one for all but the
    `unbounded` coefficients. With a `posterior`, coefficients and covariance are its mean and covariance, but
    `loglik` is still the maximum. `identity` tells a copy of a fit, whose draws are the same ones, from a second
    fit to identical records.
    """

    model: Model
    data: DataSummary
    coefficients: Floats
    covariance: Floats | None
    loglik: float = nan
    status: Literal["converged", "boundary"] = "converged"
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    unbounded: tuple[int, ...] = ()
    degenerate: bool = False
    posterior: Posterior | None = None
    bootstrap: Bootstrap | None = None
    identity: int = field(default_factory=lambda: randbits(63))

    @property
    @abstractmethod
    def seed(self) -> int:
        """What its random streams start from."""

    @property
    @abstractmethod
    def default_profiles(self) -> Profiles:
        """The categories that occurred, with other covariates at their mean."""

    @property
    @abstractmethod
    def is_normal(self) -> bool:
        """Whether normal draws agree with the likelihood."""

    @abstractmethod
    def likelihood_draws(self, count: int = 0) -> Floats:
        """Draws that follow the likelihood, a row each: `count` or more, if they can still be made."""

    @property
    def finite_covariance(self) -> Floats:
        """The covariance, with NaN for each coefficient that has no finite estimate."""
        covariance = (
            np.full((self.model.size,) * 2, np.nan) if self.covariance is None else self.covariance.copy()
        )
        if self.posterior is None:
            covariance[list(self.unbounded)] = covariance[:, list(self.unbounded)] = np.nan
        return covariance

    @property
    def mean_notes(self) -> tuple[str, ...]:
        """What to add on calling `coefficients` a posterior mean, where it is not the plain one."""
        return self.model.family.mean_notes if self.posterior else ()


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredModel(FittedModel):
    """A saved or published model, which has no rows to work anything out from."""

    stored_seed: int
    stored_profiles: Profiles
    stored_draws: Floats | None = None

    @property
    def seed(self) -> int:
        return self.stored_seed

    @property
    def default_profiles(self) -> Profiles:
        return self.stored_profiles

    @property
    def is_normal(self) -> bool:
        return self.stored_draws is None

    def likelihood_draws(self, count: int = 0) -> Floats:
        if self.stored_draws is None:
            raise OutliveError(
                f"Hardly any draw from this covariance is a valid {self.model.family.name} curve. Check that it is"
                " on the estimation scale, and in the order of the parameters."
            )
        return self.stored_draws
