"""The search for a model's highest regular maximum, shared among the models of one sample."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.sample import Sample
from outlive.estimation.expedition import Expedition, Peak
from outlive.estimation.inner import Inner, inner_models
from outlive.estimation.model import Model
from outlive.estimation.terrain import Terrain
from outlive.families.landmarks import Landmarks

_SCOUT_ROWS, _SCOUT_EVENTS = 6000, 600


class Search:
    """Remembers each model's peak, because larger families start from the ones that they contain.

    A `scout` makes the same search on some of the rows, and leaves the whole only a few steps to take.
    A large sample gets a random one.
    """

    def __init__(self, sample: Sample, rows: Ints | None = None, landmarks: Landmarks | None = None) -> None:
        self.sample, self._rows = sample, rows
        self.landmarks = landmarks or Landmarks.of(sample.outcome)
        self._peaks: dict[Hashable, Peak] = {}
        self._scout: Search | None = None
        if rows is None and (length := len(sample)) >= 4 * _SCOUT_ROWS:
            size = max(_SCOUT_ROWS, _SCOUT_EVENTS * length // int(np.count_nonzero(sample.outcome.failed)))
            if length >= 4 * size:
                self.scout_with(np.unique(np.random.default_rng(0).integers(length, size=size)))

    def scout_with(self, rows: Ints) -> None:
        """Explore these rows first."""
        self._scout = Search(self.sample, rows, self.landmarks)

    def peak(self, model: Model) -> Peak:
        """The highest regular maximum that is at least every nested fit, or else the highest value reached."""
        key = (model.family, model.designs, tuple(model.fixed.items()))
        if key not in self._peaks:
            with np.errstate(all="ignore"):
                terrain = Terrain(model, self.landmarks, self._rows)
                expedition = Expedition(terrain, [] if terrain.concave else list(self._inner_peaks(model)))
                scouted = None if self._scout is None else self._scout.peak(model).maxima
                self._peaks[key] = expedition.explore() if scouted is None else expedition.follow(scouted)
        return self._peaks[key]

    def _inner_peaks(self, model: Model) -> Iterator[tuple[Inner, Peak]]:
        for inner in inner_models(model):
            peak = self.peak(inner.model)
            if np.isfinite(peak.value):
                yield inner, _embedded(peak, inner, model)


def _embedded(peak: Peak, inner: Inner, model: Model) -> Peak:
    """A smaller model's peak in a larger one's coefficients. Only on an edge does it keep its covariance."""

    def embed(coefficients: Floats) -> Floats:
        return model.join(inner.nested.embed(*inner.model.split(coefficients)))

    centred = embed(peak.centred)
    if inner.nested.edge is None or peak.covariance is None:
        return Peak(centred, peak.value, None, peak.limit, ())
    # An edge adds one parameter, and leaves the others as they are.
    size = inner.model.size
    places = np.array([embed(unit) - embed(np.zeros(size)) for unit in np.eye(size)]).T
    bounded = np.ones(size) if peak.unbounded is None else ~peak.unbounded
    covariance = places @ peak.covariance @ places.T
    return replace(peak, centred=centred, covariance=covariance, unbounded=places @ bounded == 0)
