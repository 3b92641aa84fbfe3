"""Cross-validation of correlated data, by the score of each fold given the others.

The conditional χ² of a fold is that of all the data less that of the rest, so no conditional
covariance is ever formed, and low-rank structure is kept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from pertinent.core.arrays import Array, frozen
from pertinent.core.covariance import Covariance
from pertinent.core.display import Displayed, Summary, goodness, rounded
from pertinent.core.errors import FitError, InputError
from pertinent.core.findings import Finding
from pertinent.core.parsing import index_for
from pertinent.core.records import Record
from pertinent.core.sources import Prediction
from pertinent.core.statistics import chi2_p_value
from pertinent.core.status import Status
from pertinent.fitting.loop import solve
from pertinent.fitting.problem import Problem
from pertinent.fitting.result import Fit
from pertinent.fitting.terms import DataTerm, Term


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Displayed, Record):
    """How well a model predicts each fold, when fitted to the others.

    `scores` leave the parameters' uncertainty out, so they measure the error of prediction and
    punish a needless parameter. `chi2s` include it, so each is χ² distributed with `ndfs` degrees
    of freedom. `estimates` has the parameters that each training set gave.
    """

    folds: tuple[Array, ...]
    scores: Array
    chi2s: Array
    ndfs: Array
    names: tuple[str, ...]
    estimates: Array
    findings: tuple[Finding, ...]

    @property
    def score(self) -> float:
        """The sum of the scores: lower is better."""
        return float(self.scores.sum())

    @property
    def chi2(self) -> float:
        """The sum of the folds' calibrated χ²."""
        return float(self.chi2s.sum())

    @property
    def ndf(self) -> int:
        """The number of independent values that were predicted."""
        return int(self.ndfs.sum())

    @property
    def p_values(self) -> Array:
        """The probability of a worse χ² in each fold."""
        return np.array(
            [chi2_p_value(*pair) for pair in zip(self.chi2s, self.ndfs, strict=True)], float
        )

    @property
    def p_value(self) -> float | None:
        """The probability of a worse sum.

        The K folds share their training data, which adds 2 p K / (K − 1) to the sum's variance
        for p parameters. It is tested as the scaled χ² variable that has its mean and variance.
        """
        if self.ndf <= 0:
            return None
        count = len(self.folds)
        shared = len(self.names) * count / (count - 1) if count > 1 else 0.0
        scale = 1 + shared / self.ndf
        return chi2_p_value(self.chi2 / scale, self.ndf / scale)

    def summary(self) -> Summary:
        rows = [
            (str(index), str(len(fold)), f"{score:.2f}", f"{chi2:.2f}", f"{p:.2g}")
            for index, (fold, score, chi2, p) in enumerate(
                zip(self.folds, self.scores, self.chi2s, self.p_values, strict=True)
            )
        ]
        lines = [f"score = {self.score:.2f}; {goodness(self.chi2, self.ndf, self.p_value)}"]
        header = ("fold", "values", "score", "χ²", "p")
        return Summary(f"Cross-validation in {len(rows)} folds", lines, header, rows, self.findings)


@dataclass(frozen=True, eq=False, repr=False)
class ModelChoice(Displayed, Record):
    """Models ranked by their cross-validation scores, all taken with one covariance.

    `excess` is each model's score above the lowest, with its standard error. `best` is the model
    with the fewest parameters among those within one standard error of the lowest.
    """

    results: Mapping[str, CrossValidation]
    excess: Mapping[str, tuple[float, float]]
    best: str
    findings: tuple[Finding, ...]

    def summary(self) -> Summary:
        rows = [
            (
                name,
                str(len(each.names)),
                f"{each.score:.2f}",
                rounded(*self.excess[name]) if self.excess[name][1] else "lowest",
            )
            for name, each in self.results.items()
        ]
        header = ("model", "parameters", "score", "excess")
        return Summary(
            "Choice of model by cross-validation",
            [f"best: {self.best}"],
            header,
            rows,
            self.findings,
        )


@overload
def cross_validate(fit: Fit, folds: int | Sequence[Any] = 5) -> CrossValidation: ...
@overload
def cross_validate(
    fit: Mapping[str, Fit] | Sequence[Fit], folds: int | Sequence[Any] = 5
) -> ModelChoice: ...
def cross_validate(
    fit: Fit | Mapping[str, Fit] | Sequence[Fit], folds: int | Sequence[Any] = 5
) -> CrossValidation | ModelChoice:
    """Refit without each fold, and score the fold given the rest and their correlations.

    `folds` is a number of interleaved folds, or the indices (or mask) of each; in a joint fit they
    count through the data sets end to end. Several fits of the same data, as a dict or a list, give
    a `ModelChoice`.
    """
    if isinstance(fit, Fit):
        return _validated(fit, _folds(fit, folds), None)
    fits = (
        dict(fit)
        if isinstance(fit, Mapping)
        else {"; ".join(m.describe() for m in f.models): f for f in fit}
    )
    if len(fits) != len(fit) or not fits:
        raise InputError("Give one or more fits, as a dict by name if their models share a name.")
    values = [np.concatenate([data.values for data in each.datasets]) for each in fits.values()]
    if not all(np.array_equal(values[0], other) for other in values):
        raise InputError("Models can be compared only on the same data. Fit each to the same ones.")
    # A model that predicts too much would otherwise be rewarded with larger relative errors.
    judge = min(fits.values(), key=lambda each: each.chi2 + 2 * len(each.free))
    results = {name: _validated(each, _folds(judge, folds), judge) for name, each in fits.items()}
    lowest = min(results.values(), key=lambda each: each.score).scores
    gaps = {name: each.scores - lowest for name, each in results.items()}
    excess = {
        name: (float(g.sum()), float(np.sqrt(len(g)) * g.std(ddof=len(g) > 1)))
        for name, g in gaps.items()
    }
    close = [name for name, (gap, error) in excess.items() if gap <= error]
    best = min(close, key=lambda name: (len(results[name].names), excess[name][0]))
    return ModelChoice(results, excess, best, results[best].findings)


