"""The Draws sheet, and the Check sheet that sets the formulas beside outlive's own values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from outlive.appraisal.settings import Settings, round_down
from outlive.output.summary import shortened
from outlive.output.workbook.book import BAD, GOOD, Formula, Sheet, Value, area, cell
from outlive.output.workbook.contents import Contents, LiveCurve, LiveFit
from outlive.output.workbook.formulas import at_time
from outlive.output.workbook.inputs import SOUND, Input
from outlive.output.workbook.trace import Trace

WIDTHS = (26, 22, 34, 11, 16, 16, 12, 14)
TOLERANCE = 1e-8
_PRINTED_DRAWS = 30
_TIME, _FORMULA, _LIBRARY, _DIFFERENCE, _RESULT = range(3, 8)


class Stored(NamedTuple):
    """The columns of the Draws sheet: each fit's draws, and each curve's survival under them."""

    draws: dict[LiveFit, list[str]]
    survival: dict[LiveCurve, str]


class _Check(NamedTuple):
    """`formula` may read its own time as {t}. `library` gives outlive's value, and holds while `applies`."""

    arm: str
    model: str
    what: str
    time: float
    formula: str
    library: Formula | float
    applies: str = "TRUE"


def _draw_time(settings: Settings) -> float:
    return round_down(settings.follow_up / 2)


