"""Template fits and their ensembles, after Bellerive and Drouin: three normal classes of 300
expected events each, in two variables that have the correlation ρ in the first class. Unless a row
says otherwise, there are 20×20 bins, templates of a million events and 10,000 experiments (3,000
for separate fits and p-values). A range is over the classes and settings, such as ρ = 0, 0.1, …,
0.9. σ is a yield's error.
"""

import numpy as np

import pertinent as pt
from benchmarks import template_peers as peers
from benchmarks.harness import Figure
from benchmarks.three_classes import counted, expected, grid, simulate
from benchmarks.three_classes import study as worked
from pertinent.unfolding import IterativeBayes

RHOS = worked.RHOS
ONE_SIGMA_BAND = (0.65, 0.71)


def span(numbers, form):
    return f"{np.min(numbers):{form}} to {np.max(numbers):{form}}".replace("-", "−")


def within(what, required, numbers, low, high, form):
    met = bool(np.min(numbers) >= low and np.max(numbers) <= high)
    return Figure(what, required, span(numbers, form), met)


def agreement(what, pairs):
    """`pairs` hold our fit, and the peer's yields and errors."""
    ours = np.array([[[*f.values.values()][:3], [*f.errors.values()][:3]] for f, _ in pairs])
    theirs = np.array([peer for _, peer in pairs])
    shift = np.abs((ours[:, 0] - theirs[:, 0]) / theirs[:, 1]).max()
    ratio = np.abs(ours[:, 1] / theirs[:, 1] - 1).max()
    what = f"{what}: largest difference in {len(pairs)} data sets"
    return Figure(what, "0.02σ, 2%", f"{shift:.4f}σ, {ratio:.2%}", shift < 0.02 and ratio < 0.02)


def against_peers(rng):
    events = simulate(0.6, 1_000_000, rng)
    exact, sampled = (
        pt.Templates.from_events(events, grid(20), statistics=s) for s in (False, None)
    )
    sets = [counted(exact, rng) for _ in range(20)]
    for name, peer in (("iminuit, hand-written", peers.hand_written), ("pyhf", peers.histfactory)):
        pairs = [(pt.fit(d, exact), peer(d.values, exact.shapes, precise=True)) for d in sets]
        yield agreement(f"Exact templates against {name}", pairs)

    def with_iminuit(data, model):
        theirs = peers.iminuit_template(data.values, model.contents, model.bins.edges, precise=True)
        return pt.fit(data, model), theirs

    pairs = [with_iminuit(data, sampled) for data in sets]
    yield agreement("Template statistics against iminuit's `Template`", pairs)
    # Bins that are all well filled, since the peers each treat an empty one in their own way.
    edges = (np.array([-9, -1, 0, 1, 9]),) * 2
    for size, options in ((30_000, {}), (3000, {"calibrated": False})):
        models = [
            pt.Templates.from_events(simulate(0.6, size, rng), edges, **options) for _ in range(10)
        ]
        cases = [(counted(model, rng), model) for model in models]
        how = f"{size:,} events a template, 4×4 bins{', `calibrated=False`' * bool(options)}"
        yield agreement(f"… {how}", [with_iminuit(*case) for case in cases])
        pairs = [
            (pt.fit(d, m), peers.histfactory(d.values, m.shapes, m.contents, precise=True))
            for d, m in cases
        ]
        yield agreement("… the same against pyhf's `staterror`", pairs)


def three_densities(rng):
    found = worked.correlation(rng)
    joint, copula, product = zip(*found.ensembles, strict=True)
    for name, studies in (("Joint histogram", joint), ("Projection and correlation", copula)):
        bias = [study.bias / study.mean_error for study in studies]
        if studies is joint:
            yield within(f"{name}: bias / σ", "0 ± 0.03", bias, -0.03, 0.03, "+.3f")
        else:
            yield within(f"{name}: bias / σ", "0 ± 0.1", bias, -0.1, 0.1, "+.3f")
        widths = [study.pull_width for study in studies]
        yield within("… pull width", "1 ± 0.03", widths, 0.97, 1.03, ".3f")
        covered = [study.coverage for study in studies]
        yield within("… 68% coverage", "65 to 71%", covered, *ONE_SIGMA_BAND, ".1%")
    pulls = joint[3].pull_mean
    met = bool(np.all((pulls > -0.055 - 0.03) & (pulls < -0.012 + 0.03)))
    published = "−0.022, −0.055, −0.012, each ± 0.010 (other shapes)"
    shown = ", ".join(f"{pull:+.3f}" for pull in pulls).replace("-", "−")
    yield Figure("Joint histogram: mean pulls at ρ = 0.3", published, shown, met)
    flagged = [any(f.code == "ensemble_bias" for f in study.findings) for study in product]
    where = ", ".join(f"{rho:g}" for rho in RHOS[flagged])
    met = flagged == [rho > 0 for rho in RHOS]
    yield Figure("Product of marginals: flagged as biased at ρ =", "every ρ but 0", where, met)
    pulls = [product[index].pull_mean[0] for index in (1, 3, 9)]
    shown = ", ".join(f"{pull:+.2f}" for pull in pulls).replace("-", "−")
    met = bool(np.all(np.diff(np.abs(pulls)) > 0))
    yield Figure("… mean pull of the first class at ρ = 0.1, 0.3, 0.9", "grows with ρ", shown, met)
    failed = sum(study.failed for row in found.ensembles for study in row)
    yield Figure("Failed fits among these 300,000", "0", f"{failed}", not failed)


