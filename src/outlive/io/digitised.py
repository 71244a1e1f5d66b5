"""The points of curves and the numbers at risk, in tables as digitisers export them and people type them."""

import os
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.arrays import Floats, Ints
from outlive.errors import Advice, Message, OutliveError, listing
from outlive.formula.table import file_rows
from outlive.io.cells import MISSING, MISSING_NUMBER, cell_text, decimal_marks, readings
from outlive.io.layout import rows_phrase
from outlive.io.read import read_table, reading
from outlive.io.source import Source

AnyTable: TypeAlias = pd.DataFrame | Source | Mapping[Any, Any] | ArrayLike
CellValue: TypeAlias = float | str
"""A finite number, or else text, which is empty if the cell is missing."""
NumberedRows: TypeAlias = dict[int, list[CellValue]]
"""Rows of one length, by their numbers."""

TIME_NAME = re.compile(r"time|day|week|month|year|^[tx]$|^t\W?risk", re.IGNORECASE)


def read_cells(table: AnyTable) -> NumberedRows:
    """The cells, without empty rows and columns. A frame's header is above its row 1.

    Digitisers write no header, or two, and a printed table has its times where the header would be. So nothing is
    taken for a header here.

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


@dataclass(frozen=True)
class TimedValues:
    """Survival or numbers at risk as they were given, with each one's row for a refusal to quote."""

    time: Floats
    value: Floats
    rows: Ints

    def refuse(self, bad: ArrayLike, fault: str, fix: str = "Check it against the figure.") -> None:
        if np.any(bad):
            raise OutliveError(
                f"{fault} in {rows_phrase(np.unique(self.rows[np.asarray(bad)]).tolist())}. {fix}"
            )


Tabular: TypeAlias = AnyTable | TimedValues

FROM_TIME_ZERO = "The numbers at risk must start at time 0, with the number of patients in the arm."

_ONE_ARM = Message(
    "Keep one arm's, or ", Advice("give the points as a dict by arm.", "name the arm's column with --arms.")
)

_SURVIVAL = re.compile(r"surv|percent|prob|estimate|%|^(s|y|os|pfs)$", re.IGNORECASE)
_AT_RISK = re.compile(r"(?<!t)(?<!t.)risk|at.?risk|^n$", re.IGNORECASE)
_ARM = re.compile(r"\barm|group|treatment|trt|strat|curve|dataset", re.IGNORECASE)
_TALLY = re.compile(r"censor|event|death", re.IGNORECASE)
_BRACKETED = re.compile(r"\s*[(\[][\d\s.,;%/]+[)\]]$")
_STARTS_AS_NUMBER = re.compile(r"[-+~<>]?[.,]?\d")


def curves_by_arm(points: Tabular) -> dict[Hashable, TimedValues]:
    """The curves in a table or a dict by arm. A table's only curve has the name None."""
    if not (isinstance(points, Mapping) and _holds_tables(points)):
        return _curves(points)
    return {arm: _named(_curves(table), arm, "points") for arm, table in points.items()}


def risk_by_arm(at_risk: Tabular, arms: Sequence[Hashable]) -> dict[Hashable, TimedValues]:
    """Each arm's numbers at risk, from a dict by arm or a table with a column or row for each."""
    if list(arms) == [None]:
        tables = _risk_tables(at_risk)
        if len(tables) > 1:
            raise OutliveError(
                f"There is one curve, but numbers at risk for {listing(map(repr, tables))}. ", _ONE_ARM
            )
        return {None: next(iter(tables.values()))}
    if isinstance(at_risk, Mapping) and (
        _holds_tables(at_risk) or all(isinstance(value, Real) for value in at_risk.values())
    ):
        given: Mapping[Hashable, Tabular] = at_risk
    else:
        given = _risk_tables(at_risk, arms)
    by_key = {arm_key(name): table for name, table in given.items()}
    if absent := [repr(arm) for arm in arms if arm_key(arm) not in by_key]:
        named = [repr(name) for name in given if name is not None]
        raise OutliveError(
            f"There are no numbers at risk for {listing(absent)}{f', only for {listing(named)}' if named else ''}. ",
            Advice(
                "Give a dict by arm, or a table",
                "Name the arms with --arms, and give --at-risk for each, or one table",
            ),
            " with the times and a column or row named after each arm.",
        )
    return {arm: _named(_risk_tables(by_key[arm_key(arm)]), arm, "numbers at risk", arms) for arm in arms}


def arm_key(name: object) -> str:
    """An arm's name without the case and spacing in which two tables may differ."""
    return " ".join(cell_text(name).casefold().split())


