import math

import numpy as np
import pytest
from iminuit import Minuit
from iminuit.cost import ExtendedBinnedNLL
from numpy.testing import assert_allclose

import pertinent as pt
from benchmarks import fitting_problems as problems

X = np.linspace(1, 10, 20)
DESIGN = np.column_stack([X, np.ones(20)])
LINE = "a * x + b"
NOISY = (X + 5) * (1 + 0.1 * np.random.default_rng(0).normal(size=20))
RELATIVE = {"stat": pt.Independent(0.1, relative=True), "norm": pt.Shared(0.2, relative=True)}


def codes(result):
    return [finding.code for finding in result.findings]


def numbers(best):
    return np.array([list(best.values.values()), list(best.errors.values())])


def gls(design, values, covariance):
    inverse = np.linalg.inv(design.T @ np.linalg.solve(covariance, design))
    return inverse @ design.T @ np.linalg.solve(covariance, values), inverse


def irls(design, values, covariance_at):
    model = values
    for _ in range(100):
        theta, covariance = gls(design, values, covariance_at(model))
        model = design @ theta
    return theta, covariance


def test_peelles_problem():
    data = pt.Measurement([1.0, 1.5], RELATIVE)
    best, published = pt.fit(data, "mu"), pt.fit(data, "mu", covariance="published")
    assert_allclose([*numbers(best)[:, 0], best.chi2], [1.25, 1.25 * 0.045**0.5, 8])
    assert_allclose([*numbers(published)[:, 0], published.chi2], [15 / 17, 0.21828206, 100 / 17])
    assert not best.findings
    assert "false_mode" in codes(published)


@pytest.mark.parametrize("model", [LINE, lambda x, a, b: a * x + b])
def test_every_kind_of_source_at_once_matches_dense_irls(model):
    tilt, dense = 0.05 * X, 0.003 * np.exp(-np.abs(X - X[:, None]))
    sources = RELATIVE | {
        "counts": pt.Poisson(0.01),
        "dense": pt.Matrix(dense, relative=True),
        "affine": pt.Shared(tilt, slopes=0.03),
        "function": pt.Shared(lambda m: 0.002 * m**2),
    }

    def covariance_at(m):
        shifts = np.stack([0.2 * m, tilt + 0.03 * (m - NOISY), 0.002 * m**2])
        return np.diag(0.01 * m**2 + 0.01 * m) + dense * np.outer(m, m) + shifts.T @ shifts

    theta, covariance = irls(DESIGN, NOISY, covariance_at)
    best = pt.fit(pt.Measurement(NOISY, sources, x=X), model)
    assert_allclose(numbers(best)[0], theta, rtol=1e-6)
    assert_allclose(best.covariance, covariance, rtol=1e-5)
    residual = NOISY - best.prediction
    chi2 = residual @ np.linalg.solve(covariance_at(best.prediction), residual)
    assert (best.chi2, best.ndf) == (pytest.approx(chi2, rel=1e-5), 18)


def test_counts_with_empty_bins_give_the_maximum_likelihood():
    edges = np.linspace(0, 8, 25)
    counts = np.random.default_rng(0).poisson(-60 * np.diff(np.exp(-edges)))
    assert not counts.all()
    best = pt.fit(pt.Measurement.counts(counts, bins=edges), "n / t * exp(-x / t)")
    minuit = Minuit(ExtendedBinnedNLL(counts, edges, lambda x, n, t: -n * np.exp(-x / t)), 60, 1)
    minuit.tol = 1e-4
    minuit.migrad().minos()
    assert_allclose(numbers(best)[0], minuit.values, rtol=1e-4)
    for name, error in minuit.merrors.items():
        ends = np.array(best.interval(name)) - best.values[name]
        assert_allclose(ends, [error.lower, error.upper], rtol=3e-3)


@pytest.mark.parametrize("events", [300, 100_000])
@pytest.mark.parametrize("model", ["a + b * x", "a * (1 + c * x)"])
def test_a_line_through_steep_counts_converges_next_to_zero(model, events):
    edges, rng = np.linspace(0, 5, 21), np.random.default_rng(0)
    for _ in range(4):
        counts = 1 + rng.poisson(-events * np.diff(np.exp(-edges)))
        data = pt.Measurement.counts(counts, bins=edges).with_sources({"norm": RELATIVE["norm"]})
        ratio = counts / pt.fit(data, model).prediction
        assert ratio.min() > 0
        # These are the likelihood equations of a line.
        assert_allclose([ratio.mean(), np.average(ratio, weights=edges[1:])], 1, rtol=1e-5)


def test_a_model_is_smeared_before_it_meets_the_data():
    edges, smearing = np.arange(7.0), np.random.default_rng(0).uniform(size=(4, 6))
    truth = -300 * np.diff(np.exp(-edges / 3))
    spread = pt.Smearing(smearing, offset=np.ones(4), truth_bins=edges)
    best = pt.fit(pt.Measurement(smearing @ truth + 1, 1.0, smearing=spread), "a * exp(-x / b)")
    assert_allclose(numbers(best)[0], [100, 3], rtol=1e-6)


