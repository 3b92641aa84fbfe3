"""`pt.unfold` against the bare NumPy formula for the same outputs, the values and their dense
covariance. Both are given the data's variances, and the formula checks nothing. Ensembles of
Poisson counts are compared with a loop of our own single calls.
"""

import numpy as np

import pertinent as pt
from benchmarks.harness import Race
from benchmarks.unfolding_panel import line, peak
from pertinent.unfolding import SVD, IterativeBayes, Tikhonov, WienerSVD


def bare_bayes(matrix, start, y, variance, iterations=4):
    x, jacobian, efficiency = start, np.zeros(matrix.T.shape), matrix.sum(axis=0)
    for _ in range(iterations):
        folded = matrix @ x
        inverse = (x / efficiency)[:, None] * matrix.T / folded
        new = inverse @ y
        jacobian = (
            inverse + (new / x)[:, None] * jacobian - (inverse * (y / folded)) @ matrix @ jacobian
        )
        x = new
    return x, (jacobian * variance) @ jacobian.T


def _ridge(matrix, y, variance, penalty):
    weighted = matrix.T / variance
    jacobian = np.linalg.solve(weighted @ matrix + penalty, weighted)
    return jacobian @ y, (jacobian * variance) @ jacobian.T


def _second_differences(size, leak):
    matrix = np.eye(size, k=1) + np.eye(size, k=-1) + (leak - 2) * np.eye(size)
    matrix[0, 0] = matrix[-1, -1] = leak - 1
    return matrix


def bare_tikhonov(matrix, start, y, variance, strength=0.02):
    rows = np.diff(np.eye(len(start)), 2, axis=0) / 2
    return _ridge(matrix, y, variance, strength**2 * rows.T @ rows)


def bare_l_curve(matrix, start, y, variance):
    """Sixty strengths from one generalised eigenproblem, then the solution at the corner."""
    rows = np.diff(np.eye(len(start)), 2, axis=0) / 2
    penalty, weighted = rows.T @ rows, matrix.T / variance
    precision = weighted @ matrix
    balance = np.median(np.diag(precision) / np.diag(penalty))
    root = np.linalg.inv(np.linalg.cholesky(precision + balance * penalty))
    shares, rotation = np.linalg.eigh(root @ precision @ root.T)
    shapes, squares = rotation.T @ root, balance * np.geomspace(1e6, 1e-6, 60)
    x = (shapes @ (weighted @ y) / (shares + squares[:, None] * (1 - shares) / balance)) @ shapes
    chi2, rough = ((x @ matrix.T - y) ** 2 / variance).sum(1), ((x @ rows.T) ** 2).sum(1)
    dx, dy = np.gradient(np.log(chi2)), np.gradient(np.log(rough))
    corner = np.argmin((dx * np.gradient(dy) - dy * np.gradient(dx)) / np.hypot(dx, dy) ** 3)
    return _ridge(matrix, y, variance, squares[corner] * penalty)


def bare_svd(matrix, start, y, variance, rank=8):
    inverse, sigma = np.linalg.inv(_second_differences(len(start), 1e-5)), np.sqrt(variance)
    left, values, right = np.linalg.svd(matrix * start / sigma[:, None] @ inverse, False)
    gains = values / (values**2 + values[rank - 1] ** 2)
    jacobian = (start[:, None] * inverse @ right.T * gains) @ (left.T / sigma)
    return jacobian @ y, (jacobian * variance) @ jacobian.T


def bare_wiener(matrix, model, y, variance):
    operator, sigma = _second_differences(len(model), 1e-6), np.sqrt(variance)
    inverse = np.linalg.inv(operator)
    left, values, right = np.linalg.svd(matrix / sigma[:, None] @ inverse, False)
    power = (right @ (operator @ model)) ** 2
    jacobian = (inverse @ right.T * (values * power / (values**2 * power + 1))) @ (left.T / sigma)
    return jacobian @ y, (jacobian * variance) @ jacobian.T


