"""Plan files: the stored samples, what each key does, and what is refused before any fit."""

import random
import re

import numpy as np
import pandas as pd
import pytest
from plans import EVERY_KEY, EXAMPLE, RATIOS, discounted, plan_in

import outlive as ol
from outlive.api.appraise import PlanRun

TRIAL = ol.dataset("colon_illness")
QUICK = ("format = 1", "format = 1\ndraws = 20", "outcome =", 'candidates = "weibull"\noutcome =')
# From an independent integration on a grid of 0.001 years.
EXPECTED = {
    "Base case": [6.9535, 6.0964, 8.4448, 8.0284],
    "No waning": [6.9535, 6.0964, 9.5434, 9.0974],
    "Weibull survival": [6.1531, 5.2630, 7.3281, 6.8773],
    "Cured at seven years": [6.9535, 6.1106, 8.4448, 8.0336],
}


def test_the_stored_example(tmp_path):
    told = []
    case = ol.appraise(plan_in(tmp_path, EXAMPLE), progress=lambda *done: told.append(done))
    assert case.table["scenario"].unique().tolist() == list(EXPECTED)
    for scenario, expected in EXPECTED.items():
        found = (
            discounted(case, scenario).unstack()[["life-years", "progression-free"]].loc[["Obs", "Lev_5FU"]]
        )
        np.testing.assert_allclose(found.to_numpy().ravel(), expected, rtol=1e-3)
    assert told == [(done, 6) for done in range(1, 7)]  # Two comparisons serve all four scenarios.


def test_short_cycles_reach_the_exact_areas(tmp_path):
    case = ol.appraise(plan_in(tmp_path, EXAMPLE, *QUICK, '"1 month"', '"1 day"'))
    found = discounted(case).unstack()[["life-years", "progression-free"]].loc[["Obs", "Lev_5FU"]]
    np.testing.assert_allclose(found.to_numpy().ravel(), EXPECTED["Base case"], atol=1e-4)


def test_every_key_does_what_the_library_does(tmp_path):
    case = ol.appraise(plan_in(tmp_path, EVERY_KEY))
    two, years = TRIAL.query("arm != 'Lev'"), {"time_unit": "years"}
    people = ol.Population(ol.life_table("uk"), age=65, female=0.5, ratio=1.2)
    os = ol.compare("Surv(os_time, os_event)", two, "weibull,lognormal,loglogistic", by="arm", **years).groups
    weights = os["Obs"].table.set_index("model")["weight"].drop("loglogistic").to_dict()
    control, treated = os["Obs"].average(weights).kaplan_meier(2.5), os["Lev_5FU"]["loglogistic"].curve()
    others = [treated, control.hazard_ratio(0.7), treated.hazard_ratio({0: 0.6, 2.1: 0.9})]
    alive = [control, *(each.wane(control, 5, 10, benefit_only=True) for each in others)]
    joint = ol.fit("Surv(pfs_time, pfs_event) ~ arm", two, "lognormal", **years)
    free = [joint.curve({"arm": arm}) for arm in ("Obs", "Lev_5FU")]
    free += [free[0].hazard_ratio(RATIOS), free[0].hazard_ratio(RATIOS).hazard_ratio(0.9)]
    first, second = (
        ol.fit("Surv(pfs_time / 2, pfs_event)", two[two["arm"] == arm], "exp", **years)
        for arm in ("Obs", "Lev_5FU")
    )
    on = [first, second.stop(1.1), first.stop(1.1), first.hazard_ratio(1.1)]
    names = ["on treatment", "progression-free, off treatment", "progressed"]
    arms = {
        arm: ol.partition(
            dict(zip(names, (ttd, pfs.cure(7.1, people).floor(people), own.floor(people)), strict=True))
        )
        for arm, ttd, pfs, own in zip(
            ["Observation", "Chemotherapy", "New", "Newer"], on, free, alive, strict=True
        )
    }
    made = ol.Appraisal(arms, 30, 0.035, "3 months", dict(zip(names, [0.7, 0.8, 0.6], strict=True)))
    pd.testing.assert_series_equal(discounted(case), discounted(made), rtol=1e-6)
    assert case.table["scenario"].unique().tolist()[1:] == [
        "Separate, relative",
        "Shorter",
        "OS: weibull",
        "OS: weibull, no waning",
    ]
    shorter = discounted(case, "Shorter").xs("life-years", level="quantity")
    exact = [
        each.rmst(10, level=None, discount=0.035)["estimate"].item()
        for each in (control, treated, *alive[2:])
    ]
    np.testing.assert_allclose(shorter, exact, rtol=2e-3)


