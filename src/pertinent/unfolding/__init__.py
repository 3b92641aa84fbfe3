"""Unfolding: the methods, and the result that they share."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pertinent.unfolding.bayes import IterativeBayes
from pertinent.unfolding.bin_by_bin import BinByBin
from pertinent.unfolding.least_squares import LeastSquares
from pertinent.unfolding.likelihood import PoissonLikelihood
from pertinent.unfolding.method import Method
from pertinent.unfolding.result import Unfolded
from pertinent.unfolding.run import unfold
from pertinent.unfolding.smooth_prior import SmoothPrior
from pertinent.unfolding.svd import SVD
from pertinent.unfolding.tikhonov import Tikhonov
from pertinent.unfolding.wiener import WienerSVD

if TYPE_CHECKING:
    from pertinent.unfolding.gravel import GRAVEL
    from pertinent.unfolding.identification.identified import IdentifiedResponse, identify_response
    from pertinent.unfolding.learned_prior.method import LearnedPrior
    from pertinent.unfolding.maxed import MAXED
    from pertinent.unfolding.ssr import SSR

# These bring large modules of their own, so they are imported when first used.
_HOMES: dict[str, str] = {
    "GRAVEL": "gravel",
    "MAXED": "maxed",
    "SSR": "ssr",
    "IdentifiedResponse": "identification.identified",
    "LearnedPrior": "learned_prior.method",
    "identify_response": "identification.identified",
}

__all__ = [
    "GRAVEL",
    "MAXED",
    "SSR",
    "SVD",
    "BinByBin",
    "IdentifiedResponse",
    "IterativeBayes",
    "LearnedPrior",
    "LeastSquares",
    "Method",
    "PoissonLikelihood",
    "SmoothPrior",
    "Tikhonov",
    "Unfolded",
    "WienerSVD",
    "identify_response",
    "unfold",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pertinent.unfolding' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
