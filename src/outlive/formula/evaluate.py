"""The value of an expression in each row. Only the functions listed here exist."""

from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from functools import reduce

import numpy as np

from outlive.arrays import Bools, Floats
from outlive.errors import OutliveError, unknown
from outlive.formula.dates import (
    are_compact_dates,
    are_excel_serials,
    looks_like_dates,
    read_dates,
    refuse_far_dates,
    refuse_six_digit_dates,
)
from outlive.formula.parse import COMPARISONS, Node
from outlive.formula.table import DataTable, examples, to_values
from outlive.formula.values import (
    DAY,
    Array,
    Column,
    Factor,
    as_array,
    as_factor,
    find_levels,
    is_kind,
    is_missing,
    label,
    logical,
    normalise_label,
    number,
)

_MATHS: dict[str, Callable[[Floats], Floats]] = {
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "ceiling": np.ceil,
}
_OPERATORS: dict[str | None, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "pmin": np.minimum,
    "pmax": np.maximum,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def evaluate(node: Node, table: DataTable) -> Column:
    """An expression's values, which may share the user's memory. A missing value gives a missing result."""
    values = table.evaluated.get(node.text)
    if values is None:
        values = table.evaluated[node.text] = _compute(node, table)
    return values


def numbers(node: Node, table: DataTable) -> Floats:
    """An expression's values as numbers, which may share the user's memory."""
    return table.numbers(evaluate(node, table), node)


def truth(node: Node, table: DataTable) -> Floats:
    """A condition as 1, 0 or NaN."""
    values = evaluate(node, table)
    fix = f"Compare it with a value, as in {node} == ..."
    flags = table.numbers(values, node, fix)
    other = (flags != 0) & (flags != 1) & ~np.isnan(flags)
    if other.any():
        table.refuse(other, f"{node} must be true or false, but is {examples(values, other)}", fix)
    return flags


def constants(node: Node) -> list[str | float]:
    """The values of c(...), of a range such as 1:3, or of one literal."""
    if node.value is not None:
        return [node.value]
    parts = [value for part in node.arguments for value in constants(part)]
    match node.function, parts:
        case "c" | "(", _:
            return parts
        case "-", [float(value)]:
            return [-value]
        case ":", [float(first), float(last)] if 0 <= last - first <= 1000:
            return [first + step for step in range(int(last - first) + 1)]
    raise OutliveError(f'Expected values such as c(1, 2) or c("A", "B"), but found {node}.')


def check_functions(node: Node) -> None:
    """Refuse an expression that calls anything unlisted, before any data are read."""
    for part in node.walk():
        if part.text == "." or part.function == "~":
            raise OutliveError(f"{part} cannot be used inside {node}.")
        if part.function and part.function not in (*_FUNCTIONS, "c", ":"):
            raise unknown("function", part.function, (name for name in _FUNCTIONS if name[0].isalpha()))


def _compute(node: Node, table: DataTable) -> Column:
    if node.column is not None:
        return table.column(node.column)
    if isinstance(node.value, str):
        return Factor(np.zeros(len(table), np.int8), (node.value.strip(),), declared=False)
    if isinstance(node.value, bool):
        return logical(np.full(len(table), node.value))
    if node.value is not None:
        return np.broadcast_to(node.value, len(table))
    if node.function not in _FUNCTIONS:
        raise OutliveError(f"{node} lists values, so it belongs after %in%.")
    with np.errstate(all="ignore"):
        return _FUNCTIONS[node.function](node, table)


def _operands(node: Node, table: DataTable) -> list[Array]:
    """The arguments as dates if they are dates, or else as numbers."""
    if not node.arguments or any(node.keywords):
        raise OutliveError(f"Cannot read {node}. Write it as {node.function}(x, y).")
    values = {part.text: evaluate(part, table) for part in node.arguments}
    if node.function in ("-", "pmin", "pmax", *COMPARISONS) and len(node.arguments) > 1:
        dated = [looks_like_dates(value) for value in values.values()]
        if node.function == "-" or any(dated):
            dated = [
                found or are_compact_dates(value) for found, value in zip(dated, values.values(), strict=True)
            ]
        could_be = (isinstance(value, Factor) or are_excel_serials(value) for value in values.values())
        if any(dated) and all(map(max, dated, could_be)):
            dates = dict(zip(values, read_dates(values, table), strict=True))
            for name in dates if node.function == "-" else ():
                refuse_far_dates(dates[name], name, table)
            return [dates[part.text] for part in node.arguments]
        if node.function == "-":
            for name, value in values.items():
                refuse_six_digit_dates(value, name)
    for part in node.arguments:
        if isinstance(part.value, str) and np.isnan(number(part.value)):
            raise OutliveError(f"Cannot work out {node}: {part} is text, and the rest needs a number.")
    return [numbers(part, table) for part in node.arguments]


def _arithmetic(node: Node, table: DataTable) -> Column:
    operands = _operands(node, table)
    if len(operands) == 1:
        return -operands[0] if node.function == "-" else operands[0]
    result: Array = reduce(_OPERATORS[node.function], operands)
    # Days stay days when a number is added, as in end - start + 1.
    in_days = any(is_kind(evaluate(part, table), "m") for part in node.arguments)
    return result * DAY if in_days and node.function in ("+", "-", "pmin", "pmax") else result


def _compare(node: Node, table: DataTable) -> Column:
    left, right = (evaluate(part, table) for part in node.arguments)
    if isinstance(left, Factor) and isinstance(right, Factor) and node.function in ("==", "!="):
        if node.arguments[0].value is not None:
            left, right = right, left
        if not (looks_like_dates(left) and looks_like_dates(right)):
            same = left.codes == right.spread(find_levels(right.levels, left.levels), -1, np.intp)
            return logical(same if node.function == "==" else ~same, is_missing(left) | is_missing(right))
    first, second = _operands(node, table)
    return logical(_OPERATORS[node.function](first, second), is_missing(first) | is_missing(second))


def _among(node: Node, table: DataTable) -> Column:
    subject, choices = node.arguments[0], constants(node.arguments[1])
    values = evaluate(subject, table)
    if isinstance(values, Factor) and any(isinstance(choice, str) for choice in choices):
        return logical(np.isin(values.codes, find_levels(choices, values.levels)), is_missing(values))
    wanted = np.array([number(choice) for choice in choices])
    if np.isnan(wanted).any():
        raise OutliveError(f"{subject} holds numbers, so it cannot be among {node.arguments[1]}.")
    return logical(np.isin(numbers(subject, table), wanted), is_missing(values))


def _logic(node: Node, table: DataTable) -> Column:
    flags = np.array([truth(part, table) for part in node.arguments])
    missing = np.isnan(flags).any(axis=0)
    if node.function == "!":
        return logical(flags[0] == 0, missing)
    decided: Bools = np.asarray((flags == (node.function == "|")).any(axis=0))
    return logical(decided if node.function == "|" else ~decided, missing & ~decided)


def _log(node: Node, table: DataTable) -> Column:
    bound = node.bind("x", "base")
    result = np.log(numbers(bound["x"], table))
    return result / np.log(numbers(bound["base"], table)) if "base" in bound else result


def _as_numeric(node: Node, table: DataTable) -> Column:
    values = evaluate(_only(node), table)
    return values if is_kind(values, "m") else numbers(_only(node), table)


def _ifelse(node: Node, table: DataTable) -> Column:
    bound = node.bind("test", "yes", "no", required=3)
    test, yes, no = truth(bound["test"], table), evaluate(bound["yes"], table), evaluate(bound["no"], table)
    if is_kind(yes, "iuf") and is_kind(no, "iuf"):
        return np.where(np.isnan(test), np.nan, np.where(test == 1, as_array(yes), as_array(no)))
    chosen = np.where(test == 1, as_array(yes).astype(object), as_array(no).astype(object))
    chosen[np.isnan(test)] = None
    return to_values(chosen, node.text)


def _factor(node: Node, table: DataTable) -> Column:
    bound = node.bind("x", "levels", "labels")
    factor = replace(as_factor(evaluate(bound["x"], table)), declared=True)
    if "levels" not in bound and "labels" not in bound:
        return factor
    levels = constants(bound["levels"]) if "levels" in bound else []
    names = [label(name) for name in constants(bound["labels"])] if "labels" in bound else levels
    if len(names) != len(levels):
        raise OutliveError(f"In {node}, give levels = c(...) with one level for each label.")
    distinct = list(dict.fromkeys(names))
    found = find_levels(factor.levels, levels)
    result = factor.recode((distinct.index(names[i]) if i >= 0 else -1 for i in found), distinct)
    left_out = is_missing(result) & ~is_missing(factor)
    table.refuse(left_out, f"{node} leaves out {examples(factor, left_out)}", "List every level.")
    return result


def _relevel(node: Node, table: DataTable) -> Column:
    bound = node.bind("x", "ref", required=2)
    factor = replace(as_factor(evaluate(bound["x"], table)), declared=True)
    return factor.starting_at(max(find_levels(constants(bound["ref"]), factor.levels), default=-1))


def _only(node: Node) -> Node:
    return node.bind("x")["x"]


_FUNCTIONS: dict[str, Callable[[Node, DataTable], Column]] = {
    **dict.fromkeys(("(", "I", "as.Date"), lambda node, table: evaluate(_only(node), table)),
    "as.numeric": _as_numeric,
    **dict.fromkeys(("factor", "as.factor"), _factor),
    "relevel": _relevel,
    "log": _log,
    **dict.fromkeys(_MATHS, lambda node, table: _MATHS[str(node.function)](numbers(_only(node), table))),
    **dict.fromkeys(("+", "-", "*", "/", "^", "pmin", "pmax"), _arithmetic),
    **dict.fromkeys(COMPARISONS, _compare),
    **dict.fromkeys(("&", "|", "!"), _logic),
    "%in%": _among,
    "ifelse": _ifelse,
    "is.na": lambda node, table: logical(is_missing(evaluate(_only(node), table))),
}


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
