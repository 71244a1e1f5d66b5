"""The workbook, sheet by sheet, with the two that are only to be read: the guide and the comparison."""

from numbers import Real

import pandas as pd

from outlive.output.printed import CRITERION_NAMES
from outlive.output.workbook import check, parameters, results, trace
from outlive.output.workbook.book import GREY, Book, Formula, Sheet, Value
from outlive.output.workbook.contents import Contents
from outlive.output.workbook.inputs import POPULATION_WIDTHS, general_inputs, write_population
from outlive.output.workbook.results import write_observed
from outlive.selection.grouped import GroupedRanking
from outlive.selection.ranking import RANK_CAUTION, verdict
from outlive.version import __version__

_YELLOW, _GREEN = "#FFC000", "#548235"


def build(contents: Contents) -> bytes:
    """The content of the .xlsx file."""
    book, settings = Book(), contents.settings
    front = book.sheet("Guide", GUIDE_WIDTHS)
    dashboard = book.sheet("Results", results.WIDTHS, _YELLOW)
    write_comparison(book.sheet("Comparison", comparison_widths(contents.study)), contents.study)
    estimates = book.sheet("Parameters", parameters.WIDTHS, upright=True)
    arms = [
        book.sheet(f"{arm.number} {arm.label}", trace.widths(arm, settings), _GREEN) for arm in contents.arms
    ]

    inputs, expected = general_inputs(settings), None
    if settings.population:
        own, expected = write_population(
            book.sheet("Population", POPULATION_WIDTHS, GREY, upright=True), settings.population, settings
        )
        inputs += own
    observed = []
    if contents.observed:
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
    write_guide(front, contents, checked)
    return book.content()


GUIDE_WIDTHS = (26, 112)
_HEADINGS = {
    **CRITERION_NAMES,
    **{f"delta_{key}": f"Δ{name}" for key, name in CRITERION_NAMES.items()},
    **{f"rank_{key}": f"Rank by {name}" for key, name in CRITERION_NAMES.items()},
    **{name: name.capitalize() for name in ("model", "weight", "status", "note")},
    "loglik": "Log-likelihood",
}
_STEPS = {
    "1. Pick the models": f"On Results, pick each arm's model. The lists are in order of rank. {RANK_CAUTION}",
    "2. Set the inputs": "Only the yellow cells are meant to be changed. A red line says when one is not "
    "valid.",
    "3. Link to your model": "Take survival or transition probabilities from the arm sheets. For a "
    "probabilistic analysis, set the switch and step through the draw number. There are no macros.",
}
_SHEETS = {
    "Results": "The inputs, each arm's model and mean survival, and the charts.",
    "Comparison": "Every model's fit and rank.",
    "Parameters": "Each model's equation, estimates, covariance, Cholesky factor and knots.",
    "Arm sheets": "Numbered. Survival in each cycle, under the chosen model and under every other.",
    "Population": "General-population mortality.",
    "Observed": "Kaplan–Meier on a grid of times. No patient's record is in this workbook.",
    "Draws": "The stored random draws.",
    "Check": "The formulas beside outlive's own values.",
}


def write_guide(sheet: Sheet, contents: Contents, checked: Formula) -> None:
    """How to use the workbook, what it assumes, and what it leaves out."""
    row = sheet.title("Survival extrapolation", 2, f"Written by outlive {__version__}.")
    present = {"Population": contents.settings.population, "Observed": contents.observed}
    sheets = {name: text for name, text in _SHEETS.items() if present.get(name, True)}
    sections: dict[str, list[tuple[str, Value]]] = {
        "How to use it": [*_STEPS.items(), ("Checks", checked)],
        "What it shows": [*_facts(contents)],
        "Not live": [*contents.left_out],
        "Sheets": [*sheets.items()],
    }
    for title, lines in sections.items():
        if lines:
            sheet.section(row, title, 2)
            for at, line in enumerate(lines, row + 1):
                sheet.across(at, 0, line, ["bold wrap top ruled", "wrap top ruled"])
            row += len(lines) + 2


