import hist
import numpy as np
import pytest
from scipy import stats

import pertinent as pt

EDGES = np.linspace(-3, 3, 9)
GRID = (EDGES, EDGES)


def normal(rng, count, centre=(0, 0), rho=0.0):
    return rng.multivariate_normal(centre, [[1, rho], [rho, 1]], count)


def codes(result):
    return {finding.code for finding in result.findings}


def filled(storage="Double", **keywords):
    return getattr(hist.Hist.new.Reg(3, 0, 3), storage)().fill([0.5, 1.5, 1.5], **keywords)


@pytest.mark.parametrize(
    ("given", "variances"),
    [
        ([3, 5, 0], [3, 5, 0]),
        (np.array([3.0, 5.0, 0.0]), [3, 5, 0]),
        (np.histogram([0.5, 1.5], [0, 1, 2, 3]), [1, 1, 0]),
        (filled(), [1, 2, 0]),
        (filled("Weight", weight=[2, 3, 1]), [4, 10, 0]),
        (pt.Measurement.counts([3, 5, 0]), [3, 5, 0]),
        (pt.Measurement([3, 5, 0], [1, 2, 0]), [1, 4, 0]),
        ([0.25, 0.75, 0], [0, 0, 0]),
        ([0, 1, 0], [0, 0, 0]),
        (np.ones(3), [0, 0, 0]),
        (filled() / 3, [0, 0, 0]),
        (np.histogram([0.1, 0.7, 0.8], [0, 0.5, 1, 1.5], density=True), [0, 0, 0]),
    ],
)
def test_statistics_is_taken_where_it_is_known_and_never_invented(given, variances):
    model = pt.Templates({"a": given})
    assert model.variances[0] == pytest.approx(variances)
    assert "unknown" not in model.origins


def test_a_scaled_template_without_variances_is_reported():
    fit = pt.fit(pt.Measurement.counts([30, 50]), pt.Templates({"a": [3.3, 5.1]}))
    assert codes(fit) == {"template_statistics_unknown"}


def test_events_in_any_form_fill_the_same_histogram():
    rng = np.random.default_rng(0)
    points, weights = normal(rng, 5000), rng.uniform(0, 2, 5000)
    sums = [np.histogramdd(points, GRID, weights=w)[0].ravel() for w in (weights, weights**2)]
    columns = {"r": points[:, 1], "e": points[:, 0]}
    for events in (points, tuple(points.T), columns):
        model = pt.Templates.from_events(
            {"a": events}, {"e": EDGES, "r": EDGES}, weights={"a": weights}
        )
        assert (model.contents[0], model.variances[0]) == (
            pytest.approx(sums[0]),
            pytest.approx(sums[1]),
        )
        assert model.findings[0].numbers == {"a": np.any(np.abs(points) > 3, axis=1).sum()}


@pytest.mark.parametrize("rho", [-0.6, 0.0, 0.9])
def test_the_copula_of_a_binned_normal_is_that_normal(rho):
    edges = np.array([-9, -1.5, -0.5, 0, 1, 2, 9])
    corners = np.stack(np.meshgrid(edges, edges, indexing="ij"), axis=-1)
    below = stats.multivariate_normal([0, 0], [[1, rho], [rho, 1]]).cdf(corners)
    exact = np.maximum(np.diff(np.diff(below, axis=0), axis=1), 0)
    assert pt.Templates({"a": exact}, density="copula").shapes[0] == pytest.approx(
        exact.ravel(), abs=5e-5
    )
    product = np.outer(exact.sum(axis=1), exact.sum(axis=0))
    assert pt.Templates({"a": exact}, density="marginals").shapes[0] == pytest.approx(
        product.ravel()
    )


def test_a_copula_in_three_dimensions_follows_skewed_marginals():
    rng = np.random.default_rng(0)
    points = np.exp(
        rng.multivariate_normal([0, 0, 0], [[1, 0.7, -0.3], [0.7, 1, 0], [-0.3, 0, 1]], 200_000)
    )
    model = pt.Templates.from_events(
        {"a": points}, [[0, 0.5, 1, 2, 4, np.inf]] * 3, density="copula"
    )
    expected = model.shapes[0] * 200_000
    assert np.sum((model.contents[0] - expected) ** 2 / (expected + 1)) < 150


