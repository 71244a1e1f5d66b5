"""The command's checks, reports and workbooks."""

import html
import re
import shlex

import openpyxl
import pytest

import outlive as ol
from outlive.cli import demo
from outlive.cli.display import render

COLON = "--time time --event event --time-unit days --output-unit years --models exp,weibull"
UNITS = {"time_unit": "days", "output_unit": "years"}


def cells(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path, data_only=True)}


def test_checks_and_backtest(outlive):
    comparison = ol.compare("Surv(time, event)", ol.dataset("colon"), "exp,weibull", **UNITS)
    population = ol.Population(ol.life_table("us"), age=70, female=0.4, ratio=2)
    people = "--population us --age 70 --female 0.4 --smr 2"
    text = outlive(
        f"compare colon.csv {COLON} {people} --check --resamples 19 --seed 4 --horizon 30 --backtest 3"
    ).out
    assert render(comparison.check(19, 4, 30, population).summary()) in text
    assert render(comparison.backtest(3).summary()) in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_workbook_floored_by_the_patients_who_were_fitted(outlive):
    colon = ol.dataset("colon").assign(n=lambda rows: 1 + rows["node4"])
    colon.to_csv("colon.csv", index=False)
    people = "--where 'age > 60' --counts n --population us --age age --sex sex --male-value 1"
    typed = "--workbook typed.xlsx --horizon 20 --cycle '6 months' --discount 0.035 --seed 2"
    assert outlive(f"compare colon.csv {COLON} {people} {typed}").err == "Wrote typed.xlsx\n"
    older = colon[colon["age"] > 60]
    sex = older["sex"].map({1: "male", 0: "female"})
    population = ol.Population(ol.life_table("us"), age=older["age"], sex=sex, weights=older["n"])
    comparison = ol.compare("Surv(time, event)", colon, "exp,weibull", where="age > 60", counts="n", **UNITS)
    comparison.workbook("called.xlsx", horizon=20, cycle=0.5, discount=0.035, seed=2, population=population)
    typed, called = (
        [cell for rows in cells(path).values() for row in rows for cell in row if isinstance(cell, float)]
        for path in ("typed.xlsx", "called.xlsx")
    )
    assert len(typed) > 1000 and typed == pytest.approx(called)


def test_coded_sex_in_a_background(outlive):
    colon = ol.dataset("colon")
    colon["words"] = colon["sex"].map({1: "male", 0: "female"})
    life = {"background": ol.life_table("us"), "age": "age", "sex": "words"}
    expected = ol.compare("Surv(time, event) ~ sex", colon, "exp,weibull", **life, **UNITS)
    typed = "--covariates sex --background us --age age --sex sex --male-value 1 --format json"
    assert outlive(f"compare colon.csv {COLON} {typed}").rows[0]["loglik"] == pytest.approx(
        expected.best.loglik
    )


def test_a_report_quotes_a_command_that_reproduces_it(outlive, folder):
    (folder / "outside.csv").write_text("time,survival\n5,0.5\n")
    typed = f"{COLON} --where 'age > 70' --resamples 0 --times 2,5 --title 'Our <trial>' --format csv"
    paths = ["--report", folder / "r.html", "--report", "r.docx", "--external", folder / "outside.csv"]
    first = outlive(f"compare {typed}", folder / "colon.csv", *paths)
    assert first.code == 0 and (folder / "r.docx").read_bytes().startswith(b"PK")
    page = (folder / "r.html").read_text(encoding="utf-8")
    assert "Our &lt;trial&gt;" in page and str(folder) not in page
    command = html.unescape(re.search(r"outlive (compare [^<]*)", page)[1])
    assert outlive("", *shlex.split(command)).out == first.out


def test_the_demo_replaces_only_its_own_report(outlive, folder, monkeypatch):
    monkeypatch.setattr(demo, "_RESAMPLES", 0)
    mine, own = folder / "outlive-demo.html", folder / "outlive-demo-2.html"
    mine.write_text("<title>My notes on outlive demo</title>")
    result = outlive("demo")
    assert result.code == 0 and "Obs (n = 315" in result.out and str(own) in result.out
    assert mine.read_text() == "<title>My notes on outlive demo</title>"
    plan = folder / "outlive-demo.toml"
    assert outlive("run", str(plan), "--format", "csv").out.count("Discounting at 1.5%") == 16
    plan.write_text(plan.read_text() + "# Mine.")
    assert str(own) in outlive("demo").out
    assert plan.read_text().endswith("# Mine.") and (folder / "outlive-demo-2.toml").exists()
