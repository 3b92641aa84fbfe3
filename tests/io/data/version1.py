"""Makes version1.json, which every later release must open. Run it only before a first release.

All the numbers are invented here. `numbers` is what the stored results gave when they were made.
"""

from pathlib import Path

import numpy as np

import pertinent as pt
from pertinent import mitigation, neutron, ssr, unfolding
from pertinent.toys import blobel, blobel_training

FORMULA, START = "a * exp(-x / b)", {"a": 900.0, "b": 1.0}
EDGES = np.linspace(0, 3, 6)


def decay(x, a, b):
    return a * np.exp(-x / b)


def fits(rng):
    x = np.linspace(0, 2, 8)
    values = rng.normal(decay(x, 900, 1), 15)
    sources = {
        "stat": pt.Independent(15.0),
        "norm": pt.Shared(0.05, relative=True),
        "background": pt.Shared(3 * x, slopes=0.01),
        "flux": pt.Matrix(1e-4 * np.exp(-np.abs(x - x[:, None])), relative=True),
    }
    data = pt.Measurement(values, sources, x=x, name="decay", unit="1/s")
    fit = pt.fit(data, FORMULA, START, priors={"b": (1.0, 0.5)}, bounds={"a": (0, None)})
    return {
        "data": data,
        "fit": fit,
        "function_fit": pt.fit(data, decay, START),
        "profiles": pt.profiles(fit, contours=[("a", "b")]),
        "diagnosis": pt.diagnose(data, fit),
        "cross_validation": pt.cross_validate(fit, 2),
        "false_mode": pt.false_mode(fit),
        "estimators": pt.compare_estimators(fit, 20, rng=0),
        "ensemble": pt.ensemble(fit, 20, rng=0),
        "scan": pt.scan(lambda n: pt.fit(data.select(slice(n)), FORMULA, START), [5, 8], 20, rng=0),
        "mitigations": mitigation.compare(fit),
        "logarithm_fit": pt.fit(*mitigation.logarithm(data, FORMULA), START),
    }


def unfoldings(rng):
    true = rng.exponential(1.0, 20_000)
    seen = true + rng.normal(0, 0.2, true.size)
    fine = EDGES
    response = pt.Response.from_events(true, seen, truth_bins=EDGES, reco_bins=fine)
    counts = pt.Measurement.counts(np.histogram(seen[:1000], fine))
    counts = counts.with_sources({"norm": pt.Shared(0.1, relative=True)})
    methods = [
        unfolding.IterativeBayes(4),
        unfolding.Tikhonov(),
        unfolding.SVD(3),
        unfolding.WienerSVD(),
        unfolding.LeastSquares(),
        unfolding.SmoothPrior(),
        unfolding.BinByBin(),
    ]
    found = {f"unfolded {type(m).__name__}": pt.unfold(counts, response, m) for m in methods}
    spectrum = found["unfolded IterativeBayes"]
    return found | {
        "response": response,
        "shape": spectrum.normalised(),
        "unfolded_fit": pt.fit(spectrum, FORMULA, START),
        "unfolding_ensemble": pt.ensemble(spectrum, 20, rng=0),
        "unfolding_checks": pt.check_unfolding(spectrum),
        "comparison": pt.compare_unfoldings(counts, response, methods[:2], n=20, rng=0),
        "strength_scan": pt.scan_strength(spectrum, [2, 4], n=20, rng=0),
    }


def trainings(rng):
    counts = rng.poisson(blobel_training.expected(blobel.NOMINAL))
    data = pt.Measurement.counts(counts, bins=blobel.RECO_EDGES)
    truths, recos = blobel_training.simulate(blobel_training.draw_parameters(40, rng), rng)
    bins = {"truth_bins": blobel.TRUTH_EDGES, "reco_bins": blobel.RECO_EDGES}
    response = pt.identify_response(truths, recos, **bins)
    return {
        "identified": pt.unfold(data, response),
        "selection": pt.select_training(data, recos, keep=20),
        "binning_advice": pt.advise_binning(response),
    }


def tunes(rng):
    throws, nominal = rng.normal(size=(40, 2)), np.array([50.0, 40, 30, 20, 10])
    predictions = nominal + throws @ rng.normal(size=(2, 5))
    universes = pt.Universes(throws, predictions, names=["p", "q"], centre=[0, 0], sigma=[1, 1])
    data = pt.Measurement(rng.normal(nominal, 1), 1.0, bins=EDGES)
    tune = pt.fit(data, universes)
    templates = pt.Templates({"signal": [5, 40, 90, 40, 5], "noise": [90, 70, 50, 40, 30]})
    return {
        "tune": tune,
        "constraint": pt.constrain(tune, by=[0, 1]),
        "template_fit": pt.fit(pt.Measurement.counts([48, 52, 75, 38, 19]), templates),
    }


def neutrons(rng):
    energy = np.logspace(-3, 7.2, 18)
    peaks = {"0in": -3, "2in": 0, "3in": 2, "5in": 4, "8in": 6, "12in": 8}
    responses = {name: np.exp(-((np.log10(energy) - at) ** 2) / 12) for name, at in peaks.items()}
    readings = dict(zip(peaks, [29.1, 38.5, 41.0, 52.3, 55.7, 30.2], strict=True))
    spheres = neutron.Spectrometer(energy, responses, unit="eV")
    tilts = rng.normal(0, 0.2, (12, 1))
    training = neutron.NeutronSpectrum(energy, np.exp(tilts * np.log10(energy)), unit="eV")
    x, points = np.linspace(0, 3, 30), rng.random((30, 2))
    return {
        "dose": neutron.dose(readings, spheres, relative_error=0.03, training=training),
        "curve": ssr.curve(x, rng.normal(np.sin(x), 0.1)),
        "surface": ssr.surface(points, rng.normal(points.sum(axis=1), 0.1)),
        "perceptron": ssr.perceptron(points, points.sum(axis=1), epochs=5, rng=0),
    }


def numbers(results):
    """What users ask of results after they have opened them."""
    spectrum = results["unfolded IterativeBayes"]
    return {
        "covariance": results["data"].covariance(2 * results["data"].values).dense(),
        "profile": np.array(results["fit"].interval("b")),
        "refit": np.array(list(pt.fit(spectrum, FORMULA, START).values.values())),
        "true_limits": np.array(spectrum.interval()),
        "identified": results["identified"].errors,
        "coverage": results["ensemble"].coverage,
        "tune": np.array(list(results["tune"].errors.values())),
        "yields": np.array(list(results["template_fit"].values.values())),
        "dose": np.array([results["dose"].ambient_dose.value]),
        "curve": results["curve"].predict([0.5, 1.5]),
    }


if __name__ == "__main__":
    made = {}
    for part in (fits, unfoldings, trainings, tunes, neutrons):
        made |= part(np.random.default_rng(1))
    pt.write(made | {"numbers": numbers(made)}, Path(__file__).with_suffix(".json"))
