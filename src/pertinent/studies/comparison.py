"""Data beside a prediction of any kind, as one linear problem."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pertinent.core.arrays import Array, correlation, numbers
from pertinent.core.binning import Bins, as_bins
from pertinent.core.covariance import Covariance, square_root
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.histograms import contents, is_histogram
from pertinent.core.lazy import lazy
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Prediction
from pertinent.fitting.derived import part_like
from pertinent.fitting.parts import Part
from pertinent.fitting.result import Fit
from pertinent.fitting.run import fit as run_fit
from pertinent.fitting.setup import as_datasets
from pertinent.models.base import Model
from pertinent.models.settled import Settled
from pertinent.models.templates_predictor import TemplatePredictor
from pertinent.models.universes import Universes
from pertinent.models.widths import mistaken_for_contents
from pertinent.toys import Sampler


class Throws(NamedTuple):
    """Each universe is ``scores @ spread + residuals`` away from the expectation."""

    scores: Array
    residuals: Array
    leverage: Array
    freedom: int


@dataclass(frozen=True, eq=False)
class Comparison:
    """Data sets, end to end, with their predictions `at`.

    `measurements` are the `data` with the models' own sources, which are evaluated at `places`.
    `spread`, ``(k, n)``, is what independent standard deviations of the priors do, and `free` what
    the parameters without a prior do. `moved` is how far the fit took the prediction along the
    priors. `fit` is given where it was made to just these data.
    """

    data: tuple[Measurement, ...]
    measurements: tuple[Measurement, ...]
    at: tuple[Prediction, ...]
    places: tuple[Prediction, ...]
    spread: Array
    free: Array
    moved: Array | float = 0.0
    shared: tuple[str, ...] = ()
    fitted: bool = False
    fit: Fit | None = None
    throws: Throws | None = None
    findings: Sequence[Finding] = field(default_factory=tuple)

    @lazy
    def observed(self) -> Array:
        """The data's values."""
        return np.concatenate([data.values for data in self.data])

    @lazy
    def predicted(self) -> Array:
        """The prediction, after any fit."""
        return np.concatenate([at.values for at in self.at])

    @lazy
    def expected(self) -> Array:
        """The prediction with every prior at its centre."""
        return np.asarray(self.predicted - self.moved)

    @lazy
    def noise(self) -> Covariance:
        """The covariance of the data about the prediction."""
        return joint_covariance(self.measurements, self.places, self.shared)

    @lazy
    def covariance(self) -> Covariance:
        """The covariance of the data about `expected`."""
        return self.noise + Covariance(shifts=self.spread) if len(self.spread) else self.noise

    @lazy
    def _samplers(self) -> list[Sampler]:
        # Where real throws stand in for the model, its own sources must not be drawn as well.
        drawn = self.measurements if self.throws is None else self.data
        return [
            Sampler(data.uncertainty, at, data.values, self.shared)
            for data, at in zip(drawn, self.at, strict=True)
        ]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Residuals from `expected`, ``(count, n)``, as they would be if the model were right."""
        sizes = {name: len(rows) for each in self._samplers for name, rows in each.shifts.items()}
        pulls = {name: rng.standard_normal((count, size)) for name, size in sizes.items()}
        values = [sampler.values(count, rng, pulls) for sampler in self._samplers]
        residuals: Array = np.concatenate(values, axis=1) - self.predicted
        if self.throws is None:
            return residuals + rng.standard_normal((count, len(self.spread))) @ self.spread
        rows = rng.integers(len(self.throws.scores), size=count)
        residuals += self.throws.scores[rows] @ self.spread + self.throws.residuals[rows]
        return residuals


def joint_covariance(
    data: Sequence[Measurement], places: Sequence[Prediction], shared: Sequence[str] = ()
) -> Covariance:
    """The covariance of data sets end to end, in which the sources named `shared` are common."""
    if len(data) == 1:
        return data[0].covariance(places[0])
    from scipy.linalg import block_diag

    pairs = list(zip(data, places, strict=True))
    own = [m.covariance(at, [n for n in m.uncertainty if n not in shared]) for m, at in pairs]
    rows = [block_diag(*(np.zeros((0, c.size)) if c.shifts is None else c.shifts for c in own))]
    for name in shared:
        each = [m.covariance(at, name).shifts if name in m.uncertainty else None for m, at in pairs]
        count = max((len(shifts) for shifts in each if shifts is not None), default=0)
        filled = zip(each, data, strict=True)
        rows.append(np.hstack([np.zeros((count, len(m))) if s is None else s for s, m in filled]))
    shifts = np.concatenate(rows)
    if any(c.full for c in own):
        base = Covariance(matrix=block_diag(*(c.base.dense() for c in own)))
    else:
        base = Covariance(np.concatenate([c.base.diagonal() for c in own]))
    return base.with_shifts(shifts if len(shifts) else None)


def compare(data: Any, prediction: Any = None) -> Comparison:
    """`data` beside an array, a histogram, a model (which is fitted first) or a `Fit`."""
    if isinstance(data, Fit) and prediction is None:
        return _of_fit(data, data.datasets)
    datasets = as_datasets(data)
    if isinstance(prediction, Fit):
        return _of_fit(prediction, datasets)
    if prediction is None:
        raise InputError("Give a prediction to test: an array, Universes or a Fit.")
    first = prediction[0] if isinstance(prediction, list | tuple) and prediction else prediction
    if isinstance(first, str | Model) or (callable(first) and not is_histogram(first)):
        return compare(run_fit(data, prediction))
    each = [prediction] if isinstance(data, Measurement) else list(prediction)
    if len(each) != len(datasets):
        raise InputError(
            f"There are {len(datasets)} data sets but {len(each)} predictions. Give one for each."
        )
    measurements, at = zip(*map(_fixed, datasets, each), strict=True)
    none = np.zeros((0, sum(map(len, datasets))))
    findings = [finding for data in datasets for finding in data.findings]
    for each_set, place in zip(datasets, at, strict=True):
        findings += mistaken_for_contents(each_set, np.asarray(place.truth))
    return Comparison(datasets, measurements, at, at, none, none, findings=findings)


def unpacked(prediction: Any) -> tuple[Array, Bins | None, Covariance | None]:
    """The values of an array, histogram or measurement, with its bins and covariance if any."""
    if isinstance(prediction, Measurement):
        return prediction.values, prediction.bins, prediction.covariance()
    if is_histogram(prediction) and prediction.variances() is None:
        return numbers(prediction.values(), "the prediction"), as_bins(tuple(prediction.axes)), None
    values, variances, bins = contents(prediction, "the prediction")
    return values, bins, None if variances is None else Covariance(variances.reshape(-1))


def _fixed(data: Measurement, given: Any) -> tuple[Measurement, Prediction]:
    """One prediction without parameters, and `data` with any uncertainty that it brings along."""
    values, bins, own = unpacked(given)
    needed = data.domain.bins
    if bins is not None and needed is not None and not needed.matches(bins):
        raise InputError(
            f"The prediction has {bins}, but the data need {needed} before any smearing. "
            "Fill it in those bins."
        )
    if isinstance(given, Measurement) and bins is not None and given.density != data.domain.density:
        values, own = _converted(given)
    at = data.predict(values)
    if at.values.ndim != 1:
        raise InputError(
            f"The prediction has shape {np.shape(values)}. Give one value for each bin; for "
            "several throws of a generator, use Universes."
        )
    if own is None:
        return data, at
    own = own if data.smearing is None else own.mapped(data.smearing.matrix)
    return data.with_sources({"the prediction": Settled.of(own)}), at


def _converted(prediction: Measurement) -> tuple[Array, Covariance]:
    """A density as contents, or contents as a density."""
    volumes = prediction._volumes("converted with")
    factors = volumes if prediction.density else 1 / volumes
    return prediction.values * factors, prediction.covariance().scaled(factors)


def _of_fit(fit: Fit, datasets: Sequence[Measurement]) -> Comparison:
    indices = [position_in(fit, data) for data in datasets]
    known = [index for index in indices if index is not None]
    if not known:
        return _of_new_data(fit, datasets)
    if len(set(known)) < len(datasets):
        raise InputError(
            "Some of these data sets were in the fit and some were not, or one is given twice. "
            "Diagnose them separately."
        )
    problem = fit.problem
    same = [_alike(data, fit.datasets[i]) for data, i in zip(datasets, known, strict=True)]
    triples = list(zip(datasets, known, same, strict=True))
    data = tuple(fit.datasets[i] if alike else given for given, i, alike in triples)
    measurements = tuple(
        problem.measurements[i] if alike else _with_model(given, fit, i)
        for given, i, alike in triples
    )
    parts = [
        problem.parts[i] if alike else part_like(problem, fit.theta, i, d)
        for d, i, alike in triples
    ]
    at, slopes = _linearised(parts, fit)
    spread, moved = [slopes[:0]], np.zeros(slopes.shape[1])
    constrained = [name for prior in fit.setup.priors for name in prior.names]
    for prior in fit.setup.priors:
        rows = slopes[[fit.free.index(name) for name in prior.names]]
        spread.append(_root(prior.covariance) @ rows)
        moved += ([fit.values[name] for name in prior.names] - prior.centre) @ rows
    whole = all(same) and len(known) == len(fit.datasets)
    measurements = tuple(map(_with_statistics, measurements, parts, [fit.theta] * len(parts)))
    return Comparison(
        data,
        measurements,
        at,
        tuple(Prediction(each.values) for each in data) if problem.published else at,
        np.concatenate(spread),
        slopes[[name not in constrained for name in fit.free]],
        moved,
        problem.shared,
        fitted=True,
        fit=fit if whole else None,
        throws=_throws([fit.models[index] for index in known], data, constrained),
        findings=[f for each in data for f in each.findings]
        + [f for index in known for f in getattr(fit.models[index], "findings", ())],
    )


def _of_new_data(fit: Fit, datasets: Sequence[Measurement]) -> Comparison:
    """Data that the fit has not seen: its result is the prior."""
    if len(datasets) != len(fit.models) and any(m is not fit.models[0] for m in fit.models):
        raise InputError(
            f"The fit has {len(fit.models)} models, and these data are not among its own. "
            "Give one data set for each model."
        )
    indices = range(len(datasets)) if len(datasets) == len(fit.models) else [0] * len(datasets)
    pairs = list(zip(datasets, indices, strict=True))
    problem = fit.repeatable()
    parts = [part_like(problem, fit.theta, i, data) for data, i in pairs]
    at, slopes = _linearised(parts, fit)
    modelled = (_with_model(data, fit, i) for data, i in pairs)
    note = Finding(
        "new_data",
        "info",
        "These are not the data that were fitted. They are taken as independent of those, and the "
        "uncertainty of the fit is added. To test part of the fitted data, use constrain or "
        "cross_validate.",
    )
    return Comparison(
        tuple(datasets),
        tuple(map(_with_statistics, modelled, parts, [fit.theta] * len(parts))),
        at,
        at,
        _root(fit.free_covariance) @ slopes,
        slopes[:0],
        shared=problem.shared,
        findings=[note, *(finding for data in datasets for finding in data.findings)],
    )


def position_in(fit: Fit, data: Measurement) -> int | None:
    """Which of the fit's data sets has these values. Reading or recovery makes new objects."""
    equal = [i for i, own in enumerate(fit.datasets) if np.array_equal(own.values, data.values)]
    return next((i for i in equal if fit.datasets[i] is data), equal[0] if equal else None)


