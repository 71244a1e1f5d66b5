"""Dates written as text or as numbers."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
from dateutil import parser

from outlive.errors import OutliveError, listing
from outlive.formula.table import DataTable, examples
from outlive.formula.values import Array, Column, Factor, as_factor, is_kind, label, number

_DAY_AND_MONTH = re.compile(r"(?:[a-z]+[., ]+)?(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d\d|\d{4})(?!\d)", re.IGNORECASE)
_FIRST_YEAR, _LAST_YEAR = 1800, 2199
_EXCEL_ORIGIN = datetime(1899, 12, 30)
_EXCEL_SERIALS = (30_000, 60_000)  # 1982 to 2064. SAS and Stata, which count from 1960, stay below these.
_ISO_FIX = "Write dates as 2021-03-25."


class _Calendar(parser.parserinfo):
    """Two-digit years run from 1969 to 2068. dateutil's own would move with today's date."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified or year > 99 else 1969 + (year - 69) % 100


_PARSER = parser.parser(_Calendar())


def looks_like_dates(values: Column) -> bool:
    """Whether these are dates, as such or as text."""
    if isinstance(values, Factor):
        return any(any(_readings(text)) for text in map(label, values.levels[:200]) if not _is_serial(text))
    return is_kind(values, "M")


def are_compact_dates(values: Column) -> bool:
    """Whether every number spells a date, as 20210325 and 25032021 do."""
    if not _all_between(values, 1_011_900, 31_122_099):
        return False
    return all(any(_readings(text)) for text in map(label, as_factor(values).levels))


def are_excel_serials(values: Column) -> bool:
    """Whether every number could be a recent date that has lost its format in Excel."""
    return _all_between(values, *_EXCEL_SERIALS)


def refuse_six_digit_dates(values: Column, name: str) -> None:
    """Numbers such as 210325 would be subtracted as they stand. Five that spell dates are no coincidence."""
    if _all_between(values, 10_100, 991_231) and len(levels := as_factor(values).levels) >= 5:
        texts = [label(level).zfill(6) for level in levels]
        if all(any(_readings(f"20{text}")) for text in texts) and not are_excel_serials(values):
            raise OutliveError(f"{name} seems to hold dates of six digits, such as {texts[0]}. {_ISO_FIX}")


def refuse_far_dates(dates: Array, name: str, table: DataTable) -> None:
    """A date such as 9999-12-31 stands for none, and would give thousands of years of follow-up."""
    far = (dates < np.datetime64(f"{_FIRST_YEAR}")) | (dates >= np.datetime64(f"{_LAST_YEAR + 1}"))
    problem = f"{name} has a date outside the years {_FIRST_YEAR} to {_LAST_YEAR}"
    table.refuse(far, problem, f"Give the day last seen, or a cut-off as in pmin({name}, '2021-03-25').")


def _all_between(values: Column, least: int, most: int) -> bool:
    if isinstance(values, Factor) or values.dtype.kind not in "iuf":
        return False
    return not ((values < least) | (values > most)).any()


def read_dates(columns: Mapping[str, Column], table: DataTable) -> list[Array]:
    """The columns as dates. They share one order of day and month, which their values must settle."""
    texts = {name: as_factor(values) for name, values in columns.items() if not is_kind(values, "M")}
    found = {text: _readings(text) for factor in texts.values() for text in map(label, factor.levels)}
    needs_day = min((text for text, (day, month) in found.items() if day and not month), default=None)
    needs_month = min((text for text, (day, month) in found.items() if month and not day), default=None)
    if needs_day and needs_month:
        raise OutliveError(
            f"The dates in {listing(texts)} mix day first ({needs_day!r}) with month first ({needs_month!r}). "
            f"{_ISO_FIX}"
        )
    # Beside dates that have no time zone, the others are taken as their own clocks showed them.
    zoned = len(texts) == len(columns) and all(day and day.tzinfo for day, _ in found.values())
    dates = dict(columns)
    for name, factor in texts.items():
        pairs = [found[label(level)] for level in factor.levels]
        stray = factor.spread((not any(pair) for pair in pairs), False, bool)
        table.refuse(stray, f"{name} must hold dates, but has {examples(factor, stray)}", _ISO_FIX)
        unclear = factor.spread((a != b and not (needs_day or needs_month) for a, b in pairs), False, bool)
        problem = f"The order of day and month in {name} is ambiguous: {examples(factor, unclear)}"
        table.refuse(unclear, problem, _ISO_FIX)
        chosen = (pair[bool(needs_month)] for pair in pairs)
        local = (day and (day.astimezone(UTC) if zoned else day).replace(tzinfo=None) for day in chosen)
        dates[name] = factor.spread(local, None, "M8[us]")
    return [np.asarray(values) for values in dates.values()]


def _readings(text: str) -> tuple[datetime | None, datetime | None]:
    """The date if the day comes first, and if the month does. They differ only for one such as 02/03/2021.

    >>> [str(_readings(text)[0]) for text in ("25MAR2021", "March 25th, 2021", "25/3/21 6:00 pm", "March 2021")]
    ['2021-03-25 00:00:00', '2021-03-25 00:00:00', '2021-03-25 18:00:00', 'None']
    """
    if _is_serial(text):
        return (_EXCEL_ORIGIN + timedelta(float(text)),) * 2
    if not re.fullmatch(r"(1[89]|2[01])\d\d(0\d|1[0-2])\d\d", text):
        text = re.sub(r"^(\d\d?)(\d\d)((19|20)\d\d)$", r"\1/\2/\3", text)
    date, fields = _parsed(text), _DAY_AND_MONTH.match(text)
    if date is None or fields is None:
        return date, date
    a, b = int(fields[1]), int(fields[2])
    if {a, b} != {date.day, date.month}:  # dateutil has taken the first number for the year.
        return None, None
    return date.replace(month=b, day=a) if b <= 12 else None, date.replace(
        month=a, day=b
    ) if a <= 12 else None


def _parsed(text: str) -> datetime | None:
    """dateutil fills in what the text lacks, so a whole date is one that two different defaults agree on."""
    with suppress(ValueError, OverflowError):
        if re.match(r"\d{4}-\d\d-\d\d($|[ T][\d:. +Z-]+$)", text):  # This is a hundred times as fast.
            date = other = datetime.fromisoformat(text)
        elif re.search(r"\d\d.*\d|\d.*\d\d", text) and (np.isnan(number(text)) or len(text) == 8):
            text = re.sub(r"(?<=[A-Za-z]{3}\d{4}):|(?<=[A-Za-z]{3}\d\d):", " ", text)  # SAS's 25MAR2021:18:00
            date, other = (_PARSER.parse(text, datetime(n, n, n), tzinfos=_zone) for n in (1, 3))
        else:
            return None
        if date == other and (_FIRST_YEAR <= date.year <= _LAST_YEAR or date.year == 9999):
            return date
    return None


def _zone(_: str | None, offset: int | None) -> int | None:
    """A name such as EST alone is left out, as its meaning would depend on the computer."""
    return offset


def _is_serial(text: str) -> bool:
    return _EXCEL_SERIALS[0] <= number(text) <= _EXCEL_SERIALS[1]
