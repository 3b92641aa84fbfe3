"""The pieces of a deviance: data sets with their models, and priors."""

import copy
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from pertinent.core.arrays import Array, apply
from pertinent.core.batch import Uncertainty
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError
from pertinent.core.lazy import lazy
from pertinent.core.sources import Poisson, Prediction
from pertinent.core.whitening import Blocks, LowRank, Whitener, joined, transposed
from pertinent.fitting.parts import Part, Placement
from pertinent.models.base import Prior

PINNED = 1e-5  # expected events


class Local(NamedTuple):
    """A term at the free parameters θ, ``(B, p)``.

    `score` is −½ of the deviance's gradient, and `information`, ``(B or 1, p, p)``, half its
    expected curvature. `force` is the same gradient in the coordinates `position`, in which the
    deviance is nearly quadratic even where the model is not linear; they judge a long step.
    """

    chi2: Array
    score: Array
    information: Array
    position: Array
    force: Array


class Term:
    """One independent piece of the deviance, for a batch of data sets."""

    precision = 1e-15
    # Whether the deviance is exactly quadratic, so that one step finds its minimum.
    quadratic = False
    linear = False

    def local(self, theta: Array) -> Local:
        """The term at θ."""
        raise NotImplementedError

    def design(self, theta: Array) -> Array:
        """Rows A, ``(B or 1, p, N)``, with ``A Aᵀ`` the information."""
        raise NotImplementedError

    def deviance(self, theta: Array, reference: Array) -> Array:
        """The deviance at θ less that at `reference`, both ``(B, p)``."""
        raise NotImplementedError

    def rank(self, theta: Array) -> Array:
        """The number of independent observations."""
        raise NotImplementedError

    def take(self, rows: Array) -> "Term":
        """The term for some rows of the batch; a row may be repeated."""
        raise NotImplementedError

    def final(self, theta: Array) -> Array | None:
        """The information from which errors are quoted, if it is not that of `local`."""
        return None


def repeated(terms: Sequence[Term], count: int) -> list[Term]:
    """Terms of one data set, as a batch of `count` copies."""
    return [term if count == 1 else term.take(np.zeros(count, dtype=int)) for term in terms]


