"""``[false_mode]``: how near a fit is to Peelle's Pertinent Puzzle."""

from typing import Literal

from pydantic import Field, FiniteFloat, PositiveInt

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Step
from pertinent.studies.false_mode import FalseMode, false_mode


class FalseModeTable(Step):
    """Diagnoses the fit `of`; with `ensemble`, also compares GLS and IRLS on that many toys."""

    stage = 55
    of: str | None = None
    start: dict[str, FiniteFloat] | None = None
    index: int = 0
    ensemble: PositiveInt | None = None
    covariances: list[Literal["model", "published", "recovered"]] = Field(
        default=["model", "published"], min_length=1
    )

    def run(self, context: Context) -> FalseMode:
        found = false_mode(context.result(self.of, "fit"), start=self.start, index=self.index)
        if self.ensemble is not None:
            from pertinent.studies.estimators import compare_estimators

            comparison = compare_estimators(
                found.irls,
                self.ensemble,
                covariances=self.covariances,
                rng=context.seed,
                progress=context.progress,
            )
            context.keep("ensembles", comparison)
        return found
