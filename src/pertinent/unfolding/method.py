"""What every unfolding method takes and gives."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.core.records import Record
from pertinent.core.response import Response
from pertinent.unfolding.weights import independent

if TYPE_CHECKING:
    from pertinent.unfolding.band import Band
    from pertinent.unfolding.problem import Observed


class Sensitivity(NamedTuple):
    """How the estimate x of one data set follows the response matrix R, in K separable terms.

    ``dx/dR[i, j] = Σ A[:, i] truths[k, j] + B[:, j] recos[k, i]``, where `blocks` yields the
    K pairs (A, B). `spectrum` is dx/d(simulated truth), where the method depends on it directly.
    """

    truths: Array
    recos: Array
    blocks: Iterable[tuple[Array, Array]]
    spectrum: Array | None = None


class Notes(NamedTuple):
    """What a method has to say about one data set: numbers and arrays by name, and findings."""

    details: Mapping[str, Any] = {}
    findings: tuple[Finding, ...] = ()


@dataclass(eq=False)
class Solution:
    """Estimates for a batch, ``(B, n)``, and functions for what costs more.

    `differentiate` gives d(values)/d(observed values), as ``(B, n, m)``, or ``(n, m)`` if all
    rows share it. `status` holds a `Status` for each row, and `refusal` says why a row may fail
    and what to do then. A method that knows the truth's posterior gives it as `band`, and one
    that is `unbiased` needs none.
    `sensitivity` and `notes` describe row 0; without the former, a change δR of the response is
    taken to act as a change −δR x of the data. `shortcut` carries those covariances of the observed
    values to row 0 that need no Jacobian.
    """

    values: Array
    differentiate: Callable[[], Array]
    status: Array | None = None
    refusal: str = ""
    band: "Callable[[], Band] | None" = None
    unbiased: bool = False
    sensitivity: Callable[[], Sensitivity] | None = None
    notes: Callable[[], Notes] = field(default=Notes)
    shortcut: Callable[[Covariance], Covariance | None] | None = None

    @lazy
    def jacobian(self) -> Array:
        """What `differentiate` gives."""
        return self.differentiate()

    def carried(self, covariance: Covariance) -> Covariance:
        """The covariance of row 0, from one of the observed values."""
        quick = None if self.shortcut is None else self.shortcut(covariance)
        if quick is not None:
            return quick
        if (variance := independent(covariance)) is None:
            return covariance.mapped(first(self.jacobian))
        root = first(self.jacobian) * np.sqrt(variance)
        return Covariance(matrix=root.dot(root.T))


Solver: TypeAlias = "Callable[[Observed], Solution]"


class Method(Record):
    """A way to unfold. Its fields are its settings.

    `setting` names the strength of its regularisation, in its fields and in a result's details.
    """

    setting: ClassVar[str | None] = None

    @property
    def adaptive(self) -> bool:
        """Whether the data decide how much is smoothed, so that the smearing varies with them."""
        return self.setting is not None and getattr(self, self.setting, None) is None

    def at(self, strength: float) -> Self:
        """This method with its `setting` fixed."""
        changes: dict[str, Any] = {str(self.setting): strength}
        return replace(self, **changes)

    def prepare(self, response: Response) -> Solver:
        """Do what depends on the response alone, and return the function that solves batches."""
        raise NotImplementedError

    @property
    def vectors_only(self) -> bool:
        """Whether values alone need no matrix for each row, so that batches can be long."""
        return False

    @property
    def label(self) -> str:
        """The method as one would type it, without its default settings."""
        shown = [
            f"{f.name}={'…' if np.ndim(value) or isinstance(value, Record) else repr(value)}"
            for f in fields(self)
            if (value := getattr(self, f.name)) is not f.default
            and not (isinstance(value, str | int | float) and value == f.default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


def first(array: Array, ndim: int = 2) -> Array:
    """Row 0 of an array whose rows have `ndim` axes, if it has a batch axis at all."""
    return array[0] if array.ndim > ndim else array


def whole_number(given: Any, name: str, most: int) -> int:
    """A setting that counts something."""
    if isinstance(given, bool | str) or not 1 <= given <= most or given != int(given):
        raise InputError(f"Give {name} as a whole number from 1 to {most:,}, not {given!r}.")
    return int(given)
