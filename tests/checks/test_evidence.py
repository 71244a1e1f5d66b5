import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import outlive as ol
from outlive.checks.diagnostics import (
    SCALES,
    cox_snell,
    implied_hazard_ratios,
    proportionality,
    quantile_pairs,
    straight_line,
)
from outlive.checks.landmarks import round_times
from outlive.selection.arms import all_arms

BC, COLON = ol.dataset("bc"), ol.dataset("colon")
GROUPED = "Surv(recyrs, censrec) ~ group"


@pytest.fixture(scope="module")
def models():
    return ol.compare(GROUPED, BC)


def test_landmarks_agree_with_kaplan_meier_and_the_fits(models):
    result = models.landmarks([2, 5], horizon=20, external={"Poor": {10: 0.1}})
    table, curves = result.table, ol.kaplan_meier(GROUPED, BC).survival([2, 5])
    seen = table[(table.quantity == "survival") & (table.time < 10)]
    assert seen[["observed", "lower", "upper"]].to_numpy() == pytest.approx(
        curves[["estimate", "lower", "upper"]].to_numpy()
    )
    assert seen.at_risk.iloc[0] == ((BC.group == "Good") & (BC.recyrs >= 2)).sum()
    fit = models["weibull"]
    for rows, expected in [
        (seen, fit.survival([2, 5])),
        (table[table.quantity == "median"], fit.median()),
        (table[table.quantity == "mean"], fit.mean()),
        (table[table.time == 20], fit.rmst(20)),
    ]:
        assert rows.weibull.tolist() == pytest.approx(expected.estimate.tolist())
    assert table.dropna(subset="external")[["arm", "time", "external"]].to_numpy().tolist() == [
        ["Poor", 10, 0.1]
    ]
    assert "RMST(20)" in repr(pickle.loads(pickle.dumps(result)))


def test_external_estimates_in_a_table(models):
    outside = pd.DataFrame({"Source": ["registry", "weibull"], "time": 10, "survival": [0.3, 0.2]})
    assert list(models.landmarks(external=outside).table.columns[7:9]) == ["registry", "weibull (external)"]


@pytest.mark.parametrize(
    "external", [{10: 35}, {"Nobody": {1: 0.5}}, {"ten": 0.5}, {"time": [1]}, 3, "file.csv"]
)
def test_bad_external_estimates_are_refused(models, external):
    with pytest.raises(ol.OutliveError, match=r"(?i)external"):
        models.landmarks(external=external)


def test_backtest_of_the_exponential_by_hand():
    result = ol.compare("Surv(recyrs, censrec)", BC, "exponential").backtest(3)
    early = BC.recyrs <= 3
    rate = BC.censrec[early].sum() / BC.recyrs.clip(upper=3).sum()
    expected = BC.censrec[~early].sum() * np.log(rate) - rate * (BC.recyrs[~early] - 3).sum()
    assert result.table.heldout_loglik.item() == pytest.approx(expected)
    row = result.predictions.iloc[0]
    assert (row.time, row.survival) == pytest.approx((BC.recyrs.nlargest(10).min(), np.exp(-rate * row.time)))
    assert result.table.survival_error.item() == pytest.approx(abs(row.survival - row.observed_survival))
    assert "exponential" in repr(result)


def test_backtest_places_knots_afresh():
    formula, model = "Surv(recyrs, censrec)", "spline_odds_2"
    cut = ol.fit(
        formula, BC.assign(recyrs=BC.recyrs.clip(upper=3), censrec=BC.censrec * (BC.recyrs <= 3)), model
    )
    for comparison in (ol.compare(formula, BC, model), ol.rank([ol.fit(formula, BC, model)])):
        row = comparison.backtest(3).predictions.iloc[0]
        assert row.survival == pytest.approx(cut.survival(row.time).estimate.item())


@pytest.mark.parametrize("cutoff", [0, 0.01, 50, "3"])
def test_useless_cutoffs_are_refused(models, cutoff):
    with pytest.raises(ol.OutliveError, match="cutoff"):
        models.backtest(cutoff)


@pytest.mark.parametrize("extra", ["1", "age + sex"])
def test_joint_and_separate_are_the_same_from_either_start(extra):
    families = ["exponential", "lognormal", "spline_hazard_1"]
    separate = ol.compare(f"Surv(time, event) ~ {extra}", COLON, families, by="arm")
    joint = ol.compare(f"Surv(time, event) ~ arm + {extra}", COLON, families)
    result = separate.joint_or_separate()
    for each in (result, joint.joint_or_separate("arm")):
        table = each.table.set_index(["structure", "model"]).sort_index()
        for structure, source in (("joint", joint), ("separate", separate)):
            expected = source.table.groupby("model")[["k", "loglik"]].sum().to_numpy()
            assert table.loc[structure, ["k", "loglik"]].to_numpy(float) == pytest.approx(expected)
        assert table.bic.tolist() == pytest.approx((table.k * np.log(len(COLON)) - 2 * table.loglik).tolist())
    assert "separate" in repr(result)


