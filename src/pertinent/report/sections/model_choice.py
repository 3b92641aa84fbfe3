"""The choice between models by cross-validation."""

from collections.abc import Iterator

from pertinent.fitting.cross_validation import ModelChoice
from pertinent.plot.cross_validation_plots import folds, model_scores
from pertinent.report.blocks import Block, Picture, drawing, summarised


def headline(choice: ModelChoice) -> dict[str, str]:
    """The choice."""
    return {"best model": choice.best}


def blocks(choice: ModelChoice) -> Iterator[Block]:
    """The scores, and the folds of the chosen model."""
    yield from summarised(choice)
    caption = "The chosen model (filled) is the simplest within one standard error of the lowest."
    yield Picture(drawing(model_scores, choice), caption, height=3.0)
    caption = f"How well {choice.best} predicts each fold from the others."
    yield Picture(drawing(folds, choice.results[choice.best]), caption, height=3.0)
