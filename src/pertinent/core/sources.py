"""Sources of uncertainty, each of which knows how it follows the prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide, frozen, numbers, require
from pertinent.core.covariance import Covariance, square_root
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.core.matrices import checked_correlation, checked_covariance
from pertinent.core.merge import Merge
from pertinent.core.records import Record

Motion: TypeAlias = Literal["fixed", "proportional", "other"]

# Where a model predicts no counts, this variance makes a steep wall instead of a hole.
_WALL_COUNTS = 1e-9


class Prediction(NamedTuple):
    """Where sources are evaluated: `values` is comparable with the data, and `truth` is what it
    was before smearing. Both are ``(..., bins)``. `truth` is None at the data themselves."""

    values: Array
    truth: Array | None = None


class Source(Record):
    """One named cause of uncertainty."""

    @property
    def motion(self) -> Motion:
        """How the errors follow the prediction."""
        return "other"

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        """The covariance if `at` were the expectation. `data` are the measured values."""
        raise NotImplementedError

    def fitted(self, shape: tuple[int, ...], name: str) -> "Source":
        """This source with one entry for each of the flattened values, which had `shape`."""
        return self

    def findings(self, name: str) -> list[Finding]:
        """What had to be tolerated in the source's numbers."""
        return []

    def selected(self, index: Array, data: Array) -> "Source | None":
        """The source for some of the bins, or None if it has no simpler form than `Propagated`."""
        return None

    def merged(self, merge: Merge, data: Array) -> "Source | None":
        """The source for merged bins, or None if it has no simpler form than `Propagated`."""
        return None

    def mapped(self, matrix: Array) -> "Source | None":
        """The source for ``matrix @ values``, if it can take that in without the old values."""
        return None

    def take(self, rows: Array) -> "Source":
        """The source for some rows of a batch; itself, unless it differs by row."""
        return self

    def without_functions(self, data: Array) -> "Source":
        """The source as a file can keep it."""
        return self


def _per_bin(array: Array, shape: tuple[int, ...], what: str) -> Array:
    size = int(np.prod(shape))
    if array.ndim == 0:
        return np.broadcast_to(array, (size,))
    if array.shape not in (shape, (size,)):
        raise InputError(
            f"There are {size} values, but {what} have shape {array.shape}. "
            "Give one number, or one for each value."
        )
    return array.reshape(size)


@dataclass(frozen=True, eq=False, init=False)
class Independent(Source):
    """Uncorrelated errors: absolute, or with ``relative=True`` fractions of the prediction."""

    sigma: Array
    relative: bool

    def __init__(self, sigma: ArrayLike, relative: bool = False) -> None:
        errors = numbers(sigma, "the errors")
        require(errors >= 0, errors, "the errors", "An independent error cannot be negative.")
        self._set(sigma=errors, relative=bool(relative))

    @property
    def motion(self) -> Motion:
        return "proportional" if self.relative else "fixed"

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        return Covariance((self.sigma * at.values if self.relative else self.sigma) ** 2)

    def fitted(self, shape: tuple[int, ...], name: str) -> Source:
        return self.changed(sigma=_per_bin(self.sigma, shape, f"the errors of {name!r}"))

    def selected(self, index: Array, data: Array) -> Source:
        return self.changed(sigma=frozen(self.sigma[index]))

    def merged(self, merge: Merge, data: Array) -> Source | None:
        sigma = np.sqrt(merge.add(self.covariance(Prediction(data), data).diagonal(), 2))
        if not self.relative:
            return Independent(sigma)
        total = merge.add(data)
        return Independent(sigma / np.abs(total), relative=True) if total.all() else None


@dataclass(frozen=True, eq=False, init=False)
class Poisson(Source):
    """A variance equal to the prediction.

    For weighted or scaled counts it is ``scale × prediction + constant``.
    """

    scale: Array
    constant: Array

    def __init__(self, scale: ArrayLike = 1.0, constant: ArrayLike = 0.0) -> None:
        for field, given in (("scale", scale), ("constant", constant)):
            array = numbers(given, f"the Poisson {field}")
            require(array >= 0, array, f"the Poisson {field}", "It cannot be negative.")
            self._set(**{field: array})

    @classmethod
    def weighted(cls, values: Array, variances: Array) -> "Poisson":
        """The source whose variance at `values`, sums of weights, is `variances`."""
        positive = np.maximum(values, 0)
        # Positive weights always sum to at least their root sum of squares. A smaller sum comes
        # from cancellation, and the variance that this leaves does not follow the prediction.
        cancelled = positive**2 < variances * (1 - 1e-9)
        scale = np.where(cancelled, positive, divide(variances, positive))
        typical = divide(variances.sum(), np.abs(values).sum(), otherwise=1.0)
        empty = (values == 0) & (variances == 0)
        return cls(np.where(empty, typical, scale), np.where(cancelled, variances - positive**2, 0))

    @lazy
    def plain(self) -> bool:
        """Whether these are unweighted counts."""
        return bool(np.all(self.scale == 1) and not self.constant.any())

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        expected = at.values
        if at.truth is None:
            expected = np.maximum(expected, 0)
        elif not expected.min() > 1e-150:
            expected = np.where(expected > 1e-150, expected, _WALL_COUNTS * self.scale)
        return Covariance(expected if self.plain else self.scale * expected + self.constant)

    def fitted(self, shape: tuple[int, ...], name: str) -> Source:
        return self.changed(
            scale=_per_bin(self.scale, shape, f"the scales of {name!r}"),
            constant=_per_bin(self.constant, shape, f"the constants of {name!r}"),
        )

    def selected(self, index: Array, data: Array) -> Source:
        return Poisson(self.scale[index], self.constant[index])

    def merged(self, merge: Merge, data: Array) -> Source | None:
        if np.any(merge.weight < 0):
            return None
        counts = np.maximum(data, 0)
        empty = merge.add(counts)[merge.parent] == 0
        share = np.where(empty, 1.0, counts)
        scale = divide(merge.add(self.scale * share, 2), merge.add(share))
        # Negative contents lower the merged value, but not its variance.
        cancelled = merge.add(counts) - np.maximum(merge.add(data), 0)
        return Poisson(scale, merge.add(self.constant, 2) + scale * np.maximum(cancelled, 0))


