import numpy as np
import pytest
from scipy.optimize import lsq_linear

import pertinent as pt

NAMES = ["a", "b", "c"]


def world(seed=0, count=200, bins=12, noise=0.05):
    rng = np.random.default_rng(seed)
    slopes, throws = rng.normal(size=(3, bins)) * 0.5, rng.normal(size=(count, 3))
    common = rng.normal(size=(count, 1))
    predictions = 10 + throws @ slopes + noise * (rng.normal(size=(count, bins)) + 3 * common)
    values = 10 + np.array([0.5, -1, 0.3]) @ slopes + 0.2 * rng.normal(size=bins)
    return throws, predictions, values, 0.04 * np.eye(bins) + 0.02


def model_of(throws, predictions, **more):
    return pt.Universes(throws, predictions, **{"names": NAMES, "centre": 0, "sigma": 1} | more)


def conditional(throws, predictions, values, covariance):
    design = np.column_stack([np.ones(len(throws)), throws])
    line = np.linalg.lstsq(design, predictions)[0]
    left = predictions - design @ line
    total = covariance + left.T @ left / (len(throws) - 4) + line[1:].T @ line[1:]
    gain, residual = np.linalg.solve(total, line[1:].T), values - line[0]
    return residual @ gain, np.eye(3) - line[1:] @ gain, residual @ np.linalg.solve(total, residual)


def assert_tune(best, theta, covariance, chi2):
    np.testing.assert_allclose(best.theta[0], theta, atol=1e-7)
    np.testing.assert_allclose(best.covariance, covariance, atol=1e-9)
    assert best.chi2 == pytest.approx(chi2)


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize(("count", "bins"), [(200, 12), (20, 50)])
@pytest.mark.parametrize("unit", [1.0, 1e-38, 1e20])
def test_default_is_the_conditional_fit_on_the_known_prior(count, bins, unit):
    throws, predictions, values, covariance = world(count=count, bins=bins)
    data = pt.Measurement(values * unit, covariance * unit**2)
    best = pt.fit(data, model_of(throws, predictions * unit))
    assert_tune(best, *conditional(throws, predictions, values, covariance))
    assert best.ndf == bins


def test_sample_method_is_equation_2():
    throws, predictions, values, covariance = world()
    nominal = predictions.mean(axis=0) + 0.01
    whole = np.cov(np.hstack([throws, predictions]).T, bias=True)
    total, residual = whole[3:, 3:] + covariance, values - nominal
    gain = np.linalg.solve(total, whole[3:, :3])
    model = model_of(throws, predictions, nominal=nominal, method="sample")
    assert_tune(
        pt.fit(pt.Measurement(values, covariance), model),
        residual @ gain,
        whole[:3, :3] - whole[:3, 3:] @ gain,
        residual @ np.linalg.solve(total, residual),
    )


def test_smearing_is_applied_without_being_asked():
    throws, predictions, values, covariance = world()
    smearing = np.random.default_rng(1).dirichlet(np.ones(12), size=7)
    data = pt.Measurement(smearing @ values, covariance[:7, :7], smearing=smearing)
    expected = conditional(throws, predictions @ smearing.T, data.values, covariance[:7, :7])
    assert_tune(pt.fit(data, model_of(throws, predictions)), *expected)


def test_bounds_minimise_equation_4():
    throws, predictions, values, covariance = world()
    theta, spread, _ = conditional(throws, predictions, values, covariance)
    root = np.linalg.inv(np.linalg.cholesky(spread))
    expected = lsq_linear(root, root @ theta, ([-np.inf, 0, -np.inf], np.inf), method="bvls").x
    data = pt.Measurement(values, covariance)
    best = pt.fit(data, model_of(throws, predictions), bounds={"b": (0, None)})
    np.testing.assert_allclose(best.theta[0], expected, atol=1e-7)
    assert "at_bound" in codes(best)


def test_joint_tune_with_common_throws_is_the_tune_of_the_whole():
    throws, predictions, values, _ = world()
    whole, model = pt.Measurement(values, 0.2), model_of(throws, predictions)
    halves = [slice(5), slice(5, None)]
    joint = pt.fit([whole.select(h) for h in halves], [model.select(h) for h in halves])
    assert_tune(joint, *conditional(throws, predictions, values, 0.04 * np.eye(12)))
    one, both = pt.diagnose(whole, model), pt.diagnose(joint)
    np.testing.assert_allclose(both.modes.pulls, one.modes.pulls, atol=1e-6)
    assert both.p_value == pytest.approx(one.p_value)


def test_other_throws_are_independent():
    throws, predictions, values, _ = world()
    first, second = pt.Measurement(values[:5], 0.2), pt.Measurement(values[5:], 0.2)
    models = [model_of(throws, predictions[:, :5]), model_of(throws[::-1], predictions[::-1, 5:])]
    alone = [pt.fit(*pair).covariance for pair in zip((first, second), models, strict=True)]
    expected = np.linalg.inv(sum(map(np.linalg.inv, alone)) - np.eye(3))
    np.testing.assert_allclose(pt.fit([first, second], models).covariance, expected, atol=1e-9)


