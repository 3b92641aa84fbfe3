"""Quantile mapping: rescale each eigenmode until the modes' χ² follow a χ²(1) distribution."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pertinent.checks.eigenmodes import Basis, BasisName, quantiles
from pertinent.core.arrays import Array
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding
from pertinent.core.measurement import Measurement
from pertinent.mitigation.errors import with_source
from pertinent.mitigation.notes import checked, mitigated
from pertinent.models.settled import Settled
from pertinent.studies.comparison import compare
from pertinent.studies.tension import Tension

_SOURCE = "quantile mapping"
_MOST_SHRINKING = 0.99


def quantile_map(
    data: Measurement,
    model: Any,
    *,
    strict: bool = False,
    prefer: Mapping[int, float] | None = None,
    basis: BasisName = "covariance",
) -> Measurement:
    """`data` with errors that describe its tension with `model` (arXiv:2509.17945, section V.3).

    `model` is anything that `diagnose` takes as a prediction. Errors are only enlarged, unless
    `strict`. `prefer` divides the error of some modes by a factor before they are ranked, which
    gives them more weight in a fit; mode 0 has the largest variance.
    """
    if basis == "bins":
        raise InputError("Quantile mapping needs eigenmodes: use 'covariance' or 'correlation'.")
    comparison = compare(checked(data), model)
    tension = Tension(comparison, basis)
    pulls = tension.modes.pulls
    tested = np.flatnonzero(tension.tested)
    chi2 = (pulls * _preferences(prefer or {}, len(pulls)))[tested] ** 2
    scale = np.ones(len(pulls))
    scale[tested] = np.maximum(pulls[tested] ** 2 / quantiles(chi2), 0.0 if strict else 1.0)
    what = (
        f"errors of {np.count_nonzero(scale != 1)} of {len(scale)} modes were quantile mapped, by "
        f"factors up to {np.sqrt(scale.max()):.3g}, so χ² is no longer a test"
    )
    # Recovery may have moved sources, and the mapping belongs to them as they were tested.
    (tested_data,) = comparison.data
    if scale.min() >= 1:
        added = _rows(tension.basis, scale - 1)
        sources = with_source(tested_data, _SOURCE, Settled(matrix=added.T @ added))
        return mitigated(tested_data, what, uncertainty=sources)
    what += "; all sources were merged into one" * (len(data.uncertainty) > 1)
    own = tested_data.covariance(comparison.at[0])
    matrix, limited = _shrunk(own, tension.basis, scale)
    notes = [_limit_finding(limited)] if limited else []
    return mitigated(tested_data, what, *notes, uncertainty={_SOURCE: Settled(matrix=matrix)})


def reorder(
    data: Measurement,
    model: Any,
    prefer: Mapping[int, float] | None = None,
    *,
    strict: bool = False,
    basis: BasisName = "covariance",
) -> Measurement:
    """`quantile_map` after uncertainty reordering; by default the first mode's error is halved."""
    return quantile_map(data, model, strict=strict, prefer=prefer or {0: 2.0}, basis=basis)


def _preferences(prefer: Mapping[int, float], count: int) -> Array:
    factors = np.ones(count)
    for mode, factor in prefer.items():
        if mode not in range(count) or not 0 < factor < np.inf:
            raise InputError(
                f"prefer gives modes, from 0 to {count - 1}, each a positive factor, as in "
                f"{{0: 2}}, not {mode!r}: {factor!r}."
            )
        factors[int(mode)] = factor
    return factors


def _rows(basis: Basis, amounts: Array) -> Array:
    return np.asarray(basis.shifts() * np.sqrt(np.maximum(amounts, 0))[:, None])


def _shrunk(own: Covariance, basis: Basis, scale: Array) -> tuple[Array, list[int]]:
    """The data's covariance after the mapping, and the modes that could not shrink all the way.

    A mode's variance is partly the model's, and only the data's part can be taken away.
    """
    added, removed = _rows(basis, scale - 1), _rows(basis, 1 - scale)
    enlarged = Covariance(matrix=own.dense() + added.T @ added)
    modes = [int(mode) for mode in np.argsort(-scale) if scale[mode] < 1]
    solved = enlarged.solve(removed[modes])
    # With singular data, a mode can have a part in which the data have no variance to give.
    inside = np.isclose(enlarged.dot(solved), removed[modes], 0, 1e-4 * enlarged.diagonal() ** 0.5)
    gram, limited = removed[modes] @ solved.T, []
    for index, mode in enumerate(modes):
        taken = gram[index, index]
        share = (1.0 if taken < 1 - 1e-9 else _MOST_SHRINKING / taken) * inside[index].all()
        if share < 1:
            limited.append(mode)
        removed[mode] *= np.sqrt(share)
        gram += np.outer(gram[index], gram[index]) * (share / (1 - share * taken))
    return enlarged.dense() - removed.T @ removed, sorted(limited)


def _limit_finding(modes: list[int]) -> Finding:
    return Finding(
        "mapping_limited",
        "warning",
        f"Mode{'s' * (len(modes) > 1)} {listed(modes, 6)} could not shrink as far as the mapping "
        "asks, because the data would be left with a negative variance. They stopped short of "
        "that. Mapping that only enlarges has no such limit.",
        {"modes": tuple(modes)},
    )
