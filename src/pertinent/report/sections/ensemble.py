"""An ensemble: its verdict, pulls, coverage, and every figure with its Monte Carlo error."""

from collections.abc import Iterator

import numpy as np

from pertinent.plot import ensemble_plots as plots
from pertinent.report.blocks import MOST_ROWS, Block, Facts, Picture, Table, Text, drawing
from pertinent.toys.result import FIGURES, Ensemble

_FEW = 14


def blocks(study: Ensemble) -> Iterator[Block]:
    """The section of an ensemble."""
    facts = {"pseudo-experiments": f"{study.n:,}", "failed": f"{study.failed:,}"}
    judged = np.isfinite(study.coverage)
    if judged.any():
        for label, parts in (("68%", study.coverage), ("95%", study.coverage_95)):
            ends = dict.fromkeys(f"{100 * pick(parts[judged]):.1f}" for pick in (np.min, np.max))
            facts[f"{label} intervals cover"] = f"{' to '.join(ends)}%"
    yield Facts(facts)
    yield Text(study.verdict)
    if study.failures:
        rows = [(cause, f"{count:,}") for cause, count in study.failures.items()]
        yield Table(("cause", "pseudo-experiments"), rows, "Failures")
    if study.failed == study.n:
        return
    count = len(study.names)
    if len(study.estimates) > 1:
        shown = count if count <= plots.MOST_PANELS else 1
        caption = "The pulls, under a unit normal distribution."
        if study.regularised:
            caption += " They are taken against the true contents, so regularisation shifts them."
        height = 0.8 + 1.9 * -(-shown // plots.columns_for(shown)) if shown > 1 else 3.7
        yield Picture(drawing(plots.pulls, study), caption, wide=shown > 1, height=height)
    caption = "Sound errors put the spread at one and the bias at zero."
    yield Picture(drawing(plots.ensemble_errors, study), caption)
    if judged.any():
        yield Picture(drawing(plots.coverage, study), "How often the intervals hold the truth.")
    shown_names = list(enumerate(study.names[:MOST_ROWS]))
    figures = [(name, *study.cells(index)) for index, name in shown_names]
    caption = "Each figure with its Monte Carlo error, which for the mean error is relative"
    yield Table(("", "truth", *FIGURES.values()), figures, caption, count > _FEW, count)
    if judged.any():
        sides = [side[level] for level in (0, 1) for side in (study.below, study.above)]
        misses = [(name, *(f"{s[i]:.1%}" for s in sides)) for i, name in shown_names if judged[i]]
        header = ("", "68%: below", "68%: above", "95%: below", "95%: above")
        caption = "Intervals that lay below and above the truth; 15.9% and 2.5% are expected"
        yield Table(header, misses, caption, folded=True)
