"""Ancillary effects, weights, background hazards, truncation, cure, custom families and profiles."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from support import REFERENCE, hard_case, reference

import outlive as ol
from outlive.families.spline import spline_basis

DATA = pd.read_csv(REFERENCE / "flexible.csv")
R = reference("flexible.json")
COLON, BC = ol.dataset("colon"), ol.dataset("bc")
GROUPS = "Surv(recyrs, censrec) ~ group"


@pytest.mark.parametrize("case", R["flexsurv"], ids=lambda case: f"{case['model']} {case['options']}")
def test_matches_flexsurv(case):
    fit = ol.fit(case["formula"], DATA, case["model"], **case["options"])
    table = fit.table.dropna(subset="se")
    assert fit.status == "converged"
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-4)
    assert table.index.tolist() == case["parameters"] == fit.cov.index.tolist()
    assert (np.abs(table["estimate"] - case["estimate"]) < 0.02 * table["se"]).all()
    if "se" in case:
        np.testing.assert_allclose(table["se"], case["se"], rtol=0.005)


@pytest.mark.parametrize("case", R["survreg"], ids=lambda case: str(case["options"]))
def test_sandwich_errors_and_offsets_match_survreg(case):
    fit = ol.fit(case["formula"], DATA, "lognormal", **case["options"])
    order = ["meanlog", "arm", "x", "sdlog"]
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-6)
    np.testing.assert_allclose(fit.table.loc[order[:3], "estimate"], case["estimate"], rtol=1e-6)
    np.testing.assert_allclose(np.sqrt(np.diag(fit.cov.loc[order, order])), case["se"], rtol=1e-5)


def maximised(loglik, start):
    found = optimize.minimize(
        lambda x: -loglik(x),
        start,
        method="Nelder-Mead",
        options={"maxiter": 5000, "fatol": 1e-10, "xatol": 1e-7},
    )
    return -found.fun, found.x


@pytest.mark.parametrize("mixture", [True, False])
@pytest.mark.parametrize(("base", "law"), [("weibull", stats.weibull_min), ("loglogistic", stats.fisk)])
def test_cure_matches_an_independent_likelihood(mixture, base, law):
    time, event, nodes = (COLON[name].to_numpy() for name in ("time", "event", "node4"))

    def loglik(x):
        theta, shape, scale = special.expit(x[0] + x[3] * nodes), np.exp(x[1]), np.exp(x[2])
        uncured, density = law.sf(time, shape, scale=scale), law.pdf(time, shape, scale=scale)
        survival = theta + (1 - theta) * uncured if mixture else theta ** (1 - uncured)
        density *= 1 - theta if mixture else -np.log(theta) * survival
        return np.log(np.where(event, density, survival)).sum()

    best, x = maximised(loglik, [0.1, 0.3, 7, -1])
    fit = ol.fit("Surv(time, event) ~ node4", COLON, ol.Cure(base, mixture=mixture))
    assert fit.loglik == pytest.approx(best, abs=1e-6)
    np.testing.assert_allclose(fit.table["estimate"], [special.expit(x[0]), *np.exp(x[1:3]), x[3]], rtol=1e-4)
    assert fit.table["effect"].iloc[-1] == "odds ratio of cure"


def test_life_table_gives_the_whole_likelihood():
    data = COLON.assign(years=COLON["time"] / 365.25, sex=np.where(COLON["sex"], "male", "female"))
    table = ol.life_table("us")
    options = {"background": table, "age": "age", "sex": "sex", "time_unit": "years"}
    relative = ol.fit("Surv(years, event)", data, "exponential", **options)
    sex, age, years = table.sex_codes(data["sex"]), data["age"].to_numpy(), data["years"].to_numpy()
    hazard, cumhaz = table.hazard(age + years, sex), table.cumhaz(age + years, sex) - table.cumhaz(age, sex)
    best, _ = maximised(
        lambda x: (data["event"] * np.log(hazard + np.exp(x)) - np.exp(x) * years - cumhaz).sum(), [-2]
    )
    assert relative.loglik == pytest.approx(best, abs=1e-6)
    all_cause = ol.fit("Surv(years, event)", data, "weibull")
    assert ol.rank([relative, all_cause]).table["rank_aic"].tolist() == [1, 2]
    partial = ol.fit("Surv(years, event)", data.assign(h=hazard), "exponential", background="h")
    assert partial.loglik == pytest.approx(best + cumhaz.sum(), abs=1e-6)
    with pytest.raises(ol.OutliveError, match="background"):
        ol.rank([partial, all_cause])


def test_piecewise_rates_are_events_over_exposure():
    time, event = BC["recyrs"].to_numpy(), BC["censrec"].to_numpy()
    fit = ol.fit("Surv(recyrs, censrec)", BC, ol.Piecewise([1, 3]))
    pieces = [(0, 1), (1, 3), (3, 99)]
    events = np.array([event[(a < time) & (time <= b)].sum() for a, b in pieces])
    rates = events / [np.clip(time - a, 0, b - a).sum() for a, b in pieces]
    np.testing.assert_allclose(fit.table[["estimate", "se"]].T, [rates, rates / np.sqrt(events)], rtol=1e-6)
    assert fit.k == 3


def test_piecewise_without_events_in_a_piece_is_a_boundary():
    fit = ol.fit("Surv(recyrs, censrec)", BC, ol.Piecewise([1, 7]))
    assert fit.status == "boundary"
    assert "rate3 tends to 0" in fit.notes[0]


@pytest.mark.parametrize("time", ["recyrs", "rectime"])
def test_custom_family_matches_the_built_in_one(time):
    own = ol.Custom(
        "mine",
        {"shape": "real", "rate": "positive"},
        lambda t, shape, rate: rate * t * special.exprel(shape * t),
        location="rate",
    )
    both = ol.compare(f"Surv({time}, censrec) ~ group", BC, [own, "gompertz"])
    assert both["mine"].loglik == pytest.approx(both["gompertz"].loglik, abs=1e-6)
    np.testing.assert_allclose(both["mine"].table.iloc[:, :2], both["gompertz"].table.iloc[:, :2], rtol=1e-3)


def test_a_broken_custom_family_fails_alone():
    falling = ol.Custom("falling", {"rate": "positive"}, lambda t, rate: -rate * t)
    misnamed = ol.Custom("misnamed", {"rate": "positive"}, lambda t, speed: speed * t)
    table = ol.compare(GROUPS, BC, [falling, misnamed, "weibull"]).table
    assert table["status"].tolist() == ["converged", "failed", "failed"]
    assert "must rise" in table["note"][1]


def test_own_knots_and_none():
    default = ol.fit(GROUPS, BC, "spline_odds_2")
    for family in (
        ol.Spline("odds", np.exp(default.knots[1:-1])),
        ol.Spline("odds", log_knots=default.knots),
    ):
        assert ol.fit(GROUPS, BC, family).loglik == pytest.approx(default.loglik, abs=1e-8)
    assert ol.fit(GROUPS, BC, ol.Spline("odds", 0)).loglik == pytest.approx(
        ol.fit(GROUPS, BC, "llogis").loglik
    )
    with pytest.raises(ol.OutliveError, match="between the boundary knots"):
        ol.fit(GROUPS, BC, ol.Spline("odds", [50]))


def test_constrained_spline_is_the_best_valid_one():
    data = pd.read_csv(REFERENCE / "hard_cases" / "spline_negative_hazard.csv")
    fit = ol.fit("Surv(time, event)", data, "spline_hazard_3")

    def columns(x):
        values, slopes = spline_basis(fit.knots, x)
        return np.array([x**0, x, *values]).T, np.array([0 * x, x**0, *slopes]).T

    x, event = np.log(data["time"].to_numpy()), data["event"].to_numpy() == 1
    (level, slope), grid = columns(x), columns(np.linspace(fit.knots[0], fit.knots[-1], 3000))[1]
    found = optimize.minimize(
        lambda g: (
            np.exp(level @ g).sum()
            - (level @ g - x)[event].sum()
            - np.log(np.maximum(slope[event] @ g, 1e-9)).sum()
        ),
        [-2, 1, 0, 0, 0],
        method="SLSQP",
        constraints=optimize.LinearConstraint(grid, 0),
        options={"ftol": 1e-12, "maxiter": 500},
    )
    assert fit.loglik == pytest.approx(-found.fun, abs=2e-3)
    assert fit.k == 5


def test_time_varying_spline_is_valid_in_every_group():
    data = pd.read_csv(REFERENCE / "hard_cases" / "spline_negative_hazard.csv")
    data["arm"] = np.arange(len(data)) % 2
    fit = ol.fit(
        "Surv(time, event) ~ arm", data, "spline_hazard_3", ancillary={"gamma1": "arm", "gamma2": "arm"}
    )
    model = fit.estimate.model
    assert fit.status == "converged"
    assert model.distribution(fit.estimate.coefficients, model.sample).valid.all()


def test_profile_limits_of_the_exponential():
    data = ol.dataset("ovarian")
    events, exposure = data["fustat"].sum(), data["futime"].sum()
    limits = ol.fit("Surv(futime, fustat)", data, "exponential").profile(level=0.9).loc["rate"].to_numpy()
    logliks = events * np.log(limits) - limits * exposure
    np.testing.assert_allclose(2 * (logliks[0] - logliks[1:]), stats.chi2.ppf(0.9, 1), rtol=1e-4)


def test_profile_limits_are_where_a_fixed_fit_drops():
    fit = ol.fit(GROUPS, BC, "gengamma")
    for name, limits in fit.profile(["Q", "groupPoor"]).iterrows():
        for value in limits[["lower", "upper"]]:
            assert ol.lrt(ol.fit(GROUPS, BC, "gengamma", fixed={name: value}), fit).p_value == pytest.approx(
                0.05, abs=1e-5
            )


def test_profile_of_an_arm_without_events_is_one_sided():
    data = pd.read_csv(REFERENCE / "hard_cases" / "arm_without_events.csv")
    limits = ol.fit("Surv(time, event) ~ arm", data, "weibull").profile("arm").loc["arm"]
    assert 0 < limits["lower"] < 10
    assert limits["upper"] == np.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ancillary": {"shap": "group"}}, "Did you mean 'shape'"),
        ({"ancillary": {"scale": "group"}}, "belong in the formula"),
        ({"fixed": {"shape": -1}}, "must be positive"),
        ({"fixed": {"sigma": 1}}, "Unknown parameter"),
        ({"method": "bayesian"}, "Did you mean 'bayes'"),
        ({"wieghts": "rectime"}, "Did you mean 'weights'"),
        ({"priors": {}}, 'method="bayes"'),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ol.OutliveError, match=message):
        ol.fit(GROUPS, BC, "weibull", **options)


@pytest.mark.parametrize(
    ("formula", "options"), [("Interval(entry, time)", {}), ("Surv(time)", {"truncation": "seen"})]
)
def test_a_column_of_hazards_cannot_serve_intervals_or_truncation(formula, options):
    with pytest.raises(ol.OutliveError, match="life table"):
        ol.compare(formula, DATA, background="expected", **options)


LINEAR = ol.Custom("linear", {"a": "positive", "b": "real"}, lambda t, a, b: a * t + b * t * t / 2)


@pytest.mark.parametrize("unit", [1, 1e-3, 1e5])
def test_a_real_custom_parameter_is_found_in_any_unit(unit):
    time, event = DATA["time"].to_numpy(), DATA["event"].to_numpy()
    best, _ = maximised(
        lambda x: (event * np.log(x[0] + x[1] * time) - LINEAR.cumhaz(time, *x)).sum(), [0.1, 0.02]
    )
    fit = ol.fit("Surv(time, event)", DATA.assign(time=time * unit), LINEAR)
    assert fit.status == "converged"
    assert fit.loglik + event.sum() * np.log(unit) == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(
    "family",
    [LINEAR, ol.Custom("jump", {"a": "positive", "c": "positive"}, lambda t, a, c: a * np.exp(c * t))],
)
def test_a_custom_fit_that_is_no_survival_curve_is_refused(family):
    with pytest.raises(ol.OutliveError, match="no survival curve"):
        ol.fit("Surv(futime, fustat)", ol.dataset("ovarian"), family)


@pytest.mark.parametrize(("side", "options"), [("offset(age / 90)", {}), ("age", {"fixed": {"age": -0.011}})])
def test_offsets_and_fixed_effects_keep_the_nesting_floor(side, options):
    data = ol.dataset("ovarian")
    fits = ol.compare(f"Surv(futime, fustat) ~ {side}", data, "lognormal,gengamma,genf", **options)
    assert fits["lognormal"].loglik <= fits["gengamma"].loglik <= fits["genf"].loglik
    rate = -0.011 if options else 1 / 90
    scaled = ol.fit(
        "Surv(futime, fustat)", data.assign(futime=data["futime"] / np.exp(rate * data["age"])), "genf"
    )
    assert fits["genf"].status == scaled.status


@pytest.mark.parametrize("code", [99999, 1e9])
@pytest.mark.parametrize("model", ["weibull", "gompertz", "gengamma"])
def test_a_far_outlier_that_carries_no_information_changes_nothing(model, code):
    row = DATA.index[DATA["event"] == 0][0]
    fit = ol.fit("Surv(time, event) ~ x", DATA.assign(x=DATA["x"].mask(DATA.index == row, -code)), model)
    without = ol.fit("Surv(time, event) ~ x", DATA.drop(index=row), model)
    np.testing.assert_allclose(fit.table.iloc[:, :2], without.table.iloc[:, :2], rtol=1e-4)


@pytest.mark.parametrize("unit", [1e-4, 1e7])
def test_profile_of_a_boundary_fit_ignores_a_covariate_unit(unit):
    data = DATA.assign(spared=(DATA["event"] == 0) & (DATA["site"] < 5))
    plain, scaled = (
        ol.fit("Surv(time, event) ~ x + spared", data.assign(x=data["x"] * u), "exp").profile("x")
        for u in (1, unit)
    )
    np.testing.assert_allclose(scaled * unit, plain, rtol=1e-4)


def test_an_effect_that_also_bends_the_curve_is_no_hazard_ratio():
    fit = ol.fit("Surv(time, event) ~ arm + x", DATA, "weibull_ph", ancillary={"shape": "factor(arm)"})
    assert fit.table["effect"][["arm", "x"]].tolist() == ["ratio of scale", "hazard ratio"]


def test_a_cut_after_follow_up_is_refused():
    with pytest.raises(ol.OutliveError, match="Nobody is at risk after the cut at 50"):
        ol.fit(GROUPS, BC, ol.Piecewise([1, 50]))


@pytest.mark.parametrize("kind", ["positive", "real"])
def test_a_custom_threshold_has_its_regular_maximum(kind):
    ranges = {"scale": "positive", "shape": "positive", "start": kind}
    family = ol.Custom(
        "w3", ranges, lambda t, scale, shape, start: (np.maximum(t - start, 0) / scale) ** shape
    )
    fit = ol.fit("Surv(hours, failed) ~ supplier", hard_case("weibull3"), family)
    assert (fit.status, fit.loglik) == ("converged", pytest.approx(-439.618125, abs=1e-6))
    assert fit.table["estimate"].tolist() == pytest.approx([706.857, 1.147304, 1722.276, 0.695725], rel=1e-5)
    assert fit.table["se"].iloc[-1] == pytest.approx(0.2455, abs=1e-4)


def test_a_custom_hazard_is_never_zero_because_survival_underflowed():
    def cumhaz(t, a, b, c, d, p):
        return -np.log(p * np.exp(-((t / a) ** b)) + (1 - p) * np.exp(-((t / c) ** d)))

    data = hard_case("weibull_mixture").iloc[:, :2].set_axis(["t", "e"], axis=1)
    fit = ol.fit(
        "Surv(t, e)",
        data,
        ol.Custom("two", {**dict.fromkeys("abcd", "positive"), "p": "probability"}, cumhaz),
    )
    near, far = fit.hazard([5000, 1e6], level=None)["estimate"]
    assert np.isnan(far)
    assert near == pytest.approx(0.712118, rel=1e-5) or (
        np.isnan(near) and np.finfo(np.longdouble).maxexp == 1024
    )


@pytest.mark.parametrize(("origin", "spread"), [(45_000, 1), (45_000, 0.1), (1e7, 1)])
def test_a_gompertz_far_from_zero_is_the_same_as_near_it(origin, spread):
    errors = np.log(np.random.default_rng(0).exponential(size=200))
    near, far = (
        ol.fit("Surv(t)", {"t": 50 + errors}, "gompertz"),
        ol.fit("Surv(t)", {"t": origin + spread * errors}, "gompertz"),
    )
    assert (far.status, far.loglik) == (
        "converged",
        pytest.approx(near.loglik - 200 * np.log(spread), abs=1e-5),
    )
    assert (far.median()["estimate"].item() - origin) / spread == pytest.approx(
        near.median()["estimate"].item() - 50, abs=1e-3
    )
