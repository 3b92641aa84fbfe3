"""An identified response: its elements, its training sample and its validation."""

from collections.abc import Iterator

import numpy as np

from pertinent.plot import training_plots as plots
from pertinent.plot import unfolding_plots
from pertinent.report.blocks import Block, Facts, Picture, Table, drawing
from pertinent.unfolding.identification.identified import IdentifiedResponse


def blocks(response: IdentifiedResponse) -> Iterator[Block]:
    """What was learned, from what, and how well."""
    (reco, truth), check, training = response.matrix.shape, response.validation, response.training
    boosted = len(training) - len(np.unique(training.origins))
    yield Facts({
        "reco × truth bins": f"{reco} × {truth}",
        "training pairs": f"{len(training):,}" + (f" ({boosted} by boosting)" if boosted else ""),
        "elements not zero": f"{np.count_nonzero(response.matrix) / response.matrix.size:.0%}",
        "left out, mean χ² / ndf": f"{check.chi2.mean():.1f} / {check.ndf}",
    })  # fmt: skip
    for plot, caption in (
        (
            unfolding_plots.response,
            f"The response, by {response.settings.method.replace('_', ' ')} regression. It holds "
            "for spectra like the training sample; its elements are not probabilities.",
        ),
        (plots.training_spectra, "The true spectra of the training sample."),
        (
            plots.left_out_errors,
            f"Each spectrum, unfolded with a response that never saw it ({check.folds} folds). "
            "The source 'identification' is what these deviations hold beyond the noise of reco "
            "about truth.",
        ),
        (plots.left_out_p_values, "Their tests with statistical errors alone. Flat is perfect."),
    ):
        yield Picture(drawing(plot, response), caption, height=3.4)
    summary = check.summary()
    yield Table(summary.header, summary.rows, "The left-out spectra", folded=True, total=truth)
