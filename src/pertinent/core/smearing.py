"""Where a model is evaluated, and how its values become comparable with the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, apply, numbers
from pertinent.core.binning import Bins, as_bins
from pertinent.core.errors import InputError
from pertinent.core.records import Record


@dataclass(frozen=True, eq=False)
class Domain(Record):
    """The `size` points or bins of a true-level prediction.

    `columns` are the named values that a formula can use at each. A model is integrated over
    `bins`, or averaged if `density`.
    """

    size: int
    columns: Mapping[str, Array]
    bins: Bins | None = None
    density: bool = False

    @property
    def variables(self) -> tuple[str, ...]:
        """The names that are not parameters in a model."""
        return (*(self.bins.names if self.bins is not None else ()), *self.columns)


@dataclass(frozen=True, eq=False, init=False)
class Smearing(Record):
    """The expected values are ``matrix @ truth + offset``; A_C is such a matrix.

    The truth lies in `truth_bins`, as contents, or as densities if `density`. Without truth bins
    the matrix is square, and the truth has the measurement's own points or bins.
    """

    matrix: Array
    offset: Array
    domain: Domain | None

    def __init__(
        self,
        matrix: ArrayLike,
        *,
        offset: ArrayLike | None = None,
        truth_bins: Any = None,
        density: bool = False,
    ) -> None:
        array = numbers(matrix, "the smearing matrix")
        if array.ndim != 2:
            raise InputError(f"Give the smearing as a matrix, not with shape {array.shape}.")
        shift = numbers(np.zeros(len(array)) if offset is None else offset, "the smearing's offset")
        if shift.shape != (len(array),):
            raise InputError(
                f"The smearing has {len(array)} rows, but its offset has shape {shift.shape}. "
                "Give one number for each row."
            )
        bins = None if truth_bins is None else as_bins(truth_bins)
        if bins is not None and len(bins) != array.shape[1]:
            raise InputError(
                f"The smearing has {array.shape[1]} columns, but there are {len(bins)} truth "
                "bins. It must be measured × true: transpose it if it is not."
            )
        domain = None if bins is None else Domain(len(bins), {}, bins, density)
        self._set(matrix=array, offset=shift, domain=domain)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype=dtype)

    @property
    def truth_bins(self) -> Bins | None:
        """The bins of the truth."""
        return None if self.domain is None else self.domain.bins

    def apply(self, truth: ArrayLike) -> Array:
        """The expected values for true spectra, ``(..., truth bins)``."""
        return np.asarray(apply(self.matrix, np.asarray(truth, dtype=float)) + self.offset)

    def mapped(self, matrix: Array) -> "Smearing":
        """The smearing of ``matrix @ values``."""
        return self.changed(matrix=matrix @ self.matrix, offset=apply(matrix, self.offset))

    def selected(self, index: Array) -> "Smearing":
        """The smearing of the values at `index`."""
        return self.changed(matrix=self.matrix[..., index, :], offset=self.offset[..., index])

    def take(self, rows: Array) -> "Smearing":
        """The smearing for some rows of a batch, in which matrix and offset may differ by row."""
        return self.changed(
            matrix=self.matrix if self.matrix.ndim == 2 else self.matrix[rows],
            offset=self.offset if self.offset.ndim == 1 else self.offset[rows],
        )
