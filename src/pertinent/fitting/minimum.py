"""The solution for one set of real data: from a start to a polished minimum."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, Seed
from pertinent.core.errors import FitError, listed
from pertinent.core.findings import Finding
from pertinent.core.status import Status
from pertinent.fitting.loop import Solution, solve
from pertinent.fitting.problem import Problem, quoted
from pertinent.fitting.starts import Rough, initial
from pertinent.fitting.terms import Term, repeated

_DEFAULT_STARTS = 4
_RESCUE_STARTS = 16


class Minimum(NamedTuple):
    """A batch of one, with the problem and the terms as they were last solved."""

    problem: Problem
    terms: list[Term]
    solution: Solution
    findings: tuple[Finding, ...] = ()

    @property
    def status(self) -> Status:
        """How the fit ended."""
        return Status(self.solution.status[0])

    @property
    def errors(self) -> Array:
        """Those of the free parameters; infinite for one that has no effect."""
        errors = self.solution.errors[0]
        return np.where(self.solution.lost[0] | (errors == 0), np.inf, errors)

    def failure(self) -> FitError:
        """The error that says why there is no answer."""
        free, theta = self.problem.free, self.solution.theta[0]
        place = ", ".join(f"{n} = {v:.6g}" for n, v in list(zip(free, theta, strict=True))[:12])
        if self.status == Status.NOT_FINITE:
            return FitError(
                f"The model or its derivatives are not finite at {place}. "
                "Give start values at which they are."
            )
        if self.status == Status.NOT_CONVERGED:
            return FitError(
                f"The fit did not converge; it stopped at {place}. Give better start values, or "
                "bounds for a parameter that runs away."
            )
        lost = [name for name, gone in zip(free, self.solution.lost[0], strict=True) if gone]
        rank = int(sum(term.rank(self.solution.theta).sum() for term in self.terms))
        if not rank:
            return FitError("No value has an uncertainty, so nothing can be fitted. Give errors.")
        idle = not self.solution.covariance[0].diagonal()[self.solution.lost[0]].any()
        cause = (
            f"{listed(lost)} cannot be told apart: only a combination changes the prediction"
            if not idle
            else f"{listed(lost)} cannot be fitted: nothing in the prediction depends on that"
        )
        if rank < len(free):
            cause += f". The data hold {rank} independent values for {len(free)} parameters"
        pairs = zip(self.problem.setup.models, self.problem.setup.datasets, strict=True)
        hints = dict.fromkeys(
            hint for model, data in pairs for hint in model.hints(data.domain, lost)
        )
        return FitError(
            f"The parameter{'s' * (len(lost) > 1)} {cause} (at {place}). "
            + " ".join([*hints, "Fix one, give it a prior, "])
            + "take it out of the model, or start elsewhere."
        )


def minimise(
    problem: Problem, start: Mapping[str, float], starts: int | None, rng: Seed
) -> Minimum:
    """The best minimum from `start`, which need not name every parameter. It may have failed."""
    theta, guessed = initial(problem, start)
    linear = all(predictor.linear for predictor in problem.predictors)
    moves = any(term.moves for term in problem.data_terms())
    if linear:
        # Templates bring a start that is near already.
        near = not start and all(model.is_template for model in problem.setup.models)
        if moves and not near:
            theta = Rough(problem).near(theta, bool(guessed.any()))
        return _polished(problem, theta)
    rough = Rough(problem) if moves or guessed.any() or starts else None
    everything = np.ones(theta.size, dtype=bool)
    if rough is not None and (guessed.any() or starts):
        open_ = everything if starts and starts > 1 else guessed
        found = rough.search(theta, open_, starts or _DEFAULT_STARTS, np.random.default_rng(rng))
        theta = np.concatenate([theta, found]) if open_ is everything else found
    first = _revived(
        _best_of(problem, rough.near(theta, bool(guessed.any())) if rough and moves else theta),
        theta[:1],
    )
    if rough is not None and guessed.any():
        first = _unmirrored(_with_missed_peaks(first, rough, guessed), guessed)
    # Among many parameters, random starts are dear and find nothing.
    rescues = min(_RESCUE_STARTS, 500 // theta.shape[1] ** 2)
    if first.status == Status.OK or starts == 1 or not rescues:
        return first
    rough = rough or Rough(problem)
    found = rough.search(theta[:1], everything, rescues, np.random.default_rng(rng))
    second = _with_missed_peaks(_best_of(problem, rough.near(found)), rough, everything)
    second = _unmirrored(second, everything)
    if not _replaces(second, first):
        return second if first.status == Status.NOT_FINITE else first
    message = (
        "The fit failed from its start values, and reached this minimum from others. Check it."
    )
    return second._replace(findings=(*second.findings, Finding("restarted", "warning", message)))


def _with_missed_peaks(best: Minimum, rough: Rough, open_: Array) -> Minimum:
    """A poor or failed fit from guessed starts may have missed a narrow peak."""
    freedom = max(rough.size - open_.size, 1)
    if best.status == Status.OK and best.solution.chi2[0] < freedom + 2 * np.sqrt(2 * freedom):
        return best
    found = rough.with_missed_peaks(best.solution.theta, open_)
    if found is None:
        return best
    other = _polished(rough.problem, rough.near(found, always=True))
    return other if _replaces(other, best) else best


def _replaces(new: Minimum, old: Minimum) -> bool:
    """Whether `new` is an answer, and describes the data at least as well as `old`."""
    if new.status != Status.OK or old.status == Status.NOT_FINITE:
        return new.status == Status.OK
    both = np.concatenate([old.solution.theta, new.solution.theta])
    return bool(_deviances(new.terms, both)[1] <= 1e-3)


def _unmirrored(best: Minimum, open_: Array) -> Minimum:
    """A parameter whose sign has no effect, such as a width, is made positive."""
    theta = best.solution.theta
    negative = open_ & (theta[0] < 0) & (-theta[0] <= best.problem.high)
    if best.status != Status.OK or not negative.any():
        return best
    flips = np.diag(negative)[negative]
    changes = _deviances(best.terms, np.concatenate([theta, np.where(flips, -theta, theta)]))
    idle = flips[np.abs(changes[1:]) < 1e-12].any(axis=0)
    if not idle.any():
        return best
    return _polished(best.problem, np.where(idle, -theta, theta))._replace(findings=best.findings)


def _revived(best: Minimum, start: Array) -> Minimum:
    """A peak that wandered off and died early on gets another chance, now that the rest fits."""
    if best.status != Status.OK or not best.problem.bounds:
        return best
    theta, problem = best.solution.theta, best.problem
    idle = best.solution.errors == 0
    if not idle.any():
        return best
    dead = idle | (theta == problem.low) | (theta == problem.high)
    trial = solve(best.terms, np.where(dead, start, theta), problem.bounds, 0.3, 100).theta
    if _deviances(best.terms, np.concatenate([theta, trial]))[1] > -0.1:
        return best
    other = _polished(problem, trial)._replace(findings=best.findings)
    return _revived(other, start) if other.status == Status.OK else best


def _deviances(terms: list[Term], theta: Array) -> Array:
    """The deviance of each row, less that of the first."""
    reference = np.broadcast_to(theta[:1], theta.shape)
    with np.errstate(all="ignore"):
        total = sum(term.deviance(theta, reference) for term in repeated(terms, len(theta)))
    return np.asarray(np.clip(np.nan_to_num(total, nan=1e300), -1e300, 1e300))


def _best_of(problem: Problem, theta: Array) -> Minimum:
    if len(theta) == 1:
        return _polished(problem, theta)
    terms = problem.terms(theta[:1])
    ends = solve(repeated(terms, len(theta)), theta, problem.bounds, tolerance=1e-2, iterations=100)
    usable = np.flatnonzero(ends.status != Status.NOT_FINITE)
    if not usable.size:
        return _polished(problem, theta[:1])
    usable = usable[np.argsort(ends.chi2[usable] > 2 * ends.chi2[usable].min() + 1, kind="stable")]
    deviances = _deviances(terms, ends.theta[usable])
    deviances = np.minimum(deviances - deviances.min(), 1e300)
    # Among mirror images, such as ±σ, take the one with the fewest negative parameters.
    negatives = np.sum(ends.theta[usable] < 0, axis=1)
    order = np.lexsort((negatives, ends.status[usable] != Status.OK, np.floor(deviances / 0.01)))
    best = _polished(problem, ends.theta[usable[order[:1]]])
    rivals = [
        i for i in order[1:] if 0.01 < deviances[i] < 4 and ends.status[usable[i]] == Status.OK
    ]
    for rival in rivals:
        other = ends.theta[usable[rival]]
        if np.any(np.abs(other - best.solution.theta[0]) > 3 * best.solution.errors[0]):
            values = dict(zip(problem.free, map(float, other), strict=True))
            message = (
                f"Another minimum is worse by only {deviances[rival]:.2g} in χ², at "
                f"{listed(f'{name} = {value:.4g}' for name, value in values.items())}. The errors "
                "do not include it: exclude it with bounds, or report both."
            )
            numbers = {"excess": float(deviances[rival]), "values": values}
            return best._replace(findings=(Finding("rival_minimum", "warning", message, numbers),))
    return best


def _excusing_idle(problem: Problem, solution: Solution) -> Solution:
    """A peak whose height is at its bound of zero has no position, and that is no failure."""
    theta, lost = solution.theta[0], solution.lost[0]
    on_bound = (theta == problem.low) | (theta == problem.high)
    idle = not solution.covariance[0].diagonal()[lost].any()
    if solution.status[0] == Status.SINGULAR and idle and (on_bound & ~lost).any():
        return solution._replace(status=np.array([Status.OK]))
    return solution


def _polished(problem: Problem, theta: Array) -> Minimum:
    """Solve, and solve again for as long as the solution asks for a more exact problem."""
    for attempt in range(6):
        terms = problem.terms(theta)
        inexact = max(term.precision for term in terms) > 1e-12
        solution = solve(terms, theta, problem.bounds, tolerance=4e-7 if inexact else 1e-8)
        if solution.status[0] == Status.NOT_FINITE:
            break
        theta = solution.theta
        solution = _excusing_idle(problem, solution)
        with np.errstate(all="ignore"):
            better = problem.refined(theta)
        delicate = solution.condition[0] > 1e3 * theta.size or solution.steps[0] > 12
        if delicate or solution.status[0] != Status.OK:
            better = better.with_predictors([each.sharpened() for each in better.predictors])
        projected = not attempt and terms[: len(problem.groups)] != problem.data_terms()
        if (better is problem and not projected) or attempt == 5:
            break
        problem = better
    return Minimum(problem, terms, quoted(terms, solution))
