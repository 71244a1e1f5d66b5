"""One parameter's posterior density."""

from typing import NamedTuple

import numpy as np

from outlive.arrays import Floats
from outlive.estimation.bayes.importance import arviz_stats
from outlive.families.parameter import Link


class Marginal(NamedTuple):
    """The density on a grid, with the median and the 95% interval."""

    grid: Floats
    density: Floats
    median: float
    lower: float
    upper: float


def is_long_tailed(draws: Floats, link: Link) -> bool:
    """Whether a positive parameter ranges so widely that a few draws decide its mean."""
    return link is Link.LOG and not (draws / draws.max()).std() < 2 * (draws / draws.max()).mean()


def marginal(draws: Floats) -> Marginal:
    """A kernel estimate over all but the outermost draws, which would squash the rest of a long tail."""
    least, lower, upper, most = np.quantile(draws, [0.002, 0.025, 0.975, 0.998])
    inside = draws[(draws >= least) & (draws <= most)]
    grid, density, _ = arviz_stats().kde((inside - least) / (most - least), bw="silverman", bw_fct=1.3)
    share = len(inside) / len(draws) / (most - least)
    return Marginal(least + grid * (most - least), density * share, float(np.median(draws)), lower, upper)
