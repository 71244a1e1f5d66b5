"""How often each candidate ranks first when the subjects are resampled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.sample import Sample
from outlive.estimation.search import Search
from outlive.selection.adequacy.refit import FIT_ERRORS, ModelSpec
from outlive.selection.adequacy.resampling import Batch, arm_codes, counted, standard_order, units_of
from outlive.selection.criteria import aic

_TIE = 1e-6


@dataclass(frozen=True, eq=False)
class SelectionBootstrap:
    """One group's candidates. `rows` lists the same records in each sample, and `counts` their frequencies.

    Whole `units` are drawn where there are clusters or subjects, and otherwise records within each arm.
    """

    recipes: Sequence[ModelSpec]
    rows: Mapping[Sample, Ints]
    counts: Floats
    arms: Ints
    units: Ints | None

    @classmethod
    def of(cls, recipes: Sequence[ModelSpec]) -> "SelectionBootstrap":
        """Pair the records of fits that were made apart by position or, in another order, by their times."""
        samples = list(dict.fromkeys(recipe.estimate.model.sample for recipe in recipes))
        first = samples[0]
        if all(_same_order(first, sample) for sample in samples):
            order, counts = standard_order(samples)
            rows, arms = dict.fromkeys(samples, order), max(map(arm_codes, samples), key=np.max)[order]
        else:
            runs = {sample: standard_order([sample]) for sample in samples}
            rows = {sample: order.repeat(counts.astype(int)) for sample, (order, counts) in runs.items()}
            counts, arms = np.ones(len(rows[first])), np.zeros(len(rows[first]), np.intp)
        units = units_of(first)
        if units is not None:
            _, firsts, codes = np.unique(units[rows[first]], return_index=True, return_inverse=True)
            units = firsts.argsort().argsort()[codes]
        return cls(recipes, rows, counts, arms, units)

    def wins(self, batch: Batch) -> Floats:
        """Each candidate's first places by AIC. A tie is shared, and a degenerate limit cannot win."""
        random, wins = batch.random(), np.zeros(len(self.recipes))
        for _ in range(batch.size):
            counts = self._resampled(random)
            kept = counts > 0
            searches = {
                whole: _search(counted(whole, rows[kept], counts[kept])) for whole, rows in self.rows.items()
            }
            values = np.array(
                [_aic(recipe, searches[recipe.estimate.model.sample]) for recipe in self.recipes]
            )
            if values.min() < np.inf:
                first = values <= values.min() + _TIE
                wins += first / first.sum()
        return wins

    def _resampled(self, random: np.random.Generator) -> Floats:
        if self.units is not None:
            size = self.units.max() + 1
            return self.counts * np.bincount(random.integers(size, size=size), minlength=size)[self.units]
        counts = np.zeros(len(self.counts))
        for arm in range(self.arms.max() + 1):
            own = self.counts[inside := self.arms == arm]
            counts[inside] = random.multinomial(round(own.sum()), own / own.sum())
        return counts


def _same_order(one: Sample, other: Sample) -> bool:
    pairs = ((getattr(each.outcome, name) for each in (one, other)) for name in ("lower", "upper", "counts"))
    return all(np.array_equal(*pair) for pair in pairs)


def _search(sample: Sample) -> Search | None:
    return Search(sample) if sample.outcome.events else None


def _aic(recipe: ModelSpec, search: Search | None) -> float:
    if search is None:
        return np.inf
    try:
        model = recipe.model(search.sample)
        maximum = search.maximum(model)
    except FIT_ERRORS:
        return np.inf
    return np.inf if maximum.covariance is None else aic(maximum.value, model.k)
