"""All that an ensemble knows of the analysis that it repeats."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pertinent.core.arrays import Array

LEVELS = (0.6827, 0.95)


class Outcome(NamedTuple):
    """B pseudo-experiments, each of which estimates p quantities.

    `estimates` are ``(B, p)``, `errors` are ``(B or 1, p)``, and `status` holds a `Status` for each
    row. `misses` is int8, ``(len(LEVELS), B, p)``: −1, 0 or +1 for an interval that lies below,
    holds, or lies above the truth. Without it, the intervals are those of the symmetric errors.
    `chi2` is ``(B,)``, and `covariance` is that of the estimates, ``(B or 1, p, p)``.
    """

    estimates: Array
    errors: Array
    status: Array
    misses: Array | None = None
    chi2: Array | None = None
    covariance: Array | None = None


class Experiment(Protocol):
    """An analysis that can be repeated on pseudo-data. It must be picklable."""

    @property
    def names(self) -> Sequence[str]:
        """What is estimated."""

    @property
    def truth(self) -> Array:
        """The true value of each; NaN where the data come from a model that has none."""

    @property
    def batch_size(self) -> int:
        """How many to run at once: what fits the cache, or a few if they go one by one."""

    def run(self, count: int, rng: np.random.Generator) -> Outcome:
        """Draw `count` data sets with `rng` alone, and analyse each."""


def misses_of(lower: Array, upper: Array, truth: Array) -> Array:
    """`Outcome.misses` for intervals from `lower` to `upper`."""
    return np.asarray((lower > truth).astype(np.int8) - (upper < truth))
