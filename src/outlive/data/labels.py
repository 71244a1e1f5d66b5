"""Groupings of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from outlive.arrays import Ints, Rows
from outlive.data.values import Factor, label


@dataclass(frozen=True, eq=False)
class Labels:
    """A grouping of rows: `codes` index `names`."""

    codes: Ints
    names: tuple[str, ...]

    def take(self, rows: Rows) -> "Labels":
        """The labels of some rows. Every name is kept."""
        return replace(self, codes=self.codes[rows])


def combine(factors: Sequence[Factor], length: int) -> tuple[Ints, Ints]:
    """Number the combinations that occur, the first factor slowest. Gives each row's, and a row of each."""
    codes, size = np.zeros(length, np.intp), min(length, 1)
    for factor in factors:
        codes *= len(factor.levels)
        codes += factor.codes
        if size * len(factor.levels) <= 4 * length:
            ranks = np.cumsum(np.bincount(codes) > 0) - 1
            codes = ranks[codes]
        else:
            codes = np.unique(codes, return_inverse=True)[1]
        size = int(codes.max(initial=-1)) + 1
    members = np.zeros(size, np.intp)
    if factors:
        members[codes] = np.arange(length)
    return codes, members


def name_rows(factors: Mapping[str, Factor], rows: Ints) -> tuple[str, ...]:
    """Name the combination in each of some rows: "Obs" for one factor of words, or else "arm=Obs, sex=1"."""
    parts = []
    for name, factor in factors.items():
        levels = [factor.levels[code] for code in factor.codes[rows].tolist()]
        plain = len(factors) == 1 and all(isinstance(level, str) for level in factor.levels)
        parts.append([label(level) if plain else f"{name}={label(level)}" for level in levels])
    return tuple(map(", ".join, zip(*parts, strict=True))) if parts else ("All",) * len(rows)


def label_rows(factors: Mapping[str, Factor], length: int) -> Labels:
    """Group rows by the combinations of factors that occur."""
    codes, members = combine(list(factors.values()), length)
    return Labels(codes, name_rows(factors, members))
