"""One summary of a result, rendered as text for a terminal and as HTML for a notebook."""

import textwrap
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from math import isnan

import pandas as pd

_WIDTH = 110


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


def printable(text: str) -> str:
    """Text without the control characters that would steer a terminal."""
    return "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in text)


@dataclass(frozen=True, eq=False)
class Table:
    """A frame to show, without its index. `decimals` fixes the decimal places of some columns."""

    frame: pd.DataFrame
    caption: str = ""
    decimals: Mapping[str, int] = field(default_factory=dict)

    def columns(self) -> list[tuple[list[str], bool]]:
        """Each column's heading and cells as text, and whether it holds numbers."""
        return [
            (
                [str(name), *(number(cell, self.decimals.get(str(name))) for cell in column.tolist())],
                pd.api.types.is_numeric_dtype(column),
            )
            for name, column in self.frame.items()
        ]

    def text(self) -> str:
        """Aligned columns."""
        padded = []
        for cells, numeric in self.columns():
            width = max(map(len, cells))
            padded.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
        lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        return "\n".join(printable(line) for line in [self.caption, *lines] if line)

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

    def __repr__(self) -> str:
        blocks = [
            "\n".join(_wrapped(line) for line in (self.title, *self.facts)),
            *(table.text() for table in self.tables),
            "\n".join(_wrapped(note) for note in self.notes),
            *map(repr, self.sections),
        ]
        return "\n\n".join(block for block in blocks if block)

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


def _wrapped(line: str) -> str:
    return textwrap.fill(printable(line), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


class Printable(ABC):
    """A result that shows its summary. Declare a dataclass that derives from it with `repr=False`."""

    @abstractmethod
    def summary(self) -> Summary:
        """What is printed."""

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
