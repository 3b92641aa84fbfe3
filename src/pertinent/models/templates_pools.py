"""Neighbouring bins pooled, where the simulation is too sparse to describe each alone.

Bins with one simulated event or none say nothing of how the classes mix there. Where they are
common, the likelihood is flat and lumpy: yields scatter far more than they need to, and more than
their errors say.
"""

import numpy as np

from pertinent.core.arrays import Array, divide

_LONELY = 0.01  # the part of the simulated events that may be alone in their bins
_FEWEST_EVENTS = 4
_POOLS_A_PARAMETER = 3


def are_sparse(events: Array) -> bool:
    """Whether bins with these effective numbers of simulated `events` need pooling."""
    return bool(events @ (events < 1.5) > _LONELY * events.sum())


def pools_of(events: Array, places: Array, parameters: int) -> Array | None:
    """The pool of each bin; None if too few can be made. `places` are ``(axes, bins)``.

    A box of bins is cut through its events' mean, across the axis on which they spread most, for as
    long as both halves keep a few events.
    """
    pools, count, bins = np.zeros(len(events), dtype=np.intp), 1, np.arange(len(events))
    while True:
        totals = np.bincount(pools, events, count)
        means = divide([np.bincount(pools, events * axis, count) for axis in places], totals)
        offsets = places - means[:, pools]
        widest = np.argmax([np.bincount(pools, events * row**2, count) for row in offsets], axis=0)
        upper = offsets[widest[pools], bins] > 0
        above = np.bincount(pools, events * upper, count)
        cut = np.minimum(above, totals - above) >= _FEWEST_EVENTS
        if not cut.any():
            return pools if count >= _POOLS_A_PARAMETER * parameters else None
        pools = np.where(upper & cut[pools], count - 1 + np.cumsum(cut)[pools], pools)
        count += int(cut.sum())
