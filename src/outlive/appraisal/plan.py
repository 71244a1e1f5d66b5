"""The plan file, format 1: its keys, its scenarios, and all that can be checked without the data.

This is a stored format. A key may be added, but none may be removed or change its meaning.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar, overload

from outlive.appraisal.assembly import read_utilities
from outlive.appraisal.case import check_scenarios
from outlive.appraisal.choices import AVERAGE
from outlive.appraisal.endpoints import ALIVE, ON_TREATMENT, OVERALL, USUAL, EndpointName, safe_key
from outlive.appraisal.scenario import BASE_CASE
from outlive.appraisal.settings import MOST_DRAWS
from outlive.arguments import one_number, positive_time, whole_number, yearly_rate
from outlive.checks.check import MOST_RESAMPLES
from outlive.errors import OutliveError, listing, unknown
from outlive.families.names import find_families, find_family
from outlive.formula.values import label, normalise_label
from outlive.io.toml import Place, checked, dotted, is_by_name
from outlive.states.states import DEAD, check_names

FORMAT = 1
MOST_ARMS, MOST_ENDPOINTS = 12, 5
ONLY_ARM = "All"
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class DataKeys:
    """[data]: a file, or a bundled data set, and how to read it. `names` are what to call the `arms`."""

    file: str | None = None
    dataset: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    keep_labels: bool = False
    arm: str | None = None
    arms: list[str | int | float] = field(default_factory=list)
    names: list[str] | None = None
    where: str | list[str] | None = None
    time_unit: str | None = None
    output_unit: str | None = None
    missing: str | None = None
    zero_time: float | None = None
    counts: str | None = None
    weights: str | None = None
    cluster: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class PopulationKeys:
    """[population]: a life table, and an age and a sex, which may each name a column."""

    table: str
    age: float | str
    sex: str | None = None
    female: float | None = None
    male_value: str | int | None = None
    ratio: float = 1.0
    year: int | str | None = None
    measure: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Waning:
    """By default towards the comparator."""

    start: float
    end: float | None = None
    towards: str | None = None
    benefit_only: bool = False


@dataclass(frozen=True)
class RatioKeys:
    """An arm's hazard ratio `against` another, by default the comparator: given here, or in a `file`."""

    ratio: float | list[float] | None = None
    lower: float | list[float] | None = None
    upper: float | list[float] | None = None
    times: list[float] | None = None
    level: float = 0.95
    file: str | None = None
    column: str | None = None
    against: str | None = None


@dataclass(frozen=True)
class OutsideEstimate:
    """Survival at a time, from elsewhere."""

    time: float
    survival: float
    arm: str | None = None
    source: str | None = None


@dataclass(frozen=True)
class EndpointKeys:
    """[endpoints.NAME]. From `model` on, a value is for every arm, or is a table by arm."""

    outcome: str
    where: str | list[str] | None = None
    file: str | None = None
    sheet: str | None = None
    truncation: str | None = None
    label: str | None = None
    state: str | None = None
    candidates: str | list[str] = "standard"
    method: str = "mle"
    joint: bool = False
    relative: bool = False
    profile: dict[str, str | float | bool] = field(default_factory=dict)
    external: str | list[OutsideEstimate] | None = None
    model: str | dict[str, str | None] | None = None
    reason: str | dict[str, str | None] | None = None
    kaplan_meier: float | dict[str, float | None] | None = None
    hazard_ratio: dict[str, RatioKeys | None] | None = None
    wane: Waning | dict[str, Waning | None] | None = None
    cure: float | dict[str, float | None] | None = None
    stop: float | dict[str, float | None] | None = None
    floor: bool | dict[str, bool] = True


_BY_ARM = ("model", "reason", "kaplan_meier", "hazard_ratio", "wane", "cure", "stop", "floor")


@overload
def for_arm(value: dict[str, _Value | None] | None, arm: str) -> _Value | None: ...
@overload
def for_arm(value: _Value | Mapping[str, _Value | None] | None, arm: str) -> _Value | None: ...
def for_arm(value: _Value | Mapping[str, _Value | None] | None, arm: str) -> _Value | None:
    """An arm's own value, from a table by arm, or else the one for them all."""
    if isinstance(value, Mapping):
        return next(
            (each for name, each in value.items() if normalise_label(name) == normalise_label(arm)), None
        )
    return value


