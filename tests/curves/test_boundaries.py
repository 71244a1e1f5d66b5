"""A boundary fit predicts as its limit does."""

import numpy as np
import pandas as pd
import pytest

import outlive as ol

_RANDOM = np.random.default_rng(5)
_TIMES, _ENDS = _RANDOM.weibull(1.3, 150) * 3, _RANDOM.uniform(0, 9, 150)
DATA = pd.DataFrame({"t": np.minimum(_TIMES, _ENDS), "e": _TIMES < _ENDS, "arm": ["A", "B"] * 75})


@pytest.mark.parametrize(
    ("model", "limit", "tolerance"),
    [
        ("cure_weibull", "weibull", 1e-9),
        ("cure_gengamma", "gengamma", 1e-9),
        ("genf", "gengamma", 1e-9),
        ("nmcure_weibull", "weibull", 0.03),
        ("nmcure_loglogistic", "weibull", 0.03),
    ],
)
def test_a_vanishing_parameter_leaves_the_smaller_family(model, limit, tolerance):
    boundary, smaller = (ol.fit("Surv(t, e)", DATA, name) for name in (model, limit))
    assert boundary.status == "boundary"
    for ask in (lambda fit: fit.mean(), lambda fit: fit.median(), lambda fit: fit.hazard([1, 4])):
        np.testing.assert_allclose(ask(boundary)["estimate"], ask(smaller)["estimate"], tolerance)
    assert boundary.cumhaz(np.inf)["estimate"].item() == np.inf


@pytest.mark.parametrize("model", ["exponential", "lognormal", "gompertz", "spline_hazard_1"])
def test_an_arm_without_events_has_no_hazard(model):
    fit = ol.fit("Surv(t, e) ~ arm", DATA.assign(e=DATA["e"] & (DATA["arm"] == "A")), model)
    assert np.isinf(fit.median()["estimate"]).tolist() == [False, True]
    assert fit.mean({"arm": "B"})["estimate"].item() == np.inf
    assert fit.rmst(50, {"arm": "B"})["estimate"].item() == pytest.approx(50)
