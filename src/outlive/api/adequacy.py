"""A comparison's checks of adequacy."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from outlive.api.population import Population, cohort_of
from outlive.arguments import number_vector
from outlive.checks.backtest import Backtest, backtest
from outlive.checks.check import Check, check
from outlive.checks.landmarks import LandmarkTable, landmark_table
from outlive.output.printed import (
    backtest_summary,
    check_summary,
    landmark_summary,
    structures_summary,
)
from outlive.output.summary import Printable, Summary
from outlive.parallel import Progress
from outlive.selection.grouped import GroupedRanking
from outlive.selection.joint import Structures, joint_or_separate


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult(Printable, Check):
    """The result of `check`, with `table` and `notes`."""

    def summary(self) -> Summary:
        """Each group's findings, and what they say."""
        return check_summary(self)


@dataclass(frozen=True, eq=False, repr=False)
class LandmarkResult(Printable, LandmarkTable):
    """The result of `landmarks`, with `table` and `notes`."""

    def summary(self) -> Summary:
        """A table for each arm."""
        return landmark_summary(self)


@dataclass(frozen=True, eq=False, repr=False)
class BacktestResult(Printable, Backtest):
    """The result of `backtest`, with `table`, `predictions` and `notes`."""

    def summary(self) -> Summary:
        """The scores."""
        return backtest_summary(self)


@dataclass(frozen=True, eq=False, repr=False)
class StructuresResult(Printable, Structures):
    """The result of `joint_or_separate`, with `table` and `notes`."""

    def summary(self) -> Summary:
        """The ranking."""
        return structures_summary(self)


class Adequacy:
    """A comparison's checks of adequacy."""

    study: GroupedRanking

    def check(
        self,
        resamples: int = 200,
        seed: int | None = 0,
        horizon: float | None = None,
        population: Population | None = None,
        n_jobs: int | None = None,
        progress: Progress | None = None,
    ) -> CheckResult:
        """Each model's hazard shape, test of fit, share of bootstrap wins and plausibility flags.

        Curves are examined up to `horizon`, and their hazards set against that of a `population`. The result
        is the same on any number of workers (`n_jobs`), and `progress(done, total)` is called as they go.

        >>> import outlive as ol
        >>> models = ol.compare("Surv(recyrs, censrec) ~ group", ol.dataset("bc"), ["exp", "lognormal"])
        >>> models.check(resamples=19).table[["model", "hazard_shape", "win_share"]]
                 model         hazard_shape  win_share
        0    lognormal  rising then falling        1.0
        1  exponential             constant        0.0
        """
        cohort, seed = cohort_of(population), 0 if seed is None else seed
        return CheckResult(**vars(check(self.study, resamples, seed, horizon, cohort, n_jobs, progress)))

    def landmarks(
        self,
        times: ArrayLike | None = None,
        horizon: float | None = None,
        external: object = None,
        population: Population | None = None,
    ) -> LandmarkResult:
        """Kaplan–Meier and every model at some times, then the median, mean and restricted mean, in each arm.

        `external` adds outside estimates of survival: {time: survival}, {arm: {time: survival}}, or a table
        with the columns time and survival and, if needed, arm and source. A `population` floors each model's hazard.

        >>> import outlive as ol
        >>> models = ol.compare("Surv(recyrs, censrec)", ol.dataset("bc"), "weibull")
        >>> models.landmarks([5]).table[["time", "at_risk", "observed", "weibull"]].head(1).round(2)
           time  at_risk  observed  weibull
        0   5.0    123.0      0.49     0.47
        """
        at = None if times is None else number_vector(times, "times")
        return LandmarkResult(
            **vars(landmark_table(self.study, at, horizon, external, cohort_of(population)))
        )

    def backtest(self, cutoff: float) -> BacktestResult:
        """Refit to follow-up cut short at a time, and score each model against what was seen later.

        >>> import outlive as ol
        >>> models = ol.compare("Surv(recyrs, censrec) ~ group", ol.dataset("bc"), ["weibull", "lognormal"])
        >>> models.backtest(3).table["model"].tolist()
        ['lognormal', 'weibull']
        """
        return BacktestResult(**vars(backtest(self.study, cutoff)))

    def joint_or_separate(self, arm: str | None = None) -> StructuresResult:
        """Rank each family as one model with a treatment effect, and as a separate fit to each arm.

        `arm` names a `by` column or a covariate. It is needed only where there is a choice.

        >>> import outlive as ol
        >>> models = ol.compare("Surv(time, event)", ol.dataset("colon"), "weibull", by="arm")
        >>> models.joint_or_separate().table[["model", "structure", "k"]]
             model structure  k
        0  weibull     joint  4
        1  weibull  separate  6
        """
        return StructuresResult(**vars(joint_or_separate(self.study, arm)))