class DataTerm(Term):
    """Data sets that hang together through the sources named `shared`, or one on its own.

    The covariance follows the prediction, unless it is to stay at the data, as `published`.
    """

    def __init__(self, parts: Sequence[Part], shared: Sequence[str] = (), published: bool = False):
        self.parts, self.shared, self.published = list(parts), list(shared), published
        self.moves = not published and any(part.batch.uncertainty.moves for part in parts)
        self.linear = all(part.predictor.linear for part in parts)
        self.quadratic = self.linear and not self.moves
        self.precision = max(part.predictor.precision for part in parts)

    def holding(self, parts: Sequence[Part]) -> Self:
        """A term like this one, for other rows of the same data sets."""
        term = copy.copy(self)
        term.parts = list(parts)
        term.__dict__.pop("values", None)
        same = zip(parts, self.parts, strict=True)
        if self.published or not all(a.batch.uncertainty is b.batch.uncertainty for a, b in same):
            term.__dict__.pop("_still", None)
            term.__dict__.pop("_split", None)
            term.__dict__.pop("_constant_information", None)
        if not all(part.linear for part in parts):
            term.__dict__.pop("_constant_information", None)
        return term

    def take(self, rows: Array) -> Self:
        return self.holding([part.holding(part.batch.take(rows)) for part in self.parts])

    def redrawn(self, rng: np.random.Generator) -> Self:
        """The term with whatever is random in its model drawn anew for each row."""
        return self

    @lazy
    def values(self) -> Array:
        """The data, end to end."""
        return _end_to_end([part.cut(part.batch.values) for part in self.parts])

    def linearise(self, theta: Array) -> tuple[list[Prediction], Array, Array]:
        """Each part's prediction, all their values end to end, and the derivatives of those."""
        if len(self.parts) == 1 and self.parts[0].kept is None:
            at, only = self.parts[0].linearise(theta)
            return [at], at.values, only
        predictions, slopes = zip(*(part.linearise(theta) for part in self.parts), strict=True)
        rows = [part.cut(array) for part, array in zip(self.parts, slopes, strict=True)]
        return list(predictions), self.expected(predictions), joined(rows, axis=-1)

    def expected(self, predictions: Sequence[Prediction]) -> Array:
        """The predictions' values, end to end."""
        return _end_to_end(
            [p.cut(at.values) for p, at in zip(self.parts, predictions, strict=True)]
        )

    def places(self, predictions: Sequence[Prediction]) -> Sequence[Prediction]:
        """Where the sources are evaluated."""
        if not self.published:
            return predictions
        rows = (part.batch.values for part in self.parts)
        return [Prediction(values[0] if len(values) == 1 else values) for values in rows]

    def whitener(self, predictions: Sequence[Prediction]) -> Whitener:
        """The factorised covariance."""
        return self._factorise(predictions) if self.moves else self._still

    @lazy
    def _still(self) -> Whitener:
        return self._factorise(
            self.places([Prediction(p.batch.uncertainty.data) for p in self.parts])
        )

    @lazy
    def _split(self) -> list[Uncertainty]:
        """Each part's uncertainty without the shared sources."""
        wholes = [part.batch.uncertainty for part in self.parts]
        return [
            Uncertainty(
                {n: s for n, s in whole.sources.items() if n not in self.shared}, whole.data
            )
            if self.shared
            else whole
            for whole in wholes
        ]

    def _own_covariances(self, places: Sequence[Prediction]) -> list[Covariance]:
        return [
            own.covariance(at) if part.kept is None else own.covariance(at).selected(part.kept)
            for part, own, at in zip(self.parts, self._split, places, strict=True)
        ]

    def _factorise(self, places: Sequence[Prediction]) -> Whitener:
        covariances = self._own_covariances(places)
        if not self.shared:
            return covariances[0].whitener
        blocks = Blocks([c.whitener for c in covariances], [c.size for c in covariances])
        return LowRank(blocks, joined([self.shifts(name, places) for name in self.shared], axis=-2))

    def source(self, name: str, places: Sequence[Prediction]) -> list[Covariance | None]:
        """One source's covariance in each part; None in those that lack it."""
        wholes = [part.batch.uncertainty for part in self.parts]
        return [
            whole.sources[name].covariance(at, whole.data) if name in whole.sources else None
            for whole, at in zip(wholes, places, strict=True)
        ]

    def shifts(self, name: str, places: Sequence[Prediction]) -> Array:
        """The shifts of a shared source over all parts, ``(..., k, N)``."""
        each = self.source(name, places)
        counts = {
            c.shifts.shape[-2] if c.low_rank and c.shifts is not None else 0 for c in each if c
        }
        if len(counts) > 1 or 0 in counts:
            raise InputError(
                f"The source {name!r} can be shared only if it is Shared, with the same number of "
                "shifts, in every data set that has it."
            )
        count = counts.pop()
        rows = [
            np.zeros((count, part.batch.values.shape[-1]))
            if c is None or c.shifts is None
            else c.shifts
            for part, c in zip(self.parts, each, strict=True)
        ]
        return joined([part.cut(row) for part, row in zip(self.parts, rows, strict=True)], axis=-1)

    def local(self, theta: Array) -> Local:
        predictions, expected, slopes = self.linearise(theta)
        whitener = self.whitener(predictions)
        residual = self.values - expected
        force = whitener.solve(residual)
        score = apply(slopes[0] if len(slopes) == 1 else slopes, force)
        chi2 = np.vecdot(residual, force)
        information = self.__dict__.get("_constant_information")
        if information is None:
            information = whitener.gram(slopes)
            if self.quadratic and len(information) == 1:
                self._constant_information = information
        if self.linear:
            return Local(chi2, score, information, theta, score)
        return Local(chi2, score, information, expected, force)

    def design(self, theta: Array) -> Array:
        predictions, _, slopes = self.linearise(theta)
        return self.whitener(predictions).whiten(slopes)

    def rank(self, theta: Array) -> Array:
        if not self.moves:
            return self._still.rank
        return np.asarray(sum(own.rank for own in self._own_covariances(self.predictions(theta))))

    def final(self, theta: Array) -> Array | None:
        # An empty bin that holds the prediction at zero has no variance there, but it is a
        # one-sided limit and not an exact measurement. It counts as one event would.
        sources = [part.batch.uncertainty.sources.values() for part in self.parts]
        units = [next((s.scale for s in each if isinstance(s, Poisson)), None) for each in sources]
        if self.published or all(unit is None for unit in units):
            return None
        places, pinned = self.predictions(theta), False
        for index, (at, unit) in enumerate(zip(places, units, strict=True)):
            if unit is not None and at.values.min() < PINNED * unit.max():
                empty = (at.values < PINNED * unit) & (self.parts[index].batch.values <= 0)
                places[index], pinned = at._replace(values=np.where(empty, unit, at.values)), True
        return self.whitener(places).gram(self.linearise(theta)[2]) if pinned else None

    def predictions(self, theta: Array) -> list[Prediction]:
        """Each part's prediction."""
        return [part.predict(theta) for part in self.parts]

    def deviance(self, theta: Array, reference: Array) -> Array:
        # The quasi-likelihood is the integral of the force. For independent errors of any kind,
        # and for any fixed covariance, the path does not matter.
        ends = list(zip(self.predictions(reference), self.predictions(theta), strict=True))
        path = self.expected([b for _, b in ends]) - self.expected([a for a, _ in ends])
        total = np.zeros(len(theta))
        for node, weight in _path_rule(12 if self.moves else 1):
            between = [_between(a, b, node) for a, b in ends]
            force = self.whitener(between).solve(self.values - self.expected(between))
            total -= 2 * weight * np.vecdot(force, path)
        return total


