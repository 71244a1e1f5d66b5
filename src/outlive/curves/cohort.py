"""The survival that a life table expects of some people."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.curves.hazards import Hazards, Mixture, merged
from outlive.data.life_table import LifeTable
from outlive.data.units import unit_name, years_per
from outlive.errors import OutliveError
from outlive.seeds import derive_seed

_MOST_BREAKPOINTS = 2000
_MOST_PEOPLE = 2000


@dataclass(frozen=True, eq=False)
class LifeTableHazards(Hazards):
    """A curve for each person, `copies` times over. `years` is the length of a unit of time."""

    table: LifeTable
    ages: Floats
    sexes: Ints
    years: float
    ratio: float = 1.0
    copies: int = 1

    @cached_property
    def width(self) -> int:
        return len(self.ages) * self.copies

    @cached_property
    def scale(self) -> float:
        return 1 / self.years

    @cached_property
    def breakpoints(self) -> Floats:
        """Birthdays. Among a crowd each one matters little, and only a few are kept."""
        times = merged(np.subtract.outer(self.table.ages, np.unique(self.ages)).round(13).ravel())
        return times[:: -1 if len(times) <= _MOST_BREAKPOINTS else -(len(times) // 50)][::-1] / self.years

    def check_time(self, time: float) -> None:
        self.table.check_age(self.ages.max() + time * self.years)

    def _people(self, times: Floats) -> tuple[Floats, Ints, int]:
        """Ages and sexes to go with the times, and how often to repeat each result."""
        before = 1 if times.shape[1] == 1 else self.copies
        return self.ages.repeat(before), self.sexes.repeat(before), self.copies // before

    def cumhaz(self, times: Floats) -> Floats:
        ages, sexes, copies = self._people(times)
        accrued = self.table.extended.cumhaz(ages + np.minimum(times * self.years, 1e305), sexes)
        accrued = self.ratio * (accrued - self.table.extended.cumhaz(ages, sexes))
        return np.where(np.isinf(times) & (accrued > 1e200), np.inf, accrued).repeat(copies, axis=1)

    def hazard(self, times: Floats) -> Floats:
        ages, sexes, copies = self._people(times)
        rates = self.table.extended.hazard(ages + times * self.years, sexes)
        return (rates * (self.ratio * self.years)).repeat(copies, axis=1)

    def tail_index(self) -> Floats:
        return np.where(self.table.rates[self.sexes, -1] > 0, np.inf, 0.0).repeat(self.copies)


@dataclass(frozen=True, eq=False)
class Expected(Hazards):
    """One curve, which answers for times of any shape."""

    single: Hazards

    @property
    def inner(self) -> Sequence[Hazards]:
        return (self.single,)

    def cumhaz(self, times: Floats) -> Floats:
        distinct, order = np.unique(times, return_inverse=True)
        return self.single.cumhaz(distinct[:, None]).take(order).reshape(times.shape)

    def hazard(self, times: Floats) -> Floats:
        distinct, order = np.unique(times, return_inverse=True)
        return self.single.hazard(distinct[:, None]).take(order).reshape(times.shape)

    def tail_index(self) -> Floats:
        return self.single.tail_index()


@dataclass(frozen=True, eq=False)
class Cohort:
    """People's ages in years at time 0, their sexes as the table codes them, and their weights.

    Their hazard is the table's times `ratio`, averaged over those still alive. `unit` is that of the curves
    that the cohort goes with, if it has been stated.
    """

    table: LifeTable
    ages: Floats
    sexes: Ints
    weights: Floats
    ratio: float = 1.0
    unit: str | None = None

    def hazards(self, unit: str) -> Hazards:
        """Expected survival, in a unit of time. In a great crowd, ages are rounded to the week."""
        ages = self.ages
        if len(np.unique(ages)) > _MOST_PEOPLE:
            ages = np.maximum(np.round(ages * 52) / 52, self.table.ages[0])
        people, who = np.unique(ages + 1j * self.sexes, return_inverse=True)
        weights = np.bincount(who, self.weights).astype(float)
        people = people[weights > 0]
        lives = LifeTableHazards(
            self.table, people.real.copy(), people.imag.astype(np.intp), years_per(unit), self.ratio
        )
        return Expected(Mixture([lives], [weights[weights > 0]]))

    @property
    def key(self) -> int:
        """The same for cohorts that were described alike."""
        return derive_seed(self.table.ages, self.table.rates, self.ages, self.sexes, self.weights, self.ratio)

    def __str__(self) -> str:
        age = np.average(self.ages, weights=self.weights)
        facts = [f"{'mean age' if np.ptp(self.ages) else 'age'} {age:.4g}"]
        if len(self.table.sexes) > 1:
            facts.append(f"{np.average(self.sexes, weights=self.weights):.0%} female")
        if self.ratio != 1:
            facts.append(f"mortality ratio {self.ratio:g}")
        return f"{self.table.name} ({', '.join(facts)})"

    @property
    def note(self) -> str:
        """What happens past the table's last age."""
        last = self.table.last_age
        if self.table.end < np.inf:
            return f"The life table ends at age {self.table.end:g}, and says nothing of older ages."
        return f"Past age {last:g}, where the life table ends, its last hazard continues unchanged."


def agreed_unit(*units: str | None) -> str | None:
    """The one unit that has been stated, if any."""
    stated = list(dict.fromkeys(unit_name(unit) for unit in units if unit is not None))
    if len(stated) > 1:
        raise OutliveError(
            f"Time is stated in both {stated[0]} and {stated[1]}. Use one unit throughout: a fit converts its"
            " times with output_unit=."
        )
    return stated[0] if stated else None


def needed_unit(purpose: str, *units: str | None) -> str:
    """The one unit that has been stated. It is never guessed."""
    unit = agreed_unit(*units)
    if unit is None:
        raise OutliveError(
            f'{purpose} needs the unit of the times. Pass time_unit, such as "days" or "years",'
            " here or to the fit."
        )
    return unit
