"""Transition rows from progression-free and overall survival."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from multistate_cases import CASES, ENDPOINTS, data_of, rows_of

import outlive as ol
from outlive.data.transitions import COLUMNS, MOVES, move_name
from outlive.selection.arms import all_arms, rival_arms

ILLNESS = [name for name, case in CASES.items() if case["kind"] == "illness_death"]
NAMES = [move_name(*move) for move in MOVES]


def trial(*patients, **columns):
    return pd.DataFrame(patients, columns=["pfs_time", "pfs_event", "os_time", "os_event"]).assign(**columns)


def moves(data, **options):
    rows = ol.transitions(data, **ENDPOINTS | options)
    return list(zip(rows["transition"].cat.codes, rows["start"], rows["stop"], rows["event"], strict=True))


@pytest.mark.parametrize(
    ("patient", "gap", "expected"),
    [
        ((2, 1, 5, 1), None, [(0, 0, 2, 1), (1, 0, 2, 0), (2, 2, 5, 1)]),
        ((2, 1, 5, 0), None, [(0, 0, 2, 1), (1, 0, 2, 0), (2, 2, 5, 0)]),
        ((5, 1, 5, 1), None, [(0, 0, 5, 0), (1, 0, 5, 1)]),
        ((5 + 1e-12, 1, 5, 1), None, [(0, 0, 5, 0), (1, 0, 5, 1)]),
        ((5, 0, 5, 1), None, [(0, 0, 5, 0), (1, 0, 5, 1)]),
        ((5, 1, 5, 0), None, [(0, 0, 5, 1), (1, 0, 5, 0)]),
        ((5, 0, 5, 0), None, [(0, 0, 5, 0), (1, 0, 5, 0)]),
        ((0, 0, 0, 0), None, [(0, 0, 0, 0), (1, 0, 0, 0)]),
        ((2, 0, 5, 0), None, [(0, 0, 2, 0), (1, 0, 2, 0)]),
        ((2, 0, 5, 0), "carry", [(0, 0, 5, 0), (1, 0, 5, 0)]),
        ((2, 0, 5, 1), "censor", [(0, 0, 2, 0), (1, 0, 2, 0)]),
        ((2, 0, 5, 1), "carry", [(0, 0, 5, 0), (1, 0, 5, 1)]),
    ],
)
def test_each_kind_of_patient(patient, gap, expected):
    assert moves(trial(patient), gap=gap) == expected


@pytest.mark.parametrize(
    ("options", "leaves", "ends"),
    [
        ({"time_unit": "days"}, 13.5, 14),
        ({"shift": 2}, 12, 14),
        ({"time_unit": "weeks", "output_unit": "days"}, 97.5, 98),
    ],
)
def test_a_shift_moves_only_those_who_progressed(options, leaves, ends):
    data = trial((14, 1, 14, 1), (14, 1, 14, 1), seen=["yes", "no"])
    expected = [(0, 0, leaves, 1), (1, 0, leaves, 0), (2, leaves, ends, 1), (0, 0, ends, 0), (1, 0, ends, 1)]
    np.testing.assert_allclose(moves(data, progressed="seen", same_day="shift", **options), expected, 1e-12)


@pytest.mark.parametrize("name", ILLNESS)
def test_the_reference_fits(name):
    rows, models = rows_of(CASES[name]), CASES[name]["models"]
    by, reset = ("transition", "duration") if "transition" in rows else (["from", "to"], "stop - start")
    for clock, times in {"forward": "start, stop", "reset": reset}.items():
        groups = ol.compare(f"Surv({times}, event)", rows, ["weibull", "lognormal"], by=by).groups.values()
        for family in ("weibull", "lognormal"):
            for group, wanted in zip(groups, models[f"{family}_{clock}"]["fits"].values(), strict=True):
                assert group[family].events == wanted["events"]
                if wanted["status"] == "ok":
                    assert group[family].loglik == pytest.approx(wanted["loglik"], abs=1e-6)


@pytest.mark.parametrize("name", [name for name in ILLNESS if name != "bosms3"])
def test_the_notes_have_the_reference_counts(name):
    case = CASES[name]
    notes = ol.compare("Surv(duration, event)", rows_of(case), "exponential", by="transition").notes
    words = ("progressed and died", "progressed when last", "had progression censored before a later death")
    for count, phrase in zip(case["counts"].values(), words, strict=False):
        assert any(f"{case['n']:,} patients, {count} {phrase}" in note for note in notes) == (count > 0)


def test_the_default_needs_no_column_of_progression():
    case = CASES["rotterdam"]
    pd.testing.assert_frame_equal(ol.transitions(data_of(case), **ENDPOINTS, gap="censor"), rows_of(case))


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_any_frame_and_any_coding(kind):
    data = {
        "who": ["b", "a"],
        "PFS (days)": [2, 3],
        "CNSR": [0, 1],
        "time": [5, 3],
        "event": ["dead", "alive"],
    }
    rows = ol.transitions(kind(data), ("PFS (days)", "censored(CNSR)"), ("time * 1", "event"), id="who")
    assert list(rows) == [*COLUMNS, "who", "PFS (days)", "CNSR", "time", "event_"]
    assert rows["id"].tolist() == list("bbbaa")
    assert (rows["event"].tolist(), rows["duration"].tolist()) == ([1, 0, 1, 0, 0], [2, 2, 3, 3, 3])
    assert rows["transition"].cat.ordered
    assert list(rows["transition"].cat.categories) == NAMES


def test_dropped_patients_are_counted():
    rows = ol.transitions(trial((np.nan, 1, 5, 1), (2, 1, 5, 1)), **ENDPOINTS, missing="drop")
    assert rows["id"].tolist() == [2, 2, 2]
    assert "Dropped 1 of 2 rows" in rows.attrs["notes"]


SHIFT = {"same_day": "shift", "progressed": "pfs_event"}


@pytest.mark.parametrize(
    ("second", "columns", "options", "words"),
    [
        ((2, 0, 5, 1), {}, {}, 'before a later death in row 2 .*gap="censor".*gap="carry"'),
        ((6, 1, 5, 1), {}, {}, "Progression comes after death in row 2"),
        ((6, 1, 5, 0), {}, {}, "after the patient was last seen alive in row 2"),
        ((6, 0, 5, 1), {}, {"gap": "carry"}, "censored after overall survival ends in row 2"),
        ((2, 1, None, 1), {}, {}, "missing values in os_time, row 2"),
        ((2, 2, 5, 1), {}, {}, "coded 1/2"),
        ((-1, 1, 5, 1), {}, {}, "negative in row 2"),
        ((5, 0, 5, 0), {"p": 1}, {"progressed": "p"}, "pfs is censored, in row 2"),
        ((2, 1, 5, 1), {"p": [1, 0]}, {"progressed": "p"}, "neither progression nor death in row 2"),
        ((5, 1, 5, 1), {}, {"same_day": "shift"}, "needs progressed="),
        ((5, 1, 5, 1), {}, SHIFT, "needs the unit"),
        ((5, 1, 5, 1), {}, SHIFT | {"shift": 5}, "before time 0 in row 2"),
        ((5, 1, 5, 1), {}, {"shift": 1}, "goes with"),
        ((5, 1, 5, 1), {}, {"gap": "cary"}, "Did you mean 'carry'"),
        ((5, 1, 5, 1), {}, {"pfs": "pfs_time"}, "a time and an event"),
        ((5, 1, 5, 1), {"id": "P7"}, {}, r"A patient \(id\) is repeated in rows 1 and 2"),
        ((5, 1, 5, 1), {"duration": 3}, {}, "their own duration"),
    ],
)
def test_refusals(second, columns, options, words):
    with pytest.raises(ol.OutliveError, match=words):
        moves(trial((1, 1, 2, 1), second, **columns), **options)


MSPREP = {"start": "Tstart", "stop": "Tstop", "event": "status"}


@pytest.mark.parametrize("by", [["transition"], ["trans"], ["from", "to"]])
@pytest.mark.parametrize("ids", [True, False])
def test_transitions_are_not_arms(by, ids):
    rows = ol.transitions(ol.dataset("colon_illness"), **ENDPOINTS)
    rows = rows.assign(trans=rows["transition"].cat.codes + 1).rename(columns=MSPREP)
    rows = rows if ids else rows.drop(columns="id")
    study = ol.compare("Surv(Tstart, Tstop, status)", rows, "exponential", by=[*by, "arm"]).study
    column, sets = rival_arms(study, all_arms(study))
    assert (study.endpoints, study.subjects, column, len(sets)) == (tuple(by), 929, "arm", 3)


def test_transitions_are_not_pooled_unasked():
    rows = ol.transitions(ol.dataset("colon_illness"), **ENDPOINTS)
    with pytest.raises(ol.OutliveError, match=r'several transitions.*by="transition"'):
        ol.compare("Surv(duration, event)", rows, by="arm")
    with pytest.raises(ol.OutliveError, match="from and to hold several transitions"):
        ol.compare("Surv(start, stop, event)", rows_of(CASES["bosms3"]))
    assert ol.fit("Surv(duration, event) ~ transition", rows, "exponential").k == 3
    assert ol.fit("Surv(duration, event)", rows, "exponential", where=f"transition={NAMES[2]}").events == 409


@pytest.mark.parametrize("seed", range(5))
def test_carrying_keeps_every_death_and_all_time(seed):
    rng = np.random.default_rng(seed)
    first, more, events = rng.integers(0, 5, 200), rng.integers(0, 3, 200), rng.integers(0, 2, (2, 200))
    data = trial(*zip(first, events[0], first + more, events[1], strict=True))
    rows = ol.transitions(data, **ENDPOINTS, gap="carry")
    to_death = rows[rows["to"] == "dead"].groupby("id")[["duration", "event"]].sum()
    np.testing.assert_array_equal(to_death, data[["os_time", "os_event"]])
