"""The forward clock against the reset one."""

import numpy as np
import pandas as pd
import pytest
from multistate_cases import CASES, ENDPOINTS, rows_of

import outlive as ol


@pytest.fixture(scope="module")
def rows():
    return ol.transitions(ol.dataset("colon_illness"), **ENDPOINTS)


def test_the_reference_likelihoods_by_arm(rows):
    found = ol.compare_clocks(rows, ["weibull", "lognormal"], by="arm")
    table = found.table
    assert list(table) == [
        "arm",
        "transition",
        "model",
        "clock",
        "k",
        "loglik",
        "aic",
        "bic",
        "delta_aic",
        "rank",
    ]
    assert set(table["transition"]) == {"progressed to dead"}
    for row in table.itertuples():
        wanted = CASES[f"colon_{row.arm}"]["models"][f"{row.model}_{row.clock}"]["fits"]["12"]
        assert row.loglik == pytest.approx(wanted["loglik"], abs=1e-6)
    np.testing.assert_allclose(
        table["delta_aic"], table["aic"] - table.groupby("arm")["aic"].transform("min")
    )
    assert table["rank"].tolist() == [1, 2, 3, 4] * 3
    assert all(
        words in " ".join(str(found).split()) for words in ("same events", "A criterion ranks", "arm=Obs")
    )


def test_mstates_layout_and_the_exponential_tie():
    rows = rows_of(CASES["bosms3"]).rename(columns={"start": "Tstart", "stop": "Tstop", "event": "status"})
    found = ol.compare_clocks(rows, "exponential")
    assert found.table[["transition", "rank"]].to_numpy().tolist() == [["1 to 2", 1]] * 2
    assert "hardly tell the two clocks apart" in found.notes[0]


@pytest.mark.parametrize("clock", ["forward", "reset"])
def test_the_true_clock_is_ranked_first(clock):
    rng = np.random.default_rng(3)
    ill, hazard = rng.exponential(size=300), rng.exponential(size=300)
    dead = ill + hazard**0.4 if clock == "reset" else (ill**2.5 + hazard) ** 0.4
    rows = ol.transitions({"ill": ill, "dead": dead}, ("ill", "1"), ("dead", "1"))
    assert ol.compare_clocks(rows, "weibull").table["clock"][0] == clock


def test_filters_and_late_entry_into_the_first_state(rows):
    wanted = ol.compare_clocks(rows, "weibull", where="arm=Obs").table
    own = rows[rows["arm"] == "Obs"]
    for other in (own[own["from"] == "progressed"], own.assign(start=own["start"].clip(lower=0.001))):
        pd.testing.assert_frame_equal(ol.compare_clocks(other, "weibull", by="transition").table, wanted)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda rows: rows[rows["from"] != "progressed"], {}, "the clocks agree"),
        (lambda rows: rows.drop(columns="from"), {}, "transition rows"),
        (lambda rows: rows.assign(start=rows["start"] * 1.0001), {}, "not the time of a move .* rows 3,"),
        (lambda rows: rows.assign(stop=rows["stop"].mask(rows.index == 2)), {}, "missing values in stop"),
        (
            lambda rows: rows.assign(**{"from": rows["from"].mask(rows.index == 2)}),
            {},
            "missing values in from",
        ),
        (lambda rows: rows, {"method": "bayes"}, "maximum likelihood"),
        (lambda rows: rows, {"background": "stop"}, "cannot be compared with background"),
    ],
)
def test_refusals(rows, change, options, words):
    with pytest.raises(ol.OutliveError, match=words):
        ol.compare_clocks(change(rows), "weibull", **options)
