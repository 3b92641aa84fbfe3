from itertools import product

import hist
import numpy as np
import pytest

import pertinent as pt
from pertinent.toys import blobel
from pertinent.toys import blobel_training as paper
from pertinent.unfolding import identify_response
from pertinent.unfolding.identification.exchange import d_optimal
from pertinent.unfolding.identification.regression import Regression
from pertinent.unfolding.identification.stepwise import FTest, stepwise

MATRIX = np.array([[0.7, 0.1, 0], [0.2, 0.5, 0], [0, 0.3, 0.2], [0, 0, 0.6], [0.05, 0, 0]])


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(0)
    return paper.simulate(paper.draw_parameters(100, rng), rng)


def varied(count=40, size=3, seed=0):
    return np.random.default_rng(seed).uniform(200, 2000, (count, size))


def textbook(x, y, first, freedom):
    def fitted(chosen):
        row = np.linalg.lstsq(x[:, chosen], y)[0]
        return np.sum((x[:, chosen] @ row - y) ** 2), row

    chosen, size = [first], x.shape[1]
    while True:
        before, chi2 = list(chosen), fitted(chosen)[0]
        better, j = min((fitted([*chosen, j])[0], j) for j in range(size) if j not in chosen)
        if (chi2 - better) / better * (freedom - len(chosen) - 1) > 3.29:
            chosen, chi2 = [*chosen, j], better
        if len(chosen) > 1:
            worse, j = min((fitted([k for k in chosen if k != j])[0], j) for j in chosen)
            if (worse - chi2) / chi2 * (freedom - len(chosen)) < 3.29:
                chosen.remove(j)
        if chosen == before:
            return np.bincount(chosen, fitted(chosen)[1], size)


@pytest.mark.parametrize("freedom", [12, 100])
def test_stepwise_follows_the_papers_equations(pairs, freedom):
    truths, recos = pairs[0], pairs[1][:, :66]
    tables = np.array([np.c_[truths, y].T @ np.c_[truths, y] for y in recos.T])
    first = np.arange(66) % 12  # poor starts, which backward steps must undo
    ours = stepwise(tables, first, FTest(3.29, 3.29, freedom, 100)).coefficients
    expected = [textbook(truths, y, j, freedom) for y, j in zip(recos.T, first, strict=True)]
    np.testing.assert_allclose(ours, expected, atol=1e-9)
    assert np.any(ours[np.arange(66), first] == 0)


def test_the_first_element_is_the_most_correlated(pairs):
    truths, recos = pairs[0], pairs[1][:, :66]
    matrix = identify_response(truths, recos, f_in=1e9).matrix
    best = np.corrcoef(recos.T, truths.T)[:66, 66:].argmax(axis=1)
    np.testing.assert_array_equal(np.nonzero(matrix)[1], best)


@pytest.mark.parametrize("method", ["stepwise", "least_squares"])
def test_exact_pairs_give_the_exact_matrix(method):
    truths = varied()
    response = identify_response(truths, truths @ MATRIX.T, method=method)
    np.testing.assert_allclose(response.matrix, MATRIX, atol=1e-9)
    np.testing.assert_allclose(response.validation.deviations, 0, atol=1e-5)


def test_weights_from_the_model_leave_no_bias_at_low_counts():
    truths = varied(4000) / 200
    recos = np.random.default_rng(1).poisson(truths @ MATRIX.T)
    seen = recos.any(axis=1)
    response = identify_response(truths[seen], recos[seen], method="least_squares", folds=2)
    np.testing.assert_allclose(response.efficiency, MATRIX.sum(axis=0), rtol=0.04)


def test_impulses_are_pooled_and_keep_their_statistics():
    truths, recos = [[100, 0], [0, 200], [100, 0]], [[80, 10], [40, 120], [70, 20]]
    ours = identify_response(truths, recos, method="impulse")
    counted = pt.Response.from_counts([[150, 40], [30, 120]], generated=[200, 200])
    for field in ("matrix", "matched_variance", "missed_variance"):
        np.testing.assert_allclose(getattr(ours, field), getattr(counted, field))


def test_leaving_out_equals_identifying_from_the_rest(pairs):
    response = identify_response(*pairs)
    training, noise = response.training, response.training.noise()
    (without,) = Regression(training, response.settings, noise).matrices_without([np.array([7])])
    rest = training.changed(
        **{k: np.delete(getattr(training, k), 7, 0) for k in ("truths", "recos")}
    )
    direct = Regression(rest, response.settings, np.delete(noise, 7, 0)).matrix()
    np.testing.assert_allclose(without, direct, atol=1e-9)


