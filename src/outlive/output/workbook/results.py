"""The Results sheet, with its charts and the Kaplan–Meier sheet behind them."""

from math import floor
from typing import NamedTuple

import numpy as np

from outlive.appraisal.settings import round_down
from outlive.arrays import as_vector
from outlive.output.colours import GRID, PALETTE
from outlive.output.summary import shortened
from outlive.output.workbook.book import BAD, GREY, RULE, Formula, Sheet, Value, cell
from outlive.output.workbook.contents import Contents
from outlive.output.workbook.inputs import Input, if_sound, write_consequences, write_inputs, write_status
from outlive.output.workbook.trace import Trace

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
    grid = as_vector(step * np.arange(floor(settings.follow_up / step) + 1))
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
    for column, (arm, overlay) in enumerate(contents.observed.items(), 1):
        values = overlay.observed_at(grid)
        sheet.down(top, column, values.tolist(), "six")
        sheet.across(legend, column, [shortened(arm.label, 40)], "note right wrap")
        headings.append(f"{shortened(arm.label, 40)}, {overlay.arm.empirical.method}")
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
    methods = " or ".join(dict.fromkeys(each.arm.empirical.method for each in contents.observed.values()))
    thin = list(range(len(fitted), len(fitted) + len(observed)))
    for place, (title, limits) in enumerate(views.items()):
        chart = sheet.book.raw.add_chart({"type": "scatter", "subtype": "straight"})
        for lines, thickness in ((fitted, 2.25), (observed, 0.75)):
            for index, line in enumerate(lines):
                lap, colour = divmod(index, len(PALETTE))
                look = {"color": PALETTE[colour], "width": thickness, "dash_type": _DASHES[lap % 3]}
                name, times, values = (f"={address}" for address in line)
                chart.add_series({"name": name, "categories": times, "values": values, "line": look})
        chart.set_title(
            {
                "name": f"{title} (thin lines: {methods})" if methods else title,
                "name_font": {**font, "size": 10, "bold": True},
            }
        )
        chart.set_x_axis({**axis, **limits, "name": settings.time_heading, "num_format": "General"})
        grid = {"visible": True, "line": {"color": GRID}}
        scale = {"max": 1, "major_unit": 0.2, "num_format": "0%"}
        chart.set_y_axis({**axis, **scale, "name": settings.survival_heading, "major_gridlines": grid})
        chart.set_legend({"position": "bottom", "font": font, "delete_series": thin or None})
        chart.set_chartarea({"border": {"color": "#E3E3E3"}})
        chart.set_size({"width": width, "height": chart_height(contents)})
        sheet.raw.insert_chart(
            row, 0, chart, {"x_offset": place * (width + 6), "description": f"Survival: {title}"}
        )


def chart_height(contents: Contents) -> int:
    """In pixels, with room for the legend."""
    return 330 + 18 * len(contents.arms)


WIDTHS = (30, 22, 17, 15, 15, 15, 15, 15)
_ROW_PIXELS = 18


def write_results(
    sheet: Sheet,
    contents: Contents,
    inputs: list[Input],
    traces: list[Trace],
    observed: list[tuple[ChartSeries, str]],
) -> None:
    """The inputs above, the results and charts below."""
    settings, span = contents.settings, len(WIDTHS)
    status = sheet.title("Inputs and results", span, "Change the yellow cells. Everything else follows.") - 1
    row = write_consequences(sheet, write_inputs(sheet, status + 2, inputs), settings) + 1
    totals = [result.label for result in traces[0].totals]
    comparators = {contents.base.comparators.get(trace.arm.source) for trace in traces} - {None}
    other = (
        next(shortened(arm.label) for arm in comparators if arm)
        if len(comparators) == 1
        else "the comparator"
    )
    gains = [f"{label}, gain over {other}" for label in totals if comparators]
    ending = f"{settings.survival_heading} at the horizon"
    headings: list[Value] = ["Arm", "Model", "Place in list", ending, *totals, *gains]
    sheet.across(row, 0, headings + [None] * (span - len(headings)), ["head", *["head right"] * (span - 1)])
    first = row + 1
    places = {trace.arm.source: (row, trace) for row, trace in enumerate(traces, first)}
    choices = [
        _write_arm(sheet, row, trace, places.get(contents.base.comparators.get(arm, arm), (row, trace)))
        for arm, (row, trace) in places.items()
    ]
    write_status(sheet, status, settings, inputs, choices)
    row = _write_stored(sheet, first + len(traces) + 1, contents, inputs) + 1
    names = [name for _, name in observed] or [sheet.ref(row, 0) for row, _ in places.values()]
    fitted = [ChartSeries(name, *trace.line) for trace, name in zip(traces, names, strict=True)]
    add_charts(sheet, row, contents, [line for line, _ in observed], fitted)
    bottom = row + chart_height(contents) // _ROW_PIXELS + 1
    for each in range(row, bottom):
        sheet.raw.set_row_pixels(each, _ROW_PIXELS)
    sheet.raw.print_area(0, 0, bottom, span - 1)
    sheet.raw.fit_to_pages(1, 1)
    sheet.raw.freeze_panes(status + 1, 0)
    sheet.raw.set_selection(first, 1, first, 1)


