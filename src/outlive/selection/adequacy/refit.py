"""A candidate's model, carried over to other records."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outlive.arrays import Floats
from outlive.data.sample import Sample
from outlive.errors import OutliveError
from outlive.estimation.estimate import Estimate
from outlive.estimation.maximum_likelihood import maximum_likelihood
from outlive.estimation.model import Model
from outlive.estimation.plan import Plan
from outlive.estimation.search import Search
from outlive.estimation.terrain import Terrain
from outlive.families.family import Family
from outlive.families.landmarks import Landmarks
from outlive.families.names import find_family

FIT_ERRORS = (ValueError, ArithmeticError)
"""What a fit to awkward records may raise, refusals included."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """A fit, with its family as it was asked for: default knots and cuts are placed afresh in each refit."""

    estimate: Estimate
    family: Family

    @classmethod
    def of(cls, estimate: Estimate, plan: Plan | None) -> "Recipe":
        """Without a plan, knots that lie where the defaults would are taken for defaults."""
        used, outcome = estimate.model.family, estimate.model.sample.outcome
        if plan is not None:
            return cls(estimate, next(family for family in plan.families if family.name == used.name))
        try:
            named = find_family(used.name)
            return cls(estimate, named if named.settled(outcome) == used else used)
        except OutliveError:
            return cls(estimate, used)

    def model(self, sample: Sample) -> Model:
        """The same family, covariates and fixed values for another sample."""
        old = self.estimate.model
        model = Model.of(
            self.family.settled(sample.outcome), sample, set(old.varying) & set(sample.ancillary)
        )
        return replace(model, fixed=old.fixed) if old.fixed else model

    @cached_property
    def maximum(self) -> Estimate:
        """The maximum-likelihood fit, which is the fit itself unless that is Bayesian."""
        return self.estimate if self.estimate.posterior is None else maximum_likelihood(self.estimate.model)


def summit_near(model: Model, guess: Estimate, landmarks: Landmarks) -> tuple[Floats, float]:
    """Coefficients and log-likelihood at the maximum uphill of a guess, or else the best of a search."""
    if not model.sample.outcome.events:
        raise OutliveError("There are no events, so no model can be fitted.")
    if model.family == guess.model.family:
        with np.errstate(all="ignore"):
            terrain = Terrain(model, landmarks)
            end = terrain.climb(terrain.point(model.split(model.centring @ guess.coefficients)))
        if end.regular:
            return model.uncentring @ terrain.centred(end.summit.point), end.value
    peak = Search(model.sample).peak(model)
    return model.uncentring @ peak.centred, peak.value
