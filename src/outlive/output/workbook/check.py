"""The Check sheet, which sets the formulas beside outlive's own values."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from outlive.appraisal.case import Place
from outlive.appraisal.settings import round_down
from outlive.appraisal.steps import Splice
from outlive.output.summary import shortened
from outlive.output.workbook.book import BAD, GOOD, Formula, Sheet, Value, area, cell
from outlive.output.workbook.contents import Contents, LiveCurve
from outlive.output.workbook.formulas import at_time
from outlive.output.workbook.inputs import AS_WRITTEN, SOUND, Input
from outlive.output.workbook.tables import DrawSheet
from outlive.output.workbook.trace import ArmTrace

WIDTHS = (26, 22, 36, 11, 16, 16, 12, 14)
TOLERANCE = 1e-8
_TIME, _FORMULA, _LIBRARY, _DIFFERENCE, _RESULT = range(3, 8)
_VALID = f'input_status="{SOUND}"'
_IN_USE = "as in use"


class CheckRow(NamedTuple):
    """`formula` may read its own time as {t}. `library` gives outlive's value, and holds while `applies`."""

    arm: str
    model: str
    what: str
    time: float
    formula: str
    library: Formula | float
    applies: str = "TRUE"


def write_check(sheet: Sheet, contents: Contents, checks: Sequence[CheckRow]) -> Formula:
    """Returns a formula that repeats the verdict."""
    span = len(WIDTHS)
    note = (
        f"Each formula beside outlive's own value, which it must match to {TOLERANCE:.8f} (relative, above "
        "1). A check is skipped when the inputs have moved from those that its value was stored for. Until "
        "the workbook is recalculated, both columns hold outlive's values: Excel does that once editing is "
        "enabled, and LibreOffice on Ctrl+Shift+F9."
    )
    verdict = sheet.title("Check", span, note) - 1
    row = _write_approximation(sheet, verdict + 2, contents)
    sheet.section(row, "The formulas against outlive", span)
    headings = ["Arm", "Model", "Quantity", "Time", "Formula", "outlive", "Difference", "Result"]
    sheet.across(row + 1, 0, headings, ["head"] * 3 + ["head right"] * 5)
    for at, check in enumerate(checks, row + 2):
        _write_row(sheet, at, check)
    results = area(row + 2, _RESULT, len(checks))
    passed, skipped = (f'COUNTIF({results},"{word}")' for word in ("OK", "skipped"))
    failed = f"(ROWS({results})-{passed}-{skipped})"
    warning = f'{failed}&" checks FAIL. Has a cell been edited?"'
    formula = f'IF({failed}=0,"All "&{passed}&" checks that apply pass.",{warning})'
    text = f"All {len(checks)} checks that apply pass."
    sheet.paragraph(verdict, 0, span, Formula(formula, text), "bold")
    sheet.highlight(cell(verdict, 0), f"{failed}=0", GOOD)
    sheet.highlight(cell(verdict, 0), f"{failed}>0", BAD)
    sheet.highlight(results, f'{cell(row + 2, _RESULT)}="FAIL"', BAD)
    sheet.name("check_status", verdict, 0)
    sheet.raw.freeze_panes(verdict + 1, 0)
    return Formula("check_status", text)


def _write_row(sheet: Sheet, row: int, check: CheckRow) -> None:
    time, formula, library, difference = (cell(row, j) for j in (_TIME, _FORMULA, _LIBRARY, _DIFFERENCE))
    value = check.library.value if isinstance(check.library, Formula) else check.library
    gap = f'IF({check.applies},ABS({formula}-{library})/MAX({library},1),"")'
    result = f'IFERROR(IF({difference}="","skipped",IF({difference}<={TOLERANCE:G},"OK","FAIL")),"FAIL")'
    values: list[Value] = [check.arm, check.model, check.what, check.time]
    values += [
        Formula(check.formula.replace("{t}", time), value),
        check.library,
        Formula(gap, 0),
        Formula(result, "OK"),
    ]
    sheet.across(row, 0, values, ["wrap", "wrap", "", "any", "ten", "ten", "tiny", "right"])


