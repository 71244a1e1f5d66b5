"""Who was followed, for how long, and what was seen."""

from collections.abc import Iterator
from math import isnan, nan

from outlive.output.plots.overlays import MOST_BANDS, observed_chart
from outlive.output.report.cells import count_cell, counted, figures_cell, fixed, percent_cell
from outlive.output.report.context import Context, figure
from outlive.output.report.document import Block, BulletList, Paragraph, ReportTable, Row, TableCell
from outlive.selection.arm_sets import MOST_ARMS
from outlive.selection.arms import Arm, label_listing
from outlive.selection.overlay import window_notes


def subtitle(context: Context) -> str:
    """The formula, the groups and the size of the study."""
    study = context.study
    formulas = [ranking.sample.formula for ranking in study.rankings if ranking.sample and study.plan]
    parts = [
        "".join(formulas[:1]) + f" by {', '.join(study.by)}" * bool(study.by),
        "" if study.by else study.rankings[0].label,
        study.size,
        counted(len(context.keys), "candidate model"),
    ]
    return " · ".join(filter(None, parts))


def data(context: Context) -> Iterator[Block]:
    """A row and a curve for each arm, and what was done to the data."""
    scene, rankings = context.curves.scene, context.study.rankings
    method, unit = scene.arms[0].empirical.method, f" ({scene.unit})" if scene.unit else ""
    rows = [_row(arm) for arm in scene.arms]
    for failed in (ranking for ranking in rankings if ranking.sample is None):
        sizes = [count_cell(failed.n), count_cell(failed.events or 0)]
        rows.append(Row([TableCell(failed.label), *sizes, *[count_cell(nan)] * 3]))
    headings = [
        "Arm",
        "Subjects",
        "Events",
        f"Median{unit}",
        f"Longest follow-up{unit}",
        "Survival at its end",
    ]
    note = [
        f"Medians and survival are {method} estimates, with 95% limits beneath.",
        *window_notes(scene.arms),
    ]
    yield ReportTable("The data", headings, rows, " ".join(note))
    if notes := list(_notes(context)):
        yield BulletList(notes)
    caption = f"{method} estimate{'s' * (len(scene.arms) > 1)} of survival"
    yield figure(caption + ", with 95% limits" * (len(scene.arms) <= MOST_BANDS), observed_chart(scene))
    if scene.pooled:
        yield Paragraph(
            f"The formula's categories make more than {MOST_ARMS} arms, so the plots pool them.",
            "gap",
        )


def _row(arm: Arm) -> Row:
    observed, sample = arm.empirical, arm.sample
    median, last = (
        [float(part[0]) for part in band] for band in (observed.median(), observed.survival(observed.end))
    )
    return Row(
        [
            TableCell(arm.label),
            TableCell(
                fixed(sample.n, 0),
                sample.n,
                "" if sample.outcome.sampling_weights is None else f"effective {sample.effective_n:,.1f}",
            ),
            count_cell(arm.sample.outcome.events),
            TableCell("not reached", nan) if isnan(median[0]) else figures_cell(*median),
            figures_cell(arm.sample.outcome.follow_up),
            percent_cell(*last),
        ]
    )


def _notes(context: Context) -> Iterator[tuple[str, str]]:
    study = context.study
    yield from (("", note) for note in study.notes)
    for ranking in study.rankings:
        own = ranking.sample.notes if ranking.sample else [f"Not fitted. {ranking.reason}"]
        yield from ((ranking.label and f"{ranking.label}:", note) for note in own if note not in study.notes)
    arms = context.curves.scene.arms
    for note in dict.fromkeys(note for arm in arms for note in arm.empirical.notes):
        labels = [arm.label for arm in arms if note in arm.empirical.notes]
        yield f"{label_listing(labels)}:" * (len(labels) < len(arms)), note
