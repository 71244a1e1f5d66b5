"""Partitioned survival, and the correlation between endpoints of the same patients."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import outlive as ol

TRIAL = ol.dataset("colon_illness")
OBS = TRIAL.query("arm == 'Obs'")
PFS, OS = "Surv(pfs_time, pfs_event)", "Surv(os_time, os_event)"


def constant(rate):
    return ol.published("exponential", {"rate": rate}, [[0.01]], time_unit="years")


def states_of(pfs, os):
    return ol.partition({"progression-free": pfs, "progressed": os})


def correlation(states):
    lived = states.samples([8], "time_in_state").droplevel("time", axis=1)
    return np.corrcoef(lived["progression-free"], lived["progression-free"] + lived["progressed"])[0, 1]


def test_exponential_curves_give_the_closed_forms():
    states = ol.partition(
        {"on treatment": constant(1).stop(2), "progression-free": constant(0.5), "progressed": constant(0.2)}
    )
    bounds = [0, np.exp(-1), np.exp(-0.5), np.exp(-0.2), 1]
    assert states.occupancy(1)["estimate"].tolist() == pytest.approx(np.diff(bounds))
    rates = np.array([1, 0.5, 0.2, 0]) + np.log(1.035)
    areas = -np.expm1(-rates * [2, 40, 40, 40]) / rates
    found = states.time_in_state(40, discount=0.035)
    assert found["state"].tolist() == ["on treatment", "progression-free", "progressed", "dead"]
    assert found["estimate"].tolist() == pytest.approx(np.diff(areas, prepend=0))
    cycles = states.cycles("3 months", 40, discount=0.035).groupby("state", sort=False)["time_lived"].sum()
    assert cycles.tolist() == pytest.approx(found["estimate"].tolist())
    assert states.time_in_state(np.inf)["estimate"].tolist() == pytest.approx(
        [1 - np.exp(-2), 1 + np.exp(-2), 3, np.inf], rel=1e-6
    )


@given(st.floats(0.5, 3), st.floats(1, 4), st.floats(0.05, 0.15))
def test_shares_are_probabilities_in_every_draw_although_curves_cross(shape, scale, rate):
    inner = ol.published("loglogistic", {"shape": shape, "scale": scale}, np.eye(2) / 20, time_unit="years")
    shares = states_of(inner, constant(rate)).samples([0, 0.01, 1, 10, 100])
    assert ((shares >= 0) & (shares <= 1)).all(axis=None)
    np.testing.assert_allclose(shares.T.groupby("time").sum(), 1)


def test_a_cap_says_when_and_in_what_share_of_the_draws():
    pfs = ol.published(
        "loglogistic", {"shape": 1, "scale": 2}, np.eye(2) / 1000, time_unit="years", follow_up=5
    )
    (note,) = (note for note in states_of(pfs, constant(0.1)).notes if "binds" in note)
    assert "from about time 27" in note and "in 100% of the draws" in note


def test_the_outer_curve_keeps_its_own_draws_and_the_floor_reaches_both():
    pfs, os = (ol.fit(outcome, OBS, "lognormal", time_unit="years") for outcome in (PFS, OS))
    states, people = states_of(pfs, os), ol.Population(ol.life_table("us"), age=70, female=0.5)
    pd.testing.assert_frame_equal(
        states.curve(["progressed", "progression-free"]).samples([5]), os.curve().samples([5])
    )
    expected = states_of(pfs.floor(people), os.floor(people)).occupancy([20])
    pd.testing.assert_frame_equal(states.floor(people).occupancy([20]), expected)


@pytest.mark.parametrize("models", [("weibull", "lognormal"), ("gengamma", "lognormal")])
def test_endpoints_are_correlated_as_under_the_bootstrap(models):
    fits = [ol.fit(outcome, OBS, model) for outcome, model in zip((PFS, OS), models, strict=True)]
    states, resampled = states_of(*fits), states_of(*ol.bootstrap(fits, resamples=300))
    assert correlation(states) == pytest.approx(correlation(resampled), abs=0.03)
    own, linked = (
        each.survival(3).iloc[0, -2:].astype(float) for each in (fits[0], states.curve("progression-free"))
    )
    np.testing.assert_allclose(linked, own, atol=0.003)
    assert any("are correlated" in note for note in states.notes)


def test_limits_of_the_state_between_cover_the_truth():
    random, covered = np.random.default_rng(4), []
    truth = -np.expm1(-0.2 * 6) / 0.2 + np.expm1(-0.3 * 6) / 0.3
    for _ in range(150):
        death, progression = random.exponential([5, 10], (200, 2)).T
        times = {"os": death, "pfs": np.minimum(death, progression)}
        data = pd.DataFrame(
            {
                **{f"{k}_time": np.minimum(t, 6) for k, t in times.items()},
                **{f"{k}_event": t < 6 for k, t in times.items()},
            }
        )
        curves = (ol.fit(outcome, data, "exponential").curve(draws=200) for outcome in (PFS, OS))
        shares = states_of(*curves).time_in_state(6).iloc[1]
        covered.append(shares["lower"] < truth < shares["upper"])
    # Independent draws cover every time.
    assert 0.9 <= np.mean(covered) <= 0.99


def test_patients_are_matched_by_their_identifier_across_rows_and_frames():
    long = pd.concat(
        pd.DataFrame(
            {
                "USUBJID": OBS.index.map("P{}".format),
                "PARAMCD": key,
                "t": OBS[f"{key}_time"],
                "e": OBS[f"{key}_event"],
            }
        )
        for key in ("pfs", "os")
    ).sample(frac=1, random_state=1)
    fits = [ol.fit("Surv(t, e)", long[long["PARAMCD"] == key], "weibull") for key in ("pfs", "os")]
    wide = [ol.fit(outcome, OBS, "weibull") for outcome in (PFS, OS)]
    assert correlation(states_of(*fits)) == pytest.approx(correlation(states_of(*wide)), abs=1e-6)


def test_rows_of_separate_frames_are_not_taken_for_the_same_patients():
    frames = (
        OBS[[f"{key}_time", f"{key}_event"]].set_axis(["t", "e"], axis=1).sort_values("t")
        for key in ("pfs", "os")
    )
    states = states_of(*(ol.fit("Surv(t, e)", frame, "weibull") for frame in frames))
    assert abs(correlation(states)) < 0.25 and any("independent" in note for note in states.notes)


def test_a_difference_pairs_the_arms_draws():
    pfs, os = (ol.fit(f"{outcome} ~ arm", TRIAL, "weibull") for outcome in (PFS, OS))
    treated, control = (
        states_of(pfs.curve({"arm": arm}), os.curve({"arm": arm})) for arm in ("Lev_5FU", "Obs")
    )
    gain = ol.difference(treated, control)
    pd.testing.assert_frame_equal(gain.samples([5]), treated.samples([5]) - control.samples([5]))
    lost = gain.time_in_state([10]).set_index("state").loc["dead"]
    alive = ol.difference(os.curve({"arm": "Lev_5FU"}), os.curve({"arm": "Obs"})).rmst(10).iloc[0]
    assert [-lost["estimate"], -lost["upper"], -lost["lower"]] == pytest.approx(alive.iloc[1:].tolist())
    assert gain.cycles(1, 3, 0.95).shape == (9, 9)
    assert [line.get_label() for line in gain.plot(horizon=10).lines[:3]] == list(gain.names)


def test_refusals():
    states = states_of(constant(0.5), constant(0.2))
    alive, free = (
        ol.fit(f"Surv({e}_time, {e}_event)", ol.dataset("colon_illness"), "weibull") for e in ("os", "pfs")
    )
    refusals = {
        "innermost": lambda: ol.partition({"alive": alive, "progression-free": free}),
        "same name": lambda: ol.partition({"Dead": constant(1)}),
        "by state": lambda: ol.partition([constant(1)]),
        "must be a curve": lambda: ol.partition({"a": 0.5}),
        "can rise": lambda: states.curve("progressed"),
        "Did you mean": lambda: states.curve("progresed"),
        "Give both the same": lambda: ol.difference(states, ol.partition({"alive": constant(1)})),
        "same draws": lambda: states_of(constant(1).curve(draws=10), constant(0.2)),
    }
    for words, call in refusals.items():
        with pytest.raises(ol.OutliveError, match=words):
            call()
