"""Which rows are events, from the ways in which people code them."""

import re

import numpy as np

from outlive.arrays import Bools
from outlive.data.evaluate import evaluate
from outlive.data.expression import Node, literal
from outlive.data.slips import check_labels
from outlive.data.table import DataTable, examples
from outlive.data.values import Column, Factor, as_factor, normalise_label, number
from outlive.errors import OutliveError, listing

# An answer means whatever the column asks. A state means the same in any column.
_ANSWERS = {"yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
_STATES = {
    **dict.fromkeys(("event", "dead", "died", "death", "deceased", "fail", "failed", "failure"), True),
    **dict.fromkeys(("censored", "censor", "no event", "alive", "living", "survived"), False),
    **dict.fromkeys(("s", "suspended", "suspension"), False),
}
_CENSORING_NAME = re.compile(r"cens|cnsr", re.IGNORECASE)
# Despite those letters, 1 is the event in flexsurv's censrec, NICE's event_censor and the like.
_EVENT_NAME = re.compile(
    r"censrec|event[\W_]*censor$|(un|no[nt][\W_]?)censored|\b0\W*cens|censored[\W_]+(graft|fail)|licens|census|recens",
    re.IGNORECASE,
)


def read_events(node: Node, table: DataTable, reversed_flag: bool) -> Bools:
    """Whether each row is an event. With `reversed_flag`, yes and any positive whole number mean censored."""
    values = evaluate(node, table)
    words = _words(values) if isinstance(values, Factor) else []
    name = (node.column or "").strip()
    if not reversed_flag and _CENSORING_NAME.search(name) and not _EVENT_NAME.search(name):
        _refuse_censoring_flag(node, words)
    if isinstance(values, Factor):
        flags = values.spread((_flag(word, reversed_flag) for word in words), np.nan)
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


def _words(values: Factor) -> list[str]:
    """The levels, with F spelt out: a failure beside suspensions, false beside an answer, and else unknown."""
    words = [
        re.sub(r"^\d ?[:=] ?", "", normalise_label(level)) for level in values.levels
    ]  # As in cBioPortal's 1:DECEASED.
    others = [word for word in words if word != "f"]
    # S is a suspension only beside failures. Elsewhere it could be a success or a stroke.
    suspension = set(others) <= {"s", "fail", "failed", "failure", "suspended", "suspension"}
    failure = others and (suspension or not any(_STATES.get(word, True) for word in others))
    false = _ANSWERS.keys() & others
    spelt = {"f": "failure" if failure else "false" if false else "?", "s": "s" if suspension else "?"}
    return [spelt.get(word, word) for word in words]


def _flag(word: str, reversed_flag: bool) -> float:
    return float(_STATES[word] != reversed_flag) if word in _STATES else _ANSWERS.get(word, number(word))


def _refuse_censoring_flag(node: Node, words: list[str]) -> None:
    if not (words and all(word in _STATES for word in words)):
        yes = next((literal(word) for word in words if word in ("yes", "y", "t")), 1)
        zero = f" or {node} == 0" if yes == 1 else ""
        raise OutliveError(
            f"{node} is named like a censoring flag, and such columns are coded both ways. If {yes} means "
            f"censored, write censored({node}){zero} as the event. If it means the event, write {node} == {yes}."
        )


def _refuse_codes(node: Node, values: Column, other: Bools, table: DataTable, reversed_flag: bool) -> None:
    levels = as_factor(values).observed().levels
    if reversed_flag:
        problem = f"The censoring flag {node} has {examples(values, other)}"
        table.refuse(other, problem, "It must be 0 or no for an event, and 1, 2, ... or yes for censored.")
    if {number(level) for level in levels} == {1, 2}:
        raise OutliveError(
            f"The event column {node} is coded 1/2, which is ambiguous. Say which is the event: "
            f"{node} == 2 (as R reads it) or {node} == 1."
        )
    # Each value is offered, since nothing here shows which one is the event.
    tests = (f"{node} == {literal(level if isinstance(level, str) else number(level))}" for level in levels)
    table.refuse(
        other,
        f"The event column {node} has {examples(values, other)}",
        "Use 0/1, true/false, yes/no, dead/alive, event/censored or F/S, or say which value is the event: "
        f"{listing(tests, most=5, last='or')}. For late entry, write Surv(entry, time, event).",
    )
