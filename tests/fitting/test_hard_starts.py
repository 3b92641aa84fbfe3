import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import ndtr

import pertinent as pt


def peak(edges, area, position, width):
    return area * np.diff(ndtr((edges - position) / width))


def counted(expected, edges, seed=0):
    return pt.Measurement.counts(np.random.default_rng(seed).poisson(expected), bins=edges)


def test_a_small_peak_on_a_falling_background_needs_no_start():
    edges = np.linspace(100, 160, 61)
    data = counted(peak(edges, 300, 125, 1.7) - np.diff(2e5 * np.exp(-edges / 30)), edges)
    model = "s * normal(x, m, w) + b * exp(-x / t)"
    told = pt.fit(data, model, {"s": 300, "m": 125, "w": 1.7, "b": 7000, "t": 30})
    assert pt.fit(data, model).values == pytest.approx(told.values, rel=1e-5)


def test_three_narrow_peaks_need_no_start():
    edges, positions = np.linspace(9, 11, 101), [9.46, 10.02, 10.35]
    lines = [peak(edges, n, m, 0.06) for n, m in zip([3000, 900, 500], positions, strict=True)]
    model = "d + " + " + ".join(f"a{i} * normal(x, m{i}, s{i})" for i in range(3))
    found = pt.fit(counted(100 + sum(lines), edges), model).values
    assert_allclose(sorted(found[f"m{i}"] for i in range(3)), positions, atol=0.02)
    assert_allclose([found[f"s{i}"] for i in range(3)], 0.06, atol=0.02)


def test_a_minimum_on_a_kink_is_found():
    x, rng, on_kink = np.linspace(0, 10, 30), np.random.default_rng(0), 0
    for _ in range(30):
        y = 1 + np.maximum(x - 5, 0) + 0.3 * rng.normal(size=30)
        data = pt.Measurement(y, pt.Independent(0.3), x=x)
        best = pt.fit(data, "a + b * max(x - t, 0)", {"a": 1, "b": 1, "t": 5}, starts=1)
        if np.abs(x - best.values["t"]).min() < 1e-4:
            on_kink += 1
            simplex = list(best.values.values()) + 1e-3 * np.eye(4, 3)
            polished = minimize(
                lambda p, y=y: np.sum((y - p[0] - p[1] * np.maximum(x - p[2], 0)) ** 2) / 0.09,
                simplex[-1],
                method="Nelder-Mead",
                options={"initial_simplex": simplex, "xatol": 1e-8, "fatol": 1e-10},
            )
            assert best.chi2 == pytest.approx(polished.fun, abs=1e-5)
    assert on_kink
    assert pt.ensemble(best, 300, rng=0).failed == 0


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("a * e^(-x / tau)", "write exp"),
        ("a * exp(-t / tau)", "does not use the data's x"),
        ("a exp(-x)", r"write \* in every product"),
        ("a + b * (x > t)", "comparison has no slope"),
        (lambda x, a, b: a * math.exp(-x / b), "numpy.exp"),
        (lambda x, a, b: a if x > 3 else b, "numpy.where"),
    ],
)
def test_slips_in_a_model_are_named(model, words):
    x = np.linspace(0, 5, 12)
    with pytest.raises((pt.InputError, pt.FitError), match=words):
        pt.fit(pt.Measurement(3 * np.exp(-x / 2), pt.Independent(0.1), x=x), model)


def test_an_alias_of_the_true_frequency_is_flagged():
    x = np.arange(40.0)
    data = pt.Measurement(np.sin(2.5 * x), pt.Independent(0.1), x=x)
    for start, aliased in ((2.5, False), (2.5 + 2 * np.pi, True)):
        best = pt.fit(data, "a * sin(w * x)", {"a": 1, "w": start})
        assert ("aliased" in [finding.code for finding in best.findings]) == aliased
