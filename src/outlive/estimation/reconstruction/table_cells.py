"""A file, frame, array or dict as plain cells, with any header among them.

Digitisers write no header, or two, and a printed table has its times where the header would be. So nothing is
taken for a header here.
"""

import os
import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.data.file_rows import file_rows
from outlive.data.files.cells import MISSING, MISSING_NUMBER, cell_text, decimal_marks, readings
from outlive.data.files.read import read_table, reading
from outlive.data.files.source import Source
from outlive.errors import OutliveError

AnyTable: TypeAlias = pd.DataFrame | Source | Mapping[Any, Any] | ArrayLike
CellValue: TypeAlias = float | str
"""A finite number, or else text, which is empty if the cell is missing."""
NumberedRows: TypeAlias = dict[int, list[CellValue]]
"""Rows of one length, by their numbers."""

TIME_NAME = re.compile(r"time|day|week|month|year|^[tx]$|^t\W?risk", re.IGNORECASE)


def read_cells(table: AnyTable) -> NumberedRows:
    """The cells, without empty rows and columns. A frame's header is above its row 1.

    >>> read_cells({"month": [0, 6], "alive": ["100%", None]})
    {0: ['month', 'alive'], 1: [0.0, 100.0], 2: [6.0, '']}
    """
    if isinstance(table, str | os.PathLike) or hasattr(table, "read"):
        raw, marks = _file_rows(table)
    else:
        raw, marks = _frame_rows(_frame(table)), set()
    texts = (
        cell_text(cell).removesuffix("%") for row in raw.values() for cell in row if isinstance(cell, str)
    )
    marks |= decimal_marks(readings(text.strip()) for text in texts)
    mark, width = min(marks) if len(marks) == 1 else None, max(map(len, raw.values()), default=0)
    rows = {n: [*(_cell(cell, mark) for cell in row), *[""] * (width - len(row))] for n, row in raw.items()}
    used = [j for j in range(width) if any(row[j] != "" for row in rows.values())]
    if not used:
        raise OutliveError("The table is empty. Give two columns, with time first.")
    return {n: [row[j] for j in used] for n, row in rows.items() if any(cell != "" for cell in row)}


def _file_rows(source: Any) -> tuple[dict[int, Sequence[object]], set[str]]:
    """A file's rows, with those that the reader took for titles and a header put back, and its decimal marks."""
    with reading(source):
        table = read_table(source)
    rows: dict[int, Sequence[object]] = dict(enumerate(table.above, 1))
    if table.names:
        rows[min(len(rows) + 1, table.body.index[0] - 1)] = table.names
    rows.update(zip(table.body.index, table.body.to_numpy(dtype=object).tolist(), strict=True))
    return rows, set(table.decimal_marks)


def _frame_rows(frame: pd.DataFrame) -> dict[int, Sequence[object]]:
    positions = np.arange(len(frame))
    numbers = positions + 1 if (found := file_rows(frame, positions)) is None else found
    rows: dict[int, Sequence[object]] = {}
    if not all(isinstance(name, Integral) for name in frame):  # Whole numbers alone are positions.
        for n, names in enumerate(frame.columns.to_frame().T.to_numpy(), 1 - frame.columns.nlevels):
            # pandas calls a column "Unnamed: 1" where a file's header is empty.
            rows[n] = ["" if str(name).startswith("Unnamed: ") else name for name in names]
    rows.update(zip(numbers.tolist(), frame.to_numpy(dtype=object).tolist(), strict=True))
    return rows


def _frame(table: AnyTable) -> pd.DataFrame:
    """A frame, array, list of pairs or dict as a frame, with any times or names in its index as a column."""
    if isinstance(table, pd.DataFrame | pd.Series):
        is_data = table.ndim == 1 or table.shape[1] == 1 or table.index.dtype.kind == "O"
        return (
            table.reset_index() if is_data or TIME_NAME.search(str(table.index.name)) else pd.DataFrame(table)
        )
    try:
        if isinstance(table, Mapping):
            by_time = all(np.isscalar(value) for value in table.values())
            return pd.DataFrame(list(table.items()) if by_time else dict(table))
        cells = np.atleast_2d(np.asarray(table, dtype=object))
        if hasattr(table, "columns"):
            return pd.DataFrame(cells, columns=list(table.columns))
        is_sequences = len(cells) == 2 < cells.shape[1] and isinstance(cells[0, 0], Real)
        return pd.DataFrame(cells.T if is_sequences else cells)
    except ValueError:
        raise OutliveError("Give a table of two columns of the same length, with time first.") from None


def _cell(cell: object, mark: str | None) -> CellValue:
    """A finite number, or else text. 1,234 stays text unless the table's decimal `mark` is known."""
    if isinstance(cell, Real) and not isinstance(cell, bool) and np.isfinite(float(cell)):
        return float(cell)
    text = cell_text(cell)
    point, comma = readings(text.removesuffix("%").strip())
    numbers = {point, comma} - {None}
    number = numbers.pop() if len(numbers) == 1 else {".": point, ",": comma, None: None}[mark]
    if number is not None and np.isfinite(number):
        return number
    return "" if text in MISSING or text.casefold() in MISSING_NUMBER else text
