"""The cohort trace: a curve taken cycle by cycle, with the population and the discount."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from outlive.appraisal.settings import Settings
from outlive.arrays import Floats
from outlive.curves import quantities
from outlive.curves.curve import CurveDraws
from outlive.curves.hazards import Hazards, chunks

_MOST_VALUES = 1 << 21


def with_population(cumhaz: Floats, expected: Floats, settings: Settings) -> Floats:
    """The cumulative hazard accrued since the first row, with a row for each time and a column for each curve.

    The population's, `expected`, is added to relative survival. As a floor, each cycle takes the larger of the two.
    """
    with np.errstate(invalid="ignore"):
        own = np.nan_to_num(np.diff(cumhaz, axis=0, prepend=cumhaz[:1]), nan=np.inf, posinf=np.inf)
    other = np.diff(expected, prepend=expected[0])[:, None]
    accrued: Floats = (own + other if settings.relative else np.maximum(own, other)).cumsum(axis=0)
    return accrued


def time_lived(survival: Floats, years: Floats) -> Floats:
    """The area under each cycle, by the trapezium rule."""
    return (survival[:-1] + survival[1:]) / 2 * np.diff(years)[:, None]


@dataclass(frozen=True, eq=False)
class LifeYears:
    """A quantity with two points: 0 for the time lived to the horizon, and 1 for that time discounted."""

    settings: Settings
    _known: dict[Hazards, Floats] = field(default_factory=dict, repr=False)

    def __call__(self, hazards: Hazards, points: Floats) -> Floats:
        if hazards not in self._known:
            self._known[hazards] = self._totals(hazards)
        return self._known[hazards][points.astype(np.intp)]

    def _totals(self, hazards: Hazards) -> Floats:
        settings, totals, alive = self.settings, np.zeros((2, hazards.width)), np.ones(hazards.width)
        for span in chunks(settings.cycles, hazards.width, _MOST_VALUES):
            edges = slice(span.start, min(span.stop, settings.cycles) + 1)
            cumhaz = quantities.cumhaz(hazards, settings.times[edges])
            survival = alive * np.exp(-with_population(cumhaz, settings.expected[edges], settings))
            lived, alive = time_lived(survival, settings.years[edges]), survival[-1]
            totals += [lived.sum(axis=0), settings.discount_factors[edges][1:] @ lived]
        return totals


@dataclass(frozen=True, eq=False)
class CycleTable:
    """One curve's trace, as a workbook holds it. Every array has a value for each of the settings' times."""

    curve: CurveDraws
    settings: Settings
    least: float = 0.0
    """Below this survival, a ratio of two values has too few digits to give a chance of the event."""

    @cached_property
    def fitted(self) -> Floats:
        """The model's survival."""
        return self.curve.survival(self.settings.times, None).estimate

    @cached_property
    def survival(self) -> Floats:
        """With the population, if any. A floor takes the smaller of the two chances of surviving a cycle."""
        with np.errstate(divide="ignore"):
            cumhaz = with_population(-np.log(self.fitted)[:, None], self.settings.expected, self.settings)
        return np.exp(-cumhaz[:, 0])

    @property
    def fitted_transition(self) -> Floats:
        """The model's chance of the event in each cycle, held once survival is too small to give it."""
        reliable = np.r_[1.0, self.fitted[:-1]] >= self.least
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

    def against_continuous(self) -> tuple[float, float]:
        """The exact area under the curve, with any population, and the trace's largest gap from that curve."""
        settings, curve = self.settings, self.curve.in_unit(self.settings.unit)
        if settings.population:
            curve = (curve.all_cause if settings.relative else curve.floor)(settings.population)
        area = curve.rmst(settings.horizon, None).estimate[0] * settings.years_per_unit
        return float(area), float(np.abs(self.survival - curve.survival(settings.times, None).estimate).max())

    def _areas(self, survival: Floats) -> Floats:
        return np.append(0.0, time_lived(survival[:, None], self.settings.years))


def _ratios(survival: Floats) -> Floats:
    before = np.r_[1.0, survival[:-1]]
    ratios: Floats = np.divide(survival, before, out=np.zeros(len(before)), where=before > 0)
    return ratios
