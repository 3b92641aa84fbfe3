"""Run the benchmarks, print their tables, and put them into the manual.

    python -m benchmarks.runner speed [AREA ...] [--seed N] [--no-write]
    python -m benchmarks.runner validation [AREA ...]

Each area runs in a process of its own. The exit status is 1 if a target is missed.
"""

import argparse
import compileall
import multiprocessing
import os
import platform
import re
import secrets
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from benchmarks.harness import SHARED, Figure, Race, peak_megabytes, timed

ROOT = Path(__file__).resolve().parents[1]
PAGES = {"speed": ROOT / "docs/performance.md", "validation": ROOT / "docs/validation.md"}
HEADERS = {
    "speed": ("job", "size", "ours", "peer", "its time", "speed-up", "target", "MB", "verdict"),
    "validation": ("what", "published or required", "ours", "verdict"),
}
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def duration(seconds: float) -> str:
    """Three digits, in a unit that suits them."""
    scale, unit = (
        (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 9.995e-4 else (1e6, "µs")
    )
    return f"{seconds * scale:.3g} {unit}"


def times(ratio: float) -> str:
    """A ratio to two digits."""
    return f"{float(f'{ratio:.2g}'):,g}×"


def race_row(race: Race) -> tuple[str, ...]:
    """Time both sides, compare their answers, and judge."""
    ours, our_answer = timed(race.ours, least=2)  # Numba compiles once after installing
    theirs, their_answer = timed(race.theirs)
    if max(ours, theirs) < 0.5:  # a second round, so that a busy moment cannot hit one side alone
        ours, theirs = min(ours, timed(race.ours, 0.2)[0]), min(theirs, timed(race.theirs, 0.2)[0])
    megabytes = peak_megabytes(race.ours)
    faults = {
        "answers differ": not race.agree(our_answer, their_answer),
        "too slow": theirs / ours < race.target,
        "too much memory": megabytes > (race.most_megabytes or float("inf")),
    }
    missed = ", ".join(fault for fault, found in faults.items() if found)
    limit = f" of {race.most_megabytes:g}" if race.most_megabytes else ""
    return (
        race.job,
        race.size,
        duration(ours),
        race.peer,
        duration(theirs),
        times(theirs / ours),
        times(race.target),
        f"{megabytes:.{0 if megabytes >= 10 else 1}f}{limit}",
        f"**{missed}**" if missed else "met",
    )


def figure_row(figure: Figure) -> tuple[str, ...]:
    """A figure beside what it should be."""
    verdict = "no target" if figure.met is None else "met" if figure.met else "**missed**"
    return figure.what, figure.expected, figure.ours, verdict


def line(cells: tuple[str, ...]) -> str:
    """One row of a Markdown table."""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def machine() -> str:
    """The processor and the versions that the times belong to."""
    import numpy
    import scipy

    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"{named[1] if named else platform.machine()}, Python {platform.python_version()}, "
        f"NumPy {numpy.__version__}, SciPy {scipy.__version__}"
    )


def measure(kind: str, area: str, seed: int) -> tuple[str, int]:
    """One area's section of the page, and the number of targets that it missed."""
    import numpy as np

    module = import_module(f"benchmarks.{kind}.{area}")
    summary = (module.__doc__ or "").strip().split("\n\n")[0]
    lines = [f"## {area.replace('_', ' ').capitalize()}", "", summary, ""]
    lines += [line(HEADERS[kind]), "|---" * len(HEADERS[kind]) + "|"]
    print("\n" + "\n".join(lines), flush=True)
    rows = (
        map(race_row, module.races(np.random.default_rng(seed)))
        if kind == "speed"
        else map(figure_row, module.figures())
    )
    missed = 0
    for row in rows:
        missed += row[-1].startswith("**")
        lines.append(line(row))
        print(lines[-1], flush=True)
    if kind == "speed":
        lines += ["", f"Seed {seed}; {machine()}."]
    return "\n".join(lines), missed


def with_section(page: str, area: str, section: str, areas: list[str]) -> str:
    """The page with the section of `area` replaced, and those of vanished areas dropped."""
    preamble, *parts = re.split(r"^<!-- generated: (\w+) -->\n", page, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True)) | {area: section}
    kept = (f"<!-- generated: {a} -->\n{sections[a].strip()}\n" for a in areas if a in sections)
    return "\n".join([preamble.rstrip() + "\n", *kept])


def main() -> int:
    """Run what the command line asks for."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("kind", choices=PAGES)
    parser.add_argument("areas", nargs="*", metavar="AREA")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(1_000_000))
    parser.add_argument("--no-write", action="store_true", help="leave the manual as it is")
    asked = parser.parse_args()
    files = (ROOT / "benchmarks" / asked.kind).glob("[!_]*.py")
    entry = "def races(" if asked.kind == "speed" else "def figures("
    areas = sorted(file.stem for file in files if entry in file.read_text(encoding="utf-8"))
    if strange := set(asked.areas) - set(areas):
        parser.error(f"no area {', '.join(strange)}; choose from {', '.join(areas)}")
    if not SHARED.is_dir():
        print(f"{SHARED} is absent: rows that need it are left out, and the manual is not written.")
    os.environ.update(dict.fromkeys(THREADS, "1"))
    compileall.compile_dir(ROOT / "src", quiet=1)
    failures = []
    for area in asked.areas or areas:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            job = pool.submit(measure, asked.kind, area, asked.seed)
            if (error := job.exception()) is not None:
                traceback.print_exception(error)
                failures.append(f"{area} did not finish")
                continue
        section, missed = job.result()
        if missed:
            failures.append(f"{area} missed {missed}")
        if SHARED.is_dir() and not asked.no_write:
            page = PAGES[asked.kind]
            text = with_section(page.read_text(encoding="utf-8"), area, section, areas)
            page.write_text(text, encoding="utf-8")
    print("\n" + ("; ".join(failures) or "Every target is met."))
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
