"""Which rows are used: the filter, missing values, and counts and weights of zero."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from outlive.arrays import Bools, Floats
from outlive.data.privacy import WITHHELD
from outlive.errors import Message, Option, OutliveError, listing
from outlive.formula.dates import looks_like_dates
from outlive.formula.evaluate import check_functions, check_labels, evaluate, numbers, truth
from outlive.formula.parse import Node, column, literal, operation, parse
from outlive.formula.table import DataTable
from outlive.formula.values import Factor, is_missing, logical

_PLAIN_CONDITION = re.compile(r"([^=!<>]+)(==?|!=)(?!=)(.*)")
_LISTED_TEST = re.compile(r"""([^=!<>]+?)\s*[=!<>]=?\s*("[^"]*"|[^"'`|()=<>]+)""")
_MISSING_FIX = Message("Fill them in, or leave those rows out with ", Option("missing", "drop"), ".")


def parse_where(where: str | Sequence[str], table: DataTable) -> Node:
    """The one condition that the rows must meet."""
    texts = [part for text in ([where] if isinstance(where, str) else where) for part in _parts(text, table)]
    if any(WITHHELD in text for text in texts):
        raise OutliveError(
            f"The filter has {WITHHELD} for a value that was kept out of a report. Put it back."
        )
    conditions = [_condition(text, table) for text in texts]
    return reduce(lambda a, b: operation("&", a, b), conditions)


def filter_rows(condition: Node, table: DataTable, drop: bool) -> DataTable:
    """The rows that meet a condition. A blank label just differs from every other, as in ADaM's flags."""
    check_functions(condition)
    _compare_blanks(condition, table)
    flags = truth(condition, table)
    check_labels(condition, table, strict=not (flags == 1).any())
    undecided = np.isnan(flags)
    if undecided.any():
        _leave_out({f"the filter on {listing(condition.columns)}": undecided}, table, drop)
    if not (flags == 1).any():
        raise OutliveError(f"No row meets the condition {condition}.")
    return table.keep(flags == 1)


def complete_rows(
    required: Iterable[Node], bounds: tuple[Node, Node] | None, table: DataTable, drop: bool
) -> DataTable:
    """The rows that have every required value, and at least one of an interval's `bounds`."""
    gaps: dict[str, Bools] = {}
    for node in required:
        missing = is_missing(evaluate(node, table))
        if np.count_nonzero(missing):
            gaps |= _explain(node, missing, table)
    if bounds:
        neither = np.isnan(numbers(bounds[0], table)) & np.isnan(numbers(bounds[1], table))
        if neither.any():
            gaps[f"both {bounds[0]} and {bounds[1]}"] = neither
    if not gaps:
        return table
    incomplete = _leave_out(gaps, table, drop)
    if incomplete.all():
        raise OutliveError(f"No row is left: each has a missing value, in {' or '.join(gaps)}.")
    return table.keep(~incomplete)


def amounts(name: str, role: str, table: DataTable, whole: bool = False) -> Floats:
    """A copy of a column of finite numbers that are not negative."""
    values = np.array(numbers(column(name), table))
    table.refuse(values < 0, f"The {role} column {name} is negative", "It must be zero or more.")
    table.refuse(values == np.inf, f"The {role} column {name} is infinite", "Correct those rows.")
    if whole:
        fix = Message(
            "Counts are whole numbers of identical rows. For propensity or sampling weights, use ",
            Option("weights"),
            ".",
        )
        table.refuse(values != np.rint(values), f"The {role} column {name} is fractional", fix)
    return values


def _parts(text: str, table: DataTable) -> list[str]:
    """The tests in a list such as PARAMCD=OS and ITTFL=Y, or else the text whole."""
    parts = re.split(r"&|,|\s(?i:and)\s", text)
    tests = [_LISTED_TEST.fullmatch(part.strip()) for part in parts]
    # With no single equals sign, it is an expression of R's.
    listed = re.search("[^=!<>]=[^=]", text) and all(test and table.has(test[1]) for test in tests)
    return parts if listed else [text]


def _condition(text: str, table: DataTable) -> Node:
    """Read COLUMN=VALUE, with neither quoted, or else an expression."""
    plain = _PLAIN_CONDITION.fullmatch(text)
    if plain and table.has(plain[1].strip()):
        name, symbol, value = (part.strip() for part in plain.groups())
        is_expression = re.search(r"""^["'`“‘]|[&|]\s*[!(]|[&|].*([=<>]|%in%|\()""", value)
        if symbol != "=":
            is_expression = is_expression or re.search(r"[&|(]|\s[-+*/]\s", value)
        if not is_expression and (symbol == "=" or not table.has(value)):
            return operation("==" if symbol == "=" else symbol, column(name), literal(value))
    return parse(re.sub(r"""^([^=!<>"'(]+)=(?!=)""", r"\1==", text))


def _compare_blanks(condition: Node, table: DataTable) -> None:
    """Decide each test of a text column in its blank rows, as if they held ""."""
    for test in condition.walk():
        if test.function in ("==", "!=", "%in%") and len(test.columns) == 1:
            text, result = table.column(test.columns[0]), evaluate(test, table)
            if isinstance(text, Factor) and isinstance(result, Factor) and not looks_like_dates(text):
                wants_blank = any(part.value == "" for part in test.walk())
                answer = wants_blank != (test.function == "!=")
                table.evaluated[test.text] = logical(np.where(is_missing(result), answer, result.codes == 1))


def _explain(node: Node, missing: Bools, table: DataTable) -> dict[str, Bools]:
    """Trace an expression's missing values to its columns. Any other is arithmetic that has no result."""
    gaps = {name: is_missing(evaluate(column(name), table)) for name in node.columns}
    unexplained = missing & ~np.any(list(gaps.values()), axis=0)
    table.refuse(unexplained, f"{node} is not a number", "Correct those rows or the formula.")
    return {
        node.column or f"{name} (for {node})": rows & missing
        for name, rows in gaps.items()
        if (rows & missing).any()
    }


def _leave_out(gaps: dict[str, Bools], table: DataTable, drop: bool) -> Bools:
    if not drop:
        places = "; ".join(f"{name}, {table.locate(rows)}" for name, rows in list(gaps.items())[:8])
        raise OutliveError(f"There are missing values in {places}. ", _MISSING_FIX)
    incomplete: Bools = reduce(np.logical_or, gaps.values())
    causes = ", ".join(f"{name}: {np.count_nonzero(rows):,}" for name, rows in gaps.items())
    table.notes.append(f"Dropped {incomplete.sum():,} of {len(table):,} rows for missing values ({causes}).")
    return incomplete
