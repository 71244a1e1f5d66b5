"""Each arm's life-years and its gain over the comparator: under the chosen model, averaged, and under each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from outlive.appraisal.settings import Settings
from outlive.appraisal.trace import LifeYears
from outlive.curves.curve import CurveDraws, contrast
from outlive.curves.draws import Draws
from outlive.curves.fitted import fitted_curve
from outlive.errors import OutliveError, listing
from outlive.estimation.nonparametric.step_estimate import Band
from outlive.selection.arms import Arm, find_arm, fit_of, modelled_arms, rival_arms
from outlive.selection.averaging import averaged, model_weights
from outlive.selection.grouped import GroupedRanking
from outlive.selection.ranking import Candidate

BASE_CASE, AVERAGE = "Base case", "Model average"
_BOTH = np.arange(2.0)

Choice: TypeAlias = str | Mapping[str, str] | None
"""One model for every arm, or a model for each of some arms."""


class ArmResult(NamedTuple):
    """Each band has the undiscounted value and then the discounted one. A comparator has no `gain`."""

    arm: Arm
    life_years: Band
    comparator: Arm | None
    gain: Band | None


@dataclass(frozen=True, eq=False)
class BaseCase:
    """`chosen` has a model for each arm that has any ranked, and `reason` says how they were chosen."""

    study: GroupedRanking
    settings: Settings
    arms: Sequence[Arm]
    chosen: Mapping[Arm, Candidate]
    reason: str
    _draws: dict[Candidate, Draws] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, study: GroupedRanking, settings: Settings, choice: Choice = None) -> "BaseCase":
        """Unless the user chooses, an endpoint has one family in all its arms, by the lowest summed criterion."""
        arms = [arm for arm in modelled_arms(study) if arm.ranking.ranked]
        chosen = _lowest_sums(study, arms)
        named = _named(arms, choice)
        if len(named) == len(arms):
            return cls(study, settings, arms, named, "as chosen")
        criterion, rankings = arms[0].ranking.criterion.upper(), {arm.ranking for arm in arms}
        reason = f"by the lowest {'summed ' if len(rankings) > 1 else ''}{criterion}"
        if len({each.model for each in chosen.values()}) > 1 and not study.endpoints:
            reason += ", or an arm's own where that model is not ranked in it"
        if any(_is_custom(each) for arm in arms for each in arm.ranking.ranked):
            reason += " among the models that a workbook can hold"
        return cls(
            study, settings, arms, chosen | named, f"as chosen, and elsewhere {reason}" if named else reason
        )

    @cached_property
    def comparators(self) -> dict[Arm, Arm]:
        """Each arm that has a comparator, with it."""
        return {arm: first for first, *others in rival_arms(self.study, self.arms)[1] for arm in others}

    def draws(self, candidate: Candidate) -> Draws:
        """A fit's draws, made once."""
        if candidate not in self._draws:
            self._draws[candidate] = Draws(fit_of(candidate), self.settings.draws, self.settings.seed)
        return self._draws[candidate]

    def curve(self, arm: Arm, candidate: Candidate) -> CurveDraws:
        """A model's curve for an arm's categories, with other covariates at their mean."""
        return fitted_curve(self.draws(candidate), arm.profile_of(candidate))

    @cached_property
    def results(self) -> list[ArmResult]:
        """Under the chosen models."""
        return self._results({arm: self.curve(arm, self.chosen[arm]) for arm in self.arms})

    @cached_property
    def averaged(self) -> list[ArmResult]:
        """Under the average of each arm's ranked models, or nothing if each has only one."""
        if all(len(arm.ranking.ranked) == 1 for arm in self.arms):
            return []
        curves = {}
        for arm in self.arms:
            weights = model_weights(arm.ranking)
            members = [self.curve(arm, arm.ranking.find(model)) for model in weights]
            curves[arm] = averaged(members, list(weights.values()))
        return self._results(curves)

    @cached_property
    def central(self) -> list[ArmResult]:
        """For posteriors, the values at their mean parameters, where a workbook's formulas open. Otherwise nothing."""
        curves = {arm: self.curve(arm, self.chosen[arm]) for arm in self.arms}
        if not any(curve.posterior for curve in curves.values()):
            return []
        return self._results({arm: curve.central for arm, curve in curves.items()}, None)

    @cached_property
    def by_model(self) -> dict[Arm, dict[str, float]]:
        """The estimate of each arm's life-years under each ranked model, discounted as the settings say."""
        return {
            arm: {
                each.model: float(self.curve(arm, each).predict(self._life_years, 1, None).estimate[0])
                for each in arm.ranking.ranked
            }
            for arm in self.arms
        }

    def shows_a_difference(self, arm: Arm) -> bool:
        """Whether the gain's interval excludes 0 on the same side, both under the chosen model and on average."""
        gains = [each.gain for each in (*self.results, *self.averaged) if each.arm is arm and each.gain]
        return all(gain.lower[1] > 0 for gain in gains) or all(gain.upper[1] < 0 for gain in gains)

    @property
    def notes(self) -> list[str]:
        """What was applied, and what the numbers describe."""
        fits = [fit_of(self.chosen[arm]) for arm in self.arms]
        entries = [fit.data.first_entry for fit in fits]
        notes = [
            self.settings.applied,
            f"Models are {self.reason}."
            if self.reason.startswith("as")
            else f"Models are chosen {self.reason}.",
        ]
        if any(fit.default_profiles.at_means for fit in fits):
            apart = any(arm.ranking is not other.ranking for arm, other in self.comparators.items())
            own = " in each group, so gains are not adjusted for them" if apart else ""
            notes.append(f"Other covariates are at their mean{own}.")
        if any(entries):
            notes.append(
                f"Up to the first entry, as late as time {max(entries):.4g}, survival rests on the model alone."
            )
        if self.settings.relative and not self.settings.population:
            notes.append("Deaths from other causes are not counted. To count them, give a population.")
        if self.study.endpoints:
            notes.append(
                f"The groups of {listing(self.study.endpoints)} hold the same patients, so are not subtracted."
            )
        if self.central:
            notes.append("Estimates are posterior medians, and limits are credible limits.")
        return notes

    def table(self) -> pd.DataFrame:
        """A row for each scenario and arm and, if there is a discount, for the discounted values too."""
        rows, nothing = [], Band(*np.full((3, 2), np.nan))
        for scenario, results in ((BASE_CASE, self.results), (AVERAGE, self.averaged)):
            for (arm, life_years, comparator, gain), j in product(
                results, range(1 + bool(self.settings.discount))
            ):
                model = self.chosen[arm].model if scenario == BASE_CASE else "average"
                values = (part[j] for band in (life_years, gain or nothing) for part in band)
                rows.append([scenario, arm.label, model, comparator and comparator.label, bool(j), *values])
        numbers = ["estimate", "lower", "upper", "gain", "gain_lower", "gain_upper"]
        return pd.DataFrame(rows, columns=["scenario", "arm", "model", "comparator", "discounted", *numbers])

    @cached_property
    def _life_years(self) -> LifeYears:
        return LifeYears(self.settings)

    def _results(self, curves: Mapping[Arm, CurveDraws], level: float | None = 0.95) -> list[ArmResult]:
        results = []
        for arm, curve in curves.items():
            comparator = self.comparators.get(arm)
            gain = contrast(curve, curves[comparator], self._life_years, _BOTH, level) if comparator else None
            results.append(ArmResult(arm, curve.predict(self._life_years, _BOTH, level), comparator, gain))
        return results