@pytest.mark.parametrize("density", ["marginals", "copula"])
def test_the_uncertainty_of_a_smooth_density_is_the_scatter_between_samples(density):
    rng = np.random.default_rng(0)
    edges = np.array([-9, -0.7, 0, 0.7, 9])
    models = [
        pt.Templates.from_events({"a": normal(rng, 2000, rho=0.3)}, (edges, edges), density=density)
        for _ in range(150)
    ]
    quoted = np.sqrt(np.sum(models[0].shifts[0] ** 2, axis=0))
    assert np.std([m.shapes[0] for m in models], axis=0) == pytest.approx(quoted, rel=0.25)


def test_the_product_of_marginals_is_flagged_by_the_fit_and_by_its_ensemble():
    rng = np.random.default_rng(0)
    events = {"a": normal(rng, 100_000, rho=0.6), "b": normal(rng, 100_000, (1, 1))}
    joint, product, copula = (
        pt.Templates.from_events(events, GRID, density=d) for d in ("joint", "marginals", "copula")
    )
    data = pt.Measurement.counts((450 * joint.shapes.sum(axis=0)).reshape(8, 8), bins=GRID)
    truth, fit = pt.fit(data, joint), pt.fit(data, product)
    study = pt.ensemble(fit, 1000, truth=truth, rng=0)
    assert "ensemble_bias" in codes(study)
    (finding,) = (f for f in fit.findings if f.code == "density_bias")
    assert abs(finding.numbers["bias_over_error"]) == pytest.approx(
        np.abs(study.pull_mean).max(), rel=0.25
    )
    assert "density_bias" not in codes(pt.fit(data, copula))


def sparse_case(rng, **options):
    edges = (np.linspace(-5, 6, 41),) * 2
    simulated, (a, b) = (
        [normal(rng, rng.poisson(count), (shift, 0)) for shift in (0, 1.5)] for count in (200, 400)
    )
    data = pt.Measurement.counts(np.histogramdd(np.vstack([a, b]), edges)[0], bins=edges)
    return data, pt.Templates.from_events(dict(zip("ab", simulated, strict=True)), edges, **options)


def test_sparse_templates_are_pooled_and_their_errors_hold():
    rng = np.random.default_rng(0)
    fits = [pt.fit(*sparse_case(rng)) for _ in range(200)]
    pulls = [(fit.values["a"] - 400) / fit.errors["a"] for fit in fits]
    assert (np.mean(pulls), np.std(pulls)) == pytest.approx((0, 1), abs=0.17)
    assert "bins_pooled" in codes(fits[0])
    assert len(fits[0].prediction) == 1600 and fits[0].ndf < 100
    assert np.mean([fit.p_value < 0.05 for fit in fits]) < 0.1


def test_pools_carry_densities_sources_and_systematics():
    data, model = sparse_case(np.random.default_rng(0))
    fit = pt.fit(data, model)
    assert pt.fit(data.per_width(), model).covariance == pytest.approx(fit.covariance, rel=1e-4)
    scaled = pt.fit(data.with_sources({"norm": pt.Shared(0.1, relative=True)}), model)
    expected = np.hypot(fit.errors["a"], 0.1 * fit.values["a"])
    assert scaled.errors["a"] == pytest.approx(expected, rel=0.02)
    tilted = model.contents[0] * np.exp(0.1 * data.bins.centres[:, 0])
    varied = pt.fit(*sparse_case(np.random.default_rng(0), systematics={"tilt": {"a": tilted}}))
    assert fit.errors["a"] < varied.errors["a"] < 2 * fit.errors["a"]
    assert pt.ensemble(varied, 40, rng=0).failed == 0


def test_sparse_templates_that_are_not_pooled_are_flagged():
    data, model = sparse_case(np.random.default_rng(0), calibrated=False)
    fit = pt.fit(data, model)
    assert "sparse_templates" in codes(fit)
    assert sum(fit.values.values()) == pytest.approx(data.values.sum(), rel=0.05)


