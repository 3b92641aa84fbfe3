"""A diagnosis: the verdict, both tests, the totals, and where the tension lies."""

import re
from collections.abc import Iterator
from functools import partial

from pertinent.core.display import rounded
from pertinent.core.errors import listed
from pertinent.plot import diagnosis_plots as plots
from pertinent.plot.measurement_plots import comparison
from pertinent.report.blocks import Block, Facts, Picture, Table, Text, drawing
from pertinent.report.sections.universes import titled
from pertinent.studies.diagnose import Diagnosis

_FEWEST_PLOTTED = 4
_WORST_LISTED = 5


def blocks(result: Diagnosis) -> Iterator[Block]:
    """The section of a diagnosis."""
    modes, tense = result.modes, result.verdict != "consistent"
    facts = {
        "verdict": result.verdict,
        "χ² / ndf": f"{result.chi2:{'.2f' if result.chi2 < 1e7 else '.3g'}} / {result.ndf}",
        "p-value": _p(result.p_value),
    }
    if result.ndf > 1:
        facts["worst mode"] = f"{modes.largest**0.5:.1f}σ, p = {_p(result.mode_p_value)}"
    yield Facts(facts)
    yield Text(
        f"P-values: {result.calibration}. The modes are {modes.description}, and the p-value of "
        f"the worst is corrected for having looked at {modes.tests}."
    )
    if result.postfit is not None:
        yield Text(
            f"The fitted prediction, with the model's uncertainty from before the fit, has χ² = "
            f"{result.postfit_chi2:.1f} and a largest mode of {result.postfit.largest:.1f} "
            f"(Šidák p = {_p(result.postfit.p_value)}). These run low, and are not the test."
        )
    start, rows = 0, []
    for index, (data, total) in enumerate(zip(result.data, result.totals, strict=True)):
        name = data.name or (f"data set {index}" if len(result.data) > 1 else "data")
        prediction = result.prediction[start:][: len(data)]
        start += len(data)
        ratio = "" if total.ratio is None else f"{total.ratio:.3f}"
        # The predicted total is shown to the digits that the measured one has.
        predicted = re.sub(r" ± [\d.]+|[()]", "", rounded(total.predicted, total.error))
        rows.append((name, rounded(total.measured, total.error), predicted, ratio))
        if not result.fitted:
            caption = f"{titled(data)}The prediction, and the data with errors evaluated at it."
            yield Picture(drawing(comparison, data, prediction), caption, wide=True, height=4.4)
    yield Table(("data", "measured total", "predicted total", "ratio"), rows, "Totals")
    if result.ndf < _FEWEST_PLOTTED:
        return
    mapped = tense and modes.basis != "bins"
    caption = "The tension in each mode. Beyond the dashed lines, one mode alone is significant."
    yield Picture(drawing(partial(plots.mode_tension, mapped=mapped), result), caption)
    caption = "The distribution of the modes' χ². The last bar holds everything beyond it."
    yield Picture(drawing(partial(plots.mode_distribution, mapped=mapped), result), caption)
    if mapped:
        caption = "The bins that make up the worst mode. The marked ones hold 80% of it."
        yield Picture(drawing(plots.mode_bins, result), caption, wide=True, height=2.6)
    worst = [
        (
            str(mode),
            f"{modes.pulls[mode]:+.2f}".replace("-", "−"),
            _p(modes.p_corrected[mode]),
            listed(map(result.label, modes.bins(mode)), 8),
        )
        for mode in modes.worst[:_WORST_LISTED]
    ]
    yield Table(
        ("mode", "pull (σ)", "Šidák p, normal tails", "main bins"),
        worst,
        "The worst modes",
        not tense,
    )


def _p(p_value: float | None) -> str:
    return "none" if p_value is None else f"{p_value:.2g}"
