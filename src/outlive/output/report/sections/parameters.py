"""Each model's parameters."""

from collections.abc import Iterator
from math import isnan

from outlive.estimation.coefficients import coefficient_table
from outlive.estimation.estimate import Estimate
from outlive.output.fit_summary import structure
from outlive.output.report.cells import figures, figures_cell
from outlive.output.report.context import Context, titled
from outlive.output.report.document import Block, Paragraph, ReportTable, TableCell
from outlive.selection.arms import fitted_rankings
from outlive.selection.ranking import Ranking


def parameters(context: Context) -> Iterator[Block]:
    """A table for each group."""
    yield Paragraph(
        "Names and scales are those of the R package flexsurv. A parameter that tends to a limit has no standard error."
    )
    for ranking in fitted_rankings(context.study):
        fits = {each.model: each.estimate for each in ranking.ordered if each.ranked and each.estimate}
        if fits:
            yield _table(context, ranking, fits)


def _table(context: Context, ranking: Ranking, fits: dict[str, Estimate]) -> ReportTable:
    lines = [(model, cells) for model, estimate in fits.items() for cells in _lines(estimate)]
    posterior = ranking.criterion == "dic"
    headings = [
        "Parameter",
        *(["Posterior median", "SD"] if posterior else ["Estimate", "SE"]),
        *["Lower 95%", "Upper 95%"],
        *["Effect (95% limits)"] * any(cells[-1].text for _, cells in lines),
    ]
    rows = [context.row(model, cells[: len(headings)]) for model, cells in lines]
    knots = (
        f"{context.keys[model].label}: {line}." for model, fit in fits.items() for line in structure(fit)
    )
    return ReportTable(titled("Parameters", ranking.label), ["Model", *headings], rows, " ".join(knots))


def _lines(estimate: Estimate) -> Iterator[list[TableCell]]:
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
