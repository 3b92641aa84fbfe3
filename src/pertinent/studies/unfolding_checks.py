"""Closure tests and the bottom-line test of an unfolding."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core import parsing
from pertinent.core.arrays import Array, divide
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding, ranked
from pertinent.core.records import Record
from pertinent.core.response import Response
from pertinent.unfolding import Unfolded, geometry
from pertinent.unfolding.review import Refolding

_TILT = 0.4  # the ratio to the simulation runs from exp(−_TILT) to exp(_TILT)
_SINGULAR = 1e3


@dataclass(frozen=True, eq=False)
class Closure(Record):
    """A `truth` that was folded without noise, and what unfolding made of it."""

    truth: Array
    values: Array
    errors: Array
    lower: Array
    upper: Array

    @property
    def pulls(self) -> Array:
        """The bias of each bin, in units of the result's errors."""
        return divide(self.values - self.truth, self.errors)

    @property
    def inside(self) -> float:
        """The share of the bins whose 68% interval holds the truth."""
        slack = 1e-9 * np.abs(self.truth)
        return float(
            np.mean((self.lower - slack <= self.truth) & (self.truth <= self.upper + slack))
        )


@dataclass(frozen=True, eq=False)
class BottomLine(Record):
    """A model's χ² to the data, and to the unfolded result with and without its smearing."""

    reco: float
    reco_ndf: int
    smeared: float
    unsmeared: float
    ndf: int

    @property
    def passed(self) -> bool:
        """Whether a reader who ignores the smearing rejects the model no more than the data do."""
        return self.unsmeared <= 1.05 * self.reco + 1

    @property
    def singular(self) -> bool:
        """Whether `unsmeared` only shows that the errors vanish in directions not measured."""
        return self.unsmeared > _SINGULAR * (self.reco + self.reco_ndf)


@dataclass(frozen=True, eq=False, repr=False)
class UnfoldingChecks(Displayed, Record):
    """The refolding check, and a closure and a bottom-line test for each named truth."""

    result: Unfolded
    refolding: Refolding
    closures: Mapping[str, Closure]
    bottom_lines: Mapping[str, BottomLine]
    findings: tuple[Finding, ...]

    def summary(self) -> Summary:
        rows = [
            (
                name,
                f"{np.abs(closure.pulls).max():.2f}",
                f"{closure.inside:.0%}",
                *(f"{chi2:.1f}" for chi2 in (line.reco, line.smeared)),
                "none" if line.singular else f"{line.unsmeared:.1f}",
            )
            for name, closure in self.closures.items()
            for line in [self.bottom_lines[name]]
        ]
        header = (
            "truth",
            "largest bias / error",
            "in interval",
            "χ² reco",
            "χ² smeared",
            "χ² unsmeared",
        )
        title = f"Checks of {self.result.method.label}"
        lines = [f"refolded: {self.refolding}"]
        if any(line.singular for line in self.bottom_lines.values()):
            lines.append(
                "none: the errors all but vanish in directions that the method does not measure, "
                "so a χ² needs the smearing"
            )
        return Summary(title, lines, header, rows, self.findings)


def check_unfolding(
    result: Unfolded,
    truths: Mapping[str, ArrayLike] | None = None,
    *,
    responses: Mapping[str, Response] | None = None,
) -> UnfoldingChecks:
    """Test an unfolding on known truths, at the strength that it had for the data.

    The simulation is tested as it is (closure), and reweighted: tilted along each axis, and to
    the data's smoothed shape. `truths` adds spectra, at the data's exposure. `responses` adds
    other simulations, each folded with its own response.
    """
    result = unfolded(result).whole
    origin, problem = result.origin, result.origin.problem
    named = _standard_truths(result)
    named |= {name: parsing.prediction_for(result.domain, t) for name, t in (truths or {}).items()}
    rows = {name: problem.predict(truth).values for name, truth in named.items()}
    for name, other in (responses or {}).items():
        if other.simulated is None or other.matrix.shape != result.response.matrix.shape:
            raise InputError(f"The response {name!r} needs the same bins, and a simulated truth.")
        named[name] = _like_data(result, other.simulated)
        rows[name] = other.fold(named[name]) + problem.base - result.response.subtracted

    solve, closures, broken = origin.settled.prepare(result.response), {}, []
    for name, row in rows.items():
        observed = problem.observed(row[None])
        solution = solve(observed)
        if solution.status is not None and solution.status[0]:
            broken.append(name)
            continue
        values = solution.values[0]
        ends = observed.band(solution).single().interval(values, 0.6827)
        closures[name] = Closure(named[name], values, result.errors, *ends)
    lines = {name: _bottom_line(result, named[name]) for name in closures}
    found = ranked(_findings(closures, lines, broken))
    return UnfoldingChecks(result, result.refolding, closures, lines, found)


def unfolded(result: object) -> Unfolded:
    """`result`, if it is what `unfold` returns."""
    if not isinstance(result, Unfolded):
        raise InputError(f"Give the result of unfold, not a {type(result).__name__}.")
    return result


def _like_data(result: Unfolded, shape: Array) -> Array:
    """The multiple of `shape` that folds to as much as the estimate does."""
    efficiency = result.response.efficiency
    return np.asarray(shape * (efficiency @ result.origin.observed.pilot[0]) / (efficiency @ shape))


def _standard_truths(result: Unfolded) -> dict[str, Array]:
    response = result.response
    smooth = np.maximum(result.origin.observed.belief[0][0], 0)
    base = smooth if response.simulated is None else response.simulated
    truths = {} if response.simulated is None else {"simulation": _like_data(result, base)}
    places = geometry.positions(response)
    bins = response.truth_bins
    names = list(response.domain.columns or "x") if bins is None else bins.names
    for name, axis in zip(names, places.T, strict=True):
        for word, sign in (("up", 1), ("down", -1)):
            tilted = base * np.exp(sign * _TILT * (2 * axis - 1))
            truths[f"tilted {word} in {name}"] = _like_data(result, tilted)
    return truths | {"like the data": smooth}


def _bottom_line(result: Unfolded, truth: Array) -> BottomLine:
    reco, at = result.folded.predict(truth), result.predict(truth)
    before, after = result.folded.covariance(reco), result.covariance(at)
    return BottomLine(
        float(before.chi2(result.data.values - reco.values)),
        before.rank,
        float(after.chi2(result.values - at.values)),
        float(after.chi2(result.values - truth)),
        after.rank,
    )


def _findings(
    closures: Mapping[str, Closure], lines: Mapping[str, BottomLine], broken: list[str]
) -> Iterator[Finding]:
    own = closures.get("simulation")
    if own is not None and (worst := float(np.abs(own.pulls).max())) > 1:
        message = (
            f"The method does not return the simulation's own truth: one bin is off by {worst:.2g} "
            "errors. Regularise less, or toward the simulation (for Tikhonov, on='ratio')."
        )
        yield Finding("no_closure", "warning", message, {"worst": worst})
    if missed := [*broken, *(name for name, c in closures.items() if c.inside < 0.68)]:
        message = (
            f"Even without noise, the truths {listed(map(repr, missed))} are missed by the "
            "intervals of a third of the bins or more. Regularise less, or merge bins."
        )
        yield Finding("reweighted_closure", "warning", message, {"truths": tuple(missed)})
    if failed := [name for name, line in lines.items() if not line.passed]:
        message = (
            f"Compared without the smearing, {listed(map(repr, failed))} would be rejected more "
            "strongly than by the data themselves. Publish the smearing with the covariance."
        )
        yield Finding("bottom_line", "info", message, {"truths": tuple(failed)})
