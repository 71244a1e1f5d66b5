"""A candidate's model, carried over to other records."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlive.arrays import Floats
from outlive.data.sample import Sample
from outlive.errors import OutliveError, numerical_failures
from outlive.estimation.estimate import Estimate
from outlive.estimation.mle.fit import maximum_likelihood
from outlive.estimation.mle.search import Search
from outlive.estimation.model import SampleModel
from outlive.estimation.objective import Objective
from outlive.estimation.plan import Plan
from outlive.families.family import Family
from outlive.families.names import find_family
from outlive.families.time_summary import TimeSummary


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A fit, with its family as it was asked for: default knots and cuts are placed afresh in each refit."""

    estimate: Estimate
    family: Family

    @classmethod
    def of(cls, estimate: Estimate, plan: Plan | None) -> "ModelSpec":
        """Without a plan, knots that lie where the defaults would are taken for defaults."""
        used, outcome = estimate.model.family, estimate.model.sample.outcome
        if plan is not None:
            return cls(estimate, next(family for family in plan.families if family.name == used.name))
        try:
            named = find_family(used.name)
            return cls(estimate, named if named.with_defaults(outcome) == used else used)
        except OutliveError:
            return cls(estimate, used)

    def model(self, sample: Sample) -> SampleModel:
        """The same family, covariates and fixed values for another sample."""
        return self.estimate.model.on(sample, self.family.with_defaults(sample.outcome))

    @cached_property
    def maximum(self) -> Estimate:
        """The maximum-likelihood fit, which is the fit itself unless that is Bayesian."""
        return self.estimate if self.estimate.posterior is None else maximum_likelihood(self.estimate.model)


def maximum_near(model: SampleModel, guess: Estimate, time_summary: TimeSummary) -> tuple[Floats, float]:
    """Coefficients and log-likelihood at the maximum uphill of a guess, or else the best of a search."""
    if not model.sample.outcome.events:
        raise OutliveError("There are no events, so no model can be fitted.")
    if model.family == guess.model.family:
        with np.errstate(all="ignore"), numerical_failures(model.family.name):
            objective = Objective(model, time_summary)
            end = objective.maximise(objective.point(model.split(model.centring @ guess.coefficients)))
        if end.regular:
            return model.uncentring @ objective.centred(end.result.point), end.value
    maximum = Search(model.sample).maximum(model)
    return model.uncentring @ maximum.centred, maximum.value
