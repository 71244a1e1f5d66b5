"""Models from published parameters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from support import reference

import outlive as ol

FLEXSURV = reference("published.json")
LEVELS = {"group": ["Good", "Medium", "Poor"]}
WEIBULL = {"shape": 1.4, "scale": 8.0}
COV = np.array([[0.004, -0.001], [-0.001, 0.01]])


@pytest.mark.parametrize("model", FLEXSURV)
def test_pasted_from_flexsurv(model):
    printed = FLEXSURV[model]
    found = ol.published(
        model, coef=printed["coef"], cov=printed["vcov"], knots=printed["knots"], levels=LEVELS
    )
    survival = found.survival([1, 5, 20], {"group": ["Good", "Poor"], "age": [50, 70]}, draws=20_000)
    assert_allclose(survival["estimate"], printed["estimate"], atol=1e-6)
    # flexsurv keeps a spline's draws whose survival rises, and at 20 years there are some.
    rows = survival["time"] < (20 if "spline" in model else np.inf)
    limits = np.array([printed["lower"], printed["upper"]]).T
    assert_allclose(survival.loc[rows, ["lower", "upper"]], limits[rows], atol=0.004)


@pytest.mark.parametrize("model", ["weibull", "gamma", "spline_hazard_1", "piecewise_2", "cure_weibull"])
def test_a_fits_own_table_gives_its_predictions(model):
    fit = ol.fit("Surv(recyrs, censrec) ~ group", ol.dataset("bc"), model)
    family = fit.estimate.model.family if model == "piecewise_2" else model
    found = ol.published(family, fit.table["estimate"][::-1], fit.cov, knots=fit.knots, levels=LEVELS)
    pd.testing.assert_frame_equal(found.table.iloc[:, :4], fit.table.iloc[:, :4])
    pd.testing.assert_frame_equal(found.rmst(30, level=None), fit.rmst(30, level=None))


@given(st.floats(-8, 12), st.floats(0.01, 0.5))
def test_limits_are_those_of_the_normal_distribution(meanlog, error):
    model = ol.published("lognormal", {"meanlog": meanlog, "sdlog": 1.2}, np.diag([error**2, 0.01]))
    expected = np.exp(meanlog + error * stats.norm.ppf([0.5, 0.025, 0.975]))
    assert_allclose(model.median().iloc[0], expected, rtol=0.05 * error)


def test_every_form_of_the_matrix_means_the_same():
    lower, names = np.linalg.cholesky(COV), ["log(shape)", "log(scale)"]
    forms = [
        {"cov": COV.tolist()},
        {"cov": pd.DataFrame(COV, names, names).iloc[::-1]},
        {"cov": pd.DataFrame(COV, columns=names)},
        {"cov": "0.004\n−0.001\t0.01"},
        {"cov": "> vcov(fit)\n     [,1]   [,2]\n[1,] 0.004 -0.001\n[2,] -0.001 0.01"},
        {"cov": pd.DataFrame(COV[::-1, ::-1], names[::-1])},
        {"cov": "scale\tshape\n0.01\t-0.001\n-0.001\t0.004"},
        {"cholesky": lower},
        {"cholesky": lower.T},
        {"cholesky": [lower[0, :1], lower[1]]},
    ]
    for form in forms:
        assert_allclose(ol.published("weibull", WEIBULL, **form).cov, COV)
    logs = ol.published("weibull", dict(zip(names, np.log([1.4, 8]), strict=True)))
    assert_allclose(logs.table["estimate"], [1.4, 8])


def test_without_a_covariance_there_are_no_limits():
    model = ol.published("weibull", WEIBULL, time_unit="years")
    survival = model.survival(8)
    assert survival["estimate"].item() == pytest.approx(np.exp(-1))
    assert survival[["lower", "upper"]].isna().all(axis=None)
    assert "without a covariance" in survival.attrs["notes"][0]
    assert "end of follow-up" not in [text.get_text() for text in model.plot().texts]


def test_it_is_adjusted_and_set_against_a_fit():
    fit = ol.fit("Surv(recyrs, censrec)", ol.dataset("bc"), "weibull", time_unit="years")
    model = ol.published("weibull", WEIBULL, COV, time_unit="years")
    widths = [np.ptp(each.rmst(10).iloc[0, 2:]) for each in (model, fit, ol.difference(model, fit))]
    assert widths[2] == pytest.approx(np.hypot(*widths[:2]), rel=0.08)
    floored = model.wane(fit, 2, 4).floor(ol.life_table("uk"), age=85, sex="male")
    assert floored.mean()["estimate"].item() < model.mean()["estimate"].item()
    assert len(model.simulate(n=7, seed=1)) == 7


def test_a_column_of_zeros_and_ones_needs_no_levels():
    model = ol.published("weibull", {**WEIBULL, "armDrug": np.log(2)})
    assert_allclose(model.survival(16, {"armDrug": 1})["estimate"], np.exp(-1))


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("weibull", {"parameters": {"shape": 1, "scael": 2}}, "scale is not given"),
        ("weibull", {"parameters": {"shape": -0.2, "scale": 2}}, "shape must be positive"),
        ("weibull", {"parameters": {"shape": "1", "scale": 2}}, "one finite number"),
        ("weibull", {"parameters": "shape scale\n0.3 2.4"}, "they go in coef="),
        ("weibull", {"parameters": [1, 2]}, "by name"),
        ("weibull", {"parameters": {**WEIBULL, "theta": 0.3}}, "and no theta"),
        ("lnorm", {"coef": "meanlog sdlog trtDrug 10 mg\n1.8 0.18 0.4"}, "Cannot match the names"),
        ("weibull", {}, "Give either parameters"),
        ("weibull", {"parameters": WEIBULL, "cov": np.eye(3)}, "has 3 rows"),
        ("weibull", {"parameters": WEIBULL, "cov": [0.1, 0.2]}, "square matrix"),
        ("weibull", {"parameters": WEIBULL, "cov": np.linalg.cholesky(COV)}, "is symmetric"),
        ("weibull", {"parameters": WEIBULL, "cholesky": COV}, "is triangular"),
        ("weibull", {"parameters": WEIBULL, "cov": [[1, 2], [2, 1]]}, "negative variance"),
        ("weibull", {"parameters": WEIBULL, "cov": [[-1, 0], [0, 1]]}, "negative variance"),
        ("weibull", {"parameters": WEIBULL, "cov": [[np.nan, 0], [0, 1]]}, "missing or infinite"),
        ("weibull", {"parameters": {"scale": 8, "shape": 1.4}, "cov": COV}, "order is unclear"),
        ("weibull", {"parameters": WEIBULL, "cov": pd.DataFrame(COV, ["a", "b"], ["a", "b"])}, "'a'"),
        ("weibull", {"parameters": WEIBULL, "knots": [0, 1]}, "has no knots"),
        ("weibull", {"parameters": WEIBULL, "levels": LEVELS}, "No coefficient is named after group"),
        ("weibull", {"parameters": {**WEIBULL, "groupPoor": 1}, "levels": LEVELS}, "groupMedium"),
        ("spline_hazard_1", {"parameters": {"gamma0": 0, "gamma1": 1, "gamma2": 0}}, "knots"),
        (
            "spline_hazard_1",
            {"parameters": {"gamma0": 0, "gamma1": -1, "gamma2": 0}, "knots": [0, 1, 2]},
            "negative",
        ),
    ],
)
def test_refusals(model, options, words):
    with pytest.raises(ol.OutliveError, match=words):
        ol.published(model, **options)


@pytest.mark.parametrize(
    "text",
    [
        "      meanlog         sdlog trtDrug 10 mg \n    1.8000000     0.1800000     0.4000000 ",
        "meanlog\tsdlog\ttrtDrug 10 mg\n1.8\t0.18\t0.4",
        "meanlog 1.8\nsdlog 0.18\ntrtDrug 10 mg 0.4",
    ],
)
def test_a_level_with_spaces_and_numbers(text):
    model = ol.published("lognormal", coef=text, levels={"trt": ["None", "Drug 10 mg"]})
    assert_allclose(model.median(level=None)["estimate"], np.exp([1.8, 2.2]))


def test_other_names_that_r_prints():
    assert ol.published("exp", coef="[1] -2", cov="     [,1]\n[1,] 0.01").mean()[
        "estimate"
    ].item() == pytest.approx(np.exp(2))
    effects = {"as.factor(dose)10": 0.1, "I(age > 60)TRUE": 0.2, "log(age - 18)": 0.3}
    model = ol.published("exp", {"rate": 1, **effects}, levels={"dose": [5, 10]})
    assert model.hazard(1, {"dose": 10, "age": 68})["estimate"].item() == pytest.approx(np.exp(0.3) * 50**0.3)
    spline = ol.published(
        "spline_odds_1", {"gamma0": 0, "gamma1": 1, "gamma2": 0}, knots="0% 50% 100%\n-1 0 2"
    )
    assert spline.knots == (-1, 0, 2)