@dataclass(frozen=True, eq=False, init=False)
class Matrix(Source):
    """A dense covariance: absolute, or with ``relative=True`` in squared fractions."""

    matrix: Array
    relative: bool
    asymmetry: float

    def __init__(self, covariance: ArrayLike, relative: bool = False) -> None:
        unit, asymmetry = checked_covariance(covariance, "the covariance")
        self._set(matrix=unit.matrix, relative=bool(relative), asymmetry=asymmetry, unit=unit)

    @classmethod
    def trusted(cls, matrix: Array, relative: bool = False) -> "Matrix":
        """A matrix that we computed ourselves, and need not check."""
        return cls.assemble(matrix=frozen(matrix), relative=relative, asymmetry=0.0)

    @lazy
    def unit(self) -> Covariance:
        """The matrix, ready to be solved; if it is relative, that at a prediction of one."""
        return Covariance(matrix=self.matrix)

    @property
    def motion(self) -> Motion:
        return "proportional" if self.relative else "fixed"

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        return self.unit.scaled(at.values) if self.relative else self.unit

    def fitted(self, shape: tuple[int, ...], name: str) -> Source:
        if len(self.matrix) != np.prod(shape):
            raise InputError(
                f"There are {np.prod(shape)} values, but the covariance {name!r} has "
                f"{len(self.matrix)} rows. Check for flow bins, a header, or an index column."
            )
        return self

    def findings(self, name: str) -> list[Finding]:
        found = []
        if self.asymmetry > 1e-9:
            message = (
                f"The covariance {name!r} is not quite symmetric: correlations differ by up to "
                f"{self.asymmetry:.1g}, as rounding would make them. Its two halves were averaged."
            )
            found.append(Finding("rounded_asymmetry", "info", message, {"size": self.asymmetry}))
        lowest = getattr(self.unit.whitener, "lowest", 0.0)
        if lowest < -1e-9:
            message = (
                f"The correlations of {name!r} have a negative eigenvalue, {lowest:.2g}, as "
                "rounding would give. Directions in which the total variance is no larger than "
                "such noise are left out of χ² and ndf. Use more digits if you have them."
            )
            found.append(Finding("negative_eigenvalue", "warning", message, {"lowest": lowest}))
        return found

    def selected(self, index: Array, data: Array) -> Source:
        return Matrix.trusted(self.matrix[np.ix_(index, index)], self.relative)

    def merged(self, merge: Merge, data: Array) -> Source | None:
        matrix = merge.add(merge.add(self.covariance(Prediction(data), data).dense()).T)
        if not self.relative:
            return Matrix.trusted(matrix)
        total = merge.add(data)
        return Matrix.trusted(matrix / np.outer(total, total), True) if total.all() else None


