"""Which rows are events, from the ways in which people code them."""

import re

import numpy as np

from outlive.arrays import Bools
from outlive.data.evaluate import evaluate
from outlive.data.expression import Node, literal
from outlive.data.slips import check_labels
from outlive.data.table import Table, examples
from outlive.data.values import Factor, Values, as_factor, fold, number
from outlive.errors import OutliveError

# An answer means whatever the column asks. A state means the same in any column.
_ANSWERS = {"yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, "f": 0.0}
_STATES = {
    **dict.fromkeys(("event", "dead", "died", "death", "deceased", "failed", "failure"), True),
    **dict.fromkeys(("censored", "censor", "no event", "alive", "living", "survived", "suspended"), False),
}
_CENSORING_FLAG = re.compile(r"(.*[\W_])?cnsr([\W_].*)?|(is|right)?[\W_]?censored\W*", re.IGNORECASE)
_EITHER_WAY = re.compile(r"censor(ing)?([\W_]?(flag|status))?", re.IGNORECASE)


def read_events(node: Node, table: Table, reversed_flag: bool) -> Bools:
    """Whether each row is an event. With `reversed_flag`, yes and any positive whole number mean censored."""
    values = evaluate(node, table)
    if not reversed_flag and node.column and _CENSORING_FLAG.fullmatch(node.column.strip()):
        _refuse_censoring_flag(node, values)
    if not reversed_flag and node.column and _EITHER_WAY.fullmatch(node.column.strip()):
        table.notes.append(f"In {node}, 1 or yes was read as the event, not as censored.")
    if isinstance(values, Factor):
        flags = values.spread((_flag(level, reversed_flag) for level in values.levels), np.nan)
    else:
        flags = values if values.dtype.kind in "iuf" else table.numbers(values, node)
    zero: Bools = flags == 0
    positive: Bools = (flags > 0) & (flags == np.floor(flags)) if reversed_flag else flags == 1
    zeros = np.count_nonzero(zero)
    if zeros + np.count_nonzero(positive) < len(flags):
        _refuse_codes(node, values, ~(zero | positive), table, reversed_flag)
    if node.function and zeros in (0, len(flags)):
        check_labels(node, table, strict=True)
    return zero if reversed_flag else positive


def _flag(level: object, reversed_flag: bool) -> float:
    word = re.sub(r"^\d ?[:=] ?", "", fold(level))  # As in cBioPortal's 1:DECEASED.
    return float(_STATES[word] != reversed_flag) if word in _STATES else _ANSWERS.get(word, number(level))


def _refuse_censoring_flag(node: Node, values: Values) -> None:
    if not (isinstance(values, Factor) and all(fold(level) in _STATES for level in values.levels)):
        raise OutliveError(
            f"{node} is named like a censoring flag, in which 0 is the event. Write {node} == 0 or "
            f"censored({node}) as the event. If 1 really is the event, "
            f"write {node} == 1."
        )


def _refuse_codes(node: Node, values: Values, other: Bools, table: Table, reversed_flag: bool) -> None:
    levels = as_factor(values).observed().levels
    if reversed_flag:
        problem = f"The censoring flag {node} has {examples(values, other)}"
        table.refuse(other, problem, "It must be 0 or no for an event, and 1, 2, ... or yes for censored.")
    if {number(level) for level in levels} == {1, 2}:
        raise OutliveError(
            f"The event column {node} is coded 1/2, which is ambiguous. Say which is the event: "
            f"{node} == 2 (as R reads it) or {node} == 1."
        )
    example = literal(levels[-1] if isinstance(levels[-1], str) else number(levels[-1]))
    table.refuse(
        other,
        f"The event column {node} has {examples(values, other)}",
        "Use 0/1, true/false, yes/no, dead/alive or event/censored, or say which value is the event, as in "
        f"{node} == {example}. "
        "For late entry, write Surv(entry, time, event).",
    )
