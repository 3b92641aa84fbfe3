import numpy as np
import pytest
from scipy.stats import chi2_contingency

import pertinent as pt
from pertinent.studies.training import (
    advise_binning,
    boost,
    check_refolding,
    select_training,
    trial,
)
from pertinent.toys import blobel
from pertinent.toys import blobel_training as paper
from pertinent.unfolding import LearnedPrior, LeastSquares, identify_response

BINS = {"truth_bins": blobel.TRUTH_EDGES, "reco_bins": blobel.RECO_EDGES}
PARAMETERS = paper.draw_parameters(600, np.random.default_rng(0))
TRUTHS, RECOS = paper.simulate(PARAMETERS, np.random.default_rng(1))
RUNS = np.random.default_rng(2).poisson(paper.expected(blobel.NOMINAL), (400, 70))
DATA, TRUTH = pt.Measurement.counts(RUNS[0], bins=blobel.RECO_EDGES), 5000 * blobel.contents()


@pytest.fixture(scope="module")
def response():
    return identify_response(TRUTHS[:100], RECOS[:100], **BINS)


def test_table_4s_true_column():
    printed = [913, 1152, 1631, 2760, 4941, 5011, 3018, 2284, 2718, 3073, 1778, 997]
    np.testing.assert_allclose(TRUTH / np.diff(blobel.TRUTH_EDGES), printed, atol=1)


def test_the_fast_simulator_agrees_with_single_events():
    rng = np.random.default_rng(3)
    seen = blobel.detect(blobel.generate(blobel.NOMINAL, 500_000, rng), rng)
    events = pt.Measurement.counts(np.histogram(seen, blobel.RECO_EDGES))
    truths, recos = paper.simulate([blobel.NOMINAL] * 100, rng)
    assert check_refolding(events, recos.sum(axis=0)).p_value > 0.01
    np.testing.assert_allclose(truths.mean(axis=0), TRUTH, rtol=0.03)


def test_the_responses_own_error_restores_coverage(response):
    ours, bare = (
        trial(pt.unfold(DATA, r).per_width(), TRUTH, RUNS)
        for r in (response, response.changed(uncertainty={}))
    )
    assert ours.total_error < 235
    assert bare.coverage.mean() < 0.64 < ours.coverage.mean() < 0.82
    np.testing.assert_allclose(ours.mean_error, ours.spread, rtol=0.15)


def test_a_trial_equals_unfolding_one_by_one_and_counts_failures(response):
    method = LearnedPrior(TRUTHS[:100], neighbours=100, width=0.05, length=0.1, floor=0)
    result = trial(pt.unfold(DATA, response, method), TRUTH, [*RUNS[:5], np.zeros(70)])
    each = [pt.unfold(pt.Measurement.counts(row), response, method).values for row in RUNS[:5]]
    np.testing.assert_allclose(result.mean, np.mean(each, axis=0), rtol=2e-3)
    assert result.failed == 1 and result.findings[0].code == "trial_failures"


def test_the_selections_chi2_is_pearsons():
    recos = RECOS[:5] * [[1], [2], [3], [4], [5]]
    selection = select_training(DATA, recos, keep=2)
    tables = [np.array([RUNS[0], reco])[:, RUNS[0] + reco > 0] for reco in recos]
    tests = [chi2_contingency(table) for table in tables]
    np.testing.assert_allclose(selection.chi2, [test.statistic for test in tests])
    np.testing.assert_allclose(selection.p_values, [test.pvalue for test in tests], rtol=1e-6)
    assert set(selection.kept) == set(np.argsort(selection.chi2)[:2])


def test_a_level_keeps_its_share_of_true_spectra_with_weights_too():
    data = pt.Measurement.counts(100 * paper.expected(blobel.NOMINAL))
    kept = select_training(data, RUNS * 0.01, variances=RUNS * 1e-4, level=0.2).kept
    assert len(kept) / len(RUNS) == pytest.approx(0.8, abs=0.06)


