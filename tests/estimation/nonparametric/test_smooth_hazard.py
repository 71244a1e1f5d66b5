"""The smoothed hazard, by simulation from known hazards."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from outlive.data.sample import Outcome
from outlive.errors import OutliveError
from outlive.estimation.nonparametric.smooth_hazard import smooth_hazard


def trial(rng, shape, n):
    times, ends = rng.weibull(shape, n), rng.uniform(0, 3, n)
    return Outcome(np.minimum(times, ends), np.where(times < ends, times, np.inf))


def truth(shape, hazard):
    return shape * hazard.times ** (shape - 1)


@pytest.mark.parametrize("shape", [0.7, 1, 1.5])
def test_unbiased_at_both_ends_and_covered(shape):
    rng = np.random.default_rng(0)
    fits = [smooth_hazard(trial(rng, shape, 400)) for _ in range(30)]
    bias = np.mean([np.log(fit.estimate / truth(shape, fit)) for fit in fits], axis=0)
    assert np.abs(bias[2:]).max() < 0.1
    assert np.mean([(fit.lower < truth(shape, fit)) & (truth(shape, fit) < fit.upper) for fit in fits]) > 0.92


@pytest.mark.parametrize("n", [2500, 20000])
def test_late_entry_and_intervals(n):
    rng = np.random.default_rng(1)
    times, entry, gap = rng.weibull(1.5, n), rng.uniform(0, 0.5, n), rng.uniform(0.1, 0.4, n)
    lower, seen = entry + gap * np.floor((times - entry) / gap), (times > entry).nonzero()[0]
    for data in (Outcome(times, times, entry), Outcome(lower, lower + gap, entry)):
        fit = smooth_hazard(data.take(seen))
        assert_allclose(fit.estimate[15:150], truth(1.5, fit)[15:150], rtol=0.12)


def test_it_stops_where_ten_remain():
    data = trial(np.random.default_rng(2), 1, 200)
    assert (data.lower >= smooth_hazard(data).times[-1]).sum() == 10


def test_the_time_unit_and_the_scale_of_weights_do_not_matter():
    data = trial(np.random.default_rng(3), 1.3, 200)
    plain = smooth_hazard(data)
    assert_allclose(
        smooth_hazard(Outcome(data.lower * 365, data.upper * 365)).upper * 365, plain.upper, rtol=1e-4
    )
    assert_allclose(
        smooth_hazard(replace(data, sampling_weights=np.full(200, 50.0))).upper, plain.upper, rtol=1e-4
    )


def test_whole_number_times_give_no_ripples():
    times = np.ceil(np.random.default_rng(4).exponential(10, 5000))
    assert_allclose(smooth_hazard(Outcome(times, times)).estimate, 1 - np.exp(-0.1), rtol=0.1)


def test_too_little_data_is_refused():
    with pytest.raises(OutliveError, match="5 events"):
        smooth_hazard(Outcome(np.ones(3), np.ones(3)))
    with pytest.raises(OutliveError, match="distinct times"):
        smooth_hazard(Outcome(np.ones(30), np.ones(30)))
