import numpy as np
import pytest

from pertinent import InputError, ssr
from pertinent.ssr.surfaces import relax_surface


def hills(seed, n=400):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-2, 2, (n, 2))
    truth = 3 * np.sin(points[:, 0]) * np.cos(points[:, 1])
    return points, truth + rng.normal(size=n), truth


def test_start_sweeps_diagnostic_and_predictions_match_the_reference(ssr_reference):
    reference = ssr_reference("surfaces")
    for case in reference["cases"]:
        data, theirs = reference["data"][case["data"]], case["sisireg"]
        sites, z = np.array(data["sites"]), np.array(data["z"])
        k = case["k"] or ssr.run_quantile(len(z)) / 2
        threshold = case["threshold"] or ssr.partial_sum_quantile(len(z), 4 * k)
        values = relax_surface(sites, z, k, threshold, case["sweeps"])[0]
        np.testing.assert_allclose(values, theirs["mu"], atol=1e-9 if case["sweeps"] < 2 else 1e-5)
        if "predict" in theirs:
            means = ssr.quadrant_neighbours(sites, data["at"]).means(theirs["mu"])
            np.testing.assert_allclose(means, theirs["predict"], atol=1e-9)
            sums = ssr.partial_sums(sites, z - theirs["mu"], 10)
            np.testing.assert_array_equal(sums.largest, theirs["diagnostic"])
        if "predict_patch" in theirs:  # the rest fall under sisireg's unit-dependent exceptions
            patch = ssr.patch_means(sites, theirs["mu"], data["at"])
            assert np.sum(np.abs(patch - np.array(theirs["predict_patch"], float)) < 1e-9) >= 10


def test_quadrant_search_agrees_with_brute_force():
    rng = np.random.default_rng(0)
    sites = rng.integers(0, 25, (300, 2)).astype(float)
    at = np.vstack([sites[:50], rng.uniform(-5, 30, (50, 2))])
    found = ssr.quadrant_neighbours(sites, at)
    for index, centre in enumerate(at):
        u, v = (sites - centre).T
        quadrants = [(u > 0) & (v >= 0), (u <= 0) & (v > 0), (u < 0) & (v <= 0), (u >= 0) & (v < 0)]
        squares = np.where(quadrants, u**2 + v**2, np.inf)
        nearest = np.isfinite(squares) & (squares == squares.min(axis=1, keepdims=True))
        assert sorted(found[index]) == list(np.flatnonzero(nearest.any(axis=0)))


@pytest.mark.parametrize("grid", [False, True])
def test_units_and_row_order_do_not_matter(grid):
    points, z, _ = hills(1)
    if grid:
        points = np.indices((20, 20)).reshape(2, -1).T * 0.1
    order = np.random.default_rng(0).permutation(len(z))
    other = ssr.surface(points[order] * [1e6, 3e-4], 1e-38 * z[order])
    np.testing.assert_allclose(
        other.values / 1e-38, ssr.surface(points, z).values[order], atol=1e-5
    )


def test_the_default_removes_most_noise_and_passes_its_diagnostic():
    points, z, truth = hills(2, 2000)
    fit = ssr.surface(points, z)
    assert fit.converged
    assert fit.partial_sums(25).passed
    assert np.std(fit.values - truth) < 0.4


@pytest.mark.parametrize("method", ["mean", "patch"])
def test_prediction_at_a_site_is_its_value(method):
    points, z, _ = hills(3, 100)
    fit = ssr.surface(points, z)
    np.testing.assert_allclose(fit.predict(points, method), fit.values)
    assert np.isnan(fit.predict([1e6, 1e6], method)[0]) == (method == "patch")


def test_the_patch_is_exact_for_a_bilinear_function_on_a_grid():
    sites = np.indices((6, 6)).reshape(2, -1).T * 1e-4
    at = np.random.default_rng(0).uniform(0, 5e-4, (20, 2))
    np.testing.assert_allclose(ssr.patch_means(sites, sites.prod(axis=1), at), at.prod(axis=1))


def test_inverse_distance_mean():
    near = ssr.nearest_neighbours([0.0, 1.0, 3.0], 3)
    assert near.means([9.0, 4.0, 8.0], "inverse")[0] == pytest.approx(5.0)


def test_sites_on_a_line_are_refused():
    with pytest.raises(InputError, match="use curve"):
        ssr.surface(np.column_stack([np.arange(20), np.ones(20)]), np.arange(20))
