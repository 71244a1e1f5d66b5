"""One column of pandas, NumPy or plain Python, turned into Values."""

import datetime
import re
from collections import defaultdict
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from outlive.data import limits
from outlive.data.values import Array, Factor, Values, collation, fold, label, logical
from outlive.errors import OutliveError

# AA, Aa and aa differ only in case, and mean different things.
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")


def to_values(column: Any, name: str) -> Values:
    """A column's values. An array of numbers may share the column's memory."""
    if isinstance(column, np.ma.MaskedArray):
        column = column.tolist()
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiubMm":
        return _from_array(column.values if isinstance(column, pd.Series) else column, name)
    series = column if isinstance(column, pd.Series) else _series(column, name)
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = series.cat.categories.tolist()
        return _tidy(Factor(series.cat.codes.to_numpy(), tuple(levels)))
    if series.dtype.kind in "fiu":
        exact = series.dtype.kind != "f" and not series.hasnans
        return series.to_numpy(np.int64) if exact else series.to_numpy(np.float64, na_value=np.nan)
    if series.dtype.kind in "Mm":
        return _from_times(series, series.dtype.kind == "M")
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise _not_a_column(name) from None
    return _from_objects(_tidy(Factor(codes, tuple(distinct.tolist()), declared=False)))


def merge_spellings(text: Factor) -> tuple[Factor, list[str]]:
    """Merge labels that differ only in case under the commonest spelling, and list those spellings."""
    if len(text.levels) > limits.GROUPS:
        return text, []
    spellings = defaultdict(list)
    for position, level in enumerate(text.levels):
        key = fold(level)
        spellings[position if _GENOTYPE.fullmatch(key) else key].append(position)
    if len(spellings) == len(text.levels):
        return text, []
    tally, targets = text.tally(), np.empty(len(text.levels), np.intp)
    kept, merged = [], []
    for target, positions in enumerate(spellings.values()):
        targets[positions] = target
        kept.append(text.levels[max(reversed(positions), key=lambda position: tally[position])])
        if len(positions) > 1:
            merged.append(repr(kept[-1]))
    return text.recode(targets, kept), merged


def _series(column: Any, name: str) -> "pd.Series[Any]":
    try:
        return pd.Series(column)
    except (TypeError, ValueError):
        raise _not_a_column(name) from None


def _from_array(column: Any, name: str) -> Values:
    array: Array = np.asarray(column)
    if array.ndim != 1:
        raise _not_a_column(name)
    if array.dtype.kind in "Mm":
        return array.astype(f"{array.dtype.kind}8[us]")
    return logical(array) if array.dtype.kind == "b" else array


def _from_times(series: "pd.Series[Any]", dates: bool) -> Array:
    if dates:
        return pd.DatetimeIndex(pd.to_datetime(series, utc=True)).tz_localize(None).to_numpy("M8[us]")
    return pd.TimedeltaIndex(series).to_numpy("m8[us]")


def _tidy(factor: Factor) -> Factor:
    """Strip the labels. A blank one is missing."""
    return factor.relabel([level.strip() if isinstance(level, str) else level for level in factor.levels])


def _from_objects(factor: Factor) -> Values:
    """Give objects the type that they share, or else make them text."""
    kinds = set(map(type, factor.levels))
    if kinds and kinds <= {bool, np.bool_}:
        return logical(factor.spread(factor.levels, False, bool), factor.codes < 0)
    if all(issubclass(kind, Real | Decimal) for kind in kinds):
        return factor.spread(factor.levels, np.nan)
    for shared in (datetime.date, datetime.timedelta):
        if all(issubclass(kind, shared) for kind in kinds):
            times = _from_times(pd.Series([*factor.levels, None]), shared is datetime.date)
            return np.asarray(times[factor.codes])
    text = factor if kinds == {str} else factor.relabel(list(map(label, factor.levels)))
    if len(text.levels) > limits.GROUPS:  # Identifiers or dates, whose order is never used.
        return text
    return text.reorder(sorted(range(len(text.levels)), key=lambda i: collation(str(text.levels[i]))))


def _not_a_column(name: str) -> OutliveError:
    return OutliveError(f"Column {name!r} must hold one number, date or label in each row.")
