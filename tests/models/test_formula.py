import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import pertinent as pt
from pertinent.models.function import Function
from pertinent.models.operations import FUNCTIONS, SHAPES

X = np.linspace(0.1, 0.6, 7)
POINTS = pt.Measurement(np.ones(7), 1.0, x=X).domain


def evaluated(text, domain=POINTS, **values):
    predictor = pt.Formula(text).bind(domain)
    theta = np.array([values[name] for name in predictor.parameters], dtype=float)
    return predictor.refined(theta).predict(theta[None])[0]


def binned(bins, **keywords):
    size = len(pt.Bins.grid(*bins)) if isinstance(bins, tuple) else len(bins) - 1
    return pt.Measurement(np.ones(size), 1.0, bins=bins, **keywords).domain


@pytest.mark.parametrize("name", [*FUNCTIONS, *SHAPES])
def test_every_function_has_the_right_derivatives(name):
    count = len(SHAPES[name][0] if name in SHAPES else FUNCTIONS[name].slopes)
    arguments = ["a * x", "b - x / 3", "c", "d + x"][:count]
    text = f"{name}({', '.join(arguments)})".replace("where(a * x", "where(x > 0.3")
    predictor = pt.Formula(text).bind(POINTS)
    theta = np.array([[1.1, 0.53, 0.7, 0.4]])[:, : len(predictor.parameters)]
    steps = 1e-6 * np.eye(theta.size)
    numeric = (predictor.predict(theta + steps) - predictor.predict(theta - steps)) / 2e-6
    assert_allclose(predictor.linearise(theta, np.arange(theta.size))[1][0], numeric, 1e-6, 1e-8)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("normal(x, a, b)", stats.norm.pdf(X, 0.3, 0.2)),
        ("breit_wigner(x, a, b)", stats.cauchy.pdf(X, 0.3, 0.1)),
        ("voigt(x, a, b, a)", special.voigt_profile(X - 0.3, 0.2, 0.15)),
        ("-a * x^2 + b", -0.3 * X**2 + 0.2),
        ("u = x / b; a * u * EXP(−u)", 0.3 * X / 0.2 * np.exp(-X / 0.2)),
        ("a * (0.2 < x < 0.5) + 1e-3 * pi", 0.3 * ((X > 0.2) & (X < 0.5)) + 1e-3 * np.pi),
    ],
)
def test_formulas_mean_what_a_physicist_means(text, expected):
    assert_allclose(evaluated(text, a=0.3, b=0.2), expected)


def test_names_that_other_parsers_take_are_parameters():
    names = ("E", "N", "gamma", "lambda", "I", "e")
    assert pt.Formula(" + ".join(names)).bind(POINTS).parameters == names


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("open('file')", "only numbers, names and arithmetic"),
        ("x.real", "not allowed"),
        ("np.exp(x)", "plain names"),
        ("[a for a in x]", "not allowed"),
        ("import os", "only definitions"),
        ("2x", r"\* in every product"),
        ("a * epx(x)", "Did you mean 'exp'"),
        ("exp(x, a)", "takes 1 arguments"),
        ("a * (x", "never closed"),
        (" ", "empty"),
        ("(" * 500 + "a" + ")" * 500, "nested"),
        ("a+" * 30_000 + "a", "limit is 50,000"),
    ],
    ids=lambda text: text[:16],
)
def test_anything_else_is_refused(text, words):
    with pytest.raises(pt.InputError, match=words):
        pt.Formula(text)


def test_a_power_tower_overflows_at_once():
    assert np.isinf(evaluated("a * 9**9**9**9", a=1)).all()


@pytest.mark.parametrize("count", [5, 300, 3000])
@pytest.mark.parametrize("width", [1.0, 0.01])
def test_a_model_is_integrated_over_bins(count, width):
    edges = np.linspace(0, 5, count + 1)
    exact = np.diff(stats.norm.cdf(edges, 2.3, width)) + 0.01 * np.diff(edges)
    text = "normal(x, m, s) + 0.01"
    assert_allclose(evaluated(text, binned(edges), m=2.3, s=width), exact, rtol=1e-7)
    averaged = evaluated(text, binned(edges, density=True), m=2.3, s=width)
    assert_allclose(averaged, exact / np.diff(edges), rtol=1e-7)


def test_a_singular_edge_and_a_second_dimension_are_integrated():
    assert_allclose(evaluated("a / sqrt(x)", binned([0, 1, 4]), a=1), [2, 2], rtol=1e-6)
    found = evaluated("exp(-a * x * y)", binned(([0, 1, 3], [0, 1, 2])), a=0.7)
    exact = integrate.dblquad(lambda y, x: np.exp(-0.7 * x * y), 1, 3, 0, 1)[0]
    assert found[2] == pytest.approx(exact, rel=1e-7)


def test_a_column_over_bins_is_a_value_for_each_bin():
    domain = binned([0, 1, 4], x={"nominal": [5, 7]})
    assert_allclose(evaluated("a * nominal", domain, a=2), [10, 14])


@pytest.mark.parametrize("theta", [[2.0, 0.3], [2e-38, 0.3], [2.0, 0.0], [2.0, 1e-14]])
def test_a_function_has_the_derivatives_of_the_same_formula(theta):
    rows, both = np.array(theta) * np.linspace(1, 2, 9)[:, None], np.arange(2)
    exact = pt.Formula("a * exp(b * x)").bind(POINTS).linearise(rows, both)
    found = Function(lambda x, a, b: a * np.exp(b * x)).bind(POINTS).linearise(rows, both)
    assert_allclose(found[0], exact[0])
    assert_allclose(found[1], exact[1], rtol=2e-3)


def test_a_function_that_mixes_rows_is_called_one_row_at_a_time():
    def normalised(x, a):
        return x**a / np.sum(x**a)

    rows = np.linspace(1, 2, 20)[:, None]
    assert_allclose(Function(normalised).bind(POINTS).predict(rows).sum(axis=1), 1)
