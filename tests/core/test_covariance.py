import numpy as np
import pytest
from numpy.testing import assert_allclose

import pertinent as pt

STRUCTURES = ["v", "m", "vm", "vs", "ms", "vms"]


def structured(parts, rng, size=7, scale=1.0):
    """A covariance with a (v)ariance, a (m)atrix or (s)hifts, and the same written out."""
    variance = rng.uniform(0.5, 2, size) * scale**2
    root, shifts = rng.normal(size=(size, 2 * size)) * scale, rng.normal(size=(3, size)) * scale
    given = {"v": variance, "m": root @ root.T, "s": shifts}
    dense = {"v": np.diag(variance), "m": root @ root.T, "s": shifts.T @ shifts}
    covariance = pt.Covariance(*(given[part] if part in parts else None for part in "vms"))
    return covariance, sum(dense[part] for part in parts)


@pytest.mark.parametrize("scale", [1.0, 1e-38, 1e20])
@pytest.mark.parametrize("parts", STRUCTURES)
def test_every_structure_agrees_with_dense_algebra(parts, scale):
    rng = np.random.default_rng(0)
    covariance, dense = structured(parts, rng, scale=scale)
    vectors, matrix = rng.normal(size=(4, 7)) * scale, rng.normal(size=(3, 7))
    solved = np.linalg.solve(dense, vectors.T).T
    assert_allclose(np.asarray(covariance), dense)
    assert_allclose(covariance.diagonal(), dense.diagonal())
    assert_allclose(covariance.solve(vectors), solved, rtol=1e-9)
    assert_allclose(covariance.chi2(vectors), np.vecdot(vectors, solved))
    assert_allclose(covariance.dot(vectors), vectors @ dense)
    assert_allclose(covariance.mapped(matrix), matrix @ dense @ matrix.T)
    assert_allclose(covariance.selected(np.array([4, 1])), dense[np.ix_([4, 1], [4, 1])])
    assert covariance.rank == 7


@pytest.mark.parametrize("parts", STRUCTURES)
def test_a_batch_of_scalings_equals_each_alone(parts):
    rng = np.random.default_rng(1)
    covariance, dense = structured(parts, rng)
    scales, vectors = rng.uniform(0.5, 2, (5, 7)), rng.normal(size=(5, 7))
    each = [
        v @ np.linalg.solve(dense * np.outer(s, s), v) for s, v in zip(scales, vectors, strict=True)
    ]
    assert_allclose(covariance.scaled(scales).chi2(vectors), each)


@pytest.mark.parametrize("parts", [*STRUCTURES, "s"])
def test_samples_have_the_covariance(parts):
    rng = np.random.default_rng(2)
    covariance, dense = structured(parts, rng)
    errors = np.sqrt(dense.diagonal())
    gap = np.cov(covariance.sample(40_000, rng).T) - dense
    assert np.abs(gap / np.outer(errors, errors)).max() < 0.03


def test_bins_in_wildly_different_units_lose_nothing():
    rng = np.random.default_rng(3)
    _, dense = structured("m", rng)
    units, vector = np.logspace(-40, 20, 7), rng.normal(size=7)
    mixed = pt.Covariance(matrix=dense * np.outer(units, units))
    assert mixed.rank == 7
    assert mixed.chi2(vector * units) == pytest.approx(vector @ np.linalg.solve(dense, vector))


def test_a_singular_matrix_counts_only_its_rank():
    rng = np.random.default_rng(4)
    root, pulls = rng.normal(size=(9, 4)), rng.normal(size=4)
    for covariance in (pt.Covariance(matrix=root @ root.T), pt.Covariance(shifts=root.T)):
        assert covariance.rank == 4
        assert covariance.chi2(root @ pulls) == pytest.approx(pulls @ pulls)


def test_a_huge_shift_does_not_drown_the_independent_errors():
    covariance = pt.Covariance(np.ones(4), shifts=np.full((1, 4), 1e7))
    assert covariance.chi2([1.0, -1.0, 2.0, -2.0]) == pytest.approx(10)


def test_many_points_stay_low_rank_and_refuse_to_become_dense():
    size = 200_000
    covariance = pt.Covariance(np.ones(size), shifts=np.ones((1, size)))
    assert covariance.chi2(np.ones(size)) == pytest.approx(size / (size + 1))
    with pytest.raises(pt.InputError, match="30,000 bins at most"):
        np.asarray(covariance)
