"""Ways to fit despite a mismatch between data and model. None is ever a default.

Each takes one data set and returns a new one, so it can be applied to one member of a joint fit.
`norm_shape` and `logarithm` also transform the model. `refit` applies any of them to a finished
fit, and `compare` puts them side by side.
"""

from pertinent.mitigation.errors import diagonal, enlarge, enlarge_for
from pertinent.mitigation.quantiles import quantile_map, reorder
from pertinent.mitigation.side_by_side import METHODS, Mitigations, compare, refit
from pertinent.mitigation.transforms import logarithm, norm_shape

__all__ = [
    "METHODS",
    "Mitigations",
    "compare",
    "diagonal",
    "enlarge",
    "enlarge_for",
    "logarithm",
    "norm_shape",
    "quantile_map",
    "refit",
    "reorder",
]
