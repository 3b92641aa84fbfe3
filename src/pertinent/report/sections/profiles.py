"""Profile intervals and contours."""

from collections.abc import Iterator

from pertinent.core.display import rounded
from pertinent.core.statistics import ONE_SIGMA
from pertinent.plot import fit_plots as plots
from pertinent.plot.canvas import Axes, panels
from pertinent.report.blocks import Block, Picture, Table, drawing
from pertinent.studies.profiles import Profiles

_MOST_SCANS = 8


def headline(found: Profiles) -> dict[str, str]:
    """The intervals that say more than the errors do."""
    level = "" if found.level == ONE_SIGMA else f" at {100 * found.level:.4g}%"
    return {f"{name}{level}": shown for name, shown in found.summary().rows}


def blocks(found: Profiles) -> Iterator[Block]:
    """The intervals, the scans of those that are not symmetric, and the contours."""
    rows = [
        (name, rounded(value, *found.sides(name)), rounded(value, found.errors[name]))
        for name, value in found.values.items()
        if name in found.intervals
    ]
    if rows:
        header = ("parameter", f"{100 * found.level:.4g}% interval", "error from the curvature")
        plain = found.level == ONE_SIGMA and not found.skewed
        yield Table(header, rows, "They match the errors" if plain else "", folded=plain)
    if names := found.skewed[:_MOST_SCANS]:
        lines = -(-len(names) // 4)

        def scans(ax: Axes) -> None:
            cells = panels(ax, lines, -(-len(names) // lines), sharey=True)
            for name, cell in zip(names, cells, strict=False):
                plots.profile(found, name, ax=cell)
                cell.set_ylabel("Δχ²" if cell.get_subplotspec().is_first_col() else "")
            for cell in cells[len(names) :]:
                cell.remove()

        caption = "The profile (solid), and the parabola that the error implies (dashed)."
        wide = len(names) > 2
        yield Picture(scans, caption, wide=wide, height=2.6 * lines if wide else 3.2)
    for region in found.contours:
        caption = f"The regions that hold {' and '.join(region.names)} together."
        yield Picture(drawing(plots.contour, found, *region.names), caption, height=3.2)