def _alike(one: Measurement, other: Measurement) -> bool:
    if one is other:
        return True
    if (one.smearing is None) != (other.smearing is None) or (
        one.smearing is not None and not np.array_equal(one.smearing, np.asarray(other.smearing))
    ):
        return False
    probe = (one.errors > 0) / np.where(one.errors > 0, one.errors, 1)
    sums = [probe @ each.covariance().dot(probe) for each in (one, other)]
    return bool(
        np.isclose(sums[0], sums[1], 1e-3, 1e-6) and np.allclose(one.errors, other.errors, 1e-3, 0)
    )


def _with_model(data: Measurement, fit: Fit, index: int) -> Measurement:
    own = fit.models[index].own_sources(data, fit.models)
    return data.with_sources(own) if own else data


def _with_statistics(data: Measurement, part: Part, theta: Array) -> Measurement:
    """`data` with the statistics of its templates, which a fit keeps in its likelihood instead."""
    predictor = part.predictor
    if not isinstance(predictor, TemplatePredictor) or not predictor.noisy:
        return data
    variance = predictor.variance(part.placement.gather(theta))[0]
    if data.smearing is None:
        # A bin without simulated events has no prediction that could be tested.
        own = Covariance(variance + (predictor.events[0] == 0) * data.values**2)
    else:
        own = Covariance(variance).mapped(data.smearing.matrix)
    return data.with_sources({"the templates": Settled.of(own)})


