"""A generator as a model: its predictions for random throws of its parameters."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core import parsing
from pertinent.core.arrays import Array, correlation, frozen, numbers, require
from pertinent.core.covariance import Covariance
from pertinent.core.display import Displayed, Summary, rounded
from pertinent.core.errors import InputError, listed, unknown
from pertinent.core.findings import Finding, ranked
from pertinent.core.lazy import lazy
from pertinent.core.matrices import checked_correlation
from pertinent.core.measurement import Measurement
from pertinent.core.smearing import Domain
from pertinent.core.sources import Source
from pertinent.core.statistics import chi2_p_value
from pertinent.models import universes_review as review
from pertinent.models.base import LinearPredictor, Model, Predictor, Prior
from pertinent.models.regression import Regression
from pertinent.models.settled import Settled

TuneMethod: TypeAlias = Literal["regression", "sample"]
ByName: TypeAlias = ArrayLike | Mapping[str, float]

SOURCE = "universes"
MOST_PARAMETERS = 5_000


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Universes(Displayed, Model):
    """Throws of a generator's `parameters`, ``(N, p)``, with their true-level `predictions`.

    `parameters` may be named columns; otherwise `names` names them. `centre`, `sigma` and
    `correlation` are the normal prior; what is left out is estimated from the throws. `nominal` is
    the generator's prediction without variations.

    By default the predictions are regressed on the parameters, and what the regression leaves
    becomes the source ``"universes"``. ``method="sample"`` is the conditional fit of
    arXiv:2509.17945, which starts from `nominal` and takes the throws' own covariance as the prior.
    """

    parameters: Array
    predictions: Array
    names: tuple[str, ...]
    nominal: Array | None
    centre: Array
    sigma: Array
    correlation: Array | None
    method: TuneMethod
    declared: bool
    widening: Array

    def __init__(
        self,
        parameters: ArrayLike | Mapping[str, ArrayLike],
        predictions: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        nominal: ArrayLike | None = None,
        centre: ByName | None = None,
        sigma: ByName | None = None,
        correlation: ArrayLike | None = None,
        method: TuneMethod = "regression",
    ) -> None:
        if method not in get_args(TuneMethod):
            raise unknown("method", method, get_args(TuneMethod))
        throws, labels = _named_throws(parameters, names)
        rows = numbers(predictions, "the predictions (universe, bin)")
        if rows.ndim == 0 or len(rows) != len(throws) or not rows.size:
            raise InputError(
                f"There are {len(throws)} universes, but the predictions have shape {rows.shape}. "
                "Give one row for each universe: transpose them if they are columns."
            )
        shape = rows.shape[1:] or (1,)
        self._set(
            parameters=throws,
            predictions=rows.reshape(len(rows), -1),
            names=labels,
            nominal=None if nominal is None else parsing.column(shape, nominal, "nominal values"),
            centre=_by_name(centre, labels, throws.mean(axis=0), "centre"),
            sigma=_by_name(sigma, labels, throws.std(axis=0, ddof=1), "sigma"),
            correlation=None if correlation is None else checked_correlation(correlation),
            method=method,
            declared=centre is not None and sigma is not None,
            widening=frozen(np.ones(len(labels))),
        )
        require(self.sigma > 0, self.sigma, "sigma", "Give a positive width, or fix the parameter.")
        if self.correlation is None:
            self._set(correlation=_evident_correlation(self.regression))
        elif len(self.correlation) != len(labels):
            raise InputError(
                f"There are {len(labels)} parameters, but the correlation has "
                f"{len(self.correlation)} rows. Give one for each."
            )
        if method == "sample":
            self._set(**_sampled(self.regression.spread))

    def __len__(self) -> int:
        return len(self.parameters)

    @lazy
    def regression(self) -> Regression:
        """The line through the throws."""
        return Regression.of(self.parameters, self.predictions, self.names)

    @lazy
    def central(self) -> Array:
        """The true-level prediction at the prior's centre."""
        if self.method == "regression":
            return frozen(self.regression.at(self.centre))
        return self.regression.mean if self.nominal is None else self.nominal

    @lazy
    def prior(self) -> Prior:
        """What is known of the parameters before a tune."""
        if self.correlation is None:
            return Prior(self.names, self.centre, self.sigma)
        return Prior(self.names, self.centre, self.correlation * np.outer(self.sigma, self.sigma))

    @property
    def divisor(self) -> int:
        """What the residuals' sum of squares is divided by."""
        return self.regression.freedom if self.method == "regression" else len(self)

    def covariance(self) -> Covariance:
        """The covariance of the true-level prediction before a tune."""
        linear = np.linalg.cholesky(self.prior.covariance).T @ self.regression.slopes
        left = self.regression.residuals / np.sqrt(self.divisor)
        return Covariance(shifts=np.concatenate([linear, left]))

    @lazy
    def findings(self) -> tuple[Finding, ...]:
        """What spoils a tune with these throws, whatever the data."""
        return ranked(review.of_throws(self))

    @lazy
    def extremes(self) -> Array:
        """The smallest and the largest of the predictions, as two rows."""
        sizes = np.einsum("in,in->i", self.predictions, self.predictions)
        return self.predictions[[sizes.argmin(), sizes.argmax()]]

    def select(self, mask: ArrayLike | slice) -> "Universes":
        """The same throws for some of the bins, by a mask, indices or a slice."""
        index = parsing.index_for(self.predictions.shape[1], mask)
        return self.changed(
            predictions=frozen(self.predictions[:, index]),
            nominal=None if self.nominal is None else frozen(self.nominal[index]),
        )

    def only(self, names: Sequence[str]) -> "Universes":
        """A tune of some parameters. What the others do stays, as part of the source."""
        index = [self.place(name) for name in ([names] if isinstance(names, str) else names)]
        widened = {"sigma": self.sigma[index], "widening": self.widening[index]}
        return Universes(
            self.parameters[:, index],
            self.predictions,
            names=[self.names[i] for i in index],
            nominal=self.nominal,
            centre=self.centre[index],
            sigma=self.sigma[index],
            correlation=None if self.correlation is None else self.correlation[index][:, index],
            method=self.method,
        ).changed(declared=self.declared, **widened)

    def place(self, name: str) -> int:
        """The column of a parameter."""
        if name not in self.names:
            raise unknown("parameter", name, self.names)
        return self.names.index(name)

    def thrown_with(self, other: Model) -> bool:
        """Whether `other` holds predictions for the very same throws, in the same order."""
        if other is self:
            return True
        if not isinstance(other, Universes) or len(other) != len(self):
            return False
        if set(other.names) != set(self.names):
            return False
        theirs = other.parameters[:, [other.names.index(name) for name in self.names]]
        # The tolerance is for throws that went through single precision or a printed table.
        return bool(np.all(np.abs(theirs - self.parameters) <= 1e-3 * self.sigma))

    def bind(self, domain: Domain) -> Predictor:
        if domain.size != self.predictions.shape[1]:
            raise InputError(
                f"The universes predict {self.predictions.shape[1]} bins, but the data need "
                f"{domain.size}, before any smearing. Use Universes.select to match a selection."
            )
        slopes = self.regression.slopes
        return LinearPredictor(self.names, slopes, self.central - self.centre @ slopes)

    def describe(self) -> str:
        count = len(self.names)
        return f"{len(self)} universes of {count} parameter{'s' * (count > 1)} ({self.method})"

    def default_start(self, data: Measurement) -> Mapping[str, float]:
        return dict(zip(self.names, self.centre.tolist(), strict=True))

    def default_prior(self) -> Prior:
        return self.prior

    def residuals(self, data: Measurement) -> Array:
        """What the regression misses of each universe, smeared like `data`."""
        rows = self.regression.residuals
        return rows if data.smearing is None else np.asarray(rows @ data.smearing.matrix.T)

    def own_sources(self, data: Measurement, models: Sequence[Model] = ()) -> Mapping[str, Source]:
        self.bind(data.domain)
        if not isinstance(data.uncertainty.get(SOURCE), Settled | None):
            raise InputError(f"The name {SOURCE!r} is the model's. Rename that source of the data.")
        review.require_same_units(self, data)
        common = self.common_sources(models)
        if common or len(self) < len(data):
            rows = self._common_rows(models) if common else self.regression.residuals
            scatter = Covariance(shifts=rows / np.sqrt(self.divisor))
        else:
            rows = self.regression.residuals
            scatter = Covariance(matrix=rows.T @ rows / self.divisor)
        if data.smearing is not None:
            scatter = scatter.mapped(data.smearing.matrix)
        return {common[0] if common else SOURCE: Settled.of(scatter)}

    def _common_rows(self, models: Sequence[Model]) -> Array:
        """The residuals, in no more rows than the models with these throws have bins together."""
        alike = [m for m in models if isinstance(m, Universes) and self.thrown_with(m)]
        sizes = [model.predictions.shape[1] for model in alike]
        if sum(sizes) >= len(self):
            return self.regression.residuals
        root = np.linalg.qr(np.hstack([model.regression.residuals for model in alike]), mode="r")
        return np.split(root, np.cumsum(sizes), axis=1)[alike.index(self)]

    def common_sources(self, models: Sequence[Model]) -> Sequence[str]:
        alike = [index for index, model in enumerate(models) if self.thrown_with(model)]
        if len(alike) < 2:
            return ()
        others = sum(isinstance(model, Universes) for model in models) > len(alike)
        return (f"{SOURCE} of data sets {listed(alike)}" if others else SOURCE,)

    def review(self, fit: Any, index: int) -> list[Finding]:
        return [*self.findings, *review.of_tune(self, fit, index)]

    def summary(self) -> Summary:
        low, high = self.parameters.min(axis=0), self.parameters.max(axis=0)
        rows = [
            (name, rounded(self.centre[i], self.sigma[i]), f"{low[i]:.3g} to {high[i]:.3g}")
            for i, name in enumerate(self.names)
        ]
        title = f"{self.describe()}, {self.predictions.shape[1]} bins"
        return Summary(title, (), ("parameter", "prior", "thrown"), rows, self.findings)


