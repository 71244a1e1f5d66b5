"""The section on each model's parameters and their covariance."""

from collections.abc import Iterator
from math import isnan

from outlive.estimation.estimate import Estimate
from outlive.estimation.fitted import FittedModel, coefficient_table, covariance_table
from outlive.families.family import Link
from outlive.output.printed import knot_lines
from outlive.output.report.context import Context
from outlive.output.report.document import (
    Block,
    Paragraph,
    ReportTable,
    TableCell,
    figures,
    figures_cell,
)
from outlive.selection.arms import fitted_rankings
from outlive.selection.ranking import Candidate, Ranking

_MOST_COLUMNS, _MOST_COEFFICIENTS = 6, 24
_SCALES = {Link.IDENTITY: "{}", Link.LOG: "log({})", Link.LOGIT: "logit({})"}


def parameters(context: Context) -> Iterator[Block]:
    """For each group, a table of estimates and one of covariances."""
    yield Paragraph(
        "Names and scales are those of the R package flexsurv. A parameter that tends to a limit has no standard error."
    )
    for ranking in fitted_rankings(context.study):
        fits = {each: each.estimate for each in context.ordered(ranking) if each.ranked and each.estimate}
        if fits:
            yield _table(context, ranking, fits)
            yield from _covariances(context, ranking, fits)


def _table(context: Context, ranking: Ranking, fits: dict[Candidate, Estimate]) -> ReportTable:
    lines = [(each, cells) for each, estimate in fits.items() for cells in parameter_cells(estimate)]
    posterior = ranking.criterion == "dic"
    headings = [
        "Parameter",
        *(["Posterior median", "SD"] if posterior else ["Estimate", "SE"]),
        *["Lower 95%", "Upper 95%"],
        *(["Effect (95% limits)"] if any(cells[-1].text for _, cells in lines) else []),
    ]
    rows = [context.ranked_row(ranking, each, cells[: len(headings)]) for each, cells in lines]
    knots = (
        f"{context.keys[each.model].label}: {line}."
        for each, fit in fits.items()
        for line in knot_lines(fit.model.family)
    )
    caption = context.caption("Parameters", ranking.label)
    return ReportTable(caption, ["Model", "Rank", *headings], rows, " ".join(knots), sortable=False)


def parameter_cells(estimate: FittedModel) -> Iterator[list[TableCell]]:
    """For each parameter: its name, estimate, standard error, limits and effect."""
    table, model = coefficient_table(estimate), estimate.model
    held = {model.names[index] for index in model.fixed}
    numbers = table.iloc[:, :7].to_numpy().tolist()
    for name, values, effect in zip(table.index, numbers, table["effect"], strict=True):
        ratio, lower, upper = map(figures, values[4:])
        meaning = effect if isnan(values[4]) else f"{effect} {ratio}"
        yield [
            TableCell(f"{name} (fixed)" if name in held else name),
            *(figures_cell(value, digits=4) for value in values[:4]),
            TableCell(meaning if isnan(values[5]) else f"{meaning} ({lower} to {upper})"),
        ]


def _covariances(context: Context, ranking: Ranking, fits: dict[Candidate, Estimate]) -> Iterator[Block]:
    """Each matrix's lower triangle, in as many tables as its columns need."""
    triangles = {
        each.model: _triangle(fit) for each, fit in fits.items() if fit.model.k <= _MOST_COEFFICIENTS
    }
    size = max(map(len, triangles.values()), default=0)
    note = (
        "On the estimation scale. Each column is the parameter with its number, and each matrix is symmetric."
    )
    for start in range(0, size, _MOST_COLUMNS):
        columns = range(start, min(start + _MOST_COLUMNS, size))
        rows = [
            context.row(model, [name, *(cells[j] if j < len(cells) else TableCell("") for j in columns)])
            for model, triangle in triangles.items()
            for name, *cells in triangle[start:]
        ]
        caption = context.caption("Covariance matrices" + (", continued" if start else ""), ranking.label)
        headings = ["Model", "Parameter", *(str(j + 1) for j in columns)]
        yield ReportTable(caption, headings, rows, note, sortable=False, collapsed=True)
    if large := [each.model for each in fits if each.model not in triangles]:
        yield Paragraph(
            f"The covariance of {context.names(large)} is too large to show. Each fit's cov has it.", "note"
        )


def _triangle(estimate: Estimate) -> list[list[TableCell]]:
    """A row for each coefficient: its number and name, and its covariance with those up to it."""
    table, links = (
        covariance_table(estimate),
        dict(zip(estimate.model.names, estimate.model.links, strict=True)),
    )
    return [
        [
            TableCell(f"{place}. {_SCALES[links[name]].format(name)}"),
            *(figures_cell(value, digits=4) for value in row[:place]),
        ]
        for place, (name, row) in enumerate(zip(table.index, table.to_numpy().tolist(), strict=True), start=1)
    ]
