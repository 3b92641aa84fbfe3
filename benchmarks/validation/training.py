"""Blobel's problem as in Gagunashvili's paper: 5,000 generated events, 70 reco bins, 12 truth
bins, errors in events per unit x. Each figure is the median over ten training samples. Errors are
RMS over bins and runs, against the expected contents. The data come from the exact detector, never
from the response under test: 1,000 runs of the nominal spectrum (300 with the fine response, 12
where the selection is redone for each), and 25 of each spectrum of Table 5. The last rows are means
over the ten samples, with a peak of width 0.03 that no training spectrum has. Its χ² is that of the
closest member of the family, in 70 bins without noise: where that is small the data hardly show the
peak, so the targets are missed.
"""

from collections import defaultdict

import numpy as np
from scipy.optimize import least_squares
from scipy.special import ndtr

import pertinent as pt
from benchmarks.harness import Figure
from pertinent.studies.training import boost, select_training, trial
from pertinent.toys import blobel
from pertinent.toys import blobel_training as paper
from pertinent.unfolding import LearnedPrior, LeastSquares, identify_response

TABLE_4 = (913, 1152, 1631, 2760, 4941, 5011, 3018, 2284, 2718, 3073, 1778, 997)
EDGES, FINE = blobel.TRUTH_EDGES, paper.finer(4)
# The small ones lie where the family mimics a peak best, and coverage is lowest.
PEAKS = ((0, 1.0), (600, 0.3), (1200, 1.2), (600, 1.2), (300, 1.2))
BINS = {"truth_bins": EDGES, "reco_bins": blobel.RECO_EDGES}


def counts(values):
    return pt.Measurement.counts(values, bins=blobel.RECO_EDGES)


def tried(result, parameters, runs, rng):
    truth = paper.EVENTS * blobel.contents(parameters, result.response.truth_bins)
    recos = rng.poisson(paper.expected(parameters), (runs, 70))
    return trial(result.rebin(EDGES).per_width(), truth, recos)


def measured(response, method, rng, runs=1000):
    """Error and coverage on the nominal spectrum, then on those of Table 5."""
    result = pt.unfold(counts(rng.poisson(paper.expected(blobel.NOMINAL))), response, method)
    nominal = tried(result, blobel.NOMINAL, runs, rng)
    others = [tried(result, parameters, 25, rng) for parameters in paper.OTHERS]
    error = np.sqrt(np.mean([other.total_error**2 for other in others]))
    coverage = np.mean([other.coverage for other in others])
    return nominal.total_error, nominal.coverage.mean(), error, coverage


def boosted(truths, recos, parameters, rng, **options):
    response = identify_response(truths, recos, **BINS, **options)
    return boost(response, lambda i, rng: paper.simulate(parameters[i], rng), rounds=2, rng=rng)


def selected(parameters, truths, recos, rng):
    """Each data set selects its own 100 spectra, so the selection's bias is in the figures."""
    truth, pulls = paper.EVENTS * blobel.contents() / np.diff(EDGES), []
    for values in rng.poisson(paper.expected(blobel.NOMINAL), (12, 70)):
        kept = select_training(counts(values), recos, keep=100).kept
        response = boosted(truths[kept], recos[kept], parameters[kept], rng, folds=20)
        result = pt.unfold(counts(values), response).per_width()
        low, high = result.interval()
        pulls.append([(result.values - truth) ** 2, (low <= truth) & (truth <= high)])
    squared, coverage = np.mean(pulls, axis=(0, 2))
    return np.sqrt(squared), coverage


def peaked(events, place):
    peak = events * np.diff(ndtr((FINE - place) / 0.03))
    return paper.EVENTS * blobel.contents(edges=FINE) + peak


def distance(events, place):
    """The χ² by which the closest member of the family misses the peaked spectrum, once folded."""
    matrix = blobel.response_matrix(FINE)
    seen = matrix @ peaked(events, place)

    def pulls(x):
        return (matrix @ blobel.contents(x[:-1], FINE) * x[-1] - seen) / np.sqrt(seen)

    bounds = [*blobel.RANGES[0], 0], [*blobel.RANGES[1], np.inf]
    starts = np.insert(paper.draw_parameters(6, np.random.default_rng(0)), 9, paper.EVENTS, axis=1)
    return 2 * min(least_squares(pulls, x, bounds=bounds, x_scale="jac").cost for x in starts)


def with_peak(result, events, place, rng):
    """How often a further peak brings the finding, and the coverage then."""
    truth = peaked(events, place)
    rows, origin = rng.poisson(result.response.fold(truth), (50, 70)), result.origin
    notes = [origin.solve(origin.problem.observed(row[None])).notes() for row in rows[:20]]
    found = np.mean([any(f.code == "outside_training" for f in note.findings) for note in notes])
    return found, trial(result.rebin(EDGES), truth, rows).coverage.mean()


