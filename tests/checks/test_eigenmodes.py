import numpy as np
import pytest
from scipy import stats

import pertinent as pt
from pertinent.checks.eigenmodes import Basis, quantiles, sidak
from pertinent.checks.tails import Mixture, count_pulls, left_out
from pertinent.core.covariance import Covariance


def random_covariance(rng, size=8):
    root = rng.normal(size=(size, 2 * size))
    return root @ root.T


def modes_of(matrix, residual, name=None):
    basis = Basis(Covariance(matrix=matrix), name)
    return basis.modes(basis.project(residual))


def test_modes_are_those_of_a_plain_eigendecomposition():
    rng = np.random.default_rng(0)
    matrix, residual = random_covariance(rng), rng.normal(size=8)
    values, vectors = np.linalg.eigh(matrix)
    modes = modes_of(matrix, residual)
    np.testing.assert_allclose(modes.chi2, ((residual @ vectors) ** 2 / values)[::-1])
    np.testing.assert_allclose(modes.variances, values[::-1])
    assert modes.p_value == pytest.approx(1 - stats.chi2.cdf(modes.chi2.max(), 1) ** 8)


@pytest.mark.parametrize("name", ["covariance", "correlation", "bins"])
def test_terms_add_up_even_when_units_differ_wildly(name):
    rng = np.random.default_rng(1)
    matrix, residual = random_covariance(rng), rng.normal(size=8)
    units = 10.0 ** rng.uniform(-45, -30, 8)
    modes = modes_of(matrix * np.outer(units, units), residual * units, name)
    assert modes.chi2.sum() == pytest.approx(residual @ np.linalg.solve(matrix, residual))


def test_correlation_basis_ignores_units_and_order():
    rng = np.random.default_rng(2)
    matrix, residual = random_covariance(rng), rng.normal(size=8)
    units, order = rng.uniform(0.01, 100, 8), rng.permutation(8)
    changed = (matrix * np.outer(units, units))[order][:, order], (residual * units)[order]
    expected = modes_of(matrix, residual, "correlation").pulls
    np.testing.assert_allclose(modes_of(*changed, "correlation").pulls, expected)


def test_singular_covariance_has_as_many_modes_as_its_rank():
    rng = np.random.default_rng(3)
    root, pulls = rng.normal(size=(8, 3)), rng.normal(size=3)
    modes = modes_of(root @ root.T, root @ pulls)
    assert (len(modes), modes.tests) == (3, 3)
    assert modes.chi2.sum() == pytest.approx(pulls @ pulls)


def test_equal_eigenvalues_keep_an_outlier_in_one_mode():
    modes = modes_of(np.eye(40) + 4.0, 6 * np.eye(40)[17])
    assert modes.largest > 30
    assert list(modes.bins()) == [17]


def test_sidak_keeps_its_digits():
    assert sidak(4.2e-12, 69) == pytest.approx(69 * 4.2e-12, rel=1e-9)
    assert sidak([0.0, 1.0], 3).tolist() == [0.0, 1.0]


def test_quantiles_are_finite_and_keep_the_order():
    expected = stats.chi2.ppf(np.array([2.5, 0.5, 1.5]) / 3, 1)
    np.testing.assert_allclose(quantiles(np.array([50.0, 0.1, 2.0])), expected)


def test_unknown_basis_and_too_many_bins_are_refused():
    with pytest.raises(pt.InputError, match="Did you mean 'correlation'"):
        Basis(Covariance(np.ones(3)), "corelation")
    with pytest.raises(pt.InputError, match="5,000 bins at most"):
        Basis(Covariance(np.ones(6000)), "covariance")


def test_count_pulls_are_mid_p_values():
    counts = np.arange(6.0)
    mid = stats.poisson.cdf(counts, 1.3) - stats.poisson.pmf(counts, 1.3) / 2
    np.testing.assert_allclose(count_pulls(counts, 1.3), stats.norm.ppf(mid))


def test_one_throw_gives_a_noncentral_chi2():
    mixture = Mixture(np.full((1, 20), 0.7), np.eye(20))
    assert mixture.chi2_p_value(48) == pytest.approx(stats.ncx2.sf(48, 20, 20 * 0.49), rel=0.02)
    assert mixture.mode_p_value(3.5) == pytest.approx(1 - stats.ncx2.cdf(3.5**2, 1, 0.49) ** 20)


def test_left_out_is_the_chi2_without_that_throw():
    deviation, own = np.array([1.0, -2.0, 0.5]), np.array([0.3, -0.6, 0.2])
    expected = deviation @ np.linalg.solve(np.eye(3) - np.outer(own, own), deviation)
    assert np.sum(left_out(deviation[None], own[None]) ** 2) == pytest.approx(expected)