def curve_checks(contents: Contents, formulas: dict[LiveCurve, str], draws: DrawSheet) -> Iterator[CheckRow]:
    """Each model's own formula: at the estimates, and under the draw in use."""
    follow_up = contents.settings.follow_up
    middle, times = (
        round_down(follow_up / 2),
        sorted({round_down(follow_up / 10), round_down(follow_up), contents.settings.horizon}),
    )
    for curve in contents.curves.values():
        formula, named = at_time(formulas[curve], "{t}"), (curve.arm, curve.name)
        for time, value in zip(times, curve.survival(np.array(times)).tolist(), strict=True):
            yield CheckRow(*named, "Survival at the estimates", time, formula, value, "draw_in_use=0")
        values = curve.under_each_draw(middle)
        drawn = Formula(draws.add(f"S({middle:g}), {curve.arm}: {curve.name}", values), float(values[0]))
        yield CheckRow(*named, "Survival under the draw in use", middle, formula, drawn)


def trace_checks(
    contents: Contents, trace: ArmTrace, inputs: Sequence[Input], draws: DrawSheet
) -> Iterator[CheckRow]:
    """An arm's totals, which depend on every cell of its curves, and the shares in its states."""
    base, arm, horizon = contents.base, trace.arm, contents.settings.horizon
    same = {each.name: each.unchanged for each in inputs}
    timing = f"AND({_VALID},draw_in_use=0,{same['cycle_length']},{same['horizon']})"
    for (place, model), mean in trace.means.items():
        yield CheckRow(
            contents.label(place),
            model,
            "Area under the curve, unadjusted",
            horizon,
            mean.text,
            float(mean.value),
            timing,
        )
    # A draw of Kaplan–Meier has the right height where the model takes over, but not the same steps.
    spliced = any(isinstance(step, Splice) for each in arm.curves for step in each.step.walk())
    for (quantity, discounted), total in trace.totals.items():
        what, value = (
            f"{quantity}{', discounted' if discounted else ''}",
            float(base.totals(arm, quantity, discounted)[0]),
        )
        library, applies = Formula(f"{value:.17G}", value), f"AND({_VALID},{AS_WRITTEN},draw_in_use=0)"
        if contents.drawn and not spliced and discounted == bool(trace.factor):
            values = np.append(value, base.totals(arm, quantity, discounted, drawn=True))
            library = Formula(draws.add(f"{shortened(arm.name, 40)}: {what}", values), value)
            applies = f"AND({_VALID},{AS_WRITTEN})"
        yield CheckRow(arm.name, _IN_USE, what[0].upper() + what[1:], horizon, total.text, library, applies)
    if trace.shares:
        spans = [each.span() for each in trace.shares]
        yield CheckRow(arm.name, _IN_USE, "No share is below 0", horizon, f"MIN({','.join(spans)},0)", 0.0)
        summed = f"SUM({','.join(spans)})/ROWS({spans[0]})"
        yield CheckRow(arm.name, _IN_USE, "The shares sum to 1", horizon, summed, 1.0)


def landmark_checks(
    contents: Contents, landmarks: Sequence[tuple[Place, float, Formula]]
) -> Iterator[CheckRow]:
    """The curves in use, at the landmarks."""
    applies = f"AND({_VALID},{AS_WRITTEN},draw_in_use=0)"
    for place, time, each in landmarks:
        yield CheckRow(
            contents.label(place),
            _IN_USE,
            "Survival at a landmark",
            time,
            each.text,
            float(each.value),
            applies,
        )


def _write_approximation(sheet: Sheet, row: int, contents: Contents) -> int:
    """How far counting by cycles lies from the exact area under outlive's curve. Returns the next free row."""
    settings, base = contents.settings, contents.base
    sheet.section(row, "What counting in cycles changes, with the inputs as written", len(WIDTHS))
    headings = ["Arm", "Model", "Quantity", "Time", "By cycles", "Continuous, in outlive", "Difference", None]
    sheet.across(row + 1, 0, headings, ["head"] * 3 + ["head right"] * 5)
    curves = [
        (arm, *each) for arm in base.arms for each in zip(arm.endpoints[::-1], arm.stops[::-1], strict=True)
    ]
    for at, (arm, endpoint, stop) in enumerate(curves, row + 2):
        place = arm.name, endpoint.name.key
        counted = float(contents.trace.lived(endpoint.step, stop).sum())
        exact = (
            float(contents.case.curve(place).central.rmst(settings.horizon, None).estimate[0])
            * settings.years_per_unit
        )
        values: list[Value] = [
            contents.label(place),
            _IN_USE,
            "Area under the curve",
            settings.horizon,
            counted,
            exact,
            counted - exact,
        ]
        sheet.across(at, 0, values, ["wrap", "wrap", "", "any", "six", "six", "six"])
    return row + len(curves) + 3