def test_validation_is_calibrated_for_a_linear_detector():
    truths = varied(400)
    recos = np.random.default_rng(2).poisson(truths @ MATRIX.T)
    response = identify_response(truths, recos, freedom="samples")
    check = response.validation
    assert check.ndf == 3 and check.chi2.mean() == pytest.approx(3, abs=0.35)
    assert np.std(check.deviations / check.errors) == pytest.approx(1, abs=0.06)
    result = pt.unfold(pt.Measurement.counts(recos.mean(axis=0)), response)
    own, stat = (result.covariance(sources=s).diagonal() for s in ("identification", "stat"))
    assert np.all(own < 0.3 * stat) and not response.findings


def test_a_hidden_variation_of_the_detector_becomes_the_responses_error():
    rng, truths = np.random.default_rng(3), 100 * varied(400)
    efficiency = 1 + 0.05 * rng.standard_normal((400, 1))
    response = identify_response(truths, rng.poisson(efficiency * truths @ MATRIX.T))
    for scale in (1, 30):
        result = pt.unfold(pt.Measurement.counts(scale * MATRIX @ truths.mean(axis=0)), response)
        np.testing.assert_allclose(result.errors / result.values, 0.05, rtol=0.2)
    assert [f.code for f in response.findings] == ["validation_failures"]


def test_the_exchange_finds_the_largest_determinant():
    rng = np.random.default_rng(4)
    rows, allowed = rng.random((6, 3, 3)), rng.random((6, 3)) < 0.8
    allowed[:, 0] = True

    def volume(choice):
        return np.linalg.det(rows[range(6), choice].T @ rows[range(6), choice])

    best = max(volume(c) for c in product(range(3), repeat=6) if allowed[range(6), c].all())
    choice = d_optimal(rows, allowed)
    assert allowed[range(6), choice].all() and volume(choice) == pytest.approx(best)


def test_candidates_shrink_the_confidence_ellipsoid(pairs):
    plain, chosen = (identify_response(*pairs, candidates=c, folds=4).matrix for c in (1, 4))
    weights = 1 / np.maximum(pairs[1].mean(axis=0), 1e-9)
    assert np.linalg.det(chosen.T * weights @ chosen) > np.linalg.det(plain.T * weights @ plain)


def test_an_offset_gives_the_tangent_to_a_saturating_detector():
    def detector(truth):
        return truth @ MATRIX.T / (1 + truth @ MATRIX.T / 2000)

    truths, truth = 1000 + varied(60) / 10, np.array([1030.0, 1180, 1100])
    response = identify_response(truths, detector(truths), offset=True, freedom="samples")
    slope = MATRIX / (1 + MATRIX @ truths.mean(axis=0) / 2000)[:, None] ** 2
    np.testing.assert_allclose(response.matrix, slope, atol=0.005)
    result = pt.unfold(pt.Measurement.counts(detector(truth)), response)
    np.testing.assert_allclose(result.values, truth, atol=2)


def test_values_at_points_unfold_and_can_be_fitted():
    points, rng = np.linspace(0, 1, 3), np.random.default_rng(5)
    truths = varied(60)
    response = identify_response(truths, rng.poisson(truths @ MATRIX.T), truth_points=points)
    result = pt.unfold(pt.Measurement.counts(MATRIX @ (500 + 900 * points)), response)
    line = pt.fit(result, "a + b * x")
    assert line.values == pytest.approx({"a": 500, "b": 900}, rel=0.05)


def test_histograms_of_two_dimensions_equal_flat_arrays():
    rng = np.random.default_rng(6)
    truths = rng.poisson(varied(30, 4))
    recos = rng.poisson(truths @ rng.random((4, 6)) / 6)

    def filled(values, shape):
        return hist.Hist(*(hist.axis.Regular(n, 0, 1) for n in shape), data=values.reshape(shape))

    response = identify_response(
        [filled(t, (2, 2)) for t in truths], [filled(r, (2, 3)) for r in recos]
    )
    assert response.truth_bins.shape == (2, 2) and response.reco_bins.shape == (2, 3)
    np.testing.assert_array_equal(response.matrix, identify_response(truths, recos).matrix)


