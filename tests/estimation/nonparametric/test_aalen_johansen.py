"""The Aalen–Johansen estimate: against R, and against the derivative that defines its standard errors."""

import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from multistate_cases import CASES, ENDPOINTS, data_of, rows_of
from numpy.testing import assert_allclose
from support import reference

import outlive as ol
from outlive.estimation.nonparametric import recursion

ROWS = "Surv(start, stop, event)"
SURVFIT = reference("aalen_johansen.json")


def wide(frame, name="estimate"):
    return frame[name].to_numpy().reshape(frame["state"].nunique(), -1).T


def long_rows(stays):
    moves = pd.DataFrame({"from": ["well", "well", "ill"], "to": ["ill", "dead", "dead"]})
    return stays.merge(moves).assign(event=lambda rows: rows["cause"] == rows["to"])


@pytest.mark.parametrize("name", CASES)
def test_the_reference_cases(name):
    case, wanted = CASES[name], CASES[name]["aalen_johansen"]
    competing = case["kind"] == "competing"
    found = ol.aalen_johansen(*(("Surv(time, cause)", data_of(case)) if competing else (ROWS, rows_of(case))))
    shares, areas, keep = (
        found.occupancy(wanted["times"]),
        found.time_in_state(wanted["times"]),
        int(competing),
    )
    assert_allclose(wide(shares)[:, keep:], wanted["incidence" if competing else "occupancy"], 1e-9)
    assert_allclose(wide(shares, "se")[:, keep:], wanted["se_survfit"], 1e-9)
    assert_allclose(wide(areas)[:, keep:], wanted["time_lost" if competing else "time_in_state"], 1e-9)
    assert f"n = {case['n']:,}" in str(found)


@pytest.mark.parametrize("name", SURVFIT["cases"])
def test_late_entry_weights_and_clusters_against_survfit(name):
    stays, wanted, times = pd.DataFrame(SURVFIT["stays"]), SURVFIT["cases"][name], SURVFIT["times"]
    options = {} if name in ("competing", "rows") else {"weights": "w"}
    if name in ("late", "mixed"):
        stays = stays[~((stays["from"] == "well") & (stays["cause"] == "ill") & (stays["id"] % 3 == 0))]
    if name == "mixed":
        stays = stays.assign(start=stays["start"] * stays["id"].duplicated())
    if name.startswith("competing"):
        well = stays[stays["from"] == "well"].replace({"ill": "1", "dead": "2"})
        found = ol.aalen_johansen("Surv(start, stop, cause)", well, **options)
    else:
        found = ol.aalen_johansen(
            ROWS, long_rows(stays), cluster="site" if "cluster" in name else None, **options
        )
    assert_allclose(wide(found.occupancy(times)), wanted["occupancy"], atol=1e-10)
    assert_allclose(wide(found.occupancy(times), "se"), wanted["se"], atol=1e-10)
    assert_allclose(wide(found.time_in_state(times)), wanted["time_in_state"], atol=1e-10)


def wandering(seed):
    """Stays among three living states, with returns, ties, late entry and moves at time 0."""
    rng, rows = np.random.default_rng(seed), []
    for patient in range(14):
        time, state, w = rng.choice([0, 0, 1]), rng.choice([0, 0, 1]), rng.uniform(0.5, 2)
        for turn in range(4):
            stop, to = time + rng.integers(turn > 0 or time > 0, 4), rng.integers(4)
            rows.append((patient, state, to, time, stop, to != state, w, patient % 4))
            if to in (state, 3):
                break
            time, state = stop, to
    return pd.DataFrame(rows, columns=["id", "from", "to", "start", "stop", "event", "w", "site"])


@pytest.mark.parametrize(("seed", "unit"), [(0, "id"), (1, "id"), (2, "site"), (3, "site")])
def test_standard_errors_are_derivatives_by_weight(seed, unit, monkeypatch):
    monkeypatch.setattr(recursion, "_BATCH", 7)
    rows, times = wandering(seed), [0, 1, 2.5, 4, 5.5]

    def both(data, name="estimate"):
        found = ol.aalen_johansen(ROWS, data, weights="w", cluster=unit)
        return np.array([wide(each(times), name) for each in (found.occupancy, found.time_in_state)])

    def nudged(code, by):
        return both(rows.assign(w=rows["w"] * (1 + by * (rows[unit] == code))))

    slopes = [(nudged(code, 1e-5) - nudged(code, -1e-5)) / 2e-5 for code in rows[unit].unique()]
    assert_allclose(both(rows, "se"), np.linalg.norm(slopes, axis=0), atol=1e-7)
    estimate, lower, upper = (both(rows, name) for name in ("estimate", "lower", "upper"))
    totals = np.array([np.ones(5), times])
    assert_allclose(estimate.sum(axis=2), totals)
    assert ((lower >= 0) & (lower <= estimate) & (estimate <= upper) & (upper <= totals[..., None])).all()


def test_one_cause_is_kaplan_meier():
    formula, data, times = "Surv(recyrs, censrec) ~ group", ol.dataset("bc"), [1, 3, 5, 50]
    found, km = ol.aalen_johansen(formula, data), ol.kaplan_meier(formula, data)
    assert list(found.curves) == list(km.curves)
    for ours, theirs in (
        (found.occupancy(times), km.survival(times)),
        (found.time_in_state(times), km.rmst(times)),
    ):
        columns = [name for name in ours if name in theirs and name != "group"]
        assert_allclose(ours[ours["state"] == "event-free"][columns], theirs[columns], 1e-9)


