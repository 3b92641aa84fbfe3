import numpy as np
import pytest
from numpy.testing import assert_allclose

import pertinent as pt
from benchmarks import fitting_problems as problems
from pertinent.checks.factors import factorise

X = np.linspace(1, 10, 60)
TRUTH = X + 5
LINE = "a * x + b"
RELATIVE = {"stat": pt.Independent(0.1, relative=True), "norm": pt.Shared(0.2, relative=True)}


def drawn(seed):
    rng = np.random.default_rng(seed)
    return TRUTH * (1 + 0.2 * rng.normal() + 0.1 * rng.normal(size=len(X)))


def bare(values, at, more=0.0):
    matrix = np.diag(0.01 * at**2) + 0.04 * np.outer(at, at) + np.outer(more, more)
    return pt.Measurement(values, matrix, x=X)


def finding(result, code):
    return next((each for each in result.findings if each.code == code), None)


def values_of(best):
    return np.array(list(best.values.values()))


@pytest.mark.parametrize("scale", [1.0, 1e-38])
@pytest.mark.parametrize("form", ["matrix", "shifts"])
def test_errors_at_the_data_are_recovered_exactly(form, scale):
    values = drawn(0) * scale
    absolute = {"stat": 0.1 * values, "norm": pt.Shared(0.2 * values)}
    data = bare(values, values) if form == "matrix" else pt.Measurement(values, absolute, x=X)
    best, declared = pt.fit(data, LINE), pt.fit(pt.Measurement(values, RELATIVE, x=X), LINE)
    assert_allclose(values_of(best), values_of(declared), rtol=1e-4)
    assert_allclose(best.covariance, declared.covariance, rtol=1e-3)
    published = pt.fit(data, LINE, recover=False)
    assert finding(best, "moved_to_model").numbers["published"] == pytest.approx(published.values)
    assert np.all(values_of(published) < 0.5 * values_of(best))
    assert finding(published, "false_mode").severity == "error"


@pytest.mark.parametrize("digits", [2, 3])
def test_a_matrix_printed_as_errors_and_rounded_correlations_is_recovered(digits):
    values = drawn(3)
    exact = bare(values, values)
    errors = exact.errors.round(2)
    printed = exact.covariance().correlation().round(digits) * np.outer(errors, errors)
    best = pt.fit(pt.Measurement(values, printed, x=X), LINE)
    assert_allclose(values_of(best), values_of(pt.fit(exact, LINE)), rtol=0.01)


def test_a_real_systematic_beside_the_normalisation_is_left_alone():
    rough = 0.5 * np.random.default_rng(1).normal(size=len(X))
    values = drawn(2) + 1.5 * rough
    declared = pt.fit(pt.Measurement(values, RELATIVE | {"r": pt.Shared(rough)}, x=X), LINE)
    assert_allclose(values_of(pt.fit(bare(values, values, rough), LINE)), values_of(declared), 0.01)


def test_square_roots_of_counts_become_poisson_errors():
    counts = np.random.default_rng(0).poisson(TRUTH)
    best = pt.fit(pt.Measurement(counts, np.sqrt(counts), x=X), LINE)
    assert_allclose(values_of(best), values_of(pt.fit(pt.Measurement.counts(counts, x=X), LINE)))


def test_right_errors_are_left_alone_even_under_a_wrong_model():
    for seed in range(30):
        for model in (LINE, "mu"):
            assert not finding(pt.fit(bare(drawn(seed), TRUTH), model), "moved_to_model")


def test_two_points_as_a_bare_matrix_are_told_how_to_declare_it():
    best = pt.fit(pt.Measurement([1.0, 1.5], [[0.05, 0.06], [0.06, 0.1125]]), "mu")
    told = finding(best, "outside_data")
    assert best.values["mu"] == pytest.approx(15 / 17)
    assert "relative=True" in told.message
    assert told.numbers["relative"]["mu"] == pytest.approx(1.25)


@pytest.mark.parametrize("size", [20, 400])
def test_factor_analysis_finds_the_parts_of_a_matrix(size):
    rng = np.random.default_rng(0)
    variance, shifts = rng.uniform(0.5, 2, size), rng.normal(size=(3, size))
    found = factorise(pt.Covariance(matrix=np.diag(variance) + shifts.T @ shifts))
    assert_allclose(found.variance, variance, rtol=1e-4)
    assert_allclose(found.shifts.T @ found.shifts, shifts.T @ shifts, atol=1e-3)
    banded = 0.9 ** np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    assert factorise(pt.Covariance(matrix=banded)) is None


def test_the_expected_bias_of_a_constant_is_exact():
    values = 10 + np.random.default_rng(0).normal(size=50)
    found = pt.false_mode(pt.fit(pt.Measurement(values, RELATIVE | {"stat": 1.0}), "mu"))
    chi2 = np.sum((values - values.mean()) ** 2)
    assert found.expected_ratio == pytest.approx(1 / (1 + 0.04 * chi2))
    assert_allclose([found.gls.values["mu"], found.flat], values.mean() * found.expected_ratio)
    power = values @ values
    assert found.chi2_zero == pytest.approx(power / (1 + 0.04 * power))
    assert found.threshold == pytest.approx(np.sqrt(1 / 50 - 1 / power))
    assert found.at_data.escaped == 1
    assert_allclose([found.at_data.with_data[0], found.at_model.with_model[0]], 1)


