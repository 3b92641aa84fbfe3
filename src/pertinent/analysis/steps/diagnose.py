"""``[diagnose]``: how well a prediction or a fit describes the data."""

from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Step
from pertinent.core.errors import InputError


class Diagnose(Step, Forwarding):
    """Compares `data` with a `prediction` or a `model`, or else tests the fit that `of` names."""

    stage = 60
    data: str | None = None
    prediction: str | list[float] | None = None
    model: str | dict[str, Any] | None = None
    of: str | None = None

    def run(self, context: Context) -> Any:
        from pertinent.studies.diagnose import diagnose

        if sum(key is not None for key in (self.prediction, self.model, self.of)) > 1:
            raise InputError("Give only one of prediction, model and of.")
        if self.prediction is None and self.model is None:
            against = context.result(self.of, "fit", "mitigate")
            data = against.data if self.data is None else context.measurement(self.data)
        else:
            data = context.measurement(self.data)
            against = (
                context.array(self.prediction)
                if self.model is None
                else context.model(self.model, data)
            )
        return context.call(diagnose, self, data, against, rng=context.seed)
