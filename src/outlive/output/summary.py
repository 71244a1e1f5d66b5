"""One summary of a result, rendered as text for a terminal and as HTML for a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from math import isnan

import pandas as pd

from outlive.output.layout import Column, aligned, prose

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

    def columns(self) -> list[Column]:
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
