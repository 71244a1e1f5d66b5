"""One small plot of a report, as SVG for the page and as PNG for Word."""

import re
from dataclasses import dataclass
from io import BytesIO, StringIO

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Annotation
from matplotlib.textpath import text_to_path

from outlive.output.plots import style
from outlive.output.plots.chart import Plot

NARROW, WIDE = 3.6, 7.6
"""Inches: for a panel among others or on a phone, and for one that has the page's width to itself."""
DOTS_PER_INCH = 220


@dataclass(frozen=True, eq=False)
class Panel:
    """The title stays outside the picture, so that a user's text wraps and can be in any script."""

    title: str
    figure: Figure

    @classmethod
    def of(cls, plot: Plot, width: float = NARROW) -> "Panel":
        """Draw on a new figure.

        Margins are reckoned from the labels, since a layout engine would double the time.
        """
        height = plot.height + plot.foot
        figure = Figure(figsize=(width, height))
        ax = style.new_axes(figure.add_axes((0, 0, 1, 1)))
        plot.draw(ax)
        formatter = ax.yaxis.get_major_formatter()
        labels = formatter.format_ticks(list(ax.get_yticks()))
        axis = 0.3 * bool(ax.get_ylabel()) + 0.12 + max(map(_inches, labels), default=0)
        hanging = [
            _inches(text.get_text()) - text.xyann[0] / 72 + 0.05
            for text in ax.texts
            if isinstance(text, Annotation) and text.xyann[0] < 0
        ]
        margin = max([axis, *hanging])
        left, right, bottom = margin / width, 1 - 0.18 / width, (0.47 + plot.foot) / height
        top = 1 - (0.22 if formatter.get_offset() else 0.1) / height
        ax.set_position((left, bottom, right - left, top - bottom))
        # Placed by hand, the titles need no measuring of the tick labels.
        ax.yaxis.set_label_coords((margin - axis + 0.19) / width, (bottom + top) / 2, figure.transFigure)
        ax.xaxis.set_label_coords((left + right) / 2, bottom - 0.27 / height, figure.transFigure)
        ax.set_title("", y=1)
        return cls(plot.title, figure)

    def svg(self, salt: str) -> str:
        """Markup to place in a page, with real text. `salt` keeps its ids apart from other panels'."""
        buffer = StringIO()
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": salt}):
            self.figure.savefig(buffer, format="svg")
        whole = buffer.getvalue()
        box = whole.partition('viewBox="')[2].partition('"')[0]
        body = re.sub(r"<style.*?</style>", "", whole.partition("</metadata>")[2], count=1, flags=re.DOTALL)
        body = re.sub(r'<g id="[^"]*"', "<g", body.replace(f'<g id="{style.MODEL_ID}', '<g data-model="'))
        body = re.sub(r' d="[^"<]*"', lambda path: re.sub(r"(?<=\.\d\d)\d+|\n", "", path[0]), body)
        return f'<svg viewBox="{box}" aria-hidden="true">' + re.sub(r">\s+<", "><", body)

    def png(self) -> BytesIO:
        """A picture fine enough to print."""
        buffer = BytesIO()
        self.figure.savefig(buffer, format="png", dpi=DOTS_PER_INCH, pil_kwargs={"compress_level": 3})
        return buffer


def _inches(label: str) -> float:
    font = FontProperties(size=style.FONT_SIZE)
    return text_to_path.get_text_width_height_descent(label, font, ismath=False)[0] / 72
