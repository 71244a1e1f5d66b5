"""Curves that pool others: weighted means of survival, and draws that each follow one of several models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.curves.paths import Hazards, chunks


@dataclass(frozen=True, eq=False)
class Mixture(Hazards):
    """S(t) = Σ w S_j(t), whose hazard is the mean of the members' among those still alive.

    Each part holds as many members as it has positive `weights`, one after the other.
    """

    parts: Sequence[Hazards]
    weights: Sequence[Floats]

    @property
    def inner(self) -> Sequence[Hazards]:
        return self.parts

    @cached_property
    def width(self) -> int:
        return self.parts[0].width // len(self.weights[0])

    def _pooled(self, times: Floats, with_hazard: bool) -> tuple[Floats, Floats]:
        """Sums are relative to the member who fares best, so that they never underflow."""
        best = np.full((len(times), self.width), np.finfo(float).max)
        alive, dying = np.zeros(best.shape), np.zeros(best.shape)
        for part, weights in zip(self.parts, self.weights, strict=True):
            for rows in chunks(len(times), part.width):
                at = times[rows] if times.shape[1] == 1 else np.tile(times[rows], len(weights))
                cumhaz = part.cumhaz(at).reshape(len(at), len(weights), -1)
                least = np.minimum(best[rows], cumhaz.min(axis=1))
                share, kept = np.exp(least[:, None] - cumhaz), np.exp(least - best[rows])
                best[rows], alive[rows] = least, alive[rows] * kept + weights @ share
                if with_hazard:
                    density = np.where(share > 0, share * part.hazard(at).reshape(share.shape), 0.0)
                    dying[rows] = np.where(kept > 0, dying[rows] * kept, 0.0) + weights @ density
        cumhaz = best - np.log(alive / sum(weights.sum() for weights in self.weights))
        return np.where(cumhaz < 1e-14, 0.0, cumhaz), dying / alive

    def cumhaz(self, times: Floats) -> Floats:
        return self._pooled(times, with_hazard=False)[0]

    def hazard(self, times: Floats) -> Floats:
        cumhaz, hazard = self._pooled(times, with_hazard=True)
        gone = np.isinf(cumhaz)
        if not gone.any():
            return hazard
        # In the limit, only the member with the least hazard is left.
        least = np.full(hazard.shape, np.inf)
        for part, weights in zip(self.parts, self.weights, strict=True):
            own = part.hazard(times if times.shape[1] == 1 else np.tile(times, len(weights)))
            least = np.minimum(least, own.reshape(len(times), len(weights), -1).min(axis=1))
        return np.where(gone, least, hazard)

    def tail_index(self) -> Floats:
        least: Floats = np.min(
            [p.tail_index().reshape(-1, self.width).min(axis=0) for p in self.parts], axis=0
        )
        return least


@dataclass(frozen=True, eq=False)
class Interleaved(Hazards):
    """The curves of each part, put in its `places`."""

    parts: Sequence[Hazards]
    places: Sequence[Ints]

    @property
    def inner(self) -> Sequence[Hazards]:
        return self.parts

    @cached_property
    def width(self) -> int:
        return sum(map(len, self.places))

    def _gathered(self, function: Callable[[Hazards, Floats], Floats], times: Floats) -> Floats:
        result = np.empty((len(times), self.width))
        for part, places in zip(self.parts, self.places, strict=True):
            result[:, places] = function(part, times if times.shape[1] == 1 else times[:, places])
        return result

    def cumhaz(self, times: Floats) -> Floats:
        return self._gathered(lambda part, at: part.cumhaz(at), times)

    def hazard(self, times: Floats) -> Floats:
        return self._gathered(lambda part, at: part.hazard(at), times)

    def tail_index(self) -> Floats:
        return self._gathered(lambda part, _: part.tail_index(), np.zeros((1, 1))).ravel()
