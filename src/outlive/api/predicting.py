"""The predictions that fits, averages and curves all offer, as long frames."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TypeAlias, TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.api.long_frames import labelled
from outlive.arguments import number_vector, one_number, yearly_rate
from outlive.arrays import Floats
from outlive.curves.curve import CurveDraws
from outlive.errors import unknown
from outlive.estimation.nonparametric.step_estimate import Band

Ask: TypeAlias = Callable[[CurveDraws], Band]


class Options(TypedDict, total=False):
    """`given` is a time that is known to have been reached. `draws` and `seed` govern the intervals."""

    given: float | None
    time_unit: str | None
    draws: int | None
    seed: int | None


class Predicting(ABC):
    """Each prediction has the profile's columns, then time, estimate, lower and upper.

    `level=None` leaves out the limits, and makes no draws. A relative-survival fit's predictions have a
    column `scale`, and the frame's `attrs["notes"]` say what to know about the intervals.
    """

    @abstractmethod
    def _ask(
        self, ask: Ask, newdata: object, level: float | None, options: Options
    ) -> tuple[pd.DataFrame, Band, CurveDraws]:
        """The profiles' columns, each one's answers in turn, and one of their curves."""

    def _frame(
        self, ask: Ask, points: Mapping[str, Floats], newdata: object, level: float | None, options: Options
    ) -> pd.DataFrame:
        for name in options.keys() - Options.__annotations__:
            raise unknown("option", name, Options.__annotations__)
        given = options.get("given")

        def prepared(curve: CurveDraws) -> Band:
            curve = curve.in_unit(options.get("time_unit"))
            return ask(curve if given is None else curve.given(one_number(given, "given")))

        labels, band, curve = self._ask(prepared, newdata, level, options)
        return band_frame(labels, points, band, curve, level)

    def survival(
        self, times: ArrayLike, newdata: object = None, level: float | None = 0.95, **options: Unpack[Options]
    ) -> pd.DataFrame:
        """S(t), the probability of no event by each time."""
        at = number_vector(times, "times")
        return self._frame(lambda curve: curve.survival(at, level), {"time": at}, newdata, level, options)

    def hazard(
        self, times: ArrayLike, newdata: object = None, level: float | None = 0.95, **options: Unpack[Options]
    ) -> pd.DataFrame:
        """h(t), per unit of time."""
        at = number_vector(times, "times")
        return self._frame(lambda curve: curve.hazard(at, level), {"time": at}, newdata, level, options)

    def cumhaz(
        self, times: ArrayLike, newdata: object = None, level: float | None = 0.95, **options: Unpack[Options]
    ) -> pd.DataFrame:
        """H(t) = -log S(t)."""
        at = number_vector(times, "times")
        return self._frame(lambda curve: curve.cumhaz(at, level), {"time": at}, newdata, level, options)

    def rmst(
        self,
        times: ArrayLike,
        newdata: object = None,
        level: float | None = 0.95,
        *,
        discount: float | None = None,
        **options: Unpack[Options],
    ) -> pd.DataFrame:
        """The restricted mean, ∫ S(u) (1 + discount)^-years du from 0 to each time, in the times' unit."""
        at, rate = number_vector(times, "times"), yearly_rate(discount)
        return self._frame(lambda curve: curve.rmst(at, level, rate), {"time": at}, newdata, level, options)

    def mean(
        self,
        newdata: object = None,
        level: float | None = 0.95,
        *,
        discount: float | None = None,
        **options: Unpack[Options],
    ) -> pd.DataFrame:
        """Mean survival, which is `inf` where the curve levels off or falls too slowly."""
        rate = yearly_rate(discount)
        return self._frame(lambda curve: curve.mean(level, rate), {}, newdata, level, options)

    def quantile(
        self, p: ArrayLike, newdata: object = None, level: float | None = 0.95, **options: Unpack[Options]
    ) -> pd.DataFrame:
        """The time by which a share p has had the event, which is `inf` if it never has."""
        shares = number_vector(p, "p", 1)
        return self._frame(
            lambda curve: curve.quantile(shares, level), {"p": shares}, newdata, level, options
        )

    def median(
        self, newdata: object = None, level: float | None = 0.95, **options: Unpack[Options]
    ) -> pd.DataFrame:
        """The time by which half have had the event."""
        return self._frame(lambda curve: curve.median(level), {}, newdata, level, options)


def band_frame(
    labels: pd.DataFrame, points: Mapping[str, Floats], band: Band, curve: CurveDraws, level: float | None
) -> pd.DataFrame:
    """Each row of labels beside its answers at the points."""
    columns: dict[str, ArrayLike] = {name: np.tile(values, len(labels)) for name, values in points.items()}
    columns |= {"estimate": band.estimate} if level is None else band._asdict()
    if any(source.draws.fit.data.relative for source in curve.sources.values()):
        columns["scale"] = np.full(len(band.estimate), "relative" if curve.relative else "all-cause")
    frame = labelled(labels, np.arange(len(labels)).repeat(len(band.estimate) // len(labels)), columns)
    if notes := curve.estimate_notes if level is None else curve.notes:
        frame.attrs["notes"] = notes
    return frame
