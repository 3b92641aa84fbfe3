"""Ensembles of pseudo-experiments, and scans of them."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.errors import InputError, unknown
from pertinent.plot.canvas import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    Abscissa,
    Axes,
    axes,
    legend_above,
    name_ticks,
    panels,
    plain,
)
from pertinent.toys.experiment import LEVELS

if TYPE_CHECKING:
    from pertinent.studies.scan import Scan
    from pertinent.toys.result import Ensemble

__all__ = ["coverage", "ensemble_errors", "pulls", "scan"]

MOST_PANELS = 12
_NAMED = 16


def pulls(
    study: "Ensemble", names: Sequence[str] | None = None, *, ax: Axes | None = None
) -> list[Axes]:
    """The distribution of each pull, under a unit normal; all in one panel if they are many.

    A quantity without a true value is pulled against its mean.
    """
    for name in names or ():
        if name not in study.names:
            raise unknown("quantity", name, study.names)
    if not len(study.estimates):
        raise InputError("This ensemble kept no estimates to draw. Run it with a larger keep.")
    centre = np.where(np.isnan(study.truth), study.mean, study.truth)
    every = divide(study.estimates - centre, study.errors, np.nan)
    columns = {name: every[:, study.names.index(name)] for name in names or study.names[:99]}
    if not names and len(study.names) > MOST_PANELS:
        columns = {f"all {len(study.names)} together": every.ravel()}
    across = columns_for(len(columns))
    grid = panels(ax, -(-len(columns) // across), across, sharey=True)
    for panel, (name, column) in zip(grid, columns.items(), strict=False):
        _pull_histogram(panel, name, column[np.isfinite(column)])
    for panel in grid[len(columns) :]:
        panel.set_visible(False)
    for panel in grid[::across]:
        panel.set_ylabel("density")
    for panel in grid[len(columns) - across : len(columns)]:
        panel.set_xlabel("(estimate − truth) / error")
    return grid[: len(columns)]


def columns_for(count: int) -> int:
    """How many panels stand side by side."""
    return count if count <= 4 else 3 if count in (5, 6, 9) else 4


def _pull_histogram(ax: Axes, name: str, values: Array) -> None:
    label = "no pulls"
    low, high = -4.5, 4.5
    if len(values) > 1:
        ends = np.quantile(values, [0.005, 0.995])
        low, high = min(low, ends[0] - 1), max(high, ends[1] + 1)
        counts, edges = np.histogram(values, 45 if len(values) > 1500 else 25, (low, high))
        ax.stairs(counts / len(values) / np.diff(edges), edges, fill=True, color=BLUE, alpha=0.55)
        label = f"mean {values.mean():+z.2f}\nwidth {values.std(ddof=1):.2f}".replace("-", "−")
    x = np.linspace(-4.5, 4.5, 120)
    ax.plot(x, np.exp(-x * x / 2) / np.sqrt(2 * np.pi), color=INK, linewidth=1.1)
    ax.text(0.03, 0.95, label, transform=ax.transAxes, va="top", fontsize="small")
    ax.set_title(plain(name), fontsize="medium")
    ax.set_xlim(low, high)
    ax.margins(y=0.15)


def _by_quantity(ax: Axes, study: "Ensemble") -> Abscissa:
    place = Abscissa.of_bins(None, len(study.names))
    place.frame(ax)
    if len(study.names) <= _NAMED and not study.regularised:
        crowded = len(study.names) * max(map(len, study.names)) > 45
        tilted = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        name_ticks(ax.xaxis, study.names, **tilted)
        ax.set_xlabel("")
    elif not study.regularised:
        ax.set_xlabel("parameter")
    return place


def coverage(study: "Ensemble", *, ax: Axes | None = None) -> Axes:
    """How often the 68% and 95% intervals held the truth, against what they promise."""
    ax = axes(ax)
    place = _by_quantity(ax, study)
    for figure, level, colour in zip(("coverage", "coverage_95"), LEVELS, COLOURS, strict=False):
        ax.axhline(100 * level, color=colour, linewidth=0.9, linestyle="--")
        values, errors = 100 * getattr(study, figure), 100 * study.mc_error[figure]
        place.points(ax, values, errors, color=colour, label=f"{level:.0%} intervals")
    ax.set(ylabel="coverage (%)", ylim=(max(min(55, ax.get_ylim()[0]), -2), 102))
    legend_above(ax)
    return ax


def ensemble_errors(study: "Ensemble", *, ax: Axes | None = None) -> Axes:
    """The spread and the bias of each estimate, in units of its mean quoted error."""
    ax = axes(ax)
    place = _by_quantity(ax, study)
    for figure, ideal, colour in (("spread", 1, BLUE), ("bias", 0, ORANGE)):
        ax.axhline(ideal, color=colour, linewidth=0.9, linestyle="--")
        pair = divide([getattr(study, figure), study.mc_error[figure]], study.mean_error, np.nan)
        place.points(ax, pair[0], pair[1], color=colour, label=figure)
    ax.set_ylabel("in units of the mean error")
    legend_above(ax)
    return ax


def scan(
    result: "Scan",
    figures: Sequence[str] = ("relative_bias", "pull_width", "total_error", "coverage"),
    *,
    ax: Axes | None = None,
) -> list[Axes]:
    """The `figures` of a scan against its setting, one panel each."""
    from pertinent.studies.scan import FIGURES

    series = {figure: result.series(figure) for figure in figures}
    across = min(len(figures), 2)
    grid = panels(ax, -(-len(figures) // across), across, sharex=True)
    numeric = not any(isinstance(value, str) for value in result.values)
    x = np.array(result.values if numeric else range(len(result.values)), dtype=float)
    order = np.argsort(x)
    several = len(result.variants) > 1
    colours = dict(
        zip(result.variants if several else result.quantities or ("all",), cycle(COLOURS))
    )
    marks = dict(zip(result.quantities or ("all",), cycle("os^vDP")))
    ideals = {"relative_bias": 0.0, "pull_mean": 0, "pull_width": 1}
    ideals |= {"coverage": 100 * LEVELS[0], "coverage_95": 100 * LEVELS[1]}
    for panel, (figure, lines) in zip(grid, series.items(), strict=False):
        unit = 100 if figure.startswith("coverage") else 1
        if figure in ideals:
            panel.axhline(ideals[figure], color=GREY, linewidth=0.9, linestyle="--")
        for variant, quantity, values, errors in lines:
            # Earlier variants are drawn heavier, so that a later one that agrees cannot hide them.
            weight = 1 - result.variants.index(variant) / max(len(result.variants) - 1, 1)
            weight *= several
            panel.errorbar(
                x[order],
                unit * values[order],
                unit * errors[order],
                marker=marks[quantity],
                markersize=3.5 + 4.5 * weight**2,
                linewidth=(1 + 1.8 * weight**2) * numeric,
                elinewidth=1,
                color=colours[variant if several else quantity],
            )
        overall = "" if result.quantities else "mean " if unit > 1 else "rms "
        panel.set_ylabel(overall + FIGURES[figure][0] + " (%)" * (unit > 1))
    for panel in grid[len(figures) :]:
        panel.set_visible(False)
    for panel in grid[max(len(figures) - across, 0) : len(figures)]:
        panel.set_xlabel(plain(result.setting))
        if not numeric:
            name_ticks(panel.xaxis, list(map(str, result.values)))
            panel.set_xlim(-0.5, len(x) - 0.5)
        elif x.min() > 0 and x.max() > 25 * x.min():
            panel.set_xscale("log")
    _scan_legend(grid[0], result, colours, marks)
    return grid[: len(figures)]


def _scan_legend(ax: Axes, result: "Scan", colours: dict[str, str], marks: dict[str, str]) -> None:
    from matplotlib.lines import Line2D

    several = len(result.variants) > 1
    handles = [Line2D([], [], color=colours[v], label=plain(v)) for v in result.variants if several]
    for name in result.quantities:
        colour = INK if several else colours[name]
        mark = Line2D([], [], linewidth=0, color=colour, marker=marks[name], markersize=4)
        mark.set_label(plain(name))
        handles.append(mark)
    if handles:
        ax.legend(handles=handles, fontsize="small", ncols=1 + (len(handles) > 3))
