"""GLS against IRLS, on pseudo-data."""

from collections.abc import Iterator

import numpy as np

from pertinent.plot.puzzle_plots import estimators
from pertinent.report.blocks import Block, Picture, drawing, summarised
from pertinent.studies.estimators import EstimatorComparison

_MOST_DRAWN = 4


def blocks(compared: EstimatorComparison) -> Iterator[Block]:
    """The table, and the estimates of the parameters that are pulled most."""
    yield from summarised(compared)
    ensembles = list(compared.ensembles.values())
    pulled = np.nan_to_num(np.abs([each.pull_mean for each in ensembles])).max(axis=0)
    for index in sorted(np.argsort(-pulled)[:_MOST_DRAWN]):
        name = ensembles[0].names[index]
        caption = f"Estimates of {name}. For GLS, each set's covariance is rebuilt from its data."
        yield Picture(drawing(estimators, compared, name), caption, height=3.2)
