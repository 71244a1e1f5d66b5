"""The cohort trace: a curve taken cycle by cycle, with the population and the discount."""

from dataclasses import dataclass, field

import numpy as np

from outlive.appraisal.settings import Settings
from outlive.arrays import Floats
from outlive.curves import quantities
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
