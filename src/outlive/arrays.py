"""The array types that every layer uses."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = Ints | slice


def as_vector(values: ArrayLike) -> Floats:
    """One or more numbers as a vector."""
    return np.asarray(values, dtype=float).reshape(-1)
