"""What one cell holds: a number under either decimal mark, a date, a label or nothing."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from string import ascii_lowercase
from typing import TypeAlias

import pandas as pd

Reading: TypeAlias = tuple[float | None, float | None]
"""A cell's value if the decimal mark is a point, and if it is a comma."""

MISSING = frozenset(
    {"", ".", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NULL", "null"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)
# Among words these may be labels ("-" for a negative test), so they are missing only among numbers.
MISSING_NUMBER = frozenset(
    {"-", "--", "–", "—", "?", "..", "na", "n.a.", "n/a", "missing"}
    | {f".{letter}" for letter in f"_{ascii_lowercase}"}  # The special missing values of SAS and Stata.
)

_INVISIBLE = dict.fromkeys(map(ord, "\x00\x1a\u200b\ufeff"))
_DIGITS = str.maketrans("０１２３４５６７８９．，－−\u00a0\u202f\u2009’'", "0123456789.,--     ")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d{2,4}$")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ]\d{{3}})+"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:(?:{digits})(?:e[+-]?\d+)?|inf(?:inity)?)", re.IGNORECASE | re.ASCII)


_WITH_POINT, _WITH_COMMA = _number_pattern(".", ","), _number_pattern(",", ".")


def cell_text(cell: object) -> str:
    """A cell as text without stray spaces, and empty where it is missing.

    >>> cell_text(" Drug A "), cell_text(3.0), cell_text(float("nan"))
    ('Drug A', '3', '')
    """
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.translate(_INVISIBLE)).strip()
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    return str(cell).removesuffix(" 00:00:00" if isinstance(cell, datetime.datetime) else ".0")


def readings(text: str) -> Reading:
    """The number that `text` spells, under each decimal mark.

    >>> readings("1,5"), readings("1,234"), readings("1 234.5"), readings(">60")
    ((None, 1.5), (1234.0, 1.234), (1234.5, None), (None, None))
    """
    text = text.translate(_DIGITS)
    bare = text.replace(" ", "")
    return (
        float(bare.replace(",", "")) if _WITH_POINT.fullmatch(text) else None,
        float(bare.replace(".", "").replace(",", ".")) if _WITH_COMMA.fullmatch(text) else None,
    )


def decimal_marks(cells: Iterable[Reading]) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    return {"." if comma is None else "," for point, comma in cells if (point is None) != (comma is None)}


def is_number(text: str) -> bool:
    return readings(text) != (None, None)


@lru_cache(maxsize=4096)
def is_value(text: str) -> bool:
    """Whether the cell is a number, as in 150 or 150 (3), or a date, as data are and names are not."""
    return is_number(re.sub(r"%$| ?\([\d.%]+\)$", "", text)) or _DATE.match(text) is not None
