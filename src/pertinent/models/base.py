"""What the fitting loop asks of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, frozen, numbers, require
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.core.matrices import checked_covariance
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.core.smearing import Domain
from pertinent.core.sources import Source


@dataclass(frozen=True, eq=False, init=False)
class Prior(Record):
    """A normal constraint on parameters; `spread` is their errors, or their covariance matrix."""

    names: tuple[str, ...]
    centre: Array
    covariance: Array

    def __init__(self, names: str | Sequence[str], centre: ArrayLike, spread: ArrayLike) -> None:
        labels = (names,) if isinstance(names, str) else tuple(names)
        what = f"the prior on {listed(labels)}"
        middle, width = np.atleast_1d(numbers(centre, what)), np.atleast_1d(numbers(spread, what))
        if middle.shape != (len(labels),) or width.shape not in (middle.shape, middle.shape * 2):
            raise InputError(
                f"Give {what} a centre for each parameter, and an error for each or a covariance."
            )
        if width.ndim == 1:
            require(width > 0, width, what, "Give a positive error, or fix the parameter.")
            matrix = frozen(np.diag(width**2))
        else:
            checked = checked_covariance(width, f"the covariance of {what}")[0]
            if checked.rank < len(labels):
                raise InputError(f"The covariance of {what} is singular. Use fewer parameters.")
            matrix = frozen(checked.dense())
        self._set(names=labels, centre=middle, covariance=matrix)

    @lazy
    def spread(self) -> Covariance:
        """The covariance, ready to be solved."""
        return Covariance(matrix=self.covariance)


class Predictor:
    """A model on one domain of t values. `theta` is ``(B, p)``, in the order of `parameters`."""

    parameters: tuple[str, ...]
    linear = False
    # The relative error of the derivatives, which sets how weak a direction can still be trusted.
    precision = 1e-15

    def predict(self, theta: Array) -> Array:
        """The true-level predictions, ``(B, t)``."""
        raise NotImplementedError

    def linearise(self, theta: Array, wanted: Array) -> tuple[Array, Array]:
        """The predictions, and their derivatives by the `wanted` parameters: ``(B or 1, w, t)``."""
        raise NotImplementedError

    def refined(self, theta: Array) -> "Predictor":
        """A predictor that is accurate near one ``(p,)`` point; itself, if it is so already."""
        return self

    def sharpened(self) -> "Predictor":
        """A predictor with better and dearer derivatives; itself, if there are none."""
        return self

    def findings(self) -> list[Finding]:
        """What limits the predictions' accuracy."""
        return []


class LinearPredictor(Predictor):
    """``intercept + theta @ slopes``, with slopes ``(p, t)``."""

    linear = True

    def __init__(self, parameters: Sequence[str], slopes: Array, intercept: Array | None = None):
        self.parameters, self.slopes, self.intercept = tuple(parameters), slopes, intercept

    def predict(self, theta: Array) -> Array:
        values: Array = theta @ self.slopes
        if self.intercept is not None:
            values += self.intercept
        return values

    def linearise(self, theta: Array, wanted: Array) -> tuple[Array, Array]:
        slopes = self.slopes if len(wanted) == len(self.slopes) else self.slopes[wanted]
        return self.predict(theta), slopes[None]


class Model(Record):
    """Something that can be fitted. What the user passes to `fit` overrides its defaults."""

    # Templates have a likelihood of their own.
    is_template = False

    def bind(self, domain: Domain) -> Predictor:
        """The model made ready for the points or bins of `domain`."""
        raise NotImplementedError

    def describe(self) -> str:
        """The model in a line."""
        return type(self).__name__

    def default_start(self, data: Measurement) -> Mapping[str, float]:
        """Start values by parameter name."""
        return {}

    def default_bounds(self) -> Mapping[str, tuple[float | None, float | None]]:
        """Bounds by parameter name."""
        return {}

    def default_prior(self) -> Prior | None:
        """What is known of the parameters before the fit."""
        return None

    def hints(self, domain: Domain, lost: Sequence[str]) -> list[str]:
        """Likely slips behind the parameters that a fit could not determine, as sentences."""
        return []

    def own_sources(self, data: Measurement, models: Sequence["Model"]) -> Mapping[str, Source]:
        """The model's own uncertainty, as further sources of `data`; `models` are all the fit's."""
        return {}

    def common_sources(self, models: Sequence["Model"]) -> Sequence[str]:
        """Those of `own_sources` that other `models` of a joint fit share (shifts only)."""
        return ()

    @property
    def calls_python(self) -> bool:
        """Whether the model runs a user's function, which no file can keep."""
        return False

    @property
    def has_statistics(self) -> bool:
        """Whether the model's finite sample needs the template likelihood."""
        return False

    def review(self, fit: Any, index: int) -> list[Finding]:
        """Findings about a finished `Fit`, in which this is model number `index`."""
        return []
