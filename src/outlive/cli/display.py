"""Summaries fitted to the terminal's width, and tables in the format asked for. No number is ever cut."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence

import pandas as pd

from outlive.cli.options import Format
from outlive.cli.wording import for_command
from outlive.output.export import csv_text, json_text
from outlive.output.summary import Summary, Table, printable

_WIDEST_PROSE = 110
_Column = tuple[list[str], bool]


def export(frame: pd.DataFrame, form: Format) -> str:
    """A table as text in one of the formats."""
    if form is Format.TABLE:
        return f"{Table(frame).text()}\n"
    return csv_text(frame) if form is Format.CSV else json_text(frame)


def render(summary: Summary, tables: bool = True) -> str:
    """A summary as text, with or without its tables."""
    width = max(shutil.get_terminal_size().columns, 40)
    blocks = [
        _prose([summary.title, *map(for_command, summary.facts)], width),
        *(_table(table, width) for table in summary.tables if tables),
        _prose([for_command(note) for note in summary.notes], width),
        *(render(section, tables) for section in summary.sections),
    ]
    return "\n\n".join(block for block in blocks if block)


def _prose(lines: Sequence[str], width: int, indent: str = "") -> str:
    wrapper = textwrap.TextWrapper(
        min(width, _WIDEST_PROSE), indent, f"{indent}  ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(wrapper.fill(printable(line)) for line in lines if line)


def _table(table: Table, width: int) -> str:
    """If it is too wide, the words at its right go under their rows; then its columns go in blocks."""
    columns, words = table.columns(), list[list[str]]()
    while _width(columns, 1) > width and len(columns) > 1 and not columns[-1][1]:
        words.insert(0, columns.pop()[0])
    (heading, *rows), *others = (_lines(block, width) for block in _blocks(columns, width))
    lines = [_prose([for_command(table.caption)], width), heading]
    for index, row in enumerate(rows, 1):
        said = [f"{cells[0]}: {cells[index]}" for cells in words if cells[index] not in ("", "converged")]
        lines += [row, _prose(said, width, indent=" " * 6)]
    return "\n\n".join("\n".join(filter(None, block)) for block in (lines, *others))


def _blocks(columns: list[_Column], width: int) -> Iterator[list[_Column]]:
    """Runs of columns that fit, each led by those that name the rows."""
    naming = 1 + next((j for j, (cells, _) in enumerate(columns) if cells[0] == "model"), 0)
    block = columns[:naming]
    for column in columns[naming:]:
        if len(block) > naming and _width([*block, column], 1) > width:
            yield block
            block = columns[:naming]
        block.append(column)
    yield block


def _width(columns: list[_Column], gap: int) -> int:
    return sum(max(map(len, cells)) + gap for cells, _ in columns) - gap


def _lines(columns: list[_Column], width: int) -> list[str]:
    padded = []
    for cells, numeric in columns:
        size = max(map(len, cells))
        padded.append([cell.rjust(size) if numeric else cell.ljust(size) for cell in cells])
    gap = "  " if _width(columns, 2) <= width else " "
    return [printable(gap.join(row).rstrip()) for row in zip(*padded, strict=True)]
