"""Digitised points and numbers at risk, from whatever holds them, checked."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.arrays import Floats, Ints
from outlive.data.file_rows import file_rows
from outlive.data.files.cells import cell_text
from outlive.data.files.layout import rows_phrase
from outlive.data.files.read import read_table, reading, table_frame
from outlive.data.files.source import Source
from outlive.errors import OutliveError, listing

Tabular: TypeAlias = pd.DataFrame | Source | Mapping[Any, Any] | ArrayLike

MOST_PATIENTS = 1_000_000
NOISE = 0.015
"""A gap in survival that careful digitising would not leave."""
TIME_SLACK = 0.01
"""How far a digitised time may be out, as a share of the curve's length."""
_HEIGHT_OVER_TIME = 4
"""Swapping two points on one level is harmless, and leaving a step upside down is not, so height counts more."""

_TIME = re.compile(r"time|day|week|month|year|^[tx]$", re.IGNORECASE)
_SURVIVAL = re.compile(r"surv|percent|prob|estimate|%|^(s|y|os|pfs)$", re.IGNORECASE)
_AT_RISK = re.compile(r"(?<!t)(?<!t.)risk|at.?risk|^n$", re.IGNORECASE)


@dataclass(frozen=True)
class CurvePoints:
    """Points of a curve in order of time, the higher first where times tie, with survival as a proportion."""

    time: Floats
    survival: Floats


@dataclass(frozen=True)
class RiskTable:
    """How many have a time at or beyond each of `time`, which starts at 0."""

    time: Floats
    number: Ints


def as_frame(table: Tabular) -> pd.DataFrame:
    """A path, frame, array, list of pairs or dict as a frame. A file may lack a header."""
    if isinstance(table, str | os.PathLike) or hasattr(table, "read"):
        source: Any = table
        with reading(source):
            return table_frame(read_table(source))
    if isinstance(table, pd.DataFrame | pd.Series):
        return table.reset_index() if table.ndim == 1 or table.shape[1] == 1 else pd.DataFrame(table)
    try:
        if isinstance(table, Mapping):
            by_time = all(np.isscalar(value) for value in table.values())
            return pd.DataFrame(list(table.items()) if by_time else dict(table))
        cells = np.atleast_2d(np.asarray(table, dtype=object))
        if hasattr(table, "columns"):
            return pd.DataFrame(cells, columns=list(table.columns))
        return pd.DataFrame(cells.T if len(cells) == 2 < cells.shape[1] else cells)
    except ValueError:
        raise OutliveError("Give a table of two columns of the same length, with time first.") from None


def clean_points(table: Tabular) -> tuple[CurvePoints, list[str]]:
    """The points of a survival curve, and notes on how they were read."""
    frame = _two_columns(as_frame(table), _SURVIVAL, "points", "survival")
    time, survival = _numbers(frame, 0, "points"), _numbers(frame, 1, "points")
    notes = []
    if len(time) < 2 or time.max() <= 0:
        raise OutliveError("The curve needs at least two points, reaching past time 0.")
    if survival.max() > 1.5:
        survival = survival / 100
        notes.append("Survival was read as percentages.")
    _refuse_rows(frame, abs(survival - 0.5) > 0.55, "Survival is outside 0 to 1 (or 0 to 100%)")
    _refuse_rows(frame, time < -0.05 * time.max(), "Time is well below 0")
    if time.min() < 0:
        # The axis is then slightly out, and a point just above 0 is no sign of so early an event.
        time = np.where(time < min(-time.min(), time.max() / 1000), 0, time)
        notes.append("Times slightly below 0 were moved to 0.")
    order = np.lexsort((-survival, time))
    points = CurvePoints(time[order], survival[order])
    earlier = np.searchsorted(points.time, points.time - TIME_SLACK * time.max())
    lowest = np.minimum.accumulate(np.append(np.inf, points.survival))[earlier]
    _refuse_rows(
        frame,
        (points.survival > lowest + 0.08)[np.argsort(order)],
        "Survival is well above an earlier point",
        "Give one curve at a time, without stray points; for cumulative incidence, give 1 minus it.",
    )
    points = _with_corners_in_order(points)
    if (np.diff(points.survival) > 0).any():
        notes.append("Small rises in survival were averaged out.")
    if survival.max() < 0.75:
        raise OutliveError(
            f"Survival is never above {survival.max():.3g}. Check that time is the first column and survival "
            "the second, and include the start of the curve."
        )
    return points, notes


def is_on_grid(time: Floats) -> bool:
    """Whether nearly all times are evenly spaced, to within a tenth, and too many to be so by chance."""
    gaps = np.diff(time, prepend=0)
    usual = np.median(gaps)
    return bool(len(gaps) >= 8 and np.mean(abs(gaps - usual) < usual / 10) >= 0.85)


