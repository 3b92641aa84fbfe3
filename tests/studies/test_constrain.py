import numpy as np
import pytest

import pertinent as pt

RNG = np.random.default_rng(0)
SLOPES, THROWS = RNG.normal(size=(2, 8)), RNG.normal(size=(300, 2))
MODEL = pt.Universes(
    THROWS, 20 + THROWS @ SLOPES + 0.1 * RNG.normal(size=(300, 8)), centre=0, sigma=1
)
VALUES = 20 + np.array([1.0, -0.5]) @ SLOPES + 0.1 * RNG.normal(size=8)
DATA = pt.Measurement(VALUES, 0.01 * np.eye(8) + 0.02)


def generator(curvature):
    def predict(dials):
        return 20 + np.array([dials["p0"] + curvature * dials["p0"] ** 2, dials["p1"]]) @ SLOPES

    return predict


def test_constraint_is_the_conditional_normal():
    own = MODEL.covariance().dense()
    whole, surprise = own + DATA.covariance().dense(), (VALUES - MODEL.central)[:5]
    result = pt.constrain(DATA, MODEL, by=np.arange(8) < 5)
    for matrix, found in ((own, result.prediction), (whole, result.expected)):
        gain = matrix[5:, :5] @ np.linalg.inv(whole[:5, :5])
        np.testing.assert_allclose(found.values, MODEL.central[5:] + gain @ surprise)
        np.testing.assert_allclose(found.covariance(), matrix[5:, 5:] - gain @ matrix[:5, 5:])
    first = pt.diagnose(DATA.select(slice(5)), MODEL.select(slice(5)))
    assert first.chi2 + result.after.chi2 == pytest.approx(pt.diagnose(DATA, MODEL).chi2)


def test_without_by_it_is_the_constrained_prediction():
    result, own = pt.constrain(pt.fit(DATA, MODEL)), MODEL.covariance().dense()
    expected = np.linalg.inv(np.linalg.inv(own) + np.linalg.inv(DATA.covariance()))
    np.testing.assert_allclose(result.prediction.covariance(), expected, atol=1e-10)
    assert result.after is None


def test_one_data_set_exposes_tension_in_another():
    first, last = pt.Measurement(VALUES[:7], 0.1), pt.Measurement(VALUES[7:] + 0.9, 0.1)
    result = pt.constrain([first, last], [MODEL.select(slice(7)), MODEL.select([7])], by=first)
    assert result.before.verdict == "consistent"
    assert [f.numbers["bins"] for f in result.findings if f.code == "constrained_tension"] == [(7,)]


def test_free_parameters_are_refused():
    with pytest.raises(pt.InputError, match="cross_validate"):
        pt.constrain(pt.fit(DATA, "mu"), by=[0])


def test_a_linear_generator_has_the_same_minimum():
    model = pt.Universes(THROWS, 20 + THROWS @ SLOPES, centre=0, sigma=1)
    result = pt.compare_minima(pt.fit(DATA, model), generator(0))
    np.testing.assert_allclose(result.shifts, 0, atol=1e-6)
    assert not result.findings


def test_a_curved_generator_has_its_own_minimum():
    predict = generator(0.15)
    rows = [predict({"p0": a, "p1": b}) for a, b in THROWS]
    data = pt.Measurement(predict({"p0": 2.5, "p1": 0}), 0.01)
    result = pt.compare_minima(pt.fit(data, pt.Universes(THROWS, rows, centre=0, sigma=1)), predict)
    assert result.exact[result.names.index("p0")] == pytest.approx(2.5, abs=0.01)
    assert [finding.code for finding in result.findings] == ["minima_differ"]
    assert result.calls < 40
