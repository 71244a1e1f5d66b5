"""The rows below the header that are not data: units, totals and footnotes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from outlive.arrays import Floats, Ints
from outlive.data.files.cells import cell_text, is_number, is_value, readings
from outlive.data.files.layout import (
    HEAD_ROWS,
    Table,
    is_remark,
    is_units,
    label_shapes,
    row_texts,
    rows_phrase,
    value_columns,
    values_in,
)
from outlive.errors import OutliveError

_STATISTIC = re.compile(r"(sum|summe|gesamt|mean|average|median|count|overall)( \(.*\))?:?", re.IGNORECASE)
# These may also be labels: a total resection, stable disease, no.
_TOTAL = re.compile(r".*\b(sub)?totals?\b.*", re.IGNORECASE)
_SPREAD = re.compile(r"(n|sd|se|std\.? ?dev\.?|min|max)(imum)?:?", re.IGNORECASE)


def trim(table: Table) -> Table:
    """Leave out a row of units, totals and footnotes, saying which."""
    body, notes = table.body, list(table.notes)
    if titles := [number for number, row in enumerate(table.above, 1) if any(row)]:
        notes.append(f"Skipped {rows_phrase(titles)}, above the table.")
    if len(body) > 1 and is_units(first := row_texts(body[:1])[0]) and not any(map(is_value, first)):
        notes.append(f"Skipped row {body.index[0]}, which holds units.")
        table, body = replace(table, units=first), body[1:]
    data = _without_footer(body)
    if len(data) < len(body):
        notes.append(f"Skipped {rows_phrase(body.index.difference(data.index))}: totals or notes.")
    if data.empty:
        raise OutliveError("It has no rows of data. Check that the export finished.")
    _refuse_header_rows(table.names, data)
    return replace(table, body=data, notes=tuple(notes))


def empty_rows(body: pd.DataFrame) -> Ints:
    """Their positions. Columns of numbers go first, as they rule out nearly every row at little cost."""
    if any(dtype.kind in "ib" for dtype in body.dtypes):  # These hold no missing value.
        return np.arange(0)
    empty = np.arange(len(body))
    for column in sorted(body.columns, key=lambda j: body[j].dtype.kind != "f"):
        cells = body[column] if len(empty) == len(body) else body[column].take(empty)
        blank = cells.isna().to_numpy()
        if cells.dtype.kind == "O":
            blank = blank | np.array([not cell_text(cell) for cell in cells.tolist()], dtype=bool)
        empty = empty[blank]
    return empty


def _without_footer(body: pd.DataFrame) -> pd.DataFrame:
    """Without the last rows that are totals or prose. Subtotals count only if the table ends in a total."""
    if len(body) < 2:
        return body
    last = body[-HEAD_ROWS:]
    rows = row_texts(last)
    upper = rows[: (len(rows) + 1) // 2]
    values, shapes = value_columns(upper), label_shapes(upper)
    gaps = np.flatnonzero(np.diff(last.index) > 1)
    below_gap = gaps[-1] + 1 if len(gaps) and values else len(rows)
    totalled = False
    for i in range(len(rows) - 1, 0, -1):
        if _is_summary(rows[i], body[:-1], values, i >= below_gap):
            totalled = True
        elif not _is_footnote(rows[i], values, i >= below_gap) or label_shapes([rows[i]]) & shapes:
            break
        body = body[:-1]
    if totalled or any(map(_TOTAL.fullmatch, row_texts(body[-1:])[0])):
        subtotals = _subtotals(body, values)
        if totalled or body.index[-1] in subtotals:
            return body.drop(subtotals)
    return body


def _is_footnote(row: Sequence[str], values: Sequence[int], below_gap: bool) -> bool:
    filled = [cell for cell in row if cell]
    if not filled:
        return False
    if is_remark(row):
        return 2 * values_in(row, values) <= len(values)
    if any(map(is_value, filled)) or len(row) == 1:
        return False
    prose = len(filled[0].split()) > 2
    return (prose or below_gap) if len(filled) == 1 else (prose and below_gap)


def _is_summary(row: Sequence[str], above: pd.DataFrame, values: Sequence[int], below_gap: bool) -> bool:
    """Whether it sums up the rows above, by its arithmetic or else by its one word and its shape."""
    words = [j for j, cell in enumerate(row) if cell and not is_value(cell)]
    if _adds_up(row, above, least=3 if any(map(_TOTAL.fullmatch, row)) else 5):
        return True
    if len(words) != 1 or not any(kind.fullmatch(row[words[0]]) for kind in (_STATISTIC, _TOTAL, _SPREAD)):
        return False
    [j], recent = words, row_texts(above[-HEAD_ROWS:])
    if _SPREAD.fullmatch(row[j]):
        return any(_STATISTIC.fullmatch(other[j]) for other in recent[-6:])
    if j in values:
        return True
    if sum(other[j] == row[j] for other in recent) > len(recent) / 10:
        return False
    if _STATISTIC.fullmatch(row[j]):
        return True
    usual = np.mean([list(map(bool, other)) for other in recent], axis=0) > 0.5
    return below_gap or (not all(compress(row, usual)) and _dwarfs(row, above))


def _dwarfs(row: Sequence[str], above: pd.DataFrame) -> bool:
    """Whether one of its numbers is at least twice any above it, or it has none."""
    numbers = _as_numbers(pd.Series(row))
    columns = np.flatnonzero(numbers == numbers)
    return not len(columns) or any(
        numbers[j] >= 2 * np.nanmax(_as_numbers(above[j]), initial=0) > 0 for j in columns
    )


def _adds_up(row: Sequence[str], above: pd.DataFrame, least: int) -> bool:
    """Whether each number is its column's sum or mean, and one is the sum of so many others that are not 0."""
    numbers = [j for j, cell in enumerate(row) if is_number(cell)]
    summed = False
    for j in sorted(numbers, key=lambda j: above[j].dtype.kind == "O"):
        column = _as_numbers(above[j])
        total = float(np.nansum(column))
        if _shows(row[j], total):
            summed |= int(np.count_nonzero(column > 0)) >= least
        elif not _shows(row[j], total / max(int(np.count_nonzero(column == column)), 1)):
            return False
    return summed and (len(numbers) > 1 or not all(map(is_value, row)))


