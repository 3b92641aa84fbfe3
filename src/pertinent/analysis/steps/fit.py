"""``[fit]``: a model fitted to data, and what follows from it."""

from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, PositiveInt

from pertinent.analysis.context import Context
from pertinent.analysis.edges import is_even
from pertinent.analysis.frame import Forwarding, Spec, Step, located
from pertinent.core.errors import FitError, InputError
from pertinent.core.findings import Finding, ranked
from pertinent.core.statistics import ONE_SIGMA
from pertinent.fitting.result import Fit
from pertinent.fitting.run import fit
from pertinent.studies.profiles import profiles
from pertinent.studies.quantities import DerivedQuantities, ModelBand

MOST_PROFILED_UNASKED = 12
MOST_VALUES_PROFILED_UNASKED = 20_000

_Numbers = str | list[Any]


class Band(Spec):
    """Where the fitted model is wanted, with its uncertainty: `like` a measurement, or here."""

    like: str | None = None
    x: _Numbers | dict[str, Any] | None = None
    bins: _Numbers | dict[str, Any] | None = None
    density: bool = False
    index: int = 0


class FitTable(Step, Forwarding):
    """The arguments of `pertinent.fit`, and the intervals, contours and so on to work out."""

    stage = 40
    data: str | list[str] | None = None
    model: str | dict[str, Any] | list[str | dict[str, Any]]
    start: dict[str, FiniteFloat] | None = None
    fixed: dict[str, FiniteFloat] | None = None
    bounds: dict[str, tuple[float, float]] | None = None
    priors: dict[str, tuple[float | _Numbers, float | _Numbers]] = Field(default_factory=dict)
    covariance: Literal["model", "published"] = "model"
    shared: str | list[str] | None = None
    starts: PositiveInt | None = None
    intervals: bool | list[str] | None = None
    level: Annotated[float, Field(gt=0, lt=1)] = ONE_SIGMA
    contours: list[tuple[str, str]] = Field(default_factory=list)
    derive: dict[str, str] = Field(default_factory=dict)
    band: Band | None = None

    def run(self, context: Context) -> Fit:
        names = self.data if isinstance(self.data, list) else [self.data]
        if not names or len(set(names)) < len(names):
            raise InputError("data: Name each data set once, and at least one.")
        datasets = [context.measurement(name) for name in names]
        given = self.model if isinstance(self.model, list) else [self.model] * len(datasets)
        if len(given) != len(datasets):
            raise InputError(
                f"There are {len(given)} models for {len(datasets)} data sets. Give one model, or "
                'one for each name in data = ["…", "…"].'
            )
        models = [context.model(*pair) for pair in zip(given, datasets, strict=True)]
        arguments = (datasets, models) if isinstance(self.data, list) else (datasets[0], models[0])
        best = context.call(
            fit,
            self,
            *arguments,
            **{key: getattr(self, key) for key in ("start", "fixed", "bounds", "shared", "starts")},
            covariance=self.covariance,
            priors=self._priors(context),
            rng=context.seed,
        )
        best = self._profiled(best, context)
        if self.derive:
            with located("derive"):
                keys, formulas = zip(*self.derive.items(), strict=True)
                context.keep("derived", DerivedQuantities(keys, formulas, best.derive(self.derive)))
        if self.band is not None:
            with located("band"):
                context.keep("band", _band(best, self.band, context))
        return best

    def _priors(self, context: Context) -> dict[Any, tuple[Any, ...]]:
        """TOML has no tuples as keys, so the names of a correlated prior stand in one string."""
        priors = {}
        for key, pair in self.priors.items():
            names = tuple(name.strip() for name in key.split(","))
            numbers = (side if isinstance(side, float) else context.array(side) for side in pair)
            priors[names if len(names) > 1 else key] = tuple(numbers)
        return priors

    def _profiled(self, best: Fit, context: Context) -> Fit:
        asked = bool(self.model_fields_set & {"intervals", "level", "contours"})
        cheap = (
            len(best.free) <= MOST_PROFILED_UNASKED
            and sum(map(len, best.datasets)) <= MOST_VALUES_PROFILED_UNASKED
        )
        wanted = (
            (cheap or "level" in self.model_fields_set)
            if self.intervals is None
            else self.intervals
        )
        names = wanted if isinstance(wanted, list) else best.free if wanted else []
        try:
            if names or self.contours:
                found = profiles(best, names, level=self.level, contours=self.contours)
                context.keep("intervals", found)
        except FitError as error:
            if asked:
                raise
            message = f"The errors could not be checked by profiling. {error}"
            finding = Finding("not_profiled", "warning", message)
            return best.changed(findings=ranked([*best.findings, finding]))
        return best


def _band(best: Fit, where: Band, context: Context) -> Any:
    place: dict[str, Any] = {}
    if isinstance(where.x, dict) and not is_even(where.x):
        place["x"] = {name: context.array(column) for name, column in where.x.items()}
    elif where.x is not None:
        place["x"] = context.array(where.x)
    if where.bins is not None:
        place |= {"bins": context.bins(where.bins), "density": where.density}
    if where.like is not None and place:
        raise InputError("Give either `like`, or `x` or `bins`.")
    like = None if where.like is None else context.measurement(where.like, "like")
    return ModelBand.of(best.band(like, index=where.index, **place))