JOBS = {
    "iterative Bayes": (IterativeBayes(4), bare_bayes),
    "Tikhonov": (Tikhonov(0.02), bare_tikhonov),
    "Tikhonov, L-curve": (Tikhonov(choose="l-curve"), bare_l_curve),
    "SVD": (SVD(8), bare_svd),
    "Wiener-SVD": (WienerSVD(), bare_wiener),
}


def problem(reco, truth):
    return line(
        lambda x: 0.3 + peak(x, 0.4, 0.15),
        lambda x: 0.3 + peak(x, 0.45, 0.13),
        2000 * truth,
        1.2 / truth,
        truth,
        reco,
    )


def _outputs(data, response, method):
    result = pt.unfold(data, response, method)
    return result.values, np.asarray(result.covariance())


def _agree(ours, theirs):
    pairs = zip(ours, theirs, strict=True)
    return all(np.abs(a - b).max() < 1e-3 * np.abs(b).max() for a, b in pairs)


def _alike(ours, theirs):
    """Within a fraction of the errors, since the grids of strengths differ."""
    errors, other = np.sqrt(np.diag(ours[1])), np.sqrt(np.diag(theirs[1]))
    return (
        np.median(np.abs(ours[0] - theirs[0]) / errors)
        < 0.5
        > np.median(np.abs(errors / other - 1))
    )


def races(rng):
    for reco, truth, slack in ((40, 20, 3), (200, 100, 1.5), (1000, 500, 1.5)):
        case = problem(reco, truth)
        counts, response = case.data(rng).values, case.response
        response = response.changed(
            simulated=case.truth.mean() / response.simulated.mean() * response.simulated, scale=1.0
        )
        data = pt.Measurement(counts, np.sqrt(counts), bins=response.reco_bins)
        arrays = (response.matrix, response.simulated, counts, counts)
        for job, (method, bare) in JOBS.items():
            yield Race(
                job,
                f"{reco}×{truth}",
                lambda given=(data, response, method): _outputs(*given),
                "bare NumPy",
                lambda bare=bare, arrays=arrays: bare(*arrays),
                _alike if "L-curve" in job else _agree,
                target=1 / slack,
            )
    yield from _simulation_statistics(rng)
    yield from _ensembles(rng)


def _with_statistics(case, rng):
    expected = case.response.matrix * 20 * case.truth
    missed = 20 * case.truth - expected.sum(axis=0)
    return pt.Response.from_counts(rng.poisson(expected), missed=rng.poisson(missed))


def _simulation_statistics(rng):
    case = problem(1000, 500)
    data, response = case.data(rng), _with_statistics(case, rng)

    def errors(sources):
        result = pt.unfold(data, response, IterativeBayes(4))
        return np.sqrt(result.covariance(sources=sources).diagonal())

    yield Race(
        "iterative Bayes, exact simulation statistics",
        "1000×500",
        lambda: errors("response"),
        "our data covariance",
        lambda: errors("stat"),
        lambda ours, theirs: np.median(ours / theirs) < 1,
        target=1 / 20,
        most_megabytes=500,
    )


def _ensembles(rng):
    case = problem(200, 100)
    data, method = case.data(rng), IterativeBayes(4)
    result = pt.unfold(data, case.response, method)

    def singles(count):
        return [_outputs(data, case.response, method) for _ in range(count)][-1]

    for job, calls, options in (
        ("values alone", 40, {"errors": False}),
        ("each with its own errors", 1000, {"intervals": False}),
    ):
        yield Race(
            f"1,000 Bayes unfoldings, {job}",
            "200×100",
            lambda options=options: pt.ensemble(result, 1000, rng=0, **options).spread,
            f"{calls:,} single calls",
            lambda calls=calls: np.sqrt(np.diag(singles(calls)[1])),
            lambda ours, theirs: abs(np.median(ours / theirs) - 1) < 0.05,
        )
