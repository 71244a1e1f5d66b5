"""Dates written as text."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

import numpy as np

from outlive.data.table import Table, examples
from outlive.data.values import Array, Factor, Values, as_factor, is_kind, is_missing, label, number
from outlive.errors import OutliveError, listing

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: i for i, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_CLOCK = re.compile(r"(?:[ :t]|, )(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?$")
_FIELD = r"(\d{1,4}(?!\d)|[a-z]{3,9}(?![a-z]))(?:st|nd|rd|th)?"
_CALENDAR = re.compile(r"[-/., ]*".join([_FIELD] * 3))
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? | of(?= )| (utc|gmt)$")
_EXCEL_ORIGIN = datetime(1899, 12, 30)
_EXCEL_SERIALS = (30_000, 60_000)  # 1982 to 2064. SAS and Stata, which count from 1960, stay below these.
_ISO_FIX = "Write dates as 2021-03-25."


def looks_like_dates(values: Values) -> bool:
    """Whether these are dates, as such or as text."""
    if isinstance(values, Factor):
        texts = (text for text in map(label, values.levels[:200]) if not _is_serial(text))
        return any(_read(text, first) for text in texts for first in (True, False))
    return is_kind(values, "M")


def are_compact_dates(values: Values) -> bool:
    """Whether every number spells a date, as 20210325 and 25032021 do."""
    if not _all_between(values, 1_011_900, 31_122_099):
        return False
    return all(_read(text, True) or _read(text, False) for text in map(label, as_factor(values).levels))


def are_excel_serials(values: Values) -> bool:
    """Whether every number could be a recent date that has lost its format in Excel."""
    return _all_between(values, *_EXCEL_SERIALS)


def refuse_six_digit_dates(values: Values, name: str) -> None:
    """Numbers such as 210325 would be subtracted as they stand. Five that spell dates are no coincidence."""
    if _all_between(values, 10_100, 991_231) and len(levels := as_factor(values).levels) >= 5:
        texts = [label(level).zfill(6) for level in levels]
        if all(_read(f"20{text}", True) for text in texts) and not are_excel_serials(values):
            raise OutliveError(f"{name} seems to hold dates of six digits, such as {texts[0]}. {_ISO_FIX}")


def _all_between(values: Values, least: int, most: int) -> bool:
    if isinstance(values, Factor) or values.dtype.kind not in "iuf":
        return False
    return not ((values < least) | (values > most)).any()


def read_dates(columns: Mapping[str, Values], table: Table) -> list[Array]:
    """The columns as dates. They share one order of day and month, which their values must settle."""
    texts = {name: as_factor(values) for name, values in columns.items() if not is_kind(values, "M")}
    labels = {label(level) for factor in texts.values() for level in factor.levels}
    day_first, month_first = ({text: _read(text, first) for text in labels} for first in (True, False))
    for name, factor in texts.items():
        readable = (bool(day_first[text] or month_first[text]) for text in map(label, factor.levels))
        stray = ~factor.spread(readable, True, bool)
        if stray.any():
            table.refuse(stray, f"{name} must hold dates, but has {examples(factor, stray)}", _ISO_FIX)
    dates = _settle(day_first, month_first, texts, table)
    read = {
        name: factor.spread((dates[label(level)] for level in factor.levels), None, "M8[us]")
        for name, factor in texts.items()
    }
    return [np.asarray(read.get(name, values)) for name, values in columns.items()]


def _settle(
    day_first: dict[str, datetime | None],
    month_first: dict[str, datetime | None],
    texts: Mapping[str, Factor],
    table: Table,
) -> dict[str, datetime | None]:
    needs_day = sorted(text for text, date in day_first.items() if date and not month_first[text])
    needs_month = sorted(text for text, date in month_first.items() if date and not day_first[text])
    if needs_day and needs_month:
        raise OutliveError(
            f"The dates in {listing(texts)} mix day first ({needs_day[0]!r}) with month first "
            f"({needs_month[0]!r}). {_ISO_FIX}"
        )
    if not needs_day and not needs_month:
        for name, factor in texts.items():
            differs = (day_first[text] != month_first[text] for text in map(label, factor.levels))
            unclear = factor.spread(differs, False, bool) & ~is_missing(factor)
            problem = f"The order of day and month in {name} is ambiguous: {examples(factor, unclear)}"
            table.refuse(unclear, problem, _ISO_FIX)
    return month_first if needs_month else day_first


def _read(text: str, day_first: bool) -> datetime | None:
    """One date, or None. Only an all-number date that ends in its year depends on `day_first`.

    >>> [str(_read(text, True)) for text in ("25MAR2021", "March 25th, 2021", "25/3/21 6:00 pm")]
    ['2021-03-25 00:00:00', '2021-03-25 00:00:00', '2021-03-25 18:00:00']
    """
    if _is_serial(text):
        return _EXCEL_ORIGIN + timedelta(float(text))
    try:
        if re.match(r"(1[89]|2[01])\d\d(-\d\d-\d\d($|[ T][\d:. +Z-]+$)|(0\d|1[0-2])\d\d$)", text):
            date = datetime.fromisoformat(text)
            return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date
        text = re.sub(r"^(\d\d?)(\d\d)((19|20)\d\d)$", r"\1/\2/\3", text)
        text, time_of_day = _split_clock(_FILLER.sub("", text.lower()))
        fields = _CALENDAR.fullmatch(text)
        return _calendar_date(fields[1], fields[2], fields[3], day_first) + time_of_day if fields else None
    except (ValueError, OverflowError):
        return None


def _is_serial(text: str) -> bool:
    return _EXCEL_SERIALS[0] <= number(text) <= _EXCEL_SERIALS[1]


def _split_clock(text: str) -> tuple[str, timedelta]:
    clock = _CLOCK.search(text)
    if not clock:
        return text, timedelta()
    hours = int(clock[1]) % 12 + 12 * (clock[4] == "pm") if clock[4] else int(clock[1])
    return text[: clock.start()], timedelta(hours=hours, minutes=int(clock[2]), seconds=float(clock[3] or 0))


def _calendar_date(first: str, second: str, third: str, day_first: bool) -> datetime:
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif second.isalpha() or (day_first and first.isdigit()):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    full_year = datetime.strptime(year, "%y" if len(year) == 2 else "%Y").year
    if not 1800 <= full_year < 2200:
        raise ValueError(year)
    return datetime(full_year, _MONTH_NUMBERS.get(month) or int(month), int(day))
