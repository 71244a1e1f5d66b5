"""Occupancy when each state's hazards run from entry into it.

A state's share is the convolution of the entries into it with its own survival, by FFT on even cells. Each cell
enters with its exact mass and mean time, against the exact mean of the survival over a cell, so neither need be
smooth at 0. A time is read from cells of at most a thirty-second of it: earlier times have finer grids of their own.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from outlive.arrays import Floats, Ints
from outlive.curves import quantities
from outlive.curves.hazards import Hazards, merged
from outlive.states.forward import (
    Markov,
    Move,
    as_shares,
    halved,
    running_integral,
    state_order,
    step_hazards,
)

_CELLS, _MOST_CELLS, _MOST_FLOORED_CELLS = 256, 8192, 1024
_FINER = 8
"""Each grid is this many times shorter than the one before."""
_MOST_GRIDS = 12
_AGREEMENT = 3e-5
"""The error falls at least as fast as the cell, so where halving it changes less than this, twice this is not lost."""
_NEAR_ZERO = 0.5 ** np.arange(1, 17)
_ENTRY_STEPS = np.append(0.0, 0.6 ** np.arange(8)[::-1])


@dataclass(frozen=True, eq=False)
class SemiMarkov:
    """`count` states without a loop, with everyone entering `start` at time 0. The `estimates` set the grids.

    A `floor`, which runs from time 0, bounds the hazard of moving to `dead` from each later state.
    """

    estimates: Mapping[Move, Hazards]
    hazards: Mapping[Move, Hazards]
    count: int
    start: int
    floor: Hazards | None = None
    dead: int = -1

    @cached_property
    def _later(self) -> list[int]:
        """The states that can be entered and left, in order."""
        reached, order = {self.start}, state_order(list(self.hazards)) or []
        for state in order:
            reached |= {target for source, target in self.hazards if source == state and state in reached}
        return [state for state in order if state in reached - {self.start} and self._targets(state)]

    def _targets(self, state: int) -> list[int]:
        return [target for source, target in self.hazards if source == state]

    def _first_moves(self, state: int) -> Markov:
        """The state's own competing risks, from entry into it."""
        own = (
            {move: each[move] for move in each if move[0] == state} for each in (self.estimates, self.hazards)
        )
        return Markov(next(own), next(own), self.count, state)

    def occupancy(self, times: Floats) -> Floats:
        """Indexed by time, state and draw. It is the first moves, plus what the later ones change."""
        result = self._first_moves(self.start).occupancy(times)
        if not (self._later and times.any()):
            return result
        result = result + np.zeros(max(each.width for each in self.hazards.values()))
        depths = np.floor(
            np.log(times.max() / times.clip(min=times.max() / _FINER**_MOST_GRIDS)) / np.log(_FINER)
        )
        for depth in np.unique(depths[times > 0]):
            rows = np.flatnonzero((depths == depth) & (times > 0))
            end = float(times[rows].max())
            result[rows] += _interpolated(
                self._changes(end, self._cells(end, times[rows])), times[rows] / end
            )
        return as_shares(result)

    def _cells(self, end: float, times: Floats) -> int:
        """Doubled until that makes no difference to the estimates."""
        plain, cells = replace(self, hazards=self.estimates), _CELLS // 2
        before = _interpolated(plain._changes(end, cells), times / end)
        while cells < (_MOST_CELLS if self.floor is None else _MOST_FLOORED_CELLS):
            after = _interpolated(plain._changes(end, 2 * cells), times / end)
            if not np.abs(after - before).max() > _AGREEMENT:
                break
            before, cells = after, 2 * cells
        return cells

    def _changes(self, end: float, cells: int) -> Floats:
        """What the moves after the first add to each state's share, at the cells' edges."""
        edges = np.linspace(0, end, cells + 1)
        first, kernels = self._in_cells(self.start, edges), {s: self._in_cells(s, edges) for s in self._later}
        width = max(each.width for each in self.hazards.values())
        changes, size = np.zeros((cells + 1, self.count, width)), next_fast_len(2 * cells, True)
        entered = {state: first[0][:, state] + changes[:, state] for state in self._later}
        for state in self._later:
            masses = np.diff(entered[state], axis=0)
            # The mean time of entry within a cell, from its middle and as a share of the cell, times its mass.
            own = np.diff(changes[:, state], axis=0)
            moments = (
                (first[0][1:, state] + first[0][:-1, state]) / 2
                - first[1][:, state]
                + np.gradient(own, axis=0) / 12
            )
            spectra = rfft(masses, size, 0), rfft(moments, size, 0)
            values, means = kernels[state]
            flows = {}
            for target in self._targets(state):
                slopes = np.diff(values[:, target], axis=0)
                product = spectra[0] * rfft(means[:, target], size, 0) - spectra[1] * rfft(slopes, size, 0)
                flows[target] = irfft(product, size, 0)[:cells]
            if self.floor is not None:
                self._add_floor(state, edges, masses, means, flows)
            for target, flow in flows.items():
                changes[1:, target] += flow
                changes[1:, state] -= flow
                if target in entered:
                    entered[target][1:] += flow
        return changes

    def _in_cells(self, state: int, edges: Floats) -> tuple[Floats, Floats]:
        """The state's own competing risks at the cells' edges, and their mean over each cell."""
        kinks = merged(*(each.breakpoints for move, each in self.estimates.items() if move[0] == state))
        kinks = kinks[kinks < edges[-1]]
        grid = np.union1d(edges, np.r_[edges[1] * _NEAR_ZERO, kinks[:: len(kinks) // len(edges) + 1]])
        fine, rows = halved(grid), grid.searchsorted(edges)
        if len(targets := self._targets(state)) > 1:
            shares = self._first_moves(state).occupancy(fine)
        else:
            left = quantities.survival(self.hazards[state, targets[0]], fine)
            shares = np.zeros((len(fine), self.count, left.shape[1]))
            shares[:, state], shares[:, targets[0]] = left, 1 - left
        return shares[::2][rows], np.diff(running_integral(shares, fine)[rows], axis=0) / edges[1]

    def _add_floor(
        self, state: int, edges: Floats, masses: Floats, means: Floats, flows: dict[int, Floats]
    ) -> None:
        """Follow each cell's entrants as they age. Those whom the floor takes are dead, and so make no later move."""
        assert self.floor is not None
        cells, half, death = len(masses), edges[1] / 2, self.hazards[state, self.dead]
        expected = step_hazards(quantities.cumhaz(self.floor, edges))
        own = step_hazards(quantities.cumhaz(death, edges[:-1] + half))
        # A hazard may be far from its mean just after entry, so the first half cell is taken in short steps.
        early = step_hazards(quantities.cumhaz(death, half * _ENTRY_STEPS))
        excess = np.zeros(masses.shape)
        for share, gain in zip(np.diff(_ENTRY_STEPS) / 2, early, strict=True):
            excess += np.maximum(share * expected - gain, 0.0)
        onward = [target for target in flows if target != self.dead]
        lost, spared = np.zeros(masses.shape), {target: np.zeros(masses.shape) for target in onward}
        taken = np.zeros(masses.shape)
        for lag in range(cells):
            rest = cells - lag
            if lag and (expected[lag:].max() > own[lag - 1]).any():
                excess[:rest] += np.maximum(expected[lag:] - own[lag - 1], 0.0)
            elif lag and not onward:
                lost[lag:] += taken[:rest] * means[lag, state]
                continue
            before, taken = taken[:rest], -masses[:rest] * np.expm1(-excess[:rest])
            lost[lag:] += taken * means[lag, state]
            for target in onward:
                spared[target][lag:] += (
                    (before + taken) / 2 * (means[lag, target] - (means[lag - 1, target] if lag else 0.0))
                )
        for target in onward:
            flows[target] -= spared[target].cumsum(axis=0)
            lost += spared[target].cumsum(axis=0)
        flows[self.dead] += lost


def _interpolated(values: Floats, places: Floats) -> Floats:
    """The cubic through the nearest four of some evenly spaced rows, at places from 0 to 1."""
    cells = len(values) - 1
    first: Ints = (places * cells - 1).astype(np.intp).clip(0, cells - 3)
    offset, result = places * cells - first, np.zeros((len(places), *values.shape[1:]))
    for node in range(4):
        weight = np.prod([(offset - other) / (node - other) for other in range(4) if other != node], axis=0)
        result += weight[:, None, None] * values[first + node]
    return result
