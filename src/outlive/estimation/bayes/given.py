"""A user's prior, tied to the range of its coefficient."""

from math import inf, log

import numpy as np

from outlive.errors import OutliveError
from outlive.estimation.bayes.priors import Prior
from outlive.families.jet import Values
from outlive.families.parameter import Link

_RANGES = {Link.IDENTITY: (-inf, inf), Link.LOG: (0.0, inf), Link.LOGIT: (0.0, 1.0)}


def log_expit(x: Values) -> Values:
    """-log(1 + e^-x), for complex x too."""
    negative = x.real < 0
    return np.where(negative, x, 0.0) - np.log1p(np.exp(np.where(negative, x, -x)))


class UserPrior:
    """A prior is `narrow` if it rules out part of the range. It then has a coordinate of its own."""

    def __init__(self, name: str, prior: Prior, link: Link) -> None:
        self.prior, self.link = prior, link
        least, most = _RANGES[link]
        self.lower, self.upper = max(least, prior.support[0]), min(most, prior.support[1])
        if self.lower >= self.upper:
            raise OutliveError(
                f"The prior {prior} allows no value of {name}, which is a {link.value} number."
            )
        self.narrow = (self.lower, self.upper) != (least, most)

    def __str__(self) -> str:
        cut = (self.lower, self.upper) != self.prior.support
        return f"{self.prior}{f', cut to ({self.lower:g}, {self.upper:g})' if cut else ''}"

    def _natural(self, x: Values) -> tuple[Values, Values]:
        """From the real line to the support, with the log derivative up to a constant."""
        if self.upper < inf:
            rising = log_expit(x)
            return self.lower + (self.upper - self.lower) * np.exp(rising), 2 * rising - x
        return (x, 0.0) if self.lower == -inf else (np.exp(x), x)

    def log_density(self, x: Values) -> Values:
        """Of the coefficient on the estimation scale or, if the prior is narrow, of its own coordinate."""
        natural, log_slope = self._natural(x)
        return self.prior.log_density(natural) + log_slope

    def coefficient(self, coordinate: Values) -> Values:
        """From a narrow prior's coordinate to the estimation scale."""
        natural = self._natural(coordinate)[0]
        return np.log(natural / (1 - natural)) if self.link is Link.LOGIT else self.link.apply(natural)

    def coordinate(self, coefficient: float) -> float:
        """The inverse of `coefficient`. A value that the prior rules out is mirrored in the nearer limit."""
        natural = self.link.invert(coefficient)
        odds = abs(natural if self.upper == inf else np.divide(natural - self.lower, self.upper - natural))
        return log(odds) if 0 < odds < inf else 0.0
