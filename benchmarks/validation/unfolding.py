"""Reference values are those of RooUnfold, TUnfold, TSVDUnfold, Wiener-SVD and PyUnfold on four
problems, or of finite differences where a peer is known to be wrong. The panel is the six problems
of `benchmarks/unfolding_panel.py`, with 400 pseudo-experiments each: coverage is that of the 68%
intervals, averaged over bins, and the error is the RMS over bins in units of √truth. Pulls are
those of an exponential's two parameters, fitted to 3,000 unfolded spectra (20 reco bins of 100
counts on average, 10 truth bins).
"""

from collections import defaultdict

import numpy as np

import pertinent as pt
from benchmarks.harness import SHARED, Figure
from benchmarks.unfolding_panel import line, panel, trial
from benchmarks.unfolding_reference import differences
from pertinent.unfolding import (
    SVD,
    BinByBin,
    IterativeBayes,
    LeastSquares,
    PoissonLikelihood,
    SmoothPrior,
    Tikhonov,
    WienerSVD,
)

_TOYS = 400


def figures():
    if SHARED.is_dir():
        yield from _reference()
    yield from _default()
    yield from _other_methods()
    yield from _pulls()


def _reference():
    worst = defaultdict(float)
    for path in sorted((SHARED / "reference/unfolding").glob("*.json")):
        for method, _, _, gap in differences(path):
            worst[method] = max(worst[method], gap)
    for method, gap in worst.items():
        what = f"{method}: largest relative difference from the reference"
        yield Figure(what, "≤ 1e-8", f"{gap:.1e}", gap <= 1e-8)


def _run(case, method, count=_TOYS, intervals=True):
    return trial(case, method, count, np.random.default_rng(1), intervals)


def _default():
    to_four, to_best = [], []
    for name, case in panel().items():
        error, coverage, _ = _run(case, SmoothPrior())
        what = f"SmoothPrior, {name}: coverage"
        yield Figure(what, "64 to 85%", f"{coverage:.1%}", 0.64 <= coverage <= 0.85)
        bayes = {
            k: _run(case, IterativeBayes(k), intervals=False)[0] for k in (1, 2, 3, 4, 6, 8, 12, 20)
        }
        to_four.append(error / bayes[4])
        to_best.append(error / min(bayes.values()))
    for rival, ratios in (
        ("four Bayes iterations", to_four),
        ("the best count for each problem", to_best),
    ):
        mean = np.exp(np.mean(np.log(ratios)))
        ours = f"{mean:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        yield Figure(
            f"SmoothPrior's error over that of {rival}", "geometric mean ≤ 1", ours, mean <= 1
        )


def _other_methods():
    methods = [IterativeBayes(), Tikhonov(), Tikhonov(on="ratio"), SVD(), WienerSVD()]
    methods += [LeastSquares(), PoissonLikelihood(), BinByBin()]
    methods += [
        Tikhonov(choose=name) for name in ("l-curve", "gcv", "sure", "correlation", "coverage")
    ]
    cases = panel().values()
    for method in methods:
        errors, coverages, failed = np.transpose([_run(case, method, 200) for case in cases])
        error = np.exp(np.mean(np.log(errors)))
        ours = f"{coverages.min():.0%} to {coverages.max():.0%} (error {error:.2f})"
        met = coverages.min() >= 0.6 and not failed.any()
        yield Figure(f"{method.label}: coverage on the panel", "≥ 60%", ours, met)


def _pulls():
    case = line(lambda x: 1.2 - x, lambda x: np.exp(-x), 2650, 0.06, 10, 20)
    data = case.data(np.random.default_rng(0))
    truth = {"a": 2650 / (1 - np.exp(-1)), "b": 1.0}
    methods = [SmoothPrior(), IterativeBayes(4), IterativeBayes(), Tikhonov(), SVD(), WienerSVD()]
    for method in [*methods, BinByBin(), PoissonLikelihood()]:
        best = pt.fit(pt.unfold(data, case.response, method), "a * exp(-b * x)", truth)
        study = pt.ensemble(best, 3000, truth=truth, rng=0, intervals="symmetric")
        pairs = zip(study.pull_mean, study.pull_width, strict=True)
        ours = "; ".join(f"{mean:+.2f}, {width:.2f}" for mean, width in pairs)
        met = (
            max(*np.abs(study.pull_mean), *np.abs(study.pull_width - 1)) <= 0.1 and not study.failed
        )
        failed = f" ({study.failed} failed)" if study.failed else ""
        yield Figure(
            f"Fit to {method.label}: pull mean, width", "0, 1 within 0.1", ours + failed, met
        )
