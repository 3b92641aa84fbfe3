"""The simplest surface over scattered sites whose residual signs look random."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, frozen, numbers, require
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError, unknown
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.ssr.curves import FEWEST_POINTS, unsettled
from pertinent.ssr.neighbours import (
    coordinates,
    nearest_neighbours,
    patch_means,
    quadrant_neighbours,
)
from pertinent.ssr.signs import partial_sum_quantile, run_quantile, series, whole, working_threshold

_ZERO = 1e-12  # in units of the surface's range, as is the tolerance
_TOLERANCE = 1e-7
_LARGEST_K = 250


@dataclass(frozen=True, eq=False, repr=False)
class PartialSums(Record, Displayed):
    """The `largest` sum of residual signs over the 4k + 1 nearest sites, and its 95% `bounds`.

    An entry is NaN where ties leave no neighbourhood of exactly that size.
    """

    k: Array
    largest: Array
    bounds: Array

    @property
    def passed(self) -> bool:
        """Whether no sum exceeds its bound."""
        return not (self.largest > self.bounds).any()

    def summary(self) -> Summary:
        """The sums beside their bounds."""
        columns = zip(self.k, self.largest, self.bounds, strict=True)
        rows = [(str(k), f"{largest:g}", f"{bound:.3g}") for k, largest, bound in columns]
        title = f"Partial sums: {'passed' if self.passed else 'failed'}"
        return Summary(title, header=("k", "largest sum", "bound"), rows=rows)


@dataclass(frozen=True, eq=False, repr=False)
class Surface(Record, Displayed):
    """A sign-simplicity surface. `points`, `z` and the fitted `values` are in the order given.

    Distances are measured in units of `length`, one for each axis.
    """

    points: Array
    z: Array
    values: Array
    length: Array
    k: float
    threshold: float
    sweeps: int
    converged: bool

    @property
    def residuals(self) -> Array:
        """The observations minus the surface."""
        residuals: Array = self.z - self.values
        return residuals

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Whether the sweeps ran out."""
        return () if self.converged else (unsettled("surface", self.sweeps),)

    def predict(self, points: ArrayLike, method: Literal["mean", "patch"] = "mean") -> Array:
        """The surface at `points`, from the nearest site in each quadrant; at a site, its value.

        ``"mean"`` weights those sites by distance. ``"patch"`` lays a bilinear patch through
        them, and gives NaN where a quadrant has no site.
        """
        from scipy.spatial import KDTree

        if method not in ("mean", "patch"):
            raise unknown("method", method, ["mean", "patch"])
        sites, at = self.points / self.length, coordinates(points, "the points", 2) / self.length
        if method == "mean":
            predicted = quadrant_neighbours(sites, at).means(self.values)
        else:
            predicted = patch_means(sites, self.values, at)
        distinct, group = np.unique(sites, axis=0, return_inverse=True)
        distance, nearest = KDTree(distinct).query(at)
        at_sites = np.bincount(group.ravel(), self.values) / np.bincount(group.ravel())
        return np.where(distance == 0, at_sites[nearest], predicted)

    def partial_sums(self, largest_k: int | None = None) -> PartialSums:
        """The partial-sum diagnostic of the residuals; see `partial_sums`."""
        return partial_sums(self.points / self.length, self.residuals, largest_k)

    def summary(self) -> Summary:
        """The settings, and whether it converged."""
        state = "converged" if self.converged else "not converged"
        lines = [f"k = {self.k:g}, threshold {self.threshold:.3g}; {state}"]
        title = f"Sign-simplicity surface over {len(self.z)} sites"
        return Summary(title, lines, findings=self.findings)


