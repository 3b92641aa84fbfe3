import numpy as np
import pytest
from iminuit import Minuit, cost
from scipy import optimize, stats

import pertinent as pt
from pertinent.fitting.template_bins import derivatives

EDGES = np.linspace(-4, 4, 16)
NAMES = ("a", "b", "c")
SHAPES = np.array(
    [np.diff(stats.norm.cdf(EDGES, m, s)) for m, s in ((0, 1), (1.5, 1), (-1.5, 1.3))]
)
SHAPES /= SHAPES.sum(axis=1, keepdims=True)
TRUTH = np.array([300.0, 500.0, 200.0])


def templates(rows=SHAPES, variances=None, **options):
    spreads = None if variances is None else dict(zip(NAMES, variances, strict=True))
    return pt.Templates(dict(zip(NAMES, rows, strict=True)), variances=spreads, **options)


def numbers(fit):
    return np.array(list(fit.values.values())), np.array(list(fit.errors.values()))


def minuit(function, start):
    m = Minuit(function, *start) if isinstance(function, cost.Cost) else Minuit(function, start)
    m.tol, m.strategy = 1e-4, 2
    return m.migrad().hesse()


def assert_agree(fit, m, rel=2e-3):
    values, errors = numbers(fit)
    assert (values - m.values) / errors == pytest.approx(0, abs=2e-3)
    assert errors == pytest.approx(np.array(m.errors), rel=rel)


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture
def counts(rng):
    return rng.poisson(TRUTH @ SHAPES)


def test_exact_templates_agree_with_a_hand_written_likelihood(counts):
    fit = pt.fit(pt.Measurement.counts(counts), templates())
    m = minuit(lambda y: -2 * stats.poisson.logpmf(counts, y @ SHAPES).sum(), TRUTH).minos()
    assert_agree(fit, m)
    assert fit.covariance == pytest.approx(np.array(m.covariance), rel=5e-3)
    assert sum(fit.values.values()) == pytest.approx(counts.sum())
    low, high = np.subtract(fit.interval("b"), fit.values["b"])
    assert (low, high) == pytest.approx((m.merrors[1].lower, m.merrors[1].upper), rel=2e-3)
    assert not fit.findings


@pytest.mark.parametrize("weighted", [False, True])
def test_template_statistics_agrees_with_iminuit(rng, counts, weighted):
    events = rng.poisson(2000 * SHAPES)
    weight = rng.uniform(0.5, 2, events.shape) if weighted else 1
    data_weight = np.linspace(1, 1.5, len(counts)) if weighted else 1
    pairs = np.stack([events * weight, events * weight**2], axis=-1).astype(float)
    seen = np.stack([counts * data_weight, counts * data_weight**2], axis=-1).astype(float)
    data = pt.Measurement.counts(seen[:, 0], variances=seen[:, 1])
    fit = pt.fit(data, templates(pairs[..., 0], pairs[..., 1], calibrated=False))
    m = minuit(cost.Template(seen, EDGES, pairs), TRUTH)
    assert_agree(fit, m)
    assert fit.chi2 == pytest.approx(m.fval, abs=1e-3)


@pytest.mark.parametrize("calibrated", [False, True])
def test_the_general_term_equals_the_closed_form(rng, counts, calibrated):
    model = templates(rng.poisson(300 * SHAPES), calibrated=calibrated)
    data = pt.Measurement.counts(counts)
    closed = pt.fit(data, model)
    for other in (
        data.with_sources({"nothing": pt.Shared(1e-9)}),
        pt.Measurement.counts(counts, smearing=np.eye(15)),
    ):
        general = pt.fit(other, model)
        assert numbers(general)[0] == pytest.approx(numbers(closed)[0], rel=1e-5)
        assert general.covariance == pytest.approx(closed.covariance, rel=2e-3)
        assert general.interval("a") == pytest.approx(closed.interval("a"), rel=1e-3)


def test_normal_data_agree_with_one_nuisance_parameter_a_bin(rng):
    events, sigma = rng.poisson(3000 * SHAPES), 6.0
    values = TRUTH @ SHAPES + sigma * rng.standard_normal(15)

    def deviance(x):
        weights = x[:3] / events.sum(axis=1)
        mean, beta = weights @ events, x[3:]
        effective = mean**2 / (weights**2 @ events)
        return np.sum((values - beta * mean) ** 2) / sigma**2 + 2 * effective @ (
            beta - 1 - np.log(beta)
        )

    m = minuit(deviance, np.append(TRUTH, np.ones(15)))
    fit = pt.fit(pt.Measurement(values, pt.Independent(sigma)), templates(events, calibrated=False))
    assert numbers(fit)[0] == pytest.approx(np.array(m.values)[:3], abs=0.05)
    assert numbers(fit)[1] == pytest.approx(np.array(m.errors)[:3], rel=5e-3)