@pytest.mark.parametrize(("side", "message"), [("age", "only one arm"), ("arm + sex", "Say which")])
def test_the_arm_must_be_clear(side, message):
    with pytest.raises(ol.OutliveError, match=message):
        ol.compare(f"Surv(time, event) ~ {side}", COLON, "weibull").joint_or_separate()


@pytest.mark.parametrize("family", SCALES)
def test_each_family_is_straight_on_its_axes_and_near_its_own_data(family):
    data = ol.fit("Surv(recyrs, censrec)", BC, family).simulate(n=5000, censor_at=8, seed=1)
    (arm,) = all_arms(ol.compare("Surv(time, event)", data, family).study)
    plot = straight_line(arm, family)
    x, seen = (np.log(each.x) if plot.scale.log_time else each.x for each in (plot.fitted, plot.observed))
    line = np.polyfit(x, plot.fitted.y, 1)
    assert plot.fitted.y == pytest.approx(np.polyval(line, x), abs=1e-8)
    assert np.median(np.abs(plot.observed.y - np.polyval(line, seen))) < 0.08


def test_cox_snell_residuals_follow_the_diagonal_under_late_entry():
    random = np.random.default_rng(2)
    time, entry = random.weibull(2, 8000), random.uniform(0.5, 1, 8000)
    data = pd.DataFrame({"entry": entry, "time": time, "event": 1})[time > entry]
    (arm,) = all_arms(ol.compare("Surv(entry, time, event)", data, "weibull").study)
    x, y = cox_snell(arm, arm.candidates[0])
    assert y[x < 2] == pytest.approx(x[x < 2], abs=0.1)


def test_cox_snell_residuals_outlast_an_early_empty_risk_set():
    data = {"entry": [0, 2, 2, 2], "time": [1, 3, 4, 5], "event": [1, 1, 1, 0]}
    (arm,) = all_arms(ol.compare("Surv(entry, time, event)", data, "exponential").study)
    assert cox_snell(arm, arm.candidates[0]).y == pytest.approx([1, 1 + 1 / 3, 1 + 1 / 3 + 1 / 2])


@given(st.floats(0, 0.9), st.floats(1e-3, 1e6), st.floats(0.1, 50), st.sampled_from([None, "days", "months"]))
def test_default_landmarks_fit_one_table_and_follow_entry(share, end, factor, unit):
    horizon = factor * end
    times = round_times(share * end, end, horizon, unit)
    assert len(times) <= 8
    assert times[-1] == horizon
    assert (times[:-1] > share * end).all()
    assert factor < 1 or (times <= end * (1 + 1e-9)).any()


@given(
    st.floats(0.1, 60), st.floats(1, 100), st.sampled_from([("years", 1), ("months", 12), ("days", 365.25)])
)
def test_default_landmarks_have_five_and_ten_years(end, horizon, unit):
    name, year = unit
    years = round_times(0, end * year, horizon * year, name) / year
    assert all(np.isclose(years, wanted).any() for wanted in (5, 10) if wanted <= horizon)
    assert (np.diff(years) > 0).all()


def test_between_arms(models):
    found, cox = all_arms(models.study), ol.cox(GROUPED, BC)
    result = proportionality(found)
    assert [np.log(each.hazard_ratio) for each in result.effects] == pytest.approx(cox.estimate.coefficients)
    assert result.test.statistic == pytest.approx(cox.ph_test().statistic)
    assert result.effects[1].smooth.estimate[0] > result.effects[1].smooth.upper[-20]
    ratios = implied_hazard_ratios(found[2], found[0], np.array([1.0, 20.0]))
    assert ratios["gompertz"] == pytest.approx(2 * [np.exp(models["gompertz"].table.estimate["groupPoor"])])


def test_quantiles_of_stretched_times_lie_on_a_line():
    data = pd.concat([BC.assign(arm="A"), BC.assign(arm="B", recyrs=2 * BC.recyrs)])
    (pair,) = quantile_pairs(all_arms(ol.compare("Surv(recyrs, censrec)", data, "weibull", by="arm").study))
    assert pair.slope == pytest.approx(2)
    assert pair.points.y == pytest.approx(2 * pair.points.x)


@pytest.mark.parametrize("shared", [True, False])
def test_a_backtest_between_visits_is_unbiased(shared):
    random = np.random.default_rng(0)
    failure = 20 * random.weibull(1.5, 3000)
    first = 0 if shared else random.uniform(0, 12, 3000)
    lower = 12 * np.floor((failure - first) / 12) + first
    data = {"lower": np.maximum(lower, 0), "upper": lower + 12}
    result = ol.compare("Interval(lower, upper)", data, "weibull").backtest(33)
    time, survival = result.predictions[["time", "survival"]].iloc[0]
    assert result.cutoff == (24 if shared else pytest.approx(33, abs=0.5))
    assert survival == pytest.approx(np.exp(-((time / 20) ** 1.5)), abs=0.005)
