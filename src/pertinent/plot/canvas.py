"""What all plots share: axes, colours, and the placing of values along the horizontal axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.binning import Bins

Axes: TypeAlias = Any

# Okabe and Ito's palette, which colour-blind readers can tell apart.
INK, BLUE, ORANGE, GREEN, PINK, GREY = (
    "#1b2330",
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#8a939e",
)
COLOURS = (BLUE, ORANGE, GREEN, PINK, "#e69f00", "#56b4e9", GREY)

# Above this, error bars hide each other, and a vector image grows large.
MANY = 1500


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def panels(ax: Axes | None, rows: int = 1, columns: int = 1, **options: Any) -> list[Axes]:
    """A grid of axes in the place of `ax`. Takes `sharex`, `sharey` and the keywords of a grid."""
    whole = axes(ax, (min(2.4 + 4 * columns, 12), min(3 + 1.4 * rows, 12)))
    shared = {key: options.pop(key, False) for key in ("sharex", "sharey")}
    if whole.get_subplotspec() is None:  # placed by hand, so it gets a grid of its own
        left, bottom, right, top = whole.get_position().extents
        place = {"left": left, "bottom": bottom, "right": right, "top": top}
        grid = whole.figure.add_gridspec(rows, columns, **place, **options)
    else:
        grid = whole.get_subplotspec().subgridspec(rows, columns, **options)
    whole.remove()
    return list(grid.subplots(squeeze=False, **shared).flat)


def with_residuals(ax: Axes | None) -> list[Axes]:
    """A main panel above a low one for residuals."""
    return panels(ax, 2, sharex=True, height_ratios=(3, 1), hspace=0.03)


def plain(text: object) -> str:
    """Users' text, such that Matplotlib reads no formula in it and leaves it in a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


@dataclass(frozen=True)
class Abscissa:
    """Where values stand on the horizontal axis: at points, or in bins from `low` to `high`.

    What has no single coordinate stands at its index.
    """

    x: Array
    label: str
    low: Array | None = None
    high: Array | None = None
    indexed: bool = False

    @classmethod
    def of(cls, thing: Any) -> "Abscissa":
        """For a measurement or a domain."""
        size = thing.size if hasattr(thing, "size") else len(thing)
        if thing.bins is None and len(thing.columns) == 1 and "x" in thing.columns:
            return cls(thing.columns["x"], "x")
        if thing.bins is None and len(thing.columns) == 1:
            ((name, column),) = thing.columns.items()
            if np.all(np.diff(column) >= 0) or np.all(np.diff(column) <= 0):
                return cls(column, plain(name))
        return cls.of_bins(thing.bins, size)

    @classmethod
    def of_bins(cls, bins: Bins | None, size: int) -> "Abscissa":
        """For bins, or for `size` values that have none."""
        if bins is not None and bins.ndim == 1 and np.isfinite(bins.volumes).all():
            low, high = bins.low[:, 0], bins.high[:, 0]
            if np.all(high[:-1] <= low[1:] + 1e-3 * (high - low)[1:]):
                return cls((low + high) / 2, plain(bins.names[0]), low, high)
        index = np.arange(size, dtype=float)
        return cls(index, "bin", index - 0.5, index + 0.5, indexed=True)

    @property
    def widths(self) -> Array | None:
        """The widths of real bins, if they differ, so that contents should be divided by them."""
        if self.indexed or self.low is None or self.high is None:
            return None
        widths: Array = self.high - self.low
        return None if np.allclose(widths, widths[0], rtol=1e-3, atol=0) else widths

    @property
    def logarithmic(self) -> bool:
        """Whether the values span decades, and would crowd at the left of a linear axis."""
        least, most = (self.x if self.low is None else self.low).min(), self.x.max()
        return bool(0 < 200 * least < most and np.median(self.x) < 0.05 * most)

    def frame(self, ax: Axes) -> None:
        """Label and scale the horizontal axis."""
        ax.set_xlabel(self.label)
        if self.indexed:
            whole_ticks(ax.xaxis)
        elif self.logarithmic:
            ax.set_xscale("log")
        if self.low is not None and self.high is not None:
            ax.set_xlim(self.low.min(), self.high.max())

    def points(self, ax: Axes, values: Array, errors: Any = None, **style: Any) -> None:
        """Markers with error bars, symmetric ``(n,)`` or ``(2, n)``."""
        count = len(values)
        look = {
            "color": INK,
            "markersize": 4 if count < 60 else 2.5 if count < 400 else 1.2,
        } | style
        if count > MANY:
            ax.plot(self.x, values, ".", rasterized=True, markeredgewidth=0, **look)
        else:
            thin = {"elinewidth": 1.0 if count < 150 else 0.4}
            ax.errorbar(self.x, values, errors, **({"fmt": "o"} | thin | look))

    def _trace(self, *curves: Array) -> list[Array]:
        if self.low is None or self.high is None:
            order = np.argsort(self.x, kind="stable")
            return [self.x[order], *(np.asarray(curve)[order] for curve in curves)]
        x = np.stack([self.low, self.high], axis=1).reshape(-1)
        apart = self.low[1:] - self.high[:-1] > 1e-3 * (self.high - self.low)[1:]
        gaps = 2 * np.flatnonzero(apart) + 2
        doubled = (np.repeat(np.asarray(curve, dtype=float), 2) for curve in curves)
        return [np.insert(column, gaps, np.nan) for column in (x, *doubled)]

    def line(self, ax: Axes, values: Array, **style: Any) -> None:
        """Steps over bins, or a line through points."""
        look = {"color": BLUE, "linewidth": 1.5, "rasterized": len(values) > MANY} | style
        lone = {"marker": "_", "markersize": 30} if self.low is None and not np.ptp(self.x) else {}
        ax.plot(*self._trace(values), **(lone | look))

    def band(self, ax: Axes, lower: Array, upper: Array, **style: Any) -> None:
        """The area between two curves."""
        look = {"color": BLUE, "alpha": 0.22, "linewidth": 0, "rasterized": len(lower) > MANY}
        x, low, high = self._trace(lower, upper)
        if len(x) > 8 * MANY:  # far finer than pixels: the envelope looks the same
            starts = np.linspace(0, len(x), 2 * MANY, endpoint=False).astype(int)
            x, low, high = x[starts], np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
        ax.fill_between(x, low, high, **(look | style))


