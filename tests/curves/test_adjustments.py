"""Adjustments against closed forms on exponential arms, and against independent integration."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import outlive as ol

BC, COLON, LUNG, US = ol.dataset("bc"), ol.dataset("colon"), ol.dataset("lung"), ol.life_table()
FORMULA = "Surv(recyrs, censrec) ~ group"
EXPONENTIAL = ol.fit(FORMULA, BC, "exponential", time_unit="years")
GOOD, POOR = (EXPONENTIAL.curve({"group": group}, draws=100) for group in ("Good", "Poor"))
LOW, HIGH = (curve.hazard(1)["estimate"].item() for curve in (GOOD, POOR))
PEOPLE = ol.Population(US, age=60.5, female=0.3, ratio=1.5, time_unit="years")
TIMES = np.array([0, 1, 3, 4, 5, 12.3, 40])


def values(frame):
    return frame["estimate"].to_numpy()


def test_waning():
    ramp = (TIMES.clip(3, 5) - 3) ** 2 / 4 + (TIMES - 5).clip(0)
    waned = GOOD.wane(towards=POOR, start=3, end=5)
    np.testing.assert_allclose(values(waned.cumhaz(TIMES)), LOW * TIMES + (HIGH - LOW) * ramp, rtol=1e-12)
    low, high = (curve.samples(1, "hazard").to_numpy() for curve in (GOOD, POOR))
    np.testing.assert_allclose(waned.samples(TIMES, "cumhaz"), low * TIMES + (high - low) * ramp, rtol=1e-10)
    assert values(waned.hazard([2, 4, 6])) == pytest.approx([LOW, (LOW + HIGH) / 2, HIGH])
    assert values(GOOD.wane(POOR, 3).mean()) == pytest.approx(
        -np.expm1(-3 * LOW) / LOW + np.exp(-3 * LOW) / HIGH
    )
    assert np.median(waned.samples(values(waned.median()))) == pytest.approx(0.5, abs=0.01)


def test_floor_on_a_step_table():
    table = ol.LifeTable([50, 70], [[0.01, 0.2]], ("both",))
    floored = GOOD.floor(table, age=60)
    np.testing.assert_allclose(
        values(floored.cumhaz(TIMES)), LOW * TIMES + (0.2 - LOW) * (TIMES - 10).clip(0)
    )
    low, high = LOW + np.log(1.035), 0.2 + np.log(1.035)
    exact = -np.expm1(-10 * low) / low + np.exp(-10 * low) / high
    assert values(floored.mean(discount=0.035)) == pytest.approx(exact, rel=1e-10)
    assert "Past age 70" in floored.notes[0]


@pytest.mark.parametrize("model", ["lognormal", "spline_hazard_2", "gompertz", "cure_weibull"])
def test_chain_against_independent_integration(model):
    fit = ol.fit(FORMULA, BC, model, time_unit="years")
    good, poor = (fit.curve({"group": group}, draws=20) for group in ("Good", "Poor"))
    curve = good.wane(towards=poor, start=3, end=5).floor(PEOPLE)
    edges = np.linspace(0, 40, 32_001)
    middles, share = edges[1:] - edges[1] / 2, ((edges[1:] - edges[1] / 2 - 3) / 2).clip(0, 1)
    ages, sexes = 60.5 + middles, np.array([[0], [1]])
    alive = np.array([[0.7], [0.3]]) * np.exp(-1.5 * (US.cumhaz(ages, sexes) - US.cumhaz(60.5, sexes)))
    floor = np.average(1.5 * US.hazard(ages, sexes), 0, alive)

    def every(each, what, times):
        return np.vstack([values(getattr(each, what)(times, level=None)), each.samples(times, what)])

    hazard = np.maximum(
        (1 - share) * every(good, "hazard", middles) + share * every(poor, "hazard", middles), floor
    )
    survival = np.exp(-np.pad(hazard.cumsum(axis=1) * edges[1], ((0, 0), (1, 0))))
    np.testing.assert_allclose(every(curve, "survival", edges[::4000]), survival[:, ::4000], rtol=5e-6)
    np.testing.assert_allclose(
        every(curve, "rmst", [40])[:, 0], integrate.simpson(survival, x=edges), rtol=5e-6
    )
    assert values(curve.cumhaz([33.3])) == values(curve.cumhaz([0.1, 33.3, 500]))[1]
    assert np.isfinite(curve.mean().iloc[0, 1:].to_numpy(float)).all()


def test_no_order_of_steps_undoes_a_floor():
    steps = [
        lambda curve: curve.floor(PEOPLE),
        lambda curve: curve.hazard_ratio(0.3, 0.2, 0.45),
        lambda curve: curve.cap(POOR.cure(4)).wane(GOOD.hazard_ratio(0.1), 6, 9),
        lambda curve: ol.average([curve.cure(20), GOOD.cure(1)]),
    ]
    times = np.arange(0.25, 60)
    floor = values(PEOPLE.hazard(times))
    for order in list(permutations(steps))[::5]:
        curve = GOOD
        for step in order:
            curve = step(curve)
        assert (curve.samples(times, "hazard") >= floor * (1 - 1e-12)).all(axis=None)
        gained = np.diff(values(curve.cumhaz(times, level=None)))
        assert (gained >= -np.diff(np.log(values(PEOPLE.survival(times)))) - 1e-9).all()


def test_own_patients_are_weighted_by_survival():
    own = ol.Population(US, data=LUNG, age="age", sex="sex", time_unit="days")
    ages, sexes = LUNG["age"].to_numpy(), US.sex_codes(LUNG["sex"])
    alive = np.exp(US.cumhaz(ages, sexes) - US.cumhaz(ages + 25.5, sexes))
    assert values(own.survival(25.5 * 365.25)) == pytest.approx(alive.mean())
    expected = np.average(US.hazard(ages + 25.5, sexes), weights=alive) / 365.25
    assert values(own.hazard(25.5 * 365.25)) == pytest.approx(expected)


def test_the_unit_may_be_stated_anywhere_and_changes_nothing():
    days = ol.fit("Surv(days, censrec) ~ group", BC.assign(days=BC["recyrs"] * 365.25), "exponential")
    curve, people = days.curve({"group": "Good"}), {"age": 60.5, "female": 0.3, "ratio": 1.5}
    wanted = values(GOOD.floor(PEOPLE).rmst(40, discount=0.035)) * 365.25
    for stated in (
        curve.floor(US, **people, time_unit="days"),
        curve.floor(ol.Population(US, **people, time_unit="day")),
        days.curve({"group": "Good"}, time_unit="days").floor(US, **people),
    ):
        assert values(stated.rmst(40 * 365.25, level=None, discount=0.035)) == pytest.approx(wanted, rel=1e-8)
    for unstated in (lambda: curve.floor(US, **people), lambda: curve.rmst(1, discount=0.03)):
        with pytest.raises(ol.OutliveError, match="time_unit"):
            unstated()


def test_external_hazard_ratio_adds_its_variance():
    curve = EXPONENTIAL.curve({"group": "Good"}).hazard_ratio(0.7, 0.5, 0.98)
    assert values(curve.mean()) == pytest.approx(1 / (0.7 * LOW))
    variance = EXPONENTIAL.cov.iloc[0, 0] + (np.log(0.98 / 0.5) / 3.92) ** 2
    assert np.log(curve.samples(1, "hazard")).var().item() == pytest.approx(variance, rel=0.1)


def test_cure_and_cap():
    assert values(GOOD.cure(5).survival([4, np.inf])) == pytest.approx(np.exp([-4 * LOW, -5 * LOW]))
    assert values(GOOD.cure(5).mean()) == np.inf
    expected = values(PEOPLE.survival([5, 30]))
    assert values(GOOD.cure(5, PEOPLE).survival(30)) == pytest.approx(
        np.exp(-5 * LOW) * expected[1] / expected[0]
    )
    capped, crossing = GOOD.cap(POOR.cure(2)), 2 * HIGH / LOW
    np.testing.assert_allclose(values(capped.cumhaz(TIMES)), np.maximum(LOW * TIMES, HIGH * TIMES.clip(0, 2)))
    mean = -np.expm1(-2 * HIGH) / HIGH + np.exp(-2 * HIGH) * (crossing - 2 + 1 / LOW)
    assert values(capped.mean()) == pytest.approx(mean, rel=1e-9)


@pytest.mark.parametrize("size", [60, 3000])
def test_kaplan_meier_then_the_tail(size):
    random = np.random.default_rng(1)
    data = pd.DataFrame({"t": random.exponential(5, size), "d": random.random(size) < 0.8})
    fit, observed = (
        ol.fit("Surv(t, d)", data, "exponential", time_unit="years"),
        ol.kaplan_meier("Surv(t, d)", data),
    )
    join = data["t"][data["d"] & (data["t"] < 4)].max()
    curve, times = fit.curve().kaplan_meier(join), [1, 2, join]
    np.testing.assert_allclose(values(curve.survival(times)), values(observed.survival(times)))
    np.testing.assert_allclose(values(curve.rmst(times, level=None)), values(observed.rmst(times)), rtol=1e-9)
    assert curve.samples(join, "rmst").std().item() == pytest.approx(
        observed.rmst(join)["se"].item(), rel=0.1
    )
    tail = values(observed.survival(join)) * values(fit.survival(9, given=join))
    assert values(curve.survival(9)) == pytest.approx(tail)
    # Observed survival holds background deaths already, so a floor starts after it.
    floored = curve.floor(ol.LifeTable([0], [[0.9]], ("both",)), age=50)
    wanted = values(observed.survival([2, join])) * [1, np.exp(-0.9 * (9 - join))]
    assert values(floored.survival([2, 9], level=None)) == pytest.approx(wanted)


@pytest.mark.parametrize("averaged", [False, True])
def test_kaplan_meier_errs_with_its_own_tail_but_not_with_the_other_arm(averaged):
    random = np.random.default_rng(2)
    times = np.ceil(random.exponential(4, 4000) * 100) / 100
    data = pd.DataFrame({"t": times.clip(max=3), "d": times <= 3, "arm": ["A", "B"] * 2000})
    models = ol.compare("Surv(t, d) ~ arm", data, ["exponential", "weibull"])
    fit = models.average({"exponential": 1, "weibull": 1}) if averaged else models["exponential"]
    first, second = (fit.curve({"arm": arm}).kaplan_meier(3).samples([1, 3, 4], "cumhaz") for arm in "AB")
    tail, rates = first[4] - first[3], models["exponential"].curve({"arm": "A"}).samples(1, "hazard")[1]
    follows = np.isclose(tail, rates, rtol=1e-9)
    assert follows.sum() == (500 if averaged else 1000)
    assert np.corrcoef(first[3][follows], tail[follows])[0, 1] > 0.9
    assert abs(np.corrcoef(first[1], second[1])[0, 1]) < 0.1
    outside = ol.kaplan_meier("Surv(t, d)", data.assign(t=data["t"] * 1.01))
    other = fit.curve({"arm": "A"}).kaplan_meier(3, outside).samples([3, 4], "cumhaz")
    assert abs(np.corrcoef(other[3], other[4] - other[3])[0, 1]) < 0.3


def test_a_ratio_cannot_lift_kaplan_meier_above_a_floor():
    observed, times = GOOD.kaplan_meier(4), [1, 3, 4, 9]
    for curve in (observed.floor(PEOPLE).hazard_ratio(0.1), observed.hazard_ratio(0.1).floor(PEOPLE)):
        np.testing.assert_allclose(values(curve.survival(times)), values(PEOPLE.survival(times)))


def test_an_average_of_different_floors_keeps_the_lower():
    young, old = (ol.Population(US, age=age, sex="male", time_unit="years") for age in (60, 85))
    members = [GOOD.floor(young), GOOD.floor(old)]
    average, mean = ol.average(members), np.mean([values(each.survival(TIMES)) for each in members], axis=0)
    np.testing.assert_allclose(values(average.hazard_ratio(1).survival(TIMES)), mean)
    np.testing.assert_allclose(values(average.cure(0).survival(TIMES)), values(young.survival(TIMES)))


def test_relative_and_all_cause_survival():
    options = {"background": US, "age": "age", "sex": "sex", "time_unit": "days"}
    fit, time = ol.fit("Surv(time, event) ~ sex", LUNG, "weibull", **options), 730.5
    ages, sexes = LUNG["age"].to_numpy(), US.sex_codes(LUNG["sex"])
    relative = fit.survival(time, LUNG)
    each = values(relative) * np.exp(US.cumhaz(ages, sexes) - US.cumhaz(ages + 2, sexes))
    men = fit.curve({"sex": "male"})
    assert set(relative["scale"]) == {"relative"}
    assert "Relative survival" in repr(men)
    assert men.all_cause().survival(time)["scale"].item() == "all-cause"
    assert values(men.all_cause().survival(time)) == pytest.approx(each[sexes == 0].mean())
    assert values(men.all_cause(age=74, sex="male").survival(time)) == pytest.approx(each[0])
    overall = fit.standardised(all_cause=True, draws=50)
    assert values(overall.survival(time)) == pytest.approx(each.mean())
    assert np.median(overall.samples(values(overall.median()))) == pytest.approx(0.5, abs=0.02)
    with pytest.raises(ol.OutliveError, match="all_cause"):
        men.floor(US, age=60, sex="male")


def test_cycles():
    table = GOOD.cycles("3 months", 10, 0.95, discount=0.035)
    assert (len(table), table["end"].iloc[-1]) == (40, 10)
    np.testing.assert_allclose(table["probability"], -np.expm1(-LOW / 4))
    np.testing.assert_allclose(table["probability_upper"], 1 - GOOD.survival(0.25)["lower"].item(), rtol=1e-5)
    np.testing.assert_allclose(table["survival"], (1 - table["probability"]).cumprod())
    assert table["time_lived"].sum() == pytest.approx(values(GOOD.rmst(10, discount=0.035)).item())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GOOD.wane(POOR, 5, 3), "before it starts"),
        (lambda: GOOD.wane(EXPONENTIAL.curve({"group": "Poor"}), 1, 3), "same draws"),
        (lambda: GOOD.wane(EXPONENTIAL.curve({"group": "Poor"}, draws=100, seed=1), 1, 3), "same seed"),
        (lambda: GOOD.wane(POOR.given(4), 3, 5), "Wane first"),
        (lambda: GOOD.given(2).cap(POOR), "Cap first"),
        (lambda: GOOD.cap(0.5), "must be a curve"),
        (lambda: GOOD.hazard_ratio(0.7, 0.8, 0.9), "between its limits"),
        (lambda: GOOD.hazard_ratio(0.7, 0.5), "upper"),
        (lambda: GOOD.kaplan_meier(30), "Follow-up ends"),
        (lambda: GOOD.all_cause(), "all-cause survival already"),
        (lambda: GOOD.floor(US, age=60), "needs sex"),
        (lambda: GOOD.floor(US, age=60, sex=0.4), "female="),
        (lambda: GOOD.floor(US, age=22000, sex="male"), "in years"),
        (lambda: GOOD.floor(US, data=COLON, age="age", sex="sex"), "ambiguous"),
        (lambda: GOOD.floor(US, age=60, sex="male", time_unit="months"), "both years and months"),
        (lambda: GOOD.floor(PEOPLE, age=70), "already has"),
        (lambda: GOOD.cycles(1e-9), "cycles"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ol.OutliveError, match=message):
        call()
