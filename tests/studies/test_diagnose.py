import tracemalloc

import numpy as np
import pytest
from scipy import stats

import pertinent as pt
from pertinent.unfolding import IterativeBayes

X = np.linspace(1, 10, 20)
RELATIVE = {"stat": pt.Independent(0.1, relative=True), "norm": pt.Shared(0.2, relative=True)}


def line(seed=0, bump=0.0):
    truth = 2 + X
    values = truth * (1 + 0.1 * np.random.default_rng(seed).normal(size=20) + bump * (X[7] == X))
    return pt.Measurement(values, RELATIVE, x=X), truth


def finding(result, code):
    return next(f for f in result.findings if f.code == code)


def test_sources_are_evaluated_at_the_prediction():
    data, truth = line()
    covariance = np.diag((0.1 * truth) ** 2) + 0.04 * np.outer(truth, truth)
    chi2 = (data.values - truth) @ np.linalg.solve(covariance, data.values - truth)
    result = pt.diagnose(data, truth)
    assert (result.chi2, result.ndf) == (pytest.approx(chi2), 20)
    assert result.p_value == pytest.approx(stats.chi2.sf(chi2, 20))
    assert result.modes.chi2.sum() == pytest.approx(chi2)
    assert (result.verdict, result.findings) == ("consistent", ())


def test_the_prediction_is_smeared():
    smearing = np.array([[0.7, 0.3, 0.0], [0.0, 0.4, 0.6]])
    data = pt.Measurement([1.4, 2.6], [0.1, 0.1], smearing=smearing)
    assert pt.diagnose(data, [1, 2, 3]).chi2 == pytest.approx(1.0)


def test_an_unfolded_simulation_closes():
    response = pt.Response(0.8 * np.eye(6) + 0.1 * np.eye(6, k=1) + 0.1 * np.eye(6, k=-1))
    truth = np.linspace(2000, 500, 6)
    data = pt.Measurement.counts(response.matrix @ truth)
    spectrum = pt.unfold(data, response, IterativeBayes(iterations=4))
    assert pt.diagnose(spectrum, truth).chi2 == pytest.approx(0, abs=1e-6)
    assert pt.diagnose(spectrum, 1.1 * truth, toys=200, rng=0).verdict == "normalisation puzzle"


def test_the_three_verdicts_on_peelles_problem():
    data = pt.Measurement([1.0, 1.5], RELATIVE)
    published = pt.diagnose(data, pt.fit(data, "mu", covariance="published"))
    assert (published.verdict, round(published.chi2, 2)) == ("normalisation puzzle", 5.88)
    assert finding(published, "normalisation_puzzle").numbers["ratio"] == pytest.approx(
        0.882 / 1.25, 1e-3
    )
    assert pt.diagnose(data, pt.fit(data, "mu")).verdict == "tension in shape"
    assert pt.diagnose(pt.fit(pt.Measurement([1.2, 1.3], RELATIVE), "mu")).verdict == "consistent"


def test_the_puzzle_is_named_though_chi2_looks_good():
    result = pt.diagnose(pt.fit(line()[0], "a + b*x", covariance="published"))
    assert result.p_value > 0.3
    assert result.verdict == "normalisation puzzle"


def test_an_outlier_is_located():
    data, _ = line(bump=0.9)
    result = pt.diagnose(pt.fit(data, "a + b*x"), basis="bins")
    assert result.verdict == "tension in shape"
    assert finding(result, "mode_tension").numbers["bins"] == (7,)


def test_pulls_after_a_fit_are_the_studentised_residuals():
    values = 2 + X + np.random.default_rng(0).normal(size=20)
    design = np.column_stack([np.ones(20), X])
    hat = design @ np.linalg.pinv(design)
    result = pt.diagnose(pt.fit(pt.Measurement(values, 1.0, x=X), "a + b*x"))
    np.testing.assert_allclose(
        result.modes.pulls, (values - hat @ values) / np.sqrt(1 - hat.diagonal())
    )
    assert result.ndf == 18


def test_no_degrees_of_freedom():
    result = pt.diagnose(pt.fit(pt.Measurement([3.0], [[0.04]]), "mu"), toys=10)
    assert (result.ndf, result.p_value, result.mode_p_value) == (0, None, None)
    assert result.verdict == "consistent"


def test_toys_agree_with_the_formula_where_it_is_exact():
    data = pt.Measurement(line(1)[0].values, {"stat": 0.7, "norm": pt.Shared(X / 5)}, x=X)
    for against in (
        2 + X,
        pt.fit(data, "a + b*x"),
        pt.fit(data, "a + b*x", priors={"b": (1, 0.1)}),
    ):
        exact, drawn = pt.diagnose(data, against), pt.diagnose(data, against, toys=5000, rng=0)
        assert drawn.p_value == pytest.approx(exact.p_value, abs=0.025)
        assert drawn.mode_p_value == pytest.approx(exact.mode_p_value, abs=0.04)