@dataclass(frozen=True)
class ScenarioKeys:
    """The keys that a scenario may replace, which are those of the base case."""

    data: DataKeys
    endpoints: dict[str, EndpointKeys | None]
    horizon: float | None = None
    discount: float | None = None
    cycle: float | str | None = None
    population: PopulationKeys | None = None
    utilities: float | dict[str, float] | None = None
    reason: str = ""

    @cached_property
    def arms(self) -> list[str]:
        """Their names, the comparator first."""
        return self.data.names or [label(arm) for arm in self.data.arms] or [ONLY_ARM]

    def arm(self, name: str | None) -> str:
        """An arm by its name in any letter case, or else the comparator."""
        found = [arm for arm in self.arms if name is None or normalise_label(arm) == normalise_label(name)]
        if not found:
            raise unknown("arm", name, self.arms)
        return found[0]

    @cached_property
    def nested(self) -> dict[str, tuple[EndpointName, EndpointKeys]]:
        """By their keys in the plan, innermost first: the usual ones in their order, inside them any others."""
        tables = {key: each for key, each in self.endpoints.items() if each}
        order = list(USUAL)
        keys = sorted(
            [*reversed(tables)], key=lambda key: order.index(key.lower()) if key.lower() in USUAL else -1
        )
        names: list[EndpointName] = []
        for key in keys:
            usual = USUAL.get(
                key.lower(), EndpointName(safe_key(key, [n.key for n in names], "endpoint"), key, key)
            )
            state = usual.state
            if usual.key == OVERALL and not any(each.state != ON_TREATMENT for each in names):
                state = "off treatment" if names else ALIVE
            elif usual.key != OVERALL and names and names[-1].state == ON_TREATMENT:
                state += ", off treatment"
            names.append(
                EndpointName(usual.key, tables[key].label or usual.label, tables[key].state or state)
            )
        return {key: (name, tables[key]) for key, name in zip(keys, names, strict=True)}

    @property
    def state_utilities(self) -> dict[str, float] | None:
        """The utility of being progression-free serves on and off treatment, unless those have their own."""
        states, given = [name.state for name, _ in self.nested.values()], self.utilities
        if isinstance(given, dict):
            for inner, outer in pairwise(states):
                if (whole := outer.removesuffix(", off treatment")) != outer and whole in given:
                    given = {
                        inner: given[whole],
                        outer: given[whole],
                        **{k: v for k, v in given.items() if k != whole},
                    }
        return read_utilities(given, states) or None


@dataclass(frozen=True)
class GridKeys:
    """[grid]: a scenario for each model of an endpoint, with and without waning."""

    endpoint: str | None = None
    models: list[str] | None = None
    waning: bool = True


@dataclass(frozen=True, kw_only=True)
class PlanFile(ScenarioKeys):
    """The whole plan: its base case, and the keys that no scenario changes."""

    format: int
    title: str | None = None
    draws: int = 1000
    resamples: int = 200
    seed: int | None = None
    grid: GridKeys | None = None
    scenarios: dict[str, dict[str, Any]] = field(default_factory=dict)


def read_plan(keys: Mapping[str, Any]) -> tuple[PlanFile, dict[str, ScenarioKeys]]:
    """The plan, and each of its scenarios in full, the base case first."""
    if (number := keys.get("format")) != FORMAT or isinstance(number, bool):
        newer = isinstance(number, int) and number > FORMAT
        raise OutliveError(
            f"It has format {number}, and this version of outlive reads format {FORMAT}. Upgrade outlive."
            if newer
            else f"A plan starts with the line: format = {FORMAT}"
        )
    plan = checked(PlanFile, keys)
    check_scenarios([BASE_CASE, *plan.scenarios])
    whole_number(plan.draws, "draws", 2, MOST_DRAWS)
    whole_number(plan.resamples, "resamples", 0, MOST_RESAMPLES)
    _check(plan, ())
    scenarios: dict[str, ScenarioKeys] = {BASE_CASE: plan}
    base = {
        key: value for key, value in keys.items() if key in ScenarioKeys.__annotations__ and key != "reason"
    }
    for name, changes in plan.scenarios.items():
        for key, own in changes["endpoints"].items() if isinstance(changes.get("endpoints"), dict) else ():
            if key not in plan.endpoints and not (isinstance(own, dict) and "outcome" in own):
                raise unknown(f"endpoint in [{dotted(('scenarios', name))}]:", key, plan.endpoints)
        scenarios[name] = checked(ScenarioKeys, _merged(base, changes, plan.arms), ("scenarios", name))
        _check(scenarios[name], ("scenarios", name))
    if plan.grid:
        with at(("grid",)):
            if plan.grid.endpoint and plan.grid.endpoint not in plan.nested:
                raise unknown("endpoint", plan.grid.endpoint, plan.nested)
            find_families([name for name in plan.grid.models or () if name != AVERAGE] or "standard")
    return plan, scenarios


def _merged(base: Any, changes: Any, arms: list[str], place: Place = ()) -> Any:
    """Tables merge key by key. Where one has a value for every arm and the other is by arm, each arm has that value."""
    if (
        len(place) == 3
        and place[0] == "endpoints"
        and place[2] in _BY_ARM
        and base is not None
        and changes is not False
    ):
        by_arm = [
            isinstance(each, dict) and (place[2] != "wane" or is_by_name(each, Waning))
            for each in (base, changes)
        ]
        if by_arm == [False, True]:
            base = dict.fromkeys(arms, base)
        elif by_arm == [True, False] and isinstance(changes, dict):
            changes = {arm: changes for arm, own in base.items() if own}
        if by_arm[1]:
            spelling = {normalise_label(arm): arm for arm in base}
            changes = {spelling.get(normalise_label(arm), arm): each for arm, each in changes.items()}
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return {
        **base,
        **{key: _merged(base.get(key), each, arms, (*place, key)) for key, each in changes.items()},
    }


