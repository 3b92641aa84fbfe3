"""Simulate the demo's input: a measured histogram, and the events of a detector simulation."""

from pathlib import Path

import numpy as np

from pertinent.toys import blobel

# The simulation has the wrong spectrum, as a real one does: its peaks are wider and misplaced.
SIMULATED = (1.5, 9, 4, 0.4, 0.85, 1.45, 2, 0.26, 0.26)


def generate(folder: Path) -> None:
    rng = np.random.default_rng(1)
    seen = blobel.detect(blobel.generate(blobel.NOMINAL, rng.poisson(50_000), rng), rng)
    edges = np.linspace(0, 2, 51)
    table = np.column_stack([edges[:-1], edges[1:], np.histogram(seen, edges)[0]])
    np.savetxt(folder / "measured.csv", table, "%g", ",", header="low,high,counts", comments="")

    true = blobel.generate(SIMULATED, 500_000, rng)
    np.savez(folder / "simulation.npz", true=true, reco=blobel.detect(true, rng))


if __name__ == "__main__":
    generate(Path(__file__).parent)
