"""The generalised F distribution (Prentice, 1975)."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from outlive.arrays import Floats
from outlive.autodiff.functions import (
    LOG_ROOT_2PI,
    continued_fraction,
    exp,
    log,
    log1mexp,
    log1p,
    logaddexp,
    softplus,
    sqrt,
    stirling_error,
)
from outlive.autodiff.jet import Jet, Values, where
from outlive.families.error_distributions import (
    LARGEST_SHAPE,
    LOG_GAMMA,
    UNDERFLOW,
    ShapedErrorDistribution,
    deviance,
)
from outlive.families.family import (
    VANISHED,
    Blocks,
    Boundary,
    Limit,
    Nested,
    Parameter,
    Reduction,
    Start,
    shifted,
)
from outlive.families.gengamma import GENGAMMA
from outlive.families.location_scale import LocationScale
from outlive.families.loglogistic import LOGLOGISTIC
from outlive.families.time_summary import TimeSummary

AT_ZERO = "P tends to 0, which is the generalised gamma"


class LogF(ShapedErrorDistribution):
    """e^(δw) is F-distributed, where δ² = Q² + 2P. The shapes are Q and √P, in which P = 0 is no edge.

    With a, b = (δ ± Q) / 2, the degrees of freedom are 2 / (δa) and 2 / (δb), and the log density is a
    constant less (2 / P) log((b e^(aw) + a e^(-bw)) / δ).
    """

    def log_density(self, w: Jet, *shapes: Jet) -> Jet:
        half_p, delta, a, b = _rates(*shapes)
        constant = stirling_error(half_p) - stirling_error(delta * a) - stirling_error(delta * b)
        mixed = (half_p * a / delta) * deviance(w, a) + (half_p * b / delta) * deviance(w, -b)
        spread = log1p(mixed)
        overflowing = np.logical_not(mixed.value < 1e50)
        if np.any(overflowing):
            spread = where(overflowing, logaddexp(log(b / delta) + a * w, log(a / delta) - b * w), spread)
        return constant - LOG_ROOT_2PI - spread / half_p

    def log_tail(self, w: Values, *shapes: Values) -> Floats:
        q, root_p = shapes
        flat = np.abs(root_p) < 1e-6
        if not np.any(flat):
            return self._incomplete_beta(w, q, root_p)
        return np.where(
            flat, LOG_GAMMA.log_tail(w, q), self._incomplete_beta(w, q, np.where(flat, 1, root_p))
        )

    def _incomplete_beta(self, w: Values, q: Values, root_p: Values) -> Floats:
        """Works from the nearer end of the beta variable, since only that end can be held accurately."""
        _, delta, a, b = (jet.value for jet in _rates(Jet(q), Jet(root_p)))
        log_odds = np.atleast_1d(delta * w + np.log(b / a))
        upper = log_odds > 0
        near, far = 1 / (delta * np.where(upper, b, a)), 1 / (delta * np.where(upper, a, b))
        log_y = softplus(Jet(np.abs(log_odds)), -1.0).value
        y = np.exp(log_y)
        inside = special.betainc(near, far, y)
        result = np.where(upper, np.log(inside), np.log1p(-inside))
        high, low = inside > 0.999, np.minimum(inside, y) < UNDERFLOW
        if high.any():
            outside = special.betaincc(near[high], far[high], y[high])
            result[high] = np.where(upper[high], np.log1p(-outside), np.log(outside))
            high[high] = outside < UNDERFLOW
            high &= ~upper
        if high.any() or low.any():
            log_front = np.atleast_1d(self.log_density(Jet(w), Jet(q), Jet(root_p)).value - np.log(delta))
            if high.any():
                result[high] = log_front[high] + np.log(_fraction(far[high], near[high], 1 - y[high]))
            if low.any():
                log_inside = log_front[low] + np.log(_fraction(near[low], far[low], y[low]))
                result[low] = np.where(upper[low], log_inside, log1mexp(Jet(log_inside)).value)
        return result.reshape(np.broadcast(w, q, root_p).shape)

    def tail_rate(self, *shapes: Values) -> Values:
        return 1 / _rates(*map(Jet, shapes))[3].value

    def limit(self, *shapes: float) -> Limit | None:
        q, p = shapes[0], shapes[1] ** 2
        if p < 1e-6:
            return LOG_GAMMA.limit(q) or Limit(AT_ZERO, ordinary=True)
        if q * q + 2 * p < LARGEST_SHAPE**2:
            return None
        if p > q * q / 200:
            return Limit("P tends to infinity, a log-Laplace distribution with a cusp in its density")
        return LOG_GAMMA.limit(2 * q)


def _rates(q: Jet, root_p: Jet) -> tuple[Jet, Jet, Jet, Jet]:
    """P / 2, δ, a and b. The smaller of a and b comes from ab = P / 2, which does not cancel."""
    half_p = root_p.through(root_p.value**2 / 2 + 1e-100, lambda: (root_p.value, 1.0))
    delta = sqrt(q * q + 4 * half_p)
    larger = (delta + q * np.copysign(1.0, q.value)) * 0.5
    smaller = half_p / larger
    if np.ndim(q.value) == 0:
        return (half_p, delta, larger, smaller) if q.value >= 0 else (half_p, delta, smaller, larger)
    return half_p, delta, where(q.value >= 0, larger, smaller), where(q.value >= 0, smaller, larger)


def _fraction(a: Values, b: Values, y: Values) -> Values:
    """The incomplete beta function B(y; a, b) over y^a (1 - y)^b (DLMF 8.17.22)."""
    if np.max(y) * (1 + np.max(b)) < 1e-17:
        return 1 / a

    def term(n: int) -> tuple[Values, Values]:
        m = n // 2
        top = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        return (top * y / ((a + n - 1) * (a + n)) if n else 1 / a), 1.0

    return continued_fraction(term)


LOG_F = LogF()


# Rays in (Q, P), from moderate shapes towards the log-Laplace limit.
_PATHS = (((0.0, 6.0), (0.0, 60.0)), ((-2.5, 2.0), (-8.0, 20.0)), ((2.5, 2.0), (8.0, 20.0)))


class GenF(LocationScale):
    """log T = mu + sigma w, where exp(w √(Q² + 2P)) is F-distributed.

    It is the generalised gamma at P = 0, and the log-logistic at Q = 0 and P = 1.
    """

    name, label, error = "genf", "Generalised F", LOG_F
    parameters = (*GENGAMMA.parameters, Parameter("P", may_vanish=True))

    def shapes(self, *predictors: Jet) -> Sequence[Jet]:
        return predictors[2], exp(predictors[3] * 0.5)

    def to_line(self, *blocks: Floats) -> Blocks:
        return super().to_line(*blocks[:3], np.exp(blocks[3] / 2))

    def from_line(self, level: Floats, slope: Floats, *shapes: Floats) -> Blocks:
        return super().from_line(level, slope, shapes[0], np.log(shapes[1] ** 2))

    def starts(self, time_summary: TimeSummary) -> Sequence[Start]:
        return [self._start_at(time_summary, 0.0, 1.0)]

    def _start_at(self, time_summary: TimeSummary, q: float, p: float) -> Start:
        mu, log_sigma, _ = GENGAMMA.start_at(time_summary, q).values
        return Start([mu, log_sigma - math.log(1 + p / (2 + q * q)) / 2, q, math.log(p)], hold=("Q", "P"))

    def limit_paths(
        self, time_summary: TimeSummary, near: Floats, errors: Floats
    ) -> Sequence[Sequence[Start]]:
        return [[self._start_at(time_summary, q, p) for q, p in path] for path in _PATHS]

    def nested(self) -> Sequence[Nested]:
        same = {name: name for name in GENGAMMA.parameter_names}
        return [
            Nested(GENGAMMA, lambda *blocks: (*blocks, [-40.0]), same, Boundary(AT_ZERO, "P", -1.5)),
            Nested(
                LOGLOGISTIC,
                lambda shape, scale: (scale, shifted(-shape, math.log(2) / 2), [0.0], [0.0]),
                {"scale": "mu", "shape": "sigma"},
            ),
        ]

    def reduction(self, *parameters: Values) -> Reduction | None:
        return Reduction(True, GENGAMMA, parameters[:-1]) if np.all(parameters[-1] < VANISHED) else None


GENF = GenF()
