"""A χ² split into independent terms, one for each eigenmode of the covariance."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide
from pertinent.core.covariance import Covariance
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError, listed, unknown
from pertinent.core.lazy import lazy
from pertinent.core.records import Record

BasisName: TypeAlias = Literal["covariance", "correlation", "bins"]

MOST_EIGENMODES = 5_000
# Up to these sizes eigenmodes are the default: they cost n³, which a dense matrix has paid anyway.
_USUAL_DENSE, _USUAL_STRUCTURED = 3_000, 500
_KEPT_NUMBERS = 40_000
_EQUAL = 1e-9
_ABSORBED = 1e-6
_TIED = 1e-6

_DESCRIPTIONS = {
    "covariance": "eigenmodes of the covariance, in the bins' own units",
    "correlation": "eigenmodes of the correlation matrix",
    "bins": "the bins themselves, decorrelated",
}


def sidak(p_local: ArrayLike, tests: int) -> Array:
    """The probability that any of `tests` independent tests has a p-value this small.

    >>> f"{sidak(1e-20, 69):.1e}"
    '6.9e-19'
    """
    with np.errstate(divide="ignore"):
        return np.asarray(-np.expm1(max(tests, 1) * np.log1p(-np.asarray(p_local))))


def two_sided(pulls: ArrayLike) -> Array:
    """The probability that a standard normal is further from zero than each of `pulls`."""
    from scipy.special import erfc

    return np.asarray(erfc(np.abs(pulls) / np.sqrt(2)))


def quantiles(chi2: Array) -> Array:
    """The value that each of these χ² terms would have at its rank, were they all χ²(1)."""
    from scipy.special import erfinv

    # Equal terms, as a fit with one degree of freedom leaves, share a rank: rounding must not pick.
    ordered = np.sort(chi2)
    below = np.searchsorted(ordered, chi2 * (1 - _TIED), "left")
    up_to = np.searchsorted(ordered, chi2 * (1 + _TIED), "right")
    return np.asarray(2 * erfinv((below + up_to) / (2 * len(chi2))) ** 2)


def live_modes(leverage: Array, variances: Array) -> Array:
    """Which modes have a variance that free parameters do not absorb."""
    return np.asarray((leverage < 1 - _ABSORBED) & (variances > 0))


class Basis:
    """Independent directions of one covariance, by falling variance (or by bin, for ``"bins"``)."""

    def __init__(self, covariance: Covariance, name: BasisName | None = None) -> None:
        if name is None:
            usual = _USUAL_DENSE if covariance.full else _USUAL_STRUCTURED
            independent = not covariance.full and covariance.shifts is None
            name = "bins" if independent or covariance.size > usual else "covariance"
        if name not in get_args(BasisName):
            raise unknown("basis", name, get_args(BasisName))
        if name != "bins" and covariance.size > MOST_EIGENMODES:
            raise InputError(
                f"Eigenmodes are computed for {MOST_EIGENMODES:,} bins at most, and there are "
                f"{covariance.size:,}. Use basis='bins', or select fewer bins."
            )
        self.name: BasisName = name
        self._covariance = covariance
        self._weights: Array | None = None
        if name == "bins":
            self.variances = covariance.diagonal()
            return
        errors = np.sqrt(np.maximum(covariance.diagonal(), 0))
        self._units = errors if name == "correlation" else np.full(len(errors), errors.max())
        self._vectors, spreads, self._weights = _decomposed(covariance, self._units)
        self.variances = (spreads if name == "correlation" else spreads * errors.max()) ** 2
        self._spreads = spreads

    def project(self, rows: Array) -> Array:
        """Each of ``(..., n)`` as its size along every mode, in standard deviations."""
        if self._weights is None:
            return self._covariance.whiten(rows) if len(rows) else rows
        return np.asarray(rows @ self._weights.T)

    def vectors(self, modes: Array) -> Array:
        """The unit vectors of `modes`, as rows."""
        if self._weights is not None:
            return np.asarray(self._vectors[modes])
        picked = np.zeros((len(modes), self._covariance.size))
        picked[np.arange(len(modes)), modes] = 1.0
        rows = self._covariance.whitener.adjoint(picked) * np.sqrt(self.variances)
        return divide(rows, np.linalg.norm(rows, axis=1, keepdims=True))

    def shifts(self) -> Array:
        """What one standard deviation of each eigenmode does to the bins, as rows."""
        return np.asarray(self._spreads[:, None] * self._vectors * self._units)

    def modes(
        self, residuals: Array, leverage: Array | None = None, normal: Array | None = None
    ) -> "Modes":
        """The test of `residuals`, which are already projected.

        `leverage` is the share of each mode that free parameters absorb. `normal` are the
        residuals with their tails made normal, if they are not so already.
        """
        leverage = np.zeros(len(residuals)) if leverage is None else leverage
        live = live_modes(leverage, self.variances)
        spread = np.sqrt(np.where(live, 1 - leverage, 0))
        pulls = divide(residuals if normal is None else normal, spread)
        count = min(max(_KEPT_NUMBERS // self._covariance.size, 1), len(pulls))
        worst = np.argpartition(-np.abs(pulls), count - 1)[:count]
        worst = worst[np.argsort(-np.abs(pulls[worst]), kind="stable")]
        tests = int(np.count_nonzero(live))
        return Modes(
            self.name, residuals**2, pulls, self.variances, tests, worst, self.vectors(worst)
        )


def _decomposed(covariance: Covariance, units: Array) -> tuple[Array, Array, Array]:
    """Unit eigenvectors as rows, their standard deviations, and the rows that give their pulls."""
    inverse, rank = divide(1.0, units), covariance.rank
    matrix = covariance.dense() * inverse * inverse[:, None]
    values, columns = np.linalg.eigh(matrix)
    if rank == len(values) and values[0] > 1e-7 * values[-1]:
        vectors, spreads = columns.T[::-1], np.sqrt(values[::-1])
        weights = vectors * inverse / spreads[:, None]
    else:
        # Small eigenvalues drown in the rounding of large ones. Those of a square root do not,
        # and this root leaves out the same directions as χ² does.
        whitener = covariance.whiten(np.eye(len(units))).T
        left, spreads, vectors = np.linalg.svd((whitener * units) @ matrix)
        vectors, spreads, weights = vectors[:rank], spreads[:rank], left.T[:rank] @ whitener
    vectors, weights = vectors.copy(), weights.copy()
    apart = np.flatnonzero(spreads[1:] < spreads[:-1] * (1 - _EQUAL)) + 1
    for start, end in pairwise([0, *apart.tolist(), rank]):
        if end - start > 1:
            equal = slice(start, end)
            turn = _towards_bins(vectors[equal])
            vectors[equal], weights[equal] = turn @ vectors[equal], turn @ weights[equal]
    signs = np.sign(vectors[np.arange(rank), np.abs(vectors).argmax(axis=1)])[:, None]
    return vectors * signs, spreads, weights * signs


def _towards_bins(vectors: Array) -> Array:
    """Modes of equal variance can be mixed at will. This rotation makes each most like one bin,
    which keeps an outlier in one mode."""
    from scipy.linalg import qr

    pivots = np.sort(qr(vectors, mode="r", pivoting=True)[1][: len(vectors)])
    left, _, right = np.linalg.svd(vectors[:, pivots])
    return np.asarray((left @ right).T)


@dataclass(frozen=True, eq=False, repr=False)
class Modes(Displayed, Record):
    """The tension in each independent direction.

    `chi2` are the terms of the whole χ². `pulls` are their signed roots, divided by what free
    parameters leave of their spread. `tests` counts the modes that are left to test. `worst`
    lists modes by falling tension, and `vectors` holds their unit vectors, as rows.
    """

    basis: BasisName
    chi2: Array
    pulls: Array
    variances: Array
    tests: int
    worst: Array
    vectors: Array

    def __len__(self) -> int:
        return len(self.chi2)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.chi2, dtype=dtype)

    @property
    def description(self) -> str:
        """The basis in words."""
        return _DESCRIPTIONS[self.basis]

    @lazy
    def p_local(self) -> Array:
        """The p-value of each mode by itself."""
        return two_sided(self.pulls)

    @lazy
    def p_corrected(self) -> Array:
        """The p-value of each mode, with Šidák's correction for having looked at all."""
        return sidak(self.p_local, self.tests)

    @property
    def largest(self) -> float:
        """The squared pull of the worst mode."""
        return float(self.pulls[self.worst[0]] ** 2)

    @property
    def p_value(self) -> float | None:
        """The corrected p-value of the worst mode."""
        return float(sidak(two_sided(self.largest**0.5), self.tests)) if self.tests else None

    def bins(self, mode: int | None = None, share: float = 0.8) -> dict[int, float]:
        """The fewest bins that make up `share` of a mode (by default the worst), with their
        components in its unit vector."""
        row = np.flatnonzero(self.worst == (self.worst[0] if mode is None else mode))
        if not row.size:
            raise InputError(
                f"The make-up of mode {mode} is not kept. Choose from {listed(self.worst)}."
            )
        vector = self.vectors[row[0]]
        order = np.argsort(-np.abs(vector), kind="stable")
        needed = order[: np.searchsorted(np.cumsum(vector[order] ** 2), share - 1e-12) + 1]
        return {int(index): float(vector[index]) for index in needed}

    def summary(self) -> Summary:
        rows = [
            (str(mode), f"{self.pulls[mode]:+.2f}", f"{p:.2g}", listed(self.bins(mode), 6))
            for mode in self.worst[:5]
            for p in [sidak(two_sided(self.pulls[mode]), self.tests)]
        ]
        header = ("mode", "pull", "corrected p", "bins")
        return Summary(f"{len(self)} modes: {self.description}", (), header, rows)
