"""The SNO study of ensemble tests, as the example ``ensemble-test`` has it."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np

import pertinent as pt

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples" / "ensemble-test"))
study = import_module("study")
TRUTH, counted, grid, simulate = study.TRUTH, study.counted, study.grid, study.simulate


def expected(rho, bins, count):
    """What templates of `count` events hold on average, from a far larger sample."""
    events = simulate(rho, 1_000_000, np.random.default_rng(0))
    large = pt.Templates.from_events(events, grid(bins))
    return dict(zip(large.names, count * large.shapes, strict=True))
