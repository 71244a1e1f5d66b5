"""The look that every plot shares. It is set on each Axes, never in the user's rcParams."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Literal, TypedDict
from zlib import crc32

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text

from outlive.families.builtin import SPLINE_NAMES
from outlive.output.colours import GRID, PALETTE

INK = "#222222"
MUTED = "#666666"
RULE = "#BBBBBB"
SHADE = "#EEF1F5"
BAND = "#E0E0E0"
FONT_SIZE = 9
SMALL: dict[str, Any] = {"fontsize": FONT_SIZE - 1, "color": MUTED}
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": FONT_SIZE, "labelcolor": INK, "handlelength": 3}
FIGURE_SIZE = (7.0, 4.6)
MODEL_ID = "model:"
"""Begins the id of whatever is drawn for one model."""

Dash = tuple[float, tuple[float, ...]]
SOLID: Dash = (0, ())
DASHED: Dash = (0, (5, 2))
DOTTED: Dash = (0, (1, 1.3))
DASH_DOT: Dash = (0, (6, 1.5, 1, 1.5))
DASH_DOT_DOT: Dash = (0, (4, 1.3, 1, 1.3, 1, 1.3))
LONG: Dash = (0, (11, 2))
SHORT: Dash = (0, (2.4, 1.2))
SPARSE: Dash = (0, (3, 4))


Shape = Literal["line", "area", "o", "^", "s"]
MARKERS: tuple[Shape, ...] = ("o", "^", "s")


class LineStyle(TypedDict):
    """Keywords for `Axes.plot`."""

    color: str
    linestyle: Dash


# A colour per family; a dash per kind of model. Any other model gets its look from its name.
_FAMILIES = ("weibull", "lognormal", "loglogistic", "gompertz", "gamma", "exponential", "gengamma", "genf")
_MODELS: dict[str, tuple[str, Dash]] = {
    **{
        prefix + family: (colour, dash)
        for prefix, dash in (("", SOLID), ("cure_", DASH_DOT_DOT), ("nmcure_", LONG))
        for family, colour in zip((*_FAMILIES, "weibull_ph"), PALETTE, strict=True)
    },
    **{name: (PALETTE[i], (DASHED, DOTTED, DASH_DOT)[i // 3]) for i, name in enumerate(SPLINE_NAMES)},
}


def model_style(name: str) -> LineStyle:
    """The colour and dash that a model keeps in every plot.

    >>> model_style("weibull")
    {'color': '#0072B2', 'linestyle': (0, ())}
    """
    code = crc32(name.encode())
    colour, dash = _MODELS.get(name, (PALETTE[code % len(PALETTE)], (SHORT, SPARSE)[code % 2]))
    return {"color": colour, "linestyle": dash}


@dataclass(frozen=True)
class Key:
    """An entry of a legend. `model` names the model that it stands for, if any."""

    label: str
    color: str
    linestyle: Dash = SOLID
    shape: Shape = "line"
    model: str | None = None

    @property
    def gid(self) -> str | None:
        """The id by which a page finds what is drawn for the model."""
        return None if self.model is None else MODEL_ID + legible(self.model)

    def handle(self) -> Line2D:
        """A sample of the line, to show in a legend."""
        line = Line2D([], [], color=self.color, linestyle=self.linestyle, label=plain(self.label))
        line.set(linewidth=8 if self.shape == "area" else 1.6, solid_capstyle="butt")
        if self.shape in MARKERS:
            line.set(linestyle="none", marker=self.shape, markersize=4.5)
        return line


def model_styles(names: Iterable[str]) -> dict[str, LineStyle]:
    """Each model's style. A model under a name of the user's own moves to a free one if its own is taken."""
    spare = [LineStyle(color=colour, linestyle=dash) for dash, colour in product((SHORT, SPARSE), PALETTE)]
    styles: dict[str, LineStyle] = {}
    for name in dict.fromkeys(names):
        own = model_style(name)
        styles[name] = next((each for each in (own, *spare) if each not in styles.values()), own)
    return styles


def arm_style(index: int) -> LineStyle:
    """The colour of the index-th arm, with a dash once the colours run out."""
    lap, place = divmod(index, len(PALETTE))
    return {"color": PALETTE[place], "linestyle": (SOLID, DASHED, DOTTED, DASH_DOT)[lap % 4]}


def legible(text: object) -> str:
    r"""Text with a space for each character that XML forbids or that no font shows.

    >>> legible("a\x00b")
    'a b'
    """
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", str(text))


def plain(text: object) -> str:
    r"""A user's text, safe from being read as mathematics or hidden from a legend.

    >>> plain("$x^$"), plain("_a")
    ('\\$x^\\$', '\u200b_a')
    """
    escaped = legible(text).replace("$", r"\$")
    return f"\u200b{escaped}" if escaped.startswith("_") else escaped


def add_fonts(figure: Artist) -> set[str]:
    """Give each text an installed font for the letters that its own lacks. Returns those that no font has."""
    lacking: set[str] = set()
    for text in figure.findobj(Text):
        letters = "".join(sorted(missing_letters(text)))
        if letters and (name := _font_with(letters)):
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), name])))
        else:
            lacking.update(letters)
    return lacking


def missing_letters(text: Text) -> set[str]:
    """The letters of a text that its first font lacks, as Matplotlib's default lacks Chinese and Japanese."""
    letters = text.get_text()
    return set() if letters.isascii() else _lacking(findfont(text.get_fontproperties()), letters)


def _lacking(path: str, text: str) -> set[str]:
    font = get_font(path)
    return {letter for letter in text if letter.isprintable() and not font.get_char_index(ord(letter))}


@cache
def _font_with(letters: str) -> str | None:
    """Plain upright fonts come first. Matplotlib's Last Resort has every letter, but only as a box."""
    fonts = sorted(fontManager.ttflist, key=lambda f: (f.style != "normal", "Sans" not in f.name, f.name))
    for font in fonts:
        with suppress(OSError, RuntimeError):  # It has been removed, or cannot be scaled.
            if not font.name.replace(" ", "").startswith("LastResort") and not _lacking(font.fname, letters):
                return font.name
    return None


def new_axes(ax: Axes | None = None) -> Axes:
    """`ax` in the shared look, or else the Axes of a new figure that notebooks and `plt.show()` display."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=FIGURE_SIZE, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(RULE)
    ax.tick_params(color=RULE, labelcolor=MUTED, labelsize=FONT_SIZE, length=3)
    ax.grid(axis="y", color=GRID, linewidth=0.8)
    ax.set_axisbelow(True)
    for label in (ax.xaxis.label, ax.yaxis.label):
        label.set(color=INK, fontsize=FONT_SIZE + 1)
    return ax


def add_legend(ax: Axes, keys: Sequence[Key] | None = None, *, outside: bool = False) -> Legend:
    """A legend of the keys or else the labelled lines, inside the Axes or to its right."""
    legend = ax.legend(
        handles=ax.get_legend_handles_labels()[0] if keys is None else [key.handle() for key in keys],
        loc="upper left" if outside else "best",
        bbox_to_anchor=(1.01, 1) if outside else None,
        **LEGEND,
    )
    add_fonts(ax)
    return legend


def time_label(unit: str | None) -> str:
    """The title of a time axis."""
    return "Time" if unit is None else f"Time ({plain(unit)})"
