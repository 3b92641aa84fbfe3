"""``[compare_minima]``: the minimum of a tune beside that of the generator itself."""

from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Step, located
from pertinent.analysis.models.function import FunctionKeys


class CompareMinima(Step):
    """`generator` is a Python function, or one for each data set of the tune that `of` names."""

    stage = 63
    of: str | None = None
    generator: FunctionKeys | list[FunctionKeys]
    names: list[str] | None = None

    def run(self, context: Context) -> Any:
        from pertinent.studies.minima import compare_minima

        fit = context.result(self.of, "fit")
        tables = self.generator if isinstance(self.generator, list) else [self.generator]
        with located("generator"):
            generators = [table.function(context) for table in tables]
        return compare_minima(fit, generators, self.names)
