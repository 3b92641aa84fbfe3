"""What each source did in a fit: how far its shifts were pulled, and its share of each error."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.covariance import Covariance
from pertinent.core.propagation import Propagated
from pertinent.core.sources import Prediction, Shared, Source
from pertinent.core.whitening import Whitener
from pertinent.fitting.problem import Problem, conditioned
from pertinent.fitting.terms import DataTerm


class _Piece(NamedTuple):
    """One source over all the values of a term; `span` is where its covariance lies."""

    label: str
    source: Source
    covariance: Covariance
    span: slice


class _Solved(NamedTuple):
    whitener: Whitener
    residual: Array
    slopes: Array
    pieces: list[_Piece]


def dataset_label(problem: Problem, index: int) -> str:
    """How findings and tables name one data set of a joint fit."""
    names = [data.name for data in problem.measurements]
    unique = names[index] and names.count(names[index]) == 1
    return str(names[index]) if unique else f"data {index}"


def _solved(problem: Problem, theta: Array) -> Iterator[_Solved]:
    for group, whole in zip(problem.groups, problem.data_terms(), strict=True):
        term = conditioned(whole, theta)
        predictions, expected, slopes = term.linearise(theta)
        pieces = list(_pieces(problem, group, term, term.places(predictions)))
        yield _Solved(term.whitener(predictions), term.values - expected, slopes, pieces)


def _pieces(
    problem: Problem, group: Sequence[int], term: DataTerm, places: Sequence[Prediction]
) -> Iterator[_Piece]:
    for name in term.shared:
        source = next(
            p.batch.uncertainty.sources[name]
            for p in term.parts
            if name in p.batch.uncertainty.sources
        )
        yield _Piece(name, source, Covariance(shifts=term.shifts(name, places)), slice(None))
    start = 0
    for index, part, at in zip(group, term.parts, places, strict=True):
        whole, span = part.batch.uncertainty, slice(start, start + part.batch.values.shape[-1])
        prefix = f"{dataset_label(problem, index)}: " if len(problem.parts) > 1 else ""
        for name, source in whole.sources.items():
            if name not in term.shared:
                yield _Piece(prefix + name, source, source.covariance(at, whole.data), span)
        start = span.stop


def pulls(problem: Problem, theta: Array, covariance: Array) -> dict[str, tuple[float, float]]:
    """The fitted value and error of every shift's parameter, in its own standard deviations."""
    found = {}
    for whitener, residual, slopes, pieces in _solved(problem, theta):
        for label, source, own, span in pieces:
            while isinstance(source, Propagated):
                source = source.source
            if not isinstance(source, Shared) or own.shifts is None:
                continue
            count = own.shifts.shape[-2]
            shifts = np.zeros((1, count, residual.shape[-1]))
            shifts[..., span] = own.shifts
            white = whitener.whiten(shifts)[0]
            leak = white @ whitener.whiten(slopes)[0].T
            values = white @ whitener.whiten(residual[:, None])[0, 0]
            spread = np.eye(count) - white @ white.T + leak @ covariance @ leak.T
            if source.mixing is not None:
                values, spread = source.mixing @ values, source.mixing @ spread @ source.mixing.T
            for column, (value, variance) in enumerate(zip(values, spread.diagonal(), strict=True)):
                name = label if count == 1 else f"{label}[{column}]"
                found[name] = (float(value), float(np.sqrt(max(variance, 0))))
    return found


def shares(problem: Problem, theta: Array, covariance: Array) -> dict[str, dict[str, float]]:
    """The error that each source, and the priors, would give each parameter on its own."""
    variances: dict[str, Array] = {}
    each = list(_solved(problem, theta))
    from_priors = sum(term.local(theta).information[0] for term in problem.priors)
    noisy = any(model.has_statistics for model in problem.setup.models)
    inverse = covariance
    if noisy:
        # The quoted covariance is an observed one, but shares can only be taken of the expected.
        total = from_priors + sum(one.whitener.gram(one.slopes)[0] for one in each)
        inverse = Covariance(matrix=np.asarray(total)).solve(np.eye(len(covariance)))
    for whitener, _, slopes, pieces in each:
        gain = inverse @ whitener.adjoint(whitener.whiten(slopes))[0]
        for label, _, own, span in pieces:
            variances[label] = own.mapped(gain[:, span]).diagonal().reshape(-1)
    if problem.priors:
        variances["prior"] = np.diagonal(inverse @ np.asarray(from_priors) @ inverse)
    if noisy:
        variances["templates"] = inverse.diagonal() - sum(variances.values())
        widening = divide(covariance.diagonal(), inverse.diagonal())
        variances = {label: own * widening for label, own in variances.items()}
    return {
        name: {label: float(np.sqrt(max(own[index], 0))) for label, own in variances.items()}
        for index, name in enumerate(problem.free)
    }
