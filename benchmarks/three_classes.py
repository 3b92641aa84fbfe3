"""The study of the SNO note on ensemble tests, with the classes of the example ``ensemble-test``."""

import runpy
from pathlib import Path

import numpy as np

import pertinent as pt

_EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "ensemble-test" / "generate.py"
simulate = runpy.run_path(str(_EXAMPLE))["simulate"]
TRUTH = {"first": 300.0, "second": 300.0, "third": 300.0}


def grid(bins):
    return (np.linspace(-4, 4, bins + 1),) * 2


def counted(templates, rng=None):
    """One experiment's counts, or without `rng` their expectation."""
    mean = 300 * templates.shapes.sum(axis=0).reshape(templates.grid)
    return pt.Measurement.counts(mean if rng is None else rng.poisson(mean), bins=templates.bins)


def expected(rho, bins, count):
    """What templates of `count` events hold on average, from a far larger sample."""
    events = simulate(rho, 1_000_000, np.random.default_rng(0))
    large = pt.Templates.from_events(events, grid(bins))
    return dict(zip(large.names, count * large.shapes, strict=True))