def test_a_normalisation_error_does_not_pull_the_yields(rng, counts):
    model, data = templates(rng.poisson(1000 * SHAPES)), pt.Measurement.counts(counts)
    values, errors = numbers(pt.fit(data, model))
    scaled = numbers(pt.fit(data.with_sources({"norm": pt.Shared(0.2, relative=True)}), model))
    assert scaled[0] == pytest.approx(values, rel=1e-4)
    assert scaled[1] == pytest.approx(np.hypot(errors, 0.2 * values), rel=0.02)


def test_one_class_has_the_error_of_counting_whatever_its_sample(rng):
    events = rng.poisson(50 * SHAPES[0])
    counts = rng.poisson(400 * SHAPES[0])
    fit = pt.fit(pt.Measurement.counts(counts), pt.Templates({"a": events}))
    assert fit.values["a"] == pytest.approx(counts.sum())
    assert fit.errors["a"] == pytest.approx(counts.sum() ** 0.5, rel=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_templates_as_small_as_the_data_still_cover(weighted):
    weight = np.linspace(0.4, 3, 15) * np.array([[1], [2], [0.5]]) if weighted else 1
    expected = TRUTH[:, None] * SHAPES
    fit = pt.fit(
        pt.Measurement.counts(expected.sum(axis=0)), templates(expected, expected * weight)
    )
    for intervals in ("symmetric", "profile"):
        study = pt.ensemble(fit, 3000, rng=0, intervals=intervals)
        assert study.failed == 0
        assert study.coverage == pytest.approx(0.683, abs=0.03)
        assert study.coverage_95 == pytest.approx(0.95, abs=0.018)
        assert study.spread == pytest.approx(study.mean_error, rel=0.05)
        assert np.all(np.abs(study.bias) < 0.1 * study.spread)


def test_a_large_batch_equals_its_single_rows(rng):
    theta = rng.uniform(1, 500, (4000, 3))
    noise = SHAPES * np.array([[1e-2], [1e-9], [0]]) * (EDGES[1:] < 3)
    mean, variance = theta @ SHAPES, theta**2 @ noise
    rows = (rng.poisson(mean).astype(float), mean, variance)
    batch = derivatives(*rows, SHAPES[None], noise[None], theta)
    few = derivatives(*(each[:50] for each in rows), SHAPES[None], noise[None], theta[:50])
    for compiled, plain in zip(batch, few, strict=True):
        assert compiled[:50] == pytest.approx(plain, rel=1e-7, abs=1e-10)


def test_a_bin_that_no_template_can_produce():
    data = pt.Measurement.counts([12, 1])
    for exact in (pt.Templates({"a": [10, 0]}), pt.Templates({"a": [1.0, 0.0]})):
        with pytest.raises(pt.InputError, match="bin 1, which no template can produce"):
            pt.fit(data, exact)
    fit = pt.fit(data, pt.Templates({"a": [10, 0]}, statistics=True))
    assert (fit.values["a"], fit.errors["a"]) == pytest.approx((13, 13**0.5), rel=1e-4)
    assert fit.p_value > 0.05


@pytest.mark.parametrize("statistics", [False, True])
def test_a_yield_at_zero(statistics):
    model = pt.Templates({"s": [0, 0, 9e4], "b": [4e4, 6e4, 0]}, statistics=statistics)
    fit = pt.fit(pt.Measurement.counts([38, 62, 0]), model)
    assert fit.values == pytest.approx({"s": 0, "b": 100})
    assert fit.errors["s"] == pytest.approx(1, rel=0.01)
    assert fit.interval("s") == pytest.approx((0, 0.5), abs=0.01)
    assert "at_bound" in {finding.code for finding in fit.findings}


def test_yields_may_be_freed_to_go_negative():
    shapes = np.array([[0, 1, 0], [0.4, 0.2, 0.4]])
    model = pt.Templates({"s": shapes[0], "b": shapes[1]})
    fit = pt.fit(pt.Measurement.counts([40, 15, 40]), model, bounds={"s": None})
    assert fit.values == pytest.approx({"s": -5, "b": 100})


def test_very_low_counts_find_the_constrained_optimum(rng):
    for _ in range(25):
        counts = rng.poisson(4 * SHAPES.sum(axis=0) / 3)
        fit = pt.fit(pt.Measurement.counts(counts), templates())

        def cost_of(y, counts=counts):
            return y.sum() - counts @ np.log(y @ SHAPES + 1e-300)

        best = optimize.minimize(cost_of, np.ones(3), bounds=[(1e-12, None)] * 3)
        assert cost_of(numbers(fit)[0]) < best.fun + 1e-6


@pytest.mark.parametrize("events", [3, 40])
def test_few_events_and_small_templates_never_fail(events):
    data = pt.Measurement.counts(events * SHAPES.mean(axis=0))
    study = pt.ensemble(pt.fit(data, templates(200 * SHAPES, statistics=True)), 2000, rng=0)
    assert study.failed == 0
    assert np.all(study.mean_error < 2 * study.spread)


def test_priors_and_shape_systematics_agree_with_a_hand_written_likelihood(counts):
    down, up = (np.diff(stats.norm.cdf(EDGES, m)) for m in (-0.1, 0.15))
    model = templates(systematics={"scale": {"a": (down, up)}})
    fit = pt.fit(pt.Measurement.counts(counts), model, priors={"c": (180, 10)})
    down, up = down / down.sum() - SHAPES[0], up / up.sum() - SHAPES[0]

    def deviance(x):
        pull = x[3]
        bent = abs(pull) if abs(pull) > 1 else (15 * pull**2 - 10 * pull**4 + 3 * pull**6) / 8
        mean = x[:3] @ SHAPES + x[0] * (pull * (up - down) + bent * (up + down)) / 2
        return 2 * (mean.sum() - counts @ np.log(mean)) + pull**2 + ((x[2] - 180) / 10) ** 2

    assert_agree(fit, minuit(deviance, np.append(TRUTH, 0.1)), rel=5e-3)


def test_everything_at_once_passes_its_ensemble():
    expected = 5 * TRUTH[:, None] * SHAPES
    wider = np.diff(stats.norm.cdf(EDGES, 1.5, 1.05))
    model = templates(expected, statistics=True, systematics={"width": {"b": wider}})
    data = pt.Measurement.counts(TRUTH @ SHAPES).with_sources(
        {"norm": pt.Shared(0.03, relative=True)}
    )
    study = pt.ensemble(
        pt.fit(data, model, priors={"c": (200, 30)}), 800, rng=0, intervals="symmetric"
    )
    assert study.failed == 0
    assert study.pull_width == pytest.approx(1, abs=0.08)
    assert study.pull_mean == pytest.approx(0, abs=0.15)


def test_a_joint_fit_shares_yields_by_name(rng):
    halves = rng.poisson(TRUTH @ SHAPES, (2, 15))
    joint = pt.fit([pt.Measurement.counts(half) for half in halves], templates())
    summed = pt.fit(pt.Measurement.counts(halves.sum(axis=0)), templates())
    assert 2 * np.array(numbers(joint)) == pytest.approx(np.array(numbers(summed)), rel=1e-5)


@pytest.mark.parametrize("unit", [1e-38, 1e20])
def test_units_and_the_order_of_bins_do_not_matter(rng, counts, unit):
    events, order = rng.poisson(500 * SHAPES), rng.permutation(15)
    plain = pt.fit(pt.Measurement.counts(counts), templates(events))
    data = pt.Measurement.counts(counts[order] * unit, variances=counts[order] * unit**2)
    scaled = pt.fit(data, templates(events[:, order] * unit, events[:, order] * unit**2))
    assert np.array(numbers(scaled)) / unit == pytest.approx(np.array(numbers(plain)), rel=1e-6)
    assert scaled.p_value == pytest.approx(plain.p_value)


def test_fractions_of_separate_classes_are_binomial():
    fit = pt.fit(pt.Measurement.counts([6, 24]), pt.Templates({"a": [1, 0], "b": [0, 1]}))
    parts = fit.fractions
    assert parts.values == pytest.approx({"a": 0.2, "b": 0.8})
    assert parts.covariance == pytest.approx(0.16 / 30 * np.array([[1, -1], [-1, 1]]), rel=1e-5)
    for end in parts.interval("a"):
        rise = 2 * (stats.binom.logpmf(6, 30, 0.2) - stats.binom.logpmf(6, 30, end))
        assert rise == pytest.approx(1, abs=1e-3)


def test_an_ensemble_of_fractions(counts):
    fit = pt.fit(pt.Measurement.counts(counts), templates(), fixed={"c": 200})
    study = pt.ensemble(fit, 3000, rng=0, truth={"a": 300, "b": 500}, fractions=True)
    assert study.names[2:] == ("fraction of a", "fraction of b", "fraction of c")
    assert study.truth[2:] == pytest.approx([0.3, 0.5, 0.2])
    assert study.verdict.startswith("Sound")
