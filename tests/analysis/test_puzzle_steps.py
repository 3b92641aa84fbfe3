"""``[false_mode]`` and ``[cross_validate]``, from the example to its plots and its page."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import pertinent as pt
from pertinent.analysis import examples
from pertinent.analysis.context import Settings
from pertinent.analysis.document import load
from pertinent.analysis.running import run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("puzzle")
    examples.write("puzzle", folder)
    run(load(folder / "analysis.toml"), Settings(folder, folder))
    return folder


@pytest.fixture(scope="module")
def stored(folder):
    return pt.read(folder / "result.json")


def test_gls_loses_what_the_closed_form_says_and_irls_nothing(stored):
    irls, gls = stored["false_mode.ensembles"].ensembles.values()
    assert irls.mean / irls.truth == pytest.approx(1, abs=0.015)
    # 1 / (1 + Δn² χ²), with χ² about 38; its scatter and the 20% normalisation raise the mean.
    assert gls.mean / gls.truth == pytest.approx(1 / (1 + 0.04 * 38), abs=0.03)


def test_the_needless_parameter_is_not_chosen(stored):
    assert stored["cross_validate"].best == "line"


def test_the_escaped_eigenvector_is_drawn_on_the_data(stored):
    ax = pt.plot.eigenvector(stored["false_mode"], ax=Figure().add_subplot())
    drawn = next(line for line in ax.lines if line.get_label() == "at the data").get_ydata()
    values = stored["data"].values
    assert drawn == pytest.approx(values / np.linalg.norm(values), rel=0.02)


def test_the_page_has_each_part(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    for part in ("left the bulk", "Estimates of b", "chosen model", "The fitted model at 25"):
        assert part in page
