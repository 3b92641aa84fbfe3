"""Sign-simplicity curves, surfaces and perceptrons."""

from typing import TYPE_CHECKING

import numpy as np

from pertinent.plot import canvas
from pertinent.plot.canvas import Abscissa, Axes

if TYPE_CHECKING:
    from pertinent.ssr import Curve, PartialSums, Perceptron, Surface

__all__ = ["partial_sums", "smoothed_curve", "smoothed_surface", "training_loss"]


def smoothed_curve(curve: "Curve", *, ax: Axes | None = None) -> Axes:
    """The points and their curve. Far outliers stand at the edge, as triangles."""
    ax = canvas.axes(ax)
    reach = 6 * np.percentile(np.abs(curve.residuals), 75) + 0.1 * np.ptp(curve.values)
    low, high = curve.values.min() - reach, curve.values.max() + reach
    inside = (low <= curve.y) & (curve.y <= high)
    Abscissa(curve.x[inside], "x").points(ax, curve.y[inside], color=canvas.GREY, label="data")
    for beyond, edge, marker in ((curve.y < low, low, "v"), (curve.y > high, high, "^")):
        x = curve.x[beyond]
        ax.plot(x, np.full(len(x), edge), marker, color=canvas.GREY, ms=4, rasterized=len(x) > 500)
    place = Abscissa(curve.x, "x")
    place.line(ax, curve.values, label="curve", zorder=3, linewidth=2)
    place.frame(ax)
    ax.set_ylabel("y")
    ax.legend(frameon=False, loc="upper right")
    return ax


def smoothed_surface(surface: "Surface", *, ax: Axes | None = None) -> Axes:
    """The surface over the range of its sites, which are dotted."""
    ax = canvas.axes(ax)
    x, y = (np.linspace(axis.min(), axis.max(), 120) for axis in surface.points.T)
    grid = np.stack(np.meshgrid(x, y), axis=-1)
    heights = surface.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    mesh = ax.pcolormesh(x, y, heights, rasterized=True)
    if len(surface.z) <= canvas.MANY:
        ax.plot(*surface.points.T, ".", color="white", markersize=1.5)
    ax.figure.colorbar(mesh, ax=ax, label="z")
    ax.set(xlabel="x", ylabel="y")
    return ax


def partial_sums(sums: "PartialSums", *, ax: Axes | None = None) -> Axes:
    """The largest sum of residual signs against the size of a neighbourhood, with its bound."""
    ax = canvas.axes(ax)
    place = Abscissa(4 * sums.k + 1, "sites in a neighbourhood")
    place.line(ax, sums.bounds, color=canvas.ORANGE, label="95% bound")
    place.points(ax, sums.largest, label="largest sum")
    ax.set(xlabel=place.label, ylabel="sum of residual signs")
    ax.legend(frameon=False)
    return ax


def training_loss(perceptron: "Perceptron", *, ax: Axes | None = None) -> Axes:
    """The loss after each epoch, and the lowest so far."""
    ax = canvas.axes(ax)
    ax.plot(perceptron.losses, color=canvas.GREY, linewidth=0.6, label="each epoch")
    ax.plot(np.minimum.accumulate(perceptron.losses), color=canvas.BLUE, label="lowest so far")
    ax.set(xlabel="epoch", ylabel="loss", yscale="log" if perceptron.loss > 0 else "linear")
    ax.legend(frameon=False)
    return ax
