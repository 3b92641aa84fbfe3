"""``[correlate]``: data whose uncertainty is shared with the prediction."""

from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Step


class Correlate(Step, Forwarding):
    """The arguments of `pertinent.correlate`. Later steps take its name as their data."""

    stage = 35
    data: str | None = None

    def run(self, context: Context) -> Any:
        from pertinent.models.correlated import correlate

        joined = context.call(correlate, self, context.measurement(self.data))
        return joined.changed(name=self.name) if self.name else joined
