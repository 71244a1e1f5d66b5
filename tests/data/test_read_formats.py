"""Workbooks, and the formats of statistical packages."""

import datetime
import io
import sys
import zipfile

import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from support import REAL, REFERENCE, needs_real_files

import outlive as ol
from outlive.data.file_rows import file_rows
from outlive.data.files import source

ROWS = [["time", "event", "arm"], [1.5, 1, "A"], [20, 0, "B"], [1234.5, 1, "A"]]
EXPECTED = pd.DataFrame(ROWS[1:], columns=ROWS[0])


def workbook(change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(book.worksheets[-1])
    book.save(stream := io.BytesIO())
    return io.BytesIO(stream.getvalue())


SAME = {
    "plain": {"data": ROWS},
    "notes first": {"notes": [["Exported from X"], ["by", "me"]], "data": ROWS, "empty": []},
    "offset, with a title": {"data": [[], [None, "Trial"], [], *([None, *row] for row in ROWS)]},
    "numbers as text": {"data": [[f" {cell} " for cell in row] for row in ROWS]},
    "decimal commas as text": {"data": [ROWS[0], ["1,5", 1, "A"], [20, 0, "B"], ["1.234,5", 1, "A"]]},
    "totals and notes": {"data": [*ROWS, ["Total", 2], [], ["Times are in months"]]},
}


@pytest.mark.parametrize("sheets", SAME.values(), ids=SAME)
def test_the_same_sheet_saved_another_way(sheets):
    pd.testing.assert_frame_equal(ol.read(workbook(**sheets)), EXPECTED)


def test_an_old_xls_workbook():
    """Saved by LibreOffice, with a title, a formula and dates."""
    seen = pd.to_datetime(["2021-03-25", "2020-02-29", None])
    expected = EXPECTED.replace({"A": "Médic"}).assign(seen=seen)
    pd.testing.assert_frame_equal(ol.read(REFERENCE / "trial.xls"), expected, check_dtype=False)


def test_choosing_a_sheet():
    sheets = {"OS": ROWS, "PFS": ROWS[:3]}
    with pytest.raises(ol.OutliveError, match=r"several sheets: 'OS' and 'PFS'.*sheet="):
        ol.read(workbook(**sheets))
    with pytest.raises(ol.OutliveError, match="Did you mean 'PFS'"):
        ol.read(workbook(**sheets), sheet="PSF")
    assert [len(ol.read(workbook(**sheets), sheet=sheet)) for sheet in ("pfs", 0)] == [2, 3]
    assert len(ol.read(workbook(lambda sheet: setattr(sheet, "sheet_state", "hidden"), **sheets))) == 3
    with pytest.raises(ol.OutliveError, match="not a workbook"):
        ol.read(io.BytesIO(b"a,b\n1,2"), sheet="OS")


def test_cells_of_each_type():
    day = datetime.date(2020, 1, 31)
    rows = [
        ["start", "died", "time"],
        *[[day, True, 1.5]] * 300,
        [datetime.datetime(2020, 2, 1, 12), False, ">60"],
    ]
    data = ol.read(workbook(data=[["Title"], *rows]))
    assert (data["start"].iloc[-1] - data["start"].iloc[0]) == pd.Timedelta(hours=36)
    assert data["died"].dtype == bool
    assert data["time"].tolist()[-2:] == ["1.5", ">60"]
    assert file_rows(data, [300]).tolist() == [303]


def test_a_number_that_excel_made_a_date_is_not_read_as_a_number():
    data = ol.read(workbook(data=[["time"], [1], [datetime.date(2020, 5, 1)], [3]]))
    assert data["time"].tolist() == ["1", "2020-05-01", "3"]


def test_a_merged_label_belongs_to_each_of_its_rows():
    rows = [["arm", "time"], ["A", 1], [None, 2], ["B", 3]]
    assert ol.read(workbook(lambda sheet: sheet.merge_cells("A2:A3"), data=rows))["arm"].tolist() == list(
        "AAB"
    )


def test_a_far_cell_is_refused_unless_it_is_only_formatted():
    with pytest.raises(ol.OutliveError, match="1,000,000 rows and 16,384 columns"):
        ol.read(workbook(lambda sheet: sheet.cell(1_000_000, 16_384, "x"), data=ROWS))
    formatted = workbook(
        lambda sheet: setattr(sheet.cell(1_000_000, 16_384), "number_format", "0.0"), data=ROWS
    )
    assert len(ol.read(formatted)) == 3


def test_archives_that_are_too_large_damaged_or_not_workbooks(monkeypatch):
    with pytest.raises(ol.OutliveError, match="damaged"):
        ol.read(io.BytesIO(workbook(data=ROWS).getvalue()[:900]))
    with zipfile.ZipFile(other := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "")
    with pytest.raises(ol.OutliveError, match="not a table"):
        ol.read(io.BytesIO(other.getvalue()))
    monkeypatch.setattr(source, "MOST_BYTES", 10_000)
    with pytest.raises(ol.OutliveError, match="Unpacked"):
        ol.read(workbook(data=ROWS))


WRITERS = {
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xpt": pyreadstat.write_xport,
    "dta": pyreadstat.write_dta,
    "old dta": lambda frame, path: frame.to_stata(path, write_index=False, version=114),
    "sav": pyreadstat.write_sav,
    "rds": lambda frame, path: rdata.write_rds(path, frame.astype({"arm": object})),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_formats_are_told_by_their_content(write, tmp_path):
    write(EXPECTED, str(tmp_path / "data"))
    pd.testing.assert_frame_equal(ol.read(tmp_path / "data"), EXPECTED)


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels_replace_codes(write, tmp_path):
    labels = {"arm": {1: "Placebo", 2: "Drug"}, "age": {999: "unknown"}, "size": {999: "unknown"}}
    frame = pd.DataFrame({"arm": [2, 1, 2], "age": [50, 999, 61], "size": [1, 2, 3]})
    write(frame, tmp_path / "data", variable_value_labels=labels)
    data = ol.read(tmp_path / "data")
    assert list(data["arm"].cat.categories) == ["Placebo", "Drug"]
    assert data.to_dict("list") == {
        "arm": ["Drug", "Placebo", "Drug"],
        "age": ["50", "unknown", "61"],
        "size": [1, 2, 3],
    }


def test_r_factors_keep_their_levels_even_if_they_are_digits(tmp_path):
    stage = pd.Categorical(["1", "3", "3"], categories=["3", "1"])
    rdata.write_rds(tmp_path / "data.rds", pd.DataFrame({"stage": stage, "time": [1.0, 2, 3]}))
    pd.testing.assert_extension_array_equal(ol.read(tmp_path / "data.rds")["stage"].array, stage)


def test_a_frame_that_was_read_can_be_saved_as_parquet(tmp_path):
    ol.read(workbook(data=[["Title"], *ROWS])).to_parquet(tmp_path / "again")
    assert file_rows(ol.read(tmp_path / "again"), [0]).tolist() == [1]


def test_a_missing_extra_gets_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ol.OutliveError, match=r"pip install 'outlive\[files\]'"):
        ol.read(io.BytesIO(b"$FL2"))


@needs_real_files
def test_real_trial_exports():
    adtte = ol.read(REAL / "adtte.xpt")
    assert (len(adtte), (adtte["CNSR"] == 0).sum()) == (254, 152)
    renal = ol.read(REAL / "renal_cancer_ipd.xlsx", sheet="IPD")
    assert len(renal) == 21_741
    assert renal.groupby(["population", "line", "molecule", "trial", "endpoint"]).ngroups == 350
