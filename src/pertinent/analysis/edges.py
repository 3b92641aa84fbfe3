"""Bins, and rows of points, as an analysis file gives them."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field, FiniteFloat

from pertinent.analysis.frame import Spec, validated
from pertinent.core.arrays import Array
from pertinent.core.binning import Bins, as_bins
from pertinent.core.errors import InputError

MOST_EVEN = 10_000_000


class Even(Spec):
    """`count` bins or points from `low` to `high`, evenly spaced, or so in the logarithm."""

    low: FiniteFloat
    high: FiniteFloat
    count: Annotated[int, Field(ge=1, le=MOST_EVEN)]
    log: bool = False

    def spaced(self, extra: int = 0) -> Array:
        """The points; with one `extra`, the edges."""
        if self.log and min(self.low, self.high) <= 0:
            raise InputError("With log = true, low and high must be positive.")
        return (np.geomspace if self.log else np.linspace)(self.low, self.high, self.count + extra)


def is_even(given: Any) -> bool:
    """Whether this is a table of numbers like `Even`, and not one of named axes or columns."""
    return isinstance(given, Mapping) and any(isinstance(v, int | float) for v in given.values())


def bins_from(given: Any, load: Callable[[Any], Array]) -> Bins:
    """Bins from edges, a reference or an `Even` table; a list or table of those makes a grid."""

    def axis(each: Any) -> Array:
        return validated(Even, each).spaced(1) if is_even(each) else load(each)

    if isinstance(given, Mapping) and not is_even(given):
        return as_bins({name: axis(each) for name, each in given.items()})
    if isinstance(given, list) and any(isinstance(each, str | Mapping) for each in given):
        return Bins.grid(*map(axis, given))
    return as_bins(given if isinstance(given, list) else axis(given))
