"""A fit: the model over the data, the parameters' profiles, and what each source did."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pertinent.core.errors import InputError, unknown
from pertinent.core.measurement import Measurement
from pertinent.core.statistics import sigmas
from pertinent.models.formula import Formula
from pertinent.plot.canvas import (
    BLUE,
    GREY,
    INK,
    Abscissa,
    Axes,
    axes,
    coloured_sources,
    legend_above,
    name_ticks,
    ordinate,
    plain,
    sigma_bands,
)
from pertinent.plot.measurement_plots import comparison

if TYPE_CHECKING:
    from pertinent.fitting.result import Fit
    from pertinent.studies.profiles import Profiles

__all__ = ["band", "contour", "fit", "profile", "shares", "shift_pulls"]

_MOST_PULLS = 30
_CURVE_POINTS = 300


def fit(result: "Fit", index: int = 0, *, ax: Axes | None = None) -> list[Axes]:
    """Data set `index` with the fitted model and its 68% band, above the residuals.

    The error bars are those that the fit used. A model that was smeared within the data's own bins
    is also drawn as it was before. Returns the two panels.
    """
    data, prediction = result.datasets[index], result.predictions[index]
    at = None if result.setup.covariance == "published" else data.predict(result.truths[index])
    errors = np.sqrt(np.maximum(data.covariance(at).diagonal(), 0))
    curve, place = result.band(index=index), Abscissa.of(data)
    sparse = place.low is None and len(data) < _CURVE_POINTS and np.ptp(place.x) > 0
    if sparse and data.smearing is None and isinstance(result.models[index], Formula):
        grid = (np.geomspace if place.logarithmic else np.linspace)(
            place.x.min(), place.x.max(), _CURVE_POINTS
        )
        curve = _curve(result, index, {next(iter(data.columns)): grid}) or curve
    curves = {"fit": prediction}
    if _smeared_in_place(data):
        curves["before smearing"] = result.truths[index]
    return comparison(data, curves, errors=errors, band=curve, ax=ax)


def _smeared_in_place(data: Measurement) -> bool:
    """Whether the truth has the data's bins and units, so that both can share axes."""
    smearing, truth = data.smearing, data.domain
    if smearing is None or (truth.size, truth.density) != (len(data), data.density):
        return False
    if truth.bins is not None and data.bins is not None:
        corners = ((truth.bins.low, data.bins.low), (truth.bins.high, data.bins.high))
        if not all(np.array_equal(*pair) for pair in corners):
            return False
    # A smearing may also convert units, or divide by a total.
    return bool(0.5 < smearing.matrix.sum() / len(data) < 2)


def _curve(result: "Fit", index: int, points: dict[str, Any]) -> Any:
    try:
        return result.band(index=index, x=points)
    except InputError:  # the formula has a pole or no value between the points
        return None


def band(prediction: Measurement, *, ax: Axes | None = None, **style: Any) -> Axes:
    """A prediction, such as `Fit.band` gives, as a line with its 68% band."""
    ax, place = axes(ax), Abscissa.of(prediction)
    width, label = ordinate(prediction, place)
    values, errors = prediction.values / width, prediction.errors / width
    place.band(ax, values - errors, values + errors, color=style.get("color", BLUE))
    place.line(ax, values, **style)
    ax.set_ylabel(label)
    place.frame(ax)
    return ax


def shift_pulls(result: "Fit", *, ax: Axes | None = None) -> Axes:
    """How far the fit moved each correlated shift, and the error left on it; at most 30."""
    ax, pulls = axes(ax), result.pulls
    largest = set(sorted(pulls, key=lambda name: -abs(pulls[name][0]))[:_MOST_PULLS])
    names = [name for name in pulls if name in largest]
    values, errors = np.reshape([pulls[name] for name in names], (-1, 2)).T
    sigma_bands(ax.axvspan, ax.axvline)
    ax.errorbar(values, range(len(names)), xerr=errors, fmt="o", color=INK, markersize=4)
    name_ticks(ax.yaxis, names)
    reach = 1.1 * (np.abs(values) + errors).max(initial=2.4)
    ax.set(xlim=(-reach, reach), ylim=(len(names) - 0.4, -0.6), xlabel="fitted shift (σ)")
    return ax


def shares(result: "Fit", *, ax: Axes | None = None) -> Axes:
    """Each source's share of each parameter's variance."""
    ax, names = axes(ax), list(result.shares)
    sources = list(result.shares[names[0]])
    parts = np.array([[result.shares[name][source] for name in names] for source in sources]) ** 2
    parts = 100 * parts / np.maximum(parts.sum(axis=0), np.finfo(float).tiny)
    bars = coloured_sources(dict(zip(sources, parts, strict=True)))
    left = np.zeros(len(names))
    for source, (part, colour) in bars.items():
        ax.barh(range(len(names)), part, 0.7, left, color=colour, label=plain(source))
        left += part
    name_ticks(ax.yaxis, names)
    ax.set(xlim=(0, 100), ylim=(len(names) - 0.4, -0.6), xlabel="share of the variance (%)")
    legend_above(ax, 3 if max(map(len, bars)) < 16 else 2)
    return ax


def _profiled(result: "Fit | Profiles", *names: str, **request: Any) -> "Profiles":
    from pertinent.studies.profiles import Profiles, profiles

    return result if isinstance(result, Profiles) else profiles(result, names, **request)


def profile(result: "Fit | Profiles", name: str, *, ax: Axes | None = None) -> Axes:
    """The rise of the deviance along one parameter, beside the parabola that its error implies."""
    ax, found = axes(ax), _profiled(result, name)
    points, rise = found.scans[name]
    height = sigmas(found.level) ** 2
    if found.errors[name] > 0:
        parabola = ((points - found.values[name]) / found.errors[name]) ** 2
        ax.plot(points, parabola, "--", color=GREY, linewidth=1, label="from the error")
    ax.plot(points, rise, color=BLUE, label="profile")
    ax.axhline(height, color=GREY, linewidth=0.7)
    ax.axvspan(*np.clip(found.intervals[name], *points[[0, -1]]), color=BLUE, alpha=0.12, lw=0)
    ax.set(xlabel=plain(name), ylabel="Δχ²", ylim=(0, max(4.5, 1.4 * height)))
    ax.locator_params(axis="x", nbins=4)
    ax.margins(x=0)
    return ax


def contour(result: "Fit | Profiles", first: str, second: str, *, ax: Axes | None = None) -> Axes:
    """The regions that hold two parameters at 68% and at 95%, by profiling."""
    ax, found = axes(ax), _profiled(result, contours=[(first, second)])
    regions = {region.names: region for region in found.contours}
    if (first, second) not in regions:
        raise unknown("contour", f"{first}, {second}", map(", ".join, regions))
    region = regions[first, second]
    for level, edge, alpha in zip(region.levels, region.edges, (0.4, 0.16), strict=True):
        bounded = edge[np.isfinite(edge).all(axis=1)]
        ax.fill(*bounded.T, facecolor=(BLUE, alpha), edgecolor=BLUE, label=f"{level:.0%}")
    ax.plot(found.values[first], found.values[second], "+", color=INK, markersize=9)
    ax.set(xlabel=plain(first), ylabel=plain(second))
    ax.locator_params(nbins=6)
    legend_above(ax)
    return ax
