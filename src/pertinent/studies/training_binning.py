"""Which bins an identified response should have."""

from dataclasses import dataclass, replace

import numpy as np

from pertinent.core.arrays import Array, correlation, divide, frozen
from pertinent.core.binning import Bins
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError
from pertinent.core.records import Record
from pertinent.core.response import Response
from pertinent.core.sources import Prediction
from pertinent.studies.training_boost import regressed
from pertinent.unfolding.identification.identified import IdentifiedResponse, identified
from pertinent.unfolding.identification.training import Training

_FOLDS = 10
_GROWTH = 1.4  # of the number of reco bins along an axis, from one try to the next


@dataclass(frozen=True, eq=False, repr=False)
class BinningAdvice(Displayed, Record):
    """The advised bins are those of `response`, which was identified with them.

    While truth bins were merged, `truth_counts` bins had the largest `correlations` between
    neighbours. Then `reco_counts` reco bins gave the relative `errors` on left-out spectra.
    """

    response: IdentifiedResponse
    truth_counts: Array
    correlations: Array
    reco_counts: Array
    errors: Array

    @property
    def truth_bins(self) -> Bins | None:
        """The advised truth bins."""
        return self.response.truth_bins

    @property
    def reco_bins(self) -> Bins | None:
        """The advised reco bins: `rebin` the data to them."""
        return self.response.reco_bins

    def summary(self) -> Summary:
        reco, truth = self.response.matrix.shape
        lines = [
            f"{side} {name}: {_in_words(edges)}"
            for side, bins in (("truth", self.truth_bins), ("reco", self.reco_bins))
            if bins is not None
            for name, edges in zip(bins.names, bins.edges or (), strict=False)
        ]
        rows = [(str(m), f"{e:.2%}") for m, e in zip(self.reco_counts, self.errors, strict=True)]
        title = f"Advice: {truth} truth bins and {reco} reco bins"
        return Summary(title, lines, ("reco bins", "error on left-out spectra"), rows)


def advise_binning(
    response: Response, *, most_correlation: float = 0.6, least_gain: float = 0.02
) -> BinningAdvice:
    """Coarser bins for a response that was identified with the finest you would consider.

    Neighbouring truth bins are merged until none are correlated by more than `most_correlation`,
    of either sign. The reco bins are then refined from coarse ones, for as long as that lowers the
    error on left-out spectra by the share `least_gain`. The advice holds for data with the
    exposure of the training spectra. Irregular boxes and points are left as they are.
    """
    response = regressed(response)
    for name, given in (("most_correlation", most_correlation), ("least_gain", least_gain)):
        if not 0 <= given < 1:
            raise InputError(f"{name} must be from 0 up to 1, not {given!r}.")
    settings, training = response.settings, _with_bins(response.training)
    quick = replace(settings, folds=settings.folds or _FOLDS)
    counts, correlations = [], []
    current = response
    while True:
        counts.append(training.truths.shape[1])
        largest, coarser = _merged_truth(training, current, most_correlation)
        correlations.append(largest)
        if coarser is None:
            break
        training = _rebinned(training, coarser, training.reco_bins)
        current = identified(training, quick)
    best, tried = training, dict[int, float]()
    for bins in _reco_ladder(training):
        trial = _rebinned(training, training.truth_bins, bins)
        lowest = tried.get(best.recos.shape[1], np.inf)
        error = tried[trial.recos.shape[1]] = _error(identified(trial, quick))
        if error < lowest * (1 - least_gain):
            best = trial
        # One step without gain may be chance; two are not.
        elif sum(count > best.recos.shape[1] for count in tried) >= 2:
            break
    columns = (counts, correlations, list(tried), list(tried.values()))
    return BinningAdvice(identified(best, settings), *(frozen(np.array(c)) for c in columns))


def _in_words(edges: Array) -> str:
    widths = np.diff(edges)
    if np.allclose(widths, widths[0], rtol=1e-6, atol=0):
        return f"{len(widths)} equal bins from {edges[0]:g} to {edges[-1]:g}"
    return f"edges {', '.join(f'{edge:.7g}' for edge in edges)}"


