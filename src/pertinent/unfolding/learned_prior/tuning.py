"""The widths under which each training shape, left out, is best predicted by the others."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pertinent.core.arrays import Array, apply
from pertinent.core.whitening import transposed
from pertinent.unfolding.learned_prior.components import Family, Widths
from pertinent.unfolding.problem import Observed

# Each component also comes narrower and wider, which gives the prior heavy tails.
AMPLITUDES = np.array([0.7, 1.4, 2.8])

_GRIDS: Mapping[str, Sequence[float]] = {
    "width": (0.003, 0.01, 0.025, 0.05, 0.1, 0.18, 0.3, 0.5, 0.8),
    "length": (0.02, 0.04, 0.08, 0.2, 0.5),
    "floor": (0.003, 0.01, 0.03, 0.1),
}
_START = {"width": 0.1, "length": 0.04, "floor": 0.01}
_MOST_DIRECTIONS = 20
_MOST_HELD_OUT = 256
_SHARE_STEPS = 20


class Folded(NamedTuple):
    """The components as the data see them, in coordinates where noise and prior are diagonal.

    `axes` ``(K, d, d)`` lead there. The noise has unit variance and the prior has `variances`.
    """

    axes: Array
    means: Array
    variances: Array
    log_weights: Array

    def offsets(self, points: Array) -> Array:
        """From each mean to each of the compressed `points`, ``(K, Q, d)``."""
        return np.asarray(points @ transposed(self.axes) - self.means[:, None])

    @property
    def precisions(self) -> Array:
        """Of noise and prior together, at each amplitude: ``(K, d, A)``."""
        return np.asarray(1 / (1 + self.variances[..., None] * AMPLITUDES**2))

    def log_densities(self, offsets: Array) -> Array:
        """``(K, Q, A)``, with each component's share and up to a constant."""
        precisions = self.precisions
        heights = self.log_weights[:, None] + 0.5 * np.log(precisions).sum(axis=1)
        # The free scale is one direction whose width says nothing about the shape.
        return np.asarray((heights + np.log(AMPLITUDES))[:, None] - 0.5 * offsets**2 @ precisions)


