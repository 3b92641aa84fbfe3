"""A fit, repeated on pseudo-data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pertinent import toys
from pertinent.core.arrays import Array
from pertinent.core.batch import Batch
from pertinent.core.errors import FitError, InputError, unknown
from pertinent.core.sources import Prediction
from pertinent.core.statistics import sigmas
from pertinent.core.status import Status
from pertinent.fitting import setup
from pertinent.fitting.loop import solve
from pertinent.fitting.problem import Problem, conditioned, quoted
from pertinent.fitting.profile import Profile
from pertinent.fitting.result import Fit
from pertinent.fitting.terms import Term

_TOLERANCE = 1e-2  # the last step is still taken, so what remains is far smaller
_CACHE_SIZED = 1 << 17
_CHOICES = {
    "covariance": ("model", "published", "recovered"),
    "intervals": ("auto", "profile", "symmetric"),
}


class FitExperiment:
    """Draws data from the truth, with every source evaluated there, and fits them.

    `truth` is a dict of parameter values, by default the fitted ones; or another `Fit`, or a
    true-level prediction. `model` draws the data from another model or prediction, at `truth`.
    A prior is a measurement too, so its centre is drawn about the truth.

    `covariance` is by default the fit's own. With ``"published"`` each pseudo-experiment rebuilds
    the covariance from its own data, as an experimenter would; ``"recovered"`` then hands `fit`
    only those absolute numbers, one by one. `intervals` says whose coverage is counted: by default
    the profile's where a correlated source follows the model, and otherwise the errors'.
    """

    def __init__(
        self,
        fit: Fit,
        truth: Any = None,
        *,
        model: Any = None,
        covariance: str | None = None,
        intervals: str = "auto",
    ) -> None:
        self.problem = problem = fit.repeatable()
        self.covariance = covariance or fit.setup.covariance
        for keyword, choice in (("covariance", self.covariance), ("intervals", intervals)):
            if choice not in _CHOICES[keyword]:
                raise unknown(keyword, choice, _CHOICES[keyword])
        if isinstance(truth, Fit):
            truth, model = dict(truth.values), truth
        elif truth is not None and not isinstance(truth, Mapping):
            truth, model = None, truth
        known = fit.names if model is None else [*(truth or ())]
        given = setup.values_by_name(truth, "truth", known)
        values = {**fit.values, **given}
        self.names, self._theta = fit.free, problem.theta(values)
        # Data from another model say nothing of a parameter whose true value was not given.
        self.truth = np.array(
            [values[n] if model is None or n in given else np.nan for n in fit.free]
        )
        self._truths = _generated(problem, values, model)
        self._pseudo_data = toys.PseudoData(problem.measurements, self._truths, problem.shared)
        self.ndf = fit.ndf
        at_truth = [
            data.covariance(data.predict(t))
            for data, t in zip(problem.measurements, self._truths, strict=True)
        ]
        self.profiled = intervals == "profile" or (
            intervals == "auto"
            and self.covariance != "published"
            and _is_skewed(problem, self._truths)
        )
        moves = any(data.batch().uncertainty.moves for data in problem.measurements)
        depth = 1 if all(part.linear for part in problem.parts) else len(self.names)
        size = sum(
            c.size * (c.size if c.full and moves else depth) + data.domain.size
            for c, data in zip(at_truth, problem.measurements, strict=True)
        )
        slow = self.covariance == "recovered" or any(m.calls_python for m in fit.models)
        self.batch_size = int(np.clip(2 * _CACHE_SIZED // size, 1, 128 if slow else 4096))

    def run(self, count: int, rng: np.random.Generator) -> toys.Outcome:
        """Draw and fit `count` pseudo-experiments."""
        problem = self.problem
        batches = self._pseudo_data.draw(count, rng)
        centres = [
            term.placement.gather(self._theta) + term.prior.spread.sample(count, rng)
            for term in problem.priors
        ]
        return self._guarded(batches, centres, rng)

    def _guarded(
        self, batches: Sequence[Batch], centres: Sequence[Array], rng: np.random.Generator
    ) -> toys.Outcome:
        """Fit the rows; if the user's function raises, find the rows for which it does."""
        count = len(batches[0])
        if count == 1 or self.covariance != "recovered":
            try:
                return self._fitted(batches, centres, rng)
            except Exception as error:
                ours = not any(model.calls_python for model in self.problem.setup.models)
                if ours and not isinstance(error, FitError | InputError | np.linalg.LinAlgError):
                    raise
                if count == 1:
                    blank = np.full((1, len(self.names)), np.nan)
                    misses = (
                        np.zeros((len(toys.LEVELS), *blank.shape), np.int8)
                        if self.profiled
                        else None
                    )
                    status = (
                        Status.NOT_CONVERGED if isinstance(error, FitError) else Status.MODEL_FAILED
                    )
                    return toys.Outcome(
                        blank,
                        blank,
                        np.array([status]),
                        misses,
                        blank[:, 0],
                        blank[:, :, None] * blank,
                    )
        first, second = (
            self._guarded(
                [batch.take(rows) for batch in batches], [each[rows] for each in centres], rng
            )
            for rows in np.array_split(np.arange(count), 2)
        )
        return _joined(first, second)

    def _fitted(
        self, batches: Sequence[Batch], centres: Sequence[Array], rng: np.random.Generator
    ) -> toys.Outcome:
        problem, published = self.problem, self.covariance == "published"
        start = np.tile(np.clip(self._theta, problem.low, problem.high), (len(batches[0]), 1))
        if self.covariance == "recovered":
            from pertinent.fitting.puzzle import as_recovered

            problem = as_recovered(problem, batches, dict(zip(self.names, start[0], strict=True)))
            data_terms = problem.data_terms()
        else:
            parts = [
                part.holding(batch) for part, batch in zip(problem.parts, batches, strict=True)
            ]
            if published == problem.published:
                pairs = zip(problem.data_terms(), problem.groups, strict=True)
                data_terms = [
                    term.holding([parts[index] for index in group]) for term, group in pairs
                ]
            else:
                data_terms = problem.data_terms(parts, published)
        with np.errstate(all="ignore"):
            terms: list[Term] = [conditioned(term.redrawn(rng), start) for term in data_terms]
        terms += [term.centred(each) for term, each in zip(problem.priors, centres, strict=True)]
        solution = quoted(terms, solve(terms, start, problem.bounds, _TOLERANCE, 200))
        status = solution.status
        for batch in batches:
            if batch.status is not None:
                status = np.where(batch.status == Status.OK, status, batch.status)
        misses = self._misses(terms, solution.theta, status) if self.profiled else None
        return toys.Outcome(
            solution.theta,
            np.array(solution.errors),
            status,
            misses,
            solution.chi2,
            solution.covariance,
        )

    def _misses(self, terms: Sequence[Term], theta: Array, status: Array) -> Array:
        """A profile interval misses the truth exactly when the test of the truth rejects it."""
        misses = np.zeros((len(toys.LEVELS), *theta.shape), dtype=np.int8)
        good = np.flatnonzero(status == Status.OK)
        if not good.size:
            return misses
        terms = terms if len(good) == len(theta) else [term.take(good) for term in terms]
        profile = Profile(terms, theta[good], self.problem.low, self.problem.high, _TOLERANCE)
        limits = np.array([sigmas(level) ** 2 for level in toys.LEVELS])[:, None]
        for index in np.flatnonzero(np.isfinite(self.truth)).tolist():
            truth = self.truth[index]
            rise = profile.rise([index], np.full((len(good), 1), truth))[0]
            misses[:, good, index] = ~(rise <= limits) * np.sign(theta[good, index] - truth)
        return misses


