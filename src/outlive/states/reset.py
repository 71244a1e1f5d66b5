"""Occupancy when each state's hazards run from entry into it.

A state's share is the convolution of the entries into it with its own survival, by FFT on even cells. Each cell
enters with its exact mass and mean time, against the exact mean of the survival over a cell, so neither need be
smooth at 0. A time is read from cells of at most a sixteenth of it: earlier times have finer grids of their own.
Those who enter a state all at once, as under a stopping rule, are followed apart.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from outlive.arrays import Floats, Ints
from outlive.curves import quantities
from outlive.curves.adjusted import ON_TIME, Delayed, MaxHazard
from outlive.curves.hazards import Hazards, chunks, merged, taken
from outlive.states.forward import (
    BESIDE,
    Markov,
    Move,
    as_shares,
    halved,
    rough_times,
    running_integral,
    state_order,
    step_hazards,
)

_CELLS, _MOST_CELLS, _MOST_FLOORED_CELLS = 128, 8192, 2048
_MOST_DRAWN_CELLS, _MOST_VALUES = 1024, 1 << 21
"""Draws need fewer digits than estimates, and are solved a few hundred at a time where the cells are many."""
_FINER = 8
"""Each grid is this many times shorter than the one before."""
_AGREEMENT = 3e-5
"""The error falls at least as fast as the cell, so where halving it changes less than this, twice this is not lost."""
_NEAR_ZERO = 0.5 ** np.arange(1, 17)
_ENTRY_STEPS = np.append(0.0, 0.6 ** np.arange(8)[::-1])
_LARGE_JUMP, _MOST_JUMPS = 0.05, 500


class _Jump(NamedTuple):
    """A `share` of the cohort, in each draw, who enter a state at one time."""

    time: float
    state: int
    share: Floats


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

    @cached_property
    def width(self) -> int:
        """The number of draws."""
        return max(each.width for each in self.hazards.values())

    def occupancy(self, times: Floats) -> Floats:
        """Indexed by time, state and draw."""
        result, waiting = np.zeros((len(times), self.count, self.width)), times > 0
        if not self._later:
            return result + self._first_moves(self.start).occupancy(times)
        result[~waiting, self.start] = 1.0
        jumps = self._jumps(float(times.max(initial=0.0)), exact=self.hazards is self.estimates)
        while waiting.any():
            rows = waiting & (times >= times[waiting].max() / _FINER)
            result[rows], waiting = self._on_one_grid(times[rows], jumps), waiting & ~rows
        for time, state, share in jumps:
            rows = times > time
            result[rows] += share * self._entered(state, time).occupancy(times[rows] - time)
            result[rows, state] -= share
        return as_shares(result)

    def _jumps(self, end: float, exact: bool) -> list[_Jump]:
        """The first moves that cells would blur: large jumps and, if `exact`, any into a last state that has jumps."""
        first = self._first_moves(self.start)
        times = merged(*(each.jumps for each in first.estimates.values()))
        if not len(times := times[times < end]):
            return []
        least = np.full(self.count, np.inf)
        for state in self._later:
            own = self._first_moves(state).estimates
            stepped = any(len(each.jumps) for each in own.values())
            last = all(target not in self._later for _, target in own)
            least[state] = 0.0 if exact and stepped and last and len(times) <= _MOST_JUMPS else _LARGE_JUMP

        def sizes(model: Markov, at: Floats) -> Floats:
            before, after = np.split(model.occupancy(np.r_[at * (1 - BESIDE), at * (1 + BESIDE)]), 2)
            return np.asarray(after - before)

        times = times[np.diff(times, prepend=0.0) > 2 * BESIDE * times]
        rows, states = np.nonzero(sizes(replace(first, hazards=first.estimates), times).max(axis=2) > least)
        shares = sizes(first, times[rows])[np.arange(len(rows)), states]
        return list(map(_Jump, times[rows].tolist(), states.tolist(), shares))

    def _entered(self, state: int, time: float) -> "SemiMarkov":
        """The model of those who enter a state at a time, which becomes its time 0."""
        floor = None if self.floor is None else Delayed.by(self.floor, time)

        def onward(moves: Mapping[Move, Hazards]) -> dict[Move, Hazards]:
            return {
                move: MaxHazard(each, floor) if floor is not None and move == (state, self.dead) else each
                for move, each in moves.items()
                if move[0] != self.start
            }

        estimates = onward(self.estimates)
        hazards = estimates if self.hazards is self.estimates else onward(self.hazards)
        return replace(self, estimates=estimates, hazards=hazards, start=state, floor=floor)

    def _on_one_grid(self, times: Floats, jumps: Sequence[_Jump]) -> Floats:
        """Cells are doubled until that makes no difference to the estimates, which are then extrapolated."""
        plain, cells, drawn = (
            replace(self, hazards=self.estimates),
            _CELLS,
            self.hazards is not self.estimates,
        )
        own = plain._jumps(times.max(), exact=True) if drawn else jumps
        most = _MOST_CELLS if self.floor is None else _MOST_FLOORED_CELLS
        far, near = plain._shares(times, cells, own), plain._shares(times, 2 * cells, own)
        while np.abs(near - far).max() > _AGREEMENT and 2 * cells < most:
            cells *= 2
            far, near = near, plain._shares(times, 2 * cells, own)
        if not drawn:
            return (near * 4 - far) / 3
        cells = min(cells, _MOST_DRAWN_CELLS)
        if len(runs := list(chunks(self.width, cells * self.count, _MOST_VALUES))) == 1:
            return self._shares(times, cells, jumps)
        parts = []
        for run in runs:
            draws = np.arange(self.width)[run]
            part = replace(self, hazards={move: taken(each, draws) for move, each in self.hazards.items()})
            parts.append(part._shares(times, cells, [each._replace(share=each.share[run]) for each in jumps]))
        return np.concatenate(parts, axis=2)

    def _shares(self, times: Floats, cells: int, jumps: Sequence[_Jump]) -> Floats:
        """The first moves, plus what later ones change for those who came by none of the `jumps`.

        One solution gives the first moves for both, so that an emptied state holds 0.
        """
        edges = np.linspace(0, times.max(), cells + 1)
        values, means = self._in_cells(self.start, edges, times)
        for time, state, share in jumps:
            values[: cells + 1, state] -= np.outer(edges * ON_TIME >= time, share)
            means[:, state] -= np.outer(((edges[1:] - time) / edges[1]).clip(0, 1), share)
        changes = self._changes(edges, (values[: cells + 1], means))
        return values[cells + 1 :] + _interpolated(changes, times / edges[-1])

    def _changes(self, edges: Floats, first: tuple[Floats, Floats]) -> Floats:
        """What the moves after the `first` add to each state's share, at the cells' edges."""
        cells, width = len(edges) - 1, self.width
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
            values, means = self._in_cells(state, edges, edges[:0])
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

    def _in_cells(self, state: int, edges: Floats, times: Floats) -> tuple[Floats, Floats]:
        """The state's own competing risks at the cells' edges and then some times, and their mean over each cell."""
        own = self._first_moves(state)
        kinks = rough_times(list(own.estimates.values()), edges[-1], len(edges))
        grid = np.union1d(edges, np.r_[edges[1] * _NEAR_ZERO, kinks])
        fine, rows = halved(grid), grid.searchsorted(edges)
        shares = own.occupancy(np.append(fine, times))
        means = np.diff(running_integral(shares[: len(fine)], fine)[rows], axis=0) / edges[1]
        return shares[np.r_[2 * rows, len(fine) : len(shares)]], means

    def _add_floor(
        self, state: int, edges: Floats, masses: Floats, means: Floats, flows: dict[int, Floats]
    ) -> None:
        """Follow each cell's entrants as they age. Those whom the floor takes are dead, and so make no later move."""
        assert self.floor is not None
        cells, half, death = len(masses), edges[1] / 2, self.hazards[state, self.dead]
        expected = step_hazards(quantities.cumhaz(self.floor, edges))
        own = step_hazards(quantities.cumhaz(death, edges[:-1] + half))
        # A hazard may be far from its mean just after entry, so the first half cell is died in short steps.
        early = step_hazards(quantities.cumhaz(death, half * _ENTRY_STEPS))
        excess = np.zeros(masses.shape)
        for share, gain in zip(np.diff(_ENTRY_STEPS) / 2, early, strict=True):
            excess += np.maximum(share * expected - gain, 0.0)
        onward = [target for target in flows if target != self.dead]
        lost, spared = np.zeros(masses.shape), {target: np.zeros(masses.shape) for target in onward}
        died = np.zeros(masses.shape)
        for lag in range(cells):
            rest = cells - lag
            if lag and (expected[lag:].max() > own[lag - 1]).any():
                excess[:rest] += np.maximum(expected[lag:] - own[lag - 1], 0.0)
            elif lag and not onward:
                lost[lag:] += died[:rest] * means[lag, state]
                continue
            before, died = died[:rest], -masses[:rest] * np.expm1(-excess[:rest])
            lost[lag:] += died * means[lag, state]
            for target in onward:
                spared[target][lag:] += (
                    (before + died) / 2 * (means[lag, target] - (means[lag - 1, target] if lag else 0.0))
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
