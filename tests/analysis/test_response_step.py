"""``[response]`` from events."""

import tomllib

import numpy as np
import pytest
import uproot

import pertinent as pt
from pertinent.analysis.context import Settings
from pertinent.analysis.document import parse
from pertinent.analysis.running import run

DATA = '[[data]]\nname = "{}"\nvalues = [5, 7]\ncounts = true\nbins = [0, 1, 3]\n'
EVENTS = {"true": [0.5, 0.5, 2.0, 2.0], "seen": [0.5, 1.5, 2.5, 3.5]}
ARRAYS = f"[response]\ntruth = {EVENTS['true']}\nreco = {EVENTS['seen']}\n"
MATRIX = [[0.5, 0], [0.5, 0.5]]


@pytest.fixture
def response(tmp_path):
    return lambda text: run(parse(tomllib.loads(text)), Settings(tmp_path)).results["response"]


def test_bins_are_taken_from_the_data(response):
    text = DATA.format("a") + ARRAYS + 'truth_bins = "a"\n'
    np.testing.assert_allclose(response(text).matrix, MATRIX)
    with pytest.raises(pt.InputError, match='reco_bins = "b"'):
        response(DATA.format("b") + text)
    with pytest.raises(pt.InputError, match="no bins to take"):
        response(text.replace("bins = [0, 1, 3]", ""))


def test_several_trees_are_joined(response, tmp_path):
    with uproot.recreate(tmp_path / "mc.root") as file:
        for name, part in (("one", slice(2)), ("two", slice(2, 4))):
            file[name] = {key: np.array(column[part]) for key, column in EVENTS.items()}
    trees = '[response]\ntree = ["mc.root:one", "mc.root:two"]\ntruth = "true"\nreco = "seen"\n'
    found = response(DATA.format("a") + trees + "truth_bins = [0, 1, 3]")
    np.testing.assert_allclose(found.matrix, MATRIX)