def _is_custom(candidate: Candidate) -> bool:
    return not fit_of(candidate).model.family.is_builtin


def _lowest_sums(study: GroupedRanking, arms: Sequence[Arm]) -> dict[Arm, Candidate]:
    """For each endpoint, the lowest sum among the models that are ranked in the most groups."""
    endpoints = defaultdict(list)
    for arm in arms:
        endpoints[tuple(arm.values[name] for name in study.endpoints)].append(arm)
    chosen = {}
    for members in endpoints.values():
        values: dict[str, list[float]] = defaultdict(list)
        for ranking in dict.fromkeys(arm.ranking for arm in members):
            for model, value in ranking.values().items():
                values[model].append(value)
        order = sorted(values, key=lambda model: (-len(values[model]), round(sum(values[model]), 6)))
        for arm in members:
            chosen[arm] = min(
                arm.ranking.ranked, key=lambda each: (_is_custom(each), order.index(each.model))
            )
    return chosen


def _named(arms: Sequence[Arm], choice: Choice) -> dict[Arm, Candidate]:
    """The user's own choices."""
    if not isinstance(choice, str | Mapping | None):
        raise OutliveError('model must be a name, or a dict by arm such as {"Control": "weibull"}.')
    labels = {arm.label: arm for arm in arms}
    given = dict.fromkeys(labels, choice) if isinstance(choice, str) else choice or {}
    named = {}
    for label, model in given.items():
        arm = labels[find_arm(label, list(labels), "arm in model")]
        named[arm] = candidate = arm.ranking.find(model)
        if not candidate.ranked:
            raise OutliveError(
                f"{candidate.model} is not ranked in {arm.label}, so choose another model. {' '.join(candidate.notes)}"
            )
    return named
