"""A fitted model apart from its data: all that a prediction needs."""

from collections.abc import Mapping
from dataclasses import dataclass

from outlive.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Posterior:
    """`draws` has an equally weighted draw of the coefficients in each row, in random order.

    `criteria` holds "dic", "p_dic", "waic" and "looic", on the deviance scale. `description` is lines
    to print: the priors, any outside evidence and the sampler's checks. `draws[chains]` is indexed by chain
    and step.
    """

    draws: Floats
    criteria: Mapping[str, float]
    description: tuple[str, ...]
    priors: Mapping[str, str]
    diagnostics: Mapping[str, float]
    chains: Ints
