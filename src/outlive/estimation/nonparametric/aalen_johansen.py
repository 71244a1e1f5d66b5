"""The Aalen–Johansen estimate of the share in each state, with infinitesimal jackknife standard errors."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from outlive.arguments import critical_value
from outlive.arrays import Bools, Floats, Ints, as_vector
from outlive.data.stays import Stays
from outlive.estimation.nonparametric.recursion import running_product, running_squares
from outlive.estimation.nonparametric.risk_sets import TIE, RiskSets, risk_sets
from outlive.estimation.nonparametric.step_estimate import log_log_band
from outlive.estimation.robust import loadings

METHOD = "Aalen–Johansen"


class StateBand(NamedTuple):
    """Estimates with standard errors and pointwise limits. Each has a row per time and a column per state."""

    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats


class _Steps(NamedTuple):
    """Step 0 is the start, and step j is the jth jump. `initial` marks the stays that give the first shares."""

    stays: Stays
    sets: RiskSets
    initial: Bools
    at_risk: Floats
    matrices: Floats


@dataclass(frozen=True, eq=False)
class OccupancyEstimate:
    """The shares in `states` are `values[0]` at first, and `values[j + 1]` from `times[j]` until `end`."""

    states: tuple[str, ...]
    times: Floats
    values: Floats
    end: float
    notes: tuple[str, ...]
    _steps: _Steps = field(repr=False)

    def occupancy(self, times: ArrayLike) -> Floats:
        """A row for each time and a column for each state. It is NaN after `end`."""
        step, since = self._locate(times)
        return np.where(np.isnan(since), np.nan, self.values[step])

    def occupancy_band(self, times: ArrayLike, level: float = 0.95) -> StateBand:
        """Occupancy with log-log limits. A share of 0 or 1 has no variance, and is its own limits."""
        share = self.occupancy(times)
        variance = self._moments[0][self._locate(times)[0]].clip(min=0.0) * np.sign(share * (1 - share))
        with np.errstate(all="ignore"):
            limits = log_log_band(share, variance / share**2, level)[1:]
        return StateBand(share, np.sqrt(variance), *(np.where(share == 0, 0.0, each) for each in limits))

    def time_in_state(self, times: ArrayLike, level: float = 0.95) -> StateBand:
        """The area under each share from 0 to each time, with normal limits."""
        step, since = self._locate(times)
        areas = (self._widths[:, None] * np.roll(self.values, 1, axis=0)).cumsum(axis=0)
        area = areas[step] + since * self.values[step]
        of_share, between, of_area = (each[step] for each in self._moments)
        se = np.sqrt((of_area + 2 * since * between + since**2 * of_share).clip(min=0.0))
        horizon, margin = as_vector(times)[:, None], critical_value(level) * se
        area = np.minimum(area, horizon)
        return StateBand(area, se, np.maximum(area - margin, 0), np.minimum(area + margin, horizon))

    def _locate(self, times: ArrayLike) -> tuple[Ints, Floats]:
        """Each time's step, and a column of the time since it, which is NaN after `end`."""
        times = as_vector(times)
        step = self.times.searchsorted(times * (1 + TIE), "right")
        since = np.maximum(times - np.r_[0.0, self.times][step], 0)
        return step, np.where(times * (1 - TIE) <= self.end, since, np.nan)[:, None]

    @property
    def _widths(self) -> Floats:
        return np.diff(np.append(0.0, self.times), prepend=0.0)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        return _jackknife(self._steps, self.values, self._widths)


