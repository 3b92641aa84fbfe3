"""A tune, its mitigations, and a constraint of some bins by others."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.binning import Bins
from pertinent.core.errors import InputError
from pertinent.core.measurement import Measurement
from pertinent.plot.canvas import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    Abscissa,
    Axes,
    axes,
    name_ticks,
    ordinate,
    panels,
    plain,
)

if TYPE_CHECKING:
    from pertinent.fitting.result import Fit
    from pertinent.mitigation import Mitigations
    from pertinent.studies.constrain import Constraint

__all__ = ["constraint", "mitigated_parameters", "mitigations", "parameter_pulls", "tune"]

MOST_SLICES = 36
_MOST_PARAMETERS = 60
_MOST_COMPARED = 8

Slice = tuple[str, Array, Abscissa]
Curve = tuple[Array, Array | None, dict[str, Any]]


def slices_of(data: Measurement, sizes: Sequence[int] | None = None) -> list[Slice]:
    """Runs of bins that differ in one coordinate only: a title, the bins, and their places."""
    if sizes is not None:
        if sum(sizes) != len(data) or min(sizes) < 1:
            raise InputError(f"The sizes of the slices must add up to the {len(data)} bins.")
        runs = np.split(np.arange(len(data)), np.cumsum(sizes)[:-1])
        return [(f"slice {i}", run, _indexed(run)) for i, run in enumerate(runs)]
    if data.bins is not None:
        names, low, high = data.bins.names, data.bins.low, data.bins.high
    else:
        names = tuple(data.columns)
        low = high = np.transpose(list(data.columns.values()))
    whole = [("", np.arange(len(data)), Abscissa.of(data))]
    if len(names) < 2:
        return whole
    others = [[j for j in range(len(names)) if j != i] for i in range(len(names))]
    groups = [
        np.unique(np.hstack([low[:, j], high[:, j]]), axis=0, return_inverse=True)[1].ravel()
        for j in others
    ]
    along = min(reversed(range(len(names))), key=lambda i: groups[i].max())
    if groups[along].max() >= min(MOST_SLICES, len(data) / 2):
        return whole
    found = []
    for number in range(groups[along].max() + 1):
        run = np.flatnonzero(groups[along] == number)
        run = run[np.argsort(low[run, along], kind="stable")]
        spans = ((names[j], low[run[0], j], high[run[0], j]) for j in others[along])
        title = ", ".join(f"{n} {a:g}" + f" to {b:g}" * bool(a != b) for n, a, b in spans)
        if data.bins is None:
            place = Abscissa(low[run, along], plain(names[along]))
        else:
            line = Bins.boxes(low[run, along], high[run, along], [names[along]])
            place = Abscissa.of_bins(line, len(run))
        found.append((title, run, place))
    return found


def _indexed(run: Array) -> Abscissa:
    return Abscissa(1.0 * run, "bin", run - 0.5, run + 0.5, indexed=True)


def slice_grid(count: int) -> tuple[int, int]:
    """The rows and columns for `count` panels."""
    rows = ceil(count / 4) if count > 3 else 1
    return rows, ceil(count / rows)


def _sliced(
    data: Measurement, curves: Mapping[str, Curve], sizes: Sequence[int] | None, ax: Axes | None
) -> list[Axes]:
    pieces = slices_of(data, sizes)
    rows, columns = slice_grid(len(pieces))
    grid = panels(ax, rows, columns)
    # One power of ten for all panels, in the label: a corner of each would hide their titles.
    peak = np.abs(data.values).max()
    power = int(np.floor(np.log10(peak))) if peak and not 1e-3 < peak < 1e5 else 0
    unit = 10.0**power
    for number, (panel, (title, run, place)) in enumerate(zip(grid, pieces, strict=False)):
        width, label = ordinate(data, place)
        scale = width * unit
        values, errors = data.values[run] / scale, data.errors[run] / scale
        place.points(panel, values, errors, label=plain(data.name or "data"), zorder=4)
        for name, (curve, spread, style) in curves.items():
            place.line(panel, curve[run] / scale, label=plain(name), **style)
            if spread is not None:
                ends = ((curve + sign * spread)[run] / scale for sign in (-1, 1))
                place.band(panel, *ends, color=style["color"], alpha=0.2)
        place.frame(panel)
        if np.array_equal(place.x, place.x.round()) and panel.get_xscale() == "linear":
            panel.locator_params(axis="x", integer=True)
        panel.set_title(plain(title), fontsize="small")
        if number % columns == 0:
            panel.set_ylabel(label + f" / 1e{power}" * bool(power))
        if number + columns < len(pieces):
            panel.set_xlabel("")
    for spare in grid[len(pieces) :]:
        spare.set_axis_off()
    handles, labels = grid[0].get_legend_handles_labels()
    if len(pieces) == 1:
        grid[0].legend(handles, labels, fontsize="small", ncols=1 + (len(labels) > 4))
    elif len(grid) > len(pieces):
        grid[-1].legend(handles, labels, loc="center", frameon=False)
    else:
        above = {"loc": "lower left", "bbox_to_anchor": (0, 1.12), "frameon": False}
        legend = grid[0].legend(handles, labels, ncols=len(labels), fontsize="small", **above)
        legend.set_in_layout(False)  # it is wider than its panel, which must not shrink for it
        grid[0].annotate(" ", (0, 1.12), (0, 20), "axes fraction", "offset points")
    return grid[: len(pieces)]


def tune(
    fit: "Fit", index: int = 0, *, slices: Sequence[int] | None = None, ax: Axes | None = None
) -> list[Axes]:
    """Data set `index` with the nominal, untuned and tuned predictions, a panel for each slice.

    Slices come from bins or points of several dimensions; otherwise `slices` gives their sizes.
    """
    from pertinent.models.universes import Universes

    data, model = fit.datasets[index], fit.models[index]
    if not isinstance(model, Universes):
        raise InputError("This plot is for a fit of Universes. Use plot.fit for other models.")
    prior = model.covariance()
    prior = prior if data.smearing is None else prior.mapped(data.smearing.matrix)
    curves: dict[str, Curve] = {}
    if model.nominal is not None and model.method != "sample":
        curves["nominal"] = data.predict(model.nominal).values, None, {"color": GREY, "ls": ":"}
    before = data.predict(model.central).values, np.sqrt(prior.diagonal()), {"color": BLUE}
    curves["nominal" if model.method == "sample" else "before the tune"] = before
    curves["tuned"] = fit.predictions[index], fit.band(index=index).errors, {"color": ORANGE}
    return _sliced(data, curves, slices, ax)


def _priors(fit: "Fit") -> dict[str, tuple[float, float]]:
    return {
        name: (prior.centre[i], np.sqrt(prior.covariance[i, i]))
        for prior in fit.setup.priors
        for i, name in enumerate(prior.names)
    }


def parameter_pulls(fit: "Fit", *, ax: Axes | None = None) -> Axes:
    """Each parameter before and after the fit, in units of its prior; the 60 most moved."""
    priors = _priors(fit)
    if not priors:
        raise InputError("No parameter of this fit has a prior, so there is no pull to show.")
    centres, widths = np.transpose(list(priors.values()))
    pulls = ([fit.values[name] for name in priors] - centres) / widths
    errors = [fit.errors[name] for name in priors] / widths
    shown = np.sort(np.argsort(errors**2 - pulls**2, kind="stable")[:_MOST_PARAMETERS])
    ax, x = axes(ax, (10, 4.4)), np.arange(len(shown))
    ax.bar(x, 2, 0.7, -1, color=BLUE, alpha=0.22, label="before")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.errorbar(x, pulls[shown], errors[shown], fmt="o", color=ORANGE, markersize=4, label="after")
    names = [list(priors)[i] for i in shown]
    name_ticks(ax.xaxis, names, rotation=90 if len(names) > 8 else 0)
    reach = 1.25 * (np.abs(pulls) + errors).max(initial=1.6)
    ax.set(xlim=(-0.7, len(x) - 0.3), ylim=(-reach, reach), ylabel="(value − centre) / prior σ")
    ax.legend(ncols=2, loc="upper right")
    return ax


def mitigations(
    result: "Mitigations",
    index: int = 0,
    *,
    slices: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> list[Axes]:
    """Data set `index`, with its own errors, and the fitted prediction under each mitigation."""
    curves: dict[str, Curve] = {
        method: (row, None, {"color": colour, "linewidth": 1.1, "ls": "--" if plainest else "-"})
        for method, row, colour in zip(
            result.methods, result.predictions[index], _palette(), strict=False
        )
        for plainest in [method == "none"]
    }
    return _sliced(result.data[index], curves, slices, ax)


def _palette() -> Any:
    return cycle((INK, *COLOURS))


def most_changed(result: "Mitigations") -> Array:
    """The parameters that differ most between the mitigations, in their own order."""
    ranges = np.ptp(result.values, axis=0) / result.errors.max(axis=0)
    return np.sort(np.argsort(-ranges, kind="stable")[:_MOST_COMPARED])


def mitigated_parameters(result: "Mitigations", *, ax: Axes | None = None) -> list[Axes]:
    """The parameters that the mitigations change most, a panel for each."""
    shown = most_changed(result)
    grid = panels(ax, *slice_grid(len(shown)), sharey=True)
    for panel, column in zip(grid, shown, strict=False):
        for row, colour in zip(range(len(result.methods)), _palette(), strict=False):
            value, error = result.values[row, column], result.errors[row, column]
            panel.errorbar(value, row, xerr=error, fmt="o", color=colour, markersize=4)
        panel.set_title(plain(result.names[column]), fontsize="small")
        panel.locator_params(axis="x", nbins=4)
    for spare in grid[len(shown) :]:
        spare.set_axis_off()
    name_ticks(grid[0].yaxis, result.methods)
    grid[0].set_ylim(len(result.methods) - 0.5, -0.5)
    return grid[: len(shown)]


def constraint(
    result: "Constraint", *, slices: Sequence[int] | None = None, ax: Axes | None = None
) -> list[Axes]:
    """The target bins, with the model and its band before and after the constraint."""
    curves: dict[str, Curve] = {
        "before": (result.prior.values, result.prior.errors, {"color": BLUE}),
        "constrained": (result.prediction.values, result.prediction.errors, {"color": ORANGE}),
    }
    return _sliced(result.data, curves, slices, ax)
