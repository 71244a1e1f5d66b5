"""The report on competing risks: the observed incidence, and the models of each cause's hazard."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from outlive.arrays import Floats
from outlive.checks.check import Check, by_group, rejection_note
from outlive.data.stays import GroupedStays
from outlive.errors import plural
from outlive.estimation.nonparametric.aalen_johansen import METHOD, OccupancyEstimate
from outlive.output.observed import observed_notes, round_times
from outlive.output.plots.aalen_johansen import occupancy_chart
from outlive.output.plots.chart import Scene, model_keys
from outlive.output.plots.comparison import hazard_chart
from outlive.output.report.context import (
    Context,
    Curves,
    Request,
    attempted,
    check_groups,
    figure,
    titled,
    wide_figures,
)
from outlive.output.report.document import (
    Block,
    BulletList,
    Document,
    Paragraph,
    ReportTable,
    Row,
    Section,
    TableCell,
    p_value,
    percent,
    percent_cell,
    when,
)
from outlive.output.report.fit import criteria
from outlive.output.report.methods import reproduced_by
from outlive.output.report.parameters import parameters
from outlive.selection.causes import CAUSE_CAUTION
from outlive.selection.ranking import verdict
from outlive.version import __version__


def causes_report(
    checked: Check,
    data: GroupedStays,
    observed: Mapping[str, OccupancyEstimate],
    times: Floats | None,
    title: str | None,
) -> Document:
    """It shows hazards and incidence only, since one cause's curve describes no patient."""
    study = checked.study
    check_groups(study)
    request = Request("", None, None, None, times, None, checked.resamples, 0, title, None, None, 0.0)
    curves = Curves(Scene.of(study, formal=True), checked, None)
    context = Context(study, request, model_keys(study, formal=True), curves)
    sections: dict[str, Callable[[], Iterable[Block]]] = {
        "Summary": partial(_summary, context),
        "Observed incidence": partial(_incidence, data, observed, times),
        "Criteria": partial(criteria, context),
        "Fit": partial(_fit, context),
        "Parameters": partial(parameters, context),
        "Methods": lambda: [Paragraph(_METHODS), *reproduced_by(study.call)],
    }
    facts = [f"By {', '.join(study.by)}", study.size, plural(len(context.keys), "candidate model")]
    return Document(
        title or "Comparison of cause-specific hazards",
        " · ".join(facts),
        [Section(heading, list(attempted("This section", make))) for heading, make in sections.items()],
        f"outlive {__version__}",
    )


_METHODS = (
    f"Incidence is the {METHOD} estimate, without covariates, with infinitesimal jackknife standard errors and"
    " log-log limits. Each cause's models were fitted apart, with the other causes censored. The causes hold the"
    " same patients, so their curves are neither subtracted nor added up."
)


def _summary(context: Context) -> Iterator[Block]:
    if rejected := rejection_note(context.curves.check.findings):
        yield Paragraph(rejected, "warning")
    yield Paragraph(CAUSE_CAUTION)
    yield BulletList([(f"{each.label}:", " ".join(verdict(each))) for each in context.study.rankings])
    yield from (Paragraph(note, "note") for note in context.study.notes)


def _incidence(
    data: GroupedStays, observed: Mapping[str, OccupancyEstimate], times: Floats | None
) -> Iterator[Block]:
    times, unit = round_times(observed) if times is None else times, data.sample.time_unit
    chart = occupancy_chart(observed, unit)
    yield figure(
        f"{METHOD} estimates, with 95% limits", chart, "A cause's share is its cumulative incidence."
    )
    for name, curve in observed.items():
        share, _, lower, upper = curve.occupancy_band(times)
        rows = [
            Row([TableCell(state), *map(percent_cell, share[:, j], lower[:, j], upper[:, j])])
            for j, state in enumerate(curve.states)
        ]
        headings = ["State", *(f"At {when(time, unit)}" for time in times)]
        note = "With 95% limits. There is no estimate after the end of follow-up."
        yield ReportTable(titled("Cumulative incidence", name), headings, rows, note, sortable=False)
    yield from (Paragraph(note, "note") for note in observed_notes(data, observed))


def _fit(context: Context) -> Iterator[Block]:
    curves = context.curves
    for cause in dict.fromkeys(arm.ranking.key[0] for arm in curves.scene.arms):
        # Causes differ widely in hazard, so each has a scale of its own.
        scene = replace(curves.scene, arms=[arm for arm in curves.scene.arms if arm.ranking.key[0] == cause])
        yield from attempted("The plot of hazards", partial(_hazards, scene, curves.faint))
    yield from context.shortlist_note()
    for group in by_group(curves.check.findings):
        ranking, findings = group[0].ranking, {each.candidate: each for each in group}
        rows = []
        for each in (findings[candidate] for candidate in context.ordered(ranking)):
            cells = [
                TableCell(each.hazard_shape),
                TableCell(p_value(each.p_value), each.p_value, flagged=each.rejected),
                TableCell(percent(each.win_share, 0), each.win_share),
            ]
            rows.append(context.ranked_row(ranking, each.candidate, cells))
        headings = ["Model", "Rank", "Shape of the hazard", "Test of fit, p", "Share of wins"]
        yield ReportTable(titled("Checks", ranking.label), headings, rows)
    yield BulletList([("", note) for note in curves.check.notes])


def _hazards(scene: Scene, note: str) -> Iterator[Block]:
    return wide_figures("Fitted and smoothed cause-specific hazards", hazard_chart(scene), note)
