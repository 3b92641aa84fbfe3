"""A fit: goodness, the model over the data, parameters, and what each source did."""

import re
from collections.abc import Iterator

import numpy as np

from pertinent.core.display import rounded
from pertinent.fitting.result import Fit
from pertinent.plot import fit_plots as plots
from pertinent.plot.measurement_plots import correlations
from pertinent.report.blocks import Block, Facts, Picture, Table, Text, drawing
from pertinent.report.sections import extras_of
from pertinent.report.summaries import heading_of

_MOST_COLUMNS = 6
_FEW = 3


def headline(fit: Fit, most: int = 12) -> dict[str, str]:
    """The goodness of the fit, after its parameters if there are at `most` so many."""
    facts = {name: rounded(fit.values[name], fit.errors[name]) for name in fit.free}
    facts = facts if len(facts) <= most else {}
    facts["χ² / ndf"] = f"{fit.chi2:{'.2f' if fit.chi2 < 1e7 else '.3g'}} / {fit.ndf}"
    facts["p-value"] = "none" if fit.p_value is None else f"{fit.p_value:.2g}"
    return facts


def blocks(fit: Fit) -> Iterator[Block]:
    """The section of a fit."""
    facts = headline(fit, _FEW)
    if any(s.motion != "fixed" for data in fit.datasets for s in data.uncertainty.values()):
        published = fit.setup.covariance == "published"
        facts["errors evaluated at"] = "the data" if published else "the model"
    yield Facts(facts)
    for text in dict.fromkeys(model.describe() for model in fit.models):
        if text not in heading_of(fit):
            yield Text(text, code=True)
    for index, data in enumerate(fit.datasets):
        which = f"{data.name or f'Data set {index}'}: t" if len(fit.datasets) > 1 else "T"
        smeared = "" if data.smearing is None else ", smeared like the data,"
        caption = (
            f"{which}he fitted model{smeared} with its 68% band. Error bars are the totals that "
            "the fit used; where they are correlated, the residuals move together."
        )
        yield Picture(drawing(plots.fit, fit, index), caption, wide=True, height=4.6)
    yield _parameters(fit)
    yield from _pictures(fit)
    if fit.pulls:
        rows = [(name, f"{pull:+z.2f} ± {error:.2f}") for name, (pull, error) in fit.pulls.items()]
        yield Table(("shift", "pull (σ)"), rows, "The fitted shifts", folded=len(rows) > _FEW)
    for model in {type(model): model for model in reversed(fit.models)}.values():
        yield from extras_of(model, fit)


def _parameters(fit: Fit) -> Table:
    sources = list(fit.shares[fit.free[0]])
    split = sources if 1 < len(sources) <= _MOST_COLUMNS else []
    limits = {name: _constraints(fit, name) for name in fit.names}
    constrained = any(limits.values())
    rows = []
    for name, value in fit.values.items():
        free = name in fit.free
        row = [name, rounded(value, fit.errors[name]) if free else f"{value:.6g}"]
        row += [_share(fit.shares[name][s], fit.errors[name]) if free else "" for s in split]
        rows.append(row + [limits[name]] * constrained)
    header = ["parameter", "value", *(f"error from {s}" for s in split)]
    return Table(header + ["constraint"] * constrained, rows, "Parameters")


def _share(part: float, error: float) -> str:
    """Part of an error, to the same last digit as the whole."""
    if not np.isfinite(error):
        return "–"
    return re.sub(r"\(?(\S+) ± [\d.]+\)?", r"\1", rounded(part, error))


def _constraints(fit: Fit, name: str) -> str:
    if name in fit.setup.fixed:
        return "fixed"
    low, high = fit.setup.bounds.get(name, (-np.inf, np.inf))
    found = [f"{sign} {end:.4g}" for sign, end in (("≥", low), ("≤", high)) if np.isfinite(end)]
    for prior in fit.setup.priors:
        if name in prior.names:
            i = prior.names.index(name)
            found.append(f"prior {rounded(prior.centre[i], np.sqrt(prior.covariance[i, i]))}")
    return ", ".join(found)


def _pictures(fit: Fit) -> Iterator[Picture]:
    def height(rows: int) -> float:
        return float(np.clip(1.4 + 0.33 * rows, 2.0, 3.7 if rows <= 16 else 4.8))

    tall = height(len(fit.free))
    if len(fit.free) > 1:
        draw = drawing(correlations, fit.free_covariance, fit.free)
        yield Picture(draw, "The correlations of the parameters.", height=tall)
    if len(fit.shares[fit.free[0]]) > 1:
        yield Picture(drawing(plots.shares, fit), "Where each error comes from.", height=tall)
    if len(fit.pulls) > _FEW:
        caption = "How far the fit moved each correlated shift, and the error left on it."
        yield Picture(drawing(plots.shift_pulls, fit), caption, height=height(len(fit.pulls)))
