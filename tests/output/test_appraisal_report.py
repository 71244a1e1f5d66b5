"""An appraisal's report, and the command that writes it: one set of numbers, in order, with nothing private."""

import html
import io
import re

import docx
import pandas as pd
import pytest
from plans import EVERY_KEY, EXAMPLE, plan_in
from spreadsheet import read, results

import outlive as ol
from outlive.cli.app import main


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def run(*typed, code=0):
    with pytest.raises(SystemExit, match=str(code)):
        main([str(each) for each in typed])


def test_the_table_page_word_file_and_workbook_agree(tmp_path, capsys):
    plan = plan_in(
        tmp_path,
        EXAMPLE,
        "outcome =",
        'candidates = "weibull"\noutcome =',
        '"arm"',
        '"arm"\nid = "who"\nwhere = "who != SECRET5"',
    )
    trial = ol.dataset("colon_illness")
    trial.assign(who=trial.index.map("SECRET{}".format)).to_csv(tmp_path / "colon_illness.csv", index=False)
    files = [tmp_path / name for name in ("r.html", "r.docx", "m.xlsx")]
    run(
        "run",
        plan,
        "--format",
        "csv",
        "--report",
        files[0],
        "--report",
        files[1],
        "--workbook",
        files[2],
        "--resamples",
        0,
    )
    table, page, sheets = (
        pd.read_csv(io.StringIO(capsys.readouterr().out)),
        files[0].read_text("utf-8"),
        read(files[2]),
    )
    word = " ".join(" ".join(docx.Document(files[1]).element.xpath("//w:t/text()")).split())
    assert re.findall("<h2>(.*)</h2>", page) == [
        "Summary",
        "Base case",
        "Scenarios",
        "Overall survival",
        "Progression-free survival",
        "Methods",
    ]
    base = table[table["scenario"] == "Base case"]
    shown = pd.concat([base, table[table["discounted"] & table["quantity"].isin(["life-years", "QALYs"])]])
    for row in shown.itertuples(index=False):
        for values in (row[4:7], row[7:]) if row.arm != "Obs" else [row[4:7]]:
            text = "{:.2f} {:.2f} to {:.2f}".format(*values)
            assert text in words(page) and text in word
    assert results(sheets)["Discounted"].tolist() == pytest.approx(
        base["estimate"][base["discounted"]].tolist()
    )
    stored = [value for row in sheets["Scenarios"][5:] for value in (row[3], row[5], row[6])]
    assert stored == pytest.approx(table[table["discounted"]].iloc[:, 4:7].to_numpy().ravel().tolist())
    for text in (words(page), word, str(sheets)):
        assert "The hazard rises and then falls" in text and "waning towards Obs from 5 to 10" in text
        assert "SECRET" not in text and str(tmp_path) not in text
    assert 'class="gap"' not in page and "outlive run plan.toml" in page


def test_every_key_reaches_the_report(tmp_path):
    page = words(ol.appraise(plan_in(tmp_path, EVERY_KEY)).report(tmp_path / "r.html").read_text("utf-8"))
    for phrase in (
        "Average of 2 models",
        "From Chemotherapy",
        "Kaplan–Meier up to 2.5; hazard ratio of 0.7 (about 0.47 to 1); any benefit wanes towards Observation"
        " from 5 to 10",
        "hazard ratio of 0.6 from 0 and 0.9 from 2.1",
        "stopped at 1.1; capped by progression-free survival",
        "Clinical advice.",
        "A test of the structure.",
        "Horizon of 10",
        "OS: weibull, no waning",
    ):
        assert phrase in page
    assert re.search(r"Observation Registry( –)+ 36.0%", page)
    assert not re.search(r"\bnan\b|could not be made", page)


def test_models_without_their_data_are_reported(tmp_path):
    models = ol.compare("Surv(time, event)", ol.dataset("lung"), "weibull,exp", time_unit="days")
    loaded, name = ol.load(models.save(tmp_path / "m.json")), "<script>$x^$</script>"
    arms = {
        "Trial": loaded["weibull"],
        name: ol.published("lognormal", {"meanlog": 6, "sdlog": 1}, time_unit="days"),
    }
    case = ol.Appraisal(
        arms, 3000, scenarios={name: {"horizon": 1000}}, comparisons={"OS": loaded}, reasons={"OS": name}
    )
    page = case.report([tmp_path / "r.html", tmp_path / "r.docx"]).read_text("utf-8")
    assert page.count("<script") == 1 and words(page).count(name) > 5
    for phrase in (
        "Clear: first of 2",
        "Not ranked against others",
        "Lognormal meanlog 6.000",
        "Information criteria",
    ):
        assert phrase in words(page)


def test_the_command_refuses_before_it_fits_and_overwrites_no_input(tmp_path, capsys):
    ol.dataset("colon_illness").to_excel(tmp_path / "trial.xlsx", index=False)
    run(
        "run",
        plan_in(tmp_path, EXAMPLE, "colon_illness.csv", "trial.xlsx"),
        "--workbook",
        tmp_path / "trial.xlsx",
        code=2,
    )
    assert "is an input" in capsys.readouterr().err
    run("run", plan_in(tmp_path, EXAMPLE, 'time_unit = "years"', ""), code=2)
    assert "Pass time_unit" in capsys.readouterr().err
