"""``[signs]``: the run and partial-sum tests on the residuals of a fit."""

from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Step


class Signs(Step):
    """Tests the fit `of`; in a joint fit, its data set `index`. `by` names the abscissa."""

    of: str | None = None
    index: int | None = None
    by: str | None = None

    def run(self, context: Context) -> Any:
        from pertinent.ssr import sign_tests

        return sign_tests(context.result(self.of, "fit"), self.index, self.by)
