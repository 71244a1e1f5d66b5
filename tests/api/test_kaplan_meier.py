"""ol.kaplan_meier, against R's survival."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from support import reference

import outlive as ol
from outlive.output.plots.style import model_style

R = reference("nonparametric.json")
DATA = pd.DataFrame(R["data"])


@pytest.mark.parametrize("case", R["kaplan_meier"], ids=lambda case: f"{case['response']} {case['options']}")
def test_matches_r(case):
    options = dict(case["options"])
    fit = ol.kaplan_meier(f"{case['response']} ~ 1", DATA, **options)
    limits = ["estimate", "lower", "upper"]
    assert_allclose(fit.survival(R["times"])[limits].T, [case["survival"], case["lower"], case["upper"]])
    assert_allclose(fit.survival([2, 5]).at_risk, case["at_risk"])
    assert_allclose(fit.rmst(16)[["estimate", "se"]].iloc[0], [case["rmst"], case["rmst_se"]])
    assert_allclose(fit.quantile([0.25, 0.5, 0.75])[limits].T, np.array([*case["quartiles"].values()], float))
    test = ol.kaplan_meier(f"{case['response']} ~ arm + strata(site)", DATA, **options).logrank()
    assert (test.statistic, test.df) == (pytest.approx(case["logrank"]), 2)


@pytest.mark.parametrize("case", reference("cox.json")[::2], ids=lambda case: case["data"])
def test_public_data(case):
    expected = case["pooled_kaplan_meier"]
    fit = ol.kaplan_meier(case["formula"].split("~")[0] + "~ 1", ol.dataset(case["data"]))
    found = fit.survival(expected["times"])[["estimate", "lower", "upper", "at_risk"]]
    assert_allclose(
        found.T, [expected[name] for name in ("survival", "lower_loglog", "upper_loglog", "at_risk")]
    )


def test_groups_print_and_pickle():
    fit = pickle.loads(pickle.dumps(ol.kaplan_meier("Surv(futime, fustat) ~ rx", ol.dataset("ovarian"))))
    assert fit.table[["rx", "n", "events"]].to_numpy().tolist() == [[1, 13, 7], [2, 13, 5]]
    assert_allclose(fit.median().estimate, [638, np.nan])
    assert len(fit.survival()) == 12
    assert "not reached" in repr(fit)
    assert "p = 0.303" in repr(fit.logrank())
    assert_allclose(fit.logrank().table.expected, [5.23, 6.77], atol=0.005)


def test_a_group_column_named_like_a_result_is_kept():
    frame = ol.kaplan_meier("Surv(time, event) ~ lower", DATA.rename(columns={"arm": "lower"})).survival(1)
    assert frame.lower_.tolist() == ["a", "b", "c"]


def test_interval_censoring_gets_turnbull():
    fit = ol.kaplan_meier("Interval(lower, upper) ~ treat", ol.dataset("bcdeter"))
    assert repr(fit).startswith("Turnbull estimate")
    with pytest.raises(ol.OutliveError, match="interval-censored"):
        fit.logrank()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.survival([-1]), "0 or more"),
        (lambda fit: fit.rmst([np.nan]), "0 or more"),
        (lambda fit: fit.survival("soon"), "numbers"),
        (lambda fit: fit.quantile(50), "from 0 to 1"),
        (lambda fit: fit.median(level=95), "level"),
        (lambda fit: fit.logrank(), "compares groups"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ol.OutliveError, match=message):
        call(ol.kaplan_meier("Surv(time, event) ~ 1", DATA))


def test_a_plot_keeps_text_as_text_and_leaves_the_settings_alone():
    data = DATA.replace({"arm": {"a": "$x^$", "b": "_a"}})
    pyplot.close(pyplot.figure())
    before = dict(matplotlib.rcParams)
    ax = ol.kaplan_meier("Surv(time, event) ~ arm", data).plot()
    ax.figure.canvas.draw()
    assert len(ax.get_legend().get_texts()) == 3
    assert str((DATA.arm == "c").sum()) in [text.get_text() for text in ax.texts]
    assert dict(matplotlib.rcParams) == before
    pyplot.close(ax.figure)


def test_a_huge_curve_is_thinned():
    ax = ol.kaplan_meier("Surv(t) ~ 1", {"t": np.random.default_rng(0).exponential(1, 50_000)}).plot()
    times, survival = ax.lines[0].get_data()
    assert len(times) <= 2003
    assert survival[-1] == 0
    assert np.abs(np.diff(survival)).max() < 0.002
    pyplot.close(ax.figure)


def test_every_model_has_its_own_line():
    families = ["exponential", "weibull", "weibull_ph", "gompertz", "lognormal", "loglogistic", "gamma"]
    names = [kind + name for kind in ("", "cure_", "nmcure_") for name in [*families, "gengamma", "genf"]]
    names += [f"spline_{scale}_{k}" for scale in ("hazard", "odds", "normal") for k in (1, 2, 3)] + ["mine"]
    assert len({str(model_style(name)) for name in names}) == len(names)
