"""Template fits."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.binning import Bins
from pertinent.core.errors import InputError
from pertinent.models.templates_predictor import TemplatePredictor
from pertinent.plot.canvas import COLOURS, Abscissa, Axes, axes, plain

if TYPE_CHECKING:
    from pertinent.fitting.result import Fit

__all__ = ["stack"]


def stack(fit: "Fit", index: int = 0, axis: int = 0, *, ax: Axes | None = None) -> Axes:
    """The fitted classes, stacked under data set `index`. A grid is projected on one `axis`."""
    data, part = fit.datasets[index], fit.problem.parts[index]
    predictor = part.predictor
    if not isinstance(predictor, TemplatePredictor):
        raise InputError("Only a fit of Templates has classes to stack. Use plot.fit.")
    theta = part.placement.gather(fit.theta)
    classes = theta[0, : predictor.classes, None] * predictor.shapes(theta)[0]
    base = np.zeros(len(data))
    if data.smearing is not None:
        classes, base = classes @ data.smearing.matrix.T, data.smearing.offset
    bins, covariance = data.bins, data.covariance()
    if bins is not None and bins.edges is not None and bins.ndim > 1:
        if not 0 <= axis < bins.ndim:
            raise InputError(f"The data have axes 0 to {bins.ndim - 1}, not {axis}.")
        line = Bins.grid(bins.edges[axis], names=[bins.names[axis]])
        parent = np.unravel_index(np.arange(len(bins)), bins.shape)[axis]
        weight = bins.volumes / line.volumes[parent] if data.density else 1.0
        summed = (parent == np.arange(len(line))[:, None]) * weight
        values, classes, base = (rows @ summed.T for rows in (data.values, classes, base))
        place, covariance = Abscissa.of_bins(line, len(line)), covariance.mapped(summed)
    else:
        values, place = data.values, Abscissa.of(data)
    widths = None if data.density else place.widths
    scale: Array = divide(1.0, 1.0 if widths is None else widths)
    ax = axes(ax)
    tops = (base + np.cumsum([0 * base, *classes], axis=0)) * scale
    for name, low, high, colour in zip(predictor.parameters, tops, tops[1:], cycle(COLOURS)):
        place.band(ax, low, high, color=colour, alpha=0.6, label=plain(name))
    errors = np.sqrt(covariance.diagonal())
    place.points(ax, values * scale, errors * scale, label=plain(data.name or "data"))
    unit = plain(data.unit or "events")
    ax.set_ylabel(unit if widths is None else f"{unit} per unit {place.label}")
    ax.set_ylim(bottom=min(0, tops.min(), (values * scale).min()))
    if predictor.classes <= 14:
        ax.legend(fontsize="small", reverse=True)
    place.frame(ax)
    return ax
