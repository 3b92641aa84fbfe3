"""Training spectra and test data for Blobel's problem, as in Gagunashvili's section 5."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, frozen
from pertinent.toys import blobel

EVENTS = 5000
# The paper's Table 5: eight further spectra of the family.
OTHERS = frozen(
    np.array([
        [1.38, 8.85, 5.19, 0.52, 0.93, 1.79, 1.61, 0.30, 0.36],
        [0.56, 13.18, 4.05, 0.22, 0.78, 1.91, 1.26, 0.16, 0.45],
        [0.55, 9.97, 5.67, 0.32, 1.20, 1.64, 3.02, 0.35, 0.20],
        [2.21, 9.28, 3.79, 0.48, 0.67, 1.61, 2.11, 0.20, 0.48],
        [2.77, 9.02, 7.61, 0.49, 0.64, 1.72, 3.35, 0.17, 0.41],
        [1.66, 7.94, 1.18, 0.39, 1.09, 1.43, 2.44, 0.30, 0.30],
        [1.19, 9.06, 6.88, 0.51, 1.06, 1.81, 1.87, 0.11, 0.25],
        [1.31, 7.13, 7.97, 0.31, 0.77, 1.41, 3.23, 0.17, 0.34],
    ])
)  # fmt: skip
_SLICES = 20  # of a truth bin: within one, the spectrum is flat to a part in a thousand


def draw_parameters(count: int, rng: np.random.Generator) -> Array:
    """`count` sets of parameters, uniform within the ranges of the paper's Table 1."""
    return np.asarray(rng.uniform(blobel.RANGES[0], blobel.RANGES[1], (count, 9)))


def finer(parts: int, edges: ArrayLike = blobel.TRUTH_EDGES) -> Array:
    """The `edges`, with each bin cut into equal `parts`."""
    given = np.asarray(edges, dtype=float)
    return np.append(np.linspace(given[:-1], given[1:], parts, endpoint=False, axis=1), given[-1])


def expected(parameters: ArrayLike) -> Array:
    """The expected counts in the reco bins, for parameters of shape ``(..., 9)``."""
    slices = finer(_SLICES)
    return np.asarray(EVENTS * blobel.contents(parameters, slices) @ _response().T)


def simulate(parameters: ArrayLike, rng: np.random.Generator) -> tuple[Array, Array]:
    """The generated and the reconstructed counts of some 5,000 events, for each parameter set."""
    shares = blobel.contents(parameters, finer(_SLICES))
    shares = shares.reshape(*shares.shape[:-1], -1, _SLICES)
    response = _response().T.reshape(*shares.shape[-2:], -1)
    seen = (shares[..., None, :] @ response)[..., 0, :]
    fates = np.concatenate([seen, (shares.sum(-1) - seen.sum(-1))[..., None]], axis=-1)
    counts = rng.poisson(EVENTS * fates).astype(float)
    return counts.sum(axis=-1), counts[..., :-1].sum(axis=-2)


@cache
def _response() -> Array:
    return blobel.response_matrix(finer(_SLICES))
