"""`ol.appraise`: a plan file checked against its data, then fitted, adjusted and assembled."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from outlive.api.appraisal import Appraisal
from outlive.api.compare import compare
from outlive.api.comparison import Comparison
from outlive.api.curve import Curve
from outlive.api.docstrings import documented
from outlive.api.fit import Fit, FitOptions, sort_options
from outlive.api.population import Described, Population, sex_words
from outlive.appraisal.assembly import Specification, assembled
from outlive.appraisal.base_case import by_criterion, lowest_sums
from outlive.appraisal.choices import AVERAGE, EndpointEvidence
from outlive.appraisal.plan import (
    EndpointKeys,
    PlanFile,
    RatioKeys,
    ScenarioKeys,
    at,
    fitted_arm,
    for_arm,
    ratio_source,
    read_plan,
    waning_target,
)
from outlive.appraisal.scenario import BASE_CASE
from outlive.appraisal.settings import Settings
from outlive.arguments import yearly_rate
from outlive.checks.landmarks import read_external
from outlive.curves.cohort import agreed_unit, needed_unit
from outlive.curves.outside_ratio import OutsideRatio, read_ratio
from outlive.data.prepare import prepare_groups
from outlive.data.sample import Sample
from outlive.errors import OutliveError, unknown
from outlive.families.names import find_families
from outlive.formula.parse import literal, quote
from outlive.formula.table import DataTable
from outlive.formula.values import as_array, as_factor, find_levels, label
from outlive.io.life_tables import is_bundled, life_table
from outlive.io.read import dataset, read, reading
from outlive.io.source import at_home
from outlive.io.toml import Place, read_toml
from outlive.parallel import Progress
from outlive.selection.arms import Arm
from outlive.states.partition import Partition

_Made = TypeVar("_Made")
_DATA_OPTIONS = ("time_unit", "output_unit", "missing", "zero_time", "counts", "weights", "cluster", "id")


@documented(path="A plan, in TOML. The files that it names are relative to its folder.")
def appraise(
    path: str | os.PathLike[str], *, n_jobs: int | None = None, progress: Progress | None = None
) -> Appraisal:
    """Run a plan file. The whole plan, and its data, are checked before anything is fitted.

    Returns an ol.Appraisal.

    >>> from pathlib import Path
    >>> _ = Path("plan.toml").write_text('''format = 1
    ... data = { dataset = "colon_illness", time_unit = "years" }
    ... endpoints.os = { outcome = "Surv(os_time, os_event)", candidates = "weibull" }''')
    >>> ol.appraise("plan.toml").table[["arm", "estimate"]].head(1).round(1)
       arm  estimate
    0  All       9.3
    """
    return PlanRun.checked(path).appraisal(n_jobs, progress)


@dataclass(frozen=True, eq=False)
class _Rows:
    """An endpoint's data, with a `column` of the plan's names for the arms, and the options that read them.

    `samples` has those of the arms that have rows.
    """

    outcome: str
    frame: pd.DataFrame
    column: str
    options: Mapping[str, Any]
    samples: Mapping[str, Sample]


@dataclass(frozen=True)
class _Fitting:
    """What makes one comparison. Scenarios that agree on it share their fits."""

    rows: _Rows
    joint: bool
    method: str


@dataclass(frozen=True, eq=False)
class PlanRun:
    """`inputs` gathers the files that are read, and `models` those to fit in each comparison."""

    path: Path
    plan: PlanFile
    scenarios: Mapping[str, ScenarioKeys]
    inputs: list[str] = field(default_factory=list)
    models: dict[_Fitting, list[str]] = field(default_factory=dict)
    _known: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def checked(cls, path: str | os.PathLike[str]) -> "PlanRun":
        """Read the plan and every file that it names, and refuse whatever would fail later."""
        if not isinstance(path, str | os.PathLike):
            raise OutliveError("Give the path of a plan file.")
        with reading(path):
            run = cls(at_home(path), *read_plan(read_toml(path)), [os.fspath(path)])
        for name, scenario in run.scenarios.items():
            run._check(scenario, _place(name))
        return run

    def appraisal(self, n_jobs: int | None, progress: Progress | None) -> Appraisal:
        """Fit the models, and make each scenario's curves."""
        total, comparisons = len(self.models) + len(self.scenarios), dict[_Fitting, Comparison[Fit]]()
        told = progress or (lambda *_: None)
        for fitting, models in self.models.items():
            comparisons[fitting] = self._compared(fitting, models, n_jobs)
            told(len(comparisons), total)
        curves = _Curves(self, comparisons)
        specifications = [curves.specification(name, scenario) for name, scenario in self.scenarios.items()]
        case = assembled(specifications, curves.evidence)
        case = replace(
            case, reasons=curves.reasons, title=self.plan.title, resamples=self.plan.resamples, call=self.call
        )
        if grid := self.plan.grid:
            with at(("grid",)):
                endpoint = grid.endpoint and self.plan.nested[grid.endpoint][0].key
                case = case.with_grid(endpoint, grid.models, grid.waning)
        for done, each in enumerate(case.scenarios, 1):
            each.value(each.arms[0], each.headline, True)
            told(len(comparisons) + done, len(comparisons) + len(case.scenarios))
        return Appraisal._of(case)

    @property
    def call(self) -> str:
        """The command, without the user's folders."""
        return f"outlive run {shlex.quote(self.path.name)}"

    def _once(self, make: Callable[[], _Made], *key: object) -> _Made:
        if repr(key) not in self._known:
            self._known[repr(key)] = make()
        made: _Made = self._known[repr(key)]
        return made

    def _file(self, name: str) -> Path:
        path = self.path.parent / at_home(name)
        self.inputs.append(str(path))
        return path

    def _read(self, name: str, **options: Any) -> pd.DataFrame:
        return self._once(lambda: read(self._file(name), **options), "file", name, options)

    def _check(self, scenario: ScenarioKeys, place: Place) -> None:
        samples: list[Sample] = []
        for key, (_, endpoint) in reversed(scenario.nested.items()):
            with at((*place, "endpoints", key)):
                fitting = self.fitting(scenario, endpoint)
                samples += fitting.rows.samples.values()
                self._check_endpoint(scenario, endpoint, fitting.rows)
                named = [for_arm(endpoint.model, arm) for arm in scenario.arms]
                if (
                    scenario is self.plan
                    and self.plan.grid
                    and key == (self.plan.grid.endpoint or list(scenario.nested)[-1])
                ):
                    named += self.plan.grid.models or []
                candidates = [family.name for family in find_families(endpoint.candidates)]
                self.models.setdefault(fitting, []).extend(
                    [*candidates, *(n for n in named if n and n.casefold() != AVERAGE)]
                )
        with at(place):
            unit, end = (
                agreed_unit(*(each.time_unit for each in samples)),
                max(each.outcome.follow_up for each in samples),
            )
            settings = Settings.of(
                end, scenario.horizon, unit, scenario.cycle, yearly_rate(scenario.discount), self.plan.draws
            )
            if scenario.utilities is not None:
                needed_unit("Counting QALYs", unit)
        with at((*place, "population")):
            if population := self.population(scenario):
                population.survival(settings.horizon, time_unit=unit)

    def _check_endpoint(self, scenario: ScenarioKeys, endpoint: EndpointKeys, rows: _Rows) -> None:
        sort_options(find_families(endpoint.candidates), rows.frame, {"method": endpoint.method})
        read_external(self.external(endpoint), scenario.arms, ())
        for arm in scenario.arms:
            if ratio := for_arm(endpoint.hazard_ratio, arm):
                self.ratio(ratio)
            if (own := fitted_arm(scenario, endpoint, arm)) not in rows.samples:
                raise OutliveError(f"The arm {own} has no rows, and no hazard_ratio against an arm that has.")
            sample = rows.samples[own]
            if (until := for_arm(endpoint.kaplan_meier, own)) and until > sample.outcome.follow_up:
                raise OutliveError(
                    f"Follow-up of {own} ends at {sample.outcome.follow_up:g}, before kaplan_meier = {until:g}."
                )
            if len(sample.default_profiles if not endpoint.profile else sample.encode(endpoint.profile)) > 1:
                raise OutliveError(
                    'Its formula has categories, so say whose curve to use, as in profile = { sex = "female" }.'
                )

    def fitting(self, scenario: ScenarioKeys, endpoint: EndpointKeys) -> _Fitting:
        """Arms that have no rows are left out of a joint model."""
        rows = self._rows(scenario, endpoint, endpoint.relative)
        return _Fitting(rows, endpoint.joint and len(rows.samples) > 1, endpoint.method)

    def _rows(self, scenario: ScenarioKeys, endpoint: EndpointKeys, relative: bool) -> _Rows:
        own = endpoint.outcome, endpoint.where, endpoint.file, endpoint.sheet, endpoint.truncation
        return self._once(
            lambda: self._prepared(scenario, endpoint, relative),
            scenario.data,
            own,
            relative and scenario.population,
        )

    def _prepared(self, scenario: ScenarioKeys, endpoint: EndpointKeys, relative: bool) -> _Rows:
        data = scenario.data
        if file := endpoint.file or data.file:
            sheet = endpoint.sheet or (None if endpoint.file else data.sheet)
            frame = self._read(
                file, sheet=sheet, decimal=data.decimal, encoding=data.encoding, keep_labels=data.keep_labels
            )
        else:
            frame = dataset(str(data.dataset))
        frame, column, condition = _with_arms(frame, scenario, endpoint)
        tests = [*np.ravel(data.where or []).tolist(), *np.ravel(endpoint.where or []).tolist(), *condition]
        options = {name: getattr(data, name) for name in _DATA_OPTIONS}
        options |= {"where": tests or None, "truncation": endpoint.truncation}
        if relative:
            frame, background = self._background(scenario, frame)
            options |= background
        reading_options = sort_options(find_families("exponential"), frame, cast(FitOptions, options))[1]
        groups = prepare_groups(endpoint.outcome, frame, column, **reading_options).groups
        for group in (group for group in groups if group.sample is None):
            if fitted_arm(scenario, endpoint, group.label) == group.label:
                raise OutliveError(f"{group.label} cannot be fitted. ", group.reason or "")
        return _Rows(
            endpoint.outcome, frame, column, options, {g.label: g.sample for g in groups if g.sample}
        )

    def _background(self, scenario: ScenarioKeys, frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Each patient's own expected mortality, if the population's age and sex are columns, or else its mean."""
        keys, table = scenario.population, DataTable(frame)
        if not (keys and isinstance(keys.age, str) and keys.sex and table.has(keys.sex)):
            return frame, {"background": self.population(scenario)}
        sex = keys.sex
        if keys.male_value is not None:
            words, sex = sex_words(table.column(sex), sex, str(keys.male_value)), f"{sex} (in words)"
            frame = frame.assign(**{sex: words})
        population = self.population(scenario)
        return frame, {
            "background": population and population.cohort.as_background().table,
            "age": keys.age,
            "sex": sex,
        }

    def population(self, scenario: ScenarioKeys) -> Population | None:
        """Where its age or sex is a column, it is the patients of the outermost endpoint, all arms together."""
        if (keys := scenario.population) is None:
            return None
        rows = self._rows(scenario, list(scenario.nested.values())[-1][1], relative=False)

        def made() -> Population:
            options = {
                name: getattr(keys, name) for name in ("year", "measure", "sheet", "decimal", "encoding")
            }
            table = life_table(keys.table if is_bundled(keys.table) else self._file(keys.table), **options)
            male = None if keys.male_value is None else str(keys.male_value)
            people = Described(str(keys.age), keys.sex, keys.female, male, keys.ratio)
            return people.among(table, rows.frame, list(rows.samples.values()))

        return self._once(made, keys, id(rows))

    def ratio(self, keys: RatioKeys) -> OutsideRatio:
        """From the keys themselves, from a file's table, or from one column of draws in it."""
        if keys.file is not None:
            table = self._read(keys.file)
            if keys.column is not None:
                columns = DataTable(table)
                others = {
                    name: as_array(columns.column(name)) for name in ("time", "draw") if columns.has(name)
                }
                table = pd.DataFrame({**others, "ratio": as_array(columns.column(keys.column))})
            return read_ratio(table, level=keys.level)
        if keys.times is None:
            return read_ratio(keys.ratio, keys.lower, keys.upper, keys.level, self.plan.seed)
        given = {"time": keys.times, "ratio": keys.ratio, "lower": keys.lower, "upper": keys.upper}
        return read_ratio(
            {k: v for k, v in given.items() if v is not None}, level=keys.level, seed=self.plan.seed
        )

    def external(self, endpoint: EndpointKeys) -> pd.DataFrame | None:
        """An endpoint's outside estimates, as a table."""
        if isinstance(endpoint.external, str):
            return self._read(endpoint.external)
        return pd.DataFrame(map(vars, endpoint.external)) if endpoint.external else None

    def _compared(self, fitting: _Fitting, models: Sequence[str], n_jobs: int | None) -> Comparison[Fit]:
        rows, formula = fitting.rows, fitting.rows.outcome
        options: dict[str, Any] = {**rows.options, "method": fitting.method, "seed": self.plan.seed}
        if len(rows.samples) > 1:
            options["reference"] = {rows.column: next(iter(rows.samples))}
        if fitting.joint:
            formula += f" {'+' if '~' in formula else '~'} {quote(rows.column)}"
        found = compare(
            formula, rows.frame, models, None if fitting.joint else rows.column, n_jobs=n_jobs, **options
        )
        return replace(found, study=replace(found.study, call=self.call))


def _place(scenario: str) -> Place:
    return () if scenario == BASE_CASE else ("scenarios", scenario)


def _with_arms(
    frame: pd.DataFrame, scenario: ScenarioKeys, endpoint: EndpointKeys
) -> tuple[pd.DataFrame, str, list[str]]:
    """The data with a column of the plan's names for the arms, that column's name, and the test that picks them."""
    table, data = DataTable(frame), scenario.data
    column = next(
        name
        for name in ("arm", "Treatment arm", *(f"Arm {j}" for j in range(len(table.names))))
        if not table.has(name)
    )
    if data.arm is None:
        return frame.assign(**{column: scenario.arms[0]}), column, []
    arms = as_factor(table.column(data.arm))
    places = dict(zip(scenario.arms, find_levels(data.arms, arms.levels), strict=True))
    for (name, place), value in zip(places.items(), data.arms, strict=True):
        if place < 0 and fitted_arm(scenario, endpoint, name) == name:
            raise unknown(
                f"arm in the column {data.arm}:",
                value,
                map(label, arms.levels if len(arms.levels) < 30 else ()),
            )
    found = {place: name for name, place in places.items() if place >= 0}
    others = {place: label(level) for place, level in enumerate(arms.levels) if place not in found}
    if all(arms.levels[place] == name for place, name in found.items()):
        column = table.resolve(data.arm)
    else:
        others = {place: f"{name} (not in the plan)" for place, name in others.items()}
    names = found | others
    values = pd.Categorical(pd.Series(arms.codes).map(names), list(names.values()))
    test = " | ".join(f"{quote(column)} == {literal(name).text}" for name in found.values())
    return frame.assign(**{column: values}), column, [test] if others else []


@dataclass(frozen=True, eq=False)
class _Curves:
    """Makes each scenario's curves from the fitted comparisons."""

    run: PlanRun
    comparisons: Mapping[_Fitting, Comparison[Fit]]
    _fitted: dict[tuple[_Fitting, str, str, str], Curve] = field(default_factory=dict)

    def specification(self, name: str, scenario: ScenarioKeys) -> Specification:
        """The steps apply in this order: splice, ratio, waning, cure, stopping rule, floor, and then the caps."""
        curves = {}
        for key, (endpoint_name, endpoint) in scenario.nested.items():
            with at((*_place(name), "endpoints", key)):
                curves[endpoint_name.state] = self._adjusted(scenario, endpoint)
        arms = {
            arm: Partition({state: own[arm]._curve for state, own in curves.items()}) for arm in scenario.arms
        }
        names = [endpoint_name for endpoint_name, _ in scenario.nested.values()]
        timing = scenario.horizon, scenario.discount, scenario.cycle
        return Specification(name, arms, *timing, scenario.state_utilities, None, names, scenario.reason)

    def _adjusted(self, scenario: ScenarioKeys, endpoint: EndpointKeys) -> dict[str, Curve]:
        population = self.run.population(scenario)

        @cache
        def unwaned(arm: str) -> Curve:
            ratio = for_arm(endpoint.hazard_ratio, arm)
            if (other := ratio_source(scenario, endpoint, arm)) != arm:
                curve = unwaned(other)
            else:
                curve = self._model(scenario, endpoint, arm)
                curve = curve.all_cause(population) if endpoint.relative else curve
                curve = curve.kaplan_meier(until) if (until := for_arm(endpoint.kaplan_meier, arm)) else curve
            return curve._holding(curve._curve.hazard_ratio(self.run.ratio(ratio))) if ratio else curve

        @cache
        def unfloored(arm: str) -> Curve:
            curve, wane = unwaned(arm), for_arm(endpoint.wane, arm)
            if wane and (other := waning_target(scenario, endpoint, arm)) != arm:
                target = unfloored(other)._curve
                end = wane.start if wane.end is None else wane.end
                curve = curve._holding(curve._curve.wane(target, wane.start, end, other, wane.benefit_only))
            if time := for_arm(endpoint.cure, arm):
                curve = curve.cure(time, None if floored(arm) else population)
            return curve

        def floored(arm: str) -> bool:
            return for_arm(endpoint.floor, arm) is not False

        def finished(arm: str) -> Curve:
            curve = unfloored(arm)
            curve = curve.stop(time) if (time := for_arm(endpoint.stop, arm)) else curve
            return curve.floor(population) if population and floored(arm) else curve

        return {arm: finished(arm) for arm in scenario.arms}

    def _model(self, scenario: ScenarioKeys, endpoint: EndpointKeys, arm: str) -> Curve:
        fitting = self.run.fitting(scenario, endpoint)
        name = for_arm(endpoint.model, arm) or self._by_criterion(fitting, endpoint)[0][arm]
        key = fitting, arm, name, repr(endpoint.profile)
        if key not in self._fitted:
            own = self.comparisons[fitting] if fitting.joint else self.comparisons[fitting].groups[arm]
            if name.casefold() != AVERAGE and not (found := own.study.rankings[0].find(name)).ranked:
                raise OutliveError(
                    f"{found.model} is not ranked in {arm}, so choose another model. {' '.join(found.notes)}"
                )
            model = own.average() if name.casefold() == AVERAGE else own[name]
            frame = model._widest.default_profiles.frame
            profile: Mapping[Any, Any] = endpoint.profile or (
                {} if not fitting.joint else frame.iloc[0].to_dict()
            )
            profile = {**profile, **({fitting.rows.column: arm} if fitting.joint else {})}
            self._fitted[key] = model.curve(
                profile or None, draws=self.run.plan.draws, seed=self.run.plan.seed
            )
        return self._fitted[key]

    def _by_criterion(self, fitting: _Fitting, endpoint: EndpointKeys) -> tuple[dict[str, str], str]:
        """Each arm's model where the plan names none, from the endpoint's own candidates, and how it was chosen."""
        study, names = (
            self.comparisons[fitting].study,
            {family.name for family in find_families(endpoint.candidates)},
        )
        rankings = [
            replace(r, candidates=tuple(c for c in r.candidates if c.model in names)) for r in study.rankings
        ]
        rankings = [ranking for ranking in rankings if ranking.sample]
        for ranking in rankings:
            _ = ranking.best  # This refuses an arm without a ranked model.
        labels = list(fitting.rows.samples)
        arms = [Arm(name, rankings[0 if fitting.joint else place], {}) for place, name in enumerate(labels)]
        return {arm.label: each.model for arm, each in lowest_sums(study, arms).items()}, by_criterion(arms)

    @cached_property
    def reasons(self) -> dict[tuple[str, str], str]:
        """Why each of the base case's models was chosen."""
        plan, reasons = self.run.plan, {}
        for name, endpoint in plan.nested.values():
            for arm in (arm for arm in plan.arms if fitted_arm(plan, endpoint, arm) == arm):
                reason = for_arm(endpoint.reason, arm)
                if not (reason or for_arm(endpoint.model, arm)):
                    reason = f"Chosen {self._by_criterion(self.run.fitting(plan, endpoint), endpoint)[1]}."
                reasons[arm, name.key] = reason or ""
        return reasons

    @cached_property
    def evidence(self) -> list[EndpointEvidence]:
        """The base case's comparisons, then those of its rows that a scenario fits the other way: jointly, or apart."""
        plan, own, others = self.run.plan, [], []
        for name, endpoint in reversed(plan.nested.values()):
            fitting = self.run.fitting(plan, endpoint)
            own.append(
                EndpointEvidence(
                    name.label, self.comparisons[fitting].study, name.key, self.run.external(endpoint)
                )
            )
            if other := self.comparisons.get(replace(fitting, joint=not fitting.joint)):
                others.append(EndpointEvidence(name.label, other.study, name.key))
        return [*own, *others]
