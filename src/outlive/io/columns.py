"""Giving each column its type: numbers, dates, booleans or labels."""

import datetime
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from outlive.arrays import Ints
from outlive.errors import Option, OutliveError, listing
from outlive.formula.table import ColumnNote, commonest_spellings
from outlive.formula.values import collation, normalise_label
from outlive.io.cells import MISSING, MISSING_NUMBER, Reading, cell_text, decimal_marks, readings
from outlive.io.layout import TableLayout, rows_phrase

_SAMPLE = 2000


@dataclass(frozen=True)
class _Distinct:
    """A column that is not yet typed, as its distinct cells and each row's position among them."""

    name: str
    column: pd.Series

    @cached_property
    def cells(self) -> list[object]:
        """In order of appearance, as `codes` numbers them, or in the order of a factor's levels."""
        if _is_factor(self.column):
            return list(self.column.cat.categories.tolist())
        return list(pd.Series(self.column.unique(), dtype=object).dropna().tolist())

    @cached_property
    def codes(self) -> Ints:
        codes = self.column.cat.codes if _is_factor(self.column) else pd.factorize(self.column)[0]
        return np.asarray(codes, dtype=np.intp)

    @cached_property
    def texts(self) -> list[str]:
        return ["" if (text := cell_text(cell)) in MISSING else text for cell in self.cells]

    @cached_property
    def counts(self) -> list[int]:
        return list(np.bincount(self.codes + 1, minlength=len(self.cells) + 1)[1:].tolist())

    @cached_property
    def numbers(self) -> dict[int, Reading]:
        """The cells that are numbers, by position; none unless the column is mostly numbers."""
        if _is_factor(self.column):
            return {}
        found = {
            i: (float(cell),) * 2 if isinstance(cell, float) else readings(text)
            for i, (cell, text) in enumerate(zip(self.cells, self.texts, strict=True))
            if text and text.casefold() not in MISSING_NUMBER
        }
        numbers = {i: reading for i, reading in found.items() if reading != (None, None)}
        if len(numbers) in (0, len(found)):
            return numbers
        share = sum(self.counts[i] for i in numbers) / sum(self.counts[i] for i in found)
        return numbers if share >= 0.5 or 2 * len(numbers) > len(found) else {}

    def spread(self, values: pd.Series) -> pd.Series:
        """Each row's entry in `values`, which has one for each distinct cell."""
        return pd.Series(values.array.take(self.codes, allow_fill=True), index=self.column.index)


def typed_columns(
    table: TableLayout, decimal: str | None = None, keep_labels: bool = False
) -> tuple[dict[int, pd.Series], list[ColumnNote]]:
    """The table's columns by position, but for empty ones without a name, and notes on how they were read."""
    columns = {j: table.body[j] for j in range(table.body.shape[1])}
    columns = {j: c for j, c in columns.items() if any(table.names[j : j + 1]) or c.notna().any()}
    untyped = {j: _Distinct(table.name(j), c) for j, c in columns.items() if _needs_typing(c)}
    marks = set(table.decimal_marks).union(*(decimal_marks(d.numbers.values()) for d in untyped.values()))
    notes: list[ColumnNote] = []
    for j, column in columns.items():
        if j not in untyped:
            columns[j] = _plain(column)
        elif untyped[j].numbers:
            mark = decimal or _decimal_mark(untyped[j], marks, table.separator)
            columns[j] = _numbers(untyped[j], mark, strict=decimal is not None)
        else:
            columns[j] = _words(untyped[j], keep_labels, j in table.assumed, notes)
        if j in table.assumed:
            notes += _encoding_note(table.name(j), untyped[j].texts if j in untyped else [])
    return columns, notes


