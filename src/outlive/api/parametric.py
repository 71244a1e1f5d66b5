"""One parametric model, whether fitted, loaded or published."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.api.docstrings import documented
from outlive.api.modelled import Modelled
from outlive.arguments import number_vector, whole_number
from outlive.arrays import Ints
from outlive.data.sample import Sample
from outlive.errors import OutliveError
from outlive.estimation.coefficients import coefficient_table, covariance_table
from outlive.estimation.estimate import Estimate, with_rows
from outlive.estimation.fitted import FittedModel
from outlive.estimation.simulate import Lifetimes
from outlive.io.writing import destination, write_whole
from outlive.output.printed import published_summary
from outlive.output.saved import saved_model
from outlive.output.summary import Summary

MOST_SIMULATED = 50_000_000


@dataclass(frozen=True, eq=False, repr=False)
class ParametricModel(Modelled):
    """A family with its parameters, as `ol.published` gives. It predicts, and is adjusted, as a fit is.

    >>> import outlive as ol
    >>> ol.published("exponential", {"rate": 0.25}).mean(level=None)
       estimate
    0       4.0
    """

    estimate: FittedModel

    @property
    def _fits(self) -> Sequence[FittedModel]:
        return (self.estimate,)

    @property
    def _title(self) -> str:
        return self.estimate.model.family.label

    @property
    def model(self) -> str:
        """The model's name."""
        return self.estimate.model.family.name

    @property
    def knots(self) -> tuple[float, ...] | None:
        """A spline's knots, boundary ones too, on the log time scale as flexsurv gives them."""
        knots = self.estimate.model.family.placed_knots()
        return tuple(knots.values.values()) if knots and knots.logs else None

    @property
    def table(self) -> pd.DataFrame:
        """A row per parameter, baseline first: estimate, se and 95% limits, then each effect as a named ratio."""
        return coefficient_table(self.estimate)

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance on the estimation scale: logs of positive parameters, and the logit of theta."""
        return covariance_table(self.estimate)

    @documented()
    def limits(self, level: float = 0.95) -> pd.DataFrame:
        """The table at another level of confidence.

        Returns a row per parameter.

        >>> fit.limits(0.9).loc[["shape"], ["estimate", "lower", "upper"]].round(2)
                   estimate  lower  upper
        parameter
        shape          1.38   1.27   1.49
        """
        return coefficient_table(self.estimate, level)

    @documented(
        newdata="Profiles of covariates. Without any, the subjects have the data's own.",
        n="The number of subjects for each profile, by default one, or else the number to draw from the data's.",
        censor_at="One time, or one for each subject. Without it, those who never have the event are censored at"
        " the last event or, if later, at the end of the data's follow-up.",
        seed="A whole number that makes the result repeatable.",
    )
    def simulate(
        self,
        newdata: object = None,
        *,
        n: int | None = None,
        censor_at: ArrayLike | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Simulate subjects at the estimates. A relative-survival fit gives net times, without the population's deaths.

        Returns the covariates' columns, then `time` and `event`.

        >>> trial = fit.simulate({"group": ["Good", "Poor"]}, n=100, censor_at=5, seed=1)
        >>> list(trial.columns), len(trial), float(trial["time"].max())
        (['group', 'time', 'event'], 200, 5.0)
        """
        fit, sample = self.estimate, None
        random = np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0))
        n = None if n is None else whole_number(n, "n", 1)
        if newdata is None and (isinstance(fit, Estimate) or fit.data.encoder.columns):
            sample = with_rows(
                fit, "Simulating the data's own subjects", "Give their covariates as newdata."
            ).model.sample
        profiles = sample.own_profiles() if sample else self._profiles(newdata)[0]
        size = (n or sample.n) if sample else (n or (newdata is None and fit.data.n) or 1) * len(profiles)
        if size > MOST_SIMULATED:
            raise OutliveError(
                f"{size:,} subjects is past the limit of {MOST_SIMULATED:,}. Give a smaller n."
            )
        rows = (
            _own_rows(sample, n, random) if sample else np.arange(len(profiles)).repeat(size // len(profiles))
        )
        ends = np.array([np.inf]) if censor_at is None else number_vector(censor_at, "censor_at")
        if len(ends) not in (1, len(rows)):
            raise OutliveError(f"censor_at needs one time, or one for each of {len(rows):,} subjects.")
        lifetimes = Lifetimes(fit.model.distribution(fit.coefficients, profiles)).take(rows)
        times = lifetimes.draw(random.random(len(rows)), fit.data.follow_up, until=ends)
        event = times < np.inf
        ends = np.where(ends < np.inf, ends, times.max(where=event, initial=fit.data.follow_up))
        frame = profiles.frame.iloc[rows].reset_index(drop=True)
        frame = frame.rename(columns={"time": "time_", "event": "event_"})
        return frame.assign(time=np.minimum(times, ends), event=event.astype(np.int64))

    @documented()
    def save(self, path: str | os.PathLike[str]) -> Path:
        """Save the model as JSON that holds no patient's row. `ol.load` reads it, in this release and any later one.

        Returns the path.

        >>> fit.save("os.json").name
        'os.json'
        """
        return write_whole(destination(path, [".json"]), self._saved())

    def _saved(self) -> bytes:
        return saved_model(self.estimate, None)

    def summary(self) -> Summary:
        """The parameters."""
        return published_summary(self.estimate)


def _own_rows(sample: Sample, n: int | None, random: np.random.Generator) -> Ints:
    """The first row of each of the data's subjects, or of `n` drawn from them."""
    outcome, rows = sample.outcome, np.arange(len(sample))
    if sample.subject is not None:
        order = rows if outcome.entry is None else outcome.entry.argsort(kind="stable")
        rows = np.sort(order[np.unique(sample.subject[order], return_index=True)[1]])
    if n is None:
        return rows if outcome.counts is None else rows.repeat(outcome.counts[rows].astype(int))
    weight = (
        None if outcome.case_weight is None else outcome.case_weight[rows] / outcome.case_weight[rows].sum()
    )
    return np.sort(random.choice(rows, n, p=weight))
