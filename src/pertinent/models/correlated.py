"""A cause of uncertainty that moves both the data and the prediction, such as the flux."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide, frozen, numbers
from pertinent.core.batch import Uncertainty
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.core.matrices import checked_covariance
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Motion, Prediction, Shared, Source
from pertinent.core.whitening import transposed
from pertinent.models.settled import plain


@dataclass(frozen=True, eq=False)
class Difference(Source):
    """The uncertainty of data − prediction, where `sources` of the data go with the prediction's.

    `measured` is their covariance at the data, `predicted` that of the smeared prediction, and
    `cross` is data × prediction. The data's errors follow the prediction; all correlations stay.
    """

    sources: Mapping[str, Source]
    measured: Array
    predicted: Array
    cross: Array

    @property
    def motion(self) -> Motion:
        return "fixed" if all(s.motion == "fixed" for s in self.sources.values()) else "other"

    @lazy
    def _errors(self) -> Array:
        return np.sqrt(self.measured.diagonal())

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        variance = Uncertainty(self.sources, data).covariance(at).diagonal()
        scale = divide(np.sqrt(variance), self._errors)[..., :, None]
        cross = scale * self.cross
        own = scale * self.measured * transposed(scale)
        return Covariance(matrix=own + self.predicted - cross - transposed(cross))

    def without_functions(self, data: Array) -> Source:
        return self.changed(sources={n: s.without_functions(data) for n, s in self.sources.items()})


def correlate(
    data: Measurement,
    source: str | Sequence[str] | None = None,
    *,
    shifts: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
    cross: ArrayLike | None = None,
) -> Measurement:
    """`data` with the uncertainty of data − prediction, when one cause moves both.

    `source` names the data's sources that have this cause; by default any may. Give either the
    true-level prediction's `covariance` from it, ``(t, t)``, with the `cross` covariance of data
    and prediction, ``(n, t)``; or, for one `Shared` source, the `shifts` that its parameters
    cause in the prediction, ``(t,)`` or ``(t, k)``.

    >>> import pertinent as pt
    >>> data = pt.Measurement([10.0, 20.0], {"stat": [0.4, 0.4], "flux": pt.Shared([1.0, 2.0])})
    >>> correlate(data, "flux", shifts=[0.7, 2.0]).errors
    array([0.5, 0.4])
    """
    named = [source] if isinstance(source, str) else source
    names = list(data.uncertainty if named is None else named)
    measured = data.covariance(sources=names)
    sources = {name: data.uncertainty[name] for name in names}
    fold = None if data.smearing is None else data.smearing.matrix
    if shifts is not None and covariance is None and cross is None:
        joined = _from_shifts(data, sources, measured, numbers(shifts, "the prediction's shifts"))
    elif shifts is None and covariance is not None and cross is not None:
        own = checked_covariance(covariance, "the prediction's covariance")[0]
        between = numbers(cross, "the cross covariance")
        size = data.domain.size
        if own.size != size or between.shape != (len(data), size):
            raise InputError(
                f"The prediction's covariance must be {size} × {size} and the cross covariance "
                f"{len(data)} × {size} (data × prediction), not {own.shape} and {between.shape}."
            )
        if fold is not None:
            own, between = own.mapped(fold), between @ fold.T
        joined = _checked(Difference(sources, measured.dense(), own.dense(), between))
    else:
        raise InputError("Give either shifts, or both covariance and cross.")
    kept = {name: s for name, s in data.uncertainty.items() if name not in sources}
    note = Finding(
        "correlated_prediction",
        "info",
        f"The prediction is correlated with {listed(map(repr, names))}, so these errors are those "
        "of data minus prediction.",
    )
    kept[" + ".join(names)] = joined
    return plain(data, uncertainty=kept, findings=(*data.findings, note))


def _from_shifts(
    data: Measurement, sources: Mapping[str, Source], measured: Covariance, shifts: Array
) -> Source:
    if len(sources) != 1 or not measured.low_rank or measured.shifts is None:
        raise InputError(
            "Shifts of the prediction go with one Shared source of the data. Name it, or give "
            "covariance and cross instead."
        )
    columns = shifts[:, None] if shifts.ndim == 1 else shifts
    needed = (data.domain.size, len(measured.shifts))
    if columns.shape != needed:
        raise InputError(
            f"The prediction's shifts have shape {shifts.shape}, but {needed} is needed: one row "
            f"for each true bin, and one column for each parameter of {listed(map(repr, sources))}."
        )
    if data.smearing is not None:
        columns = data.smearing.matrix @ columns
    (source,) = sources.values()
    values = data.values
    if isinstance(source, Shared):
        slopes = None if source.motion == "fixed" else source.slope_rows(values, values).T
        difference = frozen(source.rows(values, values).T - columns)
        return source.changed(shifts=difference, slopes=slopes, relative=False)
    mixing = getattr(getattr(source, "source", None), "mixing", None)
    rows = columns.T if mixing is None else mixing @ columns.T
    return Difference(sources, measured.dense(), rows.T @ rows, measured.shifts.T @ rows)


def _checked(difference: Difference) -> Difference:
    whole = np.block(
        [[difference.measured, difference.cross], [difference.cross.T, difference.predicted]]
    )
    try:
        checked_covariance(whole, "the joint covariance")
    except InputError:
        raise InputError(
            f"The cross covariance is larger than {listed(map(repr, difference.sources))} and the "
            "prediction's covariance allow. Check its units, that it is data × prediction and not "
            "the transpose, and that the right sources are named."
        ) from None
    return difference
