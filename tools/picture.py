"""Draw the README's picture: the demo's unfolding, Peelle's puzzle, and an ensemble of it."""

import io
import tempfile
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from PIL import Image

import pertinent as pt
from pertinent.analysis import examples
from pertinent.analysis.context import Context, Settings
from pertinent.analysis.document import load
from pertinent.plot.canvas import BLUE, GREY, INK, ORANGE, Abscissa
from pertinent.toys import blobel

TARGET = Path(__file__).resolve().parents[1] / "docs" / "picture.png"
STYLE = {
    "font.size": 10,
    "axes.titlesize": 11.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
}


def results(example, *steps):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        examples.write(example, folder)
        context = Context(load(folder / "analysis.toml"), Settings(folder))
        return [context.result(step) for step in steps]


def unfolding(ax):
    data, spectrum = results("demo", "data", "unfold")
    place, edges = Abscissa.of(spectrum), np.linspace(0, 2, 201)
    seen, unit = Abscissa.of(data), 1000 * spectrum.bins.volumes
    seen.line(ax, data.values / (1000 * data.bins.volumes), color=GREY, label="measured")
    truth = 50 * blobel.contents(edges=edges) / np.diff(edges)
    ax.plot((edges[1:] + edges[:-1]) / 2, truth, color=BLUE, label="truth")
    values, ends = spectrum.values / unit, np.array(spectrum.interval()) / unit
    ax.vlines(place.x, *ends, color=INK, linewidth=1)
    place.points(ax, values, label="unfolded", markersize=3.5)
    ax.set(title="Unfold", xlabel="x", ylabel="1000 events per unit x", xlim=(0, 2), ylim=(0, None))
    ax.legend()


def puzzle(left, right):
    data, best = results("puzzle", "data", "line")
    biased, place = pt.fit(data, best.model, covariance="published"), Abscissa.of(data)
    toys = pt.compare_estimators(best, 10_000, rng=0).ensembles
    place.points(left, data.values, data.errors, label="data", markersize=3, elinewidth=0.5)
    for fit, label, colour in ((best, "Pertinent", BLUE), (biased, "the usual χ² fit", ORANGE)):
        place.line(left, fit.prediction, color=colour, linewidth=2, label=label)
        study = toys[fit.setup.covariance]
        counts, edges = np.histogram(study.estimates[:, 1] / study.truth[1], 60, (0, 1.8))
        label = f"{study.coverage[1]:.0%} covered"
        right.stairs(counts, edges, fill=True, color=colour, alpha=0.7, label=label)
    left.set(title="Fit without Peelle's puzzle", xlabel="x", ylabel="y", ylim=(0, None))
    left.legend(loc="upper left")
    right.axvline(1, color=INK, linestyle="--", linewidth=1)
    right.set(title="Prove the error bars", xlabel="fitted / true slope", xlim=(0, 1.8))
    right.set_ylabel("pseudo-experiments")
    right.legend(loc="upper right", handlelength=1, borderaxespad=0)


if __name__ == "__main__":
    with style.context(STYLE):
        figure = Figure((12, 3.5), dpi=140, layout="constrained")
        first, *others = figure.subplots(1, 3, gridspec_kw={"wspace": 0.06})
        unfolding(first)
        puzzle(*others)
        figure.savefig(drawn := io.BytesIO())
    Image.open(drawn).convert("RGB").quantize(128).save(TARGET, optimize=True)
