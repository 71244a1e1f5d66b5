"""The inputs that a user may change, the general population's among them."""

from typing import NamedTuple

import numpy as np

from outlive.appraisal.cycles import cycle_length
from outlive.appraisal.settings import LEAST_EXPECTED, LONGEST, SHORTEST, Settings
from outlive.arrays import Floats
from outlive.curves.cohort import Cohort
from outlive.data.units import years_per
from outlive.output.workbook.book import BAD, GOOD, Formula, Sheet, cell
from outlive.output.workbook.formulas import TIME

SOUND = "The inputs are valid."
STATUS = Formula("input_status", SOUND)


class Number(NamedTuple):
    """A number between two limits."""

    name: str
    label: str
    value: float
    low: float
    high: float
    note: str
    style: str = "any"
    whole: bool = False

    def is_valid(self, entered: str) -> str:
        tests = [f"{entered}>={self.low:.15G}", f"{entered}<={self.high:.15G}"]
        tests += [f"{entered}=INT({entered})"] if self.whole else []
        return f"IF(ISNUMBER({entered}),AND({','.join(tests)}),FALSE)"

    @property
    def unchanged(self) -> str:
        return f"ABS({self.name}-{self.value:.17G})<={self.name}*1E-13"

    def validation(self) -> dict[str, object]:
        kind = "integer" if self.whole else "decimal"
        return {"validate": kind, "criteria": "between", "minimum": self.low, "maximum": self.high}


class Switch(NamedTuple):
    """One of two words, of which the first is the default."""

    name: str
    label: str
    value: str
    other: str
    note: str
    style: str = "right"

    def is_valid(self, entered: str) -> str:
        return f'IFERROR(OR({entered}="{self.value}",{entered}="{self.other}"),FALSE)'

    @property
    def unchanged(self) -> str:
        return f'{self.name}="{self.value}"'

    def validation(self) -> dict[str, object]:
        return {"validate": "list", "source": [self.value, self.other]}


Input = Number | Switch


def general_inputs(settings: Settings) -> list[Input]:
    """The switch, the draw, the cycle length, the horizon and, given a time unit, the discount rate."""
    unit, draws = f" ({settings.unit})" if settings.unit else "", settings.draws
    origin = "As asked for." if settings.horizon_given else "It starts at five times the longest follow-up."
    lengths = [f"a {name} is {cycle_length(name, settings.unit):.6g}" for name in ("week", "month") if unit]
    examples = f" {', and '.join(lengths).capitalize()}." if lengths else ""
    inputs: list[Input] = [
        Switch(
            "analysis", "Analysis", "Deterministic", "Probabilistic", "The estimates, or one stored draw."
        ),
        Number(
            "draw_number", "Draw number", 1, 1, draws, f"1 to {draws:,}, when probabilistic.", "whole", True
        ),
        Number(
            "cycle_length",
            f"Cycle length{unit}",
            settings.cycle,
            SHORTEST,
            LONGEST,
            f"Must reach the horizon within {settings.rows:,} cycles.{examples}",
            "figures",
        ),
        Number(
            "horizon", f"Horizon{unit}", settings.horizon, SHORTEST, LONGEST, f"A positive time. {origin}"
        ),
    ]
    note = "0% to 100%, applied at the middle of each cycle."
    discount = Number("discount_rate", "Discount rate a year", settings.discount, 0, 1, note, "percent")
    return [*inputs, *([discount] if settings.unit else [])]


def write_inputs(sheet: Sheet, top: int, inputs: list[Input]) -> int:
    """A row for each input, then the draw and the number of cycles that follow. Returns the next row."""
    span = len(sheet.widths) - 3
    sheet.across(top, 0, ["Input", "Value", "In use"], ["head", "head right", "head right"])
    sheet.across(top, 3, ["Note", *[None] * (span - 1)], "head indent")
    for row, each in enumerate(inputs, top + 1):
        entered = f"input_{each.name}"
        default = f'"{each.value}"' if isinstance(each, Switch) else f"{each.value:.17G}"
        used = Formula(f"IF({each.is_valid(entered)},{entered},{default})", each.value)
        sheet.across(
            row, 0, [each.label, each.value, used], ["", f"input {each.style}", f"note {each.style}"]
        )
        sheet.put(row, 3, each.note, "note indent")
        sheet.name(entered, row, 1)
        sheet.name(each.name, row, 2)
        refusal = {"error_title": "Not a valid input", "error_message": f"{each.label}: {each.note}"}
        sheet.raw.data_validation(row, 1, row, 1, {**each.validation(), **refusal, "ignore_blank": False})
        sheet.highlight(cell(row, 1), f"NOT({each.is_valid(cell(row, 1))})", BAD)
    return top + 1 + len(inputs)


