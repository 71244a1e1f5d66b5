"""What a report says, apart from how it is rendered. All text is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from outlive.output.plots.style import Key
from outlive.output.report.panel import Panel


@dataclass(frozen=True)
class Paragraph:
    """A `note` is small print, and a `gap` says why something could not be made."""

    text: str
    role: Literal["plain", "note", "gap", "warning", "code", "heading"] = "plain"


@dataclass(frozen=True)
class BulletList:
    """A list of statements, each after a lead-in that may be empty."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class TableCell:
    """A number's cell has a `value` to sort by. `detail` is a second line, such as an interval."""

    text: str
    value: float | None = None
    detail: str = ""
    flagged: bool = False


@dataclass(frozen=True)
class Row:
    """The first cell names the row. `key` is the line of the model that it concerns."""

    cells: Sequence[TableCell]
    key: Key | None = None
    strong: bool = False


@dataclass(frozen=True)
class ReportTable:
    """Rows of cells under headings."""

    caption: str
    headings: Sequence[str]
    rows: Sequence[Row]
    note: str = ""

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds numbers."""
        return [any(row.cells[j].value is not None for row in self.rows) for j in range(len(self.headings))]


@dataclass(frozen=True)
class Figure:
    """Panels that share a caption and a legend. A lone panel also has a `wide` form, to fill the page."""

    caption: str
    panels: Sequence[Panel]
    legend: Sequence[Key] = ()
    note: str = ""
    wide: Panel | None = None


Block: TypeAlias = Paragraph | BulletList | ReportTable | Figure


@dataclass(frozen=True)
class Section:
    """A heading and what follows it."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """The first section is the summary."""

    title: str
    subtitle: str
    sections: Sequence[Section]
    generator: str