def _facts(contents: Contents) -> list[tuple[str, str]]:
    settings, study = contents.settings, contents.study
    formulas = dict.fromkeys(fit.estimate.data.formula for fit in contents.fits)
    groups = f", fitted apart in each group of {', '.join(study.by)}" if study.by else ""
    origin = "" if settings.horizon_given else ", five times the longest follow-up, since none was given"
    unit = settings.unit or "units"
    facts = [
        ("Data", " ".join([f"{'; '.join(formulas)}{groups}.", *study.notes])),
        ("As written", " ".join(contents.base.notes)),
        (
            "Time",
            f"In {settings.unit}."
            if settings.unit
            else "In the data's unit, which was not stated, so life-years and discounting are left out.",
        ),
        (
            "Horizon",
            f"As written, {settings.horizon:.6g} {unit}{origin}. The cycle length does not change it.",
        ),
        (
            "Mean survival",
            "The area under the curve up to the horizon, with a half-cycle correction (the trapezium "
            "rule). Check shows how far that lies from the exact area.",
        ),
        (
            "Uncertainty",
            f"{settings.draws:,} draws, all of which give valid curves. Arms that come from one fit share "
            "its draws, so keep their correlation. Separate fits, and different models, have independent "
            "draws.",
        ),
    ]
    if any(any(fit.estimate.model.designs) for fit in contents.fits):
        note = "Each arm's curve is for its categories, with any other covariates at their mean."
        whole = " Kaplan–Meier is for all of the arm's patients." if contents.observed else ""
        facts.append(("Covariates", note + whole))
    if settings.relative:
        note = "Each model is of the excess hazard alone, as if nobody died of other causes."
        shown = (
            "The results multiply it by the population's survival, so they count all deaths, as "
            "Kaplan–Meier does."
            if settings.population
            else "So are the results, unlike Kaplan–Meier. To count all deaths, give a population."
        )
        facts.append(("Relative survival", f"{note} {shown}"))
    elif settings.population:
        note = (
            "While it is on, each cycle takes the larger of the model's and the population's probability "
            "of the event. outlive compares the two hazards at every instant, which differs in a cycle "
            "where they cross. Check shows by how much."
        )
        facts.append(("Population floor", note))
    return facts + ([("Reproduced by", study.call)] if study.call else [])


def write_comparison(sheet: Sheet, study: GroupedRanking) -> None:
    """The comparison's table, and then what each ranking says."""
    table, groups = study.table(), len(study.by)
    headings = [name if j < groups else _HEADINGS.get(name, name) for j, name in enumerate(table.columns)]
    styles = ["wrap"] * groups + [_style(name) for name in table.columns[groups:]]
    top = sheet.title("Comparison", len(headings), RANK_CAUTION) + 1
    sheet.across(top - 1, 0, headings, [f"head {style}" for style in styles])
    for row, values in enumerate(table.itertuples(index=False), top):
        sheet.across(row, 0, map(_shown, values), [f"{style} ruled" for style in styles])
    lines = (f"{r.label}: {line}" if r.label else line for r in study.rankings for line in verdict(r))
    for row, line in enumerate(lines, top + len(table) + 1):
        sheet.paragraph(row, 0, len(headings), line, "top")
    sheet.raw.freeze_panes(top, groups + 1)
    sheet.raw.repeat_rows(top - 1)


def comparison_widths(study: GroupedRanking) -> list[float]:
    """Wide for names and notes, narrow for numbers."""
    numbers = len(study.table().columns) - len(study.by) - 5
    return [*[16] * len(study.by), 22, 5, 14, *[10] * numbers, 13, 50]


def _style(column: str) -> str:
    if column == "k" or column.startswith("rank_"):
        return "whole"
    return {"model": "wrap", "status": "wrap indent", "note": "wrap", "weight": "three"}.get(column, "two")


def _shown(value: object) -> Value:
    if isinstance(value, Real) and not isinstance(value, bool):
        return float(value)
    return None if value is None or value is pd.NA else str(value) or None