def write_consequences(sheet: Sheet, row: int, settings: Settings) -> int:
    """The draw in use and the number of cycles. Returns the next row."""
    if settings.unit:
        sheet.book.raw.define_name("years_per_unit", f"={settings.years_per_unit:.17G}")
    derived = {
        "draw_in_use": (
            "Draw in use",
            'IF(analysis="Probabilistic",draw_number,0)',
            0,
            "0 is the estimates.",
        ),
        "cycles": (
            "Cycles to the horizon",
            "MAX(ROUNDUP(ROUND(horizon/cycle_length,9),0),1)",
            settings.cycles,
            "The last is cut short if it would pass the horizon.",
        ),
    }
    for at, (name, (label, formula, value, note)) in enumerate(derived.items(), row):
        sheet.across(
            at, 0, [label, None, Formula(formula, value), note], ["", "", "note whole", "note indent"]
        )
        sheet.name(name, at, 2)
    return row + len(derived)


def write_status(sheet: Sheet, row: int, settings: Settings, inputs: list[Input], choices: list[str]) -> None:
    """One line that says what is wrong, if anything. Each of `choices` tests an arm's model."""
    valid = ",".join([*(each.is_valid(f"input_{each.name}") for each in inputs), *choices])
    invalid = "An input on the Results sheet is not valid. Correct the red cell."
    short = (
        f"The arm sheets hold {settings.rows:,} cycles, too few to reach the horizon. Lengthen the cycle, "
        "shorten the horizon, or write the workbook again."
    )
    formula = f'IF(NOT(AND({valid})),"{invalid}",IF(cycles>{settings.rows},"{short}","{SOUND}"))'
    show_status(sheet, row, len(sheet.widths), Formula(formula, SOUND))
    sheet.name("input_status", row, 0)


def show_status(sheet: Sheet, row: int, columns: int, status: Formula = STATUS) -> None:
    """The line, green or red."""
    sheet.paragraph(row, 0, columns, status, "bold")
    sheet.highlight(cell(row, 0), f'{cell(row, 0)}="{SOUND}"', GOOD)
    sheet.highlight(cell(row, 0), f'{cell(row, 0)}<>"{SOUND}"', BAD)


def if_sound(formula: str, value: float) -> Formula:
    """A result that is withheld while an input is wrong."""
    return Formula(f'IF(input_status="{SOUND}",{formula},"check inputs")', float(value))


POPULATION_WIDTHS = (12, *[18] * 5)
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
    top = 1 + sheet.title(f"Population: {table.name}", len(POPULATION_WIDTHS), f"{note} {cohort.note}")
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
    top = 1 + sheet.title(
        "Population", len(POPULATION_WIDTHS), note, f"{cohort.note} Only the first rows are printed."
    )
    end = np.ceil(_OLDEST + 1 - cohort.ages.mean())
    regular = [np.arange(0, end, years_per(unit)) for unit in ("weeks", "months")]
    years = np.unique(np.concatenate([*regular, settings.years]).round(10))
    cumhaz = settings.expected_at(years)
    slopes = np.diff(cumhaz) / np.diff(years)
    _write_column(sheet, top, 0, "Years", "table_years", years)
    _write_column(sheet, top, 1, "Hazard to the next row", "expected_hazard", np.r_[slopes, slopes[-1]])
    _write_column(sheet, top, 2, "Cumulative hazard", "expected_cumulative", cumhaz)
    sheet.raw.print_area(0, 0, top + _PRINTED_ROWS, len(POPULATION_WIDTHS) - 1)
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
