"""What each model says of the time after follow-up."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import isclose, isnan

import pandas as pd

from outlive.arguments import HORIZON_FACTOR
from outlive.data.units import years_per
from outlive.output.plots.between_arms import hazard_ratio_chart
from outlive.output.plots.overlays import hazard_chart, survival_chart
from outlive.output.report.cells import count_cell, figures_cell, percent_cell, when
from outlive.output.report.context import READING, Context, Curves, attempted, figure, titled
from outlive.output.report.document import Block, Paragraph, ReportTable, Row, TableCell
from outlive.selection.adequacy.landmark_table import LandmarkTable
from outlive.selection.arms import Arm

_MOST_TIMES = 8


def extrapolation(context: Context) -> Iterator[Block]:
    """The curves up to the horizon, then each arm's landmarks."""
    curves, request = context.curves, context.request
    default = f", which is {HORIZON_FACTOR} times the longest follow-up since none was given"
    yield Paragraph(
        f"The horizon is {curves.horizon}{default * (request.horizon is None)}. Models that fit alike can"
        " part widely after the data end, and only outside evidence and judgement can choose between them."
    )
    yield from attempted("The remaining plots", lambda: _plots(curves))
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
        for start in range(0, len(survival), _MOST_TIMES):
            yield _survival(context, curves.landmarks, arm, survival.iloc[start : start + _MOST_TIMES])
        yield _averages(context, arm, others)


def _plots(curves: Curves) -> Iterator[Block]:
    scene, horizon, cohort = curves.scene, curves.check.horizon, curves.check.population
    adjusted = replace(scene, population=cohort, _overlays={})
    own = "The models' own hazards are shown, before the population is applied." if cohort else ""
    notes = [f"The general population is {cohort}. {cohort.note}" if cohort else "", curves.faint]
    yield figure(
        f"Survival up to {curves.horizon}{curves.base.settings.adjustment('with')}",
        survival_chart(adjusted, horizon, cohort, at_risk=False),
        *notes,
    )
    yield figure(f"Hazards up to {curves.horizon}", hazard_chart(scene, horizon, cohort), own, curves.faint)
    for arms in curves.rivals[1]:
        yield figure(
            "The hazard ratio that each model implies",
            hazard_ratio_chart(scene, arms, horizon),
            f"{READING} if a line stays away from 1, its model assumes that the arms differ for ever.",
            own,
            curves.faint,
        )


def _survival(context: Context, landmarks: LandmarkTable, arm: Arm, frame: pd.DataFrame) -> ReportTable:
    observed = frame[["observed", "lower", "upper"]].to_numpy().tolist()
    rows = [
        Row([TableCell(arm.empirical.method), *(percent_cell(*band) for band in observed)], strong=True),
        Row([TableCell("Number at risk"), *map(count_cell, frame["at_risk"])]),
        *(
            Row([TableCell(_source(name)), *map(percent_cell, frame[name])], strong=True)
            for name in landmarks.sources
            if frame[name].notna().any()
        ),
        *_model_rows(context, arm, frame, percent_cell),
    ]
    times = [_time(time, context.curves.scene.unit) for time in frame["time"]]
    return ReportTable(titled("Survival at chosen times", arm.label), ["Estimate", *times], rows)


def _averages(context: Context, arm: Arm, frame: pd.DataFrame) -> ReportTable:
    unit, bands = context.curves.scene.unit, frame[["observed", "lower", "upper"]].to_numpy().tolist()
    observed = [figures_cell(*band) for band in bands]
    if isnan(bands[0][0]):
        observed[0] = TableCell("not reached", bands[0][0])
    rows = [
        Row([TableCell(arm.empirical.method), *observed], strong=True),
        *_model_rows(context, arm, frame, figures_cell),
    ]
    headings = [
        f"Restricted mean to {when(time, unit)}" if quantity == "rmst" else quantity.title()
        for quantity, time in zip(frame["quantity"], frame["time"], strict=True)
    ]
    caption = "Median and mean survival, undiscounted" + f", in {unit}" * bool(unit)
    return ReportTable(titled(caption, arm.label), ["Estimate", *headings], rows)


def _model_rows(
    context: Context, arm: Arm, frame: pd.DataFrame, cell: Callable[[float], TableCell]
) -> Iterator[Row]:
    for each in arm.ranking.ordered:
        key = context.keys[each.model]
        name = (
            TableCell(key.label) if each.ranked else TableCell(f"{key.label} ({each.status})", flagged=True)
        )
        yield Row([name, *map(cell, frame[each.model])], key)


def _source(name: str) -> str:
    return "External estimate" if name == "external" else name


def _time(time: float, unit: str | None) -> str:
    """In years, if it is a whole number of them."""
    years = time * years_per(unit) if unit in ("hours", "days", "weeks") else 0.0
    if years >= 1 and isclose(years, round(years)):
        return when(years, "years")
    return when(time, unit).capitalize()
