"""Sign-simplicity regression (L. Metzner): the simplest model whose residual signs look random."""

from pertinent.ssr.criteria import Criterion, ExternalCriterion
from pertinent.ssr.curves import Curve, curve, running_median, sweep
from pertinent.ssr.neighbours import (
    Neighbourhoods,
    nearest_neighbours,
    patch_means,
    quadrant_neighbours,
)
from pertinent.ssr.perceptrons import Perceptron, perceptron
from pertinent.ssr.signs import (
    SignTest,
    SignTests,
    count_extrema,
    largest_sum,
    partial_sum_quantile,
    partial_sum_test,
    run_quantile,
    run_test,
    sign_tests,
)
from pertinent.ssr.surfaces import PartialSums, Surface, partial_sums, surface

__all__ = [
    "Criterion", "Curve", "ExternalCriterion", "Neighbourhoods", "PartialSums", "Perceptron",
    "SignTest", "SignTests", "Surface", "count_extrema", "curve", "largest_sum",
    "nearest_neighbours", "partial_sum_quantile", "partial_sum_test", "partial_sums",
    "patch_means", "perceptron", "quadrant_neighbours", "run_quantile", "run_test",
    "running_median", "sign_tests", "surface", "sweep",
]  # fmt: skip
