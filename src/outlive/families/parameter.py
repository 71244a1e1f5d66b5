"""A family's parameters, and the scales on which they are estimated."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np
from scipy import special

from outlive.errors import OutliveError
from outlive.families.jet import Values


class Link(Enum):
    """The map from a parameter's natural scale to its estimation scale, the whole real line."""

    IDENTITY = "real"
    LOG = "positive"
    LOGIT = "probability"

    def apply(self, natural: Values) -> Values:
        """To the estimation scale. A value out of range gives NaN."""
        with np.errstate(all="ignore"):
            return (
                natural if self is Link.IDENTITY else (np.log if self is Link.LOG else special.logit)(natural)
            )

    def invert(self, estimated: Values) -> Values:
        """To the natural scale."""
        with np.errstate(over="ignore"):
            if self is Link.IDENTITY:
                return estimated
            return (np.exp if self is Link.LOG else special.expit)(estimated)

    def slope(self, estimated: Values) -> Values:
        """The derivative of `invert`, which converts standard errors."""
        natural = self.invert(estimated)
        return 1.0 if self is Link.IDENTITY else natural if self is Link.LOG else natural * (1 - natural)


class Effect(NamedTuple):
    """What exp(sign × coefficient) means, for a covariate on some parameter."""

    meaning: str
    sign: int = 1


HAZARD_RATIO, TIME_RATIO, ODDS_RATIO = Effect("hazard ratio"), Effect("time ratio"), Effect("odds ratio")


@dataclass(frozen=True)
class Parameter:
    """A `structural` parameter only carries covariates: its baseline is 0, and not counted or shown."""

    name: str
    link: Link = Link.LOG
    effect: Effect | None = None
    structural: bool = False
    may_vanish: bool = False
    """Whether 0 is a valid value, although it lies at minus infinity on the estimation scale."""

    def estimated(self, natural: object) -> Values:
        """A user's value on the estimation scale, or a refusal if it is out of range."""
        try:
            value = self.link.apply(np.asarray(natural, dtype=float)[()])
        except (TypeError, ValueError):
            value = np.nan
        if not np.all(np.isfinite(value) | (self.may_vanish & np.isneginf(value))):
            wanted = {Link.IDENTITY: "a number", Link.LOG: "positive", Link.LOGIT: "between 0 and 1"}
            raise OutliveError(f"{self.name} must be {wanted[self.link]}, not {natural!r}.")
        return np.maximum(value, -700.0) if self.may_vanish else value
