"""Occupancy when every hazard runs on one clock, from cumulative hazards alone.

In each step, a state keeps exp(-x) of those who start in it and (1 - exp(-x)) / x of those who enter, where x is its
cumulative hazard over the step. The rest leave in proportion to the transitions' hazards. So no share is negative,
none is lost, and a hazard may be infinite at 0 or fall in steps. The error is of the second order in the step, and
Richardson's extrapolation from steps twice as long removes that too.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

import numpy as np
from scipy.special import exprel

from outlive.arrays import Bools, Floats
from outlive.curves import quantities
from outlive.curves.hazards import Hazards, chunks, merged

Move: TypeAlias = tuple[int, int]
"""The numbers of two states."""

_RATIO, _EVEN_STEPS = 1.25, 48
_LEAST_HAZARD = 1e-7
"""The grid starts where the cumulative hazards are so small that it hardly matters how they are shared."""
_AGREEMENT, _DRAWS_AGREEMENT = 3e-5, 2e-4
"""Where steps and half steps agree to this, their extrapolation is good to a hundredth of it, or to a third where
a state is left within a step. Draws need fewer digits."""
_MOST_MOVED = 0.05
"""Where more than this share moves in one step, steps and half steps may agree and both be wrong."""
_MOST_NODES, _MOST_ROUNDS, _MOST_BREAKPOINTS = 20_000, 30, 1500
_MOST_VALUES, _FEWEST_DRAWS = 1 << 17, 64
BESIDE = 1e-9
"""How far to each side of a jump a node lies, relative to its time."""
CERTAIN = 1e6
"""Stands for an infinite hazard in a step, so that shares of it are defined."""


def state_order(moves: Sequence[Move]) -> list[int] | None:
    """The states, each after all that lead to it. None if there is a loop."""
    graph: dict[int, list[int]] = {}
    for source, target in moves:
        graph.setdefault(target, []).append(source)
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError:
        return None


def graded_grid(hazards: Sequence[Hazards], times: Floats) -> Floats:
    """0, the times, the hazards' breakpoints, and nodes that close in on 0 and are nowhere far apart."""
    end = float(times.max())
    ladder = end * 0.5 ** np.arange(6.0, 600, 2)
    accrued = np.max([each.cumhaz(ladder[:, None]).max(axis=1) for each in hazards], axis=0)
    first = ladder[min(int(np.append(~(accrued > _LEAST_HAZARD), True).argmax()), len(ladder) - 1)]
    # Far below the end, hazards are small powers of time, and longer strides will do.
    knee = max(first, end * 1e-4)
    close = np.exp(
        np.r_[
            np.arange(np.log(first), np.log(knee), 0.7), np.arange(np.log(knee), np.log(end), np.log(_RATIO))
        ]
    )
    nodes = merged(close, np.linspace(0, end, _EVEN_STEPS + 1), times, rough_times(hazards, end))
    return np.append(0.0, nodes[nodes <= end])


