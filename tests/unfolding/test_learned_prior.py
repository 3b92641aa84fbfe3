import numpy as np
import pytest
from scipy.stats import multivariate_normal

import pertinent as pt
from pertinent.studies.training import trial
from pertinent.toys import blobel
from pertinent.toys import blobel_training as paper
from pertinent.unfolding import LearnedPrior, Tikhonov
from pertinent.unfolding.learned_prior import tuning

EDGES = paper.finer(2)
MATRIX = blobel.response_matrix(EDGES)
RESPONSE = pt.Response(MATRIX, truth_bins=EDGES)
SHAPES = blobel.contents(paper.draw_parameters(300, np.random.default_rng(0)), EDGES)
TRUTH = 5000 * blobel.contents(paper.OTHERS[0], EDGES)
COUNTS = np.random.default_rng(1).poisson(MATRIX @ TRUTH, (150, 70)).astype(float)
SETTLED = {"neighbours": 32, "width": 0.05, "length": 0.08, "floor": 0.01}


@pytest.fixture(scope="module")
def result():
    return pt.unfold(pt.Measurement.counts(COUNTS[0]), RESPONSE, LearnedPrior(SHAPES))


def codes(result):
    return [finding.code for finding in result.findings]


def test_it_beats_smoothness_alone_and_covers(result):
    ours = trial(result.rebin(blobel.TRUTH_EDGES), TRUTH, COUNTS)
    smooth = trial(pt.unfold(result.data, RESPONSE).rebin(blobel.TRUTH_EDGES), TRUTH, COUNTS)
    assert ours.total_error < 0.9 * smooth.total_error
    assert 0.62 < ours.coverage.mean() < 0.85
    assert "outside_training" not in codes(result)


def test_the_posterior_is_that_of_the_textbook_mixture():
    errors = np.sqrt(MATRIX @ TRUTH + 1)
    result = pt.unfold(pt.Measurement(COUNTS[0], errors), RESPONSE, LearnedPrior(SHAPES, **SETTLED))
    solver = result.origin.solve
    level, base, priors = solver._level, solver._peak_base, []
    for prior in (solver._members, solver._outsiders):
        for (k, a), weight in np.ndenumerate(prior.log_weights):
            priors.append((weight, prior.means[k], prior.covariances[k] * prior.amplitudes[a] ** 2))
    for peak in np.vstack([1.5 * solver._family.peaks, 6 * solver._family.peaks]):
        spread = base.covariances[0] + np.outer(peak, peak)
        priors.append((base.log_weights.item() - np.log(48), base.means[0], spread))
    data, noise, parts = COUNTS[0] / level, np.diag((errors / level) ** 2), []
    for weight, mean, spread in priors:
        total = MATRIX @ spread @ MATRIX.T + noise
        gain, residual = np.linalg.solve(total, MATRIX @ spread).T, data - MATRIX @ mean
        log = -(residual @ np.linalg.solve(total, residual) + np.linalg.slogdet(total)[1]) / 2
        parts.append((weight + log, mean + gain @ residual, spread - gain @ MATRIX @ spread))
    logs, means, spreads = map(np.array, zip(*parts, strict=True))
    weights = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()
    mean = weights @ means
    sigma = level * np.sqrt(weights @ (np.einsum("kii->ki", spreads) + (means - mean) ** 2))
    np.testing.assert_allclose((result.values - level * mean) / sigma, 0, atol=0.02)
    np.testing.assert_allclose(np.sqrt(result.band.variance), sigma, rtol=0.02)


def test_the_jacobian_matches_finite_differences():
    errors = np.sqrt(MATRIX @ TRUTH + 1)
    result = pt.unfold(pt.Measurement(COUNTS[0], errors), RESPONSE, LearnedPrior(SHAPES, **SETTLED))
    steps = 1e-4 * np.diag(errors)
    moved = result.origin.solve(result.origin.problem.observed(COUNTS[0] + steps)).values
    slopes = (moved - result.values).T / 1e-4
    np.testing.assert_allclose(slopes, result.jacobian * errors, atol=0.02 * np.abs(slopes).max())


