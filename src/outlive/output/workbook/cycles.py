"""The values that an arm's sheet holds as written: outlive's own curve, taken cycle by cycle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlive.arrays import Floats
from outlive.output.workbook.contents import LiveCurve
from outlive.output.workbook.settings import Settings

NEGLIGIBLE = 1e-7
"""Below this survival, a spreadsheet's 1 − GAMMA.DIST has too few digits left for a ratio."""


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
        """With the population, if any. Under a floor, each cycle takes the smaller of the two chances of surviving it."""
        if self.settings.population is None or self.settings.relative:
            return self.fitted * np.exp(-self.settings.expected)
        kept = np.minimum(_ratios(self.fitted), np.exp(-np.diff(self.settings.expected, prepend=0.0)))
        return np.cumprod(kept)

    @property
    def transition(self) -> Floats:
        """The chance of the event in each cycle."""
        reliable = np.r_[1.0, self.survival[:-1]] >= NEGLIGIBLE
        latest = np.maximum.accumulate(np.arange(len(reliable)) * reliable)
        return np.where(
            np.diff(self.settings.times, prepend=0.0) > 0, 1 - _ratios(self.survival)[latest], 0.0
        )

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
        return np.r_[0.0, (survival[:-1] + survival[1:]) / 2 * np.diff(self.settings.years)]


def _ratios(survival: Floats) -> Floats:
    before = np.r_[1.0, survival[:-1]]
    ratios: Floats = np.divide(survival, before, out=np.zeros(len(before)), where=before > 0)
    return ratios