def _holds_tables(mapping: Mapping[Any, Any]) -> bool:
    """Whether this is a dict of tables, and not the columns or pairs of one."""
    return any(
        isinstance(value, os.PathLike | Mapping | TimedValues)
        or (isinstance(value, str) and isinstance(_count(value.removesuffix("%")), str))
        or hasattr(value, "read")
        or np.asarray(value, dtype=object).ndim > 1
        for value in mapping.values()
    )


def _named(
    found: Mapping[Hashable, TimedValues], arm: Hashable, what: str, arms: Iterable[Hashable] = ()
) -> TimedValues:
    """The entry with the arm's name, or else the only one, unless it has the name of another of the `arms`."""
    by_key = {arm_key(name): values for name, values in found.items()}
    if arm_key(arm) in by_key:
        return by_key[arm_key(arm)]
    if len(found) > 1 or by_key.keys() & map(arm_key, arms):
        raise OutliveError(
            f"The {what} given for {arm!r} are those of {listing(map(repr, found))}. Check the arms' names."
        )
    return next(iter(found.values()))


# Curves


def _curves(table: Tabular) -> dict[Hashable, TimedValues]:
    if isinstance(table, TimedValues):
        return {None: table}
    rows = read_cells(table)
    return _side_by_side(rows) or {None: _one_curve(rows)}


def _side_by_side(rows: NumberedRows) -> dict[Hashable, TimedValues]:
    """WebPlotDigitizer's export of all data: a row of names, X and Y for each curve, and blanks where one ends."""
    numbers, cells = list(rows), list(rows.values())
    header = next((i for i, row in enumerate(cells) if _pairs_named(row) > 1), None)
    if header is None:
        return {}
    size = _pairs_named(cells[header])
    names = [cell_text(cell) for cell in cells[header - 1][: 2 * size]] if header else []
    pairs = list(zip(names[::2], names[1::2], strict=True))
    if len({arm_key(name) for name, other in pairs if name and other in ("", name)}) < size:
        raise OutliveError(
            f"The row above row {numbers[header]} must give each curve a name of its own, above its first "
            "column and without commas."
        )
    curves: dict[Hashable, TimedValues] = {}
    for j, (name, _) in enumerate(pairs):
        if own := {
            n: pair for n in numbers[header + 1 :] if (pair := rows[n][2 * j : 2 * j + 2]) != ["", ""]
        }:
            curves[name] = _timed(own, 0, 1, f"points of {name!r}")
    return curves


def _pairs_named(row: list[CellValue]) -> int:
    """How often a header repeats its first two names, X and Y, before any others. 0 if it is no such row."""
    pair, size = row[:2], row.count(row[0])
    is_header = all(isinstance(cell, str) and cell for cell in pair) and len(set(pair)) == 2
    return size if is_header and row[: 2 * size] == pair * size else 0


def _one_curve(rows: NumberedRows) -> TimedValues:
    names, data = _below_header(rows)
    time, survival = _columns_named(names, data, _SURVIVAL) or _two_columns(names, data)
    for j, column in enumerate(zip(*data.values(), strict=True)):
        labels = all(isinstance(cell, str) and cell for cell in column) or _ARM.search(names[j])
        if j not in (time, survival) and (
            (labels and 1 < len(set(column)) <= len(column) / 2) or _restarts(data, time, j)
        ):
            raise OutliveError(
                f"Column {names[j] or j + 1!r} divides the points into several curves. ", _ONE_ARM
            )
    return _timed(data, time, survival, "points")


def _restarts(data: NumberedRows, time: int, code: int) -> bool:
    """Whether time is 0 in several rows that differ in a column of a few codes."""
    codes = {row[code] for row in data.values()}
    return len({row[code] for row in data.values() if row[time] == 0}) == len(codes) > 1


def _two_columns(names: list[str], data: NumberedRows) -> tuple[int, int]:
    columns = _number_columns(names, data)
    if len(columns) != 2:
        raise OutliveError(
            f"The points need two columns of numbers, time and survival, but have {len(columns)}"
            f"{': ' if any(names) else ''}{listing(filter(None, names))}. ",
            _ONE_ARM,
        )
    return (columns[1], columns[0]) if _is_time(names[columns[1]], _SURVIVAL) else (columns[0], columns[1])


# Numbers at risk


def _risk_tables(table: Tabular, arms: Iterable[Hashable] = ()) -> dict[Hashable, TimedValues]:
    """Each column or row of counts by its name. Times without a count are passed over."""
    if isinstance(table, TimedValues):
        return {None: table}
    rows = read_cells({0: table} if isinstance(table, Real) else table)
    rows = {n: [_count(cell) for cell in row] for n, row in rows.items()}
    found = _row_per_arm(rows) or _column_per_arm(rows, set(map(arm_key, arms)))
    if not any(0 in counts.time for _, counts in found):
        raise OutliveError(FROM_TIME_ZERO)
    names = [arm_key(name) for name, _ in found]
    if len(set(names)) < len(names):
        raise OutliveError(
            f"The numbers at risk have {len(names)} sets of counts, and each needs a name of its own. "
            "Name each after its arm, or keep one arm's."
        )
    return {name or None: counts for name, counts in found}


