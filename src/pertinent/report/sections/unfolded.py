"""An unfolded spectrum: its two uncertainties, its refolding and its smearing."""

from collections.abc import Iterator

import numpy as np

from pertinent.core.display import rounded
from pertinent.plot import unfolding_plots as plots
from pertinent.report.blocks import MOST_ROWS, Block, Facts, Picture, Table
from pertinent.report.sections import extras_of
from pertinent.report.sections.measurement import uncertainty_pictures
from pertinent.unfolding import Unfolded


def blocks(result: Unfolded) -> Iterator[Block]:
    """The result, then what it rests on."""
    check, setting = result.refolding, result.method.setting
    facts = {"method": type(result.method).__name__}
    if setting is not None and setting in result.details:
        facts[setting] = f"{result.details[setting]:.3g}"
    facts["effective parameters"] = f"{check.freedom:.1f}"
    facts["refolded χ² / ndf"] = f"{check.chi2:.1f} / {check.ndf:.1f}"
    yield Facts(facts)
    caption = (
        "Bars are the errors: the scatter about the smeared truth, which a fit uses. The band is "
        "for the true contents, regularisation bias included."
    )
    yield Picture(lambda ax: plots.unfolded(result, ax=ax), caption, height=4.2)
    caption = "The result folded again, against the data that it came from."
    yield Picture(lambda ax: plots.refolded(result, ax=ax), caption, height=4.2)
    lower, upper = result.interval()
    bins = result.bins
    if bins is not None and bins.ndim == 2 and np.isfinite(bins.volumes).all():
        density = result.values if result.density else result.values / bins.volumes
        yield Picture(
            lambda ax: plots.bin_map(bins, density, "contents per unit area", ax=ax),
            "The result over its two dimensions.",
            height=3.4,
        )
    yield from uncertainty_pictures(result)
    if "scores" in result.details:
        caption = f"The choice of the {setting}: the lowest point wins."
        yield Picture(lambda ax: plots.strength_choice(result, ax=ax), caption, height=3.4)
    yield from extras_of(result.method, result)
    rows = [
        (
            result.label(i),
            rounded(value, result.errors[i]),
            rounded(value, value - lower[i], upper[i] - value),
        )
        for i, value in enumerate(result.values[:MOST_ROWS])
    ]
    header = ("bin", "value ± error", "true contents (68%)")
    yield Table(header, rows, "The values", folded=True, total=len(result))
