"""Predictions for any profiles, from a fit or from an average of fits."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.api.curve import Curve, HasCurve
from outlive.api.predicting import Ask, Options, Predicting
from outlive.arguments import number_vector
from outlive.arrays import Floats, Ints
from outlive.curves.curve import CurveDraws
from outlive.curves.draws import Draws, covariate_rows, design_rows
from outlive.curves.fitted import distinct_rows, fitted_curve, own_cohort, standardised_curve
from outlive.curves.hazards import chunks
from outlive.curves.interpolated import FEWEST, TooRoughError, interpolated_curve
from outlive.data.profiles import Profiles
from outlive.data.sample import Sample
from outlive.errors import OutliveError, unknown
from outlive.estimation.estimate import Estimate
from outlive.estimation.nonparametric.step_estimate import Band
from outlive.formula.table import DataTable
from outlive.formula.values import as_array


class Modelled(Predicting, HasCurve):
    """Without `newdata`, the profiles are the categories that occur, with other covariates at their mean."""

    @property
    @abstractmethod
    def _estimates(self) -> Sequence[Estimate]:
        """The fits behind the curves."""

    @property
    @abstractmethod
    def _title(self) -> str:
        """What a curve is called."""

    def _pooled(self, curves: Sequence[CurveDraws]) -> CurveDraws:
        """One curve from each fit's."""
        return curves[0]

    def _draws(self, count: int | None, seed: int | None) -> list[Draws]:
        return [Draws(estimate, count, seed) for estimate in self._estimates]

    @property
    def _sample(self) -> Sample:
        """That of the fit with the most covariates."""
        samples = [estimate.model.sample for estimate in self._estimates]
        return max(samples, key=lambda s: sum(len(d.variables) for d in (s.design, *s.ancillary.values())))

    def _profiles(self, newdata: object) -> list[Profiles]:
        """The profiles as each fit codes them, after those of `_sample`."""
        main = self._sample
        own = main.default_profiles if newdata is None else main.encode(newdata)
        given = own.frame if newdata is None else newdata
        samples = (estimate.model.sample for estimate in self._estimates)
        return [own, *(own if sample is main else sample.encode(given) for sample in samples)]

    def _ask(
        self, ask: Ask, newdata: object, level: float | None, options: Options
    ) -> tuple[pd.DataFrame, Band, CurveDraws]:
        shown, *coded = self._profiles(newdata)
        draws = self._draws(options.get("draws"), options.get("seed"))
        firsts, which = distinct_rows(np.hstack([covariate_rows(each) for each in dict.fromkeys(coded)]))

        drawn = level is not None or any(each.posterior for each in self._estimates)

        def taken(rows: Ints) -> list[Profiles]:
            distinct = {each: each.take(rows) for each in dict.fromkeys(coded)}
            return [distinct[each] for each in coded]

        def curve_of(rows: Ints) -> CurveDraws:
            return self._pooled(list(map(fitted_curve, draws, taken(rows))))

        def answers(rows: Ints, alike: bool) -> list[Band]:
            if alike and drawn:
                with suppress(TooRoughError):
                    return [ask(interpolated_curve(draws, taken(rows), self._pooled))]
            return [ask(curve_of(rows[run])) for run in chunks(len(rows), draws[0].count if drawn else 8)]

        batches = _batches(taken(firsts), draws[0].count)
        bands = [band for rows, alike in batches for band in answers(firsts[rows], alike)]
        order = np.concatenate([rows for rows, _ in batches]).argsort()
        columns = np.concatenate(bands, axis=1).reshape(3, len(firsts), -1)[:, order[which]]
        return shown.frame, Band(*columns.reshape(3, -1)), curve_of(firsts[:32])

    def curve(
        self,
        profile: object = None,
        *,
        draws: int | None = None,
        seed: int | None = None,
        time_unit: str | None = None,
    ) -> Curve:
        """The curve of one profile, such as {"arm": "A"}, with `draws` draws (by default 1,000)."""
        shown, *coded = self._profiles(profile)
        if len(shown) > 1:
            example = shown.frame.head(1).to_dict("records")[0]
            raise OutliveError(
                f"A curve is for one profile, not {len(shown)}. Pick one, as in .curve({example})."
            )
        drawn = self._pooled(list(map(fitted_curve, self._draws(draws, seed), coded)))
        return Curve(drawn.in_unit(time_unit), self._title, self._sample, shown, shown.frame)

    def standardised(
        self,
        at: Mapping[str, object] | None = None,
        *,
        over: object = None,
        weights: ArrayLike | None = None,
        all_cause: bool = False,
        draws: int | None = None,
        seed: int | None = None,
        time_unit: str | None = None,
    ) -> Curve:
        """The mean of the survival curves of the fit's own patients, or of the rows of `over`.

        `at` gives everyone the same values, such as {"arm": "A"}. `weights` has a number for each row, or
        names a column of `over`. With `all_cause`, each patient's background mortality is added to their own
        relative survival.
        """
        sample = self._sample
        people = _people(sample, over, at)
        shares = _shares(weights, over, len(people), sample.outcome.case_weight if over is None else None)
        cohort = own_cohort(sample) if all_cause else None
        if all_cause and (cohort is None or over is not None):
            raise OutliveError(
                "all_cause is for the own patients of a fit with a life table as its background. For others,"
                " call .all_cause(population) on the curve."
            )
        coded = self._profiles(people)[1:]
        make = partial(standardised_curve, weights=shares, cohort=cohort)
        drawn = self._pooled(list(map(make, self._draws(draws, seed), coded))).in_unit(time_unit)
        like = sample if over is None and not at and weights is None else None
        return Curve(drawn, f"{self._title}, standardised", sample, like, pd.DataFrame(at or {}, index=[0]))


