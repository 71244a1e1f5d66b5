"""Simulation from a fit."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.arguments import number_vector, whole_number
from outlive.arrays import Ints
from outlive.data.sample import Sample
from outlive.errors import OutliveError
from outlive.estimation.estimate import Estimate
from outlive.estimation.simulate import Lifetimes

MOST_SIMULATED = 50_000_000


class Simulation:
    """Simulation from a fit."""

    estimate: Estimate

    def simulate(
        self,
        newdata: object = None,
        *,
        n: int | None = None,
        censor_at: ArrayLike | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Simulate subjects at the estimates: the covariates' columns, then `time` and `event`.

        Each profile in `newdata` gives `n` subjects, by default one. Without `newdata` the subjects have the
        data's own covariates, or `n` drawn from them. `censor_at` is one time, or one for each subject.
        Without it, those who never have the event are censored at the last event or, if later, at the end of
        the data's follow-up. A relative-survival fit gives net times, without the population's deaths.

        >>> import outlive as ol
        >>> fit = ol.fit("Surv(recyrs, censrec) ~ group", ol.dataset("bc"), "weibull")
        >>> trial = fit.simulate({"group": ["Good", "Poor"]}, n=100, censor_at=5, seed=1)
        >>> list(trial.columns), len(trial), float(trial["time"].max())
        (['group', 'time', 'event'], 200, 5.0)
        """
        model, sample = self.estimate.model, self.estimate.model.sample
        random = np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0))
        n = None if n is None else whole_number(n, "n", 1)
        profiles = sample.own_profiles() if newdata is None else sample.encode(newdata)
        size = (n or sample.n) if newdata is None else (n or 1) * len(profiles)
        if size > MOST_SIMULATED:
            raise OutliveError(
                f"{size:,} subjects is past the limit of {MOST_SIMULATED:,}. Give a smaller n."
            )
        rows = _own_rows(sample, n, random) if newdata is None else np.arange(len(profiles)).repeat(n or 1)
        ends = np.array([np.inf]) if censor_at is None else number_vector(censor_at, "censor_at")
        if len(ends) not in (1, len(rows)):
            raise OutliveError(f"censor_at needs one time, or one for each of {len(rows):,} subjects.")
        lifetimes = Lifetimes(model.distribution(self.estimate.coefficients, profiles)).take(rows)
        times = lifetimes.draw(random.random(len(rows)), sample.outcome.follow_up, until=ends)
        event = times < np.inf
        ends = np.where(ends < np.inf, ends, times.max(where=event, initial=sample.outcome.follow_up))
        frame = profiles.frame.iloc[rows].reset_index(drop=True)
        frame = frame.rename(columns={"time": "time_", "event": "event_"})
        return frame.assign(time=np.minimum(times, ends), event=event.astype(np.int64))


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
