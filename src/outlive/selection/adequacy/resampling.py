"""Records in a standard order, and random streams for them, so that row order and workers cannot matter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.data.sample import Sample

SMALLEST_ARM = 20
_BATCH, _BATCH_CELLS = 50, 100_000


@dataclass(frozen=True)
class Batch:
    """Some resamples, with a random stream of their own."""

    size: int
    entropy: tuple[int, ...]

    def random(self) -> np.random.Generator:
        """The stream, from its start."""
        return np.random.default_rng(self.entropy)


def batches(sample: Sample, resamples: int, seed: int, purpose: int) -> list[Batch]:
    """Split the resamples. The streams depend on the data, but not on their time unit."""
    outcome = sample.outcome
    size = int(np.clip(_BATCH_CELLS // sample.n, 1, _BATCH))
    mark = round(1e6 * float(np.average(outcome.lower, weights=outcome.counts)) / outcome.follow_up)
    return [
        Batch(min(size, resamples - start), (seed, purpose, sample.n, outcome.events, mark, start))
        for start in range(0, resamples, size)
    ]


def arm_codes(sample: Sample) -> Ints:
    """Each row's arm, with those of fewer than 20 subjects taken together."""
    codes = sample.groups().codes
    small = np.bincount(codes, sample.outcome.counts) < SMALLEST_ARM
    merged: Ints = np.unique(np.where(small[codes], -1, codes), return_inverse=True)[1]
    return merged


def standard_order(samples: Sequence[Sample], leading: Ints | None = None) -> tuple[Ints, Floats]:
    """Sort the rows that some samples share by all that is known of them.

    Gives one row for each run of identical ones, and the number of records in the run.
    """
    keys = [*([] if leading is None else [leading]), *(key for sample in samples for key in _keys(sample))]
    if (units := units_of(samples[0])) is not None:
        keys.append(units)
    order = np.lexsort(keys[::-1])
    new = np.zeros(len(order), dtype=bool)
    new[0] = True
    for key in keys:
        new[1:] |= key[order[1:]] != key[order[:-1]]
    counts = samples[0].outcome.counts
    totals = np.bincount(new.cumsum() - 1, None if counts is None else counts[order])
    return order[new], totals.astype(float)


def _keys(sample: Sample) -> Iterator[Floats | Ints]:
    outcome, background = sample.outcome, sample.background
    arrays: list[Floats | Ints | None] = [outcome.lower, outcome.upper, outcome.entry, outcome.truncation]
    for design in (sample.design, *sample.ancillary.values()):
        arrays += [*design.columns, design.offset]
    arrays += [outcome.sampling_weights, background.hazard if background else None]
    if sample.mortality:
        arrays += [sample.mortality.age, sample.mortality.sex]
    return (array for array in arrays if array is not None)


def units_of(sample: Sample) -> Ints | None:
    """The codes of the clusters, or else of the subjects, where rows are not independent."""
    return sample.subject if sample.cluster is None else sample.cluster


def counted(sample: Sample, rows: Ints, counts: Floats | None) -> Sample:
    """Some rows with new counts, and without the clusters and subjects that only standard errors need."""
    taken = sample.take(rows)
    return replace(taken, outcome=replace(taken.outcome, counts=counts), cluster=None, subject=None)
