"""Simulate Blobel's problem: data, training pairs with spares, fine shapes, and test data."""

from pathlib import Path

import numpy as np

from pertinent.toys import blobel
from pertinent.toys import blobel_training as paper


def generate(folder: Path) -> None:
    rng = np.random.default_rng(1)
    expected, edges, fine = paper.expected(blobel.NOMINAL), blobel.RECO_EDGES, paper.finer(4)
    table = np.column_stack([edges[:-1], edges[1:], rng.poisson(expected)])
    np.savetxt(folder / "measured.csv", table, "%.9g", ",", header="low,high,counts", comments="")

    parameters = paper.draw_parameters(1000, rng)
    truths, recos = paper.simulate([parameters] * 3, rng)
    np.savez_compressed(
        folder / "training.npz",
        truth_edges=blobel.TRUTH_EDGES,
        reco_edges=edges,
        truths=truths[0],
        recos=recos[0],
        spare_truths=truths[1:],
        spare_recos=recos[1:],
    )
    np.savez_compressed(
        folder / "fine.npz",
        edges=fine,
        response=blobel.response_matrix(fine),
        shapes=blobel.contents(paper.draw_parameters(2000, rng), fine),
    )
    np.savez_compressed(
        folder / "test.npz",
        truth=paper.EVENTS * blobel.contents(),
        fine_truth=paper.EVENTS * blobel.contents(edges=fine),
        recos=rng.poisson(expected, (300, len(expected))),
    )


if __name__ == "__main__":
    generate(Path(__file__).parent)
