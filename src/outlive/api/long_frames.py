"""The times that users ask a curve about, and the long frames that answer."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.arrays import Floats, Ints
from outlive.errors import OutliveError, listing
from outlive.estimation.step_estimate import as_times


def checked(values: ArrayLike, name: str, most: float = np.inf) -> Floats:
    """One or more numbers from 0 to `most`, as a vector."""
    allowed = "numbers of 0 or more" if most == np.inf else f"numbers from 0 to {most:g}"
    try:
        if np.asarray(values).dtype.kind in "mM":
            raise TypeError
        numbers = as_times(values)
    except (TypeError, ValueError):
        raise OutliveError(f"{name} must be {allowed}, not {values!r}.") from None
    wrong = numbers[~((numbers >= 0) & (numbers <= most))]
    if len(wrong):
        raise OutliveError(f"{name} must be {allowed}, not {listing(wrong)}.")
    return numbers


def long_frame(labels: pd.DataFrame, parts: Sequence[Mapping[str, ArrayLike]]) -> pd.DataFrame:
    """Stack the parts, each beside its row of `labels`."""
    stacked = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    rows = np.arange(len(parts)).repeat([np.size(next(iter(part.values()))) for part in parts])
    return labelled(labels, rows, stacked)


def labelled(labels: pd.DataFrame, rows: Ints, values: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """Columns of values, after the given rows of `labels`. A label whose name is taken gains "_"."""
    columns = {
        f"{name}_" if name in values else str(name): label.array.take(rows) for name, label in labels.items()
    }
    return pd.DataFrame({**columns, **values}, copy=False)