def _is_factor(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def _needs_typing(column: pd.Series) -> bool:
    """Columns of lists stay as they are. So do long ones of identifiers or dates that begin and end tidily."""
    if column.dtype.kind != "O":
        return False
    if column.dtype == object and any(map(pd.api.types.is_list_like, column.dropna()[:1])):
        return False
    if len(column) <= _SAMPLE or _is_factor(column) or not pd.api.types.is_string_dtype(column):
        return True
    sample = _Distinct("", pd.concat([column[:100], column[-100:]]))
    return 2 * len(sample.cells) < len(sample.column) or bool(sample.numbers) or sample.texts != sample.cells


def _plain(column: pd.Series) -> pd.Series:
    """NumPy numbers, whole where they can be, so that 12 and 12.0 give the same column in every format."""
    if column.dtype.kind == "b":
        return column if column.hasnans else column.astype(bool)
    if column.dtype.kind not in "iuf" or column.dtype in (np.int64, np.uint64):
        return column
    if column.dtype.kind == "i" and column.abs().max() > 2**53:  # As floats, long identifiers would merge.
        return column if column.hasnans else column.astype(np.int64)
    values = np.asarray(column, float) if column.dtype == float else column.to_numpy(float, na_value=np.nan)
    whole = all(((part == np.rint(part)) & (abs(part) < 2**53)).all() for part in (values[:50], values))
    return pd.Series(values.astype(np.int64) if whole else values, index=column.index, copy=False)


def _decimal_mark(column: _Distinct, in_file: set[str], separator: str | None) -> str:
    """The mark shown by the column's own numbers or else the file's. Without one, 1,234 is refused."""
    marks = decimal_marks(column.numbers.values()) or in_file
    doubtful = [i for i, (a, b) in column.numbers.items() if a is not None and b is not None and a != b]
    if len(marks) == 1 or not doubtful:
        return min(marks, default=".")
    texts = [column.texts[i] for i in doubtful]
    if not marks and not any("," in text for text in texts):
        all_have_points = len(doubtful) == len(column.numbers)
        if separator == "," or (separator != ";" and all_have_points):
            return "."
    small, large = sorted(value or 0 for value in column.numbers[doubtful[0]])
    rows = rows_phrase(column.column.index[np.isin(column.codes, doubtful)])
    raise OutliveError(
        f"Column {column.name!r} is ambiguous in {rows}: {texts[0]} could be {small:g} or {large:g}. Name the"
        " decimal mark with ",
        Option("decimal", "."),
        " or ",
        Option("decimal", ","),
        ".",
    )


def _numbers(column: _Distinct, mark: str, strict: bool) -> pd.Series:
    """Numbers; or, if some cells are not, text in which the numbers have a decimal point."""
    values = np.full(len(column.cells), np.nan)
    for i, reading in column.numbers.items():
        first, other = reading if mark == "." else reading[::-1]
        values[i] = other if first is None and not strict else first
    texts = [text if text.casefold() not in MISSING_NUMBER else "" for text in column.texts]
    if not any(texts[i] for i in np.flatnonzero(np.isnan(values))):
        return _plain(column.spread(pd.Series(values)))
    shown = [
        text if value != value or (text.isascii() and text.isdigit()) else cell_text(value)
        for text, value in zip(texts, values.tolist(), strict=True)
    ]
    return column.spread(pd.Series([text or None for text in shown]))


def _words(column: _Distinct, keep_labels: bool, assumed: bool, notes: list[ColumnNote]) -> pd.Series:
    texts = column.texts
    filled = [cell for cell, text in zip(column.cells, texts, strict=True) if text]
    if not filled:
        return pd.Series(np.nan, index=column.column.index)
    if all(isinstance(cell, datetime.date) for cell in filled):
        return column.spread(pd.Series(np.array(texts, "M8[us]")))
    if {text.casefold() for text in texts} <= {"true", "false", ""}:
        truths = [text.casefold() == "true" if text else None for text in texts]
        return _plain(column.spread(pd.Series(truths, dtype="boolean")))
    merged, key = texts, partial(_spelling, assumed)
    # In identifiers, case may matter.
    if len(texts) <= max(20, len(column.column) / 2) and len(set(map(key, texts))) < len(set(texts)):
        merged = commonest_spellings(texts, column.counts, key)
    changes = dict.fromkeys(
        f"{old!r} as {new!r}" for old, new in zip(texts, merged, strict=True) if old != new
    )
    if changes and not keep_labels:
        text = "In column {!r}, read {}; keep_labels=True or --keep-labels keeps them apart."
        found = ("labels that differ in case or spacing as one", listing(changes))
        notes.append(ColumnNote(column.name, *(text.format(column.name, each) for each in found)))
    if merged == column.cells and column.column.dtype == pd.Series([""]).dtype:
        return column.column
    labels = pd.Series([text or None for text in (texts if keep_labels else merged)])
    # A model takes categories as they are declared, whereas it might merge plain text again.
    if _is_factor(column.column):
        labels = labels.astype(pd.CategoricalDtype(labels.dropna().unique(), column.column.cat.ordered))
    elif changes and keep_labels:
        labels = labels.astype(pd.CategoricalDtype(sorted(labels.dropna().unique(), key=collation)))
    return column.spread(labels)


def _spelling(assumed: bool, text: str) -> tuple[str, ...]:
    """What labels share if they differ only in case, spacing or a full stop.

    Letters that were `assumed` must match exactly. So must the next, which may be half of an East Asian one.
    """
    doubtful = re.findall(r"[^\0-\x7f]+.?", text) if assumed else []
    return normalise_label(unicodedata.normalize("NFKC", text).removesuffix(".") or text), *doubtful


def _encoding_note(name: str, labels: list[str]) -> list[ColumnNote]:
    example = next((text for text in (*labels, name) if not text.isascii()), None)
    text = (
        "Column {!r} is not Unicode, and was read as Western Windows text (cp1252){}. If that is wrong, name "
        "its encoding with encoding= or --encoding."
    )
    return (
        [ColumnNote(name, text.format(name, ""), text.format(name, f", as in {example!r}"))]
        if example
        else []
    )
