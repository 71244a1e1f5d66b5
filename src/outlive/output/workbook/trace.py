"""An arm's sheet: a row for each cycle, with the chosen model on the left and every model on the right."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from outlive.appraisal.settings import Settings
from outlive.appraisal.trace import CycleTable
from outlive.arrays import Floats
from outlive.output.summary import shortened
from outlive.output.workbook.book import Formula, Sheet, area, cell
from outlive.output.workbook.contents import LiveArm, LiveCurve
from outlive.output.workbook.formulas import TIME, at_time
from outlive.output.workbook.inputs import if_sound, show_status

_PLACES, _LEAST, _TOTALS, _HEADINGS, _TOP = range(4, 9)


class TraceTotal(NamedTuple):
    """A cell for other sheets to read, and its value."""

    label: str
    address: str
    value: float


class Trace(NamedTuple):
    """Addresses on an arm's sheet. `totals` are the chosen model's, and `means` has one for each model."""

    arm: LiveArm
    names: str
    places: str
    line: tuple[str, str]
    ending: TraceTotal
    totals: list[TraceTotal]
    means: list[TraceTotal]


class _Column(NamedTuple):
    """In `formula`, {key} is a column's cell in this row, {key_before} that above, {key_least} its limit."""

    key: str
    heading: str
    formula: str
    values: Floats
    style: str = "six"
    start: float | None = None
    """What stands at cycle 0. A column that looks back has no formula there."""


def widths(arm: LiveArm, settings: Settings) -> list[float]:
    """The cycle, the chosen model's columns, and one for each model."""
    own = 4 + 2 * bool(settings.unit) + _needs_years(settings) + 4 * bool(settings.population)
    return [7, *[13] * own, *(min(max(len(curve.fit.name) + 1, 12), 24) for curve in arm.curves)]


def _needs_years(settings: Settings) -> bool:
    return settings.unit not in (None, "years")


def write_trace(
    sheet: Sheet, arm: LiveArm, settings: Settings, formulas: dict[LiveCurve, str], population: str | None
) -> Trace:
    """`population` is the formula of the population's cumulative hazard, if there is a floor."""
    tables = [curve.table(settings) for curve in arm.curves]
    shown = "adjusted" if population else "chosen"
    own = _clock_columns(settings) + _chosen_columns(tables[arm.chosen], f"arm{arm.number}_place")
    own += (_population_columns(tables[arm.chosen], population) if population else []) + _lived_columns(
        tables[arm.chosen], shown
    )
    models = [
        _Column(f"model{j}", curve.fit.name, at_time(formulas[curve], "{time}"), table.fitted)
        for j, (curve, table) in enumerate(zip(arm.curves, tables, strict=True))
    ]
    place = {column.key: j for j, column in enumerate([*own, *models])}
    letters = {key: xl_col_to_name(j) for key, j in place.items()}
    letters = {"years": letters["time"], "last": letters[models[-1].key], **letters}
    for column in (*own, *models):
        _write_column(sheet, place[column.key], column, letters)
    _write_head(sheet, arm, settings, own, models)
    _lay_out(sheet, settings, len(place))

    def result(row: int, key: str, label: str, formula: str, value: float) -> TraceTotal:
        sheet.put(row, place[key], if_sound(formula, value), "three bold")
        return TraceTotal(label, sheet.ref(row, place[key]), float(value))

    def span(key: str, skip: int = 0, rows: int = settings.rows) -> str:
        return area(_TOP + skip, place[key], rows)

    summed = [column for column in own if column.key in ("lived", "discounted")]
    totals = [result(_TOTALS, c.key, c.heading, f"SUM({span(c.key, 1)})", c.values.sum()) for c in summed]
    means = [
        result(_TOTALS, column.key, column.heading, _trapezium(span, column.key, settings), table.fitted_mean)
        for column, table in zip(models, tables, strict=True)
    ]
    times, survival = (sheet.ref(_TOP, place[key], settings.rows + 1) for key in ("time", shown))
    names, places = (sheet.ref(row, len(own), 1, len(models)) for row in (_HEADINGS, _PLACES))
    ending = TraceTotal(
        "Survival", sheet.ref(_TOP + settings.rows, place[shown]), float(tables[arm.chosen].survival[-1])
    )
    return Trace(arm, names, places, (times, survival), ending, totals, means)


def _trapezium(span: Callable[[str, int], str], key: str, settings: Settings) -> str:
    total = f"SUMPRODUCT({span(key, 0)}+{span(key, 1)},{span('time', 1)}-{span('time', 0)})/2"
    return f"{total}*years_per_unit" if settings.unit else total


def _clock_columns(settings: Settings) -> list[_Column]:
    years = _Column("years", "Years", "{time}*years_per_unit", settings.years, "three")
    return [
        _Column("cycle", "Cycle", "", np.arange(settings.rows + 1.0), "whole"),
        _Column("time", settings.time_heading, "MIN({cycle}*cycle_length,horizon)", settings.times, "three"),
        *([years] if _needs_years(settings) else []),
    ]


