"""``[check_refolding]``: the data against a spectrum that was simulated from a fit."""

from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Step


class CheckRefolding(Step, Forwarding):
    """`simulated` holds the reco counts that the user's simulator made."""

    stage = 60
    data: str | None = None
    simulated: Any
    variances: Any = None

    def run(self, context: Context) -> Any:
        from pertinent.studies.training import check_refolding

        data = context.result(self.data, "data", key="data")
        variances = None if self.variances is None else context.array(self.variances)
        simulated = context.array(self.simulated)
        return context.call(check_refolding, self, data, simulated, variances=variances)
