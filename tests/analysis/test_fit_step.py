"""``[fit]``, against closed forms."""

import tomllib

import numpy as np
import pytest

import pertinent as pt
from pertinent.analysis.context import Settings
from pertinent.analysis.document import parse
from pertinent.analysis.running import run

# Orthogonal columns: a = 2 ± 0.5 and b = 1 ± 0.5, uncorrelated.
LINE = "[data]\nvalues = [0.5, 1.5, 2.5, 3.5]\nx = [-1, -1, 1, 1]\nerrors = 1\n[fit]\n"
FORMULA = LINE + 'model = "a + b * x"\n'
FUNCTION = LINE + 'model = { kind = "function", file = "model.py", name = "line" }\n'


@pytest.fixture
def results(tmp_path):
    return lambda text: run(parse(tomllib.loads(text)), Settings(tmp_path)).results


def test_intervals_contours_derived_quantities_and_bands(results):
    found = results(
        FORMULA + 'level = 0.9545\ncontours = [["a", "b"]]\nderive = { sum = "a + b" }\n'
        "band = { x = { low = 0, high = 2, count = 3 } }"
    )
    assert list(found) == ["data", "fit", "fit.intervals", "fit.derived", "fit.band"]
    profiles = found["fit.intervals"]
    assert profiles.intervals["a"] == pytest.approx((1, 3), abs=1e-3)
    points, rise = profiles.scans["b"]
    assert rise == pytest.approx(((points - 1) / 0.5) ** 2, abs=1e-6)
    radii = np.hypot(*(profiles.contours[0].edges[1] - [2, 1]).T)
    assert radii == pytest.approx(0.5 * np.sqrt(-2 * np.log(0.05)), rel=1e-3)
    assert "3.00 ± 0.71" in repr(found["fit.derived"])
    assert found["fit.band"].errors == pytest.approx(0.5 * np.hypot(1, [0, 1, 2]))


def test_bounds_fixed_values_and_priors(results):
    assert results(FORMULA + "bounds = { b = [-inf, 0.25] }")["fit"].values["b"] == 0.25
    assert results(FORMULA + "fixed = { b = 0 }")["fit"].ndf == 3
    assert results(FORMULA + "priors = { a = [0, 0.5] }")["fit"].values["a"] == pytest.approx(1)
    prior = np.array([[0.25, 0.2], [0.2, 0.25]])
    joint = results(FORMULA + f'priors = {{ "a, b" = [[0, 0], {prior.tolist()}] }}')["fit"]
    expected = np.linalg.solve(4 * np.eye(2) + np.linalg.inv(prior), [8, 4])
    assert list(joint.values.values()) == pytest.approx(expected)


def test_a_shared_source_does_not_average_down_in_a_joint_fit(results):
    data = "[[data]]\nvalues = [1.0]\nerrors = 0.3\nsources.flux = { shifts = 0.4 }\n" * 2
    joint = data + '[fit]\ndata = ["data", "data_2"]\nmodel = "mu"\n'
    assert results(joint)["fit"].errors["mu"] == pytest.approx(0.5 / np.sqrt(2))
    shared = results(joint + 'shared = ["flux"]')["fit"]
    assert shared.errors["mu"] == pytest.approx(np.sqrt(0.09 / 2 + 0.16))


def test_a_normalisation_error_shows_as_a_skewed_interval_unasked(results):
    text = (
        "[data]\nvalues = [1.0]\nsources.norm = { shifts = 0.2, relative = true }\nerrors = 1e-3\n"
    )
    profiles = results(text + '[fit]\nmodel = "mu"')["fit.intervals"]
    assert profiles.skewed == ["mu"]
    assert profiles.intervals["mu"] == pytest.approx((1 / 1.2, 1 / 0.8), rel=1e-3)


def test_a_function_from_the_users_file(results, tmp_path):
    (tmp_path / "model.py").write_text(
        "def line(x, a, b):\n    return a + b * x\n"
        "def make(table, power: int):\n"
        "    unit = float(table.read_text()) ** power\n"
        "    return lambda x, a, b: unit * (a + b * x)\n"
    )
    (tmp_path / "unit.txt").write_text("2")
    assert results(FUNCTION)["fit"].values == pytest.approx({"a": 2, "b": 1})
    made = FUNCTION.replace('"line"', '"make", arguments.power = 2, files.table = "unit.txt"')
    assert results(made)["fit"].values == pytest.approx({"a": 0.5, "b": 0.25})


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("def lines(x, a):\n    return a", "Did you mean 'lines'"),
        ("def line(x, a):\n    return a +", "model.py, line 2: invalid syntax"),
        ("def line(x, a):\n    return a * y", "model.py, line 2: NameError"),
        ("import no_such_module", "model.py, line 1: ModuleNotFoundError"),
    ],
)
def test_a_fault_in_the_users_file_is_named_by_its_line(results, tmp_path, source, told):
    (tmp_path / "model.py").write_text(source)
    with pytest.raises(pt.InputError, match=told):
        results(FUNCTION)


@pytest.mark.parametrize(
    ("name", "model"), [("universes",) * 2, ("genie",) * 2, ("genie", "Universes")]
)
def test_the_name_of_universes_is_not_a_formula(results, name, model):
    throws = np.linspace(-2, 2, 30)[:, None]
    rows = (2 + throws * [-1, -1, 1, 1]).tolist()
    found = results(
        f'{LINE}model = "{model}"\n[universes]\nname = "{name}"\nnames = ["b"]\n'
        f"parameters = {throws.tolist()}\npredictions = {rows}\ncentre = 0\nsigma = 1\n"
    )
    assert found["fit"].values == pytest.approx({"b": 0.8})
