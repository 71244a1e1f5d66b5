"""An appraisal's own sections: the base case with its reasons, and the scenarios."""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from outlive.appraisal.case import Case
from outlive.appraisal.description import described, differences, quantity_heading, quantity_words
from outlive.appraisal.endpoints import EndpointName, short_name
from outlive.appraisal.scenario import LIFE_YEARS, QALYS, ModelledArm, Total
from outlive.appraisal.steps import Fitted
from outlive.checks.landmarks import MOST_TIMES
from outlive.errors import listing
from outlive.output.plots.appraisal import curves_chart, scenarios_chart, states_chart
from outlive.output.report.context import READING, figure, titled, wide_figures
from outlive.output.report.document import (
    Block,
    BulletList,
    Paragraph,
    ReportTable,
    Row,
    TableCell,
    percent_cell,
    total_cell,
    when,
)
from outlive.output.report.extrapolation import time_heading
from outlive.output.report.parameters import parameter_cells
from outlive.output.report.summary import model_label


def base_case(case: Case) -> Iterator[Block]:
    """What makes each curve and why, the curves and states that result, and their landmarks."""
    base = case.base
    yield _choices(case)
    if base.utilities:
        yield Paragraph(
            f"Utilities are {listing(f'{value:g} ({state})' for state, value in base.utilities.items())}."
        )
    if notes := [("", note) for note in case.notes[1:]]:
        yield BulletList(notes)
    horizon = when(base.settings.horizon, base.settings.unit)
    yield from wide_figures(f"The base case up to {horizon}", curves_chart(case))
    if len(base.endpoints) > 1:
        yield figure("The share in each state", states_chart(base))
    for name in base.endpoints[::-1]:
        yield from _landmarks(case, name)
    yield from _other_parameters(case)


def _choices(case: Case) -> ReportTable:
    base, rows = case.base, []
    explained = any(case.reasons.values())
    outside = {inner: outer for inner, outer in pairwise(base.endpoints) if not base.multistate}
    for index, arm in product(range(len(base.curves)), base.arms):
        endpoint = arm.curves[index]
        place, outer = (arm.name, endpoint.name.key), outside.get(endpoint.name)
        model, *steps = described(endpoint, arm.name)
        capped = [f"capped by {outer.label.lower()}"] if outer else []
        texts = [
            endpoint.name.label,
            arm.name,
            model_label(case.option(place)) if place in case.chosen else model,
            "; ".join([*steps, *capped]) or "none",
            *([case.reasons.get(place, "")] if explained else []),
        ]
        rows.append(Row(list(map(TableCell, texts))))
    headings = ["Endpoint", "Arm", "Model", "Then, in order", *(["Why this model"] if explained else [])]
    note = f"Times are in {base.settings.unit}." if base.settings.unit else ""
    return ReportTable("The models and their adjustments", headings, rows, note, sortable=False)


