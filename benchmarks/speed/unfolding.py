"""`pt.unfold` against the bare NumPy formula for the same outputs, the values and their dense
covariance. Both are given the data's variances, or plain counts where the job says so, and the
formula checks nothing. One job gives the intervals instead.
Sizes are reco × truth bins. Ensembles of Poisson counts are compared with
a loop of our own single calls. A call has a fixed cost, for its checks and its result, which the
shortest formulas (bin by bin, and small least squares) cannot hide.
"""

import numpy as np

import pertinent as pt
from benchmarks import unfolding_formulas as bare
from benchmarks.harness import Race
from benchmarks.unfolding_panel import line, peak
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

SMOOTH = SmoothPrior()
# The method, its formula, and whether the data are counts.
JOBS = {
    "SmoothPrior, counts": (SMOOTH, bare.smooth_prior, True),
    "iterative Bayes": (IterativeBayes(4), bare.bayes, False),
    "automatic Bayes, counts": (IterativeBayes(), bare.automatic_bayes, True),
    "Bayes' intervals, counts": (IterativeBayes(4), bare.bayes_interval, True),
    "Tikhonov": (Tikhonov(0.02), bare.tikhonov, False),
    "Tikhonov, counts": (Tikhonov(0.02), bare.tikhonov_of_counts, True),
    "Tikhonov, L-curve": (Tikhonov(choose="l-curve"), bare.l_curve, False),
    "SVD": (SVD(8), bare.svd, False),
    "automatic SVD, counts": (SVD(), bare.automatic_svd, True),
    "Wiener-SVD": (WienerSVD(), bare.wiener, False),
    "least squares": (LeastSquares(), bare.least_squares, False),
    "Poisson likelihood, counts": (PoissonLikelihood(), bare.poisson_likelihood, True),
    "bin by bin": (BinByBin(), bare.bin_by_bin, False),
}

# At the largest size these take the time of SmoothPrior, whose posterior they need.
LIKE_THE_DEFAULT = ("automatic Bayes, counts", "Bayes' intervals, counts", "automatic SVD, counts")


def problem(reco, truth, resolution=1.2):
    return line(
        lambda x: 0.3 + peak(x, 0.4, 0.15),
        lambda x: 0.3 + peak(x, 0.45, 0.13),
        2000 * truth,
        resolution / truth,
        truth,
        reco,
    )


def _outputs(data, response, method):
    result = pt.unfold(data, response, method)
    return result.values, np.asarray(result.covariance())


def _limits(data, response, method):
    return pt.unfold(data, response, method).interval()


def _agree(ours, theirs):
    pairs = zip(ours, theirs, strict=True)
    return all(np.abs(a - b).max() < 1e-3 * np.abs(b).max() for a, b in pairs)


def _close(ours, theirs):
    """The same values. The formula leaves out a small term of the Jacobian."""
    errors = np.sqrt(np.diag(ours[1]) / np.diag(theirs[1]))
    return np.allclose(ours[0], theirs[0]) and np.allclose(errors, 1, atol=0.01)


def _alike(ours, theirs):
    """Within a fraction of the errors, since grids of strengths or tolerances differ."""
    errors, other = np.sqrt(np.diag(ours[1])), np.sqrt(np.diag(theirs[1]))
    return (
        np.median(np.abs(ours[0] - theirs[0]) / errors)
        < 0.5
        > np.median(np.abs(errors / other - 1))
    )


def races(rng):
    for reco, truth, slack in ((40, 20, 3), (200, 100, 1.5), (1000, 500, 1.5)):
        for job in JOBS:
            if truth < 500 or job not in LIKE_THE_DEFAULT:
                yield _against_formula(job, reco, truth, slack, rng)
    yield from _against_pyunfold(rng)
    yield from _responses(rng)
    yield from _simulation_statistics(rng)
    yield from _ensembles(rng)


