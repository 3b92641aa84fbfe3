"""No other library tunes from universes, so the peer is the bare linear algebra in NumPy, with no
checks and no findings. For a tune that is one regression, the residual covariance, the smearing and
one Cholesky solve; our side starts from the same arrays, and builds the measurement and the
universes too. In the other jobs both sides start from a measurement and a fixed prediction. At 69
bins the audit of the data and the findings, a few milliseconds, are most of a tune's time.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import chdtrc, erfinv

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


def bare_modes(values, covariance, prediction):
    variances, vectors = np.linalg.eigh(covariance)
    return variances, vectors, ((values - prediction) @ vectors) ** 2 / variances


def bare_diagnosis(*arrays):
    terms = bare_modes(*arrays)[2]
    corrected = -np.expm1(len(terms) * np.log1p(-chdtrc(1, terms.max())))
    return chdtrc(len(terms), terms.sum()), corrected


def bare_mapping(values, covariance, prediction):
    variances, vectors, terms = bare_modes(values, covariance, prediction)
    expected = 2 * erfinv((terms.argsort().argsort() + 0.5) / len(terms)) ** 2
    return (vectors * variances * np.maximum(terms / expected, 1)) @ vectors.T


def bare_constraint(values, covariance, prediction, own):
    """The model given the first half of the bins, and both tests of the second half."""
    half, whole, residual = len(values) // 2, covariance + own, values - prediction
    seen, shifts, blocks = cho_factor(whole[:half, :half]), [], []
    for matrix in (own, whole):
        gain = cho_solve(seen, matrix[:half, half:])
        shifts.append(residual[:half] @ gain)
        blocks.append(matrix[half:, half:] - matrix[half:, :half] @ gain)
    before = bare_diagnosis(residual[half:], whole[half:, half:], 0)
    return (
        prediction[half:] + shifts[0],
        before,
        bare_diagnosis(residual[half:], blocks[1], shifts[1]),
    )


def tests_of_a_prediction(rng, bins):
    x = np.linspace(0, 1, bins)
    distance, prediction = np.abs(x[:, None] - x), 10 + x
    covariance = np.diag(0.04 + 0.02 * x) + 0.1 * np.exp(-distance / 0.2)
    values = prediction + np.linalg.cholesky(covariance) @ rng.normal(size=bins)
    own, arrays = np.exp(-distance / 0.5), (values, covariance, prediction)
    data, model = pt.Measurement(values, covariance), pt.Measurement(prediction, own)
    yield Race(
        "Diagnose",
        f"{bins} bins",
        lambda: pt.diagnose(data, prediction),
        "eigh and two p-values",
        lambda: bare_diagnosis(*arrays),
        lambda ours, theirs: np.allclose([ours.p_value, ours.mode_p_value], theirs),
        1 / 3,
    )
    yield Race(
        "Quantile mapping",
        f"{bins} bins",
        lambda: pt.mitigation.quantile_map(data, prediction),
        "bare formula",
        lambda: bare_mapping(*arrays),
        lambda ours, theirs: np.allclose(ours.covariance(), theirs, atol=1e-7),
        1 / 3,
    )
    yield Race(
        "Constrain one half by the other",
        f"{bins} bins",
        lambda: pt.constrain(data, model, by=slice(bins // 2)),
        "bare formula, with both tests",
        lambda: bare_constraint(*arrays, own),
        lambda ours, theirs: (
            np.allclose(ours.prediction.values, theirs[0])
            and np.allclose([ours.after.p_value, ours.after.mode_p_value], theirs[2])
        ),
        1 / 3,
    )


def races(rng) -> Iterator[Race]:
    for shape, target in (
        ((69, 53, 380), 1 / 3),
        ((400, 80, 1000), 1 / 3),
        ((2000, 200, 5000), 1 / 2),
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

    for bins in (69, 700):
        yield from tests_of_a_prediction(rng, bins)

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
        1 / 3,
        most_megabytes=500,
    )
