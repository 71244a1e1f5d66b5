"""Reading a life table as it is published."""

import io
import re
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import takewhile
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from outlive.arrays import Bools, Floats
from outlive.data.files.cells import cell_text, is_number, is_value
from outlive.data.files.columns import typed_columns
from outlive.data.files.layout import Table, row_texts, rows_phrase
from outlive.data.files.life_headings import Heading, headings
from outlive.data.files.read import read_table, reading
from outlive.data.files.source import Source, source_name
from outlive.data.life_table import SEX_WORDS, LifeTable
from outlive.errors import OutliveError, listing

_AGE = re.compile(
    r"(?:aged? |y(?:_ge|_)?)?(?:(?P<under><|under|less than|lt) ?)?(?:>=|≥)? ?(?P<start>\d+(?:\.\d+)?)"
    r"(?: ?(?:[-–—]|to) ?(?P<end>\d+))?(?:\+| |years?|yrs?|and|or|&|over|older|above|more|plus)*"
)
_BOTH = re.compile(r"both( sexes)?|total|persons|all|t|btsx")


@dataclass(frozen=True)
class _Series:
    """One column of values with its ages, both indexed by the file's rows."""

    heading: Heading
    sex: str
    measure: str | None
    ages: pd.Series
    values: pd.Series


def life_table(
    source: Source | pd.DataFrame | LifeTable = "us",
    *,
    year: int | str | None = None,
    measure: Literal["qx", "mx"] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> LifeTable:
    """General-population mortality from "us" (United States, 2019), a file or a DataFrame, as published.

    It needs ages and either probabilities of death (qx) or death rates (mx), in a column per sex or beside a
    column of sex. Over a band of n years the hazard is −log(1 − qx)/n, or mx. `year` picks one of several
    calendar years, and `measure` says what the values are where the headings do not.

    >>> table = life_table("us")
    >>> table.hazard(70, table.sex_codes(["male", "female"])).round(3)
    array([0.023, 0.015])
    """
    if isinstance(source, LifeTable):
        return source
    if measure not in (None, "qx", "mx"):
        raise OutliveError(f"measure= must be 'qx' (probabilities) or 'mx' (rates), not {measure!r}.")
    file, name = _file(source)
    with reading(source if isinstance(source, str | Path) else "the life table"):
        table = _with_keys_split(read_table(file, sheet, decimal))
        found = _all_series(table, decimal, None if year is None else str(year))
        chosen = _one_per_sex(found, measure)
        (ages, _), *_ = parts = [_hazards(series) for series in chosen]
        if not all(np.array_equal(ages, other) for other, _ in parts):
            raise OutliveError("Its ages differ between males and females. Give both the same ages.")
    return LifeTable(ages, np.array([rates for _, rates in parts]), tuple(s.sex for s in chosen), name)


def _file(source: Source | pd.DataFrame) -> tuple[Source, str]:
    """What to read, and its name. A frame goes as text, since it may still have titles among its rows."""
    if isinstance(source, pd.DataFrame):
        frame = source.reset_index() if any(source.index.names) else source
        frame = frame.rename(columns=lambda name: re.sub(r"^Unnamed: .*", "", str(name)))
        return io.StringIO(frame.to_csv(index=False)), "from a data frame"
    if isinstance(source, str) and source.casefold() == "us":
        bundled = files("outlive.data") / "bundled" / "life_table_us_2019.csv"
        return io.BytesIO(bundled.read_bytes()), "United States, 2019"
    return source, Path(source_name(source)).name


def _with_keys_split(table: Table) -> Table:
    """Eurostat's TSV joins its keys with commas in the first column, and puts a flag after some values."""
    if not (table.names and re.fullmatch(r"(\w+,)+\w+\\\w+", table.names[0])):
        return table
    values = table.body.iloc[:, 1:].replace(r" [a-z]+$|^:.*", "", regex=True)
    body = pd.concat([table.body[0].str.split(",", expand=True), values], axis=1, ignore_index=True)
    return replace(table, names=[*table.names[0].split(","), *table.names[1:]], body=body)


def _all_series(table: Table, decimal: str | None, year: str | None) -> list[_Series]:
    """Every column that could be mortality, for the one year, and split by sex if the table is long."""
    below = list(takewhile(lambda row: not any(map(is_value, row)), row_texts(table.body[:3])))
    heads = headings(table, below)
    columns, _ = typed_columns(replace(table, body=table.body[len(below) :]), decimal)
    roles = {
        role: [j for j in columns if heads[j].role == role]
        for role in ("age", "sex", "year", "indicator", None)
    }
    if not roles["age"]:
        raise OutliveError("It has no column named age. Give a row per age, under a header of age and qx.")
    frame, measured = pd.DataFrame(columns), roles[None]
    if roles["year"]:
        frame = _one_year(frame, roles["year"][0], year)
    elif year is not None:
        words = year.replace("-", " ")
        measured = [j for j in measured if heads[j].own == words] or [
            j for j in measured if heads[j].says(rf"\b{re.escape(words)}\b") and not heads[j].own.isdigit()
        ]
        if not measured:
            raise OutliveError(f"No heading in it names the year {year}. Leave out year=.")
    keys = [
        _sexes(frame[roles["sex"][0]]) if roles["sex"] else np.full(len(frame), ""),
        frame[roles["indicator"][0]].map(cell_text) if roles["indicator"] else np.full(len(frame), ""),
    ]
    age_of = {j: max((k for k in roles["age"] if k < j), default=roles["age"][0]) for j in measured}
    return [
        _Series(head, str(sex) or head.sex, head.measure, rows[age_of[j]], rows[j])
        for (sex, indicator), rows in frame.groupby(keys)
        for j in measured
        if (head := heads[j].under(str(indicator))).measure != "other"
        and rows[j].map(cell_text).map(is_number).any()
    ]


def _one_year(frame: pd.DataFrame, column: int, year: str | None) -> pd.DataFrame:
    years = frame[column].map(cell_text)
    known = sorted(set(years), reverse=True)
    if year in known:
        return frame[years == year]
    if year is None and len(known) == 1:
        return frame
    raise OutliveError(f"It covers {listing(known)}. Pick one with year=, or keep only that year's rows.")


def _sexes(column: pd.Series) -> pd.Series:
    words = column.map(cell_text).str.casefold()
    sexes = words.map(lambda word: "both" if _BOTH.fullmatch(word) else SEX_WORDS.get(word))
    if sexes.isna().any():
        raise OutliveError(
            f"Its sex column has {listing(map(repr, words[sexes.isna()].unique()))} in "
            f"{rows_phrase(column.index[sexes.isna()])}. Write male and female: codes are ambiguous."
        )
    return sexes


def _one_per_sex(found: list[_Series], measure: str | None) -> list[_Series]:
    """Probabilities are preferred for single years, and rates for wider bands, whose last one is open."""
    if not found:
        raise OutliveError("It has no column of death probabilities or rates. Name one qx or mx.")
    abridged = (np.diff(np.unique(_age_bands(found[0].ages)[0])) > 1).any()
    for wanted in [measure] if measure else ["mx", "qx"] if abridged else ["qx", "mx"]:
        named = [series for series in found if series.measure == wanted]
        if measure and not named:
            named = [replace(series, measure=measure) for series in found if series.measure is None]
        if named:
            break
    else:
        raise OutliveError(
            f"Its headings ({listing(dict.fromkeys(repr(s.heading.name) for s in found))}) do not show "
            "which holds probabilities of death (qx) or death rates (mx). Put qx or mx in the headings, or "
            "give measure='qx' or measure='mx'."
        )
    sexes = [series.sex for series in named]
    if unsure := [s.heading.name for s in found if s.measure is None and s.sex not in (*sexes, "both")]:
        raise OutliveError(f"Column {unsure[0]!r} does not say what it holds. Put qx or mx in its heading.")
    chosen = sorted(named, key=lambda series: ("male", "female", "both").index(series.sex))
    chosen = [series for series in chosen if series.sex != "both" or not {"male", "female"} <= set(sexes)]
    if [series.sex for series in chosen] not in (["male", "female"], ["male"], ["female"], ["both"]):
        raise OutliveError(
            f"Several columns could hold the {wanted}: {listing(repr(s.heading.name) for s in chosen)}. Keep "
            "one for each sex with male or female in its heading, or pick a calendar year with year=."
        )
    return chosen


def _refuse(bad: Bools, rows: pd.Index, fault: str, fix: str) -> None:
    if bad.any():
        raise OutliveError(f"{fault} in {rows_phrase(rows[bad])}. {fix}")


def _age_bands(column: pd.Series) -> tuple[Floats, Floats]:
    """Where each band starts, and the last age written for it (NaN if there is none)."""
    matches = [_AGE.fullmatch(cell_text(cell).casefold()) for cell in column.tolist()]
    _refuse(
        np.array([not m for m in matches]), column.index, "The age is unclear", "Write 60, 60-64 or 100+."
    )
    bands = [
        (0, float(m["start"]) - 1) if m["under"] else (float(m["start"]), float(m["end"] or "nan"))
        for m in matches
        if m
    ]
    starts, ends = np.array(bands, dtype=float).T
    return starts, ends


def _hazards(series: _Series) -> tuple[Floats, Floats]:
    """The ages in order, and the yearly hazard from each."""
    starts, ends = _age_bands(series.ages)
    order = np.argsort(starts, kind="stable")
    starts, ends, rows = starts[order], ends[order], series.ages.index[order]
    if len(starts) < 2:
        raise OutliveError("It has only one age. Give a row for each age or age band.")
    _refuse(
        np.diff(starts, prepend=-1) == 0, rows, "An age is repeated", "Keep one population, sex and year."
    )
    beyond = np.append(starts[1:], np.nan) - ends
    _refuse((beyond < 0) | (beyond > 1), rows, "An age band does not meet the next", "Add the missing ages.")

    column = f"Column {series.heading.name!r}"
    values = pd.to_numeric(series.values, errors="coerce").to_numpy(float)[order]
    # Observed rates are empty or 0 at ages that hardly anyone reaches. The rate before them continues.
    for i in np.flatnonzero((starts[1:] >= 100) & (np.nan_to_num(values[1:]) == 0)):
        values[i + 1] = values[i]
    _refuse(
        ~(values >= 0), rows, f"{column} is empty, negative or not a number", "Give a value for each age."
    )
    # Observed rates pass 1 only at the very oldest ages.
    most = 1 if series.measure == "qx" else np.where(starts < 90, 1, 10)
    values = values / series.heading.per(titles=bool((values > most).any()))
    scale = "If it is per 1,000 or per 100,000 people, say so in its heading."
    _refuse(values > most, rows, f"{column} is too large for {series.measure}", scale)
    if series.measure == "mx":
        return starts, values

    closed = values == 1
    early = closed & ~np.logical_and.accumulate(closed[::-1])[::-1] | closed[0]
    _refuse(early, rows, f"{column} is 1 before the last age", scale)
    hazards = -np.log1p(-values[~closed]) / _years_covered(series, starts, ends, rows)[~closed]
    return starts, np.pad(hazards, (0, int(closed.sum())), mode="edge")


def _years_covered(series: _Series, starts: Floats, ends: Floats, rows: pd.Index) -> Floats:
    """The years over which each probability of death is taken."""
    if series.heading.says(r"\bannual|\byearly|\b(one|1) year\b(?! age)|\b1qx"):
        return np.ones(len(starts))
    widths = np.diff(starts)
    banded = ~np.isnan(ends[:-1]) | series.heading.says(r"\b[n5]qx") | np.array_equal(starts[:3], [0, 1, 5])
    _refuse(
        np.append((widths != 1) & ~banded, False),
        rows,
        "The next age is not one year on",
        "Add the missing ages, or write 'nqx' (over the whole band) or 'annual qx' in the heading.",
    )
    last = ends[-1] - ends[-2]
    return np.append(widths, widths[-1] if np.isnan(last) else last)
