"""Delimited text, as people and spreadsheets save it."""

import bz2
import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FILES

import outlive as ol
from outlive.formula.table import file_rows
from outlive.io import source

CLEAN = "time,event,arm\n1.5,1,Médic\n20,0,Placebo\n1234.5,1,Médic\n4,0,Placebo\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = pd.DataFrame(
    {"time": [1.5, 20, 1234.5, 4], "event": [1, 0, 1, 0], "arm": ["Médic", "Placebo"] * 2}
)


def read(content, **options):
    return ol.read(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "space after separator": CLEAN.replace(",", ", "),
    "space before separator": CLEAN.replace(",", " ,"),
    "no-break space": CLEAN.replace("Placebo", "Placebo\u00a0", 1).replace("20", "20\u00a0"),
    "decimal comma": SEMICOLONS,
    "quoted decimal comma": CLEAN.replace("1.5", '"1,5"').replace("1234.5", '"1234,5"'),
    "thousands comma": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands point": SEMICOLONS.replace("1234", "1.234"),
    "thousands space": SEMICOLONS.replace("1234", "1\u202f234"),
    "separator hint": "sep=;\r\n" + SEMICOLONS,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "compressed": gzip.compress(CLEAN.encode()),
    "bzip2, fastest": bz2.compress(CLEAN.encode(), 1),
    "utf-16, high byte first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "title": "Trial 7,,\n,,\n" + CLEAN,
    "title with commas": "Trial 7, final cut, 2020\nExported today, by me\n" + SEMICOLONS,
    "title wider than the table": "Trial, first, second, third and, last\n\n" + CLEAN,
    "export details": "# Exported: 2020-01-01\nStudy,ABC\nPatients,4\n" + CLEAN,
    "group names": "Outcome,,Treatment\n" + CLEAN,
    "units": CLEAN.replace("arm\n", "arm\n(months),1=dead,-\n"),
    "empty rows": CLEAN.replace("\n20", "\n\n,,\n   \n20") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("c\n", "c,\n"),
    "footnotes": CLEAN + "\nData cut in March\nSource: NICE, 2020\n* provisional\n",
    "total": CLEAN + "Total,2,\n",
    "header as a comment": "# " + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "label case": CLEAN.replace("4,0,Placebo", "4,0,PLACEBO "),
    "label with a full stop": CLEAN.replace("4,0,Placebo", "4,0,Placebo."),
    "separate accent": CLEAN.replace("é", "e\u0301", 1),
    "full-width digits": CLEAN.replace("20", "２０"),
    "whole numbers with a point": CLEAN.replace(",1,", ",1.0,"),
    "nul": CLEAN.replace("Placebo", "Placebo\0", 1),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_the_same_table_saved_another_way(content):
    pd.testing.assert_frame_equal(read(content), EXPECTED)


REFUSED = {
    "empty": ("", "is empty"),
    "header only": ("time,event\n", "no rows of data"),
    "no header": ("1,0\n2,1\n", "no header"),
    "no header, with labels": ("1,A\n2,B\n3,A\n", "no header"),
    "repeated header row": ("time,event\n1,0\nTime,Event\n2,1\n", "repeated in row 3"),
    "extra cell": ("time,event\n1,0\n2,5,1\n3,1\n", "more cells in row 3"),
    "late extra cell": ("time,event\n" + "1,0\n" * 500 + "2,5,1\n", "more cells in row 502"),
    "decimal commas without quotes": ("id,time,event\n1,2,5,1\n2,3,5,0\n", "more cells in rows 2 and 3"),
    "open quote": ('time,arm\n1,A\n2,"B\n3,A\n', "quotation mark in row 3"),
    "quote that swallows rows": ('time,arm\n1,"A\n2,B\n3,"A\n4,B\n', "quotation mark in row 2"),
    "1,234": ('time,event\n12,0\n"1,234",1\n', r"'time' is ambiguous in row 3: .* 1.234 or 1234.*decimal="),
    "1,234 between tabs": ("time\tevent\n12\t0\n1,234\t1\n", "ambiguous in row 3"),
    "1.234": ("time;event\n12;0\n1.234;1\n", "ambiguous in row 3"),
    "extra cell far from either end": (
        "time,event\n" + "1,0\n" * 100_000 + "2,5,1\n" + "1,0\n" * 100_000,
        "more cells in row 100002",
    ),
    "two encodings": (("t,arm\n" + "1,é\n" * 100_000).encode() + b"2,\xe9\n", "another encoding.*encoding="),
    "web page": ("<html><table></table></html>", "not a table"),
    "json": ('[{"time": 1}]', "not a table"),
    "picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x01\x02\x90\x81", "not a table"),
    "damaged archive": (b"\x1f\x8b\x08 cut short", "damaged"),
    "too wide": (",".join(map("x{}".format, range(6000))) + "\n1\n", "5,000 columns"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals(content, message):
    with pytest.raises(ol.OutliveError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "decimal", "expected"),
    [
        ("t;e\n12;0\n1.234;1\n", ",", [12, 1234]),
        ("t;e\n12;0\n1.234;1\n", ".", [12, 1.234]),
        ('t,e\n12,0\n"1,234",1\n', ".", [12, 1234]),
        ('t,e\n12,0\n"1,234",1\n', ",", [12, 1.234]),
        ("t;x\n12;0,5\n1.234;1\n", None, [12, 1234]),
        ('t,x\n12,0.5\n"1,234",1\n', None, [12, 1234]),
        ("t,e\n12,0\n1.234,1\n", None, [12, 1.234]),
        ("t\te\n12.001\t0\n1.234\t1\n", None, [12.001, 1.234]),
        ("t\n1,5\n2,25\n", None, [1.5, 2.25]),
        ("t\n1\n2\n", None, [1, 2]),
        ("t;e\n" + "1.234;1\n" * 300 + "0.5;1\n", None, [1.234] * 300 + [0.5]),
    ],
)
def test_the_decimal_mark(content, decimal, expected):
    assert read(content, decimal=decimal)["t"].tolist() == expected


def test_utf8_is_not_taken_for_windows_text():
    assert read("time,arm\n0.5,xÅy\n")["arm"].tolist() == ["xÅy"]


def test_commas_within_the_cells_of_a_semicolon_file():
    assert read("time;sites\n1;a,1,2,3\n2;b,1,2,3\n")["time"].tolist() == [1, 2]


def test_missing_markers_and_labels_that_resemble_them():
    data = read("x,therapy,test\n1,None,-\nNA,NA,+\n.,Chemo,-\n-,None,+\n#DIV/0!,None,+\n2\n")
    assert data["x"].isna().tolist() == [False, True, True, True, True, False]
    assert data["therapy"].fillna("?").tolist() == ["None", "?", "Chemo", "None", "None", "?"]
    assert data["test"].tolist()[:2] == ["-", "+"]


def test_a_column_that_is_not_wholly_numeric_stays_text():
    assert read("time;event\n>60;0\n1,5;1\n1.234,5;1\n")["time"].tolist() == [">60", "1.5", "1234.5"]


@pytest.mark.parametrize(
    "content",
    [
        "time,status,arm\nunknown,dead,A\n2,dead,B\n3,alive,A\n",
        "time,event\n1,censored\n2,event\n3,event\n",
        "#id,time,event\n#A1,1,0\n#A2,2,1\n#A3,3,\n",
        "id,time,event\nP1,1,0\nP2,2,1\nP3,,\n",
        "surgery,time,event\nTotal,1,0\nPartial,2,1\nTotal,3,1\n",
        "arm,time,event\nA,1,0\nB,2,1\n\nSource A,3,1\n",
        "start,end,status\n2020-01-01,2020-02-01,dead\n2020-01-02,,alive\n2020-01-03,2020-03-01,dead\n",
        'time,remark\n1,"two\nlines"\n2,x\n3,y\n',
    ],
)
def test_odd_rows_of_data_are_kept(content):
    data = read(content)
    assert (len(data), list(data)) == (3, content.split("\n")[0].split(","))


def test_merged_labels_are_noted_or_kept_apart():
    content = "time,arm\n1,drug  a\n2,Drug A\n3,Drug A\n"
    assert read(content)["arm"].tolist() == ["Drug A"] * 3
    assert "'drug  a' as 'Drug A'" in read(content).attrs["notes"]
    kept = read(content, keep_labels=True)
    assert list(kept["arm"].cat.categories) == ["drug  a", "Drug A"]
    assert "notes" not in kept.attrs


def test_identifiers_and_genotypes_keep_their_case():
    ids = [f"{letter}{number}" for letter in "bB" for number in range(15)]
    assert read("id,time\n" + "".join(f"{name},1\n" for name in ids))["id"].tolist() == ids
    assert read("gene,time\nAA,1\nAa,2\naa,3\n")["gene"].nunique() == 3


def test_a_long_file_is_tidied_as_a_short_one_is():
    rows = "".join(f"P{i} ,{i}.5,{'Drug' if i % 9 else 'drug '}\n" for i in range(12_000))
    data = read(f"Title\nid,time,arm\n{rows}\nSource: a registry\n")
    assert data.iloc[-1].tolist() == ["P11999", 11999.5, "Drug"]
    assert set(data["arm"]) == {"Drug"}
    assert data.dtypes.tolist() == read("id,time,arm\nP,1.5,A\n").dtypes.tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_large_file_whose_last_rows_differ_from_the_rest(tmp_path, encoding):
    rows = "1.5,01,Médic     \n" * 400_000
    (tmp_path / "large.csv").write_text(f"Title\n\ntime,site,arm\n{rows}\n>60,1A,médic\n", encoding=encoding)
    data = ol.read(tmp_path / "large.csv")
    assert data.drop_duplicates().to_numpy().tolist() == [["1.5", "01", "Médic"], [">60", "1A", "Médic"]]
    assert file_rows(data, [0, 400_000]).tolist() == [4, 400_005]


def test_row_numbers_are_the_files_own():
    data = read("Title\n\ntime,event\n5,1\n\n3,0\n4,1\n9,0\n")
    assert isinstance(data.index, pd.RangeIndex)
    assert file_rows(data, [0, 1, 2, 3]).tolist() == [4, 6, 7, 8]
    assert file_rows(data[data["event"] == 0], [0, 1]).tolist() == [6, 8]
    assert file_rows(data.sort_values("time"), [0]).tolist() == [6]
    assert file_rows(data[:2], [1]).tolist() == [6]


def test_no_row_numbers_once_they_cannot_be_trusted():
    data = read("time,event\n5,1\n3,0\n4,1\n")
    for changed in (
        data.sort_values("time", ignore_index=True),
        data[1:].reset_index(drop=True),
        data[["event"]][1:].reset_index(drop=True),
        pd.concat([data, data]),
        data.set_index("event"),
        EXPECTED,
    ):
        assert file_rows(changed, [0]) is None


def test_paths(tmp_path):
    (tmp_path / "trial.XLSX").write_text(CLEAN, encoding="utf-8")
    pd.testing.assert_frame_equal(ol.read(tmp_path / "trial.XLSX"), EXPECTED)
    for path, message in {
        tmp_path / "absent.csv": r"absent\.csv.*Check the path",
        tmp_path: "folder",
        "https://example.invalid/a.csv": "Only local files",
    }.items():
        with pytest.raises(ol.OutliveError, match=message):
            ol.read(path)


def test_size_limit_holds_for_paths_streams_and_archives(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MOST_BYTES", 1000)
    content = CLEAN.encode() * 100
    (tmp_path / "big.csv").write_bytes(content)
    for big in (tmp_path / "big.csv", io.BytesIO(content), io.BytesIO(gzip.compress(content))):
        with pytest.raises(ol.OutliveError, match="more than the limit"):
            ol.read(big)


def test_standard_input_loads_no_other_reader():
    script = (
        "import sys, outlive; print(outlive.read('-').time.sum(), "
        "{'python_calamine', 'pyreadstat', 'rdata'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], input=b"time,e\n1,0\n2,1\n", capture_output=True)
    assert done.stdout.split() == [b"3", b"set()"]


@given(
    times=st.lists(st.floats(0, 1e7).map(lambda time: round(time, 4)), min_size=1, max_size=20),
    style=st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", "."), (";", "."), (",", ",")]),
    label=st.sampled_from(["Größe", "é", "7 µm, high", "Доги", "A;B", 'say "x"', "盔回", "xÅy", "≥65 ½"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_pandas_writes_is_read_back(times, style, label, encoding):
    frame = pd.DataFrame({"arm": label, "time": [0.5, *times], "event": 1})
    data = read(frame.to_csv(index=False, sep=style[0], decimal=style[1]).encode(encoding))
    np.testing.assert_allclose(data["time"], frame["time"], rtol=1e-14)
    assert set(data["arm"]) == {label}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("filler", ["Médic", "Placebo"])
def test_accents_at_either_end_of_a_long_file(encoding, filler):
    text = "time,arm\n" + f"1.5,{filler}\n" * 20_000 + "2,Ärzte €\n"
    assert read(text.encode(encoding))["arm"].unique().tolist() == [filler, "Ärzte €"]


PATIENTS = "".join(f"P{i},{i * 3.5},{i % 2},{'AB'[i % 2]}\n" for i in range(1, 9))
HEADED = "id,time,event,arm\n" + PATIENTS


@pytest.mark.parametrize(
    "footer",
    [
        ",126,4,",
        "Summe,126,4,",
        "Total,126,4,A",
        "Total (n=8),126,4,Both arms",
        "All patients,126,0.5,",
        "Median,15.75,0.5,",
        "Mean,15.8,0.5,\nSD,8.6,0.5,\nMax,28,1,",
        "N=8",
        "(8 rows)",
        "Generated on,2021-03-04",
        "\x1a",
    ],
)
def test_totals_and_notes_are_no_patients(footer):
    pd.testing.assert_frame_equal(read(f"{HEADED}{footer}\n"), read(HEADED))


def test_subtotals_are_no_patients():
    data = read(f"{HEADED}A Total,126,4,\n{PATIENTS}B Total,126,4,\nGrand Total,252,8,\n")
    assert (len(data), data["time"].sum()) == (16, 252)
    assert "rows 10, 19 and 20" in data.attrs["notes"]
    assert len(read(f"{HEADED}Total,126,4,\n{PATIENTS}Total,126,4,\n")) == 16


@pytest.mark.parametrize(
    "row",
    [
        "Total,3,0,A",
        "Total gastrectomy,3,,",
        "SD,3,,",
        "\nP9,,,",
        "\nlost to follow up,,,A",
        "NA,NA,NA,NA",
        ",3,1,",
    ],
)
def test_a_last_patient_is_no_footer(row):
    assert len(read(f"{HEADED}{row}\n")) == 9


@pytest.mark.parametrize("row", ["P0,NR,lost", "-,-,-", "NA,NA,NA", "N/A,N/A,N/A"])
def test_a_first_patient_is_no_header(row):
    data = read(f"id,time,status\n{row}\n\nP1,3,dead\nP2,4,dead\nP3,5,alive\n")
    assert (list(data), file_rows(data, range(4)).tolist()) == (["id", "time", "status"], [2, 4, 5, 6])


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("id,OS,,PFS,\n,time,event,time,event", ["id", "OS time", "OS event", "PFS time", "PFS event"]),
        ("id,OS,,PFS,\n,a,b,c,d", ["id", "a", "b", "c", "d"]),
        ("age,2018,2019,2020,2021", ["age", "2018", "2019", "2020", "2021"]),
        ("1st,2nd,3rd,4th,5th\n---,---,---,---,---", ["1st", "2nd", "3rd", "4th", "5th"]),
    ],
)
def test_headers(header, names):
    data = read(f"{header}\n1,2,1,1,1\n2,3,0,2,1\n3,7,0,2,1\n")
    assert (list(data), len(data)) == (names, 3)


@pytest.mark.parametrize("separator", " \t,")
def test_the_row_names_of_write_table(separator):
    data = read('"time","event"\n"1",5,0\n"4",6,NA\n'.replace(",", separator))
    assert (list(data), data["time"].tolist()) == (["column_1", "time", "event"], [5, 6])


def test_special_missing_values_and_long_identifiers():
    data = read("id,time\n12345678901234567890,1\n12345678901234567891,.A\n2,._\n3,.z\n4,5\n")
    assert (data["id"].nunique(), data["time"].isna().sum()) == (5, 3)


def test_a_last_patient_whose_grade_is_average():
    data = ol.read(FILES / "last_row_average.csv")
    assert (data["id"].tolist(), data.attrs.get("notes")) == ([1, 2, 3, 4, 5, 6], None)


@pytest.mark.parametrize(
    "word", ["Average", "overall", "Total", "Mean", "Median", "Count", "Sum", "Max", "N"]
)
@given(
    rows=st.lists(st.tuples(st.integers(1, 12), st.integers(0, 1)), min_size=2, max_size=9),
    order=st.permutations(["id", "time", "event", "grade"]),
    numbered=st.booleans(),
)
def test_a_complete_last_row_is_never_dropped_for_its_label(word, rows, order, numbered):
    frame = pd.DataFrame(rows, columns=["time", "event"]).assign(id=range(1, len(rows) + 1))
    frame["grade"] = [*(["Good", "Poor"] * 5)[: len(rows) - 1], word]
    try:
        data = read(frame[[name for name in order if numbered or name != "id"]].to_csv(index=False))
    except ol.OutliveError as refusal:
        assert f"Row {len(rows) + 1} is labelled like a total" in str(refusal)
    else:
        assert data["time"].tolist() == frame["time"].tolist()


@pytest.mark.parametrize(
    "row", ["Total,130,4,", "Median,15,1,", "Average,16,1,A", "P9,7,,Average", "Total,,,", "P9,Total,3,A"]
)
def test_a_doubtful_last_row_is_refused(row):
    with pytest.raises(ol.OutliveError, match="Row 10 is labelled like a total"):
        read(f"{HEADED}{row}\n")


@pytest.mark.parametrize(
    "content",
    [
        "time,failed\n1,1\n2,1\n3,1\n4,1\n5,1\n15,1\n",
        "name,time\nAnn Lee,1\nBo Li,2\nCy Young,3\nDi Ross,4\nEd Day,5\nMary Jane Watson,\n",
        "time,remark\n1,\n2,\n3,\n4,\n5,\n,withdrew her consent\n",
        "grade,time,event\nAverage,1,1\nGood,2,0\nGood,3,1\nPoor,4,1\nGood,5,0\nAverage,6,\n",
    ],
)
def test_last_rows_that_only_resemble_a_footer(content):
    assert len(read(content)) == 6


@pytest.mark.parametrize("first", ["unknown,1", "unknown,unknown", "about 3,1", "lost,NR", "?,1"])
def test_text_in_the_first_row_does_not_cost_the_header(first):
    data = read((FILES / "first_row_text.csv").read_text().replace("unknown,1", first))
    assert (list(data), len(data)) == (["months", "died"], 31)
    with pytest.raises(ol.OutliveError, match="row 2 of the file"):
        ol.fit("Surv(months, died)", data, "exponential")


def test_a_repeated_name_matters_only_to_a_model_that_uses_it():
    data = ol.read(FILES / "redcap_labels.csv")
    assert ol.fit("Surv(`Follow-up (months)`, `Died?`)", data, "exponential").n == 30
    with pytest.raises(ol.OutliveError, match="More than one column is named 'Complete"):
        ol.fit("Surv(`Follow-up (months)`, `Died?`) ~ `Complete?`", data, "exponential")


def test_an_assumed_encoding_is_named_with_a_label_as_it_was_read():
    named = ol.read(FILES / "garbled_cp1250.csv", encoding="cp1250")
    assert (set(named["arm"]), named.attrs.get("notes")) == ({"Łódź", "Gdańsk"}, None)
    fit = ol.fit("Surv(months, died) ~ arm", ol.read(FILES / "garbled_cp1250.csv"), "exponential")
    assert "(cp1252), as in '£ódŸ'" in fit.notes[0] and "encoding=" in fit.notes[0]


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [("何侯", "gbk"), ("アヂ", "shift_jis"), ("、。", "shift_jis"), ("Ąą", "cp1250"), ("Źť", "cp1250")],
)
def test_labels_never_merge_on_letters_that_were_assumed(labels, encoding):
    content = ("time,arm\n" + "".join(f"1,{label}1\n" for label in labels * 3)).encode(encoding)
    assert len(ol.compare("Surv(time)", read(content), "exponential", by="arm").groups) == 2
    assert read(content, encoding=encoding, keep_labels=True)["arm"][:2].tolist() == [f"{x}1" for x in labels]


def test_plain_letters_still_merge_in_windows_text():
    assert set(read("t,arm\n1,Médic\n2,Médic\n3,médic\n".encode("cp1252"))["arm"]) == {"Médic"}


@pytest.mark.parametrize(
    ("encoding", "message"), [("klingon", "is unknown"), ("hex", "is unknown"), ("utf-8", "another encoding")]
)
def test_a_wrong_encoding_is_refused(encoding, message):
    with pytest.raises(ol.OutliveError, match=message):
        ol.read(FILES / "merged_gbk.csv", encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_file_of_several_blocks(encoding):
    mark = "\ufeff" * (encoding == "utf-16-be")
    data = read((f"{mark}time,arm\r\n" + "1.5,Plain\r\n" * 40_000 + "2,Médicé\r\n\r\n").encode(encoding))
    assert (len(data), data["arm"].iloc[-1]) == (40_001, "Médicé")


def test_a_total_of_one_column_and_a_patient_who_adds_up_by_chance():
    assert read("name,time\nA,1\nB,2\nC,4\nTotal,7\n")["time"].tolist() == [1, 2, 4]
    with pytest.raises(ol.OutliveError, match="Row 5 is labelled like a total"):
        read("time,event,surgery\n1,1,Partial\n2,1,Partial\n3,1,Partial\n6,1,Total\n")
