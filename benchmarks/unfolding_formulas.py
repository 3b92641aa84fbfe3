"""The unfolding methods as bare NumPy, with no checks: each gives values and their covariance.

They take the response matrix, the simulated truth, the data and the data's variances.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize


def bayes(matrix, start, y, variance, iterations=4):
    x, jacobian = _bayes(matrix, start, y, iterations)
    return x, (jacobian * variance) @ jacobian.T


def _bayes(matrix, start, y, iterations):
    x, jacobian, efficiency = start, np.zeros(matrix.T.shape), matrix.sum(axis=0)
    for _ in range(iterations):
        folded = matrix @ x
        inverse = (x / efficiency)[:, None] * matrix.T / folded
        new = inverse @ y
        jacobian = (
            inverse + (new / x)[:, None] * jacobian - (inverse * (y / folded)) @ matrix @ jacobian
        )
        x = new
    return x, jacobian


def _ridge(matrix, y, variance, penalty):
    weighted = matrix.T / variance
    jacobian = np.linalg.solve(weighted @ matrix + penalty, weighted)
    return jacobian @ y, (jacobian * variance) @ jacobian.T


def _second_differences(size, leak):
    matrix = np.eye(size, k=1) + np.eye(size, k=-1) + (leak - 2) * np.eye(size)
    matrix[0, 0] = matrix[-1, -1] = leak - 1
    return matrix


def tikhonov(matrix, start, y, variance, strength=0.02):
    rows = np.diff(np.eye(len(start)), 2, axis=0) / 2
    return _ridge(matrix, y, variance, strength**2 * rows.T @ rows)


def l_curve(matrix, start, y, variance):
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


def svd(matrix, start, y, variance, rank=8):
    inverse, sigma = np.linalg.inv(_second_differences(len(start), 1e-5)), np.sqrt(variance)
    left, values, right = np.linalg.svd(matrix * start / sigma[:, None] @ inverse, False)
    gains = values / (values**2 + values[rank - 1] ** 2)
    jacobian = (start[:, None] * inverse @ right.T * gains) @ (left.T / sigma)
    return jacobian @ y, (jacobian * variance) @ jacobian.T


def wiener(matrix, model, y, variance):
    operator, sigma = _second_differences(len(model), 1e-6), np.sqrt(variance)
    inverse = np.linalg.inv(operator)
    left, values, right = np.linalg.svd(matrix / sigma[:, None] @ inverse, False)
    power = (right @ (operator @ model)) ** 2
    jacobian = (inverse @ right.T * (values * power / (values**2 * power + 1))) @ (left.T / sigma)
    return jacobian @ y, (jacobian * variance) @ jacobian.T


def least_squares(matrix, start, y, variance):
    weighted = matrix.T / variance
    covariance = np.linalg.inv(weighted @ matrix)
    return covariance @ (weighted @ y), covariance


def bin_by_bin(matrix, start, y, variance):
    seen, y, variance = (a.reshape(len(start), -1).sum(1) for a in (matrix @ start, y, variance))
    return y * start / seen, np.diag(variance * (start / seen) ** 2)


def poisson_likelihood(matrix, start, y, variance):
    """L-BFGS-B with the exact gradient, in units of √content; then the errors, propagated."""
    unit = np.sqrt(start)
    design = matrix * unit

    def cost(z):
        expected = design @ z
        return np.sum(expected - y - y * np.log(expected / y)), (1 - y / expected) @ design

    bounds = [(1e-9, None)] * len(start)
    x = unit * minimize(cost, unit, jac=True, bounds=bounds, method="L-BFGS-B").x
    weighted = matrix.T / (matrix @ x)
    jacobian = np.linalg.solve(weighted @ matrix, weighted)
    return x, (jacobian * variance) @ jacobian.T


def _pilot(matrix, start, y):
    """Four Bayes steps toward those deviations of counts that exceed their noise."""
    efficiency = matrix.sum(axis=0)
    x = start * (y.sum() / (start @ efficiency))
    expected = matrix @ x
    doubt = 4 * expected / (y - expected) ** 2
    target = y - (y - expected) * doubt**2 / (1 + doubt**2)
    for _ in range(4):
        x = x / efficiency * ((target / (matrix @ x)) @ matrix)
    return x


def tikhonov_of_counts(matrix, start, y, variance, strength=0.02):
    """Counts are weighted by a smooth expectation, since their own noise would bias them."""
    rows = np.diff(np.eye(len(start)), 2, axis=0) / 2
    weighted = matrix.T / (matrix @ _pilot(matrix, start, y))
    jacobian = np.linalg.solve(weighted @ matrix + strength**2 * rows.T @ rows, weighted)
    return jacobian @ y, (jacobian * variance) @ jacobian.T


def smooth_prior(matrix, start, y, variance):
    mean, spread, _, weighted = _smooth_posterior(matrix, start, y)
    jacobian = spread @ weighted
    return mean, (jacobian * variance) @ jacobian.T


def _belief(matrix, start, y):
    """The posterior's mean and whole covariance, and the weighted response."""
    mean, spread, between, weighted = _smooth_posterior(matrix, start, y)
    return mean, spread + between(), weighted


