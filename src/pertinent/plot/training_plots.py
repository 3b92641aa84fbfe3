"""Training samples, and how the unfoldings that are learned from them do."""

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.errors import InputError
from pertinent.core.smearing import Domain
from pertinent.plot import canvas
from pertinent.plot.canvas import BLUE, GREY, INK, ORANGE, Abscissa, Axes
from pertinent.studies.training import BinningAdvice, Selection, Trial
from pertinent.unfolding.identification.identified import IdentifiedResponse
from pertinent.unfolding.learned_prior.method import LearnedPrior
from pertinent.unfolding.result import Unfolded

__all__ = [
    "binning_advice",
    "left_out_errors",
    "left_out_p_values",
    "prior_shapes",
    "training_selection",
    "training_spectra",
    "trial_bias",
]

_MOST_SPECTRA = 50


def _spectra(ax: Axes, domain: Domain, rows: Array, label: str) -> tuple[Abscissa, Array | float]:
    place = Abscissa.of(domain)
    widths, unit = (1.0, "") if place.widths is None else (place.widths, f" per unit {place.label}")
    shown = rows[:: -(-len(rows) // _MOST_SPECTRA)]
    for number, row in enumerate(shown):
        name = None if number else f"{len(shown)} of {len(rows):,} {label}"
        place.line(ax, row / widths, color=BLUE, alpha=0.3, linewidth=0.7, label=name)
    canvas.scale_for(ax, rows.mean(axis=0) / widths)
    ax.set_ylabel(f"true contents{unit}")
    place.frame(ax)
    return place, widths


def training_spectra(response: IdentifiedResponse, *, ax: Axes | None = None) -> Axes:
    """The true spectra from which a response was identified."""
    ax = canvas.axes(ax)
    _spectra(ax, response.domain, response.training.truths, "training spectra")
    ax.legend()
    return ax


def prior_shapes(result: Unfolded, *, ax: Axes | None = None) -> Axes:
    """The shapes of a result's `LearnedPrior`, each scaled to the data, behind the estimate."""
    ax, method, origin = canvas.axes(ax), result.method, result.origin
    if not isinstance(method, LearnedPrior):
        raise InputError(f"{method.label} has no training shapes. Unfold with LearnedPrior.")
    efficiency = result.response.efficiency
    scales = (origin.values @ efficiency) / (method.shapes @ efficiency)
    place, widths = _spectra(ax, result.response.domain, method.shapes * scales[:, None], "shapes")
    place.points(ax, origin.values / widths, np.sqrt(origin.band.variance) / widths, label="result")
    ax.legend()
    return ax


def left_out_errors(response: IdentifiedResponse, *, ax: Axes | None = None) -> Axes:
    """How far the left-out training spectra come back from their truth, beside their errors."""
    ax, place = canvas.axes(ax), Abscissa.of(response.domain)
    check, training = response.validation, response.training
    typical = training.levels[:, None] * training.truths.mean(axis=0) / 100
    for rows, label, colour in (
        (check.deviations, "RMS of unfolded − true", ORANGE),
        (check.errors, "statistical error", BLUE),
    ):
        place.line(ax, np.sqrt(np.mean(divide(rows, typical) ** 2, 0)), color=colour, label=label)
    ax.set_ylabel("% of the mean content")
    ax.set_ylim(bottom=0)
    ax.legend()
    place.frame(ax)
    return ax


def left_out_p_values(response: IdentifiedResponse, *, ax: Axes | None = None) -> Axes:
    """The p-values of the left-out training spectra, which are flat for a perfect response."""
    ax, p_values = canvas.axes(ax), response.validation.p_values
    ax.hist(p_values, np.linspace(0, 1, 21), color=BLUE, alpha=0.7)
    ax.axhline(len(p_values) / 20, color=INK, linestyle="--", linewidth=1)
    ax.set(xlabel="p-value of unfolded against true", ylabel="training spectra", xlim=(0, 1))
    return ax


def training_selection(selection: Selection, *, ax: Axes | None = None) -> Axes:
    """The χ² of all training spectra against the data, and of those that were kept."""
    ax, chi2 = canvas.axes(ax), np.maximum(selection.chi2, 0.1)
    edges = np.geomspace(0.9 * chi2.min(), 1.1 * chi2.max(), 41)
    ax.hist(chi2, edges, color=GREY, alpha=0.5, label="all")
    ax.hist(chi2[selection.kept], edges, color=BLUE, label="kept")
    ax.set(xscale="log", xlabel="χ² against the data", ylabel="training spectra")
    ax.legend()
    return ax


def binning_advice(advice: BinningAdvice, *, ax: Axes | None = None) -> Axes:
    """The error on left-out spectra against the number of reco bins."""
    ax = canvas.axes(ax)
    ax.plot(advice.reco_counts, 100 * advice.errors, "o-", color=BLUE)
    ax.axvline(len(advice.response.matrix), color=ORANGE, linestyle="--", label="advised")
    ax.set(xlabel="reco bins", ylabel="error on left-out spectra (%)")
    ax.legend()
    return ax


def trial_bias(trial: Trial, *, ax: Axes | None = None) -> list[Axes]:
    """The mean estimate with its spread against the truth, above the bias over the spread."""
    top, bottom = both = canvas.with_residuals(ax)
    place = Abscissa.of(trial.result)
    width, label = canvas.ordinate(trial.result, place)
    place.line(top, trial.truth / width, label="truth")
    place.points(top, trial.mean / width, trial.spread / width, label="mean and spread")
    canvas.scale_for(top, trial.truth / width)
    top.set_ylabel(label)
    top.legend()
    canvas.pull_panel(bottom, place, divide(trial.bias, trial.spread), "bias / spread")
    return both
