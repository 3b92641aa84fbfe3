import numpy as np
import pytest

from pertinent.toys import blobel


def test_the_true_spectrum_is_the_papers():
    table = [913, 1152, 1631, 2760, 4941, 5011, 3018, 2284, 2718, 3073, 1778, 997]
    assert 5000 * blobel.contents() / np.diff(blobel.TRUTH_EDGES) == pytest.approx(table, abs=1.5)


def test_events_follow_the_exact_response():
    rng = np.random.default_rng(0)
    seen = blobel.detect(blobel.generate(blobel.NOMINAL, 300_000, rng), rng)
    expected = 300_000 * blobel.response_matrix(parameters=blobel.NOMINAL) @ blobel.contents()
    pulls = (np.histogram(seen, blobel.RECO_EDGES)[0] - expected) / np.sqrt(expected)
    assert (pulls**2).mean() == pytest.approx(1, abs=0.45)
