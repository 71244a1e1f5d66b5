"""The search for a model's highest regular maximum, shared among the models of one sample."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from outlive.arrays import Bools, Floats, Ints
from outlive.data.sample import Sample
from outlive.estimation.mle.limits import name_limit, ordinary_limit
from outlive.estimation.model import SampleModel
from outlive.estimation.newton import NewtonResult
from outlive.estimation.objective import Ascent, Objective
from outlive.families.family import Boundary, Nested, Start
from outlive.families.time_summary import TimeSummary


class Submodel(NamedTuple):
    """`is_nested` says that the smaller `model` is truly a special case. Otherwise it is only a start."""

    nested: Nested
    model: SampleModel
    is_nested: bool


def submodels(model: SampleModel) -> Iterator[Submodel]:
    """The nested families, and this one without its ancillary effects or without its fixed values."""
    family, names = model.family, model.family.parameter_names

    def itself(kept: list[str]) -> Nested:
        return Nested(family, lambda *blocks: blocks, dict(zip(kept, kept, strict=True)))

    plainer = [itself([names[family.location]])] if model.has_ancillary else []
    for nested in [*family.nested(), *plainer]:
        inner = _submodel(model, nested)
        if inner.is_nested or not model.fixed:
            yield inner
    if model.fixed:
        yield Submodel(itself(names), replace(model, fixed={}), is_nested=False)


def _submodel(model: SampleModel, nested: Nested) -> Submodel:
    """An offset or a fixed value carries over only to a parameter on which it means the same."""
    names, own = model.family.parameter_names, nested.family.parameters
    places = {j: names.index(nested.carries[p.name]) for j, p in enumerate(own) if p.name in nested.carries}
    designs = tuple(model.designs[places[j]] if j in places else None for j in range(len(own)))
    smaller = SampleModel(nested.family, model.sample, designs)
    if not (model.fixed or model.has_offset):
        return Submodel(nested, smaller, is_nested=True)
    unchanged = nested.boundary is not None or nested.family == model.family
    fixed: dict[int, float] = {}
    alike = set()
    for j, place in places.items():
        if unchanged or (own[j].effect and own[j].effect == model.family.parameters[place].effect):
            alike.add(place)
            span, shift = model.spans[place], smaller.baselines[j] - model.baselines[place]
            carried = range(span.start + (not unchanged), span.stop)
            fixed |= {index + shift: value for index, value in model.fixed.items() if index in carried}
    offsets = {
        j for j, design in enumerate(model.designs) if design is not None and design.offset is not None
    }
    return Submodel(
        nested, replace(smaller, fixed=fixed), len(fixed) == len(model.fixed) and offsets <= alike
    )


_FEW_EVENTS = 25
_DISTINCT = 1e-4
"""Log-likelihoods closer than this are one value, to the precision that fits are held to."""
_HOPELESS = 3.0
"""How far below the best log-likelihood a path is abandoned."""


@dataclass(frozen=True, eq=False)
class Maximum:
    """The outcome of a search, in centred coefficients. Without a regular maximum, `limit` names the reason.

    An ordinary limit has a covariance, over the directions that still matter, and a degenerate one has none.
    `higher` is a degenerate limit above the result, with its log-likelihood. `maxima` holds the points of
    every regular maximum found. `unbounded` and `without_hazard` are those of an `OrdinaryLimit`.
    """

    centred: Floats
    value: float
    covariance: Floats | None
    limit: str | None
    maxima: Sequence[Floats]
    higher: tuple[str, float] | None = None
    constrained: bool = False
    unbounded: Bools | None = None
    without_hazard: Ints = field(default_factory=lambda: np.zeros(0, np.intp))


class MultiStart:
    """`inner` has the smaller models' peaks, already embedded in this model's coefficients."""

    def __init__(self, objective: Objective, inner: Sequence[tuple[Submodel, Maximum]]) -> None:
        self.objective, self.model = objective, objective.model
        self.inner = sorted(inner, key=lambda pair: -pair[1].value)
        self.floors = [pair for pair in self.inner if pair[0].is_nested]
        self.nested_top = self.floors[0][1].value if self.floors else -np.inf
        self.ends: list[Ascent] = []
        self.best: Ascent | None = None

    def explore(self) -> Maximum:
        """Climb from as many places as the likelihood's shape calls for."""
        objective = self.objective
        if objective.concave:
            self._climb(objective.first_start())
            return self._conclude()
        thorough = self.rough or not self.floors
        for inner, maximum in self.inner:
            if thorough or inner.nested.boundary or self.highest < maximum.value:
                self._climb(self._inside(maximum, inner.nested.boundary))
        for start in self.model.family.starts(objective.time_summary) if thorough or not self.ends else ():
            self._walk([start], anywhere=True)
        self._probe()
        if thorough and objective.time_summary.events < _FEW_EVENTS:
            self._scatter()
        return self._conclude()

    def follow(self, maxima: Sequence[Floats]) -> Maximum:
        """Climb from the maxima that exploring part of the rows found, and elsewhere only if those fall short."""
        for point in maxima:
            self._climb(point)
        for inner, maximum in self.inner:
            if self.highest < maximum.value:
                self._climb(self._inside(maximum, inner.nested.boundary))
        if self.best is None:
            self._climb(self.objective.first_start())
        return self._conclude()

    @property
    def highest(self) -> float:
        """The highest log-likelihood reached, at a maximum or on the way to a limit."""
        return max((end.value for end in self.ends), default=-np.inf)

    @property
    def rough(self) -> bool:
        """Whether there may be several maxima even when the law's shapes are held."""
        model = self.model
        unusual = model.has_ancillary or model.has_offset or bool(model.fixed)
        return unusual or self.objective.conditioned or model.family.multimodal

    def _inside(self, maximum: Maximum, boundary: Boundary | None) -> Floats:
        """The point of a nested fit, moved off the boundary if it lies on one."""
        blocks = list(self.model.split(maximum.centred))
        if boundary is not None:
            blocks[self.model.family.parameter_names.index(boundary.parameter)] = [boundary.inside]
        return self.objective.point(blocks)

    def _climb(self, start: Floats) -> None:
        """Climb, unless that leads into the quadratic cap of a maximum already found."""
        known, near = [end.result for end in self.ends if end.regular], -1e-3

        def familiar(point: Floats, _: float = 0.0) -> bool:
            return any((gap := result.point - point) @ result.hessian @ gap > near for result in known)

        end = self.objective.maximise(start, give_up=familiar if known else None)
        if np.isfinite(end.value) and not familiar(end.result.point):
            self.ends.append(end)
            if end.regular and (self.best is None or end.value > self.best.value):
                self.best = end

    def _walk(self, path: Sequence[Start], *, anywhere: bool = False) -> None:
        """At each station settle the free parameters, then let go of the held ones if a maximum may be near.

        Unless told to go `anywhere`, give up once the likelihood is hopelessly low.
        """
        objective, was_rising = self.objective, False
        for start in path:
            to_beat = self.nested_top if self.best is None else self.best.value
            floor = -np.inf if anywhere else to_beat - _HOPELESS
            point = objective.start(start)
            if start.hold:
                held = objective.maximise(point, hold=start.hold, give_up=partial(_falls_short, floor)).result
                if held.value < floor:
                    return
                point = held.point
            if len(start.hold) == 1 and not (anywhere or self.rough):
                # This is one parameter's profile likelihood, and its slope says where a maximum can be.
                (position,) = objective.positions(start.hold)
                rise = held.gradient[position] * point[position]
                passed_a_top = rise < 0 and (was_rising or held.value > to_beat)
                was_rising = rise >= 0
                # Near a limit the profile is about c - b / x², so that a little over half the rise is left.
                new_height = was_rising and held.value + 0.6 * rise > self.highest + 0.01
                if not (passed_a_top or (new_height and start is path[-1])):
                    continue
            self._climb(point)

    def _probe(self) -> None:
        """Walk out along each of the family's paths for as long as the likelihood stays near the best."""
        baselines = self.model.baselines
        near, errors = np.zeros(len(baselines)), np.full(len(baselines), np.inf)
        if self.best is not None:
            near = self.objective.centred(self.best.result.point)[baselines]
            errors = np.sqrt(self._covariance(self.best.result).diagonal()[baselines])
        for path in self.model.family.probes(self.objective.time_summary, near, errors):
            self._walk(path)

    def _scatter(self) -> None:
        """With few events, a handful of them can make a maximum of their own almost anywhere."""
        objective, centre = self.objective, self.objective.first_start()
        for jump in np.random.default_rng(0).normal(0, 1.5, (3, len(centre))):
            self._climb(centre + objective.basis @ jump)
            self._climb(centre - objective.basis @ jump)

    def _covariance(self, result: NewtonResult) -> Floats:
        if self.objective.reparameterisation is None:
            return result.covariance
        jacobian = self.objective.jacobian(result.point)
        return jacobian @ result.covariance @ jacobian.T

    def _conclude(self) -> Maximum:
        """The highest regular maximum or ordinary limit that is at least every nested fit, or else the highest end."""
        objective, best = self.objective, self.best
        maxima = [end.result.point for end in self.ends if end.regular]
        runaways = sorted((end for end in self.ends if not end.regular), key=lambda end: -end.value)
        # Rounding in a sum of log-likelihoods, and what a climb leaves ungained.
        tolerance = 1e-7 + 1e-11 * abs(self.highest if self.ends else 0.0)
        # A maximum that merely equals a fit on the boundary is that fit.
        bars = [
            maximum.value + (tolerance if inner.nested.boundary else -tolerance)
            for inner, maximum in self.floors
        ]
        bar, maximum = max(bars, default=-np.inf), None
        if best is not None and best.value >= bar:
            maximum, bar = self._maximum(best.result, None, maxima), best.value + _DISTINCT
        for end in runaways:
            if (
                end.value > bar - _DISTINCT
                and (limit := ordinary_limit(objective, end))
                and limit.result.value >= bar
            ):
                reason = (
                    end.limit.reason if end.limit and end.limit.ridge else name_limit(objective, end.result)
                )
                maximum = self._maximum(limit.result, reason, maxima)
                maximum = replace(maximum, unbounded=limit.unbounded, without_hazard=limit.without_hazard)
                break
        if maximum is None:
            return self._highest_limit(runaways[:1], bars, maxima)
        if runaways and runaways[0].value > maximum.value + _DISTINCT:
            return replace(maximum, higher=(self._reason(runaways[0]), runaways[0].value))
        return maximum

    def _maximum(self, result: NewtonResult, limit: str | None, maxima: Sequence[Floats]) -> Maximum:
        constraint, centred = self.objective.constraint, self.objective.centred(result.point)
        constrained = constraint is not None and constraint.binds(result.point)
        return Maximum(
            centred, result.value, self._covariance(result), limit, maxima, constrained=constrained
        )

    def _reason(self, end: Ascent) -> str:
        return name_limit(self.objective, end.result) if end.limit is None else end.limit.reason

    def _highest_limit(
        self, runaways: Sequence[Ascent], bars: Sequence[float], maxima: Sequence[Floats]
    ) -> Maximum:
        """Where the highest climb ran off to, unless a nested fit is higher. On an boundary, that fit is ordinary."""
        maximum = Maximum(
            np.zeros(self.model.size), -np.inf, None, "no starting value gave a finite likelihood", maxima
        )
        for end in runaways:
            maximum = Maximum(
                self.objective.centred(end.result.point), end.value, None, self._reason(end), maxima
            )
        for ((nested, *_), inner), bar in zip(self.floors, bars, strict=True):
            if bar > maximum.value:
                reasons = [
                    reason for reason in (nested.boundary and nested.boundary.limit, inner.limit) if reason
                ]
                limit = ", and ".join(dict.fromkeys(reasons)) or f"the fit reduces to {nested.family.name}"
                maximum = replace(inner, limit=limit, maxima=maxima)
        return maximum


