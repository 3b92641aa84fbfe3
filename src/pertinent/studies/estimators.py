"""One fit's ensemble, with the covariance at the model and at each pseudo-experiment's data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pertinent.core.arrays import Seed
from pertinent.core.display import Displayed, Summary, rounded
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.fitting.result import Fit
from pertinent.studies.ensemble import ensemble, seed_of
from pertinent.toys.result import Ensemble


@dataclass(frozen=True, eq=False, repr=False)
class EstimatorComparison(Displayed, Record):
    """An ensemble for each choice of `covariance`, all from one seed."""

    ensembles: Mapping[str, Ensemble]
    findings: tuple[Finding, ...] = ()

    def summary(self) -> Summary:
        first = next(iter(self.ensembles.values()))
        rows = [
            (
                name,
                covariance,
                f"{each.truth[i]:.4g}",
                rounded(each.mean[i], each.mc_error["bias"][i]),
                f"{each.pull_mean[i]:z.2f}",
                f"{each.coverage[i]:.1%}",
                str(each.failed),
            )
            for i, name in enumerate(first.names)
            for covariance, each in self.ensembles.items()
        ]
        header = ("parameter", "covariance", "truth", "mean", "mean pull", "68% coverage", "failed")
        return Summary(f"GLS against IRLS, in {first.n:,} pseudo-experiments", (), header, rows)


def compare_estimators(
    fit: Fit,
    n: int = 1000,
    *,
    covariances: Sequence[str] = ("model", "published"),
    rng: Seed = None,
    **options: Any,
) -> EstimatorComparison:
    """Repeat `fit` on `n` sets of pseudo-data, once for each of `covariances`.

    The data are drawn with the true covariance. ``"model"`` fits them by IRLS; ``"published"``
    rebuilds the covariance from each set, as an experimenter would, and fits by GLS;
    ``"recovered"`` hands only that rebuilt covariance to `fit`. `options` go to `ensemble`.
    """
    if not covariances or isinstance(covariances, str):
        raise InputError('Give covariances as a list, such as ["model", "published"].')
    seed = seed_of(rng)
    return EstimatorComparison(
        {each: ensemble(fit, n, rng=seed, covariance=each, **options) for each in covariances}
    )