def write_draws(sheet: Sheet, contents: Contents) -> Stored:
    """A row for each draw. Row 0 is the estimates, so that one formula serves both kinds of analysis."""
    time = _draw_time(contents.settings)
    top = 1 + sheet.title(
        "Draws",
        8,
        "Standard normal draws z, which Parameters turns into estimate + L z or, where a fit's draws are not "
        "normal, those of its coefficients. Draws that gave a rising curve were replaced. Draw 0 is "
        "the estimates. On the far right is outlive's survival under each draw, for the Check sheet. Only "
        "the first draws are printed.",
    )
    columns: list[tuple[str, list[float]]] = [("Draw", list(range(contents.settings.draws + 1)))]

    def add(heading: str, values: list[float]) -> str:
        columns.append((heading, values))
        return sheet.ref(top, len(columns) - 1, len(values))

    stored = Stored({}, {})
    for fit in contents.fits:
        names = (f"{fit.title}, {name}" for name in fit.free_names)
        stored.draws[fit] = [
            add(name, values) for name, values in zip(names, fit.stored.T.tolist(), strict=True)
        ]
    for curve in (curve for arm in contents.arms for curve in arm.curves):
        heading = f"S({time:g}), {shortened(curve.arm, 40)}: {curve.fit.name}"
        stored.survival[curve] = add(heading, curve.under_each_draw(time).tolist())
    sheet.raw.set_column(1, len(columns), sheet.widths[-1])
    sheet.across(top - 1, 0, [heading for heading, _ in columns], "head right")
    for j, (_, values) in enumerate(columns):
        sheet.down(top, j, values, "six" if j else "whole")
    sheet.highlight(area(top, 0, len(columns[0][1]), len(columns)), f"ROW()-{top + 1}=draw_in_use", GOOD)
    sheet.raw.freeze_panes(top, 1)
    sheet.raw.repeat_rows(top - 1)
    sheet.raw.repeat_columns(0)
    sheet.raw.print_area(0, 0, top + min(contents.settings.draws, _PRINTED_DRAWS), max(len(columns), 8) - 1)
    sheet.raw.fit_to_pages(len(columns) // 12 + 1, 0)
    return stored


def write_check(
    sheet: Sheet,
    contents: Contents,
    inputs: list[Input],
    traces: list[Trace],
    formulas: dict[LiveCurve, str],
    stored: Stored,
) -> Formula:
    """Returns a formula that repeats the verdict."""
    span, settings = len(WIDTHS), contents.settings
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
    checks = [
        check
        for trace in traces
        for check in (
            *_curve_checks(trace, settings, formulas, stored),
            *_sheet_checks(trace, settings, inputs),
        )
    ]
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


def _write_row(sheet: Sheet, row: int, check: _Check) -> None:
    time, formula, library, difference = (cell(row, j) for j in (_TIME, _FORMULA, _LIBRARY, _DIFFERENCE))
    value = check.library.value if isinstance(check.library, Formula) else check.library
    gap = f'IF({check.applies},ABS({formula}-{library})/MAX({library},1),"")'
    result = f'IFERROR(IF({difference}="","skipped",IF({difference}<={TOLERANCE:G},"OK","FAIL")),"FAIL")'
    values: list[Value] = [check.arm, check.model, check.what, check.time]
    values += [
        Formula(check.formula.format(t=time), value),
        check.library,
        Formula(gap, 0),
        Formula(result, "OK"),
    ]
    sheet.across(row, 0, values, ["wrap", "wrap", "", "any", "ten", "ten", "tiny", "right"])


def _curve_checks(
    trace: Trace, settings: Settings, formulas: dict[LiveCurve, str], stored: Stored
) -> Iterator[_Check]:
    arm, middle = trace.arm.curves[0].arm, _draw_time(settings)
    times = sorted({round_down(settings.follow_up / 10), round_down(settings.follow_up), settings.horizon})
    for curve in trace.arm.curves:
        formula, name = at_time(formulas[curve], "{t}"), curve.fit.name
        for time, value in zip(times, curve.survival(np.array(times)).tolist(), strict=True):
            yield _Check(arm, name, "Survival at the estimates", time, formula, value, "draw_in_use=0")
        drawn = Formula(
            f"INDEX({stored.survival[curve]},draw_in_use+1)", curve.survival(np.array([middle]))[0]
        )
        yield _Check(arm, name, "Survival under the draw in use", middle, formula, drawn)


def _sheet_checks(trace: Trace, settings: Settings, inputs: list[Input]) -> Iterator[_Check]:
    """The arm sheet's totals, which depend on every cell in its columns."""
    arm, tables = trace.arm.curves[0].arm, [curve.table(settings) for curve in trace.arm.curves]
    same = {each.name: each.unchanged for each in inputs if each.name != "draw_number"}
    grid = f'AND(input_status="{SOUND}",{same["analysis"]},{same["cycle_length"]},{same["horizon"]})'
    what = settings.mean_heading + settings.adjustment("without")
    for mean in trace.means:
        yield _Check(arm, mean.label, what, settings.horizon, mean.address, mean.value, grid)
    every = f'AND(input_status="{SOUND}",{",".join(same.values())})'
    sums = [[table.lived.sum() for table in tables], [table.discounted.sum() for table in tables]]
    for total, values in zip(trace.totals, sums, strict=False):
        listed = ",".join(f"{value:.17G}" for value in values)
        chosen = f"INDEX({{{listed}}},1,arm{trace.arm.number}_place)"
        library = Formula(chosen, total.value)
        yield _Check(arm, "the chosen model", total.label, settings.horizon, total.address, library, every)


def _write_approximation(sheet: Sheet, row: int, contents: Contents) -> int:
    """How far counting by cycles lies from outlive's continuous curve. Returns the next free row."""
    settings, span = contents.settings, len(WIDTHS)
    sheet.section(row, "What counting in cycles changes, with the inputs as written", span)
    gap = "Largest gap in survival" if settings.population else None
    headings = ["Arm", "Model", "Quantity", "Time", "By cycles", "Continuous, in outlive", "Difference", gap]
    sheet.across(row + 1, 0, headings, ["head"] * 3 + ["head right"] * 5)
    what = settings.mean_heading + settings.adjustment("with")
    curves = [curve for arm in contents.arms for curve in arm.curves]
    for at, curve in enumerate(curves, row + 2):
        table = curve.table(settings)
        counted, (exact, largest) = float(table.lived.sum()), table.against_continuous()
        values: list[Value] = [curve.arm, curve.fit.name, what, settings.horizon, counted, exact]
        values += [counted - exact, largest if gap else None]
        sheet.across(at, 0, values, ["wrap", "wrap", "", "any", "six", "six", "six", "tiny"])
    return row + len(curves) + 3
