"""What a benchmark module yields: races against a peer, and figures against a target."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass(frozen=True)
class Race:
    """One job, done by Pertinent and by a peer. Modules in `speed` yield them from `races(rng)`.

    `agree(ours, theirs)` compares the two answers. `target` is the least acceptable value of the
    peer's time over ours: 2 asks for twice the speed, 1/3 allows three times the bare formula.
    """

    job: str
    size: str
    ours: Callable[[], Any]
    peer: str
    theirs: Callable[[], Any]
    agree: Callable[[Any, Any], bool]
    target: float = 1.0
    most_megabytes: float | None = None


@dataclass(frozen=True)
class Figure:
    """One measured number. Modules in `validation` yield them from `figures()`."""

    what: str
    expected: str
    ours: str
    met: bool


def timed(job: Callable[[], Any], budget: float = 0.5) -> tuple[float, Any]:
    """The shortest time of as many calls as fit in `budget` seconds, and the answer."""
    best, spent, calls = float("inf"), 0.0, 0
    # The first call may pay for imports or compilation, so it stands alone only if it is long.
    while spent < budget or (calls < 3 and spent < 20 * budget):
        start = time.perf_counter()
        answer = job()
        elapsed = time.perf_counter() - start
        best, spent, calls = min(best, elapsed), spent + elapsed, calls + 1
    return best, answer


def peak_megabytes(job: Callable[[], Any]) -> float:
    """The most memory that Python and NumPy held at once during `job`."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
