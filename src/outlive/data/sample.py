"""The validated records that every estimator works on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from outlive.arrays import Bools, Floats, Ints, Rows
from outlive.data.design import Design


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each row's event lies in (lower, upper], and was seen only because it lay in (entry, truncation].

    An exact time has lower == upper, a right-censored row an infinite upper, and a left-censored row a
    lower of 0. Always entry <= lower <= upper <= truncation. Absent arrays are None.
    """

    lower: Floats
    upper: Floats
    entry: Floats | None = None
    truncation: Floats | None = None
    counts: Floats | None = None
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.lower)

    @cached_property
    def weight(self) -> Floats | None:
        """What multiplies each row's log-likelihood: counts times weights."""
        if self.counts is None or self.weights is None:
            return self.weights if self.counts is None else self.counts
        return self.counts * self.weights

    @cached_property
    def failed(self) -> Bools:
        """The rows whose event is known to have happened, exactly or in an interval."""
        return self.upper < np.inf

    @cached_property
    def has_intervals(self) -> bool:
        """Whether any row is left- or interval-censored."""
        return bool((self.failed & (self.lower < self.upper)).any())

    @cached_property
    def events(self) -> int:
        """The number of events, with counts but not weights."""
        if self.counts is None:
            return int(np.count_nonzero(self.failed))
        return round(self.counts @ self.failed)

    @cached_property
    def follow_up(self) -> float:
        """The latest finite time."""
        return float(max(self.lower.max(), self.upper.max(where=self.failed, initial=0.0)))

    def take(self, rows: Rows) -> "Outcome":
        """The outcome of some rows."""
        arrays = (self.entry, self.truncation, self.counts, self.weights)
        return Outcome(self.lower[rows], self.upper[rows], *(_take(array, rows) for array in arrays))


@dataclass(frozen=True, eq=False)
class Background:
    """The general population's mortality, for relative survival.

    `hazard` is its hazard at each row's `lower`. A life table also gives `cumhaz`, its cumulative hazard
    from time 0 to each of the outcome's arrays, keyed "lower", "upper", "entry" and "truncation".
    """

    hazard: Floats
    cumhaz: Mapping[str, Floats] | None = None

    def take(self, rows: Rows) -> "Background":
        """The background of some rows."""
        cumhaz = None if self.cumhaz is None else {key: value[rows] for key, value in self.cumhaz.items()}
        return replace(self, hazard=self.hazard[rows], cumhaz=cumhaz)


@dataclass(frozen=True, eq=False)
class Labels:
    """A grouping of rows: `codes` index `names`."""

    codes: Ints
    names: tuple[str, ...]

    def take(self, rows: Rows) -> "Labels":
        """The labels of some rows. Every name is kept."""
        return replace(self, codes=self.codes[rows])


@dataclass(frozen=True, eq=False)
class Sample:
    """An outcome with its designs. Rows of zero count or weight are already gone.

    `design` is the formula's right-hand side, and `ancillary` maps a parameter's name to its own design.
    `cluster` and `subject` are integer codes.
    """

    formula: str
    outcome: Outcome
    design: Design
    ancillary: Mapping[str, Design] = field(default_factory=dict)
    strata: Labels | None = None
    cluster: Ints | None = None
    subject: Ints | None = None
    background: Background | None = None
    time_unit: str | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.outcome)

    @cached_property
    def n(self) -> int:
        """Distinct subjects where an id column is named, or else rows (the sum of counts)."""
        if self.subject is not None:
            return len(np.unique(self.subject))
        return len(self) if self.outcome.counts is None else round(self.outcome.counts.sum())

    def take(self, rows: Rows) -> "Sample":
        """Some rows, repeats allowed, with the same design columns. Nothing is validated again."""
        return replace(
            self,
            outcome=self.outcome.take(rows),
            design=self.design.take(rows),
            ancillary={name: design.take(rows) for name, design in self.ancillary.items()},
            strata=None if self.strata is None else self.strata.take(rows),
            cluster=None if self.cluster is None else self.cluster[rows],
            subject=None if self.subject is None else self.subject[rows],
            background=None if self.background is None else self.background.take(rows),
        )


def _take(array: Floats | None, rows: Rows) -> Floats | None:
    return None if array is None else array[rows]
