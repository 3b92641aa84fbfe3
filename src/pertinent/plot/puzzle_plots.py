"""Peelle's Pertinent Puzzle: the two fits, the eigenspectrum behind their gap, and ensembles."""

from typing import TYPE_CHECKING

import numpy as np

from pertinent.core.arrays import divide
from pertinent.core.errors import unknown
from pertinent.plot.canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    Abscissa,
    Axes,
    axes,
    legend_above,
    plain,
    whole_ticks,
)
from pertinent.plot.measurement_plots import comparison

if TYPE_CHECKING:
    from pertinent.studies.estimators import EstimatorComparison
    from pertinent.studies.false_mode import FalseMode

__all__ = ["eigenvalues", "eigenvector", "estimators", "false_mode"]

_ESTIMATORS = {
    "model": ("IRLS", BLUE),
    "published": ("GLS", ORANGE),
    "recovered": ("recovered", GREEN),
}


def false_mode(found: "FalseMode", *, ax: Axes | None = None) -> list[Axes]:
    """The data as published, with the IRLS and the GLS fit, above the residuals from IRLS."""
    data = found.irls.datasets[found.index]
    fits = {
        "IRLS: covariance at the model": found.irls.predictions[found.index],
        "GLS: covariance at the data": found.gls.predictions[found.index],
    }
    return comparison(data, fits, errors=data.errors, ax=ax)


def eigenvalues(found: "FalseMode", *, ax: Axes | None = None) -> Axes:
    """The eigenvalues of the covariance at the data and at the model, over the bulk's range."""
    ax = axes(ax)
    spectra = (
        ("at the model", found.at_model, "o", BLUE),
        ("at the data", found.at_data, "x", ORANGE),
    )
    for label, spectrum, marker, colour in spectra:
        values = spectrum.eigenvalues[spectrum.eigenvalues > 1e-14 * spectrum.eigenvalues[0]]
        look = {"color": colour, "fillstyle": "none", "markersize": 5, "markeredgewidth": 0.9}
        ax.semilogy(np.arange(1, len(values) + 1), values, marker, label=label, **look)
    low, high = found.at_data.bulk
    ax.axhspan(
        max(low, ax.get_ylim()[0]), max(high, ax.get_ylim()[0]), color=GREY, alpha=0.2, label="bulk"
    )
    if len(found.at_data.eigenvalues) > 60:
        ax.set_xscale("log")
    else:
        whole_ticks(ax.xaxis)
    ax.set(xlabel="rank", ylabel="eigenvalue")
    legend_above(ax)
    return ax


def eigenvector(found: "FalseMode", *, ax: Axes | None = None) -> Axes:
    """Each covariance's escaped eigenvector nearest the data, on data and model of unit length."""
    ax, place = axes(ax), Abscissa.of(found.irls.datasets[found.index])
    data, model = (
        divide(v, np.linalg.norm(v)) for v in (found.values, found.irls.predictions[found.index])
    )
    place.points(ax, data, label="data", zorder=4)
    place.line(ax, model, color=INK, linewidth=0.9, linestyle="--", label="model", zorder=5)
    for label, spectrum, colour in (
        ("data", found.at_data, ORANGE),
        ("model", found.at_model, BLUE),
    ):
        if spectrum.escaped:
            vector = spectrum.vectors[np.argmax(spectrum.with_data)]
            width = 1.8 if len(data) < 100 else 1.0
            place.line(ax, vector, color=colour, linewidth=width, label=f"at the {label}")
    ax.set_ylabel("component")
    place.frame(ax)
    legend_above(ax)
    return ax


def estimators(
    compared: "EstimatorComparison", name: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """How each estimator's values of one parameter, by default the first, lie about the truth."""
    ax, first = axes(ax), next(iter(compared.ensembles.values()))
    if name is not None and name not in first.names:
        raise unknown("parameter", name, first.names)
    index = 0 if name is None else first.names.index(name)
    samples = {key: each.estimates[:, index] for key, each in compared.ensembles.items()}
    pooled = np.concatenate([*samples.values(), first.truth[[index]]])
    edges = np.histogram_bin_edges(pooled, 50, tuple(np.quantile(pooled, [0.001, 0.999])))
    for key, sample in samples.items():
        label, colour = _ESTIMATORS[key]
        look = {"facecolor": (colour, 0.3), "edgecolor": colour, "linewidth": 1}
        ax.stairs(np.histogram(sample, edges)[0], edges, fill=True, label=label, **look)
    ax.axvline(first.truth[index], color=INK, linestyle="--", linewidth=1, label="truth")
    ax.set(xlabel=plain(first.names[index]), ylabel="pseudo-experiments")
    legend_above(ax)
    return ax
