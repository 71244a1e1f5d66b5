"""The workbook as it is written: its contents, its refusals, and what Excel demands of it."""

import re
import zipfile
from itertools import accumulate

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spreadsheet import arm_table, read, results, text_of

import outlive as ol
from outlive.appraisal.settings import round_down

BC = ol.dataset("bc")
PLAIN = "Surv(recyrs, censrec)"
TABLE = ol.life_table(ol.dataset("life_table_us_2019"))
EXCEL_2007 = (
    "ABS AND COLUMN COUNTIF EXP GAMMALN IF IFERROR INDEX INT ISNUMBER LN LOOKUP MAX MEDIAN MIN N NOT OR ROUND "
    "ROUNDUP ROWS SIGN SQRT SUM SUMPRODUCT"
)
EXCEL_2016 = {*EXCEL_2007.split(), "_xlfn.NORM.S.DIST", "_xlfn.GAMMA.DIST", "_xlfn.BETA.DIST"}


@pytest.fixture(scope="module")
def weibull():
    return ol.compare(f"{PLAIN} ~ group", BC, "weibull")


@pytest.fixture
def write(tmp_path):
    return lambda comparison, **options: comparison.workbook(tmp_path / "a.xlsx", **{"draws": 5, **options})


def test_formulas_fit_excel_2016(write):
    largest = [ol.Spline("normal", 30, name="s" * 300), ol.Piecewise(50, name="p" * 300), "genf", "gamma"]
    data = pd.DataFrame({"t": np.random.default_rng(1).standard_t(5, 1500) * 0.5}).assign(
        t=lambda d: np.exp(d.t)
    )
    comparison = ol.compare("Surv(t)", data, [*largest, "gompertz"])
    assert set(comparison.table["status"]) == {"converged"}
    people = ol.Population(TABLE, age=60, female=0.5)
    path = write(comparison, horizon=2, cycle=1, time_unit="years", population=people)
    cells = [cell for sheet in openpyxl.load_workbook(path) for row in sheet for cell in row]
    formulas = [re.sub(r'"[^"]*"', "", cell.value) for cell in cells if cell.data_type == "f"]
    assert {name for each in formulas for name in re.findall(r"([\w.]+)\(", each)} <= EXCEL_2016
    assert max(map(len, formulas)) <= 8192
    assert max(max(accumulate((c == "(") - (c == ")") for c in each)) for each in formulas) <= 64
    assert not [name for name in zipfile.ZipFile(path).namelist() if "vba" in name.casefold()]


def test_the_estimates_covariance_and_cholesky_factor_are_the_fits(write, weibull):
    rows = read(write(weibull, cycle=10))["Parameters"]
    start = {row[0]: index + 1 for index, row in enumerate(rows)}
    table = {row[0]: row for row in rows[start["Coefficient"] :][:4]}
    fit, names = weibull.best, list(table)
    assert [table[name][1] for name in names] == pytest.approx(fit.table["estimate"][names].tolist())
    assert table["scale"][2:4] == ("log", pytest.approx(np.log(fit.table["estimate"]["scale"])))
    covariance, factor = (
        np.array([row[1:5] for row in rows[start[title] :][:4]])
        for title in ("Covariance", "Lower Cholesky factor L")
    )
    np.testing.assert_allclose(covariance, fit.cov.loc[names, names])
    np.testing.assert_allclose(factor, np.linalg.cholesky(covariance), atol=1e-14)
    assert "S(t) = exp(−(t / scale)^shape)" in text_of(rows)


def test_without_a_unit_or_a_horizon(write, weibull):
    sheets = read(write(weibull))
    assert arm_table(sheets, 3)["Time"].iloc[-1] == pytest.approx(5 * BC["recyrs"].max())
    assert "five times the longest follow-up" in text_of(sheets["Guide"])
    assert not re.search("iscount|ife-years", text_of(sheets["Results"]) + text_of(sheets["1 Good"]))
    exact = weibull.best.rmst([5 * BC["recyrs"].max()], level=None)["estimate"]
    np.testing.assert_allclose(results(sheets)["In all"], exact, rtol=1e-4)


def test_a_cycle_that_does_not_divide_the_horizon_is_cut_short(write, weibull):
    table = arm_table(read(write(weibull, time_unit="years", horizon=1, cycle="5 months")), 1)
    assert table["Time (years)"].tolist() == pytest.approx([0, 5 / 12, 10 / 12, 1])


def test_what_is_not_live_is_listed_with_the_reason(write):
    data = pd.concat(
        [ol.dataset("ovarian").assign(site="A"), ol.dataset("ovarian").assign(site="B", fustat=0)]
    )
    own = ol.Custom("mine", {"rate": "positive"}, cumhaz=lambda t, rate: rate * t)
    models = ["weibull", "genf", own, ol.Spline(knots=[5000], name="late")]
    sheets = read(write(ol.compare("Surv(futime, fustat)", data, models, by="site")))
    reasons = {row[0]: row[1] for row in sheets["Guide"]}
    for name, words in {
        "A: genf": "degenerate limit",
        "A: mine": "Python",
        "A: late": "failed",
        "B": "Not fitted",
    }.items():
        assert words in reasons[name]
    assert results(sheets)["Arm"].tolist() == ["A"]


def test_relative_survival_says_so(write):
    background = {"background": TABLE, "age": "age", "sex": "sex", "time_unit": "days"}
    sheets = read(write(ol.compare("Surv(time, event)", ol.dataset("lung"), "exp", **background), cycle=500))
    assert "excess hazard" in text_of(sheets["Guide"])
    assert {"Chosen model", "With background mortality"} <= {*arm_table(sheets, 1)}