def aalen_johansen(stays: Stays) -> OccupancyEstimate:
    """p(t) = p(0) Π(I + dA) over the times of moves up to t, where dA has the shares of those at risk who move."""
    outcome, size, sets = stays.outcome, len(stays.states), risk_sets(stays.outcome)
    weight = np.ones(len(outcome)) if outcome.case_weight is None else outcome.case_weight
    at_risk, matrices = np.zeros((len(sets.times) + 1, size)), np.zeros((len(sets.times) + 1, size, size))
    moves = sets.failed_at + 1, stays.source[sets.failures], stays.target[sets.failures]
    np.add.at(matrices, moves, weight[sets.failures])
    for state in np.unique(stays.source):
        inside = (stays.source == state).astype(float)
        total = sets.at_risk(weight * inside, exact=outcome.sampling_weights is not None)
        # Exactly 0 where every row leaves, whatever the rounding of the weights.
        some_remain = sets.at_risk(inside) > sets.events(inside)
        matrices[1:, state, state] = (total - sets.events(weight * inside)).clip(min=0.0) * some_remain
    matrices.sum(axis=2, out=at_risk)
    empty_step, empty_state = (at_risk == 0).nonzero()
    matrices[empty_step, empty_state, empty_state] = 1.0
    matrices /= matrices.sum(axis=2, keepdims=True)
    initial = _initial(stays, sets)
    start = np.bincount(stays.source[initial], weight[initial], size).astype(float)
    values = running_product(start, matrices)
    values /= values.sum(axis=1, keepdims=True)
    steps = _Steps(stays, sets, initial, at_risk, matrices)
    return OccupancyEstimate(
        stays.states, sets.times, values, outcome.follow_up, _notes(steps, values), steps
    )


def _initial(stays: Stays, sets: RiskSets) -> Bools:
    """Everyone's first stay or, if they start in different states at different times, those at the first move."""
    entry, first = stays.outcome.entry, stays.first
    if entry is None or sets.first is None or not len(sets.times):
        return first
    alike = np.ptp(stays.source[first]) == 0 or np.ptp(entry[first]) == 0
    return first if alike else (sets.first == 0) & (sets.last > 0)


def _notes(steps: _Steps, values: Floats) -> tuple[str, ...]:
    stays, notes = steps.stays, []
    if np.count_nonzero(values[0]) > 1:
        notes.append("Patients start in different states. The first shares are those of the first at risk.")
    emptied = np.flatnonzero(values[:, values[0].argmax()] == 0)
    if len(emptied) and (entry := stays.outcome.entry) is not None:
        time, state = steps.sets.times[emptied[0] - 1], values[0].argmax()
        if (stays.first & (stays.source == state) & (entry >= time) & (entry > 0)).any():
            notes.append(
                f"The share in {stays.states[state]} falls to 0 at {time:.6g} because everyone then at risk left"
                " it, although others enter later. Raise the earliest entry times to a time when more are at risk."
            )
    return tuple(notes)


def _jackknife(steps: _Steps, values: Floats, widths: Floats) -> tuple[Floats, Floats, Floats]:
    """At each step, the variance of each share, its covariance with its area, and the variance of the area.

    A unit's influence on the shares is u[j] = u[j − 1](I + dA) + Σ (p/Y)(dN − y dA), summed over the states in
    which it has weight y among Y at risk. So (u, its area, y) follows one linear recursion in every unit,
    with inputs only where a stay starts or ends.
    """
    stays, sets, initial, at_risk, matrices = steps
    size, (living, place) = len(stays.states), np.unique(stays.source, return_inverse=True)
    shares, areas, rows = np.arange(size), np.arange(size, 2 * size), np.arange(len(place))
    leverage = np.divide(np.roll(values, 1, axis=0), at_risk, out=np.zeros(values.shape), where=at_risk > 0)
    joint = np.tile(np.eye(2 * size + len(living)), (len(values), 1, 1))
    joint[:, :size, :size] = matrices
    joint[:, shares, areas] = widths[:, None]
    joint[:, 2 * size :, :size] = (leverage[:, :, None] * (np.eye(size) - matrices))[:, living]

    loading = loadings(stays.outcome, stays.cluster)
    inputs = np.zeros((2, len(rows), joint.shape[1]))
    inputs[0, rows, 2 * size + place], inputs[1, rows, 2 * size + place] = 1.0, -1.0
    weight = stays.outcome.case_weight
    total = initial.sum() if weight is None else weight @ initial
    inputs[0, initial, :size] = (np.eye(size)[stays.source[initial]] - values[0]) / total
    moved = sets.failures
    source, target = stays.source[moved], stays.target[moved]
    inputs[1, moved, target] = leverage[sets.last[moved], source]
    inputs[1, moved, source] = -inputs[1, moved, target]
    inputs *= loading[:, None]

    unit = stays.subject if stays.cluster is None else stays.cluster
    at = np.r_[np.zeros_like(rows) if sets.first is None else sets.first, sets.last]
    squares = running_squares(joint, np.tile(unit, 2), at, inputs.reshape(len(at), -1))
    return squares[:, shares, shares], squares[:, shares, areas], squares[:, areas, areas]
