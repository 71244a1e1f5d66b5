"""What a fitted curve implies beyond the data, in words and flags."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from outlive.arrays import Floats
from outlive.checks.overlay import Overlay, profile_curve
from outlive.curves import quantities
from outlive.curves.cohort import Cohort, needed_unit
from outlive.selection.arms import SampleArm
from outlive.selection.ranking import Candidate

APART_WITHIN, APART_BEYOND = 0.025, 0.005
"""Arms cross only if each leads at some time by this much in survival: within follow-up, or beyond it."""
_POINTS = 400


@dataclass(frozen=True)
class Extrapolation:
    """One model in one arm. `plateau` is the share that never has the event.

    `beyond_data` is the share of the mean that lies after the arm's follow-up. `below_population_from` is NaN
    if the hazard stays above the population's up to the horizon, or if there is no population.
    """

    arm: str
    hazard_shape: str
    infinite_mean: bool
    plateau: float
    beyond_data: float
    below_population_from: float


def extrapolation_of(
    arm: SampleArm, candidate: Candidate, horizon: float, expected: Floats | None
) -> Extrapolation:
    """`expected` is the population's hazard, from `population_hazard`."""
    curve = Overlay(arm, candidate).curve
    seen, whole = curve.rmst([arm.empirical.end, np.inf], None).estimate - arm.start
    below = np.nan
    if expected is not None and not curve.relative:
        times = _grid(horizon)
        margin = curve.hazard(times, None).estimate - expected
        below = _falls_below(times[times > arm.start], margin[times > arm.start], arm)
    plateau = float(curve.survival(np.inf, None).estimate[0])
    share = float(np.clip(1 - seen / whole, 0, 1)) if whole > 0 else 0.0
    return Extrapolation(
        arm.label, hazard_shape(arm, candidate, horizon), bool(whole == np.inf), plateau, share, below
    )


def population_hazard(cohort: Cohort, unit: str | None, horizon: float) -> Floats:
    """The cohort's hazard at the times that `extrapolation_of` examines."""
    with np.errstate(all="ignore"):
        return quantities.hazard(
            cohort.hazards(needed_unit("A life table", unit, cohort.unit)), _grid(horizon)
        )[:, 0]


def _grid(horizon: float) -> Floats:
    return horizon * np.arange(1, 2 * _POINTS + 1) / (2 * _POINTS)


def _falls_below(times: Floats, margin: Floats, arm: SampleArm) -> float:
    """When a margin first turns negative. A start below 0 that ends within follow-up is the data's own."""
    below = margin < 0
    if below[:1].any() and below[times <= arm.empirical.end].all():
        return arm.start
    for before in np.flatnonzero(below[1:] & ~below[:-1])[:1]:
        return float(np.interp(0.0, -margin[before : before + 2], times[before : before + 2]))
    return np.nan


def hazard_shape(arm: SampleArm, candidate: Candidate, horizon: float) -> str:
    """Such as "constant", "rising" or "rising then falling", from about the first entry to the horizon."""
    outcome = arm.source.outcome
    end = max(horizon, outcome.follow_up)
    start = arm.start or min(outcome.follow_up / 1000, outcome.upper[outcome.upper > 0].min())
    times = np.union1d(np.geomspace(start, end, _POINTS), np.linspace(start, end, _POINTS))
    with np.errstate(all="ignore"):
        steps = np.diff(np.log(profile_curve(arm, candidate).hazard(times, None).estimate))
    moves = [rising for rising, _ in groupby(steps[np.abs(steps) > 1e-10] > 0)]
    if len(moves) > 4:
        return "rising and falling repeatedly"
    return " then ".join("rising" if rising else "falling" for rising in moves) or "constant"


class Crossing(NamedTuple):
    """The first time that the curves of two arms cross."""

    time: float
    arms: tuple[SampleArm, SampleArm]


def crossings(
    fits: Sequence[tuple[SampleArm, Candidate]], horizon: float, endpoints: Collection[str] = ()
) -> Iterator[Crossing]:
    """Each pair of arms whose curves cross by the horizon. Two endpoints are compared only in the same patients."""
    start = max(arm.start for arm, _ in fits)
    if len(fits) == 1 or start >= horizon:
        return
    times = start + (horizon - start) * np.linspace(0, 1, _POINTS) ** 2
    cumhaz = np.array([profile_curve(arm, candidate).cumhaz(times, None).estimate for arm, candidate in fits])
    with np.errstate(all="ignore"):
        survival = np.exp(cumhaz[:, :1] - cumhaz)
    apart = np.where(times <= min(arm.empirical.end for arm, _ in fits), APART_WITHIN, APART_BEYOND)
    for index, own in enumerate(survival):
        gaps = survival[:index] - own
        for other in np.flatnonzero((gaps > apart).any(axis=1) & (gaps < -apart).any(axis=1)).tolist():
            if _comparable(fits[other][0], fits[index][0], endpoints):
                lead = gaps[other] * np.sign(gaps[other, np.argmax(np.abs(gaps[other]) > apart)])
                before = np.flatnonzero(lead[: np.argmax(lead < -apart)] > 0)[-1]
                time = np.interp(0.0, -lead[before : before + 2], times[before : before + 2])
                yield Crossing(float(time), (fits[other][0], fits[index][0]))


def _comparable(arm: SampleArm, other: SampleArm, endpoints: Collection[str]) -> bool:
    differing = {name for name, value in arm.values.items() if other.values.get(name) != value}
    return differing.isdisjoint(endpoints) or differing.issubset(endpoints)
