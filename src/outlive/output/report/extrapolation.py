"""The sections on what lies beyond follow-up, and the life-years."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import isclose, isnan, nan

import pandas as pd

from outlive.appraisal.base_case import ArmResult, BaseCase
from outlive.arguments import HORIZON_FACTOR
from outlive.checks.landmarks import MOST_TIMES, LandmarkTable
from outlive.data.units import years_per
from outlive.estimation.nonparametric.step_estimate import Band
from outlive.output.plots.comparison import hazard_chart, source_label, survival_chart
from outlive.output.plots.diagnostics import hazard_ratio_chart
from outlive.output.report.context import READING, Context, attempted, figure, titled, wide_figures
from outlive.output.report.document import (
    NO_VALUE,
    Block,
    Paragraph,
    ReportTable,
    Row,
    TableCell,
    count_cell,
    figures_cell,
    fixed,
    percent_cell,
    when,
)
from outlive.selection.arms import MOST_ARMS, Arm, SampleArm


def extrapolation(context: Context) -> Iterator[Block]:
    """The curves up to the horizon, then each arm's landmarks."""
    curves, request = context.curves, context.request
    default = f", which is {HORIZON_FACTOR} times the longest follow-up since none was given"
    why = default if request.horizon is None else ""
    yield Paragraph(
        f"The horizon is {curves.horizon}{why}. Models that fit alike can"
        " part widely after the data end, and only outside evidence and judgement can choose between them."
    )
    yield from attempted("The remaining plots", lambda: _plots(context))
    yield Paragraph("Landmarks", "heading")
    if curves.landmarks is None:
        yield Paragraph(
            "There are too many arms to tabulate here. The comparison's landmarks() lists them.", "gap"
        )
        return
    yield Paragraph(" ".join(curves.landmarks.notes))
    table = curves.landmarks.table
    size = len(table) // len(curves.scene.arms)
    for place, arm in enumerate(curves.scene.arms):
        own = table.iloc[place * size : (place + 1) * size]
        survival, others = (own[(own["quantity"] == "survival") == wanted] for wanted in (True, False))
        for start in range(0, len(survival), MOST_TIMES):
            yield _survival(context, curves.landmarks, arm, survival.iloc[start : start + MOST_TIMES])
        yield _averages(context, arm, others)


def _plots(context: Context) -> Iterator[Block]:
    curves = context.curves
    scene, horizon, cohort = curves.scene, curves.check.horizon, curves.check.population
    adjusted = replace(scene, population=cohort, _overlays={})
    own = "The models' own hazards are shown, before the population is applied." if cohort else ""
    notes = [f"The general population is {cohort}. {cohort.note}" if cohort else "", curves.faint]
    yield from wide_figures(
        f"{scene.endpoint or 'Survival'} up to {curves.horizon}{curves.base.settings.adjustment('with')}",
        survival_chart(adjusted, horizon, cohort, at_risk=False),
        *notes,
    )
    yield from context.shortlist_note()
    yield from wide_figures(
        context.caption(f"Hazards up to {curves.horizon}"),
        hazard_chart(scene, horizon, cohort),
        own,
        curves.faint,
    )
    for arms in curves.rivals[1]:
        yield figure(
            context.caption("The hazard ratio that each model implies"),
            hazard_ratio_chart(scene, arms, horizon),
            f"{READING} if a line stays away from 1, its model assumes that the arms differ for ever.",
            own,
            curves.faint,
        )


def _survival(context: Context, landmarks: LandmarkTable, arm: SampleArm, frame: pd.DataFrame) -> ReportTable:
    observed = frame[["observed", "lower", "upper"]].to_numpy().tolist()
    rows = [
        _unranked_row(arm.empirical.method, (percent_cell(*band) for band in observed)),
        _unranked_row("Number at risk", map(count_cell, frame["at_risk"])),
        *(
            _unranked_row(source_label(name), map(percent_cell, frame[name]))
            for name in landmarks.sources
            if frame[name].notna().any()
        ),
        *_model_rows(context, arm, frame, percent_cell),
    ]
    times = [_time(time, context.curves.scene.unit) for time in frame["time"]]
    caption = titled(f"{context.curves.scene.endpoint or 'Survival'} at chosen times", arm.label)
    return ReportTable(caption, ["Estimate", "Rank", *times], rows)