def _named_throws(given: Any, names: Sequence[str] | None) -> tuple[Array, tuple[str, ...]]:
    if hasattr(given, "keys"):
        columns = list(given.keys())
        for name in () if names is None else names:
            if name not in columns:
                raise unknown("parameter", name, map(str, columns))
        names = columns if names is None else names
        throws = numbers([given[name] for name in names], "the parameters (parameter, universe)").T
    else:
        throws = numbers(given, "the parameters (universe, parameter)")
    throws = throws[:, None] if throws.ndim == 1 else throws
    if throws.ndim != 2 or not throws.size:
        raise InputError(f"Give the parameters with one universe a row, not as {throws.shape}.")
    count, size = throws.shape
    if names is None:
        names = [f"p{i}" for i in range(size)]
    labels = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(labels) != size:
        raise InputError(
            f"There are {len(labels)} names, but the parameters have shape {throws.shape}. "
            "Give one row for each universe and one name for each column."
        )
    if repeated := [name for name, times in Counter(labels).items() if times > 1]:
        raise InputError(f"More than one parameter is named {listed(repeated)}. Rename them.")
    if size > MOST_PARAMETERS:
        raise InputError(f"Universes may have {MOST_PARAMETERS:,} parameters, not {size:,}.")
    if count < size + 2:
        raise InputError(
            f"{count} universes cannot tell the effects of {size} parameters apart. Throw at least "
            f"{size + 2}, or give only the parameters that matter: what the others do is then "
            "kept as an uncertainty. If the universes are columns, transpose them."
        )
    if still := [labels[i] for i in np.flatnonzero(np.ptp(throws, axis=0) == 0)]:
        raise InputError(
            f"Every universe has the same value of {listed(still)}, so it cannot be tuned. "
            "Leave it out."
        )
    return throws, labels


