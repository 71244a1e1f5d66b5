"""`Curve`: one survival curve with its uncertainty, and the adjustments that chain on it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.api.kaplan_meier import KaplanMeier
from outlive.api.long_frames import labelled
from outlive.api.population import People, Population, as_cohort
from outlive.api.predicting import Ask, Options, Predicting
from outlive.appraisal.cycles import cycle_columns, cycle_length
from outlive.arguments import horizon_or_default, number_vector, one_number, yearly_rate
from outlive.curves import quantities
from outlive.curves.curve import CurveDraws
from outlive.curves.fitted import RELATIVE, own_cohort, patients_like
from outlive.data.life_table import LifeTable
from outlive.data.profiles import Profiles
from outlive.data.sample import Sample
from outlive.errors import OutliveError, listing, unknown
from outlive.estimation.nonparametric.step_estimate import Band
from outlive.output.printed import curve_summary
from outlive.output.summary import Printable, Summary, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class HasCurve(ABC):
    """A curve, or something that has just one."""

    @abstractmethod
    def curve(self) -> "Curve":
        """The curve."""


def as_curve(value: object, name: str) -> "Curve":
    """A curve, or that of a fit or an average without covariates."""
    if not isinstance(value, HasCurve):
        raise OutliveError(f"{name} must be a curve, from fit.curve(...), not this {type(value).__name__}.")
    return value.curve()


class Adjusting(HasCurve):
    """Each adjustment gives a new curve that carries the draws. Times are in the fit's unit."""

    def floor(self, population: Population | LifeTable, **people: Unpack[People]) -> "Curve":
        """Keep the hazard at or above a population's. No later step undoes this.

        Give a `Population`, or a life table with the same keywords.
        """
        curve = self.curve()
        return curve._holding(curve._curve.floor(as_cohort(population, people)))

    def wane(self, towards: HasCurve, start: float, end: float | None = None) -> "Curve":
        """Blend the hazard into a comparator's, linearly from `start` to `end`, or at once without an end."""
        curve, other, first = self.curve(), as_curve(towards, "towards"), one_number(start, "start")
        last = first if end is None else one_number(end, "end")
        if last < first:
            raise OutliveError(f"Waning cannot end at {last:g}, before it starts at {first:g}.")
        return curve._holding(curve._curve.wane(other._curve, first, last, other.name))

    def hazard_ratio(
        self,
        ratio: float,
        lower: float | None = None,
        upper: float | None = None,
        *,
        level: float = 0.95,
        seed: int | None = None,
    ) -> "Curve":
        """Multiply the hazard by a ratio from elsewhere, with the uncertainty of its limits.

        The same ratio and limits have the same draws on every curve, unless `seed` differs.
        """
        curve, ratio, limits = self.curve(), one_number(ratio, "ratio", positive=True), None
        if lower is not None or upper is not None:
            limits = one_number(lower, "lower", positive=True), one_number(upper, "upper", positive=True)
            if not limits[0] <= ratio <= limits[1]:
                raise OutliveError(
                    f"The ratio {ratio:g} must lie between its limits, {lower:g} and {upper:g}."
                )
        return curve._holding(curve._curve.hazard_ratio(ratio, limits, level, seed))

    def kaplan_meier(self, until: float, estimate: KaplanMeier | None = None) -> "Curve":
        """Use Kaplan–Meier up to a time, and this curve's hazard after it.

        By default that is the estimate for the fit's own patients who have this profile.
        """
        curve = self.curve()
        if estimate is not None and not (isinstance(estimate, KaplanMeier) and len(estimate.curves) == 1):
            raise OutliveError('estimate must be for one group, from ol.kaplan_meier("Surv(...) ~ 1", rows).')
        fix = "Give estimate=ol.kaplan_meier(...) for the patients that you mean."
        sample = curve._patients(fix) if estimate is None else estimate.sample
        return curve._holding(curve._curve.kaplan_meier(sample, one_number(until, "until")))

    def cure(
        self, time: float, population: Population | LifeTable | None = None, **people: Unpack[People]
    ) -> "Curve":
        """Take survivors at a time as cured, leaving the hazard of a population or a floor, or none."""
        if population is None and people:
            raise OutliveError(f"Give a life table to go with {listing(people)}.")
        curve, cohort = self.curve(), None if population is None else as_cohort(population, people)
        return curve._holding(curve._curve.cure(one_number(time, "time"), cohort))

    def cap(self, by: HasCurve) -> "Curve":
        """Keep survival at or below another curve's: progression-free below overall survival, say."""
        curve, other = self.curve(), as_curve(by, "The cap")
        return curve._holding(curve._curve.cap(other._curve, other.name))

    def given(self, time: float) -> "Curve":
        """Survival among those who reach a time. The clock still starts at 0, as do means and medians."""
        curve = self.curve()
        return curve._holding(curve._curve.given(one_number(time, "time")))

    def all_cause(
        self, population: Population | LifeTable | None = None, **people: Unpack[People]
    ) -> "Curve":
        """Add background mortality to relative survival.

        It is that of a population, or of an `age` and `sex` in the fit's life table, or by default that of
        the fit's own patients who have this profile.
        """
        curve = self.curve()
        own = own_cohort(curve._sample)
        if population is not None:
            cohort = as_cohort(population, people)
        elif own is None:
            curve._curve.need_relative()
            raise OutliveError("The fit had no life table, so give the population whose mortality to add.")
        elif people:
            cohort = as_cohort(own.table, people)
        else:
            fix = "Give age= and sex=, or use fit.standardised(all_cause=True)."
            cohort = own_cohort(curve._patients(fix)) or own
        return curve._holding(curve._curve.all_cause(cohort))

    def cycles(
        self,
        length: float | str,
        horizon: float | None = None,
        level: float | None = None,
        *,
        discount: float | None = None,
        time_unit: str | None = None,
    ) -> pd.DataFrame:
        """A row per cycle of a state-transition model, with survival and the chance of the event in it.

        `length` is a number in the curve's unit, or text such as "1 month" or "3 weeks". The horizon is five
        times the follow-up unless given. With a `level`, survival and the probability have limits.
        """
        curve = self.curve()
        drawn = curve._curve.in_unit(time_unit)
        if isinstance(length, str):
            length = cycle_length(length, drawn.unit)
        end = horizon_or_default(horizon, drawn.follow_up)
        columns = cycle_columns(
            drawn, one_number(length, "length", positive=True), end, level, yearly_rate(discount)
        )
        return labelled(curve._profile, np.zeros(np.size(columns["cycle"]), np.intp), columns)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        horizon: float | None = None,
        what: str = "survival",
        level: float | None = 0.95,
        label: str | None = None,
    ) -> "Axes":
        """Draw "survival", "hazard" or "cumhaz" with its band, to `horizon` or five times the follow-up."""
        from outlive.output.plots.curve import plot_curve

        curve = self.curve()
        end = horizon_or_default(horizon, curve._curve.follow_up)
        return plot_curve(curve._curve, what, end, level, label or curve.name, ax)


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Predicting, Adjusting, Printable):
    """One profile's survival, with its uncertainty.

    >>> import outlive as ol
    >>> fit = ol.fit("Surv(recyrs, censrec) ~ group", ol.dataset("bc"), "weibull", time_unit="years")
    >>> good, poor = fit.curve({"group": "Good"}), fit.curve({"group": "Poor"})
    >>> good.wane(towards=poor, start=3, end=5).rmst([40], level=None, discount=0.035).round(2)
      group  time  estimate
    0  Good  40.0      4.68
    """

    _curve: CurveDraws
    _title: str
    _sample: Sample
    _like: Profiles | Sample | None = None
    """The profile, or the patients themselves if it is a mean over them."""
    _profile: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(index=[0]))

    @property
    def name(self) -> str:
        """The model and the profile, and whether the curve is adjusted."""
        values = (f"{name} = {number(column.iloc[0])}" for name, column in self._profile.items())
        return ", ".join([self._title, *values, *["adjusted"] * bool(self._curve.steps)])

    @property
    def time_unit(self) -> str | None:
        """The unit of the times, if it has been stated."""
        return self._curve.unit

    @property
    def scale(self) -> str:
        """Either "relative", which leaves out background mortality, or "all-cause"."""
        return "relative" if self._curve.relative else "all-cause"

    @property
    def redrawn(self) -> float:
        """The share of draws that were no valid curve; the largest, if several fits are behind this one."""
        return max(source.draws.redrawn for source in self._curve.sources.values())

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading the curve, as plain sentences."""
        return (*[RELATIVE] * self._curve.relative, *self._curve.notes)

    def curve(self) -> "Curve":
        """This curve."""
        return self

    def _holding(self, drawn: CurveDraws) -> "Curve":
        """The same profile after an adjustment."""
        return replace(self, _curve=drawn)

    def _patients(self, fix: str) -> Sample:
        """The fit's own patients whom the curve describes."""
        found = patients_like(self._sample, self._like) if isinstance(self._like, Profiles) else self._like
        if found is None:
            raise OutliveError(f"No group of the fit's patients matches this curve. {fix}")
        return found

    def samples(
        self, times: ArrayLike, what: str = "survival", *, discount: float | None = None
    ) -> pd.DataFrame:
        """Each draw of "survival", "hazard", "cumhaz" or "rmst": a row per draw and a column per time."""
        known: dict[str, quantities.Quantity] = {
            "survival": quantities.survival,
            "hazard": quantities.hazard,
            "cumhaz": quantities.cumhaz,
            "rmst": self._curve.area(yearly_rate(discount)),
        }
        if what not in known:
            raise unknown("quantity", what, known)
        if discount and what != "rmst":
            raise OutliveError('Only "rmst" can be discounted.')
        at = number_vector(times, "times")
        values = self._curve.simulate(known[what], at).T
        return pd.DataFrame(values, pd.RangeIndex(len(values), name="draw"), pd.Index(at, name="time"))

    def summary(self) -> Summary:
        """The adjustments, survival at a few times, and the median and mean."""
        return curve_summary(self.name, self._curve, self.notes)

    def _ask(
        self, ask: Ask, newdata: object, level: float | None, options: Options
    ) -> tuple[pd.DataFrame, Band, CurveDraws]:
        if newdata is not None or options.get("draws") is not None or options.get("seed") is not None:
            raise OutliveError("A curve has its profile and its draws already. Set them in fit.curve(...).")
        return self._profile, ask(self._curve), self._curve
