"""Values with their sources of uncertainty and their smearing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core import parsing
from pertinent.core.arrays import Array, divide, frozen, numbers, require
from pertinent.core.batch import Batch, Uncertainty
from pertinent.core.binning import Bins
from pertinent.core.covariance import Covariance
from pertinent.core.display import Displayed, Summary, rounded
from pertinent.core.errors import InputError, unknown
from pertinent.core.findings import Finding
from pertinent.core.histograms import contents
from pertinent.core.lazy import lazy
from pertinent.core.merge import Merge
from pertinent.core.records import Record
from pertinent.core.smearing import Domain, Smearing
from pertinent.core.sources import Poisson, Prediction, Source


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Measurement(Displayed, Record):
    """Measured values, with named sources of uncertainty. Immutable.

    `uncertainty` maps names to sources. A bare array stands for one `Independent` (1-D) or one
    `Matrix` (2-D), named ``"total"``. `x` gives points: an array, or named columns that a formula
    can use. `bins` gives edges: 1-D, a grid, or irregular boxes. Values over bins are contents,
    or with ``density=True`` contents per unit volume. `smearing` turns a true spectrum into the
    expected values. `quoted` are total errors that a release prints beside its covariance; they
    are only checked against it. Values on a grid are kept flat, in C order.

    >>> from pertinent import Independent, Shared
    >>> Measurement([3.0, 6.0], {"stat": Independent(0.4), "norm": Shared(0.1, relative=True)})
    Measurement of 2 values
      sources: stat, norm
      bin  value
      0    3.00 ± 0.50
      1    6.00 ± 0.72
    """

    values: Array
    uncertainty: Mapping[str, Source]
    x: Array | Mapping[str, Array] | None
    bins: Bins | None
    density: bool
    smearing: Smearing | None
    name: str | None
    unit: str | None
    quoted: Array | None
    findings: tuple[Finding, ...]

    def __init__(
        self,
        values: ArrayLike,
        uncertainty: Mapping[str, Source | ArrayLike] | Source | ArrayLike,
        *,
        x: ArrayLike | Mapping[str, ArrayLike] | None = None,
        bins: Any = None,
        density: bool = False,
        smearing: Smearing | ArrayLike | None = None,
        name: str | None = None,
        unit: str | None = None,
        quoted: ArrayLike | None = None,
    ) -> None:
        array = np.atleast_1d(numbers(values, "the values"))
        boxes = parsing.bins_for(array.shape, bins)
        sources = parsing.sources_for(array, uncertainty)
        self._set(
            values=array.reshape(-1),
            uncertainty=sources,
            x=parsing.points_for(array.shape, x, boxes),
            bins=boxes,
            density=bool(density),
            smearing=None,
            name=name,
            unit=unit,
            quoted=None if quoted is None else parsing.column(array.shape, quoted, "quoted errors"),
            findings=tuple(f for key, source in sources.items() for f in source.findings(key)),
        )
        if smearing is not None:
            self._set(smearing=parsing.smearing_for(self.domain, smearing))

    @staticmethod
    def counts(
        values: Any, *, variances: ArrayLike | None = None, bins: Any = None, **more: Any
    ) -> "Measurement":
        """Poisson counts, or sums of weights with their `variances`, with a source ``"stat"``.

        `values` is an array or any UHI histogram, whose flow bins are not part of the
        measurement. Other keywords go to `Measurement`.
        """
        counts, stored, own_bins = contents(values)
        spread = (
            stored if variances is None else parsing.column(counts.shape, variances, "variances")
        )
        flat = counts.reshape(-1)
        if spread is None:
            require(flat >= 0, flat, "the counts", "For weighted counts, give their variances.")
            source = Poisson()
        else:
            spread = spread.reshape(-1)
            require(spread >= 0, spread, "the variances", "A variance cannot be negative.")
            source = Poisson.weighted(flat, spread)
        return Measurement(
            counts, {"stat": source}, bins=own_bins if bins is None else bins, **more
        )

    def __len__(self) -> int:
        return len(self.values)

    @lazy
    def errors(self) -> Array:
        """The total standard deviation of each value, with sources evaluated at the data."""
        return frozen(np.sqrt(np.maximum(self.covariance().diagonal(), 0)))

    @property
    def columns(self) -> Mapping[str, Array]:
        """The points as named columns; a bare array is called x."""
        if self.x is None:
            return {}
        return self.x if isinstance(self.x, Mapping) else {"x": self.x}

    @property
    def domain(self) -> Domain:
        """Where a model is evaluated: on the truth side of the smearing, if there is one."""
        if self.smearing is not None and self.smearing.domain is not None:
            return self.smearing.domain
        return Domain(len(self), self.columns, self.bins, self.density)

    @lazy
    def _evaluator(self) -> Uncertainty:
        return Uncertainty(self.uncertainty, self.values)

    def covariance(
        self, at: ArrayLike | Prediction | None = None, sources: str | Iterable[str] | None = None
    ) -> Covariance:
        """The covariance of all `sources`, or of those named, evaluated at the prediction `at`.

        By default that is the data. `numpy.asarray` makes the result dense.
        """
        evaluator = self._evaluator
        if sources is not None:
            names = [sources] if isinstance(sources, str) else list(sources)
            for name in names:
                if name not in self.uncertainty:
                    raise unknown("source", name, self.uncertainty)
            evaluator = Uncertainty({name: self.uncertainty[name] for name in names}, self.values)
        if at is None:
            return evaluator.covariance(Prediction(self.values))
        return evaluator.covariance(at if isinstance(at, Prediction) else self._expecting(at))

    def predict(self, truth: ArrayLike) -> Prediction:
        """A true-level prediction, ``(..., domain.size)``, together with its smeared values."""
        array = parsing.prediction_for(self.domain, truth)
        return Prediction(array if self.smearing is None else self.smearing.apply(array), array)

    def _expecting(self, at: ArrayLike) -> Prediction:
        """The prediction whose smeared values are `at`, with a truth that goes with them."""
        if self.smearing is None or np.shape(at)[-1:] == (self.domain.size,) != (len(self),):
            return self.predict(at)
        values = parsing.prediction_for(Domain(len(self), {}, self.bins), at)
        if self.domain.size == len(self):
            return Prediction(values, values)
        # A smearing cannot be undone, so each truth bin takes the level of the bins that it feeds.
        feeds = np.abs(self.smearing.matrix)
        levels = divide(values, self.smearing.matrix.sum(axis=1))
        return Prediction(values, divide(levels @ feeds, feeds.sum(axis=0)))

    def batch(self, values: Array | None = None) -> Batch:
        """Other data sets like this one, ``(B, n)``; by default, itself as a batch of one."""
        return Batch(
            self.values[None] if values is None else values, self._evaluator, self.smearing
        )

    def with_sources(self, sources: Mapping[str, Source | ArrayLike]) -> Self:
        """This measurement with further sources; one that has an existing name replaces it."""
        added = parsing.sources_for(self.values, sources)
        notes = (f for key, source in added.items() for f in source.findings(key))
        return self.changed(
            uncertainty={**self.uncertainty, **added},
            quoted=None,
            findings=(*self.findings, *notes),
        )

    def select(self, mask: ArrayLike | slice) -> Self:
        """Some of the bins, by a mask, indices or a slice. A smearing keeps all its truth bins."""
        index = parsing.index_for(len(self), mask)
        kept = {name: s.selected(index, self.values) for name, s in self.uncertainty.items()}
        sources = {name: source for name, source in kept.items() if source is not None}
        x = self.x
        if x is not None:
            x = (
                {k: frozen(v[index]) for k, v in x.items()}
                if isinstance(x, Mapping)
                else frozen(x[index])
            )
        place = {"x": x, "bins": None if self.bins is None else self.bins.select(index)}
        if len(sources) < len(kept):
            return self.transformed(np.eye(len(self))[index], **place)
        return self._derived(
            lambda rows: rows[..., index],
            uncertainty=sources,
            smearing=None if self.smearing is None else self.smearing.selected(index),
            quoted=None if self.quoted is None else self.quoted[index],
            **place,
        )

    def rebin(self, bins: Any) -> Self:
        """Merge into coarser `bins`, whose edges are among the present ones.

        Bins that lie outside the new range are left out. A dict names the axes to merge.
        """
        if self.bins is None:
            raise InputError("This measurement has no bins to merge. Give it bins=, or use select.")
        coarser = self.bins.on_own_axes(bins)
        parent = self.bins.parents(coarser)
        if parent.min() < 0:
            return self.select(parent >= 0).rebin(coarser)
        weight = self.bins.volumes / coarser.volumes[parent] if self.density else np.ones(len(self))
        return self._merged(Merge(parent, weight, len(coarser)), bins=coarser, density=self.density)

    def per_width(self) -> Self:
        """The contents divided by the volumes of their bins."""
        if self.density:
            return self
        merge = Merge(np.arange(len(self)), 1 / self._volumes("divided by"), len(self))
        assert self.bins is not None
        unit = self.unit and f"{self.unit} per unit {' '.join(self.bins.names)}"
        return self._merged(merge, x=self.x, bins=self.bins, density=True, unit=unit)

    def integral(self, weights: ArrayLike | None = None) -> Self:
        """The sum of the bins' contents, each times its weight; ``(k, n)`` weights give k sums."""
        given = numbers(1.0 if weights is None else weights, "the weights")
        if given.ndim == 2 and given.shape[1] == len(self):
            matrix = given
        else:
            grid = self.values.shape if self.bins is None else self.bins.shape
            matrix = parsing.column(grid, np.broadcast_to(given, given.shape or grid), "weights")[
                None
            ]
        if self.density:
            matrix = matrix * self._volumes("integrated over")
        return self.transformed(
            matrix, unit=self.unit if weights is None and not self.density else None
        )

    def transformed(self, matrix: Array, **place: Any) -> Self:
        """The measurement of ``matrix @ values``; `place` gives its `x`, `bins` or `density`.

        Sources stay movable, and a model is still evaluated on the original domain.
        """
        smearing = (
            Smearing.assemble(matrix=matrix, offset=np.zeros(len(matrix)), domain=self.domain)
            if self.smearing is None
            else self.smearing.mapped(matrix)
        )
        return self._derived(
            lambda rows: rows @ matrix.T,
            uncertainty=self._evaluator.mapped(matrix, self.smearing),
            smearing=smearing,
            **({"x": None, "bins": None, "density": False, "quoted": None} | place),
        )

    def _merged(self, merge: Merge, **place: Any) -> Self:
        # Sources keep their own kind where they can, so that counts stay counts.
        merged = {name: s.merged(merge, self.values) for name, s in self.uncertainty.items()}
        loses_columns = bool(self.columns) and "x" not in place
        if self.smearing is None and not loses_columns and None not in merged.values():
            return self._derived(
                merge.add, uncertainty=merged, **({"x": None, "quoted": None} | place)
            )
        matrix = np.zeros((merge.size, len(self)))
        matrix[merge.parent, np.arange(len(self))] = merge.weight
        return self.transformed(matrix, **place)

    def _derived(self, carry: Any, **changes: Any) -> Self:
        """The one place where a new measurement is made from this one.

        `carry` is the linear map from old bins to new, for ``(n,)`` or ``(k, n)`` arrays.
        A subclass that has more to carry along adds it to `changes`.
        """
        return self.changed(values=frozen(carry(self.values)), **changes)

    def _volumes(self, verb: str) -> Array:
        if self.bins is None:
            raise InputError(f"This measurement has no bins to be {verb}. Give it bins=.")
        volumes = self.bins.volumes
        require(np.isfinite(volumes), volumes, "the bin widths", "Select the bounded bins first.")
        return volumes

    def to_hist(self) -> Any:
        """The values and their variances as a `hist.Hist`, which keeps no correlations."""
        import hist

        if self.bins is None or self.bins.edges is None:
            raise InputError("Only a measurement on a line or grid of bins makes a histogram.")
        named = zip(self.bins.edges, self.bins.names, strict=True)
        axes = [hist.axis.Variable(edges, name=name, flow=False) for edges, name in named]
        histogram = hist.Hist(*axes, storage=hist.storage.Weight(), name=self.name)
        histogram[...] = np.stack([self.values, self.errors**2], -1).reshape(*self.bins.shape, 2)
        return histogram

    def stored(self) -> Record:
        kept = {name: s.without_functions(self.values) for name, s in self.uncertainty.items()}
        return self.changed(uncertainty=kept)

    def label(self, index: int) -> str:
        """One bin or point in words."""
        if self.bins is not None:
            return f"{index}: {self.bins.label(index)}"
        place = ", ".join(f"{name} = {column[index]:g}" for name, column in self.columns.items())
        return f"{index}: {place}" if place else str(index)

    def summary(self) -> Summary:
        count = f"{len(self)} value{'s' * (len(self) > 1)}"
        title = f"{type(self).__name__}{f' {self.name!r}' if self.name else ''} of {count}"
        lines = [f"sources: {', '.join(self.uncertainty)}"]
        if self.smearing is not None:
            lines.append(f"smeared from {self.domain.size} true values")
        shown = range(min(len(self), 41))
        rows = [(self.label(i), rounded(self.values[i], self.errors[i])) for i in shown]
        header = ("bin", f"value ({self.unit})" if self.unit else "value")
        return Summary(title, lines, header, rows, self.findings)
