"""From the numbers of a diagnosis to one verdict, and the findings that explain it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from pertinent.checks.eigenmodes import sidak, two_sided
from pertinent.core.display import goodness, rounded
from pertinent.core.errors import listed
from pertinent.core.findings import Finding
from pertinent.core.records import Record

if TYPE_CHECKING:
    from pertinent.studies.diagnose import Diagnosis

Verdict: TypeAlias = Literal["consistent", "normalisation puzzle", "tension in shape"]

# Where χ² and the modes pass, the total needs this much more evidence to overrule them.
_ALONE = 5


@dataclass(frozen=True, eq=False)
class Total(Record):
    """The sum over one data set: `measured` ± `error`, and `predicted`.

    `pull` is measured − predicted, in units of the scatter that is left to it after the fit.
    """

    measured: float
    error: float
    predicted: float
    pull: float

    @property
    def ratio(self) -> float | None:
        """Predicted over measured."""
        return self.predicted / self.measured if self.measured else None

    def __str__(self) -> str:
        # A ratio to a total that could be zero means nothing, nor does a huge percentage.
        clear = abs(self.measured) > 2 * self.error and 0.01 < (self.ratio or 0) < 100
        predicted = f"{self.ratio:.1%} of" if clear else f"{self.predicted:.3g}, against"
        return f"{predicted} the data's {rounded(self.measured, self.error)}"


def failed(p_value: float | None, alpha: float) -> bool:
    """Whether a test rejects."""
    return p_value is not None and p_value < alpha


def stray_totals(totals: tuple[Total, ...], alpha: float, rejected: bool) -> list[int]:
    """The data sets whose total is missed significantly, and by more than its error."""
    return [
        index
        for index, total in enumerate(totals)
        if abs(total.measured - total.predicted) > total.error
        and sidak(two_sided(total.pull), len(totals)) < (alpha if rejected else alpha / _ALONE)
    ]


def explain(diagnosis: "Diagnosis", strays: list[int]) -> Iterator[Finding]:
    """The findings that go with the verdict."""
    if diagnosis.verdict == "consistent":
        return
    test = goodness(diagnosis.chi2, diagnosis.ndf, diagnosis.p_value)
    numbers = {"chi2": diagnosis.chi2, "ndf": diagnosis.ndf, "p_value": diagnosis.p_value}
    unsmeared = any(d.smearing is None and d.covariance().full for d in diagnosis.data)
    smearing = "a missing regularisation matrix (A_C) if the data were unfolded, " * unsmeared
    causes = (
        f"Look for {smearing}an uncertainty that is left out or shared with the prediction, a "
        "model that is too narrow, or one in other units."
    )
    if diagnosis.verdict == "tension in shape":
        message = f"The prediction does not describe the shape of the data: {test}. {causes}"
        yield Finding("shape_tension", "warning", message, numbers)
    for index in strays if diagnosis.verdict == "normalisation puzzle" else ():
        total, name = diagnosis.totals[index], diagnosis.data[index].name
        which = f" of {name or f'data set {index}'}" if len(diagnosis.data) > 1 else ""
        message = (
            f"The fitted total{which} is {total} ({test}). This is Peelle's Pertinent Puzzle: "
            "correlated errors let the fit give up the normalisation to ease a mismatch in shape. "
            f"Declare errors that scale with the prediction as relative. {causes}"
            if diagnosis.fitted
            else f"The predicted total{which} is {total} ({test}), while the shape agrees. "
            "Check units and bin widths, or fit a normalisation."
        )
        more = {"ratio": total.ratio, "pull": total.pull}
        yield Finding("normalisation_puzzle", "warning", message, numbers | more)
    yield from _modes(diagnosis)


def _modes(diagnosis: "Diagnosis") -> Iterator[Finding]:
    modes = diagnosis.modes
    if failed(diagnosis.mode_p_value, diagnosis.alpha) and diagnosis.ndf > 1:
        mode, bins = int(modes.worst[0]), tuple(modes.bins())
        yield Finding(
            "mode_tension",
            "warning",
            f"Mode {mode} is {abs(modes.pulls[mode]):.1f}σ out (p = {diagnosis.mode_p_value:.2g} "
            f"after looking at {modes.tests}; the modes are {modes.description}). It is mostly "
            f"{'bins' if len(bins) > 1 else 'bin'} {listed(map(diagnosis.label, bins), 6)}: "
            "look there first.",
            {"mode": mode, "chi2": modes.largest, "p_value": diagnosis.mode_p_value, "bins": bins},
        )
    if grown := diagnosis.grown:
        assert diagnosis.postfit is not None
        before, after = abs(modes.pulls), abs(diagnosis.postfit.pulls)
        each = (f"{mode} ({before[mode]:.1f}σ to {after[mode]:.1f}σ)" for mode in grown)
        yield Finding(
            "tension_grew",
            "info",
            f"The fit made some modes worse to ease others: {listed(each, 4)}. Where they are "
            "modes of shape, a mitigation of the normalisation alone will not cure that.",
            {"modes": grown},
        )
