"""Compiled multiplicative updates, and the sign-simplicity sweep that alternates with them.

`tangent` is d(spectrum)/d(readings), a row for each reading. With no rows, it is not computed.
"""

import numpy as np

from pertinent.core.arrays import Array
from pertinent.ssr.compiled import inlined, sign, vectorised


@inlined
def _fold(matrix: Array, spectrum: Array, readings: Array, sigma: Array, folded: Array) -> float:
    chi2 = 0.0
    for i in range(len(folded)):
        total = 1e-300
        for j in range(len(spectrum)):
            total += matrix[i, j] * spectrum[j]
        folded[i] = total
        chi2 += ((total - readings[i]) / sigma[i]) ** 2
    return chi2


@inlined
def _project(matrix: Array, terms: Array, out: Array) -> None:
    for j in range(len(out)):
        out[j] = 0.0
    for i in range(len(terms)):
        term = terms[i]
        for j in range(len(out)):
            out[j] += term * matrix[i, j]


@vectorised
def smooth(
    spectrum: Array, tangent: Array, left: Array, right: Array, threshold: int, reach: int,
    sweeps: int, observed: Array, signs: Array,
) -> None:  # fmt: skip
    """L1 sweeps with the spectrum as their own observations; `observed` and `signs` are scratch.

    Bin j is proposed ``left[j]`` times the bin below plus ``right[j]`` times the bin above.
    """
    n = len(spectrum)
    for j in range(n):
        observed[j], signs[j] = spectrum[j], 0
    for _ in range(sweeps):
        window = signs[: reach + 1].sum()
        for j in range(1, n - 1):
            window += signs[j + reach] if j + reach < n else 0
            window -= signs[j - reach - 1] if j > reach else 0
            proposal = left[j] * spectrum[j - 1] + right[j] * spectrum[j + 1]
            new = sign(observed[j] - proposal, 1e-12 * observed[j])
            total = window + new - signs[j]
            if new == signs[j] or abs(total) <= threshold or abs(total) < abs(window):
                spectrum[j], signs[j], window = proposal, new, total
                for k in range(len(tangent)):
                    tangent[k, j] = left[j] * tangent[k, j - 1] + right[j] * tangent[k, j + 1]


@vectorised
def alternate(
    matrix: Array, readings: Array, sigma: Array, weights: Array, spectrum: Array, tangent: Array,
    sweep: tuple[Array, Array, int, int, int], every: int, iterations: int, tolerance: float,
    target: float, refits: int,
) -> tuple[int, int, float]:  # fmt: skip
    """Weighted MLEM with a sweep at `every`-th step, then MLEM alone until χ² meets `target`.

    Gives the steps made in each stage, and the relative change in the last round.
    """
    m, n = matrix.shape
    left, right, threshold, reach, sweeps = sweep
    shares = matrix * weights.reshape(m, 1)
    shares /= shares.sum(axis=0)
    folded, ratio, gain = np.empty(m), np.empty(m), np.empty(n)
    before, observed, signs = spectrum.copy(), np.empty(n), np.empty(n, np.int64)
    steps, refitted, change = 0, 0, np.inf
    while True:
        chi2 = _fold(matrix, spectrum, readings, sigma, folded)
        alternating = steps < iterations and change > tolerance
        if not alternating and (refitted >= refits or (refitted > 0 and chi2 <= target)):
            return steps, refitted, change
        for i in range(m):
            ratio[i] = readings[i] / folded[i]
        _project(shares, ratio, gain)
        if len(tangent):
            slopes = (np.eye(m) - (tangent @ matrix.T) * ratio) / folded
            tangent[:] = tangent * gain + (slopes @ shares) * spectrum
        for j in range(n):
            spectrum[j] *= gain[j]
        if not alternating:
            refitted += 1
            continue
        steps += 1
        if steps % every:
            continue
        smooth(spectrum, tangent, left, right, threshold, reach, sweeps, observed, signs)
        moved = size = 0.0
        for j in range(n):
            moved += (spectrum[j] - before[j]) ** 2
            size += before[j] ** 2
            before[j] = spectrum[j]
        change = np.sqrt(moved / size)


@vectorised
def gravel(
    matrix: Array, readings: Array, sigma: Array, weights: Array, spectrum: Array, tangent: Array,
    target: float, iterations: int,
) -> int:  # fmt: skip
    """GRAVEL steps until χ² meets `target`, and at least one. Gives their number."""
    m, n = matrix.shape
    folded, pull, logs = np.empty(m), np.empty(m), np.empty(m)
    top, bottom = np.empty(n), np.empty(n)
    for step in range(iterations):
        if _fold(matrix, spectrum, readings, sigma, folded) <= target and step:
            return step
        for i in range(m):
            pull[i] = weights[i] / folded[i]
            logs[i] = pull[i] * np.log(readings[i] / folded[i])
        _project(matrix, logs, top)
        _project(matrix, pull, bottom)
        if len(tangent):
            rise = (tangent @ matrix.T) / folded
            d_top = (np.diag(pull / readings) - rise * (pull + logs)) @ matrix
            d_exponent = (d_top + ((rise * pull) @ matrix) * (top / bottom)) / bottom
            tangent[:] = (tangent + d_exponent * spectrum) * np.exp(top / bottom)
        for j in range(n):
            spectrum[j] *= np.exp(top[j] / bottom[j])
    return iterations
