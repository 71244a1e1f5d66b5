"""The families in 60-digit arithmetic, from their textbook formulas and with no code in common."""

import mpmath as mp

mp.mp.dps = 60


def _beta_below(a, b, x):
    return mp.betainc(a, b, 0, x, regularized=True)


def gengamma(t, mu, sigma, Q):
    if Q == 0:
        return lognormal(t, mu, sigma)
    a = 1 / Q**2
    u = a * mp.exp(Q * (mp.log(t) - mu) / sigma)
    density = abs(Q) * mp.exp(a * mp.log(u) - u - mp.loggamma(a)) / (sigma * t)
    below, above = _gamma_tails(a, u)
    return (density, above, below) if Q > 0 else (density, below, above)


def _gamma_tails(a, u):
    if u < a:
        below = mp.exp(a * mp.log(u) - u - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, u, maxterms=10**7)
        return below, 1 - below
    if a < 1000:
        above = mp.gammainc(a, u, regularized=True)
    else:
        step = u / (u - a + mp.sqrt(a))
        integral = mp.quad(
            lambda x: mp.exp((a - 1) * mp.log1p(x / u) - x), [0, 4 * step, 30 * step, 300 * step]
        )
        above = mp.exp((a - 1) * mp.log(u) - u - mp.loggamma(a)) * integral
    return 1 - above, above


def genf(t, mu, sigma, Q, P):
    delta = mp.sqrt(Q**2 + 2 * P)
    s1, s2 = 2 / (delta**2 + Q * delta), 2 / (delta**2 - Q * delta)
    odds = s1 / s2 * mp.exp(delta * (mp.log(t) - mu) / sigma)
    density = delta * odds**s1 / (sigma * t * (1 + odds) ** (s1 + s2) * mp.beta(s1, s2))
    if odds < s1 / s2:
        below = _beta_below(s1, s2, odds / (1 + odds))
        return density, 1 - below, below
    above = _beta_below(s2, s1, 1 / (1 + odds))
    return density, above, 1 - above


def _from_hazard(hazard, cumhaz):
    return hazard * mp.exp(-cumhaz), mp.exp(-cumhaz), -mp.expm1(-cumhaz)


def exponential(t, rate):
    return _from_hazard(rate, rate * t)


def weibull(t, shape, scale):
    return _from_hazard(shape / scale * (t / scale) ** (shape - 1), (t / scale) ** shape)


def weibull_ph(t, shape, scale):
    return _from_hazard(shape * scale * t ** (shape - 1), scale * t**shape)


def gompertz(t, shape, rate):
    return _from_hazard(rate * mp.exp(shape * t), rate * (mp.expm1(shape * t) / shape if shape else t))


def lognormal(t, meanlog, sdlog):
    z = (mp.log(t) - meanlog) / sdlog
    return mp.npdf(z) / (sdlog * t), mp.ncdf(-z), mp.ncdf(z)


def loglogistic(t, shape, scale):
    odds = (t / scale) ** shape
    return shape * odds / (t * (1 + odds) ** 2), 1 / (1 + odds), odds / (1 + odds)


def gamma(t, shape, rate):
    below, above = _gamma_tails(shape, rate * t)
    return mp.exp(shape * mp.log(rate * t) - rate * t - mp.loggamma(shape)) / t, above, below


def logs(model, t, **parameters):
    """Log density and log survival."""
    density, above, below = globals()[model](mp.mpf(t), **{name: mp.mpf(x) for name, x in parameters.items()})
    return mp.log(density), mp.log(above) if above < 0.5 else mp.log1p(-below)
