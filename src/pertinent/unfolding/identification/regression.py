"""The rows of a response, fitted to all training pairs or to all but some."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.errors import InputError, unknown
from pertinent.core.records import Record
from pertinent.unfolding.identification.exchange import d_optimal
from pertinent.unfolding.identification.stepwise import FTest, Rows, least_squares, stepwise
from pertinent.unfolding.identification.training import Training

Kind: TypeAlias = Literal["stepwise", "least_squares", "impulse"]
Freedom: TypeAlias = Literal["bins", "samples"]

_CACHE_CELLS = 400_000


@dataclass(frozen=True, eq=False)
class Identification(Record):
    """The settings of `identify_response`."""

    method: Kind
    freedom: Freedom
    f_in: float
    f_out: float
    candidates: int
    offset: bool
    folds: int | None

    def __post_init__(self) -> None:
        for kind, given, known in (
            ("method", self.method, ("stepwise", "least_squares", "impulse")),
            ("freedom", self.freedom, ("bins", "samples")),
        ):
            if given not in known:
                raise unknown(kind, given, known)
        if not 0 <= self.f_out <= self.f_in < np.inf:
            raise InputError(
                f"The thresholds need 0 ≤ f_out ≤ f_in, or an element would leave as soon as it "
                f"entered. They are {self.f_out!r} and {self.f_in!r}."
            )
        for name, count, least in (("candidates", self.candidates, 1), ("folds", self.folds, 2)):
            if count is not None and not (isinstance(count, int | np.integer) and count >= least):
                raise InputError(f"{name} must be a whole number from {least} up, not {count!r}.")
        if self.method != "stepwise" and self.candidates > 1:
            raise InputError("Only stepwise regression has candidate rows. Leave them out.")
        if self.method == "impulse" and self.offset:
            raise InputError("Impulses cannot tell an offset from the response. Leave it out.")


class Regression:
    """Weighted regressions of each reco bin on the truths, and on a constant if asked for."""

    def __init__(self, training: Training, settings: Identification, noise: Array) -> None:
        self.training, self.settings = training, settings
        self.weights = divide(1.0, noise)
        self.inputs = inputs_of(training, settings)
        self.products = self._products(np.arange(len(training)))

    def matrix(self) -> Array:
        """The coefficients from all pairs, ``(m, inputs)``."""
        return np.asarray(self._solved([np.arange(0)])[0])

    def matrices_without(self, folds: list[Array]) -> Iterator[Array]:
        """For each fold of pairs, the whole identification done again without it."""
        step = max(1, _CACHE_CELLS // self.products.size)
        for start in range(0, len(folds), step):
            yield from self._solved(folds[start : start + step])

    def _products(self, pairs: Array) -> Array:
        """For each reco bin, the weighted cross products of the inputs and that bin's counts."""
        inputs, recos, weights = self.inputs[pairs], self.training.recos[pairs], self.weights[pairs]
        size = inputs.shape[1]
        table = np.empty((recos.shape[1], size + 1, size + 1))
        for column in range(size):
            table[:, column, :-1] = weights.T @ (inputs * inputs[:, column, None])
        table[:, -1, :-1] = table[:, :-1, -1] = (weights * recos).T @ inputs
        table[:, -1, -1] = np.sum(weights * recos**2, axis=0)
        return table

    def _solved(self, folds: list[Array]) -> Array:
        settings, (count, bins) = self.settings, self.training.truths.shape
        products = np.concatenate([self._without(fold) for fold in folds])
        shape = (len(folds), len(self.products))
        if settings.method == "least_squares":
            return least_squares(products).coefficients.reshape(*shape, -1)
        count -= max(map(len, folds))
        freedom = count if settings.freedom == "samples" else min(bins, count)
        test = FTest(settings.f_in, settings.f_out, freedom, count)
        starts = np.concatenate([self._by_correlation(fold) for fold in folds])
        found = [_in_parts(products, first, test) for first in starts.T]
        rows = np.stack([row.coefficients for row in found], axis=1)
        if len(found) == 1:
            return rows.reshape(*shape, -1)
        # A candidate is good enough if the F-test could not tell it from the plain stepwise row.
        chi2 = np.stack([row.chi2 for row in found], axis=1)
        slack = settings.f_in * test.allowance(np.count_nonzero(rows[:, 0], axis=1))
        allowed = (chi2 <= (chi2[:, 0] * (1 + slack))[:, None]).reshape(*shape, -1)
        precision = np.sqrt(divide(1.0, self.training.noise().mean(axis=0)))[:, None, None]
        return np.array([
            own[np.arange(len(own)), d_optimal(own[..., :bins] * precision, good)]
            for own, good in zip(rows.reshape(*allowed.shape, -1), allowed, strict=True)
        ])  # fmt: skip

    def _without(self, fold: Array) -> Array:
        if not len(fold):
            return self.products
        rest = self.products - self._products(fold)
        # What only this fold had filled is now empty, whatever rounding has left of it.
        filled = np.einsum("pii->pi", rest) > 1e-12 * np.einsum("pii->pi", self.products)
        if not filled.all():
            rest *= filled[:, :, None] & filled[:, None, :]
        return np.asarray(rest)

    def _by_correlation(self, fold: Array) -> Array:
        """For each reco bin, the truth bins that it follows most closely, ``(m, candidates)``."""
        truths = np.delete(self.training.truths, fold, axis=0)
        recos = np.delete(self.training.recos, fold, axis=0)
        centred = truths - truths.mean(axis=0)
        closeness = divide(
            (recos - recos.mean(axis=0)).T @ centred, np.linalg.norm(centred, axis=0)
        )
        closeness[:, ~truths.any(axis=0)] = -np.inf
        return np.argsort(-closeness, axis=1, kind="stable")[:, : self.settings.candidates]


def inputs_of(training: Training, settings: Identification) -> Array:
    """The truths, with a last column of ones if there is an offset."""
    ones = np.ones((len(training), int(settings.offset)))
    return np.concatenate([training.truths, ones], axis=1)


def _in_parts(products: Array, first: Array, test: FTest) -> Rows:
    step = max(1, _CACHE_CELLS // products[0].size)
    parts = [
        stepwise(products[start : start + step], first[start : start + step], test)
        for start in range(0, len(products), step)
    ]
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))