def _batches(coded: Sequence[Profiles], count: int) -> list[tuple[Ints, bool]]:
    """Runs of profiles to predict together, and whether each shares its ancillary covariates."""
    designs = [design for each in coded for design in each.ancillary.values()]
    kinds = distinct_rows(design_rows(designs, len(coded[0])))[1]
    kinds = np.where(np.bincount(kinds)[kinds] >= FEWEST, kinds, -1)
    groups = [(np.flatnonzero(kinds == kind), bool(kind >= 0)) for kind in np.unique(kinds)]
    return [(rows[run], alike) for rows, alike in groups for run in chunks(len(rows), count, 1 << 21)]


def _people(sample: Sample, over: object, at: Mapping[str, object] | None) -> pd.DataFrame:
    """The covariates of each member of a population."""
    own = sample.own_profiles().frame
    if not (at is None or (isinstance(at, Mapping) and not any(map(pd.api.types.is_list_like, at.values())))):
        raise OutliveError('at must give one value for each of some covariates, such as {"arm": "A"}.')
    names, same = list(map(str, own)), dict(at or {})
    for name in same.keys() - names:
        raise unknown("covariate", name, names)
    table = DataTable(own if over is None else over, "column of over", merge_case=False)
    columns = {name: same[name] if name in same else as_array(table.column(name)) for name in names}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(own) if over is None else len(table)))


def _shares(weights: ArrayLike | None, over: object, count: int, default: Floats | None) -> Floats | None:
    if weights is None:
        return default
    if isinstance(weights, str) and over is not None:
        weights = as_array(DataTable(over, "column of over").column(weights))
    shares = number_vector(weights, "weights")
    if len(shares) != count or not 0 < shares.sum() < np.inf:
        raise OutliveError(f"Give a finite weight for each of the {count:,} rows, and not all 0.")
    return shares


class Predictions(Modelled):
    """A fit's predictions."""

    estimate: Estimate

    @property
    def _estimates(self) -> Sequence[Estimate]:
        return (self.estimate,)

    @property
    def _title(self) -> str:
        return self.estimate.model.family.label
