"""Models written as Python functions, with derivatives by finite differences."""

import copy
import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.errors import InputError
from pertinent.core.measurement import Measurement
from pertinent.core.smearing import Domain
from pertinent.models.base import LinearPredictor, Model, Predictor
from pertinent.models.integration import over

_FORWARD, _CENTRAL = 1.5e-8, 6e-6  # steps at which rounding and curvature do equal harm
_CACHE_SIZED = 1 << 15
_WANTED_A_SCALAR = ("converted to Python scalars", "truth value of an array")


@dataclass(frozen=True, eq=False)
class Function(Model):
    """A model ``f(x, a, b)``.

    Arguments named like the data's columns or coordinates receive them; if none is, the first
    receives the points. The others are parameters, and numeric defaults are their start values.
    A dict `bounds` on the function gives their bounds. `extra` names the parameters of ``*args``
    or ``**kwargs``.
    """

    function: Callable[..., Any]
    extra: tuple[str, ...] = ()

    def describe(self) -> str:
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    @property
    def calls_python(self) -> bool:
        return True

    def _arguments(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    def default_start(self, data: Measurement) -> Mapping[str, float]:
        return {a.name: float(a.default) for a in self._arguments() if _is_number(a.default)}

    def default_bounds(self) -> Mapping[str, tuple[float | None, float | None]]:
        own = getattr(self.function, "bounds", None)
        return own if isinstance(own, Mapping) else {}

    def bind(self, domain: Domain) -> Predictor:
        arguments = self._arguments()
        positional: list[str] = []
        named: list[str] = []
        for argument in arguments:
            if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
                if not self.extra:
                    raise InputError(
                        f"The function {self.describe()} takes *{argument.name}, which does not "
                        "name its parameters. Name them all, in order, in start=."
                    )
                rest = [
                    name
                    for name in self.extra
                    if name not in {*positional, *named, *(a.name for a in arguments)}
                ]
                (positional if argument.kind == argument.VAR_POSITIONAL else named).extend(rest)
            elif argument.default is argument.empty and argument.kind != argument.KEYWORD_ONLY:
                positional.append(argument.name)
            elif (
                argument.default is argument.empty
                or argument.name in self.extra
                or (_is_number(argument.default) and argument.kind != argument.KEYWORD_ONLY)
            ):
                named.append(argument.name)
        if not positional:
            raise InputError(
                f"The function {self.describe()} must take the points first: f(x, a, b)."
            )
        used = [name for name in (*positional, *named) if name in domain.variables]
        make = partial(Called, self.function, positional, named)
        return over(domain, used or domain.variables, make)


@dataclass(frozen=True, eq=False)
class Tangent(Model):
    """What a file keeps of a function: its values and slopes at the fitted `point`."""

    label: str
    names: tuple[str, ...]
    point: Array
    values: Array
    slopes: Array

    def describe(self) -> str:
        return self.label

    def bind(self, domain: Domain) -> Predictor:
        return LinearPredictor(self.names, self.slopes, self.values - self.point @ self.slopes)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class Called(Predictor):
    """A function at fixed points, called with its `positional` and `named` arguments."""

    precision = 1e-8

    def __init__(
        self,
        function: Callable[..., Any],
        positional: Sequence[str],
        named: Sequence[str],
        variables: Mapping[str, Array],
        size: int,
    ) -> None:
        self._function, self._size = function, size
        self._positional, self._named = positional, named
        self._given: dict[str, Any] = {
            n: variables[n] for n in (*positional, *named) if n in variables
        }
        if not self._given:
            columns = list(variables.values()) or [np.arange(size, dtype=float)]
            self._given[positional[0]] = columns[0] if len(columns) == 1 else dict(variables)
        self.parameters = tuple(n for n in (*positional, *named) if n not in self._given)
        self._broadcasts: bool | None = None
        self._step = _FORWARD

    def sharpened(self) -> Predictor:
        if self._step == _CENTRAL:
            return self
        sharp = copy.copy(self)
        sharp._step, sharp.precision = _CENTRAL, 1e-10
        return sharp

    def _call(self, parameters: Any) -> Any:
        values = self._given | dict(zip(self.parameters, parameters, strict=True))
        return self._function(
            *[values[n] for n in self._positional], **{n: values[n] for n in self._named}
        )

    def _one(self, row: Array) -> Any:
        try:
            result = self._call(row)
        except ArithmeticError:  # math.exp overflows where numpy.exp gives infinity
            return np.nan
        except (TypeError, ValueError) as error:
            if not any(words in str(error) for words in _WANTED_A_SCALAR):
                raise
            raise InputError(
                f"The model is called with all the points at once, and failed: {error}. "
                "Use numpy.exp for math.exp, and numpy.where for if."
            ) from error
        if (
            result is None
            or (array := np.asarray(result)).dtype.kind == "c"
            or array.shape not in ((), (self._size,))
        ):
            raise InputError(
                f"The model returned {type(result).__name__} of shape {np.shape(result)} for "
                f"{self._size} points. Return one real number for each. Over bins it is called "
                "at several points a bin; give values that belong to whole bins as x={'name': ...}."
            )
        return result

    def _together(self, theta: Array) -> Any:
        return self._call(theta.T[:, :, None])

    def _can_broadcast(self, theta: Array) -> bool:
        """Whether columns of parameters give the same rows as separate calls."""
        probe = theta[0] * (1 + 1e-3 * np.cos(np.arange(3 * theta.shape[1])).reshape(3, -1))
        probe += 1e-3 * np.arange(3)[:, None] * (theta[0] == 0)
        try:
            with warnings.catch_warnings(action="error"):
                together = self._together(probe)
                apart = [np.broadcast_to(self._one(row), self._size) for row in probe]
        except Exception:  # noqa: BLE001 - however it fails, it can still be called row by row
            return False
        return np.shape(together) == (3, self._size) and np.allclose(together, apart, 1e-12, 0)

    def predict(self, theta: Array) -> Array:
        result = np.empty((len(theta), self._size))
        rows = _CACHE_SIZED // self._size
        with np.errstate(all="ignore"):
            worthwhile = min(len(theta), rows) >= 8
            if worthwhile and self._broadcasts is None:
                self._broadcasts = self._can_broadcast(theta)
            if worthwhile and self._broadcasts:
                for start in range(0, len(theta), rows):
                    result[start : start + rows] = self._together(theta[start : start + rows])
            else:
                for index, row in enumerate(theta):
                    result[index] = self._one(row)
        return result

    def linearise(self, theta: Array, wanted: Array) -> tuple[Array, Array]:
        values = self.predict(theta)
        steps = self._step * np.where(theta[:, wanted] == 0, 1.0, np.abs(theta[:, wanted]))
        rows, columns = np.divmod(np.arange(steps.size), len(wanted) or 1)
        steps, size = steps.reshape(-1), np.abs(values).max(axis=1)
        slopes = values[:0]
        redo = np.arange(len(steps))
        # A parameter's value does not tell its scale when it is near zero, so a step that moved
        # the prediction far too little or too much is taken again.
        for attempt in range(4):
            row = rows[redo]
            moved = theta[row]
            moved[np.arange(len(redo)), wanted[columns[redo]]] += steps[redo]
            taken = (moved - theta[row]).sum(axis=1)
            change = self.predict(moved)
            if self._step == _CENTRAL:
                other = self.predict(2 * theta[row] - moved)
                central = np.isfinite(other.sum(axis=1, keepdims=True))
                change = np.where(central, (change - other) / 2, change - values[row])
            else:
                change -= values if len(values) == 1 else values[row]
            largest = np.maximum(change.max(axis=1), -change.min(axis=1))
            effect = divide(largest, size[row] * self._step, otherwise=1.0)
            change *= 1 / taken[:, None]
            if attempt:
                slopes[redo] = change
            else:
                slopes = change
            outside = ~np.isfinite(effect) & np.isfinite(size[row])
            again = outside | (effect < 1e-4) | (effect > 1e4)
            if not again.any() or attempt == 3:
                break
            steps[redo] *= np.where(outside, -1.0, np.minimum(divide(0.01, effect, 1e6), 1e6))
            redo = redo[again]
        return values, slopes.reshape(len(theta), len(wanted), self._size)
