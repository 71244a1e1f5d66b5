"""The long frames that predictions come in."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.arrays import Ints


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
