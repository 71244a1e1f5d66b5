"""The layouts in which digitised points and numbers at risk arrive."""

import io

import numpy as np
import pandas as pd
import pytest
from support import REFERENCE

import outlive as ol

FILES = REFERENCE / "digitised"
POINTS = [(0.5, 0.98), (3, 0.88), (6, 0.73), (9, 0.62), (12, 0.51), (18, 0.38), (24, 0.29)]
LINES = "".join(f"{time},{survival}\n" for time, survival in POINTS[1:])
RISK = {"Control": [(0, 150), (12, 68), (20, 30)], "Treated": [(0, 148), (12, 90), (20, 50)]}
EXPORT = pd.read_csv(FILES / "wpd_datasets.csv", header=1).to_numpy()
CURVES = {"Control": EXPORT[:, :2], "Treated": EXPORT[:11, 2:]}


def table(content):
    return io.StringIO(content) if isinstance(content, str) else content


def assert_same(result, expected):
    pd.testing.assert_frame_equal(result.data, expected.data)


def test_an_export_of_two_curves_with_the_table_as_printed():
    result = ol.reconstruct(FILES / "wpd_datasets.csv", FILES / "risk_as_printed.csv")
    assert result.table[["arm", "n"]].to_numpy().tolist() == [["Control", 150], ["Treated", 148]]
    assert_same(result, ol.reconstruct(CURVES, RISK))


@pytest.mark.parametrize("header", [0, None, [0, 1]])
def test_an_export_that_pandas_has_read(header):
    frame = pd.read_csv(FILES / "wpd_datasets.csv", header=header)
    assert_same(ol.reconstruct(frame, RISK), ol.reconstruct(CURVES, RISK))


def test_a_name_picks_a_curve_from_an_export():
    result = ol.reconstruct(dict.fromkeys(["treated", "control"], FILES / "wpd_datasets.csv"), RISK)
    assert result.table[["arm", "n"]].to_numpy().tolist() == [["treated", 148], ["control", 150]]


def test_an_empty_dataset_in_an_export_is_no_arm():
    text = "Default Dataset,,1,,2,\nX,Y,X,Y,X,Y\n,,0,1,0,1\n,,2,0.5,1,0.75\n,,,,3,0.5\n"
    result = ol.reconstruct(table(text), table("month,1,2\n0,2,4\n1,2,4\n"), events={"1": 1})
    assert result.table[["arm", "n", "events"]].to_numpy().tolist() == [["1", 2, 1], ["2", 4, 2]]


PRINTED = {
    "no corner": ",0,12,20\nControl,150,68,30\nTreated,148,90,50\n",
    "no corner cell": "0,12,20\nControl,150,68,30\nTreated,148,90,50\n",
    "times below": "Control,150,68,30\nTreated,148,90,50\nMonths,0,12,20\n",
    "censored": "Months,0,12,20\nNumber at risk (number censored)\nControl,150 (0),68 (9),30 (21)\n"
    "Treated,148 (0),90 (8),50 (24)\n",
    "censored, no corner": "\t0\t12\t20\nControl\t150 (0)\t68 (9)\t30 (21)\nTreated\t148(0)\t90(8)\t50(24)\n",
    "spaces": "Months 0 12 20\nControl 150 (0) 68 (9) 30 (21)\nTreated 148 (0) 90 (8) 50 (24)\n",
    "blank ends and a total": "Months;0;12;20;30\nTreated;148;90;50;-\nControl;150;68;30;\nAll;298;158;80;\n",
    "columns with percentages": "month,Control,Treated\n0,150 (100%),148 (100%)\n12,68 (45%),90 (61%)\n"
    "20,30 (20%),50 (34%)\n",
    "frame by arm": pd.DataFrame([[150, 68, 30], [148, 90, 50]], list(RISK), [0, 12, 20]),
    "frame from the file": pd.read_csv(FILES / "risk_as_printed.csv"),
    "list of rows": [["Months", 0, 12, 20], ["Control", 150, 68, 30], ["Treated", 148, 90, 50]],
    "dict of printed counts": {
        "Control": {0: "150 (0)", 12: "68 (9)", 20: "30 (21)"},
        "Treated": {0: "148 (0)", 12: "90 (8)", 20: "50 (24)"},
    },
}


@pytest.mark.parametrize("at_risk", PRINTED.values(), ids=PRINTED)
def test_numbers_at_risk_as_printed(at_risk):
    assert_same(ol.reconstruct(CURVES, table(at_risk)), ol.reconstruct(CURVES, RISK))


@pytest.mark.parametrize(
    "at_risk",
    [
        "0,12,20\n150,68,30\n",
        "Months,0,12,20\nNo. at risk,150 (0),68 (9),30 (21)\n",
        "0,150 (0)\n12,68 (9)\n20,30 (21)\n",
        "Months,0,12,20\nAt risk,150,68,30\nCensored,0,9,21\nEvents,0,73,99\n",
        "Months 0 12 20\nArm 1 150 68 30\n",
        "time,n.event,n.risk\n0,0,150\n12,70,68\n20,20,30\n",
        "k,Trisk,from,to,number\n1,0,1,4,150\n2,12,5,6,68\n3,20,7,7,30\n",
    ],
)
def test_one_arms_numbers_at_risk(at_risk):
    assert_same(ol.reconstruct(POINTS, table(at_risk)), ol.reconstruct(POINTS, RISK["Control"]))


