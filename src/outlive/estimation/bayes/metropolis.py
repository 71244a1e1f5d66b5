"""Metropolis steps for a whole population of points at once."""

import numpy as np

from outlive.arrays import Floats
from outlive.estimation.bayes.target import LogPosterior

_STEPS, _REFIT_EVERY = 60, 5
_KEPT = (44, _STEPS - 1)
_ACCEPTANCE = 0.3
"""The share of accepted steps to aim for, which is near the best in many dimensions."""


def metropolis(target: LogPosterior, points: Floats, random: np.random.Generator) -> Floats:
    """Move each of some points near the posterior along a Markov chain of its own, and give two of its later states.

    A proposal is Crank–Nicolson's: it keeps a normal distribution fitted to all the points. So its steps need
    not shrink as parameters are added, but only as the posterior departs from normality.
    """
    densities, size, kept = target.values(points)[0], 0.5, []
    for step in range(_STEPS):
        if step % _REFIT_EVERY == 0:
            centre = points.mean(axis=0)
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
            root = axes * np.sqrt(variances.clip(min=1e-12 * variances[-1]))
            standard = np.linalg.solve(root, (points - centre).T).T
        proposed = np.sqrt(1 - size**2) * standard + size * random.standard_normal(standard.shape)
        trial = target.values(centre + proposed @ root.T)[0]
        log_ratios = trial - densities + (np.vecdot(proposed, proposed) - np.vecdot(standard, standard)) / 2
        accepted = -random.standard_exponential(len(points)) < log_ratios
        standard[accepted], densities[accepted] = proposed[accepted], trial[accepted]
        points, size = centre + standard @ root.T, min(size * np.exp(accepted.mean() - _ACCEPTANCE), 1.0)
        if step in _KEPT:
            kept.append(points)
    return np.vstack(kept)
