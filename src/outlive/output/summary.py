"""One summary of a result, laid out as text for a terminal and as HTML for a notebook."""

import textwrap
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from math import isnan
from typing import TypeAlias

import pandas as pd

TextColumn: TypeAlias = tuple[list[str], bool]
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


def aligned(columns: Sequence[TextColumn], width: int) -> str:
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


def _blocks(columns: list[TextColumn], width: int) -> Iterator[list[TextColumn]]:
    """Runs of columns that fit, each led by those that name the rows."""
    naming = 1 + next((j for j, (cells, _) in enumerate(columns) if cells[0] == "model"), 0)
    block = columns[:naming]
    for column in columns[naming:]:
        if len(block) > naming and _width([*block, column], 1) > width:
            yield block
            block = columns[:naming]
        block.append(column)
    yield block


def _width(columns: list[TextColumn], gap: int) -> int:
    return sum(max(map(len, cells)) + gap for cells, _ in columns) - gap


def _lines(columns: list[TextColumn], width: int) -> list[str]:
    padded = []
    for cells, numeric in columns:
        size = max(map(len, cells))
        padded.append([cell.rjust(size) if numeric else cell.ljust(size) for cell in cells])
    gap = "  " if _width(columns, 2) <= width else " "
    return [printable(gap.join(row).rstrip()) for row in zip(*padded, strict=True)]


_WIDTH = 130


def number(value: object, decimals: int | None = None) -> str:
    """A cell as text: blank if missing, and to four significant figures unless `decimals` is given.

    >>> number(0.0603838), number(12345.678), number(1668.212, 1), number(float("nan"))
    ('0.06038', '12346', '1668.2', '')
    """
    if value is None or value is pd.NA or (isinstance(value, float) and isnan(value)):
        return ""
    if not isinstance(value, float):
        return str(value)
    if decimals is not None and abs(value) < 1e12:
        return f"{value:.{decimals}f}"
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


@dataclass(frozen=True, eq=False)
class Table:
    """A frame to show, without its index. `decimals` fixes the decimal places of some columns."""

    frame: pd.DataFrame
    caption: str = ""
    decimals: Mapping[str, int] = field(default_factory=dict)

    def columns(self) -> list[TextColumn]:
        """Each column's heading and cells as text, and whether it holds numbers."""
        return [
            (
                [str(name), *(number(cell, self.decimals.get(str(name))) for cell in column.tolist())],
                pd.api.types.is_numeric_dtype(column),
            )
            for name, column in self.frame.items()
        ]

    def html(self) -> str:
        """A table element."""
        columns = []
        for (heading, *cells), numeric in self.columns():
            style = f'style="text-align:{"right" if numeric else "left"}"'
            columns.append([f"<th {style}>{escape(heading)}</th>"])
            columns[-1] += [f"<td {style}>{escape(cell)}</td>" for cell in cells]
        rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        caption = f"<caption>{escape(self.caption)}</caption>" if self.caption else ""
        return f"<table>{caption}{rows}</table>"


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """A title, then lines of facts, tables, and plain sentences. `sections` are summaries that follow."""

    title: str
    facts: Sequence[str] = ()
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()
    sections: Sequence["Summary"] = ()

    def text(self, width: int = _WIDTH, reword: Callable[[str], str] = str, *, tables: bool = True) -> str:
        """For a terminal. `reword` is applied to each sentence."""
        captioned = (
            f"{prose([reword(table.caption)], width)}\n{aligned(table.columns(), width)}".lstrip("\n")
            for table in self.tables
        )
        blocks = [
            prose([self.title, *map(reword, self.facts)], width),
            *(captioned if tables else ()),
            prose([reword(note) for note in self.notes], width),
            *(section.text(width, reword, tables=tables) for section in self.sections),
        ]
        return "\n\n".join(block for block in blocks if block)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        heading = "<br>".join([f"<strong>{escape(self.title)}</strong>", *map(escape, self.facts)])
        parts = [
            f"<p>{heading}</p>",
            *(table.html() for table in self.tables),
            *(f"<p>{escape(note)}</p>" for note in self.notes),
            *(section._repr_html_() for section in self.sections),
        ]
        # The classes stop a notebook from reading users' dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Printable(ABC):
    """A result that shows its summary. Declare a dataclass that derives from it with `repr=False`."""

    @abstractmethod
    def summary(self) -> Summary:
        """What is printed."""

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
