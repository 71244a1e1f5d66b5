"""Patient-level data rebuilt from published curves."""

import io
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from digitising import CENSORING, click, digitise, risk_table, trace, trial
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from support import REAL, REFERENCE, needs_real_files

import outlive as ol

POINTS = [(0, 1.0), (2, 0.8), (5, 0.6), (8, 0.6)]
AT_RISK = [(0, 5), (6, 2)]


def hazard_ratio(data):
    return np.exp(ol.cox("Surv(time, event) ~ arm", data).table["estimate"].iloc[0])


@pytest.mark.parametrize("grid", ["corners", "steps", 30, 100, 400])
@pytest.mark.parametrize("spacing", [365, 730])
def test_colon_is_recovered_from_its_own_noisy_curves(grid, spacing):
    colon = ol.dataset("colon")
    colon = colon[colon["arm"].isin(["Obs", "Lev_5FU"])]
    colon = colon.assign(arm=pd.Categorical(colon["arm"].astype(str), ["Obs", "Lev_5FU"]))
    arms = {name: (rows["time"].to_numpy(), rows["event"].to_numpy()) for name, rows in colon.groupby("arm")}
    at_risk = {name: risk_table(time, spacing) for name, (time, _) in arms.items()}
    for seed in range(5):
        points = {name: digitise(*arm, grid) for name, arm in arms.items()}
        rng = np.random.default_rng(seed)
        for curve in points.values():
            curve[:, 1] += rng.normal(0, 0.004, len(curve))
        result = ol.reconstruct(points, at_risk)
        assert result.at_risk["rebuilt"].tolist() == result.at_risk["given"].tolist()
        np.testing.assert_allclose(result.table["events"], [e.sum() for _, e in arms.values()], rtol=0.03)
        assert hazard_ratio(result.data) == pytest.approx(hazard_ratio(colon), abs=0.02)


@needs_real_files
def test_the_published_head_and_neck_trial():
    points = {arm: REAL / f"digitised_{arm}.csv" for arm in ("radiotherapy", "cetuximab")}
    result = ol.reconstruct(points, REAL / "digitised_at_risk.csv")
    assert 0.52 < hazard_ratio(result.data) < 0.89
    for arm, given_numbers in pd.read_csv(REAL / "digitised_at_risk.csv", index_col=0).items():
        time = result.data.loc[result.data["arm"] == arm, "time"]
        assert [(time >= month).sum() for month in given_numbers.index] == given_numbers.tolist()
    assert result.error < 0.02


@given(
    seed=st.integers(0, 10_000),
    size=st.sampled_from([15, 60, 400]),
    follow_up=st.sampled_from([1, 3, 1000]),
    grid=st.sampled_from(["corners", "steps", 200]),
    table=st.booleans(),
)
def test_numbers_at_risk_and_total_events_are_met_exactly(seed, size, follow_up, grid, table):
    rng = np.random.default_rng(seed)
    life, lost = rng.weibull(1.3, size), rng.uniform(0, follow_up, size)
    time, event = np.minimum(life, lost), (life <= lost).astype(int)
    at_risk = risk_table(time, time.max() / 5.5)[: None if table else 1]
    data = ol.reconstruct(digitise(time, event, grid), at_risk, events=event.sum()).data
    assert [(data["time"] >= t).sum() for t in at_risk[:, 0]] == at_risk[:, 1].tolist()
    assert data["event"].sum() == event.sum()
    assert (data["time"] > 0).all()


def test_without_censoring_the_times_come_back_exactly():
    time = np.sort(np.random.default_rng(1).exponential(size=80))
    result = ol.reconstruct(digitise(time, np.ones(80), "corners"), 80)
    np.testing.assert_array_equal(result.data["time"], time)
    assert result.data["event"].all()
    assert result.error < 1e-12
    assert "only the starting number" in result.notes[-1]


def test_tied_events_stay_on_their_steps_when_the_numbers_at_risk_show_it():
    points = [(0, 1), (6, 0.7), (12, 0.4), (18, 0.2)]
    data = ol.reconstruct(points, [(0, 100), (6, 100), (12, 70), (18, 40)]).data
    assert data.groupby("time")["event"].sum().to_dict() == {6: 30, 12: 30, 18: 20}


