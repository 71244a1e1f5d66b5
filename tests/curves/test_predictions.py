"""A fit's predictions against flexsurv, closed forms and independent integration."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import integrate, special
from support import REFERENCE, reference

import outlive as ol
from outlive.output.plots.style import model_style

BC = "Surv(recyrs, censrec) ~ group"
CASES = [case for case in reference("parametric.json") if "first_row" in case]
HARD = {case["name"]: case for case in reference("hard_cases/cases.json")}
MODELS = [
    "exponential",
    "gompertz",
    "gamma",
    "gengamma",
    "spline_normal_2",
    "cure_weibull",
    ol.Piecewise([1, 3]),
]
dataset = cache(ol.dataset)


@cache
def bc_fit(model):
    return ol.fit(BC, dataset("bc"), model, time_unit="years")


def hard_fit(name):
    data = pd.read_csv(REFERENCE / "hard_cases" / f"{name}.csv")
    return ol.fit(HARD[name]["formula"], data, HARD[name]["model"])


def fixed(model, unit=1.0, **parameters):
    return ol.fit("Surv(t)", {"t": unit * np.array([0.9, 1.0, 1.1])}, model, fixed=parameters)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['data']} {case['formula']} {case['model']}")
def test_first_row_matches_flexsurv(case):
    data, expected = dataset(case["data"]), case["first_row"]
    curve = ol.fit(case["formula"], data, case["model"]).curve(data.head(1))
    for name in expected.keys() - {"times"}:
        at = () if name == "median" else (expected["times"],)
        found = getattr(curve, name)(*at, level=None)["estimate"].to_numpy()
        wanted = np.array(expected[name], dtype=float, ndmin=1)
        known = ~np.isnan(wanted)
        assert found[known] == pytest.approx(wanted[known], rel=0.005, abs=1e-5), name


@pytest.mark.parametrize(("model", "expected"), reference("intervals.json").items())
def test_limits_match_flexsurv(model, expected):
    curve = bc_fit(model).curve({"group": "Poor"}, draws=10_000)
    assert curve.redrawn < 0.01
    for name, wanted in expected.items():
        found = curve.median() if name == "median" else getattr(curve, name)([1, 5, 15])
        # On the log scale, within a twentieth of the interval: about four errors of flexsurv's simulation.
        margin = np.log(np.divide(wanted["upper"], wanted["lower"])) / 20
        for limit in ("lower", "upper"):
            assert (np.abs(np.log(found[limit].to_numpy() / wanted[limit])) < margin).all(), (name, limit)


def test_plateau_and_heavy_tail():
    fit, expected = hard_fit("gompertz_days_plateau"), HARD["gompertz_days_plateau"]["expect"]
    assert fit.mean()["estimate"].item() == fit.quantile(0.9)["estimate"].item() == np.inf
    assert fit.median()["estimate"].item() == pytest.approx(expected["median"], rel=1e-5)
    assert fit.survival(np.inf)["estimate"].item() == pytest.approx(
        expected["survival_at_infinity"], rel=1e-5
    )
    means = hard_fit("llogis_infinite_mean").mean()
    assert np.isinf(means[["estimate", "upper"]]).all(axis=None)
    assert means["lower"].notna().all()


@pytest.mark.parametrize("unit", [1e-4, 1.0, 1e7])
def test_means_of_awkward_distributions(unit):
    cases = [
        (fixed("loglogistic", unit, shape=1.01, scale=unit), np.pi / 1.01 / np.sin(np.pi / 1.01)),
        (fixed("loglogistic", unit, shape=1.0, scale=unit), np.inf),
        (fixed("weibull", unit, shape=0.05, scale=unit), special.gamma(21)),
        (fixed("weibull", unit, shape=2000, scale=1.3 * unit), 1.3 * special.gamma(1.0005)),
        (fixed("lognormal", unit, meanlog=np.log(unit), sdlog=12), np.exp(72)),
        (fixed("lognormal", unit, meanlog=np.log(unit / 70), sdlog=1e-4), np.exp(5e-9) / 70),
        (fixed("gamma", unit, shape=0.02, rate=1 / unit), 0.02),
    ]
    for fit, mean in cases:
        assert fit.mean(level=None)["estimate"].item() == pytest.approx(mean * unit, rel=1e-8), fit.table


@given(st.floats(0.1, 50), st.floats(-2, 2), st.lists(st.floats(-12, 12), min_size=1, max_size=20))
def test_restricted_means_of_any_weibull(shape, log_scale, log_times):
    times, scale = np.exp(log_times), np.exp(log_scale)
    found = fixed("weibull", shape=shape, scale=scale).rmst(times, level=None)["estimate"]
    power = shape * (np.array(log_times) - log_scale)
    exact = scale * special.gamma(1 + 1 / shape) * special.gammainc(1 / shape, np.exp(power.clip(max=700)))
    np.testing.assert_allclose(found, np.where(power < -40, times, exact), rtol=1e-9)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_predictions_agree_with_each_other(model):
    curve = bc_fit(model).curve({"group": "Poor"})
    law = bc_fit(model).estimate.model.distribution(bc_fit(model).estimate.coefficients, curve._like)
    points = law.family.breakpoints() or None
    area = integrate.quad(lambda t: law.survival(t).item() / 1.035**t, 0, 30, points=points, epsabs=1e-11)[0]
    assert curve.rmst([0, 30], discount=0.035)["estimate"].tolist() == pytest.approx([0, area], rel=1e-9)
    # At this level each limit is one draw's own value, not a blend of two.
    quantiles = curve.quantile([0.1, 0.5], level=0.951)
    for column in ("estimate", "lower", "upper"):
        np.testing.assert_allclose(
            curve.survival(quantiles[column], level=0.951)[column], [0.9, 0.5], rtol=1e-9
        )
    many = curve.survival(np.linspace(0, 40, 481))
    pd.testing.assert_frame_equal(
        many[::120].reset_index(drop=True), curve.survival([0, 10, 20, 30, 40]), rtol=1e-8
    )
    assert many["lower"].between(0, many["estimate"]).all()
    assert many["upper"].between(many["estimate"], 1).all()


def test_conditional_survival():
    fit = bc_fit("weibull")
    plain = fit.survival([2, 5], {"group": "Good"})["estimate"]
    found = fit.survival([1, 5], {"group": "Good"}, given=2)
    assert found["estimate"].tolist() == pytest.approx([1, plain[1] / plain[0]])
    memoryless = bc_fit("exponential")
    np.testing.assert_allclose(
        memoryless.mean(given=3).iloc[:, 1:], memoryless.mean().iloc[:, 1:] + 3, rtol=1e-6
    )


@pytest.mark.parametrize("model", ["gengamma", "spline_odds_1", "cure_lognormal"])
def test_many_profiles_are_each_as_if_alone(model):
    fit = ol.fit("Surv(time, event) ~ age + node4", dataset("colon"), model)
    rows = pd.DataFrame({"age": np.linspace(90, 20, 150).repeat(2), "node4": [0, 0, 1, 1] * 75})
    calls = [("survival", [[0, 500, 4000]]), ("rmst", [3000]), ("median", []), ("mean", [])]
    for name, at in calls:
        every = getattr(fit, name)(*at, rows, draws=50, given=10)
        alone = getattr(fit, name)(*at, rows.tail(1), draws=50, given=10)
        np.testing.assert_allclose(every.tail(len(alone)), alone, rtol=1e-6)


def test_standardised_survival_is_the_weighted_mean():
    lung = dataset("lung")
    fit, times = ol.fit("Surv(time, event) ~ age + sex", lung, "weibull"), [100, 900]
    each = fit.survival(times, lung.assign(sex="male"), None)["estimate"].to_numpy().reshape(-1, 2)
    np.testing.assert_allclose(
        fit.standardised({"sex": "male"}).survival(times)["estimate"], each.mean(axis=0)
    )
    curve = fit.standardised({"sex": "male"}, over=lung[["age", "time"]], weights="time")
    np.testing.assert_allclose(curve.survival(times)["estimate"], np.average(each, 0, lung["time"]))
    slope = np.diff(curve.cumhaz([499.99, 500.01])["estimate"]) / 0.02
    np.testing.assert_allclose(curve.hazard(500)["estimate"], slope, rtol=1e-6)
    pair = [{"age": age, "sex": "male"} for age in (50, 80)]
    drawn = sum(fit.curve(profile).samples(times) for profile in pair) / 2
    np.testing.assert_allclose(fit.standardised(over=pd.DataFrame(pair)).samples(times), drawn)
    alike = ol.fit("Surv(time, event)", lung, "weibull")
    pd.testing.assert_frame_equal(alike.standardised().median(), alike.median())


def test_a_degenerate_limit_has_estimates_only():
    fit = hard_fit("gengamma_pareto_limit")
    found = fit.survival([1])
    assert found["estimate"].notna().all()
    assert found[["lower", "upper"]].isna().all(axis=None)
    assert "only a degenerate limit" in found.attrs["notes"][0]


def test_frames_printing_and_pickling():
    fit = bc_fit("weibull")
    assert fit.survival([1, 2]).columns.tolist() == ["group", "time", "estimate", "lower", "upper"]
    assert fit.quantile(0.2, level=None).columns.tolist() == ["group", "p", "estimate"]
    assert fit.rmst([]).empty
    curve = fit.curve({"group": "Good"}).floor(ol.life_table(), age=60, sex="female")
    assert "Past age 109" in repr(curve)
    assert "group = Good" in curve._repr_html_()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(curve)).rmst(40), curve.rmst(40))


def test_plots_share_an_axes():

    good, poor = (bc_fit("weibull").curve({"group": group}) for group in ("Good", "Poor"))
    ax = poor.plot(good.kaplan_meier(3).plot(label="$x^$"))
    ax.figure.canvas.draw()
    assert len(ax.collections) == len(ax.get_legend().get_texts()) == 2
    assert ax.get_xlabel() == "Time (years)"
    assert ol.hazard_ratio(good, poor).plot().get_yscale() == "log"
    assert ol.difference(good, poor).plot(horizon=10).get_xlim() == (0, 10)
    pyplot.close("all")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: hard_fit("unseen_level").survival(1, HARD["unseen_level"]["expect"]["predict_with"]), "D"),
        (lambda fit: fit.survival(1, {"group": [None]}), "no value for group"),
        (lambda fit: fit.survival([-1]), "0 or more"),
        (lambda fit: fit.quantile(50), "from 0 to 1"),
        (lambda fit: fit.median(level=95), "between 0 and 1"),
        (lambda fit: fit.median(draws=0), "draws must"),
        (lambda fit: fit.median(sed=1), "Did you mean 'seed'"),
        (lambda fit: fit.rmst(5, discount=3.5), "0.035"),
        (lambda fit: fit.rmst(5, time_unit="days"), "both years and days"),
        (lambda fit: fit.curve(), "one profile"),
        (lambda fit: fit.standardised({"grop": "Good"}), "Did you mean 'group'"),
        (lambda fit: fit.curve({"group": "Good"}).survival(1, {"group": "Poor"}), "profile"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ol.OutliveError, match=message):
        call(bc_fit("weibull"))


def test_a_plotted_curve_keeps_its_models_colour_unless_that_is_taken():
    models = ol.compare("Surv(recyrs, censrec) ~ group", ol.dataset("bc"), "weibull,lognormal")
    ax = None
    for model, group in [("lognormal", "Good"), ("weibull", "Good"), ("weibull", "Poor")]:
        ax = models[model].curve({"group": group}).plot(ax, level=None)
    colours = [line.get_color() for line in ax.lines if line.get_gid()]
    assert colours[:2] == [model_style(name)["color"] for name in ("lognormal", "weibull")]
    assert len(set(colours)) == 3
    pyplot.close("all")