@contextmanager
def at(place: Place) -> Iterator[None]:
    """Say where in the plan a refusal arose."""
    try:
        yield
    except OutliveError as refusal:
        raise OutliveError(f"In [{dotted(place)}]: " if place else "", refusal.message) from None


def _check(scenario: ScenarioKeys, place: Place) -> None:
    with at(place):
        yearly_rate(scenario.discount)
        if scenario.horizon is not None:
            positive_time(scenario.horizon, "horizon")
    with at((*place, "data")):
        _check_arms(scenario)
    with at((*place, "endpoints")):
        keys = [key.lower() for key, each in scenario.endpoints.items() if each]
        if not 0 < len(keys) <= MOST_ENDPOINTS or len(set(keys)) < len(keys):
            raise OutliveError(f"Give 1 to {MOST_ENDPOINTS} endpoints, each once, such as [endpoints.os].")
        if len(keys) > 1 and OVERALL not in keys:
            raise OutliveError(f"States need overall survival, as [endpoints.os], beside {listing(keys)}.")
        check_names([*(name.state for name, _ in scenario.nested.values()), DEAD])
    for key, (_, endpoint) in scenario.nested.items():
        _check_endpoint(scenario, endpoint, (*place, "endpoints", key))
    with at((*place, "utilities")):
        _ = scenario.state_utilities


def _check_arms(scenario: ScenarioKeys) -> None:
    data, arms = scenario.data, scenario.arms
    if bool(data.arm) != bool(data.arms):
        raise OutliveError("Give both arm, the column, and arms, its values with the comparator first.")
    if len(arms) > MOST_ARMS:
        raise OutliveError(f"The limit is {MOST_ARMS} arms, not {len(arms):,}.")
    if data.names and len(data.names) != max(len(data.arms), 1):
        raise OutliveError(f"Give one of names for each of the {len(data.arms)} arms.")
    for names in (arms, data.arms):
        if len({*map(normalise_label, names)} - {""}) < len(names):
            raise OutliveError(f"Give each arm once, and a name of its own: {listing(names)}.")


def _check_endpoint(scenario: ScenarioKeys, endpoint: EndpointKeys, place: Place) -> None:
    with at(place):
        find_families(endpoint.candidates)
        if endpoint.relative and not scenario.population:
            raise OutliveError("Relative survival needs a [population].")
        if not endpoint.file and bool(scenario.data.file) == bool(scenario.data.dataset):
            raise OutliveError("Name its data: one file, or one dataset, in [data], or a file here.")
    for key in _BY_ARM:
        given = getattr(endpoint, key)
        for arm, value in given.items() if isinstance(given, dict) else [(None, given)]:
            with at((*place, key, *filter(None, [arm]))):
                scenario.arm(arm)
                _check_value(scenario, key, value)
    for arm in scenario.arms:
        with at((*place, "hazard_ratio")):
            fitted_arm(scenario, endpoint, arm)
        with at((*place, "wane")):
            _followed(arm, partial(waning_target, scenario, endpoint), "{} cannot wane towards each other.")


def _check_value(scenario: ScenarioKeys, key: str, value: object) -> None:
    match value:
        case str() if key == "model" and value.casefold() != AVERAGE:
            find_family(value)
        case float():
            one_number(value, key, positive=True)
        case Waning(start, end, towards):
            scenario.arm(towards)
            if one_number(start, "start") > (start if end is None else end):
                raise OutliveError(f"Waning cannot end at {end:g}, before it starts at {start:g}.")
        case RatioKeys(ratio=ratio, file=file, against=against):
            scenario.arm(against)
            if (ratio is None) == (file is None):
                raise OutliveError("Give either a ratio, or a file of them.")


def ratio_source(scenario: ScenarioKeys, endpoint: EndpointKeys, arm: str) -> str:
    """The arm whose curve an arm's hazard ratio multiplies. Without a ratio it is the arm itself."""
    ratio = for_arm(endpoint.hazard_ratio, arm)
    return scenario.arm(ratio.against) if ratio else arm


def waning_target(scenario: ScenarioKeys, endpoint: EndpointKeys, arm: str) -> str:
    """The arm that an arm wanes towards. Without waning it is the arm itself."""
    wane = for_arm(endpoint.wane, arm)
    return scenario.arm(wane.towards) if wane else arm


def fitted_arm(scenario: ScenarioKeys, endpoint: EndpointKeys, arm: str) -> str:
    """The arm whose fit this one's curve rests on: its own, or that which its hazard ratios lead back to."""
    refusal = "The ratios of {} are against each other. One arm needs a fit of its own."
    return _followed(arm, partial(ratio_source, scenario, endpoint), refusal)


def _followed(arm: str, link: Callable[[str], str], refusal: str) -> str:
    """The arm at which a chain of links ends. Refuse a circle."""
    path = [arm]
    while (other := link(path[-1])) != path[-1]:
        if other in path:
            raise OutliveError(refusal.format(listing(path)))
        path.append(other)
    return path[-1]
