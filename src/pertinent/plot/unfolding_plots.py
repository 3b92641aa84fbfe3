"""Responses, unfolded spectra, and the studies of an unfolding."""

from dataclasses import replace
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide
from pertinent.core.binning import Bins
from pertinent.core.response import Response
from pertinent.plot import canvas
from pertinent.plot.canvas import BLUE, COLOURS, GREEN, GREY, INK, ORANGE, Abscissa, Axes, plain
from pertinent.plot.measurement_plots import comparison, matrix
from pertinent.unfolding import Unfolded

if TYPE_CHECKING:
    from pertinent.studies.unfolding_checks import UnfoldingChecks
    from pertinent.studies.unfolding_comparison import StrengthScan, UnfoldingComparison

__all__ = [
    "bin_map",
    "closures",
    "method_errors",
    "method_results",
    "refolded",
    "response",
    "response_quality",
    "strength_choice",
    "strength_scan",
    "unfolded",
]


def response(given: Response, *, ax: Axes | None = None) -> Axes:
    """The response matrix, over the bins' edges where both levels have one dimension."""
    reco, truth = given.matrix.shape
    x, y = Abscissa.of_bins(given.truth_bins, truth), Abscissa.of_bins(given.reco_bins, reco)
    label = "reconstructed per true event"
    edges = [
        None if b is None or b.edges is None else b.edges[0]
        for b in (given.truth_bins, given.reco_bins)
    ]
    if x.indexed or y.indexed or any(e is None for e in edges) or not given.positive:
        return matrix(given.matrix, xlabel="truth bin", ylabel="reco bin", label=label, ax=ax)
    ax = canvas.axes(ax)
    mesh = ax.pcolormesh(*edges, given.matrix, cmap="Blues", vmin=0, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=label, pad=0.02)
    x.frame(ax)
    ax.set(xlabel=f"true {x.label}", ylabel=f"reconstructed {y.label}")
    if ax.get_xscale() == "log" and y.low is not None and y.low.min() > 0:
        ax.set_yscale("log")
    return ax


def response_quality(given: Response, *, ax: Axes | None = None) -> Axes:
    """Efficiency, purity and stability of each truth bin."""
    ax, place = canvas.axes(ax), Abscissa.of(given.domain)
    curves = {"efficiency": given.efficiency, "purity": given.purity, "stability": given.stability}
    for (name, curve), colour in zip(curves.items(), COLOURS, strict=False):
        if curve is not None:
            place.line(ax, curve, color=colour, label=name)
    ax.set_ylim(0, 1.2 * max(1.0, given.efficiency.max()))
    ax.legend(ncols=3, loc="upper center")
    place.frame(ax)
    return ax


def unfolded(
    result: Unfolded, truth: ArrayLike | None = None, *, ax: Axes | None = None
) -> list[Axes]:
    """The values and errors, in the 68% band for the true contents, above their ratio to `truth`.

    That is by default the simulation, scaled to the result. A grid in two dimensions is drawn
    in slices, if they are few. Returns the panels.
    """
    name, simulated = "truth", result.response.simulated
    if truth is None and simulated is not None:
        efficiency = result.response.efficiency
        level = (efficiency @ result.origin.values) / (efficiency @ simulated)
        name, truth = "simulation, scaled", result.view.values(level * simulated)
    both = [canvas.axes(ax)] if truth is None else canvas.with_residuals(ax)
    if (rows := _slice_axis(result.bins)) is not None:
        return _slices(result, rows, truth, name, both)
    place, (lower, upper) = Abscissa.of(result), result.interval()
    width, label = canvas.ordinate(result, place)

    def draw(panel: Axes, unit: Any) -> None:
        def scaled(values: Array) -> Array:
            return divide(values, unit, np.nan)

        place.band(panel, scaled(lower), scaled(upper), label="true contents, 68%")
        place.points(panel, scaled(result.values), np.abs(scaled(result.errors)), label="unfolded")

    draw(both[0], width)
    if truth is not None:
        curve = np.ravel(truth)
        place.line(both[0], curve / width, color=ORANGE, label=name, linewidth=1.2)
        draw(both[1], curve)
        both[1].axhline(1, color=ORANGE, linewidth=1.2)
        both[1].set_ylabel("ratio")
    canvas.scale_for(both[0], result.values / width)
    both[0].set_ylabel(label.replace("value", "contents"))
    both[0].legend()
    place.frame(both[-1])
    return both


def _slice_axis(bins: Bins | None) -> int | None:
    """Of a bounded grid in two dimensions, the axis whose few bins can each have a colour."""
    if bins is None or len(bins.edges or ()) != 2 or not np.isfinite(bins.volumes).all():
        return None
    axis = int(bins.shape[1] <= bins.shape[0])
    return axis if bins.shape[axis] <= len(COLOURS) else None


