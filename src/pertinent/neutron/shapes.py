"""Neutron spectra generated from the physics of sources, moderators and shields."""

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, Seed
from pertinent.core.errors import InputError
from pertinent.neutron.energy import in_mev, overlaps, rising
from pertinent.unfolding.learned_prior.method import LearnedPrior

_FINE_EDGES = np.logspace(-10, 4, 14 * 20 + 1)
_ENERGY = np.sqrt(_FINE_EDGES[1:] * _FINE_EDGES[:-1])
_BASIS = np.array([np.ones(len(_ENERGY)), np.log(_ENERGY), -_ENERGY])
_CHUNK = 100  # spectra that fit in the processor's cache
_ROOM_TEMPERATURE = 2.53e-8  # MeV


def physics_shapes(
    edges: ArrayLike, count: int = 4000, rng: Seed = 0, *, high_energy: bool = False
) -> Array:
    """`count` plausible spectra: the share of the fluence in each group between `edges` (MeV).

    Each is a random mixture of a thermal peak, a 1/E slowing-down part, a fission or evaporation
    peak and, in some, a softer leakage peak, a line of 2 to 18 MeV, or a cascade peak. Fluence
    below the lowest edge is counted in the first group, and that above the highest is left out.
    One in ten has a cascade peak or, with `high_energy`, every one.
    """
    bounds = in_mev(edges, "MeV")
    if bounds.ndim != 1 or len(bounds) < 2 or (np.diff(rising(bounds)) != 1).any():
        raise InputError("Give the edges as one rising list of energies in MeV.")
    generator = np.random.default_rng(rng)

    def between(low: float, high: float) -> Array:
        return np.exp(generator.uniform(np.log(low), np.log(high), (count, 1)))

    def sometimes(probability: float) -> Array:
        return generator.random((count, 1)) < probability

    def either(probability: float, usual: Array | float, other: Array | float) -> Array:
        return np.where(sometimes(probability), usual, other)

    # Three kinds of field. A cascade makes evaporation neutrons all through a shield, so they
    # always come with it. A filter leaves a band of the 1/E part, and little above or below it.
    # The rest are sources and reactors, from bare to deeply shielded.
    cascade = sometimes(1.0 if high_energy else 0.1)
    filtered = sometimes(0.1) & ~cascade

    def by_kind(
        of_cascade: Array | float, of_filter: Array | float, of_rest: Array | float
    ) -> Array:
        return np.select([cascade, filtered], [of_cascade, of_filter], of_rest)

    # Per unit lethargy, fission peaks near 2 MeV and (α, n) near 4; shields soften both.
    fast = np.where(cascade, between(1, 2.5), either(0.5, between(0.8, 4.5), between(0.15, 1.5)))
    bottom = by_kind(1e-7, between(1e-7, 1e-5), either(0.9, 1e-7, between(1e-7, 1e-5)))
    top = np.where(filtered, between(0.005, 0.3), fast * between(0.1, 1.5))
    tilt = generator.uniform(-0.2, 0.25, (count, 1)) * by_kind(0.7, 2, 1)
    moderated = by_kind(
        between(0.3, 2.5), between(5, 200), either(0.88, between(0.2, 20), between(0.005, 0.2))
    )
    thermal = np.where(sometimes(0.85) & ~filtered, between(0.1, 3), between(0.002, 0.1))
    leakage = either(0.85, between(0.1, 4), between(4, 40))
    line = either(0.15, between(0.1, 10) / np.maximum(moderated, 1), 0.0)
    parts = [
        (np.ones((count, 1)), _peak(fast, between(0.8, 2.5))),
        (moderated * thermal, _peak(2 * _ROOM_TEMPERATURE * between(0.4, 2), between(0.5, 2))),
        (either(0.4, leakage, 0.0), _peak(between(0.02, 0.7), between(0.7, 3))),
        (line, _peak(either(0.6, 14.1, between(2, 18)), between(15, 100))),
        (cascade * between(0.2, 2), _peak(between(35, 150), between(1.2, 6))),
    ]
    fine = np.zeros((count, len(_ENERGY)))
    _add(fine, moderated, np.hstack([np.zeros((count, 1)), tilt, 1 / top]), onset=bottom)
    for weights, terms in parts:
        _add(fine, weights, terms)
    shares = overlaps(_FINE_EDGES, bounds)
    shares[:, 0] += overlaps(_FINE_EDGES, np.array([1e-300, bounds[0]]))[:, 0]
    grouped = fine @ shares
    return np.asarray(grouped / grouped.sum(axis=1, keepdims=True))


def physics_prior(edges: ArrayLike, *, high_energy: bool = False) -> LearnedPrior:
    """`LearnedPrior` on `physics_shapes`, each free to deviate smoothly over half a decade."""
    shapes = physics_shapes(edges, high_energy=high_energy)
    decades = float(np.ptp(np.log10(edges)))
    # Real fields differ more from these shapes than they do from each other, so leaving one out
    # cannot choose the widths.
    groups = shapes.shape[1]
    neighbours = max(16, groups // 4, groups**2 // 4000)  # a fine grid allows fewer Gaussians
    return LearnedPrior(
        shapes, neighbours=neighbours, width=0.3, length=round(0.5 / decades, 3), floor=0.003
    )


def _peak(at: Array, power: Array) -> Array:
    """The terms of Eᵖ e^(−E/T) with its maximum `at`. p is 1.5 for fission, and 2 if thermal."""
    return np.hstack([power * (1 - np.log(at)), power, power / at])


def _add(fine: Array, weights: Array, terms: Array, onset: Array | None = None) -> None:
    """Add to each row its weight of e^a Eᵖ e^(−E/T), whose `terms` are a, p and 1/T."""
    present = np.flatnonzero(weights)
    for rows in np.split(present, range(_CHUNK, len(present), _CHUNK)):
        # The floor is there because underflow is many times slower.
        part = np.exp(np.maximum(terms[rows] @ _BASIS, -200))
        if onset is not None:
            part *= -np.expm1(-((_ENERGY / onset[rows]) ** 2))
        fine[rows] += weights[rows] / part.sum(axis=1, keepdims=True) * part