def test_templates_follow_the_data_into_merged_selected_and_density_bins():
    rng = np.random.default_rng(0)
    events = {"a": rng.normal(0, 1, 900), "b": rng.uniform(-3, 3, 900)}
    fine, coarse = (pt.Templates.from_events(events, e) for e in (EDGES, EDGES[[0, 3, 5, 6, 8]]))
    data = pt.Measurement.counts(fine.shapes.T @ [100, 200], bins=EDGES)
    merged = data.rebin(coarse.bins)
    expected = pt.fit(merged, coarse).covariance
    assert pt.fit(merged, fine).covariance == pytest.approx(expected)
    assert pt.fit(merged.per_width(), fine).covariance == pytest.approx(expected, rel=1e-5)
    assert pt.fit(data.select(slice(0, 5)), fine).values == pytest.approx({"a": 100, "b": 200})


@pytest.mark.parametrize("pull", [-6.0, -1.2, -0.3, 0.7, 3.0])
def test_morphing_stays_positive_and_its_slopes_are_those_of_its_values(pull):
    varied = {"s": {"a": ([70, 29, 1, 0], [40, 40, 15, 5]), "b": [30, 50, 20, 0]}}
    model = pt.Templates({"a": [60, 30, 8, 2], "b": [20, 70, 10, 0]}, systematics=varied)
    predictor = model.bind(pt.Measurement.counts([1, 1, 1, 1]).domain)
    theta, steps = np.array([[50, 20, pull]]), 1e-6 * np.eye(3)
    values, slopes = predictor.linearise(theta, np.arange(3))
    differences = (predictor.predict(theta + steps) - predictor.predict(theta - steps)) / 2e-6
    assert values.min() > 0
    assert slopes[0] == pytest.approx(differences, abs=1e-6)


def test_a_stored_fit_can_be_repeated(tmp_path):
    model = pt.Templates(
        {"a": [90, 10, 3], "b": [9, 50, 70]}, systematics={"s": {"a": [85, 14, 4]}}
    )
    fit = pt.fit(pt.Measurement.counts([50, 40, 45]), model)
    pt.write({"fit": fit, "study": pt.ensemble(fit, 50, rng=0)}, tmp_path / "fit.json")
    stored = pt.read(tmp_path / "fit.json")
    assert stored["fit"].interval("a") == pytest.approx(fit.interval("a"))
    assert repr(pt.ensemble(stored["fit"], 50, rng=0)) == repr(stored["study"])


@pytest.mark.parametrize(
    ("histograms", "options", "words"),
    [
        ([[1, 2]], {}, "dict by name"),
        ({"a": [1, np.nan]}, {}, "bin 1 of the template 'a'"),
        ({"a": [1, -2]}, {}, "bin 1 of the template 'a'"),
        ({"a": [0, 0]}, {}, "nothing in the template 'a'"),
        ({"a": [1, 2], "b": [1, 2, 3]}, {}, "shape of the template 'b'"),
        ({"a": [1, 2]}, {"variances": {"A": [1, 2]}}, "Did you mean 'a'"),
        ({"a": [1, 2]}, {"density": "marginal"}, "Did you mean 'marginals'"),
        ({"a": [1, 2]}, {"density": "copula"}, "two or more dimensions"),
        ({"a": [1, 2]}, {"systematics": {"a": {"a": [1, 3]}}}, "name of its own"),
        ({"a": [1, 2]}, {"systematics": {"s": {"a": [1, 3, 4]}}}, "'s' variation of 'a'"),
        ({"a": [1, 2, 3]}, {}, "flow bins"),
        ({"a": [1, 2]}, {"bins": [0, 0.7, 2]}, "same edges"),
    ],
)
def test_bad_templates_are_named(histograms, options, words):
    with pytest.raises(pt.InputError, match=words):
        pt.fit(pt.Measurement.counts([4, 5], bins=[0, 1, 2]), pt.Templates(histograms, **options))


def test_identical_templates_cannot_be_told_apart():
    with pytest.raises(pt.FitError, match="a and b cannot be told apart"):
        pt.fit(pt.Measurement.counts([4, 5, 9]), pt.Templates({n: [0.2, 0.3, 0.5] for n in "ab"}))