def test_names_of_several_words_and_thousands_in_a_printed_table():
    text = 'Months 0 12 20\nDrug 10 mg "1,500" 680 300\nUsual care 150 68\n'
    result = ol.reconstruct({"Drug 10 mg": POINTS, "usual care": POINTS}, table(text))
    assert result.at_risk["given"].tolist() == [1500, 680, 300, 150, 68]


def test_the_two_files_of_survhe():
    result = ol.reconstruct(FILES / "survhe_layout.csv", FILES / "survhe_layout_risk.csv")
    assert result.table[["n", "events"]].to_numpy().tolist() == [[30, 25]]
    assert result.at_risk["rebuilt"].tolist() == [30, 19, 11, 8, 1]


@pytest.mark.parametrize("header", ["\tTime\tSurvival\n", "k\tTk\tSk\n", ""])
def test_a_column_that_numbers_the_points_is_not_time(header):
    text = header + "".join(f"{i}\t{time}\t{value}\n" for i, (time, value) in enumerate(POINTS, 1))
    assert_same(ol.reconstruct(table(text), RISK["Control"]), ol.reconstruct(POINTS, RISK["Control"]))


@pytest.mark.parametrize(
    "points",
    [
        f"0.5,0.98,first click\n{LINES}",
        f"2019 trial\n0.5,0.98\n{LINES}",
        f"Overall survival\n\n0.5,0.98\n{LINES}",
        f"Default Dataset,\nX,Y\n0.5,0.98\n{LINES}",
        f"time,10 mg\n0.5,0.98\n{LINES}",
        pd.read_csv(io.StringIO(f"0.5,0.98\n{LINES}")),
        pd.DataFrame(np.column_stack([np.ones(7), POINTS]))[[1, 2]],
    ],
)
def test_the_first_point_is_kept(points):
    assert_same(ol.reconstruct(table(points), RISK["Control"]), ol.reconstruct(POINTS, RISK["Control"]))


@pytest.mark.parametrize(
    "first", ["0.5,0.98*", "start,0.98", "0.5 mo,98 pc", "O.5,0.98", "0.5,", ",0.98", "0.5,NA"]
)
@pytest.mark.parametrize(("header", "row"), [("", 1), ("time,survival\n", 2)])
def test_a_spoilt_first_point_is_refused_and_not_lost(header, first, row):
    with pytest.raises(ol.OutliveError, match=f"not a number in row {row}:"):
        ol.reconstruct(table(f"{header}{first}\n{LINES}"), RISK["Control"])


@pytest.mark.parametrize(
    ("points", "at_risk", "message"),
    [
        ("A,,A,\nX,Y,X,Y\n0,1,0,1\n2,0.5,2,0.5\n", 4, "a name of its own"),
        ("X,Y,X,Y\n0,1,0,1\n2,0.5,2,0.5\n", 4, "a name of its own"),
        ("A,,B,\nX,Y,X,Y\n0,1,0,1\n2,0.5,2,\n3,0.2,3,0.2\n", 4, "points of 'B' is not a number in row 4"),
        ("arm,time,survival\na,1,0.9\na,3,0.8\nb,2,0.9\nb,4,0.8\n", 10, "'arm' divides the points"),
        ("code,time,survival\n1,0,1\n1,3,0.8\n2,0,1\n2,4,0.8\n", 10, "'code' divides the points"),
        ("0\t100\n1,200\t50\n", 4, "row 2: '1,200'. Write it with a decimal point"),
        (POINTS, "Months,0,12,20\nControl,150,6B,30\n", "not a number in row 2: '6B'"),
        (POINTS, "Months,0,12\nControl,150,68,30\n", "more counts than row 1 has times"),
        (POINTS, "Months,0,12,20\nControl,,68,30\n", "must start at time 0"),
        (CURVES, "month,Control,Treated\nstart,150,148\n12,68,90\n", "must start at time 0"),
        (POINTS, "Months,0,12,20\nControl,150,68,70\n", "rises"),
        (POINTS, "0,150,148\n12,68,90\n", "each needs a name of its own"),
        (POINTS, FILES / "risk_as_printed.csv", "one curve, but numbers at risk for 'Control' and 'Treated'"),
        ({"A": POINTS}, FILES / "risk_as_printed.csv", "for 'A', only for 'Control' and 'Treated'"),
        (CURVES, {"Control": {"t": [0], "Treated": [148]}, "Treated": 148}, "are those of 'Treated'"),
    ],
)
def test_refusals(points, at_risk, message):
    with pytest.raises(ol.OutliveError, match=message):
        ol.reconstruct(table(points), table(at_risk))
