"""The linear algebra of one step: scaled, within bounds, and within a trust region."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, apply, divide
from pertinent.core.whitening import transposed

# Beyond this, the squaring in the information matrix would cost the errors their fifth digit.
_WELL_CONDITIONED = 1e10

Design = Callable[[Array], Array]


class Inverse(NamedTuple):
    """The pseudo-inverse of the information. `lost` marks parameters in directions it left out."""

    matrix: Array
    lost: Array
    condition: Array


def invert(information: Array, held: Array | None, design: Design, precision: float) -> Inverse:
    """The inverse for the parameters that are not `held`; `design` gives A for some rows."""
    own = np.abs(information.diagonal(0, 1, 2))
    lost = own == 0
    scale = np.where(lost, 0.0, own**-0.5)
    if held is not None:
        scale, lost = scale * ~held, lost & ~held
    outer = scale[:, :, None] * scale[:, None, :]
    scaled = np.multiply(information, outer, order="C")
    scaled.reshape(len(own), -1)[:, :: own.shape[1] + 1] = 1 + 1e-15
    try:
        inverse = np.linalg.inv(scaled)
    except np.linalg.LinAlgError:
        inverse = np.full(scaled.shape, np.inf)
    condition = np.abs(inverse.diagonal(0, 1, 2)).sum(axis=1)
    if not condition.max(initial=0) < _WELL_CONDITIONED:
        rows = np.flatnonzero(~(condition < _WELL_CONDITIONED))
        white = np.nan_to_num(design(rows) * scale[rows, :, None], posinf=0.0, neginf=0.0)
        values, vectors = _spectrum(white)
        kept = values > 100 * precision * values[:, :1]
        inverse[rows] = (vectors * divide(1.0, values * kept)[:, None, :] ** 2) @ transposed(
            vectors
        )
        lost[rows] |= (np.sum((vectors * ~kept[:, None, :]) ** 2, axis=2) > 1e-4) & (
            scale[rows] > 0
        )
    return Inverse(inverse * outer, lost, condition)


def _spectrum(white: Array) -> tuple[Array, Array]:
    """Singular values, and left singular vectors as columns, of wide or tall rows."""
    count, size = white.shape[1:]
    if size < count:
        white = np.pad(white, ((0, 0), (0, 0), (0, count - size)))
    triangle = np.asarray(np.linalg.qr(transposed(white), mode="r"))
    vectors, values, _ = np.linalg.svd(transposed(triangle))
    return values, vectors


def damped(information: Array, score: Array, metric: Array, radius: Array) -> Array:
    """The best step whose length, with each parameter times its `metric`, is about `radius`.

    A parameter whose metric is zero stays where it is.
    """
    scale = divide(1.0, metric)
    values, vectors = np.linalg.eigh(information * scale[:, :, None] * scale[:, None, :])
    values = np.maximum(values, 1e-17)
    along = apply(transposed(vectors), score * scale)
    damping = np.zeros((len(score), 1))
    for _ in range(12):
        # Newton's method on 1/length, which is nearly linear in the damping (Moré, 1978).
        step = along / (values + damping)
        length = np.sqrt(np.vecdot(step, step))
        excess = np.maximum(length / radius - 1, 0)
        if excess.max() < 0.1:
            break
        damping += (excess * divide(length**2, np.vecdot(step, step / (values + damping))))[:, None]
    return np.asarray(apply(vectors, step) * scale)


def within(theta: Array, step: Array, low: Array, high: Array) -> Array:
    """The end of `step`, cut short at the first bound that it meets, and exactly on that bound."""
    end = theta + step
    if ((end > low) & (end < high)).all():
        return np.asarray(end)
    limit = np.where(step > 0, high, low)
    room = divide(limit - theta, step, otherwise=np.inf)
    room[room == 0] = np.inf
    part = np.minimum(room.min(axis=1, keepdims=True), 1)
    return np.asarray(np.clip(np.where(room <= part, limit, theta + part * step), low, high))
