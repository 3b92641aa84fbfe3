"""``[ensemble]``: pseudo-experiments of a fit or an unfolding."""

from typing import Any

from pydantic import PositiveInt

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Step


class Ensemble(Step, Forwarding):
    """Repeats the step that `of` names `n` times."""

    stage = 70
    of: str | None = None
    n: PositiveInt = 1000

    def run(self, context: Context) -> Any:
        from pertinent.studies.ensemble import ensemble

        result = context.result(self.of, "fit", "unfold")
        return context.call(ensemble, self, result, self.n, rng=context.seed, executor=None)
