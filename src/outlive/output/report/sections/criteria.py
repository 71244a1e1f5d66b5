"""Every candidate, with its criteria."""

from collections.abc import Iterator
from math import nan

from outlive.output.fit_summary import CRITERION_NAMES
from outlive.output.plots.criteria import criteria_chart
from outlive.output.report.cells import count_cell, fixed_cell
from outlive.output.report.context import Context, figure, titled
from outlive.output.report.document import Block, BulletList, Paragraph, ReportTable, TableCell
from outlive.selection.ranking import Ranking
from outlive.selection.study import APPROXIMATE, is_approximate
from outlive.selection.verdict import CAUTION, WEAK_LEAD


def criteria(context: Context) -> Iterator[Block]:
    """A plot of the criterion that ranks, then each group's table and notes."""
    rankings = context.study.rankings
    yield Paragraph(
        f"Smaller is better, and the data hardly separate models that are under {WEAK_LEAD:g} points apart. {CAUTION}"
    )
    if any(is_approximate(ranking.sample) for ranking in rankings):
        yield Paragraph(APPROXIMATE)
    if ranked := [ranking for ranking in rankings if ranking.ranked]:
        yield figure(
            f"Each model's {ranked[0].criterion.upper()} above the smallest",
            criteria_chart(context.study, context.keys),
            f"The shaded strip is {WEAK_LEAD:g} points wide.",
        )
    for ranking in rankings:
        yield _table(context, ranking)
        if notes := _notes(context, ranking):
            yield BulletList(notes)


def _table(context: Context, ranking: Ranking) -> ReportTable:
    posterior = ranking.criterion == "dic"
    names = ["dic", "p_dic", "waic", "looic", "aic", "bic"] if posterior else ["aic", "aicc", "bic"]
    deltas = {name: ranking.deltas(name) for name in (["dic"] if posterior else ["aic", "bic"])}
    ranks, weights = ranking.ranks(), ranking.weights()
    rows = []
    for each in ranking.ordered:
        rank = ranks.get(each.model)
        cells = [
            TableCell(each.status, nan, flagged=True) if rank is None else count_cell(rank),
            count_cell(nan if each.k is None else each.k),
            fixed_cell(each.loglik, 2),
            *(fixed_cell(each.criteria.get(name, nan), 1) for name in names),
            *(fixed_cell(own.get(each.model, nan), 1) for own in deltas.values()),
            fixed_cell(weights.get(each.model, nan), 3),
        ]
        rows.append(context.row(each.model, cells, strong=rank == 1))
    headings = [
        *["Model", "Rank", "k", "Log-likelihood"],
        *(CRITERION_NAMES[name] for name in names),
        *(f"Δ{CRITERION_NAMES[name]}" for name in deltas),
        "Weight",
    ]
    return ReportTable(titled("Information criteria", ranking.label), headings, rows)


def _notes(context: Context, ranking: Ranking) -> list[tuple[str, str]]:
    """Each distinct note once, after the models that it concerns."""
    models: dict[str, list[str]] = {}
    for candidate in ranking.ordered:
        for note in candidate.notes:
            models.setdefault(note, []).append(context.keys[candidate.model].label)
    return [("; ".join(names) + ":", note) for note, names in models.items()]
