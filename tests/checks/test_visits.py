"""Events that are known only to lie between visits."""

import numpy as np
import pandas as pd
import pytest

import outlive as ol

VISITS = "Interval(left, right)"


def seen(size, gap, jitter=0.0, shape=1.5, scale=20, end=60):
    rng = np.random.default_rng([gap, size])
    failure, planned = scale * rng.weibull(shape, size), np.arange(gap, end + 1, gap)
    visits = np.c_[
        np.zeros(size), planned + jitter * rng.uniform(-1, 1, (size, len(planned))), np.full(size, np.inf)
    ]
    rows, passed = np.arange(size), (visits < failure[:, None]).sum(axis=1)
    return pd.DataFrame({"left": visits[rows, passed - 1], "right": visits[rows, passed], "gap": gap})


def assert_unbiased(result, scale):
    assert (result.table.query("rank == 1")["model"] == "weibull").all()
    own = result.predictions.query("model == 'weibull'")
    np.testing.assert_allclose(own["survival"], np.exp(-((own["time"] / scale) ** 1.5)), rtol=0.4)


@pytest.mark.parametrize(("jitter", "cutoff"), [(0.5, 24), (4, 30)])
def test_a_backtest_of_visits_that_stray_from_their_schedule(jitter, cutoff):
    result = ol.compare(VISITS, seen(3000, 12, jitter), "weibull,exponential").backtest(30)
    assert result.cutoff == pytest.approx(cutoff, abs=0.2)
    assert_unbiased(result, 20)


def test_a_backtest_of_arms_with_schedules_of_their_own():
    data = pd.concat([seen(2000, gap, scale=30) for gap in (12, 5)])
    result = ol.compare(VISITS, data, "weibull,exponential", by="gap").backtest(32)
    assert result.cutoff == 32
    assert_unbiased(result, 30)


def test_the_restricted_mean_allows_for_any_time_between_visits():
    area = ol.kaplan_meier(VISITS, seen(300, 12, shape=1, scale=8, end=36)).rmst(36).iloc[0]
    assert area["lower"] < 8 * (1 - np.exp(-36 / 8)) < area["estimate"] - 2 * area["se"]