class Tuner:
    """Judges widths in the data's space, and with their errors: only what they resolve counts.

    `measured` is the measurement as a batch of one, and `level` its size in units of the shapes.
    """

    def __init__(self, family: Family, measured: Observed, level: float) -> None:
        self.family, self._measured, self._level = family, measured, level
        self.compression = self._most_telling()
        self._matrix = self.compression @ measured.matrix
        self._whiteners = cache(self._whitener)
        self.folded = cache(self._folded)

    def _most_telling(self) -> Array:
        """The combinations of reco bins in which spectra differ most, against their noise."""
        measured, family = self._measured, self.family
        noise = measured.noise_at(self._level * family.mean[None]) + measured.full_noise
        white = noise.whiten(np.eye(noise.size)).reshape(noise.size, -1).T
        folding = self._level * white @ measured.matrix
        broad = family.outsiders.mean(axis=0) + np.outer(family.mean, family.mean)
        values, vectors = np.linalg.eigh(folding @ broad @ folding.T)
        kept = min(_MOST_DIRECTIONS, int(np.sum(values > 1e-13 * values[-1])))
        return np.asarray(vectors[:, -kept:].T @ white)

    def _whitener(self, neighbours: int) -> Array:
        """For each component, the matrix that whitens the noise which its own spectrum has."""
        measured, family = self._measured, self.family
        means = family.neighbourhoods(neighbours).means
        own, base, full = (
            covariance.mapped(self.compression).dense()
            for covariance in (
                measured.noise_at(self._level * means),
                measured.noise,
                measured.full_noise,
            )
        )
        # A share of the data's own noise keeps bins that a component leaves empty from being exact.
        noise = (0.99 * own + full - 0.99 * base) / self._level**2
        root = np.linalg.cholesky(np.broadcast_to(noise, (len(means), *noise.shape[-2:])))
        return np.linalg.inv(root)

    def _folded(self, widths: Widths) -> Folded:
        near, white = self.family.neighbourhoods(widths.neighbours), self._whiteners(widths[0])
        means = near.means @ self._matrix.T
        prior = self.family.covariances(widths, self._matrix) + means[:, :, None] * means[:, None]
        variances, vectors = np.linalg.eigh(white @ prior @ transposed(white))
        axes = transposed(vectors) @ white
        heights = np.log(np.einsum("kii->ki", white)).sum(axis=1) + np.log(near.shares)
        return Folded(axes, apply(axes, means), np.maximum(variances, 0), heights)

    def best(self, given: Mapping[str, Any]) -> tuple[Widths, Array]:
        """The widths that are not `given`, by coordinate search, and the amplitudes' shares."""
        count, least = len(self.family.shapes), self.family.least_neighbours
        held = np.unique(np.linspace(0, count - 1, _MOST_HELD_OUT).astype(int))
        scored = cache(lambda widths: self._score(widths, held))

        def climbed(widths: Widths, *names: str) -> Widths:
            for name in names:
                if name not in given:
                    widths = _climb(widths, name, lambda trial: scored(trial)[0])
            return widths

        sizes = [size for size in (1, 8, 16, 32, 64, 128, 256, 512) if least <= size <= count / 2]
        sizes = [given["neighbours"]] if "neighbours" in given else [*sizes, count]
        if count < 3 and "neighbours" not in given:
            sizes = [1]
        trials = [Widths(**{**_START, **given, "neighbours": sizes[0]})]
        for size in sizes:
            trials.append(climbed(trials[-1]._replace(neighbours=size), "width"))
            if scored(trials[-1])[0] < max(scored(trial)[0] for trial in trials[1:]) - 1:
                break
        widths = max(trials[1:], key=lambda trial: scored(trial)[0])
        widths = climbed(widths, "length", "floor", "width")
        return widths, scored(widths)[1]

    def _score(self, widths: Widths, held: Array) -> tuple[float, Array]:
        """The mean log density of the `held` shapes' data, and the amplitudes' best shares."""
        folded, near = self.folded(widths), self.family.neighbourhoods(widths.neighbours)
        offsets = folded.offsets(self.family.shapes[held] @ self._matrix.T)
        # The held-out shapes have no noise; on average it would add this to their χ².
        logs = folded.log_densities(offsets) - 0.5 * folded.precisions.sum(axis=1)[:, None]
        inside = _counts(near.members, len(self.family.shapes))[:, held]
        size, groups = widths.neighbours, self.family.groups
        if size > 2:
            components, shapes = np.nonzero(inside)
            squares = offsets[components, shapes, None] ** 2 @ folded.precisions[components]
            logs[components, shapes] += _without_member(squares[:, 0], size)
        barred = inside > 0 if size <= 2 else np.zeros(inside.shape, dtype=bool)
        if groups is not None:
            barred |= _counts(groups[near.members], groups.max() + 1)[:, groups[held]] > inside
        if barred.all(axis=0).any():
            return -np.inf, np.full(len(AMPLITUDES), 1 / len(AMPLITUDES))
        logs[barred] = -np.inf
        top = logs.max(axis=(0, 2))
        densities = np.exp(logs - top[:, None]).sum(axis=0) / (near.shares @ ~barred)[:, None]
        shares = np.ones(len(AMPLITUDES))
        for _ in range(_SHARE_STEPS):
            claims = densities * shares
            shares = (1 + np.sum(claims.T / claims.sum(axis=1), axis=1)) / (len(held) + len(shares))
        return float(np.mean(top + np.log(densities @ shares))), shares


def _counts(members: Array, size: int) -> Array:
    """How often each of `size` labels is among each row of `members`."""
    flat = members + size * np.arange(len(members))[:, None]
    return np.bincount(flat.ravel(), minlength=size * len(members)).reshape(-1, size)


def _without_member(chi2: Array, size: int) -> Array:
    """What a member's log density gains when its Gaussian is made without it (Sherman–Morrison)."""
    left = np.maximum(1 - chi2 * AMPLITUDES**2 * size / (size - 1) ** 2, 1e-12)
    return np.asarray(0.5 * (chi2 - (size / (size - 1)) ** 2 * chi2 / left - np.log(left)))


def _climb(widths: Widths, name: str, score: Callable[[Widths], float]) -> Widths:
    """Along the grid of one setting, for as long as the score rises."""
    grid = _GRIDS[name]
    place = grid.index(getattr(widths, name))
    for step in (1, -1):
        while 0 <= place + step < len(grid):
            change: dict[str, Any] = {name: grid[place + step]}
            if not score(widths._replace(**change)) > score(widths) + 1e-9:
                break
            widths, place = widths._replace(**change), place + step
    return widths