def _linearised(parts: Sequence[Part], fit: Fit) -> tuple[tuple[Prediction, ...], Array]:
    each = [part.linearise(fit.theta) for part in parts]
    at = tuple(Prediction(at.values[0], np.asarray(at.truth)[0]) for at, _ in each)
    return at, np.concatenate([slopes[0] for _, slopes in each], axis=1)


def _root(covariance: Array) -> Array:
    """Rows of independent shifts of the parameters, each as near to one parameter as can be."""
    return np.asarray(square_root(correlation(covariance)) * np.sqrt(covariance.diagonal()))


def _throws(
    models: Sequence[Model], data: Sequence[Measurement], names: Sequence[str]
) -> Throws | None:
    """The universes behind the parameters `names`, if one set of throws serves all the data."""
    tunes = [m for m in models if isinstance(m, Universes) and m.method == "regression"]
    if len(tunes) < len(models) or not all(tunes[0].thrown_with(other) for other in tunes[1:]):
        return None
    if not {*names} <= {*tunes[0].names}:
        return None
    line = tunes[0].regression
    residuals = [model.residuals(each) for model, each in zip(tunes, data, strict=True)]
    scores = line.scores[:, [tunes[0].place(name) for name in names]]
    return Throws(scores, np.concatenate(residuals, axis=1), line.leverage, line.freedom)
