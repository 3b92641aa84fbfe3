"""``[trial]``: an unfolding, tried on simulated data sets whose truth is known."""

from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Step


class TrialTable(Step):
    """`recos` holds one data set a row, all made from `truth`."""

    stage = 60
    of: str | None = None
    truth: Any
    recos: Any

    def run(self, context: Context) -> Any:
        from pertinent.studies.training import trial

        result = context.result(self.of, "unfold")
        return trial(result, context.array(self.truth), context.array(self.recos))
