"""Numba's decorator, with this package's options and with the function's type kept."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile `function` at its first call, and keep the machine code on disk."""
    return cast(_Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: _Function) -> _Function:
    """For a few lines in an inner loop, where passing arrays would cost more than the work."""
    return cast(_Function, njit(inline="always", error_model="numpy")(function))


def vectorised(function: _Function) -> _Function:
    """Like `compiled`, and free to reorder sums so that they use vector instructions."""
    options = {"reassoc", "contract"}
    return cast(
        _Function, njit(cache=True, nogil=True, error_model="numpy", fastmath=options)(function)
    )


@inlined
def sign(residual: float, zero: float) -> int:
    """The sign of a residual, which has none within `zero`."""
    return int(residual > zero) - int(residual < -zero)