def test_only_keeps_the_other_parameters_as_an_uncertainty():
    throws, predictions, values, covariance = world(count=3000)
    data, model = pt.Measurement(values, covariance), model_of(throws, predictions)
    whole, part = pt.fit(data, model), pt.fit(data, model.only(["b"]))
    assert part.names == ("b",)
    assert part.values["b"] == pytest.approx(whole.values["b"], abs=0.1 * whole.errors["b"])
    assert part.errors["b"] == pytest.approx(whole.errors["b"], rel=0.02)


def test_named_columns_and_priors_by_name():
    throws, predictions, *_ = world()
    model = pt.Universes(dict(zip(NAMES, throws.T, strict=True)), predictions, sigma={"b": 1.0})
    assert model.names == ("a", "b", "c")
    np.testing.assert_allclose(model.sigma, [throws[:, 0].std(ddof=1), 1, throws[:, 2].std(ddof=1)])
    assert codes(model) == {"estimated_prior"}


def test_ensemble_is_calibrated():
    throws, predictions, values, covariance = world()
    best = pt.fit(pt.Measurement(values, covariance), model_of(throws, predictions))
    np.testing.assert_allclose(pt.ensemble(best, 4000, rng=0).pull_width, 1, atol=0.05)


def test_sound_throws_have_no_finding():
    for seed in range(30):
        throws, predictions, *_ = world(seed)
        assert not model_of(throws, predictions, nominal=np.full(12, 10.0)).findings


def test_findings_name_what_spoils_a_tune():
    throws, predictions, values, covariance = world()
    assert "few_universes" in codes(model_of(*world(count=7, noise=0.3)[:2]))
    assert "few_universes" in codes(model_of(throws[:14], predictions[:14], method="sample"))
    assert "nominal_offset" in codes(model_of(throws, predictions, nominal=np.full(12, 9.0)))
    assert "prior_differs" in codes(model_of(throws + np.array([2, 0, 0]), predictions))
    twice = np.tile(throws, (2, 1)), np.tile(predictions, (2, 1))
    assert "repeated_universes" in codes(model_of(*twice))
    (curved,) = model_of(throws, predictions + 0.3 * throws[:, 1:2] ** 2).findings
    assert (curved.code, list(curved.numbers)) == ("nonlinear_parameter", ["b"])
    far = pt.Measurement(10 + 8 * (values - 10), covariance)
    assert "outside_sampled_range" in codes(pt.fit(far, model_of(throws, predictions)))


def test_a_finding_when_the_universes_are_per_nucleus_and_the_data_per_nucleon():
    throws, predictions, values, covariance = world()
    data, model = pt.Measurement(values, covariance), model_of(throws, 12 * predictions)
    assert "scale_differs" in codes(pt.fit(data, model))
    assert "scale_differs" not in codes(pt.fit(data, model_of(throws, 1.5 * predictions)))
    # The smearing may be what converts the units, and data may be no more than a limit.
    converted = pt.Measurement(values, covariance, smearing=np.eye(12) / 12)
    assert "scale_differs" not in codes(pt.fit(converted, model))
    assert "scale_differs" not in codes(pt.fit(pt.Measurement(np.zeros(12), 100.0), model))


def test_correlated_throws_give_a_correlated_prior():
    throws, predictions, *_ = world()
    throws[:, 1] = 0.8 * throws[:, 0] + 0.6 * throws[:, 1]
    model = model_of(throws, predictions)
    assert model.prior.covariance[0, 1] == pytest.approx(0.8, abs=0.06)
    assert "correlated_throws" in codes(model)


def test_a_finding_when_few_throws_must_describe_many_precise_bins():
    throws, predictions, values, _ = world(count=40, bins=60)
    model = model_of(throws, predictions)
    assert "few_universes" in codes(pt.fit(pt.Measurement(values, 0.01), model))
    assert "few_universes" not in codes(pt.fit(pt.Measurement(values, 0.5), model))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t, p: (t, p.T), "transpose"),
        (lambda t, p: (t[:4], p[:4]), "Throw at least 5"),
        (lambda t, p: (t * [1, 0, 1], p), "same value of b"),
        (lambda t, p: (t[:, [0, 1, 0]], p), "a and c were thrown in step"),
        (lambda t, p: (t[:, :2], p), "3 names"),
        (lambda t, p: (t, np.where(p == p[3, 4], np.nan, p)), r"\(3, 4\)"),
        (lambda t, p: (t, p[:, :5]), "predict 5 bins"),
        (lambda t, p: (t, p * 1e38), r"e\+37 times larger than the data"),
        (lambda t, p: (t, p * 1e-38), r"e\+37 times smaller than the data"),
    ],
)
def test_bad_throws_are_refused(spoil, message):
    throws, predictions, values, covariance = world()
    with pytest.raises(pt.InputError, match=message):
        pt.fit(pt.Measurement(values, covariance), model_of(*spoil(throws, predictions)))


def test_a_stored_tune_gives_the_same_diagnosis(tmp_path):
    throws, predictions, values, covariance = world()
    data = pt.Measurement(values, covariance)
    best = pt.fit(data, model_of(throws, predictions))
    pt.write({"fit": best, "test": pt.diagnose(best)}, tmp_path / "tune.json")
    stored = pt.read(tmp_path / "tune.json")
    assert repr(pt.diagnose(data, stored["fit"])) == repr(stored["test"])
