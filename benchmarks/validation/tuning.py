"""MicroBooNE's 69-bin inclusive cross section and 380 GENIE universes (arXiv:2509.17945). For the
calibration, a random subset of the universes makes the model; each of the others in turn is the
truth, and pseudo-data scatter about it with the data's covariance. Every pseudo-experiment is
fitted and diagnosed through the public functions.
"""

import json
from collections.abc import Iterator

import numpy as np

import pertinent as pt
from benchmarks.harness import SHARED, Figure

RELEASES = SHARED / "data/releases"


def universes(arrays, rows=slice(None), method="regression"):
    return pt.Universes(
        arrays["parameters"][rows],
        arrays["predictions"][rows],
        names=arrays["parameter_names"],
        nominal=arrays["nominal"],
        centre=arrays["prior_centre"],
        sigma=arrays["prior_sigma"],
        method=method,
    )


def near(what, ours, expected, tolerance=1e-5):
    met = abs(ours - expected) <= tolerance * abs(expected)
    return Figure(what, f"{expected:.5g}", f"{ours:.5g}", bool(met))


def between(what, ours, low, high, style):
    met = bool(low <= ours <= high)
    return Figure(what, f"{low:{style}} to {high:{style}}", f"{ours:{style}}", met)


def paper(arrays, smeared, bare) -> Iterator[Figure]:
    sets = json.loads((RELEASES / "expected.json").read_text())["sets"]
    fits = sets["microboone_ccinc_2d_universes"]["Emu_costheta"]["fits"]
    model = universes(arrays, method="sample")
    cases = {
        "with_ac": ("With A_C", smeared),
        "without_ac": ("Without A_C", bare),
        "without_ac_quantile_mapped": ("Quantile mapped", pt.mitigation.quantile_map(bare, model)),
        "without_ac_reordered": ("Reordered", pt.mitigation.reorder(bare, model)),
    }
    for key, (label, data) in cases.items():
        found, expected = pt.diagnose(data, model), fits[key]
        ours = {
            "chi2_nominal": ("χ² before the fit", found.chi2),
            "chi2_postfit": ("post-fit χ²", found.postfit_chi2),
            "largest_postfit_mode": ("largest post-fit mode", found.postfit.largest),
            "sidak_p": ("its corrected p", found.postfit.p_value),
            "postfit_sum_over_data_sum": ("fitted total / data's", found.totals[0].ratio),
        }
        for name, (what, value) in ours.items():
            yield near(f"{label}, sample method: {what}", value, expected[name])
    model = universes(arrays)
    yield near("With A_C, default: χ²", pt.fit(smeared, model).chi2, 63.553)
    verdicts = (("With", smeared, "consistent"), ("Without", bare, "normalisation puzzle"))
    for label, data, expected in verdicts:
        verdict = pt.diagnose(data, model).verdict
        yield Figure(f"{label} A_C, default: verdict", expected, verdict, verdict == expected)


def held_out(arrays, data, count, splits, rng):
    """Fits to pseudo-data, each with its true parameters."""
    for _ in range(splits):
        order = rng.permutation(len(arrays["parameters"]))
        model, others = universes(arrays, order[:count]), order[count:][:40]
        noise = data.covariance().sample(len(others), rng)
        drawn = data.predict(arrays["predictions"][others]).values + noise
        for row, values in zip(others, drawn, strict=True):
            yield pt.fit(data.changed(values=values), model), arrays["parameters"][row]


def calibration(arrays, data) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    for count, splits in ((60, 40), (100, 40), (340, 190)):
        pulls, p_values = [], []
        for best, truth in held_out(arrays, data, count, splits, rng):
            pulls.append((best.theta[0] - truth) / list(best.errors.values()))
            if count == 340:
                found = pt.diagnose(best)
                p_values.append((found.p_value, found.mode_p_value))
        what = f"Pull width, {count} universes, {len(pulls):,} toys"
        yield between(what, np.std(pulls), 0.93, 1.07, ".3f")
    for test, rate in zip(("Global", "Mode"), np.mean(np.less(p_values, 0.05), 0), strict=True):
        what = f"{test} test rejects at 5%, 340 universes, {len(p_values):,} toys"
        yield between(what, rate, 0.04, 0.06, ".1%")


def figures() -> Iterator[Figure]:
    if not SHARED.is_dir():
        return
    arrays = dict(np.load(RELEASES / "microboone_ccinc_2d_universes/universes_380.npz"))
    values, covariance = arrays["data"], arrays["covariance"] * 1e-76
    smeared = pt.Measurement(values, covariance, smearing=arrays["regularization"])
    yield from paper(arrays, smeared, pt.Measurement(values, covariance))
    yield from calibration(arrays, smeared)
