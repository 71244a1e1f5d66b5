"""What must not matter to a fit, and what must always hold of one."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import outlive as ol
from outlive.data.prepare import prepare
from outlive.estimation import likelihood
from outlive.estimation.likelihood import Likelihood
from outlive.estimation.mle import search
from outlive.estimation.model import SampleModel

MODELS = ["exponential", "weibull", "weibull_ph", "gompertz", "lognormal", "loglogistic", "gamma", "gengamma"]
MODELS += [
    "spline_hazard_2",
    "spline_odds_1",
    "spline_normal_3",
    "cure_weibull",
    "nmcure_lognormal",
    "piecewise_2",
]
FORMULA = "Surv(time, event) ~ x + arm"
seeds, models = st.integers(0, 10**6), st.sampled_from(MODELS)


def trial(seed, n=150):
    rng = np.random.default_rng(seed)
    x, arm = rng.normal(size=n), rng.integers(2, size=n)
    failure = np.where(rng.random(n) < 0.25, np.inf, rng.gamma(2, size=n) * np.exp(0.2 * x + 0.3 * arm))
    stop = rng.uniform(2, 14, n)
    return pd.DataFrame({"time": np.minimum(failure, stop), "event": failure < stop, "x": x, "arm": arm})


def assert_same(one, other, shift=0.0):
    assert one.status == other.status
    assert one.loglik == pytest.approx(other.loglik + shift, abs=1e-6 if one.status == "converged" else 1e-2)
    np.testing.assert_allclose(*(f.table.loc["arm", "se"] for f in (one, other)), rtol=1e-4)


@given(seeds, models, st.floats(-3, 6))
def test_time_unit_only_shifts_the_loglik(seed, model, power):
    data = trial(seed)
    scaled = ol.fit(FORMULA, data.assign(time=data["time"] * 10**power), model)
    assert_same(ol.fit(FORMULA, data, model), scaled, data["event"].sum() * power * np.log(10))


@given(seeds, models, st.floats(-6, 6), st.floats(-1e6, 1e6))
def test_covariate_scale_and_origin_do_not_matter(seed, model, power, origin):
    data = trial(seed)
    plain, moved = (
        ol.fit(FORMULA, d, model) for d in (data, data.assign(x=(data["x"] + origin) * 10**power))
    )
    assert_same(plain, moved)
    np.testing.assert_allclose(moved.table.loc["x", "se"] * 10**power, plain.table.loc["x", "se"], rtol=1e-4)


@given(seeds, models)
def test_row_order_and_kind_of_frame_do_not_matter(seed, model):
    data = trial(seed)
    shuffled = data.sample(frac=1, random_state=seed).to_dict("list")
    assert_same(
        ol.fit(FORMULA, data, model), ol.fit(FORMULA, pl.DataFrame(shuffled) if seed % 2 else shuffled, model)
    )


@given(seeds, models)
def test_counts_are_repeated_rows(seed, model):
    data = trial(seed, 80).assign(count=np.random.default_rng(seed).integers(4, size=80))
    counted, repeated = (
        ol.fit(FORMULA, data, model, counts="count"),
        ol.fit(FORMULA, data.loc[data.index.repeat(data["count"])], model),
    )
    assert_same(counted, repeated)
    assert (counted.n, counted.events) == (repeated.n, repeated.events)


@given(seeds, st.sampled_from(MODELS[:8]), st.floats(-6, 6))
def test_the_scale_of_weights_changes_no_estimate_or_error(seed, model, power):
    data = trial(seed).assign(w=np.random.default_rng(seed).uniform(0.2, 3, 150))
    plain, scaled = (
        ol.fit(FORMULA, d, model, weights="w") for d in (data, data.assign(w=data["w"] * 10**power))
    )
    assert plain.status == scaled.status
    if plain.status == "converged":
        np.testing.assert_allclose(plain.table.iloc[:, :2], scaled.table.iloc[:, :2], rtol=1e-4)


@given(seeds, st.sampled_from(MODELS[:8]))
def test_splitting_follow_up_changes_nothing(seed, model):
    data = trial(seed).assign(entry=0.0, id=range(150))
    halves = pd.concat([data.assign(time=data["time"] / 2, event=False), data.assign(entry=data["time"] / 2)])
    whole, split = (
        ol.fit(FORMULA, data, model),
        ol.fit("Surv(entry, time, event) ~ x + arm", halves, model, id="id"),
    )
    assert_same(whole, split)
    assert whole.bic == pytest.approx(split.bic)


@given(seeds, st.sampled_from(MODELS[:8]), st.sampled_from([1e-6, 1e-9, 1e-12]))
def test_narrow_intervals_are_exact_times(seed, model, width):
    data = trial(seed)
    data["upper"] = np.where(data["event"], data["time"] * (1 + width), np.inf)
    widths = (data["upper"] - data["time"])[data["event"]]
    exact, narrow = ol.fit(FORMULA, data, model), ol.fit("Interval(time, upper) ~ x + arm", data, model)
    assert narrow.loglik - np.log(widths).sum() == pytest.approx(exact.loglik, abs=1e-6 + 200 * width)


@given(seeds, st.integers(15, 120))
def test_a_larger_family_never_scores_below_one_inside_it(seed, n):
    names = ["standard", "spline_hazard_1", "spline_hazard_3", "spline_normal_2", *["genf"] * (seed % 4 == 0)]
    loglik = ol.compare("Surv(time, event) ~ x", trial(seed, n), names).table.set_index("model")["loglik"]
    chains = [
        ["exponential", "weibull", "gengamma", "genf"],
        ["exponential", "gamma", "gengamma"],
        ["exponential", "gompertz"],
        ["lognormal", "gengamma"],
        ["loglogistic", "genf"],
        ["weibull", "spline_hazard_1", "spline_hazard_3"],
        ["lognormal", "spline_normal_2"],
    ]
    for chain in chains:
        assert (loglik.reindex(chain).dropna().diff().dropna() > -1e-6).all()


@pytest.mark.parametrize("model", [*MODELS, "genf", "cure_gengamma", "cure_spline_odds_1"])
def test_derivatives_match_numerical_ones_for_every_kind_of_record(model):
    data, rng = trial(1, 90), np.random.default_rng(2)
    kind = np.arange(90) % 5
    data = data.assign(
        lower=np.where(kind == 0, 0, data["time"]),
        upper=data["time"] * np.array([1, 1, 1.5, 1.00001, np.inf])[kind],
        entry=np.where(kind == 0, 0, data["time"] * rng.choice([0, 0.3], 90)),
        seen=data["time"] * rng.choice([4, 1e3], 90),
        count=rng.integers(1, 3, 90),
    )
    fit = ol.fit("Interval(lower, upper) ~ x", data, model, counts="count")
    varied = next(
        (
            p.name
            for j, p in enumerate(fit.estimate.model.family.parameters)
            if j != fit.estimate.model.family.location
        ),
        None,
    )
    sample = prepare(
        "Interval(lower, upper, entry = entry) ~ x + offset(arm / 9)",
        data,
        counts="count",
        truncation="seen",
        ancillary={varied: "arm"} if varied else None,
    )
    full = SampleModel.of(fit.estimate.model.family, sample, sample.ancillary)
    start = next(iter(full.family.starts(search.Search(sample).time_summary)))
    point = full.join([[value] for value in start.values]) + 0.004
    objective, steps = Likelihood(full), 2e-6 * np.eye(full.size)
    with np.errstate(all="ignore"):
        value, gradient, hessian = objective(point)
        np.testing.assert_allclose(
            gradient, (objective.values(point + steps) - objective.values(point - steps)) / 4e-6, 1e-5, 1e-5
        )
        bends = [(objective(point + step)[1] - objective(point - step)[1]) / 4e-6 for step in steps]
        np.testing.assert_allclose(hessian, bends, rtol=1e-4, atol=1e-5 * np.abs(hessian).max())
        np.testing.assert_allclose(objective.scores(point) @ data["count"], gradient, atol=1e-8)
        assert objective.pointwise(point[None])[0] @ data["count"] == pytest.approx(value)


@pytest.mark.parametrize("model", ["weibull", "gengamma", "spline_odds_2", "cure_lognormal"])
def test_large_samples_take_a_short_cut_to_the_same_answer(model, monkeypatch):
    data = trial(3, 3000)
    data.loc[:2, "arm"] = 2
    formula = "Surv(time, event) ~ x + arm + I(arm == 2)"
    plain = ol.fit(formula, data, model)
    for module, name, value in [
        (search, "_PILOT_ROWS", 300),
        (search, "_PILOT_EVENTS", 30),
        (likelihood, "_BLOCK_ROWS", 700),
        (likelihood, "_MOST_KEPT", 0),
    ]:
        monkeypatch.setattr(module, name, value)
    assert_same(plain, ol.fit(formula, data, model))


@pytest.mark.parametrize("model", MODELS[1:8])
def test_tied_events_alone_have_no_maximum(model):
    fit = ol.fit("Surv(time, event)", {"time": [5, 5, 5, 2], "event": [1, 1, 1, 0]}, model)
    assert fit.status == "boundary"
    assert np.isfinite(fit.loglik)


@pytest.mark.parametrize("model", ["weibull", "lognormal", "gengamma"])
def test_current_status_that_improves_with_time_has_no_maximum(model):
    data = {"lower": [0, 0, 2, 0, 5, 6, 7], "upper": [1, 1.5, np.inf, 3, np.inf, np.inf, np.inf]}
    fit = ol.fit("Interval(lower, upper)", data, model)
    assert fit.status == "boundary"
    assert fit.loglik == pytest.approx(3 * np.log(3 / 7) + 4 * np.log(4 / 7), abs=0.01)


def test_more_parameters_than_inspection_times_is_no_maximum():
    data = {"lower": [0, 1, 1, 2, 2], "upper": [1, 2, np.inf, 3, np.inf], "n": [1, 5, 6, 7, 5]}
    assert ol.fit("Interval(lower, upper)", data, "spline_odds_2", counts="n").status == "boundary"


def test_too_few_clusters_are_refused():
    with pytest.raises(ol.OutliveError, match=r"more clusters \(2\) than parameters \(4\)"):
        ol.fit(FORMULA, trial(0), "weibull", cluster="arm")


@pytest.mark.parametrize("model", ["weibull", "lognormal", "gamma"])
def test_one_censored_row_in_a_level_of_its_own_is_a_boundary_however_large_the_sample(model):
    data = trial(5, 200_000)
    data["lone"] = data.index == data.index[~data["event"]][0]
    assert ol.fit("Surv(time, event) ~ x + lone", data, model).status == "boundary"
