"""`unfold`: its arguments, checked and joined."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, frozen, require
from pertinent.core.errors import InputError
from pertinent.core.histograms import contents, is_histogram
from pertinent.core.measurement import Measurement
from pertinent.core.merge import Merge
from pertinent.core.propagation import Propagated
from pertinent.core.response import Response
from pertinent.core.response_sources import Alternatives
from pertinent.core.sources import Independent, Matrix, Source
from pertinent.core.status import Status
from pertinent.unfolding.method import Method
from pertinent.unfolding.origin import Unfolding
from pertinent.unfolding.problem import Problem
from pertinent.unfolding.result import Unfolded
from pertinent.unfolding.smooth_prior import SmoothPrior

MOST_TRUTH_BINS = 10_000
_DEFAULT = SmoothPrior()


def unfold(
    data: Any,
    response: Response,
    method: Method | None = None,
    *,
    background: Any = None,
    alternatives: Mapping[str, Response | Sequence[Response]] | None = None,
    reference: Method | None = None,
) -> Unfolded:
    """Estimate the true spectrum behind `data`, a `Measurement` or a histogram of counts.

    The default `method` is `SmoothPrior`. `background` is subtracted: exact numbers, a
    `Measurement` or histogram with its errors, or a dict of those, each a source of its own.
    `alternatives` names systematic variations of the response: one response, an (up, down) pair,
    or three or more random universes. The posterior of `reference`, by default `SmoothPrior`,
    says how large the regularisation bias in the intervals of other methods is.

    >>> from pertinent.unfolding import IterativeBayes
    >>> response = Response([[0.8, 0.2], [0.2, 0.8]])
    >>> unfold(Measurement.counts([900, 600]), response, IterativeBayes(20)).values.round()
    array([1000.,  500.])
    """
    problem = problem_of(data, response, background, alternatives, reference)
    return solved(problem, (response.default_method or _DEFAULT) if method is None else method)


def solved(problem: Problem, method: Method) -> Unfolded:
    """The result of a method on a problem."""
    _check_method(method)
    origin = Unfolding.assemble(problem=problem, method=method)
    if not np.count_nonzero(origin.observed.values):
        raise InputError("The data hold nothing beyond the background, so there is no spectrum.")
    solution = origin.solution
    if solution.status is not None and solution.status[0]:
        raise InputError(f"{method.label} {Status(solution.status[0]).cause}. {solution.refusal}")
    values = frozen(solution.values[0])
    if np.count_nonzero(np.isfinite(values)) < len(values):
        require(np.isfinite(values), values, f"the result of {method.label}", "Regularise more.")
    origin._set(values=values)
    return Unfolded.of(origin)


def problem_of(
    data: Any,
    response: Response,
    background: Any = None,
    alternatives: Mapping[str, Response | Sequence[Response]] | None = None,
    reference: Method | None = None,
) -> Problem:
    """The arguments of `unfold`, as one checked record."""
    if not isinstance(response, Response):
        raise InputError(
            f"The response is a {type(response).__name__}. Make it with Response(probabilities), "
            "Response.from_counts or Response.from_events."
        )
    if response.matrix.shape[1] > MOST_TRUTH_BINS:
        raise InputError(
            f"An unfolding may have {MOST_TRUTH_BINS:,} truth bins at most. Merge some."
        )
    if not isinstance(data, Measurement) and not is_histogram(data):
        raise InputError(
            "The data need their uncertainty. Give Measurement.counts(values) for counts, or "
            "Measurement(values, errors)."
        )
    data = _audited(_at_reco_level(data, response, "data"))
    total, backgrounds = _backgrounds(background, response)
    varied = {
        str(name): Alternatives.of(response, _others(name, given, response))
        for name, given in (alternatives or {}).items()
    }
    if reference is not None:
        _check_method(reference)
    problem = Problem(data, response, total, backgrounds, varied, reference or _DEFAULT)
    names = [*data.uncertainty, *backgrounds, *varied]
    names += problem.changed(alternatives={}).simulated if varied else problem.simulated
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(
            f"Two sources are named {twice!r}. Rename that of the data, background or alternative."
        )
    return problem


def _check_method(method: object) -> None:
    if not isinstance(method, Method):
        raise InputError(
            f"{method!r} is no unfolding method. Give one from pertinent.unfolding, with its "
            "brackets: SmoothPrior(), or IterativeBayes(4)."
        )


def _at_reco_level(given: Any, response: Response, what: str) -> Measurement:
    """A measurement as contents of the response's reco bins."""
    data: Measurement = given if isinstance(given, Measurement) else Measurement.counts(given)
    reco, truth = response.matrix.shape
    if len(data) != reco:
        hint = "transpose it" if len(data) == truth else "check for flow bins, or rebin"
        raise InputError(
            f"The {what} have {len(data)} bins, but the response has {reco} reco bins and "
            f"{truth} truth bins. It must be reco × truth: {hint}."
        )
    own, bins = data.bins, response.reco_bins
    if own is not None and bins is not None and own.ndim == bins.ndim and not own.matches(bins):
        raise InputError(
            f"The {what} have {own}, and the response's reco {bins} have other edges. Fill both "
            "with the same edges, in the same units and the same order."
        )
    if data.smearing is not None:
        # The response leads to these values as they are, whatever led to them before.
        if isinstance(data, Unfolded):
            raise InputError(f"The {what} are unfolded already. Give the reco-level measurement.")
        data = _unsmeared(data)
    if data.density:
        volumes = data._volumes("turned into contents with")
        data = data._merged(
            Merge(np.arange(reco), volumes, reco), bins=own, density=False, unit=None
        )
        data = data if data.smearing is None else _unsmeared(data)
    return data


