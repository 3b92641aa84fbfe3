import numpy as np
import pytest
from scipy import stats

import pertinent as pt
from pertinent.fitting.goodness import is_ordinary, p_value

EDGES = np.linspace(0, 1, 61)
FALLING = np.diff(stats.expon.cdf(EDGES, scale=0.2)) / stats.expon.cdf(1, scale=0.2)
PEAK = np.diff(stats.norm.cdf(EDGES, 0.5, 0.08))


def formula(rng):
    data = pt.Measurement.counts(rng.poisson(60 * FALLING), bins=EDGES)
    return pt.fit(data, "a * exp(-x / b)", {"a": 300, "b": 0.2})


def exact(rng):
    data = pt.Measurement.counts(rng.poisson(25 * FALLING + 10 * PEAK))
    return pt.fit(data, pt.Templates({"b": FALLING, "s": PEAK}))


def no_signal(rng):
    data = pt.Measurement.counts(rng.poisson(30 * PEAK / PEAK.sum()))
    return pt.fit(data, pt.Templates({"b": PEAK / PEAK.sum(), "s": FALLING}))


def simulated(rng):
    data = pt.Measurement.counts(rng.poisson(80 * FALLING + 40 * PEAK))
    samples = {"b": rng.poisson(160 * FALLING), "s": rng.poisson(80 * PEAK)}
    return pt.fit(data, pt.Templates(samples, calibrated=False))  # unpooled, so counts stay low


def shifted(rng):
    tilt = 0.5 * (EDGES[1:] - 0.5)
    counts = rng.poisson((100 * FALLING + 20 * PEAK) * (1 + tilt * rng.standard_normal()))
    data = pt.Measurement.counts(counts).with_sources({"tilt": pt.Shared(tilt, relative=True)})
    return pt.fit(
        data, pt.Templates({"b": FALLING, "s": PEAK}), priors={"s": (rng.normal(20, 3), 3)}
    )


@pytest.mark.parametrize("fitted", [formula, exact, no_signal, simulated, shifted])
def test_p_values_are_uniform_at_low_counts(fitted):
    rng = np.random.default_rng(0)
    fits = [fitted(rng) for _ in range(200)]
    assert stats.kstest([p_value(fit) for fit in fits], "uniform").pvalue > 0.01
    assert stats.kstest([stats.chi2.sf(f.chi2, f.ndf) for f in fits], "uniform").pvalue < 0.01


@pytest.mark.parametrize("events", [3, 60, 1000])
def test_the_screen_passes_no_fit_that_deserves_a_finding(events):
    rng, passed = np.random.default_rng(0), []
    for peak in np.linspace(0, 6 * events**0.5, 40):
        counts = rng.poisson(events * FALLING + peak * PEAK) + (EDGES[:-1] == 0)
        fit = pt.fit(pt.Measurement.counts(counts), pt.Templates({"b": FALLING}))
        passed.append(is_ordinary(fit))
        assert not passed[-1] or 0.003 < p_value(fit) < 0.999
    assert any(passed) and not all(passed)


def test_a_missing_peak_is_noticed_at_low_counts():
    counts = np.random.default_rng(0).poisson(60 * FALLING + 50 * PEAK)
    fit = pt.fit(pt.Measurement.counts(counts), pt.Templates({"b": FALLING}))
    assert fit.p_value < 1e-4
    assert "poor_fit" in {finding.code for finding in fit.findings}


def test_the_usual_test_returns_as_counts_grow():
    counts = np.random.default_rng(0).poisson(np.append(np.full(19, 1e4), 20))
    fit = pt.fit(
        pt.Measurement.counts(counts),
        pt.Templates({"a": np.append(np.full(19, 1e4), 20)}, statistics=False),
    )
    assert p_value(fit) == pytest.approx(stats.chi2.sf(fit.chi2, 19), abs=0.003)
