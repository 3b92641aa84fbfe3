"""Three classes of events in two variables, of which the first has them correlated."""

from pathlib import Path

import numpy as np

CLASSES = {  # centres and widths
    "first": ((0.0, 0.0), (1.0, 1.0)),
    "second": ((1.2, 1.0), (1.0, 1.2)),
    "third": ((-1.0, 1.0), (1.3, 0.9)),
}


def simulate(rho, count, rng):
    """`count` events of each class, with the correlation `rho` in the first."""
    events = {}
    for name, (centre, width) in CLASSES.items():
        own = rho if name == "first" else 0.0
        mixing = np.array([[1, own], [0, np.sqrt(1 - own**2)]])
        events[name] = centre + rng.standard_normal((count, 2)) @ mixing * width
    return events


def generate(folder: Path) -> None:
    """Templates of a million events each, and one experiment of about 900, on 20 × 20 bins."""
    rng, edges = np.random.default_rng(2004), np.linspace(-4, 4, 21)
    templates = {
        name: np.histogramdd(events, (edges, edges))[0]
        for name, events in simulate(0.6, 1_000_000, rng).items()
    }
    counts = rng.poisson(sum(300 * each / each.sum() for each in templates.values()))
    np.savez_compressed(folder / "classes.npz", counts=counts, edges=edges, **templates)
