"""What the plots draw is what the results hold."""

import numpy as np
import pytest
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

import pertinent as pt


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def peelle():
    sources = {"stat": pt.Independent(0.1, relative=True), "norm": pt.Shared(0.2, relative=True)}
    return pt.fit(pt.Measurement([1.0, 1.5], sources), "mu")


def test_residuals_are_in_units_of_the_errors_at_the_model(peelle, ax):
    _, residuals = pt.plot.fit(peelle, ax=ax)
    pull = 0.25 / (1.25 * np.hypot(0.1, 0.2))
    assert residuals.containers[0].lines[0].get_ydata() == pytest.approx([-pull, pull])


def test_panels_stay_inside_the_axes_that_they_were_given(peelle):
    figure = Figure()
    for given in (figure.add_subplot(2, 2, 4), figure.add_axes((0.1, 0.6, 0.3, 0.3))):
        room = given.get_position().padded(1e-9)
        for panel in pt.plot.fit(peelle, ax=given):
            assert all(room.contains(*corner) for corner in panel.get_position().corners())


def test_shares_add_up(peelle, ax):
    bars = {c.get_label(): c[0].get_width() for c in pt.plot.shares(peelle, ax=ax).containers}
    assert bars == pytest.approx({"norm": 100 * 8 / 9, "stat": 100 / 9})


def test_unequal_bins_are_divided_by_their_widths(ax):
    pt.plot.measurement(pt.Measurement.counts([4, 16], bins=[0, 1, 5]), ax=ax)
    assert ax.containers[0].lines[0].get_xydata().tolist() == [[0.5, 4], [3, 4]]


def test_a_line_breaks_where_bins_were_left_out(ax):
    data = pt.Measurement.counts([4, 5, 6], bins=[0, 1, 2, 3]).select([0, 2])
    top, _ = pt.plot.comparison(data, [4, 6], ax=ax)
    np.testing.assert_array_equal(top.lines[-1].get_xdata(), [0, 1, np.nan, 2, 3])


def test_profile_and_contour_of_a_fit(ax):
    best = pt.fit(pt.Measurement([1.0, 3.0], 1.0, x=[-1, 1]), "a + b * x")
    x, rise = pt.plot.profile(best, "b", ax=ax).lines[1].get_data()
    assert rise == pytest.approx(2 * (x - 1) ** 2, abs=1e-6)
    edge = pt.plot.contour(best, "a", "b", ax=Figure().add_subplot()).patches[0].get_xy()
    assert 2 * ((edge - [2, 1]) ** 2).sum(axis=1) == pytest.approx(2.296, abs=5e-3)


def test_a_source_has_one_colour_in_every_plot(peelle, ax):
    bars = {c.get_label(): c[0].get_facecolor() for c in pt.plot.shares(peelle, ax=ax).containers}
    lines = pt.plot.uncertainties(peelle.data, ax=Figure().add_subplot()).lines[1:]
    assert {line.get_label(): to_rgba(line.get_color()) for line in lines} == bars


def test_the_smallest_of_many_sources_are_summed(ax):
    data = pt.Measurement([100.0, 100.0], {f"s{i}": pt.Independent(i) for i in range(1, 10)})
    drawn = {n.get_label(): n.get_ydata()[0] for n in pt.plot.uncertainties(data, ax=ax).lines}
    assert drawn["3 others"] == pytest.approx(np.sqrt(1 + 4 + 9))
    assert drawn["s9"] == pytest.approx(9)


@pytest.mark.parametrize(("truth_bins", "shown"), [([0, 1, 2], True), ([0, 1.5, 2], False)])
def test_the_model_before_smearing_is_drawn_only_on_its_own_bins(ax, truth_bins, shown):
    smearing = pt.Smearing([[0.8, 0.1], [0.1, 0.8]], truth_bins=truth_bins)
    best = pt.fit(pt.Measurement([9.0, 9.0], 1.0, bins=[0, 1, 2], smearing=smearing), "a")
    drawn = {line.get_label(): line.get_ydata() for line in pt.plot.fit(best, ax=ax)[0].lines}
    assert ("before smearing" in drawn) == shown
    assert drawn.get("before smearing", 10) == pytest.approx(10)
