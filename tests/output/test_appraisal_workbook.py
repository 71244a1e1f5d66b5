"""An appraisal's workbook after each kind of input is changed, in two formula engines, against the library."""

import numpy as np
import pandas as pd
import pytest
from plans import EVERY_KEY, EXAMPLE, discounted, plan_in
from spreadsheet import SecondEngine, Session, errors, read, results, text_of

import outlive as ol

# Each change of the workbook's cells, and then the same change of the plan. They build on each other.
CHANGES = {
    "as written": ({}, []),
    "waning": (
        {"input_os_wane_end": 7.3, "input_os_wane_start": 3.1, "input_os_wane_benefit_only": "No"},
        ["start = 5, end = 10", "start = 3.1, end = 7.3", "benefit_only = true", "benefit_only = false"],
    ),
    "models and ratios": (
        {"arm1_os_model": "weibull", "arm2_model": "average", "input_os_arm3_hazard_ratio": 0.8}
        | {
            "input_os_arm4_hazard_ratio_2": 1.3,
            "arm1_pfs_model": "weibull",
            "arm2_pfs_model": "weibull",
        },
        [
            *[
                'Observation = "average", Chemotherapy = "loglogistic"',
                'Observation = "weibull", Chemotherapy = "average"',
            ],
            *[
                "ratio = 0.7,",
                "ratio = 0.8,",
                "[0.6, 0.9]",
                "[0.6, 1.3]",
                "joint = true",
                'joint = true\nmodel = "weibull"',
            ],
        ],
    ),
    "times and utilities": (
        {"input_os_kaplan_meier_until": 1.75, "input_pfs_cure_time": 4.4, "input_ttd_stop_time": 2}
        | {"input_utility_progressed": 0.3, "input_os_wane_end": 3.1},
        [
            "= 2.5",
            "= 1.75",
            "= 7.1",
            "= 4.4",
            "Chemotherapy = 1.1, New = 1.1",
            "Chemotherapy = 2, New = 2",
            "progressed = 0.6",
            "progressed = 0.3",
            "end = 7.3",
            "end = 3.1",
        ],
    ),
    "timing and population": (
        {"input_cycle_length": 1 / 6, "input_horizon": 24.9, "input_discount_rate": 0.05}
        | {"input_starting_age": 77.7, "input_share_female": 0.1, "input_mortality_ratio": 2},
        [
            '"3 months"',
            '"2 months"',
            "horizon = 30",
            "horizon = 24.9",
            "0.035",
            "0.05",
            "age = 65",
            "age = 77.7",
            "female = 0.5",
            "female = 0.1",
            "ratio = 1.2",
            "ratio = 2",
        ],
    ),
    "switches": (
        {
            "input_os_wane": "Off",
            "input_pfs_cure": "Off",
            "input_ttd_stop": "Off",
            "input_population_floor": "Off",
        }
        | {"input_os_kaplan_meier_until": 0},
        [
            "\nwane =",
            "\nfloor = false #",
            "\ncure =",
            "\nfloor = false #",
            "\nstop =",
            "\n#",
            "\nkaplan_meier =",
            "\n#",
        ],
    ),
}
NAMES = {
    "life-years": "mean",
    "progressed": "years_progressed",
    "on treatment": "years_on_treatment",
    "QALYs": "qalys",
}
CELLS = [f"arm{arm}_discounted_{name}" for arm in range(1, 5) for name in NAMES.values()]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """For each change: the library's results, IronCalc's, and the sheets that LibreOffice saved."""
    folder = tmp_path_factory.mktemp("appraisal")
    path = ol.appraise(plan_in(folder, EVERY_KEY)).workbook(folder / "model.xlsx")
    session, engine, text, found = (
        Session(folder),
        SecondEngine(path),
        EVERY_KEY.partition("[scenarios")[0],
        {},
    )
    session.open(path)
    for name, (cells, changes) in CHANGES.items():
        text = plan_in(folder, text, *changes).read_text("utf-8")
        session.type(**cells)
        engine.type(**cells)
        assert "checks that apply pass" in engine["check_status"], name
        found[name] = (
            discounted(ol.appraise(folder / "plan.toml")),
            [engine[each] for each in CELLS],
            session.save(name),
        )
    session.type(input_os_wane_end=1)
    invalid = session.save("invalid")
    session.run()
    return (
        {name: (*values, read(saved)) for name, (*values, saved) in found.items()},
        read(path),
        read(invalid),
    )


