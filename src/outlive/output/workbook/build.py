"""The workbook, sheet by sheet."""

from outlive.output.workbook import check, guide, parameters, population, results, trace
from outlive.output.workbook.book import GREY, Book
from outlive.output.workbook.chart import write_observed
from outlive.output.workbook.contents import Contents
from outlive.output.workbook.inputs import general_inputs

_YELLOW, _GREEN = "#FFC000", "#548235"


def build(contents: Contents) -> bytes:
    """The content of the .xlsx file."""
    book, settings = Book(), contents.settings
    front = book.sheet("Guide", guide.WIDTHS)
    dashboard = book.sheet("Results", results.WIDTHS, _YELLOW)
    guide.write_comparison(book.sheet("Comparison", guide.comparison_widths(contents.study)), contents.study)
    estimates = book.sheet("Parameters", parameters.WIDTHS, upright=True)
    arms = [
        book.sheet(f"{arm.number} {arm.label}", trace.widths(arm, settings), _GREEN) for arm in contents.arms
    ]

    inputs, expected = general_inputs(settings), None
    if settings.population:
        own, expected = population.write_population(
            book.sheet("Population", population.WIDTHS, GREY, upright=True), settings.population, settings
        )
        inputs += own
    observed = write_observed(
        book.sheet("Observed", [16] * (len(arms) + 6), GREY, upright=len(arms) < 7), contents
    )
    stored = check.write_draws(book.sheet("Draws", [7, *[16] * 7], GREY), contents)
    formulas = parameters.write_parameters(estimates, contents, stored.draws)
    traces = [
        trace.write_trace(sheet, arm, settings, formulas, expected)
        for sheet, arm in zip(arms, contents.arms, strict=True)
    ]
    results.write_results(dashboard, contents, inputs, traces, observed)
    checked = check.write_check(
        book.sheet("Check", check.WIDTHS, upright=True), contents, inputs, traces, formulas, stored
    )
    guide.write_guide(front, contents, checked)
    return book.content()
