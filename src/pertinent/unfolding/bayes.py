"""D'Agostini's iterative Bayes, also known as Richardson-Lucy and MLEM."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide, numbers, require
from pertinent.core.errors import InputError, unknown
from pertinent.core.lazy import lazy
from pertinent.core.response import Response
from pertinent.core.response_input import vector
from pertinent.core.status import Status
from pertinent.core.whitening import times
from pertinent.unfolding.choice import Choice, Criterion, Path, check_criterion
from pertinent.unfolding.method import Method, Notes, Sensitivity, Solution, Solver, whole_number
from pertinent.unfolding.problem import Observed

MOST_ITERATIONS = 1_000_000
_CACHE_NUMBERS = 20_000
_CANDIDATES = np.array(sorted({round(2 ** (step / 3)) for step in range(25)}))
_REFUSAL = (
    "Negative bins drove a refolded bin to zero or below, where Bayes' theorem has no "
    "probabilities. Use fewer iterations, merge the negative bins, or use SmoothPrior or Tikhonov."
)


@dataclass(frozen=True, eq=False)
class IterativeBayes(Method):
    """`iterations` steps of Bayes' theorem; without a number, the criterion `choose` picks one.

    `start` is ``"simulation"``, ``"flat"`` (equal contents) or a spectrum. Errors are the exact
    derivative through all the steps.
    """

    setting = "iterations"

    iterations: int | None = None
    start: Literal["simulation", "flat"] | ArrayLike = "simulation"
    choose: Criterion = "error"

    def __post_init__(self) -> None:
        check_criterion(self.choose)
        if self.iterations is not None:
            self._set(iterations=whole_number(self.iterations, "iterations", MOST_ITERATIONS))
        if not isinstance(self.start, str):
            start = numbers(self.start, "the start")
            require(start >= 0, start, "the start", "A spectrum cannot be negative.")
            if not start.any():
                raise InputError("The start is all zeros, and a zero stays zero. Use 'flat'.")
            self._set(start=start)
        elif self.start not in ("simulation", "flat"):
            raise unknown("start", self.start, ("simulation", "flat"))

    @property
    def vectors_only(self) -> bool:
        return self.iterations is not None

    def prepare(self, response: Response) -> Solver:
        size = response.matrix.shape[1]
        if isinstance(self.start, str):
            start = np.ones(size) if self.start == "flat" else response.spectrum
        else:
            start = vector(self.start, response.truth_bins, size, "start's contents")
        return partial(self._solve, _Steps(response, start))

    def _solve(self, steps: "_Steps", observed: Observed) -> Solution:
        if self.iterations is not None:
            return steps.solution(observed.values, self.iterations)
        choice = Choice.of(_BayesPath(steps, observed.values), observed, self.choose)
        counts, data = choice.strength, observed.values
        groups = [
            (counts == n, steps.solution(data[counts == n], int(n))) for n in np.unique(counts)
        ]
        values, status = np.empty((len(data), len(steps.start))), np.zeros(len(data), dtype=int)
        for rows, part in groups:
            values[rows], status[rows] = part.values, 0 if part.status is None else part.status

        def differentiate() -> Array:
            jacobian = np.empty((*values.shape, data.shape[1]))
            for rows, part in groups:
                jacobian[rows] = part.jacobian
            return jacobian

        return Solution(
            values,
            differentiate,
            status,
            _REFUSAL,
            sensitivity=partial(steps.sensitivity, data[:1], int(counts[0])),
            notes=partial(choice.notes, "iterations", self.choose),
        )


class _Step(NamedTuple):
    """One step: `before` folds to `folded`, the data are `ratio` times that, and `after` is
    ``before × gain``."""

    before: Array
    folded: Array
    ratio: Array
    gain: Array
    after: Array


class _Steps:
    """The iteration for one response and start, with its derivatives."""

    def __init__(self, response: Response, start: Array) -> None:
        self.matrix, self.start, self.positive = response.matrix, start, response.positive
        efficiency = response.efficiency
        self.inverse = 1 / efficiency if efficiency.all() else divide(1.0, efficiency)

    def run(self, data: Array) -> Iterator[_Step]:
        """The steps, without end. The first has no batch axis before it meets the data."""
        before = self.start
        while True:
            folded = before.dot(self.matrix.T)
            if np.count_nonzero(folded) < folded.size:
                folded[folded == 0] = np.inf
            ratio = data / folded
            gain = ratio.dot(self.matrix)
            gain *= self.inverse
            after = before * gain
            yield _Step(before, folded, ratio, gain, after)
            before = after

    def solution(self, data: Array, count: int) -> Solution:
        """The result of `count` steps."""
        signed, broken = not self.positive or data.min() < 0, np.zeros(len(data), dtype=bool)
        for step in islice(self.run(data), count):
            if signed:
                broken |= step.folded.min(axis=-1) < 0
        return Solution(
            step.after,
            partial(self.jacobian, data, count),
            Status.BAD_DATA * broken if signed else None,
            _REFUSAL,
            sensitivity=partial(self.sensitivity, data[:1], count),
            notes=partial(Notes, {"iterations": count}),
        )

    def jacobian(self, data: Array, count: int) -> Array:
        """d(estimate)/d(data) after `count` steps, in batches that fit the cache."""
        rows = max(_CACHE_NUMBERS // self.matrix.size, 1)
        parts = [
            next(islice(self.jacobians(data[start : start + rows]), count - 1, None))
            for start in range(0, len(data), rows)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def jacobians(self, data: Array) -> Iterator[Array]:
        """d(estimate)/d(data) after each step."""
        if np.count_nonzero(data) < data.size:
            # The estimate vanishes around empty bins, and its derivative there is a limit.
            data = np.where(data == 0, 1e-20 * np.abs(data).max(axis=1, keepdims=True), data)
        matrix, jacobian = self.matrix, None
        shares = np.multiply(matrix.T, self.inverse[:, None], order="C")
        reco, truth = matrix.shape
        for step in self.run(data):
            direct = step.before[..., None] * shares
            direct *= (1 / step.folded)[..., None, :]
            if jacobian is None:
                jacobian = direct[None].repeat(len(data), axis=0)
            elif truth <= reco:
                carry = times(direct * -step.ratio[:, None], matrix)
                carry.reshape(len(data), -1)[:, :: truth + 1] += step.gain
                direct += carry @ jacobian
                jacobian = direct
            else:
                feedback = direct @ (step.ratio[..., None] * (matrix @ jacobian))
                jacobian = direct - feedback + step.gain[..., None] * jacobian
            yield jacobian

    def sensitivity(self, data: Array, count: int) -> Sensitivity:
        """d(estimate)/d(response), by going back through the steps."""
        steps = list(islice(self.run(data[0]), count))[::-1]

        def blocks() -> Iterator[tuple[Array, Array]]:
            later = np.eye(len(self.start))
            efficiency = np.zeros_like(later)
            for step in steps:
                by_truth = later * (step.before * self.inverse)
                by_reco = (by_truth @ self.matrix.T) * (-step.ratio / step.folded)
                yield by_reco, by_truth
                efficiency -= by_truth * step.gain
                later = later * step.gain + by_reco @ self.matrix
            yield np.zeros(self.matrix.T.shape), efficiency

        truths = np.array([*(step.before for step in steps), np.zeros(len(self.start))])
        recos = np.array([*(step.ratio for step in steps), np.ones(len(self.matrix))])
        return Sensitivity(truths, recos, blocks())


class _BayesPath(Path):
    def __init__(self, steps: _Steps, data: Array) -> None:
        self._steps, self._data, self.strengths = steps, data, _CANDIDATES
        values, usable, sound = [], [], np.ones(len(data), dtype=bool)
        wanted = set(_CANDIDATES.tolist())
        for count, step in enumerate(islice(steps.run(data), max(wanted)), 1):
            sound = sound & (step.folded.min(axis=-1) > 0)
            if count in wanted:
                values.append(step.after)
                usable.append(sound)
        self.usable = np.stack(usable, axis=1)
        # After a breakdown the numbers mean nothing, and must not disturb their neighbours' scores.
        self.values = np.where(self.usable[..., None], np.stack(values, axis=1), values[0][:, None])

    @lazy
    def roughness(self) -> Array:
        """The variance of the ratio to the start."""
        used = self._steps.start > 0
        return np.asarray(np.var(self.values[..., used] / self._steps.start[used], axis=-1))

    def jacobians(self) -> Iterator[Array]:
        counted = enumerate(islice(self._steps.jacobians(self._data), _CANDIDATES[-1]), 1)
        return (jacobian for count, jacobian in counted if count in _CANDIDATES)
