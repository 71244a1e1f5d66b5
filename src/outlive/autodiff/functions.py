"""Elementary functions of jets, in forms that stay accurate where the plain ones cancel or overflow."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import log as _log
from math import pi

import numpy as np
from scipy import special

from outlive.arrays import Floats
from outlive.autodiff.jet import Jet, Values

LOG_ROOT_2PI = _log(2 * pi) / 2
_SERIES = 1 / 15
"""Below this, Stirling's series is good to 1e-16, while the direct difference has begun to cancel."""


def exp(x: Jet) -> Jet:
    """e^x."""
    value = np.exp(x.value)
    return x.through(value, lambda: (value, value))


def expm1(x: Jet) -> Jet:
    """e^x - 1."""
    return x.through(np.expm1(x.value), lambda: (slope := np.exp(x.value), slope))


def log(x: Jet) -> Jet:
    """The natural logarithm."""
    return x.through(np.log(x.value), lambda: (slope := 1 / x.value, -slope * slope))


def log1p(x: Jet) -> Jet:
    """log(1 + x)."""
    return x.through(np.log1p(x.value), lambda: (slope := 1 / (1 + x.value), -slope * slope))


def sqrt(x: Jet) -> Jet:
    """The square root."""
    value = np.sqrt(x.value)
    return x.through(value, lambda: (0.5 / value, -0.25 / value**3))


def softplus(x: Jet, factor: float = 1.0) -> Jet:
    """factor * log(1 + e^x)."""
    small = np.exp(-np.abs(x.value))
    value = np.maximum(x.value, 0.0) + np.log1p(small)
    return x.through(
        factor * value, lambda: (factor * np.exp(x.value - value), factor * small / (1 + small) ** 2)
    )


def logaddexp(a: Jet, b: Jet) -> Jet:
    """log(e^a + e^b)."""
    value = np.logaddexp(a.value, b.value)
    if not (a.first or b.first):
        return Jet(value)
    left, right = np.exp(a.value - value), np.exp(b.value - value)
    both = left * right
    second = {(0, 0): both, (0, 1): -both, (1, 1): both}
    return Jet(value, {0: left, 1: right}, second).at((_muted(a, left), _muted(b, right)))


def _muted(x: Jet, share: Values) -> Jet:
    """Without the derivatives, which may have overflowed, of a term whose share of a sum is 0."""
    if np.all(share):
        return x
    first: dict[int, Values] = {i: np.where(share > 0, d, 0.0) for i, d in x.first.items()}
    return Jet(x.value, first, {pair: np.where(share > 0, d, 0.0) for pair, d in x.second.items()})


def log1mexp(x: Jet) -> Jet:
    """log(1 - e^x), for negative x."""
    value = np.where(x.value > -0.7, np.log(-np.expm1(x.value)), np.log1p(-np.exp(x.value)))
    if not x.first:
        return Jet(value)
    odds = np.exp(x.value - value)
    return _muted(x, odds).through(value, lambda: (-odds, -odds * (1 + odds)))


def polynomial(x: Values, coefficients: Sequence[float]) -> Values:
    """c0 + c1 x + c2 x² + ..."""
    total: Values = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def exp_remainders(x: Values, count: int) -> list[Floats]:
    """φ1 to φ`count` (4 at most), where φk(x) = Σ x^j / (j + k)!, so that φ1(x) = (e^x - 1) / x."""
    x = np.asarray(x)
    remainders = [np.expm1(x) / x]
    for term in (1.0, 1 / 2, 1 / 6)[: count - 1]:
        remainders.append((remainders[-1] - term) / x)
    near = np.abs(x) < 0.02
    if np.count_nonzero(near):
        remainders = [np.asarray(remainder) for remainder in remainders]
        small = x[near]
        series = polynomial(small, (1 / 24, 1 / 120, 1 / 720, 1 / 5040, 1 / 40320))
        for k, term in ((3, 1 / 6), (2, 1 / 2), (1, 1.0), (0, 0.0)):
            if k < count:
                remainders[k][near] = series
            series = term + small * series
    return remainders


def log_exprel(x: Jet) -> Jet:
    """log((e^x - 1) / x), which is 0 at x = 0."""
    phi = exp_remainders(-np.abs(x.value), 3 if x.first else 1)

    def derivatives() -> tuple[Values, Values]:
        ratio = phi[1] / phi[0]
        return np.where(x.value > 0, ratio, 1 - ratio), 2 * phi[2] / phi[0] - ratio * ratio

    return x.through(np.maximum(x.value, 0.0) + np.log(phi[0]), derivatives)


def stirling_error(b: Jet) -> Jet:
    """log Γ(a) less Stirling's (a - 1/2) log a - a + log √(2π), as a function of b = 1/a."""
    if isinstance(b.value, float):
        value, slope, curvature = _scalar_stirling(b.value)
    else:
        value, slope, curvature = np.where(
            b.value < _SERIES, np.array(_stirling_series(b.value)), np.array(_stirling(b.value))
        )
    return b.through(value, lambda: (slope, curvature))


@lru_cache(maxsize=16)
def _scalar_stirling(b: float) -> tuple[Values, Values, Values]:
    """Each block of rows asks for the same shape."""
    return _stirling_series(b) if b < _SERIES else _stirling(np.float64(b))


def _stirling_series(b: Values) -> tuple[Values, Values, Values]:
    square = b * b
    return (
        b * polynomial(square, (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)),
        polynomial(square, (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132)),
        b * polynomial(square, (-1 / 60, 1 / 63, -1 / 40, 2 / 33)),
    )


def _stirling(b: Values) -> tuple[Values, Values, Values]:
    a, log_b = 1 / b, np.log(b)
    by_a = special.digamma(a) + log_b + b / 2
    value = special.gammaln(a) + (a - 0.5) * log_b + a - LOG_ROOT_2PI
    return value, -a * a * by_a, a**4 * (special.zeta(2, a) - b - b * b / 2) + 2 * a**3 * by_a


def continued_fraction(term: Callable[[int], tuple[Values, Values]]) -> Values:
    """a0 / (b0 + a1 / (b1 + ...)) for `term(n)` = (an, bn), to a depth that suffices far in a tail."""
    total: Values = 0.0
    for n in range(24, -1, -1):
        numerator, denominator = term(n)
        total = numerator / (denominator + total)
    return total
