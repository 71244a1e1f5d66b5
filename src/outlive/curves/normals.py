"""Seeded random streams, and standard normal draws that are spread more evenly than chance."""

from itertools import count as counting
from itertools import islice
from math import isqrt
from numbers import Integral

import numpy as np
from scipy.special import ndtri

from outlive.arguments import whole_number
from outlive.arrays import Floats
from outlive.errors import OutliveError

DRAWS = 1000
MOST_DRAWS = 100_000


def check_simulation(count: int, seed: int | None, name: str = "draws") -> None:
    """Refuse a number of draws, or a seed, that cannot be used."""
    whole_number(count, name, 2, MOST_DRAWS)
    if not (seed is None or isinstance(seed, Integral)):
        raise OutliveError(f"seed must be a whole number, not {seed!r}.")


def even_normals(count: int, size: int, random: np.random.Generator) -> Floats:
    """`count` rows of `size` standard normals with mean 0 and covariance I, from scrambled Hammersley points.

    The rows are shuffled: two evenly spread sets that were paired in order would not be independent.

    >>> np.cov(even_normals(500, 2, np.random.default_rng(1)).T, bias=True).round(9) + 0
    array([[1., 0.],
           [0., 1.]])
    """
    scores = ndtri((np.arange(count) + 0.5) / count)
    normals = np.repeat(scores[:, None], size, axis=1)
    primes = (n for n in counting(2) if all(n % d for d in range(2, isqrt(n) + 1)))
    for column, base in enumerate(islice(primes, max(size - 1, 0)), 1):
        normals[_radical_inverse(count, base, random).argsort(), column] = scores
    if count > 4 * size:
        variances, axes = np.linalg.eigh(normals.T @ normals / count)
        normals = normals @ (axes / np.sqrt(variances)) @ axes.T
    return random.permutation(normals)


def _radical_inverse(count: int, base: int, random: np.random.Generator) -> Floats:
    """The digits of 0, 1, 2, ... mirrored about the point, each permuted according to those before it."""
    index, points, place = np.arange(count), np.zeros(count), 1
    while place < count:
        shuffles = random.permuted(np.tile(np.arange(base), (place, 1)), axis=1)
        points += shuffles[index % place, index // place % base] / (place * base)
        place *= base
    return points