def binning(rng):
    studies, counts = [only for (only,) in worked.binning(rng).ensembles], worked.BINS
    errors = [study.mean_error[0] for study in studies]
    what = (
        f"Binning at ρ = 0.6: σ of the first class with {', '.join(map(str, counts))} bins an axis"
    )
    shown = ", ".join(f"{error:.1f}" for error in errors)
    yield Figure(what, "falls", shown, bool(np.all(np.diff(errors) < 0)))
    bias = [study.bias / study.mean_error for study in studies]
    yield within("… bias / σ", "0 ± 0.03", bias, -0.03, 0.03, "+.3f")
    yield within("… pull width", "1 ± 0.03", [s.pull_width for s in studies], 0.97, 1.03, ".3f")


def small_templates(rng):
    """Every experiment has templates of its own, drawn about the exact shapes."""
    for bins in (5, 10, 20):
        studies = []
        for rho in RHOS[::3]:
            model = pt.Templates(expected(rho, bins, 300), bins=grid(bins), statistics=True)
            studies.append(pt.ensemble(pt.fit(counted(model), model), 10_000, rng=rng))
        what = f"Templates as large as the data (300 events each), {bins}×{bins} bins: 68% coverage"
        what += " at ρ = 0, 0.3, 0.6, 0.9"
        yield within(what, "65 to 71%", [s.coverage for s in studies], *ONE_SIGMA_BAND, ".1%")


def one_by_one(rng):
    """Without `ensemble`: all events are drawn one by one, and each experiment is a `fit`."""
    edges = grid(20)
    large = pt.Templates.from_events(simulate(0.6, 3_000_000, rng), edges)
    truth = large.contents.sum(axis=1) / 10_000

    def weights(count, weighted):
        return rng.exponential(1, count) if weighted else np.ones(count)

    for what, size, data_weights, template_weights in (
        ("Separate fits, 300 fresh events a template, ρ = 0.6", 300, False, False),
        ("… 600 events with exponential weights", 600, False, True),
        ("… data with exponential weights, 3,000 events a template", 3000, True, False),
    ):
        pulls = []
        for _ in range(3000):
            events = simulate(0.6, size, rng)
            each = {name: weights(size, template_weights) for name in events}
            model = pt.Templates.from_events(events, edges, weights=each)
            seen = np.vstack([e[: rng.poisson(300)] for e in simulate(0.6, 450, rng).values()])
            w = weights(len(seen), data_weights)
            sums, squares = (np.histogramdd(seen, edges, weights=w**k)[0] for k in (1, 2))
            fit = pt.fit(pt.Measurement.counts(sums, variances=squares, bins=edges), model)
            pulls.append((fit.theta[0] - truth) / list(fit.errors.values()))
        covered = np.mean(np.abs(pulls) < 1, axis=0)
        yield within(f"{what}: 68% coverage", "65 to 71%", covered, *ONE_SIGMA_BAND, ".1%")


def goodness(rng):
    shapes = expected(0.6, 10, 1)
    for what, events, size in (
        ("Fits rejected at p < 5%, 10×10 bins: 30 events, exact templates", 10, None),
        ("… 150 events, templates of 100 events each", 50, 100),
    ):
        rejected = []
        for _ in range(3000):
            drawn = {n: rng.poisson(size * s) if size else s for n, s in shapes.items()}
            counts = rng.poisson(events * sum(shapes.values()))
            fit = pt.fit(pt.Measurement.counts(counts), pt.Templates(drawn, bins=grid(10)))
            rejected.append(fit.p_value < 0.05)
        rate = np.mean(rejected)
        yield Figure(what, "5 ± 1.5%", f"{rate:.1%}", abs(rate - 0.05) < 0.015)


def unfolding_then_fit(rng):
    edges = np.linspace(0, 5, 21)
    centres = (edges[1:] + edges[:-1]) / 2
    blur = np.exp(-((centres[:, None] - centres) ** 2) / (2 * 0.3**2))
    response = pt.Response(0.8 * blur / blur.sum(axis=0), truth_bins=edges, reco_bins=edges)
    true = -np.diff(8000 * np.exp(-edges / 2))
    data = pt.Measurement.counts(rng.poisson(response.matrix @ true), bins=edges)
    spectrum = pt.unfold(data, response, IterativeBayes(4))
    best = pt.fit(spectrum, "a * exp(-x / b)", {"a": 4000, "b": 2})
    study = pt.ensemble(best, 10_000, truth={"a": 4000, "b": 2}, rng=rng)
    what = "Bayes unfolding, then a fit of an exponential"
    yield within(f"{what}: pull width", "1 ± 0.03", study.pull_width, 0.97, 1.03, ".3f")
    yield within("… 68% coverage", "65 to 71%", study.coverage, *ONE_SIGMA_BAND, ".1%")


def figures():
    parts = (against_peers, three_densities, binning, small_templates, one_by_one, goodness)
    for seed, part in enumerate((*parts, unfolding_then_fit)):
        yield from part(np.random.default_rng(seed))
