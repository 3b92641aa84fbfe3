"""Pseudo-experiments in chunks, here or on workers, with the same numbers either way."""

import pickle
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pertinent.core.errors import InputError
from pertinent.toys.experiment import Experiment
from pertinent.toys.tally import Tally

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from pertinent.toys.checkpoints import Checkpoints

_WANTED_CHUNKS = 256
_FEWEST_ROWS = 32
_MOST_NUMBERS = 500_000
_MOST_WAITING_CHUNKS = 512
_MOST_WAITING_BYTES = 2**28

# Until glibc has seen a block this large freed, it hands each batch's arrays back to the system and
# faults them in again, which is a third of an ensemble's time. The block itself is never touched.
np.empty(2**24, np.uint8)

_Finished = Generator[tuple[int, Tally], None, None]


@dataclass(frozen=True)
class Plan:
    """How `count` pseudo-experiments are cut up. Nothing in it depends on who runs them.

    Each batch has a random stream of its own. A chunk is `rows` of them in whole batches, and is
    what a worker is given and a checkpoint holds. The first `keep` are kept one by one.
    """

    count: int
    seed: int
    batch: int
    rows: int
    keep: int

    @classmethod
    def of(cls, count: int, seed: int, batch: int, quantities: int, keep: int) -> "Plan":
        """The plan for an experiment that estimates so many `quantities`."""
        rows = min(max(count // _WANTED_CHUNKS, _FEWEST_ROWS), _MOST_NUMBERS // quantities)
        return cls(count, seed, batch, batch * max(1, -(-rows // batch)), keep)

    @property
    def chunks(self) -> int:
        """The number of chunks."""
        return -(-self.count // self.rows)

    def span(self, chunk: int) -> range:
        """The numbers of the pseudo-experiments in a chunk."""
        return range(chunk * self.rows, min((chunk + 1) * self.rows, self.count))


def run_chunk(experiment: Experiment, plan: Plan, chunk: int) -> Tally:
    """One chunk, which is all that a worker does."""
    span, outcomes = plan.span(chunk), []
    for first in span[:: plan.batch]:
        stream = np.random.SeedSequence(plan.seed, spawn_key=(first // plan.batch,))
        size = min(plan.batch, span.stop - first)
        outcomes.append(experiment.run(size, np.random.default_rng(stream)))
    return Tally.of(outcomes, np.asarray(experiment.truth), max(plan.keep - span.start, 0))


def run(
    experiment: Experiment,
    plan: Plan,
    executor: "Executor | None" = None,
    checkpoints: "Checkpoints | None" = None,
    progress: Callable[[int, int], None] | None = None,
) -> Tally:
    """The whole plan. Chunks are added up in their own order, whichever finishes first."""
    if executor is None:
        finished = _here(experiment, plan, checkpoints)
    else:
        finished = _elsewhere(experiment, plan, checkpoints, executor)
    early: dict[int, Tally] = {}
    total, added, done, estimates, errors = None, 0, 0, [], []
    try:
        for chunk, tally in finished:
            early[chunk] = tally
            while added in early:
                tally = early.pop(added)
                total = tally if total is None else total.joined(tally)
                if len(tally.estimates) or not added:
                    estimates.append(tally.estimates)
                    errors.append(tally.errors)
                added += 1
            done += len(plan.span(chunk))
            if progress is not None:
                progress(done, plan.count)
    finally:
        finished.close()
    assert total is not None
    return total._replace(estimates=np.concatenate(estimates), errors=np.concatenate(errors))


def _here(experiment: Experiment, plan: Plan, checkpoints: "Checkpoints | None") -> _Finished:
    for chunk in range(plan.chunks):
        tally = None if checkpoints is None else checkpoints.load(chunk)
        if tally is None:
            tally = run_chunk(experiment, plan, chunk)
            if checkpoints is not None:
                checkpoints.save(chunk, tally)
        yield chunk, tally


def _elsewhere(
    experiment: Experiment, plan: Plan, checkpoints: "Checkpoints | None", executor: "Executor"
) -> _Finished:
    from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

    cargo: Any = experiment
    window = _MOST_WAITING_CHUNKS
    if not isinstance(executor, ThreadPoolExecutor):
        cargo = _Parcel(experiment)
        window = max(8, min(window, _MOST_WAITING_BYTES // len(cargo.packed)))
    running: dict[Future[Tally], int] = {}
    following = 0
    try:
        while running or following < plan.chunks:
            # The window starts at the oldest chunk, so that a straggler cannot let results pile up.
            if following < min(plan.chunks, next(iter(running.values()), following) + window):
                stored = None if checkpoints is None else checkpoints.load(following)
                if stored is None:
                    running[executor.submit(_unpacked_chunk, cargo, plan, following)] = following
                else:
                    yield following, stored
                following += 1
                continue
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                chunk, tally = running.pop(future), future.result()
                if checkpoints is not None:
                    checkpoints.save(chunk, tally)
                yield chunk, tally
    finally:
        for future in running:
            future.cancel()


def _unpacked_chunk(cargo: Any, plan: Plan, chunk: int) -> Tally:
    return run_chunk(cargo.opened() if isinstance(cargo, _Parcel) else cargo, plan, chunk)


class _Parcel:
    """An experiment on its way to another process: packed once, lambdas and closures included."""

    def __init__(self, experiment: Experiment) -> None:
        import cloudpickle

        try:
            self.packed: bytes = cloudpickle.dumps(experiment)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"The analysis cannot be sent to other processes ({error}). Let the model hold no "
                "open files or locks, or use a ThreadPoolExecutor."
            ) from error

    def opened(self) -> Any:
        return pickle.loads(self.packed)  # noqa: S301  (our own bytes, never a file's)
