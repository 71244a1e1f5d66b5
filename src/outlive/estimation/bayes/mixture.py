"""The proposal: a mixture of multivariate t distributions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log, pi

import numpy as np
from scipy import special

from outlive.arrays import Floats
from outlive.estimation.newton import NewtonResult

_EM_STEPS = 20
_HEAVY = 4.0
_WIDEST = 10.0
"""The largest standard deviation of a mode's approximation, in any direction."""


@dataclass(frozen=True, eq=False)
class Component:
    """centre + root @ t, for a standard t with `freedom` degrees of freedom. `share` is its weight."""

    share: float
    centre: Floats
    root: Floats
    freedom: float

    @cached_property
    def _inverse(self) -> tuple[Floats, float]:
        k, freedom = len(self.centre), self.freedom
        constant = lgamma((freedom + k) / 2) - lgamma(freedom / 2) - k / 2 * log(freedom * pi)
        return np.linalg.inv(self.root).T.astype(float), constant - np.linalg.slogdet(self.root)[1]

    def log_density(self, points: Floats) -> Floats:
        """At points in rows."""
        inverse, constant = self._inverse
        standard = (points - self.centre) @ inverse
        distance: Floats = np.einsum("ij,ij->i", standard, standard)
        return constant - (self.freedom + len(self.centre)) / 2 * np.log1p(distance / self.freedom)

    def widened(self, share: float, factor: float) -> "Component":
        """A heavy-tailed copy, which keeps importance weights bounded and finds what lies further out."""
        return Component(share * self.share, self.centre, factor * self.root, _HEAVY)


@dataclass(frozen=True, eq=False)
class Proposal:
    """Components in proportion to their shares."""

    components: Sequence[Component]

    @cached_property
    def shares(self) -> Floats:
        """They sum to 1."""
        shares: Floats = np.array([each.share for each in self.components])
        return shares / float(shares.sum())

    def parts(self, points: Floats) -> Floats:
        """A row for each component: the log of its share times its density."""
        pairs = zip(self.components, self.shares, strict=True)
        return np.array([each.log_density(points) + log(share) for each, share in pairs])

    def log_density(self, points: Floats) -> Floats:
        """At points in rows."""
        parts = self.parts(points)
        top = parts.max(axis=0)
        density: Floats = top + np.log(np.exp(parts - top).sum(axis=0))
        return density

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """From a scrambled Sobol sequence, which covers the distribution more evenly than chance does."""
        from scipy.stats import qmc

        sobol = qmc.Sobol(len(self.components[0].centre) + 1, rng=random)
        uniform = sobol.random_base2((int(count) - 1).bit_length())[:count] + 2.0**-31
        chosen, points = (
            np.searchsorted(self.shares.cumsum()[:-1], uniform[:, 0]),
            special.ndtri(uniform[:, 1:]),
        )
        for index, each in enumerate(self.components):
            rows = np.flatnonzero(chosen == index)
            radius = np.sqrt(each.freedom / random.chisquare(each.freedom, (len(rows), 1)))
            points[rows] = each.centre + radius * points[rows] @ each.root.T
        return points


def at_modes(modes: Sequence[NewtonResult]) -> list[Component]:
    """Laplace's approximation at each mode. Shares follow their masses, but leave none out."""
    roots = []
    for mode in modes:
        curvatures, axes = np.linalg.eigh(-mode.hessian)
        # The symmetric root does not depend on the eigenvectors' signs.
        roots.append(axes / np.sqrt(np.maximum(np.abs(curvatures), _WIDEST**-2)) @ axes.T)
    masses = np.array([mode.value + np.linalg.slogdet(r)[1] for mode, r in zip(modes, roots, strict=True)])
    shares = np.maximum(np.exp(masses - masses.max()), 0.03)
    freedom = 30.0 + 3 * len(modes[0].point)
    return [
        Component(share, mode.point, root, freedom)
        for share, mode, root in zip(shares / shares.sum(), modes, roots, strict=True)
    ]


def fit_components(
    points: Floats, weights: Floats, count: int, random: np.random.Generator
) -> list[Component]:
    """Up to `count` components for weighted points, by expectation–maximisation."""
    k, effective = points.shape[1], 1 / (weights @ weights)
    overall = np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0))
    root, freedom = np.linalg.cholesky(overall).astype(float), 8.0 + k
    seeds = points[random.choice(len(points), count, replace=False, p=weights)]
    components = [Component(1.0, seed, root, freedom) for seed in seeds]
    for _ in range(_EM_STEPS if count > 1 else 1):
        members = special.softmax(Proposal(components).parts(points), axis=0) * weights
        components = []
        for member in members[members.sum(axis=1) > 0.002]:
            share = member.sum()
            centre = member @ points / share
            spread = (points - centre).T * member @ (points - centre) / share
            # A component with few points leans on the overall shape, so that it cannot collapse.
            lean = 1 / (1 + share * effective)
            components.append(
                Component(share, centre, np.linalg.cholesky((1 - lean) * spread + lean * overall), freedom)
            )
    return components
