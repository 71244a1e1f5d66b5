"""Named numbers and matrices, as objects or as text pasted from R or a spreadsheet."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, takewhile, zip_longest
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
    """Numbers by name, from a dict, a Series, or text with the names above the numbers or before them.

    >>> read_vector("> coef(fit)\\n shape  scale \\n 0.32   2.44")
    {'shape': 0.32, 'scale': 2.44}
    """
    pairs: Sequence[tuple[object, object]] = []
    if isinstance(given, str):
        pairs = list(_pasted_pairs(given))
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
        names, rows = _pasted_rows(given)
    elif isinstance(given, pd.DataFrame):
        frame = given.set_index(given.columns[0]) if given.shape[1] == len(given) + 1 else given
        labelled = (axis for axis in (frame.index, frame.columns) if not is_integer_dtype(axis))
        names = [str(name) for name in next(labelled, ())]
        rows = (frame[frame.index] if set(frame.index) == set(frame.columns) else frame).to_numpy()
    try:
        rows = [np.atleast_1d(np.asarray(row, float)) for row in ([rows] if is_number(rows) else rows)]
        if [len(row) for row in rows] == list(range(1, len(rows) + 1)):
            rows = [np.pad(row, (0, len(rows) - len(row)), constant_values=np.nan) for row in rows]
        return names, np.array(rows).reshape(len(rows), len(rows))
    except (TypeError, ValueError):
        raise OutliveError("The covariance or Cholesky factor must be a square matrix of numbers.") from None


def read_numbers(given: object) -> Any:
    """The numbers in pasted text, without any names. Anything else is returned as it is."""
    return [x for line in _lines(given) for x in _split(line)[1]] if isinstance(given, str) else given


def _lines(text: str) -> list[str]:
    """Without blank ones, R's prompts, or a knitted document's marks."""
    lines = (
        line.strip().removeprefix("#>").removeprefix("##").replace("−", "-") for line in text.splitlines()
    )
    return [line for line in lines if line.strip() and not line.startswith(">")]


def _split(line: str) -> tuple[str, list[float]]:
    """The text that a line starts with, and the numbers that it ends with."""
    cells = line.split()
    count = len(list(takewhile(lambda cell: not isnan(number(cell)), reversed(cells))))
    return " ".join(cells[: len(cells) - count]), list(map(number, cells[len(cells) - count :]))


def _pasted_pairs(text: str) -> Iterator[tuple[str, float]]:
    lines = _lines(text)
    if all(name and values for name, values in map(_split, lines)):
        yield from (
            (name.strip(), number(value)) for name, value in (line.rsplit(maxsplit=1) for line in lines)
        )
        return
    for header, row in zip_longest(lines[::2], lines[1::2], fillvalue=""):
        (words, values), names = _split(row), header.split("\t" if "\t" in header else None)
        if len(names) > len(values) and "\t" not in row:
            # A name has spaces. R aligns each to the right with its value, so count from the lines' ends.
            ends = [len(header) - len(row) + match.end() for match in re.finditer(r"\S+", row)]
            if all(end > 0 and header[end - 1 : end + 1].rstrip() == header[end - 1] for end in ends):
                names = [header[start:end] for start, end in pairwise([0, *ends])]
        if words or len(names) != len(values):
            raise OutliveError(
                f"Cannot match the names in {header.strip()!r} with the numbers below. Give a dict."
            )
        yield from zip(names, values, strict=True)


def _pasted_rows(text: str) -> tuple[list[str], list[list[float]]]:
    """R prints a wide matrix in blocks of columns, each of which names the rows again."""
    rows: dict[str | int, list[float]] = defaultdict(list)
    header: list[str] = []
    for place, line in enumerate(_lines(text)):
        name, values = _split(line)
        if values:
            rows[name or place] += values
        else:
            header += line.split("\t" if "\t" in line else None)
    names = [key for key in rows if isinstance(key, str)] or header
    return [name.strip() for name in names if name[0] != "["], list(rows.values())