def _slices(
    result: Unfolded, axis: int, truth: ArrayLike | None, name: str, both: list[Axes]
) -> list[Axes]:
    """One spectrum for each bin along `axis`."""
    bins = result.bins
    assert bins is not None and bins.edges is not None
    cuts, edges = bins.edges[axis], bins.edges[1 - axis]
    place = Abscissa(
        (edges[1:] + edges[:-1]) / 2, plain(bins.names[1 - axis]), edges[:-1], edges[1:]
    )
    plain_contents = result.density or np.allclose(bins.volumes, bins.volumes[0], atol=0)
    area = np.ones(len(bins)) if plain_contents else bins.volumes
    units = [area] if truth is None else [area, np.ravel(truth)]
    lower, upper = result.interval()
    members = np.moveaxis(np.arange(len(bins)).reshape(bins.shape), axis, 0)
    for number, (own, colour) in enumerate(zip(members, COLOURS, strict=False)):
        label = f"{plain(bins.names[axis])} {cuts[number]:g} to {cuts[number + 1]:g}"
        # Side by side within a bin, so that the error bars do not hide each other.
        beside = replace(place, x=edges[:-1] + np.diff(edges) * (number + 1) / (len(members) + 1))
        for panel, unit in zip(both, units, strict=True):
            values, errors, low, high = (
                divide(part[own], unit[own], np.nan)
                for part in (result.values, result.errors, lower, upper)
            )
            place.band(panel, low, high, color=colour)
            beside.points(panel, values, np.abs(errors), color=colour, label=label, markersize=3)
        if truth is not None:
            place.line(both[0], (units[1] / area)[own], color=colour, linewidth=0.9)
    if truth is not None:
        both[0].plot([], [], color=GREY, linewidth=0.9, label=name)
        both[1].axhline(1, color=GREY, linewidth=0.9)
        both[1].set_ylabel("ratio")
    shown = result.values / area
    if 0 < 30 * shown.min() < shown.max():
        both[0].set_yscale("log")
    both[0].set_ylabel(plain(result.unit or "contents") + ("" if plain_contents else " per area"))
    both[0].legend(fontsize="small")
    place.frame(both[-1])
    return both


def bin_map(bins: Bins, values: ArrayLike, label: str = "", *, ax: Axes | None = None) -> Axes:
    """Values in colours, over bins of two dimensions: a grid, or irregular boxes."""
    from matplotlib.collections import PolyCollection

    ax, (left, bottom), (right, top) = canvas.axes(ax), bins.low.T, bins.high.T
    corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]])
    boxes = PolyCollection(
        list(corners.transpose(2, 0, 1)), array=np.ravel(values), edgecolors="face"
    )
    array = np.ravel(values)
    if array.min() > 0 and np.median(array) < 0.1 * array.max():
        boxes.set_norm("log")
    ax.add_collection(boxes)
    ax.figure.colorbar(boxes, ax=ax, label=label, pad=0.02)
    ax.set(xlim=(left.min(), right.max()), ylim=(bottom.min(), top.max()))
    ax.set(xlabel=plain(bins.names[0]), ylabel=plain(bins.names[1]))
    return ax


def refolded(result: Unfolded, *, ax: Axes | None = None) -> list[Axes]:
    """The data, with the estimate folded again and the background, above the residuals."""
    problem, data = result.origin.problem, result.data
    curves = {"refolded": result.refolding.prediction}
    if problem.background is not None or result.response.subtracted.any():
        curves["subtracted"] = problem.base
    if data.bins is None and data.x is None:
        data = data.changed(bins=result.response.reco_bins)
    at = problem.predict(result.origin.observed.pilot[0])
    return comparison(data, curves, errors=np.sqrt(result.folded.covariance(at).diagonal()), ax=ax)


def strength_choice(result: Unfolded, *, ax: Axes | None = None) -> Axes:
    """The criterion that chose a strength, against the strengths that it tried."""
    ax, details, setting = canvas.axes(ax), result.details, str(result.method.setting)
    ax.plot(details["candidates"], details["scores"], ".-", color=BLUE)
    ax.axvline(details[setting], color=ORANGE, label=f"chosen: {details[setting]:.3g}")
    ax.set(xscale="linear" if setting == "rank" else "log", xlabel=setting)
    ax.set_ylabel(f"criterion {getattr(result.method, 'choose', '')!r}")
    if details["scores"].min() > 0 and np.ptp(np.log10(details["scores"])) > 1.5:
        ax.set_yscale("log")
    ax.legend()
    return ax


