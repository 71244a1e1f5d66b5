"""Fits to public data against flexsurv, and small inputs on which established packages go wrong."""

from functools import cache

import exact
import numpy as np
import pandas as pd
import pytest
from support import REFERENCE, reference

import outlive as ol

CASES = reference("parametric.json")
HARD = [case for case in reference("hard_cases/cases.json") if case["model"] != "cox"]
dataset = cache(ol.dataset)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['data']} {case['formula']} {case['model']}")
def test_reference_fit(case):
    fit = ol.fit(case["formula"], dataset(case["data"]), case["model"])
    assert (fit.k, fit.n) == (case.get("k", fit.k), case.get("n", fit.n))
    if case["grade"] == "at_least":
        assert fit.loglik >= case["loglik"] - 0.01
        if fit.loglik > case["loglik"] + 1e-4:
            assert fit.loglik == pytest.approx(exact_loglik(fit), abs=1e-6)
        return
    assert fit.status == "converged"
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-4)
    if "knots" in case:
        np.testing.assert_allclose(fit.knots, case["knots"], atol=1e-8)
    if "estimate" in case:
        table = fit.table
        assert table.index.tolist() == case["parameters"]
        assert (np.abs(table["estimate"] - case["estimate"]) < 0.02 * table["se"]).all()
        if "se" in case:
            np.testing.assert_allclose(table["se"], case["se"], rtol=0.005)


def exact_loglik(fit):
    """The likelihood of right-censored data at the fit's own coefficients, in mpmath."""
    model = fit.estimate.model
    outcome, law = model.sample.outcome, model.distribution(fit.estimate.coefficients, model.sample)
    total = 0
    for row, values in enumerate(np.broadcast(outcome.lower, *law.values)):
        natural = {p.name: p.link.invert(x) for p, x in zip(law.family.parameters, values[1:], strict=True)}
        total += exact.logs(fit.model, values[0], **natural)[0 if outcome.failed[row] else 1]
    return float(total)


@pytest.mark.parametrize("case", HARD, ids=lambda case: case["name"])
def test_hard_case(case):
    data, expect = pd.read_csv(REFERENCE / "hard_cases" / f"{case['name']}.csv"), case["expect"]
    if "refused_because" in expect:
        with pytest.raises(ol.OutliveError, match=expect["message_contains"]):
            ol.fit(case["formula"], data, case["model"])
        return
    fit = ol.fit(case["formula"], data, case["model"], counts=case.get("counts"))
    assert fit.status == expect["status"]
    for name in expect.keys() & {"loglik", "bic", "n"}:
        assert getattr(fit, name) == pytest.approx(expect[name], abs=1e-5)
    if "coef" in expect:
        effects = fit.table.tail(len(expect["coef"]))
        np.testing.assert_allclose(effects[["estimate", "se"]].T, [expect["coef"], expect["se"]], rtol=1e-3)
    if "loglik_at_most" in expect:
        assert fit.loglik <= expect["loglik_at_most"] + 1e-6
    if fit.status == "boundary":
        assert fit.loglik > expect["loglik_at_most"] - 0.05
        assert "limit" in fit.notes[0]
        ordinary = case["name"] in ("genf_p_zero", "cure_no_plateau", "arm_without_events")
        assert fit.table[["lower", "upper"]].notna().to_numpy().mean() == ordinary
        assert fit.table["se"].isna().sum() == (1 if ordinary else fit.k)
    if expect.get("survival_never_rises"):
        law = fit.estimate.model.distribution(fit.estimate.coefficients, fit.estimate.model.sample)
        assert (np.diff(law.log_survival(np.geomspace(1e-4, 1e4, 200_000))) <= 0).all()
        assert fit.notes


def test_ovarian_gengamma():
    fit = ol.fit("Surv(futime, fustat) ~ 1", dataset("ovarian"), "gengamma")
    found = [fit.k, -2 * fit.loglik, fit.aic, fit.aicc, fit.bic]
    assert found == pytest.approx([3, 193.8981, 199.8981, 200.989, 203.6724], abs=5e-4)
    assert fit.dic is None


def test_a_higher_degenerate_limit_is_noted():
    fit = ol.fit("Interval(lower, upper) ~ treat", dataset("bcdeter"), "gengamma")
    assert fit.status == "converged"
    assert "Q tends to infinity" in fit.notes[0]
    assert ol.fit(fit.formula, dataset("bcdeter"), "gengamma", fixed={"Q": 50}).loglik > fit.loglik + 0.1


def test_bc_exponential():
    fit = ol.fit("Surv(recyrs, censrec) ~ group", dataset("bc"), "exponential")
    table = fit.table
    assert table.loc["rate"].iloc[:4].tolist() == pytest.approx(
        [0.0603838, 0.00845542, 0.0458911, 0.0794534], rel=1e-5
    )
    assert table["estimate"].iloc[1:].tolist() == pytest.approx([0.8180219, 1.5375232], rel=1e-6)
    assert table["se"].iloc[1:].tolist() == pytest.approx([0.17122084, 0.16280169], rel=1e-6)
    assert [fit.aic, fit.bic] == pytest.approx([1668.212, 1681.805], abs=5e-4)
    assert table["effect"].tolist() == ["", "hazard ratio", "hazard ratio"]
    assert all(
        word in repr(fit) for word in ("k = 3", "-2 log-likelihood 1662.21", "AICc", "BIC", "running time")
    )
