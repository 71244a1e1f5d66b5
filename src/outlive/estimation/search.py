"""The search for a model's highest regular maximum, shared among the models of one sample."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.sample import Sample
from outlive.estimation.limits import name_limit
from outlive.estimation.model import Model
from outlive.estimation.newton import Summit
from outlive.estimation.terrain import End, Terrain
from outlive.families.family import Blocks, Nested, Start
from outlive.families.landmarks import Landmarks

_SCOUT_ROWS, _SCOUT_EVENTS = 6000, 600
_FEW_EVENTS = 25
_HOPELESS = 3.0
"""How far below the best log-likelihood a path is abandoned."""


@dataclass(frozen=True, eq=False)
class Peak:
    """The outcome of a search, in centred coefficients. Without a regular maximum, `limit` names the reason.

    `higher` is a degenerate limit above a regular maximum, with its log-likelihood. `maxima` holds the
    points of every regular maximum found.
    """

    centred: Floats
    value: float
    covariance: Floats | None
    limit: str | None
    higher: tuple[str, float] | None
    constrained: bool
    maxima: Sequence[Floats]


class Search:
    """Remembers each model's peak, because larger families start from the ones that they contain."""

    def __init__(self, sample: Sample, rows: Ints | None = None, landmarks: Landmarks | None = None) -> None:
        self.sample, self._rows = sample, rows
        self.landmarks = landmarks or Landmarks.of(sample.outcome)
        self._peaks: dict[Hashable, Peak] = {}

    @cached_property
    def scout(self) -> "Search | None":
        """The same search on a random part of a large sample, which leaves the whole only a few steps to take."""
        length = len(self.sample)
        if self._rows is not None or length < 4 * _SCOUT_ROWS:
            return None
        size = max(_SCOUT_ROWS, _SCOUT_EVENTS * length // int(np.count_nonzero(self.sample.outcome.failed)))
        if length < 4 * size:
            return None
        return Search(
            self.sample, np.unique(np.random.default_rng(0).integers(length, size=size)), self.landmarks
        )

    def peak(self, model: Model) -> Peak:
        """The highest regular maximum that is at least every nested fit, or else the highest value reached."""
        key = (model.family, model.designs, tuple(model.fixed.items()))
        if key not in self._peaks:
            with np.errstate(all="ignore"):
                self._peaks[key] = _Expedition(self, Terrain(model, self.landmarks, self._rows)).run()
        return self._peaks[key]


class _Expedition:
    """The climbs made for one model."""

    def __init__(self, search: Search, terrain: Terrain) -> None:
        self.search, self.terrain, self.model = search, terrain, terrain.model
        self.ends: list[End] = []
        self.best: End | None = None
        self.nested_top = -np.inf
        weights = self.model.sample.outcome.weights
        self.unit = 1.0 if weights is None else float(weights.mean())
        """One point of log-likelihood, on the scale of the weights."""

    def run(self) -> Peak:
        terrain, model, scout = self.terrain, self.model, self.search.scout
        for point in () if scout is None else scout.peak(model).maxima:
            self._climb(point)
        if terrain.concave:
            if self.best is None:
                self._climb(terrain.start(next(iter(model.family.starts(terrain.landmarks)))))
            return self._conclude([])
        inner = sorted(self._inner(), key=lambda pair: -pair[1].value)
        floors = [] if model.fixed or model.has_offset else inner
        self.nested_top = max((peak.value for _, peak in floors), default=-np.inf)
        thorough = scout is None and (self.rough or not floors)
        for nested, peak in inner:
            if thorough or self.highest < peak.value or (nested.edge and scout is None):
                self._climb(self._inside(nested, peak))
        for start in model.family.starts(terrain.landmarks) if thorough or not self.ends else ():
            self._walk([start], anywhere=True)
        if scout is None:
            self._probe()
        if thorough and terrain.landmarks.events < _FEW_EVENTS:
            self._scatter()
        return self._conclude(floors)

    @property
    def highest(self) -> float:
        """The highest log-likelihood reached, at a maximum or on the way to a limit."""
        return max((end.value for end in self.ends), default=-np.inf)

    @property
    def rough(self) -> bool:
        """Whether there may be several maxima even when the law's shapes are held."""
        return self.terrain.conditioned or self.model.family.multimodal or self._has_ancillary

    @property
    def _has_ancillary(self) -> bool:
        return any(d is not None for j, d in enumerate(self.model.designs) if j != self.model.family.location)

    def _inner(self) -> Iterator[tuple[Nested, Peak]]:
        """The fits to start from: smaller families, and this one without ancillary effects or fixed values."""
        model, family = self.model, self.model.family
        nestings = [] if model.fixed else list(family.nested())
        if model.fixed or self._has_ancillary:
            kept = family.parameter_names if model.fixed else [family.parameter_names[family.location]]
            nestings.append(Nested(family, lambda *blocks: blocks, dict(zip(kept, kept, strict=True))))
        designs = dict(zip(family.parameter_names, model.designs, strict=True))
        for nested in nestings:
            carried = (designs.get(nested.carries.get(name, "")) for name in nested.family.parameter_names)
            smaller = Model(nested.family, model.sample, tuple(carried))
            peak = self.search.peak(smaller)
            if np.isfinite(peak.value):
                yield nested, replace(peak, centred=model.join(nested.embed(*smaller.split(peak.centred))))

    def _inside(self, nested: Nested, peak: Peak) -> Floats:
        """The point of a nested fit, moved off the edge if it lies on one."""
        blocks: Blocks = self.model.split(peak.centred)
        if nested.edge is not None:
            names = self.model.family.parameter_names
            blocks = [
                [nested.edge.inside] if n == nested.edge.parameter else b
                for n, b in zip(names, blocks, strict=True)
            ]
        return self.terrain.point(blocks)

    def _climb(self, start: Floats) -> None:
        """Climb, unless that leads into the quadratic cap of a maximum already found."""
        known, near = [end.summit for end in self.ends if end.regular], -1e-3 * self.unit

        def familiar(point: Floats, _: float = 0.0) -> bool:
            return any((gap := summit.point - point) @ summit.hessian @ gap > near for summit in known)

        end = self.terrain.climb(start, give_up=familiar if known else None)
        if np.isfinite(end.value) and not familiar(end.summit.point):
            self.ends.append(end)
            if end.regular and (self.best is None or end.value > self.best.value):
                self.best = end

    def _walk(self, path: Sequence[Start], *, anywhere: bool = False) -> None:
        """At each station settle the free parameters, then let go of the held ones if a maximum may be near.

        Unless told to go `anywhere`, give up once the likelihood is hopelessly low.
        """
        terrain, was_rising = self.terrain, False
        for start in path:
            to_beat = self.nested_top if self.best is None else self.best.value
            floor = -np.inf if anywhere else to_beat - _HOPELESS * self.unit
            point = terrain.start(start)
            if start.hold:
                held = terrain.climb(point, hold=start.hold, give_up=partial(_falls_short, floor)).summit
                if held.value < floor:
                    return
                point = held.point
            if len(start.hold) == 1 and not (anywhere or self.rough):
                # This is one parameter's profile likelihood, and its slope says where a maximum can be.
                (position,) = terrain.positions(start.hold)
                rise = held.gradient[position] * point[position]
                passed_a_top = rise < 0 and (was_rising or held.value > to_beat)
                was_rising = rise >= 0
                # Near a limit the profile is about c - b / x², so that a little over half the rise is left.
                new_height = was_rising and held.value + 0.6 * rise > self.highest + 0.01 * self.unit
                if not (passed_a_top or (new_height and start is path[-1])):
                    continue
            self._climb(point)

    def _probe(self) -> None:
        """Walk out along each of the family's paths for as long as the likelihood stays near the best."""
        baselines = self.model.baselines
        near, errors = np.zeros(len(baselines)), np.full(len(baselines), np.inf)
        if self.best is not None:
            near = self.terrain.centred(self.best.summit.point)[baselines]
            errors = np.sqrt(self._covariance(self.best.summit).diagonal()[baselines])
        for path in self.model.family.probes(self.terrain.landmarks, near, errors):
            self._walk(path)

    def _scatter(self) -> None:
        """With few events, a handful of them can make a maximum of their own almost anywhere."""
        terrain = self.terrain
        centre = terrain.start(next(iter(self.model.family.starts(terrain.landmarks))))
        for jump in np.random.default_rng(0).normal(0, 1.5, (3, len(centre))):
            self._climb(centre + terrain.basis @ jump)
            self._climb(centre - terrain.basis @ jump)

    def _covariance(self, summit: Summit) -> Floats:
        if self.terrain.chart is None:
            return summit.covariance
        jacobian = self.terrain.jacobian(summit.point)
        return jacobian @ summit.covariance @ jacobian.T

    def _conclude(self, floors: Sequence[tuple[Nested, Peak]]) -> Peak:
        terrain, best = self.terrain, self.best
        maxima = [end.summit.point for end in self.ends if end.regular]
        runaway = max((end for end in self.ends if not end.regular), key=lambda end: end.value, default=None)
        tolerance = 1e-7 * self.unit + 1e-11 * abs(best.value if best else runaway.value if runaway else 0.0)
        # A maximum that merely equals a fit on the edge is that fit.
        bars = [peak.value + (tolerance if nested.edge else -tolerance) for nested, peak in floors]
        if best is not None and best.value >= max(bars, default=-np.inf):
            point, higher = best.summit.point, None
            if runaway is not None and runaway.value > best.value + 1e-4 * self.unit:
                higher = name_limit(terrain, runaway), runaway.value
            constrained = terrain.validity is not None and terrain.validity.binds(point)
            covariance = self._covariance(best.summit)
            return Peak(terrain.centred(point), best.value, covariance, None, higher, constrained, maxima)
        centred, value, limit = (
            np.zeros(self.model.size),
            -np.inf,
            "no starting value gave a finite likelihood",
        )
        if runaway is not None:
            centred, value, limit = (
                terrain.centred(runaway.summit.point),
                runaway.value,
                name_limit(terrain, runaway),
            )
        for (nested, peak), bar in zip(floors, bars, strict=True):
            if bar > value:
                reasons = [reason for reason in (nested.edge and nested.edge.limit, peak.limit) if reason]
                centred, value = peak.centred, peak.value
                limit = ", and ".join(dict.fromkeys(reasons)) or f"the fit reduces to {nested.family.name}"
        return Peak(centred, value, None, limit, None, False, maxima)


def _falls_short(floor: float, _: Floats, reach: float) -> bool:
    return reach < floor