def _column_per_arm(rows: NumberedRows, arms: set[str]) -> list[tuple[str, TimedValues]]:
    names, data = _below_header(rows, numbered=True)
    columns = _number_columns(names, data)
    named = _columns_named(names, data, _AT_RISK)
    if _is_guyot_layout(data):
        time, counts = 1, [4]
    elif named and not arms & {arm_key(name) for name in names}:
        time, counts = named[0], [named[1]]
    elif len(columns) > 1:
        others = [j for j in columns if arm_key(names[j]) not in arms] or columns
        time = next((j for j in others if _is_time(names[j], _AT_RISK)), others[0])
        counts = [j for j in columns if j != time]
    else:
        raise OutliveError("The numbers at risk need two columns of numbers, or two rows: times and counts.")
    return [
        (names[j], _timed({n: row for n, row in data.items() if row[j] != ""}, time, j, "numbers at risk"))
        for j in counts
    ]


def _is_guyot_layout(data: NumberedRows) -> bool:
    """survHE's file, under any names: interval, time, its first and last rows of the points, and number at risk."""
    rows = list(data.values())
    return all(len(row) == 5 and row[0] == i for i, row in enumerate(rows, 1)) and rows[0][1:3] == [0, 1]


def _row_per_arm(rows: NumberedRows) -> list[tuple[str, TimedValues]]:
    """The table as it is printed: a row of times, above or below a row for each arm. Empty if it is not."""
    # Running totals of events or of censoring start at 0 as times do, and are left out.
    counted = {n: row for n, row in rows.items() if _numbers(row)}
    counted = {
        n: row
        for n, row in counted.items()
        if _numbers(row)[0] or not _TALLY.search(str(row[0])) or TIME_NAME.search(str(row[0]))
    }
    axes = [n for n, row in counted.items() if _is_time_axis(_numbers(row))]
    if len(axes) != 1 or len(counted) < 2:
        return []
    axis = counted.pop(axes[0])
    zero = axis.index(0)
    times = _trimmed(axis[zero:])
    labelled = all(isinstance(next(cell for cell in row if cell != ""), str) for row in counted.values())
    # A table of columns may start with such a row too. Its times then rise down the first column instead.
    first_column = [row[0] for row in rows.values() if isinstance(row[0], float)]
    falling = all(_numbers(row)[1:] == sorted(_numbers(row)[1:], reverse=True) for row in counted.values())
    if not labelled and (not falling or _could_be_columns(first_column, rows)):
        return []
    arms = []
    for n, row in counted.items():
        name, counts = _label_and_counts(row, zero, len(times))
        if len(counts) > len(times):
            raise OutliveError(
                f"Row {n} of the numbers at risk has more counts than row {axes[0]} has times."
            )
        pairs = [[time, count] for time, count in zip(times, counts, strict=False) if count != ""]
        for number, cells in zip((axes[0], n), zip(*pairs, strict=True), strict=True):
            if texts := [cell for cell in cells if isinstance(cell, str)]:
                _refuse_text({number: texts[0]}, "numbers at risk")
        time, count = np.array(pairs, dtype=float).T
        arms.append((name, TimedValues(time, count, np.full(len(time), n))))
    return arms


def _is_time_axis(numbers: Sequence[float]) -> bool:
    return len(numbers) > 1 and numbers[0] == 0 and bool((np.diff(numbers) > 0).all())


def _could_be_columns(first_column: Sequence[float], rows: NumberedRows) -> bool:
    """Whether each column of counts falls as the first rises, whichever way round the rows are."""
    data = sorted((row for row in rows.values() if isinstance(row[0], float)), key=lambda row: float(row[0]))
    return 0 in first_column and all(
        _numbers(column) == sorted(_numbers(column), reverse=True)
        for column in list(zip(*data, strict=True))[1:]
    )


def _label_and_counts(row: list[CellValue], zero: int, size: int) -> tuple[str, list[CellValue]]:
    """An arm's name and up to `size` counts. Where spaces part the cells, a name or "150 (0)" takes several."""
    row = _trimmed([cell for cell in row if not (isinstance(cell, str) and _BRACKETED.fullmatch(cell))])
    start = next(j for j, cell in enumerate(row) if isinstance(cell, float))
    if zero < start and row[zero] == "":
        start = zero
    # Counts never rise, so a surplus number below the next is part of a name, as in "Arm 1" or "Drug 10 mg".
    while len(row) - start > size:
        cell, following = row[start : start + 2]
        if isinstance(cell, float) and isinstance(following, float) and cell >= following:
            break
        start += 1
    return " ".join(cell_text(cell) for cell in row[:start]).strip(), row[start:]


