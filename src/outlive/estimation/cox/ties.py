"""Efron's treatment of tied events."""

from dataclasses import dataclass

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.estimation.risk_sets import RiskSets

# A mean over d tied events is taken in blocks, by a two-point Gauss rule. That is exact for the blocks of
# two that cover the last 400 events, and good to 1e-12 for the earlier ones, which lengthen geometrically.
_EDGES = np.r_[np.arange(0.0, 400, 2), np.floor(400 * 1.005 ** np.arange(6200))]


@dataclass(frozen=True, eq=False)
class Ties:
    """The event `times` that d > 1 events share, and the `rows` that fail at `times[slots]`.

    Efron takes the fractions 0, 1/d, ... (d − 1)/d of their risk out of the risk set in turn. Those are
    the `fractions` with their `shares`, which belong to `times[owners]`.
    """

    times: Ints
    rows: Ints
    slots: Ints
    fractions: Floats
    shares: Floats
    owners: Ints

    def total(self, values: Floats) -> Floats:
        """Sum a value per row over the events at each tied time."""
        return np.bincount(self.slots, values.take(self.rows)).astype(float, copy=False)

    def moments(self, failing: Floats) -> tuple[Floats, Floats, Floats]:
        """The means of log(1 − fq), t and t², where t = f/(1 − fq) and q is the `failing` share of risk."""
        left = 1 - self.fractions * failing[self.owners]
        t = self.fractions / left
        log, mean, square = (
            np.bincount(self.owners, self.shares * term).astype(float, copy=False)
            for term in (np.log(left), t, t * t)
        )
        return log, mean, square


def find_ties(sets: RiskSets, counts: Floats | None) -> Ties | None:
    """The ties, if any. A row with a count of m is m tied events."""
    if counts is None and len(sets.times) == len(sets.failures):
        return None
    events = sets.events(counts)
    tied = events > 1
    if not tied.any():
        return None
    events, chosen = events[tied], tied[sets.failed_at]
    blocks = _EDGES.searchsorted(events)
    owners = np.arange(len(events)).repeat(blocks)
    block = np.arange(len(owners)) - (blocks.cumsum() - blocks)[owners]
    start, size = _EDGES[block], events[owners]
    length = np.minimum(_EDGES[block + 1], size) - start
    middle, reach = size - start - (length + 1) / 2, np.sqrt((length**2 - 1) / 12)
    fractions = np.concatenate([(middle - reach) / size, (middle + reach) / size])
    shares = length / (2 * size)
    slots = (tied.cumsum() - 1)[sets.failed_at[chosen]]
    twice = np.concatenate([shares, shares]), np.concatenate([owners, owners])
    return Ties(tied.nonzero()[0], sets.failures[chosen], slots, fractions, *twice)
