"""The larger of two hazards, with the times at which they cross found for each curve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlive.arrays import Bools, Floats
from outlive.curves.adjusted import Pair, valid_cumhaz
from outlive.curves.paths import chunks, in_blocks, merged

_BESIDE = 1e-12
_MOST_BREAKPOINTS = 400


@dataclass(frozen=True, eq=False)
class MaxHazard(Pair):
    """h = max(h₁, h₂). Between crossings H is one of the two plus a constant, so it is exact.

    Where the first falls in steps it is observed survival, and is left alone.
    """

    def hazard(self, times: Floats) -> Floats:
        return np.maximum(self.first.hazard(times), self.second.hazard(times))

    def cumhaz(self, times: Floats) -> Floats:
        switches, offsets = self._switches
        passed = np.zeros((len(times), self.width), np.intp)
        for switch in switches:
            passed += times > switch
        own = np.where(passed & 1, self.second.cumhaz(times), self.first.cumhaz(times))
        return valid_cumhaz(own + np.take_along_axis(offsets, passed, axis=0))

    @cached_property
    def breakpoints(self) -> Floats:
        crossings = self._switches[0].ravel() if self.width == 1 else ()
        return merged(self.first.breakpoints, self.second.breakpoints, crossings)

    def _lead(self, times: Floats) -> Floats:
        """Positive where the floor applies. The margin stops rounding from flipping equal hazards."""
        lead = self.second.hazard(times) - self.first.hazard(times) * (1 + 1e-13)
        return np.where(np.isnan(lead), -np.inf, lead)

    def _grid(self) -> Floats:
        """Times between which the hazards cross at most once: close together, and each side of every kink."""
        breakpoints = merged(self.first.breakpoints, self.second.breakpoints)
        early, late = 1e-3 * self.scale, max(50 * self.scale, 2 * breakpoints.max(initial=0.0))
        if self.width > 1 and len(breakpoints) > _MOST_BREAKPOINTS:
            breakpoints = merged(
                self.first.breakpoints, self.second.breakpoints[:: len(breakpoints) // _MOST_BREAKPOINTS + 1]
            )
        close = np.exp(np.arange(np.log(early), np.log(late), 0.01 if self.width == 1 else 0.05))
        outer = 1.5 ** np.arange(50)
        return merged(
            early / outer**1.5, close, late * outer, breakpoints * (1 - _BESIDE), breakpoints * (1 + _BESIDE)
        )

    @cached_property
    def _switches(self) -> tuple[Floats, Floats]:
        """The times at which the floor starts and stops in shift, padded with infinity, and H's constants."""
        grid = self._grid()
        applies = np.zeros((len(grid) + 1, self.width), bool)
        for rows in chunks(len(grid), self.width, 1 << 20):
            applies[1:][rows] = in_blocks(self._lead, grid[rows], self.width) > 0
        changes = applies[1:] != applies[:-1]
        columns, cells = np.nonzero(changes.T)
        turns = np.arange(len(cells)) - columns.searchsorted(columns)
        cell = np.full((turns.max(initial=-1) + 1, self.width), -1)
        cell[turns, columns] = cells
        times = np.where(cell > 0, self._crossings(grid[cell - 1], grid[cell], cell > 0), 0.0)
        gaps = self.first.cumhaz(times) - self.second.cumhaz(times)
        gaps[1::2] *= -1
        offsets = np.vstack([np.zeros(self.width), gaps.cumsum(axis=0)])
        return np.where(cell < 0, np.inf, times), offsets

    def _crossings(self, low: Floats, high: Floats, wanted: Bools) -> Floats:
        """By the Illinois method, until the area between the hazards inside each bracket is negligible."""
        near, far = np.where(wanted, high, self.scale), np.where(wanted, low, self.scale)
        lead_near, lead_far = self._lead(near), self._lead(far)
        for _ in range(60):
            bracket = np.abs(far - near)
            open_ = (bracket * np.abs(lead_near) > 1e-13) & (bracket > 3 * _BESIDE * near)
            rows = np.flatnonzero(open_.any(axis=1))
            if not len(rows):
                break
            share = lead_near / (lead_near - lead_far)
            guess = np.where(
                open_, near + (far - near) * np.where((share > 0) & (share < 1), share, 0.5), near
            )
            lead = lead_near.copy()
            lead[rows] = self._lead(guess[rows])
            crossed = (lead > 0) != (lead_near > 0)
            far, lead_far = np.where(crossed, near, far), np.where(crossed, lead_near, lead_far / 2)
            near, lead_near = guess, lead
        return near


@dataclass(frozen=True, eq=False)
class MinHazard(MaxHazard):
    """h = min(h₁, h₂)."""

    def hazard(self, times: Floats) -> Floats:
        return np.minimum(self.first.hazard(times), self.second.hazard(times))

    def tail_index(self) -> Floats:
        return np.minimum(self.first.tail_index(), self.second.tail_index())

    def _lead(self, times: Floats) -> Floats:
        return -super()._lead(times)
