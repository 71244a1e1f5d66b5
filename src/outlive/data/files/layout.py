"""Where the table lies among titles, empty rows and footnotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outlive.data.files.cells import MISSING, MISSING_NUMBER, cell_text, is_value
from outlive.errors import OutliveError, listing

HEAD_ROWS = 120
"""How many rows are searched for the header, and how many at the end for footnotes."""

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-–—%]|(in )?(hour|day|week|month|year|yr)s?|[mkµ]?[glm](/\w+)?|cm|percent"
    r"|\w+/\w+|.*\d ?=.*",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"[*#†‡©].*\s|```|(notes?|footnotes?|sources?|abbreviations?|key) ?:|.*:$", re.IGNORECASE
)
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median|count):?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """A file's cells before they are typed.

    `body` has columns 0, 1, ... and the file's row numbers as its index. `names` is empty without a header.
    """

    names: Sequence[str]
    body: pd.DataFrame
    above: Sequence[Sequence[str]] = ()
    separator: str | None = None
    decimal_marks: frozenset[str] = frozenset()
    units: Sequence[str] = ()
    notes: tuple[str, ...] = ()

    def name(self, column: int) -> str:
        return (self.names[column] if column < len(self.names) else "") or f"column_{column + 1}"


def rows_phrase(rows: Sequence[int] | pd.Index) -> str:
    return f"row{'s' * (len(rows) > 1)} {listing(rows)}"


def find_header(head: Sequence[Sequence[str]]) -> int | None:
    """The position of the row of column names, or None if the data come first.

    It is the row with most names above the first row of data. Of equals, it is the lowest that is not a
    remark, a row of units, or a row of data whose numbers are missing.
    """
    full = _full_rows(head)
    values = _value_columns([head[i] for i in full])
    if not values:
        return max(full, key=lambda i: (len(set(head[i]) - {""}), not _is_remark(head[i])), default=None)
    start = first_data_row(head)
    data = [row for row in head[start : start + 30] if _values_in(row, values)]
    cells = {(j, cell) for row in data for j, cell in enumerate(row) if cell}
    used = {j for j, _ in cells}

    def merit(i: int) -> tuple[int, ...]:
        names = {cell for j, cell in enumerate(head[i]) if cell and j in used}
        like_data = not cells.isdisjoint(enumerate(head[i]))
        return len(names), not _is_remark(head[i]), not like_data, not _is_units(head[i]), i

    return max((i for i in full if i < start and _could_name(head[i], values)), key=merit, default=None)


def first_data_row(head: Sequence[Sequence[str]]) -> int:
    """The position of the first row whose columns of numbers mostly hold one."""
    full = _full_rows(head)
    values = _value_columns([head[i] for i in full])
    rows = (i for i in full if not _is_remark(head[i]))
    return next((i for i in rows if 2 * _values_in(head[i], values) > len(values)), len(head))


def trim(table: Table) -> Table:
    """Leave out empty rows, a row of units, and totals and footnotes below the data, saying which."""
    body, notes = _without_empty_rows(table.body), list(table.notes)
    if titles := [number for number, row in enumerate(table.above, 1) if any(row)]:
        notes.append(f"Skipped {rows_phrase(titles)}, above the table.")
    if len(body) > 1 and _is_units(first := row_texts(body[:1])[0]) and not any(map(is_value, first)):
        notes.append(f"Skipped row {body.index[0]}, which holds units.")
        table, body = replace(table, units=first), body[1:]
    if count := _footer_length(body):
        notes.append(f"Skipped {rows_phrase(body.index[-count:])}: totals or notes below the table.")
        body = body[:-count]
    if body.empty:
        raise OutliveError("It has no rows of data. Check that the export finished.")
    _refuse_header_rows(table.names, body)
    return replace(table, body=body, notes=tuple(notes))


def _full_rows(head: Sequence[Sequence[str]]) -> list[int]:
    """The rows that fill most of the table's usual width, as titles do not."""
    widths = [sum(map(bool, row)) for row in head]
    wide = sorted(width for width in widths if width > 1)
    usual = wide[len(wide) // 2] if 4 * len(wide) > sum(map(bool, widths)) or len(wide) > 2 else 1
    return [i for i, width in enumerate(widths) if 2 * width > usual]


def _is_remark(row: Sequence[str]) -> bool:
    return _REMARK.match(next(filter(None, row))) is not None


def _value_columns(rows: Sequence[Sequence[str]]) -> list[int]:
    """The columns that mostly hold numbers or dates, judged by the lower rows."""
    lower = rows[len(rows) // 2 :][:12]
    width = max(map(len, lower), default=0)
    return [j for j in range(width) if 2 * sum(_values_in(row, [j]) for row in lower) >= len(lower)]


def _values_in(row: Sequence[str], columns: Sequence[int]) -> int:
    return sum(is_value(row[j]) for j in columns if j < len(row))


def _could_name(row: Sequence[str], values: Sequence[int]) -> bool:
    """Whether it has words above the numbers."""
    words = [row[j] for j in values if j < len(row) and row[j] not in MISSING | MISSING_NUMBER]
    return any(re.match(r"[^\d<>]*[^\W\d]|%", word) for word in words)


def _is_units(row: Sequence[str]) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in row if cell)


def row_texts(rows: pd.DataFrame) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in rows.to_numpy(dtype=object)]


