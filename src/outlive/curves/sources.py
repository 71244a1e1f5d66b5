"""The fits behind a curve, and how the draws of two curves are paired."""

from collections.abc import Collection
from math import isclose
from typing import NamedTuple

import numpy as np

from outlive.curves.draws import Draws
from outlive.errors import OutliveError


class DrawSource(NamedTuple):
    """A fit whose draws have been moved round by `shift` places. `signature` sums up its model and the profile."""

    draws: Draws
    signature: int
    shift: int = 0

    def shares_draws_with(self, other: "DrawSource") -> bool:
        """Whether two fits to identical records are for different patients, yet share their draws.

        Other profiles of the very same rows are taken for one fit made twice, and stay correlated.
        """
        if self.shift != other.shift or self.draws.stream != other.draws.stream:
            return False
        mine, theirs = self.draws.estimate, other.draws.estimate
        same_rows = np.array_equal(mine.model.sample.positions, theirs.model.sample.positions)
        return self.signature == other.signature or not (
            same_rows and isclose(mine.loglik, theirs.loglik, rel_tol=1e-9)
        )

    def shifted(self, places: int) -> "DrawSource":
        """Moved further round."""
        return self._replace(shift=self.shift + places)


def shift_between(first: Collection[DrawSource], second: Collection[DrawSource]) -> int:
    """How far to move the second curve's draws, so that one fit's stay paired and separate fits' do not.

    Draws are in random order, so a move of one place is enough to make them independent.
    """
    pairs = [(one, other) for one in first for other in second]
    for one, other in pairs:
        if one.draws.origin == other.draws.origin:
            if one.draws.stream != other.draws.stream:
                raise OutliveError("Curves from one fit must share their draws. Give both the same seed=.")
            return one.shift - other.shift
    shift = 0
    while any(one.shares_draws_with(other.shifted(shift)) for one, other in pairs):
        shift += 1
    return shift