def closures(checks: "UnfoldingChecks", *, ax: Axes | None = None) -> Axes:
    """The bias for each test truth, in units of the result's errors."""
    ax, result = canvas.axes(ax), checks.result
    place, (lower, upper) = Abscissa.of(result), result.interval()
    ends = (divide(result.values - end, result.errors) for end in (upper, lower))
    place.band(ax, *ends, color=GREY, label="allowed by the result's interval")
    for (name, closure), colour in zip(checks.closures.items(), cycle(COLOURS)):
        place.line(ax, closure.pulls, color=colour, label=plain(name), linewidth=1.2)
    ax.set_ylabel("(unfolded − truth) / error")
    ax.legend(fontsize="small", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    place.frame(ax)
    return ax


def strength_scan(scan: "StrengthScan", *, ax: Axes | None = None) -> list[Axes]:
    """Bias, spread and total error, and beside them coverage, against the strength."""
    both = canvas.panels(ax, 1, 2, sharex=True)
    curves = [
        (0, "total", "total", INK),
        (0, "bias", "bias", ORANGE),
        (0, "spread", "spread", BLUE),
        (1, "coverage", "intervals", GREEN),
        (1, "error_coverage", "errors alone", GREY),
    ]
    for panel, name, label, colour in curves:
        percent = [100 * getattr(performance, name) for performance in scan.performances]
        both[panel].plot(scan.strengths, percent, "o-", color=colour, label=label, markersize=4)
    totals = [100 * performance.total for performance in scan.performances]
    both[0].set(
        ylabel="RMS error (%)", ylim=(0, 1.1 * min(np.nanmax(totals), 5 * np.nanmin(totals)))
    )
    both[1].set(ylabel="coverage (%)", ylim=(0, 100))
    both[1].axhline(68.27, color=INK, linewidth=0.8, linestyle=":")
    for panel in both:
        if scan.used is not None:
            panel.axvline(scan.used, color=GREY, linestyle="--", linewidth=1, label="used")
        panel.set(xlabel=scan.setting, xscale="log" if scan.strengths.min() > 0 else "linear")
        panel.legend()
    return both


def method_errors(compared: "UnfoldingComparison", *, ax: Axes | None = None) -> list[Axes]:
    """The total error and bias of each method, and beside them its coverage."""
    left, right = both = canvas.panels(ax, 1, 2, sharey=True)
    rows = np.arange(len(compared.performances))

    def mark(panel: Axes, name: str, style: str, colour: str, label: str) -> None:
        percent = np.array([100 * getattr(p, name) for p in compared.performances.values()])
        panel.plot(np.where(percent > 0, percent, np.nan), rows, style, color=colour, label=label)

    mark(left, "total", "o", INK, "total")
    mark(left, "bias", "x", ORANGE, "bias")
    mark(right, "coverage", "o", GREEN, "intervals")
    mark(right, "error_coverage", "x", GREY, "errors alone")
    totals = [100 * p.total for p in compared.performances.values()]
    wide = np.nanmax(totals) > 20 * np.nanmin(totals)
    left.set(
        xlabel="RMS error (%)", xscale="log" if wide else "linear", ylim=(len(rows) - 0.5, -0.5)
    )
    left.set_xlim(left=np.nanmin(totals) / 5 if wide else 0)
    right.set(xlabel="coverage (%)", xlim=(0, 100))
    right.axvline(68.27, color=INK, linewidth=0.8, linestyle=":")
    canvas.name_ticks(left.yaxis, list(compared.performances))
    for panel in both:
        panel.grid(axis="y", alpha=0.3)
        panel.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    return both


def method_results(compared: "UnfoldingComparison", *, ax: Axes | None = None) -> Axes:
    """How far each method's values lie from the first's, in half-widths of that one's interval.

    Methods whose error is above three times the best one's would hide the others, and are left out.
    """
    ax, ((name, base), *others) = canvas.axes(ax), compared.results.items()
    most = 3 * compared.performances[compared.best].total
    others = [
        (label, result) for label, result in others if compared.performances[label].total <= most
    ]
    place, (lower, upper) = Abscissa.of(base), base.interval()
    place.band(ax, -np.ones(len(base)), np.ones(len(base)), color=GREY, label=plain(name))
    for number, ((label, result), colour) in enumerate(zip(others, cycle(COLOURS))):
        apart = divide(result.values - base.values, (upper - lower) / 2)
        dashes = "-" if number < len(COLOURS) else "--"
        place.line(ax, apart, color=colour, label=plain(label), linewidth=1.1, linestyle=dashes)
    ax.set(ylabel="difference / interval", ylim=(-5, 5))
    ax.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    place.frame(ax)
    return ax