def rough_times(hazards: Sequence[Hazards], end: float, most: int = _MOST_BREAKPOINTS) -> Floats:
    """Up to `end`: each side of every jump, and the other breakpoints, thinned to about `most`."""
    kinks, jumps = (merged(*(getattr(each, name) for each in hazards)) for name in ("breakpoints", "jumps"))
    kinks = np.setdiff1d(kinks[kinks < end], jumps)
    times = merged(kinks[:: len(kinks) // most + 1], jumps * (1 - BESIDE), jumps * (1 + BESIDE))
    return times[times <= end]


def instants(grid: Floats) -> Bools:
    """The steps that are so short that they can only hold a jump."""
    return np.diff(grid) < 3 * BESIDE * grid[1:]


def refined(grid: Floats, too_long: Callable[[Floats], Bools]) -> Floats:
    """With steps halved until none is `too_long`."""
    for _ in range(_MOST_ROUNDS):
        if len(grid) > _MOST_NODES or not (split := too_long(grid) & ~instants(grid)).any():
            break
        grid = np.union1d(grid, halved(grid)[1::2][split])
    return grid


def remembered(function: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """A function of times that is asked about each only once, as a grid is refined."""
    known: dict[float, Floats] = {}

    def values(times: Floats) -> Floats:
        if new := [time for time in times.tolist() if time not in known]:
            known.update(zip(new, function(np.array(new)), strict=True))
        return np.array([known[time] for time in times.tolist()])

    return values


def halved(grid: Floats) -> Floats:
    """With the middle of each step."""
    return np.insert(grid, np.arange(1, len(grid)), (grid[:-1] + grid[1:]) / 2)


def running_integral(values: Floats, grid: Floats) -> Floats:
    """Simpson's, from 0 to every other node of a `halved` grid. The first axis is time."""
    steps = np.diff(grid[::2]).reshape(-1, *[1] * (values.ndim - 1))
    pieces = (values[:-1:2] + 4 * values[1::2] + values[2::2]) * (steps / 6)
    return np.concatenate([np.zeros_like(values[:1]), pieces.cumsum(axis=0)])


@dataclass(frozen=True, eq=False)
class Markov:
    """`count` states, with everyone in `start` at time 0. The `estimates` set the grid for the `hazards`."""

    estimates: Mapping[Move, Hazards]
    hazards: Mapping[Move, Hazards]
    count: int
    start: int

    @cached_property
    def width(self) -> int:
        """The number of draws."""
        return max(each.width for each in self.hazards.values())

    def occupancy(self, times: Floats) -> Floats:
        """Indexed by time, state and draw."""
        if not times.any():
            return np.tile(np.eye(self.count)[self.start, :, None], (len(times), 1, self.width))
        if len(self.hazards) == 1:
            (((source, target), hazards),) = self.hazards.items()
            result = np.zeros((len(times), self.count, self.width))
            result[:, source] = np.where(times[:, None] > 0, quantities.survival(hazards, times), 1.0)
            result[:, target] = 1 - result[:, source]
            return result
        grid = refined(graded_grid(list(self.estimates.values()), times), self._too_long)
        fine, rows = halved(grid), grid.searchsorted(times)
        cumhaz = {move: quantities.cumhaz(each, fine) for move, each in self.hazards.items()}
        result = np.empty((len(times), self.count, self.width))
        for run in chunks(self.width, len(fine), max(_MOST_VALUES, _FEWEST_DRAWS * len(fine))):
            own = {
                move: values if values.shape[1] == 1 else values[:, run] for move, values in cumhaz.items()
            }
            near, far = self._both(own, fine)
            result[..., run] = as_shares((near[rows] * 4 - far[rows]) / 3)
        return result

    def _too_long(self, grid: Floats) -> Bools:
        """For the estimates: the steps that make most of any disagreement, and those in which too many move."""
        fine = halved(grid)
        near, far = self._both(
            {move: quantities.cumhaz(each, fine) for move, each in self.estimates.items()}, fine
        )
        made, moved = (np.abs(np.diff(each, axis=0)).max(axis=(1, 2)) for each in (near - far, near))
        moved[0] = 0.0  # Only a hazard that is infinite from the start moves anyone in the first step.
        disagree = np.abs(near - far).max() > (_AGREEMENT if self.width == 1 else _DRAWS_AGREEMENT)
        return np.asarray((moved > _MOST_MOVED) | disagree & (made > made.mean() / 4))

    def _both(self, cumhaz: Mapping[Move, Floats], fine: Floats) -> tuple[Floats, Floats]:
        """At every other node: by half steps, and by whole ones."""
        whole = {move: values[::2] for move, values in cumhaz.items()}
        return self._stepped(cumhaz, instants(fine))[::2], self._stepped(whole, instants(fine[::2]))

    def _stepped(self, cumhaz: Mapping[Move, Floats], instant: Bools) -> Floats:
        """Whoever enters a state at an `instant` is not yet at risk of a jump out of it, as in Kaplan–Meier."""
        gains = dict(zip(cumhaz, np.broadcast_arrays(*map(step_hazards, cumhaz.values())), strict=True))
        steps, width = next(iter(gains.values())).shape
        if (order := state_order(list(gains))) is None:
            return self._looped(gains, instant)
        shares, entering = np.zeros((self.count, steps + 1, width)), dict[int, Floats]()
        shares[self.start, 0] = 1.0
        for state in order:
            exits, own = {move: gain for move, gain in gains.items() if move[0] == state}, shares[state]
            if state != self.start and state not in entering:
                continue
            if not exits:
                np.cumsum(entering[state], axis=0, out=own[1:])
                continue
            total = np.asarray(sum(exits.values()))
            leaving = staying_in(own, total, entering.get(state), instant)
            for (_, target), gain in exits.items():
                entering[target] = entering.get(target, 0.0) + (
                    leaving if len(exits) == 1 else leaving * share_of(gain, total)
                )
        return shares.swapaxes(0, 1)

    def _looped(self, gains: Mapping[Move, Floats], instant: Bools) -> Floats:
        """Those who leave a state in a step may come back in it, so each step solves for how many leave."""
        steps, width = next(iter(gains.values())).shape
        shares, same = np.zeros((steps + 1, width, self.count, 1)), np.eye(self.count)
        shares[0, :, self.start] = 1.0
        for run in chunks(steps, width * self.count**2):
            into = np.zeros((len(instant[run]), width, self.count, self.count))
            for (source, target), gain in gains.items():
                into[..., target, source] = gain[run]
            total = into.sum(axis=2)[..., None]
            into, kept = share_of(into, total.swapaxes(2, 3)), np.exp(-total)
            late = exprel(-total * ~instant[run, None, None, None])
            leaving = np.linalg.solve(same - (1 - late) * into, (1 - kept) * same)
            for step, matrix in enumerate(kept * same + late * (into @ leaving), run.start):
                np.matmul(matrix, shares[step], out=shares[step + 1])
        return shares[..., 0].swapaxes(1, 2)


def step_hazards(cumhaz: Floats) -> Floats:
    """What a cumulative hazard gains in each step. Once it is infinite, whoever comes leaves at once."""
    return np.fmin(np.diff(cumhaz, axis=0), CERTAIN).clip(min=0.0)


def share_of(part: Floats, whole: Floats) -> Floats:
    """Their ratio, and 0 where the whole is."""
    return part / np.maximum(whole, 1e-300)


def staying_in(
    shares: Floats, hazards: Floats, entering: Floats | None, instant: Bools | None = None
) -> Floats:
    """Fill in a state's `shares` after their first row, from its hazard in each step. Returns each step's leavers."""
    if entering is None:
        shares[1:] = shares[0] * np.exp(-hazards.cumsum(axis=0))
        return shares[:-1] - shares[1:]
    hazards = np.maximum(hazards, 1e-300)
    lost = np.expm1(-hazards)
    shares[1:], kept = entering * (lost / -hazards), lost + 1
    if instant is not None:
        shares[1:][instant] = entering[instant]
    for step in range(len(hazards)):
        shares[step + 1] += shares[step] * kept[step]
    return np.maximum(shares[:-1] + entering - shares[1:], 0.0)


def as_shares(values: Floats) -> Floats:
    """In [0, 1] and summing to 1 along the second axis, which extrapolation and rounding may have spoilt."""
    values = values.clip(min=0.0)
    return np.asarray(values / values.sum(axis=1, keepdims=True))
