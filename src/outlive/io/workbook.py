"""Excel workbooks."""

import io
import re
import zipfile

import pandas as pd
from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from outlive.errors import Option, OutliveError, listing, unknown
from outlive.io import source
from outlive.io.cells import cell_text, is_value
from outlive.io.layout import (
    HEAD_ROWS,
    TableLayout,
    empty_rows,
    find_header,
    first_data_row,
    row_texts,
    trim,
)

_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^>/]*>(?!</)')


def read_workbook(content: bytes, sheet: str | int | None) -> TableLayout:
    """The named sheet, or the only one that holds a table."""
    if content.startswith(b"PK"):
        _check_archive(content)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError:
        raise OutliveError("It is protected by a password. Save a copy without one.") from None
    if sheet is not None:
        return trim(_table(book, _sheet_name(book.sheet_names, sheet)))
    tables = {
        about.name: _table(book, about.name)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    }
    filled = [name for name, table in tables.items() if not table.body.empty]
    names = [name for name in filled if _has_values(tables[name])] or filled or list(tables)[:1]
    if len(names) != 1:
        raise OutliveError(
            f"It has data on several sheets: {listing(map(repr, names), most=20)}. Name one with ",
            Option("sheet"),
            ".",
        )
    return trim(tables[names[0]])


def _check_archive(content: bytes) -> None:
    """A sheet is loaded as a full grid, so one stray cell far away could exhaust memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise OutliveError(source.NOT_A_TABLE)
        source.check_bytes(sum(part.file_size for part in archive.infolist()), "Unpacked, it holds")
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                source.check_shape(*_extent(archive, name), source.MOST_SHEET_CELLS)


def _extent(archive: zipfile.ZipFile, name: str) -> tuple[int, int]:
    """A sheet's rows and columns. Its stated size counts formatted empty cells, so a large one is checked."""
    with archive.open(name) as part:
        stated = _DIMENSION.search(chunk := part.read(1 << 16))
        if stated and len(stated[1]) == 1 and int(stated[2]) < 100_000:
            return int(stated[2]), _column_number(stated[1])
        rows = columns = 0
        while chunk and rows * columns <= source.MOST_SHEET_CELLS:
            if cells := _FILLED_CELL.findall(chunk + part.readline(100)):
                rows = max(rows, int(cells[-1][1]))
                columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
            chunk = part.read(1 << 20)
        return rows, columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheet_name(names: list[str], sheet: str | int) -> str:
    for name in names:
        if name.strip().casefold() == str(sheet).strip().casefold():
            return name
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    raise unknown("sheet", sheet, names)


def _table(book: CalamineWorkbook, name: str) -> TableLayout:
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows = sheet.to_python(skip_empty_area=False, empty_as_none=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            # A label merged down several rows belongs to each, unless it only spans a two-row header.
            if left < len(row) and any(is_value(cell_text(cell)) for cell in row):
                row[left] = rows[top][left]
    head = [[cell_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    header = find_header(head)
    start = first_data_row(head) if header is None else header + 1
    body = pd.DataFrame(rows[start:], index=pd.RangeIndex(start + 1, len(rows) + 1))
    body = body.drop(body.index[empty_rows(body)])
    return (
        TableLayout([], body, head[:start])
        if header is None
        else TableLayout(head[header], body, head[:header])
    )


def _has_values(table: TableLayout) -> bool:
    """Whether the sheet holds numbers or dates in two or more rows, as a sheet of remarks does not."""
    return sum(any(map(is_value, row)) for row in row_texts(table.body[:HEAD_ROWS])) > 1
