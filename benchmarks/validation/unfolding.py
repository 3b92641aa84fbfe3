"""Reference values are those of RooUnfold, TUnfold, TSVDUnfold, Wiener-SVD and PyUnfold on four
problems, or of finite differences where a peer is known to be wrong. The panel is the six problems
of `benchmarks/unfolding_panel.py`, with 400 pseudo-experiments each: coverage is that of the 68%
intervals, averaged over bins, and the error is the RMS over bins in units of √truth. A finite
simulation has twice the data's events, and is drawn anew for each data set. The random problems
played no part in the design of the prior. Pulls are those of an exponential's two parameters,
fitted to 3,000 unfolded spectra (20 reco bins of 100 counts on average, 10 truth bins).
"""

from collections import defaultdict

import numpy as np

import pertinent as pt
from benchmarks.harness import SHARED, Figure, peak_megabytes
from benchmarks.unfolding_panel import line, panel, random_case, trial, trial_with_simulations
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
    yield from _finite_simulations()
    yield from _random_problems()
    yield from _other_methods()
    yield from _pulls()
    yield _many_events()


def _reference():
    worst = defaultdict(float)
    for path in sorted((SHARED / "reference/unfolding").glob("*.json")):
        for method, _, _, gap in differences(path):
            worst[method] = max(worst[method], gap)
    for method, gap in worst.items():
        what = f"{method}: largest relative difference from the reference"
        most = "1e-9" if method == "iterative_bayes" else "1e-8"
        yield Figure(what, f"≤ {most}", f"{gap:.1e}", gap <= float(most))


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
    yield _error_ratio("four Bayes iterations", to_four)
    yield _error_ratio("the best count for each problem", to_best)


def _error_ratio(rival, ratios):
    mean = np.exp(np.mean(np.log(ratios)))
    ours = f"{mean:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    return Figure(
        f"SmoothPrior's error over that of {rival}", "geometric mean ≤ 1", ours, mean <= 1
    )


def _finite_simulations():
    rng = np.random.default_rng(2)
    (errors, coverages), (bayes, others) = (
        np.transpose([trial_with_simulations(c, method, 2, 200, rng) for c in panel().values()])
        for method in (SmoothPrior(), IterativeBayes(4))
    )
    ours = f"{coverages.min():.0%} to {coverages.max():.0%}"
    met = coverages.min() >= 0.64 and coverages.max() <= 0.85
    yield Figure("SmoothPrior, finite simulations: coverage on the panel", "64 to 85%", ours, met)
    yield _error_ratio("four Bayes iterations, finite simulations", errors / bayes)
    ours = f"{others.min():.0%} to {others.max():.0%}"
    what = "Four Bayes iterations, finite simulations: coverage on the panel"
    yield Figure(what, "≥ 60%", ours, others.min() >= 0.6)


def _random_problems():
    rng = np.random.default_rng(3)
    cases = [random_case(rng) for _ in range(60)]
    errors, coverages, _ = np.transpose([_run(case, SmoothPrior(), 100) for case in cases])
    mean = coverages.mean()
    ours = f"{mean:.0%} ({np.sum(coverages < 0.6)} below 60%, the lowest {coverages.min():.0%})"
    yield Figure(
        "SmoothPrior, 60 random problems: mean coverage", "64 to 85%", ours, 0.64 <= mean <= 0.85
    )
    four = [_run(case, IterativeBayes(4), 100, intervals=False)[0] for case in cases]
    yield _error_ratio("four Bayes iterations, random problems", errors / four)


def _many_events():
    """Of 10⁸ events, one chunk is in memory at a time."""
    rng, edges, totals = np.random.default_rng(0), np.linspace(0, 1, 21), []
    true = rng.random(1_000_000)

    def fill():
        chunks = ((true, true + rng.normal(0, 0.05, len(true))) for _ in range(100))
        totals.append(
            pt.Response.from_chunks(chunks, truth_bins=edges, reco_bins=edges).simulated.sum()
        )

    megabytes = peak_megabytes(fill)
    met = megabytes < 100 and totals == [1e8]
    return Figure("A response from 10⁸ events: memory", "< 100 MB", f"{megabytes:.0f} MB", met)


def _other_methods():
    methods = [IterativeBayes(), Tikhonov(), Tikhonov(on="ratio"), SVD(), WienerSVD()]
    methods += [LeastSquares(), PoissonLikelihood(), BinByBin()]
    criteria = ("l-curve", "gcv", "sure", "correlation", "coverage")
    methods += [kind(choose=name) for kind in (Tikhonov, SVD, IterativeBayes) for name in criteria]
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
    methods += [IterativeBayes(1), Tikhonov(1.0), SVD(2)]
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
