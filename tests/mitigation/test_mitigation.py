import numpy as np
import pytest
from scipy import stats

import pertinent as pt
from pertinent import mitigation
from pertinent.models.settled import Settled

RNG = np.random.default_rng(0)
X = np.linspace(1, 2, 10)
SLOPES, THROWS = np.array([X, 0.1 * X**3]), RNG.normal(size=(200, 2))
ROWS = 10 * X + THROWS @ SLOPES + 0.02 * RNG.normal(size=(200, 10))
MODEL = pt.Universes(THROWS, ROWS, names=["a", "b"], centre=0, sigma=1)
VALUES = 10 * X + 0.5 * RNG.normal(size=10)
COVARIANCE = np.diag(0.02 * X) + 0.01 * np.outer(VALUES, VALUES)
DATA = pt.Measurement(VALUES, Settled(matrix=COVARIANCE), x=X, name="near")
RELATIVE = {"stat": pt.Independent(0.1, relative=True), "norm": pt.Shared(0.2, relative=True)}


def test_diagonal_errors_still_follow_the_prediction():
    data = mitigation.diagonal(pt.Measurement([1.0, 1.5], RELATIVE))
    np.testing.assert_allclose(data.covariance([2.0, 4.0]), np.diag([0.2, 0.8]))
    assert "mitigated" in {finding.code for finding in pt.fit(data, "mu").findings}


def test_enlarging_scales_the_models_covariance():
    residual, own = VALUES - MODEL.central, MODEL.covariance().dense()
    expected = residual @ np.linalg.solve(COVARIANCE + 9 * own, residual)
    wide = pt.fit(DATA, mitigation.enlarge(MODEL, 3))
    assert wide.chi2 == pytest.approx(expected)
    assert {"mitigated", "prior_differs"} & {f.code for f in wide.findings} == {"mitigated"}
    assert pt.fit(mitigation.enlarge_for(DATA, MODEL, 3), MODEL).chi2 == pytest.approx(expected)
    assert mitigation.refit(pt.fit(DATA, MODEL), "enlarge", factor=3).chi2 == pytest.approx(
        expected
    )
    assert mitigation.enlarge(MODEL, 3, ["b"]).sigma.tolist() == [1, 3]


def test_norm_shape_covariance_is_equation_11():
    total, sums, alpha = VALUES.sum(), COVARIANCE.sum(axis=1), 2.0
    share = VALUES / total
    expected = COVARIANCE - np.outer(share, sums) - np.outer(sums, share)
    expected = (alpha / total) ** 2 * (expected + np.outer(share, share) * sums.sum())
    expected[-1] = expected[:, -1] = alpha / total * (sums - share * sums.sum())
    expected[-1, -1] = sums.sum()
    data = mitigation.norm_shape(DATA, alpha=alpha)
    np.testing.assert_allclose(data.values, [*alpha * share[:-1], total])
    np.testing.assert_allclose(data.covariance(), expected, atol=1e-12)


@pytest.mark.parametrize("transform", [mitigation.norm_shape, mitigation.logarithm])
@pytest.mark.parametrize("model", ["a + b*x", lambda x, a, b: a + b * x])
def test_exact_data_give_the_same_fit_after_a_transform(transform, model, tmp_path):
    smearing = np.random.default_rng(1).dirichlet(np.full(10, 0.2), size=10)
    data = pt.Measurement(smearing @ (3 + 2 * X), RELATIVE, x=X, smearing=smearing)
    plain, changed = pt.fit(data, model), pt.fit(*transform(data, model))
    np.testing.assert_allclose(changed.theta, [[3, 2]], rtol=1e-5)
    np.testing.assert_allclose(changed.covariance, plain.covariance, rtol=1e-4)
    assert pt.diagnose(*transform(data, 3 + 2 * X)).chi2 == pytest.approx(0, abs=1e-12)
    pt.write(changed, tmp_path / "fit.json")
    assert pt.read(tmp_path / "fit.json").values == changed.values


def test_norm_shape_of_universes_does_not_depend_on_alpha():
    one, other = (pt.fit(*mitigation.norm_shape(DATA, MODEL, alpha=a)) for a in (None, 1e-3))
    np.testing.assert_allclose(one.theta, other.theta, atol=1e-8)


def test_logarithm_gives_the_geometric_mean():
    best = pt.fit(*mitigation.logarithm(pt.Measurement([1.0, 1.5], RELATIVE), "mu"))
    assert best.values["mu"] == pytest.approx(1.5**0.5)
    assert best.errors["mu"] == pytest.approx(1.5**0.5 * (0.005 + 0.04) ** 0.5)
    with pytest.raises(pt.InputError, match="bin 1"):
        mitigation.logarithm(pt.Measurement([1.0, 0.0], 0.1))


