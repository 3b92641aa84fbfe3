"""No other library tunes from universes, so the peer is the bare linear algebra in NumPy: one
regression, the residual covariance, the smearing and one Cholesky solve, with no checks and no
findings. Our side starts from the same arrays, and builds the measurement and the universes too.
At 69 bins the checks and findings, a few milliseconds, are most of the time.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import pertinent as pt
from benchmarks.harness import Race


def problem(rng, bins, size, count):
    """Throws, predictions, data, their covariance and a smearing."""
    x = np.linspace(0, 1, bins)
    slopes = rng.normal(size=(size, bins)) * 0.3
    throws = rng.normal(size=(count, size))
    predictions = 10 + throws @ slopes + 0.1 * rng.normal(size=(count, bins))
    smearing = np.exp(-0.5 * ((x[:, None] - x) * bins) ** 2)
    smearing /= smearing.sum(axis=1, keepdims=True)
    covariance = 0.04 * np.eye(bins) + 0.1 * np.exp(-np.abs(x[:, None] - x) / 0.2)
    data = smearing @ (10 + rng.normal(size=size) @ slopes) + 0.2 * rng.normal(size=bins)
    return throws, predictions, data, covariance, smearing


def tune(throws, predictions, data, covariance, smearing):
    measurement = pt.Measurement(data, covariance, smearing=smearing)
    return pt.fit(measurement, pt.Universes(throws, predictions, centre=0, sigma=1))


def bare(throws, predictions, data, covariance, smearing):
    design = np.column_stack([np.ones(len(throws)), throws])
    line = np.linalg.solve(design.T @ design, design.T @ predictions)
    residuals = predictions - design @ line
    scatter = residuals.T @ residuals / (len(design) - len(line))
    line = line @ smearing.T
    centre, slopes = line[0], line[1:]
    total = covariance + smearing @ scatter @ smearing.T + slopes.T @ slopes
    gain = cho_solve(cho_factor(total), slopes.T)
    return (data - centre) @ gain, np.eye(len(slopes)) - slopes @ gain


def same_tune(ours, theirs):
    return np.allclose(list(ours.values.values()), theirs[0], atol=1e-6) and np.allclose(
        ours.covariance, theirs[1], atol=1e-8
    )


def woodbury(values, errors, shifts, prediction):
    white, pulls = shifts / errors[:, None], (values - prediction) / errors
    along = pulls @ white
    core = np.eye(shifts.shape[1]) + white.T @ white
    return pulls @ pulls - along @ np.linalg.solve(core, along)


def races(rng) -> Iterator[Race]:
    for shape, target in (
        ((69, 53, 380), 0.05),
        ((400, 80, 1000), 1 / 3),
        ((2000, 200, 5000), 0.5),
    ):
        arrays = problem(rng, *shape)
        yield Race(
            "Tune",
            "{:,} bins, {} parameters, {:,} universes".format(*shape),
            lambda arrays=arrays: tune(*arrays),
            "bare linear algebra",
            lambda arrays=arrays: bare(*arrays),
            same_tune,
            target,
        )

    arrays = problem(rng, 69, 53, 380)
    best = tune(*arrays)
    yield Race(
        "10,000 pseudo-experiments of a tune",
        "69 bins, 53 parameters, 380 universes",
        lambda: pt.ensemble(best, 10_000, rng=0),
        "50 single tunes, regression already done",
        lambda: [pt.fit(best.data, best.model) for _ in range(50)],
        lambda ours, theirs: np.allclose(ours.spread, list(theirs[0].errors.values()), rtol=0.05),
    )

    size = 1_000_000
    errors, shifts = rng.uniform(0.5, 2, size), 0.1 * rng.normal(size=(size, 10))
    prediction = np.linspace(10, 20, size)
    values = prediction + errors * rng.normal(size=size) + shifts @ rng.normal(size=10)
    data = pt.Measurement(values, {"stat": errors, "syst": pt.Shared(shifts)})
    yield Race(
        "Diagnose: χ², every mode and the total",
        "1,000,000 points, 10 shifts",
        lambda: pt.diagnose(data, prediction),
        "χ² alone, by Woodbury's formula",
        lambda: woodbury(values, errors, shifts, prediction),
        lambda ours, theirs: np.isclose(ours.chi2, theirs),
        1 / 5,
        most_megabytes=500,
    )
