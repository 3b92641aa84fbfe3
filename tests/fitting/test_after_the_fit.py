"""Intervals, contours, pulls, shares and bands."""

import numpy as np
import pytest
from iminuit import Minuit
from numpy.testing import assert_allclose

import pertinent as pt

X = np.linspace(1, 10, 20)
TILT = 0.02 * (X - 5)
VALUES = (X + 5) * (1 + 1.5 * TILT) + 0.5 * np.random.default_rng(0).normal(size=20)
SOURCES = {"stat": 0.5, "norm": pt.Shared(0.2, relative=True), "wave": pt.Shared(0.5 * np.sin(X))}


@pytest.fixture(scope="module")
def best():
    return pt.fit(pt.Measurement(VALUES, SOURCES, x=X), "a * x**b")


def deviance(a, b, norm, wave):
    model = a * X**b * (1 + 0.2 * norm) + wave * 0.5 * np.sin(X)
    return np.sum((VALUES - model) ** 2) / 0.25 + norm**2 + wave**2


def minimised(**fixed):
    minuit = Minuit(deviance, **({"a": 5, "b": 0.5, "norm": 0, "wave": 0} | fixed))
    minuit.fixed[list(fixed)] = True
    minuit.tol = 1e-4
    return minuit.migrad().hesse()


def test_values_and_pulls_are_those_of_explicit_nuisance_parameters(best):
    minuit = minimised()
    assert_allclose(list(best.values.values()), minuit.values[:2], rtol=1e-4)
    for name in ("norm", "wave"):
        pull, error = best.pulls[name]
        assert pull == pytest.approx(minuit.values[name], abs=1e-3)
        assert error == pytest.approx(minuit.errors[name], rel=0.01)  # HESSE has second derivatives


@pytest.mark.parametrize(("level", "rise"), [(0.6827, 1), (0.95, 3.8415)])
def test_interval_ends_are_where_the_deviance_has_risen(best, level, rise):
    low, high = best.interval("a", level)
    assert high - best.values["a"] > 1.3 * (best.values["a"] - low)
    assert_allclose([minimised(a=end).fval - minimised().fval for end in (low, high)], rise, 2e-3)
    assert_allclose(best.scan("a", [low, high]), rise, rtol=2e-3)


def test_a_contour_lies_where_the_deviance_has_risen(best):
    points = best.contour("a", "b", points=8)
    assert_allclose(points[0], points[-1])
    rises = [minimised(a=a, b=b).fval - minimised().fval for a, b in points[:-1]]
    assert_allclose(rises, 2.2957, rtol=3e-3)


def test_a_dense_relative_matrix_inverts_the_score_test():
    fractions = np.array([[0.05, 0.04], [0.04, 0.05]])
    best = pt.fit(pt.Measurement([1.0, 1.5], pt.Matrix(fractions, relative=True)), "mu")
    assert_allclose(best.interval("mu"), 1.25 / (1 + np.sqrt(0.045) * np.array([1, -1])), 1e-4)


def test_an_interval_without_an_end_is_infinite():
    data = pt.Measurement([1.0], {"stat": 0.01, "norm": pt.Shared(0.6, relative=True)})
    assert pt.fit(data, "mu").interval("mu", 0.95)[1] == np.inf


def test_shares_add_in_quadrature(best):
    for name, shares in best.shares.items():
        assert np.linalg.norm(list(shares.values())) == pytest.approx(best.errors[name])
    assert best.shares["a"]["norm"] == pytest.approx(0.2 * best.values["a"])
    assert best.shares["b"]["norm"] == pytest.approx(0, abs=1e-7)


def test_bands_and_derived_quantities_carry_the_covariance(best):
    a, b = best.values.values()
    slope = np.array([12**b, a * 12**b * np.log(12)])
    expected = a * 12**b, np.sqrt(slope @ best.covariance @ slope)
    for found in (best.band(x=[12]), best.derive("a * 12**b"), best.derive(lambda a, b: a * 12**b)):
        assert_allclose([found.values[0], found.errors[0]], expected, rtol=1e-6)
    assert_allclose(best.derive({"u": "b", "v": "a"}).covariance(), best.covariance[::-1, ::-1])
    assert_allclose(best.band().values, best.prediction)
    assert best.band(bins=[0, 1]).values[0] == pytest.approx(a / (b + 1), rel=1e-6)


def test_intervals_cover_with_many_relative_shifts_that_the_data_constrain():
    x = np.linspace(0, 5, 60)
    shifts = np.cos(np.outer(x, np.arange(10)) * np.pi / 5) * np.r_[0.2, [0.03] * 9]
    sources = {"stat": 0.01, "shifts": pt.Shared(shifts, relative=True)}
    values = 3 * np.exp(-x / 3) * (1 + shifts @ np.random.default_rng(0).normal(size=10))
    best = pt.fit(pt.Measurement(values, sources, x=x), "a * exp(-x / b)", {"a": 3, "b": 3})
    low, high = best.interval("a")
    assert low < best.values["a"] < high
    assert high - low == pytest.approx(2 * best.errors["a"], rel=0.1)
    assert pt.ensemble(best, 1000, rng=0).coverage == pytest.approx([0.683] * 2, abs=0.05)