def _audited(data: Measurement) -> Measurement:
    """The data with the audit's warnings, if they have a matrix, which is where slips hide."""
    if Matrix not in map(type, data.uncertainty.values()):
        return data
    from pertinent.checks.audit import guard

    found = guard(data)
    return data.changed(findings=(*data.findings, *found)) if found else data


def _unsmeared(data: Measurement) -> Measurement:
    """Values that were derived from others, with the sources that cannot follow them held."""
    held = {
        name: Matrix.trusted(data.covariance(sources=name).dense())
        for name, source in data.uncertainty.items()
        if isinstance(source, Propagated)
    }
    return data.changed(uncertainty={**data.uncertainty, **held}, smearing=None)


def _backgrounds(given: Any, response: Response) -> tuple[Array | None, dict[str, Source]]:
    """The sum of the backgrounds, and a source for each that is uncertain."""
    if given is None:
        return None, {}
    total, sources = np.zeros(len(response.matrix)), dict[str, Source]()
    for name, part in (given if isinstance(given, Mapping) else {"background": given}).items():
        exact = not isinstance(part, Measurement) and not is_histogram(part)
        if exact:
            values, _, bins = contents(part, "the background")
            part = Measurement(
                values if values.ndim else np.full(len(total), values), 0.0, bins=bins
            )
        measured = _at_reco_level(part, response, f"values of {name!r}")
        total += measured.values
        if not exact:
            covariance = measured.covariance()
            correlated = covariance.full or covariance.shifts is not None
            sources[str(name)] = (
                Matrix.trusted(covariance.dense()) if correlated else Independent(measured.errors)
            )
    return frozen(total), sources


def _others(name: str, given: Any, nominal: Response) -> list[Response]:
    others = list(given) if isinstance(given, Sequence) else [given]
    if not others or not all(isinstance(other, Response) for other in others):
        raise InputError(f"Give the alternative {name!r} as a Response, or a list of them.")
    for other in others:
        pairs = (other.truth_bins, nominal.truth_bins), (other.reco_bins, nominal.reco_bins)
        differ = any(a is not None and b is not None and not a.matches(b) for a, b in pairs)
        if differ or other.matrix.shape != nominal.matrix.shape:
            raise InputError(f"The alternative {name!r} needs the same bins as the response.")
        if other.fakes is None and nominal.fakes is not None:
            raise InputError(
                f"The response has fakes and the alternative {name!r} has none, so their whole "
                "number would count as a systematic. Give the alternative its fakes."
            )
    return others
