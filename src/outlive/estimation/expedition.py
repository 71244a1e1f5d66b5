"""The climbs made for one model, and the verdict on where they ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from outlive.arrays import Bools, Floats, Ints
from outlive.estimation.inner import Inner
from outlive.estimation.limits import name_limit, ordinary_limit
from outlive.estimation.newton import Summit
from outlive.estimation.terrain import End, Terrain
from outlive.families.family import Edge, Start

_FEW_EVENTS = 25
_DISTINCT = 1e-4
"""Log-likelihoods closer than this are one value, to the precision that fits are held to."""
_HOPELESS = 3.0
"""How far below the best log-likelihood a path is abandoned."""


@dataclass(frozen=True, eq=False)
class Peak:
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


class Expedition:
    """`inner` has the smaller models' peaks, already embedded in this model's coefficients."""

    def __init__(self, terrain: Terrain, inner: Sequence[tuple[Inner, Peak]]) -> None:
        self.terrain, self.model = terrain, terrain.model
        self.inner = sorted(inner, key=lambda pair: -pair[1].value)
        self.floors = [pair for pair in self.inner if pair[0].is_floor]
        self.nested_top = self.floors[0][1].value if self.floors else -np.inf
        self.ends: list[End] = []
        self.best: End | None = None

    def explore(self) -> Peak:
        """Climb from as many places as the likelihood's shape calls for."""
        terrain = self.terrain
        if terrain.concave:
            self._climb(terrain.first_start())
            return self._conclude()
        thorough = self.rough or not self.floors
        for inner, peak in self.inner:
            if thorough or inner.nested.edge or self.highest < peak.value:
                self._climb(self._inside(peak, inner.nested.edge))
        for start in self.model.family.starts(terrain.landmarks) if thorough or not self.ends else ():
            self._walk([start], anywhere=True)
        self._probe()
        if thorough and terrain.landmarks.events < _FEW_EVENTS:
            self._scatter()
        return self._conclude()

    def follow(self, maxima: Sequence[Floats]) -> Peak:
        """Climb from the maxima that exploring part of the rows found, and elsewhere only if those fall short."""
        for point in maxima:
            self._climb(point)
        for inner, peak in self.inner:
            if self.highest < peak.value:
                self._climb(self._inside(peak, inner.nested.edge))
        if self.best is None:
            self._climb(self.terrain.first_start())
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
        return unusual or self.terrain.conditioned or model.family.multimodal

    def _inside(self, peak: Peak, edge: Edge | None) -> Floats:
        """The point of a nested fit, moved off the edge if it lies on one."""
        blocks = list(self.model.split(peak.centred))
        if edge is not None:
            blocks[self.model.family.parameter_names.index(edge.parameter)] = [edge.inside]
        return self.terrain.point(blocks)

    def _climb(self, start: Floats) -> None:
        """Climb, unless that leads into the quadratic cap of a maximum already found."""
        known, near = [end.summit for end in self.ends if end.regular], -1e-3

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
            floor = -np.inf if anywhere else to_beat - _HOPELESS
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
                new_height = was_rising and held.value + 0.6 * rise > self.highest + 0.01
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
        terrain, centre = self.terrain, self.terrain.first_start()
        for jump in np.random.default_rng(0).normal(0, 1.5, (3, len(centre))):
            self._climb(centre + terrain.basis @ jump)
            self._climb(centre - terrain.basis @ jump)

    def _covariance(self, summit: Summit) -> Floats:
        if self.terrain.chart is None:
            return summit.covariance
        jacobian = self.terrain.jacobian(summit.point)
        return jacobian @ summit.covariance @ jacobian.T

    def _conclude(self) -> Peak:
        """The highest regular maximum or ordinary limit that is at least every nested fit, or else the highest end."""
        terrain, best = self.terrain, self.best
        maxima = [end.summit.point for end in self.ends if end.regular]
        runaways = sorted((end for end in self.ends if not end.regular), key=lambda end: -end.value)
        # Rounding in a sum of log-likelihoods, and what a climb leaves ungained.
        tolerance = 1e-7 + 1e-11 * abs(self.highest if self.ends else 0.0)
        # A maximum that merely equals a fit on the edge is that fit.
        bars = [peak.value + (tolerance if inner.nested.edge else -tolerance) for inner, peak in self.floors]
        bar, peak = max(bars, default=-np.inf), None
        if best is not None and best.value >= bar:
            peak, bar = self._peak(best.summit, None, maxima), best.value + _DISTINCT
        for end in runaways:
            if (
                end.value > bar - _DISTINCT
                and (limit := ordinary_limit(terrain, end))
                and limit.summit.value >= bar
            ):
                reason = (
                    end.limit.reason if end.limit and end.limit.ridge else name_limit(terrain, end.summit)
                )
                peak = self._peak(limit.summit, reason, maxima)
                peak = replace(peak, unbounded=limit.unbounded, without_hazard=limit.without_hazard)
                break
        if peak is None:
            return self._highest_limit(runaways[:1], bars, maxima)
        if runaways and runaways[0].value > peak.value + _DISTINCT:
            return replace(peak, higher=(self._reason(runaways[0]), runaways[0].value))
        return peak

    def _peak(self, summit: Summit, limit: str | None, maxima: Sequence[Floats]) -> Peak:
        validity, centred = self.terrain.validity, self.terrain.centred(summit.point)
        constrained = validity is not None and validity.binds(summit.point)
        return Peak(centred, summit.value, self._covariance(summit), limit, maxima, constrained=constrained)

    def _reason(self, end: End) -> str:
        return name_limit(self.terrain, end.summit) if end.limit is None else end.limit.reason

    def _highest_limit(
        self, runaways: Sequence[End], bars: Sequence[float], maxima: Sequence[Floats]
    ) -> Peak:
        """Where the highest climb ran off to, unless a nested fit is higher. On an edge, that fit is ordinary."""
        peak = Peak(
            np.zeros(self.model.size), -np.inf, None, "no starting value gave a finite likelihood", maxima
        )
        for end in runaways:
            peak = Peak(self.terrain.centred(end.summit.point), end.value, None, self._reason(end), maxima)
        for ((nested, *_), inner), bar in zip(self.floors, bars, strict=True):
            if bar > peak.value:
                reasons = [reason for reason in (nested.edge and nested.edge.limit, inner.limit) if reason]
                limit = ", and ".join(dict.fromkeys(reasons)) or f"the fit reduces to {nested.family.name}"
                peak = replace(inner, limit=limit, maxima=maxima)
        return peak


def _falls_short(floor: float, _: Floats, reach: float) -> bool:
    return reach < floor
