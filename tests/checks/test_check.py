import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import outlive as ol
from outlive.checks.censoring import CensoringModel, roundings
from outlive.checks.goodness_of_fit import misfit
from outlive.data.sample import Outcome
from outlive.estimation.simulate import Lifetimes

BC, COLON = ol.dataset("bc"), ol.dataset("colon")
TABLE = ol.LifeTable([60, 70], [[0.01, 0.2]], ("both",))


def trial(seed, n=300, shape=1.5):
    random = np.random.default_rng(seed)
    time, end = 10 * random.weibull(shape, n), random.uniform(5, 30, n)
    return pd.DataFrame({"time": np.minimum(time, end), "event": time <= end})


def checked(data, models, formula="Surv(time, event)", resamples=39, **options):
    return ol.compare(formula, data, models, **options).check(resamples).table.set_index("model")


@pytest.fixture(scope="module")
def result():
    return ol.compare("Surv(recyrs, censrec) ~ group", BC).check(39)


def test_the_exponential_is_rejected_on_bc(result):
    table = result.table.set_index("model")
    assert table.p_value["exponential"] == 1 / 40
    assert table.p_value["gengamma"] > 0.05
    assert table.win_share.sum() == pytest.approx(1)
    assert table.win_share.idxmax() == "gengamma"
    shapes = table.hazard_shape[["exponential", "weibull", "lognormal"]]
    assert shapes.tolist() == ["constant", "rising", "rising then falling"]
    assert checked(BC, "exponential", "Surv(recyrs, censrec)", 200).p_value.item() < 0.01


def test_results_print_and_pickle(result):
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert "gengamma" in result._repr_html_()


def test_total_rejection_is_said_first():
    result = ol.compare("Surv(recyrs, censrec)", BC, ["exponential", "gompertz"]).check(39)
    assert result.notes[0].startswith("Every candidate is rejected")
    assert repr(result).startswith("Every candidate is rejected")


def test_order_counts_unit_workers_and_other_models_do_not_matter():
    data = trial(1).assign(time=lambda d: np.ceil(d.time), arm=np.arange(300) % 2)
    formula, models = "Surv(time, event) ~ arm", ["weibull", "gompertz"]
    merged = data.value_counts().reset_index()
    columns = ["p_value", "win_share"]
    expected = checked(data, models, formula, 19)[columns]
    others = [
        checked(data.sample(frac=1, random_state=0), models, formula, 19),
        checked(merged, models, formula, 19, counts="count"),
        checked(data.assign(time=data.time * 30.4375), models, formula, 19),
        ol.compare(formula, data, models).check(19, n_jobs=2).table.set_index("model"),
    ]
    for other in others:
        pd.testing.assert_frame_equal(other[columns], expected)
    assert checked(data, "weibull", formula, 19).p_value.item() == expected.p_value["weibull"]


def monthly(data):
    return "Surv(time, event)", data.assign(time=np.ceil(data.time / 2)), {}


def zeros(data):
    return "Surv(time, event)", data.assign(time=np.floor(data.time / 2)), {"zero_time": 1}


def late(data):
    entry = np.arange(len(data)) % 7 * 0.7
    return "Surv(entry, time, event)", data.assign(entry=entry)[data.time > entry], {}


def visits(data):
    step = 1 + np.arange(len(data)) % 11 / 5
    lower = np.floor(data.time / step) * step
    return "Interval(lower, upper)", {"lower": lower, "upper": np.where(data.event, lower + step, np.inf)}, {}


def relative(data):
    death = np.random.default_rng(len(data)).exponential(1 / 0.02, len(data))
    data = data.assign(time=np.minimum(data.time, death), event=data.event | (death < data.time), rate=0.02)
    return "Surv(time, event)", data, {"background": "rate"}


@pytest.mark.parametrize("design", [monthly, zeros, late, visits, relative])
def test_the_true_family_survives_and_a_wrong_one_does_not(design):
    formula, data, options = design(trial(2, 1500))
    table = checked(data, ["weibull", "exponential"], formula, **options)
    assert table.p_value["weibull"] > 0.05 >= table.p_value["exponential"]


def test_p_values_of_a_true_model_are_uniform():
    values = np.array(
        [checked(trial(seed, 80, 1), "exponential", resamples=19).p_value for seed in range(100)]
    )
    assert values.mean() == pytest.approx(0.525, abs=0.08)
    assert (values <= 0.05).sum() <= 11


def test_opposite_misfits_in_two_arms_do_not_cancel():
    data = pd.concat([trial(3, shape=0.75).assign(arm="A"), trial(4, shape=1.5).assign(arm="B")])
    assert checked(data, "weibull", "Surv(time, event) ~ arm").p_value.item() <= 0.05
    varying = checked(data, "weibull", "Surv(time, event) ~ arm", ancillary={"shape": "arm"}).iloc[0]
    assert varying.p_value > 0.05
    assert varying.hazard_shape == "falling (A); rising (B)"
    assert varying.arms_cross


@pytest.mark.parametrize("option", ["weights", "cluster", "background"])
def test_no_p_value_where_the_test_is_invalid(option):
    data = trial(5).assign(column=(1 + np.arange(300) % 40) / 1000)
    table = checked(data, ["weibull", "exponential"], resamples=9, **{option: "column"})
    assert table.p_value.isna().all()
    assert table.note.str.contains("no test of fit").all()
    assert table.win_share.sum() == pytest.approx(1)


