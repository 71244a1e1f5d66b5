"""`outlive compare --cause`."""

import re

import pytest
from multistate_cases import CASES, data_of

CASE = CASES["melanoma_competing"]
LINE = "compare m.csv --time time --cause cause --models weibull,gompertz"


@pytest.fixture(autouse=True)
def melanoma(folder):
    data = data_of(CASE)
    words = data["cause"].map({0: "Censored", 1: "melanoma, spread", 2: "<b>other</b>"})
    data.assign(why=words, size=(data.index % 7).where(data.index >= 5)).to_csv("m.csv", index=False)


def test_the_reference_fits_and_incidence(outlive):
    result = outlive(f"{LINE} --format csv --times 5")
    assert len(result.rows) == 4
    for row in result.rows:
        wanted = CASE["models"][row["model"]]["fits"][int(row["cause"]) - 1]
        assert float(row["loglik"]) == pytest.approx(wanted["loglik"], abs=1e-6)
    assert re.search(r"\n1 +5 +0.224 +0.029", result.err)
    assert "205 subjects, each counted once" in result.err
    assert "no effect" not in result.err


def test_nothing_is_called_survival_or_life_years(outlive, folder):
    line = LINE.replace("cause cause", "cause why")
    result = outlive(f"{line} --by ulcer --check --show best --resamples 5 --report r.html --report r.docx")
    assert result.code == 0, result.err
    page = re.sub(r"<(script|style).*?</\1>", "", (folder / "r.html").read_text(encoding="utf-8"), flags=re.S)
    for text in (result.out, page):
        assert not re.findall(r"(?i)surviv|life.years|\bmean\b|plateau|kaplan|could not be made", text)
        assert all(
            words in text for words in ("Aalen–Johansen", "why=melanoma, spread, ulcer=1", "205 subjects")
        )
    assert "<b>other" not in page
    assert (folder / "r.docx").stat().st_size


def test_the_incidence_is_of_the_rows_that_are_fitted(outlive):
    result = outlive(f"{LINE} --covariates size --missing drop")
    assert set(re.findall(r"n = (\d+)", result.out)) == {"200"}


def test_a_cause_that_a_group_lacks(outlive, folder):
    result = outlive(
        f"{LINE} --by ulcer --where 'cause < 2 | ulcer == 1' --check --resamples 0 --report r.html"
    )
    assert result.code == 0, result.err
    assert "cause=2, ulcer=0 (n = 108, events = 0)" in result.out
    assert "could not be made" not in (folder / "r.html").read_text(encoding="utf-8")


def test_one_group(outlive):
    assert len(outlive(f"{LINE} --by ulcer --where ulcer=1 --format json").rows) == 4


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("--workbook w.xlsx", "is not life-years"),
        ("--horizon 40 --discount 0.035", "--horizon and --discount: the area"),
        ("--population us --age 60", "is not life-years"),
        ("--backtest 3", "is not survival"),
        ("--event cause", "cannot be combined with --event"),
        ("--by cause", "is the outcome"),
        ("--where 'cause < 2'", "two causes or more"),
    ],
)
def test_refusals(outlive, more, words):
    result = outlive(f"{LINE} {more}")
    assert (result.code, result.out) == (2, "")
    assert words in result.err
