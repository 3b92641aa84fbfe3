"""Properties that every method must have."""

import numpy as np
import pytest
from scipy.optimize import minimize

import pertinent as pt
from benchmarks.unfolding_panel import line, panel, trial, trial_with_simulations
from pertinent.unfolding import (
    SVD,
    BinByBin,
    IterativeBayes,
    LeastSquares,
    PoissonLikelihood,
    SmoothPrior,
    Tikhonov,
    WienerSVD,
    geometry,
)

FIXED = [
    SmoothPrior(),
    IterativeBayes(3),
    IterativeBayes(30, "flat"),
    Tikhonov(0.02),
    Tikhonov(0.02, "slope", "simulation"),
    SVD(3),
    WienerSVD(1, 0.5),
    LeastSquares(),
    BinByBin(),
    PoissonLikelihood(),
]
FREE_OF_UNITS = [m for m in FIXED if not isinstance(m, Tikhonov)] + [
    Tikhonov(),
    SVD(),
    IterativeBayes(),
]
CASE = line(lambda x: np.exp(-x), lambda x: np.exp(-2 * x * x), 6000, 0.1, 6, 12)
COUNTS = CASE.data(np.random.default_rng(0)).values
MATCHED = np.round(CASE.response.matrix * 9000 * CASE.response.simulated) + 1
MISSED, FAKES = np.full(6, 900.0), np.linspace(100, 600, 12).round()
BINS = {"truth_bins": CASE.response.truth_bins, "reco_bins": CASE.response.reco_bins}


def each(methods):
    return pytest.mark.parametrize("method", methods, ids=lambda method: method.label)


def simulated(matched=MATCHED, missed=MISSED, **more):
    return pt.Response.from_counts(matched, missed=missed, **BINS, **more)


@each(FIXED)
def test_jacobian_matches_finite_differences(method):
    response = simulated(fakes=FAKES).changed(matched_variance=None, fakes_variance=None)
    # SmoothPrior's holds its weights and its rough estimate, and both rest at the simulation.
    counts = response.fold(0.2 * response.simulated) if isinstance(method, SmoothPrior) else COUNTS

    def unfolded(values):
        return pt.unfold(pt.Measurement(values, np.sqrt(counts)), response, method)

    steps = 0.01 * np.eye(12)
    slopes = [(unfolded(counts + s).values - unfolded(counts - s).values) / 0.02 for s in steps]
    np.testing.assert_allclose(unfolded(counts).jacobian, np.transpose(slopes), atol=1e-6)


def test_one_smooth_prior_is_the_textbook_posterior():
    matrix, truth = CASE.response.matrix, 900 * CASE.response.simulated
    tilt = np.sqrt(3) * 0.25 * np.linspace(-5 / 6, 5 / 6, 6)
    prior = np.outer(truth, truth) * (1e5 + np.outer(tilt, tilt) + 0.1**2 * np.eye(6))
    posterior = np.linalg.inv(np.linalg.inv(prior) + matrix.T / (matrix @ truth) @ matrix)
    method = SmoothPrior(lengths=1e-3, amplitudes=0.1)
    result = pt.unfold(pt.Measurement.counts(matrix @ truth), CASE.response, method)
    np.testing.assert_allclose(result.band.covariance, posterior, rtol=1e-5)


def test_a_luminosity_error_is_the_same_share_of_every_bin():
    case = panel()["steeply falling"]
    data = case.data(np.random.default_rng(0)).with_sources(
        {"lumi": pt.Shared(0.02, relative=True)}
    )
    result = pt.unfold(data, case.response)
    np.testing.assert_allclose(
        result.covariance(sources="lumi").shifts[0] / result.values, 0.02, rtol=1e-9
    )


def test_the_default_follows_data_far_from_the_simulation():
    case = line(lambda x: np.exp(-2 * x), lambda x: np.exp(-10 * x), 1e5, 0.04)
    error, coverage, _ = trial(case, None, 60, np.random.default_rng(0))
    assert error < 1 and coverage > 0.6


