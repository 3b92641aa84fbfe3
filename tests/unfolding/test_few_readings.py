"""SSR, GRAVEL and MAXED."""

import json

import numpy as np
import pytest

import pertinent as pt
from pertinent import ssr
from pertinent.unfolding import GRAVEL, MAXED, SSR, multiplicative

EDGES = np.logspace(-9, 1, 41)
PLACE = np.linspace(0, 1, 40)
MATRIX = np.exp(-0.5 * ((PLACE - np.linspace(0, 1, 8)[:, None]) / 0.2) ** 2)
TRUTH = 1 + 6 * np.exp(-0.5 * ((PLACE - 0.8) / 0.08) ** 2) + 3 * np.exp(-50 * (PLACE - 0.2) ** 2)
RESPONSE = pt.Response(MATRIX, truth_bins=EDGES)
METHODS = pytest.mark.parametrize("method", [SSR(), GRAVEL(), MAXED()], ids=lambda m: m.label)


def readings(seed=0):
    return MATRIX @ TRUTH * np.random.default_rng(seed).normal(1, 0.02, 8)


def unfolded(values, method, response=RESPONSE, errors=None):
    errors = pt.Independent(0.02, relative=True) if errors is None else errors
    return pt.unfold(pt.Measurement(values, errors), response, method)


@METHODS
def test_a_positive_spectrum_gives_back_the_readings(method):
    result = unfolded(readings(), method)
    assert result.values.min() > 0
    assert np.mean((MATRIX @ result.values / readings() - 1) ** 2) / 0.02**2 < 1.2
    assert result.values.sum() == pytest.approx(TRUTH.sum(), rel=0.05)


@METHODS
def test_units_and_the_order_of_the_readings_do_not_matter(method):
    values = unfolded(readings(), method).values
    order = np.random.default_rng(0).permutation(8)
    other = pt.Response(MATRIX[order], truth_bins=EDGES * 1e6)
    if not isinstance(method, SSR):  # whose run test looks at that order
        np.testing.assert_allclose(unfolded(readings()[order], method, other).values, values, 1e-5)
    for factor in (1e-38, 1e20):
        np.testing.assert_allclose(
            unfolded(factor * readings(), method).values / factor, values, 1e-5
        )


@METHODS
def test_a_batch_equals_single_rows_and_a_bad_row_fails_alone(method):
    rows = np.array([readings(0), readings(1) * [-1, *[1] * 7], readings(2)])
    origin = unfolded(rows[0], method).origin
    solution = origin.solve(origin.problem.observed(rows))
    assert list(solution.status > 0) == [False, True, False]
    np.testing.assert_allclose(solution.values[2], unfolded(rows[2], method).values, 1e-6)
    with pytest.raises(pt.InputError, match="not negative"):
        unfolded(rows[1], method)


@METHODS
def test_an_uncertain_reading_counts_for_little(method):
    values, errors = readings(), 0.02 * readings()
    values[3], errors[3] = 2 * values[3], 3 * values[3]
    folded = MATRIX @ unfolded(values, method, errors=errors).values
    assert folded[3] == pytest.approx(readings()[3], rel=0.15)


@pytest.mark.parametrize("kernel", ["alternate", "gravel"])
def test_tangents_match_finite_differences(kernel):
    sigma, half = 0.02 * readings(), np.full(40, 0.5)

    def run(values, rows=0):
        spectrum, tangent = np.ones(40), np.zeros((rows, 40))
        more = ((half, half, 3, 8, 2), 3, 30, 0.0, 0.0, 20) if kernel == "alternate" else (0.0, 50)
        getattr(multiplicative, kernel)(MATRIX, values, sigma, 1 / sigma, spectrum, tangent, *more)
        return tangent if rows else spectrum

    slopes = [(run(readings() + h) - run(readings() - h)) / 2e-6 for h in 1e-6 * np.eye(8)]
    np.testing.assert_allclose(run(readings(), 8), slopes, atol=1e-6)