def test_in_the_papers_toys_gls_is_biased_and_the_default_covers():
    x = np.linspace(1, 10, 20)
    best = pt.fit(pt.Measurement(x + 5, RELATIVE, x=x), LINE)
    irls, gls = pt.compare_estimators(best, 3000, rng=0).ensembles.values()
    assert gls.mean @ [5.5, 1] / 10.5 == pytest.approx(0.59, abs=0.03)
    assert_allclose(irls.mean, [1, 5], rtol=0.015)
    assert_allclose(irls.coverage, 0.683, atol=0.03)
    recovered = pt.ensemble(best, 30, rng=0, covariance="recovered", batch_size=30)
    assert_allclose(
        recovered.estimates, pt.ensemble(best, 30, rng=0, batch_size=30).estimates, 0.01
    )


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("sample", ["1mm", "3mm"])
def test_tantalum_as_published_has_the_reference_figures(sample):
    known = problems.expected()["ta181"]
    plain, data = known["model_independent"][sample], problems.transmission(sample)
    found = pt.false_mode(pt.fit(data, "mu", covariance="published"))
    assert_allclose(
        [found.flat, found.chi2_flat], [plain["gls_constant"], plain["chi2_gls_constant"]]
    )
    assert_allclose(found.at_data.eigenvalues[:3], plain["top3_eigenvalues"])
    model, sloped = problems.transmission_model(sample), problems.transmission(sample, "slopes")
    jeff = model(data.x, **model.start)
    chi2 = [sloped.covariance(at).chi2(data.values - jeff) for at in (None, jeff)]
    assert_allclose(chi2, list(known["breit_wigner"][sample]["JEFF33"].values())[:2], atol=0.1)


@pytest.mark.usefixtures("shared")
def test_tantalum_reaches_the_irls_solution_from_the_bare_matrix_and_a_poor_start():
    data, model = problems.transmission("1mm", "matrix"), problems.transmission_model("1mm", 0.1)
    best = pt.fit(data, model)
    assert best.chi2 == pytest.approx(320, abs=1)
    assert finding(best, "moved_to_model").numbers["published_chi2"] == pytest.approx(83, abs=1)


def test_a_fraction_that_varies_along_the_axis_is_recovered_exactly():
    fraction, rng = np.linspace(0.02, 0.22, len(X)), np.random.default_rng(0)
    sources = {"stat": RELATIVE["stat"], "sys": pt.Shared(fraction, relative=True)}
    for _ in range(20):
        values = TRUTH * (1 + fraction * rng.normal() + 0.1 * rng.normal(size=len(X)))
        matrix = np.diag((0.1 * values) ** 2) + np.outer(fraction * values, fraction * values)
        best = pt.fit(pt.Measurement(values, matrix, x=X), LINE)
        declared = pt.fit(pt.Measurement(values, sources, x=X), LINE)
        assert_allclose(values_of(best), values_of(declared), rtol=1e-3)


def test_small_data_sets_are_recovered_only_if_their_shifts_are_the_values():
    def sets(seed, errors):
        parts = [(drawn(seed + i)[i::12], TRUTH[i::12], X[i::12]) for i in range(6)]
        return [pt.Measurement(y, errors(y, truth), x=x) for y, truth, x in parts]

    def matrix(at):
        return np.diag(0.01 * at**2) + 0.04 * np.outer(at, at)

    best = pt.fit(sets(0, lambda y, truth: matrix(y)), LINE)
    declared = pt.fit(sets(0, lambda y, truth: RELATIVE), LINE)
    assert_allclose(values_of(best), values_of(declared), rtol=1e-4)
    for seed in range(0, 90, 6):
        honest = pt.fit(sets(seed, lambda y, truth: matrix(truth)), LINE)
        assert not finding(honest, "moved_to_model")


def test_errors_that_follow_a_peak_that_the_model_misses_stay():
    x, rng = np.linspace(0, 5, 30), np.random.default_rng(0)
    truth = 50 + 900 * np.exp(-0.5 * ((x - 2.5) / 0.3) ** 2)
    for _ in range(100):
        data = pt.Measurement(truth * (1 + 0.05 * rng.normal(size=30)), 0.05 * truth, x=x)
        assert not finding(pt.fit(data, LINE), "moved_to_model")


@pytest.mark.parametrize("at_data", [True, False])
def test_a_matrix_without_few_shifts_is_moved_only_if_it_holds_the_noise(at_data):
    relative = 0.05**2 * np.eye(len(X)) + 0.15**2 * np.exp(-np.abs(X[:, None] - X) / 5)
    rng = np.random.default_rng(0)
    for _ in range(10):
        values = TRUTH * (1 + rng.multivariate_normal(0 * X, relative))
        at = values if at_data else TRUTH
        best = pt.fit(pt.Measurement(values, relative * np.outer(at, at), x=X), LINE)
        assert bool(finding(best, "moved_to_model")) == at_data
        if at_data:
            declared = pt.fit(pt.Measurement(values, pt.Matrix(relative, relative=True), x=X), LINE)
            assert_allclose(values_of(best), values_of(declared), rtol=1e-5)