def _falls_short(floor: float, _: Floats, reach: float) -> bool:
    return reach < floor


_PILOT_ROWS, _PILOT_EVENTS = 6000, 600


class Search:
    """Remembers each model's maximum, because larger families start from the ones that they contain.

    A `pilot` makes the same search on some of the rows, and leaves the whole only a few steps to take.
    A large sample gets a random one.
    """

    def __init__(
        self, sample: Sample, rows: Ints | None = None, time_summary: TimeSummary | None = None
    ) -> None:
        self.sample, self._rows = sample, rows
        self.time_summary = time_summary or TimeSummary.of(sample.outcome)
        self._maxima: dict[Hashable, Maximum] = {}
        self._pilot: Search | None = None
        if rows is None and (length := len(sample)) >= 4 * _PILOT_ROWS:
            size = max(_PILOT_ROWS, _PILOT_EVENTS * length // int(np.count_nonzero(sample.outcome.failed)))
            if length >= 4 * size:
                self.pilot_with(np.unique(np.random.default_rng(0).integers(length, size=size)))

    def pilot_with(self, rows: Ints) -> None:
        """Explore these rows first."""
        self._pilot = Search(self.sample, rows, self.time_summary)

    def maximum(self, model: SampleModel) -> Maximum:
        """The highest regular maximum that is at least every nested fit, or else the highest value reached."""
        key = (model.family, model.designs, tuple(model.fixed.items()))
        if key not in self._maxima:
            with np.errstate(all="ignore"):
                objective = Objective(model, self.time_summary, self._rows)
                expedition = MultiStart(
                    objective, [] if objective.concave else list(self._submodel_maxima(model))
                )
                scouted = None if self._pilot is None else self._pilot.maximum(model).maxima
                self._maxima[key] = expedition.explore() if scouted is None else expedition.follow(scouted)
        return self._maxima[key]

    def _submodel_maxima(self, model: SampleModel) -> Iterator[tuple[Submodel, Maximum]]:
        for inner in submodels(model):
            maximum = self.maximum(inner.model)
            if np.isfinite(maximum.value):
                yield inner, _embedded(maximum, inner, model)


def _embedded(maximum: Maximum, inner: Submodel, model: SampleModel) -> Maximum:
    """A smaller model's maximum in a larger one's coefficients. Only on an edge does it keep its covariance."""

    def embed(coefficients: Floats) -> Floats:
        return model.join(inner.nested.embed(*inner.model.split(coefficients)))

    centred = embed(maximum.centred)
    if inner.nested.boundary is None or maximum.covariance is None:
        return Maximum(centred, maximum.value, None, maximum.limit, ())
    # An edge adds one parameter, and leaves the others as they are.
    size = inner.model.size
    places = np.array([embed(unit) - embed(np.zeros(size)) for unit in np.eye(size)]).T
    bounded = np.ones(size) if maximum.unbounded is None else ~maximum.unbounded
    covariance = places @ maximum.covariance @ places.T
    return replace(maximum, centred=centred, covariance=covariance, unbounded=places @ bounded == 0)
