"""Unfolding problems in which the data's shape always differs from the simulation's."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

import pertinent as pt


class Case(NamedTuple):
    """A response, and the true contents behind the data."""

    response: pt.Response
    truth: np.ndarray

    def data(self, rng):
        counts = rng.poisson(self.response.fold(self.truth))
        return pt.Measurement.counts(counts, bins=self.response.reco_bins)


def migration(truth_edges, reco_edges, width):
    """Gaussian smearing from the middle of each truth bin; `width` may differ by bin."""
    middles = (truth_edges[1:] + truth_edges[:-1]) / 2
    return np.diff(ndtr((reco_edges[:, None] - middles) / width), axis=0)


def peak(x, place, width):
    return np.exp(-0.5 * ((x - place) / width) ** 2)


def line(simulated, true, events, width, size=20, reco=40):
    """A problem on 0 ≤ x ≤ 1, with an efficiency that rises from 70% to 90%."""
    edges, fine = np.linspace(0, 1, size + 1), np.linspace(0, 1, reco + 1)
    x = (edges[1:] + edges[:-1]) / 2
    matrix = migration(edges, fine, width) * (0.7 + 0.2 * x)
    response = pt.Response(matrix, truth_bins=edges, reco_bins=fine, simulated=simulated(x))
    return Case(response, events * true(x) / true(x).sum())


def _falling():
    edges, fine = np.geomspace(20, 400, 16), np.geomspace(20, 400, 31)
    x = np.sqrt(edges[1:] * edges[:-1])
    matrix = 0.9 * migration(edges, fine, x * np.hypot(0.08, 0.8 / np.sqrt(x)))
    response = pt.Response(matrix, truth_bins=edges, reco_bins=fine, simulated=x**-3.0)
    true = x**-2.6 * np.exp(-x / 300)
    return Case(response, 200_000 * true / true.sum())


def _plane():
    edges, fine = np.linspace(0, 1, 8), np.linspace(0, 1, 15)
    x, y = np.meshgrid(*[(edges[1:] + edges[:-1]) / 2] * 2, indexing="ij")
    matrix = 0.85 * np.kron(migration(edges, fine, 0.08), migration(edges, fine, 0.11))
    simulated = np.exp(-1.5 * x) * (0.3 + peak(y, 0.5, 0.25))
    true = np.exp(-1.1 * x) * (0.3 + peak(y, 0.35 + 0.3 * x, 0.22))
    bins = {"truth_bins": (edges, edges), "reco_bins": (fine, fine)}
    return Case(
        pt.Response(matrix, simulated=simulated, **bins), 30_000 * true.ravel() / true.sum()
    )


def panel():
    """The six problems, by name."""
    return {
        "two peaks": line(
            lambda x: 0.2 + peak(x, 0.3, 0.1) + 0.6 * peak(x, 0.7, 0.1),
            lambda x: 0.2 + 1.1 * peak(x, 0.33, 0.08) + 0.8 * peak(x, 0.68, 0.09),
            20_000,
            0.05,
        ),
        "steeply falling": _falling(),
        "unsimulated bump": line(
            lambda x: np.exp(-2 * x),
            lambda x: np.exp(-2 * x) + 0.25 * peak(x, 0.6, 0.06),
            20_000,
            0.05,
        ),
        "tilt": line(
            lambda x: 0.3 + peak(x, 0.5, 0.2),
            lambda x: (0.3 + peak(x, 0.5, 0.2)) * (0.7 + 0.6 * x),
            10_000,
            0.06,
        ),
        "low counts": line(
            lambda x: np.exp(-2.5 * x),
            lambda x: np.exp(-1.7 * x) * (1 + 0.3 * np.sin(6 * x)),
            150,
            0.07,
            10,
            20,
        ),
        "two dimensions": _plane(),
    }


def trial(case, method, count, rng, intervals=True):
    """The RMS error in units of √truth, and the 68% intervals' coverage, averaged over bins."""
    result = pt.unfold(case.data(rng), case.response, method)
    outcome = result.experiment(case.truth, errors=intervals).run(count, rng)
    good = outcome.status == 0
    error = np.sqrt(np.mean((outcome.estimates[good] - case.truth) ** 2 / case.truth))
    return error, np.mean(outcome.misses[0][good] == 0) if intervals else None, np.sum(~good)


def simulation(case, factor, rng):
    """A response from a finite simulation, with `factor` times as many events as the data."""
    exact = case.response
    generated = exact.simulated * factor * case.truth.sum() / exact.simulated.sum()
    return pt.Response.from_counts(
        rng.poisson(exact.matrix * generated),
        missed=rng.poisson((1 - exact.efficiency) * generated),
        truth_bins=exact.truth_bins,
        reco_bins=exact.reco_bins,
    )


def trial_with_simulations(case, method, factor, count, rng):
    """The error and coverage of `trial`, when each data set has a finite simulation of its own."""
    squares, held = [], []
    for _ in range(count):
        result = pt.unfold(case.data(rng), simulation(case, factor, rng), method)
        lower, upper = result.interval()
        squares.append((result.values - case.truth) ** 2 / case.truth)
        held.append((lower <= case.truth) & (case.truth <= upper))
    return np.sqrt(np.mean(squares)), np.mean(held)


def random_case(rng):
    """A falling spectrum with a peak, of 8 to 30 bins and 300 to 3 million events.

    In the data the slope and the peak differ, and half of the time there is a narrow bump.
    """
    slope, place, width, height = rng.uniform([0, 0.2, 0.05, 0], [5, 0.8, 0.2, 2])
    steeper, moved, wider = rng.normal(0, [0.6, 0.03, 0.2])
    size, bump, narrow = rng.uniform([0, 0.1, 0.03], [0.5 * rng.integers(2), 0.9, 0.1])
    bins = int(rng.integers(8, 31))

    def true(x):
        peaked = 1 + height * peak(x, place + moved, width * np.exp(wider))
        return np.exp(-(slope + steeper) * x) * peaked * (1 + size * peak(x, bump, narrow))

    return line(
        lambda x: np.exp(-slope * x) * (1 + height * peak(x, place, width)),
        true,
        10 ** rng.uniform(2.5, 6.5),
        rng.uniform(0.5, 1.5) / bins,
        bins,
        2 * bins,
    )
