"""A marker in each column that is no group or covariate must reach no output."""

import html
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import FILES

import outlive as ol
from outlive.data.prepare import prepare, prepare_groups

MARKER = re.compile("zqx|98765", re.IGNORECASE)
OUTPUTS = "--report r.html --report r.docx --workbook w.xlsx --resamples 0 --models exp"


def texts(folder):
    """All the text of each output. A page's paths are only coordinates."""
    yield re.sub(
        r"<svg.*?</svg>",
        lambda svg: " ".join(re.findall(">([^<]+)<", svg[0])),
        (folder / "r.html").read_text("utf-8"),
        flags=re.S,
    )
    for name in ("r.docx", "w.xlsx"):
        with zipfile.ZipFile(folder / name) as archive:
            parts = (archive.read(part).decode() for part in archive.namelist() if part.endswith(".xml"))
            yield re.sub(r"\d*\.\d+", "", " ".join(parts))


@pytest.fixture
def marked(folder):
    """Windows text, with labels in two cases, an incomplete row and a footnote."""
    trial = ol.dataset("bc")[::5].reset_index(drop=True)
    row = np.arange(len(trial))
    trial.assign(
        patient=[f"{'Zqx' if i % 3 else 'ZQX'} é{i // 3}" for i in row],
        record=np.where(row == 9, np.nan, 987650000 + row),
        comment=np.where(row % 5, "zqx fell é", np.where(row % 2, "ZQX fell é", "zqx slept")),
        hospital=np.where(row % 7, "Zqx General", "zqx general"),
        group=np.where(row == 1, trial["group"].str.upper(), trial["group"]),
    ).to_csv("marked.csv", index=False, encoding="cp1252")
    with (folder / "marked.csv").open("a") as file:
        file.write("Note: Zqx moved away\n")
    return folder / "marked.csv"


FILTERS = ["patient != 'Zqx é2'", "record != 987650020", "!(comment %in% c('zqx slept')) | recyrs > 1"]


@pytest.mark.parametrize(
    "typed", ["--by group --id patient", "--covariates group --cluster patient"], ids=["groups", "covariates"]
)
def test_the_command(outlive, marked, folder, typed):
    filters = [word for text in FILTERS for word in ("--where", text)]
    result = outlive(
        f"compare marked.csv --time recyrs --event censrec --missing drop {typed} {OUTPUTS}", *filters
    )
    assert result.code == 0, result.err
    for text in (result.out, *texts(folder)):
        assert MARKER.findall(text) == []
        assert "'GOOD' as 'Good'" in " ".join(html.unescape(text).split())
    assert "record != <withheld>" in html.unescape(next(texts(folder)))


@pytest.mark.parametrize("read", [ol.read, lambda path: pd.read_csv(path, encoding="cp1252")[:-1]])
def test_the_library(marked, folder, read):
    data = read(marked)
    data.attrs["notes"] = "Zqx is my own note"
    options = {"where": [*FILTERS, "hospital=Zqx General"], "id": "patient", "missing": "drop"}
    formula = "Surv(recyrs, censrec)"
    comparison = ol.compare(formula, data, "exponential", by="group", **options)
    comparison.report(["r.html", "r.docx"], resamples=0)
    comparison.workbook("w.xlsx")
    notes = prepare(formula, data, **options).notes + prepare_groups(formula, data, "group", **options).notes
    assert any("hospital" in note for note in notes)
    for text in (*texts(folder), *notes, comparison.study.call, repr(comparison)):
        assert MARKER.findall(text) == []


def test_a_column_inside_an_expression_is_not_quoted(marked):
    notes = prepare("Surv(recyrs, censrec) ~ I(comment == group | recyrs > 1)", ol.read(marked)).notes
    assert [note for note in notes if "comment" in note] and not MARKER.search(" ".join(notes))


def test_names_and_comments(outlive, folder):
    typed = f"compare --entry start --time stop --event died --id patient --by arm {OUTPUTS}"
    assert outlive(typed, FILES / "names.csv").code == 0
    assert [re.findall(r"(?i)jane|hiv |a fall|patient \d", text) for text in texts(folder)] == [[]] * 3


@pytest.mark.parametrize("where", ["arm=Obs", "age > 60 & node4 == 1", ["sex=1", "!is.na(age)"]])
def test_a_filter_on_the_design_is_quoted_whole(where):
    call = ol.compare("Surv(time, event)", ol.dataset("colon"), "exponential", where=where).study.call
    assert f"where={where!r}" in call


def test_a_withheld_value_must_be_put_back(marked):
    with pytest.raises(ol.OutliveError, match="Put it back"):
        prepare("Surv(recyrs, censrec)", ol.read(marked), where="patient != <withheld>")
