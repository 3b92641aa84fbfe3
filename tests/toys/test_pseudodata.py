import numpy as np
import pytest
from scipy import stats

import pertinent as pt
from pertinent import toys
from pertinent.toys.counts import Counter


def drawn(data, truth, count=40_000):
    return toys.draw([data], [truth], count, np.random.default_rng(0))[0].values


def test_counts_follow_the_poisson_distribution_into_its_tails():
    rates = np.array([0, 1e-3, 0.3, np.log(2), 2.5, 11, 30, 31, 400])
    counts = Counter(rates).draw(400_000, np.random.default_rng(1))
    assert not counts[:, 0].any()
    for rate, column in zip(rates[1:], counts.T[1:], strict=True):
        seen = np.bincount(column.astype(int))
        expected = len(column) * stats.poisson.pmf(np.arange(len(seen)), rate)
        assert np.all(np.abs(seen - expected) < 4.5 * np.sqrt(expected) + 2)
    assert np.abs(np.corrcoef(counts.T[1:]) - np.eye(8)).max() < 0.007


def test_huge_rates_are_drawn():
    values = drawn(pt.Measurement.counts([1e20, 3]), [1e20, 3], 4000)
    assert values.std(axis=0) == pytest.approx([1e10, 3**0.5], rel=0.05)


@pytest.mark.parametrize("unit", [1, 1e-38])
def test_sources_are_evaluated_at_the_truth(unit):
    sources = {
        "stat": pt.Independent(0.1, relative=True),
        "norm": pt.Shared(0.2, relative=True),
        "other": pt.Matrix(np.array([[1, -0.5], [-0.5, 1]]) * unit**2),
    }
    data, truth = pt.Measurement(np.array([1, 2]) * unit, sources), np.array([10, 20]) * unit
    values = drawn(data, truth) / unit
    assert values.mean(axis=0) == pytest.approx([10, 20], rel=0.005)
    assert np.cov(values.T) == pytest.approx(np.array([[6, 7.5], [7.5, 21]]), rel=0.04)


def test_events_are_counted_about_the_shifted_prediction():
    data = pt.Measurement.counts([5, 5]).with_sources({"norm": pt.Shared(0.2, relative=True)})
    values = drawn(data, [3, 50])
    assert np.array_equal(values, np.round(np.abs(values)))
    assert np.cov(values.T) == pytest.approx(np.array([[3.36, 6], [6, 150]]), rel=0.05)


def test_weighted_counts_keep_their_mean_and_variance():
    data = pt.Measurement.counts([20, 1, -2], variances=[50, 9, 8])
    values = drawn(data, data.values)
    assert values.mean(axis=0) == pytest.approx(data.values, abs=0.1)
    assert values.var(axis=0) == pytest.approx([50, 9, 8], rel=0.04)


def test_a_shared_source_is_drawn_once_for_all():
    data = pt.Measurement([1.0], {"stat": pt.Independent(0.1), "norm": pt.Shared(0.3)})
    for shared, expected in ((["norm"], 0.9), ([], 0)):
        a, b = toys.draw([data, data], [[1], [1]], 20_000, np.random.default_rng(0), shared)
        assert np.corrcoef(a.values.T, b.values.T)[0, 1] == pytest.approx(expected, abs=0.02)


def test_the_truth_is_smeared():
    data = pt.Measurement([1, 1], [1e-9, 1e-9], smearing=[[0.8, 0.2], [0.2, 0.8]])
    assert drawn(data, [10, 0], 1)[0] == pytest.approx([8, 2])


def test_a_negative_rate_is_refused():
    with pytest.raises(pt.InputError, match="bin 1"):
        drawn(pt.Measurement.counts([1, 1]), [1, -1])
