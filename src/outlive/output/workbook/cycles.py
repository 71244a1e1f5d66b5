"""The values that an arm's sheet holds as written: outlive's own curve, taken cycle by cycle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlive.appraisal.settings import Settings
from outlive.appraisal.trace import time_lived, with_population
from outlive.arrays import Floats
from outlive.output.workbook.contents import LiveCurve


@dataclass(frozen=True, eq=False)
class Cycles:
    """Every array has a value for each of the settings' times."""

    curve: LiveCurve
    settings: Settings

    @cached_property
    def fitted(self) -> Floats:
        """The model's survival."""
        return self.curve.survival(self.settings.times)

    @cached_property
    def survival(self) -> Floats:
        """With the population, if any. A floor takes the smaller of the two chances of surviving a cycle."""
        with np.errstate(divide="ignore"):
            cumhaz = with_population(-np.log(self.fitted)[:, None], self.settings.expected, self.settings)
        return np.exp(-cumhaz[:, 0])

    @property
    def fitted_transition(self) -> Floats:
        """The model's chance of the event in each cycle, held once survival is too small to give it."""
        reliable = np.r_[1.0, self.fitted[:-1]] >= self.curve.fit.survival.least
        cycle = np.arange(len(reliable))
        latest = np.maximum.accumulate(cycle * reliable)
        return np.where(cycle <= self.settings.cycles, 1 - _ratios(self.fitted)[latest], 0.0)

    @property
    def population_transition(self) -> Floats:
        """The population's chance of death in each cycle."""
        return -np.expm1(-np.diff(self.settings.expected, prepend=0.0))

    @property
    def transition(self) -> Floats:
        """The two together."""
        own, other = self.fitted_transition, self.population_transition
        return 1 - (1 - own) * (1 - other) if self.settings.relative else np.maximum(own, other)

    @property
    def lived(self) -> Floats:
        """The area under `survival` in each cycle, in years if the unit is known."""
        return self._areas(self.survival)

    @property
    def discounted(self) -> Floats:
        """`lived`, discounted."""
        return self.lived * self.settings.discount_factors

    @property
    def fitted_mean(self) -> float:
        """The whole area under `fitted`."""
        return float(self._areas(self.fitted).sum())

    def _areas(self, survival: Floats) -> Floats:
        return np.append(0.0, time_lived(survival[:, None], self.settings.years))


def _ratios(survival: Floats) -> Floats:
    before = np.r_[1.0, survival[:-1]]
    ratios: Floats = np.divide(survival, before, out=np.zeros(len(before)), where=before > 0)
    return ratios