def test_events_are_spread_between_sparse_points():
    data = ol.reconstruct([(0, 1), (10, 0.5), (20, 0)], 100).data
    assert data["event"].all()
    np.testing.assert_allclose(data["time"], np.linspace(0.1, 19.9, 100), atol=0.2)


def test_the_error_is_the_largest_gap_from_the_input():
    result = ol.reconstruct([(0, 1), (2, 0.83), (5, 0.6), (7, 0.64), (8, 0.59)], 5)
    assert result.error == pytest.approx(0.04)
    assert result.rmse == pytest.approx(np.sqrt((0.04**2 + 0.01**2) / 5))


FORMS = {
    "array": np.array(POINTS),
    "two sequences": tuple(zip(*POINTS, strict=True)),
    "columns by name": {"survival": [1, 0.8, 0.6, 0.6], "time": [0, 2, 5, 8]},
    "wider frame": pd.DataFrame(POINTS, columns=["time", "estimate"]).assign(lower=0),
    "dict by time": dict(POINTS),
    "series": pd.Series(dict(POINTS)),
    "unsorted, repeated percentages": [(8, 60), (2, 80), (2, 80), (-0.1, 100.2), (5, 60)],
    "file without a header": "0, 1\n2, 0.8\n5, 0.6\n8, 0.6\n",
    "file of decimal commas": "0; 1\n2; 0,8\n5; 0,6\n8; 0,6\n",
    "file of percent signs": "Figure 2\nmonth,OS\n0,100%\n2,80%\n5,60%\n8,60%\n",
}


@pytest.mark.parametrize("points", FORMS.values(), ids=FORMS)
def test_forms_of_the_points(points):
    data = ol.reconstruct(io.StringIO(points) if isinstance(points, str) else points, AT_RISK).data
    assert data["event"].tolist() == [1, 1, 0, 0, 0]
    assert data["time"].drop(2).tolist() == [2, 5, 8, 8]


@pytest.mark.parametrize(
    "at_risk",
    [
        {"b": AT_RISK, "a": 10},
        {"month": [0, 6], "A": [10, None], "B": [5, 2]},
        pd.DataFrame({"b": [5, 2], "a": [10, 6], "time": [0, 6]}),
    ],
)
def test_arms_are_stacked_in_the_order_given(at_risk):
    data = ol.reconstruct({"b": POINTS, "a": POINTS}, at_risk, events={"a": 4}).data
    assert list(data) == ["time", "event", "arm"]
    assert list(data["arm"].cat.categories) == ["b", "a"]
    assert data.groupby("arm")["event"].agg(["size", "sum"]).to_numpy().tolist() == [[5, 2], [10, 4]]


@pytest.mark.parametrize(
    ("points", "at_risk", "events", "message"),
    [
        ([(0, 0), (2, 0.2), (5, 0.4)], 5, None, "rows 2 and 3.*cumulative incidence"),
        ([(0, 1), (2, np.nan), (5, 0.4)], 5, None, "not a number in row 2"),
        ([(0, 100), (2, 800)], 5, None, "outside 0 to 1"),
        ([(-3, 1), (2, 0.8)], 5, None, "well below 0 in row 1"),
        ([(0, 1)], 5, None, "at least two points"),
        (np.ones((5, 3)), 5, None, "two columns"),
        (POINTS, [(0, 5), (3, 6)], None, "rises"),
        (POINTS, [(3, 5), (6, 2)], None, "start at time 0"),
        (POINTS, 5.5, None, "not a count"),
        (POINTS, 10**9, None, "limit"),
        (POINTS, [(0, 100), (72, 40)], None, "same unit"),
        (POINTS, [(0, 100), (0.5, 40)], None, "same unit"),
        (POINTS, [(0, 100), (6, 95)], None, "No data with these numbers at risk"),
        (POINTS, AT_RISK, 6, "whole number from 0 to the 5"),
        (POINTS, [(0, 100), (6, 55)], 80, "cannot give 80"),
        ({"a": POINTS}, {"b": 5}, None, "no numbers at risk for 'a'"),
        ({"a": POINTS}, {"a": 5}, 2, "events as a dict"),
        ({"a": POINTS}, {"a": 0}, None, "Arm 'a'"),
    ],
)
def test_refusals(points, at_risk, events, message):
    with pytest.raises(ol.OutliveError, match=message):
        ol.reconstruct(points, at_risk, events)


