"""A fitted model that still has its rows."""

from dataclasses import dataclass
from functools import cached_property

from outlive.arrays import Floats
from outlive.data.profiles import Profiles
from outlive.errors import OutliveError
from outlive.estimation.bayes.likelihood_draws import POOL, is_nearly_normal, likelihood_draws
from outlive.estimation.fitted import FittedModel
from outlive.estimation.model import SampleModel
from outlive.seeds import derive_seed

_FIT_AGAIN = "Fit it to the data again."


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate(FittedModel):
    """What a fit gives. Whatever is costly is worked out from the rows when it is first needed.

    `without_hazard` has a row of each level whose hazard vanishes.
    """

    model: SampleModel
    without_hazard: tuple[int, ...] = ()

    @cached_property
    def seed(self) -> int:
        """From the records and the model, whatever the order of the rows or the spelling of the formula."""
        sample = self.model.sample
        return derive_seed(sample.fingerprint, sample.twin, self.model.family.name, self.model.k)

    @property
    def default_profiles(self) -> Profiles:
        return self.model.sample.default_profiles

    @cached_property
    def is_normal(self) -> bool:
        return not self.model.k or (
            self.status == "converged" and is_nearly_normal(self.model, self.coefficients)
        )

    def likelihood_draws(self, count: int = 0) -> Floats:
        return self._pool if count <= POOL else self._sampled(count)

    @cached_property
    def _pool(self) -> Floats:
        return self._sampled(POOL)

    def _sampled(self, count: int) -> Floats:
        regular = self.status == "converged"
        return likelihood_draws(self.model, self.coefficients, regular, self.without_hazard, count)


def with_rows(fit: FittedModel, purpose: str, fix: str = _FIT_AGAIN) -> Estimate:
    """The fit, or a refusal if it was loaded or published."""
    if not isinstance(fit, Estimate):
        raise needs_rows(purpose, fix)
    return fit


def needs_rows(purpose: str, fix: str = _FIT_AGAIN) -> OutliveError:
    """The refusal of what a saved or published model cannot do."""
    return OutliveError(
        f"{purpose} needs the patients' rows, which a saved or published model does not hold. {fix}"
    )
