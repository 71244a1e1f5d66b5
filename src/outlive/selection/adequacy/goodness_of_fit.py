"""The test of fit: a parametric bootstrap under the data's own censoring."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from outlive.arrays import Floats
from outlive.data.life_table import LifeTable
from outlive.data.mortality import Mortality
from outlive.data.sample import Background, Sample
from outlive.estimation.estimate import Estimate
from outlive.estimation.model import SampleModel
from outlive.estimation.sandwich import needs_sandwich
from outlive.estimation.simulate import Lifetimes
from outlive.families.landmarks import TimeSummary
from outlive.selection.adequacy.observation import CensoringModel
from outlive.selection.adequacy.refit import FIT_ERRORS, ModelSpec, maximum_near
from outlive.selection.adequacy.resampling import Batch, arm_codes, counted, standard_order
from outlive.selection.adequacy.residuals import misfit, residuals
from outlive.selection.adequacy.rounding import Rounding

MOST_SUBJECTS = 5_000_000


def untestable(sample: Sample) -> str | None:
    """Why studies like this one cannot be simulated, if they cannot."""
    if needs_sandwich(sample):
        return "the model does not say how weighted or clustered data arise"
    if sample.background and sample.mortality is None and np.ptp(sample.background.hazard) > 0:
        return "a column of background hazards does not give them at other times, as a life table would"
    if sample.n > MOST_SUBJECTS:
        return f"it simulates every subject, and is limited to {MOST_SUBJECTS:,}"
    return None


class Scored(NamedTuple):
    """A fit to some records, the rounding under which they are likeliest, and their misfit."""

    coefficients: Floats
    rounding: Rounding | None
    statistic: float


@dataclass(frozen=True, eq=False)
class FitTest:
    """One candidate's records, in standard order and one for each subject, and how they were observed."""

    recipe: ModelSpec
    sample: Sample
    observation: CensoringModel
    roundings: Sequence[Rounding]
    observed: Scored

    @classmethod
    def of(cls, recipe: ModelSpec) -> "FitTest":
        """Measure the data's own misfit."""
        estimate = recipe.maximum
        whole, codes = estimate.model.sample, arm_codes(estimate.model.sample)
        rows, counts = standard_order([whole], codes)
        rows = rows.repeat(counts.astype(int))
        sample = _with_life_table(counted(whole, rows, None))
        observation = CensoringModel(sample.outcome, np.flatnonzero(np.diff(codes[rows], prepend=-1)))
        roundings = [each for each in observation.roundings() if each.unrounded(sample.outcome)]
        with np.errstate(all="ignore"):
            observed = _judge(
                recipe.model(sample), estimate, TimeSummary.of(sample.outcome), roundings, observation
            )
        return cls(recipe, sample, replace(observation, rounding=observed.rounding), roundings, observed)

    def exceedances(self, batch: Batch) -> int:
        """How many of some simulated studies, each refitted, have a misfit at least as large as the data's.

        One without a regular maximum is scored at the highest point reached. One that cannot be fitted at
        all counts as an exceedance, which can only raise the p-value.
        """
        sample, truth = self.sample, replace(self.recipe.maximum, coefficients=self.observed.coefficients)
        lifetimes = Lifetimes(truth.model.distribution(truth.coefficients, sample), sample.mortality)
        time_summary, bar, below = (
            TimeSummary.of(sample.outcome),
            self.observed.statistic * (1 - 1e-6) - 1e-9,
            0,
        )
        with np.errstate(all="ignore"):
            for outcome in self.observation.replay(lifetimes, batch.size, batch.random()):
                with suppress(*FIT_ERRORS):
                    model = self.recipe.model(sample.with_outcome(outcome))
                    below += (
                        _judge(model, truth, time_summary, self.roundings, self.observation).statistic < bar
                    )
        return batch.size - below


def _judge(
    model: SampleModel,
    guess: Estimate,
    time_summary: TimeSummary,
    roundings: Sequence[Rounding],
    observation: CensoringModel,
) -> Scored:
    """Fit and measure. Heavily tied times are read as intervals, or their rounding would count as misfit."""
    readings: list[tuple[SampleModel, Rounding | None]] = [
        (replace(model, sample=model.sample.with_outcome(outcome)), rounding)
        for rounding in roundings
        if (outcome := rounding.unrounded(model.sample.outcome))
    ]
    fits = [
        (*maximum_near(each, guess, time_summary), each, way) for each, way in readings or [(model, None)]
    ]
    highest = np.nanmax([-np.inf, *(fit[1] for fit in fits)])
    coefficients, _, model, rounding = next((fit for fit in fits if fit[1] > highest - 1e-6), fits[0])
    statistic = misfit(residuals(model, coefficients), observation.starts) if highest > -np.inf else np.nan
    return Scored(coefficients, rounding, statistic)


def _with_life_table(sample: Sample) -> Sample:
    """Write a constant background hazard as a life table with one band."""
    if sample.background is None or sample.mortality is not None:
        return sample
    table = LifeTable(np.zeros(1), sample.background.hazard[None, :1], ("both",))
    mortality = Mortality(table, np.zeros(len(sample)), np.zeros(len(sample), np.intp), years=1.0)
    return replace(sample, background=Background.of(mortality, sample.outcome))
