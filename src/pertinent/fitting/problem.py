"""A setup made ready for the loop: models bound to their data, and parameters in one order."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.batch import Batch, Uncertainty
from pertinent.core.lazy import lazy
from pertinent.core.measurement import Measurement
from pertinent.core.smearing import Smearing
from pertinent.core.sources import Poisson, Shared, Source
from pertinent.core.weighted import steadied
from pertinent.fitting.loop import Solution
from pertinent.fitting.parts import Part, Placement
from pertinent.fitting.setup import Setup
from pertinent.fitting.steps import invert
from pertinent.fitting.terms import DataTerm, PriorTerm, Term
from pertinent.models.base import Predictor


def parameter_names(predictors: Iterable[Predictor]) -> tuple[str, ...]:
    """All parameters, in the order in which the models first name them."""
    return tuple(dict.fromkeys(name for predictor in predictors for name in predictor.parameters))


def _steadied(data: Measurement) -> dict[str, Source]:
    """The sources of weighted counts whose scales hold the noise of their own weights."""
    weighted = {n: s for n, s in data.uncertainty.items() if isinstance(s, Poisson) and not s.plain}
    steady = {name: steadied(source, data.values, data.bins) for name, source in weighted.items()}
    return {name: source for name, source in steady.items() if source is not weighted[name]}


class Problem:
    """θ holds the `free` parameters. `measurements` have their models' own sources added."""

    def __init__(self, setup: Setup, predictors: Sequence[Predictor]) -> None:
        self.setup, self.predictors = setup, list(predictors)
        self.names = parameter_names(predictors)
        self.free = tuple(name for name in self.names if name not in setup.fixed)
        self.published = setup.covariance == "published"
        limits = [setup.bounds.get(name, (-np.inf, np.inf)) for name in self.free]
        self.low, self.high = np.array(limits, dtype=float).reshape(-1, 2).T
        self.bounds = (self.low, self.high) if setup.bounds else None
        self.measurements = []
        shared = list(setup.shared)
        for data, model in zip(setup.datasets, setup.models, strict=True):
            own = {} if self.published else _steadied(data)
            own |= model.own_sources(data, setup.models)
            self.measurements.append(data.with_sources(own) if own else data)
            if len(setup.models) > 1:
                shared += model.common_sources(setup.models)
        self.shared = tuple(dict.fromkeys(shared))
        self.priors = [PriorTerm(prior, self.placement(prior.names)) for prior in setup.priors]

    def placement(self, names: Sequence[str]) -> Placement:
        """Where `names` stand in θ."""
        return Placement.of(names, self.free, dict(self.setup.fixed))

    def theta(self, values: Mapping[str, float]) -> Array:
        """The free parameters among `values`, as a batch of one."""
        return np.array([[values[name] for name in self.free]], dtype=float)

    def with_predictors(self, predictors: Sequence[Predictor]) -> "Problem":
        """The same problem with other predictors of the same models; itself if none differs."""
        if all(new is old for new, old in zip(predictors, self.predictors, strict=True)):
            return self
        problem = copy.copy(self)
        problem.predictors = list(predictors)
        for cached in ("parts", "_own_terms"):
            vars(problem).pop(cached, None)
        return problem

    def refined(self, theta: Array) -> "Problem":
        """The problem with its integrals accurate near θ, ``(1, p)``."""
        return self.with_predictors(
            [part.predictor.refined(part.placement.gather(theta)[0]) for part in self.parts]
        )

    @lazy
    def parts(self) -> list[Part]:
        """Each data set, as a batch of one, with its model."""
        return [
            Part(data.batch(), predictor, self.placement(predictor.parameters))
            for data, predictor in zip(self.measurements, self.predictors, strict=True)
        ]

    @lazy
    def groups(self) -> list[list[int]]:
        """The data sets that hang together through shared sources, and each other one alone."""
        sources = [data.uncertainty for data in self.measurements]
        linked = [i for i, own in enumerate(sources) if any(name in own for name in self.shared)]
        alone = [[i] for i in range(len(sources)) if i not in linked]
        return [linked, *alone] if linked else alone

    def _term(self, group: Sequence[int], parts: Sequence[Part], published: bool) -> DataTerm:
        kind: Callable[..., DataTerm] = DataTerm
        if any(self.setup.models[index].is_template for index in group):
            from pertinent.fitting.template_term import template_term

            kind = template_term
        return kind(
            [parts[index] for index in group], self.shared if len(group) > 1 else (), published
        )

    @lazy
    def _own_terms(self) -> list[DataTerm]:
        return self.data_terms(self.parts)

    def data_terms(
        self, parts: Sequence[Part] | None = None, published: bool | None = None
    ) -> list[DataTerm]:
        """A term for each of `groups`, in the space of the data; by default of the real data."""
        if parts is None:
            return self._own_terms
        stay = self.published if published is None else published
        return [self._term(group, parts, stay) for group in self.groups]

    def terms(self, theta: Array, data_terms: Sequence[DataTerm] | None = None) -> list[Term]:
        """All terms, ready for the loop near θ."""
        each = self._own_terms if data_terms is None else data_terms
        return [*(conditioned(term, theta) for term in each), *self.priors]


def conditioned(term: DataTerm, theta: Array) -> DataTerm:
    """The term in coordinates where a moving, nearly singular covariance is close to one at θ.

    The weak directions of an unfolded covariance drown in rounding each time that it is formed.
    Folding the projection into the Jacobian first settles once which of them count.
    """
    if not term.moves:
        return term
    parts = [_projected(part, theta) for part in term.parts]
    unchanged = all(new is old for new, old in zip(parts, term.parts, strict=True))
    return term if unchanged else term.holding(parts)


def _projected(part: Part, theta: Array) -> Part:
    batch, size = part.batch, part.batch.values.shape[-1]
    sources = batch.uncertainty.sources.values()
    if all(source.motion != "other" or isinstance(source, Shared | Poisson) for source in sources):
        return part
    covariance = batch.covariance(part.predict(theta))
    if not covariance.full:
        return part
    if part.kept is not None:
        covariance = covariance.selected(part.kept)
    matrix = covariance.whiten(part.cut(np.eye(size))).swapaxes(-1, -2)
    matrix = matrix[0] if matrix.ndim == 3 and len(matrix) == 1 else matrix
    smearing = batch.smearing or Smearing(np.eye(size))
    uncertainty = Uncertainty(
        batch.uncertainty.mapped(matrix, batch.smearing), np.zeros(matrix.shape[-2])
    )
    values = (matrix @ batch.values[..., None])[..., 0]
    return replace(
        part, batch=Batch(values, uncertainty, smearing.mapped(matrix), batch.status), kept=None
    )


def quoted(terms: Sequence[Term], solution: Solution) -> Solution:
    """The solution with the covariance that is to be quoted."""
    with np.errstate(all="ignore"):
        finals = [term.final(solution.theta) for term in terms]
        if all(final is None for final in finals):
            return solution
        each = [
            t.local(solution.theta).information if f is None else f
            for t, f in zip(terms, finals, strict=True)
        ]
        information = np.nan_to_num(sum(each[1:], each[0]), posinf=0.0, neginf=0.0)

        def root(rows: Array) -> Array:
            values, vectors = np.linalg.eigh(information[rows])
            return np.asarray(vectors * np.sqrt(np.maximum(values, 0))[:, None, :])

        inverse = invert(information, None, root, 1e-9)
    usable = ~np.reshape(inverse.lost.any(axis=1), (-1, 1, 1))
    return solution._replace(covariance=np.where(usable, inverse.matrix, solution.covariance))
