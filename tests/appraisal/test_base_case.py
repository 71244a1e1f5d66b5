"""The life-years that the command, the report and the workbook share."""

import html
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import hard_case

import outlive as ol
from outlive.cli.app import main

COLON, FORMULA = ol.dataset("colon"), "Surv(time, event)"
YEARS = {"time_unit": "days", "output_unit": "years"}
PEOPLE = ol.Population(ol.life_table("us"), age=60, female=0.48)


def gains(comparison, **options):
    table = comparison.life_years(**options).table.query("scenario == 'Base case' and not discounted")
    return dict(table.dropna(subset="gain")[["arm", "comparator"]].to_numpy())


def test_life_years_are_the_curves_own():
    models = ol.compare(FORMULA, COLON, "weibull,lognormal", by="arm", **YEARS)
    table = models.life_years(horizon=40, discount=0.035, population=PEOPLE).table.query("discounted")
    treated, control = (models.groups[arm] for arm in ("Lev_5FU", "Obs"))
    pairs = [
        [group["lognormal"].curve() for group in (treated, control)],
        [treated.average(), control.average()],
    ]
    for (_, row), pair in zip(table.query("arm == 'Lev_5FU'").iterrows(), pairs, strict=True):
        first, second = (curve.floor(PEOPLE) for curve in pair)
        exact = [each.rmst(40, discount=0.035).iloc[0, 1:] for each in (first, ol.difference(first, second))]
        # The trapezium rule is out by a fraction of the square of the cycle.
        np.testing.assert_allclose(row.iloc[-6:].astype(float), np.concatenate(exact), atol=1 / 12**2 / 4)


