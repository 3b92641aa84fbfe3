"""`identify_response`, and the response that it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, divide, frozen
from pertinent.core.display import Summary
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.core.response import Response
from pertinent.core.smearing import Domain
from pertinent.core.spans import span
from pertinent.unfolding.identification.regression import (
    Freedom,
    Identification,
    Kind,
    Regression,
    inputs_of,
)
from pertinent.unfolding.identification.training import Training
from pertinent.unfolding.identification.validation import (
    Validation,
    leave_out,
    measured_miss,
)
from pertinent.unfolding.least_squares import LeastSquares

MOST_PRODUCTS = 200_000_000  # reco bins × truth bins²
LEAST_SPECTRA = 3
_FOLD_BUDGET = 50_000_000  # cross products of all folds together: about two seconds
_LEAST_FOLDS = 10


@dataclass(frozen=True, eq=False, init=False, repr=False)
class IdentifiedResponse(Response):
    """A response that holds for spectra like those of its `training` pairs.

    Its elements are regression coefficients, not probabilities, and reco = matrix @ truth +
    `offset`. Its source ``"identification"`` is what `validation` showed it to miss.
    """

    offset: Array
    training: Training
    settings: Identification
    validation: Validation

    @lazy
    def subtracted(self) -> Array:
        """The `offset`, which is taken from the data before they are unfolded."""
        return self.offset

    @lazy
    def domain(self) -> Domain:
        """The bins or points of the true spectra."""
        return self.training.domain

    @property
    def default_method(self) -> LeastSquares:
        """The sparse matrix is the regularisation, so it needs no other."""
        return LeastSquares()

    def summary(self) -> Summary:
        plain, check = super().summary(), self.validation
        lines = [
            f"identified from {len(self.training)} pairs by {self.settings.method}: "
            f"{np.count_nonzero(self.matrix) / self.matrix.size:.0%} of the elements are not zero",
            f"left out in {check.folds} folds: {', '.join(check.summary().lines)}",
        ]
        return replace(plain, lines=[*lines, *plain.lines])


def identify_response(
    truths: Any,
    recos: Any,
    *,
    method: Kind = "stepwise",
    truth_bins: Any = None,
    reco_bins: Any = None,
    truth_points: Any = None,
    variances: Any = None,
    freedom: Freedom = "bins",
    f_in: float = 3.29,
    f_out: float | None = None,
    candidates: int = 1,
    offset: bool = False,
    folds: int | None = None,
) -> Response:
    """The linear map that best turns the spectra `truths` into `recos`, one pair a row.

    Both are arrays or lists of histograms, of any dimension. The truths may be values at
    `truth_points`. Weighted recos need their `variances`.

    ``"stepwise"`` keeps the elements that pass an F-test, at `f_in` to enter and `f_out` (by
    default the same) to stay. Its degrees of `freedom` count the truth ``"bins"``, which gives
    fewer elements and a smaller error, or the ``"samples"``, which gives a smaller bias. With
    several `candidates` for each row, the D-optimal matrix among them is taken.
    ``"least_squares"`` keeps every element. Both give an `IdentifiedResponse`, validated by
    leaving out each pair, or each of `folds` parts, in turn. An `offset` makes the map the tangent
    to a detector that is not linear. ``"impulse"`` takes truths that each fill one bin, and gives
    a plain `Response` with the simulation's statistics.

    >>> truths = np.array([[100, 0], [0, 200]])
    >>> identify_response(truths, [[80, 10], [40, 120]], method="impulse").matrix
    array([[0.8, 0.2],
           [0.1, 0.6]])
    """
    leave = f_in if f_out is None else f_out
    settings = Identification(method, freedom, f_in, leave, candidates, bool(offset), folds)
    training = Training.of(truths, recos, variances, truth_bins, reco_bins, truth_points)
    return _from_impulses(training) if method == "impulse" else identified(training, settings)


def identified(training: Training, settings: Identification) -> IdentifiedResponse:
    """The response by regression, with its validation."""
    folds = _folds(training, settings)
    inputs, size = inputs_of(training, settings), training.truths.shape[1]
    if settings.method == "least_squares":
        _require_full_rank(inputs, len(training) - max(map(len, folds)))
    rough = Regression(training, replace(settings, candidates=1), training.noise()).matrix()
    noise = training.noise(inputs @ rough.T)
    regression = Regression(training, settings, noise)
    coefficients = regression.matrix()
    matrix = coefficients[:, :size]
    rank = len(span(matrix.T))
    matrices = regression.matrices_without(folds)
    validation, residuals = leave_out(training, inputs, noise, folds, matrices, rank)
    response = IdentifiedResponse(
        matrix,
        truth_bins=training.truth_bins,
        reco_bins=training.reco_bins,
        simulated=training.truths.mean(axis=0),
        uncertainty={"identification": measured_miss(training, matrix, noise, residuals)},
    )
    response._set(
        offset=frozen(coefficients[:, size:].sum(axis=1)),
        training=training,
        settings=settings,
        validation=validation,
        findings=tuple(_findings(training, validation)),
    )
    return response


def _folds(training: Training, settings: Identification) -> list[Array]:
    """The pairs that are left out together. Realisations of one spectrum are never parted."""
    cells = training.recos.shape[1] * (training.truths.shape[1] + 1) ** 2
    if cells > MOST_PRODUCTS:
        raise InputError(
            f"Reco bins × truth bins² may be {MOST_PRODUCTS:,} at most, and here it is {cells:,}. "
            "Merge bins, or use Response.from_events."
        )
    spectra, origins = np.unique(training.origins, return_inverse=True)
    if len(spectra) < LEAST_SPECTRA:
        raise InputError(
            f"A regression needs {LEAST_SPECTRA} training pairs or more, and there are "
            f"{len(spectra)}. Simulate more, some ten for each truth bin."
        )
    # Small problems cost by the fold rather than by the product.
    affordable = _FOLD_BUDGET // (max(cells, 20_000) * settings.candidates)
    count = min(settings.folds or max(affordable, _LEAST_FOLDS), len(spectra))
    return [np.flatnonzero(origins % count == fold) for fold in range(count)]


def _require_full_rank(inputs: Array, pairs: int) -> None:
    rank = min(len(span(inputs.T, 1e-6)), pairs)
    if rank < inputs.shape[1]:
        raise InputError(
            f"With some left out for validation, the true spectra span {rank} directions, and "
            f"least squares needs {inputs.shape[1]}. Give more and more varied ones, or use "
            "method='stepwise'."
        )


def _findings(training: Training, validation: Validation) -> Iterator[Finding]:
    size, failing = training.truths.shape[1], validation.failing()
    if validation.ndf < size:
        message = (
            f"The identified response tells only {validation.ndf} combinations of the {size} truth "
            "bins apart, so least squares cannot unfold with it. Give more varied training "
            "spectra or more reco bins, merge truth bins, or unfold with LearnedPrior."
        )
        yield Finding("identified_singular", "warning", message, {"rank": validation.ndf})
    if len(training) < 2 * size:
        message = (
            f"With {len(training)} training pairs for {size} truth bins, the response's own error "
            "is poorly measured. Simulate some ten pairs for each truth bin."
        )
        yield Finding("few_training_pairs", "warning", message, {"pairs": len(training)})
    if not training.noise_known:
        message = (
            "The reconstructed spectra are not whole numbers and have no variances, so they were "
            "taken to be free of noise: all their scatter counts as an error of the response, and "
            "the χ² of the validation means nothing. If they are scaled counts, give variances."
        )
        yield Finding("no_training_variances", "info", message)
    elif len(failing) > 0.05 * len(training) + 3 * np.sqrt(0.05 * len(training)):
        message = (
            f"Left out, {len(failing)} of the {len(training)} training spectra do not come back "
            "within their statistical errors (p < 0.05). The source 'identification' allows for "
            "that. To shrink it, select spectra like the data, boost, or use freedom='samples'."
        )
        yield Finding("validation_failures", "info", message, {"pairs": failing})


def _from_impulses(training: Training) -> Response:
    if training.truth_points is not None:
        raise InputError("An impulse fills a bin, not a point. Give truth_bins, or use stepwise.")
    filled = training.truths > 0
    if (several := np.flatnonzero(filled.sum(axis=1) > 1)).size:
        raise InputError(
            f"True spectrum {several[0]} fills several bins, so it is no impulse. Fill one bin in "
            "each, or use method='stepwise'."
        )
    if (lacking := np.flatnonzero(~filled.any(axis=0))).size:
        raise InputError(f"Truth bins {listed(lacking)} have no impulse. Simulate one for each.")
    generated, matched = training.truths.sum(axis=0), training.recos.T @ filled
    spread = (training.recos if training.variances is None else training.variances).T @ filled
    response = Response(
        matched / generated,
        truth_bins=training.truth_bins,
        reco_bins=training.reco_bins,
        simulated=generated,
    )
    # Lost events are taken to have the weights of the reconstructed ones.
    weight = divide(spread.sum(axis=0), np.abs(matched).sum(axis=0))
    missed = weight * np.maximum(generated - matched.sum(axis=0), 0)
    return response.changed(matched_variance=frozen(spread), missed_variance=frozen(missed))