def automatic_bayes(matrix, start, y, variance):
    """The count, of some up to 256, that comes closest to the posterior."""
    mean, doubt, _ = _belief(matrix, start, y)
    x, efficiency, path = start, matrix.sum(axis=0), []
    for _ in range(256):
        x = x / efficiency * ((y / (matrix @ x)) @ matrix)
        path.append(x)
    counts = np.unique(np.round(2 ** (np.arange(25) / 3))).astype(int)
    best = np.argmin((np.array(path)[counts - 1] - mean) ** 2 @ (1 / np.diag(doubt)))
    return bayes(matrix, start, y, variance, counts[best])


def automatic_svd(matrix, start, y, variance):
    """The rank that comes closest to the posterior."""
    mean, doubt, _ = _belief(matrix, start, y)
    inverse = np.linalg.inv(_second_differences(len(start), 1e-5))
    sigma = np.sqrt(matrix @ _pilot(matrix, start, y))
    left, values, right = np.linalg.svd(matrix * start / sigma[:, None] @ inverse, False)
    shapes, gains = start[:, None] * inverse @ right.T, values / (values**2 + values[:, None] ** 2)
    path = (gains * (y / sigma @ left)) @ shapes.T
    best = np.argmin((path - mean) ** 2 @ (1 / np.diag(doubt)))
    jacobian = (shapes * gains[best]) @ (left.T / sigma)
    return path[best], (jacobian * variance) @ jacobian.T


def bayes_interval(matrix, start, y, variance):
    """The 68% limits of four iterations, with the bias that the posterior expects."""
    mean, doubt, _ = _belief(matrix, start, y)
    x, jacobian = _bayes(matrix, start, y, 4)
    excess = jacobian @ matrix - np.eye(len(start))
    bias = excess @ mean + x - jacobian @ y
    scatter = jacobian**2 @ (matrix @ _pilot(matrix, start, y))
    reach = np.sqrt(scatter + np.sum((excess @ doubt) * excess, axis=1))
    return x - np.maximum(bias, 0) - reach, x - np.minimum(bias, 0) + reach


def _smooth_posterior(matrix, start, y):
    """For counts, and truth bins in one line."""
    size, rough = len(start), _pilot(matrix, start, y)
    place = (np.arange(size) + 0.5) / size
    lengths = [0.8, 0.3, 0.13, 0.06, *(s for s in (0.025, 0.01, 0.004) if s * size > 0.7)]
    factors = []
    for length in lengths:
        d = np.abs(place[:, None] - place) / length
        matern = (1 + 5**0.5 * d + 5 / 3 * d * d) * np.exp(-np.minimum(5**0.5 * d, 60))
        for kernel in (matern, np.exp(-np.minimum(d * d / 2, 60))):
            upper, pivots, rank, _ = lapack.dpstrf(kernel, tol=1e-10)
            factors.append(np.triu(upper[:rank])[:, np.argsort(pivots)])
    trends = np.array([np.ones(size), 3**0.5 * (2 * place - 1)])
    squares = (0.06 * 2.0 ** np.arange(8))[:, None] ** 2
    weighted = matrix.T / (matrix @ rough)
    information, pulled = weighted @ matrix, weighted @ y

    def posterior(rough, factors):
        centre = 1 - np.log(rough / start)
        precision = information * np.outer(rough, rough)
        score = pulled * rough - precision @ centre
        coupling = trends @ precision
        known = np.linalg.inv(coupling @ trends.T + np.diag([0, 16.0]))
        trend, slopes = known @ trends @ score, known @ coupling
        precision, score = precision - coupling.T @ slopes, score - trend @ coupling
        evidence, shifts, modes = [], [], []
        for factor in factors:
            strengths, rotation = np.linalg.eigh(factor @ precision @ factor.T)
            shapes, gain = rotation.T @ factor, squares * np.maximum(strengths, 0)
            left, pulls = squares / (1 + gain), shapes @ score
            evidence.append(np.sum(left * pulls**2 - np.log1p(gain), axis=1) / 2)
            shifts.append((left * pulls) @ shapes)
            modes.append((left, shapes))
        weights = np.exp(np.array(evidence) - np.max(evidence))
        weights /= weights.sum()
        shift = np.tensordot(weights, shifts)
        gain = centre + shift + (trend - slopes @ shift) @ trends
        return gain, weights, modes, slopes, known, np.array(shifts) - shift

    gain = posterior(rough, [factors[2], factors[-2]])[0]
    rough = rough * np.exp(np.clip(gain - 1, -2, 1))
    gain, weights, modes, slopes, known, apart = posterior(rough, factors)
    spread = sum((s.T * (w @ left)) @ s for w, (left, s) in zip(weights, modes, strict=True))
    lean = np.eye(size) - trends.T @ slopes
    spread = (lean @ spread @ lean.T + trends.T @ known @ trends) * np.outer(rough, rough)

    def between():
        rows = (apart * np.sqrt(weights)[..., None]).reshape(-1, size) @ lean.T * rough
        return rows.T @ rows

    return rough * gain, spread, between, weighted