def test_strict_mapping_puts_every_mode_on_its_quantile():
    data = pt.Measurement([9.0, 0.01, -2.0, 30.0], [1.0, 2.0, 3.0, 4.0])
    targets = stats.chi2.ppf((np.array([4, 1, 2, 3]) - 0.5) / 4, 1)
    enlarged = mitigation.quantile_map(data, 0.0)
    np.testing.assert_allclose(
        enlarged.errors, np.maximum(abs(data.values) / targets**0.5, data.errors)
    )
    strict = mitigation.quantile_map(data, 0.0, strict=True)
    np.testing.assert_allclose((data.values / strict.errors) ** 2, targets, rtol=1e-6)


def test_strict_mapping_says_where_it_stops_short():
    data = pt.Measurement(MODEL.central + 1e-3 * np.cos(9 * X), COVARIANCE)
    mapped = mitigation.quantile_map(data, MODEL, strict=True)
    assert "mapping_limited" in {finding.code for finding in mapped.findings}
    assert np.linalg.eigvalsh(mapped.covariance()).min() > 0


def test_reordering_never_shrinks_an_error():
    added = mitigation.reorder(DATA, MODEL, {0: 50}).covariance().dense() - COVARIANCE
    assert np.linalg.eigvalsh(added).min() > -1e-12


@pytest.mark.parametrize("method", mitigation.METHODS)
def test_each_applies_to_one_data_set_of_a_joint_fit(method):
    good = pt.Measurement(10 * X, {"stat": 0.2, "flux": pt.Shared(X)}, name="far")
    bad = pt.Measurement(VALUES, {"stat": 0.1, "flux": pt.Shared(X)}, name="near")
    joint = pt.fit([good, bad], MODEL, shared="flux", bounds={"a": (-9, 9)})
    changed = mitigation.refit(joint, method, only="near")
    assert changed.datasets[0] is joint.datasets[0]
    assert changed.setup.bounds == joint.setup.bounds
    assert changed.chi2 != pytest.approx(joint.chi2)
    assert any(f.code == "mitigated" and "'near'" in f.message for f in changed.findings)


def test_side_by_side_holds_each_refit():
    best = pt.fit(DATA, MODEL)
    table = mitigation.compare(best)
    assert table.methods[0] == "none"
    row = table.methods.index("diagonal")
    alone = pt.fit(mitigation.diagonal(DATA), MODEL)
    np.testing.assert_allclose(table.values[row], alone.theta[0], atol=1e-7)
    assert table.totals[row, 0] == pytest.approx(alone.prediction.sum() / VALUES.sum())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mitigation.diagonal([DATA]), "one Measurement"),
        (lambda: mitigation.enlarge(MODEL, 0.5), "1 or more"),
        (lambda: mitigation.enlarge("a*x"), "Only Universes"),
        (lambda: mitigation.reorder(DATA, MODEL, {10: 2}), "from 0 to 9"),
        (lambda: mitigation.refit(pt.fit(DATA, MODEL), "diagnal"), "Did you mean 'diagonal'"),
        (lambda: mitigation.refit(pt.fit(DATA, MODEL), "diagonal", only="far"), "Unknown data set"),
        (lambda: mitigation.norm_shape(pt.Measurement([1.0, -1.0], 0.1)), "total"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(pt.InputError, match=message):
        call()


@pytest.mark.parametrize("unit", [1.0, 3.0, 0.7, 1e-38])
def test_rounding_does_not_rank_modes_of_equal_tension(unit):
    values = unit * np.array([1.0, 1.5])
    data = pt.Measurement(values, np.diag((0.1 * values) ** 2) + np.outer(values, values) / 25)
    best = pt.fit(data, "mu", covariance="published")
    mapped = pt.mitigation.refit(best, "quantile_map")
    assert mapped.values["mu"] / unit == pytest.approx(15 / 17)
    assert mapped.chi2 == pytest.approx(0.454936, rel=1e-5)  # the median of χ²(1)


def test_a_mitigation_that_does_not_apply_leaves_the_others():
    best = pt.fit(pt.Measurement([-1.0, 1.0], [[1.0, 0.5], [0.5, 1.0]]), "mu")
    result = mitigation.compare(best, ["norm_shape", "diagonal"])
    assert result.methods == ("none", "diagonal")
    assert "no shape to take" in result.findings[0].message
    with pytest.raises(pt.InputError, match="Did you mean 'diagonal'"):
        mitigation.compare(best, ["diagonl"])
