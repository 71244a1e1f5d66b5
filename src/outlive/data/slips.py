"""Labels in a formula or filter that the data do not have."""

from difflib import get_close_matches

from outlive.data.dates import looks_like_dates
from outlive.data.evaluate import constants, evaluate
from outlive.data.expression import Node
from outlive.data.table import DataTable
from outlive.data.values import Factor, as_factor, find_levels, label, normalise_label
from outlive.errors import unknown


def check_labels(node: Node, table: DataTable, strict: bool = False) -> None:
    """Refuse a label that never occurs in its column, if one that is spelt much like it does.

    With `strict`, it is enough that the column has several other labels.
    """
    for part in node.walk():
        if part.function == "relevel":
            bound = part.bind("x", "ref", required=2)
            for wanted in constants(bound["ref"]):
                find_level(wanted, as_factor(evaluate(bound["x"], table)), bound["x"])
        elif part.function in ("==", "!=", "%in%"):
            subject, choices = sorted(part.arguments, key=lambda argument: not argument.columns)
            if part.function == "%in%" or isinstance(choices.value, str):
                _check_choices(subject, constants(choices), table, strict)


def find_level(wanted: object, factor: Factor, name: object) -> int:
    """The position of a level that must exist."""
    [position] = find_levels([wanted], factor.levels)
    if position < 0:
        raise unknown(f"value of {name}", wanted, map(label, factor.levels))
    return position


def _check_choices(subject: Node, choices: list[str | float], table: DataTable, strict: bool) -> None:
    values = evaluate(subject, table)
    if not isinstance(values, Factor) or looks_like_dates(values):
        return
    found = find_levels(choices, values.levels)
    unclaimed = [
        normalise_label(level) for position, level in enumerate(values.levels) if position not in found
    ]
    hopeless = strict and max(found, default=0) < 0 and len(values.levels) > 1
    for choice, position in zip(choices, found, strict=True):
        absent = position < 0 and isinstance(choice, str) and choice != ""
        if absent and (hopeless or get_close_matches(normalise_label(choice), unclaimed, n=1, cutoff=0.7)):
            find_level(choice, values, subject)
