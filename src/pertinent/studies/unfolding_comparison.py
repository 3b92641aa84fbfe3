"""Methods and strengths, compared by pseudo-experiments on the user's own problem."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent import unfolding
from pertinent.core import parsing
from pertinent.core.arrays import Array, Seed, divide
from pertinent.core.covariance import Covariance
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.core.response import Response
from pertinent.core.sources import Shared
from pertinent.studies.ensemble import ensemble
from pertinent.studies.unfolding_checks import unfolded
from pertinent.unfolding import Method, Unfolded
from pertinent.unfolding.method import first, whole_number
from pertinent.unfolding.problem import Problem
from pertinent.unfolding.run import problem_of, solved

_TRUTHS = 10
_POINTS = 9
_HEADER = ("bias", "spread", "total", "errors cover", "intervals cover")


@dataclass(frozen=True, eq=False)
class Performance(Record):
    """How an unfolding does in pseudo-experiments, over all bins, without shared systematics.

    `bias` and `spread` are root mean squares, in units of √(true content) scaled so that they
    read as a relative error of the typical bin. Coverages are those of ±errors and of the 68%
    intervals. `failed` counts pseudo-experiments that gave no result.
    """

    bias: float
    spread: float
    error_coverage: float
    coverage: float
    failed: int

    @property
    def total(self) -> float:
        """Bias and spread together."""
        return float(np.hypot(self.bias, self.spread))

    def cells(self) -> tuple[str, ...]:
        """The numbers as text."""
        sizes = (f"{100 * size:.3g}%" for size in (self.bias, self.spread, self.total))
        failed = f" ({self.failed} failed)" if self.failed else ""
        return (*sizes, f"{self.error_coverage:.0%}", f"{self.coverage:.0%}{failed}")


@dataclass(frozen=True, eq=False, repr=False)
class StrengthScan(Displayed, Record):
    """The `performances` of a method at several values of its `setting`, and the one `used`."""

    method: Method
    setting: str
    strengths: Array
    performances: tuple[Performance, ...]
    used: float | None
    count: int
    findings: tuple[Finding, ...] = ()

    @property
    def best(self) -> float:
        """The strength with the smallest total error."""
        return float(self.strengths[np.nanargmin([p.total for p in self.performances])])

    def summary(self) -> Summary:
        rows = [
            (f"{s:.4g}", *p.cells()) for s, p in zip(self.strengths, self.performances, strict=True)
        ]
        used = "" if self.used is None else f"; the result has {self.used:.3g}"
        lines = [f"{self.count} pseudo-experiments each; least error at {self.best:.3g}{used}"]
        title = f"{type(self.method).__name__} against its {self.setting}"
        return Summary(title, lines, (self.setting, *_HEADER), rows, self.findings)


@dataclass(frozen=True, eq=False, repr=False)
class UnfoldingComparison(Displayed, Record):
    """By the label of each method: its `results` and `performances`, or why it `refused`."""

    results: Mapping[str, Unfolded]
    performances: Mapping[str, Performance]
    refused: Mapping[str, str]
    count: int
    findings: tuple[Finding, ...]

    @property
    def best(self) -> str:
        """The method with the smallest total error."""
        return list(self.performances)[np.nanargmin([p.total for p in self.performances.values()])]

    def summary(self) -> Summary:
        rows = [(label, *p.cells()) for label, p in self.performances.items()]
        lines = [f"{self.count} pseudo-experiments each; least error: {self.best}"]
        return Summary(
            "Unfolding methods compared", lines, ("method", *_HEADER), rows, self.findings
        )


Progress = Callable[[int, int], None]


def compare_unfoldings(
    data: Any,
    response: Response | None = None,
    methods: Iterable[Method] | None = None,
    *,
    truth: ArrayLike | None = None,
    n: int | None = None,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **inputs: Any,
) -> UnfoldingComparison:
    """Unfold with every method, and measure each by `n` pseudo-experiments.

    Give what `unfold` takes, or one of its results alone. Without a `truth`, the experiments are
    shared among several spectra that the data allow.
    """
    if response is None:
        problem, own = unfolded(data).origin.problem, [data.method]
    else:
        problem, own = problem_of(data, response, **inputs), []
    chosen = {m.label: m for m in (own + _all_methods() if methods is None else methods)}
    results, refused = {}, {}
    for label, method in chosen.items():
        try:
            results[label] = solved(problem, method)
        except InputError as error:
            refused[label] = str(error)
    if not results:
        raise InputError(" ".join(["No method gave a result.", *refused.values()]))
    count, measured = _trials(list(results.values()), truth, n, rng, executor, progress)
    findings = tuple(
        Finding("method_refused", "info", f"{label} is left out. {reason}")
        for label, reason in refused.items()
    )
    if truth is None:
        message = (
            f"The truths were drawn from the posterior of {problem.reference.label}, which favours "
            "that method. Give truth= as well, with a shape that you fear."
        )
        findings += (Finding("assumed_truth", "info", message),)
    performances = dict(zip(results, measured, strict=True))
    return UnfoldingComparison(results, performances, refused, count, findings)


def _all_methods() -> list[Method]:
    return [
        unfolding.SmoothPrior(),
        unfolding.IterativeBayes(),
        unfolding.IterativeBayes(4),
        unfolding.Tikhonov(),
        unfolding.Tikhonov(on="ratio"),
        unfolding.SVD(),
        unfolding.WienerSVD(),
        unfolding.PoissonLikelihood(),
        unfolding.LeastSquares(),
        unfolding.BinByBin(),
    ]


def scan_strength(
    result: Unfolded,
    strengths: Sequence[float] | None = None,
    *,
    truth: ArrayLike | None = None,
    n: int | None = None,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> StrengthScan:
    """Bias, spread and coverage against the strength of a result's method.

    Each strength gets `n` pseudo-experiments. Without a `truth`, they are shared among several
    spectra that the data allow.
    """
    method, problem = unfolded(result).method, result.origin.problem
    if method.setting is None:
        raise InputError(f"{method.label} has no strength to scan. Use compare_unfoldings.")
    used = result.details.get(method.setting)
    results, refusals = {}, []
    for strength in _around(method.setting, used, problem) if strengths is None else strengths:
        try:
            results[strength] = solved(problem, method.at(strength))
        except InputError as error:
            message = f"{method.setting} = {strength} is left out. {error}"
            refusals.append(Finding("method_refused", "info", message))
    if not results:
        raise InputError(" ".join(["No strength gave a result.", *(f.message for f in refusals)]))
    count, measured = _trials(list(results.values()), truth, n, rng, executor, progress)
    tried = np.array(list(results), dtype=float)
    return StrengthScan(
        method, method.setting, tried, tuple(measured), used, count, tuple(refusals)
    )


def _around(setting: str, used: Any, problem: Problem) -> list[float]:
    """Strengths on both sides of the one that was used."""
    if setting == "derivative":
        return [0, 1, 2]
    if isinstance(used, int):
        most = min(problem.response.matrix.shape) if setting == "rank" else max(64, 4 * used)
        return sorted({used, *(round(s) for s in np.geomspace(1, most, _POINTS))})
    if not used:
        raise InputError(f"The {setting} is zero, which sets no scale. Give the strengths to scan.")
    return [float(used * factor) for factor in np.geomspace(1 / 16, 16, _POINTS)]


def _statistical(problem: Problem) -> Problem:
    """The problem without shared shifts: they move all methods alike, and would drown the rest."""
    sources = {n: s for n, s in problem.data.uncertainty.items() if not isinstance(s, Shared)}
    data = problem.data.changed(uncertainty=sources or problem.data.uncertainty)
    return problem.changed(data=data, alternatives={})


def _trials(
    results: list[Unfolded],
    truth: ArrayLike | None,
    n: int | None,
    rng: Seed,
    executor: Executor | None,
    progress: Progress | None,
) -> tuple[int, list[Performance]]:
    """The number of pseudo-experiments, and the performance of each result on the same truths."""
    results = [solved(_statistical(r.origin.problem), r.method) for r in results]
    generator, example = np.random.default_rng(rng), results[0]
    size = len(example)
    # Many bins give many cases for each experiment, and each experiment costs more.
    n = int(np.clip(30_000_000 // size**3, 8, 200)) if n is None else whole_number(n, "n", 10**9)
    if truth is None:
        observed = example.origin.observed
        mean, doubt = observed.belief
        draws = mean[0] + Covariance(matrix=first(doubt)).sample(
            int(np.clip(n // 8, 1, _TRUTHS)), generator
        )
        truths = np.maximum(draws, 0.05 * observed.pilot[0])
    else:
        truths = parsing.prediction_for(example.domain, truth).reshape(-1, size)
    each = max(-(-n // len(truths)), 2)
    seeds = generator.integers(2**63, size=len(truths)).tolist()
    performances = []
    for done, result in enumerate(results, 1):
        studies = [
            ensemble(result, each, truth=spectrum, rng=seed, executor=executor)
            for spectrum, seed in zip(truths, seeds, strict=True)
        ]
        performances.append(_performance(studies, truths))
        if progress is not None:
            progress(done, len(results))
    return each * len(truths), performances


def _performance(studies: list[Any], truths: Array) -> Performance:
    level = np.abs(truths)
    weights = divide(1.0, level * level.mean(axis=1, keepdims=True))
    counts = np.array([len(study.estimates) for study in studies])[:, None]
    variance = np.array([study.spread for study in studies]) ** 2
    # The mean of a few experiments scatters, and that is no bias.
    squared = np.array([study.bias for study in studies]) ** 2 - divide(variance, counts)
    held = [
        np.mean(np.abs(study.estimates - truth) <= study.errors)
        for study, truth in zip(studies, truths, strict=True)
    ]
    return Performance(
        float(np.sqrt(max(np.mean(squared * weights), 0))),
        float(np.sqrt(np.mean(variance * weights))),
        float(np.mean(held)),
        float(np.mean([study.coverage for study in studies])),
        sum(study.failed for study in studies),
    )