def _joined(first: toys.Outcome, second: toys.Outcome) -> toys.Outcome:
    fields: dict[str, Any] = {}
    for name in toys.Outcome._fields:
        halves = [getattr(half, name) for half in (first, second)]
        if name == "covariance":
            halves = [
                np.broadcast_to(a, (len(h.status), *a.shape[1:]))
                for a, h in zip(halves, (first, second), strict=True)
            ]
        fields[name] = (
            None if halves[0] is None else np.concatenate(halves, axis=int(name == "misses"))
        )
    return toys.Outcome(**fields)


def _generated(problem: Problem, values: Mapping[str, float], generator: Any) -> list[Array]:
    """The true-level prediction for each data set."""
    count = len(problem.measurements)
    if isinstance(generator, Fit):
        generator = list(generator.truths)
    elif generator is not None and not (
        problem.setup.joint and isinstance(generator, list | tuple)
    ):
        generator = [generator] * count
    if generator is not None and len(generator) != count:
        raise InputError(
            f"There are {count} data sets but {len(generator)} true models. Give one for each."
        )
    truths = []
    for index, data in enumerate(problem.measurements):
        predictor, own = problem.predictors[index], None if generator is None else generator[index]
        if own is not None and np.ndim(own) > 0:
            truths.append(np.asarray(data.predict(own).truth))
            continue
        if own is not None:
            predictor = setup.as_models(own, 1, values)[0].bind(data.domain)
        for name in predictor.parameters:
            if name not in values:
                raise InputError(
                    f"The true model has the parameter {name!r}. Give its value in truth=."
                )
        point = np.array([values[name] for name in predictor.parameters])
        truths.append(
            np.asarray(data.predict(predictor.refined(point).predict(point[None])[0]).truth)
        )
    return truths


def _is_skewed(problem: Problem, truths: Sequence[Array]) -> bool:
    """Whether a correlated error follows the model, and so scales with the estimate."""
    for data, truth in zip(problem.measurements, truths, strict=True):
        at: Prediction = data.predict(truth)
        for source in data.uncertainty.values():
            own = source.covariance(at, data.values) if source.motion != "fixed" else None
            if own is not None and (
                own.shifts is not None or (own.full and source.motion == "proportional")
            ):
                return True
    return False
