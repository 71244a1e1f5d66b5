"""The posterior density of one model, and its modes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from outlive.arrays import Bools, Floats
from outlive.data.sample import Sample
from outlive.errors import OutliveError
from outlive.estimation.bayes.coordinates import Coordinates
from outlive.estimation.bayes.priors import Prior
from outlive.estimation.likelihood import Likelihood
from outlive.estimation.model import SampleModel
from outlive.estimation.newton import NewtonResult, maximise
from outlive.estimation.objective import Objective
from outlive.families.time_summary import TimeSummary

_TINY, _STEP = 1e-30, 1e-6
"""A complex step does not cancel, so can be tiny. The Hessian's real step balances rounding against truncation."""
_NEGLIGIBLE = 25.0
"""How far below the highest log density a mode is ignored."""


class LogPosterior:
    """Prior × likelihood × outside evidence, in `coordinates`. Use it with floating-point warnings off.

    `maximum` is where the likelihood is highest, which is a limit unless it is `regular`.
    """

    def __init__(
        self,
        model: SampleModel,
        maximum: Floats,
        regular: bool,
        priors: Mapping[str, Prior] | None = None,
        evidence: Sequence[Sample] = (),
        lean: int = 0,
    ) -> None:
        self.model, self.maximum = model, maximum
        outside = [model.on(records) for records in evidence]
        self.likelihoods = [Likelihood(each) for each in (model, *outside)]
        self.objective = Objective(model, TimeSummary.of(model.sample.outcome), np.zeros(1, np.intp))
        near = maximum if regular else next(self._guesses())
        self.coordinates = Coordinates(model, self.objective.time_summary, priors or {}, near, lean)
        self._steps = 1j * _TINY * np.eye(model.k)

    def values(self, points: Floats) -> tuple[Floats, Floats]:
        """The log posterior density and the data's log-likelihood, at points in rows."""
        coefficients, density = self.coordinates.outward(points)
        data, *outside = (each.values(coefficients @ each.model.centring.T) for each in self.likelihoods)
        density = density + data + sum(outside)
        return np.where(np.isfinite(density) & self._valid(coefficients), density, -np.inf), data

    def _valid(self, coefficients: Floats) -> Bools | bool:
        """Whether a user's own family gives a curve that never rises, at the covariates' means."""
        family = self.model.family
        if family.is_builtin:
            return True
        return family.valid(*(self.model.centring @ coefficients.T)[self.model.baselines])

    def _loglik(self, coefficients: Floats) -> tuple[float, Floats, Floats]:
        value, gradient, hessian = 0.0, np.zeros(()), np.zeros(())
        for likelihood in self.likelihoods:
            centring = likelihood.model.centring
            own, slope, curvature = likelihood(centring @ coefficients)
            value, gradient = value + own, gradient + slope @ centring
            hessian = hessian + centring.T @ curvature @ centring
        return value if self._valid(coefficients) else -np.inf, gradient, hessian

    def slope(self, point: Floats) -> tuple[float, Floats]:
        """The log density and its gradient. Coordinates and prior are differentiated by a complex step."""
        coefficients, prior = self.coordinates.outward(point + self._steps)
        value, gradient, _ = self._loglik(coefficients[0].real)
        return value + prior[0].real, (coefficients.imag @ gradient + prior.imag) / _TINY

    def __call__(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The log density, its gradient and its Hessian."""
        k = len(point)
        moves = np.vstack([np.zeros(k), _STEP * np.eye(k)])
        coefficients, prior = self.coordinates.outward((point + moves[:, None] + self._steps).reshape(-1, k))
        value, gradient, hessian = self._loglik(coefficients[0].real)
        slopes = ((coefficients.imag @ gradient + prior.imag) / _TINY).reshape(k + 1, k)
        jacobian, bends = coefficients[:k].imag / _TINY, (slopes[1:] - slopes[0]) / _STEP
        return value + prior[0].real, slopes[0], jacobian @ hessian @ jacobian.T + (bends + bends.T) / 2

    def _guesses(self) -> Iterator[Floats]:
        """The family's starting values, and the first of each path to where other maxima may lie."""
        objective, family = self.objective, self.model.family
        count = len(family.parameters)
        paths = family.probes(objective.time_summary, np.zeros(count), np.full(count, np.inf))
        for start in chain(family.starts(objective.time_summary), (path[0] for path in paths if path)):
            yield self.model.uncentring @ objective.centred(objective.start(start))

    def modes(self) -> list[NewtonResult]:
        """The distinct modes that matter, highest first."""
        simple = self.objective.concave and len(self.likelihoods) == 1 and not self.coordinates.given
        found: list[NewtonResult] = []

        def familiar(point: Floats, _: float = 0.0) -> bool:
            return any(abs((gap := mode.point - point) @ mode.hessian @ gap) < 0.25 for mode in found)

        for start in chain([self.maximum], self._guesses()):
            result = maximise(
                self, self.coordinates.inward(start), np.eye(self.model.k), radius=1.0, stop=familiar
            )
            if np.isfinite(result.value) and not familiar(result.point):
                found.append(result)
            if simple and result.regular:
                break
        if not found:
            raise OutliveError(
                f"No starting value gave {self.model.family.name} a posterior density above zero. Check"
                " that any priors, fixed values and outside evidence suit the time unit and allow a"
                " valid curve."
            )
        found.sort(key=lambda mode: -mode.value)
        return [mode for mode in found if mode.value > found[0].value - _NEGLIGIBLE]