def test_the_result_prints_pickles_and_plots():
    result = pickle.loads(pickle.dumps(ol.reconstruct({"$a^$ <b>": POINTS}, {"$a^$ <b>": AT_RISK})))
    assert "$a^$ <b>" in repr(result)
    assert "<b>" not in result._repr_html_()
    ax = result.plot(Figure().add_subplot())
    ax.figure.savefig(io.BytesIO())
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [1, 0.8, 0.6, 0.6])


@pytest.mark.parametrize("size", [12, 25])
def test_coarse_curves_of_small_arms_are_not_refused(size):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        time, event = rng.weibull(0.7, size), np.ones(size)
        points = digitise(time, event, 12) + rng.normal(0, [0, 0.004], (12, 2))
        data = ol.reconstruct(points, risk_table(time, time.max() / 5.5), events=size).data
        assert data["event"].all()


@pytest.mark.parametrize("grid", ["corners", 100])
def test_follow_up_runs_out_after_a_table_that_stops_early(grid):
    for _, arm in ol.dataset("colon").groupby("arm"):
        time, event = arm["time"].to_numpy(), arm["event"].to_numpy()
        data = ol.reconstruct(digitise(time, event, grid), risk_table(time, 365)[:3]).data
        assert data["event"].sum() == pytest.approx(event.sum(), rel=0.05)


def test_exact_steps_show_that_follow_up_ended_for_all_at_once():
    life = np.random.default_rng(0).exponential(8, 200)
    time, event = np.minimum(life, 7), life < 7
    data = ol.reconstruct(digitise(time, event, "corners"), risk_table(time, 1)[:3]).data
    assert data["event"].sum() == event.sum()


@pytest.mark.parametrize("grid", ["corners", 100])
def test_heavy_ties_clicked_by_hand(grid):
    errors = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        life, lost = 5 * rng.weibull(1.2, 200), rng.uniform(0, 20, 200)
        time, event = np.ceil(np.minimum(life, lost)), life <= lost
        points = digitise(time, event, grid)
        points += rng.normal(0, [0.03 * (grid == "corners"), 0.004], points.shape)
        errors.append(ol.reconstruct(points, risk_table(time, 2)).data["event"].sum() / event.sum() - 1)
    assert np.mean(np.abs(errors)) < 0.03


def trials(sizes=(40, 90, 200)):
    """A trial of each size under each kind of censoring, with its random numbers."""
    for seed, (size, censoring) in enumerate(product(sizes, CENSORING)):
        rng = np.random.default_rng(seed)
        yield rng, *trial(rng, size, censoring)


def event_times(result):
    return result.data.loc[result.data["event"] == 1, "time"].to_numpy()


def test_a_flat_tail_has_no_event():
    folder = REFERENCE / "digitised"
    truth = pd.read_csv(folder / "flat_tail_truth.csv").query("event == 1")
    result = ol.reconstruct(folder / "flat_tail.csv", folder / "flat_tail_risk.csv")
    assert len(truth) == 59
    np.testing.assert_allclose(event_times(result), np.sort(truth["time"]), atol=0.05)


@pytest.mark.parametrize("grid", ["corners", "steps"])
@pytest.mark.parametrize("until", [np.inf, 18, 0])
def test_careful_clicks_give_each_event_wherever_the_table_stops(grid, until):
    for rng, time, event in trials(sizes=(40, 90)):
        result = ol.reconstruct(click(rng, time, event, grid, 0.0005), risk_table(time, 6, until))
        np.testing.assert_allclose(event_times(result), np.sort(time[event]), atol=0.15)


