"""`ol.aalen_johansen` and its result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.api.docstrings import documented
from outlive.api.results import long_frame
from outlive.arguments import number_vector
from outlive.arrays import Floats
from outlive.data.options import DataOptions
from outlive.data.stays import GroupedStays, read_stays
from outlive.estimation.nonparametric import aalen_johansen as estimator
from outlive.estimation.nonparametric.aalen_johansen import OccupancyEstimate, StateBand
from outlive.output.observed import observed_notes, occupancy_summary
from outlive.output.summary import Printable, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_UNUSED = ("ancillary", "truncation", "background", "age", "sex", "zero_time")


@documented(
    formula='"Surv(time, cause) ~ arm" or "Surv(entry, time, cause)", in which 0 or "censored" is censoring. For'
    ' rows with the columns id, from and to, as ol.transitions gives, "Surv(start, stop, event) ~ arm".',
    **dict.fromkeys(_UNUSED, "Not for an Aalen–Johansen estimate."),
)
def aalen_johansen(formula: str, data: object, **options: Unpack[DataOptions]) -> "AalenJohansen":
    """Estimate the share in each state without a model, for each group on the formula's right-hand side.

    Competing risks start in the state "event-free", and a cause's share is its cumulative incidence.

    Returns an ol.AalenJohansen.

    >>> data = {"time": [1, 2, 3, 4], "cause": ["relapse", "censored", "death", "censored"]}
    >>> ol.aalen_johansen("Surv(time, cause)", data).occupancy(3)[["state", "estimate"]]
            state  estimate
    0  event-free     0.375
    1       death     0.375
    2     relapse     0.250
    """
    data = read_stays(formula, data, options)
    return AalenJohansen(data, tuple(map(estimator.aalen_johansen, data.stays)))


@dataclass(frozen=True, eq=False, repr=False)
class AalenJohansen(Printable):
    """A step estimate of the share in each state, for each group. What lies beyond a group's follow-up is NaN.

    >>> import outlive as ol
    >>> ol.aalen_johansen("Surv(time, cause)", {"time": [1, 2, 3], "cause": [2, 0, 1]}).states
    ('event-free', '1', '2')
    """

    _data: GroupedStays
    _curves: tuple[OccupancyEstimate, ...]

    @property
    def curves(self) -> Mapping[str, OccupancyEstimate]:
        """Each group's estimate, by name."""
        return dict(zip(self._data.names, self._curves, strict=True))

    @property
    def states(self) -> tuple[str, ...]:
        """The states, which are the same in every group."""
        return self._curves[0].states

    @property
    def time_unit(self) -> str | None:
        """The unit of the times, if it is known."""
        return self._data.sample.time_unit

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading the estimates."""
        return observed_notes(self._data, self.curves)

    @documented(times="One time or several. By default, 0 and the time of every move.")
    def occupancy(self, times: ArrayLike | None = None, level: float = 0.95) -> pd.DataFrame:
        """The share in each state, with its standard error and log-log limits.

        Returns a row for each group, state and time.

        >>> observed.occupancy(5).round(3)
                      state  time  estimate     se  lower  upper
        0  progression-free   5.0     0.485  0.016  0.452  0.517
        1        progressed   5.0     0.080  0.009  0.064  0.099
        2              dead   5.0     0.435  0.016  0.403  0.467
        """
        given = None if times is None else number_vector(times, "times")
        each = [np.union1d(0.0, curve.times) if given is None else given for curve in self._curves]
        return self._frame(
            (at, curve.occupancy_band(at, level)) for at, curve in zip(each, self._curves, strict=True)
        )

    @documented()
    def time_in_state(self, times: ArrayLike, level: float = 0.95) -> pd.DataFrame:
        """The mean time in each state up to each time, with its standard error. For a cause, it is the time lost.

        Returns a row for each group, state and time.

        >>> observed.time_in_state(5)["estimate"].round(2).tolist()
        [3.14, 0.61, 1.25]
        """
        at = number_vector(times, "times")
        return self._frame((at, curve.time_in_state(at, level)) for curve in self._curves)

    def _frame(self, bands: Iterable[tuple[Floats, StateBand]]) -> pd.DataFrame:
        parts = [
            {
                "state": np.repeat(self.states, len(times)),
                "time": np.tile(times, len(self.states)),
                **{name: values.T.ravel() for name, values in band._asdict().items()},
            }
            for times, band in bands
        ]
        return long_frame(self._data.values, parts)

    @documented(ax="Matplotlib axes to draw on, if there is one group.")
    def plot(self, ax: "Axes | None" = None, level: float = 0.95) -> "Axes | Figure":
        """Draw each state's share with its band: on one Axes or, with several groups, in a panel for each state.

        Returns the axes or figure.

        >>> ax = observed.plot()
        """
        from outlive.output.plots.aalen_johansen import occupancy_chart

        return occupancy_chart(self.curves, self.time_unit, level).show(ax)

    @documented(times="By default, round times within follow-up.")
    def summary(self, times: ArrayLike | None = None) -> Summary:
        """Each group's size, and its shares at a few times.

        Returns what is printed.

        >>> text = str(observed.summary([1, 5]))
        """
        at = None if times is None else number_vector(times, "times")
        return occupancy_summary(self._data, self.curves, at)
