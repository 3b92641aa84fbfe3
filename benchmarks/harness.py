"""What a benchmark module yields: races against a peer, and figures against a target."""

import subprocess
import sys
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
    """One measured number. Modules in `validation` yield them from `figures()`.

    `met` is None for a figure that has no target.
    """

    what: str
    expected: str
    ours: str
    met: bool | None


def timed(job: Callable[[], Any], budget: float = 0.5, least: int = 1) -> tuple[float, Any]:
    """The shortest time of as many calls as fit in `budget` seconds, and the answer."""
    best, spent, calls = float("inf"), 0.0, 0
    # The first call may pay for imports or compilation, so it stands alone only if it is long.
    while spent < budget or calls < least or (calls < 3 and spent < 20 * budget):
        start = time.perf_counter()
        answer = job()
        elapsed = time.perf_counter() - start
        best, spent, calls = min(best, elapsed), spent + elapsed, calls + 1
    return best, answer


def peak_megabytes(job: Callable[[], Any]) -> float:
    """The most memory that Python and NumPy held at once during `job`."""
    if isinstance(job, Command):
        return job.megabytes()
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


class Command:
    """A command line as one side of a race. Calling it returns what it printed.

    ``Command("-m", "pertinent", "--help")`` runs this Python with those arguments.
    """

    def __init__(self, *arguments: str | Path) -> None:
        self.line = [sys.executable, *map(str, arguments)]

    def __call__(self) -> str:
        return subprocess.run(self.line, check=True, stdout=subprocess.PIPE, text=True).stdout

    def megabytes(self) -> float:
        """The peak resident size of the process."""
        # A child starts with its parent's peak, so a small process stands between us and it.
        probe = (
            "import resource, subprocess, sys;"
            "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        unit = 1 if sys.platform == "darwin" else 1024
        return int(Command("-c", probe, *self.line)()) * unit / 1e6
