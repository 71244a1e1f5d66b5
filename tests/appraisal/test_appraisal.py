"""Appraisals made in Python: their table against the curves' own, their scenarios, and their refusals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import outlive as ol

TRIAL = ol.dataset("colon_illness").query("arm != 'Lev'")
PEOPLE = ol.Population(ol.life_table("us"), age=60, female=0.48)
OS, PFS = (
    ol.compare(f"Surv({key}_time, {key}_event)", TRIAL, "weibull,lognormal", by="arm", time_unit="years")
    for key in ("os", "pfs")
)


def curve(comparison, arm, model="lognormal", **options):
    return comparison.groups[arm][model].curve(**options)


def arms(model="lognormal", wane=True):
    curves = {}
    for arm in ("Obs", "Lev_5FU"):
        pfs, os = curve(PFS, arm), curve(OS, arm, model)
        if wane and arm != "Obs":
            os = os.wane(curve(OS, "Obs", model), 5, 10)
        curves[arm] = ol.partition({"progression-free": pfs, "progressed": os}).floor(PEOPLE)
    return curves


def rows(case, scenario="Base case", discounted=True):
    table = case.table
    return (
        table[(table["scenario"] == scenario) & (table["discounted"] == discounted)]
        .set_index(["arm", "quantity"])
        .iloc[:, 2:]
    )


UTILITIES = {"progression-free": 0.8, "progressed": 0.6}
CASE = ol.Appraisal(
    arms(), 40, 0.035, utilities=UTILITIES, comparisons={"OS": OS, "PFS": PFS},
    scenarios={"Weibull": arms("weibull", wane=False), "Undiscounted": {"discount": 0}},
)  # fmt: skip


def test_the_table_is_the_states_own():
    control, treated = arms().values()
    found = rows(CASE).loc["Lev_5FU"]
    exact = [
        each.time_in_state(40, discount=0.035).iloc[:2, 2:]
        for each in (treated, ol.difference(treated, control))
    ]
    np.testing.assert_allclose(found.loc[list(UTILITIES)], np.hstack(exact), atol=1 / 12**2 / 4)
    for column in ("estimate", "gain"):
        years = found.loc[list(UTILITIES), column]
        assert found.loc[["life-years", "QALYs"], column].tolist() == pytest.approx(
            [years.sum(), years @ [0.8, 0.6]]
        )
    assert rows(CASE).loc["Obs", "gain"].isna().all()


def test_a_scenario_replaces_only_what_it_names():
    pd.testing.assert_frame_equal(rows(CASE, "Undiscounted"), rows(CASE, discounted=False))
    alone = ol.Appraisal(arms("weibull", wane=False), 40, 0.035, utilities=UTILITIES)
    pd.testing.assert_frame_equal(rows(CASE, "Weibull"), rows(alone))


def test_a_grid_takes_every_model_with_and_without_waning():
    grid = CASE.grid()
    names = [
        f"OS: {model}{waning}"
        for model in ("lognormal", "weibull", "average")
        for waning in ("", ", no waning")
    ]
    assert grid.table["scenario"].unique().tolist()[3:] == names
    pd.testing.assert_frame_equal(rows(grid, "OS: lognormal"), rows(grid))
    own, made = rows(grid, "OS: weibull, no waning"), rows(grid, "Weibull")
    np.testing.assert_allclose(own[["estimate", "gain"]], made[["estimate", "gain"]])
    np.testing.assert_allclose(own, made, atol=0.12)  # The limits come from other draws.
    assert [label.get_text() for label in grid.plot().get_yticklabels()][3:] == names


STEPS = {
    "wane": lambda own, other: own.wane(other, 2.3, 6.1),
    "at once": lambda own, other: own.wane(other.hazard_ratio(0.8), 4.04, benefit_only=True),
    "ratio": lambda own, _: own.hazard_ratio(
        {"time": [0, 1.7], "ratio": [0.6, 1.1], "lower": [0.4, 1], "upper": [0.9, 1.2]}
    ),
    "cure": lambda own, _: own.cure(7.77, PEOPLE),
    "stop": lambda own, _: own.stop(12.345),
    "floor": lambda own, _: own.floor(PEOPLE),
    "cap": lambda own, other: own.cap(other.hazard_ratio(0.9)),
    "average": lambda own, other: ol.average([own, other], [3, 1]),
}


@given(st.lists(st.sampled_from(sorted(STEPS)), max_size=4, unique=True), st.booleans(), st.booleans())
def test_counting_by_cycles_agrees_with_any_chain_of_steps(names, spliced, conditioned):
    other, own = (curve(OS, arm, draws=20) for arm in ("Obs", "Lev_5FU"))
    own = own.kaplan_meier(1.51) if spliced else own
    for name in names:
        own = STEPS[name](own, other)
    own = own.given(0.7) if conditioned else own
    found = rows(ol.Appraisal({"a": other, "b": own}, 30, 0.03, "1 week")).loc["b"]
    exact = [each.rmst(30, discount=0.03).iloc[0, 1:] for each in (own, ol.difference(own, other))]
    # A jump inside a cycle, as where one member of an average stops, is spread over that cycle.
    np.testing.assert_allclose(found.to_numpy()[0], np.concatenate(exact), atol=0.004)


def test_loaded_published_and_bayesian_arms(tmp_path):
    loaded = ol.load(OS.save(tmp_path / "os.json"))
    known = ol.published("exponential", {"rate": 0.1}, time_unit="years")
    bayes = ol.fit("Surv(os_time, os_event)", TRIAL, "weibull", method="bayes", time_unit="years")
    case = ol.Appraisal(
        {"Obs": curve(loaded, "Obs"), "Paper": known, "Bayes": bayes},
        20,
        utilities=0.5,
        comparisons={"OS": loaded},
    )
    found = rows(case).xs("life-years", level="quantity")
    for name, own in {"Obs": curve(OS, "Obs"), "Paper": known, "Bayes": bayes}.items():
        np.testing.assert_allclose(
            found.loc[name].iloc[:3], own.rmst(20).iloc[0, -3:].astype(float), atol=1e-3
        )
    assert rows(case).xs("QALYs", level="quantity")["estimate"].tolist() == pytest.approx(
        found["estimate"] / 2
    )
    assert "weibull" in case.grid().table["scenario"].tolist()


def test_times_in_days_give_years():
    days = ol.published("exponential", {"rate": 0.1 / 365.25}, time_unit="days")
    assert rows(ol.Appraisal({"a": days}, 3652.5))["estimate"].item() == pytest.approx(
        -np.expm1(-1) / 0.1, rel=1e-4
    )


ONE = curve(OS, "Obs")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"arms": [ONE]}, "arms must be a dict"),
        ({"arms": {}}, "at least one arm"),
        ({"arms": {"a": OS}}, "curve or states"),
        ({"arms": {"a": ONE, "b": arms()["Obs"]}}, "Give every arm the same"),
        ({"arms": dict.fromkeys(range(31), ONE)}, "limit is 30 arms"),
        ({"utilities": {"progression-free": 0.8}}, "utility for progressed"),
        ({"utilities": {**UTILITIES, "progresed": 0.8}}, "Did you mean"),
        ({"utilities": 80}, "from -1 to 1"),
        ({"scenarios": {"x": {"Lev": ONE}}}, "Unknown arm or setting"),
        ({"scenarios": {"x": {"Obs": ONE}}}, "In the scenario 'x'"),
        ({"scenarios": {"base case": {}}}, "already"),
        ({"scenarios": {j: {} for j in range(201)}}, "limit is 200 scenarios"),
        ({"comparisons": {"OS": ONE}}, "must come from ol.compare"),
        ({"reasons": {"OS": "Why"}}, "Unknown comparison"),
        ({"discount": 3.5}, "give 0.035"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ol.OutliveError, match=words):
        ol.Appraisal(**{"arms": arms(), "horizon": 40, **options})
