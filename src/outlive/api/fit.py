"""`ol.fit` and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Unpack

import pandas as pd

from outlive.api.modelled import Predictions
from outlive.api.options import FitOptions, sort_options
from outlive.api.posterior import PosteriorViews
from outlive.api.simulation import Simulation
from outlive.data.prepare import prepare
from outlive.estimation.coefficients import coefficient_table, covariance_table
from outlive.estimation.estimate import Estimate
from outlive.estimation.mle.profile import profile_table
from outlive.families.family import Family
from outlive.families.names import find_family
from outlive.output.printed import fit_summary
from outlive.output.summary import Printable, Summary
from outlive.selection.grouped import APPROXIMATE
from outlive.selection.ranking import Candidate


def fit(formula: str, data: object, model: str | Family, **options: Unpack[FitOptions]) -> "Fit":
    """Fit one parametric model to a pandas or Polars frame, or to a dict of columns.

    `model` is a name such as "weibull", "spline_odds_2" or "cure_lognormal", or an object such as a `Spline`.
    The main options are `counts`, `weights`, `cluster`, `ancillary`, `fixed`, `background`, `zero_time`,
    `missing`, and `method` ("mle", "bayes" or "hmc").

    >>> import outlive as ol
    >>> round(ol.fit("Surv(futime, fustat) ~ 1", ol.dataset("ovarian"), "gengamma").aic, 4)
    199.8981
    """
    family = find_family(model)
    plan, reading = sort_options([family], options)
    sample = prepare(formula, data, **reading)
    plan.check(sample)
    return Fit(plan.estimate(family, sample), plan.bic_n)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Predictions, Simulation, PosteriorViews, Printable):
    """A fitted parametric model."""

    estimate: Estimate
    bic_n: str = "subjects"

    @property
    def model(self) -> str:
        """The model's name."""
        return self.estimate.model.family.name

    @property
    def formula(self) -> str:
        """The formula as given."""
        return self.estimate.model.sample.formula

    @property
    def status(self) -> str:
        """Either "converged", at a checked regular maximum, or "boundary", if the likelihood is highest in a limit."""
        return self.estimate.status

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading the fit, as plain sentences."""
        sample = self.estimate.model.sample
        return (*self.estimate.notes, *sample.notes, *[APPROXIMATE] * sample.robust)

    @property
    def loglik(self) -> float:
        """The maximised log-likelihood, on the time scale and with every constant."""
        return self.estimate.loglik

    @property
    def k(self) -> int:
        """The number of estimated parameters."""
        return self.estimate.model.k

    @property
    def n(self) -> int:
        """Distinct subjects where an id column is named, or else rows (the sum of counts)."""
        return self.estimate.model.sample.n

    @property
    def effective_n(self) -> float:
        """(Σw)² / Σw², the n of the criteria under `weights`. Without them it is n."""
        return self.estimate.model.sample.effective_n

    @property
    def events(self) -> int:
        """The number of events."""
        return self.estimate.model.sample.outcome.events

    @property
    def aic(self) -> float:
        """-2 loglik + 2k."""
        return self._candidate.criteria["aic"]

    @property
    def aicc(self) -> float:
        """AIC + 2k(k + 1) / (n - k - 1)."""
        return self._candidate.criteria["aicc"]

    @property
    def bic(self) -> float:
        """-2 loglik + k log n, with n the subjects or, under `bic_n="events"`, the events."""
        return self._candidate.criteria["bic"]

    @property
    def dic(self) -> float | None:
        """The deviance information criterion, or None without a posterior."""
        return self._candidate.criteria.get("dic")

    @property
    def seconds(self) -> float:
        """The running time of the fit."""
        return self.estimate.seconds

    @property
    def knots(self) -> tuple[float, ...] | None:
        """A spline's knots, boundary ones too, on the log time scale as flexsurv gives them."""
        knots = self.estimate.model.family.placed_knots()
        return tuple(knots.values.values()) if knots and knots.logs else None

    @property
    def table(self) -> pd.DataFrame:
        """A row per parameter, baseline first: estimate, se and 95% limits, then each effect as a named ratio."""
        return coefficient_table(self.estimate)

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance on the estimation scale: logs of positive parameters, and the logit of theta."""
        return covariance_table(self.estimate)

    def limits(self, level: float = 0.95) -> pd.DataFrame:
        """The table at another level of confidence."""
        return coefficient_table(self.estimate, level)

    def profile(self, parameters: str | Sequence[str] | None = None, level: float = 0.95) -> pd.DataFrame:
        """Profile-likelihood limits for some parameters, or all. They beat Wald's when events are few."""
        names = (
            [parameters] if isinstance(parameters, str) else None if parameters is None else list(parameters)
        )
        return profile_table(self.estimate, names, level)

    def summary(self) -> Summary:
        """Estimates, standard errors, limits, k, -2 log-likelihood, the criteria and the running time."""
        return fit_summary(self.estimate, self._candidate, self.notes)

    @cached_property
    def _candidate(self) -> Candidate:
        return Candidate.of(self.estimate, self.bic_n)
