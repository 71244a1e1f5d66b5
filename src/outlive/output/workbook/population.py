"""The Population sheet, and the formula of the population's cumulative hazard at a time in years."""

import numpy as np

from outlive.appraisal.settings import LEAST_EXPECTED, Settings
from outlive.arrays import Floats
from outlive.curves.cohort import Cohort
from outlive.data.units import years_per
from outlive.output.workbook.book import Formula, Sheet, cell
from outlive.output.workbook.formulas import TIME
from outlive.output.workbook.inputs import Input, Number, Switch

WIDTHS = (12, *[18] * 5)
_OLDEST = 130
_PRINTED_ROWS = 50


def write_population(sheet: Sheet, cohort: Cohort, settings: Settings) -> tuple[list[Input], str]:
    """The inputs that the population adds, and its formula."""
    note = "No cycle is safer than it is for the general population."
    switch: list[Input] = (
        [] if settings.relative else [Switch("population_floor", "Population floor", "On", "Off", note)]
    )
    if np.ptp(cohort.ages):
        return switch, _write_expected(sheet, cohort, settings)
    inputs, formula = _write_life_table(sheet, cohort)
    return switch + inputs, formula


def _write_life_table(sheet: Sheet, cohort: Cohort) -> tuple[list[Input], str]:
    """For one starting age, the life table itself, so that the age, the sexes and the ratio are inputs."""
    table, note = cohort.table, "Hazards are yearly, and constant from each age to the next."
    top = 1 + sheet.title(f"Population: {table.name}", len(WIDTHS), f"{note} {cohort.note}")
    _write_column(sheet, top, 0, "Age", "table_age", table.ages)
    accrued = []
    for code, sex in enumerate(table.sexes):
        rate, column = table.rates[code], 1 + 2 * code
        _write_column(sheet, top, column, f"Hazard, {sex}", f"{sex}_hazard", rate)
        cumhaz = table.cumhaz(table.ages, code)
        _write_column(sheet, top, column + 1, f"Cumulative, {sex}", f"{sex}_cumulative", cumhaz)
        for row, value in enumerate(cumhaz[1:].tolist(), top):
            formula = f"{cell(row, column + 1)}+{cell(row, column)}*({cell(row + 1, 0)}-{cell(row, 0)})"
            sheet.put(row + 1, column + 1, Formula(formula, value), "six")
        later, start = (
            _interpolated(age, "table_age", sex) for age in (f"starting_age+{TIME}", "starting_age")
        )
        accrued.append(f"EXP(-mortality_ratio*({later}-({start})))")
    age, youngest, most = float(cohort.ages[0]), float(table.ages[0]), max(cohort.ratio, 1000)
    inputs: list[Input] = [
        Number(
            "starting_age", "Starting age", age, youngest, _OLDEST, f"In years, {youngest:g} to {_OLDEST}."
        ),
        Number(
            "mortality_ratio", "Mortality ratio", cohort.ratio, 0, most, "Multiplies the life table's hazard."
        ),
    ]
    survival = accrued[0]
    if len(accrued) > 1:
        share = float(np.average(cohort.sexes, weights=cohort.weights))
        note = "0% to 100% at the start. The mix then shifts as people die."
        inputs.append(Number("share_female", "Share who are female", share, 0, 1, note, "percent"))
        survival = f"(1-share_female)*{accrued[0]}+share_female*{accrued[1]}"
    return inputs, f"-LN(MAX({survival},{LEAST_EXPECTED:G}))"


def _write_expected(sheet: Sheet, cohort: Cohort, settings: Settings) -> str:
    """For patients of many ages, only what is expected of them all together: ages are patients' data."""
    note = (
        f"What {cohort} expects of the patients all together. Their own ages are not in this workbook. The "
        "table is exact at every week, every month and every cycle as written, and is interpolated between "
        "them."
    )
    top = 1 + sheet.title("Population", len(WIDTHS), note, f"{cohort.note} Only the first rows are printed.")
    end = np.ceil(_OLDEST + 1 - cohort.ages.mean())
    regular = [np.arange(0, end, years_per(unit)) for unit in ("weeks", "months")]
    years = np.unique(np.concatenate([*regular, settings.years]).round(10))
    cumhaz = settings.expected_at(years)
    slopes = np.diff(cumhaz) / np.diff(years)
    _write_column(sheet, top, 0, "Years", "table_years", years)
    _write_column(sheet, top, 1, "Hazard to the next row", "expected_hazard", np.r_[slopes, slopes[-1]])
    _write_column(sheet, top, 2, "Cumulative hazard", "expected_cumulative", cumhaz)
    sheet.raw.print_area(0, 0, top + _PRINTED_ROWS, len(WIDTHS) - 1)
    return _interpolated(TIME, "table_years", "expected")


def _write_column(sheet: Sheet, top: int, column: int, heading: str, name: str, values: Floats) -> None:
    sheet.across(top - 1, column, [heading], "head right")
    sheet.down(top, column, values.tolist(), "any" if name == "table_age" else "six")
    sheet.name(name, top, column, len(values))
    sheet.raw.freeze_panes(top, 0)
    sheet.raw.repeat_rows(top - 1)


def _interpolated(at: str, grid: str, stem: str) -> str:
    return (
        f"LOOKUP({at},{grid},{stem}_cumulative)+({at}-LOOKUP({at},{grid}))*LOOKUP({at},{grid},{stem}_hazard)"
    )
