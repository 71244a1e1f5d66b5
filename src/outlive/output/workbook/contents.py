"""What goes into a workbook: the fits that can be live, in each arm and endpoint, and why the others cannot."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from outlive.appraisal.case import MOST_ARMS, Case, Place
from outlive.appraisal.choices import ModelOption, model_name
from outlive.appraisal.endpoints import short_name
from outlive.appraisal.scenario import ModelledArm, Scenario
from outlive.appraisal.settings import Settings
from outlive.appraisal.steps import Alive, Chosen, Fitted, Ratio, Splice, Step, Tabulated
from outlive.appraisal.trace import Trace
from outlive.arrays import Floats, Ints
from outlive.curves import quantities
from outlive.curves.curve import CurveDraws
from outlive.curves.draws import Draws
from outlive.curves.fitted import fitted_curve
from outlive.errors import OutliveError
from outlive.estimation.fitted import FittedModel
from outlive.families.family import Link
from outlive.output.summary import printable, shortened
from outlive.output.workbook.formulas import SurvivalFormula, survival_of

MOST_MODELS, MOST_CELLS = 100, 1_500_000
SCALES = {link: "" if link is Link.IDENTITY else link.name.lower() for link in Link}
_OWN_COLUMNS = 12
_IN_PYTHON = "Its survival function is written in Python, and has no spreadsheet formula."


@dataclass(frozen=True, eq=False)
class LiveFit:
    """A fit that has formulas. The workbook's draw j is its draw `columns[j]`."""

    title: str
    survival: SurvivalFormula
    draws: Draws
    columns: Ints
    curves: list["LiveCurve"] = field(default_factory=list)

    @property
    def estimate(self) -> FittedModel:
        return self.draws.fit

    @property
    def free(self) -> list[int]:
        return self.estimate.model.free if self.draws.exist else []

    @property
    def own_draws(self) -> bool:
        """Whether its draws are stored as coefficients, and not as standard normals."""
        return self.draws.normal is None or self.estimate.model.bends_draws

    @property
    def stored(self) -> Floats:
        """A column for each `free` coefficient, and a row for the estimates and then for each draw."""
        first, drawn = self.estimate.coefficients, self.draws.coefficients
        if self.draws.normal is not None and not self.own_draws:
            first, drawn = np.zeros(len(first)), self.draws.normal.normals
        return np.vstack([first, *([] if drawn is None else [drawn[self.columns]])])[:, self.free]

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
    step: Fitted
    arm: str
    name: str
    stem: str

    @cached_property
    def _curve(self) -> CurveDraws:
        return fitted_curve(self.fit.draws, self.step.profile).central

    @property
    def values(self) -> list[float]:
        """The parameters, on the estimation scale."""
        estimate = self.fit.estimate
        return [
            np.asarray(x).item()
            for x in estimate.model.distribution(estimate.coefficients, self.step.profile).values
        ]

    def survival(self, times: Floats) -> Floats:
        """At the estimates."""
        return self._curve.survival(times, None).estimate

    def under_each_draw(self, time: float) -> Floats:
        """Survival at the estimates, and then under each draw."""
        with np.errstate(all="ignore"):
            drawn = quantities.survival(self._curve.draws, np.array([time]))[0]
        return np.append(self.survival(np.array([time])), drawn[self.step.columns])


