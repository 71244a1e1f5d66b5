"""Distributions of the standardised error w: extreme value, logistic, normal and log-gamma."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import pi, sqrt

import numpy as np
from scipy import special

from outlive.arrays import Floats
from outlive.autodiff.functions import (
    LOG_ROOT_2PI,
    continued_fraction,
    exp_remainders,
    log1mexp,
    polynomial,
    softplus,
    stirling_error,
)
from outlive.autodiff.jet import Jet, Values, by_differences
from outlive.families.family import Limit


@dataclass(frozen=True)
class ErrorDistribution(ABC):
    """The distribution of a standardised error w, which may have shape parameters."""

    @abstractmethod
    def log_density(self, w: Jet, *shapes: Jet) -> Jet:
        """log g(w)."""

    @abstractmethod
    def log_survival(self, w: Jet, *shapes: Jet) -> Jet:
        """log G(w), the probability above w."""

    def log_hazard(self, w: Jet, *shapes: Jet) -> Jet:
        """log g(w) - log G(w)."""
        return self.log_density(w, *shapes) - self.log_survival(w, *shapes)

    def tail_rate(self, *shapes: Values) -> Values:
        """The limit of the hazard as w grows."""
        return np.inf

    def limit(self, *shapes: float) -> Limit | None:
        """The degenerate limit that these shapes have all but reached, if any."""
        return None


class ShapedErrorDistribution(ErrorDistribution):
    """One whose tail is an incomplete gamma or beta function, with no closed derivative by its shapes."""

    @abstractmethod
    def log_tail(self, w: Values, *shapes: Values) -> Floats:
        """The value of log G(w)."""

    def log_survival(self, w: Jet, *shapes: Jet) -> Jet:
        """Derivatives by the shapes alone come from differences; all that involve w are exact."""
        inputs = (*shapes, w)
        if not any(x.first for x in inputs):
            return Jet(self.log_tail(w.value, *(shape.value for shape in shapes)))
        point, last = [shape.value for shape in shapes], len(shapes)
        step = 2e-4 * np.sqrt(1 + sum(x * x for x in point))
        tail = by_differences(lambda *at: self.log_tail(w.value, *at), point, [step] * last, np.ndim(w.value))
        density = self.log_density(Jet.variable(w.value, last), *map(Jet.variable, point, range(last)))
        slope = -np.exp(density.value - tail.value)
        tail.first[last] = slope
        for i in range(last + 1):
            tail.second[i, last] = np.where(slope < 0, slope * (density.first[i] - tail.first[i]), 0.0)
        return tail.at(inputs)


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


LARGEST_SHAPE = 100.0
"""Past this |Q|, the density is its limit's to within about 1e-4, and the search stops."""
UNDERFLOW = 1e-280
"""Below this, an incomplete gamma or beta function nears the subnormal numbers, and loses digits."""

# The first two coefficient functions of Temme's uniform expansion, as series in η (DLMF 8.12).
_C0 = (-1 / 3, 1 / 12, -2 / 135, 1 / 864, 1 / 2835, -139 / 777600, 1 / 25515, -571 / 261273600)
_C1 = (-1 / 540, -1 / 288, 1 / 378, -77 / 77760, 1 / 4860)


