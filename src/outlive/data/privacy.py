"""Keeping patients' identifiers and free text out of what reports, workbooks and saved models quote."""

import re
from collections.abc import Callable, Iterable, Sequence

from outlive.formula.parse import Node, operation, quote

WITHHELD = "<withheld>"


_LEVEL_FUNCTIONS = ("(", "factor", "as.factor", "relevel")


_ORDERINGS = ("<", "<=", ">", ">=")


# These say which part of a study a row belongs to, in CDISC's names and in plain ones.
_DESIGN_COLUMN = re.compile(
    r"param(cd)?|parcat\d|parqual|avalu|dtype|eval|avisit|\w{3,6}fl|trt\d*[ap]?n?|(act)?arm(cd)?"
    r"|treatment|group|endpoint|trial|study(id)?|cohort|population|line|stage|sex",
    re.IGNORECASE,
)


def labelled_columns(variables: Iterable[Node]) -> list[str]:
    """The columns whose own labels name groups or coefficients. Those inside I(...) or is.na(...) do not."""
    plain = (node for node in variables if node.column or node.function in _LEVEL_FUNCTIONS)
    return [node.column for each in plain for node in (each, *each.arguments) if node.column]


def is_design_column(name: str) -> bool:
    """Whether the name is one for an arm, an endpoint, a population or the like."""
    return _DESIGN_COLUMN.fullmatch(name.strip()) is not None


def without_values(condition: Node, is_public: Callable[[str], bool], identifiers: Sequence[str]) -> Node:
    """A filter without the values that it looks for, but for those in public columns and for limits.

    >>> from outlive.formula.parse import parse
    >>> print(without_values(parse('age > 60 & name != "Jane" & arm == "A"'), is_design_column, []))
    age > 60 & name != <withheld> & arm == "A"
    """
    if condition.function in ("&", "|", "!", "("):
        parts = [without_values(part, is_public, identifiers) for part in condition.arguments]
        return Node(f"({parts[0]})") if condition.function == "(" else operation(condition.function, *parts)
    values = [part for part in condition.walk() if part.value not in (None, "")]
    is_limit = condition.function in _ORDERINGS and not any(
        part.function in ("==", "!=", "%in%", "factor") for part in condition.walk()
    )
    names = condition.columns
    if not values or (not set(names) & set(identifiers) and (is_limit or all(map(is_public, names)))):
        return condition
    symbol = condition.function if condition.function in (*_ORDERINGS, "!=", "%in%") else "=="
    return Node(f"{', '.join(map(quote, names))} {symbol} {WITHHELD}")
