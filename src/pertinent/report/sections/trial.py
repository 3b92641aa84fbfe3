"""An unfolding on test data with a known truth."""

from collections.abc import Iterator

from pertinent.plot import training_plots as plots
from pertinent.report.blocks import Block, Facts, Picture, Table, drawing
from pertinent.studies.training import Trial


def blocks(trial: Trial) -> Iterator[Block]:
    """Bias, spread and coverage."""
    yield Facts({
        "method": type(trial.result.method).__name__,
        "runs": f"{trial.runs:,}",
        "total error (RMS)": f"{trial.total_error:.3g}",
        "coverage of 68% intervals": f"{trial.coverage.mean():.0%}",
    })  # fmt: skip
    caption = "Independent simulated data sets, each unfolded as the data were."
    yield Picture(drawing(plots.trial_bias, trial), caption, wide=True)
    summary = trial.summary()
    yield Table(summary.header, summary.rows, "The bins", folded=True)
