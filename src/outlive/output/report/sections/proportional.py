"""Whether one treatment effect holds throughout follow-up."""

from collections.abc import Iterator, Sequence
from math import nan

from outlive.output.plots.between_arms import log_cumhaz_chart, quantile_chart, schoenfeld_chart
from outlive.output.plots.chart import Chart
from outlive.output.report.cells import count_cell, figures_cell, fixed, fixed_cell, p_value, p_words
from outlive.output.report.context import READING, Context, attempted, figure, titled
from outlive.output.report.document import Block, Paragraph, ReportTable, Row, TableCell
from outlive.selection.adequacy.findings import LEVEL
from outlive.selection.arms import Arm, label_listing
from outlive.selection.between_arms import Proportionality
from outlive.selection.joint import CAUTION, STRUCTURES, joint_or_separate
from outlive.selection.ranking import Candidate, Ranking


def proportional_hazards(context: Context) -> Iterator[Block]:
    """The test and plots of each set of arms, then joint against separate models."""
    curves = context.curves
    column, sets = curves.rivals
    if not sets:
        count = "too many" if curves.scene.pooled else "no"
        yield Paragraph(f"There are {count} arms to compare, so no test is made.", "gap")
        return
    if len(context.study.by) > 1 and column in context.study.by:
        yield Paragraph(f"Groups that differ only in {column} are set against each other.")
    for arms, tested in zip(sets, curves.proportionality, strict=True):
        if len(sets) > 1:
            yield Paragraph(label_listing(arm.label for arm in arms), "heading")
        yield from _set(context, arms, tested)
    yield Paragraph("One model or one for each arm", "heading")
    yield from attempted("The comparison of joint and separate models", lambda: _structures(context, column))


def _set(context: Context, arms: Sequence[Arm], tested: Proportionality | str) -> Iterator[Block]:
    scene = context.curves.scene
    if isinstance(tested, str):
        yield Paragraph(f"Proportional hazards could not be tested. {tested}", "gap")
    else:
        p = tested.test.p_value
        yield Paragraph(
            f"The test of Schoenfeld residuals rejects proportional hazards ({p_words(p)})."
            if p <= LEVEL
            else f"The test of Schoenfeld residuals does not reject proportional hazards ({p_words(p)})."
            " It often has little power, and says nothing of the time after follow-up."
        )
        yield _effects(tested)
    parallel, stretched = log_cumhaz_chart(scene, arms), quantile_chart(scene, arms)
    yield figure(
        "Log cumulative hazards and quantiles",
        Chart([*parallel.plots, *stretched.plots], parallel.legend),
        f"{READING} if the hazard ratio is constant, the log cumulative hazards are parallel. If the time ratio"
        " is constant, the quantiles lie on a line through the origin.",
    )
    if not isinstance(tested, str):
        yield figure(
            "Scaled Schoenfeld residuals",
            schoenfeld_chart(scene, arms, tested),
            "The curve is the residuals' trend, with 95% limits. Points are their means over five or more"
            f" consecutive event times. {READING} if hazards are proportional, the trend is level.",
        )


def _effects(tested: Proportionality) -> ReportTable:
    lines = [(e.label, figures_cell(e.hazard_ratio, e.lower, e.upper), e.test) for e in tested.effects]
    lines += [("All arms", count_cell(nan), tested.test)] * (len(lines) > 1)
    rows = [
        Row(
            [
                *[TableCell(label), ratio, fixed_cell(test.statistic, 2), count_cell(test.df)],
                TableCell(p_value(test.p_value), test.p_value, flagged=test.p_value <= LEVEL),
            ]
        )
        for label, ratio, test in lines
    ]
    return ReportTable(
        f"Hazard ratios against {tested.reference}, and tests that they are constant",
        ["Arm", "Hazard ratio", "Chi-square", "Degrees of freedom", "p"],
        rows,
        "From a Cox model with the arms alone, with 95% limits beneath each ratio.",
    )


def _structures(context: Context, column: str | None) -> Iterator[Block]:
    structures = joint_or_separate(context.study, column)
    yield Paragraph(
        f"Each family is fitted once with an effect of {structures.arm} (joint), and once to each arm"
        f" (separate). {CAUTION}"
    )
    for ranking in structures.study.rankings:
        if ranking.reason:
            yield Paragraph(titled("Not compared", ranking.label) + f". {ranking.reason}", "gap")
        else:
            yield _structure_table(context, ranking)


def _structure_table(context: Context, ranking: Ranking) -> ReportTable:
    place = {each.model: index for index, each in enumerate(ranking.ordered)}
    pairs = {model: [ranking.find(f"{model} ({each})") for each in STRUCTURES] for model in context.keys}
    deltas, rows = ranking.deltas(), list[Row]()
    for model, pair in sorted(pairs.items(), key=lambda item: min(place[each.model] for each in item[1])):
        cells = [
            *(count_cell(nan if each.k is None else each.k) for each in pair),
            *(_criterion(each, name) for name in ("aic", "bic") for each in pair),
            TableCell(_preference(*(deltas.get(each.model) for each in pair))),
        ]
        rows.append(context.row(model, cells, strong=bool(deltas) and not rows))
    headings = [f"{name}, {each}" for name in ("k", "AIC", "BIC") for each in STRUCTURES]
    return ReportTable(
        titled("Joint and separate models", ranking.label), ["Model", *headings, "AIC prefers"], rows
    )


def _criterion(candidate: Candidate, name: str) -> TableCell:
    return fixed_cell(candidate.criteria[name], 1) if candidate.ranked else TableCell(candidate.status, nan)


def _preference(joint: float | None, separate: float | None) -> str:
    if joint is None or separate is None:
        return ""
    gap = fixed(abs(joint - separate), 1)
    return "neither" if gap == "0.0" else f"{STRUCTURES[separate < joint]}, by {gap}"