@pytest.mark.parametrize("change", CHANGES)
def test_both_engines_match_the_library(run, change):
    library, second, sheets = run[0][change]
    np.testing.assert_allclose(results(sheets)["Discounted"], library, rtol=1e-8, atol=1e-9)
    np.testing.assert_allclose(
        second, library.unstack(sort=False)[list(NAMES)].to_numpy().ravel(), rtol=1e-8, atol=1e-9
    )
    assert not errors(sheets) and "checks that apply pass" in text_of(sheets["Guide"])
    for name in ("Results", "Scenarios"):
        assert ("Stale" in text_of(sheets[name])) is (change != "as written")


def test_cached_values_are_what_recalculation_gives(run):
    for name, rows in run[1].items():
        before, after = (
            pd.DataFrame(each).apply(pd.to_numeric, errors="coerce").stack().dropna()
            for each in (rows, run[0]["as written"][2][name])
        )
        pd.testing.assert_series_equal(after, before, rtol=1e-8, atol=1e-9, check_dtype=False, obj=name)


def test_waning_that_ends_before_it_starts_withholds_the_results(run):
    assert set(results(run[2])["In all"]) == {"check inputs"}


def test_each_draw_is_the_librarys(tmp_path):
    changes = (
        "format = 1",
        "format = 1\ndraws = 8",
        '"1 month"',
        "0.5",
        'model = "lognormal"',
        'model = "average"',
    )
    case = ol.appraise(
        plan_in(tmp_path, EXAMPLE, *changes, "outcome =", 'candidates = "weibull, lognormal"\noutcome =')
    )
    engine, gains = SecondEngine(case.workbook(tmp_path / "model.xlsx")), []
    for draw in range(1, 9):
        engine.type(input_analysis="Probabilistic", input_draw_number=draw)
        assert "checks that apply pass" in engine["check_status"]
        gains.append(engine["arm2_discounted_qalys_gain"])
    stored = next(
        row
        for row in read(tmp_path / "model.xlsx")["Scenarios"]
        if row[:3] == ("Base case", "Lev_5FU", "QALYs")
    )
    assert [np.mean(gains), min(gains), max(gains)] == pytest.approx(stored[8:11], rel=1e-8)


def test_curves_without_a_comparison_a_covariance_or_a_formula(tmp_path):
    fit = ol.fit("Surv(time, event) ~ age", ol.dataset("lung"), "weibull", time_unit="days")
    paper = ol.published("lognormal", {"meanlog": 6, "sdlog": 1}, time_unit="days")
    registry = ol.published("exponential", {"rate": 0.001}, [[0.01]], time_unit="days")
    mean = ol.average([fit.curve({"age": 50}), registry]).given(30).cap(paper.given(30))
    arms = {"=Mean": fit.standardised(), "Paper": paper.wane(registry, 300, 600), "Mixed": mean}
    case = ol.Appraisal(arms, 2000, 0.035, "2 months", 0.7)
    engine = SecondEngine(case.workbook(tmp_path / "model.xlsx"))
    engine.type()
    assert [engine[f"arm{j}_discounted_qalys"] for j in (1, 2, 3)] == pytest.approx(
        discounted(case)[1::2].tolist(), rel=1e-8
    )
    assert "checks that apply pass" in engine["check_status"]
    for cells in (
        {"input_analysis": "Probabilistic"},
        {"input_analysis": "Deterministic", "input_horizon": 3000},
    ):
        engine.type(**cells)
        assert engine["arm1_mean"] == "check inputs"


def test_three_endpoints_on_weekly_cycles_stay_under_8_mb(tmp_path):
    third = '[endpoints.ttd]\noutcome = "Surv(pfs_time / 2, pfs_event)"\nstop = 2\n[utilities]'
    case = ol.appraise(
        plan_in(tmp_path, EXAMPLE.partition("[scenarios")[0], "month", "week", "[utilities]", third)
    )
    assert case.workbook(tmp_path / "model.xlsx").stat().st_size < 8e6


def test_a_drop_down_offers_the_joint_models_of_a_scenario(tmp_path):
    changes = (
        "format = 1",
        "format = 1\ndraws = 8",
        '"1 month"',
        "1",
        'os.model = "weibull"',
        "os.joint = true",
    )
    case = ol.appraise(plan_in(tmp_path, EXAMPLE, *changes, "outcome =", 'candidates = "weibull"\noutcome ='))
    engine = SecondEngine(case.workbook(tmp_path / "model.xlsx"))
    engine.type(arm1_model="lognormal (joint)", arm2_model="lognormal (joint)")
    joint = discounted(case, "Weibull survival")["Lev_5FU", "QALYs"]
    assert (
        engine["arm2_discounted_qalys"]
        == pytest.approx(joint, rel=1e-8)
        != discounted(case)["Lev_5FU", "QALYs"]
    )
