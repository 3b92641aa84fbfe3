import tracemalloc

import hist
import numpy as np
import pytest

import pertinent as pt
from pertinent.core.response_sources import SimulationStatistics
from pertinent.core.sources import Prediction

EDGES, FINE = np.linspace(0, 1, 5), np.linspace(0, 1, 9)
BINS = {"truth_bins": EDGES, "reco_bins": FINE}


def events(count=4000, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.uniform(-0.2, 1.2, count)
    reco = rng.normal(truth, 0.1)
    reco[rng.random(count) < 0.2] = np.nan
    truth[rng.random(count) < 0.05] = np.nan
    return truth, reco, rng.uniform(0.5, 1.5, count)


def assert_same(a, b):
    for name in (
        "matrix",
        "simulated",
        "fakes",
        "matched_variance",
        "missed_variance",
        "fakes_variance",
    ):
        np.testing.assert_allclose(getattr(a, name), getattr(b, name), rtol=1e-10, err_msg=name)


def filled(weights, *columns):
    axes = [hist.axis.Variable(edges) for edges, _ in columns]
    histogram = hist.Hist(*axes, storage=hist.storage.Weight())
    return histogram.fill(*(values for _, values in columns), weight=weights)


def test_events_outside_a_level_are_misses_and_fakes():
    truth, reco, weights = events()
    response = pt.Response.from_events(truth, reco, weights=weights, **BINS)
    np.testing.assert_allclose(response.simulated, np.histogram(truth, EDGES, weights=weights)[0])
    seen = np.histogram(reco, FINE, weights=weights)[0]
    np.testing.assert_allclose(response.fold(response.simulated), seen)
    stray = ~((truth >= 0) & (truth <= 1))
    squares = np.histogram(reco[stray], FINE, weights=weights[stray] ** 2)[0]
    np.testing.assert_allclose(response.fakes_variance, squares)


def test_chunks_histograms_and_totals_give_the_same_response():
    truth, reco, weights = events()
    whole = pt.Response.from_events(truth, reco, weights=weights, **BINS)
    chunks = zip(*(np.array_split(part, 7) for part in (truth, reco, weights)), strict=True)
    assert_same(pt.Response.from_chunks(chunks, **BINS), whole)
    both = filled(weights, (FINE, reco), (EDGES, truth))
    assert_same(pt.Response.from_counts(both), whole)
    totals = {
        "generated": filled(weights, (EDGES, truth)),
        "reconstructed": filled(weights, (FINE, reco)),
    }
    assert_same(pt.Response.from_counts(both, **totals), whole)


def test_flow_bins_beside_explicit_misses_need_a_decision():
    truth, reco, weights = events()
    lost = np.isnan(reco)
    both = filled(weights[~lost], (FINE, reco[~lost]), (EDGES, truth[~lost]))
    missed = filled(weights[lost], (EDGES, truth[lost]))
    with pytest.raises(pt.InputError, match="flow='add'"):
        pt.Response.from_counts(both, missed=missed)
    whole = pt.Response.from_events(truth, reco, weights=weights, **BINS)
    assert_same(pt.Response.from_counts(both, missed=missed, flow="add"), whole)


def test_two_dimensions_as_columns_boxes_and_a_histogram():
    (x, u, weights), (y, v, _) = events(seed=1), events(seed=2)
    half = np.array([0, 0.5, 1])
    bins = {"truth_bins": (EDGES, half), "reco_bins": (FINE, half)}
    grid = pt.Response.from_events((x, y), np.column_stack([u, v]), weights=weights, **bins)
    assert_same(
        pt.Response.from_counts(filled(weights, (FINE, u), (half, v), (EDGES, x), (half, y))), grid
    )
    boxes = [[[0, 0.5], [0, 1]], [[0.5, 1], [0, 0.5]], [[0.5, 1], [0.5, 1]]]
    coarse = pt.Response.from_events(
        (x, y), (u, v), weights=weights, truth_bins=np.array(boxes), reco_bins=(FINE, half)
    )
    table = grid.simulated.reshape(4, 2)
    np.testing.assert_allclose(coarse.simulated, [table[:2].sum(), *table[2:].sum(axis=0)])


def test_reco_weights_scale_the_efficiency_and_not_the_truth():
    truth, reco, weights = events()
    plain = pt.Response.from_events(truth, reco, weights=weights, **BINS)
    scaled = pt.Response.from_events(
        truth, reco, weights=weights, reco_weights=0.9 * weights, **BINS
    )
    np.testing.assert_allclose(scaled.simulated, plain.simulated)
    np.testing.assert_allclose(scaled.matrix, 0.9 * plain.matrix)


def test_memory_does_not_grow_with_the_events():
    truth = np.broadcast_to(np.float32(0.3), 5_000_000)
    tracemalloc.start()
    response = pt.Response.from_events(truth, truth, **BINS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert response.simulated[1] == len(truth)
    assert peak < 25e6


def test_efficiency_purity_stability_and_condition():
    response = pt.Response.from_counts([[60, 10], [20, 40]], missed=[20, 50], fakes=[30, 0])
    np.testing.assert_allclose(response.efficiency, [0.8, 0.5])
    np.testing.assert_allclose(response.stability, [0.75, 0.8])
    np.testing.assert_allclose(response.purity, [0.6, 40 / 60])
    assert response.condition == pytest.approx(np.linalg.cond(response.matrix))
    assert "corrected by purity" in repr(response)


@pytest.mark.parametrize("scale", [None, 0.5])
def test_statistics_of_a_folded_spectrum_match_resampled_simulations(scale):
    rng = np.random.default_rng(3)
    matched = np.array([[9000, 2000], [3000, 4000], [500, 6000]])
    missed, fakes, truth = np.array([2000, 5000]), np.array([4000, 0, 9000]), np.array([300, 900.0])
    response = pt.Response.from_counts(matched, missed=missed, fakes=fakes, scale=scale)
    folded = [
        pt.Response.from_counts(
            rng.poisson(matched), missed=rng.poisson(missed), fakes=fakes, scale=scale
        ).fold(truth)
        for _ in range(3000)
    ]
    at = Prediction(response.fold(truth), truth)
    ours = np.asarray(SimulationStatistics(response).covariance(at, at.values))
    np.testing.assert_allclose(ours, np.cov(np.transpose(folded)), atol=0.08 * ours.max())


def test_weighted_counts_without_variances_get_no_invented_statistics():
    response = pt.Response.from_counts([[0.8, 0.2], [0.2, 0.8]])
    assert response.matched_variance is None
    assert [finding.code for finding in response.findings] == ["no_simulation_statistics"]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pt.Response([[1, np.nan], [0, 1]]), r"bin \(0, 1\)"),
        (lambda: pt.Response(np.ones((4, 8)), **BINS), "transpose"),
        (lambda: pt.Response([1, 2]), "no matrix"),
        (lambda: pt.Response(np.zeros((2, 2))), "all zeros"),
        (lambda: pt.Response.from_counts([[5, 1], [1, 5]], missed=[1, 2, 3]), "missed"),
        (lambda: pt.Response.from_counts([[5, -1], [1, 5]]), "matched_variance"),
        (
            lambda: pt.Response.from_counts([[5, 1], [1, 5]], generated=[9, 4]),
            "less than the matched",
        ),
        (lambda: pt.Response.from_counts([[5, 1], [1, 5]], scale=0), "positive"),
        (lambda: pt.Response.from_events([0.1, 0.2], [0.1], **BINS), "NaN where"),
        (lambda: pt.Response.from_events([0.1], [0.1], weights=[np.nan], **BINS), "Event 0"),
        (
            lambda: pt.Response.from_counts(filled(1, (EDGES, [0.1]), (FINE, [0.1])), **BINS),
            "come first",
        ),
    ],
)
def test_bad_input_names_its_cause(make, words):
    with pytest.raises(pt.InputError, match=words):
        make()


def test_counts_given_as_probabilities_are_pointed_out():
    assert [f.code for f in pt.Response([[80, 10], [10, 70]]).findings] == ["response_like_counts"]
    assert not pt.Response(np.eye(2)).findings and not pt.Response([[2.5, 0.3]]).findings
