"""The three laws without a shape. Each has a log-concave density."""

from math import pi, sqrt

import numpy as np
from scipy import special

from outlive.families.functions import LOG_ROOT_2PI, softplus
from outlive.families.jet import Jet, Values
from outlive.families.laws.law import ErrorDistribution


class ExtremeValue(ErrorDistribution):
    """G(w) = exp(-e^w)."""

    def log_density(self, w: Jet, *shapes: Jet) -> Jet:
        tail = -np.exp(w.value)
        return w.through(w.value + tail, lambda: (1 + tail, tail))

    def log_survival(self, w: Jet, *shapes: Jet) -> Jet:
        tail = -np.exp(w.value)
        return w.through(tail, lambda: (tail, tail))

    def log_hazard(self, w: Jet, *shapes: Jet) -> Jet:
        return w


class Logistic(ErrorDistribution):
    """G(w) = 1 / (1 + e^w)."""

    def log_density(self, w: Jet, *shapes: Jet) -> Jet:
        return w + softplus(w, -2.0)

    def log_survival(self, w: Jet, *shapes: Jet) -> Jet:
        return softplus(w, -1.0)

    def tail_rate(self, *shapes: Values) -> Values:
        return 1.0


class StandardNormal(ErrorDistribution):
    """G(w) = Φ(-w)."""

    def log_density(self, w: Jet, *shapes: Jet) -> Jet:
        return w.through(-0.5 * w.value * w.value - LOG_ROOT_2PI, lambda: (-w.value, -1.0))

    def log_survival(self, w: Jet, *shapes: Jet) -> Jet:
        value = special.log_ndtr(-w.value)

        def derivatives() -> tuple[Values, Values]:
            slope = -np.exp(-0.5 * w.value * w.value - LOG_ROOT_2PI - value)
            return slope, -slope * (slope + w.value)

        return w.through(value, derivatives)


def normal_hazard(z: Values) -> Values:
    """φ(z) / Φ(-z), accurate however far into the tail."""
    return sqrt(2 / pi) / special.erfcx(z / sqrt(2))


EXTREME, LOGISTIC, NORMAL = ExtremeValue(), Logistic(), StandardNormal()