def test_selection_lowers_the_error(response):
    kept = select_training(DATA, RECOS, keep=100).kept
    closer = identify_response(TRUTHS[kept], RECOS[kept], **BINS)
    errors = [trial(pt.unfold(DATA, r), TRUTH, RUNS[1:]).total_error for r in (closer, response)]
    assert errors[0] < errors[1]


def test_a_model_without_the_third_peak_is_rejected():
    wrong = paper.simulate(PARAMETERS[:100] * (np.arange(9) != 2), np.random.default_rng(4))[1]
    models = ["two peaks"] * 100 + ["three peaks"] * 100
    selection = select_training(DATA, np.vstack([wrong, RECOS[:100]]), models=models)
    assert selection.models["two peaks"].p_value < 1e-3 < selection.models["three peaks"].p_value
    np.testing.assert_array_equal(selection.kept, np.arange(100, 200))
    assert "models_rejected" in [finding.code for finding in selection.findings]


def test_boosting_adds_the_failing_spectra_and_leaves_twins_out_together(response):
    asked = []

    def simulate(index, rng):
        asked.append(index)
        return paper.simulate(PARAMETERS[index], rng)

    boosted = boost(response, simulate, rounds=1, rng=0)
    failing = response.validation.failing()
    assert asked == failing.tolist() == boosted.training.origins[100:].tolist()
    assert boosted.validation.folds == 100 < len(boosted.training)
    assert boosted.validation.chi2[failing].mean() < response.validation.chi2[failing].mean()


def test_refolding_through_the_simulator():
    rng = np.random.default_rng(5)
    right = rng.poisson(10 * paper.expected(blobel.NOMINAL), (100, 70))
    tests = [check_refolding(run, row) for run, row in zip(RUNS, right, strict=False)]
    assert np.mean([test.chi2 / test.ndf for test in tests]) == pytest.approx(1, abs=0.06)
    wrong = check_refolding(DATA, 10 * paper.expected(paper.OTHERS[0]), parameters=9)
    assert wrong.findings[0].code == "poor_simulated_refolding" and wrong.ndf == 61


def test_truth_bins_below_the_resolution_are_merged():
    rng, edges = np.random.default_rng(6), np.linspace(0, 2, 21)
    truths = rng.uniform(1e4, 1e5, (300, 20))
    recos = rng.poisson(truths @ blobel.response_matrix(edges).T)
    fine = identify_response(truths, recos, truth_bins=edges, freedom="samples", folds=5)
    advice = advise_binning(fine)
    assert advice.correlations[0] > 0.9 and advice.correlations[-1] <= 0.6
    assert 4 <= len(advice.truth_bins) < 14
    np.testing.assert_allclose(advice.response.training.truths.sum(axis=1), truths.sum(axis=1))


def test_reco_bins_stop_where_a_perfect_detector_gains_nothing():
    rng = np.random.default_rng(7)
    truths = rng.uniform(1e3, 1e4, (60, 2, 2))
    recos = rng.poisson(np.kron(truths, np.ones((1, 8, 8)) / 64))
    grids = [(np.linspace(0, 1, n + 1),) * 2 for n in (2, 16)]
    advice = advise_binning(
        identify_response(truths, recos, truth_bins=grids[0], reco_bins=grids[1])
    )
    assert advice.truth_bins.shape == (2, 2) and len(advice.reco_bins) <= 64


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: select_training(DATA, RECOS), "Say what to select by"),
        (lambda r: select_training(DATA, RECOS, level=0.999999), "No training spectrum passes"),
        (lambda r: select_training(DATA, RECOS.T, keep=3), "one spectrum a row"),
        (lambda r: select_training(DATA, RECOS, models=["a"]), "one label for each"),
        (lambda r: boost(r, lambda i, rng: RECOS[i]), r"must return \(truth, reco\)"),
        (lambda r: boost(r, lambda i, rng: (RECOS[i], TRUTHS[i])), "There are 12 bins"),
        (lambda r: advise_binning(pt.Response(r.matrix)), "Make it with identify_response"),
        (lambda r: trial(pt.unfold(DATA, r, LeastSquares()), TRUTH, RUNS[:1]), "two or more"),
    ],
)
def test_bad_input_is_named(response, call, message):
    with pytest.raises(pt.InputError, match=message):
        call(response)
