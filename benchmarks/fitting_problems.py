"""Published fitting problems, for the tests and the validation tables."""

import json
import re
import runpy
from pathlib import Path

import numpy as np

import pertinent as pt
from benchmarks.harness import SHARED
from pertinent.io import read_array

FITS = SHARED / "data" / "fits"
_EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "ta181" / "model.py"
_WINDOW = [200, 237.5]  # eV

_CHWIRUT = "exp(-b1*x) / (b2 + b3*x)"
_GAUSS = "b1*exp(-b2*x) + b3*exp(-(x-b4)**2 / b5**2) + b6*exp(-(x-b7)**2 / b8**2)"
_LANCZOS = "b1*exp(-b2*x) + b3*exp(-b4*x) + b5*exp(-b6*x)"
_SATURATION = "b1 * (1 - exp(-b2*x))"
NIST = {
    "Bennett5": "b1 * (b2 + x)**(-1/b3)",
    "BoxBOD": _SATURATION,
    "Chwirut1": _CHWIRUT,
    "Chwirut2": _CHWIRUT,
    "DanWood": "b1 * x**b2",
    "ENSO": "w = 2*pi*x; b1 + b2*cos(w/12) + b3*sin(w/12) + b5*cos(w/b4) + b6*sin(w/b4)"
    " + b8*cos(w/b7) + b9*sin(w/b7)",
    "Gauss1": _GAUSS,
    "Gauss2": _GAUSS,
    "Kirby2": "(b1 + b2*x + b3*x**2) / (1 + b4*x + b5*x**2)",
    "Lanczos1": _LANCZOS,
    "Lanczos3": _LANCZOS,
    "MGH09": "b1 * (x**2 + x*b2) / (x**2 + x*b3 + b4)",
    "MGH17": "b1 + b2*exp(-x*b4) + b3*exp(-x*b5)",
    "Misra1a": _SATURATION,
    "Misra1b": "b1 * (1 - (1 + b2*x/2)**(-2))",
    "Misra1c": "b1 * (1 - (1 + 2*b2*x)**(-0.5))",
    "Nelson": "b1 - b2*x1 * exp(-b3*x2)",
    "Rat42": "b1 / (1 + exp(b2 - b3*x))",
}


def expected():
    return json.loads((FITS / "expected.json").read_text(encoding="utf-8"))


def nist_digits(name, start, as_function=False):
    """The fewest correct digits among the values, and among the errors, from start 1 or 2."""
    path, known = FITS / "nist_strd" / f"{name}.dat", expected()["nist_strd"][name]
    sigma = re.search(r"Residual Standard Deviation:\s*(\S+)", path.read_text(encoding="utf-8"))
    y, *x = np.loadtxt(path, skiprows=60).T
    if name == "Nelson":
        data = pt.Measurement(np.log(y), float(sigma[1]), x={"x1": x[0], "x2": x[1]})
    else:
        data = pt.Measurement(y, float(sigma[1]), x=x[0])
    first = {f"b{i}": value for i, value in enumerate(known[f"start{start}"], 1)}
    exact = pt.Formula(NIST[name]).bind(data.domain)

    def function(x, **values):
        return exact.predict(np.array([[values[name] for name in exact.parameters]]))[0]

    best = pt.fit(data, function if as_function else NIST[name], first)
    return [
        -np.log10(max(np.abs([ours[n] for n in first] / np.array(known[key]) - 1).max(), 1e-11))
        for ours, key in ((best.values, "certified"), (best.errors, "certified_sd"))
    ]


def transmission_model(sample, widths=1.0):
    """The Breit-Wigner model of the example ``ta181``."""
    resonances = FITS / "ta181" / "resonances_jeff33.csv"
    return runpy.run_path(str(_EXAMPLE))["Transmission"](resonances, sample, widths)


def transmission(sample, given="idc"):
    """Ta-181 in the window, with the ``"idc"`` file, ``"slopes"`` or the bare ``"matrix"``."""
    stem = FITS / "ta181" / f"trans-Ta-{sample}"
    keys = {"select": {"x": _WINDOW}}
    if given == "slopes":
        keys["sources"] = {"reduction": {"slopes": _reduction_slopes(stem)}}
    data = pt.read(f"{stem}.twenty", **keys)
    if given == "matrix":
        return pt.Measurement(data.values, np.asarray(data.covariance()), x=data.x)
    return data


def _reduction_slopes(stem):
    """How each shift depends on T, if T = (m1 c − m2 k B − b0) / (m3 C − m4 K B − B0)."""
    columns = read_array(f"{stem}.idc:derivatives").T
    values = read_array(f"{stem}.twenty:values")

    energy = read_array(f"{stem}.twenty:energy")
    near = (energy >= _WINDOW[0]) & (energy <= _WINDOW[1])

    def leading(target, *regressors):
        return np.linalg.lstsq(np.column_stack(regressors)[near], target[near])[0][0]

    slopes = np.zeros_like(columns)
    slopes[[3, 5, 8, 9]] = columns[[3, 5, 8, 9]] / (-columns[5] / columns[4])
    slopes[6] = leading(columns[6], values, columns[7], columns[4])
    slopes[0] = leading(columns[0], columns[9], columns[7]) * slopes[9]
    slopes[1] = slopes[0] * columns[1] / columns[0]
    return slopes.T * read_array(f"{stem}.idc:sigma")