def ordinate(measurement: Any, place: Abscissa) -> tuple[Array | float, str]:
    """What to divide a measurement's values by, so that unequal bins show its shape; the label."""
    label = plain(measurement.unit or "value")
    widths = None if measurement.density else place.widths
    return (1.0, label) if widths is None else (widths, f"{label} per unit {place.label}")


def coloured_sources(variances: Mapping[str, Array]) -> dict[str, tuple[Array, str]]:
    """Each source's variances with a colour. If colours run out, the smallest are summed.

    The order is kept, so that a source has one colour in every plot.
    """
    shown = dict(variances)
    if len(shown) > len(COLOURS):
        small = sorted(shown, key=lambda name: -shown[name].sum())[len(COLOURS) - 1 :]
        rest = np.sum([shown.pop(name) for name in small], axis=0)
        shown[f"{len(small)} others"] = rest
    return dict(zip(shown, zip(shown.values(), COLOURS, strict=False), strict=True))


def legend_above(ax: Axes, columns: int = 4) -> None:
    """A legend over the top right corner, where it can hide no data."""
    place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.1}
    ax.legend(ncols=columns, frameon=False, columnspacing=1.2, handlelength=1.6, **place)


def whole_ticks(axis: Any) -> None:
    """Ticks at round whole numbers."""
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def scale_for(ax: Axes, values: Array) -> None:
    """Make the vertical axis logarithmic if most of the values would lie flat on a linear one."""
    if values.min() > 0 and np.median(values) < 0.03 * values.max():
        ax.set_yscale("log")


def sigma_bands(span: Any, line: Any) -> None:
    """Shade one and two standard deviations, given ``ax.axhspan, ax.axhline`` or their twins."""
    for width in (1, 2):
        span(-width, width, color=GREY, alpha=0.14, linewidth=0)
    line(0, color=GREY, linewidth=0.8)


def pull_panel(ax: Axes, place: Abscissa, pulls: Array, label: str = "residual / σ") -> None:
    """Residuals in units of their errors, over bands of one and two."""
    sigma_bands(ax.axhspan, ax.axhline)
    place.points(ax, pulls)
    reach = 1.15 * np.abs(pulls[np.isfinite(pulls)]).max(initial=2.6)
    ax.set(ylim=(-reach, reach), ylabel=label)
    place.frame(ax)


def name_ticks(axis: Any, names: Sequence[str], **style: Any) -> None:
    """Put `names` at 0, 1, 2… of an axis, in type small enough; if too many, leave numbers."""
    if len(names) <= 60:
        size = "medium" if len(names) <= 14 else "small" if len(names) <= 26 else "xx-small"
        short = [name if len(name) <= 28 else f"{name[:27]}…" for name in names]
        axis.set_ticks(range(len(names)), list(map(plain, short)), fontsize=size, **style)
