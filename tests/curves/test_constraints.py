"""A floor, a cap and a cure hold whatever is chained after them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import hard_case

import outlive as ol

FIT = ol.fit("Surv(recyrs, censrec) ~ group", ol.dataset("bc"), "weibull", time_unit="years")
GOOD, MEDIUM, POOR = (FIT.curve({"group": group}, draws=40) for group in ("Good", "Medium", "Poor"))
PEOPLE = ol.Population(ol.life_table("us"), age=60, female=0.5, time_unit="years")
TIMES = np.linspace(0.25, 30, 60)
STEPS = [
    lambda curve: curve.hazard_ratio(0.3, 0.2, 0.45),
    lambda curve: curve.hazard_ratio(2),
    lambda curve: curve.wane(GOOD, 1, 4),
    lambda curve: curve.wane(POOR, 8),
    lambda curve: curve.floor(PEOPLE),
    lambda curve: ol.average([curve, curve.hazard_ratio(0.5)]),
]
CHAINS = st.lists(st.sampled_from(STEPS), min_size=1, max_size=2)


def chained(curve, steps):
    for step in steps:
        curve = step(curve)
    return curve


@given(CHAINS)
def test_the_cured_keep_the_populations_hazard(steps):
    hazards = chained(POOR.cure(5, PEOPLE), steps).samples([6.5, 20.5], "hazard")
    np.testing.assert_allclose(hazards, np.tile(PEOPLE.hazard([6.5, 20.5])["estimate"], (40, 1)), rtol=1e-9)


@given(CHAINS)
def test_a_cap_holds_in_every_draw(steps):
    assert (chained(POOR.cap(MEDIUM), steps).samples(TIMES) <= MEDIUM.samples(TIMES) + 1e-12).all(axis=None)


def test_a_cap_holds_after_a_cure_and_a_landmark():
    assert (POOR.cap(MEDIUM).cure(2).samples(TIMES) <= MEDIUM.samples(TIMES) + 1e-12).all(axis=None)
    later = POOR.cap(MEDIUM).given(2).hazard_ratio(0.01).samples(TIMES)
    ceiling = np.minimum(MEDIUM.samples(TIMES) / POOR.samples(2).to_numpy(), 1)
    assert (later <= ceiling + 1e-12).all(axis=None)
    np.testing.assert_allclose(later.iloc[:, -1], ceiling.iloc[:, -1])


def test_a_cap_after_a_cure_is_the_lower_curve():
    cured = GOOD.cure(3, PEOPLE)
    np.testing.assert_allclose(
        cured.cap(POOR.cure(6)).samples(TIMES), np.minimum(cured.samples(TIMES), POOR.cure(6).samples(TIMES))
    )


def test_a_cure_of_the_excess_hazard_keeps_the_background():
    lung = {
        "background": ol.life_table("us"),
        "age": "age",
        "sex": "sex",
        "time_unit": "days",
        "output_unit": "years",
    }
    curve = (
        ol.fit("Surv(time, event)", ol.dataset("lung"), "weibull", **lung).curve().cure(2).all_cause(PEOPLE)
    )
    assert curve.hazard_ratio(0.5).hazard(4.5)["estimate"].item() == pytest.approx(
        PEOPLE.hazard(4.5)["estimate"].item()
    )


def test_notes_say_when_a_cap_binds_and_when_waning_helps():
    assert "binds from the start" in GOOD.cap(POOR).notes[0]
    assert "binds from about time" in POOR.cap(MEDIUM).cure(2).survival(5, level=None).attrs["notes"][0]
    assert "waning raises survival from about time 2" in POOR.wane(GOOD, 2, 4).notes[0]
    assert not POOR.cap(GOOD).notes and not GOOD.wane(POOR, 2, 4).notes


def test_kaplan_meier_under_late_entry_starts_from_the_model():
    models = ol.compare("Surv(entry, time, event) ~ arm", hard_case("late_entry_equal_arms"), "exponential")
    for arm in ("control", "treated"):
        curve = models.best.curve({"arm": arm})
        assert curve.kaplan_meier(3).mean()["estimate"].item() == pytest.approx(3, abs=0.3)
