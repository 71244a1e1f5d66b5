"""Delimited text: CSV, TSV and their relatives."""

import csv
import io
import re
import warnings
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from outlive.data.files import source
from outlive.data.files.cells import MISSING, cell_text, decimal_marks, is_number, is_value, readings
from outlive.data.files.layout import HEAD_ROWS, Table, find_header, first_data_row, rows_phrase
from outlive.data.files.trimming import empty_rows, trim
from outlive.errors import OutliveError

NOT_A_TABLE = "It is not a table in a format that can be read. Save it as xlsx, or as CSV in UTF-8."

_SEPARATORS = "\t;|,"  # Of two that fit equally, the rarer in ordinary text comes first.
_HINT = re.compile(rb'"?sep=([\t ,;|:^~])"?\s*?\n', re.IGNORECASE)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 1 << 20
_OTHER_FORMAT = re.compile(rb'\s*(<[!?a-z]|%PDF|\{\s*"|\[\s*\{)|.{0,999}[\x01-\x08]', re.DOTALL)


def read_text(raw: bytes, decimal: str | None, path: Path | None = None) -> Table:
    """Find the separator and header in the first rows, then leave the bulk to pandas.

    `path` is a file of exactly these bytes, which pandas can parse on several threads.
    """
    content = _as_utf8(raw)
    # Excel hides a first line such as "sep=;", so it has no row number.
    hint = _HINT.match(content)
    content = content[hint.end() :] if hint else content
    lines = [line.decode(errors="replace") for line in islice(io.BytesIO(content[:_HEAD_BYTES]), HEAD_ROWS)]
    separator = hint[1].decode() if hint else _find_separator(lines)
    head = _rows(lines, separator)
    header = find_header(head)
    start = first_data_row(head) if header is None else header + 1
    marks = _marks_in(head[start:])
    # Until the decimal mark is known, pandas must leave 1.234 and 1,234 as text, to be judged later.
    mark = decimal or (min(marks) if len(marks) == 1 else "." if separator == "," and not marks else "\x01")
    if not any(map(any, head)):
        raise OutliveError("It is empty. Check that the export finished.")
    body = _parse(
        content,
        path if content == raw.removeprefix(BOM_UTF8) else None,
        separator,
        mark,
        start,
        max(map(len, head)),
    )
    names = [] if header is None else [head[header][0].removeprefix("# "), *head[header][1:]]
    above = head[: start - bool(names)]
    if header == 0 and _has_row_names(lines, head, separator):
        names = ["", *names]
    table = trim(Table(names, body, above, separator, frozenset(marks)))
    _refuse_extra_cells(table)
    return table


def _as_utf8(raw: bytes) -> bytes:
    from charset_normalizer import from_bytes

    # Valid UTF-8 hardly ever arises by chance, however odd its symbols.
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=5)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise OutliveError(NOT_A_TABLE)
    content = (raw if match.encoding == "utf_8" else match.output()).replace(b"\0", b"")
    content = content.removeprefix(BOM_UTF8)
    if _OTHER_FORMAT.match(content):
        raise OutliveError(NOT_A_TABLE)
    if re.search(rb"\r[^\n]", content[:100_000]):
        content = re.sub(rb"\r\r\n|\r\n?", b"\n", content)
    return content


def _rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = list(reader)
    except csv.Error:
        raise OutliveError(
            f"Line {reader.line_num} has a cell of more than {csv.field_size_limit():,} characters. Check "
            "for a quotation mark that is never closed."
        ) from None
    source.check_shape(len(rows), max(map(len, rows), default=0), source.MOST_CELLS)
    return [[cell_text(cell) for cell in row] for row in rows]


def _find_separator(lines: Sequence[str]) -> str:
    """The separator that sets most numbers free, of those that give a header. A space comes last."""
    text = "".join(lines)
    present = [separator for separator in _SEPARATORS if separator in text]
    if len(present) == 1 and all(present[0] in line for line in lines):
        return present[0]
    heads = {separator: _rows(lines, separator) for separator in (*present, " ")}
    numbers = {
        separator: sum(is_value(cell) for row in split[-30:] for cell in row)
        for separator, head in heads.items()
        if 2 * len(split := [row for row in head if len(row) > 1]) >= min(4, sum(map(any, head)))
    }
    ranked = sorted(
        (separator for separator in numbers if separator != " " or numbers[" "]),
        key=lambda separator: (not numbers[separator], separator == " ", -numbers[separator]),
    )
    if headed := next((separator for separator in ranked if find_header(heads[separator]) is not None), None):
        return headed
    # One column of numbers, perhaps with decimal commas, under its name.
    if (
        "," not in text.partition("\n")[0]
        and ";" not in text
        and all(is_number(line.strip()) for line in lines[1:] if line.strip())
    ):
        return ";"
    return ranked[0] if ranked else ","


