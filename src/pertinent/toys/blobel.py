"""Blobel's three-peak spectrum and its detector, the usual test problem of unfolding.

The numbers are those of N. Gagunashvili, "Machine learning approach for the inverse problem and
unfolding procedures", section 5. Parameters are ordered A1 A2 A3 B1 B2 B3 C1 C2 C3: the heights,
places and half-widths of three Lorentzians on 0 ≤ x ≤ 2.
"""

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, frozen

NOMINAL = frozen(np.array([1, 10, 5, 0.4, 0.8, 1.5, 2, 0.2, 0.2]))
# The lowest and the highest value of each parameter in the paper's training sample.
RANGES = frozen(
    np.array([[0.5, 6, 1, 0.2, 0.6, 1.3, 0.5, 0.1, 0.1], [3, 14, 9, 0.6, 1.3, 2, 3.5, 0.4, 0.5]])
)
TRUTH_EDGES = frozen(np.concatenate([0.16 * np.arange(9), np.linspace(1.44, 2, 4)]))
RECO_EDGES = frozen(np.linspace(0, 2, 71))
_RESOLUTION = 0.1


def _integral(parameters: ArrayLike, x: ArrayLike) -> Array:
    height, place, width = np.split(np.asarray(parameters, dtype=float)[..., None], 3, axis=-2)
    return np.asarray((height * width * np.arctan((np.asarray(x) - place) / width)).sum(axis=-2))


def contents(parameters: ArrayLike = NOMINAL, edges: ArrayLike = TRUTH_EDGES) -> Array:
    """The share of all events in each bin, for parameters of shape ``(..., 9)``.

    >>> (5000 * contents() / np.diff(TRUTH_EDGES))[:3].round()
    array([ 913., 1152., 1631.])
    """
    return np.asarray(
        np.diff(_integral(parameters, edges)) / np.diff(_integral(parameters, [0, 2]))
    )


def generate(parameters: ArrayLike, count: int, rng: np.random.Generator) -> Array:
    """The true x of `count` events."""
    grid = np.linspace(0, 2, 4001)
    cumulative = _integral(parameters, grid)
    return np.asarray(
        np.interp(rng.uniform(cumulative[0], cumulative[-1], count), cumulative, grid)
    )


def _acceptance(x: Array) -> Array:
    return np.asarray(1 - (x - 1) ** 2 / 2)


def _shifted(x: Array) -> Array:
    return np.asarray(x - 0.05 * x**2)


def detect(x: Array, rng: np.random.Generator) -> Array:
    """The measured x of each event, or NaN if it is lost."""
    seen = rng.random(len(x)) < _acceptance(x)
    return np.where(seen, rng.normal(_shifted(x), _RESOLUTION), np.nan)


def response_matrix(
    truth_edges: ArrayLike = TRUTH_EDGES,
    reco_edges: ArrayLike = RECO_EDGES,
    parameters: ArrayLike | None = None,
) -> Array:
    """The exact response, reco × truth. Inside a bin, events follow `parameters` or lie flat."""
    from scipy.special import ndtr

    edges = np.asarray(truth_edges, dtype=float)
    cuts = np.linspace(edges[:-1], edges[1:], 65, axis=-1)
    x = (cuts[:, 1:] + cuts[:, :-1]) / 2
    weight = np.diff(cuts if parameters is None else [_integral(parameters, row) for row in cuts])
    below = ndtr((np.asarray(reco_edges)[:, None, None] - _shifted(x)) / _RESOLUTION)
    return np.asarray((np.diff(below, axis=0) * _acceptance(x) * weight).sum(-1) / weight.sum(-1))
