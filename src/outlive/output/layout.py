"""Prose and tables fitted to a terminal's width. No number is ever cut."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TypeAlias

Column: TypeAlias = tuple[list[str], bool]
"""A heading and its cells, and whether they are numbers."""

_WIDEST_PROSE = 110


def printable(text: str) -> str:
    """Text without the control characters that would steer a terminal."""
    return "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in text)


def shortened(text: str, most: int = 28) -> str:
    """Text of at most some length. The middle goes, since labels often differ only at the end.

    >>> shortened("abcdefgh", 5)
    'ab…gh'
    """
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def prose(lines: Sequence[str], width: int, indent: str = "") -> str:
    """Wrapped lines, with a hanging indent."""
    wrapper = textwrap.TextWrapper(
        min(width, _WIDEST_PROSE), indent, f"{indent}  ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(wrapper.fill(printable(line)) for line in lines if line)


def aligned(columns: Sequence[Column], width: int) -> str:
    """A table. If too wide, the words at its right go under their rows; then its columns go in blocks."""
    columns, words = list(columns), list[list[str]]()
    while _width(columns, 1) > width and len(columns) > 1 and not columns[-1][1]:
        words.insert(0, columns.pop()[0])
    (heading, *rows), *others = (_lines(block, width) for block in _blocks(columns, width))
    lines = [heading]
    for index, row in enumerate(rows, 1):
        said = [f"{cells[0]}: {cells[index]}" for cells in words if cells[index] not in ("", "converged")]
        lines += [row, prose(said, width, indent=" " * 6)]
    return "\n\n".join("\n".join(filter(None, block)) for block in (lines, *others))


def _blocks(columns: list[Column], width: int) -> Iterator[list[Column]]:
    """Runs of columns that fit, each led by those that name the rows."""
    naming = 1 + next((j for j, (cells, _) in enumerate(columns) if cells[0] == "model"), 0)
    block = columns[:naming]
    for column in columns[naming:]:
        if len(block) > naming and _width([*block, column], 1) > width:
            yield block
            block = columns[:naming]
        block.append(column)
    yield block


def _width(columns: list[Column], gap: int) -> int:
    return sum(max(map(len, cells)) + gap for cells, _ in columns) - gap


def _lines(columns: list[Column], width: int) -> list[str]:
    padded = []
    for cells, numeric in columns:
        size = max(map(len, cells))
        padded.append([cell.rjust(size) if numeric else cell.ljust(size) for cell in cells])
    gap = "  " if _width(columns, 2) <= width else " "
    return [printable(gap.join(row).rstrip()) for row in zip(*padded, strict=True)]
