"""Repeat an analysis on pseudo-data, to see whether its errors can be believed."""

import operator
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pertinent.core.arrays import Seed
from pertinent.core.errors import InputError, unknown
from pertinent.core.measurement import Measurement
from pertinent.toys import runner
from pertinent.toys.experiment import Experiment
from pertinent.toys.result import Ensemble
from pertinent.toys.verdict import judged

if TYPE_CHECKING:
    from concurrent.futures import Executor

MOST_EXPERIMENTS = 10**12
_KEPT_NUMBERS = 2_000_000


def ensemble(
    result: Any,
    n: int = 1000,
    *,
    truth: Any = None,
    rng: Seed = None,
    executor: "Executor | None" = None,
    checkpoint: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    keep: int | None = None,
    batch_size: int | None = None,
    fractions: bool = False,
    **options: Any,
) -> Ensemble:
    """Repeat the analysis behind a `Fit` or an `Unfolded` on `n` sets of pseudo-data.

    The data are drawn about `truth`, by default the result itself. It and any further `options`
    go to ``result.experiment``. A seed `rng` gives the same numbers with any `executor`, or none.
    Finished chunks are kept in the folder `checkpoint`, and the same call goes on from them.
    ``progress(done, n)`` is called after each chunk. The estimates of the first `keep`
    pseudo-experiments are kept, by default two million numbers; the figures are those of all.
    `batch_size` is how many are solved at once, and is the least that a worker is given.
    With `fractions`, a template fit's fractions are studied beside its parameters.
    """
    count = _whole(n, "the number of pseudo-experiments", 1)
    if checkpoint is not None and rng is None:
        raise InputError("A run can go on from a checkpoint only with a seed. Give rng=0, say.")
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(
            f"The executor must be a concurrent.futures.Executor, not {executor!r}. "
            "For four processes, give ProcessPoolExecutor(4)."
        )
    if executor is not None and hasattr(executor, "get_executor"):  # a Dask client
        executor = executor.get_executor(pure=False)
    experiment = _experiment(result, truth, options)
    if fractions:
        from pertinent.fitting.template_fractions import WithFractions

        experiment = WithFractions(experiment, result)
    size = len(experiment.names)
    if not size:
        raise InputError("Every parameter is fixed, so there is nothing to estimate. Free one.")
    batch = experiment.batch_size if batch_size is None else _whole(batch_size, "batch_size", 1)
    kept = min(count, _KEPT_NUMBERS // size if keep is None else _whole(keep, "keep", 0))
    plan = runner.Plan.of(count, seed_of(rng), int(batch), size, kept)
    stored = None
    if checkpoint is not None:
        from pertinent.toys.checkpoints import Checkpoints

        stored = Checkpoints(Path(checkpoint), experiment, plan, (result, truth, options))
    study = Ensemble.of(
        runner.run(experiment, plan, executor, stored, progress),
        experiment.names,
        np.asarray(experiment.truth),
        seed=plan.seed,
        keep=kept,
        regularised=isinstance(result, Measurement),
    )
    study = judged(study, getattr(experiment, "adaptive", False))
    return study.changed(findings=(*study.findings, *getattr(experiment, "findings", ())))


def seed_of(rng: Seed) -> int:
    """The whole number from which all the random streams of a run follow."""
    if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(rng).integers(2**53))
    return _whole(rng, "the seed", 0, 2**128)


def _experiment(result: Any, truth: Any, options: dict[str, Any]) -> Experiment:
    if not hasattr(result, "experiment"):
        raise InputError(
            f"An ensemble repeats a Fit or an Unfolded, not a {type(result).__name__}. "
            "Give it what fit or unfold returned."
        )
    if options:
        from inspect import signature

        taken = list(signature(result.experiment).parameters)
        if "options" in taken:  # a fit hands them on
            from pertinent.fitting.experiment import FitExperiment

            taken = list(signature(FitExperiment).parameters)[1:]
        own = [name for name in signature(ensemble).parameters if name != "options"]
        for name in options.keys() - set(taken):
            raise unknown("option", name, dict.fromkeys([*own[1:], *taken]))
    experiment: Experiment = result.experiment(truth, **options)
    return experiment


def _whole(given: Any, what: str, least: int, most: int = MOST_EXPERIMENTS) -> int:
    try:
        number = (
            int(given) if isinstance(given, float) and given % 1 == 0 else operator.index(given)
        )
    except TypeError:
        number = least - 1
    if not least <= number <= most:
        raise InputError(
            f"Give {what} as a whole number from {least} to {most:.0e}, not {given!r}."
        )
    return number