def _chosen_columns(table: CycleTable, choice: str) -> list[_Column]:
    name = "Relative survival" if table.settings.relative else "Survival"
    suffix = " under the model" if table.settings.population else ""
    least = f"INDEX({{model0_least}}:{{last_least}},{choice})"
    leaving = (
        f"IF({{cycle}}>cycles,0,IF({{chosen_before}}<{least},{{exit_before}},1-{{chosen}}/{{chosen_before}}))"
    )
    return [
        _Column("chosen", name + suffix, f"INDEX({{model0}}:{{last}},{choice})", table.fitted),
        _Column("exit", f"Transition probability{suffix}", leaving, table.fitted_transition, start=np.nan),
    ]


def _population_columns(table: CycleTable, cumhaz: str) -> list[_Column]:
    settings, suffix = table.settings, table.settings.adjustment("with")
    if settings.relative:
        survival, leaving = "{chosen}*EXP(-{population})", "1-(1-{exit})*(1-{death})"
    else:
        kept = "MIN(IF({chosen_before}>0,{chosen}/{chosen_before},0),1-{death})"
        survival = f'IF(population_floor="On",{{adjusted_before}}*{kept},{{chosen}})'
        leaving = 'IF(population_floor="On",MAX({exit},{death}),{exit})'
    cumhaz, death = cumhaz.replace(TIME, "{years}"), "1-EXP({population_before}-{population})"
    return [
        _Column("population", "Population's cumulative hazard", cumhaz, settings.expected),
        _Column(
            "death", "Population's probability of death", death, table.population_transition, start=np.nan
        ),
        _Column("adjusted", f"Survival{suffix}", survival, table.survival, start=1),
        _Column("leaving", f"Transition probability{suffix}", leaving, table.transition, start=np.nan),
    ]


def _lived_columns(table: CycleTable, alive: str) -> list[_Column]:
    settings = table.settings
    lived = f"({{{alive}_before}}+{{{alive}}})/2*({{years}}-{{years_before}})"
    factor = "EXP(-LN(1+discount_rate)*({years_before}+{years})/2)"
    columns = [
        _Column("lived", settings.mean_heading, lived, table.lived, start=np.nan),
        _Column("factor", "Discount factor", factor, settings.discount_factors, start=np.nan),
        _Column("discounted", "Discounted life-years", "{lived}*{factor}", table.discounted, start=np.nan),
    ]
    return columns if settings.unit else columns[:1]


def _write_column(sheet: Sheet, place: int, column: _Column, letters: dict[str, str]) -> None:
    values = column.values.tolist()
    if not column.formula:
        sheet.down(_TOP, place, values, column.style)
        return
    rows = {"": "{0}", "_before": "{1}", "_least": f"${_LEAST + 1}"}
    template = column.formula.format_map(
        {key + end: at + rows[end] for key, at in letters.items() for end in rows}
    )
    first = _TOP if column.start is None else _TOP + 1
    cells = (
        Formula(template.format(row + 1, row), values[row - _TOP]) for row in range(first, _TOP + len(values))
    )
    sheet.put(_TOP, place, column.start, column.style)
    sheet.down(first, place, cells, column.style)


def _write_head(
    sheet: Sheet, arm: LiveArm, settings: Settings, own: list[_Column], models: list[_Column]
) -> None:
    note = "Survival is at each cycle's end. A transition probability is the event's chance within the cycle."
    sheet.title(shortened(arm.label, 90), len(own) + 1, note)
    show_status(sheet, 2, len(own) + 1)
    sheet.across(_PLACES - 1, 0, [None] * len(sheet.widths), "section")
    sheet.put(_PLACES - 1, 0, "The chosen model", "section")
    sheet.put(_PLACES - 1, len(own), "Every model" + settings.adjustment("without"), "section")
    sheet.across(_PLACES, len(own) - 1, ["Place in list", *range(1, len(models) + 1)], "note whole")
    sheet.put(_LEAST, len(own) - 1, "Probability is held below survival of", "note right")
    sheet.across(_LEAST, len(own), [curve.fit.survival.least for curve in arm.curves], "note tiny")
    sheet.put(_TOTALS, 0, f"{settings.mean_heading} in all", "bold")
    sheet.across(_HEADINGS, 0, [column.heading for column in (*own, *models)], "head right")


def _lay_out(sheet: Sheet, settings: Settings, columns: int) -> None:
    """Rows past the horizon are spare, for a shorter cycle. They are faint, and are not printed."""
    spare = f"$A{_TOP + 1}>cycles"
    sheet.highlight(
        f"{cell(_TOP, 0)}:{cell(_TOP + settings.rows, columns - 1)}", spare, {"font_color": "#D9D9D9"}
    )
    sheet.raw.freeze_panes(_TOP, 2)
    sheet.raw.repeat_rows(_HEADINGS)
    sheet.raw.print_area(0, 0, _TOP + settings.cycles, columns - 1)
