import numpy as np
import pytest

import pertinent as pt
from pertinent.core.weighted import steadied

SLOPE = np.exp(np.linspace(2, -2, 30))


def weighted(rng, events, mean_weight):
    place = np.repeat(np.arange(30), rng.poisson(events, 30))
    weights = rng.exponential(mean_weight[place])
    sums, squares = (np.bincount(place, weights**power, 30) for power in (1, 2))
    return pt.Measurement.counts(sums, variances=squares)


def scales(data):
    return steadied(data.uncertainty["stat"], data.values, data.bins).scale


def test_the_trend_is_the_mean_square_weight_over_the_mean_weight():
    rng = np.random.default_rng(0)
    found = np.mean([scales(weighted(rng, 10, SLOPE)) for _ in range(100)], axis=0)
    assert found == pytest.approx(2 * SLOPE, rel=0.08)


@pytest.mark.parametrize("exact", [SLOPE, np.where(SLOPE > 1, 10.0, 1.0), np.full(30, 1e-38)])
def test_scales_without_noise_are_kept(exact):
    counts = np.random.default_rng(0).poisson(3, 30) + 1
    data = pt.Measurement.counts(counts * exact, variances=counts * exact**2)
    assert scales(data) / exact == pytest.approx(1)


@pytest.mark.parametrize("mean_weight", [np.ones(30), SLOPE])
def test_weights_do_not_pull_a_yield_down(mean_weight):
    rng, model = np.random.default_rng(0), pt.Templates({"a": mean_weight}, statistics=False)
    fits = [pt.fit(weighted(rng, 10, mean_weight), model) for _ in range(150)]
    pulls = [(fit.values["a"] - 10 * mean_weight.sum()) / fit.errors["a"] for fit in fits]
    assert (np.mean(pulls), np.std(pulls)) == pytest.approx((0, 1), abs=0.3)
