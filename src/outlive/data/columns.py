"""One column of pandas, NumPy or plain Python, turned into Values."""

import datetime
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from outlive.data import limits
from outlive.data.values import Array, Column, Factor, collation, label, logical, normalise_label
from outlive.errors import OutliveError

# AA, Aa and aa differ only in case, and mean different things.
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")


def to_values(column: Any, name: str) -> Column:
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
    labels = list(map(str, text.levels[: limits.GROUPS + 1]))
    if len(labels) > limits.GROUPS or len(set(map(normalise_label, labels))) == len(labels):
        return text, []
    # Capitals sort last, and win a tie.
    merged = commonest_spellings(labels[::-1], text.tally()[::-1].tolist(), normalise_label)[::-1]
    changed = dict.fromkeys(new for old, new in zip(labels, merged, strict=True) if old != new)
    return text.relabel(merged), list(map(repr, changed))


def commonest_spellings(
    labels: Sequence[str], counts: Sequence[int], key: Callable[[str], Hashable]
) -> list[str]:
    """Each label as the commonest of those that have its `key`, or the first of equals.

    >>> commonest_spellings(["drug", "Drug", "Aa", "AA"], [1, 2, 1, 2], str.lower)
    ['Drug', 'Drug', 'Aa', 'AA']
    """
    keys = [text if _GENOTYPE.fullmatch(normalise_label(text)) else key(text) for text in labels]
    tallies: dict[Hashable, Counter[str]] = defaultdict(Counter)
    for each, text, count in zip(keys, labels, counts, strict=True):
        tallies[each][text] += count
    return [tallies[each].most_common(1)[0][0] for each in keys]


def _series(column: Any, name: str) -> "pd.Series[Any]":
    try:
        return pd.Series(column)
    except (TypeError, ValueError):
        raise _not_a_column(name) from None


def _from_array(column: Any, name: str) -> Column:
    array: Array = np.asarray(column)
    if array.ndim != 1:
        raise _not_a_column(name)
    if array.dtype.kind in "Mm":
        return array.astype(f"{array.dtype.kind}8[us]")
    return logical(array) if array.dtype.kind == "b" else array


def _from_times(series: "pd.Series[Any]", dates: bool) -> Array:
    """Dates are as the clock showed them in their own time zone, so that midnight stays midnight."""
    if not dates:
        return pd.TimedeltaIndex(series).to_numpy("m8[us]")
    if series.dtype != object:
        return pd.DatetimeIndex(series).tz_localize(None).to_numpy("M8[us]")
    local = [day.replace(tzinfo=None) if isinstance(day, datetime.datetime) else day for day in series]
    return np.array(local, "M8[us]")


def _tidy(factor: Factor) -> Factor:
    """Strip the labels. A blank one is missing."""
    return factor.relabel([level.strip() if isinstance(level, str) else level for level in factor.levels])


def _from_objects(factor: Factor) -> Column:
    """Give objects the type that they share, or else make them text."""
    kinds = set(map(type, factor.levels))
    if kinds and kinds <= {bool, np.bool_}:
        return logical(factor.spread(factor.levels, False, bool), factor.codes < 0)
    if all(issubclass(kind, Real | Decimal) for kind in kinds):
        return factor.spread(factor.levels, np.nan)
    for shared in (datetime.date, datetime.timedelta):
        if all(issubclass(kind, shared) for kind in kinds):
            times = _from_times(pd.Series([*factor.levels, None], dtype=object), shared is datetime.date)
            return np.asarray(times[factor.codes])
    text = factor if kinds == {str} else factor.relabel(list(map(label, factor.levels)))
    if len(text.levels) > limits.GROUPS:  # Identifiers or dates, whose order is never used.
        return text
    return text.reorder(sorted(range(len(text.levels)), key=lambda i: collation(str(text.levels[i]))))


def _not_a_column(name: str) -> OutliveError:
    return OutliveError(f"Column {name!r} must hold one number, date or label in each row.")
