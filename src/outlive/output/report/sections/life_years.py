"""What a report opens with: each arm's life-years, and its gain over the comparator."""

from collections.abc import Iterator, Sequence
from math import isnan, nan

from outlive.appraisal.base_case import ArmResult, BaseCase
from outlive.estimation.step_estimate import Band
from outlive.output.report.cells import MISSING, fixed
from outlive.output.report.context import Context
from outlive.output.report.document import Block, Paragraph, ReportTable, Row, TableCell
from outlive.selection.arm_sets import MOST_ARMS
from outlive.selection.arms import Arm

_MOST_SENTENCES = 4


def life_years(context: Context) -> Iterator[Block]:
    """The base case, the same averaged over the models, and what the intervals show."""
    base = context.curves.base
    if len(base.arms) > MOST_ARMS:
        yield Paragraph(
            "There are too many arms to tabulate here. The comparison's life_years() lists them.", "gap"
        )
        return
    heading = base.settings.mean_heading
    yield _table(context, f"{heading} under the chosen models", base.results, " ".join(base.notes))
    if base.averaged:
        criterion = base.arms[0].ranking.criterion.upper()
        note = (
            f"Each ranked model has its {criterion} weight, so these limits allow for the choice among them."
        )
        yield _table(context, f"{heading}, averaged over the models", base.averaged, note, named=False)
    if base.central:
        note = "A workbook's formulas open on these values, and store the posterior medians beside them."
        yield _table(context, f"{heading} at the posterior mean of the parameters", base.central, note)
    if len(base.comparators) <= _MOST_SENTENCES:
        yield from (
            Paragraph(_finding(base, arm, comparator)) for arm, comparator in base.comparators.items()
        )


def _table(
    context: Context, caption: str, results: Sequence[ArmResult], note: str, named: bool = True
) -> ReportTable:
    base = context.curves.base
    kinds = range(1 + bool(base.settings.discount))
    comparators = list(dict.fromkeys(base.comparators.values()))
    over = f" over {comparators[0].label}" if len(comparators) == 1 else ""
    headings = ["Arm", *(["Model"] if named else []), *(["Comparator"] if len(comparators) > 1 else [])]
    for lived, gain in ((base.settings.mean_heading, "Gain"), ("Discounted life-years", "Discounted gain"))[
        : len(kinds)
    ]:
        headings += [lived, gain + over] if comparators else [lived]
    rows = []
    for result in results:
        cells = [TableCell(result.arm.label)]
        if named:
            cells.append(TableCell(context.keys[base.chosen[result.arm].model].label))
        if len(comparators) > 1:
            cells.append(TableCell(result.comparator.label if result.comparator else MISSING))
        for kind in kinds:
            cells += [_cell(band, kind) for band in (result.life_years, result.gain)[: 1 + bool(comparators)]]
        rows.append(Row(cells))
    return ReportTable(caption + ", with 95% limits" * (results is not base.central), headings, rows, note)


def _cell(band: Band | None, kind: int) -> TableCell:
    estimate, lower, upper = (nan,) * 3 if band is None else (float(part[kind]) for part in band)
    return TableCell(
        fixed(estimate, 2), estimate, "" if isnan(lower) else f"{fixed(lower, 2)} to {fixed(upper, 2)}"
    )


def _finding(base: BaseCase, arm: Arm, comparator: Arm) -> str:
    chosen, *averaged = (_cell(each.gain, 1) for each in (*base.results, *base.averaged) if each.arm is arm)
    what = "discounted life-years" if base.settings.discount else base.settings.mean_heading.lower()
    sentence = f"The gain in {what} of {arm.label} over {comparator.label} is {chosen.text} ({chosen.detail})"
    for cell in averaged:
        sentence += f", or {cell.text} ({cell.detail}) averaged over the models"
    if base.shows_a_difference(arm):
        return f"{sentence}. {'Both intervals exclude' if averaged else 'The interval excludes'} zero."
    return f"{sentence}. That leaves open whether the arms differ."
