"""Array types, and the one door through which users' numbers come in."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pertinent.core.errors import InputError

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None


def numbers(given: ArrayLike, what: str, *, finite: bool = True) -> Array:
    """A read-only float copy of `given`. `what` names it in errors, as in ``"the values"``."""
    if hasattr(given, "recordmask") and np.ma.is_masked(given):  # numpy.ma is slow to import
        raise InputError(f"Some of {what} are masked. Leave those bins out, or fill them.")
    try:
        if np.iscomplexobj(given):
            raise TypeError("they are complex")
        array = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Give {what} as real numbers in a regular array ({error}).") from None
    if finite:
        require(np.isfinite(array), array, what, "Correct it, or leave that bin out.")
    return frozen(array)


def require(good: Array, array: Array, what: str, remedy: str) -> None:
    """Refuse `array` unless `good` holds everywhere, naming the first bin where it does not."""
    if good.all():
        return
    index = tuple(int(i) for i in np.unravel_index(np.argmin(good), good.shape))
    place = f" in bin {index[0] if len(index) == 1 else index}" if index else ""
    others = good.size - np.count_nonzero(good) - 1
    more = f" (and {others} more like it)" if others else ""
    raise InputError(f"Found {array[index]:g}{place} of {what}{more}. {remedy}")


def frozen(array: Array) -> Array:
    """`array` itself, made read-only."""
    array.setflags(write=False)
    return array


def divide(top: ArrayLike, bottom: ArrayLike, otherwise: float = 0.0) -> Array:
    """``top / bottom``, and `otherwise` where `bottom` is zero."""
    if isinstance(bottom, np.ndarray) and bottom.all():
        return np.asarray(top / bottom)
    out = np.full(np.broadcast(top, bottom).shape, otherwise)
    np.divide(top, bottom, out=out, where=np.not_equal(bottom, 0))
    return out


def apply(matrix: Array, vectors: Array) -> Array:
    """``matrix @ v`` for each row v. The matrix may be one for all rows, or one a row."""
    product: Array = (
        vectors @ matrix.T if matrix.ndim == 2 else (matrix @ vectors[..., None])[..., 0]
    )
    return product


def correlation(covariance: Array) -> Array:
    """The correlation matrix, with zeros for elements that have no variance."""
    inverse = divide(1.0, np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1)))
    scaled: Array = covariance * inverse[..., :, None] * inverse[..., None, :]
    return scaled
