import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pertinent as pt

L_SHAPE = pt.Bins.boxes([[0, 0], [1, 0], [0, 1]], [[1, 1], [3, 1], [2, 2]])


def test_a_grid_locates_points_as_numpy_does():
    edges = [np.array([0, 0.1, 0.5, 1]), np.linspace(0, 1, 5)]
    points = np.vstack([np.random.default_rng(0).uniform(-0.2, 1.2, (500, 2)), [[1, 1], [0.5, 0]]])
    found = pt.Bins.grid(*edges).locate(points)
    counts = np.bincount(found[found >= 0], minlength=12)
    assert_array_equal(counts, np.histogramdd(points, edges)[0].ravel())


def test_boxes_locate_points_and_leave_gaps_out():
    assert_array_equal(L_SHAPE.volumes, [1, 2, 2])
    points = [[0.5, 0.5], [2.5, 0.5], [1.5, 1.5], [2.5, 1.5], [np.nan, 0.5]]
    assert_array_equal(L_SHAPE.locate(points), [0, 1, 2, -1, -1])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pt.Bins.grid([0, 2, 1]), "above the one before"),
        (lambda: pt.Bins.grid([0]), "two or more edges"),
        (lambda: pt.Bins.grid(*[np.arange(1000)] * 3), "100,000,000 bins at most"),
        (lambda: pt.Bins.boxes([0, 1], [1, 1]), "above the lower edge"),
        (lambda: pt.Bins.boxes([0, 1], [2, 3]).locate([1.5]), "Bins 0 and 1 .* overlap"),
    ],
)
def test_bad_bins_are_refused(make, words):
    with pytest.raises(pt.InputError, match=words):
        make()
