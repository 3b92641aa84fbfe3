"""The whole study of correlation and binning. ``python study.py`` writes study.html."""

import numpy as np
from generate import simulate

import pertinent as pt

TRUTH = {"first": 300.0, "second": 300.0, "third": 300.0}
RHOS = np.arange(10) / 10
BINS = (2, 5, 10, 20, 40)


def grid(bins):
    return (np.linspace(-4, 4, bins + 1),) * 2


def counted(templates, rng=None):
    """One experiment's counts, or without `rng` their expectation."""
    mean = 300 * templates.shapes.sum(axis=0).reshape(templates.grid)
    return pt.Measurement.counts(mean if rng is None else rng.poisson(mean), bins=templates.bins)


def correlation(rng, n=10_000):
    """Each density at each ρ. The data always follow the joint histograms."""

    def make(rho):
        joint = pt.Templates.from_events(simulate(rho, 1_000_000, rng), grid(20))
        histograms = dict(zip(joint.names, joint.contents, strict=True))
        fits = {
            name: pt.fit(counted(joint), pt.Templates(histograms, bins=joint.bins, density=name))
            for name in ("joint", "copula", "marginals")
        }
        return {name: (fit, {"model": joint}) for name, fit in fits.items()}

    return pt.scan(make, RHOS, n, setting="ρ", truth=TRUTH, rng=rng)


def binning(rng, n=10_000):
    """The joint histograms at ρ = 0.6, merged into the data's coarser bins."""
    fine = pt.Templates.from_events(simulate(0.6, 1_000_000, rng), grid(max(BINS)))

    def make(bins):
        return pt.fit(counted(fine).rebin(grid(bins)), fine)

    return pt.scan(make, BINS, n, setting="bins an axis", truth=TRUTH, rng=rng)


if __name__ == "__main__":
    random = np.random.default_rng(2004)
    scans = {"correlation": correlation(random), "binning": binning(random)}
    print(*scans.values(), sep="\n")
    pt.report(scans, "study.html")
