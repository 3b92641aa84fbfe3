"""Sign-simplicity regression, and dose from sphere readings. Curves are fitted to 4 sin x at 200
random points with unit noise, 1,000 times. The dose benchmark folds the 209 spectra of IAEA
TRS-403 that have under 1% of their fluence above 20 MeV through ten spheres, with 2% noise drawn
six times (twice for the iterative methods). Its figures are the median and 90th percentile of
the error of H*(10), and how often the 90% interval holds the truth. The physics shapes were
shaped with those spectra in view, so the rows for other spheres and for the 42 harder spectra
say more about a new field. One draw of the noise alone moves a median by 0.2 points, and a 90th
percentile by 0.7.
"""

import json

import numpy as np

from benchmarks.dose_benchmark import FOLDER, NOISE, Fields, scores
from benchmarks.harness import SHARED, Figure
from pertinent import neutron, ssr, unfolding
from pertinent.io.spheres import read_fields, read_spectrometer
from pertinent.unfolding.few_readings import least_chi2


def figures():
    yield from _noisy_sine()
    if SHARED.is_dir():
        yield _statistics()
        yield from _reference()
        yield from _doses()
        yield from _other_fields()
        yield from _whole_job()
        yield from _tiara()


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


def _statistics():
    reference = json.loads((SHARED / "reference/ssr/statistics.json").read_text())
    same = [
        ssr.run_quantile(row["n"]) == row["K"]
        and np.allclose(
            [ssr.partial_sum_quantile(row["n"], length) for length in row["lengths"]], row["F"]
        )
        for row in reference["quantiles"]
    ]
    for case in reference["cases"]:
        residuals, theirs = np.subtract(case["y"], case["mu"]), case["sisireg"]
        tests = ssr.sign_tests(residuals)
        same.append(
            [ssr.largest_sum(residuals, length) for length in range(1, 11)] == theirs["M"]
            and (tests.run.verdict != "failed") == theirs["run_test"]
            and (tests.partial_sum.verdict != "failed") == theirs["partial_sum_test"]
        )
    what = "Quantiles, largest sums and verdicts"
    return Figure(what, "sisireg's", f"{sum(same)} of {len(same)} cases", all(same))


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


def _other_fields():
    for response, hard, told, what in (
        ("ihep", False, False, "12 other spheres"),
        ("gsf", True, False, "42 spectra that reach above 20 MeV"),
        ("gsf", True, True, "those 42 with `high_energy`"),
        ("ihep", True, False, "those 42 and spheres tabulated to 2 GeV"),
        ("ihep", True, True, "the same with `high_energy`"),
    ):
        other = Fields.load(response, hard)
        prior = neutron.physics_prior(other.spheres.edges, high_energy=told)
        outcomes = other.outcomes(prior, other.readings(4))
        yield _figure(f"physics default, {what}", "no target", outcomes)


def _suspects(result):
    return [finding.numbers for finding in result.findings if finding.code == "suspect_reading"]


def _whole_job():
    """`dose` itself, on every other spectrum."""
    fields = Fields.load()
    spheres, readings, spectra = fields.spheres, fields.readings(1, 8)[0, ::2], fields.spectra[::2]

    def job(row):
        named = dict(zip(spheres.names, row, strict=True))
        return neutron.dose(named, spheres, relative_error=NOISE)

    results = [job(row) for row in readings]
    energies = np.diff(spheres.edges) / np.diff(np.log(spheres.edges))
    truths = {
        "fluence": spectra.sum(axis=1),
        "mean energy": spectra @ energies / spectra.sum(axis=1),
        "H*(10)": spectra @ neutron.ambient_coefficients().averaged(spheres.edges),
        "effective dose AP": spectra @ neutron.effective_coefficients().averaged(spheres.edges),
    }
    for name, truth in truths.items():
        found = [result.quantities[name] for result in results]
        value, lower, upper = np.array([(one.value, one.lower, one.upper) for one in found]).T
        median, tail = np.percentile(100 * np.abs(value / truth - 1), [50, 90])
        covered = np.mean((lower <= truth) & (truth <= upper))
        ours = f"{median:.1f}% / {tail:.0f}%, covers {covered:.0%}"
        what = f"`dose` with its defaults on {len(truth)} spectra: {name}"
        yield Figure(what, "covers ≥ 85%", ours, covered >= 0.85)
    alarms = sum(bool(_suspects(result)) for result in results)
    what = "Sound fields with a suspect reading"
    yield Figure(what, "≤ 3%", f"{alarms} of {len(results)}", alarms <= 0.03 * len(results))
    named = []
    for number, row in enumerate(readings[::2][:50]):
        wrong = number % len(row)
        suspects = _suspects(job(row * np.where(np.arange(len(row)) == wrong, 10, 1)))
        named.append([suspect["detector"] for suspect in suspects] == [spheres.names[wrong]])
    what = "One reading ten times too high: that sphere alone is named"
    yield Figure(what, "≥ 95%", f"{sum(named)} of {len(named)}", np.mean(named) >= 0.95)


def _tiara():
    spheres = read_spectrometer(FOLDER / "response_tiara.csv")
    fields = read_fields(FOLDER / "measured_tiara.csv", spheres)
    for error in (0.05, 0.03):
        found = {}
        for field in fields:
            values = np.array([field.readings[name] for name in spheres.names])
            best = least_chi2(spheres.matrix, values, error * values)[1]
            for suspect in _suspects(neutron.dose(field.readings, spheres, relative_error=error)):
                found[suspect["reading"]] = f"{suspect['detector']}, best χ² {best:.0f}", best
        yield Figure(
            f"TIARA readings found suspect, of 60, with {error:.0%} errors assumed",
            "89370 and perhaps 144.2; only where no positive spectrum fits (χ² > 10)",
            "; ".join(f"{reading:g} ({text})" for reading, (text, _) in found.items()),
            89370 in found and all(best > 10 for _, best in found.values()),
        )
