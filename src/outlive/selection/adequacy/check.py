"""Whether any candidate is adequate: its fit, how firm its rank is, and what it implies."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import call
from typing import TypeAlias

import numpy as np
import pandas as pd

from outlive.arguments import whole_number
from outlive.arrays import Floats
from outlive.curves.cohort import Cohort, agreed_unit
from outlive.errors import OutliveError
from outlive.selection.adequacy.findings import Finding, check_notes
from outlive.selection.adequacy.goodness_of_fit import FitTest, untestable
from outlive.selection.adequacy.plausibility import crossings, extrapolation_of, population_hazard
from outlive.selection.adequacy.refit import ModelSpec
from outlive.selection.adequacy.resampling import batches
from outlive.selection.adequacy.win_share import SelectionBootstrap
from outlive.selection.arms import Arm, all_arms, horizon_of, keyed_table
from outlive.selection.parallel import Progress, parallel_map
from outlive.selection.ranking import Candidate, Ranking
from outlive.selection.study import GroupedRanking

MOST_RESAMPLES = 100_000
MOST_CROSSED = 24
"""With more arms than this, only those of the same group are examined for crossing."""

_Job: TypeAlias = Callable[[], int | Floats]
_COLUMNS = ("model", "hazard_shape", "p_value", "win_share", "infinite_mean", "plateau", "plateau_level")
_POPULATION = ("below_population", "below_population_from")
_LAST = ("arms_cross", "arms_cross_at", "beyond_data", "status", "note")


@dataclass(frozen=True, eq=False)
class Check:
    """A finding for each group and candidate, in the order of the comparison's table."""

    study: GroupedRanking
    findings: tuple[Finding, ...]
    resamples: int
    horizon: float
    population: Cohort | None

    @cached_property
    def table(self) -> pd.DataFrame:
        """The findings. Without a population, its two columns are left out."""
        columns = [*_COLUMNS, *(_POPULATION if self.population else ()), *_LAST]
        rows = [(each.ranking, [getattr(each, name) for name in columns]) for each in self.findings]
        return keyed_table(self.study, columns, rows)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences. If every candidate of a group is rejected, that comes first."""
        return check_notes(self.findings, self.resamples, self.horizon, self.population)


def check(
    study: GroupedRanking,
    resamples: int = 200,
    seed: int = 0,
    horizon: float | None = None,
    population: Cohort | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Check:
    """Run both bootstraps, and examine each curve up to the horizon. 0 resamples give only the flags."""
    arms, horizon = all_arms(study), horizon_of(study, horizon)
    resamples, seed = whole_number(resamples, "resamples", 0), whole_number(seed, "seed", 0)
    if resamples > MOST_RESAMPLES:
        raise OutliveError(f"resamples is limited to {MOST_RESAMPLES:,}, not {resamples:,}.")
    unit = agreed_unit(*(arm.sample.time_unit for arm in arms))
    expected = None if population is None else population_hazard(population, unit, horizon)
    extrapolations = defaultdict(list)
    for arm in arms:
        for candidate in arm.candidates:
            extrapolations[candidate].append(extrapolation_of(arm, candidate, horizon, expected))
    crossed = _crossings(arms, horizon)
    p_values, shares = _bootstraps(study, resamples, seed, n_jobs, progress)
    findings = tuple(
        Finding(
            r,
            c,
            p_values.get(c, np.nan),
            shares.get(c, np.nan),
            tuple(extrapolations[c]),
            crossed.get(c, np.nan),
        )
        for r in study.rankings
        for c in r.ordered
    )
    return Check(study, findings, resamples, horizon, population)


def _crossings(arms: Sequence[Arm], horizon: float) -> dict[Candidate, float]:
    sets, first = defaultdict(list), dict[Candidate, float]()
    for arm in arms:
        for candidate in arm.candidates:
            sets[candidate if len(arms) > MOST_CROSSED else candidate.model].append((arm, candidate))
    for fits in sets.values():
        for (_, candidate), time in zip(fits, crossings(fits, horizon), strict=True):
            first[candidate] = float(np.fmin(first.get(candidate, np.nan), time))
    return first


def _bootstraps(
    study: GroupedRanking, resamples: int, seed: int, n_jobs: int | None, progress: Progress | None
) -> tuple[Mapping[Candidate, float], Mapping[Candidate, float]]:
    """Each candidate's p-value, (1 + exceedances) / (1 + resamples), and its share of the first places."""
    jobs = [job for ranking in study.rankings if resamples for job in _jobs(study, ranking, resamples, seed)]
    totals: dict[Candidate | Ranking, Floats] = defaultdict(partial(np.zeros, ()))
    results = parallel_map(call, [job for _, job in jobs], n_jobs, progress)
    for (owner, _), result in zip(jobs, results, strict=True):
        totals[owner] = totals[owner] + result
    p_values, shares = dict[Candidate, float](), dict[Candidate, float]()
    for owner, total in totals.items():
        if isinstance(owner, Candidate):
            p_values[owner] = (1 + float(total)) / (1 + resamples)
        elif total.any():
            fitted = (each for each in owner.candidates if each.estimate)
            shares.update(zip(fitted, (total / total.sum()).tolist(), strict=True))
    return p_values, shares


def _jobs(
    study: GroupedRanking, ranking: Ranking, resamples: int, seed: int
) -> Iterator[tuple[Candidate | Ranking, _Job]]:
    """Batches of each regular fit's test, and then of the group's contest."""
    recipes = {each: ModelSpec.of(each.estimate, study.plan) for each in ranking.candidates if each.estimate}
    if ranking.sample is None or not recipes:
        return
    for candidate, recipe in recipes.items():
        if candidate.ranked and untestable(recipe.estimate.model.sample) is None:
            test = FitTest.of(recipe)
            if np.isnan(test.observed.statistic):
                continue
            yield from (
                (candidate, partial(test.exceedances, b)) for b in batches(test.sample, resamples, seed, 0)
            )
    if len(recipes) == 1:
        yield ranking, partial(np.full, 1, float(len(ranking.ranked)))
        return
    contest = SelectionBootstrap.of(list(recipes.values()))
    yield from (
        (ranking, partial(contest.wins, batch)) for batch in batches(ranking.sample, resamples, seed, 1)
    )
