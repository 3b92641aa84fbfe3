"""The command against the script that one would write in its place. Each side starts Python, reads
the same files and prints its answer; ours also checks the input, profiles up to 20,000 values and,
for `run`, writes `result.json`."""

import re
import tempfile
from pathlib import Path

import numpy as np

import pertinent as pt
from benchmarks.harness import Command, Race
from pertinent.toys import blobel

# The normalisation is a nuisance parameter, which avoids the puzzle and any dense matrix.
CURVE_FIT = """
import sys
import numpy as np
from scipy.optimize import curve_fit
x, y, error = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
def model(_, a, tau, n):
    return np.append((1 + 0.05 * n) * a * np.exp(-x / tau), n)
best, covariance = curve_fit(model, None, np.append(y, 0), [8, 1, 0], np.append(error, 1), True)
print(best[1], covariance[1, 1] ** 0.5)
"""

AND_PLOT = """
from matplotlib.figure import Figure
figure, fitted = Figure(layout="constrained"), model(None, *best)[:-1]
top, bottom = figure.subplots(2, sharex=True)
top.errorbar(x, y, error, fmt=".")
top.plot(x, fitted)
bottom.plot(x, (y - fitted) / error, ".")
figure.savefig(sys.argv[1] + ".svg")
"""

BSSUNFOLD = """
import sys
import numpy as np
from bssunfold.core import ssr_ne
x, y, _ = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
print(*ssr_ne(x, y)[1])
"""

SMOOTH = """
[smooth]
x = "decay.csv:x"
y = "decay.csv:y"
"""

PYUNFOLD = """
import sys
import numpy as np
from pyunfold import iterative_unfold
data = np.loadtxt(sys.argv[1] + "/data.csv", delimiter=",", skiprows=1)[:, 2]
simulation = np.load(sys.argv[1] + "/simulation.npz")
matched, made = simulation["matched"], simulation["generated"]
efficiency = matched.sum(axis=0) / made
result = iterative_unfold(
    data, np.sqrt(data), matched / made, np.sqrt(matched) / made, efficiency,
    np.sqrt(efficiency * (1 - efficiency) / made), prior=made / made.sum(),
    ts_stopping=0, max_iter=4,
)
print(*result["unfolded"])
"""

UNFOLD = """
[data]
file = "data.csv"
counts = true
[response]
matched = "simulation.npz:matched"
generated = "simulation.npz:generated"
[unfold]
method = { kind = "IterativeBayes", iterations = 4 }
"""

MINUIT_TOYS = """
import sys
import numpy as np
from iminuit import Minuit
from iminuit.cost import LeastSquares
x, y, error = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
def model(x, a, tau):
    return a * np.exp(-x / tau)
def fit(y, start):
    minuit = Minuit(LeastSquares(x, y, error, model), *start)
    minuit.strategy = 0
    minuit.migrad().hesse()
    return [*minuit.values, *minuit.errors]
truth, rng = fit(y, (8, 1))[:2], np.random.default_rng(0)
toys = [fit(rng.normal(model(x, *truth), error), truth) for _ in range(int(sys.argv[2]))]
print(np.std(toys, axis=0)[1])
"""

TOYS = """
[data]
file = "decay.csv"
[fit]
model = "a * exp(-x / tau)"
start = { a = 8, tau = 1 }
[ensemble]
n = %d
"""


def decay(folder, size, rng):
    x = np.linspace(0, 5, size)
    table = np.column_stack([x, rng.normal(10 * np.exp(-x / 2), 0.2), np.full(size, 0.2)])
    np.savetxt(folder / "decay.csv", table, "%.7g", ",", header="x,y,error", comments="")
    return folder / "decay.csv"


def same_lifetime(ours, theirs):
    value, error = map(float, re.search(r"tau +(\S+) ± (\S+)", ours).groups())
    their_value, their_error = map(float, theirs.split())
    return abs(value - their_value) < 0.1 * error and abs(error / their_error - 1) < 0.06


def run(folder, text):
    (folder / "analysis.toml").write_text(text)
    return Command("-m", "pertinent", "run", folder, "--no-report")


def simulate(folder, reco, true, rng):
    truth_edges, edges = np.linspace(0, 2, true + 1), np.linspace(0, 2, reco + 1)
    shares = blobel.contents(edges=truth_edges)
    expected = blobel.response_matrix(truth_edges, edges) * shares
    matched = rng.poisson(1e7 * expected)
    generated = matched.sum(axis=0) + rng.poisson(1e7 * (shares - expected.sum(axis=0)))
    np.savez(folder / "simulation.npz", matched=matched, generated=generated)
    table = np.column_stack([edges[:-1], edges[1:], rng.poisson(1e5 * expected.sum(axis=1))])
    np.savetxt(folder / "data.csv", table, "%.9g", ",", header="low,high,counts", comments="")


def races(rng):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def stored(name):
            return pt.read(folder / "out/result.json")[name]

        for size in (30, 3000, 300_000):
            file = decay(folder, size, rng)
            options = ("a * exp(-x / tau)", "--norm", "0.05", "-s", "a=8", "-s", "tau=1")
            yield Race(
                "`pertinent fit`, with a normalisation error",
                f"{size:,} points",
                Command("-m", "pertinent", "fit", file, *options),
                "`loadtxt` and `curve_fit`",
                Command("-c", CURVE_FIT, file),
                same_lifetime,
            )
            if size < 10_000:
                yield Race(
                    "… and its report, of at least five pictures",
                    f"{size:,} points",
                    Command("-m", "pertinent", "fit", file, *options, "-o", folder / "out"),
                    "the same, and one bare picture",
                    Command("-c", CURVE_FIT + AND_PLOT, file),
                    same_lifetime,
                    target=1 / 3,
                )
        for size in (100, 500):
            truth = 10 * np.exp(-np.linspace(0, 5, size) / 2)
            yield Race(
                "`pertinent run`, a sign-simplicity curve",
                f"{size:,} points",
                run(folder, SMOOTH),
                "bssunfold",
                Command("-c", BSSUNFOLD, decay(folder, size, rng)),
                lambda _, theirs, truth=truth: (
                    np.std(stored("smooth").values - truth)
                    <= 1.25 * np.std(np.fromstring(theirs, sep=" ") - truth)
                ),
            )
        for reco, true in ((20, 10), (60, 30), (200, 100)):
            simulate(folder, reco, true, rng)
            yield Race(
                "`pertinent run`, four Bayes iterations",
                f"{reco} × {true}",
                run(folder, UNFOLD),
                "PyUnfold",
                Command("-c", PYUNFOLD, folder),
                lambda _, theirs: np.allclose(
                    stored("unfold").values, np.fromstring(theirs, sep=" ")
                ),
            )
        file = decay(folder, 50, rng)
        for count in (1000, 10_000):
            yield Race(
                "`pertinent run`, a fit and its ensemble",
                f"{count:,} toys",
                run(folder, TOYS % count),
                "iminuit",
                Command("-c", MINUIT_TOYS, file, count),
                lambda _, theirs: abs(stored("ensemble").spread[1] / float(theirs) - 1) < 0.13,
            )
