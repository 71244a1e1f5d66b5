"""The test of fit: a parametric bootstrap under the data's own censoring."""

from dataclasses import dataclass, replace

import numpy as np

from outlive.data.life_table import LifeTable
from outlive.data.sample import Background, Sample
from outlive.estimation.estimate import Estimate
from outlive.estimation.model import Model
from outlive.estimation.sandwich import needs_sandwich
from outlive.estimation.simulate import Expected, Lifetimes
from outlive.families.landmarks import Landmarks
from outlive.selection.observation import Observation
from outlive.selection.refit import FIT_ERRORS, Recipe, summit_near, with_outcome
from outlive.selection.resampling import Batch, arm_codes, counted, standard_order
from outlive.selection.residuals import misfit, residuals

MOST_SUBJECTS = 5_000_000


def untestable(sample: Sample) -> str | None:
    """Why studies like this one cannot be simulated, if they cannot."""
    if needs_sandwich(sample):
        return "the model does not say how weighted or clustered data arise"
    if sample.background and sample.background.table is None and np.ptp(sample.background.hazard) > 0:
        return "a column of background hazards does not give them at other times, as a life table would"
    if sample.n > MOST_SUBJECTS:
        return f"it simulates every subject, and is limited to {MOST_SUBJECTS:,}"
    return None


@dataclass(frozen=True, eq=False)
class FitTest:
    """The data's misfit, and the means to simulate what it would be if the model were true."""

    recipe: Recipe
    sample: Sample
    observation: Observation
    truth: Estimate
    statistic: float

    @classmethod
    def of(cls, recipe: Recipe) -> "FitTest":
        """Put the records in standard order, one for each subject."""
        estimate = recipe.maximum
        whole, codes = estimate.model.sample, arm_codes(estimate.model.sample)
        rows, counts = standard_order([whole], codes)
        rows = rows.repeat(counts.astype(int))
        sample = _with_life_table(counted(whole, rows, None))
        observation = Observation(sample.outcome, np.flatnonzero(np.diff(codes[rows], prepend=-1)))
        model = recipe.model(sample)
        statistic = misfit(residuals(model, estimate.coefficients), observation.starts)
        return cls(recipe, sample, *_unrounded(observation, model, estimate), statistic)

    def exceedances(self, batch: Batch) -> int:
        """How many of some simulated studies, each refitted, have a misfit at least as large as the data's.

        One without a regular maximum is scored at the highest point reached. One that cannot be fitted at
        all counts as an exceedance, which can only raise the p-value.
        """
        sample, truth = self.sample, self.truth
        lifetimes = Lifetimes(truth.model.distribution(truth.coefficients, sample), Expected.of(sample))
        landmarks, below = Landmarks.of(sample.outcome), 0
        with np.errstate(all="ignore"):
            for outcome in self.observation.replay(lifetimes, batch.size, batch.random()):
                try:
                    model = self.recipe.model(with_outcome(sample, outcome))
                    coefficients, loglik = summit_near(model, truth, landmarks)
                    statistic = misfit(residuals(model, coefficients), self.observation.starts)
                except FIT_ERRORS:
                    continue
                below += bool(np.isfinite(loglik) and statistic < self.statistic * (1 - 1e-6) - 1e-9)
        return batch.size - below


def _unrounded(observation: Observation, model: Model, estimate: Estimate) -> tuple[Observation, Estimate]:
    """The likeliest way in which times were rounded, and the fit to the intervals that it implies.

    A fit that takes rounded times as exact is biased, so simulating from it would reject a true model.
    """
    sample, best = model.sample, -np.inf
    result, landmarks = (observation, estimate), Landmarks.of(sample.outcome)
    for rounding in observation.roundings():
        if (outcome := rounding.unrounded(sample.outcome)) is None:
            continue
        coefficients, loglik = summit_near(
            replace(model, sample=with_outcome(sample, outcome)), estimate, landmarks
        )
        if loglik > best + 1e-6:
            best = loglik
            result = replace(observation, rounding=rounding), replace(estimate, coefficients=coefficients)
    return result


def _with_life_table(sample: Sample) -> Sample:
    """Write a constant background hazard as a life table with one band."""
    if sample.background is None or sample.background.table is not None:
        return sample
    hazard = sample.background.hazard
    table = LifeTable(np.zeros(1), hazard[None, :1], ("both",))
    background = Background(hazard, None, table, np.zeros(len(sample)), np.zeros(len(sample), np.intp))
    return with_outcome(replace(sample, background=background, time_unit="years"), sample.outcome)
