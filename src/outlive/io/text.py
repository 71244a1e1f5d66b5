"""Delimited text: CSV, TSV and their relatives."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO

import numpy as np
import pandas as pd

from outlive.errors import OutliveError
from outlive.io import source
from outlive.io.cells import MISSING, cell_text, decimal_marks, readings
from outlive.io.layout import (
    HEAD_ROWS,
    TableLayout,
    empty_rows,
    find_header,
    first_data_row,
    rows_phrase,
    trim,
    value_columns,
)

_SEPARATORS = "\t;|, "  # Of two that fit equally, the rarer in ordinary text comes first.
_WIDTH_ROWS = 2000
_HINT = re.compile(r'"?sep=([\t ,;|:^~])"?\s*', re.IGNORECASE)
_OTHER_FORMAT = re.compile(r'\s*(<[!?a-z]|%PDF|\{\s*"|\[\s*\{)|.{0,999}[\x01-\x08]', re.DOTALL)


def read_text(stream: IO[bytes], decimal: str | None, encoding: str | None) -> TableLayout:
    """Find the separator and header in the first rows, then leave the bulk to pandas."""
    stream, assumed = _as_utf8(stream, encoding)
    first = next(_blocks(stream), b"").decode("utf-8-sig")
    if _OTHER_FORMAT.match(first):
        raise OutliveError(source.NOT_A_TABLE)
    lines = io.StringIO(first).readlines()
    if hint := _HINT.fullmatch("".join(lines[:1])):  # Excel hides this line, so it has no row number.
        stream.seek(0)
        stream, lines = io.BytesIO(stream.read().partition(b"\n")[2]), lines[1:]
    present = [each for each in _SEPARATORS if each in first or each == ";"]  # A lone column needs one too.
    separator = hint[1] if hint else max(present, key=partial(_fitness, lines[:HEAD_ROWS]))
    head = _cells(lines[:HEAD_ROWS], separator)
    if not any(map(any, head)):
        raise OutliveError("It is empty. Check that the export finished.")
    header = find_header(head)
    start = first_data_row(head) if header is None else header + 1
    marks = decimal_marks(readings(cell) for row in head[start:] for cell in row if {".", ","} & set(cell))
    # Until the decimal mark is known, pandas must leave 1.234 and 1,234 as text, to be judged later.
    mark = decimal or (min(marks) if len(marks) == 1 else "." if separator == "," and not marks else "\x01")
    body = _parse(stream, lines, separator, mark, start)
    names = [] if header is None else [head[header][0].removeprefix("# "), *head[header][1:]]
    if header == 0 and _has_row_names(lines[:HEAD_ROWS], head, separator):
        names = ["", *names]
    above, guessed = head[: start - bool(names)], range(body.shape[1] if assumed else 0)
    table = trim(TableLayout(names, body, above, separator, frozenset(marks), assumed=guessed))
    if names and (extra := table.body.iloc[:, len(names) :].notna()).any(axis=None):
        raise _extra_cells(table.body.index[extra.any(axis=1)], separator)
    return table


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Whole lines from the start, in blocks that stay in the cache. Loading a large file takes much longer."""
    stream.seek(0)
    return iter(lambda: stream.read(1 << 18) + stream.readline(), b"")


def _as_utf8(stream: IO[bytes], encoding: str | None) -> tuple[IO[bytes], bool]:
    """The content as pandas needs it, and whether its encoding was assumed."""
    block = next((block for block in _blocks(stream) if not block.isascii()), b"")
    # A line of UTF-16 may end one byte after its newline.
    used = encoding or source.encoding_of(block.removesuffix(b"\n") if len(block) % 2 else block)
    first = next(_blocks(stream), b"")
    if used == "utf_8" and b"\0" not in first and first.count(b"\r") == first.count(b"\r\n"):
        return stream, False
    stream.seek(0)
    text, copy = io.TextIOWrapper(stream, used), io.BytesIO()
    copy.writelines(part.replace("\0", "").encode() for part in iter(lambda: text.read(1 << 18), ""))
    return copy, not (encoding or used.startswith("utf"))