def _with_corners_in_order(points: CurvePoints) -> CurvePoints:
    """The foot of a step is as often clicked just left of its top as just right. That is no rise.

    Among points that rise, the higher go earlier and the lower later, by no more than a click can be out.
    """
    from scipy.optimize import isotonic_regression

    if is_on_grid(points.time):  # A program chose these times, so they are in order.
        return points
    level = isotonic_regression(points.survival, increasing=False).x
    shift = np.clip(_HEIGHT_OVER_TIME * (points.survival - level), -TIME_SLACK, TIME_SLACK)
    order = np.argsort(points.time / points.time[-1] - _HEIGHT_OVER_TIME * level - shift, kind="stable")
    return CurvePoints(points.time, points.survival[order])


def clean_risk_table(table: Tabular) -> RiskTable:
    """The numbers at risk, from a table or the starting number. Times without a number are passed over."""
    frame = pd.DataFrame([(0, table)]) if isinstance(table, Real) else as_frame(table)
    frame = _two_columns(frame, _AT_RISK, "numbers at risk", "number at risk")
    frame = frame[frame.iloc[:, 1].notna()]
    time, number = _numbers(frame, 0, "numbers at risk"), _numbers(frame, 1, "numbers at risk")
    _refuse_rows(frame, (number < 0) | (number % 1 != 0), "The number at risk is not a count of patients")
    time, number = np.unique(np.column_stack([time, number]), axis=0).T
    if not len(time) or time[0] != 0 or number[0] == 0:
        raise OutliveError(
            "The numbers at risk must start at time 0, with the number of patients in the arm."
        )
    if (wrong := (np.diff(number) > 0)).any():
        times = listing(f"{t:g}" for t in time[1:][wrong])
        raise OutliveError(f"The number at risk rises, or is given twice, at time {times}. Check the table.")
    if number[0] > MOST_PATIENTS:
        raise OutliveError(f"{number[0]:,.0f} patients is over the limit of {MOST_PATIENTS:,} in an arm.")
    return RiskTable(time, number.astype(np.intp))


def is_arms(points: Tabular) -> bool:
    """Whether this is a dict of curves, and not the columns or pairs of one."""
    return isinstance(points, Mapping) and any(
        isinstance(value, str | os.PathLike | Mapping)
        or hasattr(value, "read")
        or np.asarray(value, dtype=object).ndim > 1
        for value in points.values()
    )


def risk_tables_by_arm(at_risk: Tabular, arms: list[Any]) -> dict[Any, Tabular]:
    """Each arm's entry in a dict, or its column beside the times in a table."""
    if isinstance(at_risk, Mapping) and (
        is_arms(at_risk) or all(isinstance(value, Real) for value in at_risk.values())
    ):
        tables = {_key(name): table for name, table in at_risk.items()}
    else:
        frame = as_frame(at_risk)
        keys = [_key(name) for name in frame.columns]
        others = [j for j, key in enumerate(keys) if key not in map(_key, arms)] or [0]
        time = next((j for j in others if _TIME.search(keys[j])), others[0])
        tables = {key: frame.iloc[:, [time, j]] for j, key in enumerate(keys) if j != time}
    if absent := [repr(arm) for arm in arms if _key(arm) not in tables]:
        raise OutliveError(
            f"There are no numbers at risk for {listing(absent)}. Give a dict by arm, or a table with a "
            "column of times and a column named after each arm."
        )
    return {arm: tables[_key(arm)] for arm in arms}


def _key(name: object) -> str:
    return str(name).strip().casefold()


def _two_columns(frame: pd.DataFrame, value: re.Pattern[str], what: str, second: str) -> pd.DataFrame:
    """Time and the value: by name where the names are clear, and otherwise in that order."""
    names = [str(name) for name in frame.columns]
    values = [j for j, name in enumerate(names) if value.search(name)]
    times = [j for j, name in enumerate(names) if _TIME.search(name) and j not in values]
    if len(times) == 1 and len(names) == 2:
        return frame.iloc[:, [times[0], 1 - times[0]]]
    if len(times) == len(values) == 1 and not frame.iloc[:, times[0]].eq(0).sum() > 1:
        return frame.iloc[:, times + values]
    if len(names) != 2:
        raise OutliveError(
            f"The {what} need two columns, time and {second}, but have {len(names)}: {listing(names)}. "
            "Keep one arm's, or give the points as a dict by arm."
        )
    return frame


def _numbers(frame: pd.DataFrame, position: int, what: str) -> Floats:
    column = frame.iloc[:, position]
    if column.dtype.kind not in "iuf":
        column = column.map(cell_text).astype(str).str.removesuffix("%")
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    _refuse_rows(frame, ~np.isfinite(values), f"Column {column.name!r} of the {what} is not a number")
    # Before pandas 3, to_numeric rounds the last digits of text.
    return column.to_numpy(float)


def _refuse_rows(
    frame: pd.DataFrame, bad: ArrayLike, fault: str, fix: str = "Check it against the figure."
) -> None:
    if len(positions := np.flatnonzero(bad)):
        rows = file_rows(frame, positions)
        raise OutliveError(
            f"{fault} in {rows_phrase((positions + 1 if rows is None else rows).tolist())}. {fix}"
        )
