"""Peelle's puzzle. "The line" is set up as in the paper, at points from 1 to 10 with 10%
statistical errors; ours is y = x + 5. Each pseudo-experiment is drawn with the true covariance.
For GLS and for recovery, the covariance is then rebuilt from the drawn values, as an experimenter
would. With a 20% normalisation, even exact IRLS has a mean pull near −0.24.
"""

import numpy as np

import pertinent as pt
from benchmarks import fitting_problems as problems
from benchmarks.harness import SHARED, Figure

_LINE, _TRUTH = "a * x + b", {"a": 1.0, "b": 5.0}
_RECOVERY_TOYS = 400


def _line(size, norm, **more):
    x = np.linspace(1, 10, size)
    sources = {"stat": pt.Independent(0.1, relative=True), "norm": pt.Shared(norm, relative=True)}
    return pt.Measurement(x + 5, sources | more, x=x)


def _peelle():
    sources = {"stat": pt.Independent(0.1, relative=True), "norm": pt.Shared(0.2, relative=True)}
    data = pt.Measurement([1.0, 1.5], sources)
    for covariance, known in (("model", "1.250 ± 0.265"), ("published", "0.882 ± 0.218")):
        best = pt.fit(data, "mu", covariance=covariance)
        ours = f"{best.values['mu']:.3f} ± {best.errors['mu']:.3f}"
        yield Figure(f"Peelle's problem, covariance {covariance!r}", known, ours, ours == known)


def _bias():
    for size, known in ((20, 0.59), (100, 0.21)):
        best = pt.fit(_line(size, 0.2), _LINE)
        gls = pt.ensemble(best, 10_000, rng=1, covariance="published")
        kept = gls.mean @ [5.5, 1] / 10.5
        what = f"The line, {size} points, 20% normalisation, 10,000 toys: GLS keeps"
        yield Figure(what, f"about {known:.0%}", f"{kept:.1%}", abs(kept - known) < 0.02)
        irls = pt.ensemble(best, 10_000, rng=1)
        bias = np.abs(irls.bias / irls.truth).max()
        yield Figure("… the default's largest bias", "≤ 1%", f"{bias:.2%}", bias <= 0.01)
        for row, (level, cover) in enumerate(((0.6827, irls.coverage), (0.95, irls.coverage_95))):
            below, above = irls.below[row], irls.above[row]
            ours = ", ".join(
                f"{name}: {c:.1%} ({b:.1%} low, {a:.1%} high)"
                for name, c, b, a in zip(irls.names, cover, below, above, strict=True)
            )
            met = np.abs(cover - level).max() <= 0.015 and min(*below, *above) > (1 - level) / 4
            yield Figure("… its intervals cover", f"{level:.1%} ± 1.5, both sides", ours, met)


def _published(form, x, values, sigma, shifts):
    if form == "shifts":
        return pt.Measurement(values, {"stat": sigma, "syst": pt.Shared(shifts)}, x=x)
    return pt.Measurement(values, np.diag(sigma**2) + shifts @ shifts.T, x=x)