class LogGamma(ShapedErrorDistribution):
    """u = e^(Qw) / Q² is gamma with shape 1 / Q². It is normal at Q = 0, and extreme-value at Q = 1."""

    def log_density(self, w: Jet, *shapes: Jet) -> Jet:
        (q,) = shapes
        error = stirling_error(q.through(q.value**2, lambda: (2 * q.value, 2.0)))
        return deviance(w, q, -1.0) + (-LOG_ROOT_2PI - error)

    def log_tail(self, w: Values, *shapes: Values) -> Floats:
        (q,) = shapes
        x = np.atleast_1d(q * w)
        if np.abs(q).min() >= 0.02:
            return self._incomplete_gamma(w, q, x).reshape(np.broadcast(w, q).shape)
        near = (np.abs(q) < 0.02) & (np.abs(x) < 0.25)
        if near.all():
            return _near_normal(w, q)
        w, q = np.broadcast_arrays(w, q)
        result = np.empty(w.shape)
        near = near.reshape(w.shape)
        result[near] = _near_normal(w[near], q[near])
        result[~near] = self._incomplete_gamma(w[~near], q[~near], q[~near] * w[~near])
        return result

    def _incomplete_gamma(self, w: Values, q: Values, x: Floats) -> Floats:
        """The upper tail of u for positive Q, and its lower tail for negative Q."""
        a = 1 / (q * q)
        u = a * np.exp(x)
        below = special.gammainc(a, u)
        rising = q > 0
        result = np.where(rising, np.log1p(-below), np.log(below))
        high, low = below > 0.99, np.minimum(below, u) < UNDERFLOW
        if not np.count_nonzero(high | low):
            return result
        zeros = np.zeros(x.shape)
        w, q = w + zeros, q + zeros
        if np.count_nonzero(high := high & ~low):
            result[high] = self._high(w[high], q[high], u[high])
        if np.count_nonzero(low):
            result[low] = self._low(w[low], q[low], u[low])
        return result

    def _high(self, w: Floats, q: Floats, u: Floats) -> Floats:
        """Where little lies above u, so that 1 - gammainc would cancel."""
        above = special.gammaincc(1 / (q * q), u)
        log_above = np.log(above)
        if np.count_nonzero(far := (above < UNDERFLOW) & (q > 0) & (u < np.inf)):
            log_above[far] = self._log_front(w[far], q[far]) + np.log(_upper_fraction(q[far] ** -2, u[far]))
        log_tail: Floats = np.where(q > 0, log_above, np.log1p(-above))
        return log_tail

    def _low(self, w: Floats, q: Floats, u: Floats) -> Floats:
        """Where u, or what lies below it, underflows."""
        a = 1 / (q * q)
        if u.max() < 1e-17:
            log_below = a * (q * w + np.log(a)) - special.gammaln(a + 1)
        else:
            log_below = self._log_front(w, q) + np.log(_lower_fraction(a, u))
        return np.where(q > 0, log1mexp(Jet(log_below)).value, log_below)

    def _log_front(self, w: Values, q: Values) -> Values:
        """log(u^a e^-u / Γ(a)), the factor before both continued fractions."""
        return self.log_density(Jet(w), Jet(q)).value - np.log(np.abs(q))

    def log_hazard(self, w: Jet, *shapes: Jet) -> Jet:
        q = shapes[0].value
        x, difference = q * w.value, super().log_hazard(w, *shapes).value
        # Far in a light tail the difference cancels, and the hazard is Q (u - 1/Q² + 1).
        far = (q > 0) & (x > 1) & (x - 2 * np.log(np.abs(q)) > 15)
        return Jet(np.where(far, x - np.log(q) + np.log1p((q * q - 1) * np.exp(-x)), difference))

    def tail_rate(self, *shapes: Values) -> Values:
        return np.where(shapes[0] < 0, 1 / np.abs(shapes[0]), np.inf)

    def limit(self, *shapes: float) -> Limit | None:
        if abs(shapes[0]) < LARGEST_SHAPE:
            return None
        if shapes[0] < 0:
            return Limit("Q tends to minus infinity, a Pareto distribution that starts at the first event")
        return Limit("Q tends to infinity, a distribution that ends abruptly")


def deviance(w: Jet, q: Jet, factor: float = 1.0) -> Jet:
    """factor * (e^(Qw) - 1 - Qw) / Q², which is factor * w² / 2 at Q = 0."""
    x, linear = q.value * w.value, factor * w.value
    square = linear * w.value
    if not (w.first or q.first):
        return Jet(square * exp_remainders(x, 2)[1])
    phi1, phi2, phi3, phi4 = exp_remainders(x, 4)
    cube = square * w.value
    first: dict[int, Values] = {0: linear * phi1, 1: cube * (phi2 - 2 * phi3)}
    second: dict[tuple[int, int], Values] = {
        (0, 0): factor * np.exp(x),
        (0, 1): square * (phi1 - phi2),
        (1, 1): cube * w.value * (phi2 - 4 * phi3 + 6 * phi4),
    }
    return Jet(square * phi2, first, second).at((w, q))


def _near_normal(w: Values, q: Values) -> Floats:
    """Temme's expansion, for the huge gamma shapes near Q = 0."""
    z = w * np.sqrt(2 * exp_remainders(q * w, 2)[1])
    eta = q * z
    correction = q * (polynomial(eta, _C0) + q * q * (polynomial(eta, _C1) + q * q * 25 / 6048))
    return special.log_ndtr(-z) + np.log1p(correction * normal_hazard(z))


def _upper_fraction(a: Values, u: Values) -> Values:
    """Γ(a, u) / (u^a e^-u)."""
    return continued_fraction(lambda n: (n * (a - n) if n else 1.0, u - a + 2 * n + 1))


def _lower_fraction(a: Values, u: Values) -> Values:
    """γ(a, u) / (u^a e^-u)."""
    return continued_fraction(lambda n: ((-(a + n // 2) if n % 2 else n // 2) * u if n else 1.0, a + n))


LOG_GAMMA = LogGamma()
