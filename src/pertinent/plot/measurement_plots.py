"""Measurements, their uncertainty, and matrices."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core import arrays
from pertinent.core.arrays import divide
from pertinent.core.measurement import Measurement
from pertinent.plot.canvas import (
    COLOURS,
    INK,
    Abscissa,
    Axes,
    axes,
    coloured_sources,
    legend_above,
    name_ticks,
    ordinate,
    plain,
    pull_panel,
    scale_for,
    whole_ticks,
    with_residuals,
)

__all__ = ["comparison", "correlations", "matrix", "measurement", "uncertainties"]


def measurement(data: Measurement, *, ax: Axes | None = None, **style: Any) -> Axes:
    """The values with their total errors. Contents of unequal bins are divided by the widths."""
    ax, place = axes(ax), Abscissa.of(data)
    width, label = ordinate(data, place)
    place.points(ax, data.values / width, data.errors / width, **style)
    scale_for(ax, data.values / width)
    ax.set_ylabel(label)
    place.frame(ax)
    return ax


def comparison(
    data: Measurement,
    predictions: Mapping[str, ArrayLike] | ArrayLike,
    *,
    errors: ArrayLike | None = None,
    band: tuple[ArrayLike, ArrayLike] | Measurement | None = None,
    ax: Axes | None = None,
) -> list[Axes]:
    """The data with `predictions`, already smeared, by name, above the residuals from the first.

    `errors` are by default the data's, evaluated at the first prediction. `band` gives that
    prediction's lower and upper ends, or is a measurement of it, perhaps at other points. Returns
    the two panels.
    """
    named = predictions if isinstance(predictions, Mapping) else {"prediction": predictions}
    curves = {name: np.ravel(curve) for name, curve in named.items()}
    first = next(iter(curves.values()))
    sigma = np.sqrt(data.covariance(first).diagonal()) if errors is None else np.asarray(errors)
    top, bottom = both = with_residuals(ax)
    place = Abscissa.of(data)
    width, label = ordinate(data, place)
    place.points(
        top, data.values / width, sigma / width, label=plain(data.name or "data"), zorder=2
    )
    own, traces = place, [curve / width for curve in curves.values()]
    if isinstance(band, Measurement):
        own, traces[0] = Abscissa.of(band), band.values / width
        band = (band.values - band.errors, band.values + band.errors)
    if band is not None:
        own.band(top, np.asarray(band[0]) / width, np.asarray(band[1]) / width)
    for number, (name, trace, colour) in enumerate(zip(curves, traces, cycle(COLOURS))):
        look: dict[str, Any] = {"label": plain(name), "color": colour}
        look |= {"linestyle": "--", "linewidth": 1.1} if number else {}
        (place if number else own).line(top, trace, zorder=3, **look)
    scale_for(top, np.concatenate([data.values / width, first / width]))
    top.set_ylabel(label)
    legend_above(top)
    pull_panel(bottom, place, divide(data.values - first, sigma, np.nan))
    return both


def uncertainties(data: Measurement, *, ax: Axes | None = None) -> Axes:
    """The error from each source, in percent of the values unless some of those are near zero."""
    ax, place = axes(ax), Abscissa.of(data)
    relative = np.all(np.abs(data.values) > 0.3 * data.errors) and data.values.all()
    unit = 100 / np.abs(data.values) if relative else 1.0
    parts = {name: data.covariance(sources=name).diagonal() * unit**2 for name in data.uncertainty}
    if len(parts) > 1:
        place.line(ax, data.errors * unit, color=INK, label="total", linewidth=2)
    shown = coloured_sources(parts)
    for name, (variance, colour) in shown.items():
        place.line(ax, np.sqrt(np.maximum(variance, 0)), color=colour, label=plain(name))
    ax.set_ylabel("error (%)" if relative else "error")
    ax.set_ylim(bottom=0)
    legend_above(ax, 4 if max(map(len, shown)) < 11 else 2)
    place.frame(ax)
    return ax


def matrix(
    values: ArrayLike,
    *,
    xlabel: str = "column",
    ylabel: str = "row",
    label: str = "",
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """A matrix in colours, row 0 at the bottom. Zero is white."""
    ax, array = axes(ax), np.asarray(values, dtype=float)
    reach = np.abs(array[np.isfinite(array)]).max(initial=0.0) or 1.0
    signed = np.any(array < -0.01 * reach)
    look = {"cmap": "RdBu_r" if signed else "Blues", "vmin": -reach if signed else 0, "vmax": reach}
    sharp = "none" if max(array.shape) <= 400 else "antialiased"
    image = ax.imshow(array, origin="lower", aspect="auto", interpolation=sharp, **(look | style))
    ax.figure.colorbar(image, ax=ax, label=label, pad=0.02)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    for axis in (ax.xaxis, ax.yaxis):
        whole_ticks(axis)
    return ax


def correlations(of: Any, names: Sequence[str] | None = None, *, ax: Axes | None = None) -> Axes:
    """The correlations of a measurement's bins, of a fit's parameters, or of a covariance."""
    if isinstance(of, Measurement):
        of = of.covariance()
    elif hasattr(of, "errors"):
        of, names = of.covariance, list(of.errors)
    rho = arrays.correlation(np.asarray(of))
    side = "" if names else "bin"
    colours: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -1, "vmax": 1}
    ax = matrix(rho, xlabel=side, ylabel=side, label="correlation", ax=ax, **colours)
    if names:
        crowded = len(names) * max(map(len, names)) > 36
        name_ticks(ax.xaxis, names, rotation=90 if crowded else 0)
        name_ticks(ax.yaxis, names)
        ax.invert_yaxis()
    if len(rho) <= 9:
        for (row, column), value in np.ndenumerate(rho):
            colour, text = "white" if abs(value) > 0.6 else INK, f"{value:z.2f}".replace("-", "−")
            size = "small" if len(rho) < 7 else "x-small"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
    return ax
