"""Trace and density plots of a posterior."""

from collections.abc import Collection, Mapping
from math import ceil

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from outlive.arrays import Floats
from outlive.estimation.bayes.marginal import Marginal
from outlive.output.colours import BLUE
from outlive.output.plots.style import FIGURE_SIZE, FONT_SIZE, INK, arm_style, new_axes, plain


def plot_trace(chains: Mapping[str, Floats]) -> Figure:
    """Each parameter's draws have a row per chain."""
    figure, panels = _panels(chains)
    for ax, draws in zip(panels, chains.values(), strict=True):
        for index, chain in enumerate(draws):
            ax.plot(chain, linewidth=0.4, alpha=0.75, color=arm_style(index)["color"])
        ax.margins(x=0)
    figure.supxlabel(
        "Draw" if len(draws) == 1 else "Draw (a colour per chain)", size=FONT_SIZE + 1, color=INK
    )
    return figure


def plot_density(marginals: Mapping[str, Marginal]) -> Figure:
    """The interval is shaded, and the median is a line."""
    figure, panels = _panels(marginals)
    for ax, (grid, density, median, lower, upper) in zip(panels, marginals.values(), strict=True):
        inside = (grid >= lower) & (grid <= upper)
        ax.fill_between(grid[inside], density[inside], color=BLUE, alpha=0.2, linewidth=0)
        ax.plot(grid, density, color=BLUE, linewidth=1.4)
        ax.axvline(median, color=INK, linewidth=0.8)
        ax.set(yticks=[], ylim=(0, None))
        ax.spines["left"].set_visible(False)
    figure.supxlabel("Posterior density, with its median and 95% interval", size=FONT_SIZE + 1, color=INK)
    return figure


def _panels(names: Collection[str]) -> tuple[Figure, list[Axes]]:
    across = min(len(names), 2 if len(names) <= 8 else 3)
    down = ceil(len(names) / across)
    figure = pyplot.figure(figsize=(FIGURE_SIZE[0], 1.0 + 1.6 * down), layout="constrained")
    panels = [new_axes(figure.add_subplot(down, across, place + 1)) for place in range(len(names))]
    for ax, name in zip(panels, names, strict=True):
        ax.set_title(plain(name), loc="left", fontsize=FONT_SIZE + 1, color=INK)
        ax.locator_params(nbins=5)
    return figure, panels
