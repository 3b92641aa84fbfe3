import numpy as np
import pytest

from pertinent import InputError, ssr

SETTINGS = [
    {"norm": norm, "constraint": constraint}
    for norm in ("l1", "l2")
    for constraint in ("partial_sum", "run")
]


def noisy_sine(seed, n=200, noise="standard_normal"):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 2 * np.pi, n))
    return x, 4 * np.sin(x) + getattr(rng, noise)(n)


def test_start_values_match_the_reference(ssr_reference):
    reference = ssr_reference("curves")
    cases = [case for case in reference["cases"] if case["sweeps"] == 0]
    assert cases
    for case in cases:
        y = reference["data"][case["data"]]["y"]
        start = ssr.running_median(y, ssr.run_quantile(len(y)))
        np.testing.assert_allclose(start, case["sisireg"]["mu"], atol=1e-9)


def test_single_sweeps_match_the_reference(ssr_reference):
    # The other data sets meet the constraint near an end, where sisireg drops it.
    reference, compared = ssr_reference("curves"), 0
    for case in reference["cases"]:
        if case["sweeps"] != 1 or case["data"] not in ("sine200", "step150", "cauchy300"):
            continue
        data = reference["data"][case["data"]]
        x, y = data["x"] if case["solver"] == "l1_any" else None, data["y"]
        start = ssr.running_median(y, ssr.run_quantile(len(y)))
        ours = ssr.sweep(x, y, start, norm=case["solver"][:2])
        np.testing.assert_allclose(ours, case["sisireg"]["mu"], atol=1e-9)
        compared += 1
    assert compared == 9


@pytest.mark.parametrize("settings", SETTINGS)
def test_the_result_is_a_fixed_point_of_the_plain_sweep(settings):
    x, y = noisy_sine(1, 300)
    fit = ssr.curve(x, y, **settings)
    assert fit.converged
    np.testing.assert_allclose(ssr.sweep(x, y, fit.values, **settings), fit.values, atol=1e-5)


@pytest.mark.parametrize("settings", SETTINGS)
def test_units_order_and_direction_do_not_matter(settings):
    x, y = noisy_sine(2)
    values = ssr.curve(x, y, **settings).values
    order = np.random.default_rng(0).permutation(len(x))
    other = ssr.curve(-1e9 * x[order], 1e-38 * (5 - y[order]), **settings).values
    np.testing.assert_allclose(5 - other / 1e-38, values[order], atol=1e-5)


@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_ties_in_x_and_y_converge_whatever_their_order(norm):
    rng = np.random.default_rng(3)
    x = rng.integers(0, 30, 300)
    y = rng.poisson(5 + x)
    fit, order = ssr.curve(x, y, norm=norm), rng.permutation(300)
    assert fit.converged
    grid = np.arange(30)
    np.testing.assert_allclose(
        ssr.curve(x[order], y[order], norm=norm).predict(grid), fit.predict(grid)
    )
    assert np.abs(fit.predict(grid) - 5 - grid).mean() < 1.2


@pytest.mark.parametrize(("noise", "most"), [("standard_normal", 0.36), ("standard_cauchy", 0.45)])
def test_error_on_the_noisy_sine(noise, most):
    draws = [noisy_sine(seed, noise=noise) for seed in range(400)]
    errors = [np.sqrt(np.mean((ssr.curve(x, y).values - 4 * np.sin(x)) ** 2)) for x, y in draws]
    assert np.median(errors) < most


@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_it_follows_the_data_up_to_the_ends(norm):
    x = np.linspace(0, 1, 100) ** 2
    np.testing.assert_allclose(ssr.curve(x, 3 * x - 1, norm=norm).values, 3 * x - 1, atol=1e-3)
    np.testing.assert_array_equal(ssr.curve(x, np.full(100, 7.0), norm=norm).values, 7.0)
    peak = -np.abs(np.arange(15) - 7.0)
    assert ssr.curve(None, peak, norm=norm).values[7] > -4


def test_a_spline_does_not_swing_out_between_close_points():
    rng = np.random.default_rng(0)
    for _ in range(10):
        x = rng.uniform(0, 2 * np.pi, 1000)
        fit = ssr.curve(x, 4 * np.sin(x) + rng.normal(size=1000), norm="l2")
        assert np.abs(fit.values - 4 * np.sin(x)).max() < 1.5


def test_prescribed_ends_belong_to_the_lowest_and_highest_x():
    x, y = noisy_sine(4)
    for sign in (1, -1):
        fit = ssr.curve(sign * x, y, first=1.5, last=-2.0)
        np.testing.assert_allclose(fit.predict(np.sort(sign * x)[[0, -1]]), [1.5, -2.0])


def test_the_minimum_statistic_is_the_tightest_fit_without_an_extra_extremum():
    x, y = noisy_sine(5)
    fit = ssr.curve(x, y, threshold="auto")
    passing = [rung for rung in fit.ladder if rung.test.verdict == "passed"]
    assert fit.ladder[0].threshold == 6
    assert fit.extrema <= passing[0].extrema
    assert fit.threshold == 1 or fit.ladder[-1].extrema > passing[0].extrema
    np.testing.assert_array_equal(fit.values, ssr.curve(x, y, threshold=fit.threshold).values)


def test_prediction_interpolates_and_extends(ssr_reference):
    (case,) = ssr_reference("curves")["prediction"]
    fit = ssr.curve(*noisy_sine(0)).changed(x=np.array(case["x"]), values=np.array(case["mu"]))
    np.testing.assert_allclose(fit.predict(case["at"]), case["bssunfold"])


def test_running_out_of_sweeps_is_reported():
    fit = ssr.curve(*noisy_sine(6), sweeps=2)
    assert not fit.converged
    assert fit.findings[0].code == "ssr_not_converged"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"threshold": 2.5}, "whole number"),
        ({"threshold": 0}, "at least 1"),
        ({"norm": "l3"}, "Unknown norm"),
        ({"constraint": "runs"}, "Did you mean 'run'"),
        ({"x": np.ones(20)}, "two different"),
        ({"x": np.arange(19)}, "one x for each"),
        ({"x": None, "y": np.ones(7)}, "at least 8"),
    ],
)
def test_bad_input(arguments, words):
    with pytest.raises(InputError, match=words):
        ssr.curve(**({"x": np.arange(20), "y": np.ones(20)} | arguments))