def _has_row_names(lines: Sequence[str], head: Sequence[Sequence[str]], separator: str) -> bool:
    """R's write.table starts each row with a quoted name of its own, and leaves that column out of the header."""
    names, *rows = head
    return (
        lines[0].rstrip() == separator.join(f'"{name}"' for name in names)
        and all(line.startswith('"') for line in lines)
        and all(len(row) == len(names) + 1 for row in rows)
        and len({row[0] for row in rows}) == len(rows)
        and not all(line.rstrip().endswith(separator) for line in lines[1:])
    )


def _marks_in(rows: Sequence[Sequence[str]]) -> set[str]:
    return decimal_marks(readings(cell) for row in rows for cell in row if "." in cell or "," in cell)


def _parse(
    content: bytes, path: Path | None, separator: str, decimal: str, start: int, width: int
) -> pd.DataFrame:
    """The rows from `start` on, indexed by their numbers in the file."""
    lines = _count_lines(content)
    # Skipping spaces slows the parser, and without quotes they can as well be stripped afterwards.
    spaced = separator == " " or b'"' in content or f"{separator} ".encode() in content[:_HEAD_BYTES]

    def parse(width: int, in_chunks: bool) -> pd.DataFrame:
        source.check_shape(lines, width, source.MOST_CELLS)
        return pd.read_csv(
            path or io.BytesIO(content),
            compression=None,
            sep=separator,
            decimal=decimal,
            header=None,
            names=range(width),
            skiprows=start,
            na_values=list(MISSING),
            keep_default_na=False,
            skipinitialspace=spaced,
            skip_blank_lines=False,
            low_memory=in_chunks,
        )

    try:
        with warnings.catch_warnings(action="error", category=pd.errors.DtypeWarning):
            body = parse(width, in_chunks=True)
    except (
        pd.errors.ParserError,
        pd.errors.DtypeWarning,
    ):  # A later row is wider, or its cells differ in type.
        body = parse(max(map(len, _records(content, separator))), in_chunks=False)
    body.index = pd.RangeIndex(start + 1, start + 1 + len(body))
    empty = body.index[empty_rows(body)].tolist()
    if (
        start + len(body) < lines
    ):  # Some cells span lines: a strict reader finds any quote that swallowed rows.
        written = ["".join(row).encode() for row in _records(content, separator)]
    elif empty:
        written = content.removesuffix(b"\n").rsplit(b"\n", lines - empty[0] + 1)
    # A row that spells out NA is a patient with missing values, not an empty row.
    blank = [row for row in empty if not re.search(rb"(?i)(?<![#\w/])n", written[row - body.index[-1] - 1])]
    return body.drop(blank) if blank else body


def _count_lines(content: bytes) -> int:
    """Counted in blocks that stay in the cache, which is several times faster than `bytes.count`."""
    blocks = np.array_split(np.frombuffer(content, np.uint8), len(content) // 200_000 + 1)
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks) + (content[-1:] != b"\n")


def _records(content: bytes, separator: str) -> Iterator[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    done = 0
    try:
        for row in csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True):
            done += 1
            yield row
    except csv.Error:
        raise OutliveError(
            f"A quotation mark in row {done + 1} is not closed where its cell ends. Remove it, or close it."
        ) from None


def _refuse_extra_cells(table: Table) -> None:
    width = len(table.names)
    if 0 < width < table.body.shape[1]:
        extra = table.body.iloc[:, width:].notna().any(axis=1)
        if extra.any():
            raise OutliveError(
                f"The header names {width} columns, but there are more cells in "
                f"{rows_phrase(table.body.index[extra])}. Put quotation marks round any value that contains "
                f"{table.separator!r}, or name every column (from R, write with row.names = FALSE)."
            )
