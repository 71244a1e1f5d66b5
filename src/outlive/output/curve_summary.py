"""What a curve, or a contrast of two, prints."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from outlive.arrays import Floats
from outlive.curves.curve import CurveDraws
from outlive.estimation.step_estimate import Band
from outlive.output.summary import Summary, Table


def landmark_times(curve: CurveDraws) -> Floats:
    """Round times from within the follow-up to about five times it."""
    return np.array([float(f"{share * curve.follow_up:.1g}") for share in (0.2, 0.5, 1, 2, 5)])


def band_table(bands: Mapping[str, Band], times: Floats) -> Table:
    """A row for each quantity at each time. A name with {} in it takes the time."""
    names = [name.format(f"{time:g}") for name in bands for time in (times if "{}" in name else times[:1])]
    columns = np.concatenate([np.array(band) for band in bands.values()], axis=1)
    return Table(pd.DataFrame({"": names, **dict(zip(Band._fields, columns, strict=True))}))


def facts_of(curve: CurveDraws) -> list[str]:
    """The unit and the draws."""
    unit = f"Time in {curve.unit}" if curve.unit else "Time unit not stated"
    return [f"{unit}; 95% limits from {curve.draws.width:,} draws" if curve.has_draws else unit]


def curve_summary(name: str, curve: CurveDraws, notes: Sequence[str]) -> Summary:
    """The adjustments in order, survival at a few times, and the median and mean."""
    times = landmark_times(curve)
    bands = {"survival at {}": curve.survival(times), "median": curve.median(), "mean": curve.mean()}
    steps = [f"{place}. {step}" for place, step in enumerate(curve.steps, 1)]
    title = f"{'Relative survival' if curve.relative else 'Survival'}: {name}"
    return Summary(title, [*facts_of(curve), *steps], [band_table(bands, times)], notes)
