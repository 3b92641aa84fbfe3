"""``[mitigate]``: a fit repeated with one mitigation, or with several side by side."""

from typing import Any

from pydantic import NonNegativeInt, PositiveFloat

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Step
from pertinent.core.errors import InputError, listed, unknown

_OPTIONS = {
    "enlarge": ("factor", "names"),
    "norm_shape": ("alpha",),
    "quantile_map": ("strict", "prefer", "basis"),
    "strict_quantile_map": ("prefer", "basis"),
    "reorder": ("strict", "prefer", "basis"),
}


class Mitigate(Step):
    """One `method` gives a fit; a list of them, or none, gives a comparison."""

    stage = 65
    of: str | None = None
    method: str | list[str] | None = None
    only: str | list[str] | None = None
    factor: float | None = None
    names: list[str] | None = None
    alpha: float | None = None
    strict: bool | None = None
    prefer: dict[NonNegativeInt, PositiveFloat] | None = None
    basis: str | None = None

    def run(self, context: Context) -> Any:
        from pertinent import mitigation

        fit = context.result(self.of, "fit", "mitigate")
        options = self.model_dump(exclude={"name", "of", "method", "only"}, exclude_none=True)
        named = [self.only] if isinstance(self.only, str) else self.only
        only = [_position(fit, context.measurement(n, "only"), n) for n in named or ()] or None
        if not isinstance(self.method, str):
            if options:
                raise InputError(f'{listed(options)} needs one method, as in method = "enlarge".')
            return mitigation.compare(fit, self.method, only=only)
        if self.method not in mitigation.METHODS:
            raise unknown("method", self.method, mitigation.METHODS)
        for key in options:
            if key not in _OPTIONS.get(self.method, ()):
                raise unknown(f"key for {self.method}", key, _OPTIONS.get(self.method, ()))
        return mitigation.refit(fit, self.method, only=only, **options)


def _position(fit: Any, data: Any, name: str) -> int:
    from pertinent.studies.comparison import position_in

    if (index := position_in(fit, data)) is None:
        raise InputError(f"only: {name!r} is not among the data sets of the fit.")
    return index