@each([IterativeBayes(3), IterativeBayes(30), LeastSquares(), BinByBin(), Tikhonov(0.02)])
@pytest.mark.parametrize("scale", [None, 0.1])
def test_simulation_statistics_match_finite_differences(method, scale):
    if isinstance(method, IterativeBayes):
        method = IterativeBayes(method.iterations, simulated().simulated)
    data = pt.Measurement(COUNTS, np.sqrt(COUNTS))
    cells = np.append(MATCHED, MISSED)

    def unfolded(counts):
        return pt.unfold(
            data,
            simulated(counts[:-6].reshape(12, 6), counts[-6:], fakes=FAKES, scale=scale),
            method,
        )

    centre = unfolded(cells)
    slopes = np.array(
        [(unfolded(cells + step).values - centre.values) / 1e-3 for step in 1e-3 * np.eye(78)]
    )
    expected = (slopes.T * cells) @ slopes
    # A purity correction also scales the weights, which the first-order error holds fixed.
    loose = scale is None and isinstance(method, LeastSquares | Tikhonov)
    ours = np.asarray(centre.covariance(sources="response"))
    np.testing.assert_allclose(ours, expected, atol=(2e-2 if loose else 1e-5) * expected.max())


@each(FREE_OF_UNITS)
@pytest.mark.parametrize("unit", [1e-38, 1e20])
def test_units_do_not_matter(method, unit):
    def unfolded(factor):
        sources = {"stat": pt.Poisson(factor), "norm": pt.Shared(0.1, relative=True)}
        return pt.unfold(pt.Measurement(COUNTS * factor, sources), simulated(), method)

    plain, scaled = unfolded(1.0), unfolded(unit)
    np.testing.assert_allclose(scaled.values / unit, plain.values, rtol=1e-5)
    np.testing.assert_allclose(scaled.errors / unit, plain.errors, rtol=1e-5)
    np.testing.assert_allclose(np.divide(scaled.interval(), unit), plain.interval(), rtol=1e-5)


@each([m for m in FIXED if not isinstance(m, BinByBin)])
def test_order_of_bins_does_not_matter(method):
    rng = np.random.default_rng(1)
    reco, truth = rng.permutation(12), rng.permutation(6)
    shuffled = pt.Response.from_counts(
        MATCHED[reco][:, truth], missed=MISSED[truth], truth_bins=BINS["truth_bins"].select(truth)
    )
    plain = pt.unfold(pt.Measurement.counts(COUNTS), simulated(), method)
    other = pt.unfold(pt.Measurement.counts(COUNTS[reco]), shuffled, method)
    np.testing.assert_allclose(other.values, plain.values[truth], rtol=1e-5)
    np.testing.assert_allclose(other.interval()[1], plain.interval()[1][truth], rtol=1e-5)


CHOSEN = [
    kind(choose=choose)
    for kind in (Tikhonov, SVD, IterativeBayes)
    for choose in ("error", "l-curve", "gcv", "sure", "correlation", "coverage")
]


@each(FIXED + CHOSEN)
@pytest.mark.parametrize("moving", [True, False])
def test_a_batch_equals_its_rows(method, moving):
    rows, response = (
        np.random.default_rng(2).poisson(COUNTS, (3, 12)).astype(float),
        simulated(fakes=FAKES),
    )
    source = pt.Poisson() if moving else pt.Independent(np.sqrt(COUNTS))
    singles = [pt.unfold(pt.Measurement(row, {"stat": source}), response, method) for row in rows]
    observed = singles[0].origin.problem.observed(rows)
    solution = method.prepare(response)(observed)
    np.testing.assert_allclose(solution.values, [single.values for single in singles], rtol=1e-7)
    upper = observed.band(solution).interval(solution.values, 0.95)[1]
    np.testing.assert_allclose(upper, [single.interval(0.95)[1] for single in singles], rtol=1e-7)


@each(FIXED)
def test_correlated_input_with_a_negative_bin(method):
    background = np.full(12, 20.0)
    counts = np.append(COUNTS[:-1] + 20, 15)
    covariance = np.sqrt(np.outer(counts, counts)) * 0.3 ** np.abs(
        np.subtract.outer(range(12), range(12))
    )
    subtracted = pt.unfold(pt.Measurement(counts - background, covariance), CASE.response, method)
    inside = pt.unfold(
        pt.Measurement(counts, covariance), CASE.response, method, background=background
    )
    np.testing.assert_allclose(subtracted.values, inside.values)
    np.testing.assert_allclose(
        inside.covariance(), inside.jacobian @ covariance @ inside.jacobian.T, atol=1e-7
    )


@each([SmoothPrior(), Tikhonov(0.05), SVD(2)])
@pytest.mark.parametrize("dense", [False, True])
def test_a_shared_normalisation_does_not_shrink_the_spectrum(method, dense):
    norm = pt.Matrix(np.full((12, 12), 0.09) + np.diag(1 / COUNTS), relative=True)
    sources = (
        {"all": norm} if dense else {"stat": pt.Poisson(), "norm": pt.Shared(0.3, relative=True)}
    )
    result = pt.unfold(pt.Measurement(COUNTS, sources), CASE.response, method).integral()
    assert result.values[0] == pytest.approx(CASE.truth.sum(), rel=0.04)
    assert (result.interval()[1] / result.values)[0] == pytest.approx(1.3, abs=0.05)


