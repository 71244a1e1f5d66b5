"""A boundary fit predicts as its limit does."""

import numpy as np
import pandas as pd
import pytest
from support import hard_case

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


def test_a_cure_in_one_arm_is_best_and_has_intervals():
    models = ol.compare("Surv(time, event) ~ arm", hard_case("cure_in_one_arm"), ["standard", "cure_weibull"])
    assert (models.best.model, models.best.status, models.best.k) == ("cure_weibull", "boundary", 4)
    assert models.best.aic == pytest.approx(1251.0, abs=0.05)
    cured = models.best.survival(np.inf)[["estimate", "lower", "upper"]].to_numpy()
    np.testing.assert_allclose(cured, [[0, 0, 0.02], [0.287, 0.23, 0.35]], atol=0.008)
    table = models.life_years(horizon=20).table.query("arm == 'treated'")
    assert (table["gain_lower"] < 5.67).all() and (table["gain_upper"] > 5.67).all()
    assert table["gain"].tolist() == pytest.approx([5.4, 5.4], abs=0.05)
    assert models.check(resamples=19).table["win_share"].iloc[0] == 1


@pytest.mark.parametrize("site", ["first", "last"])
def test_a_site_without_events_costs_the_others_nothing(site):
    colon = ol.dataset("colon").assign(site=lambda d: np.where(d.index % 2, "g", "h"))
    lone = colon.index[colon["event"] == 0][:3]
    colon.loc[lone, "site"] = site
    formula = "Surv(time, event) ~ site + age"
    models, rest = ol.compare(formula, colon), ol.compare(formula, colon.drop(lone))
    assert models.table["model"].tolist() == rest.table["model"].tolist()
    np.testing.assert_allclose(models.table["aic"], rest.table["aic"] + 2)
    np.testing.assert_allclose(
        *(each["gengamma"].table.loc["age"].iloc[:4].astype(float) for each in (models, rest)), rtol=1e-4
    )
    hazard = models["exponential"].hazard(1, {"site": site, "age": colon.loc[lone, "age"].mean()}).iloc[0]
    # Jeffreys' limit for no event is 2.51 expected events.
    assert hazard[["estimate", "lower"]].tolist() == [0, 0]
    assert hazard["upper"] * colon.loc[lone, "time"].sum() == pytest.approx(2.51, rel=0.2)


@pytest.mark.parametrize("model", ["weibull", "gompertz", "gamma", "cure_weibull"])
def test_a_spike_is_not_ranked(model):
    assert ol.compare("Surv(t)", {"t": [3, 3, 3]}, model).table["rank_aic"].isna().all()


def test_a_step_in_a_measurement_is_not_ranked():
    data = {"l": [0, 0, 0, 5, 5, 5], "u": [1, 1, 1, None, None, None], "x": [1, 2, 3, 4, 5, 6]}
    fit = ol.compare("Interval(l, u) ~ x", data, "exp")
    assert fit.table["rank_aic"].isna().all()
