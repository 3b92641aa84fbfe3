"""``[advise_binning]``: which bins an identified response should have."""

from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Step


class AdviseBinning(Step, Forwarding):
    """For the ``[identify]`` step `of`."""

    stage = 25
    of: str | None = None

    def run(self, context: Context) -> Any:
        from pertinent.studies.training import advise_binning

        return context.call(advise_binning, self, context.result(self.of, "identify"))
