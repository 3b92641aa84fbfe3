"""`unfold` and its result, whatever the method."""

import pickle

import numpy as np
import pytest

import pertinent as pt
from benchmarks.unfolding_panel import line
from pertinent.unfolding import SVD, IterativeBayes, LeastSquares, SmoothPrior, Tikhonov

MATCHED = [[800, 200], [200, 800]]
CASE = line(lambda x: np.exp(-x), lambda x: np.exp(-2 * x), 4000, 0.08, 8, 16)
DATA = CASE.data(np.random.default_rng(0))
BINS = {"truth_bins": CASE.response.truth_bins, "reco_bins": CASE.response.reco_bins}
SIMULATED = pt.Response.from_counts(
    np.round(CASE.response.matrix * 1500 * CASE.response.simulated),
    missed=np.round((1 - CASE.response.efficiency) * 1500 * CASE.response.simulated),
    fakes=np.full(16, 30),
    **BINS,
)


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize("scale", [None, 1.0])
@pytest.mark.parametrize("method", [None, IterativeBayes(4), LeastSquares(), SVD(2)])
def test_fakes_are_taken_off(method, scale):
    response = pt.Response.from_counts(MATCHED, fakes=[250, 250], scale=scale)
    result = pt.unfold(pt.Measurement.counts([1250, 1250]), response, method)
    np.testing.assert_allclose(result.values, 1000)


def test_error_from_the_simulations_statistics():
    result = pt.unfold(
        pt.Measurement.counts([1000, 1000]), pt.Response.from_counts(MATCHED), IterativeBayes(4)
    )
    np.testing.assert_allclose(
        result.covariance(sources="response").diagonal() ** 0.5, 24.81, atol=0.005
    )


@pytest.mark.parametrize("method", [None, IterativeBayes(4), LeastSquares()])
def test_a_simulation_with_events_out_of_range_closes(method):
    rng, edges = np.random.default_rng(0), np.linspace(0, 1, 7)
    truth = rng.normal(0.4, 0.5, 20_000)
    reco = rng.normal(truth, 0.1)
    response = pt.Response.from_events(truth, reco, truth_bins=edges, reco_bins=edges)
    result = pt.unfold(pt.Measurement.counts(np.histogram(reco, edges)), response, method)
    np.testing.assert_allclose(result.values, np.histogram(truth, edges)[0], rtol=1e-9)


def test_an_empty_bin_is_a_measurement():
    response = pt.Response([[0.5], [0.5]])
    assert pt.unfold(
        pt.Measurement.counts([4, 0]), response, LeastSquares()
    ).values == pytest.approx([4])
    bare = pt.unfold(pt.Measurement([4, 0], [2, 0]), response, LeastSquares())
    assert "bins_without_errors" in codes(bare) and bare.values[0] < 5


def test_pseudo_experiments_fluctuate_the_data_with_its_correlations():
    covariance = np.array([[1000, 600], [600, 1000]])
    response = pt.Response.from_counts(100 * np.array(MATCHED))
    result = pt.unfold(pt.Measurement([1000, 1000], covariance), response, IterativeBayes(4))
    estimates = pt.ensemble(result, 8000, rng=0, errors=False).estimates
    np.testing.assert_allclose(
        np.cov(estimates.T), result.jacobian @ covariance @ result.jacobian.T, atol=70
    )


def loaded(method):
    """A result with every kind of source."""
    data = DATA.with_sources({"lumi": pt.Shared(0.03, relative=True)})
    other = SIMULATED.changed(matrix=SIMULATED.matrix * np.linspace(0.97, 1.03, 8))
    background = pt.Measurement(np.full(16, 10.0), 4.0)
    return pt.unfold(
        data, SIMULATED, method, background=background, alternatives={"tracking": other}
    )


