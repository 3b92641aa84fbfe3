"""Simulated events and histograms, tallied into matched, missed and fake."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core import parsing
from pertinent.core.arrays import Array, numbers, require
from pertinent.core.binning import Bins, as_bins
from pertinent.core.errors import InputError, unknown
from pertinent.core.histograms import contents, is_histogram

Flow: TypeAlias = Literal["auto", "add", "ignore"]

MOST_CELLS = 200_000_000
_CHUNK = 1 << 18
# Below this share of the matched events, a difference of sums is single-precision rounding.
_ROUNDING = 1e-5


class Sums(NamedTuple):
    """Sums of weights, and of their squares where those are known."""

    values: Array
    variances: Array | None

    def summed(self, axis: int) -> "Sums":
        """Along one axis."""
        spread = None if self.variances is None else self.variances.sum(axis=axis)
        return Sums(self.values.sum(axis=axis), spread)

    def plus(self, other: "Sums", sign: int = 1) -> "Sums":
        """With the events of `other` added, or taken out."""
        values = self.values + sign * other.values
        if self.variances is None or other.variances is None:
            return Sums(values, None)
        return Sums(values, np.maximum(self.variances + sign * other.variances, 0))


class Tally(NamedTuple):
    """A whole simulation."""

    matched: Sums
    missed: Sums
    fakes: Sums
    truth_bins: Bins | None
    reco_bins: Bins | None


def laid_out(
    array: Array, truth_bins: Any, reco_bins: Any
) -> tuple[Array, Bins | None, Bins | None]:
    """A reco × truth array as a matrix, with its truth and reco bins."""
    truth = None if truth_bins is None else as_bins(truth_bins)
    reco = None if reco_bins is None else as_bins(reco_bins)
    if truth is not None and reco is not None and array.shape == reco.shape + truth.shape:
        array = array.reshape(len(reco), len(truth))
    if array.ndim != 2 or not array.size:
        raise InputError(
            f"A response of shape {array.shape} is no matrix. Give it as reco × truth, or with "
            "the reco axes first and both truth_bins and reco_bins."
        )
    for bins, size, side in ((reco, len(array), "reco"), (truth, array.shape[1], "truth")):
        if bins is not None and len(bins) != size:
            raise InputError(
                f"The response is {len(array)} × {array.shape[1]}, but there are {len(bins)} "
                f"{side} bins. It must be reco × truth: transpose it if it is not."
            )
    return array, truth, reco


def vector(given: ArrayLike, bins: Bins | None, size: int, what: str) -> Array:
    """One number for each of `size` bins, flat or in the shape of their grid."""
    return parsing.column((size,) if bins is None else bins.shape, given, what)


def from_histograms(
    both: tuple[Any, ArrayLike | None],
    truth_only: tuple[Any, ArrayLike | None, Any],
    reco_only: tuple[Any, ArrayLike | None, Any],
    truth_bins: Any,
    reco_bins: Any,
    flow: Flow,
) -> Tally:
    """The tally of (matched, variance), and of (rest, variance, total) at each level."""
    if flow not in ("auto", "add", "ignore"):
        raise unknown("flow", flow, ("auto", "add", "ignore"))
    values, stored, grid = contents(both[0], "the matched counts")
    truth_bins = _bins_of(truth_bins, truth_only[0], truth_only[2])
    reco_bins = _bins_of(reco_bins, reco_only[0], reco_only[2])
    reco_axes = 1
    if grid is not None:
        reco_axes, truth_bins, reco_bins = _split(grid, truth_bins, reco_bins)
    matrix, truth, reco = laid_out(values, truth_bins, reco_bins)
    matched = _sums(matrix, stored if both[1] is None else both[1], "matched")
    lost, stray = _flow_bins(both[0], reco_axes) if flow != "ignore" else (None, None)
    missed = _rest(truth_only, matched.summed(0), lost, truth, flow, ("missed", "generated"))
    fakes = _rest(reco_only, matched.summed(1), stray, reco, flow, ("fakes", "reconstructed"))
    return Tally(matched, missed, fakes, truth, reco)


def _bins_of(bins: Any, *histograms: Any) -> Bins | None:
    own = (tuple(h.axes) for h in histograms if is_histogram(h))
    given = next(own, None) if bins is None else bins
    return None if given is None else as_bins(given)


def _split(grid: Bins, truth: Bins | None, reco: Bins | None) -> tuple[int, Bins, Bins]:
    """The number of reco axes of a histogram of both levels, and the bins of each level."""
    assert grid.edges is not None
    count = grid.ndim // 2
    if grid.ndim > 2 and reco is not None:
        count = reco.ndim
    elif grid.ndim > 2 and truth is not None:
        count = grid.ndim - truth.ndim
    elif grid.ndim % 2:
        raise InputError(
            f"The matched histogram has {grid.ndim} axes. It needs the reco axes, then the truth "
            "axes; if they differ in number, give reco_bins too."
        )
    sides = []
    for given, edges, side in (
        (truth, grid.edges[count:], "truth"),
        (reco, grid.edges[:count], "reco"),
    ):
        own = Bins.grid(*edges)
        # An axis of bin numbers stands for any bins, as when several dimensions are unrolled.
        numbered = own.ndim == 1 and np.all(own.volumes == 1) and abs(edges[0][0]) <= 1
        if given is not None and not given.matches(own) and not numbered:
            raise InputError(
                f"The {side} bins are {given}, but the matched histogram has {own} there. Its "
                "reco axes must come first, then its truth axes, with the same edges."
            )
        sides.append(own if given is None else given)
    return count, sides[0], sides[1]


def _sums(values: Array, variances: ArrayLike | None, name: str) -> Sums:
    if variances is None:
        remedy = f"For weighted events, give {name}_variance."
        require(values >= 0, values, f"the {name} counts", remedy)
        return Sums(values, values if np.array_equal(values, np.round(values)) else None)
    spread = numbers(variances, f"the {name} variances")
    if spread.size != values.size or (spread.ndim == values.ndim and spread.shape != values.shape):
        raise InputError(
            f"The {name} counts have shape {values.shape}, but their variances {spread.shape}. "
            "Give one variance for each count."
        )
    require(spread >= 0, spread, f"the {name} variances", "A variance cannot be negative.")
    return Sums(values, spread.reshape(values.shape))


def _flow_bins(histogram: Any, reco_axes: int) -> tuple[Sums | None, Sums | None]:
    """The events of a histogram that are in range at truth level only, and at reco level only."""
    if not is_histogram(histogram):
        return None, None
    try:
        whole = np.array([histogram.values(flow=True), histogram.variances(flow=True)], dtype=float)
    except TypeError:  # the UHI protocol itself has no flow bins
        return None, None
    inner = []
    for axis, extent in zip(histogram.axes, whole.shape[1:], strict=True):
        first = int(getattr(axis.traits, "underflow", extent > len(axis)))
        inner.append(slice(first, first + len(axis)))
    whole[(slice(None), *inner)] = 0
    everything = (slice(None),) * (1 + reco_axes)
    lost = whole[(*everything, *inner[reco_axes:])].sum(axis=tuple(range(1, 1 + reco_axes)))
    stray = whole[(slice(None), *inner[:reco_axes])].sum(
        axis=tuple(range(1 + reco_axes, whole.ndim))
    )
    return Sums(*lost.reshape(2, -1)), Sums(*stray.reshape(2, -1))


def _rest(
    given: tuple[Any, ArrayLike | None, Any],
    matched: Sums,
    outside: Sums | None,
    bins: Bins | None,
    flow: Flow,
    names: tuple[str, str],
) -> Sums:
    """The events of one level that are not matched."""
    rest, variances, total = given
    size, name = len(matched.values), names[total is not None]
    if rest is not None and total is not None:
        raise InputError(f"Give {names[0]} or {names[1]}, not both: one follows from the other.")
    if rest is None and total is None:
        return outside or Sums(np.zeros(size), np.zeros(size))
    values, stored, own = contents(rest if total is None else total, f"the {name} counts")
    if own is not None and bins is not None and own.ndim == bins.ndim and not own.matches(bins):
        raise InputError(f"The {name} histogram has {own}, but its level has {bins}. Rebin it.")
    values = vector(values, bins, size, f"{name} counts")
    if total is not None:
        whole = _sums(values, stored, name)
        # Negative weights may leave the total below its part; their squares cannot.
        signed = whole.variances is not None and matched.variances is not None
        large, small = (
            (whole[signed], matched[signed]) if stored is not None else (values, matched[0])
        )
        assert large is not None and small is not None
        remedy = (
            f"That is less than the matched events there. Give all {name} events, or {names[0]}."
        )
        require((large >= small * (1 - _ROUNDING)) | (values >= matched[0]), values, name, remedy)
        left = whole.plus(matched, -1)
        noise = np.abs(left.values) <= 1e-12 * np.abs(values)
        left = left._replace(values=np.where(noise, 0.0, left.values))
        return left if variances is None else _sums(left.values, variances, names[0])
    sums = _sums(values, stored if variances is None else variances, name)
    if outside is None or not outside.values.any():
        return sums
    if flow == "add":
        return sums.plus(outside)
    if np.allclose(outside.values, values, rtol=_ROUNDING, atol=0):
        return sums
    raise InputError(
        f"The flow bins of the matched histogram hold {outside.values.sum():g} events that belong "
        f"to {name}, and {name} may or may not count them already. Say flow='ignore' if it does, "
        f"flow='add' if it does not, or give {names[1]} instead."
    )


def from_events(chunks: Iterable[Sequence[Any]], truth_bins: Bins, reco_bins: Bins) -> Tally:
    """The tally of chunks of (truth, reco, weights, reco weights); the weights may be absent."""
    shape = (len(reco_bins) + 1, len(truth_bins) + 1)
    cells = math.prod(shape)
    if cells > MOST_CELLS:
        raise InputError(f"A response may have {MOST_CELLS:,} cells at most. Use fewer bins.")
    # Row and column 0 take the events that are not there at that level.
    table = np.zeros((2, cells))

    def add(cell: Array, weights: Array | None) -> None:
        if weights is None:
            table[:] += np.bincount(cell, minlength=cells)
        else:
            table[0] += np.bincount(cell, weights, cells)
            table[1] += np.bincount(cell, weights * weights, cells)

    seen = 0
    for truth, reco, weights, reco_weights in _pieces(chunks, max(_CHUNK, cells // 4)):
        column, row = truth_bins.locate(truth) + 1, reco_bins.locate(reco) + 1
        if reco_weights is not None:
            reco_weights = np.where(row > 0, reco_weights, 0.0)
        for given in (weights, reco_weights):
            if given is not None and not np.isfinite(given).all():
                event = int(np.argmin(np.isfinite(given)))
                raise InputError(
                    f"Event {seen + event} has the weight {given[event]}. Correct it, or leave "
                    "that event out."
                )
        add(row * shape[1] + column, weights if reco_weights is None else reco_weights)
        if reco_weights is not None:
            add(column, (1.0 if weights is None else weights) - reco_weights)
        seen += len(row)
    grid = table.reshape(2, *shape)
    parts = grid[:, 1:, 1:], grid[:, 0, 1:], grid[:, 1:, 0]
    matched, missed, fakes = (Sums(*part.copy()) for part in parts)
    return Tally(matched, missed, fakes, truth_bins, reco_bins)


def _pieces(chunks: Iterable[Sequence[Any]], size: int) -> Iterator[list[Any]]:
    """The chunks as float arrays, cut small enough that no temporary grows with their length."""
    names = ("truth", "reco", "weights", "reco_weights")
    for chunk in chunks:
        if not 2 <= len(chunk) <= 4:
            raise InputError("Give each chunk as (truth, reco), followed by weights if it has any.")
        parts = [_columns(part, name) for part, name in zip(chunk, names, strict=False)]
        parts += [[]] * (4 - len(parts))
        lengths = {(n, len(c)) for n, part in zip(names, parts, strict=True) for c in part}
        count = max(length for _, length in lengths)
        if any(length != count for _, length in lengths):
            found = ", ".join(f"{length} in {name}" for name, length in sorted(lengths))
            raise InputError(
                f"The numbers of events differ: {found}. Give one entry for every event at both "
                "levels, with NaN where it is not there."
            )
        for start in range(0, count, size):
            yield [_piece(part, slice(start, start + size)) for part in parts]


def _columns(given: Any, name: str) -> list[Array]:
    if given is None:
        return []
    several = isinstance(given, tuple) and len(given) and np.ndim(given[0]) == 1
    columns = [np.asanyarray(column) for column in (given if several else [given])]
    for column in columns:
        if column.dtype.kind not in "fiub" or not 1 <= column.ndim <= 2 - ("weights" in name):
            raise InputError(
                f"Give {name} as numbers, one entry for each event, not as {column.dtype} of "
                f"shape {column.shape}. Use NaN for an event that is not there."
            )
    return columns


def _piece(columns: list[Array], events: slice) -> Array | None:
    parts = [np.ma.filled(column[events].astype(float, copy=False), np.nan) for column in columns]
    return np.column_stack(parts) if len(parts) > 1 else next(iter(parts), None)