def _folds(fit: Fit, given: int | Sequence[Any]) -> tuple[Array, ...]:
    size = sum(map(len, fit.datasets))
    if isinstance(given, int | np.integer):
        if not 2 <= given <= size:
            raise InputError(f"There are {size} values, so ask for 2 to {size} folds, not {given}.")
        return tuple(np.arange(start, size, given) for start in range(given))
    folds = tuple(index_for(size, fold) for fold in given)
    if not folds or np.bincount(np.concatenate(folds)).max() > 1:
        raise InputError("Give one or more folds, with no value in two of them.")
    return folds


def _terms(problem: Problem, without: Array | None) -> list[DataTerm]:
    """The data's terms, without the values at the given indices."""
    kept = np.ones(sum(map(len, problem.measurements)), dtype=bool)
    kept[[] if without is None else without] = False
    masks = np.split(kept, np.cumsum([len(data) for data in problem.measurements])[:-1])
    parts = [
        p if m.all() else replace(p, kept=np.flatnonzero(m))
        for p, m in zip(problem.parts, masks, strict=True)
    ]
    groups = [[parts[i] for i in group if masks[i].any()] for group in problem.groups]
    shared = [
        [n for n in problem.shared if any(n in p.batch.uncertainty.sources for p in g)]
        for g in groups
    ]
    kind = DataTerm
    if any(model.has_statistics for model in problem.setup.models):
        from pertinent.fitting.template_term import TemplateTerm

        kind = TemplateTerm
    return [
        kind(group, names, problem.published)
        for group, names in zip(groups, shared, strict=True)
        if group
    ]


def _lowest_chi2(terms: Sequence[Term], theta: Array, movable: Array) -> Array:
    """χ² at θ, what is left of it after one linear step, and the rank."""
    each = [term.local(theta) for term in terms]
    score = np.sum([local.score[0] for local in each], axis=0)[movable]
    information = np.sum([local.information[0] for local in each], axis=0)[np.ix_(movable, movable)]
    chi2 = sum(local.chi2[0] for local in each)
    gain = Covariance(matrix=information).chi2(score) if movable.any() else 0.0
    return np.array([chi2, chi2 - gain, sum(term.rank(theta).sum() for term in terms)])


def _judged(
    terms: Sequence[DataTerm], theta: Array, judge: Fit, judges: Sequence[DataTerm]
) -> float:
    total = 0.0
    for term, other in zip(terms, judges, strict=True):
        places: list[Prediction] = other.predictions(judge.theta)
        residual = term.values - term.expected(term.predictions(theta))
        total += float(np.vecdot(residual, other.whitener(places).solve(residual))[0])
    return total


def _validated(fit: Fit, folds: tuple[Array, ...], judge: Fit | None) -> CrossValidation:
    problem = fit.repeatable()
    whole, rows, estimates = _terms(problem, None), [], []
    for number, fold in enumerate(folds):
        rest = _terms(problem, fold)
        training = problem.terms(fit.theta, rest)
        solution = solve(training, fit.theta, problem.bounds, 1e-4) if training else None
        if solution is None or solution.status[0] != Status.OK:
            cause = "had no data" if solution is None else Status(solution.status[0]).cause
            raise FitError(
                f"Without fold {number}, the fit {cause}. Use more, smaller folds, or interleave "
                "them."
            )
        theta = solution.theta
        movable = (theta[0] > problem.low) & (theta[0] < problem.high)
        row = _lowest_chi2(problem.terms(theta, whole), theta, movable)
        row -= _lowest_chi2(problem.terms(theta, rest), theta, movable)
        if judge is not None and judge.problem.groups == problem.groups:
            row[0] = _judged(whole, theta, judge, _terms(judge.problem, None))
            row[0] -= _judged(rest, theta, judge, _terms(judge.problem, fold))
        rows.append(row)
        estimates.append(theta[0])
    scores, chi2s, ndfs = np.maximum(rows, 0).T
    result = CrossValidation(
        folds,
        frozen(scores),
        frozen(chi2s),
        frozen(ndfs.astype(int)),
        fit.free,
        np.array(estimates),
        (),
    )
    if result.p_value is None or result.p_value >= 0.01:
        return result
    message = (
        f"The model does not predict data that it was not fitted to: p = {result.p_value:.2g}. "
        f"Fold {np.nanargmin(result.p_values)} is the worst. Look for structure that the model "
        "lacks."
    )
    return result.changed(
        findings=(Finding("poor_prediction", "warning", message, {"p_value": result.p_value}),)
    )
