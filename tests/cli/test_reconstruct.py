"""`outlive reconstruct`."""

import io
import shutil

import pandas as pd
import pytest
from support import REFERENCE

import outlive as ol

POINTS = {
    "control": [(0, 100), (3, 88), (6, 73), (9, 62), (12, 51), (18, 38), (24, 29)],
    "treated": [(0, 100), (3, 93), (6, 84), (9, 76), (12, 68), (18, 56), (24, 47)],
}
AT_RISK = pd.DataFrame({"month": [0, 12, 24], "treated": [148, 90, 37], "control": [150, 68, 21]})


@pytest.fixture(autouse=True)
def files(folder):
    shutil.copytree(REFERENCE / "digitised", folder, dirs_exist_ok=True)
    AT_RISK.to_csv("risk.csv", index=False)
    for arm, points in POINTS.items():
        pd.DataFrame(points).to_csv(f"{arm}.csv", index=False, header=False)
        AT_RISK[["month", arm]].to_csv(f"{arm}_risk.csv", index=False)


def assert_rows(text, rebuilt):
    printed = pd.read_csv(io.StringIO(text))
    pd.testing.assert_frame_equal(printed, rebuilt.data.astype(printed.dtypes), rtol=1e-12)


@pytest.mark.parametrize(
    ("typed", "at_risk"), [("control_risk.csv", AT_RISK[["month", "control"]]), ("150", 150)]
)
def test_one_arm(outlive, typed, at_risk):
    result = outlive(f"reconstruct control.csv --at-risk {typed} --events 98")
    assert_rows(result.out, ol.reconstruct(POINTS["control"], at_risk, 98))
    assert "rmse" in result.err


@pytest.mark.parametrize("typed", ["risk.csv", "control_risk.csv --at-risk treated_risk.csv"])
def test_two_arms_to_files_that_compare_reads(outlive, folder, typed):
    result = outlive(
        f"reconstruct control.csv treated.csv --events 98, --output r.csv --plot r.svg --at-risk {typed}"
    )
    assert (result.code, result.out) == (0, "")
    assert_rows((folder / "r.csv").read_text(), ol.reconstruct(POINTS, AT_RISK, {"control": 98}))
    assert "<svg" in (folder / "r.svg").read_text(encoding="utf-8")
    assert "control (n = 150, events = 98)" in outlive("compare r.csv --time time --event event --by arm").out


def test_a_name_picks_the_column_of_numbers_at_risk(outlive):
    assert "--arms" in outlive("reconstruct treated.csv --at-risk risk.csv").err
    rows = outlive("reconstruct treated.csv --at-risk risk.csv --arms Treated --format json").rows
    assert len(rows) == 148 and rows[0]["arm"] == "Treated"


@pytest.mark.parametrize(
    ("typed", "sizes"),
    [
        ("--at-risk risk_as_printed.csv", {"Control": 150, "Treated": 148}),
        ("--at-risk risk_as_printed.csv --arms treated,control", {"treated": 148, "control": 150}),
        ("--at-risk risk_as_printed.csv --arms Treated", {"Treated": 148}),
        ("--at-risk 150 --at-risk 148 --arms old,new", {"old": 150, "new": 148}),
    ],
)
def test_an_export_of_several_curves(outlive, typed, sizes):
    rows = pd.read_csv(io.StringIO(outlive(f"reconstruct wpd_datasets.csv {typed}").out))
    arms = rows.groupby("arm", sort=False)["time"]
    assert list(arms.size().items()) == list(sizes.items())
    assert arms.max().tolist() == [{150: 24, 148: 20.3}[size] for size in sizes.values()]


def test_the_two_files_of_survhe(outlive):
    rows = outlive("reconstruct survhe_layout.csv --at-risk survhe_layout_risk.csv").rows
    assert (len(rows), sum(row["event"] == "1" for row in rows)) == (30, 25)


def test_a_wide_range_of_totals_is_printed(outlive):
    assert "Any total from" in " ".join(outlive("reconstruct control.csv --at-risk 150").err.split())


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("control.csv --at-risk 150 --output control.csv", "is an input"),
        ("control.csv --at-risk 150 --output r.csv --format json", "Leave out --format"),
        ("control.csv --at-risk 150 --events many", "--events needs a whole number"),
        ("control.csv treated.csv --at-risk 150", "once for each arm"),
        ("control.csv treated.csv --at-risk risk.csv --arms a", "a different name for each"),
        ("control.csv treated.csv --at-risk risk.csv --arms a,b", "Name the arms with --arms"),
        ("wpd_datasets.csv --at-risk risk.csv --arms Treated,new", "the name Treated to another curve"),
        ("wpd_datasets.csv --at-risk risk.csv --events 98", "for each of Control and Treated"),
        ("absent.csv --at-risk 150", "Cannot read absent.csv"),
    ],
)
def test_refusals(outlive, typed, message):
    result = outlive(f"reconstruct {typed}")
    assert (result.code, result.out) == (2, "") and message in result.err
