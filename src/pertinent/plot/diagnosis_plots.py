"""The tension in the modes of a diagnosis."""

from typing import TYPE_CHECKING

import numpy as np

from pertinent.checks.eigenmodes import Modes, quantiles, two_sided
from pertinent.core.arrays import Array
from pertinent.core.errors import InputError
from pertinent.core.statistics import sigmas
from pertinent.plot.canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    Abscissa,
    Axes,
    axes,
    sigma_bands,
)

if TYPE_CHECKING:
    from pertinent.studies.diagnose import Diagnosis

__all__ = ["mode_bins", "mode_distribution", "mode_tension"]

_LAST_CHI2, _CHI2_BINS = 12.0, 12


def _mapped(modes: Modes) -> Array:
    """The pulls after a quantile mapping that only enlarges errors."""
    pulls, live = modes.pulls.copy(), modes.pulls != 0
    limits = np.sqrt(quantiles(pulls[live] ** 2))
    pulls[live] = np.clip(pulls[live], -limits, limits)
    return pulls


def mode_tension(diagnosis: "Diagnosis", *, mapped: bool = False, ax: Axes | None = None) -> Axes:
    """The pull of each mode: as tested, after a fit with priors, and if `mapped` after quantile
    mapping. The dashed lines are where one of so many normal pulls becomes significant."""
    ax, modes = axes(ax), diagnosis.modes
    place = Abscissa.of_bins(None, len(modes))
    sigma_bands(ax.axhspan, ax.axhline)
    limit = sigmas((1 - diagnosis.alpha) ** (1 / max(modes.tests, 1)))
    for sign in (-1, 1):
        ax.axhline(sign * limit, color=GREY, linestyle="--", linewidth=0.9)
    label = "as tested" if diagnosis.postfit is None else "before the fit"
    size = {"markersize": 4} if len(modes) < 400 else {}
    place.points(ax, modes.pulls, color=BLUE, label=label, **size)
    reach = max(limit, modes.largest**0.5)
    if diagnosis.postfit is not None:
        hollow = {"markerfacecolor": "none", **size} if size else {}
        place.points(ax, diagnosis.postfit.pulls, color=ORANGE, label="after the fit", **hollow)
        reach = max(reach, diagnosis.postfit.largest**0.5)
    if mapped:
        place.points(ax, _mapped(modes), color=GREEN, label="quantile mapped")
    place.frame(ax)
    order = "bin" if modes.basis == "bins" else "mode, by falling variance"
    ax.set(xlabel=order, ylabel="tension (σ)", ylim=(-1.12 * reach, 1.35 * reach))
    if mapped or diagnosis.postfit is not None:
        ax.legend(ncols=3, loc="upper left", fontsize="small", columnspacing=0.8, handletextpad=0.1)
    return ax


def mode_distribution(
    diagnosis: "Diagnosis", *, mapped: bool = False, ax: Axes | None = None
) -> Axes:
    """The modes' χ² against a χ² distribution of one degree. The last bar holds all beyond it."""
    ax, modes = axes(ax), diagnosis.modes
    edges = np.linspace(0, _LAST_CHI2, _CHI2_BINS + 1)
    expected = -modes.tests * np.diff(np.append(two_sided(np.sqrt(edges[:-1])), 0))
    ax.stairs(expected, edges, fill=True, color=GREY, alpha=0.3, label="expected")
    shown = {"as tested": (modes.pulls, BLUE)}
    if mapped:
        shown["quantile mapped"] = _mapped(modes), GREEN
    for label, (pulls, colour) in shown.items():
        counts = np.histogram(np.minimum(pulls**2, _LAST_CHI2), edges)[0]
        counts[0] -= len(modes) - modes.tests
        ax.stairs(counts, edges, color=colour, linewidth=1.6, label=label)
    ax.set(xlabel="χ² of a mode", ylabel="modes", yscale="log", xlim=(0, _LAST_CHI2))
    ax.set_ylim(0.1, 2 * max(modes.tests, 1))
    ax.legend(loc="upper right")
    return ax


def mode_bins(diagnosis: "Diagnosis", mode: int | None = None, *, ax: Axes | None = None) -> Axes:
    """The component of each bin in a mode, by default the worst; its main bins are marked."""
    modes = diagnosis.modes
    if not modes.tests:
        raise InputError("The fit leaves no degree of freedom, so there is no mode to show.")
    ax, main = axes(ax), modes.bins(mode)
    mode = int(modes.worst[0]) if mode is None else mode
    vector = modes.vectors[np.flatnonzero(modes.worst == mode)[0]]
    place = Abscissa.of_bins(None, len(vector))
    ax.axhline(0, color=GREY, linewidth=0.8)
    place.line(ax, vector, color=INK, linewidth=1)
    ax.plot(
        list(main), list(main.values()), "o", color=ORANGE, markersize=4, rasterized=len(main) > 500
    )
    ax.set_ylabel(f"component in mode {mode}")
    place.frame(ax)
    return ax