def test_counts_repeat_patients():
    rows = long_rows(pd.DataFrame(SURVFIT["stays"])).assign(k=lambda rows: rows["id"] % 3)
    copies = pd.concat([rows[rows["k"] > 0], rows[rows["k"] > 1].assign(id=lambda rows: -rows["id"])])
    counted, repeated = ol.aalen_johansen(ROWS, rows, counts="k"), ol.aalen_johansen(ROWS, copies)
    pd.testing.assert_frame_equal(counted.occupancy(), repeated.occupancy(), rtol=1e-9)
    assert str(counted) == str(repeated)


def test_data_options_and_words():
    data = {"t": [7, 14, 21, 28, 35, 7], "why": ["Relapse", "alive", "death", "Censored", None, "death"]}
    options = {"missing": "drop", "where": "keep == 1", "time_unit": "days", "output_unit": "weeks"}
    found = ol.aalen_johansen("Surv(t, why)", data | {"keep": [1] * 5 + [0]}, **options)
    assert found.states == ("event-free", "death", "Relapse")
    assert_allclose(
        found.curves["All"].occupancy([0.9, 3, 4.1]), [[1, 0, 0], [0.375, 0.375, 0.25], [np.nan] * 3]
    )
    assert found.occupancy(4.1).iloc[:, 2:].isna().all(axis=None)
    assert "Dropped 1 of 5" in found.notes[0]


@pytest.mark.parametrize(
    ("causes", "states"),
    [
        (["N", "L", "censored"], ("L", "N")),
        (["0: none", "1: a", "0"], ("1: a",)),
        (["y", "n", "y"], ("event",)),
    ],
)
def test_what_counts_as_censoring(causes, states):
    assert ol.aalen_johansen("Surv(t, c)", {"t": [1, 2, 3], "c": causes}).states[1:] == states


def test_no_events_and_events_at_zero():
    found = ol.aalen_johansen("Surv(t, c) ~ g", {"t": [0, 2, 1, 2], "c": [1, 2, 0, 0], "g": list("aabb")})
    assert found.occupancy(0)["estimate"].tolist() == [0.5, 0.5, 0, 1, 0, 0]
    assert found.time_in_state(2)["estimate"].tolist() == [1, 1, 0, 2, 0, 0]


def test_notes_on_doubtful_data():
    notes = ol.aalen_johansen("Surv(e, t, c)", {"e": [1, 3], "t": [2, 4], "c": [1, 2]}).notes
    assert [note[:24] for note in notes] == [
        "The share in event-free ",
        "No row is censored. Only",
        "Nobody enters before 1, ",
    ]


@pytest.fixture(scope="module")
def rows():
    return ol.transitions(ol.dataset("colon_illness").assign(USUBJID=range(929)), **ENDPOINTS)


@pytest.mark.parametrize(
    ("formula", "change", "words"),
    [
        ("Surv(duration, event)", lambda rows: rows, r"Surv\(start, stop, event\)"),
        (f"{ROWS} ~ transition", lambda rows: rows, "Take transition out"),
        (ROWS, lambda rows: rows.drop(columns=["id", "USUBJID"]), "Pass id="),
        (ROWS, lambda rows: rows.drop(columns="to"), "need the columns from and to"),
        (ROWS, lambda rows: rows.iloc[1:], "missing beside what is in row 1 "),
        (ROWS, lambda rows: pd.concat([rows, rows.iloc[:1]]), "transition is repeated"),
        (ROWS, lambda rows: rows.assign(event=1), "two moves at once"),
        (ROWS, lambda rows: rows.assign(start=rows["start"] / 2), "times overlap in rows 3,"),
        (ROWS, lambda rows: rows.assign(event=0), "not in the state"),
        ("Surv(t, c)", lambda _: {"t": [1, 2], "c": [0.5, 1]}, "has 0.5 in row 1"),
        ("Surv(t, CNSR)", lambda _: {"t": [1, 2], "CNSR": [0, 2]}, "censoring flag"),
        ("Surv(t, t)", lambda _: {"t": range(20)}, "past the limit of 12"),
        ("Interval(t, t)", lambda _: {"t": [1, 2]}, r"needs Surv\(time, cause\)"),
    ],
)
def test_refusals(rows, formula, change, words):
    with pytest.raises(ol.OutliveError, match=words):
        ol.aalen_johansen(formula, change(rows))


def test_the_order_and_type_of_rows_do_not_matter(rows):
    text = rows.astype({"from": str, "to": str}).sample(frac=1, random_state=1)
    first, second = (ol.aalen_johansen(f"{ROWS} ~ arm", each).occupancy([1, 5]) for each in (rows, text))
    pd.testing.assert_frame_equal(first, second, rtol=1e-10)
    assert list(first) == ["arm", "state", "time", "estimate", "se", "lower", "upper"]


def test_a_note_if_a_transition_is_filtered_out(rows):
    notes = ol.aalen_johansen(ROWS, rows, where="to=progressed").notes
    assert "The rows leave out 2 of the 3 transitions" in notes[-1]


def test_plots(rows):
    found = ol.aalen_johansen(f"{ROWS} ~ arm", rows)
    panels = found.plot().axes
    assert [ax.get_title() for ax in panels] == ["progression-free", "progressed", "dead"]
    times, shares = panels[2].lines[0].get_data()
    assert_allclose(shares, next(iter(found.curves.values())).occupancy(times)[:, 2])
    assert len(ol.aalen_johansen(ROWS, rows).plot().lines) == 3
    plt.close("all")


def test_memory_is_not_rows_times_event_times():
    rng, n = np.random.default_rng(0), 20_000
    found = ol.aalen_johansen("Surv(t, c)", {"t": rng.exponential(size=n), "c": rng.integers(1, 3, n)})
    tracemalloc.start()
    table = found.occupancy()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000 * n
    assert_allclose(table["se"], np.sqrt(table["estimate"] * (1 - table["estimate"]) / n), atol=1e-10)
