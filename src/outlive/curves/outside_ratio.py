"""A hazard ratio from elsewhere: one value or one for each period, with limits or as posterior draws."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from outlive.arguments import critical_value, is_number, one_number
from outlive.arrays import Floats
from outlive.curves.draws import even_normals
from outlive.errors import OutliveError, listing, plural
from outlive.formula.values import normalise_label
from outlive.seeds import random_stream

MOST_PERIODS = 500
_FEWEST_DRAWS = 20
"""Fewer are likelier to be a ratio with its limits, or ratios by period, than a posterior."""
_NAMES = {
    **dict.fromkeys(["time", "start", "from"], "time"),
    **dict.fromkeys(["ratio", "hr", "hazard_ratio", "hazard ratio", "estimate"], "ratio"),
    **{name: name for name in ("lower", "upper", "draw")},
}
_FORMS = (
    "A hazard ratio is a number; a list of posterior draws; {time: ratio}; a table with the columns time and ratio,"
    " and either lower and upper or draw; or a table with a row for each draw and a column for each time."
)


@dataclass(frozen=True, eq=False)
class OutsideRatio:
    """The ratio is constant from each of `starts` to the next. `limits` and `posterior` have a row for each start."""

    starts: Floats
    estimate: Floats
    limits: Floats | None = None
    posterior: Floats | None = None
    level: float = 0.95
    seed: int | None = None

    def draws(self, count: int) -> Floats:
        """A column for each draw, or just one if the ratio is taken as known.

        Posterior draws keep their order, so that the treatments of one network stay correlated. Under limits the
        ratio is lognormal, and every period errs the same way: limits do not say how periods go together, and this
        is the cautious reading.
        """
        if self.posterior is not None:
            given = self.posterior.shape[1]
            return self.posterior[:, np.arange(count) * max(given, count) // count % given]
        if self.limits is None:
            return self.estimate[:, None]
        random = random_stream(*np.column_stack([self.estimate, self.limits]).ravel(), self.seed)
        errors = np.diff(np.log(self.limits)) / (2 * critical_value(self.level))
        return np.asarray(self.estimate[:, None] * np.exp(errors * even_normals(count, 1, random).T))

    def __str__(self) -> str:
        drawn = "" if self.posterior is None else f", the median of {self.posterior.shape[1]:,} draws"
        values = [f"{ratio:.4g}" for ratio in self.estimate]
        if self.limits is not None:
            values = [
                f"{value} ({low:g} to {high:g})"
                for value, (low, high) in zip(values, self.limits, strict=True)
            ]
        if len(values) > 1:
            values = [f"{value} from {start:g}" for value, start in zip(values, self.starts, strict=True)]
        return f"Hazard ratio of {listing(values, most=5)}{drawn}"


def read_ratio(
    given: object, lower: object = None, upper: object = None, level: float = 0.95, seed: int | None = None
) -> OutsideRatio:
    """Any of the forms that `Curve.hazard_ratio` takes.

    >>> print(read_ratio({0: 0.6, 2: 0.9}))
    Hazard ratio of 0.6 from 0 and 0.9 from 2
    """
    limited = lower is not None or upper is not None
    if pd.api.types.is_list_like(given):
        if limited:
            raise OutliveError(f"lower and upper go with a single ratio. {_FORMS}")
        table = _long_table(given)
    else:
        values = {"ratio": given, **({"lower": lower, "upper": upper} if limited else {})}
        table = pd.DataFrame(
            {"time": 0.0, **{k: [one_number(v, k, positive=True)] for k, v in values.items()}}
        )
    _check(table)
    if "draw" in table:
        wide = table.pivot(index="time", columns="draw", values="ratio")[table["draw"].unique()]
        if wide.isna().any(axis=None) or wide.shape[1] < _FEWEST_DRAWS:
            raise OutliveError(
                f"Give at least {_FEWEST_DRAWS} draws, each with a ratio at every time. {_FORMS}"
            )
        posterior = wide.to_numpy(float)
        return OutsideRatio(wide.index.to_numpy(float), np.median(posterior, axis=1), posterior=posterior)
    table = table.sort_values("time")
    limits = table[["lower", "upper"]].to_numpy(float) if "lower" in table else None
    return OutsideRatio(
        table["time"].to_numpy(float), table["ratio"].to_numpy(float), limits, None, level, seed
    )


def _long_table(given: Any) -> pd.DataFrame:
    """With the columns time and ratio, and lower and upper or draw."""
    if isinstance(given, pd.Series) and _NAMES.get(normalise_label(given.index.name)) == "time":
        given = given.to_dict()
    if isinstance(given, Mapping) and all(map(is_number, [*given, *given.values()])):
        return pd.DataFrame({"time": list(given), "ratio": list(given.values())})
    try:
        if not hasattr(given, "columns") and not isinstance(given, Mapping):
            given = {"ratio": np.asarray(given, float)}
        frame = pd.DataFrame(given if isinstance(given, Mapping | pd.DataFrame) else given.to_dict())
        frame = frame.rename(columns=lambda name: _NAMES.get(normalise_label(name), name))
        if "ratio" not in frame:
            frame = frame.drop(columns="draw", errors="ignore").rename(columns=float)
            frame = frame.assign(draw=range(len(frame))).melt("draw", var_name="time", value_name="ratio")
        elif "time" not in frame:
            frame = frame.assign(time=0.0, **({"draw": range(len(frame))} if len(frame) > 1 else {}))
        if set(frame) - {"time", "ratio"} not in ({"lower", "upper"}, {"draw"}, set()):
            raise ValueError
        return frame.astype({name: float for name in frame if name != "draw"})
    except (AttributeError, TypeError, ValueError):
        raise OutliveError(_FORMS) from None


def _check(table: pd.DataFrame) -> None:
    ratios, times = table.drop(columns=["time", "draw"], errors="ignore"), table["time"]
    if table.empty or not table.columns.is_unique or table.isna().any(axis=None):
        raise OutliveError(f"Some of the hazard ratio is missing. {_FORMS}")
    if not ((ratios > 0) & (ratios < np.inf)).all(axis=None):
        raise OutliveError(
            "Hazard ratios must be finite and above 0. If these are logarithms, take exp() first."
        )
    if times.min() != 0 or times.max() == np.inf:
        raise OutliveError(
            f"Each ratio holds from its time until the next, so the first time must be 0, not {times.min():g}."
        )
    if table.duplicated([name for name in ("time", "draw") if name in table]).any():
        raise OutliveError("A time has two hazard ratios. If they are draws, add the column draw.")
    if times.nunique() > MOST_PERIODS:
        raise OutliveError(f"The limit is {plural(MOST_PERIODS, 'period')}, not {times.nunique():,}.")
    if "lower" in table and len(wrong := table[~table["ratio"].between(table["lower"], table["upper"])]):
        ratio, low, high = wrong[["ratio", "lower", "upper"]].iloc[0]
        raise OutliveError(f"The ratio {ratio:g} must lie between its limits, {low:g} and {high:g}.")
