"""A column as an array or a Factor, and groupings of rows by factors."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from outlive.arrays import Bools, Floats, Ints, Rows

Array: TypeAlias = NDArray[Any]
DAY = np.timedelta64(86_400_000_000, "us")
_TRUTH = (False, True)
# Punctuation sorts before digits and letters, in this order, as in Unicode's collation.
_PUNCTUATION = {ord(mark): rank for rank, mark in enumerate(" _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$≤≥")}


@dataclass(frozen=True, eq=False)
class Factor:
    """Categories: `codes` index `levels`, and -1 is missing. Plain text is not `declared` as categories."""

    codes: NDArray[np.integer[Any]]
    levels: tuple[object, ...]
    declared: bool = True

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.declared)

    def spread(self, per_level: Iterable[object], missing: object, dtype: type | str = float) -> Array:
        """Give each row the value of its level."""
        values: Array = np.array([*per_level, missing], dtype=dtype)[self.codes]
        return values

    def recode(self, positions: Iterable[int], levels: Iterable[object]) -> "Factor":
        """Send each level to its position among new `levels`."""
        return replace(self, codes=self.spread(positions, -1, np.int32), levels=tuple(levels))

    def relabel(self, labels: Sequence[object]) -> "Factor":
        """Give each level a new label. Equal labels merge, and a blank one is missing."""
        positions = {level: i for i, level in enumerate(dict.fromkeys(each for each in labels if each != ""))}
        return self.recode((positions.get(level, -1) for level in labels), positions)

    def tally(self) -> Ints:
        """The number of rows at each level."""
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), minlength=len(self.levels) + 1)[1:]

    def observed(self) -> "Factor":
        """Without the levels that no row has."""
        present = self.tally() > 0
        if present.all():
            return self
        return self.recode(present.cumsum() - 1, (self.levels[i] for i in np.flatnonzero(present)))

    def reorder(self, order: Sequence[int]) -> "Factor":
        """With the levels in another order."""
        return self.recode(np.argsort(order), (self.levels[i] for i in order))

    def starting_at(self, first: int) -> "Factor":
        """With one level moved to the front, where it is the reference."""
        return self.reorder(sorted(range(len(self.levels)), key=lambda i: i != first))


Column: TypeAlias = Array | Factor


def logical(truth: Bools, missing: Bools | None = None) -> Factor:
    """True or false, or missing."""
    codes = truth.astype(np.int8)
    if missing is not None:
        codes[missing] = -1
    return Factor(codes, _TRUTH)


def is_missing(values: Column) -> Bools:
    """The rows that have no value."""
    missing: Bools = values.codes < 0 if isinstance(values, Factor) else values != values
    return missing


def is_kind(values: Column, kinds: str) -> bool:
    """Whether this is an array of one of NumPy's kinds: "M" for dates, "m" for durations."""
    return not isinstance(values, Factor) and values.dtype.kind in kinds


def as_factor(values: Column) -> Factor:
    """The distinct values as levels, in order."""
    if isinstance(values, Factor):
        return values
    codes, levels = pd.factorize(values, sort=True)
    return Factor(codes, tuple(levels.tolist() if values.dtype.kind in "iuf" else pd.Index(levels)))


def as_array(values: Column) -> Array:
    """The value of each row."""
    return values.spread(values.levels, None, object) if isinstance(values, Factor) else values


def as_floats(values: Column) -> Floats:
    """Numbers, with durations in days, and NaN for a level that is no number. It may be the array itself."""
    if isinstance(values, Factor):
        return values.spread(map(number, values.levels), np.nan)
    return values / DAY if values.dtype.kind == "m" else values.astype(np.float64, copy=False)


def number(level: Any) -> float:
    """The number that a level spells, or NaN."""
    try:
        return math.nan if isinstance(level, str) and "_" in level else float(level)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def label(level: object) -> str:
    """A level as R prints it.

    >>> label(2.0), label(True), label("Obs")
    ('2', 'TRUE', 'Obs')
    """
    if isinstance(level, bool):
        return str(level).upper()
    if isinstance(level, pd.Timestamp):
        return str(level).removesuffix(" 00:00:00")
    return f"{level + 0.0:.15g}" if isinstance(level, float) else str(level)


def normalise_label(text: object) -> str:
    """Text without its letter case and stray spaces."""
    return unicodedata.normalize("NFC", " ".join(label(text).split())).casefold()


def collation(text: str) -> tuple[str, str]:
    """The key that sorts text as R does in an English locale: case and accents only break ties."""
    letters = text if text.isascii() else "".join(unicodedata.normalize("NFD", mark)[0] for mark in text)
    return letters.casefold().translate(_PUNCTUATION), text.swapcase()


def find_levels(wanted: Iterable[object], levels: Sequence[object]) -> list[int]:
    """Where each wanted value is among `levels`, or -1. Case and spaces count only between rivals.

    >>> find_levels(["obs ", "2", "Lev"], ["Obs", 2.0])
    [0, 1, -1]
    """
    exact = {level: position for position, level in enumerate(levels)}
    loose: dict[str, int] = {}
    for position, level in enumerate(levels):
        loose[normalise_label(level)] = -1 if normalise_label(level) in loose else position
    loose |= {str(int(level)): position for position, level in enumerate(levels) if isinstance(level, bool)}
    return [exact[value] if value in exact else loose.get(normalise_label(value), -1) for value in wanted]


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
