"""How a detector turns a true spectrum into reconstructed counts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core import parsing, response_input
from pertinent.core.arrays import Array, divide, frozen, numbers, require
from pertinent.core.binning import Bins, as_bins
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.core.records import Record
from pertinent.core.response_input import Flow, Tally
from pertinent.core.smearing import Domain
from pertinent.core.sources import Source


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Response(Displayed, Record):
    """The expected reconstructed contents for one true event: reco × truth, efficiency included.

    `simulated` is the true spectrum of the simulation, or any default spectrum: methods start
    from it and regularise toward its shape. `uncertainty` names reco-level sources that come
    with the response. A matrix given here is exact; `from_counts` and `from_events` keep the
    simulation's statistics and its fakes.

    >>> Response.from_counts([[80, 10], [10, 70]], missed=[10, 20]).efficiency
    array([0.9, 0.8])
    """

    matrix: Array
    truth_bins: Bins | None
    reco_bins: Bins | None
    simulated: Array | None
    matched_variance: Array | None
    missed_variance: Array | None
    fakes: Array | None
    fakes_variance: Array | None
    scale: float | None
    uncertainty: Mapping[str, Source]
    findings: tuple[Finding, ...]

    def __init__(
        self,
        matrix: ArrayLike,
        *,
        truth_bins: Any = None,
        reco_bins: Any = None,
        simulated: ArrayLike | None = None,
        uncertainty: Mapping[str, Source] | None = None,
    ) -> None:
        array, truth, reco = response_input.laid_out(
            numbers(matrix, "the response"), truth_bins, reco_bins
        )
        if not array.any():
            raise InputError("The response is all zeros. Check that the events lie in the bins.")
        if simulated is not None:
            simulated = response_input.vector(simulated, truth, array.shape[1], "true spectrum")
            require(simulated >= 0, simulated, "the true spectrum", "It cannot be negative.")
            if not simulated.any():
                raise InputError("The simulated spectrum is all zeros. Leave it out, or fill it.")
        self._set(
            matrix=array,
            truth_bins=truth,
            reco_bins=reco,
            simulated=simulated,
            matched_variance=None,
            missed_variance=None,
            fakes=None,
            fakes_variance=None,
            scale=None,
            uncertainty=parsing.sources_for(array.sum(axis=1), uncertainty) if uncertainty else {},
            findings=_like_counts(array),
        )

    @classmethod
    def from_counts(
        cls,
        matched: Any,
        *,
        missed: Any = None,
        fakes: Any = None,
        matched_variance: ArrayLike | None = None,
        missed_variance: ArrayLike | None = None,
        fakes_variance: ArrayLike | None = None,
        scale: float | None = None,
        truth_bins: Any = None,
        reco_bins: Any = None,
        generated: Any = None,
        reconstructed: Any = None,
        flow: Flow = "auto",
    ) -> "Response":
        """From simulated sums of weights, as arrays or UHI histograms.

        `matched` (reco axes first) were seen at both levels, `missed` at truth level only and
        `fakes` at reco level only. In place of those two, give the totals `generated` and
        `reconstructed`. Whole numbers without variances are unweighted events. Fakes are a
        purity correction, or are subtracted when `scale` takes the simulation to the data's
        exposure. The flow bins of a `matched` histogram hold misses and fakes; if you give those
        as well, say whether to ``"add"`` the flow bins to them or ``"ignore"`` them.
        """
        tally = response_input.from_histograms(
            (matched, matched_variance),
            (missed, missed_variance, generated),
            (fakes, fakes_variance, reconstructed),
            truth_bins,
            reco_bins,
            flow,
        )
        return cls._from_tally(tally, scale)

    @classmethod
    def from_events(
        cls,
        truth: Any,
        reco: Any,
        *,
        truth_bins: Any,
        reco_bins: Any,
        weights: ArrayLike | None = None,
        reco_weights: ArrayLike | None = None,
        scale: float | None = None,
    ) -> "Response":
        """From simulated events: ``(events,)``, ``(events, dimensions)`` or a tuple of columns.

        NaN, or a place outside the bins, means "not there at that level". `reco_weights` replace
        `weights` at reco level, as when they include efficiency scale factors.
        """
        chunk = (truth, reco, weights, reco_weights)
        return cls.from_chunks([chunk], truth_bins=truth_bins, reco_bins=reco_bins, scale=scale)

    @classmethod
    def from_chunks(
        cls,
        chunks: Iterable[Sequence[Any]],
        *,
        truth_bins: Any,
        reco_bins: Any,
        scale: float | None = None,
    ) -> "Response":
        """As `from_events`, for ``(truth, reco[, weights[, reco_weights]])`` a chunk at a time."""
        tally = response_input.from_events(chunks, as_bins(truth_bins), as_bins(reco_bins))
        return cls._from_tally(tally, scale)

    @classmethod
    def _from_tally(cls, tally: Tally, scale: float | None) -> "Response":
        if scale is not None and not 0 < scale < np.inf:
            raise InputError(f"The simulation's scale must be a positive number, not {scale!r}.")
        matched, missed, fakes = tally.matched, tally.missed, tally.fakes
        simulated = matched.values.sum(axis=0) + missed.values
        remedy = "Its weights must have a positive sum: merge it with a neighbour."
        empty = (simulated == 0) & ~matched.values.any(axis=0)
        require((simulated > 0) | empty, simulated, "the simulated truth", remedy)
        response = cls(
            divide(matched.values, simulated),
            truth_bins=tally.truth_bins,
            reco_bins=tally.reco_bins,
            simulated=simulated,
        )
        response._set(scale=None if scale is None else float(scale))
        if matched.variances is not None and missed.variances is not None:
            response._set(
                matched_variance=frozen(matched.variances), missed_variance=frozen(missed.variances)
            )
        if fakes.values.any():
            variances = fakes.variances
            response._set(
                fakes=frozen(fakes.values),
                fakes_variance=None if variances is None else frozen(variances),
            )
        parts = {"matched": matched, "missed": missed, "fakes": fakes}
        if unknown := [f"{name}_variance" for name, p in parts.items() if p.variances is None]:
            message = (
                "The simulated counts are not whole numbers and have no variances, so their "
                f"statistical uncertainty is left out. Give {listed(unknown)}."
            )
            response._set(findings=(Finding("no_simulation_statistics", "warning", message),))
        return response

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype=dtype)

    @property
    def default_method(self) -> Any:
        """The method that suits this kind of response, if it is not the usual default."""
        return None

    @lazy
    def domain(self) -> Domain:
        """Where the truth lies."""
        return Domain(self.matrix.shape[1], {}, self.truth_bins)

    @lazy
    def efficiency(self) -> Array:
        """For each truth bin, the share of its events that are reconstructed in some bin."""
        return frozen(self.matrix.sum(axis=0))

    @lazy
    def positive(self) -> bool:
        """Whether no element is negative, as one can be with negative weights."""
        return bool(self.matrix.min() >= 0)

    @lazy
    def spectrum(self) -> Array:
        """The simulated truth; if there is none, featureless contents of about one."""
        if self.simulated is not None:
            return self.simulated
        bins = self.truth_bins
        return np.ones(self.matrix.shape[1]) if bins is None else _featureless(bins)

    @lazy
    def filled(self) -> bool:
        """Whether the simulation has events in every truth bin."""
        return bool(self.spectrum.all())

    @lazy
    def signal_fraction(self) -> Array:
        """For each reco bin, the share of its simulated events that are not fakes."""
        if self.fakes is None:
            return frozen(np.ones(len(self.matrix)))
        matched = self.matrix @ self.spectrum
        return frozen(divide(matched, matched + self.fakes))

    @property
    def fake_share(self) -> float:
        """The share of all reconstructed events that are fakes."""
        fakes = 0.0 if self.fakes is None else self.fakes.sum()
        return float(fakes / (fakes + self.efficiency @ self.spectrum))

    @lazy
    def correction(self) -> Array | None:
        """The factors that leave only signal in background-subtracted data; None if all are one.

        They are zero in reco bins that no truth bin feeds.
        """
        fed = self.matrix.any(axis=1)
        factors = fed * (self.signal_fraction if self.scale is None else 1.0)
        return None if np.all(factors == 1) else frozen(np.asarray(factors))

    @lazy
    def folding(self) -> Array:
        """The matrix, with the fakes that a purity correction makes proportional to the signal."""
        if self.correction is None:
            return self.matrix
        return frozen(divide(self.matrix, self.correction[:, None]))

    @lazy
    def subtracted(self) -> Array:
        """The fakes at the data's exposure, if the simulation's `scale` is known."""
        if self.fakes is None or self.scale is None:
            return frozen(np.zeros(len(self.matrix)))
        return frozen(self.scale * self.fakes)

    def fold(self, truth: ArrayLike) -> Array:
        """The expected reconstructed contents, fakes included, for ``(..., truth bins)``."""
        array = numbers(truth, "the true spectrum")
        if self.truth_bins is not None and array.shape == self.truth_bins.shape:
            array = array.reshape(-1)
        if array.shape[-1:] != self.matrix.shape[1:]:
            raise InputError(
                f"The true spectrum has shape {array.shape}, but the response has "
                f"{self.matrix.shape[1]} truth bins. Give one value for each."
            )
        return np.asarray(array @ self.folding.T + self.subtracted)

    @lazy
    def homes(self) -> Array | None:
        """The truth bin in which each reco bin lies, or −1; None if they cannot be compared."""
        truth, reco = self.truth_bins, self.reco_bins
        if truth is not None and reco is not None and not truth.matches(reco):
            middles = np.clip([reco.low, reco.high], -1e300, 1e300).mean(axis=0)
            return truth.locate(middles) if truth.ndim == reco.ndim else None
        return np.arange(len(self.matrix)) if len(self.matrix) == self.matrix.shape[1] else None

    @lazy
    def nested(self) -> bool:
        """Whether each truth bin is made up of whole reco bins."""
        truth, reco = self.truth_bins, self.reco_bins
        if self.homes is None or truth is None or reco is None or truth.matches(reco):
            return self.homes is not None
        try:
            reco.parents(truth)
        except InputError:
            return False
        return True

    def _at_home(self, reco: Array | None = None) -> Array:
        """The sum over each truth bin's own reco bins: of `reco`, or of the response itself."""
        assert self.homes is not None
        rows = np.flatnonzero(self.homes >= 0)
        homes = self.homes[rows]
        parts = self.matrix[rows, homes] if reco is None else reco[rows]
        return np.bincount(homes, parts, self.matrix.shape[1])

    @property
    def stability(self) -> Array | None:
        """For each truth bin, the share of its reconstructed events that stay in its range."""
        return None if self.homes is None else divide(self._at_home(), self.efficiency)

    @property
    def purity(self) -> Array | None:
        """For each truth bin, its own share of the events reconstructed in its range."""
        if self.homes is None:
            return None
        seen = self.matrix @ self.spectrum + (0.0 if self.fakes is None else self.fakes)
        return divide(self._at_home() * self.spectrum, self._at_home(seen))

    @lazy
    def condition(self) -> float:
        """How much inversion can amplify noise: the largest singular value over the smallest."""
        values = np.linalg.svd(self.matrix, compute_uv=False)
        too_few = len(values) < self.matrix.shape[1] or values[-1] <= 1e-16 * values[0]
        return np.inf if too_few else float(values[0] / values[-1])

    def summary(self) -> Summary:
        reco, truth = self.matrix.shape
        lines = [f"condition number {self.condition:.3g}"]
        if self.fakes is not None:
            how = "corrected by purity" if self.scale is None else "subtracted"
            lines.append(f"fakes: {self.fake_share:.1%} of the reconstructed events, {how}")
        named = {"efficiency": self.efficiency, "purity": self.purity, "stability": self.stability}
        columns = {name: column for name, column in named.items() if column is not None}
        rows = [
            (
                str(j) if self.truth_bins is None else f"{j}: {self.truth_bins.label(j)}",
                *(f"{column[j]:.3g}" for column in columns.values()),
            )
            for j in range(min(truth, 41))
        ]
        title = f"Response of {reco} reco bins × {truth} truth bins"
        return Summary(title, lines, ("truth bin", *columns), rows, self.findings)


def _featureless(bins: Bins) -> Array:
    """The bins' volumes without their trend, so all ones for even and for logarithmic bins.

    Where widths jump, so do the contents of a smooth spectrum, and no method may flatten that.
    """
    finite = np.isfinite(bins.volumes)
    ranks = [np.unique(axis, return_inverse=True)[1] for axis in bins.low.T]
    trend, logs = np.column_stack([np.ones(len(finite)), *ranks])[finite], np.zeros(len(finite))
    logs[finite] = np.log(bins.volumes[finite])
    logs[finite] -= trend @ np.linalg.lstsq(trend, logs[finite])[0]
    return frozen(np.exp(np.round(logs, 12)))


def _like_counts(matrix: Array) -> tuple[Finding, ...]:
    # Efficiencies above one are legal, as in a response that converts units.
    if matrix.max() <= 1 or not np.array_equal(matrix, np.round(matrix)):
        return ()
    message = (
        f"The response holds whole numbers up to {matrix.max():g}, which were taken as expected "
        "counts for one true event. If they are simulated events, use Response.from_counts."
    )
    return (Finding("response_like_counts", "warning", message),)
