"""Models written as text, with exact derivatives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding
from pertinent.core.smearing import Domain
from pertinent.models.base import Model, Predictor
from pertinent.models.expression import Expression, Step, parse
from pertinent.models.integration import over
from pertinent.models.operations import FUNCTIONS, OPERATORS

_OPERATIONS = FUNCTIONS | OPERATORS
_TESTS = ("<", "<=", ">", ">=")
_NUDGE = 1e-6  # of the distance between points
_BLOCK = 1 << 13  # points at a time: every step keeps its values until the derivatives are done


@dataclass(frozen=True, eq=False, init=False)
class Formula(Model):
    """A model such as ``"a * exp(-x / b)"``. Names that the data lack are parameters."""

    text: str

    def __init__(self, text: str) -> None:
        parse(text)
        self._set(text=text)

    def describe(self) -> str:
        return " ".join(self.text.split())

    def bind(self, domain: Domain) -> Predictor:
        expression = parse(self.text)
        names = expression.names
        if "x" in names and "x" not in domain.variables:
            known = (
                f"the columns {', '.join(domain.variables)}" if domain.variables else "no points"
            )
            raise InputError(
                f"The formula uses x, but the data have {known}. Give the data x= or bins=; "
                "if x is meant as a parameter, rename it."
            )
        near = {name.lower(): name for name in domain.variables}
        for name in () if {*names} & {*domain.variables} else names:
            if name.lower() in near:
                raise InputError(
                    f"The formula uses {name}, but the data's column is {near[name.lower()]}. "
                    f"Write it so; if {name} is meant as a parameter, rename it."
                )
        return over(domain, names, _Maker(expression))

    def hints(self, domain: Domain, lost: Sequence[str]) -> list[str]:
        expression, found = parse(self.text), []
        steps = expression.steps
        if domain.variables and not {*expression.names} & {*domain.variables}:
            found.append(f"The formula does not use the data's {listed(domain.variables)}.")
        if "e" in lost and any(s.what == "**" and steps[s.inputs[0]].what == "e" for s in steps):
            found.append("Here e is a parameter: for the exponential, write exp(...).")
        if any(steps[i].what in lost for s in steps if s.what in _TESTS for i in s.inputs):
            found.append("A comparison has no slope: to fit an edge, round it off with erf.")
        return found

    def review(self, fit: Any, index: int) -> list[Finding]:
        expression, domain = parse(self.text), fit.datasets[index].domain
        axes = [name for name in expression.names if name in domain.variables]
        waves = any(step.inputs and step.what in ("sin", "cos") for step in expression.steps)
        if not waves or domain.bins is not None or len(axes) != 1:
            return []
        points = np.unique(domain.columns[axes[0]])
        if len(points) < 5:
            return []
        nudged = np.concatenate([points, points[:-1] + _NUDGE * np.diff(points)])
        curve = Evaluated(expression, {axes[0]: nudged}, len(nudged))
        values = curve.predict(np.array([[fit.values[name] for name in curve.parameters]]))[0]
        seen, near = values[: len(points)], values[len(points) :]
        # Two points a period give at most π/2 here.
        if not np.median(np.abs(near - seen[:-1])) > 2 * _NUDGE * np.median(np.abs(np.diff(seen))):
            return []
        message = (
            "The fitted curve oscillates faster than the points are spaced, so a slower one may "
            "fit as well. Give the frequency a start value, or bounds."
        )
        return [Finding("aliased", "warning", message)]


@dataclass(frozen=True)
class _Maker:
    expression: Expression

    def __call__(self, variables: Mapping[str, Array], size: int) -> Predictor:
        return Evaluated(self.expression, variables, size)


class Evaluated(Predictor):
    """An expression at fixed points. Whatever holds no parameter is computed once."""

    def __init__(self, expression: Expression, variables: Mapping[str, Array], size: int) -> None:
        self.parameters = tuple(name for name in expression.names if name not in variables)
        self._size, self._steps = size, expression.steps
        self._known: dict[int, Any] = {}
        self._slots: list[int] = []
        self._work: list[int] = []
        degrees: list[int] = []
        with np.errstate(all="ignore"):
            for index, step in enumerate(self._steps):
                what, inputs = step
                if inputs:
                    degrees.append(_degree(step, [degrees[i] for i in inputs]))
                    if degrees[-1]:
                        self._work.append(index)
                    else:
                        self._known[index] = _OPERATIONS[str(what)].value(
                            *(self._known[i] for i in inputs)
                        )
                elif isinstance(what, str) and what not in variables:
                    degrees.append(1)
                    self._slots.append(index)
                else:
                    degrees.append(0)
                    self._known[index] = (
                        variables[what] if isinstance(what, str) else np.float64(what)
                    )
        self.linear = degrees[-1] <= 1

    def predict(self, theta: Array) -> Array:
        return self.linearise(theta, np.arange(0))[0]

    def linearise(self, theta: Array, wanted: Array) -> tuple[Array, Array]:
        result = np.empty((len(theta), self._size))
        slopes = np.empty((len(theta), len(wanted), self._size))
        columns = theta[0] if len(theta) == 1 else theta.T[:, :, None]
        with np.errstate(all="ignore"):
            for start in range(0, self._size, _BLOCK):
                block = slice(start, start + _BLOCK)
                values = self._forward(columns, block)
                result[:, block] = values[len(self._steps) - 1]
                if len(wanted):
                    self._backward(values, wanted, slopes[..., block], np.multiply)
                    if np.isnan(slopes[..., block].sum()):
                        self._backward(values, wanted, slopes[..., block], _zero_wins)
        return result, slopes

    def _forward(self, columns: Array, block: slice) -> dict[int, Any]:
        values = dict(self._known)
        if self._size > _BLOCK:
            values = {i: v[block] if np.ndim(v) else v for i, v in values.items()}
        values.update(zip(self._slots, columns, strict=True))
        for index in self._work:
            what, inputs = self._steps[index]
            values[index] = _OPERATIONS[str(what)].value(*[values[i] for i in inputs])
        return values

    def _backward(self, values: dict[int, Any], wanted: Array, out: Array, times: Any) -> None:
        """The chain rule from the result down, so that all derivatives cost one pass."""
        one = np.float64(1.0)
        by_step: dict[int, Any] = {len(self._steps) - 1: one}
        for index in reversed(self._work):
            outer = by_step.pop(index, None)
            if outer is None:
                continue
            what, inputs = self._steps[index]
            for source, slope in zip(inputs, _OPERATIONS[str(what)].slopes, strict=True):
                if source in self._known or slope == 0.0:
                    continue
                inner = (
                    slope(values[index], *[values[i] for i in inputs]) if callable(slope) else slope
                )
                part = outer if slope == 1.0 else inner if outer is one else times(outer, inner)
                by_step[source] = by_step[source] + part if source in by_step else part
        for row, column in enumerate(wanted):
            out[:, row] = by_step.get(self._slots[column], 0.0)


def _zero_wins(outer: Any, inner: Any) -> Any:
    """A product in which zero beats infinity, as in sqrt(a * x) at x = 0 or an unused branch."""
    return np.where((outer == 0) | (inner == 0), 0.0, outer * inner)


def _degree(step: Step, degrees: list[int]) -> int:
    """0 for a step without parameters, 1 for one that is linear in them, 2 for any other."""
    if step.what in ("+", "-", "negative") or (step.what == "where" and not degrees[0]):
        return max(degrees)
    if step.what == "*" or (step.what == "/" and not degrees[1]):
        return min(sum(degrees), 2)
    return 2 if any(degrees) else 0
