"""How well each model describes what was observed."""

from collections.abc import Iterator, Sequence
from math import inf, isnan

from outlive.output.plots.diagnostics import residual_chart, straight_line_chart
from outlive.output.plots.overlays import hazard_chart, survival_chart
from outlive.output.plots.scene import Scene
from outlive.output.plots.style import MARKERS
from outlive.output.report.cells import p_value, percent
from outlive.output.report.context import READING, Context, attempted, figure, titled
from outlive.output.report.document import Block, Paragraph, ReportTable, TableCell
from outlive.selection.adequacy.findings import CAUTION, Finding, by_group
from outlive.selection.arms import label_listing
from outlive.selection.overlay import is_averaged, overlay_notes

_MOST_APART = 4


def fit(context: Context) -> Iterator[Block]:
    """The overlays, the checks and the diagnostic plots."""
    curves = context.curves
    scene, faint = curves.scene, curves.faint
    survival = survival_chart(scene)
    yield figure("Fitted and observed survival during follow-up", survival, *overlay_notes(scene.arms), faint)
    yield from attempted(
        "The plot of hazards",
        lambda: [
            figure("Fitted and smoothed hazards", hazard_chart(scene, None, curves.check.population), faint)
        ],
    )
    yield Paragraph("Checks of adequacy", "heading")
    yield Paragraph(
        f"A model counts as rejected if its p-value is 0.05 or less. {CAUTION}"
        if curves.check.resamples
        else "The bootstraps were skipped, so there is no test of fit and no share of wins.",
    )
    yield from (
        _checks(context, group) for group in by_group(curves.check.findings) if group[0].ranking.sample
    )
    yield Paragraph("Diagnostic plots", "heading")
    yield from attempted("The straight-line plots", lambda: _straight_lines(scene))
    note = f"{READING} if a model is right, its line is near the diagonal, except where few are left at the far end."
    yield from attempted(
        "The plot of residuals", lambda: [figure("Cox–Snell residuals", residual_chart(scene), note, faint)]
    )


def _checks(context: Context, group: Sequence[Finding]) -> ReportTable:
    resampled, rows = context.curves.check.resamples > 0, []
    for each in group:
        tests = [
            TableCell(p_value(each.p_value), each.p_value, flagged=each.rejected),
            TableCell("" if isnan(each.p_value) else "yes" if each.rejected else "no", flagged=each.rejected),
            TableCell(percent(each.win_share, 0), each.win_share),
        ]
        outlook = [
            TableCell(each.hazard_shape),
            TableCell(percent(each.beyond_data, 0), each.beyond_data),
            TableCell("; ".join(each.flags(context.curves.scene.unit)) or "none"),
        ]
        rows.append(context.row(each.model, [*tests * resampled, *outlook]))
    tested = ["Test of fit, p", "Rejected", "Share of wins"] * resampled
    notes = [
        *["The share of wins is that of bootstrap resamples in which a model ranks first by AIC."]
        * resampled,
        f"Hazards and crossings are examined up to {context.curves.horizon}; means are unrestricted. Each"
        " flag is of the model itself, before any floor.",
        *dict.fromkeys(each.note for each in group if each.candidate.ranked and resampled),
    ]
    headings = ["Model", *tested, "Shape of the hazard", "Share of mean beyond the data", "Flags"]
    return ReportTable(titled("Checks", group[0].ranking.label), headings, rows, " ".join(notes).strip())


def _straight_lines(scene: Scene) -> Iterator[Block]:
    size = 1 if len(scene.arms) <= _MOST_APART else len(MARKERS)
    for start in range(0, len(scene.arms), size):
        arms = scene.arms[start : start + size]
        partly = any(arm.start or arm.stop < inf for arm in arms)
        yield figure(
            titled("Straight-line plots", label_listing(arm.label for arm in arms)),
            straight_line_chart(scene, arms),
            f"Points come from the {arms[0].empirical.method} estimate. {READING} if a family is right, they"
            " lie near its line.",
            "Each line ends in its arm's mark." * (len(arms) > 1),
            "Survival before entry, or after truncation, is taken from the fit." * partly,
            "Covariates can bend both the points and the line."
            * any(is_averaged(arm.sample) for arm in arms),
        )
