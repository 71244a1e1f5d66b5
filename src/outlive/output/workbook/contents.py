"""What goes into a workbook: the fits that can be live, in each arm, and why the others cannot."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from outlive.appraisal.base_case import BaseCase
from outlive.appraisal.settings import Settings
from outlive.appraisal.trace import CycleTable
from outlive.arrays import Floats
from outlive.checks.overlay import Overlay
from outlive.curves import quantities
from outlive.curves.curve import CurveDraws
from outlive.curves.draws import Draws
from outlive.curves.fitted import fitted_curve
from outlive.data.profiles import Profiles
from outlive.errors import OutliveError
from outlive.estimation.fitted import FittedModel
from outlive.families.family import Link
from outlive.output.summary import printable, shortened
from outlive.output.workbook.formulas import SurvivalFormula, survival_of
from outlive.selection.arms import Arm, SampleArm
from outlive.selection.grouped import GroupedRanking
from outlive.selection.ranking import Candidate, Ranking

MOST_ARMS, MOST_MODELS, MOST_CELLS = 30, 100, 1_500_000
SCALES = {link: "" if link is Link.IDENTITY else link.name.lower() for link in Link}
_OWN_COLUMNS = 12


@dataclass(frozen=True, eq=False)
class LiveFit:
    """A fit that has formulas. `name` is for the drop-down, and `key` is for the names of its cells.

    `stored` has a column for each `free` coefficient, and a row for the estimates and then for each draw. It
    holds standard normals or, if the fit has its `own_draws`, the coefficients themselves.
    """

    name: str
    key: str
    title: str
    candidate: Candidate
    survival: SurvivalFormula
    draws: Draws
    stored: Floats
    curves: list["LiveCurve"] = field(default_factory=list)

    @property
    def estimate(self) -> FittedModel:
        return self.draws.fit

    @property
    def free(self) -> list[int]:
        return self.estimate.model.free

    @property
    def own_draws(self) -> bool:
        return _has_own_draws(self.draws)

    @property
    def covariance(self) -> Floats:
        """Of the free coefficients."""
        return self.estimate.finite_covariance[np.ix_(self.free, self.free)]

    @property
    def free_names(self) -> list[str]:
        """The free coefficients on the estimation scale, such as "log(shape)"."""
        pairs = ((self.estimate.model.names[i], SCALES[self.estimate.model.links[i]]) for i in self.free)
        return [f"{scale}({name})" if scale else name for name, scale in pairs]


@dataclass(frozen=True, eq=False)
class LiveCurve:
    """A fit in one arm. `stem` starts the names of its cells."""

    fit: LiveFit
    arm: str
    stem: str
    profile: Profiles

    @cached_property
    def _curve(self) -> CurveDraws:
        return fitted_curve(self.fit.draws, self.profile).central

    @property
    def values(self) -> list[float]:
        """The parameters, on the estimation scale."""
        estimate = self.fit.estimate
        return [
            np.asarray(x).item()
            for x in estimate.model.distribution(estimate.coefficients, self.profile).values
        ]

    def survival(self, times: Floats) -> Floats:
        """At the estimates."""
        return self._curve.survival(times, None).estimate

    def under_each_draw(self, time: float) -> Floats:
        """Survival at the estimates, and then under each draw."""
        drawn = self._curve.simulate(quantities.survival, time)[0]
        return np.append(self.survival(np.array([time])), np.resize(drawn, len(self.fit.stored) - 1))

    def table(self, settings: Settings) -> CycleTable:
        """The trace that its column holds as written."""
        return CycleTable(self._curve, settings, self.fit.survival.least)


@dataclass(frozen=True, eq=False)
class LiveArm:
    """An arm, numbered from 1, with its curves in order of rank. The workbook opens on the `chosen` one."""

    number: int
    source: Arm
    curves: list[LiveCurve]
    chosen: int

    @property
    def label(self) -> str:
        return self.source.label


@dataclass(frozen=True, eq=False)
class Contents:
    """`left_out` pairs each model or group that is not live with the reason."""

    base: BaseCase
    settings: Settings
    fits: list[LiveFit]
    arms: list[LiveArm]
    left_out: list[tuple[str, str]]

    @property
    def study(self) -> GroupedRanking:
        return self.base.study

    @cached_property
    def observed(self) -> dict[LiveArm, Overlay]:
        """Each arm's rows beside its opening model. Saved models have none."""
        return {
            arm: Overlay(arm.source, self.base.chosen[arm.source])
            for arm in self.arms
            if isinstance(arm.source, SampleArm)
        }

    @classmethod
    def of(cls, base: BaseCase) -> "Contents":
        """Refuse a workbook that would be too large, or would have no curve."""
        groups = {
            ranking: [arm for arm in base.arms if arm.ranking is ranking] for ranking in base.study.rankings
        }
        contents = cls(base, _sized(base.settings, groups), [], [], [])
        for ranking, arms in groups.items():
            contents._add_group(ranking, arms)
        if not contents.arms:
            name, reason = contents.left_out[0]
            raise OutliveError(
                f"No model can be written as formulas, so there is no workbook. {name}: {reason}"
            )
        return contents

    def _add_group(self, ranking: Ranking, arms: list[Arm]) -> None:
        if ranking.reason:
            self.left_out.append((ranking.label, f"Not fitted. {ranking.reason}"))
            return
        prefix, fits = f"{shortened(ranking.label, 60)}: " if ranking.label else "", list[LiveFit]()
        for candidate in ranking.ordered:
            live = _live(candidate, prefix, fits, self)
            if isinstance(live, str):
                self.left_out.append((prefix + candidate.model, live))
            else:
                fits.append(live)
        self.fits.extend(fits)
        for number, arm in enumerate(arms if fits else [], len(self.arms) + 1):
            for fit in fits:
                profile = arm.profile_of(fit.candidate)
                fit.curves.append(LiveCurve(fit, shortened(arm.label, 60), f"arm{number}_{fit.key}", profile))
            chosen = next((j for j, fit in enumerate(fits) if fit.candidate is self.base.chosen[arm]), None)
            if chosen is None:
                raise OutliveError(
                    f"{self.base.chosen[arm].model} has no spreadsheet formula, so choose another model."
                )
            self.arms.append(LiveArm(number, arm, [fit.curves[-1] for fit in fits], chosen))


