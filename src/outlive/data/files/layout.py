"""Where the header lies among titles and empty rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outlive.data.files.cells import MISSING, MISSING_NUMBER, cell_text, is_value
from outlive.errors import listing

HEAD_ROWS = 120
"""How many rows are searched for the header, and how many at the end for footnotes."""

_UNIT = re.compile(
    r"[(\[].*[)\]]|%|[-:=+]{3,}|(in )?(hour|day|week|month|year|yr)s?|[mkµ]?[glm](/\w+)?|cm|percent"
    r"|\w+/\w+|.*\d ?=.*",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(19|20)\d\d")
_REMARK = re.compile(
    r"[*#†‡©].*\s|```|(notes?|footnotes?|sources?|abbreviations?|key) ?:|.*:$|n ?= ?\d+$|\(\d+ rows?\b"
    r"|(generated|exported|created|printed) (on|at|by)\b",
    re.IGNORECASE,
)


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
    values = value_columns([head[i] for i in full])
    if not values:
        return max(full, key=lambda i: (len(set(head[i]) - {""}), not is_remark(head[i])), default=None)
    start = first_data_row(head)
    data = [row for row in head[start : start + 30] if values_in(row, values)]
    used, shapes = {j for row in data for j, cell in enumerate(row) if cell}, label_shapes(data)

    def merit(i: int) -> tuple[int, ...]:
        names = {cell for j, cell in enumerate(head[i]) if cell and j in used}
        like_data = bool(shapes & label_shapes([head[i]]))
        return len(names), not is_remark(head[i]), not like_data, not is_units(head[i]), i

    rows = (i for i in full if i < start and (_could_name(head[i], values) or _names_years(head, i)))
    return max(rows, key=merit, default=None)


def first_data_row(head: Sequence[Sequence[str]]) -> int:
    """The position of the first row whose columns of numbers mostly hold one."""
    full = _full_rows(head)
    values = value_columns([head[i] for i in full])
    rows = (i for i in full if not is_remark(head[i]) and not _names_years(head, i))
    return next((i for i in rows if 2 * values_in(head[i], values) > len(values)), len(head))


def with_joined_header(table: Table) -> Table:
    """One name a column, from a header of two rows: groups of columns above, and their members below."""
    names, body, width = table.names, table.body, table.body.shape[1]
    first, *rest = row_texts(body[:HEAD_ROWS])
    unnamed = [j for j in value_columns(rest) if first[j] and not any(names[j : j + 1])]
    upper: Sequence[str]
    lower: Sequence[str]
    if unnamed and _could_name(first, unnamed) and not any(map(is_value, first)):
        upper, lower, body = names, first, body[1:]
    elif table.above and sum(map(bool, table.above[-1])) > 1:
        upper, lower = table.above[-1], names
    else:
        return table
    upper, lower = ([*row, *[""] * width][:width] for row in (upper, lower))
    groups = (next(filter(None, upper[j::-1]), "") for j in range(width))
    joined = [
        f"{group} {own}".strip()
        if own and lower.count(own) > 1
        else own or (top if body[j].notna().any() else "")
        for j, (group, top, own) in enumerate(zip(groups, upper, lower, strict=True))
    ]
    return replace(table, names=joined, body=body)


def label_shapes(rows: Sequence[Sequence[str]]) -> set[tuple[int, str]]:
    """Each label with its column, and any digits masked, so that P9 is seen to belong with P1."""
    cells = {(j, cell) for row in rows for j, cell in enumerate(row) if cell}
    return {(j, re.sub(r"\d+", "0", cell)) for j, cell in cells if not is_value(cell)}


def _names_years(head: Sequence[Sequence[str]], i: int) -> bool:
    """Whether the row is names and then calendar years in turn, above a row that has no years."""
    years = [cell for cell in head[i] if is_value(cell)]
    if len(years) < 2 or not all(map(_YEAR.fullmatch, years)) or is_value(head[i][0]):
        return False
    below = [cell for row in head[i + 1 : i + 2] for cell in row]
    return set(np.diff(list(map(int, years)))) <= {1, -1} and not any(map(_YEAR.fullmatch, below))


def _full_rows(head: Sequence[Sequence[str]]) -> list[int]:
    """The rows that fill most of the table's usual width, as titles do not."""
    widths = [sum(map(bool, row)) for row in head]
    wide = sorted(width for width in widths if width > 1)
    usual = wide[len(wide) // 2] if 4 * len(wide) > sum(map(bool, widths)) or len(wide) > 2 else 1
    return [i for i, width in enumerate(widths) if 2 * width > usual]


def is_remark(row: Sequence[str]) -> bool:
    return _REMARK.match(next(filter(None, row))) is not None


def value_columns(rows: Sequence[Sequence[str]]) -> list[int]:
    """The columns that mostly hold numbers or dates, judged by the lower rows."""
    lower = rows[len(rows) // 2 :][:12]
    width = max(map(len, lower), default=0)
    return [j for j in range(width) if 2 * sum(values_in(row, [j]) for row in lower) >= len(lower)]


def values_in(row: Sequence[str], columns: Sequence[int]) -> int:
    return sum(is_value(row[j]) for j in columns if j < len(row))


def _could_name(row: Sequence[str], values: Sequence[int]) -> bool:
    """Whether it has words above the numbers."""
    words = [row[j] for j in values if j < len(row) and row[j] not in MISSING | MISSING_NUMBER]
    return any(re.match(r"[^\d<>]*[^\W\d]|%|\d+(st|nd|rd|th)", word) for word in words)


def is_units(row: Sequence[str]) -> bool:
    """Dashes and N/A may stand beside units, but alone they are missing values."""
    words = [cell for cell in row if cell not in MISSING | MISSING_NUMBER]
    return bool(words) and all(map(_UNIT.fullmatch, words))


def row_texts(rows: pd.DataFrame) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in rows.to_numpy(dtype=object)]
