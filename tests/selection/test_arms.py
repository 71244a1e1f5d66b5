import numpy as np
import pytest
from support import hard_case

import outlive as ol
from outlive.checks.diagnostics import straight_line
from outlive.checks.overlay import Overlay
from outlive.selection.arms import all_arms, horizon_of

BC, COLON = ol.dataset("bc"), ol.dataset("colon")


def test_arms_cross_groups_with_categories():
    found = all_arms(ol.compare("Surv(time, event) ~ sex + age", COLON, "weibull", by="arm").study)
    assert [len(arm.sample) for arm in found] == COLON.groupby(["arm", "sex"]).size().tolist()
    assert found[1].label == "Lev: sex=1"
    assert found[1].profile.frame.iloc[0].tolist() == pytest.approx([1, COLON[COLON.arm == "Lev"].age.mean()])


def test_a_failed_group_has_no_arm():
    data = COLON.assign(event=COLON.event * (COLON.arm != "Lev"))
    study = ol.compare("Surv(time, event)", data, "weibull", by="arm").study
    assert [arm.label for arm in all_arms(study)] == ["Lev_5FU", "Obs"]


def test_fits_made_apart_share_the_finest_arms_in_any_row_order():
    plain = ol.fit("Surv(recyrs, censrec)", BC.iloc[::-1], "weibull")
    grouped = ol.fit("Surv(recyrs, censrec) ~ group", BC, "weibull")
    found = all_arms(ol.rank([plain, grouped]).study)
    assert [arm.label for arm in found] == ["Good", "Medium", "Poor"]
    best, other = ([Overlay(arm, arm.candidates[i]).survival(3)[0] for arm in found] for i in (0, 1))
    assert best == pytest.approx(grouped.survival(3)["estimate"].tolist())
    assert other == pytest.approx(3 * plain.survival(3)["estimate"].tolist())


def test_published_values_and_cox_are_refused():
    with pytest.raises(ol.OutliveError, match="Published"):
        ol.rank_logliks({"weibull": (-286, 2)}, n=120).check()
    with pytest.raises(ol.OutliveError, match="Cox"):
        ol.rank([ol.cox("Surv(recyrs, censrec) ~ group", BC)]).landmarks()


@pytest.mark.parametrize("wrong", [0, -1, np.inf, np.nan, "5", True])
def test_horizon(wrong):
    study = ol.compare("Surv(time, event)", COLON, "exponential").study
    assert (horizon_of(study), horizon_of(study, 9)) == (5 * COLON.time.max(), 9)
    with pytest.raises(ol.OutliveError, match="horizon"):
        horizon_of(study, wrong)


def test_overlay_is_the_mean_over_the_arms_rows():
    models = ol.compare("Surv(time, event) ~ age", COLON, "weibull")
    (arm,) = all_arms(models.study)
    expected = models.best.survival(2000, COLON, level=None)["estimate"].mean()
    assert Overlay(arm, arm.candidates[0]).survival(2000) == pytest.approx([expected])


def test_overlay_follows_the_empirical_curve_under_truncation_on_both_sides():
    random = np.random.default_rng(0)
    time, entry, end = 5 * random.weibull(1.5, 6000), random.uniform(2, 4, 6000), random.uniform(5, 7, 6000)
    seen = (entry < time) & (time <= end)
    data = {"entry": entry[seen], "time": time[seen], "end": end[seen], "event": np.ones(seen.sum())}
    (arm,) = all_arms(ol.compare("Surv(entry, time, event)", data, "weibull", truncation="end").study)
    fitted, times = Overlay(arm, arm.candidates[0]), [3.0, 4.0, 6.0]
    assert fitted.survival(times) == pytest.approx(arm.empirical.survival(times).estimate, abs=0.05)
    assert fitted.mean == pytest.approx(arm.empirical.rmst(7).estimate[0], abs=0.15)
    assert fitted.survival(fitted.median) == pytest.approx([0.5])


def test_straight_lines_stay_straight_under_late_entry():
    models = ol.compare("Surv(entry, time, event) ~ arm", hard_case("late_entry_equal_arms"), "weibull")
    first, second = all_arms(models.study)
    assert first.start == second.start > 0
    for arm in (first, second):
        line = straight_line(arm, "weibull")
        assert np.ptp(np.diff(line.fitted.y) / np.diff(np.log(line.fitted.x))) < 1e-6
        assert np.median(np.abs(line.observed.y - np.log(line.observed.x / 3))) < 0.12
