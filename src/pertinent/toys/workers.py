"""The executors behind ``--jobs`` and ``--scheduler``."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from pertinent.core.errors import InputError

MOST_JOBS = 1024
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


@contextmanager
def workers(jobs: int = 1, scheduler: str | None = None) -> Iterator[Executor | None]:
    """An executor of `jobs` local processes, or of the Dask `scheduler`; None for one job."""
    if not 1 <= jobs <= MOST_JOBS:
        raise InputError(f"Give from 1 to {MOST_JOBS} jobs, not {jobs}. For more, use a scheduler.")
    if scheduler is not None:
        if jobs > 1:
            raise InputError("Give either --jobs, for this machine, or --scheduler, but not both.")
        with _dask(scheduler) as executor:
            yield executor
    elif jobs == 1:
        yield None
    else:
        import loky

        pool = loky.ProcessPoolExecutor(jobs, env=dict.fromkeys(_THREAD_LIMITS, "1"))
        try:
            yield pool
        except BaseException:
            pool.shutdown(kill_workers=True)
            raise
        pool.shutdown()


@contextmanager
def _dask(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'pertinent[cluster]'.") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Found no Dask scheduler at {address!r} ({error}). Give the address that it printed "
            "when it started, such as tcp://host:8786."
        ) from None
    with client:
        yield client.get_executor(pure=False)
