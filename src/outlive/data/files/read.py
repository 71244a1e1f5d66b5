"""Reading a user's file, whatever its format."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from outlive.data.file_rows import record_file_rows
from outlive.data.files.columns import typed_columns
from outlive.data.files.layout import Table, with_joined_header
from outlive.data.files.source import SMALLER, Source, plain_file, source_bytes, source_name
from outlive.data.files.statistical import read_statistical, statistical_format
from outlive.data.files.text import read_text
from outlive.errors import OutliveError, listing


def read(
    source: Source, sheet: str | int | None = None, *, decimal: str | None = None, keep_labels: bool = False
) -> pd.DataFrame:
    """Read a local file, an open file or "-" (standard input) as a tidy DataFrame.

    The content tells the format: delimited text, xlsx, xls, Parquet, SAS, Stata, SPSS or R's rds. Titles,
    empty rows and footnotes are left out. `attrs["notes"]` says what was changed, a sentence a line.

    `sheet` picks a workbook's sheet by name. `decimal` ("." or ",") settles numbers such as 1,234 where the
    file does not. `keep_labels` keeps apart labels that differ only in letter case or spacing.

    >>> import io
    >>> read(io.BytesIO(b"Trial 1\\n\\ntime;arm\\n1,5;Drug\\n2;drug \\n3;Drug"))
       time   arm
    0   1.5  Drug
    1   2.0  Drug
    2   3.0  Drug
    """
    if decimal not in (None, ".", ","):
        raise OutliveError(f"decimal= must be '.' or ',', not {decimal!r}.")
    with reading(source):
        table = read_table(source, sheet, decimal)
        if not table.names:
            raise OutliveError("It has no header above its data. Add a row that names every column.")
        table = with_joined_header(table)
        _check_names(table)
        return table_frame(table, decimal, keep_labels)


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """Name the file in any refusal."""
    try:
        yield
    except OutliveError as error:
        raise OutliveError(f"Cannot read {source_name(source)}. {error}") from error.__cause__
    except MemoryError:
        raise OutliveError(
            f"Cannot read {source_name(source)}. It does not fit in memory. {SMALLER}"
        ) from None


def read_table(source: Source, sheet: str | int | None = None, decimal: str | None = None) -> Table:
    """The file's header, if it has one, and its rows of data, not yet typed."""
    with _refusing_damage():
        content = source_bytes(source)
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from outlive.data.files.workbook import read_workbook

            return read_workbook(content, sheet)
        if sheet is not None:
            raise OutliveError("It is not a workbook, so it has no sheets. Leave out sheet=.")
        if kind := statistical_format(content):
            return read_statistical(content, kind)
        return read_text(content, decimal, plain_file(source))


def table_frame(table: Table, decimal: str | None = None, keep_labels: bool = False) -> pd.DataFrame:
    """The typed columns under their names, with the notes and the file's row numbers attached."""
    columns, notes = typed_columns(table, decimal, keep_labels)
    frame = pd.DataFrame({j: column.array for j, column in columns.items()}, copy=False)
    frame.columns = pd.Index([table.name(j) for j in columns])
    record_file_rows(frame, table.body.index)
    if notes := [*table.notes, *notes]:
        frame.attrs["notes"] = "\n".join(notes)
    return frame


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """Each format's library has exceptions of its own for a damaged file."""
    try:
        yield
    except (OutliveError, MemoryError):
        raise
    except Exception as error:
        raise OutliveError(f"It is damaged or incomplete ({error}). Save or export it again.") from error


def _check_names(table: Table) -> None:
    counts = Counter(table.name(j) for j in range(table.body.shape[1]))
    if repeated := [repr(name) for name, count in counts.items() if count > 1]:
        raise OutliveError(
            f"The header (row {len(table.above) + 1}) has {listing(repeated)} more than once. Give each "
            "column its own name."
        )
