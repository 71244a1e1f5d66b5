"""A plan with transitions, against `ol.multistate`, in two formula engines and in the report."""

import html

import numpy as np
import pandas as pd
import pytest
from plans import EXAMPLE, TRANSITIONS, discounted, plan_in
from spreadsheet import SecondEngine, Session, errors, read, results, text_of

import outlive as ol
from outlive.errors import OutliveError

TRIAL = ol.dataset("colon_illness").query("arm != 'Lev'")
STATES = ["progression-free", "progressed", "dead"]
CLOCKS = pytest.mark.parametrize("clock", ["reset", "forward"])


def by_hand(clock, trial=TRIAL, **options):
    rows = ol.transitions(trial, ("pfs_time", "pfs_event"), ("os_time", "os_event"))
    first, second, third = (each for _, each in rows.groupby("transition", observed=True))
    options |= {"time_unit": "years"}
    ill = ol.compare("Surv(stop, event)", first, "lognormal", by="arm", **options).groups
    control, treated = (ill[arm]["lognormal"] for arm in ("Obs", "Lev_5FU"))
    death = ol.fit("Surv(stop, event) ~ arm", second, "exponential", **options)
    outcome = "Surv(duration, event)" if clock == "reset" else "Surv(start, stop, event)"
    later = ol.fit(outcome, third.query("arm == 'Obs'"), "weibull", **options)
    curves = {
        "Obs": [control.cure(12), death.curve({"arm": "Obs"}), later],
        "Lev_5FU": [
            treated.wane(control, 5, 10).cure(12),
            death.curve({"arm": "Lev_5FU"}),
            later.hazard_ratio(1.1),
        ],
    }
    moves = [(STATES[a], STATES[b]) for a, b in ((0, 1), (0, 2), (1, 2))]
    people = ol.Population(ol.life_table("us"), age=70, female=0.48)
    return {
        arm: ol.multistate(dict(zip(moves, own, strict=True)), clock).floor(people)
        for arm, own in curves.items()
    }


@CLOCKS
def test_short_cycles_reach_the_continuous_model(tmp_path, clock):
    found = discounted(
        ol.appraise(plan_in(tmp_path, TRANSITIONS, '"reset"', f'"{clock}"', "3 months", "1 week"))
    )
    for arm, states in by_hand(clock).items():
        exact = states.time_in_state(20, level=None, discount=0.035)["estimate"][:2]
        np.testing.assert_allclose(found[arm][STATES[:2]], exact, rtol=5e-4)


def test_weights_reach_the_transitions(tmp_path):
    trial = TRIAL.assign(w=np.random.default_rng(1).uniform(0.2, 2, len(TRIAL)))
    trial.to_csv(tmp_path / "w.csv", index=False)
    case = ol.appraise(plan_in(tmp_path, TRANSITIONS, '"colon_illness.csv"', '"w.csv"\nweights = "w"'))
    expected = ol.Appraisal(by_hand("reset", trial, weights="w"), 20, 0.035, "3 months")
    np.testing.assert_allclose(discounted(case).drop("QALYs", level=1), discounted(expected), rtol=1e-6)


def test_adam_rows_in_days_and_any_order_give_the_same(tmp_path):
    parts = [
        pd.DataFrame({"USUBJID": TRIAL.index, "arm": TRIAL["arm"], "PARAMCD": key.upper()}).assign(
            AVAL=TRIAL[f"{key}_time"] * 365.25, CNSR=1 - TRIAL[f"{key}_event"]
        )
        for key in ("os", "pfs")
    ]
    pd.concat(parts).sample(frac=1, random_state=1).to_csv(tmp_path / "adtte.csv", index=False)
    changes = [
        "colon_illness.csv",
        "adtte.csv",
        'time_unit = "years"',
        'time_unit = "days"\noutput_unit = "years"',
    ]
    for key in ("os", "pfs"):
        changes += [
            f'{key}_time, {key}_event)"',
            f"""AVAL, censored(CNSR))", where = "PARAMCD == '{key.upper()}'\"""",
        ]
    adam = discounted(ol.appraise(plan_in(tmp_path, TRANSITIONS, *changes)))
    np.testing.assert_allclose(adam, discounted(ol.appraise(plan_in(tmp_path, TRANSITIONS))), rtol=1e-6)


def test_the_rule_for_a_gap_is_applied_and_counted(tmp_path):
    early = TRIAL.assign(pfs_event=TRIAL["pfs_event"] * (TRIAL["pfs_time"] < 2))
    early.to_csv(tmp_path / "a.csv", index=False)
    more = '[scenarios.Carry]\ntransitions.gap = "carry"'
    case = ol.appraise(plan_in(tmp_path, TRANSITIONS + more, "colon_illness.csv", "a.csv"))
    count = len(early.query("pfs_event == 0 and os_event == 1 and pfs_time < os_time"))
    assert any(f"{count} had progression censored before a later death" in note for note in case.notes)
    assert discounted(case, "Carry")["Obs", "life-years"] < discounted(case)["Obs", "life-years"]