def _with_bins(training: Training) -> Training:
    """With numbered bins where it has none."""
    truth, reco = (Bins.grid(np.arange(s.shape[1] + 1)) for s in (training.truths, training.recos))
    return training.changed(
        truth_bins=training.truth_bins or (truth if training.truth_points is None else None),
        reco_bins=training.reco_bins or reco,
    )


def _merged_truth(
    training: Training, response: IdentifiedResponse, limit: float
) -> tuple[float, Bins | None]:
    """The largest correlation across a truth edge, and the bins without the worst such edges."""
    bins = training.truth_bins
    sigma = np.sqrt(training.noise().mean(axis=0))
    white = divide(response.matrix, sigma[:, None])
    white = divide(white, np.linalg.norm(white, axis=0))
    inverse = np.linalg.inv(white.T @ white + 1e-10 * np.eye(white.shape[1]))
    typical = Prediction(training.recos.mean(axis=0), training.truths.mean(axis=0))
    miss = response.uncertainty["identification"].covariance(typical, typical.values)
    rho = np.abs(correlation(inverse + miss.mapped(divide(inverse @ white.T, sigma)).dense()))
    # A bin that no row uses has been stood in for by its neighbours.
    unused = ~white.any(axis=0)
    rho[unused] = rho[:, unused] = 1.0
    if bins is None or bins.edges is None:
        return float(np.max(rho - np.eye(len(rho)))), None
    index, across = np.arange(len(bins)).reshape(bins.shape), []
    for axis in range(bins.ndim):
        slabs = np.moveaxis(index, axis, 0).reshape(bins.shape[axis], -1)
        across.append(rho[slabs[:-1], slabs[1:]].max(axis=1))
    worst = [float(row.max(initial=0.0)) for row in across]
    axis = int(np.argmax(worst))
    if worst[axis] <= limit:
        return worst[axis], None
    # A merge changes the correlations near it, so only edges well apart go at once.
    removed: list[int] = []
    for edge in np.argsort(-across[axis], kind="stable"):
        if across[axis][edge] > limit and all(abs(edge - other) > 3 for other in removed):
            removed.append(int(edge))
    edges = list(bins.edges)
    edges[axis] = np.delete(edges[axis], np.add(removed, 1))
    return worst[axis], Bins.grid(*edges, names=bins.names)


def _reco_ladder(training: Training) -> list[Bins | None]:
    """Coarser reco grids with more bins than the truth has, the coarsest first."""
    bins, factor = training.reco_bins, 2
    ladder = [bins]
    while bins is not None and bins.edges is not None and factor < max(bins.shape):
        edges = [np.append(own[:-1:factor], own[-1]) for own in bins.edges]
        coarser = Bins.grid(*edges, names=bins.names)
        if training.truths.shape[1] < len(coarser) < len(ladder[0] or bins):
            ladder.insert(0, coarser)
        factor = max(factor + 1, round(factor * _GROWTH))
    return ladder


def _rebinned(training: Training, truth_bins: Bins | None, reco_bins: Bins | None) -> Training:
    def summed(rows: Array, old: Bins | None, new: Bins | None) -> Array:
        if old is None or new is None or new is old:
            return rows
        return frozen(rows @ np.eye(len(new))[old.parents(new)])

    variances, old = training.variances, training.reco_bins
    return training.changed(
        truths=summed(training.truths, training.truth_bins, truth_bins),
        recos=summed(training.recos, old, reco_bins),
        variances=None if variances is None else summed(variances, old, reco_bins),
        truth_bins=truth_bins,
        reco_bins=reco_bins,
    )


def _error(response: IdentifiedResponse) -> float:
    """The RMS deviation of the left-out spectra, as a share of each bin's mean content."""
    check, training = response.validation, response.training
    if check.ndf < training.truths.shape[1]:
        return np.inf
    typical = training.levels[:, None] * training.truths.mean(axis=0)
    return float(np.sqrt(np.mean(divide(check.deviations, typical) ** 2)))