def surface(
    points: ArrayLike,
    z: ArrayLike,
    *,
    k: float | None = None,
    threshold: float | None = None,
    length: ArrayLike | None = None,
    sweeps: int = 10_000,
) -> Surface:
    """Smooth `z` over `points`, an ``(n, 2)`` array, assuming only noise of median zero.

    The signs of the residuals at the 4 `k` + 1 sites nearest to each may sum to `threshold`; the
    defaults are K(n)/2 and 0.4 F(n, 4k). Weights fall as e^(−distance/`length`). By default each
    axis has a length in proportion to its spread; give one number if both are in one unit.
    """
    points, z = coordinates(points, "the points", 2), series(z, "z")
    n = len(z)
    if len(points) != n:
        raise InputError(f"There are {len(points)} points and {n} values. Give one z for each.")
    if n < FEWEST_POINTS:
        raise InputError(f"A surface needs at least {FEWEST_POINTS} points, and there are {n}.")
    k = run_quantile(n) / 2 if k is None else _positive(k, "k")
    if threshold is None:
        threshold = working_threshold(n, 4 * k)
    threshold = _positive(threshold, "the threshold")
    if not 0.25 <= k <= _LARGEST_K:
        raise InputError(f"Give k between 0.25 and {_LARGEST_K}, not {k:g}.")
    unit = _lengths(points, k, length)
    order = np.lexsort((z, points[:, 1], points[:, 0]))
    fitted, used, converged = relax_surface(
        points[order] / unit, z[order], k, threshold, whole(sweeps, "the number of sweeps", 1)
    )
    values = np.empty(n)
    values[order] = fitted
    return Surface(points, z, frozen(values), unit, k, threshold, used, converged)


def relax_surface(
    sites: Array, z: Array, k: float, threshold: float, sweeps: int
) -> tuple[Array, int, bool]:
    """The start and its sweeps, in the order of the rows: values, sweeps made, and convergence."""
    from pertinent.ssr.membrane import relax

    near, around = nearest_neighbours(sites, int(4 * k + 1)), quadrant_neighbours(sites)
    centre = np.median(z)
    start = near.means(z - centre)
    scale = np.subtract(*np.percentile(start, [95, 5])) or np.ptp(z) or 1.0
    scaled, mu = (z - centre) / scale, start / scale
    holders, followers = near.inverted(), around.inverted()
    used, converged = relax(
        scaled, mu, holders.starts, holders.members, float(threshold),
        (around.starts, around.members, around.weights()), (followers.starts, followers.members),
        sweeps, _TOLERANCE, _ZERO,
    )  # fmt: skip
    return np.where(np.abs(scaled - mu) > _ZERO, centre + scale * mu, z), used, converged


def partial_sums(
    sites: ArrayLike, residuals: ArrayLike, largest_k: int | None = None
) -> PartialSums:
    """The largest sum of residual signs over 4k + 1 nearest sites, for k up to `largest_k`.

    By default k runs to n/20, but to at least 10 and at most 250.
    """
    from scipy.spatial import KDTree

    points, signs = coordinates(sites, "the sites"), np.sign(series(residuals, "the residuals"))
    n = len(signs)
    if len(points) != n or n < 5:
        raise InputError(
            f"Give five or more sites, each with a residual, not {len(points)} and {n}."
        )
    top = min(max(n // 20, 10), _LARGEST_K) if largest_k is None else whole(largest_k, "k", 1)
    k = np.arange(1, min(top, (n - 1) // 4) + 1)
    tree, largest = KDTree(points), np.full(len(k), np.nan)
    asked = 4 * len(k) + 2
    for chunk in np.array_split(points, 1 + n * asked // 2**20):
        distances, members = tree.query(chunk, asked)
        sums = np.abs(np.cumsum(signs[members[:, :-1]], axis=1)[:, 4 * k])
        untied = distances[:, 4 * k + 1] > distances[:, 4 * k] * (1 + 1e-9)
        largest = np.fmax(largest, np.fmax.reduce(np.where(untied, sums, np.nan)))
    return PartialSums(
        k, largest, np.array([partial_sum_quantile(n, 4 * i + 1) for i in k.tolist()])
    )


def _positive(given: float, what: str) -> float:
    value = numbers(given, what)
    require(value > 0, value, what, "It must be positive.")
    return float(value)


def _lengths(points: Array, k: float, given: ArrayLike | None) -> Array:
    if given is not None:
        length = numbers(given, "the length")
        if length.shape not in ((), (2,)):
            raise InputError("Give the length as one number, or as one for each axis.")
        require(length > 0, length, "the length", "It must be positive.")
        return np.broadcast_to(length, 2).copy()
    spread = np.sort(points, axis=0).std(axis=0)
    if not np.ptp(points, axis=0).all():
        raise InputError("All the points have one coordinate in common. For a line, use curve.")
    # The radius of a neighbourhood, if the sites filled a rectangle evenly.
    lengths: Array = spread * math.sqrt(12 * (4 * k + 1) / (math.pi * len(points)))
    return lengths
