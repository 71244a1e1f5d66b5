"""Comparisons, rankings and likelihood-ratio tests."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import outlive as ol

BC, COLON = ol.dataset("bc"), ol.dataset("colon")
GROUPS, POOLED = "Surv(recyrs, censrec) ~ group", "Surv(recyrs, censrec) ~ 1"
COLUMNS = "model k loglik aic aicc bic delta_aic delta_bic weight rank_aic rank_bic status note"


@pytest.fixture(scope="module")
def bc():
    return ol.compare(GROUPS, BC, ["all", "weibull_ph", "cure_weibull"])


def test_published_logliks():
    given = {"exponential": (-302, 1), "weibull": (-286, 2), "lognormal": (-283, 2), "loglogistic": (-284, 2)}
    ranked = ol.rank_logliks(given, n=120)
    table = ranked.table.set_index("model").loc[list(given)]
    assert table["aic"].tolist() == [606, 576, 570, 572]
    assert table["bic"].round(1).tolist() == [608.8, 581.6, 575.6, 577.6]
    assert table["weight"]["lognormal"] == pytest.approx(1 / np.exp([-18, -3, 0, -1]).sum())
    assert ranked.best.model == "lognormal"
    assert "weak" not in repr(ranked), "a lead of exactly 2 is not under 2"


def test_disagreement_and_a_weak_lead_are_reported():
    ranked = ol.rank_logliks({"exponential": (-91.0, 1), "weibull": (-89.4, 2)}, n=40)
    table = ranked.table.set_index("model").loc[["exponential", "weibull"]]
    assert table["aic"].tolist() == pytest.approx([184.0, 182.8])
    assert table["bic"].round(2).tolist() == [185.69, 186.18]
    assert "lead is weak" in ranked.notes[0]
    assert ranked.notes[1] == "AIC and BIC disagree: AIC prefers weibull, and BIC prefers exponential."
    assert "disagree" in repr(ranked) and "disagree" in ranked._repr_html_()


def test_five_families_on_bc():
    names = ["exponential", "weibull", "gompertz", "lognormal", "loglogistic"]
    comparison = ol.compare(GROUPS, BC, ["exp", *names[1:]])
    aic = comparison.table.set_index("model").loc[names, "aic"]
    assert aic.tolist() == pytest.approx([1668.212, 1631.884, 1658.772, 1589.530, 1606.105], abs=5e-4)
    relative = comparison.study.rankings[0].relative("aic")
    assert [round(relative[name], 2) for name in names] == [4.95, 2.66, 4.36, 0, 1.04]


def test_an_ordinary_limit_is_ranked_and_a_degenerate_one_is_not(bc):
    assert bc.table.columns.tolist() == COLUMNS.split()
    table = bc.table.set_index("model")
    assert table.loc["genf", ["status", "k"]].tolist() == ["boundary", 6]
    assert table.loc["genf", "delta_aic"] == pytest.approx(table.loc["gengamma", "delta_aic"] + 2)
    assert table["weight"].sum() == pytest.approx(1)
    assert table.loc["weibull", "rank_aic"] == table.loc["weibull_ph", "rank_aic"]
    degenerate = ol.compare("Surv(futime, fustat)", ol.dataset("ovarian"), "genf")
    assert degenerate.table[["weight", "rank_aic", "rank_bic", "delta_aic"]].isna().all(axis=None)
    with pytest.raises(ol.OutliveError, match="No model is ranked"):
        _ = degenerate.best


def test_a_comparison_is_its_fits_made_apart(bc):
    apart = ol.rank([ol.fit(GROUPS, BC.sample(frac=1, random_state=i), name) for i, name in enumerate(bc)])
    pd.testing.assert_frame_equal(apart.table, bc.table, atol=1e-6)


def test_results_are_immutable_and_pickle(bc):
    assert repr(pickle.loads(pickle.dumps(bc))) == repr(bc)
    table = bc.best.table
    table.iloc[0, 0] = 99
    assert bc.best.table.iloc[0, 0] != 99
    with pytest.raises(AttributeError):
        bc.best.loglik = 0


def test_a_failed_group_or_model_stops_no_other():
    extra = pd.DataFrame({"time": [5, 9, 4, 8], "event": [0, 0, 1, 0], "arm": ["None", "None", "One", "One"]})
    comparison = ol.compare(
        "Surv(time, event)", pd.concat([COLON, extra]), ["weibull", "spline_odds_1"], "arm"
    )
    status = comparison.table.groupby("arm")["status"].agg(list)
    assert status["None"] == ["failed", "failed"]
    assert status["One"] == ["converged", "failed"]
    assert (
        comparison.groups["Obs"]["wei"].loglik
        == ol.fit("Surv(time, event)", COLON[COLON["arm"] == "Obs"], "weibull").loglik
    )
    for attempt, message in [
        (lambda: comparison.best, r"groups\['Lev'\]"),
        (lambda: comparison.groups["obs"], "Did you mean 'Obs'"),
        (lambda: comparison.groups["One"]["spline_odds_1"], "two different times"),
    ]:
        with pytest.raises(ol.OutliveError, match=message):
            attempt()


def test_many_groups_get_a_line_each():
    comparison = ol.compare("Surv(time, event)", COLON, "exponential,weibull", by="age")
    assert len(repr(comparison).splitlines()) < COLON["age"].nunique() + 20
    assert "groups have a ranking" in repr(comparison)


def test_options_go_to_the_models_that_have_the_parameter():
    table = ol.compare(GROUPS, BC, "exp,weibull,lnorm", ancillary={"shape": "group", "sdlog": "group"}).table
    assert table.set_index("model")["k"].to_dict() == {"lognormal": 6, "weibull": 6, "exponential": 3}
    assert "does not apply" in table["note"].iloc[-1]


def test_bic_can_count_events():
    fit = ol.fit(GROUPS, BC, "weibull", bic_n="events")
    assert fit.bic == pytest.approx(-2 * fit.loglik + 4 * np.log(299))


def test_weighted_criteria_are_called_approximate():
    comparison = ol.compare(GROUPS, BC.assign(w=2), "weibull", weights="w")
    assert "approximate" in comparison.table["note"][0] and "approximate" in repr(comparison)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: ol.fit(GROUPS, BC.iloc[1:], "gamma"), "other rows"),
        (lambda: ol.fit("Surv(rectime, censrec) ~ group", BC, "gamma"), "time unit"),
        (lambda: ol.fit(GROUPS, BC.assign(w=2), "gamma", weights="w"), "weights"),
        (lambda: ol.cox(GROUPS, BC), "partial likelihood"),
    ],
)
def test_unlike_fits_are_not_ranked(bc, other, message):
    with pytest.raises(ol.OutliveError, match=message):
        ol.rank([bc["weibull"], other()])


def test_cox_models_rank_among_themselves():
    small, large = (ol.cox(f"Surv(time, event) ~ {side}", COLON) for side in ("arm", "arm + node4"))
    assert ol.rank([small, large]).best is large
    assert ol.lrt(small, large).statistic == pytest.approx(2 * (large.loglik - small.loglik))
    with pytest.raises(ol.OutliveError, match="other strata"):
        ol.rank([small, ol.cox("Surv(time, event) ~ arm + strata(sex)", COLON)])


@pytest.mark.parametrize(
    ("smaller", "larger", "df"),
    [
        ("exponential", "gompertz", 1),
        ("exponential", "gengamma", 2),
        ("weibull_ph", "gengamma", 1),
        ("exponential", "weibull_ph", 1),
        ("lognormal", "spline_normal_2", 2),
        ("spline_odds_1", "spline_odds_3", 2),
    ],
)
def test_nested_pairs(bc, smaller, larger, df):
    test = ol.lrt(bc[smaller], bc[larger])
    assert test.df == df
    assert test.p_value == pytest.approx(stats.chi2.sf(2 * (bc[larger].loglik - bc[smaller].loglik), df))


def test_a_null_on_an_edge_gets_a_mixture():
    fits = ol.compare("Surv(time, event)", COLON, "weibull,lognormal,gengamma,genf,cure_lognormal")
    for smaller, larger in [("gengamma", "genf"), ("lognormal", "cure_lognormal")]:
        test = ol.lrt(fits[smaller], fits[larger])
        assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2, abs=0)
    test = ol.lrt(fits["weibull"], fits["genf"])
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, [1, 2]).mean(), abs=0)


def test_covariates_must_be_nested_too(bc):
    assert ol.lrt(ol.fit(POOLED, BC, "exponential"), bc["weibull"]).df == 3
    assert ol.lrt(ol.fit("Surv(recyrs, censrec) ~ I(group == 'Poor')", BC, "weibull"), bc["weibull"]).df == 1
    assert ol.lrt(bc["weibull"], ol.fit(GROUPS, BC, "weibull", ancillary={"shape": "group"})).df == 2
    with pytest.raises(ol.OutliveError, match="not nested"):
        ol.lrt(ol.fit("Surv(recyrs, censrec) ~ rectime", BC, "exponential"), bc["weibull"])
    with pytest.raises(ol.OutliveError, match="no standard distribution"):
        ol.lrt(ol.fit(POOLED, BC, "weibull"), bc["cure_weibull"])


@pytest.mark.parametrize(
    ("smaller", "larger", "message"),
    [
        ("exponential", "lognormal", "not nested"),
        ("loglogistic", "gengamma", "not nested"),
        ("weibull", "weibull_ph", "not nested"),
        ("spline_odds_1", "spline_odds_2", "not nested"),
        ("weibull", "cure_weibull", "not nested"),
        ("gengamma", "weibull", "smaller first"),
    ],
)
def test_other_pairs_are_refused(bc, smaller, larger, message):
    with pytest.raises(ol.OutliveError, match=message):
        ol.lrt(bc[smaller], bc[larger])


def test_no_likelihood_ratio_under_weights():
    fits = ol.compare(GROUPS, BC.assign(w=2), "exp,weibull", weights="w")
    with pytest.raises(ol.OutliveError, match="weights"):
        ol.lrt(fits["exp"], fits["weibull"])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ol.compare(GROUPS, BC, "weibul"), "Did you mean 'weibull'"),
        (lambda: ol.compare("Surv(recyrs, censrec) ~ strata(group)", BC), "by="),
        (lambda: ol.rank_logliks({"a": (float("nan"), 1)}, 10), "finite"),
        (lambda: ol.rank_logliks({"a": (-3, 1)}, 0), "number of subjects"),
        (lambda: ol.rank([]), "list of results"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(ol.OutliveError, match=message):
        attempt()


def test_a_fixed_effect_is_an_offset_whatever_its_name():
    data = COLON.assign(men=COLON["sex"])

    def fit(side, model="exp", **fixed):
        return ol.fit(f"Surv(time, event) ~ {side}", data, model, fixed=fixed)

    assert ol.lrt(fit("age", age=0.01), fit("age", "weibull_ph", age=0.01)).df == 1
    with pytest.raises(ol.OutliveError, match="not nested"):
        ol.lrt(fit("men"), fit("sex + age + node4", sex=0))


@pytest.mark.parametrize("scale", [1, 0.01, 300])
def test_criteria_do_not_depend_on_the_scale_of_the_weights(scale):
    data = BC.assign(same=scale, own=1.0 + BC.index % 3).assign(scaled=lambda d: scale * d["own"])
    columns = ["aic", "aicc", "bic", "weight"]
    for one, other in (("same", None), ("scaled", "own")):
        first, second = (ol.compare(GROUPS, data, weights=each) for each in (one, other))
        np.testing.assert_allclose(first.table[columns], second.table[columns], rtol=1e-7, atol=1e-9)
        np.testing.assert_allclose(*(each.joint_or_separate().table["bic"] for each in (first, second)))
        assert ol.cox(GROUPS, data, weights=one).bic == pytest.approx(ol.cox(GROUPS, data, weights=other).bic)
    effective = data["own"].sum() ** 2 / (data["own"] ** 2).sum()
    assert first.best.effective_n == pytest.approx(effective)
    assert first.best.loglik == pytest.approx(scale * second.best.loglik)
    assert all(f"n = 686 (effective {effective:.1f})" in repr(each) for each in (first, first.best))


def test_censored_rows_are_no_events_under_truncation():
    data = BC.assign(last=10)
    assert ol.fit(GROUPS, data, "exponential", truncation="last").events == BC["censrec"].sum()