@each([SmoothPrior(), IterativeBayes(5), Tikhonov(0.02), SVD(3), WienerSVD()])
def test_fewer_readings_than_bins_widen_the_intervals(method):
    case = line(lambda x: np.exp(-x), lambda x: np.exp(-2 * x * x), 1e5, 0.1, 16, 5)
    result = pt.unfold(case.data(np.random.default_rng(0)), case.response, method)
    lower, upper = result.interval(0.95)
    assert result.covariance().rank <= 5
    assert np.mean((lower < case.truth) & (case.truth < upper)) > 0.85


@each([LeastSquares(), PoissonLikelihood()])
def test_unregularised_methods_refuse_fewer_readings_than_bins(method):
    with pytest.raises(pt.InputError, match="fewer reco bins"):
        pt.unfold(
            pt.Measurement.counts([50, 60]), pt.Response([[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]]), method
        )


@each([SmoothPrior(), Tikhonov(), SVD(), LeastSquares(), PoissonLikelihood()])
def test_normalised_data_keep_their_exactly_known_sum(method):
    shares = COUNTS / COUNTS.sum()
    data = pt.Measurement(shares, (np.diag(shares) - np.outer(shares, shares)) / COUNTS.sum())
    assert pt.unfold(data, CASE.response, method).refolding.prediction.sum() == pytest.approx(
        1, abs=1e-4
    )


@each([SmoothPrior(), IterativeBayes(4), Tikhonov(), SVD(), WienerSVD(), LeastSquares()])
def test_a_bin_that_the_simulation_leaves_empty_stays_empty_and_pulls_no_neighbour(method):
    filled = np.arange(6) != 2
    response = simulated(MATCHED * filled, MISSED * filled)
    result = pt.unfold(
        pt.Measurement.counts(response.fold(50 * response.simulated)), response, method
    )
    np.testing.assert_allclose(result.values, 50 * response.simulated, rtol=0.02, atol=1e-3)


@each([SmoothPrior(), LeastSquares()])
def test_a_few_counts_are_not_weighted_down(method):
    case = line(lambda x: np.exp(-x), lambda x: np.exp(-2 * x), 15, 0.08, 4, 16)
    result = pt.unfold(case.data(np.random.default_rng(0)), case.response, method).integral()
    study = pt.ensemble(result, 2000, truth=case.truth, rng=0, errors=False)
    assert abs(study.bias[0]) < 0.1 * study.spread[0]


def test_bayes_refuses_where_its_probabilities_turn_negative():
    data = pt.Measurement([100, -60, -50], 30.0)
    with pytest.raises(pt.InputError, match="Negative bins"):
        pt.unfold(data, pt.Response(0.8 * np.eye(3) + 0.05), IterativeBayes(4))


def test_bayes_keeps_the_error_of_an_empty_bin():
    result = pt.unfold(
        pt.Measurement([9.0, 0.0], [3.0, 1.0]), pt.Response(0.5 * np.eye(2)), IterativeBayes(4)
    )
    np.testing.assert_allclose([result.values, result.errors], [[18, 0], [6, 2]])


def test_poisson_likelihood_finds_the_constrained_maximum():
    case = line(lambda x: 1 + x, lambda x: np.exp(-5 * x), 60, 0.1, 6, 12)
    matrix, rng = case.response.matrix, np.random.default_rng(4)
    at_zero = 0
    for _ in range(10):
        counts = rng.poisson(matrix @ case.truth + 0.5)

        def cost(x, counts=counts):
            return np.sum(matrix @ x + 0.5 - counts * np.log(matrix @ x + 0.5))

        result = pt.unfold(
            pt.Measurement.counts(counts), case.response, PoissonLikelihood(), background=0.5
        )
        best = minimize(cost, np.full(6, 10.0), bounds=[(0, None)] * 6, tol=1e-13)
        assert cost(result.values) < best.fun + 1e-6
        at_zero += np.sum(result.values == 0)
    assert at_zero > 5


