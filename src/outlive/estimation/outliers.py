"""Covariates so far out, such as a code of 99999, that they hide the scale of the rest."""

from dataclasses import dataclass, replace

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.design import Design
from outlive.estimation.model import SampleModel

_FAR = 100.0
"""In widths of the middle 80% of a column."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _Trimmed(Design):
    """Every row, but with the centre and spread of the `core`."""

    core: Design

    @property
    def means(self) -> Floats:
        return self.core.means

    @property
    def covariance(self) -> Floats:
        return self.core.covariance


def without_outliers(model: SampleModel) -> tuple[SampleModel, Ints] | None:
    """The same model, centred and scaled by the rows that are not far out, and those rows. None if all are."""
    near = np.ones(len(model.sample), bool)
    for column in (column for design in model.designs if design is not None for column in design.columns):
        low, high = np.quantile(column[:: len(column) // 5000 + 1], [0.1, 0.9])
        if high > low:
            near &= np.abs(column - low) <= _FAR * (high - low)
    if near.all():
        return None
    rows = np.flatnonzero(near)
    designs = tuple(d and _Trimmed(d.names, d.columns, d.offset, core=d.take(rows)) for d in model.designs)
    return replace(model, designs=designs), rows