def test_maxed_is_the_constrained_entropy_maximum_with_its_derivative():
    from scipy.optimize import minimize

    values, sigma = readings(), 0.02 * readings()
    result = unfolded(values, MAXED(), errors=sigma)
    folded = MATRIX.sum(axis=1) / sigma
    default = folded @ (values / sigma) / (folded @ folded)
    fits = {"type": "ineq", "fun": lambda f: 8 - np.sum(((MATRIX @ f - values) / sigma) ** 2)}
    direct = minimize(
        lambda f: np.sum(f * np.log(f / default) - f), TRUTH, bounds=[(1e-9, None)] * 40,
        constraints=fits, method="SLSQP", tol=1e-12, options={"maxiter": 500},
    )  # fmt: skip
    np.testing.assert_allclose(result.values, direct.x, rtol=1e-3)
    step = 1e-3 * np.eye(8)[2]
    up, down = (unfolded(values + h, MAXED(), errors=sigma).values for h in (step, -step))
    np.testing.assert_allclose(result.jacobian[:, 2], (up - down) / 2e-3, atol=1e-4)


def test_maxed_keeps_a_default_that_fits_and_survives_readings_that_nothing_fits():
    response = pt.Response(MATRIX, truth_bins=EDGES, simulated=TRUTH / 7)
    np.testing.assert_allclose(unfolded(MATRIX @ TRUTH, MAXED(), response).values, TRUTH)
    result = unfolded(readings() * [1, 1, 1, 10, 1, 1, 1, 1], MAXED())
    assert result.details["chi2_per_reading"] > 10
    assert "poor_refolding" in [finding.code for finding in result.findings]


def test_one_gravel_step_follows_its_formula():
    values, start = readings(), np.ones(40)
    weights = MATRIX * start / (MATRIX @ start)[:, None]
    expected = np.exp(np.log(values / (MATRIX @ start)) @ weights / weights.sum(axis=0))
    np.testing.assert_allclose(unfolded(values, GRAVEL(iterations=1)).values, expected)


@pytest.mark.parametrize("sweeps", [1, 3])
def test_the_sweep_is_that_of_a_curve(sweeps):
    spectrum, half = TRUTH * np.random.default_rng(0).uniform(0.9, 1.1, 40), np.full(40, 0.5)
    expected = ssr.sweep(None, spectrum, spectrum, threshold=2, sweeps=sweeps)
    scratch = np.empty(40), np.empty(40, np.int64)
    multiplicative.smooth(spectrum, np.zeros((0, 40)), half, half, 2, 8, sweeps, *scratch)
    np.testing.assert_allclose(spectrum, expected)


def test_one_round_matches_the_reference(shared):
    reference = json.loads((shared / "reference/ssr/unfolding.json").read_text())
    for case in (case for case in reference["cases"] if case["iterations"] == 1):
        E, A, b = (np.array(reference["data"][case["data"]][key]) for key in "EAb")
        # The reference interpolates in E, weighs readings alike, and drops the constraint at the
        # ends; with the constraint out of reach in both, the first bins must agree.
        right = np.concatenate([[0], np.diff(E)[:-1] / (E[2:] - E[:-2]), [0]])
        spectrum, reach = np.ones(len(E)), ssr.run_quantile(len(E))
        sweep = (1 - right, right, 99, reach, 1)
        multiplicative.alternate(
            A, b, b, np.ones(len(b)), spectrum, np.zeros((0, len(E))), sweep, 1, 1, 0.0, 0.0, 0
        )
        np.testing.assert_allclose(spectrum[:reach], case["bssunfold"]["spectrum"][:reach], 1e-9)


def test_a_spectrum_flat_in_lethargy_stays_so_on_any_grid():
    edges = 10 ** np.sort(np.random.default_rng(0).uniform(-9, 1, 41))
    flat = np.diff(np.log(edges))
    result = unfolded(MATRIX @ flat, SSR(), pt.Response(MATRIX, truth_bins=edges))
    np.testing.assert_allclose(result.values, flat)
    assert result.details["converged"]


def test_the_ladder_and_a_fixed_threshold():
    details = unfolded(readings(), SSR()).details
    ladder = details["ladder"]
    assert [rung["threshold"] for rung in ladder] == list(range(5, 5 - len(ladder), -1))
    assert details["extrema"] <= ladder[0]["extrema"]
    assert (details["run_quantile"], details["partial_sum_test"]) == (8, "untestable")
    assert [r["threshold"] for r in unfolded(readings(), SSR(1)).details["ladder"]] == [1]


def test_ssr_works_from_three_readings():
    rows = [0, 4, 7]
    result = unfolded(readings()[rows], SSR(), pt.Response(MATRIX[rows], truth_bins=EDGES))
    assert result.details["run_test"] == "untestable"
    assert result.details["chi2_per_reading"] < 1
    with pytest.raises(pt.InputError, match="needs 3 readings"):
        unfolded(readings()[:2], SSR(), pt.Response(MATRIX[:2], truth_bins=EDGES))