VIEWS = {
    "whole": lambda result: result,
    "rebinned": lambda result: result.rebin([0, 0.25, 1]).per_width(),
    "normalised": lambda result: result.select(slice(1, 7)).normalised().per_width(),
    "with flux": lambda result: result.with_sources(
        {"flux": pt.Shared(0.1, relative=True)}
    ).integral(),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("method", [IterativeBayes(4), SmoothPrior()], ids=["bayes", "smooth"])
def test_errors_smearing_and_intervals_hold_in_pseudo_experiments(method, view):
    result = VIEWS[view](loaded(method))
    study = pt.ensemble(result, 1200, truth=CASE.truth, rng=1)
    if isinstance(method, IterativeBayes):  # the other adapts its smoothing to each data set
        np.testing.assert_allclose(study.spread / study.mean_error, 1, atol=0.1)
        np.testing.assert_allclose(study.mean_error / result.errors, 1, atol=0.25)
    assert 0.63 < study.coverage.mean() < 0.95
    truth = CASE.truth / (CASE.truth[1:7].sum() if view == "normalised" else 1)
    batch = result.redraw(truth, 600, np.random.default_rng(2))
    at = batch.predict(np.tile(truth, (600, 1)))
    pulls = (batch.values - at.values) / np.sqrt(batch.covariance(at).diagonal())
    assert np.abs(pulls.mean(axis=0)).max() < 0.2
    np.testing.assert_allclose(pulls.std(axis=0), 1, atol=0.12)


def test_sources_keep_their_names_and_add_up():
    result = loaded(IterativeBayes(4))
    assert list(result.uncertainty) == [
        "stat",
        "lumi",
        "background",
        "response",
        "fakes",
        "tracking",
    ]
    parts = [np.asarray(result.covariance(sources=name)) for name in result.uncertainty]
    np.testing.assert_allclose(sum(parts), result.covariance())
    weights = np.arange(8.0)
    assert result.integral(weights).errors[0] ** 2 == pytest.approx(weights @ sum(parts) @ weights)


def test_an_alternative_response_shifts_as_unfolding_with_it_does():
    up, down = (CASE.response.changed(matrix=CASE.response.matrix * f) for f in (1.01, 0.99))
    for given in (up, (up, down)):
        result = pt.unfold(DATA, CASE.response, LeastSquares(), alternatives={"eff": given})
        moved = pt.unfold(DATA, up, LeastSquares()).values - result.values
        np.testing.assert_allclose(result.covariance(sources="eff").shifts[0], moved, rtol=0.02)


def test_the_smearing_predicts_the_result_for_another_truth():
    data = pt.Measurement(DATA.values, DATA.errors)
    method = Tikhonov(0.03, bias=CASE.truth[::-1])
    result = pt.unfold(data, SIMULATED, method, background=5.0)
    exact = pt.Measurement(SIMULATED.fold(CASE.truth) + 5, DATA.errors)
    np.testing.assert_allclose(
        result.smearing.apply(CASE.truth),
        pt.unfold(exact, SIMULATED, method, background=5.0).values,
    )


def test_a_fit_sees_what_folding_forward_would():
    result = pt.unfold(DATA, CASE.response, IterativeBayes(2))
    start = {"a": 8000, "b": 1}
    ours, forward = (pt.fit(given, "a * exp(-b * x)", start) for given in (result, result.folded))
    assert ours.values["b"] == pytest.approx(forward.values["b"], abs=0.1 * forward.errors["b"])
    assert ours.errors["b"] == pytest.approx(forward.errors["b"], rel=0.02)
    shape = pt.fit(result.normalised(), "b * exp(-b * x) / (1 - exp(-b))", {"b": 1})
    assert shape.values["b"] == pytest.approx(forward.values["b"], abs=0.15 * forward.errors["b"])
    assert shape.errors["b"] == pytest.approx(forward.errors["b"], rel=0.05)


def test_a_fit_with_more_parameters_than_the_smearing_leaves_is_refused():
    case = line(lambda x: 1 + x, lambda x: 1 + x, 4000, 0.08, 8, 2)
    result = pt.unfold(case.data(np.random.default_rng(0)), case.response, IterativeBayes(4))
    with pytest.raises((pt.FitError, pt.InputError), match=r"apart|parameters"):
        pt.fit(result, "a + b * x + c * x**2", {"a": 3000, "b": 3000, "c": 1})


def test_densities_are_unfolded_as_contents():
    np.testing.assert_allclose(
        pt.unfold(DATA.per_width(), CASE.response).values, pt.unfold(DATA, CASE.response).values
    )


@pytest.mark.parametrize("view", VIEWS)
def test_a_result_survives_a_file_and_a_pickle(tmp_path, view):
    result = VIEWS[view](loaded(Tikhonov()))
    pt.write(result, tmp_path / "result.json")
    for copy in (pt.read(tmp_path / "result.json"), pickle.loads(pickle.dumps(result))):  # noqa: S301
        np.testing.assert_allclose(
            [copy.errors, *copy.interval()], [result.errors, *result.interval()]
        )
        assert repr(copy) == repr(result)
        assert pt.ensemble(copy, 5, rng=0).failed == 0


def test_findings_name_what_is_wrong():
    matrix = [[0.8, 0.1, 0], [0.1, 0.8, 0], [0, 0, 0]]
    result = pt.unfold(pt.Measurement.counts([100, 120, 7]), pt.Response(matrix), IterativeBayes(4))
    assert {"unseen_truth_bins", "unexplained_data"} <= codes(result)
    strong = pt.unfold(DATA, CASE.response, Tikhonov(10.0, "slope"))
    assert {
        "poor_refolding",
        "regularisation_bias",
    } <= codes(strong)
    assert "small_simulation" in codes(
        pt.unfold(
            pt.Measurement.counts([9000, 9000]), pt.Response.from_counts(MATCHED, missed=[900, 900])
        )
    )
    assert not codes(pt.unfold(DATA, CASE.response)) - {"regularisation_bias"}


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        ((DATA.values, CASE.response), {}, "Measurement.counts"),
        ((DATA, CASE.response.matrix), {}, "Response.from_counts"),
        ((DATA, CASE.response, IterativeBayes), {}, "brackets"),
        ((DATA.rebin(BINS["truth_bins"]), CASE.response), {}, "transpose"),
        (
            (pt.Measurement.counts(DATA.values, bins=np.arange(17)), CASE.response),
            {},
            "other edges",
        ),
        ((pt.Measurement.counts(np.zeros(16)), CASE.response), {}, "nothing beyond"),
        ((DATA, CASE.response), {"background": [1, 2]}, "background"),
        ((DATA, CASE.response), {"alternatives": {"stat": CASE.response}}, "named 'stat'"),
        ((DATA, SIMULATED), {"alternatives": {"other": CASE.response}}, "its fakes"),
    ],
)
def test_bad_input_names_its_cause(arguments, keywords, words):
    with pytest.raises(pt.InputError, match=words):
        pt.unfold(*arguments, **keywords)


def test_a_covariance_in_other_units_than_the_values_is_refused():
    data = pt.Measurement([3e-38, 2e-38], [[0.04, 0.01], [0.01, 0.04]])
    with pytest.raises(pt.InputError, match="unit"):
        pt.unfold(data, pt.Response([[0.8, 0.2], [0.2, 0.8]]))


@pytest.mark.parametrize(
    ("seen", "error", "found"), [(25, 1, False), (200, 1, True), (200, 60, False)]
)
def test_a_small_background_does_not_explain_a_bin_that_no_truth_feeds(seen, error, found):
    result = pt.unfold(
        pt.Measurement.counts([100, 120, seen]),
        pt.Response([[0.8, 0.1], [0.1, 0.8], [0, 0]]),
        background=pt.Measurement([5.0, 5.0, 20.0], [1, 1, error]),
    )
    assert ("unexplained_data" in codes(result)) == found
