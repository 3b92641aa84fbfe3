"""Whole processes, with compiled bytecode."""

from benchmarks.harness import Command, Race

FIRST_FIT = """
import pertinent as pt
print(pt.fit(pt.Measurement([1, 2, 3], 0.1, x=[1, 2, 3]), "a + b * x"))
"""


def races(rng):
    yield Race(
        "`pertinent --help`",
        "",
        Command("-m", "pertinent", "--help"),
        "`import numpy`",
        Command("-c", "import numpy"),
        lambda ours, _: "Commands:" in ours,
        target=1 / 3,
    )
    yield Race(
        "`import pertinent`, a fit, and printing it",
        "3 points",
        Command("-c", FIRST_FIT),
        "`import scipy.optimize, scipy.stats`",
        Command("-c", "import scipy.optimize, scipy.stats"),
        lambda ours, _: "1.000 ± 0.071" in ours,
    )
