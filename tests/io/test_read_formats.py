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
from support import FILES, REAL, REFERENCE, needs_real_files

import outlive as ol
from outlive.formula.table import file_rows
from outlive.io import source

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
    seen = pd.to_datetime(["2021-03-25", "2020-02-29", None]).as_unit("us")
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


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column.tolist()]


def test_every_kind_of_column_from_r():
    data, day = ol.read(FILES / "awkward.rds"), pd.Timestamp
    assert {name: cells(data[name]) for name in data if name not in ("note", "visits")} == {
        "time": [3, 5, 8],
        "event": [True, False, None],
        "arm": ["b", "a", None],
        "grade": ["low", "high", "low"],
        "scaled": pytest.approx([-7 / 3, -1 / 3, 8 / 3]),
        "y.time": [3, 5, 8],
        "y.status": [1, 0, 1],
        "nested.a": [1, 2, 3],
        "nested.b": ["x", "y", "z"],
        "far": [datetime.datetime(9999, 12, 31), day("2020-01-31"), None],
        "summer": [day("2020-07-01"), day("2020-01-01"), None],
        "broken_up": [day("2020-07-01 06:30"), day("2020-01-01"), None],
        "weeks": [1, 2, 3],
        "latin": ["5 µg", "été", None],
        "mixed": ["été", "Łódź", "plain"],
        "unmarked": ["5µg", "x", "y"],
        "id": [11, 12, None],
        "big": [2**62 + 1, 2**62 + 2, None],
        "dose": ["Low", None, "High"],
    }
    assert data["note"].to_numpy().T.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert list(data["arm"].cat.categories) == ["b", "a"] and data["grade"].cat.ordered
    assert ol.fit("Surv(y.time, y.status)", data, "exponential").n == 3
    with pytest.raises(ol.OutliveError, match="'visits' must hold one number"):
        ol.fit("Surv(time) ~ visits", data, "exponential")


@pytest.mark.parametrize(
    ("name", "column", "first"),
    [
        ("declared_missing.rds", "time", [1, 2, None]),
        ("integer64.rds", "big", [10, 20, 30]),
        ("integer_dates.rds", "idate", [pd.Timestamp("2019-04-14"), pd.Timestamp("2019-04-15"), None]),
        ("survcol.rds", "s.status", [0, 1, 0]),
        ("tokyo.rds", "start", [pd.Timestamp("2020-01-01")] * 3),
        ("trial.RData", "arm", ["A", "B", "A"]),
        ("workspace.RData", "time", [3, 5, 8]),
        ("windows_text.xpt", "TRT", ["5 µg", "b", "c"]),
    ],
)
def test_files_from_r_and_sas(name, column, first):
    assert cells(ol.read(FILES / name)[column][:3]) == first


def test_a_workspace_of_two_data_frames_is_refused():
    with pytest.raises(ol.OutliveError, match="several data frames: trial and other"):
        ol.read(FILES / "two_frames.RData")


@pytest.mark.parametrize("name", ["date9999.dta", "date9999.xpt"])
def test_a_far_date_matters_only_to_a_model_that_uses_it(name):
    data = ol.read(FILES / name).assign(start=pd.Timestamp("2020-01-01"))
    assert cells(data["dose_end"][1:3]) == [datetime.datetime(2020, 1, 3), datetime.datetime(9999, 12, 31)]
    assert ol.fit("Surv(months, died)", data, "exponential").n == 40
    with pytest.raises(ol.OutliveError, match="dose_end has a date outside the years 1800 to 2199 in row 3"):
        ol.fit("Surv(dose_end - start, died)", data, "exponential")
    assert ol.fit("Surv(pmin(dose_end, '2021-01-01') - start, died)", data, "exponential").n == 40


@pytest.mark.parametrize(
    ("write", "shown", "count"),
    [
        (pyreadstat.write_dta, "%tdDD/NN/CCYY", 22_364),
        (pyreadstat.write_dta, "%tcCCYY-NN-DD_HH:MM", 22_364 * 86_400_000),
        (pyreadstat.write_xport, "YYMMDD10.", 22_364),
        (pyreadstat.write_xport, "DATETIME20.", 22_364 * 86_400),
        (pyreadstat.write_sav, "EDATE10", 160_139 * 86_400),
    ],
)
def test_dates_in_each_display_format(write, shown, count, tmp_path):
    write(
        pd.DataFrame({"day": [count, None, 1e30], "n": 1}), tmp_path / "data", variable_format={"day": shown}
    )
    assert cells(ol.read(tmp_path / "data")["day"]) == [pd.Timestamp("2021-03-25"), None, None]


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav, pyreadstat.write_xport])
def test_windows_text_beside_unicode(write, tmp_path):
    write(
        pd.DataFrame({"dose": ["5 Zq", "x"], "site": ["Łódź", "y"]}),
        tmp_path / "data",
        column_labels=["Zq", "s"],
    )
    content = (tmp_path / "data").read_bytes().replace(b"Zq", b"\xb5g")
    assert ol.read(io.BytesIO(content)).iloc[0].tolist() == ["5 µg", "Łódź"]


def test_the_encoding_that_a_file_names_is_used(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"site": ["Zqdq", "y"]}), tmp_path / "data")
    content = (tmp_path / "data").read_bytes().replace(b"Zqdq", "Łódź".encode("cp1250"))
    assert ol.read(io.BytesIO(content), encoding="cp1250")["site"][0] == "Łódź"
    content = content.replace((65001).to_bytes(4, "little"), (1250).to_bytes(4, "little"))
    data = ol.read(io.BytesIO(content.replace(b"\x05\0\0\0UTF-8", b"\x0c\0\0\0windows-1250")))
    assert (data["site"][0], data.attrs.get("notes")) == ("Łódź", None)


def test_names_and_value_labels_in_unicode(tmp_path):
    frame = pd.DataFrame({"größe": [1, 2], "code": ["é", "b"]})
    pyreadstat.write_sav(
        frame,
        tmp_path / "data",
        variable_value_labels={"größe": {1: "petit", 2: "très"}, "code": {"é": "été", "b": "bébé"}},
    )
    assert ol.read(tmp_path / "data").to_dict("list") == {"größe": ["petit", "très"], "code": ["été", "bébé"]}


def test_far_dates_in_a_workbook_and_parquet(tmp_path):
    days = [datetime.date(2020, 1, 31), datetime.date(9999, 12, 31)]
    pd.DataFrame({"day": days, "visits": [[1], [2, 3]]}).to_parquet(tmp_path / "data")
    for file in (tmp_path / "data", workbook(data=[["day", "n"], *([day, 1] for day in days)])):
        assert [day.year for day in ol.read(file)["day"]] == [2020, 9999]


def test_a_format_of_the_users_own_is_no_time(tmp_path):
    pyreadstat.write_xport(EXPECTED, tmp_path / "data", variable_format={"time": "TIMEPT."})
    pd.testing.assert_frame_equal(ol.read(tmp_path / "data"), EXPECTED)
