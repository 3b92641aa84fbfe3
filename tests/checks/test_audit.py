import numpy as np
import pytest

import pertinent as pt
from pertinent.checks.audit import guard

Y = np.array([50.0, 31, 22, 9, 4, 1.5])
SIGMA = np.array([3.0, 0.9, 2.5, 0.5, 0.8, 0.2])
CORRELATION = 0.4 ** np.abs(np.subtract.outer(np.arange(6), np.arange(6)))
V = CORRELATION * np.outer(SIGMA, SIGMA)


def codes(data):
    return [finding.code for finding in pt.audit(data)]


@pytest.mark.parametrize("unit", [1e-38, 1, 1e20])
def test_a_sound_release_is_clean_in_any_unit(unit):
    data = pt.Measurement(Y * unit, V * unit**2, quoted=SIGMA * unit)
    assert codes(data) == guard(data) == []


def test_quoted_error_40_against_a_diagonal_of_1():
    data = pt.Measurement([400.0], [[1.0]], quoted=[40.0])
    (finding,) = pt.audit(data)
    assert finding.numbers["factor"] == 40 and "40 times" in finding.message
    with pytest.raises(pt.InputError, match="40 times"):
        pt.fit(data, "mu")


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        (V * 1e76, "by 1e-76"),
        (V / np.outer(Y, Y), "relative = true"),
        (V / np.outer(Y, Y) * 1e4, "squared percent"),
        (np.linalg.inv(V), "inverse"),
        (np.diag(SIGMA**0.5), "variances"),
        (np.diag(SIGMA), "holds errors"),
        (CORRELATION, "holds correlations"),
        (CORRELATION * 100, "holds correlations"),
    ],
)
def test_the_likely_slip_is_named(matrix, words):
    if words == "variances":
        data = pt.Measurement(Y, V, quoted=SIGMA**2)
    else:
        data = pt.Measurement(Y, matrix, quoted=SIGMA)
    with pytest.raises(pt.InputError, match=words):
        guard(data)


@pytest.mark.parametrize("factor", [1e76, 1e-76])
def test_a_gross_factor_needs_no_quoted_errors(factor):
    with pytest.raises(pt.InputError, match="different units"):
        pt.fit(pt.Measurement(Y, V * factor), "mu")


def test_a_free_offset_or_a_null_result_is_no_mistake():
    assert guard(pt.Measurement(Y, {"stat": SIGMA, "offset": pt.Shared(1e9)})) == []
    assert guard(pt.Measurement(np.random.default_rng(0).normal(size=20), 1.0)) == []


def test_bins_in_another_order():
    (finding,) = pt.audit(pt.Measurement(Y, V[::-1, ::-1], quoted=SIGMA))
    assert "another order" in finding.message


@pytest.mark.parametrize("digits", [None, 3])
def test_a_normalisation_constraint(digits):
    jacobian = (np.eye(6) - Y[:, None] / Y.sum()) / Y.sum()
    matrix = jacobian @ V @ jacobian.T
    if digits:
        matrix = np.vectorize(lambda v: float(f"{v:.{digits}e}"))(matrix)
    data = pt.Measurement(Y / Y.sum(), matrix)
    assert "normalisation_constraint" in codes(data)
    assert "normalisation_constraint" in [finding.code for finding in guard(data)]
    assert codes(data.select(slice(1, None))) in ([], ["negative_eigenvalue"])
    assert codes(pt.Measurement(Y / Y.sum(), V / Y.sum() ** 2)) == ["normalised_but_not_singular"]


def test_rank_and_empty_bins():
    shifts = np.random.default_rng(0).normal(size=(6, 3))
    assert "singular_covariance" in codes(pt.Measurement(Y, shifts @ shifts.T))
    (finding,) = pt.audit(pt.Measurement(Y, SIGMA * (Y > 2)))
    assert (finding.code, finding.severity) == ("empty_bins", "warning")
    assert codes(pt.Measurement.counts([4, 0, 2])) == []


@pytest.mark.parametrize("seed", range(10))
def test_the_smearing_of_a_regularised_unfolding(seed):
    rng = np.random.default_rng(seed)
    x = np.arange(24)
    truth = 1e4 * np.exp(-x / rng.uniform(4, 10))
    response = np.exp(-0.5 * (np.subtract.outer(x, x) / rng.uniform(0.9, 1.3)) ** 2) / 3
    weighted = response.T / (response @ truth)
    curvature = np.diff(np.eye(24), 2, axis=0) / truth
    unfolding = np.linalg.solve(weighted @ response + 1e3 * curvature.T @ curvature, weighted)
    values, smearing = unfolding @ rng.poisson(response @ truth), unfolding @ response
    covariance = unfolding * (response @ truth) @ unfolding.T

    def found(matrix):
        return {
            c for c in codes(pt.Measurement(values, covariance, smearing=matrix)) if "smear" in c
        }

    assert (found(smearing), found(smearing.T), found(None)) == (
        set(),
        {"smearing_transposed"},
        {"smearing_missing"},
    )


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_covariances_raise_no_alarm(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(3, 80)
    truth = 100 * np.exp(-np.linspace(0, 3, size))
    shifts = truth * 0.1 * np.cos(np.outer(rng.uniform(0, 9, 5), np.linspace(0, 1, size)))
    matrix = np.diag((truth * 10 ** rng.uniform(-2.5, -1)) ** 2) + shifts.T @ shifts
    quoted = [float(f"{error:.1e}") for error in np.sqrt(matrix.diagonal())]
    assert (
        codes(pt.Measurement(rng.multivariate_normal(truth, matrix), matrix, quoted=quoted)) == []
    )


def test_a_matrix_evaluated_at_the_data():
    values = np.random.default_rng(0).normal(10, 1, 40)
    assert codes(pt.Measurement(values, np.eye(40) + 0.04 * np.outer(values, values))) == [
        "covariance_at_data"
    ]
