"""The search for a model's highest regular maximum, shared among the models of one sample."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.sample import Sample
from outlive.estimation.expedition import Maximum, MultiStart
from outlive.estimation.inner import Submodel, submodels
from outlive.estimation.model import SampleModel
from outlive.estimation.terrain import Objective
from outlive.families.landmarks import TimeSummary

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
