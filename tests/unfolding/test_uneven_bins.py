"""Truth bins of unlike widths: without a simulated spectrum, and per unit width."""

import numpy as np
import pytest
from scipy.special import ndtr

import pertinent as pt
from pertinent.unfolding import SVD, IterativeBayes, LeastSquares, SmoothPrior

MILD = np.array([0, 0.3, 0.6, 1, 1.4, 2, 2.6, 3.3, 4])
JAGGED = np.array([0, 0.2, 0.7, 0.9, 1.1, 1.8, 2, 2.2, 3, 3.2, 4])


def contents(edges, slope=1.3):
    return -5000 * np.diff(np.exp(-edges / slope))


def unfolded(edges, method=None):
    distances = np.linspace(0, 4, 21)[:, None] - (edges[1:] + edges[:-1]) / 2
    response = pt.Response(0.8 * np.diff(ndtr(distances / 0.25), axis=0), truth_bins=edges)
    counts = np.random.default_rng(0).poisson(response.fold(contents(edges)))
    return pt.unfold(pt.Measurement.counts(counts), response, method)


def universes(units=1.0):
    throws = np.random.default_rng(1).normal(size=(100, 2))
    rows = [contents(MILD, 1.3 + 0.05 * b) * (1 + 0.1 * a) / units for a, b in throws]
    return pt.Universes(throws, rows, centre=0, sigma=1)


@pytest.mark.parametrize("edges", [MILD, JAGGED])
@pytest.mark.parametrize("method", [SmoothPrior(), IterativeBayes(4)])
def test_jumps_in_width_are_not_smoothed_away(edges, method):
    study = pt.ensemble(unfolded(edges, method), 200, truth=contents(edges), rng=0)
    assert study.coverage.min() > 0.55
    assert np.abs(study.bias / contents(edges)).max() < 0.08


@pytest.mark.parametrize("edges", [np.linspace(0, 1, 6), np.geomspace(1e-9, 10, 6)])
def test_even_and_logarithmic_bins_start_from_equal_contents(edges):
    np.testing.assert_allclose(pt.Response(np.eye(5), truth_bins=edges).spectrum, 1)


def test_a_prediction_that_says_what_it_is_gets_converted():
    result, truth = unfolded(MILD), pt.Measurement(contents(MILD), 5.0, bins=MILD)
    expected = pt.diagnose(result, truth).chi2
    for data in (result, result.per_width()):
        assert pt.diagnose(data, truth.per_width()).chi2 == pytest.approx(expected)
    plain = pt.Measurement(contents(MILD) + 13, 12.0, bins=MILD).per_width()
    assert pt.diagnose(plain, truth).chi2 == pytest.approx(8)


def test_bare_densities_are_named_as_the_cause():
    data, widths = unfolded(MILD).per_width(), np.diff(MILD)
    for units, mistaken in ((1.0, False), (widths, True)):
        for result in (pt.diagnose(data, contents(MILD) / units), pt.fit(data, universes(units))):
            assert ("prediction_per_width" in [f.code for f in result.findings]) == mistaken


def test_a_tune_to_an_unfolded_result_has_an_ensemble():
    study = pt.ensemble(pt.fit(unfolded(MILD), universes()), 400, rng=0)
    assert study.failed == 0
    np.testing.assert_allclose(study.pull_width, 1, atol=0.12)


def test_what_cannot_be_estimated_is_refused_by_name():
    with pytest.raises(pt.InputError, match="would halve"):
        pt.unfold(pt.Measurement.counts([80]), pt.Response([[0.8]]), SVD())
    with pytest.raises(pt.InputError, match="truth bins 1 is ever"):
        pt.unfold(pt.Measurement.counts([8, 9]), pt.Response([[0.4, 0], [0.4, 0]]), LeastSquares())
