"""Tunes, template fits and identified responses through `pertinent run`, which also checks its
input and writes `result.json`. The peer is a script that loads the same arrays and runs what the
job's own table has as its peer."""

import inspect
import tempfile
from pathlib import Path

import numpy as np

import pertinent as pt
from benchmarks import template_peers
from benchmarks.harness import Command, Race
from benchmarks.speed import training, tuning
from benchmarks.speed.command import run
from benchmarks.three_classes import counted, grid, simulate
from pertinent.toys import blobel, blobel_training

TUNE = """
[data]
file = "in.npz"
values = "data"
covariance = "covariance"
smearing = "smearing"
[universes]
parameters = "in.npz:throws"
predictions = "in.npz:predictions"
centre = 0
sigma = 1
[fit]
model = "universes"
"""

TEMPLATES = """
[data]
file = "in.npz"
values = "counts"
counts = true
[fit.model]
kind = "templates"
histograms = { a = "in.npz:a", b = "in.npz:b", c = "in.npz:c" }
"""

IDENTIFY = """
[identify]
truths = "in.npz:truths"
recos = "in.npz:recos"
"""


def _script(folder, imports, code, call):
    """A program that holds the source of `code`, and prints `call` on the arrays `d`."""
    lines = ["import sys", "import numpy as np", imports, inspect.getsource(code)]
    lines += ["d = np.load(sys.argv[1])", f"print(*np.ravel({call}))"]
    return Command("-c", "\n".join(lines), folder / "in.npz")


def _stored(folder, name):
    return pt.read(folder / "out/result.json")[name]


def _same_values(folder, within):
    def agree(_, theirs):
        best = _stored(folder, "fit")
        gaps = list(best.values.values()) - np.fromstring(theirs, sep=" ")
        return bool(np.all(np.abs(gaps) < within * np.array(list(best.errors.values()))))

    return agree


def _tune(folder, rng, bins, size, count):
    names = ("throws", "predictions", "data", "covariance", "smearing")
    arrays = tuning.problem(rng, bins, size, count)
    np.savez(folder / "in.npz", **dict(zip(names, arrays, strict=True)))
    imports = "from scipy.linalg import cho_factor, cho_solve"
    theirs = _script(folder, imports, tuning.bare, "bare(**d)[0]")
    shape = f"{bins:,} bins, {size} parameters, {count:,} universes"
    ours, agree = run(folder, TUNE), _same_values(folder, 1e-4)
    return Race("Tune", shape, ours, "bare linear algebra", theirs, agree, 1 / 3)


def _templates(folder, rng, events, bins):
    templates = pt.Templates.from_events(events, grid(bins), statistics=False)
    shapes = dict(zip("abc", templates.shapes, strict=True))
    np.savez(folder / "in.npz", counts=counted(templates, rng).values, **shapes)
    call = "hand_written(d['counts'], np.array([d[k] for k in 'abc']))[0]"
    theirs = _script(folder, "", template_peers, call)
    ours, agree = run(folder, TEMPLATES), _same_values(folder, 0.1)
    return Race("Template fit", f"{bins}×{bins} bins", ours, "iminuit", theirs, agree)


def _identification(folder, rng, reco, true, pairs):
    edges = np.linspace(0, 2, true + 1)
    shapes = blobel.contents(blobel_training.draw_parameters(pairs, rng), edges)
    expected = blobel_training.EVENTS * max(reco / 70, 1) * shapes
    matrix = blobel.response_matrix(edges, np.linspace(0, 2, reco + 1))
    truths, recos = rng.poisson(expected).astype(float), rng.poisson(expected @ matrix.T)
    np.savez(folder / "in.npz", truths=truths, recos=recos)
    call = "[plain_row(t, row) for t in [d['truths']] for row in d['recos'].T]"

    def agree(_, theirs):
        gap = _stored(folder, "identify").matrix - np.fromstring(theirs, sep=" ").reshape(reco, -1)
        return np.mean((truths @ gap.T) ** 2) < recos.mean()

    theirs = _script(folder, "", training.plain_row, call)
    job, size = "Identify a response, validated", f"{reco} × {true}, {pairs:,} pairs"
    return Race(job, size, run(folder, IDENTIFY), "one lstsq stepwise", theirs, agree, 1 / 3)


def races(rng):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for shape in ((11, 5, 100), (69, 53, 380), (700, 100, 2000)):
            yield _tune(folder, rng, *shape)
        events = simulate(0.3, 1_000_000, rng)
        for bins in (5, 20, 64):
            yield _templates(folder, rng, events, bins)
        for shape in ((20, 6, 40), (70, 12, 100), (200, 40, 500)):
            yield _identification(folder, rng, *shape)