def _count(cell: CellValue) -> CellValue:
    """A count without the number censored or the percentage printed after it. In a count, 1,234 is whole."""
    if isinstance(cell, str):
        whole = [number for number in readings(_BRACKETED.sub("", cell)) if number is not None]
        return max(whole, default=cell)
    return cell


# Columns


def _below_header(rows: NumberedRows, numbered: bool = False) -> tuple[list[str], NumberedRows]:
    """The columns' names, and the rows of data. With `numbered`, names other than the first may be numbers.

    Data start at the first row of numbers. A row just above that looks like a spoilt point is one too, so that
    it is refused, and not lost as a header or title.
    """
    numbers, cells = list(rows), list(rows.values())
    below = cells[len(cells) // 2 :]
    columns = [j for j in range(len(cells[0])) if any(isinstance(row[j], float) for row in below)]
    start = next(
        (
            i
            for i, row in enumerate(cells)
            if len(_numbers([row[j] for j in columns])) > 1 and isinstance(row[columns[0]], float)
        ),
        len(cells) - 1,
    )
    while start and _is_spoilt(cells[start - 1], numbered or numbers[start - 1] < 1):
        start -= 1
    header = cells[start - 1] if start else []
    is_title = sum(cell != "" for cell in header) < 2
    names = [""] * len(cells[0]) if is_title else [cell_text(cell) for cell in header]
    return names, dict(list(rows.items())[start:])


def _is_spoilt(row: list[CellValue], may_be_numbered: bool) -> bool:
    """Whether a row with text in it is data, and not a title or the columns' names."""
    first, *others = (str(cell) for cell in row if cell != "")
    if not others and re.search(r"[^\W\d]{3}", first):
        return False  # A title, even if it starts with a year.
    if _STARTS_AS_NUMBER.match(first) and row[0] != "":
        return True
    return bool(_numbers(row)) and not (may_be_numbered or TIME_NAME.search(first))


def _is_time(name: str, value: re.Pattern[str]) -> bool:
    return bool(TIME_NAME.search(name) and not value.search(name))


def _columns_named(names: list[str], data: NumberedRows, value: re.Pattern[str]) -> tuple[int, int] | None:
    """The columns of time and of the value, where the names leave no doubt."""
    columns = _number_columns(names, data)
    times = [j for j in columns if _is_time(names[j], value)]
    values = [j for j in columns if value.search(names[j])]
    return (times[0], values[0]) if len(times) == len(values) == 1 else None


def _number_columns(names: list[str], data: NumberedRows) -> list[int]:
    """The columns that hold numbers, but for a first of three or more that only numbers the rows."""
    rows = list(data.values())
    columns = [j for j in range(len(names)) if any(isinstance(row[j], float) for row in rows)]
    if len(columns) > 2 and not TIME_NAME.search(names[columns[0]]):
        first = [row[columns[0]] for row in rows]
        # Times may also be 0, 1, 2, but the next column then holds counts or survival, which start above 0.
        from_zero = first == list(range(len(rows))) and rows[0][columns[1]] == 0
        if from_zero or first == list(range(1, len(rows) + 1)):
            return columns[1:]
    return columns


def _timed(data: NumberedRows, time: int, value: int, what: str) -> TimedValues:
    _refuse_text(
        {n: row[j] for n, row in data.items() for j in (value, time) if isinstance(row[j], str)}, what
    )
    pairs = np.array([(row[time], row[value]) for row in data.values()], dtype=float).reshape(-1, 2)
    return TimedValues(pairs[:, 0], pairs[:, 1], np.array(list(data), dtype=np.intp))


def _refuse_text(texts: Mapping[int, CellValue], what: str) -> None:
    if texts:
        text = str(next(iter(texts.values())))
        is_ambiguous = "," in text or "." in text
        fix = (
            "Write it with a decimal point, and no mark for thousands."
            if is_ambiguous and any(readings(text))
            else "Correct it, or delete its row."
        )
        shown = repr(text) if text else "it is missing"
        raise OutliveError(
            f"A cell of the {what} is not a number in {rows_phrase(list(texts))}: {shown}. {fix}"
        )


def _numbers(cells: Iterable[CellValue]) -> list[float]:
    return [cell for cell in cells if isinstance(cell, float)]


def _trimmed(cells: list[CellValue]) -> list[CellValue]:
    return cells[: max(j for j, cell in enumerate(cells) if cell != "") + 1]