def _by_name(given: Any, names: tuple[str, ...], estimate: Array, what: str) -> Array:
    if given is None:
        return frozen(estimate)
    if hasattr(given, "keys"):
        entries = dict(given)
        for name in entries:
            if name not in names:
                raise unknown(f"parameter in {what}", name, names)
        given = [entries.get(name, value) for name, value in zip(names, estimate, strict=True)]
    array = numbers(given, what)
    if array.shape not in ((), (len(names),)):
        raise InputError(
            f"There are {len(names)} parameters, but {what} has shape {array.shape}. "
            "Give one number, one for each parameter, or a dict by name."
        )
    return np.broadcast_to(array, (len(names),))


def _evident_correlation(regression: Regression) -> Array | None:
    """The throws' correlations if chance cannot explain them. Chance ones would move the dials."""
    count, size = regression.scores.shape
    sample = correlation(regression.spread)
    pairs = sample[np.triu_indices(size, 1)]
    if not pairs.size:
        return None
    squares = max(count - 3, 1) * np.arctanh(pairs) ** 2
    total = (count - 1) * float(pairs @ pairs)
    # Within three standard deviations of its mean a χ² is no surprise, and its tail is dear.
    usual = total < pairs.size + 3 * np.sqrt(2 * pairs.size)
    together = 1.0 if usual else chi2_p_value(total, pairs.size) or 0.0
    alone = (chi2_p_value(squares.max(), 1) or 0.0) * pairs.size
    return frozen(sample) if min(together, alone) < 1e-5 else None


def _sampled(covariance: Array) -> dict[str, Array]:
    sigma = frozen(np.sqrt(covariance.diagonal()))
    return {"sigma": sigma, "correlation": frozen(correlation(covariance))}
