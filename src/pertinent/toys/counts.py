"""Poisson counts, drawn quickly when many data sets have the same expectation."""

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.lazy import lazy

# Above this a double cannot tell a count from a normal number, and NumPy soon refuses the rate.
_NORMAL_RATE = 1e15
_MOST_TABULATED_RATE = 30.0
_MOST_TABULATED_BINS = 8192
_FEWEST_TABULATED_ROWS = 32
_LARGEST_COUNT = 100  # at a rate of 30, larger ones have a probability below 1e-23
_CELLS = 256
_SPLIT = 255


def poisson(rates: Array, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Counts as floats, for `rates` that broadcast to `shape`."""
    if rates.max(initial=0) < _NORMAL_RATE:
        return rng.poisson(rates, shape).astype(float)
    normal = rates + np.sqrt(rates) * rng.standard_normal(shape)
    return np.where(
        rates < _NORMAL_RATE, rng.poisson(np.minimum(rates, _NORMAL_RATE), shape), normal
    )


class Counter:
    """Draws counts at fixed `rates`, ``(n,)``.

    Low rates invert the distribution function exactly, in two stages. One random byte picks one of
    256 equal cells of probability, and most cells hold a single count. Only a cell that is split
    between counts needs a second random number, and a search.
    """

    def __init__(self, rates: Array) -> None:
        self.rates = rates
        self.low = np.flatnonzero(rates <= _MOST_TABULATED_RATE)
        self.high = np.flatnonzero(rates > _MOST_TABULATED_RATE)

    @lazy
    def _tables(self) -> tuple[Array, Array, Array]:
        """Each bin's distribution function in cells; each cell's count, and its lowest count."""
        rates = self.rates[self.low, None]
        ratios = np.hstack([np.exp(-rates), rates / np.arange(1, _LARGEST_COUNT + 1)])
        steps = _CELLS * np.cumsum(np.cumprod(ratios, axis=1), axis=1)
        steps[:, -1] = np.inf

        def passed(cells: Array) -> Array:
            flat = np.minimum(cells, _CELLS).astype(np.intp)
            flat += (_CELLS + 1) * np.arange(len(rates))[:, None]
            tally = np.bincount(flat.ravel(), minlength=len(rates) * (_CELLS + 1))
            return tally.reshape(-1, _CELLS + 1)[:, :-1].cumsum(axis=1).astype(np.uint8).ravel()

        lowest, highest = passed(np.ceil(steps)), passed(np.floor(steps))
        return steps.ravel(), np.where(lowest == highest, lowest, np.uint8(_SPLIT)), lowest

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """`count` data sets, as floats."""
        if count < _FEWEST_TABULATED_ROWS or not 0 < len(self.low) <= _MOST_TABULATED_BINS:
            return poisson(self.rates, (count, len(self.rates)), rng)
        low = self._look_up(count, rng)
        if not len(self.high):
            return low.astype(float)
        counts = np.empty((count, len(self.rates)))
        counts[:, self.low] = low
        counts[:, self.high] = poisson(self.rates[self.high], (count, len(self.high)), rng)
        return counts

    def _look_up(self, count: int, rng: np.random.Generator) -> Array:
        steps, table, lowest = self._tables
        size = len(self.low)
        random = np.frombuffer(rng.bytes(count * size), np.uint8).reshape(count, size)
        cells = (random + _CELLS * np.arange(size)).ravel()
        counts = table.take(cells)
        split = np.flatnonzero(counts == _SPLIT)
        bins, within = np.divmod(cells[split], _CELLS)
        level, first = within + rng.random(len(split)), bins * (_LARGEST_COUNT + 1)
        place = first + lowest[cells[split]]
        rising = np.flatnonzero(steps[place] <= level)
        while rising.size:
            place[rising] += 1
            rising = rising[steps[place[rising]] <= level[rising]]
        counts[split] = place - first
        return np.asarray(counts.reshape(count, size))
