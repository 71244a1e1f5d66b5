"""A design matrix: the covariate columns of one right-hand side."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from outlive.arrays import Bools, Floats, Ints, Rows
from outlive.data.coding import Coding
from outlive.data.values import Column

_BLOCK = 8192
_MOST_LEVELS = 10


@dataclass(frozen=True, eq=False)
class Design:
    """`columns` has a row per name and a column per record. There is no intercept among them.

    `coding` says how they were made. `raw` keeps the data's columns that are not among them unchanged.
    """

    names: tuple[str, ...]
    columns: Floats
    offset: Floats | None = None
    coding: Coding | None = None
    raw: Mapping[str, Column] = field(default_factory=dict)

    def take(self, rows: Rows) -> "Design":
        """The design of some rows."""
        offset = None if self.offset is None else self.offset[rows]
        raw = {name: values[rows] for name, values in self.raw.items()}
        return replace(self, columns=self.columns[:, rows], offset=offset, raw=raw)

    @property
    def variables(self) -> dict[str, Column]:
        """The data's columns behind the design, its strata and its offset."""
        if self.coding is None:
            return {}
        held = self.coding.rows_of_columns
        return {
            name: self.columns[held[name]] if name in held else self.raw[name]
            for name in self.coding.side.columns
        }

    @property
    def terms(self) -> list[tuple[str, slice]]:
        """Each term of the formula, with its columns. Without a coding, each column is a term."""
        if self.coding is None:
            return [(name, slice(index, index + 1)) for index, name in enumerate(self.names)]
        return self.coding.terms

    @property
    def means(self) -> Floats:
        """Each column's unweighted mean."""
        return self._moments[0]

    @property
    def covariance(self) -> Floats:
        """The centred cross-products of the columns, unweighted, over the number of records."""
        return self._moments[1]

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """One pass in blocks, about the first block's mean, so that a distant origin costs no digits."""
        length = self.columns.shape[1]
        ones = np.ones(min(length, _BLOCK))
        origin = self.columns[:, :_BLOCK] @ ones / len(ones)
        sums = products = np.zeros(())
        for start in range(0, length, _BLOCK):
            block = self.columns[:, start : start + _BLOCK] - origin[:, None]
            sums = sums + block @ ones[: block.shape[1]]
            products = products + block @ block.T
        shift = sums / length
        return origin + shift, products / length - shift[:, None] * shift


def discrete_columns(columns: Floats) -> Bools:
    """Which columns hold levels, such as indicators or doses, and not measurements."""
    most = np.clip(columns.shape[1] // 2, 2, _MOST_LEVELS)
    return np.array([len(pd.unique(column)) <= most for column in columns], dtype=bool)


def level_codes(columns: Floats) -> Ints:
    """Number the combinations of the discrete ones among some columns."""
    codes = np.zeros(columns.shape[1], np.intp)
    for column in columns[discrete_columns(columns)]:
        codes = pd.factorize(codes * _MOST_LEVELS + pd.factorize(column)[0])[0]
    return codes
