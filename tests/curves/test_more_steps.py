"""The stopping rule, hazard ratios over time or as draws, waning of a benefit alone, and what a population gives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import outlive as ol

TABLE = ol.life_table("us")
PEOPLE = ol.Population(TABLE, age=70, female=0.4)


def constant(rate, variance=0.01):
    return ol.published("exponential", {"rate": rate}, [[variance]], time_unit="years").curve()


def at(frame):
    return frame["estimate"].to_numpy()


def test_a_stopping_rule_leaves_nobody():
    stopped = constant(0.3).stop(2)
    assert at(stopped.survival([1, 2, 3])) == pytest.approx([np.exp(-0.3), 0, 0])
    assert at(stopped.mean()) == pytest.approx(-np.expm1(-0.6) / 0.3, rel=1e-9)
    assert at(stopped.quantile([0.2, 0.9])) == pytest.approx([-np.log(0.8) / 0.3, 2])
    assert stopped.cycles("1 month", 3)["survival"].iloc[23:].eq(0).all()
    assert stopped.samples([2.5]).eq(0).all(axis=None)


LATER = {
    "wane": lambda curve: curve.wane(constant(0.01), 0.5, 1),
    "cure": lambda curve: curve.cure(1),
    "floor": lambda curve: curve.floor(PEOPLE),
    "ratio": lambda curve: curve.hazard_ratio({0: 0.1, 1.5: 0.5}),
    "given": lambda curve: curve.given(0.4),
    "stop": lambda curve: curve.stop(5),
    "average": lambda curve: ol.average([curve, curve.hazard_ratio(0.5)]),
}


@given(st.lists(st.sampled_from(sorted(LATER)), max_size=3))
def test_a_stopping_rule_holds_whatever_follows(names):
    curve = constant(0.3).stop(2)
    for name in names:
        curve = LATER[name](curve)
    before, after = curve.samples([1.99, 2.01]).to_numpy().T
    assert (before > 0).all() and not after.any()
    assert 0.5 < at(curve.mean(level=None)) < 2


def test_a_ratio_over_time_in_each_of_its_forms():
    exact = np.exp(-0.2 * np.array([0.5, 1 + 0.9, 1 + 0.9 * 3 + 1.2 * 5]))
    rows = {"Time": [5, 0, 2], "HR": [1.2, 0.5, 0.9]}
    for form in (
        {0: 0.5, 2: 0.9, 5: 1.2},
        rows,
        pd.DataFrame(rows),
        pd.DataFrame(rows).set_index("Time")["HR"],
    ):
        curve = constant(0.2).hazard_ratio(form)
        assert at(curve.survival([1, 3, 10])) == pytest.approx(exact)
        assert at(curve.hazard([1, 3, 10])) == pytest.approx([0.1, 0.18, 0.24])
    assert at(curve.median()) == pytest.approx(2 + (np.log(2) - 0.2) / 0.18)


def test_each_period_has_its_own_limits():
    table = {"time": [0, 2], "ratio": [0.5, 0.9], "lower": [0.25, 0.6], "upper": [1.0, 1.35]}
    found = constant(1, 1e-12).hazard_ratio(table).hazard([1, 3])
    np.testing.assert_allclose(found[["lower", "upper"]], [[0.25, 1], [0.6, 1.35]], rtol=0.01)


def test_posterior_draws_are_used_as_they_are_and_keep_their_correlation():
    random = np.random.default_rng(1)
    first, second = np.exp(random.multivariate_normal([-0.4, -0.2], [[0.04, 0.03], [0.03, 0.04]], 4000)).T
    base = constant(1, 1e-20)
    one, other = (base.hazard_ratio(draws) for draws in (first, pd.DataFrame({"hr": second})))
    assert at(one.hazard(1)) == pytest.approx(np.median(first))
    np.testing.assert_allclose(one.samples([1], "hazard")[1.0], first[::4])
    np.testing.assert_allclose(
        ol.difference(one, other).samples([1], "hazard")[1.0], (first - second)[::4], atol=1e-8
    )


def test_draws_over_time_come_wide_or_long():
    wide = pd.DataFrame(np.random.default_rng(2).lognormal(size=(1000, 2)), columns=["0", "3"])
    long = wide.rename_axis("draw").reset_index().melt("draw", var_name="time", value_name="ratio")
    for form in (wide, long):
        drawn = constant(1, 1e-20).hazard_ratio(form).samples([5], "cumhaz")[5.0]
        np.testing.assert_allclose(drawn, 3 * wide["0"] + 2 * wide["3"])


@pytest.mark.parametrize(
    ("ratio", "words"),
    [
        ([0.7, 0.5, 0.9], "at least 20 draws"),
        ({1: 0.5, 2: 0.9}, "first time must be 0"),
        (np.linspace(-0.5, 0.1, 50), "logarithms"),
        ({"time": [0, 0], "ratio": [1, 2]}, "two hazard ratios"),
        ({"time": [0, 1], "ratio": [1, None]}, "missing"),
        ({"time": [0], "ratio": [1], "lower": [2], "upper": [3]}, "between its limits"),
        ({"time": [0], "ratio": [1], "se": [0.1]}, "A hazard ratio is a number"),
        (np.ones((50, 2)), "A hazard ratio is a number"),
        ([], "missing"),
        ("0.7", "one number"),
    ],
)
def test_a_ratio_that_is_in_doubt_is_refused(ratio, words):
    with pytest.raises(ol.OutliveError, match=words):
        constant(1).hazard_ratio(ratio)


@pytest.mark.parametrize("end", [None, 4])
def test_waning_of_a_benefit_never_raises_survival(end):
    treated = ol.published("weibull", {"shape": 1.6, "scale": 5}, np.eye(2) / 100, time_unit="years").curve()
    control, times = constant(0.25), np.linspace(0.1, 15, 30)
    both, benefit = (treated.wane(control, 1, end, benefit_only=only) for only in (False, True))
    assert (both.samples(times) > treated.samples(times) + 1e-3).any(axis=None)
    assert (benefit.samples(times) <= treated.samples(times) + 1e-9).all(axis=None)
    own, share = at(treated.hazard(times)), np.clip((times - 1) / 3, 0, 1) if end else times >= 1
    assert at(benefit.hazard(times)) == pytest.approx(own + share * np.maximum(0.25 - own, 0))


def test_curves_keep_their_arms_name(tmp_path):
    models = ol.compare("Surv(time, event)", ol.dataset("colon"), "weibull,exp", by="arm")
    for each in (models, ol.load(models.save(tmp_path / "m.json"))):
        own = each.groups["Obs"]
        assert [own["weibull"].curve().name, own.average().curve().name] == [
            "Weibull, Obs",
            "Model average, Obs",
        ]


def test_a_difference_has_draws_and_cycles():
    first, second = constant(0.1), constant(0.3, 0.02)
    gain = ol.difference(first, second)
    pd.testing.assert_frame_equal(
        gain.samples([5], "rmst"), first.samples([5], "rmst") - second.samples([5], "rmst")
    )
    cycles = gain.cycles("6 months", 5, 0.95, discount=0.035)
    assert cycles["time_lived"].sum() == pytest.approx(at(gain.rmst(5, discount=0.035)).item())
    assert cycles["survival_lower"].iloc[-1] == gain.survival(5)["lower"].item()


def test_life_expectancy():
    people = ol.Population(ol.LifeTable([0], [[0.05]], ("both",)), age=40, ratio=2, time_unit="days")
    assert people.life_expectancy() == pytest.approx(10)
    assert people.life_expectancy(5, discount=0.03) == pytest.approx(
        -np.expm1(-5 * (0.1 + np.log(1.03))) / (0.1 + np.log(1.03))
    )


def test_a_population_is_a_background():
    lung, outcome = ol.dataset("lung"), "Surv(time, event)"
    options = {"time_unit": "days", "where": "ecog < 2"}

    def fitted(data, background, **more):
        return ol.fit(outcome, data, "weibull", background=background, **options, **more)

    own = ol.Population(TABLE, age="age", sex="sex", data=lung)
    assert fitted(lung, own).loglik == fitted(lung, TABLE, age="age", sex="sex").loglik
    alike = fitted(lung.assign(age=70, sex="male"), TABLE, age="age", sex="sex")
    assert fitted(lung, ol.Population(TABLE, age=70, sex="male")).loglik == alike.loglik
    mixed, times = fitted(lung, PEOPLE), 365.25 * np.array([1, 5, 20])
    expected = at(mixed.survival(times)) * at(PEOPLE.survival(times, time_unit="days"))
    assert at(mixed.curve().all_cause().survival(times)) == pytest.approx(expected, rel=1e-7)
