"""Findings about throws, and about a tune that was made with them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from pertinent.core.arrays import Array, correlation, divide
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding
from pertinent.core.measurement import Measurement
from pertinent.models.widths import mistaken_for_contents

if TYPE_CHECKING:
    from pertinent.models.universes import Universes

_NOISE_SHARE = 0.1  # of a bin's variance, from errors in the slopes
_CURVED_SHARE = 0.05  # of a bin's variance, from one parameter's curvature
_OFFSET = 0.25  # of the universes' spread
_CHANCE = 4.5  # standard errors
_FOR_DIRECTION = 15  # universes for each; with fewer, errors come out 7% too small or worse
_PROBES = 32
_FOR_SAMPLE = 5  # universes for each parameter
_DOUBTFUL_GAP, _HOPELESS_GAP = 2.0, 100.0  # between the size of the data and of every universe


def of_throws(universes: "Universes") -> Iterator[Finding]:
    """What is wrong with the throws themselves."""
    line = universes.regression
    explained, left = line.curvature()
    linear = np.einsum("pn,pn->n", line.spread @ line.slopes, line.slopes)
    variance = linear + left / len(universes)
    yield from _too_few(universes, divide(left / line.freedom, variance)[variance > 0])
    yield from _repeated(universes)
    yield from _nominal(universes, variance)
    yield from _curved(universes, explained, left, variance)
    yield from _prior(universes)


def _too_few(universes: "Universes", residual_shares: Array) -> Iterator[Finding]:
    count, size = universes.parameters.shape
    share = float(np.median(residual_shares)) if residual_shares.size else 0.0
    noise = share * (size + 1) / max(count - size - 2, 1)
    needed = int(size + 3 + share * (size + 1) / _NOISE_SHARE)
    cause = f"errors in the slopes add {noise:.0%} to the variance of the median bin"
    if universes.method == "sample" and count < (enough := max(_FOR_SAMPLE * size, 30)):
        needed = max(needed, enough)
        cause = "chance correlations among the throws move parameters that have no effect"
    elif noise <= _NOISE_SHARE:
        return
    yield Finding(
        "few_universes",
        "warning",
        f"{count} universes are few for {size} parameters: {cause}. Throw {needed} or more, or "
        "tune fewer parameters with Universes.only.",
        {"universes": count, "needed": needed, "noise": noise},
    )


def _repeated(universes: "Universes") -> Iterator[Finding]:
    if np.diff(np.sort(universes.parameters[:, 0])).all():
        return
    repeats = len(universes) - len({row.tobytes() for row in universes.parameters})
    if repeats:
        yield Finding(
            "repeated_universes",
            "warning",
            f"{repeats} of the {len(universes)} universes repeat the parameters of another, so "
            "there are fewer than it seems. Check for a file given twice, or jobs with one seed.",
            {"repeats": repeats},
        )


def _nominal(universes: "Universes", variance: Array) -> Iterator[Finding]:
    if universes.nominal is None:
        return
    mean = universes.regression.mean
    gap = universes.nominal - mean
    # A bin that no throw changes still shows a nominal that differs by more than rounding.
    spreads = np.maximum(np.sqrt(variance), 1e-5 * np.abs(mean))
    typical = float(np.sqrt(np.mean(divide(gap, spreads) ** 2)))
    total_spread = max(universes.predictions.sum(axis=1).std(), 1e-5 * np.abs(mean).sum())
    limit = max(_OFFSET, _CHANCE / np.sqrt(len(universes)))
    if typical < limit and abs(gap.sum()) <= limit * total_spread:
        return
    relative = float(divide(gap.sum(), abs(mean.sum())))
    effect = (
        "method='sample' starts from the nominal, so the tuned values inherit this offset"
        if universes.method == "sample"
        else "The tune starts from the universes, so only comparisons with the nominal are affected"
    )
    yield Finding(
        "nominal_offset",
        "warning",
        f"The nominal total is {abs(relative):.0%} {'below' if relative < 0 else 'above'} the mean "
        f"of the universes, and a typical bin is off by {typical:.2g} of their spread. {effect}. "
        "Check that the nominal was made at the centre of the throws.",
        {"total": relative, "typical": typical},
    )


def _curved(
    universes: "Universes", explained: Array, left: Array, variance: Array
) -> Iterator[Finding]:
    spare = universes.regression.freedom - 2
    if spare < 1:
        return
    shares = divide(explained, variance * len(universes))
    # The tail of an F-test with two terms, corrected for having tried every parameter and bin.
    chance = np.maximum(1 - divide(explained, left), 0) ** (spare / 2) * explained.size
    rounding = variance <= (1e-7 * universes.regression.mean) ** 2
    shares[(chance > 1e-4) | rounding] = 0.0
    worst, bins = shares.max(axis=1), shares.argmax(axis=1)
    order = [i for i in np.argsort(-worst) if worst[i] > _CURVED_SHARE]
    if order:
        each = (f"{universes.names[i]} ({worst[i]:.0%} in bin {bins[i]})" for i in order)
        yield Finding(
            "nonlinear_parameter",
            "warning",
            f"The prediction is not linear in {listed(each, 5)}; that share of the bin's variance "
            "is curvature. It is kept as an uncertainty, but the tuned value can differ from the "
            "generator's own minimum. Check with compare_minima, or throw again about the result.",
            {universes.names[i]: float(worst[i]) for i in order},
        )


def _prior(universes: "Universes") -> Iterator[Finding]:
    line, count = universes.regression, len(universes)
    if not universes.declared and universes.method == "regression":
        yield Finding(
            "estimated_prior",
            "info",
            f"The prior is estimated from the throws, to {count**-0.5:.0%} of its width. "
            "Give centre and sigma if you know them.",
        )
    if (most := float(universes.widening.max())) > 1:
        yield Finding(
            "mitigated",
            "warning",
            f"The model's uncertainty was enlarged {most:g} times. This eases a mismatch without "
            "removing its cause: say so when you quote the result.",
        )
    if universes.correlation is not None and universes.method == "regression":
        strongest = float(np.abs(universes.correlation - np.eye(len(universes.names))).max())
        if np.allclose(universes.correlation, correlation(line.spread)):
            yield Finding(
                "correlated_throws",
                "info",
                f"The throws are correlated, by up to {strongest:.2f}, so the prior takes their "
                "correlations. Give correlation if you know it, or an identity to do without.",
                {"strongest": strongest},
            )
    widths = np.sqrt(line.spread.diagonal())
    offsets = np.abs(line.middle - universes.centre) / widths
    ratios = np.abs(np.log(widths * universes.widening / universes.sigma))
    limit = max(_OFFSET, _CHANCE / np.sqrt(count))
    off = np.flatnonzero((offsets > limit) | (ratios > limit))
    if off.size:
        each = (
            f"{universes.names[i]} (thrown {line.middle[i]:.3g} ± {widths[i]:.3g}, prior "
            f"{universes.centre[i]:.3g} ± {universes.sigma[i]:.3g})"
            for i in off
        )
        yield Finding(
            "prior_differs",
            "warning",
            f"The throws do not follow the prior for {listed(each, 3)}. Unless you mean that, "
            "check centre and sigma: they are in the units of the thrown values.",
            {"parameters": tuple(universes.names[i] for i in off)},
        )


def _too_few_for(universes: "Universes", fit: Any, index: int) -> Iterator[Finding]:
    """The throws also measure the residual covariance, which takes several for each direction."""
    data, freedom = fit.problem.measurements[index], universes.regression.freedom
    if freedom >= _FOR_DIRECTION * len(data):
        return
    at = data.predict(fit.truths[index])
    names = [name for name in data.uncertainty if name not in fit.datasets[index].uncertainty]
    own, whitener = data.covariance(at, names), data.covariance(at).whitener
    # The squared shares of the variance that are the model's, summed over modes (Hutchinson).
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, len(data)))
    directions = float(np.sum(whitener.whiten(own.dot(whitener.adjoint(probes))) ** 2)) / _PROBES
    if freedom < _FOR_DIRECTION * directions:
        needed = len(universes) - freedom + int(np.ceil(_FOR_DIRECTION * directions))
        yield Finding(
            "few_universes",
            "warning",
            f"{len(universes)} universes are few for these data: what the regression leaves "
            f"rivals their errors in about {max(directions, 1):.0f} directions, too many to "
            f"measure. χ² tends to be too high and the errors too small. Throw at least {needed}.",
            {"universes": len(universes), "needed": needed, "directions": directions},
        )


def _scale_gap(universes: "Universes", data: Measurement) -> tuple[float, str]:
    """The factor by which every universe misses the data's size and errors, and its message."""
    least, most = np.sort(np.linalg.norm(data.predict(universes.extremes).values, axis=1))
    size, margin = np.linalg.norm(data.values), 2 * np.linalg.norm(data.errors)
    above, below = float(divide(least, size + margin)), float(divide(size - margin, most))
    gap = max(above, below)
    return gap, (
        f"Every universe is at least {gap:.2g} times {'larger' if above > below else 'smaller'} "
        "than the data. Give the predictions in the data's units (in a file, with the key scale): "
        "check powers of ten, per nucleon against per nucleus, and bin widths."
    )