def _shows(text: str, value: float) -> bool:
    """Whether the text is this value, to as many decimals as it has."""
    decimals = re.search(r"[.,](\d+)$", text)
    slack = max(0.51 * 10.0 ** -len(decimals[1]) if decimals else 0, 1e-9 * abs(value))
    return any(abs(number - value) <= slack for number in readings(text) if number is not None)


def _as_numbers(column: pd.Series) -> Floats:
    if column.dtype.kind in "ifb":
        return column.to_numpy(float)
    found = (readings(cell_text(cell)) for cell in column.tolist())
    return np.array([comma if point is None else point for point, comma in found], dtype=float)


def _subtotals(body: pd.DataFrame, values: Sequence[int]) -> pd.Index:
    """The rows with the word total that sum up those since the last such row."""
    texts = (body[j].astype(str) for j in body.columns if body[j].dtype.kind == "O")
    marked = np.any([text.str.contains("total", case=False, na=False) for text in texts], axis=0)
    found, start = [], 0
    for i in np.flatnonzero(marked)[:HEAD_ROWS]:
        if i > start and _is_summary(row_texts(body[i : i + 1])[0], body[start:i], values, False):
            found.append(i)
            start = i + 1
    return body.index[found]


def _refuse_header_rows(names: Sequence[str], body: pd.DataFrame) -> None:
    named = {j: name.casefold() for j, name in enumerate(names) if name and j in body.columns}
    if not named or any(body[j].dtype.kind in "ifb" for j in named):
        return
    for j, name in named.items():
        body = body[[cell_text(cell).casefold() == name for cell in body[j].tolist()]]
        if body.empty:
            return
    raise OutliveError(
        f"The header is repeated in {rows_phrase(body.index)}, so it may hold several tables. If they belong "
        "together, delete the repeats, and add a column that tells any groups apart."
    )