def test_small_counts_raise_no_false_alarms():
    rng, truth = np.random.default_rng(0), 30 * np.exp(-np.arange(40) / 4)
    results = [pt.diagnose(pt.Measurement.counts(rng.poisson(truth)), truth) for _ in range(500)]
    assert 0.01 < np.mean([result.p_value < 0.05 for result in results]) < 0.075
    assert 0.005 < np.mean([result.mode_p_value < 0.05 for result in results]) < 0.06


def test_one_data_set_of_a_joint_fit():
    first, second = line(0)[0], line(1, bump=0.9)[0]
    joint = pt.fit([first, second], "a + b*x", shared="norm")
    whole = pt.diagnose(joint, basis="bins")
    assert whole.modes.chi2.sum() == pytest.approx(joint.chi2)
    assert "7 of data set 1" in finding(whole, "mode_tension").message
    assert pt.diagnose(first, joint).verdict == "consistent"
    assert pt.diagnose(second, joint).verdict == "tension in shape"


def test_new_data_get_the_uncertainty_of_the_fit():
    best = pt.fit(pt.Measurement([1.0, 3.0], 1.0), "mu")
    result = pt.diagnose(pt.Measurement([5.0], 1.0), best)
    assert (result.chi2, result.ndf) == (pytest.approx(9 / 1.5), 1)
    assert finding(result, "new_data")


def test_a_prediction_with_errors_of_its_own():
    result = pt.diagnose(pt.Measurement([5.0], 3.0), pt.Measurement([15.0], 4.0))
    assert result.chi2 == pytest.approx(4)


def test_a_histogram_brings_the_variances_of_its_weights():
    hist = pytest.importorskip("hist")
    axis = hist.axis.Regular(1, 0, 1)
    data = pt.Measurement([5.0], 3.0, bins=[0, 1])
    weighted = hist.Hist(axis, storage=hist.storage.Weight()).fill([0.5] * 4, weight=2.0)
    assert pt.diagnose(data, weighted).chi2 == pytest.approx(9 / 25)
    assert pt.diagnose(data, hist.Hist(axis).fill([0.5] * 4, weight=2.0)).chi2 == pytest.approx(1)
    with pytest.raises(pt.InputError, match="Fill it in those bins"):
        pt.diagnose(pt.Measurement([5.0], 3.0, bins=[0, 2]), weighted)


def test_template_statistics_count():
    rng = np.random.default_rng(0)
    shapes = {"a": 80 * np.exp(-X / 3), "b": np.full(20, 20.0)}
    data = pt.Measurement.counts(rng.poisson(100 * (shapes["a"] + shapes["b"])))
    best = pt.fit(data, pt.Templates({name: rng.poisson(mean) for name, mean in shapes.items()}))
    assert pt.diagnose(best).modes.chi2.sum() == pytest.approx(best.chi2, rel=0.3)


def test_bins_without_error_are_reported():
    result = pt.diagnose(pt.Measurement([1.0, 2.0, 3.0], [1.0, 0.0, 1.0]), [0.0, 5.0, 3.0])
    assert (result.chi2, result.ndf) == (1, 2)
    assert "bin 1" in finding(result, "untested_directions").message


def test_counts_where_none_are_predicted_are_not_consistent():
    assert pt.diagnose(pt.Measurement.counts([10, 1]), [10, 0]).verdict == "tension in shape"


def test_many_points_need_no_matrix():
    rng, size = np.random.default_rng(0), 200_000
    shifts = rng.normal(size=(size, 3))
    data = pt.Measurement(rng.normal(size=size), {"stat": 1.0, "syst": pt.Shared(shifts)})
    tracemalloc.start()
    result = pt.diagnose(data, 0.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.chi2 == pytest.approx(size, rel=0.01)
    assert (result.modes.basis, len(result.modes)) == ("bins", size)
    assert peak < 60e6


@pytest.mark.parametrize(
    ("prediction", "options", "message"),
    [
        (None, {}, "Give a prediction"),
        (np.ones(19), {}, "20 values are needed"),
        (np.ones((3, 20)), {}, "use Universes"),
        (np.full(20, np.nan), {}, "bin 0"),
        (X, {"alpha": 0.95}, "alpha"),
        (X, {"toys": -1}, "whole number"),
    ],
)
def test_mistakes_are_named(prediction, options, message):
    with pytest.raises(pt.InputError, match=message):
        pt.diagnose(line()[0], prediction, **options)


@pytest.mark.parametrize("verb", [pt.diagnose, pt.constrain])
def test_a_covariance_in_other_units_is_refused(verb):
    data = pt.Measurement([4e-38, 5e-38], np.diag([0.16, 0.25]), quoted=[4e-39, 5e-39])
    with pytest.raises(pt.InputError, match="different units"):
        verb(data, [4e-38, 4e-38])
