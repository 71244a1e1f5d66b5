"""Each model's survival at chosen times, its median and its means, beside what was observed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import floor, log10

import numpy as np
import pandas as pd

from outlive.arrays import Floats
from outlive.data.units import years_per
from outlive.errors import listing
from outlive.selection import arms as by_arm
from outlive.selection.arms import Arm
from outlive.selection.external import read_external
from outlive.selection.overlay import Overlay, overlay_notes
from outlive.selection.study import Study

LEADING = ("arm", "quantity", "time", "at_risk", "observed", "lower", "upper")
"""The columns that come before the external estimates and the models."""


@dataclass(frozen=True, eq=False)
class LandmarkTable:
    """For each arm, `table` has rows of the quantities "survival", "median", "mean" and "rmst".

    Its columns are `LEADING`, then `sources` (external estimates), then `models`. `method` names the
    estimator behind `observed`.
    """

    table: pd.DataFrame
    models: tuple[str, ...]
    sources: tuple[str, ...]
    method: str
    horizon: float
    notes: tuple[str, ...]


def landmark_table(
    study: Study, times: Floats | None = None, horizon: float | None = None, external: object = None
) -> LandmarkTable:
    """The restricted mean is given to the end of the shortest arm's follow-up, and to the horizon."""
    arms, horizon = by_arm.arms(study), by_arm.horizon(study, horizon)
    models = tuple(dict.fromkeys(each.model for ranking in study.rankings for each in ranking.ordered))
    outside = read_external(external, [arm.label for arm in arms], taken=(*LEADING, *models))
    if times is None:
        times = round_times(by_arm.follow_up(study), horizon, arms[0].sample.time_unit)
    times = np.union1d(times, [time for values in outside.values() for _, time in values])
    ends = np.unique([min(horizon, *(arm.empirical.end for arm in arms)), horizon])
    frames = [pd.DataFrame(dict(_columns(arm, times, ends, models, outside))) for arm in arms]
    method = " and ".join(dict.fromkeys(arm.empirical.method for arm in arms))
    notes = [f"Observed values are {method} estimates with 95% limits, and are blank beyond follow-up."]
    if boundary := [each.model for arm in arms for each in arm.candidates if not each.ranked]:
        names = listing(dict.fromkeys(boundary), most=20)
        notes.append(
            f"Where {names} had no regular maximum, the values are those of the highest point reached."
        )
    table = pd.concat(frames, ignore_index=True)
    return LandmarkTable(table, models, tuple(outside), method, horizon, (*notes, *overlay_notes(arms)))


def _columns(
    arm: Arm,
    times: Floats,
    ends: Floats,
    models: Sequence[str],
    outside: Mapping[str, Mapping[tuple[str, float], float]],
) -> Iterator[tuple[str, object]]:
    observed, blank = arm.empirical, np.full(2 + len(ends), np.nan)
    yield "arm", arm.label
    yield "quantity", [*["survival"] * len(times), "median", "mean", *["rmst"] * len(ends)]
    yield "time", np.r_[times, np.nan, np.nan, ends]
    yield "at_risk", np.r_[observed.at_risk(times), np.nan, np.nan, observed.at_risk(ends)]
    survival, median, area = observed.survival(times), observed.median(), observed.rmst(ends)
    for name, part in (("observed", "estimate"), ("lower", "lower"), ("upper", "upper")):
        yield name, np.r_[getattr(survival, part), getattr(median, part), np.nan, getattr(area, part)]
    for source, values in outside.items():
        yield source, np.r_[[values.get((arm.label, time), np.nan) for time in times], blank]
    curves = {each.model: Overlay(arm, each) for each in arm.candidates}
    for model in models:
        curve = curves.get(model)
        yield (
            model,
            np.r_[curve.survival(times), curve.median, curve.mean, curve.rmst(ends)] if curve else np.nan,
        )


def round_times(follow_up: float, horizon: float, unit: str | None = None) -> Floats:
    """A few round times in follow-up, then a few up to the horizon: whole years, where the unit allows.

    >>> round_times(7.3, 36.5)
    array([ 2. ,  4. ,  6. , 10. , 20. , 30. , 36.5])
    """
    year = 1 / years_per(unit) if unit and follow_up * years_per(unit) > 3 else 1.0
    seen = min(follow_up, horizon)
    near, far = (year * _round_step(end / year / 3) for end in (seen, horizon))
    early, late = near * np.arange(1, seen / near + 1e-9), far * np.arange(1, horizon / far - 1e-9)
    return np.unique([float(f"{time:.12g}") for time in (*early, *late[late > seen])] + [horizon])


def _round_step(most: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is at most the given value."""
    power = 10.0 ** floor(log10(most))
    return max(factor * power for factor in (1, 2, 5) if factor * power <= most * (1 + 1e-9))
