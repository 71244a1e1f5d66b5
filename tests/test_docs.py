"""The manual's examples run, and it names everything that is public."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import outlive as ol

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (
        blocks := re.findall(
            r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
        )
    )
}


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in PAGES[page]:
        exec(compile(block, page, "exec"), names)
        plt.close("all")
    assert names["ol"] is ol


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in ol.__all__ if not re.search(rf"\bol\.{name}\b", page)] == []
    members = {name for result in (ol.Fit, ol.Comparison) for name in dir(result) if not name.startswith("_")}
    assert [name for name in sorted(members) if not re.search(rf"[`.]{name}\b", page)] == []


def test_the_tutorial_prints_what_it_describes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(PAGES["tutorial.md"][0] + PAGES["tutorial.md"][1] + PAGES["tutorial.md"][2], names)
    plt.close("all")
    printed = " ".join(capsys.readouterr().out.split())
    assert all(
        words in printed for words in ("its lead is weak", "AIC and BIC disagree", "proportional hazards")
    )


def test_the_worked_plan_gives_the_gains_that_the_manual_quotes(tmp_path):
    page = (ROOT / "docs" / "appraisal.md").read_text(encoding="utf-8")
    plan = re.search(r"^```toml\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1]
    assert plan.count("\n") < 50
    (tmp_path / "plan.toml").write_text(plan, encoding="utf-8")
    table = ol.appraise(tmp_path / "plan.toml").table.query(
        "discounted and quantity in ('life-years', 'QALYs')"
    )
    for scenario, rows in table.dropna().groupby("scenario"):
        gains = ("{:.2f} ({:.2f} to {:.2f})".format(*row) for row in rows.iloc[:, -3:].to_numpy())
        assert f"| {scenario} | {' | '.join(gains)} |" in page
