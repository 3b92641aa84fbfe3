"""``[constrain]``: the model of a tune, conditioned on some bins and tested on the rest."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Spec, Step
from pertinent.studies.constrain import MOST_BINS, constrain


class Range(Spec):
    """The bins from `first` to `last`, both included."""

    first: NonNegativeInt = 0
    last: Annotated[int, Field(ge=0, le=MOST_BINS)]


class Constrain(Step):
    """`by` gives bins, a range of them, or one data set of the fit that `of` names."""

    stage = 62
    of: str | None = None
    by: str | list[NonNegativeInt] | Range | None = None

    def run(self, context: Context) -> Any:
        by: Any = self.by
        if isinstance(by, Range):
            by = range(by.first, by.last + 1)
        elif isinstance(by, str):
            by = context.measurement(by, "by")
        return constrain(context.result(self.of, "fit", "mitigate"), by=by)
