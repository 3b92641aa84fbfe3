"""What a finished template fit should say about its templates."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from pertinent.core.arrays import divide
from pertinent.core.errors import listed
from pertinent.core.findings import Finding

if TYPE_CHECKING:
    from pertinent.models.templates import Templates

_UNSEEN = 0.04  # of the data; past this, ensembles show errors that are a tenth too small
_BIAS = 0.1


def findings(templates: "Templates", fit: Any, index: int) -> Iterator[Finding]:
    """For `templates`, which are model number `index` of `fit`."""
    origins = zip(templates.names, templates.origins, strict=True)
    unknown = [name for name, origin in origins if origin == "unknown"]
    if unknown:
        message = (
            f"The template of {listed(map(repr, unknown))} has no variances and is not made of "
            "counts, so it is taken as exact. If it comes from a weighted or scaled sample, give "
            "its variances; if it is exact, normalise it to 1 or give statistics=False."
        )
        yield Finding("template_statistics_unknown", "warning", message, {"names": unknown})
    yield from (_sparse if templates.density == "joint" else _misshapen)(templates, fit, index)


def _sparse(templates: "Templates", fit: Any, index: int) -> Iterator[Finding]:
    data, predictor = fit.datasets[index], fit.problem.predictors[index]
    if not predictor.noisy or data.smearing is not None:
        return
    pairs = zip(fit.problem.data_terms(), fit.problem.groups, strict=True)
    term, place = next((term, group.index(index)) for term, group in pairs if index in group)
    if hasattr(term, "poolings") and term.poolings[place] is not None:
        count = int(predictor.pools.size)
        message = (
            f"The templates have too few events to describe each of {len(data):,} bins, so "
            f"neighbours were pooled into {count:,} for the likelihood, χ² and ndf. More "
            "simulation would make the errors smaller."
        )
        yield Finding("bins_pooled", "info", message, {"pools": count})
        return
    exact = predictor.contents[0, predictor.total_noise[0] == 0, :-1]
    unseen = (predictor.events[0] == 0) & ~exact.any(axis=0)
    part = float(divide(np.abs(data.values[unseen]).sum(), np.abs(data.values).sum()))
    if part > _UNSEEN:
        message = (
            f"{part:.0%} of the data lie in bins without a single simulated event. They count "
            "in the yields, but the errors are too small for templates as sparse as these. Use "
            "wider bins, more simulation, or density='copula'."
        )
        yield Finding("sparse_templates", "warning", message, {"part": part})


def _misshapen(templates: "Templates", fit: Any, index: int) -> Iterator[Finding]:
    """The bias to first order, if the data follow the joint histograms."""
    data, part = fit.problem.measurements[index], fit.problem.parts[index]
    values = part.placement.gather(fit.theta)
    joint = templates.changed(density="joint").bind(data.domain).predict(values)
    at, slopes = part.linearise(fit.theta)
    excess = data.predict(joint).values - at.values
    bias = fit.free_covariance @ slopes[0] @ data.covariance(at).solve(excess)[0]
    size = divide(bias, np.sqrt(fit.free_covariance.diagonal()))
    yields = values[0, : len(templates.names)]
    chance = 3 * np.sqrt(divide(np.sum(yields**2 / templates.events), np.abs(yields).sum()))
    worst = int(np.argmax(np.abs(size)))
    if abs(size[worst]) > max(_BIAS, chance):
        better = "'copula' or 'joint'" if templates.density == "marginals" else "'joint'"
        message = (
            f"The density {templates.density!r} misses how the variables depend on each other in "
            f"the templates, which shifts {fit.free[worst]!r} by about {size[worst]:+.2f} of its "
            f"error. Use {better}."
        )
        numbers = {"name": fit.free[worst], "bias_over_error": float(size[worst])}
        yield Finding("density_bias", "warning", message, numbers)