def test_a_trial_in_which_nobody_dies_without_progression(tmp_path):
    TRIAL.query("pfs_event == 0 or pfs_time < os_time").to_csv(tmp_path / "a.csv", index=False)
    case = ol.appraise(plan_in(tmp_path, TRANSITIONS, "colon_illness.csv", "a.csv"))
    assert "Nobody died without progression, so that transition has no model." in case.notes
    engine = SecondEngine(case.workbook(tmp_path / "model.xlsx"))
    engine.type()
    assert engine["arm2_discounted_qalys"] == pytest.approx(discounted(case)["Lev_5FU", "QALYs"], rel=1e-8)


@CLOCKS
def test_the_workbook_is_live(tmp_path, clock):
    text = TRANSITIONS.replace('"reset"', f'"{clock}"')
    path = ol.appraise(plan_in(tmp_path, text)).workbook(tmp_path / "model.xlsx")
    cells = {
        "arm1_post_progression_model": "lognormal",
        "input_progression_wane_start": 2.2,
        "input_starting_age": 85,
    }
    changes = ['model = "weibull"', 'model = "lognormal"', "start = 5", "start = 2.2", "age = 70", "age = 85"]
    expected, engine = discounted(ol.appraise(plan_in(tmp_path, text, *changes))), SecondEngine(path)
    engine.type(input_analysis="Probabilistic", input_draw_number=3)
    assert "checks that apply pass" in engine["check_status"]
    engine.type(input_analysis="Deterministic", **cells)
    assert engine["arm2_discounted_qalys"] == pytest.approx(expected["Lev_5FU", "QALYs"], rel=1e-8)
    session = Session(tmp_path)
    session.open(path)
    session.type(**cells)
    saved = session.save("changed")
    session.run()
    sheets = read(saved)
    np.testing.assert_allclose(results(sheets)["Discounted"], expected, rtol=1e-8)
    assert not errors(sheets) and "checks that apply pass" in text_of(sheets["Guide"])


def test_the_report_sets_the_structures_and_the_clocks_side_by_side(tmp_path):
    case = ol.appraise(plan_in(tmp_path, TRANSITIONS))
    case.report(tmp_path / "a.html")
    page = html.unescape((tmp_path / "a.html").read_text("utf-8"))
    for words in (
        "The base case is a state-transition model, with a reset clock, and the scenario partitioned survival.",
        "Survival after progression, reset clock",
        "Both clocks give a likelihood of the same events",
        "Clinical advice.",
        f"{discounted(case)['Lev_5FU', 'QALYs']:.2f}",
    ):
        assert words in page
    assert "could not be" not in page


@pytest.mark.parametrize(
    ("text", "changes", "words"),
    [
        (EXAMPLE + '[scenarios.T]\ntransitions.clock = "reset"', [], "wane does not carry over"),
        (TRANSITIONS, ['clock = "reset"', ""], "clock is missing"),
        (TRANSITIONS, ['"reset"', '"rest"'], "reset"),
        (
            TRANSITIONS,
            ["[endpoints]", '[endpoints]\nttd.outcome = "Surv(pfs_time, pfs_event)"'],
            "two endpoints",
        ),
        (TRANSITIONS, ["os_event)", "os_event) ~ pfs_time"], "without covariates"),
        (TRANSITIONS, ['os_event)"', 'os_event)", where = "os_time > 1"'], "cannot be matched"),
        (TRANSITIONS, ["(pfs_time,", "(pfs_time * 2,"], "Progression comes after death"),
        (
            TRANSITIONS,
            ['gap = "censor"', "", "(pfs_time, pfs_event", "(pfs_time, pfs_event * (pfs_time < 2)"],
            "censored before a later death",
        ),
    ],
    ids=range(8),
)
def test_refusals(tmp_path, text, changes, words):
    with pytest.raises(OutliveError, match=words):
        ol.appraise(plan_in(tmp_path, text, *changes))


def test_one_transitions_area_is_never_called_life_years(tmp_path):
    rows = ol.transitions(TRIAL, ("pfs_time", "pfs_event"), ("os_time", "os_event"))
    found = ol.compare(
        "Surv(start, stop, event)", rows, "weibull", by=["transition", "arm"], time_unit="years"
    )
    with pytest.raises(OutliveError, match="Join the transitions"):
        found.life_years()
    found.report(tmp_path / "a.html", resamples=0)
    assert "Life-years" not in (tmp_path / "a.html").read_text("utf-8")