def test_an_adam_file_in_days_gives_the_same(tmp_path):
    parts = [
        pd.DataFrame(
            {
                "USUBJID": TRIAL.index,
                "PARAMCD": key.upper(),
                "TRT": TRIAL["arm"].map({"Obs": 1, "Lev": 2, "Lev_5FU": 3}),
            }
        ).assign(AVAL=TRIAL[f"{key}_time"] * 365.25, CNSR=1 - TRIAL[f"{key}_event"], AGE=60, SEX="F")
        for key in ("pfs", "os")
    ]
    pd.concat(parts).to_csv(tmp_path / "adtte.csv", sep=";", index=False)
    plain = ol.appraise(plan_in(tmp_path, EXAMPLE, *QUICK, "0.48", "1"))
    changes = [
        "colon_illness.csv",
        "adtte.csv",
        'time_unit = "years"',
        'time_unit = "days"\noutput_unit = "years"',
    ]
    changes += [
        'arm = "arm"',
        'arm = "trt"',
        "arms = [",
        "arms = [1, 3]\nnames = [",
        "= 60",
        '= "AGE"',
        "female = 0.48",
        'sex = "SEX"',
    ]
    for key in ("os", "pfs"):
        changes += [
            f'"Surv({key}_time, {key}_event)"',
            f'"Surv(AVAL, censored(CNSR))"\nwhere = "PARAMCD = {key}"',
        ]
    case = ol.appraise(plan_in(tmp_path, EXAMPLE, *QUICK, *changes))
    np.testing.assert_allclose(case.table["estimate"], plain.table["estimate"], rtol=1e-5)
    assert any("are correlated" in note for note in case.notes)


def test_without_a_model_the_lowest_summed_aic_serves_every_arm(tmp_path):
    changes = 'model = "lognormal"', 'candidates = ["weibull", "gompertz"] #', "reason =", "# reason ="
    case = ol.appraise(plan_in(tmp_path, EXAMPLE, *QUICK[:2], *changes))
    assert "overall survival: gompertz;" in repr(case) and "survival: weibull" not in repr(case)


