"""Many survival curves side by side, such as the draws of one: what every prediction is computed from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.families.inverse import time_of

BLOCK = 1 << 15
"""The number of values that are worked on at once, so that they stay in the processor's cache."""


class Hazards(ABC):
    """`width` curves. Times have shape (T, 1), or (T, width) for each curve's own; results are (T, width).

    Times may be 0 or infinite. Callers silence NumPy's warnings.
    """

    @property
    def inner(self) -> Sequence["Hazards"]:
        """The hazards from which these are made."""
        return ()

    @cached_property
    def width(self) -> int:
        """The number of curves."""
        return max((each.width for each in self.inner), default=1)

    @cached_property
    def scale(self) -> float:
        """A typical time, or 0 if there is none."""
        return max((each.scale for each in self.inner), default=0.0)

    @cached_property
    def breakpoints(self) -> Floats:
        """The sorted times, common to all the curves, at which the hazard is not smooth."""
        return merged(*(each.breakpoints for each in self.inner))

    @cached_property
    def jumps(self) -> Floats:
        """The sorted times at which survival itself drops."""
        return merged(*(each.jumps for each in self.inner))

    @property
    def replaced(self) -> float:
        """The largest share of a fit's draws that were no valid curve at one of these profiles."""
        return max((each.replaced for each in self.inner), default=0.0)

    @property
    def has_scaled_steps(self) -> bool:
        """Whether a hazard ratio has made steps that are no longer observed survival."""
        return any(each.has_scaled_steps for each in self.inner)

    def check_time(self, time: float) -> None:
        """Refuse a time that lies past the end of a life table behind these curves."""
        for each in self.inner:
            each.check_time(time)

    @abstractmethod
    def cumhaz(self, times: Floats) -> Floats:
        """H(t) = -log S(t)."""

    @abstractmethod
    def hazard(self, times: Floats) -> Floats:
        """h(t), which is NaN where survival falls in steps."""

    @abstractmethod
    def tail_index(self) -> Floats:
        """The power with which each curve finally falls. Its mean is finite if that exceeds 1."""

    def time_of(self, cumhaz: Floats) -> Floats:
        """When H(t) reaches each value, infinite if it never does."""
        unit = min(self.scale, 1.0) or 1.0
        found: Floats = time_of(
            cumhaz, lambda t: self.cumhaz(t * unit), lambda t: self.hazard(t * unit) * unit
        )
        return found * unit

    def take(self, columns: Ints) -> "Hazards":
        """Some of the draws, none of them twice."""
        return Selected(self, columns)

    def cumhaz_at(self, time: float) -> Floats:
        """H at one time, with shape (1, width)."""
        return self.cumhaz(np.array([[time]]))


def merged(*times: Floats | Sequence[float]) -> Floats:
    """The distinct positive, finite times, sorted."""
    every = np.unique(np.concatenate([np.empty(0), *times]))
    return every[(every > 0) & (every < np.inf)]


def chunks(length: int, width: int, most: int = BLOCK) -> Iterator[slice]:
    """Runs of rows of `width` values, each with about `most` values in all."""
    step = max(most // width, 1)
    return (slice(start, start + step) for start in range(0, length, step))


def in_blocks(function: Callable[[Floats], Floats], times: Floats, width: int) -> Floats:
    """A function of a column of times, a few rows at a time."""
    result = np.empty((len(times), width))
    for rows in chunks(len(times), width):
        result[rows] = function(times[rows, None])
    return result


@dataclass(frozen=True, eq=False)
class ZeroHazard(Hazards):
    """No hazard at all."""

    def cumhaz(self, times: Floats) -> Floats:
        return np.zeros(times.shape)

    hazard = cumhaz

    def tail_index(self) -> Floats:
        return np.zeros(1)


@dataclass(frozen=True, eq=False)
class Selected(Hazards):
    """Some of another's curves, in any order."""

    base: Hazards
    columns: Ints

    @property
    def inner(self) -> Sequence[Hazards]:
        return (self.base,)

    @cached_property
    def width(self) -> int:
        return len(self.columns)

    def _placed(self, times: Floats) -> Floats:
        placed = np.repeat(times[:, :1], self.base.width, axis=1)
        placed[:, self.columns] = times
        return times if times.shape[1] == 1 else placed

    def cumhaz(self, times: Floats) -> Floats:
        return self.base.cumhaz(self._placed(times))[:, self.columns]

    def hazard(self, times: Floats) -> Floats:
        return self.base.hazard(self._placed(times))[:, self.columns]

    def tail_index(self) -> Floats:
        return self.base.tail_index()[self.columns]


def taken(hazards: Hazards, columns: Ints) -> Hazards:
    """Some draws, or a single curve as it is, since that goes with every draw."""
    return hazards if hazards.width == 1 else hazards.take(columns)
