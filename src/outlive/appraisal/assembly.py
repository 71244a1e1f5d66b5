"""From arms' curves and states to an appraisal: their draws paired, and their models found in the comparisons."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from math import inf
from typing import Any

from outlive.appraisal.case import MOST_ARMS, Case, Place, check_scenarios
from outlive.appraisal.choices import JOINT, Alternatives, EndpointEvidence, model_name, ranked_in
from outlive.appraisal.endpoints import OVERALL, TRANSITIONS, EndpointName, names_for
from outlive.appraisal.scenario import LIFE_YEARS, QALYS, Endpoint, ModelledArm, Scenario
from outlive.appraisal.settings import Settings
from outlive.appraisal.steps import (
    Alive,
    Chosen,
    EventFree,
    Fitted,
    Floor,
    General,
    Ratio,
    Step,
    spine,
    steps_of,
)
from outlive.arguments import is_number, yearly_rate
from outlive.curves.cohort import agreed_unit, needed_unit
from outlive.curves.correlation import Correlator
from outlive.curves.curve import CurveDraws
from outlive.curves.draws import Draws
from outlive.curves.fitted import RELATIVE
from outlive.data.profiles import Profiles
from outlive.data.sample import Sample
from outlive.data.transitions import DEAD
from outlive.errors import OutliveError, listing, unknown
from outlive.estimation.fitted import FittedModel
from outlive.selection.arms import modelled_arms
from outlive.states.multistate import MultiState
from outlive.states.partition import Partition
from outlive.states.states import StateModel, paired

_MOST_TUNNELS = 2500
"""Each cycle of progression is followed apart, so the work grows as the square of the cycles."""


@dataclass(frozen=True, eq=False)
class Specification:
    """A scenario as it is given. The first arm is the comparator. `endpoints` by default follow from the states."""

    name: str
    arms: Mapping[str, StateModel]
    horizon: float | None = None
    discount: float | None = None
    cycle: float | str | None = None
    utilities: object = None
    time_unit: str | None = None
    endpoints: Sequence[EndpointName] | None = None
    reason: str = ""
    changes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def assembled(specifications: Sequence[Specification], evidence: Sequence[EndpointEvidence]) -> Case:
    """The first is the base case. A refusal names any other scenario that it is about."""
    check_scenarios([each.name for each in specifications])
    base = _Assembly(specifications[0], evidence)
    scenarios = [base.scenario]
    for each in specifications[1:]:
        try:
            own = _Assembly(replace(each, horizon=each.horizon or base.settings.horizon), evidence).scenario
            _check_comparable(own, base.scenario)
        except OutliveError as refusal:
            raise OutliveError(f"In the scenario {each.name!r}: ", refusal.message) from None
        scenarios.append(replace(own, areas=base.scenario.areas))
    return Case(scenarios, base.evidence, base.alternatives, base.curve, base.notes)


def _check_comparable(scenario: Scenario, base: Scenario) -> None:
    if scenario.arms[0].name != base.arms[0].name:
        raise OutliveError(
            f"Every gain is over {base.arms[0].name}, so it must stay the first arm. Another comparator needs its"
            " own appraisal."
        )
    agreed_unit(base.settings.unit, scenario.settings.unit)


@dataclass(frozen=True, eq=False)
class _Assembly:
    given: Specification
    comparisons: Sequence[EndpointEvidence]
    correlator: Correlator = field(default_factory=Correlator)
    _alternatives: dict[FittedModel, Draws] = field(default_factory=dict)

    @cached_property
    def arms(self) -> dict[str, StateModel]:
        """With their draws paired."""
        (first, states), *others = ((name, arm.names) for name, arm in self.given.arms.items())
        if len(others) >= MOST_ARMS:
            raise OutliveError(f"The limit is {MOST_ARMS} arms, not {len(others) + 1:,}.")
        for name, own in (pair for pair in others if pair[1] != states):
            raise OutliveError(
                f"{first} has the states {listing(states)}, but {name} has {listing(own)}. Give every arm the same."
            )
        if len(set(map(_structure, self.given.arms.values()))) > 1:
            raise OutliveError(
                "Some arms are partitioned and some have transitions, or other clocks. Give every arm the same."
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
        if settings.cycles > _MOST_TUNNELS and any(
            isinstance(arm, MultiState) and arm.reset for arm in self.arms.values()
        ):
            raise OutliveError(
                f"A reset clock takes at most {_MOST_TUNNELS:,} cycles, not {settings.cycles:,}. Lengthen the cycle."
            )
        for curve in (curve for arm in self.arms.values() for curve in arm.bounds):
            curve.estimate.check_time(settings.horizon)
        return settings

    @cached_property
    def names(self) -> Sequence[EndpointName]:
        return self.given.endpoints or names_for(next(iter(self.arms.values())).names[:-1])

    @cached_property
    def steps(self) -> dict[Place, Step]:
        """Of each curve that rests on a model: an endpoint, outermost first, or a transition."""
        arms = {
            name: arm
            for name, arm in self.arms.items()
            if isinstance(arm, MultiState) and arm.is_illness_death
        }
        if arms:
            return {
                (name, each.key): _transition(arm, move)
                for move, each in TRANSITIONS.items()
                for name, arm in arms.items()
            }
        return {
            (name, endpoint.key): steps_of(arm.bounds[place])
            for place, endpoint in reversed(list(enumerate(self.names)))
            for name, arm in self.arms.items()
        }

    @cached_property
    def chosen(self) -> dict[Step, Chosen]:
        """Each model belongs to the arm that adjusts it least, so an arm made by a hazard ratio follows its source."""
        chosen: dict[Step, Chosen] = {}
        for place, step in sorted(self.steps.items(), key=lambda item: _count_ratios(item[1])):
            if isinstance(model := spine(step)[0], General):
                continue
            found = next(ranked_in(model, self.comparisons), None)
            name = found[2].model if found and found[2] else model_name(model)
            chosen.setdefault(model, Chosen(model, name + (self._suffix(found[0]) if found else ""), *place))
        return chosen

    def _suffix(self, evidence: EndpointEvidence) -> str:
        """Joint fits are marked where their endpoint also has separate ones."""
        rivals = [
            each for each in self.comparisons if evidence.endpoint and each.endpoint == evidence.endpoint
        ]
        return JOINT if not evidence.study.by and any(each.study.by for each in rivals) else ""

    @cached_property
    def scenario(self) -> Scenario:
        given, utilities = (
            self.given,
            read_utilities(self.given.utilities, [each.state for each in self.names]),
        )
        if utilities:
            needed_unit("Counting QALYs", self.settings.unit)
        arms = [self._arm(*pair) for pair in self.arms.items()]
        multistate = any(isinstance(arm, MultiState) for arm in self.arms.values())
        return Scenario(given.name, arms, self.settings, utilities, given.reason, multistate, given.changes)

    def _arm(self, name: str, states: StateModel) -> ModelledArm:
        comparator = next(iter(self.arms))
        own = {key: self._marked(step) for (arm, key), step in self.steps.items() if arm == name}
        transitions: tuple[Endpoint, ...] = ()
        if isinstance(states, MultiState) and states.is_illness_death:
            transitions = tuple(Endpoint(each, own[each.key]) for each in TRANSITIONS.values())
            progression, death, later = (each.step for each in transitions)
            first, floor = EventFree(progression, death), _general(states) if states.reset else None
            own = {self.names[0].key: first, self.names[1].key: Alive(first, later, states.reset, floor)}
        stops = {
            state: each.constraints.stop
            for state, each in states.curves.items()
            if isinstance(states, Partition)
        }
        endpoints = tuple(Endpoint(each, own[each.key], stops.get(each.state, inf)) for each in self.names)
        joint = states.joint
        return ModelledArm(
            name,
            endpoints,
            None if name == comparator else comparator,
            joint.has_draws,
            joint.posterior,
            transitions,
        )

    def _marked(self, step: Step) -> Step:
        return step.changed(lambda each: self.chosen.get(each, each))

    @cached_property
    def evidence(self) -> list[EndpointEvidence]:
        """Each comparison, with the endpoint whose models it holds, or else the one that it is named for."""
        named = {name.casefold(): each.key for each in self.names for name in (each.key, each.label)}
        found = {
            each: chosen.endpoint
            for model, chosen in reversed(self.chosen.items())
            for each, _, _ in ranked_in(model, self.comparisons)
        }
        return [
            replace(each, endpoint=each.endpoint or found.get(each) or named.get(each.label.casefold()))
            for each in self.comparisons
        ]

    @property
    def alternatives(self) -> dict[Place, list[Alternatives]]:
        """The rest of each chosen model's ranking, and the same arm in the endpoint's other comparisons."""
        found: dict[Place, list[Alternatives]] = {}
        for model, chosen in self.chosen.items():
            if not (match := next(ranked_in(model, self.comparisons), None)):
                continue
            (own, ranking, _), first = match, next(step for step in model.walk() if isinstance(step, Fitted))
            draws, rankings = partial(self._draws, first.draws.fit), []
            if len({each.fit.data.formula for each in ranking.ranked if each.fit}) == 1:
                rankings.append(
                    Alternatives(
                        ranking, partial(_same_profile, first), draws, self._suffix(own), own.averaged
                    )
                )
            others = [
                each
                for each in self.comparisons
                if each.endpoint == own.endpoint and self._suffix(each) != self._suffix(own)
            ]
            for other in others if rankings else [own, *others]:
                arms = (arm for arm in modelled_arms(other.study) if arm.label == chosen.arm)
                rankings += [
                    Alternatives(arm.ranking, arm.profile_of, draws, self._suffix(other), other.averaged)
                    for arm in arms
                ]
            found[chosen.arm, chosen.endpoint] = rankings
        return found

    def _draws(self, chosen: FittedModel, fit: FittedModel) -> Draws:
        """Those of a model that could replace a chosen one. They follow that one's, if any other draws do."""
        if fit not in self._alternatives:
            draws = Draws(fit, self.settings.draws, next(iter(self.joint.sources.values())).draws.seed)
            if self.correlator.drawn or any(step.has_steps for step in self.steps.values()):
                for source in self.joint.sources.values():
                    self.correlator.draws(source.draws)
                draws = self.correlator.in_place_of(chosen, draws)
            self._alternatives[fit] = draws
        return self._alternatives[fit]

    def curve(self, place: Place) -> CurveDraws:
        return self.arms[place[0]].bounds[[each.key for each in self.names].index(place[1])]

    def notes(self) -> Iterator[str]:
        """Those that hold of every arm come without a name."""
        yield self.settings.applied()
        yield from self.given.notes
        if (outermost := self.names[-1]).key != OVERALL:
            yield f"The only endpoint is {outermost.label.lower()}, so life-years are those under its curve."
        if self.joint.relative:
            yield RELATIVE
        own = {name: arm.notes for name, arm in self.arms.items()}
        for note in dict.fromkeys(note for notes in own.values() for note in notes):
            names = [name for name, notes in own.items() if note in notes]
            yield note if len(names) == len(own) else f"{listing(names)}: {note}"


def _structure(arm: StateModel) -> tuple[bool, bool] | None:
    return (arm.reset, arm.is_illness_death) if isinstance(arm, MultiState) else None


def _general(arm: MultiState) -> General | None:
    return None if arm.cohort is None else General(arm.cohort.key, arm.cohort)


def _transition(arm: MultiState, move: tuple[int, int]) -> Step:
    """With its floor, unless that is by attained age while its own clock resets."""
    step = steps_of(arm.transitions[move], with_stop=True) if move in arm.transitions else General()
    floor = _general(arm)
    return Floor(step, floor) if floor and move[1] == 2 and not (arm.reset and move[0]) else step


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
