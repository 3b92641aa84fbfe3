"""Boosting: more simulation for the training spectra that fail validation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, Seed, frozen
from pertinent.core.errors import InputError
from pertinent.core.response import Response
from pertinent.unfolding.identification.identified import IdentifiedResponse, identified
from pertinent.unfolding.identification.training import Training

MOST_ROUNDS = 100


def boost(
    response: Response,
    simulate: Callable[[int, np.random.Generator], tuple[Any, ...]],
    *,
    level: float = 0.05,
    rounds: int = 3,
    rng: Seed = None,
) -> IdentifiedResponse:
    """Identify `response` again, with another realisation of each spectrum that fails validation.

    ``simulate(index, rng)`` runs your simulator once more for row `index` of the training sample.
    It returns ``(truth, reco)``, or ``(truth, reco, variances)``. A spectrum fails if the χ² of
    its realisations together has a p-value below `level`. This is done for `rounds` rounds, or
    until none fails.
    """
    from scipy.special import chdtrc

    training = regressed(response).training
    if not 0 < level < 1:
        raise InputError(f"level is a p-value between 0 and 1, not {level!r}.")
    if not (isinstance(rounds, int | np.integer) and 1 <= rounds <= MOST_ROUNDS):
        raise InputError(f"rounds must be a whole number from 1 to {MOST_ROUNDS}, not {rounds!r}.")
    generator, current = np.random.default_rng(rng), regressed(response)
    for _ in range(rounds):
        check, origins = current.validation, training.origins
        p_values = chdtrc(check.ndf * np.bincount(origins), np.bincount(origins, check.chi2))
        failing = np.flatnonzero(p_values < level)
        if not failing.size:
            break
        training = _extended(training, failing, [simulate(int(i), generator) for i in failing])
        current = identified(training, current.settings)
    return current


def regressed(response: Response) -> IdentifiedResponse:
    """`response` itself, which must have come from a regression on training pairs."""
    if not isinstance(response, IdentifiedResponse):
        raise InputError(
            "This needs the training pairs behind the response. Make it with identify_response, "
            "by the method 'stepwise' or 'least_squares'."
        )
    return response


def _extended(training: Training, origins: Array, results: list[tuple[Any, ...]]) -> Training:
    if not all(isinstance(result, tuple) and len(result) in (2, 3) for result in results):
        raise InputError("The simulator must return (truth, reco) or (truth, reco, variances).")
    truths, recos, *variances = map(list, zip(*results, strict=True))
    bins = {"truth_bins": training.truth_bins, "reco_bins": training.reco_bins}
    more = Training.of(truths, recos, variances[0] if variances else None, **bins)
    sizes = [(part.truths.shape[1], part.recos.shape[1]) for part in (more, training)]
    if sizes[0] != sizes[1]:
        raise InputError(
            f"The simulator gave {sizes[0]} true and reco bins, where the training sample has "
            f"{sizes[1]}. It must return (truth, reco), in the same bins."
        )
    if (more.variances is None) != (training.variances is None):
        raise InputError(
            "Give variances for the training sample and the simulator, or for neither."
        )
    joined = {
        name: frozen(np.concatenate([getattr(training, name), getattr(more, name)]))
        for name in ("truths", "recos", "variances")
        if getattr(training, name) is not None
    }
    return training.changed(origins=frozen(np.append(training.origins, origins)), **joined)