def _landmarks(case: Case, name: EndpointName) -> Iterator[ReportTable]:
    base, every = case.base, case.landmarks()
    for times in np.array_split(every, -(-len(every) // MOST_TIMES)):
        rows = []
        for arm in base.arms:
            place = arm.name, name.key
            lines = {
                "Base case": base.survival_at(arm, name.key, times).tolist(),
                **case.beside(place, times),
            }
            for number, (source, values) in enumerate(lines.items()):
                rows.append(
                    Row(
                        [TableCell(arm.name), TableCell(source), *map(percent_cell, values)],
                        strong=not number,
                    )
                )
        headings = ["Arm", "Estimate", *(time_heading(time, base.settings.unit) for time in times)]
        yield ReportTable(f"{name.label} at landmarks", headings, rows, sortable=False)


def _other_parameters(case: Case) -> Iterator[ReportTable]:
    """Those of the fits that no section of evidence lists."""
    listed = [case.chosen[place] for place in case.observed if place in case.chosen]
    fits = {step.draws.fit: "Another curve" for step in case.base.fits()}
    for chosen in case.chosen.values():
        label = titled(chosen.arm, short_name(chosen.endpoint) if len(case.base.endpoints) > 1 else "")
        fits |= {
            step.draws.fit: "" if chosen in listed else label
            for step in chosen.walk()
            if isinstance(step, Fitted)
        }
    rows = [
        Row([TableCell(label), TableCell(fit.model.family.label), *cells[:5]])
        for fit, label in fits.items()
        for cells in (parameter_cells(fit) if label else ())
    ]
    if rows:
        headings = ["Curve", "Model", "Parameter", "Estimate", "SE", "Lower 95%", "Upper 95%"]
        yield ReportTable(
            "Parameters of the models that come without their data", headings, rows, sortable=False
        )


def scenarios(case: Case) -> Iterator[Block]:
    """How each moves the gain, each one's results, and what each changes."""
    base = case.base
    compared = any(arm.comparator for arm in base.arms)
    what = quantity_words(base, base.headline, True)
    yield figure(
        f"The {'gain in ' if compared else ''}{what} in each scenario, with 95% limits",
        scenarios_chart(case, base.headline, True),
        f"{READING} the dotted line is the base case. Each interval takes its own scenario's assumptions as true.",
    )
    arms = {arm.name: arm for each in case.scenarios for arm in each.arms}
    yield from (_scenario_table(case, arm) for arm in arms.values())
    for other in {
        each.structure: each for each in case.scenarios[::-1] if each.structure != base.structure
    }.values():
        note = f"The base case is {base.structure}, and the scenario {other.structure}."
        yield from wide_figures(
            f"The base case beside the scenario {other.name}", curves_chart(case, other), note
        )
    changes = [
        (each, ". ".join(differences(each, base)) or "The curves are the same") for each in case.scenarios[1:]
    ]
    yield Paragraph("What each scenario changes", "heading")
    yield BulletList([(f"{each.name}.", f"{text}. {each.reason}".strip()) for each, text in changes])


def _scenario_table(case: Case, arm: ModelledArm) -> ReportTable:
    base, kinds, rows = case.base, 1 + bool(arm.comparator), []
    quantities = [each for each in (LIFE_YEARS, QALYS) if each in base.quantities]
    pairs = [(each, own) for each in case.scenarios for own in each.arms if own.name == arm.name]
    for each, own in pairs:
        parts = product(quantities, (each.value, each.gain)[:kinds])
        cells = [
            total_cell(part(own, quantity, True) if quantity in each.quantities else Total())
            for quantity, part in parts
        ]
        rows.append(Row([TableCell(each.name), *cells], strong=each is base, fixed=each is base))
    headings = [
        text
        for each in quantities
        for text in (quantity_heading(base, each), f"Gain over {arm.comparator}")[:kinds]
    ]
    kind = "discounted " if any(each.settings.discount for each in case.scenarios) else ""
    note = "With 95% limits, and each scenario's own rate of discount." if kind else "With 95% limits."
    return ReportTable(
        titled(f"Each scenario's {kind}results", arm.name), ["Scenario", *headings], rows, note
    )


def counting(case: Case) -> Iterator[str]:
    """The sentences of the methods that are about the appraisal as a whole."""
    base = case.base
    if any(each.multistate for each in case.scenarios):
        yield (
            "In a state-transition model, each move has a curve of its own, fitted with the other moves as censoring."
            " Patients progress evenly over a cycle. Under a reset clock, each cycle's are followed apart."
        )
    if any(len(each.endpoints) > 1 and not each.multistate for each in case.scenarios):
        yield "Under partitioned survival, the share in a state is its curve less the one inside it."
        yield "Fits to the same patients are drawn with the correlation that those patients' scores imply."
    yield "Years are counted over the cycles by the trapezium rule, and discounted at the middle of each."
    yield (
        f"Limits are percentiles of {base.settings.draws:,} draws, which carry the uncertainty of the parameters and of"
        " any hazard ratio. They take the utilities, the adjustments and the life table as known."
    )
