"""From arms' curves and states to an appraisal: their draws paired, and their models found in the comparisons."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial, reduce
from typing import Any

from outlive.appraisal.case import MOST_ARMS, Case, Place, check_scenarios
from outlive.appraisal.choices import JOINT, Alternatives, Evidence, model_name, ranked_in
from outlive.appraisal.endpoints import OVERALL, EndpointName, names_for
from outlive.appraisal.scenario import LIFE_YEARS, QALYS, Endpoint, ModelledArm, Scenario
from outlive.appraisal.settings import Settings
from outlive.appraisal.steps import Chosen, Fitted, Ratio, Step, spine, steps_of
from outlive.arguments import is_number, yearly_rate
from outlive.curves.cohort import needed_unit
from outlive.curves.correlation import Correlator
from outlive.curves.curve import CurveDraws
from outlive.curves.draws import Draws
from outlive.curves.fitted import RELATIVE
from outlive.data.profiles import Profiles
from outlive.data.sample import Sample
from outlive.errors import OutliveError, listing, unknown
from outlive.estimation.fitted import FittedModel
from outlive.selection.arms import modelled_arms
from outlive.states.partition import Partition
from outlive.states.states import DEAD, paired


@dataclass(frozen=True, eq=False)
class Specification:
    """A scenario as it is given. The first arm is the comparator. `endpoints` by default follow from the states."""

    name: str
    arms: Mapping[str, Partition]
    horizon: float | None = None
    discount: float | None = None
    cycle: float | str | None = None
    utilities: object = None
    time_unit: str | None = None
    endpoints: Sequence[EndpointName] | None = None
    reason: str = ""


def assembled(specifications: Sequence[Specification], evidence: Sequence[Evidence]) -> Case:
    """The first is the base case. A refusal names any other scenario that it is about."""
    check_scenarios([each.name for each in specifications])
    base = _Assembly(specifications[0], evidence)
    scenarios = [base.scenario]
    for each in specifications[1:]:
        try:
            own = _Assembly(replace(each, horizon=each.horizon or base.settings.horizon), evidence).scenario
        except OutliveError as refusal:
            raise OutliveError(f"In the scenario {each.name!r}: ", refusal.message) from None
        scenarios.append(replace(own, _areas=base.scenario._areas))
    return Case(scenarios, base.evidence, base.alternatives, base.curve, base.notes)


@dataclass(frozen=True, eq=False)
class _Assembly:
    given: Specification
    comparisons: Sequence[Evidence]
    correlator: Correlator = field(default_factory=Correlator)

    @cached_property
    def arms(self) -> dict[str, Partition]:
        """With their draws paired."""
        (first, states), *others = ((name, arm.names) for name, arm in self.given.arms.items())
        if len(others) >= MOST_ARMS:
            raise OutliveError(f"The limit is {MOST_ARMS} arms, not {len(others) + 1:,}.")
        for name, own in (pair for pair in others if pair[1] != states):
            raise OutliveError(
                f"{first} has the states {listing(states)}, but {name} has {listing(own)}. Give every arm the same."
            )
        if taken := {LIFE_YEARS, QALYS} & {*states}:
            raise OutliveError(f"{taken.pop()} is a result, so give that state another name.")
        return dict(
            zip(self.given.arms, paired(list(self.given.arms.values()), self.correlator), strict=True)
        )

    @cached_property
    def joint(self) -> CurveDraws:
        joint = reduce(
            lambda first, second: first.joined(second)[0], (arm.joint for arm in self.arms.values())
        )
        return joint.in_unit(self.given.time_unit)

    @cached_property
    def settings(self) -> Settings:
        given, joint = self.given, self.joint
        rate = yearly_rate(given.discount)
        settings = Settings.of(
            joint.follow_up, given.horizon, joint.unit, given.cycle, rate, joint.count, joint.relative
        )
        for curve in (curve for arm in self.arms.values() for curve in arm.capped):
            curve.estimate.check_time(settings.horizon)
        return settings

    @cached_property
    def names(self) -> Sequence[EndpointName]:
        return self.given.endpoints or names_for(next(iter(self.arms.values())).names[:-1])

    @cached_property
    def steps(self) -> dict[Place, Step]:
        """Outermost endpoint first."""
        return {
            (name, endpoint.key): steps_of(arm.capped[place])
            for place, endpoint in reversed(list(enumerate(self.names)))
            for name, arm in self.arms.items()
        }

    @cached_property
    def chosen(self) -> dict[Step, Chosen]:
        """Each model belongs to the arm that adjusts it least, so an arm made by a hazard ratio follows its source."""
        chosen: dict[Step, Chosen] = {}
        for place, step in sorted(self.steps.items(), key=lambda item: _count_ratios(item[1])):
            model = spine(step)[0]
            found = next(ranked_in(model, self.comparisons), None)
            name = found[2].model if found and found[2] else model_name(model)
            chosen.setdefault(model, Chosen(model, name + (self._suffix(found[0]) if found else ""), *place))
        return chosen

    def _suffix(self, evidence: Evidence) -> str:
        """Joint fits are marked where their endpoint also has separate ones."""
        rivals = [
            each for each in self.comparisons if evidence.endpoint and each.endpoint == evidence.endpoint
        ]
        return JOINT if not evidence.study.by and any(each.study.by for each in rivals) else ""

    @cached_property
    def scenario(self) -> Scenario:
        arms, comparator = [], next(iter(self.arms))
        for name, arm in self.arms.items():
            endpoints = tuple(
                Endpoint(each, self._marked(self.steps[name, each.key]), curve.constraints.stop)
                for each, curve in zip(self.names, arm.given.values(), strict=True)
            )
            other = None if name == comparator else comparator
            arms.append(ModelledArm(name, endpoints, other, arm.joint.has_draws, arm.joint.posterior))
        utilities = read_utilities(self.given.utilities, [each.state for each in self.names])
        if utilities:
            needed_unit("Counting QALYs", self.settings.unit)
        return Scenario(self.given.name, arms, self.settings, utilities, self.given.reason)

    def _marked(self, step: Step) -> Step:
        return step.changed(lambda each: self.chosen.get(each, each))

    @cached_property
    def evidence(self) -> list[Evidence]:
        """Each comparison, with the endpoint whose models it holds."""
        found = {
            each: chosen.endpoint
            for model, chosen in reversed(self.chosen.items())
            for each, _, _ in ranked_in(model, self.comparisons)
        }
        return [replace(each, endpoint=each.endpoint or found.get(each)) for each in self.comparisons]

    @property
    def alternatives(self) -> dict[Place, list[Alternatives]]:
        """The rest of each chosen model's ranking, and the same arm in the endpoint's other comparisons."""
        draws, found = cache(self._draws), dict[Place, list[Alternatives]]()
        for model, chosen in self.chosen.items():
            place = chosen.arm, chosen.endpoint
            for own, ranking, _ in ranked_in(model, self.comparisons):
                first = next(step for step in model.walk() if isinstance(step, Fitted))
                if len({each.fit.data.formula for each in ranking.ranked if each.fit}) == 1:
                    found[place] = [
                        Alternatives(ranking, partial(_same_profile, first), draws, self._suffix(own))
                    ]
                others = (each for each in self.comparisons if each is not own and self._is_rival(each, own))
                for other in [*others, *([] if place in found else [own])]:
                    arms = (arm for arm in modelled_arms(other.study) if arm.label == chosen.arm)
                    more = [
                        Alternatives(arm.ranking, arm.profile_of, draws, self._suffix(other)) for arm in arms
                    ]
                    found.setdefault(place, []).extend(more)
                break
        return found

    def _is_rival(self, one: Evidence, other: Evidence) -> bool:
        return one.endpoint == other.endpoint and self._suffix(one) != self._suffix(other)

    def _draws(self, fit: FittedModel) -> Draws:
        """Those of a model that could replace a chosen one, given the chosen ones' draws."""
        seed = next(iter(self.joint.sources.values())).draws.seed
        draws = Draws(fit, self.settings.draws, seed)
        return self.correlator.copy().draws(draws) if len(self.names) > 1 else draws

    def curve(self, place: Place) -> CurveDraws:
        return self.arms[place[0]].capped[[each.key for each in self.names].index(place[1])]

    def notes(self) -> Iterator[str]:
        """Those that hold of every arm come without a name."""
        yield self.settings.applied()
        if (outermost := self.names[-1]).key != OVERALL:
            yield f"The only endpoint is {outermost.label.lower()}, so life-years are those under its curve."
        if self.joint.relative:
            yield RELATIVE
        own = {name: arm.notes for name, arm in self.arms.items()}
        for note in dict.fromkeys(note for notes in own.values() for note in notes):
            names = [name for name, notes in own.items() if note in notes]
            yield note if len(names) == len(own) else f"{listing(names)}: {note}"


def _same_profile(step: Fitted, _: object) -> Profiles | Sample:
    return step.profile


def _count_ratios(step: Step) -> int:
    return sum(isinstance(each, Ratio) for each in spine(step))


def read_utilities(given: object, states: Sequence[str]) -> dict[str, float]:
    """A value for each living state, or none. One number serves them all."""
    if given is None:
        return {}
    values: dict[str, Any] = dict(given) if isinstance(given, Mapping) else dict.fromkeys(states, given)
    if values.pop(DEAD, 0) != 0:
        raise OutliveError("The dead have a utility of 0.")
    for state, value in values.items():
        if state not in states:
            raise unknown("state in utilities", state, states)
        if not (is_number(value) and -1 <= value <= 1):
            raise OutliveError(f"The utility of {state} must be a number from -1 to 1, not {value!r}.")
    if missing := [state for state in states if state not in values]:
        raise OutliveError(f"Give a utility for {listing(missing)} too.")
    return {state: float(values[state]) for state in states}
