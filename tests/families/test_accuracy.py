"""Log density, log survival and log hazard against mpmath, far into both tails."""

import exact
import numpy as np
import pytest

import outlive as ol

ERRORS = np.array([-300, -45, -12, -3, -0.4, 0, 0.01, 1, 4, 11, 45, 300])
TIMES = np.array([1e-200, 1e-30, 1e-6, 0.02, 0.9, 1, 3, 40, 800, 1e5])
CASES = [
    ("exponential", {"rate": 0.3}, TIMES),
    *[("weibull", {"shape": shape, "scale": 2}, TIMES) for shape in (0.05, 1.3, 9)],
    ("weibull_ph", {"shape": 1.3, "scale": 0.01}, TIMES),
    *[("gompertz", {"shape": shape, "rate": 0.1}, TIMES[:-1]) for shape in (-2, -1e-9, 0, 1e-13, 0.005, 0.8)],
    ("lognormal", {"meanlog": 1, "sdlog": 0.2}, TIMES),
    ("loglogistic", {"shape": 7, "scale": 2}, TIMES),
    *[("gamma", {"shape": shape, "rate": 1}, TIMES) for shape in (0.001, 0.4, 2, 50, 3000)],
    *[
        ("gengamma", {"mu": 0, "sigma": 1, "Q": sign * q}, np.exp(ERRORS[np.abs(ERRORS) * q < 600]))
        for q in (0, 1e-4, 0.004, 0.0199, 0.0201, 0.3, 1, 4, 40)
        for sign in (1, -1)
    ],
    ("gengamma", {"mu": 0, "sigma": 1, "Q": 60}, np.exp([-300.0, -45, -12])),
    ("gengamma", {"mu": 0, "sigma": 1, "Q": -60}, np.exp([300.0, 45, 12])),
    *[
        ("genf", {"mu": 0, "sigma": 1, "Q": q, "P": p}, np.exp(ERRORS))
        for q, p in [(0, 1), (0, 0.01), (1, 0.02), (-0.7, 0.01), (2, 3), (-30, 5), (0.5, 4000), (-80, 900)]
    ],
    *[("genf", {"mu": 0, "sigma": 1, "Q": q, "P": 1e-7}, np.exp(ERRORS[3:-4])) for q in (-0.8, 0.8)],
]


@pytest.mark.parametrize(
    ("model", "parameters", "times"), CASES, ids=lambda x: str(x) if np.ndim(x) == 0 else ""
)
def test_logs_match_mpmath(model, parameters, times):
    law = ol.distribution(model, **parameters)
    density, survival = zip(*(exact.logs(model, t, **parameters) for t in times), strict=True)
    np.testing.assert_allclose(law.log_density(times), np.array(density, float), rtol=1e-10, atol=1e-11)
    np.testing.assert_allclose(law.log_survival(times), np.array(survival, float), rtol=1e-9, atol=1e-300)
    hazard = np.array([f - s for f, s in zip(density, survival, strict=True)], float)
    resolved = np.array(survival, float) > -1e45
    np.testing.assert_allclose(law.log_hazard(times)[resolved], hazard[resolved], rtol=1e-8, atol=1e-8)


def test_gamma_tail_does_not_underflow():
    assert ol.distribution("gamma", shape=2, rate=1).log_survival(800) == pytest.approx(np.log(801) - 800)


@pytest.mark.parametrize("tiny", [0, 1e-300, 1e-14])
def test_limits_are_the_smaller_families(tiny):
    times = np.exp(np.linspace(-6, 6, 9))
    lognormal = ol.distribution("lognormal", meanlog=0, sdlog=1)
    gengamma = ol.distribution("gengamma", mu=0, sigma=1, Q=0.4)
    for smaller, larger in [
        (lognormal, ol.distribution("gengamma", mu=0, sigma=1, Q=tiny)),
        (lognormal, ol.distribution("genf", mu=0, sigma=1, Q=0, P=tiny)),
        (gengamma, ol.distribution("genf", mu=0, sigma=1, Q=0.4, P=tiny)),
    ]:
        np.testing.assert_allclose(larger.log_survival(times), smaller.log_survival(times), rtol=1e-9)
        np.testing.assert_allclose(larger.log_density(times), smaller.log_density(times), rtol=1e-9)
