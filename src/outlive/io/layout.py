"""Which rows are the header and which are data, among titles, units, totals and footnotes."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import SupportsFloat

import numpy as np
import pandas as pd

from outlive.arrays import Floats, Ints
from outlive.errors import OutliveError, listing
from outlive.io.cells import MISSING, MISSING_NUMBER, cell_text, is_number, is_value, readings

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
_PLACEHOLDER = re.compile(
    r"un?k(nown)?|missing|pending|tb[cd]|n[/.]?[adekr]\.?|not? .*|lost\b.*|ongoing", re.IGNORECASE
)
_SUM = re.compile(r".*\b(sub)?totals?\b.*|(sum|summe|gesamt)\b( \(.*\))?:?", re.IGNORECASE)
_SUMMARY = re.compile(rf"{_SUM.pattern}|(mean|average|median|count|overall)( \(.*\))?:?", re.IGNORECASE)
# Stable disease, a no or a name, unless it lies beneath a summary.
_SPREAD = re.compile(r"(n|sd|se|std\.? ?dev\.?|min|max)(imum)?:?", re.IGNORECASE)


@dataclass(frozen=True)
class TableLayout:
    """A file's cells before they are typed.

    `body` has columns 0, 1, ... and the file's row numbers as its index. `names` is empty without a header.
    `assumed` has the columns whose text was not Unicode, and came with no word of its encoding.
    """

    names: Sequence[str]
    body: pd.DataFrame
    above: Sequence[Sequence[str]] = ()
    separator: str | None = None
    decimal_marks: frozenset[str] = frozenset()
    units: Sequence[str] = ()
    notes: tuple[str, ...] = ()
    assumed: Container[int] = ()

    def name(self, column: int) -> str:
        return (self.names[column] if column < len(self.names) else "") or f"column_{column + 1}"


def rows_phrase(rows: Sequence[int] | pd.Index) -> str:
    return f"row{'s' if len(rows) > 1 else ''} {listing(rows)}"


def find_header(head: Sequence[Sequence[str]]) -> int | None:
    """The position of the row of column names, or None if the data come first.

    It is the row with most names above the first row of data. Of equals, it is the lowest that is not a
    remark, a row of units, or a row of data whose numbers are missing.
    """
    full = _full_rows(head)
    values = value_columns([head[i] for i in full])
    if not values:
        return max(full, key=lambda i: (len(set(head[i]) - {""}), not _is_remark(head[i])), default=None)
    start = first_data_row(head)
    data = [row for row in head[start : start + 30] if _values_in(row, values)]
    used, shapes = {j for row in data for j, cell in enumerate(row) if cell}, _label_shapes(data)

    def merit(i: int) -> tuple[int, ...]:
        row, years = head[i], _names_years(head, i)
        own = {j for j, _ in _label_shapes([row]) - shapes if not _PLACEHOLDER.fullmatch(row[j])}
        names = {cell for j, cell in enumerate(row) if cell and j in used and (years or j in own)}
        return len(names), not _is_remark(row), not shapes & _label_shapes([row]), not _is_units(row), i

    rows = (i for i in full if i < start and (_could_name(head[i], values) or _names_years(head, i)))
    return max(rows, key=merit, default=None)


def first_data_row(head: Sequence[Sequence[str]]) -> int:
    """The position of the first row whose columns of numbers mostly hold one."""
    full = _full_rows(head)
    values = value_columns([head[i] for i in full])
    rows = (i for i in full if not _is_remark(head[i]) and not _names_years(head, i))
    return next((i for i in rows if 2 * _values_in(head[i], values) > len(values)), len(head))


def with_joined_header(table: TableLayout) -> TableLayout:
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


def _label_shapes(rows: Sequence[Sequence[str]]) -> set[tuple[int, str]]:
    """Each label with its column, and any digits masked, so that P9 is seen to belong with P1."""
    cells = {(j, cell) for row in rows for j, cell in enumerate(row) if cell}
    return {(j, re.sub(r"\d+", "0", cell)) for j, cell in cells if not is_value(cell)}


def _names_years(head: Sequence[Sequence[str]], i: int) -> bool:
    """Whether the row heads columns with calendar years: in turn, or as WHO and Eurostat write them."""
    years = [cell for cell in head[i] if is_value(cell)]
    below = [cell for row in head[i + 1 : i + 2] for cell in row]
    if not years or not all(map(_YEAR.fullmatch, years)) or any(map(_YEAR.fullmatch, below)):
        return False
    in_turn = set(np.diff(list(map(int, years)))) in ({1}, {-1}) and not is_value(head[i][0])
    above_header = not head[i][0] and not any(map(is_value, below))
    return in_turn or above_header or "\\time" in "".join(head[i]).casefold()


def _full_rows(head: Sequence[Sequence[str]]) -> list[int]:
    """The rows that fill most of the table's usual width, as titles do not."""
    widths = [sum(map(bool, row)) for row in head]
    wide = sorted(width for width in widths if width > 1)
    usual = wide[len(wide) // 2] if 4 * len(wide) > sum(map(bool, widths)) or len(wide) > 2 else 1
    return [i for i, width in enumerate(widths) if 2 * width > usual]


def _is_remark(row: Sequence[str]) -> bool:
    return _REMARK.match(next(filter(None, row))) is not None


def value_columns(rows: Sequence[Sequence[str]]) -> list[int]:
    """The columns that mostly hold numbers or dates, judged by the lower rows."""
    lower = rows[len(rows) // 2 :][:12]
    width = max(map(len, lower), default=0)
    return [j for j in range(width) if 2 * sum(_values_in(row, [j]) for row in lower) >= len(lower)]


def _values_in(row: Sequence[str], columns: Sequence[int]) -> int:
    return sum(is_value(row[j]) for j in columns if j < len(row))


def _could_name(row: Sequence[str], values: Sequence[int]) -> bool:
    """Whether it has words above the numbers."""
    words = [row[j] for j in values if j < len(row) and row[j] not in MISSING | MISSING_NUMBER]
    return any(re.match(r"[^\d<>]*[^\W\d]|%|\d+(st|nd|rd|th)", word) for word in words)


def _is_units(row: Sequence[str]) -> bool:
    """Dashes and N/A may stand beside units, but alone they are missing values."""
    words = [cell for cell in row if cell not in MISSING | MISSING_NUMBER]
    return bool(words) and all(map(_UNIT.fullmatch, words))


def row_texts(rows: pd.DataFrame) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in rows.to_numpy(dtype=object)]


def trim(table: TableLayout) -> TableLayout:
    """Leave out a row of units, totals and footnotes, saying which."""
    body, notes = table.body, list(table.notes)
    if titles := [number for number, row in enumerate(table.above, 1) if any(row)]:
        notes.append(f"Skipped {rows_phrase(titles)}, above the table.")
    if len(body) > 1 and _is_units(first := row_texts(body[:1])[0]) and not any(map(is_value, first)):
        notes.append(f"Skipped row {body.index[0]}, which holds units.")
        table, body = replace(table, units=first), body[1:]
    if body.empty:
        raise OutliveError("It has no rows of data. Check that the export finished.")
    data = _without_footer(body)
    if len(data) < len(body):
        notes.append(f"Skipped {rows_phrase(body.index.difference(data.index))}: totals or notes.")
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
    """Without the last rows that are totals or prose, and without subtotals if it ends in a total."""
    last = body[-HEAD_ROWS:]
    rows = dict(zip(last.index, row_texts(last), strict=True))
    upper = list(rows.values())[: (len(rows) + 1) // 2]
    below_gap = max(last.index[1:][np.diff(last.index) > 1], default=np.inf)
    shapes = _label_shapes(upper)
    footer: list[int] = []
    footnotes = []
    for number in last.index[:0:-1]:
        if _is_footnote(rows[number], upper, number >= below_gap):
            footnotes.append(number)
            continue
        footer.insert(0, number)
        labels = {text for _, text in _label_shapes([rows[number]]) - shapes}
        if not any(_SUMMARY.fullmatch(text) or _SPREAD.fullmatch(text) for text in labels):
            break
    body = body.drop(footnotes) if footnotes else body
    if any(_SUM.fullmatch(cell) for number in footer for cell in rows[number]):
        body = body.drop(_subtotals(body))
    label = None
    for number in [number for number in footer if number in body.index]:
        row, above = rows[number], body.loc[: number - 1]
        if label is not None and _SPREAD.fullmatch(row[label]):
            body = body.drop(number)
        elif _is_summary(row, above):
            body, label = body.drop(number), _summary_label(row)
        elif _may_be_summary(row, above, body):
            raise OutliveError(
                f"Row {number} is labelled like a total or an average, but its cells do not show that it is "
                "one. If it is, delete it. If it is a patient, move it up among the others."
            )
    return body


def _is_footnote(row: Sequence[str], data: Sequence[Sequence[str]], below_gap: bool) -> bool:
    """Whether it is a remark, or prose where the rows of `data` have none."""
    filled, values = [cell for cell in row if cell], value_columns(data)
    if not filled or _label_shapes([row]) & _label_shapes(data):
        return False
    if _is_remark(row):
        return 2 * _values_in(row, values) <= len(values)
    if any(map(is_value, filled)) or len(row) == 1:
        return False
    first = next(j for j, cell in enumerate(row) if cell)
    prose = len(filled[0].split()) > 2
    if below_gap and values:
        return prose or len(filled) == 1
    return prose and len(filled) == 1 and not any(" " in other[first] or any(other[:first]) for other in data)


def _summary_label(row: Sequence[str]) -> int | None:
    return next((j for j, cell in enumerate(row) if _SUMMARY.fullmatch(cell)), None)


def _sums(row: Sequence[str], above: pd.DataFrame, least: int) -> int | None:
    """How many of its numbers sum `least` or more values above, or None unless all are figures from above."""
    sums, label = 0, _summary_label(row)
    numbers = [j for j, cell in enumerate(row) if is_number(cell)]
    for j in sorted(numbers, key=lambda j: above[j].dtype.kind == "O"):
        column = _numbers(above[j])
        centre = np.median if label is not None and "median" in row[label].casefold() else np.mean
        if _shows(row[j], column.sum()):
            sums += int(np.count_nonzero(column > 0)) >= least
        elif not (_shows(row[j], len(above)) or (len(column) and _shows(row[j], centre(column)))):
            return None
    return sums if numbers else None


def _is_summary(row: Sequence[str], above: pd.DataFrame) -> bool:
    """Whether its numbers are worked out from the rows above, and it is not a patient's by chance."""
    label = _summary_label(row)
    sums = _sums(row, above, least=5 if label is None else 3)
    if sums is None or (label is None and not sums):
        return False
    recent = row_texts(above[-HEAD_ROWS:])
    unlike_others = _has_gaps(row, recent) or any(
        not is_value(row[j]) or _is_no_code(row[j], above[j]) for j in value_columns(recent) if row[j]
    )
    only_sums = sums == sum(map(is_number, row)) and any(map(_SUM.fullmatch, row))
    return unlike_others or only_sums or sums > 1


def _may_be_summary(row: Sequence[str], above: pd.DataFrame, body: pd.DataFrame) -> bool:
    """Whether a row has more of a total about it than a label such as Average, which a patient may have."""
    if (label := _summary_label(row)) is None:
        return False
    recent = row_texts(above[-HEAD_ROWS:])
    if label in value_columns(recent):
        return True
    numbers = {j: _numbers(pd.Series([cell]))[0] for j, cell in enumerate(row) if is_number(cell)}
    unusual = _sums(row, above, 1) is not None or any(
        _is_no_code(row[j], above[j]) or number >= 2 * _numbers(above[j]).max(initial=0) > 0
        for j, number in numbers.items()
    )
    if numbers and not unusual and _SUM.fullmatch(row[label]):
        return False
    among_identifiers = len({other[label] for other in recent}) == len(recent) > 3
    unique = int((body[label] == row[label]).sum()) <= 1
    return unusual + unique + (_has_gaps(row, recent) or among_identifiers) >= 2


def _has_gaps(row: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Whether it lacks a cell that every other row has."""
    return any(not cell and all(other[j] for other in others) for j, cell in enumerate(row))


def _is_no_code(text: str, column: pd.Series) -> bool:
    """Whether a column of 0 and 1, such as the events, could not hold this."""
    return len(column) > 2 and set(_numbers(column[-HEAD_ROWS:])) == {0, 1} and not {0, 1} & {*readings(text)}


def _shows(text: str, value: SupportsFloat) -> bool:
    """Whether the text is this value, to as many decimals as it has."""
    decimals = re.search(r"[.,](\d+)$", text)
    slack = max(0.51 * 10.0 ** -len(decimals[1]) if decimals else 0, 1e-9 * abs(float(value)))
    return any(abs(number - float(value)) <= slack for number in readings(text) if number is not None)


def _numbers(column: pd.Series) -> Floats:
    """The cells that are numbers."""
    if column.dtype.kind not in "ifb":
        found = (readings(cell_text(cell)) for cell in column.tolist())
        column = pd.Series([comma if point is None else point for point, comma in found], dtype=float)
    values = column.to_numpy(float)
    return values[finite] if not (finite := np.isfinite(values)).all() else values


def _subtotals(body: pd.DataFrame) -> pd.Index:
    """The rows with the word total that sum up those since the last such row."""
    texts = (body[j].astype(str) for j in body.columns if body[j].dtype.kind == "O")
    marked = np.any([text.str.contains("total", case=False, na=False) for text in texts], axis=0)
    found, start = [], 0
    for i in np.flatnonzero(marked)[:HEAD_ROWS]:
        if i > start and _is_summary(row_texts(body[i : i + 1])[0], body[start:i]):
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
