"""A whole appraisal: a base case, its scenarios, and the evidence for its models."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import nan
from typing import TypeAlias

import numpy as np
import pandas as pd

from outlive.appraisal.choices import AVERAGE, JOINT, Alternatives, EndpointEvidence, ModelOption
from outlive.appraisal.endpoints import short_name
from outlive.appraisal.scenario import Scenario
from outlive.appraisal.steps import Chosen, Fitted, Handover, Step
from outlive.arrays import Floats
from outlive.checks.landmarks import read_external, round_times
from outlive.checks.overlay import Overlay
from outlive.curves.curve import CurveDraws
from outlive.curves.draws import covariate_rows
from outlive.errors import OutliveError, unknown
from outlive.families.names import find_family
from outlive.selection.arms import SampleArm, modelled_arms

MOST_ARMS, MOST_SCENARIOS = 30, 200
MODEL_AVERAGE = "Model average"
NUMBERS = ("estimate", "lower", "upper", "gain", "gain_lower", "gain_upper")

Place: TypeAlias = tuple[str, str]
"""An arm's name and an endpoint's key."""


@dataclass(frozen=True, eq=False)
class Case:
    """The first of the `scenarios` is the base case. `reasons` say why its models were chosen.

    `curve` gives a curve of the base case in continuous time, and
    `remarks` gives the notes, which may take time to work out. `call` is what reproduces the appraisal, and
    `resamples` is the size of the bootstraps in its report.
    """

    scenarios: Sequence[Scenario]
    evidence: Sequence[EndpointEvidence]
    alternatives: Mapping[Place, Sequence[Alternatives]]
    curve: Callable[[Place], CurveDraws]
    remarks: Callable[[], Iterable[str]]
    reasons: Mapping[Place, str] = field(default_factory=dict)
    title: str | None = None
    call: str = ""
    resamples: int = 200

    def __post_init__(self) -> None:
        check_scenarios([each.name for each in self.scenarios])
        for each in self.evidence:
            if each.external is not None:
                self._outside(each)

    @property
    def base(self) -> Scenario:
        """The base case."""
        return self.scenarios[0]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was applied, and what to know when reading the base case."""
        return tuple(dict.fromkeys(self.remarks()))

    @cached_property
    def chosen(self) -> dict[Place, Chosen]:
        """The base case's model for each arm and endpoint that has one of its own."""
        return {(step.arm, step.endpoint): step for step in self.base.steps() if isinstance(step, Chosen)}

    def options(self, place: Place) -> list[ModelOption]:
        """The models that could stand there, the chosen one among them."""
        chosen = self.chosen[place]
        options = [option for each in self.alternatives.get(place, ()) for option in each.options]
        options = [
            each._replace(model=chosen.model) if each.name == chosen.name else each for each in options
        ]
        return (
            options
            if any(each.name == chosen.name for each in options)
            else [ModelOption(chosen.name, chosen.model), *options]
        )

    def option(self, place: Place) -> ModelOption:
        """The chosen one."""
        return next(each for each in self.options(place) if each.name == self.chosen[place].name)

    @cached_property
    def observed(self) -> dict[Place, Overlay]:
        """The patients behind each chosen model, beside it or, for an average, beside its best member."""
        arms = [
            arm for each in self.evidence for arm in modelled_arms(each.study) if isinstance(arm, SampleArm)
        ]
        found = {}
        for place, chosen in self.chosen.items():
            if (ranking := (option := self.option(place)).ranking) is None:
                continue
            candidate, own = option.candidate or ranking.best, [arm for arm in arms if arm.ranking is ranking]
            rows = covariate_rows(next(step for step in chosen.walk() if isinstance(step, Fitted)).profile)
            alike = [arm for arm in own if np.array_equal(covariate_rows(arm.profile_of(candidate)), rows)]
            if matching := [arm for arm in alike if arm.label == place[0]] or alike:
                found[place] = Overlay(matching[0], candidate)
        for each, arm in product(self.evidence if self.base.multistate else (), self.base.arms):
            own = [
                a
                for a in modelled_arms(each.study)
                if a.label == arm.name and isinstance(a, SampleArm) and a.ranking.ranked
            ]
            if own and each.endpoint:
                found.setdefault((arm.name, each.endpoint), Overlay(own[0], own[0].ranking.best))
        return found

    def outside(self, place: Place) -> dict[str, dict[float, float]]:
        """Each outside source's survival by time, for an arm's endpoint."""
        own = {place[0], *([self.observed[place].arm.label] if place in self.observed else [])}
        found = {
            source: {time: value for (arm, time), value in values.items() if arm in own}
            for each in self.evidence
            if each.endpoint == place[1]
            for source, values in self._outside(each).items()
        }
        return {source: values for source, values in found.items() if values}

    def outside_for(self, evidence: EndpointEvidence) -> pd.DataFrame | None:
        """Those of a comparison's outside estimates that are about its own arms, as a table."""
        labels = [arm.label for arm in modelled_arms(evidence.study)]
        rows = [
            (source, *key, value)
            for source, values in self._outside(evidence).items()
            for key, value in values.items()
        ]
        table = pd.DataFrame(
            [row for row in rows if row[1] in labels], columns=["source", "arm", "time", "survival"]
        )
        return table if len(table) else None

    def _outside(self, evidence: EndpointEvidence) -> dict[str, dict[tuple[str, float], float]]:
        labels = [
            *(arm.name for arm in self.base.arms),
            *(arm.label for arm in modelled_arms(evidence.study)),
        ]
        return read_external(evidence.external, list(dict.fromkeys(labels)), ())

    def landmarks(self) -> Floats:
        """Round times up to the horizon, and those of any outside estimate."""
        settings = self.base.settings
        places = product((arm.name for arm in self.base.arms), (each.key for each in self.base.endpoints))
        outside = [time for place in places for values in self.outside(place).values() for time in values]
        times = np.union1d(round_times(0.0, settings.follow_up, settings.horizon, settings.unit), outside)
        return times[times <= settings.horizon]

    def beside(self, place: Place, times: Floats) -> dict[str, list[float]]:
        """What to set beside a curve at some sorted times: what was observed, and each outside source. NaN is none."""
        lines = {}
        if overlay := self.observed.get(place):
            seen = overlay.observed_at(times).tolist()
            lines[overlay.arm.empirical.method] = seen + [nan] * (len(times) - len(seen))
        for source, values in self.outside(place).items():
            lines["External estimate" if source == "external" else source] = [
                values.get(time, nan) for time in times.tolist()
            ]
        return lines

    def by_model(self, endpoint: str) -> dict[str, Scenario]:
        """The base case with each model that an endpoint has in every arm. An arm with only one keeps it."""
        every = {p: {each.name: each for each in self.options(p)} for p in self.chosen if p[1] == endpoint}
        options = {place: own for place, own in every.items() if len(own) > 1}
        shared = [
            name for name in next(iter(options.values()), ()) if all(name in own for own in options.values())
        ]
        return {
            name: self._with_models(name, {place: own[name] for place, own in options.items()})
            for name in shared
        }

    @cached_property
    def averaged(self) -> Scenario | None:
        """The base case with the models behind its life-years averaged, unless that changes nothing."""
        keys = [each.key for each in self.base.modelled]
        places = [place for place in self.chosen if place[1] in (keys if self.base.multistate else keys[:1])]
        names = {
            place: AVERAGE + (JOINT if self.chosen[place].name.endswith(JOINT) else "") for place in places
        }
        models = {
            p: each
            for p in places
            for each in self.options(p)
            if each.name == names[p] != self.chosen[p].name
        }
        return self._with_models(MODEL_AVERAGE, models) if models else None

    def shows_a_difference(self, place: int) -> bool:
        """Whether an arm's gain has an interval that excludes 0, and on the same side under the model average too."""
        gains = [
            each.gain(each.arms[place], self.base.headline, True)
            for each in (self.base, self.averaged)
            if each
        ]
        return all(each.lower > 0 for each in gains) or all(each.upper < 0 for each in gains)

    def _with_models(self, name: str, options: Mapping[Place, ModelOption]) -> Scenario:
        def change(step: Step) -> Step:
            if isinstance(step, Chosen) and (option := options.get((step.arm, step.endpoint))):
                return replace(step, model=option.model, name=option.name)
            return step

        return _changed(self.base, name, change)

    def with_grid(self, endpoint: str | None, models: Sequence[str] | None, waning: bool) -> "Case":
        """With a scenario for each model of an endpoint, by default the outermost, with and without any waning."""
        names = {each.key: each for each in self.base.modelled}
        key = list(names)[-1 if self.base.multistate else 0] if endpoint is None else str(endpoint).casefold()
        if key not in names:
            raise unknown("endpoint", endpoint, names)
        if not (scenarios := self.by_model(key)):
            raise OutliveError(
                f"A grid needs the models of {key} to choose from. Give their comparison in comparisons=."
            )
        if models is not None:
            scenarios = {name: scenarios[name] for name in (_listed(each, scenarios) for each in models)}
        wanes = waning and any(map(_is_waning, self.base.steps()))
        grid = []
        for (model, scenario), waned in product(scenarios.items(), (True, False)[: 1 + wanes]):
            name = f"{short_name(key)}: {model}" if len(names) > 1 else model
            grid.append(
                replace(scenario, name=name) if waned else _changed(scenario, f"{name}, no waning", _unwaned)
            )
        return replace(self, scenarios=[*self.scenarios, *grid])

    def table(self) -> pd.DataFrame:
        """A row for each scenario, arm and quantity, undiscounted and discounted."""
        rows = [
            [each.name, arm.name, *what, *each.value(arm, *what)[:3], *each.gain(arm, *what)[:3]]
            for each in self.scenarios
            for arm in each.arms
            for what in product(each.quantities, (False, True))
        ]
        return pd.DataFrame(rows, columns=["scenario", "arm", "quantity", "discounted", *NUMBERS])


def check_scenarios(names: Sequence[str]) -> None:
    """Refuse too many, or two of one name. The base case is among them."""
    if len(names) - 1 > MOST_SCENARIOS:
        raise OutliveError(f"The limit is {MOST_SCENARIOS} scenarios, not {len(names) - 1:,}.")
    folded = [name.strip().casefold() for name in names]
    for name in (name for name, own in zip(names, folded, strict=True) if folded.count(own) > 1):
        raise OutliveError(f"There is a scenario named {name!r} already. Give each its own name.")


def _listed(name: str, known: Iterable[str]) -> str:
    for each in (name, *([] if name in known else [find_family(name).name])):
        if each in known:
            return each
    raise unknown("model that is ranked in every arm:", name, known)


def _changed(scenario: Scenario, name: str, change: Callable[[Step], Step]) -> Scenario:
    return replace(scenario, name=name, arms=[arm.changed(change) for arm in scenario.arms], reason="")


def _is_waning(step: Step) -> bool:
    return isinstance(step, Handover) and step.kind == "wane"


def _unwaned(step: Step) -> Step:
    return step.base if isinstance(step, Handover) and _is_waning(step) else step
