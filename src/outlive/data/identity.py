"""Whether two samples hold the same records, whatever their order."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from outlive.arrays import Floats

if TYPE_CHECKING:
    from outlive.data.sample import Outcome, Sample


def digest(outcome: "Outcome", extra: Floats | None = None) -> int:
    """The sum, modulo 2⁶⁴, of a hash of each record's times and `extra` value. A count repeats its record."""
    hashes = np.zeros(len(outcome), np.uint64)
    parts = (outcome.lower, outcome.upper, outcome.entry, outcome.truncation, extra)
    for values, absent in zip(parts, (0.0, 0.0, 0.0, np.inf, 1.0), strict=True):
        # Adding zero turns -0.0 into 0.0.
        hashes ^= (np.array([absent]) if values is None else values + 0.0).view(np.uint64)
        _mix(hashes)
    if outcome.counts is not None:
        hashes *= outcome.counts.astype(np.uint64)
    return int(hashes.sum())


def difference(first: "Sample", second: "Sample") -> str | None:
    """Why the likelihoods of two samples cannot be compared, as a clause, or None if they can."""
    one, other = first.outcome, second.outcome
    if first.time_unit and second.time_unit and first.time_unit != second.time_unit:
        return f"they use another time unit ({first.time_unit} and {second.time_unit})"
    if one is not other and first.records_digest != second.records_digest:
        return _other_times(first, second)
    if (one.sampling_weights is None) != (other.sampling_weights is None) or not _same(
        first, one.sampling_weights, second, other.sampling_weights
    ):
        return "they use other weights"
    hazards = [_partial_background(sample) for sample in (first, second)]
    if (hazards[0] is None) != (hazards[1] is None):
        return "only one has a column of background hazards, which leaves a term out of its likelihood"
    if not _same(first, hazards[0], second, hazards[1]):
        return "they use other background hazards"
    if first.n != second.n:
        return f"they count subjects differently (n = {first.n:,} and {second.n:,})"
    return None


def _same(first: "Sample", one: Floats | None, second: "Sample", other: Floats | None) -> bool:
    return one is other or digest(first.outcome, one) == digest(second.outcome, other)


def _partial_background(sample: "Sample") -> Floats | None:
    """A column of expected hazards. With a life table the likelihood is whole, like an all-cause one."""
    background = sample.background
    return None if background is None or background.cumhaz is not None else background.hazard


def _other_times(first: "Sample", second: "Sample") -> str:
    one, other = first.outcome, second.outcome
    if len(one) == len(other) and one.events == other.events and one.follow_up and other.follow_up:
        ratio = other.follow_up / one.follow_up
        if abs(ratio - 1) > 1e-6 and np.allclose(np.sort(one.lower) * ratio, np.sort(other.lower), 1e-3, 0):
            return f"they use another time unit (times differ by a factor of {max(ratio, 1 / ratio):.5g})"
    if (first.n, one.events) == (second.n, other.events):
        return "they use other rows (as many, but with different times or censoring)"
    sizes = f"{first.n:,} with {one.events:,} events, and {second.n:,} with {other.events:,}"
    return f"they use other rows ({sizes})"


def _mix(hashes: NDArray[np.uint64]) -> None:
    """Scramble in place, with the constants of SplitMix64."""
    hashes += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(factor)
