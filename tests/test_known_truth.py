"""A seeded slice of the truth sweep. benchmarks/truth.py has enough trials to measure each rate."""

import known_truth
import numpy as np
import pytest

import outlive as ol
from outlive.api.base_case import base_case


@pytest.mark.parametrize("kind", known_truth.KINDS)
def test_each_kind_of_data_shows_the_truth(kind):
    """With 1,500 patients an arm, a bias would show beside the sampling error: 0.013, or 0.035 in a backtest."""
    found = known_truth.audit(kind, 1500, 1.4, seed=0)
    assert found["claims a difference"]
    assert abs(found["landmark error"]) < 0.04
    assert abs(found.get("backtest error", 0.0)) < 0.1
    limits = np.array([value for value in found.values() if isinstance(value, tuple)])
    assert not limits[:, 2].any()
    assert limits[:, :2].sum() <= 2


@pytest.mark.parametrize("seed", [6, 12, 19])
def test_limits_reach_the_truth_when_everyone_enters_late(seed):
    """Under a flat prior, the upper limit fell short in one such trial in six, these among them."""
    truth, rng = ol.distribution("lognormal", **known_truth.TRUTHS["lognormal"]), np.random.default_rng(seed)
    entry = rng.uniform(1.5, 2.5, 50)
    failure, stop = truth.quantile(1 - rng.random(50) * truth.survival(entry)), entry + rng.uniform(3, 8, 50)
    data = {"entry": entry, "time": np.minimum(failure, stop), "event": failure <= stop}
    assert not any(
        known_truth.misses(
            ol.fit("Surv(entry, time, event)", data, "lognormal").survival(4), truth.survival(4)
        )
    )


def test_null_trials_seldom_show_a_difference():
    trials = (known_truth.simulate(kind, 200, 1.0, seed) for kind in known_truth.KINDS for seed in range(4))
    bases = (
        base_case(trial.compare("exponential,weibull,gompertz").study, {"horizon": 30}) for trial in trials
    )
    assert sum(base.case.shows_a_difference(1) for base in bases) <= 4


@pytest.mark.parametrize("model", ["weibull", "gompertz", "lognormal"])
def test_limits_cover_with_five_failures(model):
    found = np.array([list(known_truth.coverage(model, "5 failures", seed).values()) for seed in range(40)])
    assert not found[..., 2].any()
    assert (found[..., :2].sum(axis=0) <= 4).all()


def test_weights_do_not_change_how_often_a_true_exponential_wins():
    plain, weighted = (
        sum(known_truth.exponential_wins(w, seed) for seed in range(60)) for w in (False, True)
    )
    assert plain > 30
    assert abs(plain - weighted) < 12


@pytest.mark.parametrize("structure", known_truth.STRUCTURES)
def test_states_show_the_truth(structure):
    """With 4,000 patients an arm, a bias would show. The first two are so correlated that they miss together."""
    limits = np.array(list(known_truth.state_coverage(structure, 4000, seed=0).values()))
    assert not limits[:, 2].any()
    assert limits[:, :2].sum() <= 2