def test_units_and_order_do_not_matter(pairs):
    truths, recos = pairs[0] + 0.5, pairs[1]
    order, unit = np.random.default_rng(7).permutation(12), 1e-38
    plain = identify_response(truths, recos)
    other = identify_response(
        truths[::-1, order], recos[::-1] * unit, variances=recos[::-1] * unit**2
    )
    np.testing.assert_allclose(other.matrix / unit, plain.matrix[:, order], atol=1e-8)
    np.testing.assert_allclose(other.validation.chi2[::-1], plain.validation.chi2, rtol=1e-5)


def test_copies_of_one_spectrum_give_one_element_a_row_and_a_finding():
    truths = np.tile([500.0, 700, 900], (20, 1))
    response = identify_response(truths, np.random.default_rng(8).poisson(truths @ MATRIX.T))
    assert np.count_nonzero(response.matrix, axis=1).tolist() == [1] * 5
    assert "identified_singular" in [f.code for f in response.findings]


def test_a_stored_result_is_whole(pairs, tmp_path):
    response = identify_response(*pairs, truth_bins=blobel.TRUTH_EDGES, offset=True, folds=5)
    result = pt.unfold(pt.Measurement.counts(pairs[1][0]), response)
    pt.write(result, tmp_path / "result.json")
    back = pt.read(tmp_path / "result.json")
    np.testing.assert_allclose(pt.unfold(back.data, back.response).errors, result.errors)
    assert repr(back.response) == repr(response)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"truths": varied().T}, "3 true spectra, but 40 reconstructed"),
        ({"truths": varied()[0]}, "one spectrum a row"),
        ({"truths": -varied()}, r"bin \(0, 0\) of the true spectra"),
        ({"recos": -varied()}, "give their variances"),
        ({"recos": varied() * np.nan}, r"nan in bin \(0, 0\)"),
        ({"variances": varied(40, 2)}, "one variance for each count"),
        ({"truth_bins": [0, 1, 2]}, "There are 2 bins"),
        ({"method": "stepwize"}, "Did you mean 'stepwise'"),
        ({"method": "impulse"}, "spectrum 0 fills several bins"),
        ({"method": "least_squares", "truths": varied()[:, [0, 1, 1]]}, "span 2 directions"),
        ({"f_out": 5}, "f_out ≤ f_in"),
        ({"candidates": 0}, "whole number from 1"),
        ({"truths": varied(2), "recos": varied(2)}, "3 training pairs or more"),
        ({"truths": np.ones((3, 2000)), "recos": np.ones((3, 2000))}, "at most"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(pt.InputError, match=message):
        identify_response(**{"truths": varied(), "recos": varied(seed=1)} | change)


def test_a_response_that_misses_nothing_can_be_used():
    truths = np.random.default_rng(0).uniform(900, 1100, (40, 1))
    response = identify_response(truths, np.rint(truths * [0.5, 0.3]))
    assert not len(response.uncertainty["identification"].shifts)
    result = pt.unfold(pt.Measurement.counts([500, 300]), response)
    assert result.values[0] == pytest.approx(1000, abs=1)
    assert result.refolding.chi2 < 0.01


@pytest.mark.parametrize("unit", [1e-38, 1e-3, 1.37])
def test_spectra_that_are_no_counts_give_errors_that_do_not_depend_on_their_unit(unit):
    truths = varied()
    recos = np.random.default_rng(1).poisson(truths @ MATRIX.T)
    data = pt.Measurement.counts(np.rint(MATRIX @ [1000, 1000, 1000]))
    result, usual = (
        pt.unfold(data, identify_response(truths * u, recos * u)) for u in (unit, 0.5001)
    )
    np.testing.assert_allclose(result.errors, usual.errors)
    assert np.all(result.errors < 1.6 * pt.unfold(data, identify_response(truths, recos)).errors)
    assert "no_training_variances" in [finding.code for finding in result.findings]


def test_points_in_two_dimensions_are_checked_along_both():
    truths, points = varied(size=4), {"e": [1, 1, 2, 2], "q": [0, 1, 0, 1]}
    recos = np.random.default_rng(1).poisson(truths @ (0.6 * np.eye(4) + 0.05))
    response = identify_response(truths, recos, truth_points=points)
    checks = pt.check_unfolding(pt.unfold(pt.Measurement.counts(recos[0]), response))
    assert {"tilted up in e", "tilted down in q"} <= set(checks.closures)
