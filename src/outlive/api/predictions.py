"""The predictions that fits, averages and curves all offer, as long frames."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.api.docstrings import documented
from outlive.api.results import labelled
from outlive.arguments import number_vector, one_number, yearly_rate
from outlive.arrays import Floats
from outlive.curves.curve import CurveDraws
from outlive.errors import unknown
from outlive.estimation.nonparametric.step_estimate import Band
from outlive.output.summary import Printable


class PredictionOptions(TypedDict, total=False):
    """`given` is a time that is known to have been reached. `draws` and `seed` govern the intervals."""

    given: float | None
    time_unit: str | None
    draws: int | None
    seed: int | None


@dataclass(frozen=True, eq=False)
class Prediction:
    """What was asked for: a `quantity` of a curve, at `points` that go in the frame under their name."""

    quantity: Callable[[CurveDraws], Band]
    points: Mapping[str, Floats]
    level: float | None
    options: PredictionOptions

    def __post_init__(self) -> None:
        for name in self.options.keys() - PredictionOptions.__annotations__:
            raise unknown("option", name, PredictionOptions.__annotations__)

    def of(self, curve: CurveDraws) -> Band:
        """The estimates and limits."""
        curve, given = curve.in_unit(self.options.get("time_unit")), self.options.get("given")
        return self.quantity(curve if given is None else curve.given(one_number(given, "given")))


class Predictions(Printable):
    """Each prediction has the profile's columns, then time, estimate, lower and upper.

    `level=None` leaves out the limits, and makes no draws. A relative-survival fit's predictions have a
    column `scale`, and the frame's `attrs["notes"]` say what to know about the intervals.
    """

    @abstractmethod
    def _predict(self, prediction: Prediction, newdata: object) -> pd.DataFrame:
        """Each profile's columns beside its predictions."""

    @documented()
    def survival(
        self,
        times: ArrayLike,
        newdata: object = None,
        level: float | None = 0.95,
        **options: Unpack[PredictionOptions],
    ) -> pd.DataFrame:
        """S(t), the probability of no event by each time.

        Returns a row for each profile and time, with `estimate`, `lower` and `upper`.

        >>> fit.survival([1, 5], {"group": "Good"}).round(2)
          group  time  estimate  lower  upper
        0  Good   1.0      0.97   0.95   0.98
        1  Good   5.0      0.73   0.65   0.78
        """
        at = number_vector(times, "times")
        return self._predict(
            Prediction(lambda curve: curve.survival(at, level), {"time": at}, level, options), newdata
        )

    @documented()
    def hazard(
        self,
        times: ArrayLike,
        newdata: object = None,
        level: float | None = 0.95,
        **options: Unpack[PredictionOptions],
    ) -> pd.DataFrame:
        """h(t), per unit of time.

        Returns a row for each profile and time, with `estimate`, `lower` and `upper`.

        >>> fit.hazard(5, {"group": "Good"}).round(2)
          group  time  estimate  lower  upper
        0  Good   5.0      0.09   0.07   0.12
        """
        at = number_vector(times, "times")
        return self._predict(
            Prediction(lambda curve: curve.hazard(at, level), {"time": at}, level, options), newdata
        )

    @documented()
    def cumhaz(
        self,
        times: ArrayLike,
        newdata: object = None,
        level: float | None = 0.95,
        **options: Unpack[PredictionOptions],
    ) -> pd.DataFrame:
        """The cumulative hazard, H(t) = -log S(t).

        Returns a row for each profile and time, with `estimate`, `lower` and `upper`.

        >>> fit.cumhaz(5, {"group": "Good"}).round(2)
          group  time  estimate  lower  upper
        0  Good   5.0      0.32   0.24   0.42
        """
        at = number_vector(times, "times")
        return self._predict(
            Prediction(lambda curve: curve.cumhaz(at, level), {"time": at}, level, options), newdata
        )

    @documented()
    def rmst(
        self,
        times: ArrayLike,
        newdata: object = None,
        level: float | None = 0.95,
        *,
        discount: float | None = None,
        **options: Unpack[PredictionOptions],
    ) -> pd.DataFrame:
        """The restricted mean, ∫ S(u) (1 + discount)^-years du from 0 to each time, in the times' unit.

        Returns a row for each profile and time, with `estimate`, `lower` and `upper`.

        >>> fit.rmst(20, {"group": "Good"}, discount=0.035).round(1)
          group  time  estimate  lower  upper
        0  Good  20.0       7.8    6.7    8.9
        """
        at, rate = number_vector(times, "times"), yearly_rate(discount)
        return self._predict(
            Prediction(lambda curve: curve.rmst(at, level, rate), {"time": at}, level, options), newdata
        )

    @documented()
    def mean(
        self,
        newdata: object = None,
        level: float | None = 0.95,
        *,
        discount: float | None = None,
        **options: Unpack[PredictionOptions],
    ) -> pd.DataFrame:
        """Mean survival, which is `inf` where the curve levels off or falls too slowly.

        Returns a row for each profile, with `estimate`, `lower` and `upper`.

        >>> fit.mean({"group": "Poor"}).round(1)
          group  estimate  lower  upper
        0  Poor       3.1    2.8    3.5
        """
        rate = yearly_rate(discount)
        return self._predict(Prediction(lambda curve: curve.mean(level, rate), {}, level, options), newdata)

    @documented()
    def quantile(
        self,
        p: ArrayLike,
        newdata: object = None,
        level: float | None = 0.95,
        **options: Unpack[PredictionOptions],
    ) -> pd.DataFrame:
        """The time by which a share p has had the event, which is `inf` if it never has.

        Returns a row for each profile and share, with `estimate`, `lower` and `upper`.

        >>> fit.quantile(0.1, {"group": "Poor"}).round(1)
          group    p  estimate  lower  upper
        0  Poor  0.1       0.7    0.5    0.8
        """
        shares = number_vector(p, "p", 1)
        return self._predict(
            Prediction(lambda curve: curve.quantile(shares, level), {"p": shares}, level, options), newdata
        )

    @documented()
    def median(
        self, newdata: object = None, level: float | None = 0.95, **options: Unpack[PredictionOptions]
    ) -> pd.DataFrame:
        """The time by which half have had the event.

        Returns a row for each profile, with `estimate`, `lower` and `upper`.

        >>> fit.median({"group": "Poor"}).round(1)
          group  estimate  lower  upper
        0  Poor       2.6    2.3    2.9
        """
        return self._predict(Prediction(lambda curve: curve.median(level), {}, level, options), newdata)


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
