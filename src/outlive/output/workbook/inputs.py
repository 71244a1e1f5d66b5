"""The input cells. Each has a twin, "in use", that holds a sound value whatever is typed or pasted."""

from typing import NamedTuple

from outlive.appraisal.settings import LONGEST, SHORTEST, Settings
from outlive.curves.cycles import cycle_length
from outlive.output.workbook.book import BAD, GOOD, Formula, Sheet, cell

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
        tests += [f"{entered}=INT({entered})"] * self.whole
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
    return [*inputs, *[discount] * bool(settings.unit)]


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
