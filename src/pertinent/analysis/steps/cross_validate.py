"""``[cross_validate]``: how well one fit, or each of several, predicts data that it did not see."""

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Step
from pertinent.fitting.cross_validation import CrossValidation, ModelChoice, cross_validate


class CrossValidate(Step):
    """Scores the fit `of`, or chooses among a list of fits."""

    stage = 55
    of: str | list[str] | None = None
    folds: int | list[list[int]] = 5

    def run(self, context: Context) -> CrossValidation | ModelChoice:
        if isinstance(self.of, list):
            fits = {name: context.result(name, "fit") for name in self.of}
            return cross_validate(fits, self.folds)
        return cross_validate(context.result(self.of, "fit"), self.folds)  # type: ignore[no-any-return]