def require_same_units(universes: "Universes", data: Measurement) -> None:
    """Refuse a tune that could only extrapolate by orders of magnitude."""
    gap, message = _scale_gap(universes, data)
    if gap > _HOPELESS_GAP:
        cause = mistaken_for_contents(data, universes.central)
        raise InputError(cause[0].message if cause else message)


def of_tune(universes: "Universes", fit: Any, index: int) -> Iterator[Finding]:
    """What is wrong with `fit`, in which `universes` is model number `index`."""
    gap, message = _scale_gap(universes, fit.datasets[index])
    if cause := mistaken_for_contents(fit.datasets[index], universes.central):
        yield from cause
    elif gap > _DOUBTFUL_GAP:
        yield Finding("scale_differs", "warning", message, {"factor": gap})
    yield from _too_few_for(universes, fit, index)
    tuned = np.array([fit.values[name] for name in universes.names])
    low, high = universes.parameters.min(axis=0), universes.parameters.max(axis=0)
    outside = np.flatnonzero((tuned < low) | (tuned > high))
    if outside.size:
        each = (
            f"{universes.names[i]} = {tuned[i]:.3g} (thrown {low[i]:.3g} to {high[i]:.3g})"
            for i in outside
        )
        yield Finding(
            "outside_sampled_range",
            "warning",
            f"The tune extrapolates beyond every universe, to {listed(each, 4)}. Diagnose it: this "
            "often comes from a mismatch with the data. Otherwise throw again about the result.",
            {universes.names[i]: float(tuned[i]) for i in outside},
        )