@dataclass(frozen=True, eq=False)
class Contents:
    """`options` are the entries of each drop-down. `curves` are by the place that they are an option of, if any.

    `left_out` pairs each model or group that is not live with the reason.
    """

    case: Case
    settings: Settings
    options: dict[Place, list[ModelOption]] = field(default_factory=dict)
    curves: dict[tuple[Place | None, Fitted], LiveCurve] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    _fits: dict[tuple[int, bytes], LiveFit] = field(default_factory=dict)

    @classmethod
    def of(cls, case: Case) -> "Contents":
        """Refuse a workbook that would be too large, or whose base case has no formula."""
        contents = cls(case, _sized(case), left_out=dict(_unranked(case)))
        if not case.base.arms:
            name, reason = next(iter(contents.left_out.items()))
            raise OutliveError(
                f"No model can be written as formulas, so there is no workbook. {name}: {reason}"
            )
        for step in case.base.fits():
            if not _is_live(step):
                raise OutliveError(f"{model_name(step)} has no spreadsheet formula, so choose another model.")
        for place in case.chosen:
            contents._add_options(place)
        for step in (step for arm in case.base.arms for each in arm.curves for step in _outside(each.step)):
            contents._add_curve(None, step, model_name(step), "")
        return contents

    @property
    def base(self) -> Scenario:
        return self.case.base

    @property
    def fits(self) -> list[LiveFit]:
        return list(self._fits.values())

    @property
    def several(self) -> bool:
        """Whether there is more than one endpoint."""
        return len(self.base.endpoints) > 1

    @cached_property
    def trace(self) -> Trace:
        """The values that the cells are saved with."""
        return Trace(self.settings)

    @cached_property
    def tabulated(self) -> list[Tabulated]:
        """The curves, other than Kaplan–Meier estimates, that are stored as tables."""
        spliced = {step.estimate for step in self.base.steps() if isinstance(step, Splice)}
        return [step for step in self.base.steps() if isinstance(step, Tabulated) and step not in spliced]

    @property
    def drawn(self) -> bool:
        """Whether every curve can follow the draw in use."""
        return not self.tabulated and all(arm.has_draws for arm in self.base.arms)

    def number(self, arm: ModelledArm | str) -> int:
        """An arm's number, from 1."""
        return 1 + [each.name for each in self.base.arms].index(arm if isinstance(arm, str) else arm.name)

    def stem(self, place: Place) -> str:
        """What starts the names of an arm's cells for an endpoint. The outermost goes without saying."""
        outermost = place[1] == self.base.endpoints[-1].key
        return f"arm{self.number(place[0])}" + ("" if outermost else f"_{place[1]}")

    def chosen(self, place: Place) -> int:
        """Where the chosen model is in its drop-down, from 0."""
        return [each.model for each in self.options[place]].index(self.case.chosen[place].model)

    def label(self, place: Place) -> str:
        """An arm and, if there are several, its endpoint."""
        return shortened(place[0], 60) + (f", {short_name(place[1])}" if self.several else "")

    def _add_options(self, place: Place) -> None:
        options = self.options[place] = []
        for option in self.case.options(place):
            group = _group(self.case, option.ranking.label if option.ranking else None, place[1])
            if not all(map(_is_live, option.model.walk())):
                self.left_out[group + option.name] = _IN_PYTHON
                continue
            name = _distinct(
                shortened(printable(option.name).strip(), 60) or "model", [each.name for each in options]
            )
            options.append(option._replace(name=name))
            for step in (step for step in option.model.walk() if isinstance(step, Fitted)):
                self._add_curve(place, step, name if step == option.model else model_name(step), group)

    def _add_curve(self, place: Place | None, step: Fitted, name: str, group: str) -> None:
        if (place, step) in self.curves:
            return
        survival = survival_of(step.draws.fit.model.family)
        assert survival is not None
        arm = self.label(place) if place else "Another curve"
        made = LiveFit(
            (group or ("" if len(self.case.evidence) == 1 else f"{arm}: ")) + name,
            survival,
            step.draws,
            step.columns,
        )
        fit = self._fits.setdefault((step.draws.key, step.columns.tobytes()), made)
        key = re.sub(r"[^A-Za-z0-9]+", "_", name)[:24].strip("_") or "model"
        stem = _distinct(
            f"{self.stem(place) if place else 'other'}_{key}", [each.stem for each in self.curves.values()]
        )
        fit.curves.append(LiveCurve(fit, step, arm, name, stem))
        self.curves[place, step] = fit.curves[-1]


def _is_live(step: Step) -> bool:
    return not isinstance(step, Fitted) or survival_of(step.draws.fit.model.family) is not None


def _outside(step: Step) -> Iterator[Fitted]:
    """The fits that are in no drop-down, such as that of a registry which an arm wanes towards."""
    if isinstance(step, Fitted):
        yield step
    for each in () if isinstance(step, Chosen) else step.inputs:
        yield from _outside(each)


def _group(case: Case, label: str | None, endpoint: str | None) -> str:
    """What goes before a model's name, to say whose it is."""
    several = len(case.base.endpoints) > 1 and endpoint
    words = ", ".join(filter(None, [shortened(label or "", 60), short_name(several) if several else ""]))
    return words and f"{words}: "


def _unranked(case: Case) -> Iterator[tuple[str, str]]:
    for evidence in case.evidence:
        for ranking in evidence.study.rankings:
            group = _group(case, ranking.label, evidence.endpoint)
            if ranking.reason:
                yield group.removesuffix(": "), f"Not fitted. {ranking.reason}"
                continue
            for each in (each for each in ranking.ordered if not each.ranked):
                cause = "It has only a degenerate limit, and so no draws." if each.fit else "The fit failed."
                yield group + each.model, " ".join([cause, *each.notes])


def _distinct(name: str, taken: Collection[str]) -> str:
    """A spreadsheet ignores case."""
    folded = {each.casefold() for each in taken}
    options = (name, *(f"{name}.{j}" for j in range(2, len(taken) + 2)))
    return next(option for option in options if option.casefold() not in folded)


def _sized(case: Case) -> Settings:
    """The settings with their spare rows, unless the workbook is too large even without them."""
    settings = case.base.settings
    _limit(len(case.base.arms), MOST_ARMS, "arms")
    places = [[each for own in found for each in own.ranking.ranked] for found in case.alternatives.values()]
    _limit(max(map(len, places), default=0), MOST_MODELS, "models in an arm")
    columns = _OWN_COLUMNS * len(case.base.arms) * len(case.base.curves) + sum(map(len, places))
    tunnels = sum(isinstance(step, Alive) and step.reset for step in case.base.steps())
    columns += tunnels * settings.cycles // 2
    drawn = sum(map(len, places)) + sum(each.k or 0 for each in {each for own in places for each in own})
    drawn += sum(len(step.starts) for step in case.base.steps() if isinstance(step, Ratio))
    _limit(
        columns * settings.cycles + drawn * max(settings.draws, 100),
        MOST_CELLS,
        "cells",
        ", or ask for fewer cycles or draws",
    )
    return settings if tunnels else settings.with_room(max(columns, 1))


def _limit(count: int, most: int, what: str, otherwise: str = "") -> None:
    if count > most:
        raise OutliveError(
            f"This workbook would have at least {count:,} {what}, past the limit of {most:,}. Compare fewer "
            f"groups or models at a time{otherwise}."
        )