def _write_stored(sheet: Sheet, row: int, contents: Contents, inputs: list[Input]) -> int:
    """The values and limits that the report opens with. Returns the next row."""
    base, span = contents.base, len(WIDTHS)
    kind = base.settings.result_heading
    sheet.section(row, f"{kind} with 95% limits, as written", span)
    same = [each.unchanged for each in inputs if each.name not in ("analysis", "draw_number")]
    same += [f"arm{arm.number}_place={arm.chosen + 1}" for arm in contents.arms]
    fresh, stale = (
        "These are stored values, for the inputs above.",
        "An input has changed, so these stored values no longer apply.",
    )
    sheet.paragraph(
        row + 1, 0, span, Formula(f'IF(AND({",".join(same)}),"{fresh}","{stale}")', fresh), "note"
    )
    sheet.highlight(cell(row + 1, 0), f'{cell(row + 1, 0)}="{stale}"', BAD)
    headings = [
        "Arm",
        "Model",
        "Posterior median" if base.central else "Estimate",
        "Lower",
        "Upper",
        "Gain",
        "Lower",
        "Upper",
    ]
    sheet.across(row + 2, 0, headings, ["head", *["head right"] * (span - 1)])
    table = base.table()
    lines = table[table["discounted"] == bool(base.settings.discount)]
    for at, line in enumerate(
        lines.drop(columns=["scenario", "comparator", "discounted"]).to_numpy().tolist(), row + 3
    ):
        sheet.across(at, 0, line, ["wrap ruled", "right ruled", *["two ruled"] * 6])
    return row + 3 + len(lines)


def _write_arm(sheet: Sheet, row: int, trace: Trace, comparator: tuple[int, Trace]) -> str:
    """`comparator` is a row and its trace. Returns a formula that is true while the arm's model is in its list."""
    first, reference = comparator
    arm, chosen = trace.arm, f"arm{trace.arm.number}_model"
    # MATCH would take the ~, * and ? in a model's name for wildcards.
    place = f"IFERROR(SUMPRODUCT(({trace.names}={chosen})*{trace.places}),0)"
    totals = [Formula(total.address, total.value) for total in trace.totals]
    gains = [
        if_sound(f"{cell(row, j)}-{cell(first, j)}", own.value - other.value) if row != first else None
        for j, (own, other) in enumerate(zip(trace.totals, reference.totals, strict=True), 4)
    ]
    ending = if_sound(trace.ending.address, trace.ending.value)
    values = [
        arm.label,
        arm.curves[arm.chosen].fit.name,
        Formula(f"MAX({place},1)", arm.chosen + 1),
        ending,
        *totals,
        *gains,
    ]
    styles = ["wrap ruled", "input text right", "note whole ruled", "percent ruled", *["three ruled"] * 4]
    sheet.across(row, 0, values + [None] * (len(WIDTHS) - len(values)), styles)
    sheet.name(chosen, row, 1)
    for name, column in zip(("place", "mean", "discounted_mean")[: 1 + len(totals)], (2, 4, 5), strict=False):
        sheet.name(f"arm{arm.number}_{name}", row, column)
    refusal = {"error_title": "Not a valid input", "error_message": "Pick a model from the list."}
    sheet.raw.data_validation(row, 1, row, 1, {"validate": "list", "source": f"={trace.names}", **refusal})
    # Excel's older conditional formats can reach another sheet only through a name.
    sheet.book.raw.define_name(f"{chosen}_is_listed", f"={place}>0")
    sheet.highlight(cell(row, 1), f"NOT({chosen}_is_listed)", BAD)
    return f"{place}>0"
