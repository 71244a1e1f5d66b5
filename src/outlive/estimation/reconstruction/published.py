"""A curve's digitised points and its numbers at risk, checked and put in order."""

from dataclasses import dataclass

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.errors import OutliveError, listing
from outlive.io.digitised import FROM_TIME_ZERO, TimedValues

MOST_PATIENTS = 1_000_000
"""Far above any trial, so a larger number is a slip, and would fill the memory."""
NOISE = 0.015
"""A gap in survival that careful digitising would not leave."""
TIME_SLACK = 0.01
"""How far a digitised time may be out, as a share of the curve's length."""
_HEIGHT_OVER_TIME = 4
"""Swapping two points on one level is harmless, and leaving a step upside down is not, so height counts more."""


@dataclass(frozen=True)
class CurvePoints:
    """Points of a curve in order of time, the higher first where times tie, with survival as a proportion.

    `scatter` is the standard deviation of a click's height, as far as it showed before they were put in order.
    """

    time: Floats
    survival: Floats
    scatter: float = 0.0


@dataclass(frozen=True)
class RiskTable:
    """How many have a time at or beyond each of `time`, which starts at 0."""

    time: Floats
    number: Ints


def clean_points(given: TimedValues) -> tuple[CurvePoints, list[str]]:
    """The points of a survival curve, and notes on how they were read."""
    time, survival = given.time, given.value
    notes = []
    if len(time) < 2 or time.max() <= 0:
        raise OutliveError("The curve needs at least two points, reaching past time 0.")
    if survival.max() > 1.5:  # No click on a proportion is so far out, and no percentage starts so low.
        survival = survival / 100
        notes.append("Survival was read as percentages.")
    # A click just off an axis is out by less than a twentieth of its length.
    given.refuse(abs(survival - 0.5) > 0.55, "Survival is outside 0 to 1 (or 0 to 100%)")
    given.refuse(time < -0.05 * time.max(), "Time is well below 0")
    if time.min() < 0:
        # The axis is then slightly out, and a point just above 0 is no sign of so early an event.
        time = np.where(time < min(-time.min(), time.max() / 1000), 0, time)
        notes.append("Times slightly below 0 were moved to 0.")
    order = np.lexsort((-survival, time))
    points = CurvePoints(time[order], survival[order])
    earlier = np.searchsorted(points.time, points.time - TIME_SLACK * time.max())
    lowest = np.minimum.accumulate(np.append(np.inf, points.survival))[earlier]
    # A rise of 0.08 is five times the gap that careful digitising leaves.
    given.refuse(
        (points.survival > lowest + 0.08)[np.argsort(order)],
        "Survival is well above an earlier point",
        "Give one curve at a time, without stray points; for cumulative incidence, give 1 minus it.",
    )
    points = _with_corners_in_order(points)
    if (np.diff(points.survival) > 0).any():
        notes.append("Small rises in survival were averaged out.")
    if survival.max() < 0.75:  # Even a first step of tied events seldom takes a quarter of the patients.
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
    fit, share = isotonic_regression(points.survival, increasing=False), points.time / points.time[-1]
    # A run of points that all lie within a click of its middle may take any order.
    spans = (share[fit.blocks[1:] - 1] - share[fit.blocks[:-1]]).repeat(np.diff(fit.blocks))
    most = np.where(spans < 2 * TIME_SLACK, np.inf, TIME_SLACK)
    shift = np.clip(_HEIGHT_OVER_TIME * (points.survival - fit.x), -most, most)
    order = np.argsort(share - _HEIGHT_OVER_TIME * fit.x - shift, kind="stable")
    # A rise between points three pixels apart is the difference of two errors, with twice their variance.
    # One over NOISE is a step upside down.
    rises = np.diff(points.survival)[np.diff(share) > TIME_SLACK * 0.6]
    rises = rises[(rises > 0) & (rises < NOISE)]
    scatter = np.sqrt(np.mean(rises**2) / 2) if len(rises) else 0
    return CurvePoints(points.time, points.survival[order], float(scatter))


def clean_risk_table(given: TimedValues) -> RiskTable:
    """The numbers at risk in order of time."""
    time, number = given.time, given.value
    given.refuse((number < 0) | (number % 1 != 0), "The number at risk is not a count of patients")
    time, number = np.unique(np.column_stack([time, number]), axis=0).T
    if not len(time) or time[0] != 0 or number[0] == 0:
        raise OutliveError(FROM_TIME_ZERO)
    if (wrong := (np.diff(number) > 0)).any():
        times = listing(f"{t:g}" for t in time[1:][wrong])
        raise OutliveError(f"The number at risk rises, or is given twice, at time {times}. Check the table.")
    if number[0] > MOST_PATIENTS:
        raise OutliveError(f"{number[0]:,.0f} patients is over the limit of {MOST_PATIENTS:,} in an arm.")
    return RiskTable(time, number.astype(np.intp))
