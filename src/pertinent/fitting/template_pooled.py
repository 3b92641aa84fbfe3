"""The likelihood of sparse templates, in the pools of bins that `templates_pools` makes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from pertinent.core.arrays import Array
from pertinent.core.batch import Batch, Uncertainty
from pertinent.core.lazy import lazy
from pertinent.core.merge import Merge
from pertinent.fitting.parts import Part
from pertinent.fitting.template_scatter import templates_of
from pertinent.fitting.template_term import TemplateTerm
from pertinent.fitting.terms import DataTerm, Local


class Pooling(NamedTuple):
    """How one data set goes into pools, and its uncertainty there."""

    merge: Merge
    uncertainty: Uncertainty

    @classmethod
    def of(cls, part: Part) -> "Pooling | None":
        """None if the templates need no pools, or the data's sources cannot follow them."""
        own, whole = templates_of(part), part.batch.uncertainty
        if own is None or own.pools is None or part.batch.smearing is not None:
            return None
        merged = {name: s.merged(own.pools, whole.data) for name, s in whole.sources.items()}
        sources = {name: source for name, source in merged.items() if source is not None}
        if len(sources) < len(merged):
            return None
        return cls(own.pools, Uncertainty(sources, own.pools.add(whole.data)))

    def applied(self, part: Part) -> Part:
        """The part in pools, unless it keeps only some bins, as a fold of cross-validation."""
        own = templates_of(part)
        if own is None or part.kept is not None:
            return part
        batch = Batch(self.merge.add(part.batch.values), self.uncertainty, None, part.batch.status)
        return replace(part, batch=batch, predictor=own.pooled())


class PooledTerm(TemplateTerm):
    """Predicts and redraws the data's own bins, and takes its deviance from the `pooled` term."""

    def __init__(
        self,
        parts: Sequence[Part],
        shared: Sequence[str],
        poolings: Sequence[Pooling | None],
        make: Callable[[Sequence[Part]], DataTerm],
    ) -> None:
        super().__init__(parts, shared)
        self.poolings, self._make = poolings, make

    def holding(self, parts: Sequence[Part]) -> Self:
        term = super().holding(parts)
        vars(term).pop("pooled", None)
        return term

    @lazy
    def pooled(self) -> DataTerm:
        """The same data sets and models, in pools."""
        pairs = zip(self.parts, self.poolings, strict=True)
        return self._make([part if way is None else way.applied(part) for part, way in pairs])

    def local(self, theta: Array) -> Local:
        return self.pooled.local(theta)

    def design(self, theta: Array) -> Array:
        return self.pooled.design(theta)

    def deviance(self, theta: Array, reference: Array) -> Array:
        return self.pooled.deviance(theta, reference)

    def rank(self, theta: Array) -> Array:
        return self.pooled.rank(theta)

    def final(self, theta: Array) -> Array | None:
        return self.pooled.final(theta)