def test_failed_groups_and_tiny_ones_are_listed():
    data = pd.concat(
        [trial(6).assign(g="a"), trial(7, 3).assign(g="b"), trial(8, 5).assign(g="c", event=False)]
    )
    models = ol.compare("Surv(time, event)", data, ["weibull", "gengamma", "spline_hazard_1"], by="g")
    table = models.check(9).table
    assert table[["g", "model", "status"]].equals(models.table[["g", "model", "status"]])
    assert (table.p_value.notna() == (table.status == "converged")).all()


def test_bayesian_fits_are_checked_at_the_maximum():
    columns, models = ["p_value", "win_share"], ["weibull", "lognormal"]
    bayes = checked(trial(9), models, method="bayes")[columns].sort_index()
    pd.testing.assert_frame_equal(bayes, checked(trial(9), models)[columns].sort_index())


def test_flags_against_their_formulas():
    data = COLON[COLON.arm == "Lev"].assign(time=lambda d: d.time / 365.25)
    models = ol.compare("Surv(time, event)", data, ["exponential", "gompertz"], time_unit="years")
    table = models.check(0, population=ol.Population(TABLE, age=60)).table.set_index("model")
    shape, rate = models["gompertz"].table["estimate"]
    assert table.plateau_level["gompertz"] == pytest.approx(np.exp(rate / shape))
    assert table.infinite_mean.tolist() == table.plateau.tolist() == [True, False]
    later = np.exp(-data.event.sum() / data.time.sum() * data.time.max())
    assert table.beyond_data.tolist() == pytest.approx([1, later])
    assert table.below_population_from.tolist() == pytest.approx([10, 10], abs=0.06)
    assert not table.arms_cross.any()


def test_a_slight_early_lead_is_no_crossing():
    data = COLON[COLON["arm"] != "Lev"].astype({"arm": str})
    models = ol.compare("Surv(time, event)", data, "lognormal", by="arm")
    treated, control = (g.best.survival(np.arange(1, 3000))["estimate"] for g in models.groups.values())
    assert 0.005 < (control - treated).max() < 0.025 < (treated - control).max()
    assert not models.check(0).table.arms_cross.any()


def test_where_two_weibulls_cross():
    data = pd.concat([trial(3, shape=0.7).assign(arm="A"), trial(4, shape=2).assign(arm="B")])
    models = ol.compare("Surv(time, event)", data, ["weibull", "exponential"], by="arm")
    (a, s), (b, r) = (group["weibull"].table["estimate"] for group in models.groups.values())
    table = models.check(0).table.set_index("model")
    assert table.arms_cross_at["weibull"].tolist() == pytest.approx(
        2 * [(s**a / r**b) ** (1 / (a - b))], 1e-3
    )
    assert not table.arms_cross["exponential"].any()


def test_flags_name_the_arms():
    data = pd.concat([trial(3, shape=0.7).assign(arm="A"), trial(4, shape=2).assign(arm="B")])
    assert "A and B cross at" in str(ol.compare("Surv(time, event)", data, "weibull", by="arm").check(0))
    joint = ol.compare("Surv(time, event) ~ arm", COLON, "gompertz")
    assert re.search(r"plateau at \d+% in Lev_5FU", " ".join(str(joint.check(0)).split()))


def test_different_endpoints_of_different_arms_are_not_said_to_cross():
    parts = [
        trial(3, shape=0.7).assign(arm="A", endpoint="OS"),
        trial(4, shape=2).assign(arm="B", endpoint="PFS"),
    ]
    models = ol.compare("Surv(time, event)", pd.concat(parts), "weibull", by=["endpoint", "arm"])
    assert not models.check(0).table.arms_cross.any()


@pytest.mark.parametrize(
    "option", [{"resamples": -1}, {"resamples": 2.5}, {"seed": "a"}, {"population": TABLE}]
)
def test_bad_options_are_named(option):
    with pytest.raises(ol.OutliveError, match=next(iter(option))):
        ol.compare("Surv(time, event)", trial(0), "weibull").check(**option)


def test_narrow_intervals_have_the_misfit_of_exact_times():
    times, starts = np.random.default_rng(0).weibull(1.5, 200), np.zeros(1, int)
    narrow = misfit(Outcome(times * (1 - 1e-6), times * (1 + 1e-6)), starts)
    assert narrow == pytest.approx(misfit(Outcome(times, times), starts), 1e-4)


def test_an_uneven_schedule_is_not_taken_for_a_grid():
    times = np.repeat([1.0, 2, 3, 6, 12], 20)
    assert roundings(Outcome(times, times))[1].recorded(np.array([3.5, 7])).tolist() == [6, 12]


@given(st.integers(0, 10**6), st.sampled_from([0.0, 0.4, 2.0]), st.booleans())
def test_replayed_records_are_valid_and_keep_known_censoring(seed, width, entering):
    random, data = np.random.default_rng(seed), trial(seed, 40)
    lower, failed = data.time.to_numpy(), data.event.to_numpy()
    upper = np.where(failed, lower + width * random.random(40), np.inf)
    entry = lower * random.random(40) * entering
    observation = CensoringModel(Outcome(lower, upper, entry if entering else None), np.array([0, 20]))
    for each in observation.replay(Lifetimes(ol.distribution("lognormal", meanlog=2, sdlog=1)), 5, random):
        assert ((entry <= each.lower) & (each.lower <= each.upper)).all()
        assert (each.lower <= lower * (1 + 1e-12))[~failed].all()
        assert (each.lower == lower)[~failed & ~each.failed].all()
