"""Cross-validation: the folds of one model, and the scores of several."""

from typing import TYPE_CHECKING

import numpy as np

from pertinent.core.arrays import divide
from pertinent.plot.canvas import BLUE, GREY, INK, Axes, axes, legend_above, name_ticks, whole_ticks

if TYPE_CHECKING:
    from pertinent.fitting.cross_validation import CrossValidation, ModelChoice

__all__ = ["folds", "model_scores"]


def folds(result: "CrossValidation", *, ax: Axes | None = None) -> Axes:
    """Each fold's χ² for each value, over the range that a right model gives 68% of the time."""
    from scipy.special import chdtri

    ax, index = axes(ax), np.arange(len(result.ndfs))
    low, high = (divide(chdtri(result.ndfs, tail), result.ndfs) for tail in (0.8413, 0.1587))
    ax.bar(index, high - low, 0.8, low, color=GREY, alpha=0.25, label="expected (68%)")
    ax.plot(index, divide(result.chi2s, result.ndfs), "o", color=INK, markersize=4, label="found")
    ax.set(xlabel="fold", ylabel="conditional χ² / ndf")
    ax.set_ylim(bottom=0)
    whole_ticks(ax.xaxis)
    legend_above(ax)
    return ax


def model_scores(choice: "ModelChoice", *, ax: Axes | None = None) -> Axes:
    """Each model's score above the lowest, with its standard error. The chosen one is filled."""
    ax = axes(ax)
    for row, (name, (excess, error)) in enumerate(choice.excess.items()):
        fill = "full" if name == choice.best else "none"
        ax.errorbar(excess, row, xerr=error, fmt="o", color=BLUE, fillstyle=fill)
    if max(excess for excess, _ in choice.excess.values()) > 100:
        ax.set_xscale("symlog", linthresh=10)
    ax.axvline(0, color=GREY, linewidth=0.8)
    name_ticks(ax.yaxis, list(choice.excess))
    ax.set(xlabel="score above the lowest", ylim=(len(choice.excess) - 0.5, -0.5))
    return ax
