"""How a posterior is to be sampled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict


class SamplingOptions(TypedDict, total=False):
    """The options of `fit` and `compare` that concern the posterior."""

    priors: Mapping[str, object] | None
    seed: int | None


@dataclass(frozen=True)
class Sampling:
    """`method` is "bayes" or "hmc"."""

    method: str
    priors: Mapping[str, object] | None = None
    seed: int | None = None