def test_one_point():
    best = pt.fit(pt.Measurement([3.0], [[0.04]]), "mu")
    assert_allclose(numbers(best)[:, 0], [3.0, 0.2])
    assert (best.ndf, best.p_value) == (0, None)


@pytest.mark.parametrize("model", ["a + b * x**2", lambda x, a, b: a + b * x**2])
def test_a_parameter_at_zero_has_a_right_error(model):
    best = pt.fit(pt.Measurement(np.ones(20), 0.1, x=X), model)
    covariance = gls(np.column_stack([X**0, X**2]), np.ones(20), 0.01 * np.eye(20))[1]
    assert best.values["b"] == pytest.approx(0, abs=1e-10)
    assert_allclose(best.covariance, covariance, rtol=1e-4)


def test_a_value_at_its_bound_says_so_and_has_a_one_sided_interval():
    best = pt.fit(pt.Measurement([-3.0], 1.0), "a", bounds={"a": (0, None)})
    assert (best.values["a"], codes(best)) == (0, ["at_bound"])
    assert_allclose(best.interval("a"), [0, np.sqrt(10) - 3], rtol=1e-4)


def test_errors_are_never_rescaled_by_chi2():
    x = np.linspace(1, 10, 2000)
    values = (x + 5) * (1 + 0.2 * np.random.default_rng(0).normal(size=2000))
    best = pt.fit(pt.Measurement(values, RELATIVE, x=x), LINE)
    assert best.chi2 / best.ndf > 3
    assert "poor_fit" in codes(best)
    assert_allclose(numbers(best)[1] / numbers(best)[0], 0.2, rtol=0.01)


@pytest.mark.parametrize("model", ["a * b * x", lambda x, a, b: a * b * x])
def test_parameters_that_cannot_be_told_apart_are_named(model):
    with pytest.raises(pt.FitError, match="a and b cannot be told apart"):
        pt.fit(pt.Measurement(NOISY, 1.0, x=X), model)


@pytest.mark.parametrize("scale", [1e-38, 1e20])
@pytest.mark.parametrize("model", ["a * exp(x / b)", lambda x, a, b: a * np.exp(x / b)])
def test_neither_units_nor_the_order_of_points_matter(model, scale):
    def fitted(scale, order):
        matrix = (np.eye(20) + 0.3 * np.outer(X, X) / 100)[np.ix_(order, order)] * scale**2
        data = pt.Measurement(NOISY[order] * scale, RELATIVE | {"more": matrix}, x=X[order])
        best = pt.fit(data, model)
        return [*(numbers(best) / [scale, 1]).ravel(), best.chi2, *best.interval("b")]

    shuffled = np.random.default_rng(0).permutation(20)
    assert_allclose(fitted(scale, shuffled), fitted(1.0, np.arange(20)), rtol=1e-4)


def test_a_quoted_error_far_from_the_diagonal_stops_the_fit():
    with pytest.raises(pt.InputError, match="40"):
        pt.fit(pt.Measurement([100, 101], np.eye(2), quoted=[40, 40]), "mu")


def test_a_correlated_prior_is_a_further_measurement():
    centre, spread = np.array([1.2, 4.0]), np.array([[0.01, -0.02], [-0.02, 0.25]])
    data = pt.Measurement(NOISY, 1.0, x=X)
    best = pt.fit(data, LINE, priors={("a", "b"): (centre, spread)})
    whole = np.eye(22)
    whole[20:, 20:] = spread
    theta, covariance = gls(np.vstack([DESIGN, np.eye(2)]), np.append(NOISY, centre), whole)
    assert_allclose(numbers(best)[0], theta)
    assert_allclose(best.covariance, covariance)
    assert best.ndf == 20


def test_a_fixed_parameter_keeps_its_value_and_has_no_error():
    best = pt.fit(pt.Measurement(NOISY, 1.0, x=X), LINE, fixed={"b": 5})
    assert_allclose(numbers(best), [[X @ (NOISY - 5) / (X @ X), 5], [(X @ X) ** -0.5, 0]])
    assert best.ndf == 19


def test_a_joint_fit_with_a_shared_source_equals_one_fit_of_everything():
    whole = pt.Measurement(NOISY, RELATIVE, x=X)
    parts = [whole.select(slice(7)), whole.select(slice(7, None))]
    together, single = (
        pt.fit(parts, [LINE, lambda x, a, b: a * x + b], shared="norm"),
        pt.fit(whole, LINE),
    )
    assert_allclose(numbers(together), numbers(single), rtol=1e-5)
    assert_allclose(together.interval("a"), single.interval("a"), rtol=1e-4)
    assert list(map(len, together.prediction)) == [7, 13]
    assert pt.fit(parts, LINE).errors["b"] != pytest.approx(single.errors["b"], rel=0.01)


