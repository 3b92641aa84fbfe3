"""Data as they might have come out, if a prediction were the truth."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide, require
from pertinent.core.batch import Batch
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Poisson, Prediction, Source
from pertinent.toys.counts import Counter, poisson


class Sampler:
    """Draws values about the prediction `at`, where all `sources` are evaluated.

    The other sources shift the prediction by normal amounts, and `Poisson` sources then count
    events about the shifted prediction: none, where it has been shifted below zero. The pulls of
    the sources named `shared` come from outside. `data` are the values to which slopes refer.
    """

    def __init__(
        self, sources: Mapping[str, Source], at: Prediction, data: Array, shared: Iterable[str] = ()
    ) -> None:
        self.expected = expected = at.values
        require(np.isfinite(expected), expected, "the true prediction", "Choose another truth.")
        self.shifts = {n: shifts_of(n, sources[n], at, data) for n in shared if n in sources}
        own = [source for name, source in sources.items() if name not in self.shifts]
        counted = [source for source in own if isinstance(source, Poisson)]
        normal = [s.covariance(at, data) for s in own if not isinstance(s, Poisson)]
        self.normal = Covariance.total(normal, len(expected)) if normal else None
        self.counted = bool(counted)
        self.weight = sum((source.scale for source in counted), np.zeros(len(expected)))
        self.noise = np.sqrt(sum((source.constant for source in counted), np.zeros(len(expected))))
        self.plain = bool(np.all(self.weight == 1) and not self.noise.any())
        # Only weights that cancel can make a negative sum.
        self.signed = (self.noise > 0) | (self.weight == 0)
        rounding = 1e-9 * np.abs(expected).max()
        remedy = "Counts cannot have a negative expectation. Choose another truth."
        require(self.signed | (expected >= -rounding), expected, "the true prediction", remedy)
        self.counter = Counter(self._rates(expected))

    def _rates(self, expected: Array) -> Array:
        positive = np.maximum(expected, 0)
        return positive if self.plain else divide(positive, self.weight)

    def values(
        self, count: int, rng: np.random.Generator, pulls: Mapping[str, Array] | None = None
    ) -> Array:
        """`count` data sets, ``(count, n)``. `pulls` are ``(count, k)`` for each shared source."""
        centre = self.expected
        if self.normal is not None:
            centre = centre + self.normal.sample(count, rng)
        for name, shifts in self.shifts.items():
            centre = centre + (pulls or {})[name] @ shifts
        shape = (count, len(self.expected))
        if not self.counted:
            return centre if centre.ndim == 2 else np.tile(centre, (count, 1))
        moved = centre.ndim == 2
        counts = (
            poisson(self._rates(centre), shape, rng) if moved else self.counter.draw(count, rng)
        )
        if self.plain:
            return counts
        counts *= self.weight
        if self.signed.any():
            counts += np.where(self.weight == 0, centre, np.minimum(centre, 0) * self.signed)
            counts += self.noise * rng.standard_normal(shape)
        return counts


def shifts_of(name: str, source: Source, at: Prediction, data: Array) -> Array:
    """The independent shifts, ``(k, n)``, of a source that is shared between data sets."""
    covariance = source.covariance(at, data)
    if not covariance.low_rank or covariance.shifts is None:
        raise InputError(
            f"The source {name!r} can be shared between data sets only if it is Shared."
        )
    return covariance.shifts


class PseudoData:
    """Pseudo-data for several measurements, made ready once for their true-level predictions.

    A source whose name is in `shared` is drawn once for all. A measurement that has a method
    ``redraw(truth, count, rng)`` is drawn by that, with ``pulls=`` if it has shared sources.
    """

    def __init__(
        self,
        measurements: Sequence[Measurement],
        truths: Sequence[ArrayLike],
        shared: Iterable[str] = (),
    ) -> None:
        self.measurements, names = list(measurements), list(shared)
        self.places = [m.predict(truth) for m, truth in zip(measurements, truths, strict=True)]
        self.samplers = [
            None if hasattr(m, "redraw") else Sampler(m.uncertainty, at, m.values, names)
            for m, at in zip(measurements, self.places, strict=True)
        ]
        self.sizes: dict[str, int] = {}
        for m, at in zip(measurements, self.places, strict=True):
            for name in (name for name in names if name in m.uncertainty):
                size = len(shifts_of(name, m.uncertainty[name], at, m.values))
                if self.sizes.setdefault(name, size) != size:
                    raise InputError(
                        f"The shared source {name!r} has {self.sizes[name]} shifts in one data set "
                        f"and {size} in another. Give it the same number in each."
                    )

    def draw(self, count: int, rng: np.random.Generator) -> list[Batch]:
        """`count` data sets for each measurement."""
        pulls = {name: rng.standard_normal((count, size)) for name, size in self.sizes.items()}
        batches = []
        for m, at, sampler in zip(self.measurements, self.places, self.samplers, strict=True):
            if sampler is not None:
                batches.append(m.batch(sampler.values(count, rng, pulls)))
                continue
            own = {name: pull for name, pull in pulls.items() if name in m.uncertainty}
            options = {"pulls": own} if own else {}
            batches.append(m.redraw(at.truth, count, rng, **options))  # type: ignore[attr-defined]
        return batches


def draw(
    measurements: Sequence[Measurement],
    truths: Sequence[ArrayLike],
    count: int,
    rng: np.random.Generator,
    shared: Iterable[str] = (),
) -> list[Batch]:
    """`count` data sets for each measurement; see `PseudoData`, which can be used again."""
    return PseudoData(measurements, truths, shared).draw(count, rng)
