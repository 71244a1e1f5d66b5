"""Named numbers and matrices, as objects or as text pasted from R or a spreadsheet."""

from collections import defaultdict
from collections.abc import Mapping
from math import isnan
from typing import Any, cast

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype

from outlive.arguments import is_number
from outlive.arrays import Floats
from outlive.errors import OutliveError
from outlive.formula.values import number


def read_vector(given: object) -> dict[str, float]:
    """Numbers by name, from a dict, a Series, or text in which names and numbers each come in order.

    >>> read_vector("> coef(fit)\\n shape  scale \\n 0.32   2.44")
    {'shape': 0.32, 'scale': 2.44}
    """
    pairs: list[tuple[object, object]] = []
    if isinstance(given, str):
        lines = _lines(given)
        names, values = ([each for line in lines for each in line[part]] for part in (0, 1))
        if len(names) != len(values):
            raise OutliveError(
                f"The text has {len(names)} names and {len(values)} numbers. Give a dict instead."
            )
        pairs = list(zip(names, values, strict=True))
    elif isinstance(given, Mapping | pd.Series):
        pairs = list(given.items())
    found = {str(name).strip(): value for name, value in pairs}
    if not pairs or len(found) < len(pairs):
        raise OutliveError('Give each parameter once, by name, as in {"shape": 1.4, "scale": 12}.')
    for name, value in found.items():
        if not is_number(value):
            raise OutliveError(f"{name} must be one finite number, not {value!r}.")
    return {name: float(cast(float, value)) for name, value in found.items()}


def read_matrix(given: object) -> tuple[list[str], Floats]:
    """The names of a square matrix's rows, if it has any, and its values. A lower triangle is filled with NaN.

    >>> read_matrix("  a  b\\na 4  1\\nb 1  9")
    (['a', 'b'], array([[4., 1.],
           [1., 9.]]))
    """
    names: list[str] = []
    rows: Any = given
    if isinstance(given, str):
        # R prints a wide matrix in blocks of columns, each of which names the rows again.
        by_name: dict[str | int, list[float]] = defaultdict(list)
        for place, (words, numbers) in enumerate(line for line in _lines(given) if line[1]):
            by_name[" ".join(words) or place] += numbers
        names, rows = (
            [key for key in by_name if isinstance(key, str) and key[0] != "["],
            list(by_name.values()),
        )
    elif isinstance(given, pd.DataFrame):
        frame = given.set_index(given.columns[0]) if given.shape[1] == len(given) + 1 else given
        if not is_integer_dtype(frame.columns):
            names = [str(name) for name in (frame.columns if is_integer_dtype(frame.index) else frame.index)]
            frame = frame[frame.index] if set(frame.index) == set(frame.columns) else frame
        rows = frame.to_numpy()
    try:
        rows = [np.atleast_1d(np.asarray(row, float)) for row in ([rows] if is_number(rows) else rows)]
        if [len(row) for row in rows] == list(range(1, len(rows) + 1)):
            rows = [np.pad(row, (0, len(rows) - len(row)), constant_values=np.nan) for row in rows]
        return names, np.array(rows).reshape(len(rows), len(rows))
    except (TypeError, ValueError):
        raise OutliveError("The covariance or Cholesky factor must be a square matrix of numbers.") from None


def _lines(text: str) -> list[tuple[list[str], list[float]]]:
    """Each line's words and its numbers. R's prompts and a knitted document's marks are left out."""
    lines = (
        line.removeprefix("#>").removeprefix("##").replace("−", "-")
        for line in map(str.strip, text.splitlines())
    )
    cells = [line.split("\t") if "\t" in line else line.split() for line in lines if not line.startswith(">")]
    return [
        (
            [cell.strip() for cell in row if cell.strip() and isnan(number(cell))],
            [x for x in map(number, row) if not isnan(x)],
        )
        for row in cells
    ]
