"""Simulate ROOT files of jets in transverse momentum and rapidity: data, and a simulation."""

from pathlib import Path

import numpy as np
import uproot

PT_EDGES = np.array([70, 80, 90, 100, 115, 130, 150, 170, 195, 220, 260, 300, 370, 450, 570, 700.0])
Y_EDGES = np.linspace(0, 2.4, 7)


def jets(count: int, slope: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """True and measured jets. A jet that the detector loses is NaN at reco level."""
    y = rng.uniform(0, 2.6, count)
    pt = 50 * rng.random(count) ** (-1 / (slope + 0.4 * y))
    seen = rng.random(count) < 0.95 - 0.05 * y
    resolution = np.hypot(0.06, 1.0 / np.sqrt(pt))
    return {
        "true_pt": pt,
        "true_y": y,
        "pt": np.where(seen, pt * rng.normal(1, resolution), np.nan),
        "y": np.abs(rng.normal(y, 0.06)),
    }


def generate(folder: Path) -> None:
    rng = np.random.default_rng(2)
    measured = jets(600_000, 2.7, rng)
    with uproot.recreate(folder / "data.root") as file:
        file["jets"] = np.histogram2d(measured["pt"], measured["y"], (PT_EDGES, Y_EDGES))

    # The simulation falls too steeply, and has a copy with its energy scale 1% higher.
    simulated = jets(2_000_000, 3.0, rng)
    simulated["pt_up"] = 1.01 * simulated["pt"]
    simulated["weight"] = rng.uniform(0.5, 1.5, len(simulated["pt"]))
    branches = {name: column.astype(np.float32) for name, column in simulated.items()}
    with uproot.recreate(folder / "simulation.root", compression=None) as file:
        file.mktree("jets", {name: column.dtype for name, column in branches.items()})
        file["jets"].extend(branches)


if __name__ == "__main__":
    generate(Path(__file__).parent)