@pytest.mark.parametrize("saved", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_plan_as_windows_saves_it(tmp_path, saved):
    path = plan_in(tmp_path, EXAMPLE, "Levamisole", "Lévamisole")
    path.write_text(path.read_text("utf-8"), saved, newline="\r\n")
    assert PlanRun.checked(path).plan.title.startswith("Lévamisole")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format = 1", "", "format = 1"),
        ("format = 1", "format = 2", "Upgrade outlive"),
        ("horizon", "horizn", "Unknown key: 'horizn'. Did you mean 'horizon'"),
        ("start = 5", "strat = 5", r"key in \[endpoints.os.wane\]: 'strat'. Did you mean 'start'"),
        (
            "pfs.cure",
            "pfs.cur",
            r'\[scenarios."Cured at seven years".endpoints.pfs\]: .cur.. Did you mean .cure.',
        ),
        ("endpoints.pfs.cure", "endpoints.pf.cure", r"Unknown endpoint.*Did you mean 'pfs'"),
        ("horizon = 40", 'horizon = "40"', "horizon must be a number, not '40'"),
        ("horizon = 40", "horizon = nan", "horizon must be a number"),
        ("horizon = 40", "horizon = 14610", "past the limit of 20,000"),
        ("0.035", "3.5", "give 0.035"),
        ('"1 month"', "“1 month”", "straight quotes"),
        ('"1 month"', '"1 mnth"', "mnth"),
        ('= "weibull"', '= "weibul"', r"Weibull survival.*model\]: Unknown model 'weibul'"),
        ('model = "gengamma"', 'model = { Lev5FU = "gengamma" }', "Did you mean 'Lev_5FU'"),
        ('"Lev_5FU"]', '"Lev5FU"]', "Unknown arm in the column arm: 'Lev5FU'. Did you mean"),
        ('"Lev_5FU"]', '"obs"]', "each arm once"),
        ("end = 10", "end = 3", "cannot end at 3"),
        ("os_event", "os_evnt", r"\[endpoints.os\].*Did you mean 'os_event'"),
        ("os_event)", "os_event) ~ factor(progressed)", "profile"),
        ("colon_illness.csv", "absent.csv", "absent.csv"),
        ("progressed = 0.6", "", "utility for progressed"),
        ('time_unit = "years"', "", "unit of the times"),
        ("age = 60", 'age = "AGE"', r"\[population\].*'AGE'"),
        ("pfs.cure = 7", "pfs.kaplan_meier = 70", "Follow-up of Obs ends"),
        (
            "pfs.cure = 7",
            'pfs.hazard_ratio.Obs = { ratio = 1, against = "Lev_5FU" }\nendpoints.pfs.hazard_ratio.Lev_5FU.ratio = 2',
            "against each other",
        ),
        (
            "pfs.cure = 7",
            "pfs.hazard_ratio.Lev_5FU = { ratio = 0.7, lower = 0.8, upper = 0.9 }",
            "between its limits",
        ),
        ("pfs.cure = 7", 'pfs.wane = { Obs = { start = 1, towards = "Lev_5FU" } }', "towards each other"),
        ("[endpoints.os]", "[endpoints.dfs]", "overall survival"),
        ("[utilities]", '[grid]\nendpoint = "ps"\n[utilities]', "Did you mean"),
        (
            "[utilities]",
            "".join(f"[scenarios.s{j}]\n" for j in range(200)) + "[utilities]",
            "limit is 200 scenarios",
        ),
        ("[utilities]", "#" * 200_000, "limit of 200 kB"),
        ("horizon = 40", "horizon = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:24],
)
def test_the_whole_plan_is_checked_before_any_fit(tmp_path, old, new, words):
    with pytest.raises(ol.OutliveError, match=words):
        PlanRun.checked(plan_in(tmp_path, EXAMPLE, old, new))


VALUES = [
    "false",
    "true",
    "0",
    "-1",
    "1e308",
    "1e-320",
    "inf",
    '""',
    '"x"',
    '"\\u0000"',
    "[]",
    "[[1]]",
    '["a", 1]',
    "{}",
]
VALUES += [
    "{ a = 1 }",
    "{ New = {} }",
    "{ New = false }",
    "1979-05-27",
    "9" * 400,
    '"average"',
    '"all"',
    '"."',
    "2",
    "[0, 1]",
]
_VALUE = re.compile(r'(?<== )("[^"]*"|[\w.]+|\[[^\[\]]*\]|\{[^{}]*\})')


def mutated(text, seed):
    chance = random.Random(seed)
    if seed % 4 == 0:
        lines = text.splitlines()
        lines.insert(chance.randrange(len(lines)), lines.pop(chance.randrange(len(lines))) * (seed % 8 // 4))
        return "\n".join(lines)
    spot = chance.choice([found for start in range(len(text)) if (found := _VALUE.match(text, start))])
    return text[: spot.start()] + chance.choice(VALUES) + text[spot.end() :]


def outcome_of(path, fitted):
    try:
        run = PlanRun.checked(path)
        table = run.appraisal(None, None).table if fitted else None
    except ol.OutliveError as refusal:
        assert 10 < len(str(refusal)) < 1500
        return "refused"
    assert table is None or np.isfinite(table["estimate"]).all()
    return "ran"


def test_a_damaged_plan_gives_a_result_or_a_refusal(tmp_path):
    outcomes = [
        outcome_of(plan_in(tmp_path, mutated(EVERY_KEY, seed)), seed % 10 == 1) for seed in range(150)
    ]
    assert set(outcomes) == {"ran", "refused"}
