"""A neutron spectrum per unit lethargy, and how well it gives back each sphere's reading."""

from typing import TYPE_CHECKING

import numpy as np

from pertinent.plot import canvas
from pertinent.plot.canvas import Abscissa, Axes

if TYPE_CHECKING:
    from pertinent.neutron import Dose

__all__ = ["lethargy", "sphere_residuals"]


def lethargy(result: "Dose", *, ax: Axes | None = None) -> Axes:
    """The fluence per unit lethargy with its interval: equal areas are equal fluences."""
    ax = canvas.axes(ax)
    spectrometer = result.spectrometer
    edges, unseen = spectrometer.edges, ~spectrometer.matrix.any(axis=0)
    place = Abscissa(spectrometer.energies, "neutron energy (MeV)", edges[:-1], edges[1:])
    values, lower, upper = result.per_lethargy()
    place.line(ax, values, label="unfolded")
    place.band(ax, lower, upper, label=f"{100 * result.level:.3g}% interval")
    for number, group in enumerate(np.flatnonzero(unseen)):
        label = None if number else "seen by no sphere"
        ax.axvspan(*edges[group : group + 2], color=canvas.GREY, alpha=0.15, lw=0, label=label)
    ax.axhline(0, color=canvas.GREY, linewidth=0.8)
    place.frame(ax)
    ax.set(xscale="log", ylabel=f"fluence per unit lethargy ({canvas.plain(result.fluence.unit)})")
    ax.set_ylim(bottom=1.05 * min(values.min(), -0.03 * values.max()))
    ax.legend(frameon=False, loc="upper center", ncols=3)
    ax.set_ylim(top=1.18 * upper.max())
    return ax


def sphere_residuals(result: "Dose", *, ax: Axes | None = None) -> list[Axes]:
    """Each reading beside the folded spectrum, and their difference. Suspects are marked."""
    top, bottom = canvas.with_residuals(ax)
    names, values = result.spectrometer.names, result.readings.values
    place = Abscissa.of_bins(None, len(names))
    place.line(top, result.folded, label="folded spectrum")
    place.points(top, values, result.errors, label="reading")
    suspects = [f.numbers["detector"] for f in result.findings if f.code == "suspect_reading"]
    if rows := [names.index(name) for name in suspects]:
        top.plot(rows, values[rows], "o", color=canvas.ORANGE, mfc="none", ms=12, label="suspect")
    top.set_ylabel("reading")
    top.legend(frameon=False)
    canvas.pull_panel(bottom, place, result.residuals)
    canvas.name_ticks(bottom.xaxis, names, rotation=45 if len(names) > 8 else 0)
    bottom.set_xlabel("detector")
    return [top, bottom]
