"""Sign-simplicity regression, and dose from sphere readings.

Curves are fitted to 4 sin x at 200 random points with unit noise, 1,000 times. The dose benchmark
folds the 209 spectra of IAEA TRS-403 that have under 1% of their fluence above 20 MeV through ten
spheres, with 2% noise drawn six times (twice for the iterative methods). Its figures are the median
and 90th percentile of the error of H*(10), and how often the 90% interval holds the truth. The
physics shapes were shaped with those spectra in view, so the rows for other spheres and for the 42
harder spectra say more about a new field.
"""

import json

import numpy as np

from benchmarks.dose_benchmark import FOLDER, Fields, scores
from benchmarks.harness import SHARED, Figure
from pertinent import neutron, ssr, unfolding
from pertinent.io.spheres import read_fields, read_spectrometer


def figures():
    yield from _noisy_sine()
    if SHARED.is_dir():
        yield from _reference()
        yield from _doses()
        yield from _suspects()


def _noisy_sine():
    for name, noise, most in (
        ("Gaussian", "standard_normal", 0.36),
        ("Cauchy", "standard_cauchy", 0.45),
    ):
        rng, errors = np.random.default_rng(7), []
        for _ in range(1000):
            x = rng.uniform(0, 2 * np.pi, 200)
            y = 4 * np.sin(x) + getattr(rng, noise)(200)
            fits = ssr.curve(x, y), ssr.curve(x, y, norm="l2")
            errors.append([np.sqrt(np.mean((fit.values - 4 * np.sin(x)) ** 2)) for fit in fits])
        l1, l2 = np.median(errors, axis=0)
        what = f"Curve, median RMS error with {name} noise"
        yield Figure(what, f"≤ {most} (sisireg)", f"{l1:.3f} (L2: {l2:.3f})", l1 <= most)


def _reference():
    reference = json.loads((SHARED / "reference/ssr/curves.json").read_text())
    for sweeps, what in (0, "Start values"), (1, "Single sweeps that meet no constraint at an end"):
        gaps = []
        for case in reference["cases"]:
            if case["sweeps"] != sweeps or (
                sweeps and case["data"] not in ("sine200", "step150", "cauchy300")
            ):
                continue
            data = reference["data"][case["data"]]
            ours = ssr.running_median(data["y"], ssr.run_quantile(len(data["y"])))
            if sweeps:
                x = data["x"] if case["solver"] == "l1_any" else None
                ours = ssr.sweep(x, data["y"], ours, norm=case["solver"][:2])
            gaps.append(np.abs(ours - case["sisireg"]["mu"]).max())
        yield Figure(
            f"{what}, {len(gaps)} cases", "sisireg's, to 1e-9", f"{max(gaps):.0e}", max(gaps) < 1e-9
        )


def _figure(what, expected, outcomes, met=lambda *_: True):
    median, tail, covered, chi2 = scores(outcomes)
    ours = f"{median:.2f}% / {tail:.1f}%, covers {covered:.0f}%, χ² per reading {chi2:.2f}"
    return Figure(f"H*(10), {what}", expected, ours, bool(met(median, tail, covered, chi2)))


def _doses():
    fields = Fields.load()
    readings, physics = fields.readings(6, seed=7), neutron.physics_prior(fields.spheres.edges)

    def iterative(method):
        return fields.outcomes(method, readings[:2], reference=physics)

    yield _figure(
        "SSR", "≤ 4.7% / 16%, χ² ≤ 2 (bssunfold: 8.4% / 35%, χ² 14)", iterative(unfolding.SSR()),
        lambda median, tail, _, chi2: median <= 4.7 and tail <= 16 and chi2 <= 2,
    )  # fmt: skip
    yield _figure(
        "MLEM", "bssunfold: 4.7% / 16%, covers 73%", iterative(unfolding.IterativeBayes(1000))
    )
    yield _figure("GRAVEL", "bssunfold: 5.0% / 15%, covers 48%", iterative(unfolding.GRAVEL()))
    yield _figure("MAXED", "no target", iterative(unfolding.MAXED()))
    yield _figure(
        "LearnedPrior, own table left out", "≤ 2.5% / 8%, covers 86 to 95%",
        fields.left_out(fields.tables, readings),
        lambda median, tail, covered, _: median <= 2.5 and tail <= 8 and 86 <= covered <= 95,
    )  # fmt: skip
    yield _figure(
        "LearnedPrior, own chapter left out", "covers ≥ 85%",
        fields.left_out(fields.chapters, readings), lambda _, __, covered, ___: covered >= 85,
    )  # fmt: skip
    yield _figure(
        "physics default", "< 3.9% / 11.5%, covers ≥ 85%", fields.outcomes(physics, readings),
        lambda median, tail, covered, _: median < 3.9 and tail < 11.5 and covered >= 85,
    )  # fmt: skip
    for response, high, what in (
        ("ihep", False, "12 other spheres"),
        ("gsf", True, "42 spectra that reach above 20 MeV"),
        ("ihep", True, "those 42, with spheres tabulated to 2 GeV"),
    ):
        other = Fields.load(response, high)
        outcomes = other.outcomes(neutron.physics_prior(other.spheres.edges), other.readings(4))
        yield _figure(f"physics default, {what}", "no target", outcomes)


def _suspects():
    spheres = read_spectrometer(FOLDER / "response_tiara.csv")
    fields = read_fields(FOLDER / "measured_tiara.csv", spheres)
    for error in (0.05, 0.03):
        found = [
            f"{finding.numbers['reading']:g} ({finding.numbers['detector']})"
            for field in fields
            for finding in neutron.dose(field.readings, spheres, relative_error=error).findings
            if finding.code == "suspect_reading"
        ]
        what = f"TIARA readings found suspect, of 60, with {error:.0%} errors assumed"
        expected = "89370 (30mm) and perhaps 144.2 (15mm); no other"
        met = found in (["89370 (30mm)"], ["89370 (30mm)", "144.2 (15mm)"])
        yield Figure(what, expected, ", ".join(found), met)
