"""``[diagnose]``: how well a prediction or a fit describes the data."""

from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Step


class Diagnose(Step, Forwarding):
    """Compares `data` with a `prediction`, or else with the fit that `of` names."""

    stage = 60
    data: str | None = None
    prediction: str | list[float] | None = None
    of: str | None = None

    def run(self, context: Context) -> Any:
        from pertinent.studies.diagnose import diagnose

        against = (
            context.result(self.of, "fit")
            if self.prediction is None
            else context.array(self.prediction)
        )
        return context.call(diagnose, self, context.measurement(self.data), against)