def _live(candidate: Candidate, prefix: str, earlier: list[LiveFit], contents: Contents) -> LiveFit | str:
    """The fit, or why it cannot be live. `earlier` are those of its own group."""
    estimate, notes = candidate.fit, " ".join(candidate.notes)
    if estimate is None:
        return f"The fit failed. {notes}"
    if not candidate.ranked:
        return f"It has only a degenerate limit, and so no draws. {notes}"
    if (survival := survival_of(estimate.model.family)) is None:
        return "Its survival function is written in Python, and has no spreadsheet formula."
    draws, free = contents.base.draws(candidate), estimate.model.free
    first, drawn = estimate.coefficients, np.asarray(draws.coefficients)
    if draws.normal is not None and not _has_own_draws(draws):
        first, drawn = np.zeros(estimate.model.size), draws.normal.normals
    stored = np.vstack([first, np.resize(drawn, (contents.settings.draws, len(first)))])
    name = _distinct(shortened(printable(candidate.model).strip(), 60) or "model", [f.name for f in earlier])
    key = _distinct(re.sub(r"[^A-Za-z0-9]+", "_", name)[:24].strip("_") or "model", [f.key for f in earlier])
    return LiveFit(name, key, prefix + name, candidate, survival, draws, stored[:, free])


def _has_own_draws(draws: Draws) -> bool:
    return draws.normal is None or draws.fit.model.bends_draws


def _distinct(name: str, taken: Collection[str]) -> str:
    """A spreadsheet ignores case."""
    folded = {each.casefold() for each in taken}
    options = (name, *(f"{name}.{j}" for j in range(2, len(taken) + 2)))
    return next(option for option in options if option.casefold() not in folded)


def _sized(settings: Settings, groups: dict[Ranking, list[Arm]]) -> Settings:
    """The settings with their spare rows, unless the workbook is too large even without them."""
    _limit(sum(map(len, groups.values())), MOST_ARMS, "arms")
    _limit(max(len(ranking.ranked) for ranking in groups), MOST_MODELS, "models in an arm")
    columns = drawn = 0
    for ranking, arms in groups.items():
        # A formula grows with the family's parameters, so a long one counts as several cells.
        sizes = [len(each.fit.model.family.parameters) for each in ranking.ranked if each.fit]
        columns += len(arms) * (_OWN_COLUMNS + sum(1 + size // 6 for size in sizes))
        drawn += sum(len(arms) + (each.k or 0) for each in ranking.ranked)
    cells = columns * settings.cycles + drawn * max(settings.draws, 100)
    _limit(cells, MOST_CELLS, "cells", ", or ask for fewer cycles or draws")
    return settings.with_room(max(columns, 1))


def _limit(count: int, most: int, what: str, otherwise: str = "") -> None:
    if count > most:
        raise OutliveError(
            f"This workbook would have at least {count:,} {what}, past the limit of {most:,}. Compare fewer "
            f"groups or models at a time{otherwise}."
        )