def test_penalties_follow_every_axis_of_grids_and_boxes():
    edges = (np.arange(4.0), np.arange(5.0))
    response = pt.Response(np.eye(12), truth_bins=edges)
    along = [
        np.kron(np.diff(np.eye(3), 2, axis=0), np.eye(4)),
        np.kron(np.eye(3), np.diff(np.eye(4), 2, axis=0)),
    ]
    np.testing.assert_array_equal(geometry.curvatures(response), np.concatenate(along) / 2)
    boxes = np.array([[[0, 1], [0, 2]], [[1, 2], [0, 1]], [[1, 2], [1, 2]]])
    slopes = geometry.slopes(pt.Response(np.eye(3), truth_bins=boxes))
    np.testing.assert_array_equal(slopes, [[-1, 1, 0], [-1, 0, 1], [0, -1, 1]])


def test_the_scan_of_strengths_agrees_with_single_solutions():
    data = pt.Measurement(COUNTS, np.sqrt(COUNTS))
    details = pt.unfold(data, CASE.response, Tikhonov(choose="sure")).details
    for strength, score in zip(details["candidates"][::9], details["scores"][::9], strict=True):
        check = pt.unfold(data, CASE.response, Tikhonov(strength)).refolding
        assert score == pytest.approx(check.chi2 + 2 * check.freedom - 12, abs=1e-5)


def test_the_default_covers_and_beats_four_iterations():
    rng, ratios = np.random.default_rng(0), []
    for case in panel().values():
        error, coverage, failed = trial(case, None, 100, rng)
        assert 0.62 < coverage < 0.87 and not failed
        ratios.append(error / trial(case, IterativeBayes(4), 100, rng, intervals=False)[0])
    assert np.prod(ratios) < 1


def test_the_default_covers_although_the_simulated_spectrum_is_noisy():
    rng = np.random.default_rng(0)
    assert trial_with_simulations(panel()["steeply falling"], None, 1, 60, rng)[1] > 0.64


@each(FIXED)
@pytest.mark.parametrize("source", [pt.Poisson(), pt.Independent(np.sqrt(COUNTS))])
@pytest.mark.parametrize("more", [{}, {"norm": pt.Shared(0.1, relative=True)}])
def test_the_quick_covariance_is_the_sum_of_the_sources(method, source, more):
    response = simulated(fakes=FAKES).changed(matched_variance=None, fakes_variance=None)
    data = pt.Measurement(COUNTS, {"stat": source, **more})
    result = pt.unfold(data, response, method)
    quick = np.asarray(result.covariance())
    expected = result.jacobian @ np.asarray(data.covariance()) @ result.jacobian.T
    np.testing.assert_allclose(quick, expected, atol=1e-9 * quick.max())


def test_poisson_likelihood_solves_the_score_equations_inside_the_bounds():
    result = pt.unfold(pt.Measurement.counts(COUNTS), CASE.response, PoissonLikelihood())
    score = (COUNTS / CASE.response.fold(result.values) - 1) @ CASE.response.matrix
    np.testing.assert_allclose(score, 0, atol=1e-7)


def test_bin_by_bin_ignores_reco_bins_outside_the_truth():
    matrix = [[0.1, 0.0], [0.3, 0.1], [0.3, 0.1], [0.1, 0.6]]
    response = pt.Response(matrix, truth_bins=[0, 2, 3], reco_bins=[-1, 0, 1, 2, 3])
    result = pt.unfold(pt.Measurement.counts([999, 30, 34, 49]), response, BinByBin())
    np.testing.assert_allclose([result.values, result.errors], [[80, 70], [10, 10]])


def test_the_default_needs_no_simulated_spectrum():
    case = panel()["steeply falling"]
    bare = case._replace(response=pt.Response(case.response.matrix))
    error, coverage, _ = trial(bare, None, 100, np.random.default_rng(0))
    assert error < 1.6 and 0.6 < coverage < 0.9


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: IterativeBayes(0), "whole number"),
        (lambda: IterativeBayes(2.5), "whole number"),
        (lambda: IterativeBayes(start="falt"), "'flat'"),
        (lambda: Tikhonov(-1), "zero or more"),
        (lambda: Tikhonov(choose="lcurve"), "'l-curve'"),
        (lambda: WienerSVD(3), "0, 1 or 2"),
        (lambda: SVD(7).prepare(CASE.response), "6 modes"),
        (lambda: BinByBin().prepare(pt.Response(np.ones((3, 2)))), "whole reco bins"),
        (lambda: SmoothPrior(lengths=[0]), "positive"),
    ],
)
def test_bad_settings_name_their_cause(make, words):
    with pytest.raises(pt.InputError, match=words):
        make()
