"""Templates on the bins of one data set, possibly with other simulated samples for each row."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.lazy import lazy
from pertinent.core.merge import Merge
from pertinent.models.base import Predictor

_TRACE = 1e-9
_FLOOR = 0.1


def mixed(weights: Array, rows: Array) -> Array:
    """``Σ weights[b, j] × rows[b, j]``, where `rows` are ``(B or 1, k, t)``."""
    return np.asarray(weights @ rows[0] if len(rows) == 1 else (weights[:, None] @ rows)[:, 0])


@dataclass(frozen=True, eq=False)
class TemplatePredictor(Predictor):
    """Σ yield × shape. θ holds the k yields, and then the s shape systematics.

    `contents` and `variances` are the samples, ``(B or 1, k, t + 1)``; the last column is what lies
    outside the data's bins. `per_bin` turns contents into values. `odd` and `even`, ``(s, k, t)``,
    are half the difference and half the sum of each systematic's changes of the shapes. `shifts`,
    ``(k, r, t)``, is the uncertainty of shapes that were made from marginals. `pools` merges the
    values of bins in which the samples are too sparse.
    """

    parameters: tuple[str, ...]
    contents: Array
    variances: Array
    per_bin: Array | None
    odd: Array
    even: Array
    shifts: Array
    calibrated: bool
    pools: Merge | None = None

    @property
    def linear(self) -> bool:  # type: ignore[override]
        return not len(self.odd)

    @property
    def classes(self) -> int:
        """The number of yields."""
        return int(self.contents.shape[1])

    @lazy
    def noisy(self) -> bool:
        """Whether some bins have statistical errors of their own."""
        return bool(self.variances.any())

    @lazy
    def events(self) -> Array:
        """The effective number of simulated events in each bin, ``(B or 1, t)``."""
        contents, variances = self.contents[..., :-1], self.variances[..., :-1]
        if self.contents is self.variances:
            return np.asarray(contents.sum(axis=1))
        return np.asarray(divide(contents * contents, variances).sum(axis=1))

    @lazy
    def _normalised(self) -> tuple[Array, Array, Array]:
        totals = self.contents.sum(axis=2, keepdims=True)
        inverse = divide(1.0, totals)
        spread = self.variances.sum(axis=2, keepdims=True) * inverse**2
        shapes, noise = self.contents[..., :-1] * inverse, self.variances[..., :-1] * inverse**2
        if self.noisy and not self.events.all():
            # What a sample has not seen is like what it has seen once (Good and Turing). A trace
            # of that mixture lets data in a bin without simulated events count, and count fairly.
            empty = self.events == 0
            single = (~empty & (self.events < 1.5)).astype(float)[..., None]
            rows, bins = np.nonzero(empty)
            for array, least in ((shapes, spread), (noise, spread**2)):
                trace = _TRACE * (array @ single + least / self.classes) * (spread > 0)
                array[rows, :, bins] += trace[rows, :, 0]
        if self.per_bin is not None:
            shapes, noise = shapes * self.per_bin, noise * self.per_bin**2
        return shapes, noise, spread[..., 0]

    @property
    def noise(self) -> Array:
        """The variance of each bin of each shape, ``(B or 1, k, t)``."""
        return self._normalised[1]

    @property
    def total_noise(self) -> Array:
        """The relative variance of each sample's sum, ``(B or 1, k)``."""
        return self._normalised[2]

    def shapes(self, theta: Array) -> Array:
        """What one event of each class adds to each bin, ``(B or 1, k, t)``."""
        return self._normalised[0] if self.linear else self._morphed(theta)[0]

    def _morphed(self, theta: Array) -> tuple[Array, Array]:
        """The shapes, and the part of a further change that would reach each bin, ``(B, t)``."""
        nominal, (yields, pulls) = self._normalised[0], np.hsplit(theta, [self.classes])
        change = np.tensordot(pulls, self.odd, 1) + np.tensordot(_bend(pulls)[0], self.even, 1)
        whole, added = mixed(yields, nominal), mixed(yields, change)
        # Below a part f of its nominal value, a bin falls as f²/(2f − u) rather than as u. That
        # keeps it positive without a kink, on which a fit could not converge.
        part = np.where(whole > 0, 1 + divide(added, whole), np.where(added < 0, -1e9, 1.0))
        eased = _FLOOR / (2 * _FLOOR - np.minimum(part, _FLOOR))
        reach, kept = eased**2, eased * (eased + 2 * _FLOOR * (1 - eased))
        if self.noisy:
            # A bin in which nothing was simulated has no scale against which to judge a change.
            empty = (self.events == 0) & ~self._exactly_known
            reach, kept = np.where(empty, 0.0, reach), np.where(empty, 1.0, kept)
        return kept[:, None] * nominal + reach[:, None] * change, reach

    @lazy
    def _exactly_known(self) -> Array:
        """The bins to which an exact template contributes."""
        exact = self.total_noise[..., None] == 0
        return np.asarray(np.any(exact & (self.contents[..., :-1] > 0), axis=1))

    def predict(self, theta: Array) -> Array:
        return mixed(theta[:, : self.classes], self.shapes(theta))

    def variance(self, theta: Array) -> Array:
        """The variance that the samples' statistics gives each bin of the prediction."""
        return mixed(theta[:, : self.classes] ** 2, self.noise)

    def linearise(self, theta: Array, wanted: Array) -> tuple[Array, Array]:
        yields = theta[:, : self.classes]
        if self.linear:
            slopes = self._normalised[0]
            values = mixed(yields, slopes)
        else:
            shapes, reach = self._morphed(theta)
            values = mixed(yields, shapes)
            odd, even = (np.tensordot(yields, part, (1, 1)) for part in (self.odd, self.even))
            bend = _bend(theta[:, self.classes :])[1]
            moved = (odd + bend[..., None] * even) * reach[:, None]
            slopes = np.concatenate([shapes, moved], axis=1)
        return values, slopes if len(wanted) == slopes.shape[1] else slopes[:, wanted]

    def take(self, rows: Array) -> "TemplatePredictor":
        """The predictor for some rows of a batch."""
        if len(self.contents) == 1:
            return self
        contents = self.contents[rows]
        variances = contents if self.contents is self.variances else self.variances[rows]
        taken = replace(self, contents=contents, variances=variances)
        vars(taken)["_normalised"] = tuple(array[rows] for array in self._normalised)
        vars(taken)["noisy"] = self.noisy
        return taken

    def pooled(self) -> "TemplatePredictor":
        """The same templates in their `pools`, as contents."""
        assert self.pools is not None
        parent, weight, size = self.pools
        order = np.argsort(parent, kind="stable")
        firsts = np.searchsorted(parent[order], np.arange(size + 1))

        def summed(array: Array) -> Array:
            return np.add.reduceat(array[..., np.append(order, -1)], firsts, axis=-1)

        def changes(array: Array) -> Array:
            return np.add.reduceat((array * weight)[..., order], firsts[:-1], axis=-1)

        contents = summed(self.contents)
        variances = contents if self.contents is self.variances else summed(self.variances)
        odd, even, shifts = map(changes, (self.odd, self.even, self.shifts))
        return TemplatePredictor(
            self.parameters, contents, variances, None, odd, even, shifts, self.calibrated
        )

    @lazy
    def rates(self) -> Array:
        """The effective number of events behind each of `contents`, flat."""
        return divide(self.contents**2, self.variances).ravel()

    def redrawn(
        self, count: int, rng: np.random.Generator, counted: Callable[[], Array] | None
    ) -> "TemplatePredictor":
        """`count` other samples of the same sizes. `counted` gives Poisson numbers at `rates`."""
        contents, variances = self.contents, self.variances
        if counted is not None:
            events = counted().reshape(count, *contents.shape[1:])
            if contents is variances:
                return replace(self, contents=events, variances=events)
            weight = divide(variances, contents)
            contents = np.where(weight > 0, weight * events, contents)
            return replace(self, contents=contents, variances=weight**2 * events)
        if not self.shifts.size:
            return self
        pulls = rng.standard_normal((self.classes, count, self.shifts.shape[1]))
        relative = pulls @ divide(self.shifts, self._normalised[0][0][:, None])
        contents = np.repeat(contents, count, axis=0)
        contents[..., :-1] *= np.maximum(1 + relative, _TRACE).swapaxes(0, 1)
        return replace(self, contents=contents, variances=np.broadcast_to(0.0, contents.shape))


def _bend(pulls: Array) -> tuple[Array, Array]:
    """|α|, rounded within ±1 so that two derivatives are continuous; and its slope."""
    square = np.minimum(pulls * pulls, 1)
    inside = square * (15 + square * (3 * square - 10)) / 8
    slope = np.clip(pulls, -1, 1) * (15 + square * (9 * square - 20)) / 4
    return np.where(square < 1, inside, np.abs(pulls)), slope
