"""Peelle's puzzle in a fit: recover from it by default, and say so wherever it remains."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pertinent.checks.at_data import Recovery, recover
from pertinent.checks.noise import Fitted
from pertinent.core.arrays import Array, divide
from pertinent.core.batch import Batch
from pertinent.core.display import rounded
from pertinent.core.errors import listed
from pertinent.core.findings import Finding
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Independent, Matrix, Prediction, Shared, Source
from pertinent.core.status import Status
from pertinent.fitting.budget import dataset_label
from pertinent.fitting.minimum import Minimum, minimise
from pertinent.fitting.parts import Part
from pertinent.fitting.problem import Problem

Solver = Callable[[Problem, Mapping[str, float] | None], Minimum]


def resolved(problem: Problem, solved: Solver, recovering: bool) -> tuple[Minimum, list[Finding]]:
    """The minimum to report, which need not be the one for the sources as they were declared."""
    first = solved(problem, None)
    if first.status == Status.NOT_FINITE:
        return first, []
    found = _recoveries(problem, first)
    if problem.published or not recovering:
        return first, _left_at_data(first, found, solved) if first.status == Status.OK else []
    if not any(found):
        return first, _outside(first, solved)
    best = solved(_with(problem, found), None)
    if best.status == Status.OK:
        # The first model may have been a false mode, which is a poor control for the slopes.
        again = [new or old for new, old in zip(_recoveries(problem, best), found, strict=True)]
        best, found = solved(_with(problem, again), _values(best)), again
    message = (
        f"{_moved(problem, found)} That biases a fit (Peelle's Pertinent Puzzle), so these errors "
        f"were moved to the model. {_beside('As published', first)} Declare them relative, or give "
        "their slopes, to make this exact; recover=False leaves them as they are."
    )
    return best, [Finding("moved_to_model", "warning", message, _numbers("published", first))]


def _recoveries(problem: Problem, minimum: Minimum) -> list[Recovery | None]:
    pairs = zip(problem.setup.datasets, minimum.problem.parts, strict=True)
    return [recover(data, _fitted(part, minimum.solution.theta)) for data, part in pairs]


def _fitted(part: Part, theta: Array) -> Fitted:
    return Fitted(lambda: part.predict(theta).values[0], lambda: part.linearise(theta)[1][0])


def _with(problem: Problem, found: Sequence[Recovery | None]) -> Problem:
    """The problem with the recovered sources, all evaluated at the model."""
    pairs = zip(problem.setup.datasets, found, strict=True)
    datasets = tuple(data if new is None else new.measurement for data, new in pairs)
    return Problem(problem.setup.changed(datasets=datasets, covariance="model"), problem.predictors)


def _values(minimum: Minimum) -> dict[str, float]:
    return dict(zip(minimum.problem.free, minimum.solution.theta[0].tolist(), strict=True))


def _moved(problem: Problem, found: Sequence[Recovery | None]) -> str:
    each = [
        f"{name!r}{f' of {dataset_label(problem, index)}' * problem.setup.joint} ({how})"
        for index, recovery in enumerate(found)
        for name, how in (recovery.moved.items() if recovery else ())
    ]
    return f"The errors of {listed(each)} were evaluated at the data: they contain its noise."


def _beside(how: str, minimum: Minimum) -> str:
    if minimum.status != Status.OK:
        return f"{how}, the fit {minimum.status.cause}."
    pairs = zip(_values(minimum).items(), minimum.errors.tolist(), strict=True)
    values = listed((f"{name} = {rounded(value, error)}" for (name, value), error in pairs), 4)
    return f"{how}, the fit gives {values}, with χ² = {minimum.solution.chi2[0]:.4g}."


def _numbers(key: str, minimum: Minimum) -> dict[str, Any]:
    errors = dict(zip(minimum.problem.free, minimum.errors.tolist(), strict=True))
    return {
        key: _values(minimum),
        f"{key}_errors": errors,
        f"{key}_chi2": float(minimum.solution.chi2[0]),
    }


def _left_at_data(
    first: Minimum, found: Sequence[Recovery | None], solved: Solver
) -> list[Finding]:
    """What it cost to leave errors at the data that belong at the model."""
    problem = first.problem
    declared = problem.published and any(
        data.batch().uncertainty.moves for data in problem.measurements
    )
    if not declared and not any(found):
        return _outside(first, solved)
    movable = _with(problem, found)
    right = solved(movable, None)
    theta = first.solution.theta
    at_model = float(sum(term.local(theta).chi2[0] for term in movable.terms(theta)))
    cause = (
        _moved(problem, found)
        if any(found)
        else "Errors that scale with the values were evaluated at the data."
    )
    remedy = (
        'Leave out covariance="published".' if problem.published else "Leave out recover=False."
    )
    numbers = _numbers("model", right) | {"chi2_at_model": at_model}
    expected = sum(map(len, problem.measurements))
    # A false mode fits well only for as long as the covariance contains the data.
    if right.status == Status.OK and at_model > 2 * (right.solution.chi2[0] + np.sqrt(expected)):
        message = (
            f"This is a false mode of Peelle's Pertinent Puzzle. {cause} They then excuse any "
            f"distance from the data: χ² = {first.solution.chi2[0]:.4g} becomes {at_model:.4g} "
            f"once they are evaluated at this model. {_beside('With them at the model', right)} "
            f"{remedy}"
        )
        return [Finding("false_mode", "error", message, numbers), *_outside(first)]
    message = (
        f"{cause} Values that fluctuated down then count for more, which biases the fit (Peelle's "
        f"Pertinent Puzzle). {_beside('With them at the model', right)} {remedy}"
    )
    return [Finding("covariance_at_data", "warning", message, numbers), *_outside(first)]


def _outside(minimum: Minimum, solved: Solver | None = None) -> list[Finding]:
    """The symptom of the puzzle that needs no factors: a fit that misses the data as a whole.

    With a solver, the cause is still open, and the finding says what relative errors would give.
    """
    problem, theta = minimum.problem, minimum.solution.theta
    if problem.priors or minimum.status != Status.OK or minimum.solution.chi2[0] < 1e-6:
        return []
    found = []
    for index, (data, part) in enumerate(zip(problem.setup.datasets, problem.parts, strict=True)):
        absolute = [
            n
            for n, s in data.uncertainty.items()
            if isinstance(s, Matrix | Shared) and s.motion == "fixed"
        ]
        if len(data) < 2 or (solved and not absolute):
            continue
        residual = data.values - part.predict(theta).values[0]
        weights = divide(1.0, data.errors)
        covariance = data.covariance()
        slope = part.linearise(theta)[1][0] @ weights
        spread = weights @ covariance.dot(weights) - slope @ minimum.solution.covariance[0] @ slope
        significance = float(divide(weights @ residual, np.sqrt(max(spread, 0))))
        one_sided = residual.min() > 0 or residual.max() < 0
        if not (abs(significance) > 3 or (one_sided and abs(significance) > 2)):
            continue
        gap = divide(weights @ residual, weights @ np.abs(data.values))
        message = (
            "The fit lies outside the "
            f"data{f' of {dataset_label(problem, index)}' * problem.setup.joint}: "
            f"{'below' if gap > 0 else 'above'} {'every point' if one_sided else 'them'}, by "
            f"{abs(gap):.0%} on the whole ({abs(significance):.1f}σ)."
        )
        numbers: dict[str, Any] = {"gap": float(gap), "significance": significance}
        if solved:
            message += (
                " That is Peelle's Pertinent Puzzle if the errors of "
                f"{listed(map(repr, absolute))} are fractions of the measured values, which these "
                "data cannot tell. If they are, declare them relative: Matrix(covariance / "
                "np.outer(values, values), relative=True), or Shared(shifts / values, "
                "relative=True). In `read` or an analysis file, say proportional = true."
            )
            if data.values.all():
                recoveries: list[Recovery | None] = [None] * len(problem.parts)
                recoveries[index] = Recovery(_as_fractions(data, absolute), {})
                relative = solved(_with(problem, recoveries), _values(minimum))
                message += f" {_beside('Declared so', relative)}"
                numbers |= _numbers("relative", relative)
        found.append(Finding("outside_data", "warning", message, numbers))
    return found


def _as_fractions(data: Measurement, names: Sequence[str]) -> Measurement:
    sources = dict(data.uncertainty)
    for name in names:
        own = data.covariance(sources=name).scaled(1 / data.values)
        sources[name] = (
            Matrix.trusted(own.dense(), True) if own.shifts is None else Shared(own.shifts.T, True)
        )
    return data.changed(uncertainty=sources)


def as_published(data: Measurement, values: Any) -> Measurement:
    """What an experimenter who measured `values` would publish: every source taken at them."""
    sources: dict[str, Source] = {}
    for name, source in data.uncertainty.items():
        own = source.covariance(Prediction(values), data.values)
        if own.low_rank and own.shifts is not None:
            sources[name] = Shared(own.shifts.T)
        elif own.full or own.shifts is not None:
            sources[name] = Matrix.trusted(own.dense())
        else:
            sources[name] = Independent(np.sqrt(own.diagonal()))
    return data.changed(values=values, uncertainty=sources, quoted=None)


def as_recovered(problem: Problem, batches: Sequence[Batch], start: Mapping[str, float]) -> Problem:
    """The problem that `fit` would solve, given one pseudo-experiment as it would be published."""
    pairs = zip(problem.setup.datasets, batches, strict=True)
    datasets = tuple(as_published(data, batch.values[0]) for data, batch in pairs)

    def solved(variant: Problem, near: Mapping[str, float] | None) -> Minimum:
        return minimise(variant, near or start, 1, 0)

    published = Problem(
        problem.setup.changed(datasets=datasets, covariance="model"), problem.predictors
    )
    return resolved(published, solved, recovering=True)[0].problem
