"""What a scenario inherits from the base case, and what it must leave alone."""

import numpy as np
import pandas as pd
import pytest
from plans import EXAMPLE, discounted, plan_in

import outlive as ol
from outlive.appraisal.description import differences
from outlive.errors import OutliveError

BASE = (
    EXAMPLE.partition("[scenarios")[0]
    .replace("format = 1", "format = 1\ndraws = 20")
    .replace('"1 month"', "0.5")
    .replace("outcome =", 'candidates = "weibull, lognormal"\noutcome =')
)
NEW = [
    '"Lev_5FU"]',
    '"Lev_5FU", "New"]',
    "wane = {",
    "hazard_ratio.New = { ratio = 0.7, lower = 0.5, upper = 0.98 }\nwane = {",
]


def rows(case, scenario):
    return case.table.query("scenario == @scenario").drop(columns="scenario").reset_index(drop=True)


def test_a_scenarios_models_stay_out_of_the_base_cases_average_and_choices(tmp_path):
    average = 'model = "lognormal"', 'model = "average"'
    alone = ol.appraise(plan_in(tmp_path, BASE, *average))
    more = '[scenarios.A]\nendpoints.os.model = "gengamma"\n'
    more += '[scenarios.B]\nendpoints.os.candidates = "gompertz, loglogistic"'
    case = ol.appraise(plan_in(tmp_path, BASE + more, *average))
    pd.testing.assert_frame_equal(rows(case, "Base case"), rows(alone, "Base case"))
    assert {each.name for each in case._case.options(("Obs", "os"))} == {"weibull", "lognormal", "average"}
    own = ol.appraise(plan_in(tmp_path, BASE, *average, '"weibull, lognormal"', '"gompertz, loglogistic"'))
    assert discounted(case, "B")["Obs", "life-years"] == pytest.approx(discounted(own)["Obs", "life-years"])


@pytest.mark.parametrize("joint", ["true", "false"])
def test_every_arm_has_one_profile(tmp_path, joint):
    rng = np.random.default_rng(3)
    age = np.append(rng.normal(50, 8, 1500), rng.normal(62, 8, 1500))
    times = rng.exponential(4 * np.exp(-0.06 * (age - 56)))
    pd.DataFrame({"arm": np.repeat(["A", "B"], 1500), "age": age, "time": times}).to_csv(
        tmp_path / "a.csv", index=False
    )
    text = f"""format = 1
    data = {{ file = "a.csv", arm = "arm", arms = ["A", "B"] }}
    endpoints.os = {{ outcome = "Surv(time) ~ age", candidates = "exponential", joint = {joint} }}"""
    case = ol.appraise(plan_in(tmp_path, text))
    gain = case.table.iloc[-1]
    assert gain["gain_lower"] < 0 < gain["gain_upper"] and gain["estimate"] == pytest.approx(4, rel=0.08)
    assert any("age at its mean over all arms" in note for note in case.notes)


def test_the_cured_die_as_the_population_does_without_a_floor(tmp_path):
    case = ol.appraise(plan_in(tmp_path, BASE, "wane = { start = 5, end = 10 }", "cure = 5\nfloor = false"))
    trial = ol.dataset("colon_illness").query("arm == 'Obs'")
    fit = ol.fit("Surv(os_time, os_event)", trial, "lognormal", time_unit="years")
    curve = fit.cure(5, ol.Population(ol.life_table("us"), age=60, female=0.48))
    exact = curve.rmst(40, level=None, discount=0.035)["estimate"].item()
    assert discounted(case)["Obs", "life-years"] == pytest.approx(exact, rel=2e-3)


@pytest.mark.parametrize(
    ("scenario", "changes"),
    [
        (
            "endpoints.os.hazard_ratio.New.ratio = 0.3",
            [
                "ratio = 0.7, lower = 0.5, upper = 0.98 }\nwane = { start = 5, end = 10 }\n\n[e",
                "ratio = 0.3 }\nwane = { start = 5, end = 10 }\n\n[e",
            ],
        ),
        ('population.sex = "male"', ["female = 0.48", 'sex = "male"']),
        ('data.dataset = "colon_illness"', []),
        ('data.arms = ["Obs", "Lev_5FU"]', [', "New"]', "]", "hazard_ratio.New", "#"]),
        (
            "endpoints.pfs = false",
            ["[endpoints.pfs]", "[scenarios.Two.endpoints.pfs]", "[utilities]", "[scenarios.Two.utilities]"],
        ),
    ],
)
def test_a_new_value_takes_the_place_of_those_that_went_with_the_old(tmp_path, scenario, changes):
    text = plan_in(tmp_path, BASE, *NEW).read_text("utf-8")
    extra = "\nutilities.alive = 0.5" if "pfs = false" in scenario else ""
    case = ol.appraise(plan_in(tmp_path, f"{text}[scenarios.Other]\n{scenario}{extra}"))
    expected = discounted(ol.appraise(plan_in(tmp_path, text, *changes)))
    pd.testing.assert_series_equal(discounted(case, "Other")[expected.index], expected)


def test_a_change_of_rows_is_named_without_its_value(tmp_path):
    case = ol.appraise(plan_in(tmp_path, BASE + '[scenarios.Later]\ndata.where = "os_time > 0.4321"'))._case
    words = " ".join(differences(case.scenarios[1], case.base))
    assert "data.where" in words and "4321" not in words


@pytest.mark.parametrize(
    ("more", "changes", "words"),
    [
        ('[scenarios.A]\ndata.arms = ["Lev_5FU", "Obs"]', [], "must stay the first arm"),
        ('[scenarios.A]\ndata.output_unit = "months"', [], "months"),
        (
            "",
            [*NEW[:2], 'model = "gengamma"', "hazard_ratio.New.ratio = 1"],
            "New has no rows, and no hazard_ratio",
        ),
        (
            "",
            [
                "os_time, os_event",
                "a",
                "pfs_time, pfs_event",
                "os_time, os_event",
                "(a)",
                "(pfs_time, pfs_event)",
            ],
            "swapped",
        ),
    ],
)
def test_refusals(tmp_path, more, changes, words):
    with pytest.raises(OutliveError, match=words):
        ol.appraise(plan_in(tmp_path, BASE + more, *changes))