def _split(lines: Sequence[str] | IO[str], separator: str, strict: bool = False) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict))
    except csv.Error:
        raise OutliveError(
            f"A quotation mark in row {len(rows) + 1} is not closed where its cell ends. Remove it, or close it."
        ) from None
    return rows


def _cells(lines: Sequence[str], separator: str) -> list[list[str]]:
    rows = _split(lines, separator)
    source.check_shape(len(rows), max(map(len, rows), default=0), source.MOST_CELLS)
    return [[cell_text(cell) for cell in row] for row in rows]


def _fitness(lines: Sequence[str], separator: str) -> tuple[int, ...]:
    """A separator fits if it gives columns of numbers, or divides every line, under a header. A space is last."""
    rows = [row for row in _cells(lines, separator) if any(row)]
    values, divided = len(value_columns(rows)), sum(len(row) > 1 for row in rows)
    fits = bool(values) or (separator != " " and divided == len(rows))
    return fits, find_header(rows) is not None, separator != " ", values, 2 * divided > len(rows)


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


def _parse(stream: IO[bytes], first: list[str], separator: str, decimal: str, start: int) -> pd.DataFrame:
    """The rows from `start` on, indexed by their numbers in the file. It is as wide as its `first` or last lines."""
    lines, quoted, block = 0, False, b""
    for block in _blocks(stream):
        lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) + (block[-1:] != b"\n")
        quoted = quoted or b'"' in block
    last = [line.decode() for line in block.removesuffix(b"\n").rsplit(b"\n", HEAD_ROWS)[1:]]
    width = max(map(len, _split(first[:_WIDTH_ROWS], separator) + _split(last, separator)))
    source.check_shape(lines, width, source.MOST_CELLS)

    def parsed(in_chunks: bool) -> pd.DataFrame:
        stream.seek(0)
        return pd.read_csv(
            getattr(stream, "name", stream),  # A path is parsed on several threads.
            compression=None,
            sep=separator,
            decimal=decimal,
            header=None,
            names=range(width),
            skiprows=start,
            na_values=list(MISSING),
            keep_default_na=False,
            # This slows the parser, and without quotes the spaces can as well be stripped afterwards.
            skipinitialspace=quoted or separator == " " or f"{separator} " in "".join(first),
            skip_blank_lines=False,
            low_memory=in_chunks,
        )

    def written() -> list[list[str]]:
        stream.seek(0)
        return _split(io.StringIO(stream.read().decode("utf-8-sig"), newline=""), separator, strict=quoted)

    try:
        with warnings.catch_warnings(action="error", category=pd.errors.DtypeWarning):
            body = parsed(in_chunks=True)
    except pd.errors.DtypeWarning:  # Chunks are fast, but would read 01 as text in one and as 1 in another.
        body = parsed(in_chunks=False)
    except pd.errors.ParserError:
        raise _extra_cells([n for n, row in enumerate(written(), 1) if len(row) > width], separator) from None
    body.index = pd.RangeIndex(start + 1, start + 1 + len(body))
    empty = body.index[empty_rows(body)]
    # Where cells span lines, a strict reading finds any quote that swallowed rows.
    spanned = start + len(body) < lines
    rows = written() if spanned or any(empty <= lines - len(last)) else _split(last, separator)
    # A row that spells out NA is a patient with missing values, not an empty row.
    texts = (" ".join(rows[row - body.index[-1] - 1]) for row in empty)
    blank = empty[[not re.search(r"(?i)(?<![#\w/])n", text) for text in texts]]
    return body.drop(blank) if len(blank) else body


def _extra_cells(rows: Sequence[int] | pd.Index, separator: str) -> OutliveError:
    return OutliveError(
        f"There are more cells in {rows_phrase(rows)} than names in the header. Put quotation marks round any "
        f"value that contains {separator!r}, or name every column (from R, write with row.names = FALSE)."
    )