def study(seed):
    rng = np.random.default_rng(seed)
    parameters = paper.draw_parameters(2000, rng)
    pool = paper.simulate(parameters[:1000], rng)
    truths, recos = (side[:100] for side in pool)
    sparse = identify_response(truths, recos, **BINS)
    fuller = identify_response(truths, recos, freedom="samples", **BINS)
    fine = pt.Response(blobel.response_matrix(FINE), truth_bins=FINE, reco_bins=blobel.RECO_EDGES)
    prior = LearnedPrior(blobel.contents(parameters, FINE))
    learned = pt.unfold(counts(rng.poisson(paper.expected(blobel.NOMINAL))), fine, prior)
    impulses = identify_response(
        paper.EVENTS * np.eye(12),
        rng.poisson(paper.EVENTS * blobel.response_matrix().T),
        method="impulse",
        **BINS,
    )
    return {
        "filled": [np.mean(response.matrix != 0) for response in (sparse, fuller)],
        "impulse": measured(impulses, LeastSquares(), rng, 200),
        "bare": measured(sparse.changed(uncertainty={}), None, rng),
        "bins": measured(sparse, None, rng),
        "samples": measured(fuller, None, rng),
        "improved": measured(boosted(truths, recos, parameters, rng, candidates=4), None, rng),
        "selected": selected(parameters, *pool, rng),
        "fine": measured(fine, prior, rng, 300),
        "noisy": measured(fuller, LearnedPrior(truths), rng),
        "peak": [with_peak(learned, *peak, rng) for peak in PEAKS],
    }


def figures():
    off = np.abs(paper.EVENTS * blobel.contents() / np.diff(EDGES) - TABLE_4).max()
    yield Figure("Table 4's true column, largest difference", "≤ 1", f"{off:.2f}", off <= 1)
    runs = defaultdict(list)
    for seed in range(10):
        for name, values in study(seed).items():
            runs[name].append(values)
    median = {name: np.median(values, axis=0) for name, values in runs.items()}

    def error(what, name, index, most=None, beside=""):
        value = median[name][index]
        if most is None:
            return Figure(what, beside, f"{value:.0f}", None)
        return Figure(what, f"≤ {most}{beside}", f"{value:.0f}", bool(value <= most))

    def share(what, value, low=0.0, high=1.0):
        bounds = f"≥ {low:.0%}" if high == 1 else f"{100 * low:.0f} to {high:.0%}"
        return Figure(what, bounds, f"{value:.1%}", bool(low <= value <= high))

    yield error("Impulse response: error", "impulse", 0, beside="519 without simulation noise")
    for freedom, filled in zip(("bins", "samples"), median["filled"], strict=True):
        what = f"Stepwise, freedom '{freedom}': elements that are not zero"
        yield Figure(what, "paper: 20%", f"{filled:.1%}", None)
    yield error("Stepwise, 'samples': error", "samples", 0, beside="paper: 206")
    yield error("Stepwise, 'bins' (the default): error", "bins", 0, 215, " (paper: 206)")
    what, bare = "… coverage with the paper's errors alone", median["bare"][1]
    yield Figure(what, "68% if they were complete", f"{bare:.1%}", None)
    yield share("… coverage with the response's error", median["bins"][1], 0.64)
    yield error("… D-optimal and boosted: error", "improved", 0, 215)
    yield share("… coverage", median["improved"][1], 0.64)
    yield error("… error on Table 5's spectra", "improved", 2, beside="not published")
    yield error("… 100 selected of 1,000, and boosted: error", "selected", 0, 215)
    yield share("… coverage", median["selected"][1], 0.64)
    yield error("LearnedPrior, 2,000 shapes, 48 bins: error", "fine", 0, 145, " (limit: 134)")
    yield share("… coverage", median["fine"][1], 0.64, 0.75)
    yield error("… error on Table 5's spectra", "fine", 2, 160)
    yield share("… coverage", median["fine"][3], 0.64, 0.75)
    yield error("LearnedPrior, 100 noisy pairs, 'samples': error", "noisy", 0, 175)
    yield share("… coverage", median["noisy"][1], 0.64)
    yield error("… error on Table 5's spectra", "noisy", 2, 195)
    none, *peaks = np.mean(runs["peak"], axis=0)
    yield share("No peak: the finding 'outside_training' appears", none[0], 0, 0.04)
    for (events, place), (found, coverage) in zip(PEAKS[1:], peaks, strict=True):
        what = f"Peak of {events:,} events at x = {place}, χ² = {distance(events, place):.0f}"
        yield share(f"{what}: the finding appears", found, 0.8)
        yield share("… coverage", coverage, 0.55)
