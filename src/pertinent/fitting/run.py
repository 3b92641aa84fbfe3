"""`fit`: the verb."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from pertinent.checks.audit import guard
from pertinent.core.arrays import Seed
from pertinent.core.errors import InputError, unknown
from pertinent.core.findings import Finding, ranked
from pertinent.core.measurement import Measurement
from pertinent.core.status import Status
from pertinent.fitting import puzzle, review, setup
from pertinent.fitting.minimum import Minimum, minimise
from pertinent.fitting.problem import Problem, parameter_names
from pertinent.fitting.result import Fit
from pertinent.models.base import Model, Prior

AnyModel: TypeAlias = str | Callable[..., Any] | Model
MOST_STARTS = 10_000


def fit(
    data: Measurement | Sequence[Measurement],
    model: AnyModel | Sequence[AnyModel],
    start: Mapping[str, float] | None = None,
    *,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    priors: Mapping[Any, tuple[Any, Any]] | Prior | Sequence[Prior] | None = None,
    fixed: Mapping[str, float] | None = None,
    covariance: setup.Mode = "model",
    shared: str | Iterable[str] | None = None,
    recover: bool = True,
    starts: int | None = None,
    rng: Seed = 0,
) -> Fit:
    """Fit a model to data, with every uncertainty evaluated at the model.

    A model is a formula, a function ``f(x, a, b)``, `Templates` or `Universes`. It is integrated
    over bins and smeared. Lists of data and models make a joint fit, in which parameters of one
    name are the same, and so are the sources named in `shared`.

    `start`, `fixed`, `bounds` (``(low, high)``, None for open) and `priors` (``(centre, error)``,
    or ``(centres, covariance)`` under a tuple of names) are dicts by parameter name. Missing start
    values are searched for; `starts` asks for that many starts over all parameters, from `rng`.

    Absolute errors that were evidently evaluated at the data are moved to the model, unless
    `recover` is false. ``covariance="published"`` leaves everything at the data: that is plain
    generalised least squares, and it is biased.

    >>> import pertinent as pt
    >>> stat, norm = pt.Independent(0.1, relative=True), pt.Shared(0.2, relative=True)
    >>> best = pt.fit(pt.Measurement([1.0, 1.5], {"stat": stat, "norm": norm}), "mu")
    >>> round(best.values["mu"], 3), round(best.errors["mu"], 3)
    (1.25, 0.265)
    """
    if covariance not in ("model", "published"):
        raise unknown("covariance", covariance, ("model", "published"))
    if starts is not None and starts not in range(1, MOST_STARTS + 1):
        raise InputError(
            f"Give starts as a whole number between 1 and {MOST_STARTS:,}, not {starts!r}."
        )
    starts = starts and int(starts)
    datasets = setup.as_datasets(data)
    named = [*setup.by_name(start, "start"), *setup.by_name(fixed, "fixed")]
    models = setup.as_models(model, len(datasets), dict.fromkeys(named))
    predictors = [each.bind(data.domain) for each, data in zip(models, datasets, strict=True)]
    names = parameter_names(predictors)
    held = setup.values_by_name(fixed, "fixed", names)
    if len(held) == len(names):
        raise InputError(
            "The model has no free parameter. To test a fixed prediction, use diagnose."
        )
    request = setup.Setup(
        datasets,
        models,
        setup.as_bounds(bounds, models, names),
        setup.as_priors(priors, models, names, held),
        held,
        setup.as_shared(shared, datasets),
        covariance,
        joint=not isinstance(data, Measurement),
    )
    first = setup.values_by_name(start, "start", names) | held
    findings: list[Finding] = [f for each in datasets for f in (*each.findings, *guard(each))]

    def solved(problem: Problem, near: Mapping[str, float] | None) -> Minimum:
        return minimise(problem, near or first, None if near else starts, rng)

    best, notes = puzzle.resolved(Problem(request, predictors), solved, recover)
    if best.status != Status.OK:
        raise best.failure()
    result = Fit.at(best)
    findings += [*notes, *best.findings, *review.findings(result)]
    findings += [f for index, each in enumerate(models) for f in each.review(result, index)]
    result._set(findings=ranked(findings))
    return result


def refit(result: Fit, start: Mapping[str, float] | None = None, **changes: Any) -> Fit:
    """The same fit again, from `start` or else its values, with some arguments of `fit` changed."""
    old = result.repeatable().setup
    arguments: dict[str, Any] = {"data": result.data, "model": result.model, "priors": old.priors}
    arguments |= {key: getattr(old, key) for key in ("bounds", "fixed", "covariance", "shared")}
    return fit(start={**result.values, **(start or {})}, **(arguments | changes))