def _averages(context: Context, arm: SampleArm, frame: pd.DataFrame) -> ReportTable:
    unit, bands = context.curves.scene.unit, frame[["observed", "lower", "upper"]].to_numpy().tolist()
    observed = [figures_cell(*band) for band in bands]
    if isnan(bands[0][0]):
        observed[0] = TableCell("not reached", bands[0][0])
    rows = [
        _unranked_row(arm.empirical.method, observed),
        *_model_rows(context, arm, frame, figures_cell),
    ]
    headings = [
        f"Restricted mean to {when(time, unit)}" if quantity == "rmst" else quantity.title()
        for quantity, time in zip(frame["quantity"], frame["time"], strict=True)
    ]
    caption = "Median and mean survival, undiscounted" + (f", in {unit}" if unit else "")
    return ReportTable(context.caption(caption, arm.label), ["Estimate", "Rank", *headings], rows)


def _model_rows(
    context: Context, arm: SampleArm, frame: pd.DataFrame, cell: Callable[[float], TableCell]
) -> Iterator[Row]:
    for each in context.ordered(arm.ranking):
        yield context.ranked_row(arm.ranking, each, list(map(cell, frame[each.model])))


def _unranked_row(name: str, cells: Iterable[TableCell]) -> Row:
    """What the models are set against."""
    return Row([TableCell(name), TableCell(""), *cells], fixed=True)


def _time(time: float, unit: str | None) -> str:
    """In years, if it is a whole number of them."""
    years = time * years_per(unit) if unit in ("hours", "days", "weeks", "months") else 0.0
    if years >= 1 and isclose(years, round(years)):
        return when(years, "years")
    return when(time, unit).capitalize()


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
    for lived, gain in (
        (base.settings.mean_heading, "Gain"),
        (base.settings.result_heading, "Discounted gain"),
    )[: len(kinds)]:
        headings += [lived, gain + over] if comparators else [lived]
    rows = []
    for result in results:
        cells = [TableCell(result.arm.label)]
        if named:
            cells.append(TableCell(context.keys[base.chosen[result.arm].model].label))
        if len(comparators) > 1:
            cells.append(TableCell(result.comparator.label if result.comparator else NO_VALUE))
        for kind in kinds:
            cells += [_cell(band, kind) for band in (result.life_years, result.gain)[: 1 + bool(comparators)]]
        rows.append(Row(cells))
    return ReportTable(
        caption + (", with 95% limits" if results is not base.central else ""), headings, rows, note
    )


def _cell(band: Band | None, kind: int) -> TableCell:
    estimate, lower, upper = (nan,) * 3 if band is None else (float(part[kind]) for part in band)
    return TableCell(
        fixed(estimate, 2), estimate, "" if isnan(lower) else f"{fixed(lower, 2)} to {fixed(upper, 2)}"
    )


def _finding(base: BaseCase, arm: Arm, comparator: Arm) -> str:
    chosen, *averaged = (_cell(each.gain, 1) for each in (*base.results, *base.averaged) if each.arm is arm)
    what = base.settings.result_heading.lower()
    sentence = f"The gain in {what} of {arm.label} over {comparator.label} is {chosen.text} ({chosen.detail})"
    for cell in averaged:
        sentence += f", or {cell.text} ({cell.detail}) averaged over the models"
    if base.shows_a_difference(arm):
        return f"{sentence}. {'Both intervals exclude' if averaged else 'The interval excludes'} zero."
    return f"{sentence}. That leaves open whether the arms differ."