@pytest.mark.parametrize("total", [False, True])
def test_rough_clicks_put_no_event_on_the_flat_tail(total):
    for rng, time, event in trials():
        points = click(rng, time, event, "corners", 0.003)
        result = ol.reconstruct(points, risk_table(time, 6), event.sum() if total else None)
        assert event_times(result).max() < time[event].max() + 0.5


def test_the_order_of_the_points_does_not_matter():
    rng, time, event = next(trials(sizes=[90]))
    points, at_risk = click(rng, time, event, "corners", 0.002), risk_table(time, 6, 18)
    shuffled = ol.reconstruct(rng.permutation(points), at_risk)
    pd.testing.assert_frame_equal(shuffled.data, ol.reconstruct(points, at_risk).data)


@pytest.mark.parametrize("clicked", [5.97, 6.03])
@pytest.mark.parametrize(("at_six", "side"), [(8, -1), (9, 1)])
def test_the_table_says_on_which_side_of_its_time_a_step_lies(clicked, at_six, side):
    points = [(0, 1), (2, 0.9), (clicked, 0.8), (9, 0.7), (20, 0.7)]
    times = event_times(ol.reconstruct(points, [(0, 10), (6, at_six), (12, 7), (18, 7)]))
    np.testing.assert_allclose(times, [2, 6, 9], atol=0.031)
    assert (times[1] >= 6) == (side > 0)


@pytest.mark.parametrize("grid", ["corners", "trace", 100, 25])
def test_the_range_holds_the_true_total_when_the_table_stops_early(grid):
    errors = []
    for rng, time, event in trials():
        points = trace(time, event, 500) if grid == "trace" else click(rng, time, event, grid, 0.002)
        row = ol.reconstruct(points, risk_table(time, 6, 18)).table.iloc[0]
        assert row["fewest_events"] <= event.sum() <= row["most_events"]
        errors.append(row["events"] / event.sum() - 1)
    assert np.mean(np.abs(errors)) < 0.05


def test_a_wide_range_is_stated_and_its_ends_can_be_rebuilt():
    rng, time, event = next(trials(sizes=[300]))
    points, at_risk = click(rng, time, event, 25, 0.001), risk_table(time, 6, 12)
    result = ol.reconstruct(points, at_risk)
    ends = result.table.loc[0, ["fewest_events", "most_events"]].astype(int).tolist()
    assert f"Any total from {ends[0]} to {ends[1]} events fits" in result.notes[-1]
    for total in ends:
        other = ol.reconstruct(points, at_risk, total)
        assert other.table.loc[0, ["events", "fewest_events", "most_events"]].tolist() == [total] * 3
        assert not any("only roughly" in note for note in other.notes)


def test_a_smooth_curve_does_not_pass_for_single_events():
    time = np.linspace(0, 48, 25)
    row = ol.reconstruct(np.column_stack([time, 1 - time / 70]), 400).table.iloc[0]
    assert row["most_events"] >= round(400 * 48 / 70)
    assert row["events"] > 150


@pytest.mark.parametrize("visit", [1, 2, 3])
def test_tied_events_given_by_their_lower_corners(visit):
    errors = []
    for rng, time, event in trials():
        time = np.ceil(time / visit) * visit
        result = ol.reconstruct(click(rng, time, event, "steps", 0.0002), risk_table(time, 6))
        row = result.table.iloc[0]
        assert row["fewest_events"] <= event.sum() <= row["most_events"]
        errors.append(row["events"] / event.sum() - 1)
    assert np.mean(np.abs(errors)) < 0.01


@pytest.mark.parametrize("unit", [1 / 12, 365.25 / 12])
def test_the_unit_of_time_does_not_matter(unit):
    rng, time, event = next(trials(sizes=[200]))
    points, at_risk = click(rng, time, event, "corners", 0.001), risk_table(time, 6, 18)
    scaled = ol.reconstruct(points * [unit, 1], at_risk * [unit, 1])
    np.testing.assert_allclose(scaled.data, ol.reconstruct(points, at_risk).data * [unit, 1], rtol=1e-6)