def _against_formula(job, reco, truth, slack, rng):
    method, formula, counted = JOBS[job]
    # Without regularisation, bins must be wider than the resolution.
    case = problem(
        reco, truth, 0.5 if isinstance(method, LeastSquares | PoissonLikelihood) else 1.2
    )
    counts, response = case.data(rng).values, case.response
    simulated = case.truth.mean() / response.simulated.mean() * response.simulated
    response = response.changed(simulated=simulated, scale=1.0)
    source = pt.Poisson() if counted else pt.Independent(np.sqrt(counts))
    data = pt.Measurement(counts, {"stat": source}, bins=np.linspace(0, 1, reco + 1))
    library = isinstance(method, PoissonLikelihood)
    return Race(
        job,
        f"{reco}×{truth}",
        lambda: (_limits if "intervals" in job else _outputs)(data, response, method),
        "SciPy's L-BFGS-B" if library else "bare NumPy",
        lambda: formula(response.matrix, simulated, counts, counts),
        _alike if library or "L-curve" in job else _close if method == SMOOTH else _agree,
        target=1 if library else 1 / slack,
    )


def _against_pyunfold(rng):
    """PyUnfold always propagates the simulation's statistics, so we are asked for that too."""
    from pyunfold import iterative_unfold

    for reco, truth in ((20, 10), (40, 20), (100, 50)):
        case = problem(reco, truth)
        data, response = case.data(rng), _with_statistics(case, rng)
        given = {
            "data": data.values,
            "data_err": data.errors,
            "response": response.matrix,
            "response_err": np.sqrt(response.matched_variance) / response.simulated,
            "efficiencies": response.efficiency,
            "efficiencies_err": response.efficiency / np.sqrt(response.simulated),
            "prior": response.simulated / response.simulated.sum(),
        }
        yield Race(
            "iterative Bayes, with simulation statistics",
            f"{reco}×{truth}",
            lambda given=(data, response): _outputs(*given, IterativeBayes(4))[0],
            "PyUnfold",
            lambda given=given: iterative_unfold(**given, ts_stopping=0, max_iter=4)["unfolded"],
            np.allclose,
            target=2,
        )


def _responses(rng):
    edges, fine = np.geomspace(0.05, 4, 21), np.geomspace(0.05, 4, 41)
    everything = [np.concatenate([[-np.inf], axis, [np.inf]]) for axis in (fine, edges)]
    for count in (10_000, 1_000_000):
        true, weights = rng.exponential(1, count), rng.uniform(0.5, 1.5, count)
        reco = true * rng.normal(1, 0.1, count)

        def ours(true=true, reco=reco, weights=weights):
            bins = {"truth_bins": edges, "reco_bins": fine}
            return pt.Response.from_events(true, reco, weights=weights, **bins).matrix

        def theirs(true=true, reco=reco, weights=weights):
            sums, _ = (
                np.histogram2d(reco, true, everything, weights=weights**k)[0] for k in (1, 2)
            )
            return sums[1:-1, 1:-1] / sums[:, 1:-1].sum(axis=0)

        size = f"{count:,} events"
        yield Race(
            "response from weighted events", size, ours, "np.histogram2d", theirs, np.allclose
        )


def _with_statistics(case, rng):
    expected = case.response.matrix * 20 * case.truth
    missed = 20 * case.truth - expected.sum(axis=0)
    return pt.Response.from_counts(rng.poisson(expected), missed=rng.poisson(missed))


def _simulation_statistics(rng):
    case = problem(1000, 500)
    data, response = case.data(rng), _with_statistics(case, rng)

    def errors(sources):
        result = pt.unfold(data, response, IterativeBayes(4))
        return np.sqrt(result.covariance(sources=sources).diagonal())

    yield Race(
        "iterative Bayes, exact simulation statistics",
        "1000×500",
        lambda: errors("response"),
        "our data covariance",
        lambda: errors("stat"),
        lambda ours, theirs: np.median(ours / theirs) < 1,
        target=1 / 20,
        most_megabytes=500,
    )


def _ensembles(rng):
    case = problem(200, 100)
    data, method = case.data(rng), IterativeBayes(4)
    result = pt.unfold(data, case.response, method)

    def singles(count):
        return [_outputs(data, case.response, method) for _ in range(count)][-1]

    for job, calls, options in (
        ("values alone", 40, {"errors": False}),
        ("each with its own errors", 1000, {"intervals": False}),
    ):
        yield Race(
            f"1,000 Bayes unfoldings, {job}",
            "200×100",
            lambda options=options: pt.ensemble(result, 1000, rng=0, **options).spread,
            f"{calls:,} single calls",
            lambda calls=calls: np.sqrt(np.diag(singles(calls)[1])),
            lambda ours, theirs: abs(np.median(ours / theirs) - 1) < 0.05,
        )
