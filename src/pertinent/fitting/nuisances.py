"""The deviance in which every shift is a parameter that acts on the prediction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pertinent.core.arrays import Array, apply
from pertinent.core.sources import Shared
from pertinent.core.whitening import joined, transposed
from pertinent.fitting.parts import Part, Placement
from pertinent.fitting.terms import DataTerm, PriorTerm, Term
from pertinent.models.base import Predictor, Prior


class Shifted(Predictor):
    """A part's smeared prediction μ, plus ν S(μ). Its θ is the free parameters, then its ν."""

    def __init__(self, part: Part, sources: Sequence[Shared], names: Sequence[str]) -> None:
        self._part, self._sources, self._count = part, sources, part.placement.size
        self.parameters, self.precision = tuple(names), part.predictor.precision

    def _rows(self, values: Array, slopes: bool) -> Array:
        data = self._part.batch.uncertainty.data
        each = []
        for source in self._sources:
            rows = source.slope_rows(values, data) if slopes else source.rows(values, data)
            each.append(rows if source.mixing is None else source.mixing @ rows)
        return joined(each, axis=-2)

    def predict(self, theta: Array) -> Array:
        values = self._part.predict(theta[:, : self._count]).values
        return np.asarray(
            values + apply(transposed(self._rows(values, False)), theta[:, self._count :])
        )

    def linearise(self, theta: Array, wanted: Array) -> tuple[Array, Array]:
        at, slopes = self._part.linearise(theta[:, : self._count])
        pulls, shifts = theta[:, self._count :], self._rows(at.values, False)
        gain = 1 + apply(transposed(self._rows(at.values, True)), pulls)
        return at.values + apply(transposed(shifts), pulls), joined(
            [slopes * gain[:, None], shifts], axis=-2
        )


def has_deviance(term: DataTerm, theta: Array) -> bool:
    """Whether an objective exists: whatever moves, apart from the shifts, is independent."""
    if not term.moves:
        return True
    for part in term.parts:
        whole, at = part.batch.uncertainty, part.predict(theta)
        rest = {n: s for n, s in whole.sources.items() if not isinstance(s, Shared)}
        for source in rest.values():
            covariance = source.covariance(at, whole.data)
            if source.motion != "fixed" and (covariance.full or covariance.shifts is not None):
                return False
        if len(rest) < len(whole.sources):
            by_row = part.batch.smearing is not None and part.batch.smearing.matrix.ndim > 2
            without = part.batch.with_sources(rest).covariance(at)
            if by_row or np.any(without.rank < whole.covariance(at).rank):
                return False
    return True


def with_nuisances(terms: Sequence[Term], count: int) -> tuple[list[Term], int]:
    """The terms over θ, of `count` parameters, followed by a ν for each moving term's shifts."""
    own = [f"θ{index}" for index in range(count)]
    labels = {
        (number, index): _labels(term, number, index)
        for number, term in enumerate(terms)
        if isinstance(term, DataTerm) and term.moves
        for index in range(len(term.parts))
    }
    pulls = list(dict.fromkeys(label for each in labels.values() for label in each))
    if not pulls:
        return list(terms), 0
    everything = [*own, *pulls]
    extended: list[Term] = []
    for number, term in enumerate(terms):
        if isinstance(term, PriorTerm):
            extended.append(
                PriorTerm(term.prior, _widened(term.placement, len(everything))).centred(
                    term.centres
                )
            )
        elif isinstance(term, DataTerm):
            parts = [
                _shifted(part, [*own, *labels[number, index]], everything)
                if labels.get((number, index))
                else replace(part, placement=_widened(part.placement, len(everything)))
                for index, part in enumerate(term.parts)
            ]
            shared = [
                n for n in term.shared if any(n in p.batch.uncertainty.sources for p in parts)
            ]
            if shared or len(parts) == 1:
                extended.append(DataTerm(parts, shared, term.published))
            else:
                extended += [DataTerm([part], (), term.published) for part in parts]
    unit = Prior(pulls, np.zeros(len(pulls)), np.ones(len(pulls)))
    return [*extended, PriorTerm(unit, Placement.of(pulls, everything, {}))], len(pulls)


def _labels(term: DataTerm, number: int, index: int) -> list[str]:
    whole = term.parts[index].batch.uncertainty
    return [
        f"{name} {column} of {number}" + ("" if name in term.shared else f".{index}")
        for name, source in whole.sources.items()
        if isinstance(source, Shared)
        for column in range(len(source.rows(whole.data, whole.data)))
    ]


def _widened(placement: Placement, count: int) -> Placement:
    return placement._replace(size=count, direct=False)


def _shifted(part: Part, names: Sequence[str], everything: Sequence[str]) -> Part:
    sources = part.batch.uncertainty.sources
    shifts = [source for source in sources.values() if isinstance(source, Shared)]
    rest = {name: source for name, source in sources.items() if not isinstance(source, Shared)}
    batch = replace(part.batch.with_sources(rest), smearing=None)
    return Part(batch, Shifted(part, shifts, names), Placement.of(names, everything, {}), part.kept)
