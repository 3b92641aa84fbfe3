"""What some bins of the data say of the others, given the model and all correlations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core import parsing
from pertinent.core.arrays import Array, frozen
from pertinent.core.covariance import Covariance
from pertinent.core.display import Displayed, Summary, goodness
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding, ranked
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.core.sources import Matrix
from pertinent.models.settled import plain
from pertinent.studies.comparison import Comparison, compare, joint_covariance
from pertinent.studies.diagnose import Diagnosis, diagnosis_of, guarded

MOST_BINS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Constraint(Displayed, Record):
    """The bins `target` of `data`, after the bins `by` were used to constrain the model.

    `prior` and `prediction` are the model's smeared prediction, with its covariance, before and
    after. `expected` is what the data should show: it also follows the errors that the data share
    with the bins `by`. `before` and `after` test the data; they are None where all bins were used.
    """

    data: Measurement
    target: Array
    by: Array
    prior: Measurement
    prediction: Measurement
    expected: Measurement | None
    before: Diagnosis | None
    after: Diagnosis | None
    findings: tuple[Finding, ...]

    def summary(self) -> Summary:
        known = self.prior.errors > 0
        ratios = self.prediction.errors[known] / self.prior.errors[known]
        lines = [
            f"{when}: {goodness(test.chi2, test.ndf, test.p_value)}; {test.verdict}"
            for when, test in (("before", self.before), ("after", self.after))
            if test is not None
        ]
        if ratios.size:
            lines.append(f"the model's median error is {np.median(ratios):.0%} of what it was")
        title = f"Constraint of {len(self.target)} bins by {len(self.by)}"
        return Summary(title, lines, findings=self.findings)


def constrain(
    data: Measurement | Sequence[Measurement] | Any,
    model: Any = None,
    by: ArrayLike | slice | Measurement | None = None,
) -> Constraint:
    """Condition `model` on the bins `by`, and test it on the rest (arXiv:2509.17945, section IV).

    `model` is `Universes`, a `Fit` whose parameters all have priors, or a prediction. `by` is a
    mask, indices or a slice of the data sets end to end, or one of the data sets. Without it,
    all bins constrain the model, and the result is its constrained prediction for them.

    >>> import pertinent as pt
    >>> data = pt.Measurement([12.0, 12.0], [0.1, 0.1])
    >>> model = pt.Measurement([10.0, 10.0], {"norm": pt.Shared(1.0)})
    >>> constrain(data, model, by=[0]).prediction.values.round(2)
    array([11.98])
    """
    comparison = guarded(compare(data, model))
    size = len(comparison.observed)
    if len(comparison.free):
        raise InputError(
            "A constraint needs a prior on every parameter. Give priors, or use cross_validate."
        )
    if size > MOST_BINS:
        raise InputError(f"A constraint takes {MOST_BINS:,} bins at most, not {size:,}.")
    given = _given(comparison, by)
    rest = np.delete(np.arange(size), given)
    target = rest if rest.size else np.arange(size)
    whole, own = comparison.covariance.dense(), _model_covariance(comparison)
    seen = Covariance(matrix=whole[np.ix_(given, given)])
    surprise = seen.whiten((comparison.observed - comparison.expected)[given])
    like, centre = _bins_of(comparison, target), comparison.expected[target]

    def conditioned(matrix: Array) -> tuple[Measurement, Measurement]:
        gain, block = seen.whiten(matrix[np.ix_(target, given)]), matrix[np.ix_(target, target)]
        return _like(like, centre, block), _like(
            like, centre + gain @ surprise, block - gain @ gain.T
        )

    def tested(expectation: Measurement) -> Diagnosis:
        return diagnosis_of(compare(expectation.changed(values=like.values), expectation.values))

    prior, prediction = conditioned(own)
    findings = list(comparison.findings)
    expected = before = after = None
    if rest.size:
        unconstrained, expected = conditioned(whole)
        before, after = tested(unconstrained), tested(expected)
        findings += _tension(after, len(given), target)
    return Constraint(
        like, target, given, prior, prediction, expected, before, after, ranked(findings)
    )


def _given(comparison: Comparison, by: Any) -> Array:
    starts = np.cumsum([0, *map(len, comparison.data)])
    if not isinstance(by, Measurement):
        return parsing.index_for(starts[-1], slice(None) if by is None else by)
    for start, data in zip(starts, comparison.data, strict=False):
        if np.array_equal(data.values, by.values):
            return np.arange(start, start + len(data))
    raise InputError("The measurement in by must be one of the data sets. Add it, with its model.")


def _model_covariance(comparison: Comparison) -> Array:
    own = [
        whole.changed(
            uncertainty={n: s for n, s in whole.uncertainty.items() if n not in data.uncertainty}
        )
        for whole, data in zip(comparison.measurements, comparison.data, strict=True)
    ]
    left = joint_covariance(own, comparison.places, comparison.shared).dense()
    return np.asarray(left + comparison.spread.T @ comparison.spread)


def _bins_of(comparison: Comparison, index: Array) -> Measurement:
    """The data at `index`, with their places if they all lie in one data set."""
    start = 0
    for data in comparison.data:
        if start <= index[0] and index[-1] < start + len(data):
            return data.select(index - start)
        start += len(data)
    own = joint_covariance(comparison.data, comparison.places, comparison.shared).selected(index)
    return Measurement(comparison.observed[index], Matrix.trusted(own.dense()))


def _like(data: Measurement, values: Array, matrix: Array) -> Measurement:
    # Rounding can leave a fully constrained bin a variance just below zero.
    np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), 0))
    sources = {"total": Matrix.trusted(matrix)}
    return plain(
        data, values=frozen(values), uncertainty=sources, smearing=None, name=None, findings=()
    )


def _tension(after: Diagnosis, count: int, target: Array) -> list[Finding]:
    if after.verdict == "consistent":
        return []
    bins = tuple(target[list(after.modes.bins())].tolist())
    message = (
        f"Constrained by {count} bins, the model does not describe the other {len(target)}: "
        f"{goodness(after.chi2, after.ndf, after.p_value)}, and the worst mode, which is mostly "
        f"{'bins' if len(bins) > 1 else 'bin'} {listed(bins, 6)}, is "
        f"{after.modes.largest**0.5:.1f}σ out. Look for a freedom that the model lacks, or a "
        "correlation that the data leave out."
    )
    numbers = {"chi2": after.chi2, "ndf": after.ndf, "p_value": after.p_value, "bins": bins}
    return [Finding("constrained_tension", "warning", message, numbers)]
