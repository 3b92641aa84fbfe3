"""Pseudo-experiments: draw their data, run them in batches, and sum them up."""

from pertinent.toys.experiment import LEVELS, Experiment, Outcome, misses_of
from pertinent.toys.pseudodata import PseudoData, Sampler, draw

__all__ = ["LEVELS", "Experiment", "Outcome", "PseudoData", "Sampler", "draw", "misses_of"]
