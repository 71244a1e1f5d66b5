"""An information criterion, model by model."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import isfinite

from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from outlive.errors import unknown
from outlive.output.fit_summary import CRITERION_NAMES
from outlive.output.layout import shortened
from outlive.output.plots import style
from outlive.output.plots.chart import Chart, Plot, check_panels
from outlive.selection.ranking import Ranking
from outlive.selection.study import GroupedRanking
from outlive.selection.verdict import WEAK_LEAD

_SCALES = {
    "difference": (Ranking.deltas, "{} above the smallest", "{:,.1f}"),
    "absolute": (Ranking.values, "{} (smaller is better)", "{:,.1f}"),
    "relative": (Ranking.relative, "{}, percent above the smallest", "{:.2f}%"),
}


def criteria_chart(
    study: GroupedRanking,
    keys: Mapping[str, style.Key],
    criterion: str | None = None,
    scale: str = "difference",
    *,
    together: bool = False,
) -> Chart:
    """A plot for each group or, `together`, the groups one above another."""
    if scale not in _SCALES:
        raise unknown("scale", scale, _SCALES)
    check_panels(len(study.rankings), "groups")
    leading = next((ranking for ranking in study.rankings if ranking.ranked), study.rankings[0])
    name = leading.criterion if criterion is None else str(criterion).strip().casefold()
    measure = _SCALES[scale][0]
    values = {each: measure(each, name) if each.ranked or each is leading else {} for each in study.rankings}
    draw = partial(_draw, keys=keys, name=CRITERION_NAMES.get(name, "LOOIC"), scale=scale)
    if together and len(values) > 1:
        return Chart([Plot("", partial(draw, values=values))])
    return Chart(
        [
            Plot(ranking.label, partial(draw, values={ranking: own}), 0.75 + 0.19 * len(ranking.candidates))
            for ranking, own in values.items()
        ]
    )


def _draw(
    ax: Axes,
    values: Mapping[Ranking, Mapping[str, float]],
    keys: Mapping[str, style.Key],
    name: str,
    scale: str,
) -> None:
    labels: dict[int, str] = {}
    row = 0
    for ranking, own in values.items():
        if len(values) > 1:
            _remark(ax, row, style.plain(ranking.label)).set(color=style.INK, fontweight="bold")
            row += 1
        statuses = {each.model: each.status for each in ranking.ordered}
        for model in {**own, **statuses}:
            labels[row] = style.plain(shortened(keys[model].label))
            if isfinite(own.get(model, float("nan"))):
                _mark(ax, row, own[model], keys[model], scale)
            else:
                why = "too few subjects" if model in own else statuses[model]
                _remark(ax, row, f"not ranked: {why}").set_gid(keys[model].gid)
            row += 1
    ax.set_yticks(list(labels), list(labels.values()))
    ax.set(ylim=(row - 0.4, -0.6), xlabel=_SCALES[scale][1].format(name))
    _frame(ax, [value for own in values.values() for value in own.values() if isfinite(value)], scale)


def _mark(ax: Axes, row: int, value: float, key: style.Key, scale: str) -> None:
    # Absolute values have no natural zero for a bar to start from.
    if scale == "absolute":
        ax.plot([value], [row], "o", color=key.color, gid=key.gid)
    else:
        ax.barh(row, value, height=0.66, color=key.color, edgecolor=key.color, linewidth=1.2, gid=key.gid)
    text = _SCALES[scale][2].format(value)
    place = (6 if scale == "absolute" else 4, 0)
    ax.annotate(
        text, (value, row), place, textcoords="offset points", va="center", gid=key.gid, **style.SMALL
    )


def _remark(ax: Axes, row: int, text: str) -> Text:
    return ax.text(0.015, row, text, transform=ax.get_yaxis_transform(), va="center", **style.SMALL)


def _frame(ax: Axes, values: Sequence[float], scale: str) -> None:
    """Leave room for the labels, and shade the differences that are too small to matter."""
    least, most = min(values, default=0.0), max(values, default=0.0)
    span = max(most - least, 1.5 * WEAK_LEAD if scale != "relative" else 0.01)
    ax.set_xlim(least - 0.06 * span * (scale == "absolute"), least + 1.28 * span)
    if scale != "relative" and values:
        ax.axvspan(least, least + WEAK_LEAD, color=style.SHADE, linewidth=0, zorder=0)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.tick_params(axis="y", length=0, labelcolor=style.INK)
    ax.grid(False, axis="y")