def test_a_batch_equals_its_rows(result):
    origin, rows = result.origin, np.vstack([COUNTS[:4], 50 * COUNTS[4], COUNTS[5] // 20])
    together = origin.solve(origin.problem.observed(rows))
    for index, row in enumerate(rows):
        alone = origin.solve(origin.problem.observed(row[None]))
        difference = (alone.values[0] - together.values[index]) / np.sqrt(alone.band().variance[0])
        np.testing.assert_allclose(difference, 0, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-38, 1e20])
def test_units_and_the_shapes_order_and_normalisation_do_not_matter(result, unit):
    rng = np.random.default_rng(2)
    shapes = rng.permutation(SHAPES[:200]) * rng.uniform(1e-3, 1e3, (200, 1))
    data = pt.Measurement.counts(COUNTS[0] * unit, variances=COUNTS[0] * unit**2)
    plain = pt.unfold(result.data, RESPONSE, LearnedPrior(SHAPES[:200]))
    scaled = pt.unfold(data, RESPONSE, LearnedPrior(shapes))
    np.testing.assert_allclose(np.array(scaled.interval()) / unit, plain.interval(), rtol=1e-5)


@pytest.mark.parametrize("events", [30, 1e9])
def test_few_and_many_events(events):
    truth = TRUTH * events / 5000
    data = pt.Measurement.counts(np.random.default_rng(3).poisson(MATRIX @ truth))
    result = pt.unfold(data, RESPONSE, LearnedPrior(SHAPES[:100]))
    low, high = result.interval(0.99)
    assert np.mean((low < truth) & (truth < high)) > 0.9
    assert result.integral().errors[0] == pytest.approx(np.sqrt(events / 0.85), rel=0.3)


def test_a_narrow_peak_is_reported_and_widens_the_intervals(result):
    truth = TRUTH + 600 * (np.arange(24) == 4)
    rows = np.random.default_rng(4).poisson(MATRIX @ truth, (40, 70))
    peaked = pt.unfold(pt.Measurement.counts(rows[0]), RESPONSE, LearnedPrior(SHAPES, **SETTLED))
    assert "outside_training" in codes(peaked)
    widening = peaked.band.variance / result.band.variance
    assert widening[4] > 10 and np.median(widening) > 1
    assert trial(peaked.rebin(blobel.TRUTH_EDGES), truth, rows).coverage.mean() > 0.55


def test_few_readings_unseen_bins_and_a_shared_calibration():
    rng = np.random.default_rng(5)
    matrix = MATRIX.reshape(5, 14, -1).sum(axis=1) * (np.arange(24) < 21)
    weights, method = np.linspace(1, 3, 24), LearnedPrior(SHAPES[:150])
    truths = SHAPES[150:] * 1e-6
    rows = truths @ matrix.T * (1 + 0.02 * rng.standard_normal((150, 5)))
    rows *= 1 + 0.05 * rng.standard_normal((150, 1))
    sources = {"own": pt.Independent(0.02, relative=True), "all": pt.Shared(0.05, relative=True)}
    origin = pt.unfold(pt.Measurement(rows[0], sources), pt.Response(matrix), method).origin
    solution = origin.solve(origin.problem.observed(rows))
    pulls = (
        (solution.values - truths)
        @ weights
        / np.sqrt(solution.band().covariance @ weights @ weights)
    )
    assert abs(pulls.mean()) < 0.25 and 0.8 < pulls.std() < 1.15


def test_each_reading_may_have_its_own_unit():
    matrix, units = MATRIX.reshape(5, 14, -1).sum(axis=1), np.array([1, 1e3, 1, 1e-3, 7])
    results = [
        pt.unfold(
            pt.Measurement(unit * (matrix @ TRUTH), pt.Independent(0.02, relative=True)),
            pt.Response(np.reshape(unit, (-1, 1)) * matrix),
            LearnedPrior(SHAPES[:100]),
        )
        for unit in (1.0, units)
    ]
    difference = (results[0].values - results[1].values) / np.sqrt(results[0].band.variance)
    np.testing.assert_allclose(difference, 0, atol=0.1)


def test_leaving_out_a_member_equals_making_its_gaussian_without_it():
    points, ridge = np.random.default_rng(6).standard_normal((9, 3)), 0.3 * np.eye(3)

    def gaussian(members, amplitude):
        spread = np.cov(members.T) * (len(members) - 1) / 8
        return multivariate_normal(members.mean(axis=0), amplitude**2 * spread + ridge)

    whole, rest = ([gaussian(p, a) for a in tuning.AMPLITUDES] for p in (points, points[1:]))
    offset = points[0] - points.mean(axis=0)
    chi2 = np.array([offset @ np.linalg.solve(g.cov, offset) for g in whole])
    gains = [b.logpdf(points[0]) - a.logpdf(points[0]) for a, b in zip(whole, rest, strict=True)]
    np.testing.assert_allclose(tuning._without_member(chi2, 9), gains)


def test_twins_narrow_the_prior_unless_they_are_grouped(result):
    twins, options = np.repeat(SHAPES[:30], 3, axis=0), {"neighbours": 1, "floor": 0.003}
    groups = np.repeat([f"table {i}" for i in range(30)], 3)
    widths = [
        pt.unfold(result.data, RESPONSE, LearnedPrior(twins, groups=g, **options)).details["width"]
        for g in (None, groups)
    ]
    assert widths[0] < 0.03 and widths[1] >= 0.1


@pytest.mark.parametrize(
    "shapes", [SHAPES[:2], SHAPES[[0, 0, 0, 0]], SHAPES[:5] * (EDGES[1:] > 0.3)]
)
def test_tiny_identical_and_partly_empty_families(shapes):
    result = pt.unfold(pt.Measurement.counts(COUNTS[0]), RESPONSE, LearnedPrior(shapes))
    low, high = result.interval(0.95)
    assert np.mean((low < TRUTH) & (high > TRUTH)) > 0.8


def test_it_is_stored_repeated_and_serves_as_a_reference(result, tmp_path):
    pt.write(result, tmp_path / "result.json")
    back = pt.read(tmp_path / "result.json")
    np.testing.assert_array_equal(back.interval(), result.interval())
    ensemble = pt.ensemble(back, 60, rng=0)
    assert ensemble.failed == 0
    assert np.median(ensemble.spread / ensemble.mean_error) == pytest.approx(1, abs=0.2)
    method = LearnedPrior(SHAPES, **SETTLED)
    low, high = pt.unfold(result.data, RESPONSE, Tikhonov(), reference=method).interval(0.95)
    assert np.mean((low < TRUTH) & (high > TRUTH)) > 0.85


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": SHAPES.T}, "24 shapes of 300 bins"),
        ({"shapes": SHAPES[0]}, "one spectrum a row"),
        ({"shapes": SHAPES[:1]}, "One shape cannot"),
        ({"shapes": -SHAPES}, "cannot be negative"),
        ({"shapes": SHAPES * (np.arange(300) != 4)[:, None]}, "Shape 4 is empty"),
        ({"neighbours": 0}, "from 1 to 300"),
        ({"neighbours": 1}, "neighbours=2 or more"),
        ({"width": -1}, "fraction such as"),
        ({"groups": [1, 2]}, "one label for each"),
        ({"groups": [1] * 300}, "one group"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(pt.InputError, match=message):
        method = LearnedPrior(**{"shapes": SHAPES} | options)
        pt.unfold(pt.Measurement.counts(COUNTS[0]), RESPONSE, method)
