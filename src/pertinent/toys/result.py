"""What an ensemble of pseudo-experiments shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pertinent.core.arrays import Array, divide, frozen
from pertinent.core.display import Displayed, Summary, rounded
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.core.status import Status
from pertinent.toys.tally import Tally


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble(Displayed, Record):
    """`n` repetitions of an analysis. Arrays have one entry for each of `names`.

    `mean` and `spread` are those of the estimates, `bias` is the mean less the `truth`, and a pull
    is (estimate − truth) / its own error. `coverage` and `coverage_95` are the parts of the 68.27%
    and 95% intervals that hold the truth. `below` and `above`, ``(2, p)``, are the parts that lie
    wholly on that side of it, at those two levels. `mc_error` has the Monte Carlo error of each
    of these, by name. All are over the pseudo-experiments that succeeded; `failures` counts the
    others by cause. `estimates` and `errors` have a row for each success among the first `keep`.
    `seed` repeats the run. If the estimates are `regularised`, their intervals allow for a bias.
    """

    names: tuple[str, ...]
    truth: Array
    n: int
    seed: int
    keep: int
    regularised: bool
    failures: Mapping[str, int]
    estimates: Array
    errors: Array
    mean: Array
    bias: Array
    spread: Array
    mean_error: Array
    pull_mean: Array
    pull_width: Array
    coverage: Array
    coverage_95: Array
    below: Array
    above: Array
    mean_chi2: float | None
    mc_error: Mapping[str, Array]
    verdict: str
    findings: tuple[Finding, ...]

    @classmethod
    def of(
        cls,
        tally: Tally,
        names: Sequence[str],
        truth: Array,
        *,
        seed: int,
        keep: int,
        regularised: bool,
    ) -> "Ensemble":
        """The figures of a tally, not yet judged."""
        estimates, errors, pulls, chi2 = tally.parts()
        good = int(tally.statuses[Status.OK])
        missed = np.where(np.isnan(truth), np.nan, divide(tally.misses, good, np.nan))
        covered = 1 - missed.sum(axis=1)
        mean, scatter = estimates.location()
        figures = {
            "mean": (mean, scatter),
            "bias": (mean - truth, scatter),
            "spread": estimates.width(),
            "mean_error": errors.location(),
            "pull_mean": pulls.location(),
            "pull_width": pulls.width(),
            "coverage": _part(covered[0], good),
            "coverage_95": _part(covered[1], good),
            "below": _part(missed[:, 0], good),
            "above": _part(missed[:, 1], good),
        }
        counts = {status: int(tally.statuses[status]) for status in Status if status != Status.OK}
        return cls.assemble(
            names=tuple(names),
            truth=frozen(np.array(truth, dtype=float)),
            n=int(tally.statuses.sum()),
            seed=seed,
            keep=keep,
            regularised=regularised,
            failures={status.cause: count for status, count in counts.items() if count},
            estimates=frozen(tally.estimates),
            errors=frozen(tally.errors),
            **{name: frozen(value) for name, (value, _) in figures.items()},
            mean_chi2=float(chi2.mean[0]) if chi2.number[0] else None,
            mc_error={name: frozen(error) for name, (_, error) in figures.items()},
            verdict="",
            findings=(),
        )

    @property
    def failed(self) -> int:
        """The number of pseudo-experiments that gave no answer."""
        return sum(self.failures.values())

    @property
    def residuals(self) -> Array:
        """The `estimates` less the truth."""
        return np.asarray(self.estimates - self.truth)

    @property
    def pulls(self) -> Array:
        """The `residuals` in units of their `errors`; NaN where an error is zero."""
        return divide(self.residuals, self.errors, np.nan)

    def cell(self, figure: str, index: int) -> str:
        """One figure of one quantity with its Monte Carlo error, as text."""
        value, error = float(getattr(self, figure)[index]), float(self.mc_error[figure][index])
        if np.isnan(value):
            return "–"
        if figure.startswith("coverage"):
            return f"{100 * value:.1f} ± {100 * error:.1f}%"
        if figure.startswith("pull"):
            return f"{value:z.3f} ± {error:.3f}"
        if figure == "mean_error":  # known so well that two digits of its error are too many
            return f"{value:.4g} ± {100 * error / (value or 1):.2f}%"
        return rounded(value, error) if error > 1e-6 * abs(value) else f"{value:.4g}"

    def cells(self, index: int) -> list[str]:
        """The truth and all `FIGURES` of one quantity, as text."""
        true = "–" if np.isnan(self.truth[index]) else f"{self.truth[index]:.5g}"
        return [true, *(self.cell(figure, index) for figure in FIGURES)]

    def summary(self) -> Summary:
        def plain(number: float, form: str) -> str:
            return "–" if np.isnan(number) else format(number, form)

        rows = [
            (
                name,
                plain(self.truth[index], ".4g"),
                self.cell("bias", index),
                plain(self.spread[index], ".3g"),
                plain(self.mean_error[index], ".3g"),
                self.cell("pull_width", index),
                self.cell("coverage", index),
                plain(self.coverage_95[index], ".1%"),
            )
            for index, name in enumerate(self.names[:41])
        ]
        failed = f", of which {self.failed:,} failed" if self.failed else ""
        title = f"Ensemble of {self.n:,} pseudo-experiments{failed}"
        header = ("", "truth", "bias", "spread", "error", "pull width", "68% coverage", "95%")
        return Summary(title, [self.verdict], header, rows, self.findings)


FIGURES = {
    "bias": "bias",
    "spread": "spread",
    "mean_error": "mean error",
    "pull_mean": "pull mean",
    "pull_width": "pull width",
    "coverage": "68% coverage",
    "coverage_95": "95% coverage",
}


def _part(part: Array, count: int) -> tuple[Array, Array]:
    # With one more on each side, a part of 0 or 1 does not pass for exact.
    eased = (part * count + 1) / (count + 2)
    return part, np.sqrt(eased * (1 - eased) / (count + 2))
