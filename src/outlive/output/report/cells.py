"""Numbers as a report writes them."""

import re
from math import floor, isfinite, isinf, isnan, log10, nan

from outlive.output.report.document import TableCell

MISSING = "–"


def figures(value: float, digits: int = 3) -> str:
    """A number to some significant figures, keeping its trailing zeros and all its whole digits.

    >>> figures(0.5), figures(12345.6), figures(-2.5e-7), figures(9.996), figures(float("inf"))
    ('0.500', '12,346', '-2.50e-07', '10.0', 'infinite')
    """
    if not isfinite(value) or value == 0:
        return fixed(value, 0)
    power = floor(log10(abs(float(f"{value:.{digits - 1}e}"))))
    return fixed(value, max(digits - 1 - power, 0)) if -5 < power < 7 else f"{value:.{digits - 1}e}"


def fixed(value: float, decimals: int) -> str:
    """A number to some decimal places."""
    if isnan(value) or isinf(value):
        return MISSING if isnan(value) else "infinite" if value > 0 else "minus infinity"
    return f"{value:z{'' if decimals else ','}.{decimals}f}" if abs(value) < 1e12 else f"{value:.2e}"


def percent(share: float, decimals: int = 1) -> str:
    """A share as a percentage."""
    return MISSING if isnan(share) else f"{share:.{decimals}%}"


def p_value(value: float) -> str:
    """To three decimal places."""
    return "< 0.001" if value < 0.001 else fixed(value, 3)


def p_words(value: float) -> str:
    """A p-value in a sentence."""
    return f"p {'= ' * (value >= 0.001)}{p_value(value)}".replace(" ", "\u00a0")


def when(time: float, unit: str | None = None, digits: int = 4) -> str:
    """A time to some significant figures, without trailing zeros.

    >>> when(5.0, "years"), when(1, "years"), when(16645.2), when(0.25)
    ('5 years', '1 year', 'time 16,645', 'time 0.25')
    """
    text = figures(time, digits)
    text = text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text
    return f"time {text}" if unit is None else f"{text} {unit.removesuffix('s') if text == '1' else unit}"


def in_prose(label: str) -> str:
    """A family's label, for the middle of a sentence.

    >>> in_prose("Generalised F"), in_prose("Spline, odds, 2 knots"), in_prose("Weibull, mixture cure")
    ('the generalised F', 'the 2-knot odds spline', 'the Weibull (mixture cure)')
    """
    label = re.sub(r"^Spline, (\w+), (\d+) knots?", r"\2-knot \1 spline", label)
    label = re.sub(r"^(Exponential|Log|Gamma|Generalised|Piecewise)", lambda word: word[0].lower(), label)
    return "the " + re.sub(r", (.*)", r" (\1)", label)


def counted(count: int, noun: str) -> str:
    """A count with its noun."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def count_cell(count: float) -> TableCell:
    """A whole number."""
    return TableCell(fixed(count, 0), count)


def fixed_cell(value: float, decimals: int) -> TableCell:
    """A number to some decimal places."""
    return TableCell(fixed(value, decimals), value)


def figures_cell(value: float, lower: float = nan, upper: float = nan, *, digits: int = 3) -> TableCell:
    """A number above its limits, if it has any."""
    return TableCell(figures(value, digits), value, _limits(figures(lower, digits), figures(upper, digits)))


def percent_cell(share: float, lower: float = nan, upper: float = nan) -> TableCell:
    """A percentage above its limits, if it has any."""
    return TableCell(percent(share), share, _limits(fixed(100 * lower, 1), fixed(100 * upper, 1)))


def _limits(lower: str, upper: str) -> str:
    return "" if lower == MISSING else f"{lower} to {'not reached' if upper == MISSING else upper}"
