"""Draws of a fit's coefficients, each a valid curve, and how the draws of two curves are paired."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count as counting
from itertools import islice
from math import isclose, isqrt
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from outlive.arguments import whole_number
from outlive.arrays import Bools, Floats, Ints
from outlive.curves.hazards import chunks
from outlive.errors import OutliveError
from outlive.estimation.fitted import FittedModel
from outlive.estimation.model import CovariateRows
from outlive.families.distribution import Distribution
from outlive.formula.design import Design
from outlive.seeds import derive_seed, random_stream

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


_MOST_TRIES = 30_000
"""Past this, so few normal draws are valid curves that the likelihood is sampled instead."""


class NormalDraws(NamedTuple):
    """coefficients = estimate + normals @ cholesky.T in the model's layout, unless the model bends its draws.

    `cholesky` is the covariance's lower factor. Its rows and columns for held coefficients are 0, as are
    their `normals`. `redrawn` is the share of tries that were no valid curve.
    """

    normals: Floats
    cholesky: Floats
    coefficients: Floats
    redrawn: float


def normal_draws(fit: FittedModel, count: int = DRAWS, seed: int | None = None) -> NormalDraws | None:
    """The draws behind a maximum-likelihood fit's intervals; None without a covariance or any valid draw."""
    if fit.covariance is None:
        return None
    model, random = fit.model, random_stream(fit.seed, seed or 0)
    free = np.array(model.free, np.intp)
    cholesky = np.zeros((model.size, model.size))
    cholesky[np.ix_(free, free)], rotation = _factors(fit.covariance, free, fit)

    def attempt(size: int) -> tuple[Floats, Bools]:
        normals = np.zeros((size, model.size))
        normals[:, free] = even_normals(size, len(free), random) @ rotation
        return normals, valid_draws(fit, fit.coefficients + normals @ cholesky.T)

    normals, valid = attempt(count)
    tried, passed = count, int(valid.sum())
    while len(gaps := np.flatnonzero(~valid)):
        if tried > _MOST_TRIES + 10 * count:
            return None
        more, usable = attempt(min(len(gaps) * tried // max(passed, 1) + 100, 20_000))
        found = more[usable][: len(gaps)]
        normals[gaps[: len(found)]], valid[gaps[: len(found)]] = found, True
        tried, passed = tried + len(more), passed + int(usable.sum())
    drawn = model.transform_draws(fit.coefficients, fit.coefficients + normals @ cholesky.T)
    return NormalDraws(normals, cholesky, drawn, 1 - passed / tried)


def cholesky_factor(fit: FittedModel, free: Sequence[int]) -> Floats:
    """The lower Cholesky factor of some coefficients' covariance."""
    return _factors(np.asarray(fit.covariance), np.array(free, np.intp), fit)[0]


def _factors(covariance: Floats, free: Ints, fit: FittedModel) -> tuple[Floats, Floats]:
    """The lower Cholesky factor, and a rotation of the normals that undoes the order of a formula's terms.

    Together they are the symmetric root of the correlation, with effects in the order of their z values.
    It exists even where the covariance is singular.
    """
    covariance = covariance[np.ix_(free, free)]
    errors = np.sqrt(covariance.diagonal()).clip(min=1e-150)
    variances, axes = np.linalg.eigh(covariance / np.outer(errors, errors))
    strength = np.where(np.isin(free, fit.model.baselines), np.inf, fit.coefficients[free] / errors)
    root = (axes * np.sqrt(variances.clip(min=0.0))) @ axes.T
    rotation, upper = np.linalg.qr(root[np.argsort(-strength, kind="stable")])
    signs = np.where(upper.diagonal() < 0, -1.0, 1.0)
    return errors[:, None] * upper.T * signs, rotation * signs


def covariate_rows(rows: CovariateRows) -> Floats:
    """Every number that tells one row's curve from another's, with a row for each."""
    return design_rows([rows.design, *rows.ancillary.values()], len(rows))


def design_rows(designs: Sequence[Design], length: int) -> Floats:
    """The columns and offsets of any number of designs, side by side."""
    offsets = [design.offset for design in designs if design.offset is not None]
    return np.vstack([np.empty((0, length)), *(design.columns for design in designs), *offsets]).T


def valid_draws(fit: FittedModel, coefficients: Floats) -> Bools:
    """Which rows are valid curves: at the default profiles, or at the baselines where covariates cannot matter."""
    model = fit.model
    if not (model.has_ancillary or (model.varying and not model.family.is_builtin)):
        return np.asarray(Distribution(model.family, list(coefficients.T[model.baselines])).valid)
    rows = fit.default_profiles
    parts = (coefficients[span] for span in chunks(len(coefficients), len(rows)))
    return np.concatenate([model.distribution(part, rows).valid.all(axis=-1) for part in parts])


@dataclass(frozen=True, eq=False)
class Draws:
    """A fit's draws, made when first needed: from its bootstrap, its posterior, its likelihood, or normal ones."""

    fit: FittedModel
    asked: int | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        check_simulation(DRAWS if self.asked is None else self.asked, self.seed)

    @property
    def count(self) -> int:
        """The number of draws. A bootstrap has one for each resample."""
        if (bootstrap := self.fit.bootstrap) is None:
            return self.asked or DRAWS
        return min(len(bootstrap.draws), self.asked or len(bootstrap.draws))

    @cached_property
    def stream(self) -> int:
        """The seed of the draws."""
        return self.fit.bootstrap.seed if self.fit.bootstrap else derive_seed(self.fit.seed, self.seed or 0)

    @property
    def origin(self) -> int:
        """Shared by the copies of a fit, and by fits that were resampled together."""
        return (self.fit.bootstrap or self.fit).identity

    @cached_property
    def key(self) -> int:
        """Equal for two objects that hold the same draws."""
        return derive_seed(self.fit.identity, self.stream, self.count)

    @property
    def exist(self) -> bool:
        """False without a covariance."""
        return self.fit.covariance is not None

    @cached_property
    def normal(self) -> NormalDraws | None:
        """The normal draws, if they are the ones to use."""
        fit = self.fit
        if fit.bootstrap or fit.posterior or not fit.is_normal:
            return None
        return normal_draws(fit, self.count, self.seed)

    @cached_property
    def coefficients(self) -> Floats | None:
        """A draw in each row, or None if the fit has no intervals."""
        fit = self.fit
        if fit.bootstrap:
            return fit.bootstrap.draws[: self.count]
        if not self.exist:
            return None
        if self.normal:
            return self.normal.coefficients
        pool = fit.posterior.draws if fit.posterior else fit.likelihood_draws(self.count)
        if self.seed:
            pool = random_stream(self.seed).permutation(pool)
        drawn = pool[: self.count]
        # Sorted first, so that the order in which they are stored changes nothing.
        order = np.argsort(drawn[:, fit.model.baselines].sum(axis=1))
        return drawn[np.resize(np.random.default_rng(self.stream).permutation(order), self.count)]

    @property
    def pool_to_keep(self) -> Floats | None:
        """The likelihood's draws, if limits rest on them, since they cannot be made again without the rows."""
        fit = self.fit
        if fit.posterior or not self.exist or (not fit.unbounded and (fit.bootstrap or self.normal)):
            return None
        return fit.likelihood_draws()

    @property
    def redrawn(self) -> float:
        """The share of tries that were no valid curve."""
        return 0.0 if self.normal is None else self.normal.redrawn

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know about the intervals."""
        fit, name = self.fit, self.fit.model.family.name
        if not self.exist:
            cause = (
                "fit has only a degenerate limit" if fit.degenerate else "was published without a covariance"
            )
            return (f"There are no intervals, because the {name} {cause}.",)
        if not (self.normal or fit.bootstrap or fit.posterior):
            return (
                f"The {name} likelihood is far from normal, so its limits come from draws that follow it.",
            )
        if self.redrawn:
            return (f"{100 * self.redrawn:.2g}% of the {name} draws were no valid curve, and were redrawn.",)
        return ()


class DrawSource(NamedTuple):
    """A fit whose draws have been moved round by `shift` places. `signature` sums up its model and the profile."""

    draws: Draws
    signature: int
    shift: int = 0

    def shares_draws_with(self, other: "DrawSource") -> bool:
        """Whether two fits to identical records are for different patients, yet share their draws.

        Other profiles under the same likelihood are taken for one fit made twice, and stay correlated.
        """
        if self.shift != other.shift or self.draws.stream != other.draws.stream:
            return False
        same_fit = isclose(self.draws.fit.loglik, other.draws.fit.loglik, rel_tol=1e-9)
        return self.signature == other.signature or not same_fit

    def shifted(self, places: int) -> "DrawSource":
        """Moved further round."""
        return self._replace(shift=self.shift + places)


def shift_between(first: Collection[DrawSource], second: Collection[DrawSource]) -> int:
    """How far to move the second curve's draws, so that one fit's stay paired and separate fits' do not.

    Draws are in random order, so a move of one place is enough to make them independent.
    """
    pairs = [(one, other) for one in first for other in second]
    for one, other in pairs:
        if one.draws.origin == other.draws.origin:
            if one.draws.stream != other.draws.stream:
                raise OutliveError("Curves from one fit must share their draws. Give both the same seed=.")
            return one.shift - other.shift
    shift = 0
    while any(one.shares_draws_with(other.shifted(shift)) for one, other in pairs):
        shift += 1
    return shift