def test_start_values_are_found_for_a_peak_on_a_slope():
    x = np.linspace(900, 1100, 80)
    values = 5e4 * np.exp(-0.5 * ((x - 1019) / 6) ** 2) + 30 * x
    data = pt.Measurement.counts(np.random.default_rng(0).poisson(values), x=x)
    best = pt.fit(data, "h * exp(-0.5 * ((x - m) / s)**2) + c * x")
    assert_allclose(numbers(best)[0], [5e4, 1019, 6, 30], rtol=0.01)


def test_many_starts_leave_a_local_minimum_and_report_a_rival():
    x = np.linspace(0, 10, 60)
    data = pt.Measurement(np.sin(3 * x), 0.2, x=x)
    arguments = data, "sin(w * x)", {"w": 1.0}
    assert pt.fit(*arguments).chi2 > 100
    assert pt.fit(*arguments, bounds={"w": (0, 5)}, starts=30).values["w"] == pytest.approx(3)
    twins = pt.Measurement(np.exp(-((x - 3) ** 2)) + 0.99 * np.exp(-((x - 7) ** 2)), 0.25, x=x)
    assert "rival_minimum" in codes(pt.fit(twins, "exp(-(x - m)**2)", starts=30))


def test_a_function_gives_its_own_start_and_bounds():
    def model(x, a=2.0, *, unit=1.0):
        return math.sqrt(a) * x * unit

    model.bounds = {"a": (1, 2.5)}
    best = pt.fit(pt.Measurement(3 * X, 1.0, x=X), model)
    assert best.values == {"a": 2.5}


def test_a_peak_without_height_has_no_position():
    data = pt.Measurement(-0.1 * np.ones(20), 1.0, x=X)
    best = pt.fit(data, "h * normal(x, m, 1)", {"h": 1, "m": 5}, bounds={"h": (0, None)})
    assert (best.values["h"], best.errors["m"]) == (0, np.inf)
    assert "undetermined" in codes(best)


def test_counts_that_the_model_cannot_make_are_an_error():
    data = pt.Measurement.counts([5, 4, 2], x=[0, 1, 2])
    assert "impossible_counts" in codes(pt.fit(data, "a * (x < 1.5)"))


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"start": {"slop": 1}}, "In start: .* Did you mean 'slope'"),
        ({"start": [1, 2]}, "dict by parameter name"),
        ({"start": {"slope": 5}, "bounds": {"slope": (0, 1)}}, "outside its bounds"),
        ({"bounds": {"slope": (1, 0)}}, "low below high"),
        ({"fixed": {"slope": 1}}, "no free parameter"),
        ({"priors": {"slope": (1, 0)}}, "positive error"),
        ({"covariance": "publish"}, "Did you mean 'published'"),
        ({"shared": "total"}, "cannot be shared"),
        ({"starts": 10**6}, "between 1 and 10,000"),
    ],
)
def test_bad_arguments_are_refused(keywords, words):
    with pytest.raises(pt.InputError, match=words):
        pt.fit(pt.Measurement(NOISY, 1.0, x=X), "slope * x", **keywords)


def test_a_column_in_the_wrong_case_is_not_taken_for_a_parameter():
    with pytest.raises(pt.InputError, match="uses X, but the data's column is x"):
        pt.fit(pt.Measurement(NOISY, 1.0, x=X), "exp(X)")


def test_data_without_errors_are_told_so():
    with pytest.raises(pt.FitError, match="No value has an uncertainty"):
        pt.fit(pt.Measurement(NOISY, 0.0, x=X), LINE)


def test_a_model_that_is_never_finite_fails_clearly():
    with pytest.raises(pt.FitError, match="not finite"):
        pt.fit(pt.Measurement(NOISY, 1.0, x=X), "sqrt(-1 - a**2) * x")


def test_a_stored_function_fit_asks_for_its_function(tmp_path):
    def curve(x, a, b):
        return a * x**b

    best = pt.fit(pt.Measurement(NOISY, RELATIVE, x=X), curve)
    pt.write(best, tmp_path / "fit.json")
    stored = pt.read(tmp_path / "fit.json")
    assert_allclose(stored.band().errors, best.band().errors, rtol=1e-6)
    with pytest.raises(pt.InputError, match=r"with_model\(curve\)"):
        stored.interval("b")
    with pytest.raises(pt.InputError, match="not the model that was fitted"):
        stored.with_model(lambda x, a, b: a + b * x)
    assert_allclose(stored.with_model(curve).interval("b"), best.interval("b"))


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("name", problems.NIST)
def test_nist_problems_reach_their_certified_digits(name):
    for start, as_function in ((1, False), (2, False), (2, True)):
        values, errors = problems.nist_digits(name, start, as_function)
        assert values >= 6
        assert errors >= 4
