"""Identification with its whole validation, against one plain stepwise identification that is
written with `numpy.linalg.lstsq` and validates nothing. The two must fold the training spectra to
the same counts, within their noise. At the largest size the plain one does a fortieth of the rows,
and its time is not multiplied up. `LearnedPrior` has no peer: it is set against the
bare formula for a mixture of as many Gaussians, which tunes no widths and has no wider prior for
spectra outside the family.
"""

import numpy as np

import pertinent as pt
from benchmarks.harness import Race
from pertinent.studies.training import trial
from pertinent.toys import blobel
from pertinent.toys import blobel_training as paper
from pertinent.unfolding import LearnedPrior, identify_response


def plain_row(truths, counts):
    root, size = 1 / np.sqrt(np.maximum(counts, 1)), truths.shape[1]

    def fitted(chosen):
        design = truths[:, chosen] * root[:, None]
        row = np.linalg.lstsq(design, counts * root)[0]
        return np.sum((design @ row - counts * root) ** 2), row

    chosen = [int(np.argmax((counts - counts.mean()) @ (truths / truths.std(axis=0))))]
    while True:
        before, chi2 = list(chosen), fitted(chosen)[0]
        gains = [(fitted([*chosen, j])[0], j) for j in range(size) if j not in chosen]
        if gains and (chi2 - min(gains)[0]) * (size - len(chosen) - 1) > 3.29 * min(gains)[0]:
            chi2, chosen = min(gains)[0], [*chosen, min(gains)[1]]
        if len(chosen) > 1:
            worse, j = min((fitted([k for k in chosen if k != j])[0], j) for j in chosen)
            if (worse - chi2) * (size - len(chosen)) < 3.29 * chi2:
                chosen.remove(j)
        if chosen == before:
            return np.bincount(chosen, fitted(chosen)[1], size)


def identification(reco, truth, samples, rng, every, target):
    edges = np.linspace(0, 2, truth + 1)
    events = paper.EVENTS * max(reco / 70, 1)
    expected = events * blobel.contents(paper.draw_parameters(samples, rng), edges)
    recos = rng.poisson(expected @ blobel.response_matrix(edges, np.linspace(0, 2, reco + 1)).T)
    truths = rng.poisson(expected).astype(float)

    def agree(ours, theirs):
        difference = truths @ (ours.matrix[::every] - theirs).T
        return np.mean(difference**2) < recos.mean()

    return Race(
        "identify_response, validated",
        f"{reco} × {truth}, {samples:,} pairs",
        lambda: identify_response(truths, recos),
        "one lstsq stepwise" + (f", 1 row in {every}" if every > 1 else ""),
        lambda: np.array([plain_row(truths, counts) for counts in recos.T[::every]]),
        agree,
        target,
    )


def bare_mixture(matrix, shapes, rows):
    """Posterior means and errors, for one Gaussian about each cluster of 32 shapes."""
    shapes = shapes / (shapes @ matrix.sum(axis=0))[:, None]
    roots = np.sqrt(shapes / shapes.sum(axis=1, keepdims=True))
    near = shapes[np.argsort(-roots[: 3 * len(shapes) // 32] @ roots.T, axis=1)[:, :32]]
    means = near.mean(axis=1)
    priors = np.array([2 * np.cov(own.T) + np.outer(own.mean(0), own.mean(0)) for own in near])
    cross, estimates = priors @ matrix.T, []
    folded = matrix @ cross
    for row in rows:
        total = row.sum()
        covariance = folded + np.diag(np.maximum(row, 1)) / total**2
        inverse, residual = np.linalg.inv(covariance), row / total - means @ matrix.T
        pulls = (inverse @ residual[..., None])[..., 0]
        logs = -0.5 * (np.sum(pulls * residual, axis=1) + np.linalg.slogdet(covariance)[1])
        weights = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()
        each = means + (cross @ pulls[..., None])[..., 0]
        left = np.einsum("kii->ki", priors) - np.sum(cross @ inverse * cross, axis=2)
        mean = weights @ each
        estimates.append(total * np.array([mean, np.sqrt(weights @ (left + (each - mean) ** 2))]))
    return np.mean(estimates, axis=0)


def learned(parts, count, runs, rng):
    edges = paper.finer(parts)
    matrix, truth = blobel.response_matrix(edges), paper.EVENTS * blobel.contents(edges=edges)
    shapes = blobel.contents(paper.draw_parameters(count, rng), edges)
    rows = rng.poisson(matrix @ truth, (runs, len(matrix)))

    def unfolded(**widths):
        prior = LearnedPrior(shapes, **widths)
        return pt.unfold(pt.Measurement.counts(rows[0]), pt.Response(matrix), prior)

    yield Race(
        "LearnedPrior, widths given",
        f"70 × {len(truth)}, {count:,} shapes",
        lambda: unfolded(neighbours=32, width=0.05, length=0.08, floor=0.01),
        "NumPy",
        lambda: bare_mixture(matrix, shapes, rows[:1]),
        lambda ours, theirs: np.mean(((ours.values - theirs[0]) / theirs[1]) ** 2) < 1,
        1 / 3,
    )
    yield Race(
        "LearnedPrior, tuned and tried",
        f"70 × {len(truth)}, {count:,} shapes, {runs} data sets",
        lambda: trial(unfolded(), truth, rows),
        "NumPy, untuned",
        lambda: bare_mixture(matrix, shapes, rows),
        lambda ours, theirs: np.mean(((ours.mean - theirs[0]) / theirs[1]) ** 2) < 1,
    )


def races(rng):
    yield identification(20, 6, 40, rng, 1, 1 / 3)
    yield identification(70, 12, 100, rng, 1, 1 / 3)
    yield identification(400, 100, 1000, rng, 40, 1 / 20)
    yield from learned(1, 100, 100, rng)
    yield from learned(4, 2000, 100, rng)