def _without_empty_rows(body: pd.DataFrame) -> pd.DataFrame:
    """Columns of numbers go first, as they rule out nearly every row at little cost."""
    if any(dtype.kind in "ib" for dtype in body.dtypes):  # These hold no missing value.
        return body
    empty = np.arange(len(body))
    for column in sorted(body.columns, key=lambda j: body[j].dtype.kind not in "ifb"):
        cells = body[column] if len(empty) == len(body) else body[column].take(empty)
        blank = cells.isna().to_numpy()
        if cells.dtype.kind == "O":
            blank = blank | np.array([not cell_text(cell) for cell in cells.tolist()], dtype=bool)
        empty = empty[blank]
        if not len(empty):
            return body
    return body.drop(body.index[empty])


def _footer_length(body: pd.DataFrame) -> int:
    """How many of the last rows are totals or prose."""
    last = body[-HEAD_ROWS:]
    if len(last) < 2 or all(dtype.kind in "ifb" for dtype in last.dtypes):
        return 0
    rows = row_texts(last)
    values = _value_columns(rows[: (len(rows) + 1) // 2])
    gaps = np.flatnonzero(np.diff(last.index) > 1)
    below_gap = gaps[-1] + 1 if len(gaps) and values else len(rows)
    for count, i in enumerate(range(len(rows) - 1, 0, -1)):
        if not (_is_footnote(rows[i], values, i >= below_gap) or _is_summary(rows[i], values, body)):
            return count
    return len(rows) - 1


def _is_footnote(row: Sequence[str], values: Sequence[int], below_gap: bool) -> bool:
    filled = [cell for cell in row if cell]
    if _is_remark(row):
        return 2 * _values_in(row, values) <= len(values)
    if any(map(is_value, filled)) or len(row) == 1:
        return False
    prose = len(filled[0].split()) > 2
    return (prose or below_gap) if len(filled) == 1 else (prose and below_gap)


def _is_summary(row: Sequence[str], values: Sequence[int], body: pd.DataFrame) -> bool:
    """Whether its only word is one such as "Total", which is not also a label in that column."""
    words = [j for j, cell in enumerate(row) if cell and not is_value(cell)]
    if len(words) != 1 or any(row[: words[0]]) or not _SUMMARY.fullmatch(word := row[words[0]]):
        return False
    return words[0] in values or sum(cell_text(cell) == word for cell in body[words[0]].tolist()) == 1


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
