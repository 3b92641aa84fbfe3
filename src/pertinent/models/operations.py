"""The operations that a formula may use, each with its exact derivatives."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Operation(NamedTuple):
    """`value` takes the arguments. Each of `slopes`, one an argument, takes the value and then the
    arguments; a number stands for a constant slope."""

    value: Callable[..., Any]
    slopes: tuple[Callable[..., Any] | float, ...]


def _special(name: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(*arguments)

    return call


def _test(compare: np.ufunc) -> Operation:
    return Operation(lambda a, b: compare(a, b) * 1.0, (0.0, 0.0))


def _bell(x: Any) -> Any:
    return np.exp(-x * x) * (2 / math.sqrt(math.pi))


def _faddeeva_slope(part: Callable[[Any], Any]) -> Callable[..., Any]:
    def slope(value: Any, re: Any, im: Any) -> Any:
        z = re + 1j * im
        return part(2j / math.sqrt(math.pi) - 2 * z * value)

    return slope


# Not callable by name: Python's operators, and the pieces of the Voigt profile.
OPERATORS = {
    "+": Operation(np.add, (1.0, 1.0)),
    "-": Operation(np.subtract, (1.0, -1.0)),
    "*": Operation(np.multiply, (lambda v, a, b: b, lambda v, a, b: a)),
    "/": Operation(np.divide, (lambda v, a, b: 1 / b, lambda v, a, b: v * (-1 / b))),
    "**": Operation(
        np.power,
        (lambda v, a, b: b * a ** (b - 1), lambda v, a, b: v * np.log(np.where(a == 0, 1.0, a))),
    ),
    "square": Operation(np.square, (lambda v, a: 2 * a,)),
    "negative": Operation(np.negative, (-1.0,)),
    "<": _test(np.less),
    "<=": _test(np.less_equal),
    ">": _test(np.greater),
    ">=": _test(np.greater_equal),
    "==": _test(np.equal),
    "!=": _test(np.not_equal),
    "faddeeva": Operation(
        lambda re, im: _special("wofz")(re + 1j * im),
        (_faddeeva_slope(np.real), _faddeeva_slope(lambda slope: -slope.imag)),
    ),
    "real": Operation(np.real, (1.0,)),
}

FUNCTIONS = {
    "exp": Operation(np.exp, (lambda v, a: v,)),
    "expm1": Operation(np.expm1, (lambda v, a: v + 1,)),
    "log": Operation(np.log, (lambda v, a: 1 / a,)),
    "log1p": Operation(np.log1p, (lambda v, a: 1 / (1 + a),)),
    "log2": Operation(np.log2, (lambda v, a: 1 / (a * math.log(2)),)),
    "log10": Operation(np.log10, (lambda v, a: 1 / (a * math.log(10)),)),
    "sqrt": Operation(np.sqrt, (lambda v, a: 0.5 / v,)),
    "abs": Operation(np.abs, (lambda v, a: np.copysign(1.0, a),)),
    "sin": Operation(np.sin, (lambda v, a: np.cos(a),)),
    "cos": Operation(np.cos, (lambda v, a: -np.sin(a),)),
    "tan": Operation(np.tan, (lambda v, a: 1 + v * v,)),
    "arcsin": Operation(np.arcsin, (lambda v, a: 1 / np.sqrt(1 - a * a),)),
    "arccos": Operation(np.arccos, (lambda v, a: -1 / np.sqrt(1 - a * a),)),
    "arctan": Operation(np.arctan, (lambda v, a: 1 / (1 + a * a),)),
    "arctan2": Operation(
        np.arctan2, (lambda v, a, b: b / (a * a + b * b), lambda v, a, b: -a / (a * a + b * b))
    ),
    "sinh": Operation(np.sinh, (lambda v, a: np.cosh(a),)),
    "cosh": Operation(np.cosh, (lambda v, a: np.sinh(a),)),
    "tanh": Operation(np.tanh, (lambda v, a: 1 - v * v,)),
    "erf": Operation(_special("erf"), (lambda v, a: _bell(a),)),
    "erfc": Operation(_special("erfc"), (lambda v, a: -_bell(a),)),
    "gamma": Operation(_special("gamma"), (lambda v, a: v * _special("psi")(a),)),
    "lgamma": Operation(_special("gammaln"), (lambda v, a: _special("psi")(a),)),
    "min": Operation(np.minimum, (lambda v, a, b: (a <= b) * 1.0, lambda v, a, b: (a > b) * 1.0)),
    "max": Operation(np.maximum, (lambda v, a, b: (a >= b) * 1.0, lambda v, a, b: (a < b) * 1.0)),
    "where": Operation(
        lambda test, a, b: np.where(test != 0, a, b),
        (0.0, lambda v, test, a, b: (test != 0) * 1.0, lambda v, test, a, b: (test == 0) * 1.0),
    ),
}
FUNCTIONS |= {"pow": OPERATORS["**"], "ln": FUNCTIONS["log"]}
FUNCTIONS |= {f"a{name}": FUNCTIONS[f"arc{name}"] for name in ("sin", "cos", "tan", "tan2")}
FUNCTIONS |= {"minimum": FUNCTIONS["min"], "maximum": FUNCTIONS["max"]}

# Peaks of unit area, written in the language itself so that their derivatives follow.
SHAPES = {
    "normal": (("x", "mu", "s"), "exp(-0.5 * ((x - mu) / s)**2) / (sqrt(2 * pi) * abs(s))"),
    "breit_wigner": (("x", "mu", "w"), "abs(w) / (2 * pi) / ((x - mu)**2 + w**2 / 4)"),
    "voigt": (
        ("x", "mu", "s", "w"),
        "r = sqrt(2) * abs(s); real(faddeeva((x - mu) / r, abs(w) / 2 / r)) / (r * sqrt(pi))",
    ),
}
