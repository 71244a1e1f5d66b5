"""The section on the data: sizes, medians and follow-up, the observed curves, and the log-rank test."""

from collections.abc import Iterator, Sequence
from math import isnan, nan

from outlive.checks.check import LEVEL
from outlive.checks.diagnostics import logrank_of
from outlive.checks.overlay import window_notes
from outlive.errors import OutliveError
from outlive.estimation.cox.proportional import ScoreTest
from outlive.estimation.nonparametric.follow_up import median_follow_up
from outlive.estimation.nonparametric.kaplan_meier import LogRank
from outlive.estimation.nonparametric.step_estimate import Band
from outlive.output.plots.comparison import observed_chart
from outlive.output.report.context import Context, attempted, wide_figures
from outlive.output.report.document import (
    Block,
    BulletList,
    Paragraph,
    ReportTable,
    Row,
    TableCell,
    count_cell,
    figures_cell,
    fixed,
    fixed_cell,
    p_value,
    percent_cell,
)
from outlive.selection.arms import MOST_ARMS, SampleArm, label_listing

CHI_SQUARE = ("Chi-square", "Degrees of freedom", "p")


def data(context: Context) -> Iterator[Block]:
    """A row and a curve for each arm, and what was done to the data."""
    scene, rankings = context.curves.scene, context.study.rankings
    method, unit = scene.arms[0].empirical.method, f" ({scene.unit})" if scene.unit else ""
    rows = [_row(arm) for arm in scene.arms]
    for failed in (ranking for ranking in rankings if ranking.sample is None):
        sizes = [count_cell(failed.n), count_cell(failed.events or 0)]
        rows.append(Row([TableCell(failed.label), *sizes, *[count_cell(nan)] * 4]))
    headings = [
        "Arm",
        "Subjects",
        "Events",
        f"Median{unit}",
        f"Median follow-up{unit}",
        f"Longest follow-up{unit}",
        "Survival at its end",
    ]
    note = [
        f"Medians and survival are {method} estimates, with 95% limits beneath.",
        *_follow_up_notes(scene.arms),
        *window_notes(scene.arms),
    ]
    yield ReportTable(context.caption("The data"), headings, rows, " ".join(note))
    if notes := list(_data_notes(context)):
        yield BulletList(notes)
    caption = f"{scene.endpoint or 'Survival'}, by the {method} estimate"
    yield from wide_figures(caption, observed_chart(scene))
    if scene.pooled:
        yield Paragraph(
            f"The formula's categories make more than {MOST_ARMS} arms, so the plots pool them.",
            "gap",
        )
    if sets := context.curves.rivals[1]:
        yield from attempted("The log-rank test", lambda: _logrank(context, sets))


def _row(arm: SampleArm) -> Row:
    observed, sample = arm.empirical, arm.sample
    last = [float(part[0]) for part in observed.survival(observed.end)]
    return Row(
        [
            TableCell(arm.label),
            TableCell(
                fixed(sample.n, 0),
                sample.n,
                "" if sample.outcome.sampling_weights is None else f"effective {sample.effective_n:,.1f}",
            ),
            count_cell(arm.sample.outcome.events),
            _median_cell(observed.median()),
            _median_cell(median_follow_up(sample)) if _has_risk_sets(arm) else count_cell(nan),
            figures_cell(arm.sample.outcome.follow_up),
            percent_cell(*last),
        ]
    )


def _median_cell(median: Band) -> TableCell:
    estimate, lower, upper = (float(part[0]) for part in median)
    return TableCell("not reached", nan) if isnan(estimate) else figures_cell(estimate, lower, upper)


def _has_risk_sets(arm: SampleArm) -> bool:
    return not arm.sample.outcome.has_intervals and arm.sample.outcome.truncation is None


def _follow_up_notes(arms: Sequence[SampleArm]) -> Iterator[str]:
    if any(map(_has_risk_sets, arms)):
        late = ", and counts from time 0 rather than from entry" if any(arm.start for arm in arms) else ""
        yield f"Median follow-up is by reverse Kaplan–Meier{late}."
    if not all(map(_has_risk_sets, arms)):
        yield "Median follow-up needs exact event times, without right truncation."


def _logrank(context: Context, sets: Sequence[Sequence[SampleArm]]) -> Iterator[Block]:
    """Each arm against its comparator and then, if there are more than two, all of them together."""
    compared: dict[str, Sequence[SampleArm]] = {}
    for arms in sets:
        for pair in ((arm, arms[0]) for arm in arms[1:]):
            compared[" against ".join(label_listing([arm.label]) for arm in pair)] = pair
        if len(arms) > 2:
            compared["All arms" if len(sets) == 1 else label_listing(arm.label for arm in arms)] = arms
    tests, refusals = dict[str, LogRank](), dict[str, OutliveError]()
    for label, members in compared.items():
        try:
            tests[label] = logrank_of(members)
        except OutliveError as refusal:
            refusals[label] = refusal
    if not tests:
        raise next(iter(refusals.values()))
    rows = [Row([TableCell(label), *chi_square_cells(test)]) for label, test in tests.items()]
    notes = [
        "A small p is evidence that the arms differ during follow-up.",
        f"The tests allow for no other covariate{', nor for there being several' if len(tests) > 1 else ''}.",
        *(
            ["With weights or clusters, the variance is robust."]
            if any(test.robust for test in tests.values())
            else []
        ),
        *(f"There is no test of {label}. {refusal}" for label, refusal in refusals.items()),
    ]
    yield ReportTable(
        context.caption("Log-rank test"), ["Arms", *CHI_SQUARE], rows, " ".join(notes), sortable=False
    )


def chi_square_cells(test: LogRank | ScoreTest) -> list[TableCell]:
    """The cells under `CHI_SQUARE`."""
    p = TableCell(p_value(test.p_value), test.p_value, flagged=test.p_value <= LEVEL)
    return [fixed_cell(test.statistic, 2), count_cell(test.df), p]


def _data_notes(context: Context) -> Iterator[tuple[str, str]]:
    study = context.study
    yield from (("", note) for note in study.notes)
    for ranking in study.rankings:
        own = ranking.sample.notes if ranking.sample else [f"Not fitted. {ranking.reason}"]
        yield from ((ranking.label and f"{ranking.label}:", note) for note in own if note not in study.notes)
    arms = context.curves.scene.arms
    for note in dict.fromkeys(note for arm in arms for note in arm.empirical.notes):
        labels = [arm.label for arm in arms if note in arm.empirical.notes]
        yield (f"{label_listing(labels)}:" if len(labels) < len(arms) else ""), note
