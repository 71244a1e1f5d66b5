"""The Kaplan–Meier sheet, and the charts of each arm's curve over it."""

from math import floor
from typing import NamedTuple

import numpy as np

from outlive.appraisal.settings import round_down
from outlive.output.colours import GRID, PALETTE
from outlive.output.layout import shortened
from outlive.output.workbook.book import GREY, RULE, Sheet
from outlive.output.workbook.contents import Contents
from outlive.selection.overlay import Overlay

_DASHES = ("solid", "dash", "round_dot")
_GRID_POINTS = 150


class ChartSeries(NamedTuple):
    """The addresses of a chart series' name, times and values."""

    name: str
    times: str
    values: str


def write_observed(sheet: Sheet, contents: Contents) -> list[tuple[ChartSeries, str]]:
    """Each arm's estimate on one regular grid. Returns its line, and the address of the arm's short name."""
    settings = contents.settings
    step = round_down(settings.follow_up / _GRID_POINTS)
    grid = step * np.arange(floor(settings.follow_up / step) + 1)
    legend = sheet.title(
        "Observed survival",
        6,
        "Read off at regular times, not at the patients' own, so the workbook holds no patient's record. "
        "Each column stops where its arm's follow-up does. Under late entry or truncation, it is scaled to the "
        "opening model's survival where observation starts and stops.",
    )
    top = legend + 2
    sheet.across(legend, 0, ["Name in the charts"], "note")
    sheet.across(top - 1, 0, [settings.time_heading], "head right")
    sheet.down(top, 0, grid.tolist(), "any")
    lines, headings = [], []
    for column, arm in enumerate(contents.arms, 1):
        observed = arm.source.empirical
        values = observed.survival(grid[grid <= observed.end]).estimate
        if arm.source.start or arm.source.stop < np.inf:
            values = Overlay(arm.source, arm.curves[arm.chosen].fit.candidate).from_zero(values)
            values[grid[: len(values)] < arm.source.start] = np.nan
        sheet.down(top, column, values.tolist(), "six")
        sheet.across(legend, column, [shortened(arm.label, 40)], "note right wrap")
        headings.append(f"{shortened(arm.label, 40)}, {observed.method}")
        times, survival = (sheet.ref(top, j, len(values)) for j in (0, column))
        lines.append((ChartSeries(sheet.ref(top - 1, column), times, survival), sheet.ref(legend, column)))
    sheet.across(top - 1, 1, headings, "head right")
    sheet.raw.freeze_panes(top, 1)
    sheet.raw.repeat_rows(top - 1)
    return lines


def add_charts(
    sheet: Sheet, row: int, contents: Contents, observed: list[ChartSeries], fitted: list[ChartSeries]
) -> None:
    """Side by side: over the follow-up, and out to the horizon."""
    settings, width = contents.settings, int(sum(7 * each + 5 for each in sheet.widths) / 2) - 4
    font = {"name": "Calibri", "size": 9, "color": GREY}
    axis = {
        "num_font": font,
        "name_font": {**font, "size": 10, "bold": False},
        "line": {"color": RULE},
        "min": 0,
    }
    step = round_down(settings.follow_up / 4)
    views = {"Over the follow-up": {"max": step * np.ceil(settings.follow_up / step)}, "To the horizon": {}}
    methods = " or ".join(dict.fromkeys(arm.source.empirical.method for arm in contents.arms))
    thin = list(range(len(fitted), 2 * len(fitted)))
    for place, (title, limits) in enumerate(views.items()):
        chart = sheet.book.raw.add_chart({"type": "scatter", "subtype": "straight"})
        for lines, thickness in ((fitted, 2.25), (observed, 0.75)):
            for index, line in enumerate(lines):
                lap, colour = divmod(index, len(PALETTE))
                look = {"color": PALETTE[colour], "width": thickness, "dash_type": _DASHES[lap % 3]}
                name, times, values = (f"={address}" for address in line)
                chart.add_series({"name": name, "categories": times, "values": values, "line": look})
        chart.set_title(
            {"name": f"{title} (thin lines: {methods})", "name_font": {**font, "size": 10, "bold": True}}
        )
        chart.set_x_axis({**axis, **limits, "name": settings.time_heading, "num_format": "General"})
        grid = {"visible": True, "line": {"color": GRID}}
        scale = {"max": 1, "major_unit": 0.2, "num_format": "0%"}
        chart.set_y_axis({**axis, **scale, "name": settings.survival_heading, "major_gridlines": grid})
        chart.set_legend({"position": "bottom", "font": font, "delete_series": thin})
        chart.set_chartarea({"border": {"color": "#E3E3E3"}})
        chart.set_size({"width": width, "height": chart_height(contents)})
        sheet.raw.insert_chart(
            row, 0, chart, {"x_offset": place * (width + 6), "description": f"Survival: {title}"}
        )


def chart_height(contents: Contents) -> int:
    """In pixels, with room for the legend."""
    return 330 + 18 * len(contents.arms)