@cache
def _path_rule(order: int) -> list[tuple[float, float]]:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return list(zip((nodes + 1) / 2, weights / 2, strict=True))


def _between(start: Prediction, end: Prediction, part: float) -> Prediction:
    assert start.truth is not None
    assert end.truth is not None
    values = start.values + part * (end.values - start.values)
    if start.truth is start.values:
        return Prediction(values, values)
    return Prediction(values, start.truth + part * (end.truth - start.truth))


def _end_to_end(arrays: Sequence[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=-1)


class PriorTerm(Term):
    """A normal constraint. In an ensemble its `centres`, ``(B, k)``, differ by row."""

    quadratic = linear = True

    def __init__(self, prior: Prior, placement: Placement) -> None:
        self.prior, self.placement = prior, placement
        self.centres = prior.centre[None]
        self._slopes = placement.spread(np.eye(len(prior.names))[None, placement.own])
        self._design = prior.spread.whiten(self._slopes)
        self._information = self._design @ transposed(self._design)

    def centred(self, centres: Array) -> "PriorTerm":
        """The same prior about other centres."""
        term = copy.copy(self)
        term.centres = centres
        return term

    def take(self, rows: Array) -> "PriorTerm":
        return self if len(self.centres) == 1 else self.centred(self.centres[rows])

    def local(self, theta: Array) -> Local:
        white = self.prior.spread.whiten(self.centres - self.placement.gather(theta))
        score = apply(self._design[0], white)
        return Local(np.vecdot(white, white), score, self._information, theta, score)

    def design(self, theta: Array) -> Array:
        return self._design

    def deviance(self, theta: Array, reference: Array) -> Array:
        return np.asarray(self.local(theta).chi2 - self.local(reference).chi2)

    def rank(self, theta: Array) -> Array:
        return np.asarray(len(self.prior.names))