def _recovery(size, norm, second, rng):
    """The largest mean pull when errors are at the data, and how often right ones are changed."""
    x = np.linspace(1, 10, size)
    truth = x + 5
    other = {"none": [], "smooth": [0.5 * np.sin(x)], "rough": [0.5 * rng.normal(size=size)]}[
        second
    ]
    pulls, changed = {"matrix": [], "shifts": []}, 0
    # Mirrored pairs cancel most of the mean's Monte Carlo error.
    draws = rng.normal(size=(_RECOVERY_TOYS // 2, size + 1 + len(other)))
    for draw in (*draws, *-draws):
        right = np.column_stack([norm * truth, *other])
        values = truth * (1 + 0.1 * draw[:size]) + right @ draw[size:]
        at_data = np.column_stack([norm * values, *other])
        for form, found in pulls.items():
            best = pt.fit(_published(form, x, values, 0.1 * np.abs(values), at_data), _LINE)
            found.append([(best.values[n] - v) / best.errors[n] for n, v in _TRUTH.items()])
        best = pt.fit(_published("matrix", x, values, 0.1 * truth, right), _LINE)
        changed += any(finding.code == "moved_to_model" for finding in best.findings)
    means = [max(np.mean(each, axis=0), key=abs) for each in pulls.values()]
    return means, changed / _RECOVERY_TOYS


def _recoveries():
    rng = np.random.default_rng(2)
    worst = 0.0
    for size in (20, 100):
        for norm in (0.05, 0.2):
            for second in ("none", "smooth", "rough"):
                means, changed = _recovery(size, norm, second, rng)
                worst = max(worst, changed)
                yield Figure(
                    f"Recovery, {size} points, {norm:.0%}, second systematic {second}: mean pull "
                    "from the matrix, and from the shifts",
                    "size < 0.35",
                    ", ".join(f"{mean:z.2f}" for mean in means),
                    max(map(abs, means)) < 0.35,
                )
    what = f"Right matrices that recovery changes: worst of those cases, {_RECOVERY_TOYS} toys each"
    yield Figure(what, "≤ 1%", f"{worst:.2%}", worst <= 0.01)


def _cross_validation():
    rng, data, count = np.random.default_rng(3), _line(40, 0.2), 4000
    data = data.with_sources({"stat": np.sqrt(data.covariance(sources="stat").diagonal())})
    values = data.values + data.covariance().sample(count, rng)
    fits = (pt.fit(pt.Measurement(row, data.uncertainty, x=data.x), _LINE) for row in values)
    results = [pt.cross_validate(best, 5) for best in fits]
    for what, p in (("a fold", "p_values"), ("the sum", "p_value")):
        rate = np.mean([getattr(result, p) < 0.05 for result in results])
        what = f"Cross-validation, known statistical errors, {count:,} toys: {what} fails at 5%"
        yield Figure(what, "4 to 6%", f"{rate:.1%}", abs(rate - 0.05) <= 0.01)


def _tantalum():
    for sample, known in problems.expected()["ta181"]["breit_wigner"].items():
        model = problems.transmission_model(sample, widths=0.1)
        gls = pt.fit(problems.transmission(sample), model, covariance="published")
        told = any(finding.code == "false_mode" for finding in gls.findings)
        false = known["GLS_from_JEFF33_widths_x0.1"]["chi2_cov_at_data"]
        yield Figure(
            f"Ta-181, {sample}, from a tenth of JEFF's widths: χ² as published",
            f"{false}, a false mode",
            f"{gls.chi2:.1f}{', and says so' * told}",
            told and abs(gls.chi2 - false) < 2,
        )
        right = known["IRLS"]["chi2_cov_at_model"]
        sloped = problems.transmission(sample, "slopes")
        for given in ("slopes", "idc", "matrix"):
            best = pt.fit(problems.transmission(sample, given), model)
            # Recovered slopes are averages, so only the reference's own measure the distance.
            judged = sloped.covariance(best.prediction).chi2(sloped.values - best.prediction)
            yield Figure(
                f"… by default, given the {given}: χ² with the reference's slopes (and its own)",
                f"about {right}",
                f"{judged:.1f} ({best.chi2:.1f})",
                abs(judged - right) < 2,
            )


def _nist():
    for kind in ("formulas", "functions"):
        digits = [
            problems.nist_digits(name, start, kind == "functions")
            for name in problems.NIST
            for start in (1, 2)
        ]
        values, errors = np.min(digits, axis=0)
        yield Figure(
            f"{len(problems.NIST)} NIST problems from both starts, as {kind}: fewest right digits",
            "values 6, errors 4",
            f"values {values:.1f}, errors {errors:.1f}",
            values >= 6 and errors >= 4,
        )


def figures():
    yield from _peelle()
    yield from _bias()
    yield from _recoveries()
    yield from _cross_validation()
    if SHARED.is_dir():
        yield from _tantalum()
        yield from _nist()