def test_no_patients_time_or_age_is_in_it(write):
    data = BC.assign(recyrs=BC["recyrs"] * np.pi, age=np.random.default_rng(0).uniform(40, 80, len(BC)))
    people = ol.Population(TABLE, age="age", sex="female", data=data)
    sheets = read(
        write(ol.compare(PLAIN, data, "exp"), horizon=20, cycle=1, time_unit="years", population=people)
    )
    numbers = [x for rows in sheets.values() for row in rows for x in row if isinstance(x, float)]
    assert not np.isin(data[["recyrs", "age"]].round(9), np.round(numbers, 9)).any()


def test_labels_are_never_formulas_or_links(write):
    labels = ["=1+1", "{=1}", "https://example.org", "History", "history'", "😀" * 40, "a\x07b"]
    data = BC.assign(arm=np.resize(labels, len(BC)))
    fits = {name: ol.fit(f"{PLAIN} ~ arm", data, "exp") for name in ("=A1", "=a1")}
    path = write(ol.rank(fits), cycle=10)
    book = openpyxl.load_workbook(path)
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert not [c for c in cells if c.hyperlink or (c.data_type == "f" and c.value in ("=1+1", "=A1", "=a1"))]
    assert list(arm_table(read(path), 1))[-4:-1] == ["=A1", "=a1.2", "average"]
    charts = [name for name in zipfile.ZipFile(path).namelist() if re.search(r"charts/chart\d", name)]
    sources = re.findall("<c:f>(.*?)</c:f>", zipfile.ZipFile(path).read(charts[0]).decode())
    assert len(sources) == 6 * len(labels)
    assert {source.split("!")[0].strip("'") for source in sources} <= set(book.sheetnames)


def test_every_input_is_validated(write, weibull):
    people = ol.Population(TABLE, age=60, female=0.5)
    sheet = openpyxl.load_workbook(write(weibull, time_unit="years", cycle=10, population=people))["Results"]
    yellow = {cell.coordinate for row in sheet for cell in row if cell.fill.fgColor.rgb == "FFFFF2CC"}
    assert len(yellow) == 12
    assert yellow == {str(rule.sqref) for rule in sheet.data_validations.dataValidation}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"discount": 0.035}, "Discounting needs the unit"),
        ({"discount": 3.5, "time_unit": "years"}, "give 0.035"),
        ({"population": ol.Population(TABLE, age=60, sex="male")}, "A life table needs the unit"),
        ({"population": TABLE, "time_unit": "years"}, "ol.Population"),
        ({"cycle": "1 month"}, "needs the unit"),
        ({"cycle": 0}, "cycle must be a positive"),
        ({"cycle": 1e-4}, "limit of 20,000"),
        ({"horizon": np.inf}, "horizon must be a positive, finite"),
        ({"horizon": 1e300}, "must lie between"),
        ({"draws": 50_000}, "at most 10,000 draws"),
        ({"draws": 2.5}, "whole number"),
    ],
)
def test_a_refusal_leaves_an_earlier_file_alone(tmp_path, write, weibull, options, words):
    (tmp_path / "a.xlsx").write_text("earlier")
    with pytest.raises(ol.OutliveError, match=words):
        write(weibull, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_comparisons_that_cannot_be_a_workbook(write, weibull, tmp_path):
    sites = BC.assign(site=BC.index % 31)
    cases = {
        "31 arms, past the limit of 30": ol.compare(PLAIN, sites, "exp", by="site"),
        "Published log-likelihoods": ol.rank_logliks({"weibull": (-10, 2)}, n=20),
        "genf: It has only a degenerate limit": ol.compare(
            "Surv(futime, fustat)", ol.dataset("ovarian"), "genf"
        ),
    }
    for words, comparison in cases.items():
        with pytest.raises(ol.OutliveError, match=words):
            write(comparison)
    with pytest.raises(ol.OutliveError, match="past the limit of 1,500,000"):
        write(ol.compare(PLAIN, sites[sites["site"] < 9], "exp", by="site"), cycle=0.002)
    with pytest.raises(ol.OutliveError, match=r"must end in \.xlsx"):
        weibull.workbook(tmp_path / "a.xls")


@given(st.floats(1e-15, 1e15))
def test_round_down_is_close_below(value):
    assert value / 2.5001 <= round_down(value) <= value


def stored_draws(path):
    rows = [row for row in read(path)["Draws"] if isinstance(row[0], int)]
    return np.array([[value for value in row[1:] if value is not None] for row in rows[1:]], float)


def test_the_same_records_store_the_same_draws(write):
    chosen = ol.compare(PLAIN, BC, "weibull", where='group == "Poor"')
    filtered = ol.compare(PLAIN, BC[BC["group"] == "Poor"][::-1], "weibull")
    np.testing.assert_allclose(stored_draws(write(chosen)), stored_draws(write(filtered)), atol=1e-6)


def test_groups_with_identical_records_store_independent_draws(write):
    triplets = ol.compare(PLAIN, pd.concat([BC.assign(arm=arm) for arm in "abc"]), "exponential", by="arm")
    normals, _, survival = np.hsplit(stored_draws(write(triplets, draws=1000, cycle=10)), 3)
    np.testing.assert_allclose(np.corrcoef(normals.T), np.eye(3), atol=0.12)
    np.testing.assert_array_equal(normals.argsort(axis=0), (-survival).argsort(axis=0))


@pytest.mark.parametrize(("model", "said"), [("weibull_ph", True), ("weibull", False)])
def test_a_posterior_mean_that_is_not_the_plain_one_is_explained(tmp_path, model, said):
    models = ol.compare("Surv(recyrs, censrec)", BC, model, method="bayes", draws=1000)
    phrase = "log cumulative hazard at a typical event time"
    assert (phrase in str(read(models.workbook(tmp_path / "model.xlsx", draws=10))["Parameters"])) is said
