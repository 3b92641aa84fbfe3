"""Simulate a line with 10% statistical errors and a 20% normalisation error."""

from pathlib import Path

import numpy as np


def generate(folder: Path) -> None:
    rng = np.random.default_rng(0)
    x = np.linspace(1, 10, 40)
    y = (1 + x) * (1 + 0.2 * rng.normal() + 0.1 * rng.normal(size=len(x)))
    np.savetxt(folder / "line.csv", np.column_stack([x, y]), "%.5g", ",", header="x,y", comments="")


if __name__ == "__main__":
    generate(Path(__file__).parent)
