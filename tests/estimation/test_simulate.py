import numpy as np
import pytest

import outlive as ol

BC = ol.dataset("bc")
GROUPED = "Surv(recyrs, censrec) ~ group"


@pytest.mark.parametrize("model", ["weibull", "gompertz", "gengamma", "spline_odds_2", "cure_lognormal"])
def test_simulated_times_follow_the_fitted_curve(model):
    fit = ol.fit(GROUPED, BC, model)
    data = fit.simulate({"group": ["Good", "Poor"]}, n=10_000, censor_at=7, seed=0)
    for time in (1, 3, 6):
        expected = fit.survival(time, {"group": ["Good", "Poor"]}, level=None).estimate
        assert (data.time > time).groupby(data.group).mean().tolist() == pytest.approx(
            list(expected), abs=0.015
        )


def test_the_default_is_the_datas_own_subjects_and_can_be_refitted():
    fit = ol.fit(GROUPED, BC, "weibull")
    data = fit.simulate(censor_at=BC.recyrs, seed=1)
    assert data.group.tolist() == BC.group.tolist()
    assert data.equals(fit.simulate(censor_at=BC.recyrs, seed=1))
    assert ol.fit("Surv(time, event) ~ group", data, "weibull").status == "converged"


def test_the_cured_are_censored():
    fit = ol.fit("Surv(time, event)", ol.dataset("colon"), "cure_weibull")
    data = fit.simulate(n=5000, seed=2)
    assert np.isfinite(data.time).all()
    assert 1 - data.event.mean() == pytest.approx(fit.table.estimate["theta"], abs=0.025)


@pytest.mark.parametrize(
    "option", [{"n": 0}, {"n": 10**9}, {"censor_at": -1}, {"censor_at": [1, 2]}, {"seed": 1.5}]
)
def test_bad_options_are_refused(option):
    with pytest.raises(ol.OutliveError, match=next(iter(option))):
        ol.fit(GROUPED, BC, "weibull").simulate(**option)
