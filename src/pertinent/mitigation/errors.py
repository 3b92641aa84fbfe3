"""Mitigations that drop the data's correlations, or widen the model's uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pertinent.core.arrays import Array, frozen
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Independent, Motion, Poisson, Prediction, Source
from pertinent.mitigation.notes import checked, mitigated
from pertinent.models.settled import Settled
from pertinent.models.universes import Universes


@dataclass(frozen=True, eq=False)
class Uncorrelated(Source):
    """The variances of `source`, without its correlations."""

    source: Source

    @property
    def motion(self) -> Motion:
        return self.source.motion

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        return Covariance(self.source.covariance(at, data).diagonal())

    def without_functions(self, data: Array) -> Source:
        return Uncorrelated(self.source.without_functions(data))


def diagonal(data: Measurement) -> Measurement:
    """`data` without correlations between bins. Each source still follows the prediction.

    >>> import pertinent as pt
    >>> data = pt.Measurement([1.0, 2.0], [[0.04, 0.03], [0.03, 0.09]])
    >>> np.asarray(diagonal(data).covariance())
    array([[0.04, 0.  ],
           [0.  , 0.09]])
    """
    sources = {
        name: source if isinstance(source, Independent | Poisson) else Uncorrelated(source)
        for name, source in checked(data).uncertainty.items()
    }
    what = "correlations between bins were dropped, so the errors of a fit are not calibrated"
    return mitigated(data, what, uncertainty=sources)


def enlarge(model: Universes, factor: float = 2.0, names: Sequence[str] | None = None) -> Universes:
    """`model` with the priors of `names` wider by `factor`.

    By default all are, and so is what the regression leaves unexplained.
    """
    _check(model, factor)
    chosen = model.names if names is None else [names] if isinstance(names, str) else names
    widening = np.ones(len(model.names))
    widening[[model.place(name) for name in chosen]] = factor
    line = model.regression
    return model.changed(
        sigma=frozen(model.sigma * widening),
        widening=frozen(model.widening * widening),
        predictions=model.predictions
        if names is not None
        else frozen(model.predictions + (factor - 1) * line.residuals),
    )


def enlarge_for(data: Measurement, model: Universes, factor: float = 2.0) -> Measurement:
    """`data` with a source that makes the model's uncertainty `factor` times as large for it alone.

    The priors stay as they are, so other data sets of a joint fit do not feel it.
    """
    _check(model, factor)
    model.bind(checked(data).domain)
    extra = model.covariance().scaled(np.full(data.domain.size, np.sqrt(factor**2 - 1)))
    if data.smearing is not None:
        extra = extra.mapped(data.smearing.matrix)
    source = Settled(matrix=extra.dense()) if len(model) > len(data) else Settled.of(extra)
    what = f"model's uncertainty was enlarged {factor:g} times"
    return mitigated(data, what, uncertainty=with_source(data, "enlarged model", source))


def with_source(data: Measurement, name: str, source: Source) -> dict[str, Source]:
    """The sources of `data` and one more, which replaces none."""
    while name in data.uncertainty:
        name += " again"
    return {**data.uncertainty, name: source}


def _check(model: Universes, factor: float) -> None:
    if not isinstance(model, Universes):
        raise InputError(
            f"Only Universes have an uncertainty to enlarge, not {type(model).__name__}. "
            "Give other models wider priors."
        )
    if not 1 <= factor < np.inf:
        raise InputError(f"The factor enlarges, so it must be 1 or more, not {factor!r}.")