def test_the_command_its_report_and_its_workbook_agree(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    COLON.to_csv("trial.csv", index=False)
    typed = (
        "compare trial.csv --time time --event event --by arm --time-unit days --output-unit years --horizon 40"
        " --population us --age 60 --female 0.48 --discount 0.035 --report r.html --workbook m.xlsx --resamples 0"
        " --models lognormal,weibull,gompertz --reference arm=Lev --choose Obs=weibull --cycle 0.5"
    )
    with pytest.raises(SystemExit, match="0"):
        main(typed.split())
    printed = " ".join(capsys.readouterr().out.split())
    page = " ".join(html.unescape(re.sub("<[^>]*>", " ", (tmp_path / "r.html").read_text("utf-8"))).split())
    rows = list(openpyxl.load_workbook("m.xlsx", data_only=True)["Results"].values)
    for arm, model in {"Lev_5FU": "lognormal", "Obs": "weibull"}.items():
        live, chosen, stored = [row for row in rows if row[0] == arm][:3]
        assert chosen[1] == model
        assert [live[3], live[5]] == pytest.approx([stored[2], stored[6]], rel=1e-9)
        shown = [stored[j] for j in (2, 4, 5, 6, 8, 9)]
        assert "{:.2f} {:.2f} to {:.2f} {:.2f} {:.2f} to {:.2f}".format(*shown) in page
        assert " ".join([arm, model, *(f"{value:.2f}" for value in shown), "Lev"]) in printed
    assert "Gain over Lev " in page and any("Gain over Lev" in row for row in rows)
    for said in (printed, page):
        assert "floored at that of United States" in said and "3.5% a year" in said


def test_one_family_serves_every_arm_by_summed_aic():
    models = ol.compare(FORMULA, COLON, by="arm")
    assert len({group.best.model for group in models.groups.values()}) == 2
    lowest = models.table.groupby("model")["aic"].sum().idxmin()
    assert set(models.life_years().table["model"]) == {lowest, "average"}
    with pytest.raises(ol.OutliveError, match="Unknown arm in model"):
        models.life_years(model={"Placebo": "weibull"})


def test_the_comparator_is_named_or_else_named_like_a_control():
    for side, by in (("1", "arm"), ("arm", None)):
        plain, named = (
            ol.compare(f"{FORMULA} ~ {side}", COLON, "exp", by, reference=r) for r in (None, {"arm": "lev"})
        )
        assert gains(plain) == {"Lev": "Obs", "Lev_5FU": "Obs"}
        assert gains(named) == {"Lev_5FU": "Lev", "Obs": "Lev"}
    with pytest.raises(ol.OutliveError, match="Unknown value of arm"):
        ol.compare(FORMULA, COLON, "exp", by="arm", reference={"arm": "Placebo"})


def test_arms_are_compared_only_with_those_that_differ_in_the_treatment_alone():
    found = gains(ol.compare(f"{FORMULA} ~ sex", COLON.query("arm != 'Lev'"), "exp", by="arm"))
    assert found == {f"Lev_5FU: sex={sex}": f"Obs: sex={sex}" for sex in (0, 1)}


@pytest.mark.parametrize(
    ("column", "levels", "identifier"),
    [("endpoint", "ab", "n"), ("kind", ["OS", "PFS"], "n"), ("kind", "ab", "id")],
)
def test_endpoints_of_the_same_patients_are_neither_subtracted_nor_added(column, levels, identifier):
    two = COLON.query("arm != 'Lev'")[["time", "event", "arm"]].rename_axis(identifier).reset_index()
    long = pd.concat(
        [two.assign(**{column: level}, time=two["time"] / j) for j, level in enumerate(levels, 1)]
    )
    alone, both = (ol.compare(FORMULA, long, "exp", by=by) for by in (column, ["arm", column]))
    assert gains(alone) == {}
    assert gains(both) == {f"arm=Lev_5FU, {column}={each}": f"arm=Obs, {column}={each}" for each in levels}
    assert "619 subjects" in repr(alone) and "619 subjects" in repr(both)
    with pytest.raises(ol.OutliveError, match="same patients"):
        alone.joint_or_separate(column)


def test_ids_that_start_again_in_each_arm_are_other_patients():
    data = COLON.query("arm != 'Lev'").assign(id=lambda d: d.groupby("arm").cumcount())
    assert gains(ol.compare(FORMULA, data, "exp", by="arm")) == {"Lev_5FU": "Obs"}


def test_late_entry_makes_no_benefit():
    models = ol.compare("Surv(entry, time, event) ~ arm", hard_case("late_entry_equal_arms"), "exponential")
    gain = models.life_years().table.iloc[1, -3:].astype(float)
    assert gain.tolist() == pytest.approx([0.14, -0.23, 0.52], abs=0.02)
    medians = models.landmarks().table.query("quantity == 'median'")
    assert np.ptp(medians["observed"]) < 0.5 and np.ptp(medians["exponential"]) < 0.15


def _two_arms(**columns):
    rng = np.random.default_rng(3)
    values = {name: rng.choice(levels, 200) for name, levels in columns.items()}
    return pd.DataFrame(
        {"time": rng.exponential(3, 200), "event": 1, "age": rng.uniform(55, 75, 200), **values}
    )


@pytest.mark.parametrize(
    ("columns", "side", "options"),
    [
        ({"arm": ["Chemo", "Pembro"], "prior_therapy": ["no", "yes"]}, "prior_therapy", {"by": "arm"}),
        ({"arm": ["Chemo", "Pembro"], "risk": ["standard", "high"]}, "risk + arm", {}),
        ({"group": ["Chemo", "Pembro"], "sex": ["female", "male"]}, "sex", {"by": "group"}),
        ({"drug_given": ["Chemo", "Pembro"], "endpoint": ["OS", "PFS"]}, "endpoint + drug_given", {}),
    ],
)
def test_the_gain_is_between_the_treatments(columns, side, options):
    models = ol.compare(f"Surv(time, event) ~ {side}", _two_arms(**columns), "exponential", **options)
    gains = models.life_years().table.dropna(subset="gain")
    assert len(gains) == 2
    assert gains["arm"].str.contains("Pembro").all()
    assert gains["comparator"].str.contains("Chemo").all()


def test_ids_that_start_again_in_each_group_are_not_the_same_patients():
    data = _two_arms(cohort=["A", "B"])
    data["id"] = data.groupby("cohort").cumcount()
    models = ol.compare("Surv(time, event)", data, "exponential", by="cohort")
    assert "200 subjects" in str(models)
    assert models.life_years().table["gain"].count() == 1


def test_fits_made_apart_keep_their_comparator():
    fit = ol.fit(
        "Surv(time, event) ~ arm", _two_arms(arm=["Control", "New"]), "weibull", reference={"arm": "New"}
    )
    assert ol.rank([fit]).life_years().table["comparator"].dropna().tolist() == ["New"]


def test_life_years_of_relative_survival_count_every_death():
    data, table = _two_arms(sex=["female", "male"]), ol.life_table("us")
    options = {"background": table, "age": "age", "sex": "sex", "time_unit": "years"}
    models = ol.compare("Surv(time, event)", data, "weibull", **options)
    expected = models.best.curve().all_cause().rmst(30)["estimate"].item()
    assert models.life_years(horizon=30).table["estimate"].item() == pytest.approx(expected, abs=0.002)
    net = ol.compare(
        "Surv(time, event)", data.assign(rate=0.02), "weibull", background="rate", time_unit="years"
    )
    assert str(net.life_years()).startswith("Net life-years")