@dataclass(frozen=True, eq=False, init=False)
class Shared(Source):
    """Fully correlated shifts: what one standard deviation of each parameter does to the values.

    `shifts` is a number, ``(n,)``, ``(n, k)``, or a function that takes the prediction and returns
    one of those. With ``relative=True`` they are fractions of the prediction. With `slopes`, a
    shift is ``shifts + slopes × (prediction − data)``. `correlation` is that of the k parameters.
    """

    shifts: Any
    relative: bool
    slopes: Array | None
    correlation: Array | None

    def __init__(
        self,
        shifts: ArrayLike | Callable[[Array], ArrayLike],
        relative: bool = False,
        slopes: ArrayLike | None = None,
        correlation: ArrayLike | None = None,
    ) -> None:
        if slopes is not None and (relative or callable(shifts)):
            raise InputError(
                "Relative shifts and functions follow the prediction already. Leave out the "
                "slopes, or give absolute shifts."
            )
        self._set(
            shifts=shifts if callable(shifts) else numbers(shifts, "the shifts"),
            relative=bool(relative),
            slopes=None if slopes is None else numbers(slopes, "the slopes"),
            correlation=None if correlation is None else checked_correlation(correlation),
        )

    @property
    def motion(self) -> Motion:
        if callable(self.shifts) or self.slopes is not None:
            return "other"
        return "proportional" if self.relative else "fixed"

    @lazy
    def mixing(self) -> Array | None:
        """The matrix that makes the k correlated parameters from k independent ones."""
        return None if self.correlation is None else square_root(self.correlation)

    def rows(self, values: Array, data: Array) -> Array:
        """The shifts at a prediction, before their correlation: ``(..., k, n)``."""
        if callable(self.shifts):
            size = values.shape[-1]
            each = [self._call(row) for row in values.reshape(-1, size)]
            rows = np.reshape(each, (*values.shape[:-1], -1, size))
        elif self.slopes is None:
            rows = self.shifts.T
        else:
            rows = self.slopes.T * (values - data)[..., None, :]
            rows += self.shifts.T
        return rows * values[..., None, :] if self.relative else rows

    def _call(self, prediction: Array) -> Array:
        result = numbers(self.shifts(prediction.copy()), "the function's shifts", finite=False)
        return self._columns(result, prediction.shape, "the function's shifts").T

    def slope_rows(self, values: Array, data: Array) -> Array:
        """The derivative of `rows` with respect to each bin's own prediction."""
        if callable(self.shifts):
            typical = np.abs(values).mean(axis=-1, keepdims=True)
            step = 1e-5 * np.where(values == 0, np.where(typical == 0, 1.0, typical), values)
            change = self.rows(values + step, data) - self.rows(values - step, data)
            return np.asarray(change / (2 * step[..., None, :]))
        if self.slopes is not None:
            return self.slopes.T
        return np.asarray(self.shifts.T) if self.relative else np.zeros(self.shifts.T.shape)

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        rows = self.rows(at.values, data)
        return Covariance(shifts=rows if self.mixing is None else self.mixing @ rows)

    def _columns(self, array: Array, shape: tuple[int, ...], what: str) -> Array:
        size = int(np.prod(shape))
        if array.shape not in ((), shape, (size,)) and array.shape[:-1] in (shape, (size,)):
            columns = array.reshape(size, -1)
        elif array.ndim < 2 or array.shape == shape:
            columns = _per_bin(array, shape, what)[:, None]
        else:
            raise InputError(
                f"There are {size} values, but {what} have shape {array.shape}. "
                "Give one row for each value and one column for each parameter."
            )
        if self.correlation is not None and len(self.correlation) != columns.shape[1]:
            raise InputError(
                f"The correlation has {len(self.correlation)} rows, but {what} have "
                f"{columns.shape[1]} columns. Give one column for each parameter."
            )
        return columns

    def fitted(self, shape: tuple[int, ...], name: str) -> Source:
        if callable(self.shifts):
            return self
        shifts = self._columns(self.shifts, shape, f"the shifts of {name!r}")
        slopes = self.slopes
        if slopes is not None and slopes.ndim:
            slopes = self._columns(slopes, shape, f"the slopes of {name!r}")
            if slopes.shape != shifts.shape:
                raise InputError(
                    f"{name!r} has shifts of shape {shifts.shape} but slopes of shape "
                    f"{slopes.shape}. Give one slope for each shift."
                )
        slopes = None if slopes is None else np.broadcast_to(slopes, shifts.shape)
        return self.changed(shifts=shifts, slopes=slopes)

    def selected(self, index: Array, data: Array) -> Source:
        if callable(self.shifts):
            return self.changed(shifts=_Selection(self.changed(relative=False), index, data))
        slopes = None if self.slopes is None else frozen(self.slopes[index])
        return self.changed(shifts=frozen(self.shifts[index]), slopes=slopes)

    def merged(self, merge: Merge, data: Array) -> Source | None:
        if callable(self.shifts):
            return None
        shifts = frozen(merge.add(self.rows(data, data)).T)
        if self.motion == "fixed":
            return self.changed(shifts=shifts)
        # Within a merged bin, the prediction is taken to have the shape of the data.
        share = np.where(merge.add(data)[merge.parent] == 0, 1.0, data)
        slopes = frozen(divide(merge.add(self.slope_rows(data, data) * share), merge.add(share)).T)
        if self.relative and merge.add(data).all():
            return self.changed(shifts=slopes)
        return self.changed(shifts=shifts, slopes=slopes, relative=False)

    def without_functions(self, data: Array) -> Source:
        if not callable(self.shifts):
            return self
        shifts, slopes = self.rows(data, data).T, self.slope_rows(data, data).T
        return self.changed(shifts=shifts, slopes=slopes, relative=False)


class _Selection(NamedTuple):
    """A function of the whole prediction, for some bins; the others stay at the data."""

    source: Shared
    bins: Array
    data: Array

    def __call__(self, prediction: Array) -> Array:
        whole = self.data.copy()
        whole[self.bins] = prediction
        return np.asarray(self.source.rows(whole, self.data).T[self.bins])
